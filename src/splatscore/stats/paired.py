"""Paired tests of candidates against a baseline."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import repeat
from operator import attrgetter

import numpy as np

from splatscore.results.analysis import Comparison, SceneDelta, ViewDelta
from splatscore.stats.contrasts import Contrast, SceneContrast
from splatscore.stats.intervals import detectable, half_width, holm, p_value, t_quantile
from splatscore.stats.pairing import pair_by_scene
from splatscore.stats.resampling import IntervalRule, find_intervals
from splatscore.stats.run_scores import ByScene, Methods, average

_TOP_COUNT = 3
_EXAMPLE_QUANTILE = 0.1


def compare_methods(
    baseline: ByScene,
    candidates: Mapping[str, ByScene],
    directions: Mapping[str, int],
    rule: IntervalRule,
    untested: Collection[tuple[str, str]] = (),
    *,
    with_views: bool = True,
) -> list[Comparison]:
    """Compare each candidate on each metric that it shares with the baseline.

    The (metric, candidate) pairs in `untested` get their means, but no test and no interval.
    """
    contrasts = {
        (metric, name): Contrast(scenes, (-sign, sign))
        for metric, sign in directions.items()
        for name, candidate in candidates.items()
        if (scenes := pair_by_scene(metric, [baseline, candidate]))
    }
    found = {key: _describe(*key, contrast, rule.confidence, with_views) for key, contrast in contrasts.items()}
    tested = {key: contrast for key, contrast in contrasts.items() if key not in untested}
    intervals = dict(zip(tested, find_intervals(list(tested.values()), rule), strict=True))
    level = 1 - rule.confidence
    for metric in directions:
        family = [key for key in tested if key[0] == metric]
        raw = [p_value(tested[key].mean, tested[key].estimates) for key in family]
        for key, p, corrected in zip(family, raw, holm(raw), strict=True):
            found[key] = replace(
                found[key],
                comparable=True,
                low=intervals[key][0],
                high=intervals[key][1],
                p_value=p,
                p_corrected=corrected,
                verdict=("better" if tested[key].mean > 0 else "worse") if corrected < level else "inconclusive",
                detectable=detectable(tested[key].estimates, level / len(family)),
            )
    return list(found.values())


def compare_with_best(methods: Methods, best: str, metric: str, sign: int, confidence: float) -> list[Comparison]:
    """Compare every other method with the best, without their lists of views and scenes.

    The data chose the best, so the p-values are corrected for all pairs of methods, by Bonferroni's rule.
    """
    others = {name: method for name, method in methods.items() if name != best}
    rows = compare_methods(methods[best], others, {metric: sign}, IntervalRule(confidence=confidence), with_views=False)
    corrected = [float(np.minimum(row.p_value * math.comb(len(methods), 2), 1)) for row in rows]
    return [
        replace(row, p_corrected=p, verdict=row.verdict if p < 1 - confidence else "inconclusive", scenes=[])
        for row, p in zip(rows, corrected, strict=True)
    ]


def _describe(metric: str, candidate: str, contrast: Contrast, confidence: float, with_views: bool) -> Comparison:
    """Fill in everything of a comparison but its test."""
    first = contrast.counted[0]
    deltas = {scene: _scene_delta(scene, confidence) for scene in contrast.scenes}
    scenes, counted = list(deltas.values()), [deltas[scene] for scene in contrast.counted]
    views = [view for scene in contrast.scenes for view in _view_deltas(scene)] if with_views else []
    if len(scenes) == 1 and first.paired.groups:
        scenes = _feed_forward_scenes(first, confidence)
    if len(counted) == 1 and len(first.units) > 1:
        groups = first.paired.groups
        names, parts = groups.names if groups else first.paired.usable_names, first.units.tolist()
    else:
        names, parts = [scene.name for scene in counted], [scene.mean for scene in counted]
    outcomes = first.deltas if len(scenes) == 1 else np.array([scene.mean for scene in scenes])
    top, top_share = _largest_parts(names, parts, contrast.mean)
    ranked = sorted((view for view in views if math.isfinite(view.delta)), key=attrgetter("delta"))
    outer = round(_EXAMPLE_QUANTILE * (len(ranked) - 1))
    return Comparison(
        candidate=candidate,
        metric=metric,
        mean=contrast.mean,
        comparable=False,
        low=math.nan,
        high=math.nan,
        verdict="inconclusive",
        p_value=math.nan,
        p_corrected=math.nan,
        detectable=math.nan,
        baseline_mean=average(scene.baseline for scene in counted),
        candidate_mean=average(scene.candidate for scene in counted),
        unit=contrast.unit,
        count=len(first.run_weights) if contrast.unit == "seed" else len(parts),
        wins=int((outcomes > 0).sum()),
        losses=int((outcomes < 0).sum()),
        ties=int((outcomes == 0).sum()),
        top=top,
        top_share=top_share,
        typical=ranked[(len(ranked) - 1) // 2] if ranked else None,
        gain=ranked[-1 - outer] if ranked and ranked[-1 - outer].delta > 0 else None,
        regression=ranked[outer] if ranked and ranked[outer].delta < 0 else None,
        views=views,
        scenes=scenes,
    )


def _largest_parts(names: Sequence[str], parts: Sequence[float], mean: float) -> tuple[list[str], float]:
    """The few views or scenes that moved most in the mean's direction, and their share of the net change."""
    count = min(_TOP_COUNT, len(parts) // 3)
    if not count or not mean or not math.isfinite(mean):
        return [], math.nan
    shares = np.array(parts) / (mean * len(parts))
    top = np.argsort(-shares, kind="stable")[:count]
    return [names[index] for index in top], float(shares[top].sum())


def _scene_delta(scene: SceneContrast, confidence: float) -> SceneDelta:
    baseline, candidate = (float(seeds.mean()) for seeds in scene.paired.by_method(scene.paired.run_means))
    width = half_width(scene.estimates, confidence)
    return SceneDelta(
        name=scene.paired.scene,
        baseline=baseline,
        candidate=candidate,
        mean=scene.mean,
        low=scene.mean - width,
        high=scene.mean + width,
        unpaired=list(scene.paired.unpaired),
    )


def _feed_forward_scenes(contrast: SceneContrast, confidence: float) -> list[SceneDelta]:
    """A feed-forward result has thousands of scenes, so they are all computed in one set of arrays."""
    paired = contrast.paired
    assert paired.groups
    baselines, candidates = (seeds.mean(axis=0) for seeds in paired.by_method(paired.scene_scores))
    means = contrast.units
    variances, freedoms = contrast.variances_within_scenes
    distinct, places = np.unique(freedoms, return_inverse=True)
    widths = np.array([t_quantile(freedom, (1 + confidence) / 2) for freedom in distinct])[places] * np.sqrt(variances)
    rows = np.column_stack([baselines, candidates, means, means - widths, means + widths]).tolist()
    return [
        SceneDelta(name=name, baseline=baseline, candidate=candidate, mean=mean, low=low, high=high)
        for name, (baseline, candidate, mean, low, high) in zip(paired.groups.names, rows, strict=True)
    ]


def _view_deltas(scene: SceneContrast) -> list[ViewDelta]:
    paired = scene.paired
    if not paired.names:
        return []
    baselines, candidates = (seeds.mean(axis=0).tolist() for seeds in paired.by_method(paired.scores))
    return list(map(ViewDelta, paired.names, repeat(paired.scene), baselines, candidates, scene.deltas.tolist()))
