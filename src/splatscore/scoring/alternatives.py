"""Show the PSNR that the other background would give, where the background is only assumed."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from splatscore.metrics.scorer import Scorer
from splatscore.protocol.axes import BLACK, WHITE
from splatscore.protocol.pair import make_pair
from splatscore.protocol.values import format_value
from splatscore.results.result import Result
from splatscore.scene.scene import Scene
from splatscore.scoring.loop import Addition, Extension, ScoredView

_MOST_VIEWS = 12
"""With more views than this, a sample of them estimates the change, so that the cost stays small."""


def alternative_extensions(scene: Scene, scorer: Scorer) -> list[Extension]:
    background = scene.decisions.get("background")
    is_assumed = background is not None and background.source == "assumed" and not scene.dataset.prepared
    return [_OtherBackground(scene, scorer)] if is_assumed and "psnr" in scorer.metrics else []


class _OtherBackground(Extension):
    """Puts the same render and ground truth on the other of black and white. Nothing is rendered or decoded again."""

    def __init__(self, scene: Scene, scorer: Scorer) -> None:
        self.colour = WHITE if scene.protocol.truth_background == BLACK else BLACK
        self.protocol = replace(scene.protocol, truth_background=self.colour, render_background=self.colour)
        self.scorer = Scorer(self.protocol, ["psnr"], operations=scorer.operations)
        self.sampled = {view.name for view in scene.views[:: math.ceil(len(scene.views) / _MOST_VIEWS)]}

    def observe(self, item: ScoredView) -> Addition:
        scene, view = item.scene, item.view
        if view.name not in self.sampled:
            return Addition()
        with item.images.uncopied() as (truth, frame, _):
            # A flattened render has its own background, and a learned exposure acts on the one it was rendered for.
            if frame.alpha is None or (scene.prediction.model and scene.prediction.model.exposures):
                return Addition()
            if truth.stored.shape[2] == 4:
                truth = scene.truth(view, self.protocol, truth.stored)
            pair = make_pair(frame, truth, self.protocol, scene.mask(view, truth))
        return Addition(note=self.scorer.score(pair).scores["psnr"])

    def finish(self, result: Result, notes: Sequence[Any]) -> Result:
        pairs = [(view, note) for view, note in zip(result.views, notes, strict=True) if view.name in self.sampled]
        if any(note is None or not math.isfinite(note - view.scores["psnr"]) for view, note in pairs):
            return result
        if len(pairs) == len(notes):
            psnr = f"{fmean(notes):.2f}"
        else:
            psnr = f"about {result.mean['psnr'] + fmean(note - view.scores['psnr'] for view, note in pairs):.1f}"
        decision, name = result.decisions["background"], format_value(self.colour)
        text = f"{decision.text} (on {name}: {psnr} dB; use --background {name})"
        return replace(result, decisions={**result.decisions, "background": replace(decision, text=text)})
