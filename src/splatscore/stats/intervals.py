"""Student's t intervals, for independent units and for frames along a camera path."""

import functools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit

from splatscore.model.arrays import Doubles

POWER = 0.8


@dataclass(frozen=True)
class Uncertainty:
    """An estimate of a mean's variance."""

    variance: float
    freedom: float


def combined(parts: Sequence[Uncertainty]) -> Uncertainty:
    """The uncertainty of a sum of independent terms, with Welch and Satterthwaite's degrees of freedom."""
    total = sum(part.variance for part in parts)
    if total == 0:
        return Uncertainty(0.0, sum(part.freedom for part in parts))
    return Uncertainty(total, 1 / sum((part.variance / total) ** 2 / part.freedom for part in parts))


def of_mean(parts: Sequence[Uncertainty], count: int) -> Uncertainty:
    """The uncertainty of the mean of `count` independent terms. Terms that are not in `parts` count as exact."""
    total = combined(parts)
    return Uncertainty(float(total.variance) / count**2, float(total.freedom))


def of_independent(values: Doubles) -> Uncertainty:
    return Uncertainty(float(np.var(values, ddof=1)) / len(values), len(values) - 1)


def of_sequence(values: Doubles) -> Uncertainty:
    """The uncertainty of the mean of values in capture order, where neighbours may resemble each other.

    Only slow drift survives averaging, so the variance is read from the sequence's slowest cosine components.
    They act as block means do, but without block edges, and for independent Gaussian values they give exactly
    Student's t.
    """
    count = len(values)
    waves = _slow_waves(count)
    return Uncertainty(2 * float(np.mean(np.square(waves @ (values - values.mean())))) / count**2, len(waves))


@functools.lru_cache(maxsize=16)
def _slow_waves(count: int) -> Doubles:
    # Fewer than six would cost too much width on independent views.
    terms = min(count - 1, max(6, round(0.7 * math.sqrt(count))))
    return np.asarray(np.cos(np.outer(np.arange(1, terms + 1), np.arange(count) + 0.5) * (math.pi / count)))


def t_quantile(freedom: float, probability: float) -> float:
    return float(stdtrit(freedom, probability))


# Each function below takes several estimates of one variance and uses the most cautious. With none it returns NaN.


def half_width(estimates: Iterable[Uncertainty], confidence: float) -> float:
    widths = (
        t_quantile(estimate.freedom, (1 + confidence) / 2) * math.sqrt(estimate.variance) for estimate in estimates
    )
    return float(max(widths, default=math.nan))


def p_value(mean: float, estimates: Iterable[Uncertainty]) -> float:
    """The two-sided p-value against a true mean of zero."""
    values = (
        2 * stdtr(estimate.freedom, -abs(mean) / math.sqrt(estimate.variance)) if estimate.variance else mean == 0
        for estimate in estimates
    )
    return float(max(values, default=math.nan))


def detectable(estimates: Iterable[Uncertainty], level: float) -> float:
    """The true mean at which a two-sided test at `level` has the usual power."""
    effects = (
        (t_quantile(estimate.freedom, 1 - level / 2) + t_quantile(estimate.freedom, POWER))
        * math.sqrt(estimate.variance)
        for estimate in estimates
    )
    return float(max(effects, default=math.nan))


def holm(p_values: Sequence[float]) -> list[float]:
    """Correct p-values for the number of tests. A NaN is a test that could not be made, and is not counted."""
    order = sorted((index for index, p in enumerate(p_values) if not math.isnan(p)), key=p_values.__getitem__)
    corrected, highest = list(p_values), 0.0
    for rank, index in enumerate(order):
        corrected[index] = highest = max(highest, min(1.0, (len(order) - rank) * p_values[index]))
    return corrected
