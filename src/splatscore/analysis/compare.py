"""`compare`: is B really better?"""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal

from typing_extensions import Unpack

from splatscore.analysis import checks
from splatscore.analysis.paths import distinct_names
from splatscore.analysis.rows import Where
from splatscore.analysis.saving import file_writer
from splatscore.analysis.sources import ScoreReader, ScoringOptions, is_table, split_name
from splatscore.api.page_option import page_writer
from splatscore.formats.files import PathLike
from splatscore.model.errors import InputError, unknown_name
from splatscore.model.finding import Finding
from splatscore.results.analysis import Comparison, Comparisons, Gate
from splatscore.stats.columns import Metrics, PerMetric, column_label, format_value, is_cost, listed, per_metric
from splatscore.stats.paired import compare_methods
from splatscore.stats.resampling import IntervalRule
from splatscore.stats.run_scores import RunScores, grouped


def compare(
    *sides: Any,
    baseline: str | None = None,
    names: str | Sequence[str] | None = None,
    metrics: Metrics = None,
    where: Where = None,
    interval: str = "calibrated",
    confidence: float = 0.95,
    resamples: int = 10_000,
    seed: int = 0,
    block: int | None = None,
    fail_if: Literal["worse"] | None = None,
    margin: PerMetric = None,
    output: PathLike | None = None,
    format: str | None = None,
    report: PathLike | None = None,
    **scoring: Unpack[ScoringOptions],
) -> Comparisons:
    """Compare candidates with a baseline, view by view.

    Args:
        *sides: The baseline and then each candidate. A side is a `Result`; the path of a result, a per_view.json,
            a run folder or a folder of those; a list of one method's runs; or a dict from each scene to its run, or
            to a list or dict of its seeds. A table, as a CSV file or a list of dicts, gives a side for each of its
            methods, or for those whose names follow it.
        baseline: The name of the baseline, if it is not the first side.
        names: What to call the sides.
        metrics: By default, the main measures of quality that the sides share.
        where: Conditions on a table's rows, such as "dataset=mipnerf360".
        interval: calibrated, or a bootstrap: percentile, block, scenes or nested. The test is the same for all.
        confidence: Of the interval. The test's level is 1 − confidence.
        resamples: Of a bootstrap.
        seed: Of a bootstrap.
        block: Frames in a block of the block bootstrap.
        fail_if: "worse" adds a `gate`, which fails if a candidate is worse by more than the margin.
        margin: In each metric's own unit: one number, or one for each metric.
        output: Where to save the answer.
        format: Of that file: json, csv, markdown or latex. By default its extension says.
        report: Where to write the answer as an HTML page.
        **scoring: See `ScoringOptions`.

    Raises:
        InputError: If the sides cannot be read or are not comparable.
    """
    save, write_page = file_writer(output, format), page_writer(report)
    rule = IntervalRule(kind=interval, confidence=confidence, resamples=resamples, seed=seed, block=block)
    if fail_if not in {None, "worse"}:
        raise unknown_name("gate", str(fail_if), ["worse"])
    if margin is not None and not fail_if:
        raise InputError("A margin belongs to a gate. Add --fail-if worse.")
    reader = ScoreReader(metrics, where, scoring)
    methods = checks.on_same_scenes(_read_sides(reader, sides, listed(names or ()), baseline))
    findings = reader.findings
    directions = checks.choose_metrics(methods, metrics, findings)
    checks.check_comparable(methods, list(directions), findings)
    checks.require_metric_throughout(methods, directions, findings)
    held_out = checks.check_held_out(methods, directions, findings)
    checks.note_unlike_runs(methods, findings)
    checks.note_what_is_sampled(methods, findings)

    margins = dict.fromkeys(directions, 0.0) | per_metric(margin, list(directions), "margin")
    first, *others = methods
    comparisons = compare_methods(methods[first], {name: methods[name] for name in others}, directions, rule)
    findings += _note_comparisons(comparisons)
    answer = Comparisons(
        baseline=first,
        methods=[checks.describe_method(name, method, directions) for name, method in methods.items()],
        directions=directions,
        held_out=held_out,
        interval=interval,
        confidence=confidence,
        resamples=resamples,
        seed=seed,
        comparisons=comparisons,
        gate=_gate(comparisons, margins) if fail_if else None,
        findings=checks.distinct(findings),
        inputs=reader.inputs,
    )
    # With one run a side, the page can picture the views that the comparison names.
    results = [trial.result for method in methods.values() for trials in method.values() for trial in trials]
    pictured = filter(None, results) if len(results) == len(methods) and all(results) else ()
    save(answer)
    write_page(answer, *pictured, weights=scoring.get("weights"), device=scoring.get("device", "auto"))
    return answer


