"""A weighted sum of methods' scores, paired by view. A difference of two is one, and so is an interaction."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from splatscore.model.arrays import Array, Doubles
from splatscore.protocol.splits import natural_key
from splatscore.results.analysis import Unit
from splatscore.stats.intervals import Uncertainty, combined, of_independent, of_sequence
from splatscore.stats.run_scores import ByScene, RunScores, average, pooled_variance

# Far above the rounding of a float64 mean, and far below any score's last digit.
_ROUNDING = 1e-13


@dataclass(frozen=True, eq=False)
class PairedScores:
    """One metric on one scene: a row for each run of each method, and a column for each view that all have."""

    scene: str
    names: list[str]
    """Empty where only means are known. The one column then stands for the whole scene."""
    methods: Array
    """(runs,) the index of each row's method."""
    scores: Doubles
    pools: Doubles | None
    """(2, runs, views) errors and weights, where the score is a ratio of their sums."""
    from_pooled: Callable[[float], float]
    unpaired: Sequence[str] = ()
    """Views that only some of the runs score."""

    @cached_property
    def usable(self) -> Array:
        """The views that enter the mean. An infinite score cannot, though a pool can hold an error of zero."""
        return np.asarray(np.isfinite(self.scores).all(axis=0) | (self.pools is not None))

    @cached_property
    def run_scores(self) -> Doubles:
        """(runs,) over the usable views, or over all if none is."""
        if self.pools is not None:
            return self.score_of(*self.pools.sum(axis=2))
        return np.asarray((self.scores[:, self.usable] if self.usable.any() else self.scores).mean(axis=1))

    def score_of(self, error: Doubles, weight: Doubles) -> Doubles:
        with np.errstate(all="ignore"):
            return np.asarray(np.vectorize(self.from_pooled, otypes=[float])(error / weight))

    def by_method(self, values: Doubles) -> list[Doubles]:
        """`values` has a row for each run."""
        return [values[self.methods == index] for index in range(self.methods[-1] + 1)]


def pair_scores(scene: str, metric: str, methods: Sequence[Sequence[RunScores]]) -> PairedScores | None:
    """None where some method lacks the metric on this scene, or no view has it throughout."""
    having = [[run for run in runs if metric in run.mean] for runs in methods]
    if not all(having):
        return None
    runs = [run for seeds in having for run in seeds]
    indices = np.repeat(np.arange(len(having)), [len(seeds) for seeds in having])
    tables = [{view.name: view for view in run.views if metric in view.scores} for run in runs]
    leader = next((run for run in runs if run.result), runs[0])
    if not all(tables):
        return PairedScores(scene, [], indices, np.array([[run.mean[metric]] for run in runs]), None, float)
    shared = set(tables[0]).intersection(*tables)
    if not shared:
        return None
    # A result knows the capture order, whereas imported views were only sorted by name. Where results disagree,
    # the rows of one have been sorted or shuffled, and the names are all there is to go by.
    known = [table for table, run in zip(tables, runs, strict=True) if run.result] or tables[:1]
    names, *orders = ([name for name in table if name in shared] for table in known)
    if any(order != names for order in orders):
        names.sort(key=natural_key)
    scores = np.array([[table[name].scores[metric] for name in names] for table in tables], np.float64)
    pools = None
    if all(metric in table[name].pools for table in tables for name in names):
        pools = np.moveaxis(np.array([[table[name].pools[metric] for name in names] for table in tables]), 2, 0)
    unpaired = sorted(set[str]().union(*tables) - shared)
    return PairedScores(scene, names, indices, scores, pools, leader.from_pooled(metric), unpaired)


def pair_by_scene(metric: str, methods: Sequence[ByScene]) -> list[PairedScores]:
    panels = (pair_scores(scene, metric, [method[scene] for method in methods]) for scene in methods[0])
    return [panel for panel in panels if panel]


class SceneContrast:
    """`weights` has one for each method, and they add up to zero."""

    def __init__(self, panel: PairedScores, weights: Sequence[float]) -> None:
        self.panel, self.weights = panel, weights
        self.run_weights = (np.asarray(weights) / np.bincount(panel.methods))[panel.methods]
        self.mean = float(self.apply(panel.run_scores[:, None])[0])

    def apply(self, scores: Doubles) -> Doubles:
        """The contrast of each column of (runs, N) scores. Infinities that cancel tie, and others prevail."""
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
        """One for every view."""
        return self.apply(self.panel.scores)

    @cached_property
    def units(self) -> Doubles:
        """Values, in capture order, that vary from view to view as the scene's contrast depends on them."""
        pools, count = self.panel.pools, len(self.deltas)
        if pools is None or count < 2:
            return np.asarray(self.deltas[self.panel.usable])
        # The jackknife's pseudo-values, about the ratio of all the sums.
        without = self.apply(self.panel.score_of(*(pools.sum(axis=2, keepdims=True) - pools)))
        if not np.isfinite(without).all():
            return np.empty(0)
        return np.asarray(self.mean + (count - 1) * (without.mean() - without))

    @cached_property
    def seed_noise(self) -> list[Uncertainty]:
        """Seeds are not paired: one number gives two methods no common luck."""
        seeds = [scores.tolist() for scores in self.panel.by_method(self.panel.run_scores)]
        # A method with one run is taken to be as noisy as the others, which all share one estimate.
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
    def rivals(self) -> list[Uncertainty]:
        if not math.isfinite(self.mean):
            return []
        if len(self.units) < 2:
            return [combined(self.seed_noise)] if self.seed_noise else []
        # With few slow components, chance can make them small. The plain t interval is then the floor.
        return [combined([views(self.units), *self.seed_noise]) for views in (of_sequence, of_independent)]


class Contrast:
    """Over all scenes. With several, the scene is the unit."""

    def __init__(self, panels: Sequence[PairedScores], weights: Sequence[float]) -> None:
        self.scenes = [SceneContrast(panel, weights) for panel in panels]
        self.counted = [scene for scene in self.scenes if np.isfinite(scene.panel.run_scores).all()] or self.scenes
        self.mean = average(scene.mean for scene in self.counted)
        if abs(self.mean) < _ROUNDING * max(abs(scene.mean) for scene in self.counted):
            self.mean = 0.0

    @property
    def unit(self) -> Unit:
        if len(self.counted) > 1:
            return "scene"
        return "view" if len(self.counted[0].units) > 1 else "seed" if self.counted[0].seed_noise else "none"

    @cached_property
    def rivals(self) -> list[Uncertainty]:
        if len(self.counted) == 1:
            return self.counted[0].rivals
        if not math.isfinite(self.mean):
            return []
        between = of_independent(np.array([scene.mean for scene in self.counted]))
        # Training noise is part of the spread between scenes. Where scenes agree by luck, it is the floor.
        noise = [
            Uncertainty(part.variance / len(self.counted) ** 2, part.freedom)
            for scene in self.counted
            for part in scene.seed_noise
        ]
        return [between, combined(noise)] if noise else [between]
