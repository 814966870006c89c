"""How fast and how steadily runs learned."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from itertools import combinations

import numpy as np

from splatscore.model.arrays import Doubles
from splatscore.results.analysis import Budget, Curve, CurveFigures, CurveSummary, OrderFlip
from splatscore.stats.run_scores import average, grouped, pooled_variance


@dataclass(frozen=True, kw_only=True, eq=False)
class History:
    """One metric of one run, at rising steps."""

    method: str
    scene: str
    seed: str
    source: str
    split: str
    steps: Doubles
    seconds: Doubles
    """NaN where unknown."""
    values: Doubles
    validation: Mapping[int, float]
    """The same metric on validation views, by step, where `values` are of test views."""

    @property
    def timed(self) -> tuple[Doubles, Doubles]:
        """The seconds and the values of the checkpoints whose time is known."""
        known = ~np.isnan(self.seconds)
        return self.seconds[known], self.values[known]


def shared_budget(scene: str, metric: str, sign: int, runs: Sequence[History], target: float | None) -> Budget:
    """Find the steps and seconds that all runs cover, or NaN. The default target is the best that all reach."""
    first, last = _overlap([run.steps for run in runs])
    return Budget(
        scene=scene,
        metric=metric,
        first_step=first,
        last_step=last,
        seconds=_overlap([run.timed[0] for run in runs])[1],
        target=sign * min(float((sign * run.values).max()) for run in runs) if target is None else target,
    )


def _overlap(axes: Sequence[Doubles]) -> tuple[float, float]:
    if all(map(len, axes)):
        first, last = max(float(axis[0]) for axis in axes), min(float(axis[-1]) for axis in axes)
        if first <= last:
            return first, last
    return math.nan, math.nan


def _at(place: float, axis: Doubles, values: Doubles) -> float:
    return math.nan if math.isnan(place) else float(np.interp(place, axis, values))


def area_under(steps: Doubles, values: Doubles, first: float, last: float) -> float:
    """The trapezoid rule from `first` to `last`, over that length, so that it has the metric's own unit."""
    if not last > first:
        return math.nan
    places = np.concatenate([[first], steps[(steps > first) & (steps < last)], [last]])
    heights = np.interp(places, steps, values)
    return float(np.diff(places) @ (heights[1:] + heights[:-1]) / 2) / (last - first)


def measure_curve(run: History, sign: int, budget: Budget, tail: int) -> Curve:
    steps, values = run.steps.astype(int).tolist(), run.values
    best = int(np.argmax(sign * values))
    reached = np.flatnonzero(sign * values >= sign * budget.target)
    # Only a checkpoint that has a test score can be reported.
    candidates = [index for index, step in enumerate(steps) if step in run.validation]
    selected = max(candidates, key=lambda index: sign * run.validation[steps[index]], default=None)
    return Curve(
        method=run.method,
        scene=run.scene,
        seed=run.seed,
        metric=budget.metric,
        split=run.split,
        source=run.source,
        steps=steps,
        seconds=run.seconds.tolist(),
        values=values.tolist(),
        final=float(values[-1]),
        auc=area_under(run.steps, values, budget.first_step, budget.last_step),
        tail_std=float(np.std(values[-tail:], ddof=1)) if len(values) > 1 else math.nan,
        decline=abs(float(values[best] - values[-1])),
        best=float(values[best]),
        best_step=steps[best],
        selected=math.nan if selected is None else float(values[selected]),
        selected_step=None if selected is None else steps[selected],
        steps_to_target=float(run.steps[reached[0]]) if len(reached) else math.nan,
        seconds_to_target=float(run.seconds[reached[0]]) if len(reached) else math.nan,
        at_equal_steps=_at(budget.last_step, run.steps, values),
        at_equal_time=_at(budget.seconds, *run.timed),
    )


def summarise_curves(curves: Sequence[Curve]) -> list[CurveSummary]:
    """Average one metric's curves for each method. The time to a target is unknown if any run never reaches it."""
    summaries = []
    for method, own in grouped(curves, lambda curve: curve.method).items():
        scenes = grouped(own, lambda curve: curve.scene).values()
        figures = {
            figure.name: average(average(getattr(curve, figure.name) for curve in seeds) for seeds in scenes)
            for figure in fields(CurveFigures)
        }
        variance, _ = pooled_variance([curve.final for curve in seeds] for seeds in scenes)
        split = "/".join(dict.fromkeys(curve.split for curve in own))
        summaries.append(
            CurveSummary(
                method=method, metric=own[0].metric, split=split, runs=len(own), seed_std=math.sqrt(variance), **figures
            )
        )
    return summaries


def find_flips(summaries: Sequence[CurveSummary], sign: int, scene: str | None) -> list[OrderFlip]:
    """The pairs of methods whose order at equal steps is not their order at equal time."""
    flips = []
    for one, other in combinations(summaries, 2):
        by_steps = sign * (one.at_equal_steps - other.at_equal_steps)
        if by_steps * sign * (one.at_equal_time - other.at_equal_time) < 0:
            ahead, behind = (one, other) if by_steps > 0 else (other, one)
            flips.append(
                OrderFlip(
                    metric=one.metric, scene=scene, ahead_at_equal_steps=ahead.method, ahead_at_equal_time=behind.method
                )
            )
    return flips
