"""`eval`: how good is a prediction?"""

from collections.abc import Iterable
from typing import Any

from typing_extensions import Unpack

from splatscore.api.page_option import page_writer
from splatscore.formats.files import PathLike, check_is_no_input, check_writable
from splatscore.formats.results import save_result
from splatscore.metrics.scorer import DEFAULT_METRICS, Scorer, parse_metrics
from splatscore.model.errors import unknown_name
from splatscore.protocol.axes import Protocol
from splatscore.results.result import Result
from splatscore.scene.opening import SceneOptions, inputs_of, open_scene
from splatscore.scene.scene import Scene
from splatscore.scoring.diagnosis import Diagnosis
from splatscore.scoring.extra_options import ExtraOptions, split_options
from splatscore.scoring.extras import extensions_for
from splatscore.scoring.loop import Extension, score_scene
from splatscore.scoring.recorded import recorded_extensions


class EvaluateOptions(SceneOptions, ExtraOptions, total=False):
    """Which views are scored and how they are drawn, and which regions and geometry are scored too."""


def evaluate(
    prediction: Any,
    truth: Any = None,
    *,
    protocol: PathLike | Protocol = "standard",
    metrics: str | Iterable[str] = DEFAULT_METRICS,
    weights: PathLike | None = None,
    output: PathLike | None = None,
    report: PathLike | None = None,
    no_diagnosis: bool = False,
    **options: Unpack[EvaluateOptions],
) -> Result:
    """Score a prediction against the truth.

    Args:
        prediction: A checkpoint, a folder of renders or a run folder; `Splats`; images in memory (one, a
            batch, a list, or a dict by view name); or a function from a `Camera` to an image.
        truth: A dataset, a folder of pictures, or images in memory. A run may name its own.
        protocol: A preset's name, a TOML file or a `Protocol`.
        metrics: Among psnr, ssim, lpips, mse, mae, ms_ssim and flip.
        weights: A local file of the LPIPS network's weights.
        output: Where to save the result, as JSON or CSV.
        report: Where to write it as an HTML page.
        no_diagnosis: Do not look for the causes of a bad score, as in a training loop.
        **options: See `SceneOptions`, `RegionOptions` and `GeometryOptions`.

    Raises:
        InputError: With the file, the cause and the fix.
    """
    names = parse_metrics(metrics)
    if unknown := options.keys() - EvaluateOptions.__annotations__.keys():
        raise unknown_name("option", min(unknown), EvaluateOptions.__annotations__)
    extra_options, scene_options = split_options(options)
    if output:
        check_writable(output)
    write_page = page_writer(report)
    scene = open_scene(prediction, truth, protocol, **scene_options)
    if output:
        check_is_no_input(output, [prediction, truth, protocol, weights, *options.values(), *inputs_of(scene)])
    scorer = Scorer(scene.protocol, names, weights=weights, operations=scene.device.operations)
    result = score_scene(scene, scorer, all_extensions(scene, scorer, extra_options, diagnose=not no_diagnosis))
    if output:
        save_result(result, output)
    write_page(result, scenes=[scene], weights=weights)
    return result


def all_extensions(scene: Scene, scorer: Scorer, extras: ExtraOptions, *, diagnose: bool = True) -> list[Extension]:
    """What an evaluation adds to the image metrics."""
    return [
        *extensions_for(scene, extras),
        *recorded_extensions(scene, scorer),
        *([Diagnosis(scene)] if diagnose else []),
    ]
