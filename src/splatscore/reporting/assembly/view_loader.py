"""Load or render a scored view again, and check that it is still the one that was scored."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from splatscore.formats.files import PathLike
from splatscore.metrics.registry import built_in_metrics, metric_of
from splatscore.metrics.scorer import Scorer
from splatscore.model.arrays import Floats
from splatscore.model.dataset import View
from splatscore.model.errors import UnavailableError
from splatscore.protocol.pair import Pair
from splatscore.protocol.signature import hash_array
from splatscore.reporting.assembly.reopening import AbsentError, matching_maps, pair_again, reopen
from splatscore.reporting.page.charts import Panel
from splatscore.reporting.page.images import ShownImages
from splatscore.reporting.page.maps import ScoredRender, view_maps
from splatscore.reporting.wording import label, score_text
from splatscore.results.report import MissingImage
from splatscore.results.result import Result
from splatscore.scene.scene import Scene

_MOST_SCORES_UNDER_IMAGE = 3


@dataclass(eq=False)
class _LoadedRender:
    result: Result
    scene: Scene
    view: View
    pair: Pair
    scores: dict[str, float]
    """The view's scores as the result holds them."""
    maps: dict[str, list[Floats]] = field(default_factory=dict)


@dataclass
class ViewLoader:
    """Loads views of comparable results. The first result is the baseline."""

    results: Sequence[Result]
    scenes: Sequence[Scene | None]
    """Each result's scene, if it is open already."""
    device: str
    weights: PathLike | None = None
    missing: list[MissingImage] = field(default_factory=list)
    missing_maps: dict[str, str] = field(default_factory=dict)
    """A sentence on each kind of map that cannot be made, with the details of why."""
    _opened: dict[int, Scene | AbsentError] = field(default_factory=dict)
    _scorers: dict[bool, Scorer] = field(default_factory=dict)

    def load(self, name: str, *, with_maps: bool) -> ShownImages | None:
        """Return the view with every render that can still be shown, or None if there is no such render."""
        loaded = self._verified(name, with_maps)
        if not loaded:
            return None
        truth, renders, scored = loaded[0].pair.truth[..., :3], [], []
        masks: dict[str, Floats] = {}
        for item in loaded:
            method, render = item.result.name, item.pair.render[..., :3]
            scores = _image_scores(item.result)[:_MOST_SCORES_UNDER_IMAGE]
            renders.append(Panel(method, render, score_text(item.scores, scores)))
            if with_maps:
                own_masks, errors = self._masks_and_depth_errors(item)
                masks |= own_masks
                scored.append(ScoredRender(method, render, item.scores, item.maps, errors))
        maps = view_maps(truth, scored, masks, self.results[0].name) if with_maps else []
        return ShownImages(name=name, truth=truth, renders=renders, maps=maps)

    def _masks_and_depth_errors(self, item: _LoadedRender) -> tuple[dict[str, Floats], dict[str, Floats]]:
        result = item.result
        if "extra_options" not in result.details:
            return {}, {}
        note = f"Some masks or depth maps of {result.name} are missing: they moved or changed, or were never files."
        try:
            masks, errors = matching_maps(result, item.scene, item.view, item.pair.weights, item.scores)
        except AbsentError as absent:
            self.missing_maps[note] = absent.args[1]
            return {}, {}
        wanted = len(result.details.get("regions", ())) + len({"depth_rmse", "normal_rmse"} & item.scores.keys())
        if len(masks) + len(errors) < wanted:
            self.missing_maps.setdefault(note, "")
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

    def _scorer(self, scene: Scene, with_maps: bool) -> Scorer:
        """Return a scorer for the metrics that can be computed here. Without maps, one for each result is enough."""

        def scorer(metrics: Sequence[str]) -> Scorer:
            return Scorer(scene.protocol, metrics, weights=self.weights, operations=scene.device.operations)

        def is_available(score: str) -> bool:
            try:
                return bool((metric := metric_of(score)) and metric.scores_images and scorer([score]))
            except UnavailableError as error:
                self.missing_maps[f"There are no {label(score)} maps, because it cannot be computed here."] = str(error)
                return False

        if with_maps not in self._scorers:
            wanted = (score for each in self.results for score in _image_scores(each)[: None if with_maps else 1])
            self._scorers[with_maps] = scorer(list(filter(is_available, dict.fromkeys(wanted))))
        return self._scorers[with_maps]

    def _verified(self, name: str, with_maps: bool) -> list[_LoadedRender]:
        """A render counts as the one that was scored if it scores the same again, to the last printed digit."""
        by_truth: dict[bytes, list[_LoadedRender]] = {}
        for index, result in enumerate(self.results):
            try:
                scene = self._scene(index)
                view, pair = pair_again(result, scene, name)
            except AbsentError as absent:
                self.missing.append(MissingImage(result.name, name, *absent.args))
                continue
            scores = next(each.scores for each in result.views if each.name == name)
            by_truth.setdefault(hash_array(pair.truth), []).append(_LoadedRender(result, scene, view, pair, scores))
        verified = []
        for items in by_truth.values():
            scorer = self._scorer(items[0].scene, with_maps)
            rescored = scorer.score_together([item.pair for item in items], keep_maps=with_maps)
            for item, now in zip(items, rescored, strict=True):
                checked = {score for score in scorer.metrics if score in item.scores}
                # A user's function may be random, or have changed, so it decides only where no built-in metric can.
                deciding = {score for score in checked if score in built_in_metrics()} or checked
                same = {score for score, value in now.scores.items() if _agree(score, value, item.scores.get(score))}
                if deciding and deciding <= same:
                    item.maps = {score: maps for score, maps in now.maps.items() if score in same}
                    verified.append(item)
                else:
                    reason = "the pixels have changed since they were scored"
                    reason = reason if deciding else "none of their scores can be computed again to check them"
                    self.missing.append(MissingImage(item.result.name, name, reason))
        return verified


def _image_scores(result: Result) -> list[str]:
    """Return the result's scores of whole images, with PSNR first."""
    scores = [score for score in result.mean if "/" not in score and (m := metric_of(score)) and m.family == "image"]
    return sorted(scores, key=lambda score: score != "psnr")


def _agree(score: str, now: float, then: float | None) -> bool:
    metric = metric_of(score)
    assert metric
    return then is not None and math.isclose(now, then, rel_tol=0, abs_tol=10.0**-metric.digits)
