"""`compare`: is a candidate really better than the baseline?"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from splatscore.analysis import checks
from splatscore.analysis.comparability import STATE_LPIPS_FORM, check_comparable, mixes_lpips_forms
from splatscore.analysis.gate import apply_gate
from splatscore.analysis.paths import distinct_names
from splatscore.analysis.selection import at_shared_step, choose_metrics, on_same_scenes, with_matching_view_names
from splatscore.analysis.sources import ScoreReader, is_table, split_name
from splatscore.analysis.summary import summary_sentence
from splatscore.model.errors import InputError, unknown_name
from splatscore.model.finding import Finding
from splatscore.model.wording import some
from splatscore.results.analysis import Comparison, Comparisons
from splatscore.stats.columns import PerMetric, column_label, is_cost, listed, per_metric
from splatscore.stats.paired import compare_methods, compare_with_best
from splatscore.stats.resampling import IntervalRule
from splatscore.stats.run_scores import RunScores, grouped

Sides = Mapping[str, Sequence[RunScores]]
"""Each side's runs by its name, with the baseline first."""


def compare(sources: Mapping[str, Any], metrics: Sequence[str] | None = None) -> Comparisons:
    """Compare methods, given by name with the baseline first. Other commands use it, with the default interval."""
    reader = ScoreReader({"metrics": metrics})
    return compare_sides({name: reader.read(source) for name, source in sources.items()}, reader, IntervalRule())


def compare_sides(
    sides: Sides,
    reader: ScoreReader,
    rule: IntervalRule,
    *,
    gate: bool = False,
    margin: PerMetric = None,
    last_step: bool = False,
) -> Comparisons:
    """Check that the sides are comparable, and compare each with the first."""
    findings, methods = reader.findings, on_same_scenes(sides)
    if not last_step:
        methods = at_shared_step(methods, findings, required=True)
    methods = with_matching_view_names(methods)
    directions = choose_metrics(methods, reader.metrics, findings, gate=gate)
    margins = per_metric(margin, list(directions), "margin")
    check_comparable(methods, list(directions), findings)
    held_out = checks.check_held_out(methods, directions, findings)
    checks.note_unlike_runs(methods, findings)
    checks.note_sample_size(methods, findings)

    baseline, *others = methods
    untested = [
        (metric, name)
        for metric in directions
        for name in others
        if mixes_lpips_forms([methods[baseline], methods[name]], metric)
    ]
    comparisons = compare_methods(
        methods[baseline], {name: methods[name] for name in others}, directions, rule, untested
    )
    findings += _note_comparisons(comparisons)
    described = [checks.describe_method(name, method, directions) for name, method in methods.items()]
    metric, sign = next(iter(directions.items()))
    means = {method.name: sign * method.mean[metric] for method in described}
    can_rank = not (any(map(math.isnan, means.values())) or mixes_lpips_forms(methods.values(), metric))
    best = max(means, key=means.__getitem__) if can_rank else ""
    answer = Comparisons(
        baseline=baseline,
        methods=described,
        directions=directions,
        held_out=held_out,
        interval=rule.kind,
        confidence=rule.confidence,
        resamples=rule.resamples,
        seed=rule.seed,
        comparisons=comparisons,
        gate=apply_gate(comparisons, list(directions), margins) if gate else None,
        best=best,
        against_best=compare_with_best(methods, best, metric, sign, rule.confidence) if best and others[1:] else [],
        findings=checks.distinct(findings),
        inputs=reader.inputs,
    )
    return replace(answer, summary=summary_sentence(answer))


