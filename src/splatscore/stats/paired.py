"""Candidates against a baseline."""

import math
from collections.abc import Mapping, Sequence
from itertools import compress, repeat
from operator import attrgetter

import numpy as np

from splatscore.results.analysis import Comparison, SceneDelta, Verdict, ViewDelta
from splatscore.stats.contrasts import Contrast, SceneContrast, pair_by_scene
from splatscore.stats.intervals import detectable, half_width, holm, p_value
from splatscore.stats.resampling import IntervalRule, find_intervals
from splatscore.stats.run_scores import ByScene, average

TOP_FEW = 3
NAMED_QUANTILE = 0.1


def compare_methods(
    baseline: ByScene, candidates: Mapping[str, ByScene], directions: Mapping[str, int], rule: IntervalRule
) -> list[Comparison]:
    """One for each metric and candidate, but for those with no score in common with the baseline."""
    contrasts = {
        (metric, name): Contrast(panels, (-sign, sign))
        for metric, sign in directions.items()
        for name, candidate in candidates.items()
        if (panels := pair_by_scene(metric, [baseline, candidate]))
    }
    intervals = dict(zip(contrasts, find_intervals(list(contrasts.values()), rule), strict=True))
    comparisons = []
    for metric in directions:
        family = [key for key in contrasts if key[0] == metric]
        raw = [p_value(contrasts[key].mean, contrasts[key].rivals) for key in family]
        comparisons += [
            _describe(*key, contrasts[key], intervals[key], (p, corrected), rule.confidence, len(family))
            for key, p, corrected in zip(family, raw, holm(raw), strict=True)
        ]
    return comparisons


def _describe(
    metric: str,
    candidate: str,
    contrast: Contrast,
    interval: tuple[float, float],
    p_values: tuple[float, float],
    confidence: float,
    family: int,
) -> Comparison:
    scenes = [_scene_delta(scene, confidence) for scene in contrast.scenes]
    views = [view for scene in contrast.scenes for view in _view_deltas(scene)]
    counted = [delta for delta, scene in zip(scenes, contrast.scenes, strict=True) if scene in contrast.counted]
    by_view = len(scenes) == 1 and bool(views)
    outcomes = contrast.scenes[0].deltas if by_view else np.array([scene.mean for scene in scenes])
    only = contrast.counted[0]
    if contrast.unit == "view":
        names = list(compress(only.panel.names, only.panel.usable.tolist()))
        parts = only.units.tolist()
    else:
        names, parts = [scene.name for scene in counted], [scene.mean for scene in counted]
    top, top_share = _top_few(names, parts, contrast.mean)
    ranked = sorted((view for view in views if math.isfinite(view.delta)), key=attrgetter("delta"))
    outer = round(NAMED_QUANTILE * (len(ranked) - 1))
    verdict: Verdict = "inconclusive"
    if p_values[1] < 1 - confidence:
        verdict = "better" if contrast.mean > 0 else "worse"
    return Comparison(
        candidate=candidate,
        metric=metric,
        mean=contrast.mean,
        low=interval[0],
        high=interval[1],
        verdict=verdict,
        p_value=p_values[0],
        p_corrected=p_values[1],
        detectable=detectable(contrast.rivals, (1 - confidence) / family),
        baseline_mean=average(scene.baseline for scene in counted),
        candidate_mean=average(scene.candidate for scene in counted),
        unit=contrast.unit,
        count=len(only.run_weights) if contrast.unit == "seed" else len(parts),
        wins=int((outcomes > 0).sum()),
        losses=int((outcomes < 0).sum()),
        ties=int((outcomes == 0).sum()),
        top=top,
        top_share=top_share,
        typical=ranked[(len(ranked) - 1) // 2] if ranked else None,
        gain=ranked[-1 - outer] if ranked else None,
        regression=ranked[outer] if ranked else None,
        views=views,
        scenes=scenes,
    )


def _top_few(names: Sequence[str], parts: Sequence[float], mean: float) -> tuple[list[str], float]:
    few = min(TOP_FEW, len(parts) // 3)
    if not few or not mean or not math.isfinite(mean):
        return [], math.nan
    shares = np.array(parts) / (mean * len(parts))
    top = np.argsort(-shares, kind="stable")[:few]
    return [names[index] for index in top], float(shares[top].sum())


def _scene_delta(scene: SceneContrast, confidence: float) -> SceneDelta:
    baseline, candidate = (float(seeds.mean()) for seeds in scene.panel.by_method(scene.panel.run_scores))
    width = half_width(scene.rivals, confidence)
    return SceneDelta(
        name=scene.panel.scene,
        baseline=baseline,
        candidate=candidate,
        mean=scene.mean,
        low=scene.mean - width,
        high=scene.mean + width,
        unpaired=list(scene.panel.unpaired),
    )


def _view_deltas(scene: SceneContrast) -> list[ViewDelta]:
    panel = scene.panel
    if not panel.names:
        return []
    baselines, candidates = (seeds.mean(axis=0).tolist() for seeds in panel.by_method(panel.scores))
    return list(map(ViewDelta, panel.names, repeat(panel.scene), baselines, candidates, scene.deltas.tolist()))
