"""Score one prediction under many protocols. Each step is done once for all the protocols that share it."""

import functools
from collections import defaultdict
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from operator import itemgetter

from splatscore.auditing.sides import views_key
from splatscore.formats.files import PathLike
from splatscore.metrics.means import summarise
from splatscore.metrics.scorer import Scorer
from splatscore.metrics.sharing import SharingOperations
from splatscore.model.arrays import Floats, Image
from splatscore.model.dataset import Picture, View
from splatscore.model.errors import InputError
from splatscore.protocol.axes import Protocol, axes_moving, axes_of
from splatscore.protocol.pair import Pair, assemble_pair, finish_render
from splatscore.protocol.signature import hash_array
from splatscore.protocol.truth import Truth
from splatscore.results.result import ViewScores
from splatscore.scene.irrelevant import SIZE_AXES, ViewFacts, facts_of, irrelevant_axes, scored_size, spelled_out
from splatscore.scene.predictions import SavedRenders
from splatscore.scene.scene import Scene
from splatscore.scoring.loop import over_views, truth_digest

_FRAME_AXES = (*axes_of("rasteriser"), "intrinsics", "undistort", "crop_to", "resize_render")
_RENDER_AXES = ("render_background", "clamp", "quantiser")
_TRUTH_AXES = ("crop_to", *(axis for axis in axes_of("truth") if axis not in {*SIZE_AXES, "camera_file"}))
_PAIR_AXES = tuple(axis for axis in axes_of("pair") if axis not in _RENDER_AXES)
_CHEAP_METRICS = {"psnr", "mse", "mae"}
_TRUTH_CACHE_BYTES = 256 << 20
_DECODED_CACHE_BYTES = 64 << 20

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


def keeping_decoded(scene: Scene) -> Scene:
    """Give a scene that decodes each file only once, if all its images fit in a small amount of memory."""
    if len(scene.views) * scene.views[0].picture.read().nbytes > _DECODED_CACHE_BYTES:
        return scene

    def kept(picture: Picture) -> Picture:
        return replace(picture, read=functools.cache(picture.read))

    saved = {name: kept(picture) for name, picture in scene.prediction.saved.items()}
    return replace(
        scene,
        views=[replace(view, picture=kept(view.picture)) for view in scene.views],
        prediction=SavedRenders(saved, scene.prediction.path) if saved else scene.prediction,
    )


def inputs_key(scene: Scene) -> Hashable:
    """Equal for scenes that differ only in their protocol, so that either can be scored under the other's."""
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

    views = list(over_views(scene, score_view, "Auditing", heavy=True))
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
    # A learned exposure acts on the background too, so its frame fits only the background that it was rendered for.
    has_exposures = scene.prediction.model and scene.prediction.model.exposures
    frame_key = itemgetter(*_FRAME_AXES, *(["render_background"] if has_exposures else []))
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
        self._truths: dict[Hashable, tuple[Truth, Floats | None]] = {}
        self._scores_by_pixels: dict[Hashable, dict[Hashable, ViewScores]] = {}

    def run(self, scene: Scene, stored: Image, plan: Plan) -> None:
        for renders in plan.values():
            frame = None
            for pairs in renders.values():
                render = None
                for (truth_key, _), scorings in pairs.items():
                    indices = [index for tasks in scorings.values() for index, _ in tasks]
                    protocol = self.protocols[indices[0]]
                    try:
                        truth, mask = self._truth(scene, stored, truth_key, protocol)
                        frame = frame or scene.frame(self.view, truth, protocol)
                        render = finish_render(frame, protocol) if render is None else render
                        self._score(scene, assemble_pair(render, frame.alpha, truth, protocol, mask), scorings)
                    except InputError as error:
                        if not self.keep_going:
                            raise
                        # A traceback would keep this view's images alive.
                        self.errors |= dict.fromkeys(indices, InputError(str(error)))
                        continue
                    self.digests |= {index: truth_digest(truth, mask) for index in {*indices} & {*self.signed}}
        self._truths.clear()

    def _score(self, scene: Scene, pair: Pair, scorings: dict[Hashable, list[Task]]) -> None:
        costly = [metric for (_, metric), *_ in scorings.values() if metric not in _CHEAP_METRICS]
        known: dict[Hashable, ViewScores] = {}
        if costly:
            # Different axes often give the same pixels, and a hash costs far less than SSIM or LPIPS.
            pixels = tuple(hash_array(part) for part in (pair.render, pair.truth, pair.weights) if part is not None)
            known = self._scores_by_pixels.setdefault(pixels, known)
        operations = SharingOperations(scene.device.operations, share_interior=costly.count("ssim") > 1)
        for key, tasks in scorings.items():
            if key not in known:
                index, metric = tasks[0]
                scorer = Scorer(self.protocols[index], [metric], weights=self.weights, operations=operations)
                scored = scorer.score(pair)
                known[key] = ViewScores(self.view.name, scored.scores, scored.pools)
            self.scores |= dict.fromkeys(tasks, known[key])

    def _truth(self, scene: Scene, stored: Image, key: Hashable, protocol: Protocol) -> tuple[Truth, Floats | None]:
        key = key, protocol.mask != "none"
        if key not in self._truths:
            if sum(truth.image.nbytes for truth, _ in self._truths.values()) > _TRUTH_CACHE_BYTES:
                self._truths.popitem()
            truth = scene.truth(self.view, protocol, stored)
            self._truths[key] = truth, scene.mask(self.view, truth, protocol)
        return self._truths[key]
