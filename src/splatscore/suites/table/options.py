"""The options of `table`."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Literal, TypedDict

from splatscore.analysis.options import WhereOption
from splatscore.formats.files import PathLike
from splatscore.model.option import Option
from splatscore.protocol.axes import Colour
from splatscore.scene.options import DeviceOption, IterationOption, ResolutionOption, SetOption

_ROWS, _SCORING, _STYLE = "rows and columns", "scoring", "style"
Names = str | Iterable[str] | None
Paths = PathLike | Iterable[PathLike] | None


class TableOptions(TypedDict, total=False):
    published: Annotated[
        Names, Option("Add the published scores of these methods, such as 3dgs,mip-nerf-360.", "LIST", group=_ROWS)
    ]
    quoted: Annotated[
        Paths, Option("Add the rows of this table as scores quoted from papers.", "FILE", repeat=True, group=_ROWS)
    ]
    methods: Annotated[
        Names | Mapping[str, str],
        Option("Show only these methods, in this order. FOLDER=NAME also renames one.", "LIST", group=_ROWS),
    ]
    baseline: Annotated[
        str | None,
        Option(
            "The method that the others are tested against. Default: one named so, or the first.", "NAME", group=_ROWS
        ),
    ]
    metrics: Annotated[Names, Option("The scores to compute and show. Default: the protocol's.", "LIST", group=_ROWS)]
    where: WhereOption
    imported_protocol: Annotated[
        PathLike | None, Option("The protocol under which other tools computed the imported scores.", "P", group=_ROWS)
    ]
    no_costs: Annotated[bool, Option("Leave out training time, FPS, size and Gaussian count.", group=_ROWS)]
    truth: Annotated[
        Paths,
        Option(
            "The ground truth: a folder of scenes, or a pattern such as 'data/{scene}'. A run may name its own.",
            "PATH",
            repeat=True,
            group=_SCORING,
        ),
    ]
    protocol: Annotated[
        PathLike | None,
        Option(
            "A preset or a TOML file. Default: the benchmark's, or else that of the quoted rows, or else standard.",
            "P",
            flags=("--protocol", "-p"),
            group=_SCORING,
        ),
    ]
    benchmark: Annotated[
        Names,
        Option(
            "Require the scenes, sizes and views of these benchmarks, such as mipnerf360-9.", "LIST", group=_SCORING
        ),
    ]
    surface: Annotated[
        PathLike | None,
        Option(
            "Score each run as a mesh against this folder of DTU or Tanks and Temples geometry.", "DIR", group=_SCORING
        ),
    ]
    fuse: Annotated[
        str | None, Option("The recipe that turns a checkpoint into a mesh. Default: 2dgs.", "P", group=_SCORING)
    ]
    index: Annotated[PathLike | None, Option("The index of a feed-forward benchmark.", "FILE", group=_SCORING)]
    truth_mask: Annotated[
        str | None, Option("Masks for the ground truth, as in `eval`. It may hold {scene}.", "PATH", group=_SCORING)
    ]
    profile: Annotated[bool, Option("Also time each checkpoint's frames, for a column of FPS.", group=_SCORING)]
    cache: Annotated[
        PathLike | None, Option("The folder for the runs' results. Default: your user's cache.", "DIR", group=_SCORING)
    ]
    set: SetOption
    resolution: ResolutionOption
    background: Annotated[str | Colour | None, Option("The background colour, as in `eval`.", "COLOUR", group=_SCORING)]
    iteration: IterationOption
    use: Annotated[
        Literal["renders", "checkpoint"] | None, Option("What to score in a run that has both.", group=_SCORING)
    ]
    transform: Annotated[
        Literal["gsplat", "nerfstudio", "none", "fit"] | None,
        Option("The world frame of checkpoints without a run. By default it is measured.", group=_SCORING),
    ]
    device: DeviceOption
    marks: Annotated[
        Literal["bold", "colour", "color", "none"],
        Option("Mark the best three in bold, underline and italics (the default), or in cell colours.", group=_STYLE),
    ]
    spread: Annotated[
        Literal["seeds", "scenes", "none"],
        Option("What follows ±: the deviation over seeds (the default), or a 95% interval over scenes.", group=_STYLE),
    ]
    only: Annotated[
        Literal["main", "scenes"] | None,
        Option("Write only the main table, or only the per-scene tables of the supplement.", group=_STYLE),
    ]
    label: Annotated[str, Option("The main table's LaTeX label. Default: tab:results.", "NAME", group=_STYLE)]
