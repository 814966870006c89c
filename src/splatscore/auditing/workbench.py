"""Score one prediction under many protocols. Each step is done once for all the protocols that share it."""

import contextvars
import functools
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import NamedTuple

from splatscore.auditing.sides import views_key
from splatscore.compute.reuse import reused
from splatscore.formats.files import PathLike
from splatscore.metrics.means import summarise
from splatscore.metrics.scorer import Scorer
from splatscore.metrics.sharing import SharingOperations
from splatscore.model.arrays import Floats, Image
from splatscore.model.dataset import Picture, View
from splatscore.model.errors import InputError
from splatscore.model.frame import Frame
from splatscore.protocol.axes import Protocol, axes_moving, axes_of
from splatscore.protocol.pair import Pair, assemble_pair, finish_render, requires_mask
from splatscore.protocol.signature import hash_array
from splatscore.protocol.truth import Truth
from splatscore.results.result import ViewScores
from splatscore.scene.irrelevant import SIZE_AXES, ViewFacts, facts_of, irrelevant_axes, scored_size, spelled_out
from splatscore.scene.predictions import SavedRenders
from splatscore.scene.scene import Scene
from splatscore.scoring.loop import over_views, truth_digest

_FRAME_AXES = (*axes_of("rasteriser"), "intrinsics", "undistort", "crop_to")
_RENDER_AXES = ("render_background", "clamp", "quantiser")
_TRUTH_AXES = ("crop_to", *(axis for axis in axes_of("truth") if axis not in {*SIZE_AXES, "camera_file"}))
_PAIR_AXES = tuple(axis for axis in axes_of("pair") if axis not in {*_RENDER_AXES, "resize_render"})
_TRUTH_CACHE_BYTES = 256 << 20

Task = tuple[int, str]
"""The index of a protocol, and a metric."""
Plan = dict[Hashable, dict[Hashable, dict[tuple[Hashable, Hashable], dict[Hashable, list[Task]]]]]
"""Tasks, nested by the steps that they share: rendering, finishing the render, (ground truth, pair), and scoring."""


@dataclass(frozen=True)
class ProtocolScores:
    """A prediction's scores under one protocol."""

    views: list[ViewScores]
    mean: dict[str, float]
    truth_digests: list[tuple[str, bytes]]
    """Filled only for the protocols that need a signature."""


def facts_for(scene: Scene) -> ViewFacts:
    """Read the facts of the scene's first view."""
    return _decoded(scene, scene.views[0])[1]


def inputs_key(scene: Scene) -> Hashable:
    """Give a key that is equal for scenes that differ only in their protocol.

    Either scene can then be scored under the other's protocol.
    """
    camera = scene.views[0].camera
    return views_key(scene), scene.dataset.prepared, camera and camera.world_to_camera.tobytes()


def score_protocols(
    scene: Scene,
    protocols: Sequence[Protocol],
    metrics: Sequence[str],
    *,
    weights: PathLike | None = None,
    signed: Collection[int] = (),
) -> list[ProtocolScores]:
    """Score the scene's views under each protocol. Axes that choose the views or their files are ignored."""
    outcomes = score_or_explain(scene, protocols, metrics, weights=weights, signed=signed, keep_going=False)
    return [outcome for outcome in outcomes if isinstance(outcome, ProtocolScores)]


def score_or_explain(
    scene: Scene,
    protocols: Sequence[Protocol],
    metrics: Sequence[str],
    *,
    weights: PathLike | None = None,
    signed: Collection[int] = (),
    keep_going: bool = True,
) -> list[ProtocolScores | InputError]:
    """As `score_protocols`, but a protocol that cannot score this input gives its error, and the others go on."""
    # Making a scorer loads its network, so that missing weights are reported before any work.
    for protocol in {protocol.lpips_net: protocol for protocol in protocols}.values():
        Scorer(protocol, metrics, weights=weights, operations=scene.device.operations)
    plan_for = functools.cache(lambda facts: _plan(scene, protocols, facts, metrics))

    def score_view(view: View) -> _ViewWork:
        decoded, facts, stored = _decoded(scene, view)
        work = _ViewWork(view, protocols, weights, signed, keep_going)
        work.run(decoded, stored, plan_for(facts))
        return work

    # The threads take over the caller's context, which may keep images for reuse.
    context = contextvars.copy_context()
    views = list(over_views(scene, lambda view: context.copy().run(score_view, view), "Auditing", heavy=True))
    errors = {index: error for work in views for index, error in work.errors.items()}

    def collect(index: int) -> ProtocolScores:
        scores = [_merged([work.scores[index, metric] for metric in metrics]) for work in views]
        digests = [(work.view.name, work.digests[index]) for work in views if index in work.digests]
        return ProtocolScores(scores, summarise(scores, protocols[index]), digests)

    return [errors.get(index) or collect(index) for index in range(len(protocols))]


def _merged(parts: Sequence[ViewScores]) -> ViewScores:
    scores = {name: value for part in parts for name, value in part.scores.items()}
    return ViewScores(parts[0].name, scores, {name: pool for part in parts for name, pool in part.pools.items()})


def _decoded(scene: Scene, view: View) -> tuple[Scene, ViewFacts, Image]:
    """Decode a view's files once. Gives a scene that holds its saved render, its facts and its stored ground truth."""
    stored, saved = view.picture.read(), scene.prediction.saved.get(view.name)
    if not saved:
        return scene, facts_of(view, stored, None), stored
    render = saved.read()
    prediction = SavedRenders({view.name: Picture(lambda: render, saved.path)}, scene.prediction.path)
    return replace(scene, prediction=prediction), facts_of(view, stored, render), stored


