"""Metrics that are a formula of other metrics of the same view: AVGE, and the three quantities called DSSIM."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from splatscore.metrics.metric import Metric, MetricInput, Score
from splatscore.model.errors import InputError
from splatscore.protocol.axes import COMPUTED_FROM


@dataclass(frozen=True, kw_only=True)
class Derived(Metric):
    formula: Callable[..., float]
    """Takes the values of the metrics in `needs`, in that order."""

    scores_regions = False

    @property
    def needs(self) -> tuple[str, ...]:  # type: ignore[override]
        return COMPUTED_FROM[self.name]

    def score(self, pair: MetricInput) -> Score:
        return Score(self.formula(*(pair.scores[name].value for name in self.needs)))


class UnspecifiedDssim(Metric):
    """A table may have a DSSIM column, but splatscore computes only a form that is named."""

    def prepare(self, *_: Any) -> None:
        raise InputError(
            "Papers use the name DSSIM for three quantities, each (1 − x) / 2. Choose dssim_ms (x is MS-SSIM, as in "
            "4DGaussians), dssim_ssim (x is the protocol's SSIM) or dssim_sk2 (x is scikit-image's SSIM with range 2)."
        )

    def score(self, pair: MetricInput) -> Score:
        raise NotImplementedError


def _average_error(psnr: float, ssim: float, lpips: float) -> float:
    """Take the geometric mean of the MSE, √(1 − SSIM) and LPIPS."""
    return math.pow(10 ** (-psnr / 10) * math.sqrt(max(1 - ssim, 0)) * lpips, 1 / 3)


def _dissimilarity(similarity: float) -> float:
    return (1 - similarity) / 2


METRICS = [
    Derived("avge", label="AVGE", higher_is_better=False, range=(0, math.inf), formula=_average_error),
    Derived("avge_sk", label="AVGE_sk", higher_is_better=False, range=(0, math.inf), formula=_average_error),
    Derived("dssim_ms", label="DSSIM_ms", higher_is_better=False, range=(0, 1), formula=_dissimilarity),
    Derived("dssim_ssim", label="DSSIM_ssim", higher_is_better=False, range=(0, 1), formula=_dissimilarity),
    Derived("dssim_sk2", label="DSSIM_sk2", higher_is_better=False, range=(0, 1), formula=_dissimilarity),
    UnspecifiedDssim("dssim", label="DSSIM", higher_is_better=False, range=(0, 1), spellings=("d_ssim",)),
]
