"""One trained model's scores, wherever they came from."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TypeAlias, TypeVar

import numpy as np

from splatscore.model.measures import measure_of, psnr_from_mse
from splatscore.results.result import Result, ViewScores

Item = TypeVar("Item")


@dataclass(frozen=True, kw_only=True, eq=False)
class RunScores:
    method: str = ""
    scene: str = ""
    seed: str = ""
    source: str
    """Where it was read, for messages."""
    mean: Mapping[str, float]
    """Scores and costs. A missing one has no key."""
    views: Sequence[ViewScores] = ()
    """In capture order. Empty where only the means are known."""
    split: str = ""
    result: Result | None = None
    """Holds the protocol and the truth's hash, where they are known."""
    facts: Mapping[str, str] = field(default_factory=dict)
    """What else is recorded, such as the training budget, the hardware or an ablation's switches."""

    def from_pooled(self, metric: str) -> Callable[[float], float]:
        """What turns Σ error / Σ weight into the score."""
        if self.result and metric.rpartition("/")[2] == "psnr":
            axes = self.result.protocol
            return partial(psnr_from_mse, peak=axes.get("psnr_peak", 1.0), base=axes.get("psnr_log_base", 10.0))
        measure = measure_of(metric)
        return measure.from_pooled if measure else float


ByScene: TypeAlias = Mapping[str, Sequence[RunScores]]
"""One method's runs: the seeds of each scene."""


def grouped(items: Iterable[Item], key: Callable[[Item], str]) -> dict[str, list[Item]]:
    groups: dict[str, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def by_scene(trials: Iterable[RunScores]) -> dict[str, list[RunScores]]:
    return grouped(trials, lambda trial: trial.scene)


def average(values: Iterable[float]) -> float:
    """NaN if there is nothing to average, or if anything is missing."""
    held = list(values)
    return sum(held) / len(held) if held else math.nan


def mean_over_scenes(runs: ByScene, metric: str) -> float:
    """Every scene weighs the same, however many seeds it has. NaN unless every scene has the metric."""
    return average(average(run.mean[metric] for run in seeds if metric in run.mean) for seeds in runs.values())


def pooled_variance(groups: Iterable[Sequence[float]]) -> tuple[float, int]:
    """The variance within the groups, and its degrees of freedom."""
    usable = [group for group in groups if len(group) > 1 and all(map(math.isfinite, group))]
    freedom = sum(len(group) - 1 for group in usable)
    squares = sum(float(np.var(group)) * len(group) for group in usable)
    return squares / freedom if freedom else math.nan, freedom
