"""The scores of one trained model, wherever they came from, and means over runs."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeAlias, TypeVar

import numpy as np

from splatscore.metrics.means import summarise
from splatscore.metrics.registry import metric_of
from splatscore.protocol.axes import AXES, Protocol
from splatscore.results.result import Result, ViewScores

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True, kw_only=True, eq=False)
class RunScores:
    method: str = ""
    scene: str = ""
    seed: str = ""
    source: str
    """Where the scores were read, for messages."""
    mean: Mapping[str, float]
    """Scores and costs. A missing one has no key."""
    views: Sequence[ViewScores] = ()
    """In capture order. It is empty where only the means are known."""
    test_names: Sequence[str] = ()
    """The image of each view, where the views are numbered 00000, 00001, … and the run lists its test images."""
    blank: frozenset[str] = frozenset()
    """The scores that the source lists as empty or NaN, for the whole run or for some views."""
    by_step: Mapping[int, "RunScores"] = field(default_factory=dict)
    """The scores at each training step, where the source lists them by step."""
    split: str = ""
    held_out: bool | None = None
    """Whether the views were kept out of training. It is None where nothing shows it."""
    result: Result | None = None
    """Set where splatscore computed the scores. It holds the hash of the ground truth."""
    preset: str = ""
    protocol: Mapping[str, Any] = field(default_factory=dict)
    """Those axes of the protocol that are known."""
    facts: Mapping[str, str] = field(default_factory=dict)
    """What else is recorded, such as the training step, the hardware or the text cells of a table's row."""

    @property
    def holds_many_scenes(self) -> bool:
        """Whether this is a feed-forward result, whose views are named SCENE/FRAME."""
        return self.protocol.get("mean_over") == "scenes" and any("/" in view.name for view in self.views)

    def from_pooled(self, score: str) -> Callable[[float], float]:
        """The function that turns Σ error / Σ weight into the score."""
        metric = metric_of(score)
        return partial(metric.from_pooled, protocol=self._metric_protocol()) if metric else float

    def mean_of_views(self) -> dict[str, float]:
        """The means as `eval` forms them."""
        return summarise(self.views, self._metric_protocol()) if self.views else {}

    def _metric_protocol(self) -> Protocol:
        return Protocol(**{axis: value for axis, value in self.protocol.items() if axis in AXES})


ByScene: TypeAlias = Mapping[str, Sequence[RunScores]]
"""One method's runs: the seeds of each scene."""
Methods: TypeAlias = Mapping[str, ByScene]
"""Each method's runs, by the method's name. All methods have the same scenes."""


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """Group items by a key. The groups and their items keep the order in which they came."""
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def runs_of(*methods: ByScene) -> list[RunScores]:
    return [run for method in methods for seeds in method.values() for run in seeds]


def runs_by_scene(methods: Methods) -> Iterator[tuple[str, list[RunScores]]]:
    """Each scene, with the runs of all methods on it. In a table, a method may lack some scenes."""
    for scene in dict.fromkeys(scene for method in methods.values() for scene in method):
        yield scene, [run for method in methods.values() for run in method.get(scene, ())]


def average(values: Iterable[float]) -> float:
    """The mean. It is NaN if there are no values, or if one is NaN."""
    held = list(values)
    return sum(held) / len(held) if held else math.nan


def mean_over_scenes(runs: ByScene, metric: str) -> float:
    """The mean in which every scene counts once, however many seeds it has. NaN if a scene lacks the metric."""
    return average(average(run.mean[metric] for run in seeds if metric in run.mean) for seeds in runs.values())


def pooled_variance(groups: Iterable[Sequence[float]]) -> tuple[float, int]:
    """The variance within the groups, and its degrees of freedom."""
    usable = [group for group in groups if len(group) > 1 and all(map(math.isfinite, group))]
    freedom = sum(len(group) - 1 for group in usable)
    squares = sum(float(np.var(group)) * len(group) for group in usable)
    return squares / freedom if freedom else math.nan, freedom
