"""Compare a run's own scores with ours under its trainer's preset."""

import copy
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from splatscore.metrics.scorer import Scorer
from splatscore.model.decision import Decision
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.model.wording import counted
from splatscore.protocol.axes import Protocol, axes_moving, axes_of, differing_axes
from splatscore.protocol.pair import make_pair
from splatscore.protocol.truth import Truth
from splatscore.results.answer import plain
from splatscore.results.result import Result
from splatscore.scene.scene import Scene
from splatscore.scene.stale_renders import check_stale_renders, rounding_db
from splatscore.scoring.loop import Addition, Extension, ScoredView
from splatscore.scoring.saved_truth import saved_truth_extensions

_EXACT_DB, _CLOSE_DB = 1e-3, 0.1
"""How far our PSNR may be from the run's: for the very pixels that it scored, and for any others."""
_CLOSE_SSIM = 0.003
_CLOSE_LPIPS_SHARE = 0.02
"""Two forms of LPIPS differ by about a tenth of their value, or by more."""
_LEAST_VIEWS_FOR_LPIPS = 20
"""With this many views, a second LPIPS of one of them adds at most 5% to the time."""
_CHEAP_METRICS = {"psnr", "ssim", "mse", "mae"}
_ScorePairs = Sequence[tuple[Mapping[str, float], Mapping[str, float]]]
"""Our scores and the run's, for each view or for the means."""


def recorded_extensions(scene: Scene, scorer: Scorer) -> list[Extension]:
    if not (own := scene.own_protocol):
        return []
    return [
        *([_Reproduction(scene, own, scorer)] if "recorded" in scene.details else []),
        *saved_truth_extensions(scene),
    ]


class _Reproduction(Extension):
    """Scores each view again as its trainer would. A second LPIPS would double the time, so only one view gets it."""

    def __init__(self, scene: Scene, protocol: Protocol, scorer: Scorer) -> None:
        self.scene, self.protocol = scene, protocol
        self.differing = {*differing_axes(protocol, scene.protocol)}
        self.scorer = _for_protocol(scorer, protocol, _CHEAP_METRICS)
        self.lpips_scorer = _for_protocol(scorer, protocol, {*_CHEAP_METRICS, "lpips"})
        recorded = scene.details["recorded"]["views"]
        # The weights of another network may not be on this machine, and this check is not worth a download.
        names = [] if "lpips_net" in self.differing else [name for name in recorded if "lpips" in recorded[name]]
        self.lpips_view = names[0] if len(names) >= _LEAST_VIEWS_FOR_LPIPS else None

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
            scorer = self.lpips_scorer if view.name == self.lpips_view else self.scorer
            return Addition(note=scorer.score(pair).scores)
        except InputError:
            # The scores that were asked for still hold if the trainer's protocol cannot take these files.
            return Addition(note={})

    def finish(self, result: Result, notes: Sequence[Any]) -> Result:
        recorded = result.details["recorded"].copy()
        if "lpips" in result.mean and self.differing:
            axes = [axis for axis in axes_moving("lpips") if axis in self.differing]
            recorded["lpips_axes"] = plain({axis: getattr(self.protocol, axis) for axis in axes})
        ours = {view.name: scores for view, scores in zip(result.views, notes, strict=True)}
        shared = [metric for metric in notes[0] if all(metric in scores for scores in notes)]
        mean = {metric: math.fsum(scores[metric] for scores in notes) / len(notes) for metric in shared}
        pairs = [(ours[name], scores) for name, scores in recorded["views"].items()]
        if not pairs and not self.scene.missing:
            pairs = [(mean, recorded["mean"])]
        if mean:
            recorded["ours"] = plain({"mean": mean, "views": ours})
            result = self._with_verdict(result, pairs, notes)
        if values := _values_of(pairs, "lpips"):
            recorded["lpips_matches"] = all(
                math.isclose(*pair, rel_tol=_CLOSE_LPIPS_SHARE, abs_tol=1e-4) for pair in values
            )
        return replace(result, details={**result.details, "recorded": recorded})

    def _with_verdict(self, result: Result, pairs: _ScorePairs, notes: Sequence[Any]) -> Result:
        """Say that the preset reproduces the trainer only if the numbers agree."""
        scene = self.scene
        assert scene.run
        trainer, gap = scene.run.trainer, _largest_gap(pairs, "psnr")
        if gap is None:
            return result
        if gap > rounding_db(max(psnr for _, psnr in _values_of(pairs, "psnr"))):
            stale = check_stale_renders(scene, [scores["psnr"] for scores in notes], pairs[0][1]["psnr"])
            if scene.if_recorded_differs:
                raise InputError(
                    f"{scene.run.path}: on {counted(len(result.views), 'test view')}, PSNR is {gap:.2f} dB from what "
                    f"the run recorded. {f'{stale} ' if stale else ''}{scene.if_recorded_differs}"
                )
        is_exact = scene.run.images.are_exact and scene.dataset.prepared and not scene.prediction.model
        findings = result.findings
        decision = Decision(trainer, "assumed", f"unknown; its files resemble those of {trainer}")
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


def _for_protocol(scorer: Scorer, protocol: Protocol, metrics: Collection[str]) -> Scorer:
    """Give a scorer for some of the same metrics under another protocol. It shares the loaded network."""
    other = copy.copy(scorer)
    other.protocol, other.definitions = protocol, tuple(each for each in scorer.definitions if each.name in metrics)
    return other


def _values_of(pairs: _ScorePairs, metric: str) -> list[tuple[float, float]]:
    return [(ours[metric], theirs[metric]) for ours, theirs in pairs if metric in ours and metric in theirs]


def _largest_gap(pairs: _ScorePairs, metric: str) -> float | None:
    values = _values_of(pairs, metric)
    # Two infinite scores agree, although their difference is not a number.
    return max((0 if ours == theirs else abs(ours - theirs) for ours, theirs in values), default=None)


def _optics(truth: Truth) -> tuple[object, ...]:
    camera = truth.camera
    return truth.image.shape, camera and (camera.fx, camera.fy, camera.cx, camera.cy, camera.lens)
