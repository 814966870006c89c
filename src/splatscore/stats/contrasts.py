"""Contrasts: weighted sums of methods' scores, such as a difference of two methods or an interaction."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from splatscore.model.arrays import Doubles
from splatscore.results.analysis import Unit
from splatscore.stats.intervals import Uncertainty, combined, of_independent, of_mean, of_sequence
from splatscore.stats.pairing import PairedScores
from splatscore.stats.run_scores import average, pooled_variance

# Far above the rounding error of a float64 mean, and far below any score's last digit.
_ROUNDING = 1e-13


class SceneContrast:
    """A contrast on one scene. There is one weight for each method, and the weights add up to zero."""

    def __init__(self, paired: PairedScores, weights: Sequence[float]) -> None:
        self.paired, self.weights = paired, weights
        self.run_weights = (np.asarray(weights) / np.bincount(paired.methods))[paired.methods]
        self.mean = float(self.apply(paired.run_means[:, None])[0])

    def apply(self, scores: Doubles) -> Doubles:
        """The contrast of each column of (runs, N) scores. It is 0 where infinite scores cancel."""
        infinite = np.isinf(scores)
        finite = np.where(infinite, 0.0, scores)
        values = self.run_weights @ finite
        values[np.abs(values) <= _ROUNDING * np.abs(finite).max(axis=0)] = 0
        if infinite.any():
            excess = np.round(self.run_weights @ np.where(infinite, np.sign(scores), 0), 9)
            values = np.where(infinite.any(axis=0), np.where(excess == 0, 0, np.copysign(np.inf, excess)), values)
        return np.asarray(values)

    @cached_property
    def deltas(self) -> Doubles:
        """The contrast of every view."""
        return self.apply(self.paired.scores)

    @cached_property
    def units(self) -> Doubles:
        """The values whose spread gives the interval: one for each view, or for each scene of a feed-forward result."""
        if self.paired.groups:
            return self.apply(self.paired.scene_scores)
        pools, count = self.paired.pools, len(self.deltas)
        if pools is None or count < 2:
            return np.asarray(self.deltas[self.paired.usable])
        # A ratio of sums is not a mean over views, so the jackknife's pseudo-values take the place of the views.
        without = self.apply(self.paired.score_of(*(pools.sum(axis=2, keepdims=True) - pools)))
        if not np.isfinite(without).all():
            return np.empty(0)
        return np.asarray(self.mean + (count - 1) * (without.mean() - without))

    @cached_property
    def variances_within_scenes(self) -> tuple[Doubles, Doubles]:
        """For each scene of a feed-forward result, the variance of its mean and the degrees of freedom."""
        groups = self.paired.groups
        assert groups
        deltas = np.nan_to_num(self.deltas[self.paired.usable], posinf=0, neginf=0)
        squares = groups.means(np.square(deltas - groups.means(deltas)[groups.of_view]))
        return squares / np.maximum(groups.sizes - 1, 1), np.asarray(groups.sizes - 1, np.float64)

    @cached_property
    def seed_noise(self) -> list[Uncertainty]:
        """The variance that comes from training. Seeds are not paired, as one seed gives two methods no common luck."""
        if len(self.run_weights) == len(self.weights):
            return []
        seeds = [scores.tolist() for scores in self.paired.by_method(self.paired.run_means)]
        # A method with one run is taken to be as noisy as the others, so all share one estimate.
        if any(len(scores) == 1 for scores in seeds):
            variance, freedom = pooled_variance(seeds)
            return [Uncertainty(variance * float(np.square(self.run_weights).sum()), freedom)] if freedom else []
        spreads = [pooled_variance([scores]) for scores in seeds]
        return [
            Uncertainty(variance * weight**2 / (freedom + 1), freedom)
            for (variance, freedom), weight in zip(spreads, self.weights, strict=True)
            if freedom and weight
        ]

    @cached_property
    def within_scenes(self) -> list[Uncertainty]:
        """For a feed-forward result, the variance that the noise within its scenes gives the mean."""
        if not self.paired.groups:
            return []
        within = [Uncertainty(*part) for part in zip(*self.variances_within_scenes, strict=True) if part[1]]
        return [combined([of_mean(within, len(self.units)), *self.seed_noise])] if within else []

    @cached_property
    def estimates(self) -> list[Uncertainty]:
        """Estimates of the mean's variance. The interval follows the most cautious one."""
        if not math.isfinite(self.mean):
            return []
        if len(self.units) < 2:
            return [combined(self.seed_noise)] if self.seed_noise else []
        if self.paired.groups:
            return [combined([of_independent(self.units), *self.seed_noise]), *self.within_scenes]
        # The few slow components can be small by chance, so the plain t interval is the lower limit.
        return [combined([part, *self.seed_noise]) for part in (of_sequence(self.units), of_independent(self.units))]


class Contrast:
    """A contrast over all scenes. Where there are several scenes, the interval is over scenes."""

    def __init__(self, scenes: Sequence[PairedScores], weights: Sequence[float]) -> None:
        self.scenes = [SceneContrast(paired, weights) for paired in scenes]
        self.counted = [scene for scene in self.scenes if np.isfinite(scene.paired.run_means).all()] or self.scenes
        self.mean = average(scene.mean for scene in self.counted)
        if abs(self.mean) < _ROUNDING * max(abs(scene.mean) for scene in self.counted):
            self.mean = 0.0

    @property
    def unit(self) -> Unit:
        first, *others = self.counted
        if others:
            return "scene"
        if len(first.units) > 1:
            return "scene" if first.paired.groups else "view"
        return "seed" if first.seed_noise else "none"

    @cached_property
    def estimates(self) -> list[Uncertainty]:
        """Estimates of the mean's variance. The interval follows the most cautious one."""
        estimates = self.counted[0].estimates if len(self.counted) == 1 else self._over_scenes()
        # Two programs round differently on every view alike, which no spread between views can show.
        if estimates and (error := max(scene.paired.numerical_error for scene in self.counted)):
            return [*estimates, Uncertainty((error / 2) ** 2, 1e6)]
        return estimates

    @cached_property
    def within_scenes(self) -> list[Uncertainty]:
        """Estimates of the variance that the views and seeds within the scenes give a mean over scenes.

        The spread between scenes includes this noise, but a few scenes can agree by luck. So every interval over
        scenes has this as its lower limit.
        """
        if len(self.counted) == 1:
            return self.counted[0].within_scenes
        known = [scene.estimates for scene in self.counted if scene.estimates]
        return [of_mean([own[which] for own in known], len(self.counted)) for which in (0, -1) if known]

    def _over_scenes(self) -> list[Uncertainty]:
        if not math.isfinite(self.mean):
            return []
        return [of_independent(np.array([scene.mean for scene in self.counted])), *self.within_scenes]
