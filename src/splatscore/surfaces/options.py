"""The options of `mesh` and `geometry`."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, TypedDict

from splatscore.formats.files import PathLike
from splatscore.model.option import Option, flag
from splatscore.protocol.meshing import DepthForm, MaskRule
from splatscore.scene.options import DeviceOption, IterationOption, NameOption, ResolutionOption, SetOption

_VIEWS, _FUSION = "views and rendering", "fusion"
_LENGTHS = 1e-30, 1e30


class DepthOptions(TypedDict, total=False):
    """The options that say which views' depth is used, and how it is rendered."""

    depth: Annotated[
        DepthForm | None,
        Option("The form of a splat model's depth. Default: the recipe's, or median.", group=_VIEWS),
    ]
    split: Annotated[
        str | None,
        Option(
            "The views: train, test, val, all, or a file of view names. Default: the training views for a fusion, "
            "and otherwise all.",
            "S",
            group=_VIEWS,
        ),
    ]
    resolution: ResolutionOption
    iteration: IterationOption
    set: SetOption
    world_frame: Annotated[
        Any,
        Option(
            "The transform from the dataset's world frame to the model's, as `eval --transform` takes it. By default "
            "it is read from the run, or measured.",
            "T",
            group=_VIEWS,
        ),
    ]
    allow_missing: Annotated[bool, Option("Leave out the views whose image is missing.", group=_VIEWS)]
    device: DeviceOption


class RecipeOptions(TypedDict, total=False):
    """The options that change a meshing recipe. Each has the name of the field that it sets."""

    voxel: Annotated[
        float | None,
        Option(
            "The side of a voxel, in the dataset's units. Default: the recipe's, or chosen from the scene.",
            "V",
            within=_LENGTHS,
            group=_FUSION,
        ),
    ]
    truncation: Annotated[
        float | None,
        Option(
            "How far from the surface distances are stored. Default: 4 voxels.", "T", within=_LENGTHS, group=_FUSION
        ),
    ]
    max_depth: Annotated[
        float | None,
        Option(
            "Ignore depth from this distance on. Default: the recipe's, or chosen from the scene.",
            "D",
            within=_LENGTHS,
            group=_FUSION,
        ),
    ]
    opacity_threshold: Annotated[
        float | None, Option("Ignore the depth of pixels with a lower opacity.", "A", within=(0, 1), group=_FUSION)
    ]
    masks: Annotated[
        MaskRule | None,
        Option(
            "Ignore depth outside the dataset's masks or alpha: only for real photos, for all images, or never.",
            group=_FUSION,
        ),
    ]
    components: Annotated[
        int | None,
        Option("Keep this many of the largest connected components. 0 keeps all.", "N", within=(0, 1e9), group=_FUSION),
    ]


class SavedDepthOptions(TypedDict, total=False):
    depth_scale: Annotated[
        float | None,
        Option(
            "For saved depth maps: the size of one stored unit in the dataset's units, such as 0.001 for millimetres.",
            "S",
            within=_LENGTHS,
            group=_FUSION,
        ),
    ]
    depth_kind: Annotated[
        Literal["z", "ray"] | None,
        Option(
            "For saved depth maps: z-depth, or the length along each ray. By default it is measured.", group=_FUSION
        ),
    ]


class FusionOptions(DepthOptions, RecipeOptions, SavedDepthOptions, total=False):
    """Everything that `mesh` takes beside the recipe's name."""


class GeometryOptions(FusionOptions, total=False):
    threshold: Annotated[
        float | str | Iterable[float | str] | None,
        Option(
            "The distances for precision, recall and F-score. The first gives the main scores. Default: the "
            "benchmark's, or 1% of the diagonal of the ground truth.",
            "LIST",
            repeat=True,
        ),
    ]
    chamfer: Annotated[
        Literal["sum", "mean"] | None,
        Option("How the Chamfer distance joins accuracy and completeness. Default: sum, or mean for dtu."),
    ]
    transform: Annotated[
        Any,
        Option("A 4×4 similarity from the prediction's frame to the ground truth's, or a file of one.", "FILE"),
    ]
    icp: Annotated[
        bool | Literal["rigid", "similarity"] | None,
        Option(
            "Refine the alignment by ICP, and show the scores with and without it. It is rigid unless you give "
            "`similarity`, which also fits a scale.",
            "rigid|similarity",
            count="?",
        ),
    ]
    name: NameOption
    dataset: Annotated[
        Any, Option("The dataset whose cameras see a checkpoint. A run may name its own.", "DIR", group=_VIEWS)
    ]
    centres: Annotated[bool, Option("Score the centres of the splats instead of their depth.", group=_VIEWS)]
    fuse: Annotated[
        str | None,
        Option("Fuse the depth into a mesh first, by this recipe: standard, 2dgs or pgsr.", "RECIPE", group=_FUSION),
    ]
    box: Annotated[
        Mapping[str, Any] | Iterable[str] | None,
        Option("A region between two corners.", "NAME=X0,Y0,Z0,X1,Y1,Z1", repeat=True, group="regions"),
    ]
    labels: Annotated[
        Any,
        Option(
            "A number for each true point: the name of a property of the PLY's vertices, or a file of numbers.",
            "L",
            group="regions",
        ),
    ]
    label_names: Annotated[
        Mapping[int, str] | str | None,
        Option("The region that each label stands for, such as 1=wheel,2=door.", "LIST", group="regions"),
    ]
    mesh_points: Annotated[
        str | None, Option("How a mesh becomes points: area, vertices or vertices+centroids.", "RULE", group="sampling")
    ]
    samples: Annotated[
        int | None,
        Option(
            "How many points to sample from a mesh by area, or from depth. Default: 1000000.", "N", group="sampling"
        ),
    ]
    seed: Annotated[int | None, Option("The seed of all sampling. Default: 0.", "N", group="sampling")]
    scan: Annotated[int | None, Option("For dtu: the number of the scan.", "N", group="benchmarks")]
    cull: Annotated[
        PathLike | None,
        Option(
            "For dtu: cull by this folder's masks, and scale to millimetres by its cameras.npz. With --fuse, the "
            "default is the dataset's folder.",
            "DIR",
            group="benchmarks",
        ),
    ]
    trajectory: Annotated[
        PathLike | None, Option("For tanks-and-temples: the prediction's cameras.", "LOG", group="benchmarks")
    ]


def given_among(options: Mapping[str, Any], *groups: type) -> list[str]:
    """Return the flags of the options that were given, among those of some groups."""
    names = (name for group in groups for name in group.__annotations__)
    given = (name for name in names if options.get(name) is not None and options[name] is not False)
    return [flag(name) for name in given if name != "device"]
