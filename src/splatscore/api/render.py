"""`render`: what does a model look like from a dataset's cameras?"""

from pathlib import Path
from typing import Annotated, Any, Literal

from typing_extensions import Unpack

from splatscore.api.command import command
from splatscore.api.options import CamerasArgument, ModelArgument, ProtocolOption
from splatscore.api.saving import check_folder_name
from splatscore.formats.files import PathLike
from splatscore.model.errors import InputError
from splatscore.model.option import Option
from splatscore.results.files import Rendering
from splatscore.scene.options import AllowMissingOption, ModelOptions
from splatscore.scoring.extra_options import RenderedDepthOptions, split_options

_GROUP = "what to write"


class RenderOptions(ModelOptions, RenderedDepthOptions, total=False):
    allow_missing: AllowMissingOption


@command
def render(
    model: ModelArgument,
    dataset: CamerasArgument = None,
    *,
    output: Annotated[PathLike, Option("The folder to write into.", "DIR", flags=("--output", "-o"))],
    protocol: ProtocolOption = "standard",
    rgba: Annotated[bool, Option("Keep straight alpha, and add no background.", group=_GROUP)] = False,
    depth: Annotated[
        bool, Option("Also write z-depth in the dataset's units, with 0 for none, as NAME_depth.npy.", group=_GROUP)
    ] = False,
    depth_format: Annotated[
        Literal["npy", "tiff", "exr", "pfm", "png"] | None, Option("Write depth in this format.", group=_GROUP)
    ] = None,
    depth_scale: Annotated[
        float | None,
        Option("One step of a 16-bit PNG's depth. Default: 0.001.", "STEP", within=(1e-12, 1e12), group=_GROUP),
    ] = None,
    normals: Annotated[
        bool, Option("Also write normals in OpenCV's camera axes, as the 16-bit NAME_normal.png.", group=_GROUP)
    ] = False,
    **options: Unpack[RenderOptions],
) -> Rendering:
    """Render a splat model from a dataset's cameras, and write one PNG for each view as the protocol would score it."""
    from splatscore.formats.images import IMAGE_SUFFIXES
    from splatscore.formats.protection import Protection
    from splatscore.scene.opening import inputs_of
    from splatscore.scoring.render_files import RenderJob

    check_folder_name(output)
    if depth_scale and depth_format != "png":
        raise InputError("--depth-scale is for --depth-format png. The other formats hold the dataset's units.")
    depth_options: Any
    scene_options: Any
    depth_options, scene_options = split_options(options)
    job = RenderJob(
        model,
        dataset,
        protocol,
        scene_options,
        folder=Path(output),
        depth_format=depth_format or ("npy" if depth else None),
        depth_scale=depth_scale,
        normals=normals,
        depth_options=depth_options,
    )
    protection = Protection([model, dataset, protocol, *inputs_of(job.scene)])
    # The images that a folder already holds show whether it is one of a dataset's own, such as images_2.
    present = (file for folder in {path.parent for path in job.files} for file in folder.glob("[!.]*"))
    for path in {*job.files, *(file for file in present if file.suffix.lower() in IMAGE_SUFFIXES)}:
        protection.check(path)
    try:
        return job.run(rgba=rgba)
    finally:
        for path in job.files:
            protection.remember(path)