def _read_sides(
    reader: ScoreReader, sides: Sequence[Any], names: Sequence[str], baseline: str | None
) -> dict[str, list[RunScores]]:
    wishes: list[str] = []
    sources: list[Any] = []
    runs: list[list[RunScores]] = []
    waiting = list(sides)
    while waiting:
        name, source = split_name(waiting.pop(0))
        trials = reader.read(source)
        methods = grouped(trials, lambda trial: trial.method)
        if is_table(source) and len(methods) > 1:
            chosen = []
            while waiting and isinstance(waiting[0], str) and (waiting[0] in methods or _is_bare_name(waiting[0])):
                chosen.append(_method_named(waiting.pop(0), methods))
            # One name alone is the baseline for all the others.
            chosen = list(
                dict.fromkeys(
                    [*chosen, *methods] if len(chosen) < 2 and not runs and not waiting else chosen or methods
                )
            )
            wishes += chosen
            sources += [None] * len(chosen)
            runs += [methods[method] for method in chosen]
        else:
            wishes.append(
                name or (trials[0].method if len(methods) == 1 and (len(trials) == 1 or is_table(source)) else "")
            )
            sources.append(source)
            runs.append(trials)
    if len(runs) < 2:
        raise InputError(
            "There is nothing to compare with. Give a baseline and a candidate, or a table of several methods."
        )
    if names and (len(names) != len(runs) or len(set(names)) < len(names)):
        raise InputError(f"There are {len(runs)} sides. Give as many different names, and not {', '.join(names)}.")
    by_name = dict(zip(names or distinct_names(wishes, sources), runs, strict=True))
    first = _method_named(baseline, by_name) if baseline else next(iter(by_name))
    return {first: by_name[first]} | by_name


def _is_bare_name(text: str) -> bool:
    return not (Path(text).exists() or {*text} & {*"/\\*=,"} or text.lower().endswith((".json", ".csv")))


def _method_named(name: str, known: Iterable[str]) -> str:
    if matches := [method for method in known if method == name] or [
        m for m in known if m.casefold() == name.casefold()
    ]:
        return matches[0]
    raise unknown_name("method", name, known)


def _note_comparisons(comparisons: Sequence[Comparison]) -> list[Finding]:
    findings: list[Finding] = []
    for item in comparisons:
        subject = f"{item.candidate}, {column_label(item.metric)}"
        lone = {f"{view.scene}/{view.name}".lstrip("/"): view.delta for view in item.views if math.isinf(view.delta)}
        if lone := lone or {scene.name: scene.mean for scene in item.scenes if math.isinf(scene.mean)}:
            named = checks.some(
                f"{name or 'the scene'} ({'win' if delta > 0 else 'loss'})" for name, delta in lone.items()
            )
            message = f"{subject}: only one side is infinite on {named}. A mean of scores leaves these out."
            findings.append(Finding("infinite-score", "warning", message, {"views": list(lone)}))
        if math.isnan(item.p_value) and item.mean != 0:
            checks.note_no_interval(findings, "no difference can be shown")
    if unpaired := [(item, name) for item in comparisons for scene in item.scenes for name in scene.unpaired]:
        views = checks.some(dict.fromkeys(name for _, name in unpaired))
        scores = checks.some(dict.fromkeys(column_label(item.metric) for item, _ in unpaired))
        message = f"On {scores}, not every run scores {views}, so they are left out there."
        findings.append(Finding("unpaired-views", "warning", message))
    for name, own in grouped(comparisons, lambda item: item.candidate).items():
        gains = {item.metric for item in own if item.verdict == "better" and not is_cost(item.metric)}
        if gains and all(metric.endswith("ssim") for metric in gains):
            message = (
                f"{name} gains in SSIM alone. Trainers optimise SSIM in their loss, "
                "so this is a gain in what was optimised, and weak evidence of better pictures."
            )
            findings.append(Finding("ssim-only", "info", message))
    return findings


def _gate(comparisons: Sequence[Comparison], margins: dict[str, float]) -> Gate:
    # A candidate that lost every perfect score has no finite difference to test, and is plainly worse.
    failed = [
        item
        for item in comparisons
        if item.mean == -math.inf or (item.verdict == "worse" and -item.mean > margins[item.metric])
    ]
    if not failed and all(math.isnan(item.p_value) and math.isfinite(item.baseline_mean) for item in comparisons):
        raise InputError(
            "With one score a side nothing can be shown to be worse, so this gate could never fail. "
            "Give per-view scores, or several scenes or seeds."
        )
    failures = [
        f"{item.candidate} is worse in {column_label(item.metric)} by {format_value(item.metric, -item.mean)}, "
        f"past the margin of {margins[item.metric]:g}."
        for item in failed
    ]
    return Gate(margins=margins, failures=failures, passed=not failures)
