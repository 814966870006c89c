"""The flags of Inria's scripts, spelled as they are there."""

from collections.abc import Iterable
from typing import Annotated, TypedDict

from splatscore.formats.files import PathLike
from splatscore.model.option import Option
from splatscore.scene.options import DeviceOption, SetOption

_IGNORED = "It is accepted and ignored."


class RenderFlags(TypedDict, total=False):
    source_path: Annotated[
        PathLike | None, Option("The dataset. Default: from cfg_args.", "DATASET", flags=("--source_path", "-s"))
    ]
    images: Annotated[str | None, Option("The dataset's folder of photos.", "FOLDER", flags=("--images", "-i"))]
    resolution: Annotated[
        int | None, Option("1, 2, 4 or 8, a width, or -1 for up to 1600.", "R", flags=("--resolution", "-r"))
    ]
    white_background: Annotated[bool, Option("Render on white.", flags=("--white_background", "-w"))]
    eval: Annotated[bool, Option("Render the test views. This is refused for a run that trained on them.")]
    train_test_exp: Annotated[
        bool, Option("Apply the learned exposures, and keep the right half.", flags=("--train_test_exp",))
    ]
    antialiasing: Annotated[bool, Option("Turn antialiasing on. By default it is measured.")]
    iteration: Annotated[int, Option("The training iteration. Default: the last.", "N")]
    skip_train: Annotated[bool, Option("Leave out the training views.", flags=("--skip_train",))]
    skip_test: Annotated[bool, Option("Leave out the test views.", flags=("--skip_test",))]
    set: SetOption
    device: DeviceOption


class IgnoredFlags(TypedDict, total=False):
    """Flags of render.py that change no pixel. The SH degree is read from the model."""

    sh_degree: Annotated[int, Option(_IGNORED, "D", flags=("--sh_degree",))]
    data_device: Annotated[str, Option(_IGNORED, "D", flags=("--data_device",))]
    depths: Annotated[str, Option(_IGNORED, "FOLDER", flags=("--depths", "-d"))]
    convert_SHs_python: Annotated[bool, Option(_IGNORED, flags=("--convert_SHs_python",))]
    compute_cov3D_python: Annotated[bool, Option(_IGNORED, flags=("--compute_cov3D_python",))]
    debug: Annotated[bool, Option(_IGNORED)]


class AllRenderFlags(RenderFlags, IgnoredFlags, total=False):
    pass


ModelPaths = Annotated[
    PathLike | Iterable[PathLike],
    Option("Runs that have test renders.", "RUN", flags=("--model_paths", "-m"), count="+"),
]


class FullEvalFlags(TypedDict, total=False):
    mipnerf360: Annotated[
        PathLike | None, Option("The scenes of Mip-NeRF 360.", "DIR", flags=("--mipnerf360", "-m360"))
    ]
    tanksandtemples: Annotated[
        PathLike | None, Option("The scenes of Tanks and Temples.", "DIR", flags=("--tanksandtemples", "-tat"))
    ]
    deepblending: Annotated[
        PathLike | None, Option("The scenes of Deep Blending.", "DIR", flags=("--deepblending", "-db"))
    ]
    output_path: Annotated[
        PathLike,
        Option("The folder that holds a run for each scene. Default: ./eval.", "DIR", flags=("--output_path",)),
    ]
    skip_training: Annotated[bool, Option("Use the runs that are there.", flags=("--skip_training",))]
    skip_rendering: Annotated[bool, Option("Use the renders that are there.", flags=("--skip_rendering",))]
    skip_metrics: Annotated[bool, Option("Stop after rendering.", flags=("--skip_metrics",))]
    aa: Annotated[bool, Option("Train and render with --antialiasing.")]
    use_expcomp: Annotated[bool, Option("Train and render with --train_test_exp.", flags=("--use_expcomp",))]
    use_depth: Annotated[bool, Option("Train with -d depths2/.", flags=("--use_depth",))]
    fast: Annotated[bool, Option("Train with --optimizer_type sparse_adam.")]
    device: DeviceOption
