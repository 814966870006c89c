"""Score prepared pairs with a list of metrics, as a protocol says."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from splatscore.metrics.metric import Metric, MetricInput
from splatscore.metrics.operations import Operations, WeightsFile
from splatscore.metrics.registry import resolve_metrics
from splatscore.model.arrays import Floats
from splatscore.protocol.axes import Protocol
from splatscore.protocol.pair import Pair


@dataclass
class PairScores:
    scores: dict[str, float] = field(default_factory=dict)
    pools: dict[str, tuple[float, float]] = field(default_factory=dict)
    maps: dict[str, list[Floats]] = field(default_factory=dict)
    """On request, for the metrics that have them: maps whose means add up to the score."""
    input: MetricInput | None = None
    """The pair with what the metrics computed from it, which regions use again."""


class Scorer:
    """Scores pairs. It loads what its metrics need when it is made, so a missing file shows before any work."""

    def __init__(
        self,
        protocol: Protocol,
        metrics: Iterable[str | Metric],
        *,
        weights: WeightsFile = None,
        operations: Operations | None = None,
    ) -> None:
        self.protocol, self.operations = protocol, operations or Operations()
        asked = list(metrics)
        self.definitions = resolve_metrics(asked) if asked else ()
        self._prepared = {
            metric.name: metric.prepare(protocol, self.operations, weights) for metric in _in_order(self.definitions)
        }

    @property
    def metrics(self) -> tuple[str, ...]:
        return tuple(metric.name for metric in self.definitions)

    def for_regions(self) -> "Scorer":
        """Give the same scorer without the metrics that a small part of an image cannot have."""
        scorer = copy.copy(self)
        scorer.definitions = tuple(metric for metric in self.definitions if metric.scores_regions)
        return scorer

    def score(self, pair: Pair, *, keep_maps: bool = False) -> PairScores:
        return self.score_together([pair], keep_maps=keep_maps)[0]

    def score_together(self, pairs: Sequence[Pair], *, keep_maps: bool = False) -> list[PairScores]:
        """Score pairs that share one ground truth, whose LPIPS features are then computed once."""
        inputs = [
            MetricInput(
                pair.render, pair.truth, pair.weights, self.protocol, self.operations, self._prepared, keep_maps
            )
            for pair in pairs
        ]
        ordered = _in_order(self.definitions)
        with self.operations.working("scoring"):
            truth = self.operations.hold(pairs[0].truth)
            held = [replace(item, render=self.operations.hold(item.render), truth=truth) for item in inputs]
            _score_each([metric for metric in ordered if metric.runs_on_device], held)
        # The other metrics run on the host, so they need not keep other views from the device.
        _score_each([metric for metric in ordered if not metric.runs_on_device], inputs)
        return [self._collect(item) for item in inputs]

    def _collect(self, item: MetricInput) -> PairScores:
        scores = {name: item.scores[name] for name in self.metrics}
        return PairScores(
            {name: float(score.value) for name, score in scores.items()},
            {name: (score.error, 1.0) for name, score in scores.items() if score.error is not None},
            {name: score.maps for name, score in scores.items() if score.maps and item.keep_maps},
            item,
        )


def _score_each(metrics: Sequence[Metric], inputs: Sequence[MetricInput]) -> None:
    for metric in metrics:
        for item, score in zip(inputs, metric.score_together(inputs), strict=True):
            item.scores[metric.name] = score


def _in_order(metrics: Iterable[Metric]) -> list[Metric]:
    """Sort the metrics so that each comes after those that it needs."""
    ordered: dict[str, Metric] = {}
    for metric in metrics:
        needed = _in_order(resolve_metrics(metric.needs)) if metric.needs else []
        ordered |= {each.name: each for each in (*needed, metric)}
    return list(ordered.values())
