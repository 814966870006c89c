"""Show the PSNR that the other choice would give, where the background or antialiasing is only assumed."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from splatscore.metrics.scorer import Scorer
from splatscore.protocol.axes import BLACK, WHITE, Protocol
from splatscore.protocol.pair import make_pair
from splatscore.protocol.values import format_value
from splatscore.results.result import Result
from splatscore.scene.scene import Scene
from splatscore.scoring.loop import Addition, Extension, ScoredView

_MOST_VIEWS, _MOST_RENDERED_VIEWS = 12, 4
"""With more views than this, a sample of them estimates the change, so that the cost stays small."""


def alternative_extensions(scene: Scene, scorer: Scorer) -> list[Extension]:
    assumed = {name for name, decision in scene.decisions.items() if decision.source == "assumed"}
    protocol, extensions = scene.protocol, list[Extension]()
    if "background" in assumed and not scene.dataset.prepared:
        colour = WHITE if protocol.truth_background == BLACK else BLACK
        other, name = replace(protocol, truth_background=colour, render_background=colour), format_value(colour)
        extensions.append(_Alternative(scene, scorer, "background", other, f"on {name}", f"--background {name}"))
    # Where the ground truth is another model, the other mode would change it too.
    if "antialiasing" in assumed and "sizes" not in scene.details:
        other = replace(protocol, antialiasing="off" if protocol.antialiasing == "on" else "on")
        option = f"--set antialiasing={other.antialiasing}"
        extensions.append(_Alternative(scene, scorer, "antialiasing", other, other.antialiasing, option))
    return extensions if "psnr" in scorer.metrics else []


class _Alternative(Extension):
    """Scores some views under a protocol in which one decision went the other way. No image is decoded again."""

    def __init__(self, scene: Scene, scorer: Scorer, decision: str, other: Protocol, words: str, option: str) -> None:
        self.decision, self.protocol, self.words, self.option = decision, other, words, option
        self.scorer = Scorer(other, ["psnr"], operations=scorer.operations)
        self.renders_again = other.antialiasing != scene.protocol.antialiasing
        most = _MOST_RENDERED_VIEWS if self.renders_again else _MOST_VIEWS
        self.sampled = {view.name for view in scene.views[:: math.ceil(len(scene.views) / most)]}

    def observe(self, item: ScoredView) -> Addition:
        scene, view = item.scene, item.view
        if view.name not in self.sampled:
            return Addition()
        with item.images.uncopied() as (truth, frame, _):
            if self.renders_again:
                frame = scene.frame(view, truth, self.protocol)
            # A flattened render has its own background, and a learned exposure acts on the one it was rendered for.
            elif frame.alpha is None or (scene.prediction.model and scene.prediction.model.exposures):
                return Addition()
            elif truth.stored.shape[2] == 4:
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
        decision = result.decisions[self.decision]
        text = f"{decision.text} ({self.words}: {psnr} dB; use {self.option})"
        return replace(result, decisions={**result.decisions, self.decision: replace(decision, text=text)})
