"""The options that choose a scene's views, and say how a model is rendered."""

from typing import Annotated, Any, Literal, TypeAlias, TypedDict

from splatscore.model.option import Option
from splatscore.protocol.axes import Colour
from splatscore.protocol.values import Settings

_GROUP = "views and rendering"

SetOption: TypeAlias = Annotated[
    Settings | None,
    Option("Change one axis of the protocol. This outranks a run's record.", "AXIS=VALUE", repeat=True, group=_GROUP),
]
IterationOption: TypeAlias = Annotated[
    int | None, Option("The training iteration of a run. Default: the last.", "N", group=_GROUP)
]
ResolutionOption: TypeAlias = Annotated[
    float | None,
    Option("Make the ground truth this many times smaller.", "FACTOR", flags=("--resolution", "-r"), group=_GROUP),
]
DeviceOption: TypeAlias = Annotated[
    str, Option("Where to render and score: auto (the default), cpu, cuda, cuda:N or mps.", "D", group=_GROUP)
]
AllowMissingOption: TypeAlias = Annotated[
    bool, Option("Leave out the views that lack a render or an image. The signature shows this.", group=_GROUP)
]
NameOption: TypeAlias = Annotated[str | None, Option("The name of the prediction in tables.", "NAME")]


class ModelOptions(TypedDict, total=False):
    """The options of every command that renders a model from a dataset's cameras."""

    set: SetOption
    split: Annotated[
        str | None,
        Option("The views: test, val, train, all, every-N, fraction-F, or a file of view names.", "S", group=_GROUP),
    ]
    resolution: ResolutionOption
    background: Annotated[
        str | Colour | None,
        Option("The colour behind render and ground truth: white, black, R,G,B or #rrggbb.", "COLOUR", group=_GROUP),
    ]
    iteration: IterationOption
    transform: Annotated[
        Any,
        Option(
            "The transform from the dataset's world frame to the model's: a 4×4 matrix or a file of one, gsplat, "
            "nerfstudio, none, the cameras that the method estimated (a camera file, a COLMAP model or a run), or fit, "
            "which refines the frame on training views. By default it is read from the run, or measured.",
            "T",
            group=_GROUP,
        ),
    ]
    device: DeviceOption


class SceneOptions(ModelOptions, total=False):
    """The options of every command that takes a prediction and its ground truth."""

    use: Annotated[
        Literal["renders", "checkpoint"] | None,
        Option("What to score in a run that has both. Default: whichever reproduces its scores.", group=_GROUP),
    ]
    cameras: Annotated[
        Any,
        Option(
            "The dataset that supplies the cameras when two models are compared. Default: an orbit.",
            "DATASET",
            group=_GROUP,
        ),
    ]
    truth_mask: Annotated[
        Any,
        Option(
            "The masks that the protocol's mask axis uses, for ground truth that has none: a folder, a file or a "
            "pattern.",
            "PATH",
            group=_GROUP,
        ),
    ]
    index: Annotated[
        Any,
        Option(
            "The evaluation index of a feed-forward benchmark, whose chunks are the ground truth.", "FILE", group=_GROUP
        ),
    ]
    allow_missing: AllowMissingOption
    name: NameOption
