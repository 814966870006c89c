"""`profile`: what does a model cost to render?"""

from pathlib import Path
from typing import Annotated, cast

from typing_extensions import Unpack

from splatscore.api.command import command
from splatscore.api.options import (
    CamerasArgument,
    FormatOption,
    ModelArgument,
    OutputOption,
    ProtocolOption,
    ReportOption,
)
from splatscore.api.saving import Outputs
from splatscore.formats.files import PathLike
from splatscore.model.errors import InputError
from splatscore.model.option import Option
from splatscore.results.profile import WARM_UP, Profile
from splatscore.scene.options import ModelOptions, NameOption, SceneOptions

_COUNT = (1, 100_000)
_HEAT_MAP_SUFFIXES = (".png", ".pdf", ".svg")


class ProfileOptions(ModelOptions, total=False):
    name: NameOption


@command
def profile(
    model: ModelArgument,
    dataset: CamerasArgument = None,
    *,
    size: Annotated[
        str | tuple[int, int] | None,
        Option("The size of a frame. Default: that of the ground truth, or 800x600 on an orbit.", "WxH"),
    ] = None,
    views: Annotated[
        int | None,
        Option("How many cameras to use, evenly spaced. Default: all, or 24 on an orbit.", "N", within=_COUNT),
    ] = None,
    repeats: Annotated[
        int | None,
        Option("How often each camera is timed. Default: until 100 frames or 10 seconds.", "N", within=_COUNT),
    ] = None,
    warm_up: Annotated[int, Option("How many frames to render before the timed ones.", "N", within=_COUNT)] = WARM_UP,
    orbit: Annotated[bool, Option("Circle the model even though its run names a dataset.")] = False,
    protocol: ProtocolOption = "standard",
    output: OutputOption = None,
    format: FormatOption = None,
    heat_map: Annotated[
        PathLike | None, Option("Save the overdraw of the busiest view as .png, .pdf or .svg.", "FILE", group="output")
    ] = None,
    report: ReportOption = None,
    **options: Unpack[ProfileOptions],
) -> Profile:
    """Time a splat model's frames, and count the work that rendering them takes."""
    from splatscore.profiling.profile import ProfileJob

    outputs = Outputs(output, format, report)
    if heat_map and Path(heat_map).suffix.lower() not in _HEAT_MAP_SUFFIXES:
        raise InputError(f"{heat_map}: a heat map is saved as {' or '.join(_HEAT_MAP_SUFFIXES)}. End its name so.")
    job = ProfileJob(model, dataset, protocol, cast(SceneOptions, options), size=size, views=views, orbit=orbit)
    outputs.protect(*job.inputs)
    outputs.check(heat_map)
    answer, overdraw = job.run(repeats, warm_up)
    if heat_map:
        from splatscore.reporting.overdraw import heat_map_file

        title = f"{answer.name}, view {answer.overdraw_view}"
        outputs.write({heat_map: heat_map_file(overdraw, title, Path(heat_map).suffix[1:].lower())})
    outputs.save(answer)
    return answer
