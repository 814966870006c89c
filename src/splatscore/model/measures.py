"""TEMPORARY: use metrics/registry.py."""

from collections.abc import Callable
from dataclasses import dataclass

from splatscore.metrics.registry import format_score, known_metrics, label_of, region_of
from splatscore.metrics.registry import metric_of as measure_of
from splatscore.model.metric import psnr_from_mse

__all__ = ["format_score", "label_of", "measure_of", "psnr_from_mse", "region_of"]


@dataclass(frozen=True)
class Measure:
    label: str
    higher_is_better: bool
    digits: int
    unit: str = ""
    from_pooled: Callable[[float], float] = float
    """Turns Σ error / Σ weight into the score, where the score pools over views."""


IMAGE_MEASURES, DEPTH_MEASURES, NORMAL_MEASURES = map(known_metrics, ("image", "depth", "normal"))
MEASURES = IMAGE_MEASURES | DEPTH_MEASURES | NORMAL_MEASURES
