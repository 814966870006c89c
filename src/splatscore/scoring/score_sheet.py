"""The scores that an `Evaluator` has collected, and how those of several evaluators are merged."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from splatscore.metrics.registry import built_in_metrics, learn_metrics
from splatscore.model.errors import InputError
from splatscore.model.metric import MetricDescription
from splatscore.protocol.axes import differing_axes
from splatscore.results.result import Result
from splatscore.scene.scene import Scene
from splatscore.scoring.incremental import PairScorer
from splatscore.scoring.loop import ViewOutcome, assemble_result


@dataclass
class ScoreSheet:
    """The outcomes of the views so far. It holds no image and no function, so it can be pickled."""

    scene: Scene | None = None
    """It is None until there is a view."""
    knows_background: bool = False
    own_metrics: dict[str, MetricDescription] = field(default_factory=dict)
    named: dict[str, ViewOutcome] = field(default_factory=dict)
    unnamed: dict[bytes, ViewOutcome] = field(default_factory=dict)
    """Each has a random key, so that it counts once if a sheet is merged with a copy of itself."""

    @classmethod
    def of(cls, pairs: PairScorer, outcomes: Sequence[ViewOutcome], *, is_named: bool) -> "ScoreSheet":
        own = {metric.name: metric.description for metric in pairs.metrics if metric.name not in built_in_metrics()}
        if is_named:
            return cls(pairs.scene, pairs.knows_background, own, named={each.scores.name: each for each in outcomes})
        return cls(pairs.scene, pairs.knows_background, own, unnamed={os.urandom(16): each for each in outcomes})

    def copy(self) -> "ScoreSheet":
        return replace(self, named=dict(self.named), unnamed=dict(self.unnamed))

    def merge(self, other: "ScoreSheet") -> None:
        if not other.scene:
            return
        if self.scene and self.scene is not other.scene:
            self._check_same_rules(other)
        for name, outcome in other.named.items():
            # A distributed sampler repeats some views to give every process as many. Those count once.
            if name in self.named and self.named[name].truth_digest != outcome.truth_digest:
                raise InputError(f"Two different ground-truth images are named {name!r}. Give each view its own name.")
        self.named.update({name: outcome for name, outcome in other.named.items() if name not in self.named})
        self.unnamed.update(other.unnamed)
        self.own_metrics = other.own_metrics
        if not self.knows_background:
            self.scene, self.knows_background = other.scene, other.knows_background

    def result(self) -> Result:
        if not self.scene:
            raise InputError("No view has been scored. Call update(render, ground_truth) before compute().")
        numbered = [
            replace(outcome, scores=replace(outcome.scores, name=str(number)))
            for number, outcome in enumerate(self.unnamed.values())
        ]
        if clash := self.named.keys() & {outcome.scores.name for outcome in numbered}:
            raise InputError(f"The name {min(clash)!r} is also the number of an unnamed view. Give every view a name.")
        learn_metrics(self.own_metrics)
        return assemble_result(self.scene, [*self.named.values(), *numbered], ())

    def _check_same_rules(self, other: "ScoreSheet") -> None:
        assert self.scene and other.scene
        differing = list(differing_axes(self.scene.protocol, other.scene.protocol))
        if not (self.knows_background and other.knows_background):
            differing = [axis for axis in differing if not axis.endswith("_background")]
        scores = [next(iter((sheet.named or sheet.unnamed).values())).scores.scores.keys() for sheet in (self, other)]
        if scores[0] != scores[1] or self.own_metrics != other.own_metrics:
            differing.append("the metrics")
        if differing:
            raise InputError(
                f"The evaluators differ in {', '.join(differing)}, so their scores cannot be merged. "
                "Give them the same protocol, metrics and background."
            )
