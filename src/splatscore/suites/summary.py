"""Sum up each dataset of a suite. Nothing is averaged or compared over fewer scenes than the dataset has."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from splatscore.analysis.ablate import ablate
from splatscore.analysis.compare import compare
from splatscore.analysis.imports import scores_of_answer
from splatscore.analysis.pareto import pareto
from splatscore.formats.files import read_json
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.model.suite import Suite
from splatscore.model.wording import counted
from splatscore.results.analysis import Analysis
from splatscore.results.suite import COSTS, CellOutcome, DatasetSummary, MethodSummary, SceneMean, SuiteResult
from splatscore.results.table import TABLE_COSTS, TableResult, TableRow
from splatscore.stats.run_scores import ByScene, RunScores, grouped, mean_over_scenes
from splatscore.suites.departures import departures
from splatscore.suites.plan import benchmark_of
from splatscore.suites.ranking.columns import merged
from splatscore.suites.ranking.quoted import Quote
from splatscore.suites.ranking.rows import DatasetRows, DatasetRuns, unused_quotes
from splatscore.suites.ranking.sentences import protocol_sentences, significance


def summed_up(answer: SuiteResult, suite: Suite, quotes: Sequence[Quote]) -> SuiteResult:
    findings, tables, summaries = list(answer.findings), [], []
    for name, cells in grouped(answer.cells, lambda cell: cell.dataset).items():
        dataset = DatasetRuns(
            name=name,
            scenes=list(dict.fromkeys(cell.scene for cell in cells)),
            runs={method: _whole_scenes(own) for method, own in grouped(cells, lambda cell: cell.method).items()},
            benchmark=benchmark_of(suite.datasets[name]),
            baseline=answer.baseline,
        )
        tables.append(DatasetRows(dataset, quotes, answer.metrics if not suite.datasets[name].surface else []))
        summaries.append(_summary(tables[-1], answer, suite, findings))
    findings += unused_quotes(quotes, tables)
    untrained = {(cell.method, cell.dataset) for cell in answer.cells if cell.trained_by_suite is False}
    table = TableResult(
        rows=[
            _with_note(row) if (row.method, row.dataset) in untrained else row for each in tables for row in each.rows
        ],
        datasets=[each.describe(own.title, own.benchmark) for each, own in zip(tables, summaries, strict=True)],
        protocol=protocol_sentences(tables),
        significance=significance(tables, answer.baseline, [])[0],
    )
    return replace(answer, datasets=summaries, table=table, findings=findings)


def scores_of_cell(cell: CellOutcome, seed: str) -> RunScores:
    source = f"{cell.method} on {cell.scene}" + (f", seed {seed}" if seed else "")
    files = [file for file in (cell.result, cell.geometry) if file]
    files += [files[0].with_name("profile.json")] if "fps" in cell.costs else []
    scores = merged([scores_of_answer(read_json(file), source) for file in files])
    return replace(scores, method=cell.method, scene=cell.scene, seed=seed, mean=cell.mean | cell.costs)


def _whole_scenes(cells: Sequence[CellOutcome]) -> ByScene:
    return {
        scene: [scores_of_cell(cell, str(cell.seed)) for cell in seeds]
        for scene, seeds in grouped(cells, lambda cell: cell.scene).items()
        if all(cell.status == "done" for cell in seeds)
    }


def _with_note(row: TableRow) -> TableRow:
    note = "Includes a model that was there already, and that this suite did not train."
    scores = {name for means in [row.mean, *row.scenes.values()] for name in means}
    return replace(row, notes={name: [*row.notes.get(name, ()), note] for name in sorted(scores)})


def _summary(table: DatasetRows, answer: SuiteResult, suite: Suite, findings: list[Finding]) -> DatasetSummary:
    dataset, found = table.dataset, table.findings()
    name, benchmark, count = dataset.name, dataset.benchmark, counted(len(dataset.scenes), "scene")
    differences = departures(benchmark, dataset.scenes, dataset.all_runs) if benchmark else []
    title = benchmark.title if benchmark else f"{name} ({count})"
    if benchmark and differences:
        message = f"These are not the scores of {benchmark.title}: {'; '.join(differences)}."
        found.append(Finding("not-the-benchmark", "warning", message))
        title = f"{name} ({count}, not the benchmark)"
    is_training_split = any(run.split in {"train", "all"} for run in dataset.all_runs)
    title += ", on training views" if is_training_split else ""
    # This warning replaces that of the analyses, whose fix does not apply where a benchmark chose the views.
    if is_training_split or (benchmark and any(run.held_out is False for run in dataset.all_runs)):
        found.append(Finding("training-views", "warning", "These scores include views that were trained on."))
    whole = dict(sorted(table.testable.items(), key=lambda item: item[0] != answer.baseline))
    analyses = {key: _attempt(key, run, found) for key, run in _analyses(whole, table, answer, suite).items()}
    findings += [replace(finding, message=f"{name}: {finding.message}") for finding in found]
    return DatasetSummary(
        name=name,
        title=title,
        benchmark=None if differences else suite.datasets[name].benchmark,
        departures=differences,
        scenes=list(dataset.scenes),
        methods=[_method_summary(row, table.apart.get(row.method, {})) for row in table.rows if not row.quoted],
        **analyses,
    )


def _method_summary(row: TableRow, apart: Mapping[str, str]) -> MethodSummary:
    def with_interval(score: str, mean: float) -> SceneMean:
        reach = row.scene_interval.get(score)
        return SceneMean(mean) if reach is None else SceneMean(mean, mean - reach, mean + reach)

    return MethodSummary(
        method=row.method,
        scenes=row.scenes,
        missing=row.missing,
        apart=list(apart),
        mean={score: with_interval(score, mean) for score, mean in row.mean.items() if score not in COSTS},
        costs={cost: mean for cost, mean in row.mean.items() if cost in COSTS},
    )


def _analyses(
    whole: Mapping[str, ByScene], table: DatasetRows, answer: SuiteResult, suite: Suite
) -> dict[str, Callable[[], Analysis]]:
    analyses: dict[str, Callable[[], Analysis]] = {}
    if len(whole) < 2:
        return analyses
    if answer.baseline in whole:
        analyses["comparison"] = partial(compare, whole)
    designed = {name: method.factors for name, method in suite.methods.items() if method.factors}
    if designed:
        factors = list(next(iter(designed.values())))
        levels = {name: tuple("on" if on[factor] else "off" for factor in factors) for name, on in designed.items()}
        design = {levels[name]: runs for name, runs in whole.items() if name in levels}
        analyses["ablation"] = partial(ablate, design, factors, {})
    known = {cost: sum(not math.isnan(mean_over_scenes(runs, cost)) for runs in whole.values()) for cost in TABLE_COSTS}
    costs = [cost for cost, count in known.items() if count > len(whole) / 2]
    scores = [score for score in table.metrics if "/" not in score]
    analyses["pareto"] = partial(pareto, *whole.values(), names=list(whole), metrics=[*scores, *costs])
    return analyses


def _attempt(kind: str, analyse: Callable[[], Analysis], findings: list[Finding]) -> Analysis | None:
    """Run an analysis. If the results cannot support it, add a warning, so that the tables are still written."""
    try:
        analysis = analyse()
    except InputError as error:
        findings.append(Finding(f"no-{kind}", "warning", f"There is no {kind}. {error}"))
        return None
    known = {finding.code for finding in findings}
    own = [finding for finding in analysis.findings if finding.code not in known]
    findings += own
    return replace(analysis, findings=own)
