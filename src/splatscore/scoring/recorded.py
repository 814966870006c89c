"""A run's own scores, and ours beside them under its trainer's preset."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from splatscore.metrics.scorer import Scorer
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.protocol.axes import Protocol, axes_of, differing_axes
from splatscore.protocol.pair import make_pair
from splatscore.protocol.truth import Truth
from splatscore.results.answer import plain
from splatscore.results.result import Result
from splatscore.scene.predictions import DrawnModel
from splatscore.scene.scene import Scene
from splatscore.scoring.loop import Addition, Extension, ScoredView

_EXACT_DB, _CLOSE_DB = 1e-3, 0.1
"""How far our PSNR may lie from the run's: from the very pixels that it scored, and from any others."""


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
