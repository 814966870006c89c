"""Run the diagnosis beside an evaluation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from splatscore.diagnosis import arrangement, background, colour, detail, masks, motion, views
from splatscore.diagnosis.sample import Sample, evenly_spaced, mean_squared, on_grid
from splatscore.model.arrays import as_floats, is_tensor
from splatscore.model.dataset import View
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.model.frame import Frame
from splatscore.model.metric import psnr_from_mse
from splatscore.protocol.axes import BLACK
from splatscore.protocol.pair import Pair, crop, make_pair
from splatscore.protocol.truth import Truth
from splatscore.results.result import Result
from splatscore.scene.scene import Scene
from splatscore.scene.trial_views import TrialViews
from splatscore.scene.world_frames import is_in_its_frame
from splatscore.scoring.downscaled_truth import downscale_findings
from splatscore.scoring.loop import Addition, Extension, ScoredView

_MOST_VIEWS_POOLED = 8
_MOST_BYTES_KEPT = 32 << 20


@dataclass(frozen=True)
class _Observation:
    """What the diagnosis keeps of one view."""

    sample: Sample
    detail: detail.Detail | None
    identical: bool
    has_motion: bool
    mask: tuple[float, str]
    is_weighted: bool
    pair: Pair | None
    """It is kept for a few saved renders, because decoding them again would take longer than measuring their drift."""


class Diagnosis(Extension):
    """Every view gives a sample of its pixels. A few views are also examined for fine detail and for motion."""

    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        # Views are chosen by name, because scenes that share a ground truth are all scored on the first one's views.
        names = [view.name for view in scene.views]
        self.examined = set(evenly_spaced(names, min(8, max(3, len(names) // 8))))
        self.pooled = set(evenly_spaced(names, _MOST_VIEWS_POOLED))
        self.measured_for_drift = set(evenly_spaced(names, 3))

    def observe(self, item: ScoredView) -> Addition:
        fine, has_motion, mask = None, False, (0.0, "")
        with item.images.uncopied() as (prepared, frame, pair):
            render, truth = pair.render[..., :3], pair.truth[..., :3]
            sample = _sample(item.scene, item.view, frame, prepared, pair)
            identical = np.array_equal(sample.render, sample.truth) and bool(
                (as_floats(pair.render) == as_floats(pair.truth)).all()
            )
            if item.view.name in self.examined:
                fine = detail.measure_detail(render, truth, sample.truth_alpha)
                has_motion = motion.suggests_motion(motion.thumbnails(render, truth))
            # A mask that the protocol applies was asked for, and a render with alpha has no mask painted on it.
            if item.scene.protocol.mask == "none" and sample.render_alpha is None and not identical:
                mask = masks.masked_share(render, truth, sample)
        if item.view.name not in self.pooled:
            sample = replace(sample, render_alpha=None, truth_alpha=None)
        is_wanted = item.view.name in self.measured_for_drift and item.view.name in item.scene.prediction.saved
        kept = pair if is_wanted and not is_tensor(truth) and render.nbytes + truth.nbytes <= _MOST_BYTES_KEPT else None
        return Addition(note=_Observation(sample, fine, identical, has_motion, mask, pair.weights is not None, kept))

    def finish(self, result: Result, notes: Sequence[Any]) -> Result:
        if "psnr" in result.mean:
            psnrs = [view.scores["psnr"] for view in result.views]
        else:
            psnrs = [psnr_from_mse(float(mean_squared(n.sample.render[None], n.sample.truth[None])[0])) for n in notes]
        found = [*self._image_findings(result, notes, psnrs), *self._view_findings(notes, psnrs)]
        raised = {finding.code for finding in result.findings}
        return replace(result, findings=[*result.findings, *(item for item in found if item.code not in raised)])

    def _image_findings(self, result: Result, seen: Sequence[_Observation], psnrs: list[float]) -> Iterator[Finding]:
        """A large problem ends the search, because it would also set off the checks for smaller ones."""
        scene, is_model = self.scene, self.scene.prediction.model is not None
        samples = evenly_spaced([item.sample for item in seen], _MOST_VIEWS_POOLED)
        renders, truths = np.array([s.render for s in samples]), np.array([s.truth for s in samples])
        empty = np.array([background.empty_pixels(sample) for sample in samples])
        details = [item.detail for item in seen if item.detail]
        shifts = [*detail.shift_findings(details, is_model=is_model)]
        misplaced = (
            [*(arrangement.frame_findings(samples, renders, truths, empty, is_run=bool(scene.run)) if is_model else ())]
            or [*arrangement.flip_findings(renders, truths, is_model=is_model)]
            or [*arrangement.mispairing_findings([item.sample for item in seen], is_model=is_model)]
        )
        # A drift of some degrees looks like a wrong frame or wrong pairs. Only for a model can a fit tell them apart.
        drifted, drift = (
            self._drift(result, seen, shifts, bool(misplaced)) if is_model or not misplaced else (False, [])
        )
        yield from drift
        if misplaced and misplaced[0].code == "frame-mismatch" and not drifted and _is_only_weak(scene):
            misplaced = []
        if misplaced and not drifted:
            _refuse_wrong_order(scene, misplaced[0])
            yield from misplaced
            return

        behind = BLACK if isinstance(scene.protocol.render_background, str) else scene.protocol.render_background
        of_background = [
            *background.mismatch_findings(samples, renders, truths, empty, behind),
            *background.painted_findings(samples, empty),
        ]
        if not (misplaced and drifted):
            yield from of_background
        if misplaced or any(finding.evidence.get("error_share", 0) > 0.5 for finding in of_background):
            return
        yield from downscale_findings(scene)
        # A large drift puts other content on each pixel, which would read as a colour cast.
        if not any((finding.recoverable_db or 0) > 3 for finding in drift):
            yield from colour.colour_findings(renders, truths, empty, is_model=is_model)
        # Saved renders can be both shifted and drifted. A model's shift is part of the drift that the fit measured.
        if not (drifted and is_model):
            yield from shifts
        if not drifted:
            yield from detail.blur_findings(details)
        of_mask = [*masks.mask_findings([item.mask for item in seen], result.mean.get("psnr", float(np.mean(psnrs))))]
        # The samples cover the whole image, so they do not describe a PSNR that a mask limits.
        if not any(item.is_weighted for item in seen):
            yield from of_mask or background.mostly_background_findings(samples, renders, truths, empty)

    def _drift(
        self, result: Result, seen: Sequence[_Observation], shifts: Sequence[Finding], is_misplaced: bool
    ) -> tuple[bool, list[Finding]]:
        """Return whether the cameras are off, and the finding that says so. A fit of the poses needs no finding."""
        if "fit/psnr" in result.mean:
            moves = result.details["pose_fit"]["views"].values()
            return result.mean["fit/psnr"] > result.mean["psnr"] + 1 and not all(m["failure"] for m in moves), []
        suspects = [view for view, item in zip(self.scene.views, seen, strict=True) if item.has_motion]
        if 2 * len(suspects) < len(self.examined) and not is_misplaced:
            return False, []
        # Saved renders that are all shifted the same way have a finding of their own, which costs less to measure.
        if self.scene.prediction.model is None and any(shift.evidence["is_uniform"] for shift in shifts):
            return False, []
        from splatscore.scoring.pose_drift import drift_of_model, drift_of_renders

        shift = shifts[0] if shifts else None
        if self.scene.prediction.model:
            found = [*drift_of_model(self.scene, (suspects or self.scene.views)[0], shift)]
        else:
            views = zip(self.scene.views, seen, strict=True)
            pairs = {view: item.pair for view, item in views if view.name in self.measured_for_drift}
            found = [*drift_of_renders(self.scene, pairs, shift)]
        # A model in a wrong frame can gain a little by chance.
        found = [finding for finding in found if not is_misplaced or (finding.recoverable_db or 0) > 3]
        return bool(found), found

    def _view_findings(self, seen: Sequence[_Observation], psnrs: Sequence[float]) -> Iterator[Finding]:
        scene = self.scene
        yield from views.identical_findings([item.sample.name for item in seen if item.identical], psnrs)
        yield from views.outlier_findings([item.sample.name for item in seen], psnrs)
        if scene.split in {"test", "val"} and scene.dataset.can_be_split:
            scored = {(view.split, view.listed_as, view.number) for view in scene.views}
            others = [view for view in scene.training_views if (view.split, view.listed_as, view.number) not in scored]
            yield from views.leakage_findings(scene.views, others)
        if saved := scene.prediction.saved:
            paths = [image.path for image in saved.values() if image.path]
            named = sum(path.suffix.lower() in {".jpg", ".jpeg"} for path in paths)
            if named or detail.looks_like_jpeg([item.detail for item in seen if item.detail]):
                cause = f"{named} renders are JPEG files" if named else "The renders show JPEG's 8-pixel blocks"
                message = f"{cause}, so the scores include the errors of the compression."
                yield Finding("lossy-renders", "warning", message, {"jpeg_files": named}, fix="Save renders as PNG.")


def _is_only_weak(scene: Scene) -> bool:
    """Say whether a model that hardly resembles the ground truth is sparse or incomplete, and in the right frame."""
    is_measured = (frame := scene.decisions.get("world_frame")) and frame.source == "measured"
    if is_measured or any(finding.code == "world-frame-unknown" for finding in scene.findings):
        return True
    # Even a run's frame needs the test, because its dataset may have been reconstructed again since the training.
    views = [view for view in scene.training_views if view.has_image] or scene.views
    model, trials = scene.prediction.model, TrialViews(scene.dataset, views, scene.protocol)
    return bool(model and is_in_its_frame(model, scene.dataset, trials))


def _refuse_wrong_order(scene: Scene, finding: Finding) -> None:
    """Renders that carry only a position were paired by an assumption, which the pixels have now disproved."""
    pairing = scene.decisions.get("pairing")
    is_assumed = pairing and pairing.value == "order" and pairing.source in {"assumed", "run"}
    if is_assumed and finding.code == "mispaired" and len(finding.evidence["shows"]) > 1:
        raise InputError(
            f"{scene.prediction.path or 'The prediction'}: the renders are not numbered in the order of the views. "
            f"{finding.message} {finding.fix} To score them in this order, pass --no-diagnosis."
        )


def painted_background(scene: Scene) -> list[Finding]:
    """Check on two views whether the model paints its own background."""
    samples = []
    for view in evenly_spaced(scene.views, 2):
        truth = scene.truth(view)
        if truth.stored.shape[2] < 4 or (frame := scene.frame(view, truth)).alpha is None:
            return []
        samples.append(
            _sample(scene, view, frame, truth, make_pair(frame, truth, scene.protocol, scene.mask(view, truth)))
        )
    return [*background.painted_findings(samples, np.array([background.empty_pixels(sample) for sample in samples]))]


def _sample(scene: Scene, view: View, frame: Frame, truth: Truth, pair: Pair) -> Sample:
    truth_alpha = None
    if truth.stored.shape[2] == 4:
        # The grid is relative to the size, so the stored alpha needs no resizing unless a border is cropped.
        needs_resizing = truth.stored.shape[:2] != truth.image.shape[:2] and scene.protocol.crop_border
        alpha = truth.alpha if needs_resizing else truth.stored[..., 3]
        truth_alpha = None if alpha is None else as_floats(on_grid(crop(alpha, scene.protocol)))
    render_alpha = None if frame.alpha is None else on_grid(crop(frame.alpha, scene.protocol))
    return Sample(view.name, on_grid(pair.render)[..., :3], on_grid(pair.truth)[..., :3], render_alpha, truth_alpha)
