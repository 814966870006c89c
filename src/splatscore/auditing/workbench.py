"""Scoring one prediction under many protocols, with each step done once for all the protocols that share it."""

import functools
from collections import defaultdict
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from splatscore.auditing.idle import SIZE_AXES, ViewFacts, facts_of, idle_axes, scored_size, spelled_out
from splatscore.formats.files import PathLike
from splatscore.metrics.scorer import Scorer, summarise
from splatscore.metrics.sharing import SharingOperations
from splatscore.model.arrays import Floats, Image, is_tensor
from splatscore.model.dataset import Picture, View
from splatscore.protocol.axes import AXES, Protocol, axes_of
from splatscore.protocol.pair import Pair, assemble_pair, finish_render
from splatscore.protocol.signature import hash_array
from splatscore.protocol.truth import Truth
from splatscore.results.result import ViewScores
from splatscore.scene.predictions import DrawnModel, SavedRenders
from splatscore.scene.scene import Scene
from splatscore.scoring.loop import over_views, truth_digest

_CAMERA_AXES = ("intrinsics", "undistort")
_RENDER_AXES = ("render_background", "clamp", "quantiser")
_TRUTH_AXES = tuple(axis for axis in axes_of("truth") if axis not in SIZE_AXES)
_PAIR_AXES = tuple(axis for axis in axes_of("pair") if axis not in _RENDER_AXES)
_TRUTH_CACHE_BYTES = 256 << 20

Task = tuple[int, str]
"""The index of a protocol, and a metric."""
Plan = dict[Hashable, dict[Hashable, dict[tuple[Hashable, Hashable], dict[Hashable, list[Task]]]]]
"""Tasks by the steps that they share: drawing, finishing the render, (truth, pair), and scoring."""


@dataclass(frozen=True)
class Trial:
    """One protocol's scores."""

    views: list[ViewScores]
    mean: dict[str, float]
    truth_digests: list[tuple[str, bytes]]
    """Filled only for the protocols that were to be signed."""


def facts_for(scene: Scene, view: View) -> tuple[ViewFacts, Image, Image | None]:
    """The view's facts, its stored truth and its saved render."""
    stored = view.picture.read()
    render = scene.prediction.pictures[view.name].read() if isinstance(scene.prediction, SavedRenders) else None
    return facts_of(view, stored, render), stored, render


def try_protocols(
    scene: Scene,
    protocols: Sequence[Protocol],
    metrics: Sequence[str],
    *,
    weights: PathLike | None = None,
    signed: Collection[int] = (),
) -> list[Trial]:
    """The scene's views under each protocol. Axes that choose views or a dataset's folder are not looked at."""
    if "lpips" in metrics:
        for net in {protocol.lpips_net for protocol in protocols}:
            scene.device.operations.lpips_network(net, weights)
    plan_for = functools.cache(lambda facts: _plan(scene, protocols, facts, metrics))

    def work(view: View) -> tuple[dict[Task, ViewScores], dict[int, bytes]]:
        facts, stored, render = facts_for(scene, view)
        decoded = scene
        if render is not None and isinstance(scene.prediction, SavedRenders):
            picture = Picture(lambda: render, scene.prediction.pictures[view.name].path)
            decoded = replace(scene, prediction=replace(scene.prediction, pictures={view.name: picture}))
        return _ViewWork(decoded, view, stored, protocols, weights).run(plan_for(facts), signed)

    outcomes = list(over_views(scene, work, "Auditing", heavy=True))
    trials = []
    for index, protocol in enumerate(protocols):
        views = []
        for view, (scores, _) in zip(scene.views, outcomes, strict=True):
            parts = [scores[index, metric] for metric in metrics]
            merged = {name: value for part in parts for name, value in part.scores.items()}
            views.append(ViewScores(view.name, merged, {name: p for part in parts for name, p in part.pools.items()}))
        digests = [(v.name, found[index]) for v, (_, found) in zip(views, outcomes, strict=True) if index in found]
        trials.append(Trial(views, summarise(views, protocol), digests))
    return trials


