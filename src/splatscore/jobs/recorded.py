"""A run's own scores, and ours beside them under its trainer's preset."""

import contextlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from splatscore.jobs.held_out import Selection
from splatscore.jobs.pairing import pair_renders
from splatscore.jobs.precedence import own_protocol
from splatscore.jobs.predictions import DrawnModel
from splatscore.jobs.scene import Scene
from splatscore.jobs.scoring import Addition, Extension, ScoredView
from splatscore.metrics.scorer import Scorer
from splatscore.model.errors import InputError
from splatscore.model.result import Finding, Result, plain
from splatscore.protocol.axes import Protocol, axes_of, differing_axes
from splatscore.protocol.pair import make_pair
from splatscore.protocol.truth import Truth

_CHOOSING_PHOTOS = {"images", "downscale", "downscale_from"}
_EXACT_DB, _CLOSE_DB = 1e-3, 0.1
"""How far our PSNR may lie from the run's: from the very pixels that it scored, and from any others."""


def with_record(scene: Scene, selection: Selection) -> Scene:
    """The scene with what its run, or its model's file, says about the trainer's own number."""
    run, model = scene.run, scene.prediction.splats if isinstance(scene.prediction, DrawnModel) else None
    if run is None:
        is_other = model is not None and model.trainer not in {None, scene.preset.name}
        return replace(scene, findings=[*scene.findings, _own_preset(model.trainer)]) if model and is_other else scene
    own = _own_protocol(scene)
    findings = [*scene.findings, *([] if own == scene.protocol else [_own_preset(run.trainer)])]
    if not (selection.are_the_runs_own and (run.recorded_mean or run.recorded_views)):
        return replace(scene, findings=findings)
    views: dict[str, Mapping[str, float]] = {}
    with contextlib.suppress(InputError):
        views = pair_renders(run.recorded_views, selection.views, run.path)
    if scene.dataset.prepared and (absent := [name for name in run.recorded_views if name not in views]):
        message = (
            f"The run recorded {len(run.recorded_views)} views, and the pictures of {len(absent)} are missing: "
            f"{', '.join(absent[:5])}{', …' if len(absent) > 5 else '.'} The means are of the others."
        )
        findings.append(Finding("missing-images", "warning", message, {"images": absent}))
    recorded = {
        "preset": run.trainer,
        "iteration": run.iteration,
        "mean": run.recorded_mean,
        "count": len(run.recorded_views) or None,
        "views": {view.name: views[view.name] for view in scene.views if view.name in views},
    }
    # Another protocol may have opened another folder of photos, from which the trainer's truth cannot be made.
    shares_photos = scene.dataset.prepared or not {*differing_axes(own, scene.protocol)} & _CHOOSING_PHOTOS
    details = {**scene.details, "recorded": recorded}
    return replace(scene, findings=findings, details=details, own_protocol=own if shares_photos else None)


def _own_preset(trainer: str | None) -> Finding:
    message = f"--protocol {trainer} reproduces the numbers of this model's own trainer."
    return Finding("own-preset", "info", message, {"preset": trainer})


def _own_protocol(scene: Scene) -> Protocol:
    """The trainer's protocol, with the scene's values on every axis that cannot move a score here."""
    assert scene.run
    drawn = scene.prediction if isinstance(scene.prediction, DrawnModel) else None
    own = own_protocol(scene.run, drawn.splats if drawn else None)
    idle = axes_of("views") + axes_of("truth") * scene.dataset.prepared + axes_of("rasteriser") * (drawn is None)
    idle += [axis for axis in differing_axes(own, scene.protocol) if getattr(own, axis) == "auto"]
    idle += ["crop_half"] * (scene.run.renders_are_halves and scene.dataset.prepared)
    return replace(own, **{axis: getattr(scene.protocol, axis) for axis in idle})


def recorded_extensions(scene: Scene, scorer: Scorer) -> list[Extension]:
    return [_Reproduction(scene, scene.own_protocol, scorer)] if scene.own_protocol else []


class _Reproduction(Extension):
    """Scores each view again as its trainer would. LPIPS is left out unless it comes free, as it costs the most."""

    def __init__(self, scene: Scene, protocol: Protocol, scorer: Scorer) -> None:
        self.scene, self.protocol = scene, protocol
        self.differing = {*differing_axes(protocol, scene.protocol)}
        metrics = [metric for metric in scorer.metrics if metric in {"psnr", "ssim", "mse", "mae"}]
        self.scorer = Scorer(protocol, metrics, operations=scorer.operations)

    def observe(self, item: ScoredView) -> Addition:
        if not self.differing:
            return Addition(note=item.scored.scores)
        scene, view, protocol, truth, frame = self.scene, item.view, self.protocol, item.truth, item.frame
        try:
            if self.differing & {*axes_of("truth"), "quantiser", "clamp"}:
                truth = scene.truth(view, protocol, truth.stored)
            if self.differing & {*axes_of("rasteriser")} or _optics(truth) != _optics(item.truth):
                frame = scene.frame(view, truth, protocol)
            pair = make_pair(frame, truth, protocol, scene.mask(view, truth, protocol))
            return Addition(note=self.scorer.score(pair).scores)
        except InputError:
            # The scores that were asked for stand, even where the trainer's protocol cannot take these files.
            return Addition(note={})

    def finish(self, result: Result, notes: Sequence[Any]) -> Result:
        if not all(notes):
            return result
        ours = {view.name: scores for view, scores in zip(result.views, notes, strict=True)}
        mean = {metric: math.fsum(scores[metric] for scores in notes) / len(notes) for metric in notes[0]}
        recorded = {**result.details["recorded"], "ours": plain({"mean": mean, "views": ours})}
        findings = [*result.findings, *self._disagreement(ours, mean)]
        return replace(result, details={**result.details, "recorded": recorded}, findings=findings)

    def _disagreement(self, ours: Mapping[str, Mapping[str, float]], mean: Mapping[str, float]) -> list[Finding]:
        scene, recorded = self.scene, self.scene.details["recorded"]
        assert scene.run
        pairs = [(ours[name], scores) for name, scores in recorded["views"].items()]
        if not pairs and not scene.missing:
            pairs = [(mean, recorded["mean"])]
        values = [(a["psnr"], b["psnr"]) for a, b in pairs if "psnr" in a and "psnr" in b]
        gap = max((abs(a - b) for a, b in values if a != b), default=0)
        is_exact = (
            scene.run.renders_are_exact and scene.dataset.prepared and not isinstance(scene.prediction, DrawnModel)
        )
        if not gap > (_EXACT_DB if is_exact else _CLOSE_DB):
            return []
        message = (
            f"Under {scene.run.trainer}, PSNR lies up to {gap:.3f} dB from what the run recorded. Its scores may be "
            "of other files or settings, or its trainer a fork that scores or draws in another way."
        )
        return [Finding("recorded-differs", "warning", message, {"psnr_gap": gap})]


def _optics(truth: Truth) -> tuple[object, ...]:
    camera = truth.camera
    return truth.image.shape, camera and (camera.fx, camera.fy, camera.cx, camera.cy, camera.lens)
