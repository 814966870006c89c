"""`curves`: how fast and how steadily did it train?"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from typing_extensions import Unpack

from splatscore.analysis import checks
from splatscore.analysis.imports import scores_of_result, with_signature
from splatscore.analysis.logs import SOURCES, Log, read_logs
from splatscore.analysis.rows import Where
from splatscore.analysis.saving import file_writer
from splatscore.analysis.sources import ScoreReader, ScoringOptions
from splatscore.api.page_option import page_writer
from splatscore.formats.files import PathLike
from splatscore.model.errors import InputError, unknown_name
from splatscore.model.finding import Finding
from splatscore.results.analysis import Budget, Curve, Curves, CurveSummary, Flip
from splatscore.stats.columns import Metrics, PerMetric, asked_directions, column_label, direction_of, per_metric
from splatscore.stats.learning import History, find_flips, measure_curve, shared_budget, summarise_curves
from splatscore.stats.run_scores import RunScores, grouped

_SPLITS = ("test", "", "val", "list", "all", "train")
"""In the order in which they are reported."""


def curves(
    *runs: Any,
    metrics: Metrics = None,
    split: str | None = None,
    tail: int = 5,
    target: PerMetric = None,
    source: str = "auto",
    where: Where = None,
    output: PathLike | None = None,
    format: str | None = None,
    report: PathLike | None = None,
    **scoring: Unpack[ScoringOptions],
) -> Curves:
    """Measure training curves over the steps and the time that they share.

    Args:
        *runs: Each is one method: a run folder, a TensorBoard file or folder, or a list or pattern of them for its
            scenes and seeds. Or a table, as a CSV file or a list of dicts, with a row for each step of each run.
        metrics: By default PSNR, or else the first that all runs have.
        split: The views whose scores are followed. By default test, or else val, or else train.
        tail: How many of the last checkpoints show the wobble.
        target: The quality to time: one number, or one for each metric. By default, the best that all runs reach.
        source: auto, tensorboard, stats (gsplat's, or Inria's results.json), or checkpoints, which scores each one.
        where: Conditions on a table's rows.
        output: Where to save the answer.
        format: Of that file: json, csv, markdown or latex. By default its extension says.
        report: Where to write the answer as an HTML page.
        **scoring: See `ScoringOptions`. Any of them makes `auto` score the checkpoints.

    Raises:
        InputError: If a run has no usable log, or the methods' scenes differ.
    """
    save, write_page = file_writer(output, format), page_writer(report)
    if source not in SOURCES:
        raise unknown_name("source", source, SOURCES)
    if tail < 2 or not runs:
        raise InputError("Give at least one run, and a tail of two checkpoints or more.")
    reader = ScoreReader(metrics, where, scoring)
    findings = reader.findings
    logs = _on_same_scenes(read_logs(reader, runs, source))
    directions = _choose_metrics(logs, metrics, split)
    targets = per_metric(target, list(directions), "target")
    _check_protocols(logs, list(directions), findings)

    budgets: list[Budget] = []
    measured: list[Curve] = []
    summaries: list[CurveSummary] = []
    flips: list[Flip] = []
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
        flips += find_flips(overall, sign, None) if len(scenes) > 1 else []
        measured += own
        summaries += overall
    findings += _note_curves(measured, budgets, flips, tail)
    answer = Curves(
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
    save(answer)
    write_page(answer)
    return answer


def _on_same_scenes(logs: list[Log]) -> list[Log]:
    scenes = {name: {log.scene: None for log in own} for name, own in grouped(logs, lambda log: log.method).items()}
    named = {log.scene for log in logs} - {""}
    if len(named) == 1:
        return [replace(log, scene=min(named)) for log in logs]
    checks.require_same_scenes(scenes)
    return logs


def _check_protocols(logs: Sequence[Log], metrics: Sequence[str], findings: list[Finding]) -> None:
    methods: dict[str, dict[str, list[RunScores]]] = {}
    for log in logs:
        if log.result:
            trial = scores_of_result(log.result, log.source)
        else:
            trial = with_signature(RunScores(source=log.source, mean={}, facts=log.facts))
        methods.setdefault(log.method, {}).setdefault(log.scene, []).append(trial)
    if len(methods) > 1:
        checks.check_comparable(methods, metrics, findings)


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
        f"The runs share no known metric{f' on {split} views' if split else ''} (they log {checks.some(anywhere)}). "
        "Try --source checkpoints, or another --split."
    )


def _history(log: Log, metric: str, split: str | None, findings: list[Finding]) -> History:
    entries = [entry for entry in log.entries if entry.metric == metric]
    series = grouped((entry for entry in entries if math.isfinite(entry.value)), lambda entry: entry.split)
    chosen = next((name for name in ([split] if split else [*_SPLITS, *series]) if name in series), None)
    if chosen is None:
        raise InputError(f"{log.source}: it logs no {metric}{f' on {split} views' if split else ''}. Choose another.")
    if broken := [str(entry.step) for entry in entries if entry.split == chosen and not math.isfinite(entry.value)]:
        message = f"{log.source}: {metric} is not finite at step {checks.some(broken)}. Those points are left out."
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


def _note_curves(
    measured: Sequence[Curve], budgets: Sequence[Budget], flips: Sequence[Flip], tail: int
) -> list[Finding]:
    findings = []
    for metric, own in grouped(measured, lambda curve: curve.metric).items():
        fitted = [curve.source for curve in own if curve.split in {"train", "all"}]
        if fitted and len(fitted) < len(own):
            raise InputError(
                f"{checks.some(fitted, 3)}: {metric} is logged only on training views, and cannot stand beside the "
                "others' held-out scores. Use --source checkpoints."
            )
        if fitted:
            message = f"{column_label(metric)} is of training views. It shows the fit, and not test quality."
            findings.append(Finding("training-views", "warning", message, fix="Try --source checkpoints."))
        elif len(splits := sorted({curve.split for curve in own} - {""})) > 1:
            message = f"The runs call their held-out views {' and '.join(splits)}, which may not be the same views."
            findings.append(Finding("unlike-splits", "warning", message))
    if apart := [budget.scene or "this scene" for budget in budgets if math.isnan(budget.last_step)]:
        message = f"The runs share no range of steps on {checks.some(dict.fromkeys(apart))}, so there is no AUC."
        findings.append(Finding("no-shared-range", "warning", message))
    if (fewest := min(len(curve.steps) for curve in measured)) == 1:
        fix = "Save or log more iterations, or try another --source."
        findings.append(Finding("one-checkpoint", "info", "A run has only one checkpoint, and so no curve.", fix=fix))
    elif fewest <= tail:
        message = (
            f"A run has only {fewest} checkpoints, so its tail is its whole curve, and shows learning more than wobble."
        )
        findings.append(Finding("short-tail", "info", message))
    several = len({curve.scene for curve in measured}) > 1
    for flip in flips:
        if flip.scene is None or not several:
            message = (
                f"In {column_label(flip.metric)}, {flip.ahead_at_equal_steps} leads at equal steps, "
                f"but {flip.ahead_at_equal_time} at equal time."
            )
            findings.append(Finding("order-flips", "warning", message))
    return findings