def read_sides(
    reader: ScoreReader, sides: Sequence[Any], names: str | Sequence[str] | None, baseline: str | None
) -> Sides:
    """Read and name the sides. A table gives one for each of its methods, or for the names that follow it."""
    proposed: list[str] = []
    sources: list[Any] = []
    runs: list[list[RunScores]] = []
    waiting = list(sides)
    while waiting:
        name, source = split_name(waiting.pop(0))
        own = reader.read(source)
        methods = grouped(own, lambda run: run.method)
        if is_table(source) and len(methods) > 1:
            chosen = []
            while waiting and isinstance(waiting[0], str) and (waiting[0] in methods or _is_bare_name(waiting[0])):
                chosen.append(method_named(waiting.pop(0), methods))
            # One name alone is the baseline for all the others.
            with_all = not chosen or (len(chosen) == 1 and not runs and not waiting)
            chosen = list(dict.fromkeys([*chosen, *methods] if with_all else chosen))
            proposed += chosen
            sources += [None] * len(chosen)
            runs += [methods[method] for method in chosen]
        else:
            names_itself = len(methods) == 1 and (len(own) == 1 or is_table(source))
            proposed.append(name or (own[0].method if names_itself else ""))
            sources.append(source)
            runs.append(own)
    if len(runs) < 2:
        raise InputError(
            "There is nothing to compare with. Give a baseline and a candidate, or a table of several methods."
        )
    given = listed(names or ())
    if given and (len(given) != len(runs) or len(set(given)) < len(given)):
        raise InputError(f"There are {len(runs)} sides. Give as many different names, and not {', '.join(given)}.")
    by_name = dict(zip(given or distinct_names(proposed, sources), runs, strict=True))
    first = method_named(baseline, by_name) if baseline else next(iter(by_name))
    return {first: by_name[first]} | by_name


def _is_bare_name(text: str) -> bool:
    return not (Path(text).exists() or {*text} & {*"/\\*=,"} or text.lower().endswith((".json", ".csv", ".md")))


def method_named(name: str, known: Iterable[str]) -> str:
    """Find a method by its name, in any letter case."""
    methods = list(known)
    if matches := [method for method in methods if method.casefold() == name.casefold()]:
        return name if name in matches else matches[0]
    raise unknown_name("method", name, methods)


def _note_comparisons(comparisons: Sequence[Comparison]) -> list[Finding]:
    findings: list[Finding] = []
    for item in comparisons:
        subject = f"{item.candidate}, {column_label(item.metric)}"
        lone = {f"{view.scene}/{view.name}".lstrip("/"): view.delta for view in item.views if math.isinf(view.delta)}
        if lone := lone or {scene.name: scene.mean for scene in item.scenes if math.isinf(scene.mean)}:
            named = some(f"{name or 'the scene'} ({'win' if delta > 0 else 'loss'})" for name, delta in lone.items())
            message = f"{subject}: only one side is infinite on {named}. The mean leaves these out."
            findings.append(Finding("infinite-score", "warning", message, {"views": list(lone)}))
        if not item.comparable:
            message = (
                f"{subject}: there is no verdict, because the form of LPIPS is known on only one side. "
                "Its network and its input range change the score by more than most methods do."
            )
            findings.append(Finding("unknown-lpips-form", "warning", message, fix=STATE_LPIPS_FORM))
        elif math.isnan(item.p_value) and item.mean != 0:
            checks.note_no_interval(findings, "no difference can be shown")
    if unpaired := [(item, name) for item in comparisons for scene in item.scenes for name in scene.unpaired]:
        views = some(dict.fromkeys(name for _, name in unpaired))
        scores = some(dict.fromkeys(column_label(item.metric) for item, _ in unpaired))
        message = f"Not every run has {scores} on {views}, so those views are left out of that comparison."
        findings.append(Finding("unpaired-views", "warning", message))
    for name, own in grouped(comparisons, lambda item: item.candidate).items():
        gains = {item.metric for item in own if item.verdict == "better" and not is_cost(item.metric)}
        if gains and all(metric.endswith("ssim") for metric in gains):
            message = (
                f"{name} gains in SSIM alone. Trainers optimise SSIM in their loss, "
                "so this is weak evidence of better images."
            )
            findings.append(Finding("ssim-only", "info", message))
    return findings