def _plan(scene: Scene, protocols: Sequence[Protocol], facts: ViewFacts, metrics: Sequence[str]) -> Plan:
    plan: Plan = defaultdict(lambda: defaultdict(lambda: defaultdict(lambda: defaultdict(list))))
    frame_axes = [*_FRAME_AXES]
    if not (model := scene.prediction.model):
        frame_axes.append("resize_render")
    elif model.exposures:
        # A learned exposure also acts on the background, so the render fits only that background.
        frame_axes.append("render_background")
    frame_key = itemgetter(*frame_axes)
    render_key, truth_key, pair_key = (itemgetter(*axes) for axes in (_RENDER_AXES, _TRUTH_AXES, _PAIR_AXES))
    metric_axes = {metric: axes_moving(metric) for metric in metrics}
    for index, protocol in enumerate(protocols):
        values = spelled_out(protocol) | dict.fromkeys(irrelevant_axes(scene, protocol, facts, metrics))
        size = scored_size(scene, protocol, facts)
        is_in_range = (facts.truth_is_bytes and size == facts.size) or protocol.clamp
        truth = size, truth_key(values), is_in_range
        scorings = plan[size, frame_key(values)][render_key(values)][truth, pair_key(values)]
        for metric in metrics:
            scorings[metric, tuple(values[axis] for axis in metric_axes[metric])].append((index, metric))
    return plan


class _PreparedTruth(NamedTuple):
    truth: Truth
    mask: Floats | None
    digest: bytes


class _ViewWork:
    """Carries out a plan for one view. Each step follows the protocol of any one of the tasks that share it."""

    def __init__(
        self,
        view: View,
        protocols: Sequence[Protocol],
        weights: PathLike | None,
        signed: Collection[int],
        keep_going: bool,
    ) -> None:
        self.view, self.protocols, self.weights = view, protocols, weights
        self.signed, self.keep_going = signed, keep_going
        self.scores: dict[Task, ViewScores] = {}
        self.digests: dict[int, bytes] = {}
        self.errors: dict[int, InputError] = {}
        self._truths: dict[Hashable, _PreparedTruth] = {}
        self._scores_by_pixels: dict[Hashable, dict[Hashable, ViewScores]] = reused((view, "scores"), dict)

    def run(self, scene: Scene, stored: Image, plan: Plan) -> None:
        for frame_key, renders in plan.items():
            frame = None
            for render_key, pairs in renders.items():
                render = None
                for (truth_key, pair_key), scorings in pairs.items():
                    indices = [index for tasks in scorings.values() for index, _ in tasks]
                    protocol = self.protocols[indices[0]]
                    try:
                        truth, mask, digest = self._truth(scene, stored, truth_key, protocol)
                        frame = frame or self._frame(scene, truth, frame_key, protocol)
                        if render is None:
                            render = finish_render(frame, protocol)
                            render_digest = hash_array(render)
                        alpha_key = (frame_key, render_key) if protocol.alpha_channel else None
                        valid_digest = None if truth.valid is None else hash_array(truth.valid)
                        pair = functools.partial(assemble_pair, render, frame.alpha, truth, protocol, mask)
                        self._score(scene, (render_digest, alpha_key, digest, valid_digest, pair_key), pair, scorings)
                    except InputError as error:
                        if not self.keep_going:
                            raise
                        # A traceback would keep this view's images alive.
                        self.errors |= dict.fromkeys(indices, InputError(str(error)))
                        continue
                    self.digests |= dict.fromkeys({*indices} & {*self.signed}, digest)
        self._truths.clear()

    def _score(
        self, scene: Scene, pixels: Hashable, make_pair: Callable[[], Pair], scorings: dict[Hashable, list[Task]]
    ) -> None:
        """Score a pair, unless other axes have already given the same `pixels`, as they often do."""
        known = self._scores_by_pixels.setdefault(pixels, {})
        if lacking := {key: tasks[0] for key, tasks in scorings.items() if key not in known}:
            pair, forms_of_ssim = make_pair(), sum(metric == "ssim" for _, metric in lacking.values())
            operations = SharingOperations(scene.device.operations, share_interior=forms_of_ssim > 1)
            for key, (index, metric) in lacking.items():
                scorer = Scorer(self.protocols[index], [metric], weights=self.weights, operations=operations)
                scored = scorer.score(pair)
                known[key] = ViewScores(self.view.name, scored.scores, scored.pools)
        self.scores |= {task: known[key] for key, tasks in scorings.items() for task in tasks}

    def _frame(self, scene: Scene, truth: Truth, key: Hashable, protocol: Protocol) -> Frame:
        render = functools.partial(scene.frame, self.view, truth, protocol)
        return reused((scene.prediction, self.view, key), render) if scene.prediction.model else render()

    def _truth(self, scene: Scene, stored: Image, key: Hashable, protocol: Protocol) -> _PreparedTruth:
        key = key, protocol.mask != "none", requires_mask(protocol)
        if key not in self._truths:
            if sum(each.truth.image.nbytes for each in self._truths.values()) > _TRUTH_CACHE_BYTES:
                self._truths.popitem()
            truth = scene.truth(self.view, protocol, stored)
            mask = scene.mask(self.view, truth, protocol)
            self._truths[key] = _PreparedTruth(truth, mask, truth_digest(truth, mask))
        return self._truths[key]
