"""What the cells of each dataset add up to. Nothing is averaged or compared over fewer scenes than it has."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from splatscore.analysis.ablate import ablate
from splatscore.analysis.checks import some
from splatscore.analysis.compare import compare
from splatscore.analysis.imports import trial_of_answer, trial_of_result
from splatscore.analysis.pareto import pareto
from splatscore.formats.files import read_json
from splatscore.formats.results import load_result
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.model.suite import Suite
from splatscore.protocol.signature import incomparable
from splatscore.reporting.wording import counted
from splatscore.results.analysis import Analysis
from splatscore.results.suite import COSTS, CellOutcome, DatasetSummary, MethodSummary, SceneMean, SuiteResult
from splatscore.stats.intervals import half_width, of_independent
from splatscore.stats.trials import ByScene, Trial, average, grouped, mean_over_scenes
from splatscore.suites.departures import departures
from splatscore.suites.plan import benchmark_of

_CONFIDENCE = 0.95


def summed_up(answer: SuiteResult, suite: Suite) -> SuiteResult:
    findings = list(answer.findings)
    datasets = [
        _summary(name, cells, answer, suite, findings)
        for name, cells in grouped(answer.cells, lambda cell: cell.dataset).items()
    ]
    return replace(answer, datasets=datasets, findings=findings)


def _summary(
    name: str, cells: Sequence[CellOutcome], answer: SuiteResult, suite: Suite, findings: list[Finding]
) -> DatasetSummary:
    scenes, by_method = list(dict.fromkeys(cell.scene for cell in cells)), grouped(cells, lambda cell: cell.method)
    runs = {method: _whole_scenes(by_method[method]) for method in dict.fromkeys([answer.baseline, *by_method])}
    trials = [trial for own in runs.values() for seeds in own.values() for trial in seeds]
    found = _warnings_of(trials)
    apart = _not_comparable(trials, found)
    methods = [_method_summary(method, runs[method], scenes, apart.get(method, [])) for method in by_method]
    if short := [f"{method.method} (lacks {some(method.missing, 3)})" for method in methods if method.missing]:
        found.append(Finding("incomplete", "warning", f"There is no mean for {some(short)}."))

    scene_set = suite.datasets[name]
    benchmark = benchmark_of(scene_set)
    differences = departures(benchmark, scenes, trials) if benchmark else []
    title = benchmark.title if benchmark else f"{name} ({counted(len(scenes), 'scene')})"
    if benchmark and differences:
        message = f"These are not the figures of {benchmark.title}: {'; '.join(differences)}."
        found.append(Finding("not-the-benchmark", "warning", message))
        title = f"{name} ({counted(len(scenes), 'scene')}, not the benchmark)"
    if any(trial.split in {"train", "all"} for trial in trials):
        found.append(Finding("training-views", "warning", "These scores include views that were trained on."))
        title += ", on training views"

    whole = {method: own for method, own in runs.items() if len(own) == len(scenes) and method not in apart}
    analyses = {key: _attempt(key, run, found) for key, run in _analyses(whole, answer, suite).items()}
    findings += [replace(finding, message=f"{name}: {finding.message}") for finding in found]
    return DatasetSummary(
        name=name,
        title=title,
        benchmark=None if differences else scene_set.benchmark,
        departures=differences,
        scenes=scenes,
        methods=methods,
        **analyses,
    )


def _whole_scenes(cells: Iterable[CellOutcome]) -> ByScene:
    """A mean over just the seeds that did not fail would flatter a method."""
    by_scene = grouped(cells, lambda cell: cell.scene)
    return {scene: list(map(_trial, seeds)) for scene, seeds in by_scene.items() if all(c.result for c in seeds)}


def _trial(cell: CellOutcome) -> Trial:
    assert cell.result
    trial = trial_of_result(load_result(cell.result), f"{cell.method} on {cell.scene}, seed {cell.seed}")
    timed = trial_of_answer(read_json(cell.result.with_name("profile.json")), "").facts if "fps" in cell.costs else {}
    names = {"method": cell.method, "scene": cell.scene, "seed": str(cell.seed)}
    return replace(trial, **names, mean=cell.mean | cell.costs, facts={**timed, **trial.facts})  # type: ignore[arg-type]


def _warnings_of(trials: Sequence[Trial]) -> list[Finding]:
    """One for each kind that the results hold."""
    held = [(t.source, f) for t in trials if t.result for f in t.result.findings if f.severity == "warning"]
    findings = []
    for code, alike in grouped(held, lambda pair: pair[1].code).items():
        source, first = alike[0]
        more = f" (and {len(alike) - 1} more)" * (len(alike) > 1)
        evidence = {"cells": [source for source, _ in alike]}
        findings.append(Finding(code, "warning", f"{source}{more}: {first.message}", evidence, fix=first.fix))
    return findings


def _not_comparable(trials: Sequence[Trial], findings: list[Finding]) -> dict[str, list[str]]:
    """Each method's scenes on which it differs from the first method that has them."""
    apart: dict[str, dict[str, str]] = {}
    for scene, (first, *others) in grouped(trials, lambda trial: trial.scene).items():
        for trial in others:
            if first.result and trial.result and (reasons := incomparable(first.result, trial.result)):
                apart.setdefault(trial.method, {})[scene] = f"{first.method} in {' and '.join(reasons)}"
    for method, reasons_on in apart.items():
        message = (
            f"{method} is not compared. On {some(reasons_on, 3)}, it differs from {next(iter(reasons_on.values()))}."
        )
        fix = "Give all methods one truth and fix the axis under [set], or see what it is worth with `audit`."
        findings.append(Finding("not-comparable", "warning", message, fix=fix))
    return {method: list(reasons_on) for method, reasons_on in apart.items()}


