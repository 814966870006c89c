"""`eval`: how good is a prediction?"""

from collections.abc import Iterable
from typing import Any, Unpack

from splatscore.formats.files import PathLike, check_writable
from splatscore.formats.results import save_result
from splatscore.jobs.opening import SceneOptions, open_scene
from splatscore.jobs.scoring import score_scene
from splatscore.metrics.scorer import DEFAULT_METRICS, Scorer, parse_metrics
from splatscore.model.result import Result
from splatscore.protocol.axes import Protocol


def evaluate(
    prediction: Any,
    truth: Any = None,
    *,
    protocol: PathLike | Protocol = "standard",
    metrics: str | Iterable[str] = DEFAULT_METRICS,
    weights: PathLike | None = None,
    output: PathLike | None = None,
    **options: Unpack[SceneOptions],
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
        **options: See `SceneOptions`.

    Raises:
        InputError: With the file, the cause and the fix.
    """
    names = parse_metrics(metrics)
    if output:
        check_writable(output)
    scene = open_scene(prediction, truth, protocol, **options)
    result = score_scene(scene, Scorer(scene.protocol, names, weights=weights, operations=scene.device.operations))
    if output:
        save_result(result, output)
    return result