def _plan(scene: Scene, protocols: Sequence[Protocol], facts: ViewFacts, metrics: Sequence[str]) -> Plan:
    plan: Plan = defaultdict(lambda: defaultdict(lambda: defaultdict(lambda: defaultdict(list))))
    rasteriser_axes = [*axes_of("rasteriser"), *_CAMERA_AXES]
    if isinstance(scene.prediction, DrawnModel) and scene.prediction.exposures:
        # A learned exposure acts on the background too, so a frame fits only the one that it was drawn for.
        rasteriser_axes.append("render_background")
    metric_axes = {metric: [axis for axis in AXES if AXES[axis].metadata["metrics"] == metric] for metric in metrics}
    for index, protocol in enumerate(protocols):
        values = spelled_out(protocol) | dict.fromkeys(idle_axes(scene, protocol, facts, metrics))
        size = scored_size(scene, protocol, facts)

        def key(axes: Sequence[str], values: dict[str, Any] = values) -> tuple[Any, ...]:
            return tuple(values[axis] for axis in axes)

        truth = size, key(_TRUTH_AXES), (facts.truth_is_bytes and size == facts.size) or protocol.clamp
        scorings = plan[size, key(rasteriser_axes)][key(_RENDER_AXES)][truth, key(_PAIR_AXES)]
        for metric in metrics:
            scorings[metric, key(metric_axes[metric])].append((index, metric))
    return plan


class _ViewWork:
    """Walks a plan for one view. Each step follows the protocol of any one task below it."""

    def __init__(
        self, scene: Scene, view: View, stored: Image, protocols: Sequence[Protocol], weights: PathLike | None
    ) -> None:
        self.scene, self.view, self.stored, self.protocols, self.weights = scene, view, stored, protocols, weights
        self.truths: dict[Hashable, tuple[Truth, Floats | None]] = {}
        self.scored: dict[Hashable, dict[Hashable, ViewScores]] = {}

    def run(self, plan: Plan, signed: Collection[int]) -> tuple[dict[Task, ViewScores], dict[int, bytes]]:
        scores: dict[Task, ViewScores] = {}
        digests: dict[int, bytes] = {}
        for renders in plan.values():
            frame = None
            for pairs in renders.values():
                render = None
                for (truth_key, _), scorings in pairs.items():
                    protocol = self.protocols[next(iter(scorings.values()))[0][0]]
                    truth, mask = self._truth(truth_key, protocol)
                    frame = frame or self.scene.frame(self.view, truth, protocol)
                    render = finish_render(frame, protocol) if render is None else render
                    scores |= self._score(assemble_pair(render, frame.alpha, truth, protocol, mask), scorings)
                    for index in {index for tasks in scorings.values() for index, _ in tasks if index in signed}:
                        digests[index] = truth_digest(truth, mask)
        return scores, digests

    def _score(self, pair: Pair, scorings: dict[Hashable, list[Task]]) -> dict[Task, ViewScores]:
        """Different axes often end in the same pixels, and a hash costs far less than SSIM or LPIPS."""
        costly = [tasks[0][1] for tasks in scorings.values() if tasks[0][1] not in {"psnr", "mse", "mae"}]
        known: dict[Hashable, ViewScores] = {}
        if costly and not is_tensor(pair.truth):
            content = tuple(hash_array(part) for part in (pair.render, pair.truth, pair.weights) if part is not None)
            known = self.scored.setdefault(content, known)
        operations = SharingOperations(self.scene.device.operations, share_interior=costly.count("ssim") > 1)
        for key, ((index, metric), *_) in scorings.items():
            if key not in known:
                scored = Scorer(self.protocols[index], [metric], weights=self.weights, operations=operations).score(
                    pair
                )
                known[key] = ViewScores(self.view.name, scored.scores, scored.pools)
        return {task: known[key] for key, tasks in scorings.items() for task in tasks}

    def _truth(self, key: Hashable, protocol: Protocol) -> tuple[Truth, Floats | None]:
        key = key, self.view.mask and protocol.mask != "none"
        if key not in self.truths:
            if sum(truth.image.nbytes for truth, _ in self.truths.values()) > _TRUTH_CACHE_BYTES:
                self.truths.popitem()
            truth = self.scene.truth(self.view, protocol, self.stored)
            self.truths[key] = truth, self.scene.mask(self.view, truth, protocol)
        return self.truths[key]