def _method_summary(method: str, runs: ByScene, scenes: Sequence[str], apart: list[str]) -> MethodSummary:
    by_scene = {
        scene: {name: average(seed.mean[name] for seed in seeds) for name in _shared([seed.mean for seed in seeds])}
        for scene, seeds in runs.items()
    }
    missing = [scene for scene in scenes if scene not in runs]
    means = {name: _scene_mean([row[name] for row in by_scene.values()]) for name in _shared(list(by_scene.values()))}
    return MethodSummary(
        method=method,
        scenes=by_scene,
        missing=missing,
        apart=apart,
        mean={name: value for name, value in means.items() if name not in COSTS and not missing},
        costs={name: value.mean for name, value in means.items() if name in COSTS and not missing},
    )


def _shared(rows: Sequence[Mapping[str, float]]) -> list[str]:
    return [name for name in rows[0] if all(name in row for row in rows)] if rows else []


def _scene_mean(values: Sequence[float]) -> SceneMean:
    mean = average(values)
    if len(values) < 2 or not math.isfinite(mean):
        return SceneMean(mean)
    reach = half_width([of_independent(np.array(values))], _CONFIDENCE)
    return SceneMean(mean, mean - reach, mean + reach)


def _analyses(whole: Mapping[str, ByScene], answer: SuiteResult, suite: Suite) -> dict[str, Callable[[], Analysis]]:
    analyses: dict[str, Callable[[], Analysis]] = {}
    if len(whole) < 2:
        return analyses
    if answer.baseline in whole:
        analyses["comparison"] = partial(compare, *whole.values(), names=list(whole))
    designed = {name: method.factors for name, method in suite.methods.items() if method.factors}
    if designed:
        factors = list(next(iter(designed.values())))
        levels = {name: tuple("on" if on[factor] else "off" for factor in factors) for name, on in designed.items()}
        design = {levels[name]: runs for name, runs in whole.items() if name in levels}
        analyses["ablation"] = partial(ablate, design, factors=factors)
    known = {cost: sum(not math.isnan(mean_over_scenes(runs, cost)) for runs in whole.values()) for cost in COSTS}
    # A render command's time includes loading and writing files, and says little about the method.
    costs = [cost for cost, count in known.items() if cost != "render_seconds" and count > len(whole) / 2]
    analyses["pareto"] = partial(pareto, *whole.values(), names=list(whole), metrics=[*answer.metrics, *costs])
    return analyses


def _attempt(kind: str, analyse: Callable[[], Analysis], findings: list[Finding]) -> Analysis | None:
    """An analysis that the results cannot support is no reason to withhold the tables."""
    try:
        analysis = analyse()
    except InputError as error:
        findings.append(Finding(f"no-{kind}", "warning", f"There is no {kind}. {error}"))
        return None
    said = {finding.code for finding in findings}
    own = [finding for finding in analysis.findings if finding.code not in said]
    findings += own
    return replace(analysis, findings=own)
