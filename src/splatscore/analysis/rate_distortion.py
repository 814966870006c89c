"""Rate-distortion curves: which points are settings of one method, and how far the curves lie apart."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from splatscore.analysis.compare import method_named
from splatscore.analysis.paths import distinct_parts, without_seed, without_shared_words
from splatscore.analysis.table_runs import with_setting
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.model.wording import some
from splatscore.results.analysis import BjontegaardDelta, RateCurve
from splatscore.stats.bjontegaard import bjontegaard_delta, efficient_settings
from splatscore.stats.columns import column_label, is_cost, is_size
from splatscore.stats.run_scores import Methods, RunScores, grouped, mean_over_scenes, runs_of

_LEAST_OVERLAP = 0.75
"""The bjontegaard package warns below this share too."""


def split_into_settings(runs: Sequence[RunScores], *, has_baseline: bool) -> list[RunScores]:
    """Make one method's results on one scene its settings, where they would otherwise be averaged as seeds.

    They are settings if they were scored against an original model, or if the user asks for BD-rate.
    """
    settings: dict[str, str] = {}
    sized = [run for run in runs if run.result and "bytes" in run.mean and "model" in run.facts]
    for own in grouped(sized, lambda run: run.facts["truth"]).values():
        models = [run.facts["model"] for run in own]
        labels = without_shared_words(distinct_parts(models))
        if not all("truth_is_model" in run.facts for run in own):
            labels = [without_seed(label) if has_baseline else "" for label in labels]
        if len(set(labels)) > 1:
            settings |= {model: label or Path(model).name for model, label in zip(models, labels, strict=True)}
    return [
        _as_setting(run, run.method, setting, with_setting(run.method, setting))
        if (setting := settings.get(run.facts.get("model", "")))
        else run
        for run in runs
    ]


def group_compressed_files(runs: Sequence[RunScores], findings: list[Finding]) -> dict[RunScores, RunScores]:
    """Join unnamed files that were scored against one original into curves, by folder, format and start of name."""
    files = {run: Path(run.facts["model"]) for run in runs if {"truth_is_model", "model"} <= run.facts.keys()}
    curves: list[tuple[list[str], list[RunScores]]] = []
    for alike in grouped(files, lambda run: (files[run].parent, files[run].suffix)).values():
        starts = grouped(alike, lambda run: re.sub(r"[_\-.]?[^_\-.]*$", "", files[run].stem))
        for start, own in (starts if 1 < len(starts) < len(alike) else {"": alike}).items():
            file = files[own[0]]
            curves += [([start, file.suffix.lstrip("."), file.parent.name], own)] if len(own) > 1 else []
    counts = Counter(name for names, _ in curves for name in set(names))
    named = {next((n for n in names if n and counts[n] == 1), " ".join(names).strip()): own for names, own in curves}
    if named:
        listing = "; ".join(f"{name}: {some((run.method for run in own), 3)}" for name, own in named.items())
        message = f"The files are joined into curves by their paths ({listing}). NAME='PATTERN' joins them otherwise."
        findings.append(Finding("curves-by-path", "info", message))
    return {run: _as_setting(run, name, files[run].name, run.method) for name, own in named.items() for run in own}


def _as_setting(run: RunScores, method: str, setting: str, name: str) -> RunScores:
    return replace(run, method=name, facts={**run.facts, "method": method, "setting": setting})


def settings_of(points: Methods) -> dict[str, tuple[str, str]]:
    """The method and the setting of each point whose method has several points."""
    labels = {}
    for name, point in points.items():
        facts = {key: value for run in runs_of(point) for key, value in run.facts.items()}
        labels[name] = facts.get("method", name), facts.get("setting", "")
    counts = Counter(method for method, _ in labels.values())
    return {name: label for name, label in labels.items() if counts[label[0]] > 1}


def rate_column(points: Methods, directions: Mapping[str, int]) -> str:
    """The column for the curves' horizontal axis: a size if there is one, and otherwise the first cost to minimise."""
    columns = [*directions, *(column for run in runs_of(*points.values()) for column in run.mean)]
    costs = (column for column, sign in directions.items() if is_cost(column) and sign < 0)
    return next(filter(is_size, columns), next(costs, ""))


def rate_curves(points: Methods, directions: Mapping[str, int], rate: str) -> list[RateCurve]:
    """A curve for each quality metric of each method that has two or more settings with a size and a finite score."""
    settings, curves = settings_of(points), []
    for method, names in grouped(settings, lambda name: settings[name][0]).items():
        for metric in (column for column in directions if column != rate and not is_cost(column)):
            means = [
                (mean_over_scenes(points[name], rate), mean_over_scenes(points[name], metric), name) for name in names
            ]
            if len(usable := sorted(row for row in means if 0 < row[0] < math.inf and math.isfinite(row[1]))) > 1:
                rates, values, order = map(list, zip(*usable, strict=True))
                curves.append(RateCurve(method=method, metric=metric, points=order, rates=rates, values=values))
    return curves


def compare_curves(
    curves: Sequence[RateCurve], baseline: str, points: Methods, directions: Mapping[str, int], findings: list[Finding]
) -> tuple[str, list[BjontegaardDelta]]:
    """Find the baseline by its name, and measure every other curve against its curve."""
    settings = settings_of(points)
    methods = list(dict.fromkeys(settings[name][0] if name in settings else name for name in points))
    baseline = method_named(baseline, methods)
    anchors = {curve.metric: curve for curve in curves if curve.method == baseline}
    with_curves = dict.fromkeys(curve.method for curve in curves)
    if not anchors:
        raise InputError(
            f"{baseline} has no rate-distortion curve, because BD-rate needs two or more settings, each with a size. "
            + (f"Choose among: {some(with_curves, 12)}." if curves else "Give a row for each, with a size column.")
        )
    used = [curve for curve in curves if curve.metric in anchors]
    deltas = [
        bjontegaard_delta(anchors[curve.metric], curve, directions[curve.metric])
        for curve in used
        if curve.method != baseline
    ]
    if single := [method for method in methods if method not in with_curves]:
        message = f"There is no BD-rate for {some(single)}, because it needs two or more settings with a size."
        findings.append(Finding("no-curve", "info" if deltas else "warning", message))
    if wasteful := [
        f"{name} in {column_label(curve.metric)}"
        for curve in used
        for index, name in enumerate(curve.points)
        if index not in efficient_settings(curve, directions[curve.metric])
    ]:
        message = (
            f"BD-rate leaves out settings that are no better than a smaller one of their method: {some(wasteful)}."
        )
        findings.append(Finding("dominated-setting", "warning", message))
    if apart := [delta for delta in deltas if delta.note]:
        message = (
            f"These curves do not overlap with that of {baseline} in quality or in size, so they lack BD-rate or the "
            f"gain: {_listing(apart)}."
        )
        findings.append(Finding("no-overlap", "warning", message, fix="Add settings at the baseline's sizes."))
    if slight := [d for d in deltas if not d.note and min(d.quality_overlap, d.rate_overlap) < _LEAST_OVERLAP]:
        message = (
            f"These curves share less than {_LEAST_OVERLAP:.0%} of their range with that of {baseline}, and their "
            f"figures describe only the shared part: {_listing(slight)}."
        )
        findings.append(Finding("small-overlap", "info", message))
    return baseline, deltas


def _listing(deltas: Sequence[BjontegaardDelta]) -> str:
    candidates = grouped(deltas, lambda delta: delta.candidate).items()
    return some(f"{name} ({', '.join(column_label(delta.metric) for delta in own)})" for name, own in candidates)
