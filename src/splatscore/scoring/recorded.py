"""Compare a run's own scores with ours under its trainer's preset."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from splatscore.metrics.scorer import Scorer
from splatscore.model.decision import Decision
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.protocol.axes import Protocol, axes_moving, axes_of, differing_axes
from splatscore.protocol.pair import make_pair
from splatscore.protocol.truth import Truth
from splatscore.results.answer import plain
from splatscore.results.result import Result
from splatscore.scene.scene import Scene
from splatscore.scoring.loop import Addition, Extension, ScoredView
from splatscore.scoring.saved_truth import saved_truth_extensions

_EXACT_DB, _CLOSE_DB = 1e-3, 0.1
"""How far our PSNR may be from the run's: for the very pixels that it scored, and for any others."""
_CLOSE_SSIM = 0.003
_CHEAP_METRICS = {"psnr", "ssim", "mse", "mae"}


def recorded_extensions(scene: Scene, scorer: Scorer) -> list[Extension]:
    if not (own := scene.own_protocol):
        return []
    return [
        *([_Reproduction(scene, own, scorer)] if "recorded" in scene.details else []),
        *saved_truth_extensions(scene),
    ]


class _Reproduction(Extension):
    """Scores each view again as its trainer would. A second LPIPS would double the time, so it is left out."""

    def __init__(self, scene: Scene, protocol: Protocol, scorer: Scorer) -> None:
        self.scene, self.protocol = scene, protocol
        self.differing = {*differing_axes(protocol, scene.protocol)}
        metrics = [metric for metric in scorer.metrics if metric in _CHEAP_METRICS]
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
            # The scores that were asked for still hold if the trainer's protocol cannot take these files.
            return Addition(note={})

    def finish(self, result: Result, notes: Sequence[Any]) -> Result:
        recorded = result.details["recorded"].copy()
        if "lpips" in result.mean and self.differing:
            axes = [axis for axis in axes_moving("lpips") if axis in self.differing]
            recorded["lpips_axes"] = plain({axis: getattr(self.protocol, axis) for axis in axes})
        if all(notes):
            ours = {view.name: scores for view, scores in zip(result.views, notes, strict=True)}
            mean = {metric: math.fsum(scores[metric] for scores in notes) / len(notes) for metric in notes[0]}
            recorded["ours"] = plain({"mean": mean, "views": ours})
            result = self._with_verdict(result, ours, mean)
        return replace(result, details={**result.details, "recorded": recorded})

    def _with_verdict(
        self, result: Result, ours: Mapping[str, Mapping[str, float]], mean: Mapping[str, float]
    ) -> Result:
        """Say that the preset reproduces the trainer only if the numbers agree."""
        scene, recorded = self.scene, self.scene.details["recorded"]
        assert scene.run
        pairs = [(ours[name], scores) for name, scores in recorded["views"].items()]
        if not pairs and not scene.missing:
            pairs = [(mean, recorded["mean"])]
        trainer, gap = scene.run.trainer, _largest_gap(pairs, "psnr")
        if gap is None:
            return result
        is_exact = scene.run.images.are_exact and scene.dataset.prepared and not scene.prediction.model
        findings, decision = (
            result.findings,
            Decision(trainer, "assumed", f"unknown; its files resemble those of {trainer}"),
        )
        if gap > (_EXACT_DB if is_exact else _CLOSE_DB):
            message = (
                f"Under {trainer}, PSNR is up to {gap:.3f} dB from what the run recorded. Its scores may be of other "
                "files or settings, or its trainer may be a fork that scores or renders in another way."
            )
            findings = [*findings, Finding("recorded-differs", "warning", message, {"psnr_gap": gap})]
        elif (_largest_gap(pairs, "ssim") or 0) <= _CLOSE_SSIM:
            preset = "this preset" if trainer == scene.preset.name else f"--protocol {trainer}"
            decision = Decision(trainer, "measured", f"{trainer}; {preset} reproduces the PSNR that the run recorded")
        return replace(result, findings=findings, decisions={**result.decisions, "trainer": decision})


def _largest_gap(pairs: Sequence[tuple[Mapping[str, float], Mapping[str, float]]], metric: str) -> float | None:
    values = [(ours[metric], theirs[metric]) for ours, theirs in pairs if metric in ours and metric in theirs]
    # Two infinite scores agree, although their difference is not a number.
    return max((0 if ours == theirs else abs(ours - theirs) for ours, theirs in values), default=None)


def _optics(truth: Truth) -> tuple[object, ...]:
    camera = truth.camera
    return truth.image.shape, camera and (camera.fx, camera.fy, camera.cx, camera.cy, camera.lens)
