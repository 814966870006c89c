"""Bringing back the pictures that a result scored, and only those."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from splatscore.formats.files import PathLike
from splatscore.metrics.scorer import PairScores, Scorer
from splatscore.model.arrays import Floats
from splatscore.model.dataset import View
from splatscore.model.errors import UnavailableError
from splatscore.model.measures import IMAGE_MEASURES
from splatscore.protocol.pair import Pair
from splatscore.protocol.signature import hash_array
from splatscore.reporting.assembly.reopening import AbsentError, matching_maps, pair_again, reopen
from splatscore.reporting.page.charts import Panel
from splatscore.reporting.page.images import ViewImages
from splatscore.reporting.page.maps import ScoredRender, compose, score_text
from splatscore.results.result import Result
from splatscore.scene.scene import Scene


@dataclass(frozen=True)
class MissingImage:
    """Pictures that a page lacks."""

    result: str
    view: str
    reason: str
    """Free of paths, since it goes on the page."""
    detail: str = ""


@dataclass(frozen=True, eq=False)
class _Found:
    result: Result
    scene: Scene
    view: View
    pair: Pair
    scored: PairScores
    scores: dict[str, float]
    """As the result holds them."""


@dataclass
class ViewLoader:
    """Makes the shots of comparable results, of which the first is the baseline."""

    results: Sequence[Result]
    scenes: Sequence[Scene | None]
    """Those that are open already."""
    device: str
    weights: PathLike | None
    with_maps: bool = True
    missing: list[MissingImage] = field(default_factory=list)
    omissions: dict[str, str] = field(default_factory=dict)
    """A sentence on each kind of map that cannot be made, with the details of why."""
    _opened: dict[int, Scene | AbsentError] = field(default_factory=dict)
    _scorer: Scorer | None = None

    def load(self, name: str) -> ViewImages | None:
        """None if no result's picture of the view can be had."""
        found = self._verified(name)
        if not found:
            return None
        truth = found[0].pair.truth[..., :3]
        masks: dict[str, Floats] = {}
        methods = []
        for item in found:
            own_masks, errors = self._recorded_maps(item)
            masks |= own_masks
            render, maps = item.pair.render[..., :3], item.scored.maps
            methods.append(
                ScoredRender(name=item.result.name, render=render, scores=item.scores, maps=maps, errors=errors)
            )
        return compose(name, truth, methods, masks, self.results[0].name)

    def load_renders(self, name: str) -> ViewImages | None:
        """Load a view without maps. Each render carries only the loader's first score."""
        if not (found := self._verified(name)):
            return None
        score = next(iter(found[0].scored.scores))
        renders = [
            Panel(item.result.name, item.pair.render[..., :3], score_text(item.scores, [score])) for item in found
        ]
        return ViewImages(name=name, truth=found[0].pair.truth[..., :3], renders=renders)

    def _recorded_maps(self, item: _Found) -> tuple[dict[str, Floats], dict[str, Floats]]:
        result = item.result
        if "extra_options" not in result.details:
            return {}, {}
        note = (
            f"Some masks or depth maps of {result.name} are missing: they have moved or changed, or were never files."
        )
        try:
            masks, errors = matching_maps(result, item.scene, item.view, item.pair.weights, item.scores)
        except AbsentError as absent:
            self.omissions[note] = absent.args[1]
            return {}, {}
        wanted = len(result.details.get("regions", ())) + len({"depth_rmse", "normal_rmse"} & item.scores.keys())
        if len(masks) + len(errors) < wanted:
            self.omissions.setdefault(note, "")
        return masks, errors

    def _scene(self, index: int) -> Scene:
        if index not in self._opened:
            try:
                self._opened[index] = self.scenes[index] or reopen(self.results[index], self.device)
            except AbsentError as absent:
                self._opened[index] = absent
        scene = self._opened[index]
        if isinstance(scene, AbsentError):
            raise scene
        return scene

    def _scorer_for(self, scene: Scene) -> Scorer:
        """For the scores that all the results have, and so made alike."""
        if not self._scorer:
            shared = [metric for metric in IMAGE_MEASURES if all(metric in result.mean for result in self.results)]
            metrics = [metric for metric in shared if metric in {"psnr", "ssim", "lpips"}] or shared
            metrics = metrics if self.with_maps else metrics[:1]
            try:
                self._scorer = Scorer(scene.protocol, metrics, weights=self.weights, operations=scene.device.operations)
            except UnavailableError as error:
                self.omissions["There are no LPIPS maps, as its weights were not at hand."] = str(error)
                self._scorer = Scorer(scene.protocol, [metric for metric in metrics if metric not in {"lpips", "flip"}])
        return self._scorer

    def _verified(self, name: str) -> list[_Found]:
        """Pictures count as those that were scored if they score the same again, to the last digit that is printed."""
        by_truth: dict[bytes, list[tuple[Result, Scene, View, Pair]]] = {}
        for index, result in enumerate(self.results):
            try:
                scene = self._scene(index)
                view, pair = pair_again(result, scene, name)
            except AbsentError as absent:
                self.missing.append(MissingImage(result.name, name, *absent.args))
                continue
            scorer = self._scorer_for(scene)
            by_truth.setdefault(hash_array(pair.truth), []).append((result, scene, view, pair))
        found = []
        for group in by_truth.values():
            rescored = scorer.score_together([pair for *_, pair in group], keep_maps=True)
            for (result, scene, view, pair), scored in zip(group, rescored, strict=True):
                scores = next(each.scores for each in result.views if each.name == name)
                if not scored.scores:
                    self.missing.append(MissingImage(result.name, name, "they cannot be checked against the scores"))
                elif all(
                    _agree(metric, value, scores.get(metric, math.nan)) for metric, value in scored.scores.items()
                ):
                    found.append(_Found(result, scene, view, pair, scored, scores))
                else:
                    self.missing.append(
                        MissingImage(result.name, name, "the pixels have changed since they were scored")
                    )
        return found


def _agree(metric: str, now: float, then: float) -> bool:
    return math.isclose(now, then, rel_tol=0, abs_tol=10.0 ** -IMAGE_MEASURES[metric].digits)
