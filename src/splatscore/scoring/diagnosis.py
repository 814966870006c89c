"""Running the diagnosis beside an evaluation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from splatscore.diagnosis import arrangement, background, colour, detail, views
from splatscore.diagnosis.sample import Sample, mean_squared, on_grid
from splatscore.model.arrays import as_floats
from splatscore.model.dataset import View
from splatscore.model.finding import Finding
from splatscore.model.frame import Frame
from splatscore.model.measures import psnr_from_mse
from splatscore.protocol.pair import Pair, crop, make_pair
from splatscore.protocol.splits import view_sets
from splatscore.protocol.truth import Truth
from splatscore.results.result import Result
from splatscore.scene.predictions import DrawnModel, SavedRenders
from splatscore.scene.scene import Scene
from splatscore.scoring.loop import Addition, Extension, ScoredView

_MOST_VIEWS_POOLED = 8


@dataclass(frozen=True)
class _Seen:
    sample: Sample
    detail: detail.Detail | None
    identical: bool


class Diagnosis(Extension):
    """Every view gives a sample of pixels, and a few give their fine detail."""

    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        # By name, since scenes that share a truth are all scored on the first one's views.
        names = [view.name for view in scene.views]
        self.close_up = set(_spread_over(names, min(8, max(3, len(names) // 8))))
        self.pooled = set(_spread_over(names, _MOST_VIEWS_POOLED))

    def observe(self, item: ScoredView) -> Addition:
        pair = item.resident_pair
        with item.scene.device.handling(pair.render, item.resident_truth.stored):
            sample = _sample(item.scene, item.view, item.resident_frame, item.resident_truth, pair)
            identical = np.array_equal(sample.render, sample.truth) and bool(
                (as_floats(pair.render) == as_floats(pair.truth)).all()
            )
            fine = (
                detail.measure_detail(pair.render[..., :3], pair.truth[..., :3], sample.truth_alpha)
                if item.view.name in self.close_up
                else None
            )
        if item.view.name not in self.pooled:
            sample = replace(sample, render_alpha=None, truth_alpha=None)
        return Addition(note=_Seen(sample, fine, identical))

    def finish(self, result: Result, notes: Sequence[Any]) -> Result:
        raised = {finding.code for finding in result.findings}
        found = [*self._of_images(notes), *self._of_views(result, notes)]
        return replace(result, findings=[*result.findings, *(item for item in found if item.code not in raised)])

    def _of_images(self, seen: Sequence[_Seen]) -> Iterator[Finding]:
        """A gross fault ends the search, since finer ones would only be its echoes."""
        samples = _spread_over([item.sample for item in seen], _MOST_VIEWS_POOLED)
        renders, truths = np.array([s.render for s in samples]), np.array([s.truth for s in samples])
        empty = np.array([background.empty_pixels(sample) for sample in samples])
        drawn = isinstance(self.scene.prediction, DrawnModel)
        gross = (
            [*(arrangement.frame_findings(samples, renders, truths, empty) if drawn else ())]
            or [*arrangement.flip_findings(renders, truths)]
            or [*arrangement.mispairing_findings([item.sample for item in seen])]
        )
        yield from gross
        if gross:
            return
        behind = [
            *background.painted_findings(samples, empty),
            *background.mismatch_findings(samples, renders, truths, empty),
        ]
        yield from behind
        if any(finding.evidence.get("error_share", 0) > 0.5 for finding in behind):
            return
        yield from colour.colour_findings(renders, truths, empty)
        details = [item.detail for item in seen if item.detail]
        yield from detail.shift_findings(details, drawn=drawn)
        yield from detail.blur_findings(details)
        yield from background.mostly_background_findings(samples, renders, truths, empty)

    def _of_views(self, result: Result, seen: Sequence[_Seen]) -> Iterator[Finding]:
        scene, names = self.scene, [view.name for view in result.views]
        if "psnr" in result.mean:
            psnrs = [view.scores["psnr"] for view in result.views]
        else:
            psnrs = [psnr_from_mse(float(mean_squared(i.sample.render[None], i.sample.truth[None])[0])) for i in seen]
        yield from views.identical_findings([item.sample.name for item in seen if item.identical], psnrs)
        yield from views.outlier_findings(names, psnrs)
        if scene.split in {"test", "val"} and scene.dataset.kind != "images" and not scene.dataset.prepared:
            scored = {(view.split, view.listed_as, view.number) for view in scene.views}
            trained = view_sets(scene.dataset, scene.protocol)["train"]
            others = [view for view in trained if (view.split, view.listed_as, view.number) not in scored]
            yield from views.leakage_findings(scene.views, others)
        if isinstance(scene.prediction, SavedRenders):
            paths = [picture.path for picture in scene.prediction.pictures.values() if picture.path]
            named = sum(path.suffix.lower() in {".jpg", ".jpeg"} for path in paths)
            if named or detail.looks_like_jpeg([item.detail for item in seen if item.detail]):
                cause = f"{named} renders are JPEG files" if named else "The renders show JPEG's 8-pixel blocks"
                message = f"{cause}, so the scores include its losses as well as the model's."
                yield Finding("lossy-renders", "warning", message, {"jpeg_files": named}, fix="save the renders as PNG")


def painted_background(scene: Scene) -> list[Finding]:
    """Whether the model paints its own background, from a few views."""
    samples = []
    for view in _spread_over(scene.views, 2):
        truth = scene.truth(view)
        if truth.stored.shape[2] < 4 or (frame := scene.frame(view, truth)).alpha is None:
            return []
        samples.append(
            _sample(scene, view, frame, truth, make_pair(frame, truth, scene.protocol, scene.mask(view, truth)))
        )
    return [*background.painted_findings(samples, np.array([background.empty_pixels(sample) for sample in samples]))]


def _spread_over(items: Sequence[Any], most: int) -> list[Any]:
    return [items[index * len(items) // most] for index in range(most)] if len(items) > most else list(items)


def _sample(scene: Scene, view: View, frame: Frame, truth: Truth, pair: Pair) -> Sample:
    truth_alpha = None
    if truth.stored.shape[2] == 4:
        # At another size the stored alpha is still in step with the grid, unless a crop is counted in pixels.
        in_step = truth.stored.shape[:2] == truth.image.shape[:2] or not scene.protocol.crop_border
        alpha = truth.stored[..., 3] if in_step else truth.alpha
        truth_alpha = None if alpha is None else as_floats(on_grid(crop(alpha, scene.protocol)))
    render_alpha = None if frame.alpha is None else on_grid(crop(frame.alpha, scene.protocol))
    return Sample(view.name, on_grid(pair.render)[..., :3], on_grid(pair.truth)[..., :3], render_alpha, truth_alpha)
