"""`curves`: how fast and how steadily did it train?"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from splatscore.analysis import checks
from splatscore.analysis.comparability import check_comparable, without_mixed_lpips
from splatscore.analysis.imports import scores_of_result, with_signature
from splatscore.analysis.logs import Log, read_logs
from splatscore.analysis.selection import require_same_scenes
from splatscore.analysis.sources import ScoreReader
from splatscore.analysis.table_runs import with_protocol_column
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.model.wording import some
from splatscore.results.analysis import Budget, Curve, Curves, CurveSummary, OrderFlip
from splatscore.stats.columns import Metrics, PerMetric, asked_directions, column_label, direction_of, per_metric
from splatscore.stats.learning import History, find_flips, measure_curve, shared_budget, summarise_curves
from splatscore.stats.run_scores import RunScores, grouped

_SPLITS = ("test", "", "val", "list", "all", "train")
"""The splits that a curve can follow, in order of preference."""


def measure_curves(
    runs: Sequence[Any], reader: ScoreReader, *, split: str | None, tail: int, target: PerMetric, source: str
) -> Curves:
    """Measure training curves over the steps and the time that they share."""
    if tail < 2 or not runs:
        raise InputError("Give at least one run, and a tail of two checkpoints or more.")
    findings = reader.findings
    logs = _on_same_scenes(read_logs(reader, runs, source))
    directions = _choose_metrics(logs, reader.metrics, split)
    targets = per_metric(target, list(directions), "target")
    _check_protocols(logs, directions, reader)

    budgets: list[Budget] = []
    measured: list[Curve] = []
    summaries: list[CurveSummary] = []
    flips: list[OrderFlip] = []
    scenes = grouped(logs, lambda log: log.scene)
    for metric, sign in directions.items():
        own: list[Curve] = []
        for scene, scene_logs in scenes.items():
            histories = [_history(log, metric, split, findings) for log in scene_logs]
            budgets.append(shared_budget(scene, metric, sign, histories, targets.get(metric)))
            scene_curves = [measure_curve(history, sign, budgets[-1], tail) for history in histories]
            flips += find_flips(summarise_curves(scene_curves), sign, scene)
            own += scene_curves
        overall = summarise_curves(own)
        overall_flips = find_flips(overall, sign, None)
        flips += overall_flips if len(scenes) > 1 else []
        findings += _note_flips(overall_flips, overall, sign)
        measured += own
        summaries += overall
    findings += _note_curves(measured, budgets, tail)
    return Curves(
        directions=directions,
        scenes=list(scenes),
        tail=tail,
        summaries=summaries,
        budgets=budgets,
        flips=flips,
        curves=measured,
        findings=checks.distinct(findings),
        inputs=reader.inputs,
    )


def _on_same_scenes(logs: list[Log]) -> list[Log]:
    scenes = {name: {log.scene: None for log in own} for name, own in grouped(logs, lambda log: log.method).items()}
    named = {log.scene for log in logs} - {""}
    if len(named) == 1:
        return [replace(log, scene=min(named)) for log in logs]
    require_same_scenes(scenes)
    return logs


def _check_protocols(logs: Sequence[Log], directions: Mapping[str, int], reader: ScoreReader) -> None:
    methods: dict[str, dict[str, list[RunScores]]] = {}
    for log in logs:
        if log.result:
            run = scores_of_result(log.result, log.source)
        else:
            last = {entry.metric: entry.value for entry in log.entries}
            run = with_protocol_column(with_signature(RunScores(source=log.source, mean=last, facts=log.facts)))
        methods.setdefault(log.method, {}).setdefault(log.scene, []).append(reader.with_stated_protocol(run))
    if len(methods) > 1:
        check_comparable(methods, list(without_mixed_lpips(methods, directions, [], asked=True)), reader.findings)


def _choose_metrics(logs: Sequence[Log], metrics: Metrics, split: str | None) -> dict[str, int]:
    for log in logs:
        if not log.entries:
            raise InputError(
                f"{log.source}: it logs no PSNR, SSIM, LPIPS or loss. For a run, try --source checkpoints. "
                "In a table, give the column such a heading, or name it with --metrics NAME:max."
            )
    anywhere = list(dict.fromkeys(entry.metric for log in logs for entry in log.entries))
    if asked := asked_directions(metrics, anywhere):
        return asked
    for splits in [{split}] if split else [set(_SPLITS[:-1]), set(_SPLITS)]:
        held = [{entry.metric for entry in log.entries if entry.split in splits} for log in logs]
        for name in ["psnr", *anywhere]:
            if (sign := direction_of(name)) and all(name in names for names in held):
                return {name: sign}
    raise InputError(
        f"The runs share no known metric{f' on {split} views' if split else ''} (they log {some(anywhere)}). "
        "Try --source checkpoints, or another --split."
    )


def _history(log: Log, metric: str, split: str | None, findings: list[Finding]) -> History:
    entries = [entry for entry in log.entries if entry.metric == metric]
    series = grouped((entry for entry in entries if math.isfinite(entry.value)), lambda entry: entry.split)
    chosen = next((name for name in ([split] if split else [*_SPLITS, *series]) if name in series), None)
    if chosen is None:
        raise InputError(f"{log.source}: it logs no {metric}{f' on {split} views' if split else ''}. Choose another.")
    if broken := [str(entry.step) for entry in entries if entry.split == chosen and not math.isfinite(entry.value)]:
        message = f"{log.source}: {metric} is not finite at step {some(broken)}. Those points are left out."
        findings.append(Finding("non-finite-score", "warning", message))
    steps, seconds, values = np.array([(entry.step, entry.seconds, entry.value) for entry in series[chosen]], float).T
    if (np.diff(seconds[~np.isnan(seconds)]) < 0).any():
        message = f"{log.source}: its clock runs backwards, so its times are not used."
        findings.append(Finding("broken-clock", "warning", message, fix="Give the seconds since training began."))
        seconds = np.full_like(seconds, np.nan)
    validation: Mapping[int, float] = {e.step: e.value for e in series.get("val", ())} if chosen in {"test", ""} else {}
    return History(
        method=log.method,
        scene=log.scene,
        seed=log.seed,
        source=log.source,
        split=chosen,
        steps=steps,
        seconds=seconds,
        values=values,
        validation=validation,
    )


def _note_curves(measured: Sequence[Curve], budgets: Sequence[Budget], tail: int) -> list[Finding]:
    findings = []
    for metric, own in grouped(measured, lambda curve: curve.metric).items():
        fitted = [curve.source for curve in own if curve.split in {"train", "all"}]
        if fitted and len(fitted) < len(own):
            raise InputError(
                f"{some(fitted, 3)}: {metric} is logged only on training views, and cannot stand beside the "
                "others' held-out scores. Use --source checkpoints."
            )
        if fitted:
            message = f"{column_label(metric)} is of training views. It shows the fit, and not test quality."
            findings.append(Finding("training-views", "warning", message, fix="Try --source checkpoints."))
        elif len(splits := sorted({curve.split for curve in own} - {""})) > 1:
            message = f"The runs call their held-out views {' and '.join(splits)}, which may not be the same views."
            findings.append(Finding("unlike-splits", "warning", message))
    if apart := [budget.scene or "this scene" for budget in budgets if math.isnan(budget.last_step)]:
        message = f"The runs share no range of steps on {some(dict.fromkeys(apart))}, so there is no AUC."
        findings.append(Finding("no-shared-range", "warning", message))
    if (fewest := min(len(curve.steps) for curve in measured)) == 1:
        fix = "Save or log more iterations, or try another --source."
        findings.append(Finding("one-checkpoint", "info", "A run has only one checkpoint, and so no curve.", fix=fix))
    elif fewest <= tail:
        message = (
            f"A run has only {fewest} checkpoints, so the spread of its last ones shows learning rather than noise."
        )
        findings.append(Finding("short-tail", "info", message))
    return findings


def _note_flips(flips: Sequence[OrderFlip], summaries: Sequence[CurveSummary], sign: int) -> list[Finding]:
    """Warn if the best method depends on the budget. A change of order among the others is only a note."""
    if not flips:
        return []
    label = column_label(flips[0].metric)
    by_steps = max(summaries, key=lambda summary: sign * summary.at_equal_steps).method
    by_time = max(summaries, key=lambda summary: sign * summary.at_equal_time).method
    if by_steps != by_time:
        message = f"In {label}, {by_steps} is best at equal steps, but {by_time} is best at equal time."
        return [Finding("order-flips", "warning", message)]
    pairs = some(f"{flip.ahead_at_equal_steps} falls behind {flip.ahead_at_equal_time}" for flip in flips)
    message = f"In {label}, {by_steps} is best at equal steps and at equal time. At equal time, {pairs}."
    return [Finding("order-flips", "info", message)]
