"""What each score means: its label, direction and way of pooling over views."""

import math
from collections.abc import Callable
from dataclasses import dataclass


def psnr_from_mse(mse: float, *, peak: float = 1.0, base: float = 10.0) -> float:
    """Peak signal-to-noise ratio, in dB when `base` is 10. Zero error gives infinity."""
    return 10 * math.log10(peak * peak / mse) / math.log10(base) if mse > 0 else math.inf


@dataclass(frozen=True)
class Measure:
    label: str
    higher_is_better: bool
    digits: int
    unit: str = ""
    from_pooled: Callable[[float], float] = float
    """Turns Σ error / Σ weight into the score, where the score pools over views."""


IMAGE_MEASURES = {
    "psnr": Measure("PSNR", True, 3, "dB", psnr_from_mse),
    "ssim": Measure("SSIM", True, 4),
    "ms_ssim": Measure("MS-SSIM", True, 4),
    "lpips": Measure("LPIPS", False, 4),
    "flip": Measure("FLIP", False, 4),
    "mse": Measure("MSE", False, 6),
    "mae": Measure("MAE", False, 5),
}
DEPTH_MEASURES = {
    "depth_rmse": Measure("D-RMSE", False, 4, "", math.sqrt),
    "depth_coverage": Measure("Coverage", True, 4),
    "depth_mae": Measure("D-MAE", False, 4),
    "depth_absrel": Measure("AbsRel", False, 4),
    "depth_delta1": Measure("δ<1.25", True, 4),
    "depth_delta2": Measure("δ<1.25²", True, 4),
    "depth_delta3": Measure("δ<1.25³", True, 4),
}
NORMAL_MEASURES = {
    "normal_rmse": Measure("SN-RMSE", False, 2, "°", math.sqrt),
    "normal_coverage": Measure("SN coverage", True, 4),
    "normal_mean": Measure("Mean angle", False, 2, "°"),
    "normal_median": Measure("Median angle", False, 2, "°"),
    "normal_within_11": Measure("<11.25°", True, 4),
    "normal_within_22": Measure("<22.5°", True, 4),
    "normal_within_30": Measure("<30°", True, 4),
    "normal_axis_rmse": Measure("Per-axis RMSE", False, 2, "°", math.sqrt),
}
MEASURES = IMAGE_MEASURES | DEPTH_MEASURES | NORMAL_MEASURES


def measure_of(score: str) -> Measure | None:
    """The measure behind a score's name. A prefix marks a variant: `cc/psnr`, or a region's `glass/psnr`."""
    return MEASURES.get(score.rpartition("/")[2])


def region_of(score: str) -> str:
    """The region that a score is taken in, or "" for the whole image."""
    prefix = score.rpartition("/")[0]
    return "" if prefix == "cc" else prefix


def label_of(score: str) -> str:
    """A score's name as a table prints it."""
    variant, _, name = score.rpartition("/")
    label = MEASURES[name].label if name in MEASURES else name
    return f"{label} ({variant})" if variant else label


def format_score(score: str, value: float) -> str:
    measure = measure_of(score)
    return f"{value:.{measure.digits}f}" if measure else f"{value:.6g}"
