"""The scores of several methods on one scene, paired by view."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from splatscore.metrics.means import scene_of
from splatscore.model.arrays import Array, Doubles
from splatscore.protocol.splits import natural_key
from splatscore.stats.columns import base_metric
from splatscore.stats.run_scores import ByScene, RunScores

_NUMERICAL_ERROR = {"psnr": 5e-4, "ssim": 5e-5, "lpips": 5e-5}
"""How far two programs may differ on the same images and formula. Against Inria's scores we see 2e-5 in SSIM."""


class SceneGroups:
    """The scenes of a feed-forward result, whose views are named SCENE/FRAME."""

    def __init__(self, views: Sequence[str]) -> None:
        indices: dict[str, int] = {}
        self.of_view = np.array([indices.setdefault(scene_of(view), len(indices)) for view in views], int)
        self.names = list(indices)
        self.sizes = np.bincount(self.of_view)

    def sums(self, values: Doubles) -> Doubles:
        """Turn (..., views) values into (..., scenes) sums."""
        return np.asarray(np.apply_along_axis(lambda row: np.bincount(self.of_view, row), -1, values))

    def means(self, values: Doubles) -> Doubles:
        return np.asarray(self.sums(values) / self.sizes)


@dataclass(frozen=True, eq=False)
class PairedScores:
    """One metric on one scene. There is a row for each run of each method, and a column for each shared view."""

    scene: str
    names: list[str]
    """The views. It is empty where only means are known, and the one column then holds the means."""
    methods: Array
    """(runs,) the index of each row's method."""
    scores: Doubles
    pools: Doubles | None = None
    """(2, runs, views) errors and weights, where the score is a ratio of their sums."""
    from_pooled: Callable[[float], float] = float
    unpaired: Sequence[str] = ()
    """Views that only some of the runs score."""
    holds_many_scenes: bool = False
    """True for a feed-forward result."""
    numerical_error: float = 0.0
    """The difference that rounding alone can cause, where different programs computed the rows."""

    @cached_property
    def usable(self) -> Array:
        """Which views enter the mean. An infinite score cannot, although a pool can hold an error of zero."""
        return np.asarray(np.isfinite(self.scores).all(axis=0) | (self.pools is not None))

    @cached_property
    def usable_names(self) -> list[str]:
        return list(compress(self.names, self.usable.tolist()))

    @cached_property
    def groups(self) -> SceneGroups | None:
        """The scenes of the usable views, in a feed-forward result that has more than one."""
        groups = SceneGroups(self.usable_names if self.holds_many_scenes else [])
        return groups if len(groups.names) > 1 else None

    @cached_property
    def scene_scores(self) -> Doubles:
        """(runs, scenes) for a feed-forward result."""
        assert self.groups
        if self.pools is not None:
            return self.score_of(*self.groups.sums(self.pools))
        return self.groups.means(self.scores[:, self.usable])

    @cached_property
    def run_means(self) -> Doubles:
        """(runs,) over the usable views, or over all views if none is usable."""
        if self.groups:
            return np.asarray(self.scene_scores.mean(axis=1))
        if self.pools is not None:
            return self.score_of(*self.pools.sum(axis=2))
        return np.asarray((self.scores[:, self.usable] if self.usable.any() else self.scores).mean(axis=1))

    def score_of(self, error: Doubles, weight: Doubles) -> Doubles:
        with np.errstate(all="ignore"):
            return np.asarray(np.vectorize(self.from_pooled, otypes=[float])(error / weight))

    def by_method(self, values: Doubles) -> list[Doubles]:
        """Split values that have a row for each run into one array for each method."""
        return [values[self.methods == index] for index in range(self.methods[-1] + 1)]


def pair_scores(scene: str, metric: str, methods: Sequence[Sequence[RunScores]]) -> PairedScores | None:
    """Pair the methods' runs. Return None if a method lacks the metric, or if no view has it in every run."""
    having = [[run for run in runs if metric in run.mean] for runs in methods]
    if not all(having):
        return None
    runs = [run for seeds in having for run in seeds]
    indices = np.repeat(np.arange(len(having)), [len(seeds) for seeds in having])
    tables = [{view.name: view for view in run.views if metric in view.scores} for run in runs]
    ours = [run for run in runs if run.result]
    error = _NUMERICAL_ERROR.get(base_metric(metric), 0.0) if 0 < len(ours) < len(runs) else 0.0
    if not all(tables):
        return PairedScores(scene, [], indices, np.array([[run.mean[metric]] for run in runs]), numerical_error=error)
    shared = set(tables[0]).intersection(*tables)
    if not shared:
        return None
    # A result knows the capture order, whereas imported views are only sorted by name. If two results disagree,
    # the rows of one have been sorted or shuffled, and only the names can give the order.
    known = [table for table, run in zip(tables, runs, strict=True) if run.result] or tables[:1]
    names, *orders = ([name for name in table if name in shared] for table in known)
    if any(order != names for order in orders):
        names.sort(key=natural_key)
    pools = None
    if all(metric in table[name].pools for table in tables for name in names):
        pools = np.moveaxis(np.array([[table[name].pools[metric] for name in names] for table in tables]), 2, 0)
    reference = (ours or runs)[0]
    return PairedScores(
        scene,
        names,
        indices,
        np.array([[table[name].scores[metric] for name in names] for table in tables], np.float64),
        pools,
        reference.from_pooled(metric),
        unpaired=sorted(set[str]().union(*tables) - shared),
        holds_many_scenes=reference.holds_many_scenes,
        numerical_error=error,
    )


def pair_by_scene(metric: str, methods: Sequence[ByScene]) -> list[PairedScores]:
    scenes = (pair_scores(scene, metric, [method[scene] for method in methods]) for scene in methods[0])
    return [paired for paired in scenes if paired]
