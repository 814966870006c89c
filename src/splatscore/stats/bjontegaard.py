"""Bjøntegaard's mean distance between two rate-distortion curves, with PCHIP interpolation."""

import math

import numpy as np

from splatscore.model.arrays import Doubles
from splatscore.results.analysis import BjontegaardDelta, RateCurve


def bjontegaard_delta(baseline: RateCurve, candidate: RateCurve, sign: int) -> BjontegaardDelta:
    """Compute BD-rate and the gain in quality. `sign` is +1 where a higher value is better, and −1 otherwise."""
    (base_rate, base_quality), (rate, quality) = _efficient_points(baseline, sign), _efficient_points(candidate, sign)
    log_ratio, quality_overlap = _mean_distance(base_quality, base_rate, quality, rate)
    gain, rate_overlap = _mean_distance(base_rate, base_quality, rate, quality)
    note = ""
    if short := [curve.method for curve, rates in ((baseline, base_rate), (candidate, rate)) if len(rates) < 2]:
        note = f"{short[0]} has no curve, because none of its larger settings is better than its smallest."
    elif apart := [axis for axis, overlap in (("quality", quality_overlap), ("size", rate_overlap)) if not overlap]:
        note = f"The curves do not overlap in {' or in '.join(apart)}."
    return BjontegaardDelta(
        candidate=candidate.method,
        metric=candidate.metric,
        rate_percent=100 * (10**log_ratio - 1),
        gain=gain,
        quality_overlap=quality_overlap,
        rate_overlap=rate_overlap,
        note=note,
    )


def efficient_settings(curve: RateCurve, sign: int) -> list[int]:
    """The indices of the settings that are better than every smaller one. Only these give one size for a quality."""
    kept: list[int] = []
    for index in sorted(range(len(curve.rates)), key=lambda index: (curve.rates[index], -sign * curve.values[index])):
        if not kept or sign * curve.values[index] > sign * curve.values[kept[-1]]:
            kept.append(index)
    return kept


def _efficient_points(curve: RateCurve, sign: int) -> tuple[Doubles, Doubles]:
    """The log size and the quality, both rising."""
    kept = efficient_settings(curve, sign)
    return np.log10(np.array(curve.rates, float)[kept]), sign * np.array(curve.values, float)[kept]


def _mean_distance(base_x: Doubles, base_y: Doubles, x: Doubles, y: Doubles) -> tuple[float, float]:
    """The mean of y − base_y over the range of x that both curves cover, and that range's share of their union."""
    # This import takes a quarter of a second, which `pareto` need not pay without a baseline.
    from scipy.interpolate import PchipInterpolator

    low, high = max(base_x[0], x[0]), min(base_x[-1], x[-1])
    if not low < high:
        return math.nan, 0.0
    area = PchipInterpolator(x, y).integrate(low, high) - PchipInterpolator(base_x, base_y).integrate(low, high)
    return float(area / (high - low)), float((high - low) / (max(base_x[-1], x[-1]) - min(base_x[0], x[0])))
