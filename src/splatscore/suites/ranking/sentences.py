"""Write the sentences of a results table: how it was scored, and which differences are significant."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from splatscore.analysis.compare import compare
from splatscore.metrics.means import by_scene
from splatscore.metrics.registry import label_of
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.model.wording import counted, joined, some
from splatscore.protocol.axes import axes_of
from splatscore.reporting.answers.table import paper_number
from splatscore.reporting.wording import unit_of
from splatscore.results.analysis import Comparison, Comparisons
from splatscore.stats.run_scores import ByScene, RunScores, grouped, runs_of
from splatscore.suites.ranking.comparability import lpips_form
from splatscore.suites.ranking.quoted import Quote
from splatscore.suites.ranking.rows import DatasetRows

_BASELINES = {"baseline", "base", "vanilla", "3dgs", "inria"}
_SSIM_BORDERS = {"zero": "zero padding", "valid": "no padding"}


def protocol_sentences(tables: Sequence[DatasetRows]) -> str:
    runs = [run for table in tables for run in table.dataset.all_runs]
    presets = list(dict.fromkeys(run.preset for run in runs if run.preset))
    if not presets:
        return "The scores were imported, and their protocol is not known." if runs else ""
    shown = {score for table in tables for score in table.metrics}
    text = f"Protocol: {joined(presets)}"
    quotes = [quote for table in tables for quote in table.quotes if quote.protocol]
    if any(presets == [quote.protocol] for quote in quotes):
        text += ", as in the quoted scores"
    elif alike := [quote.protocol for quote in quotes if all(_has_same_metrics(quote, run) for run in runs)]:
        text += f", with the metrics of {alike[0]} as in the quoted scores"
    borders = {
        _SSIM_BORDERS.get(run.protocol["ssim_border"], "mirror padding")
        for run in runs
        if "ssim_border" in run.protocol
    }
    forms = {lpips_form(run.protocol) for run in runs if "lpips_net" in run.protocol}
    recipes = {run.facts["fuse"] for run in runs if "fuse" in run.facts}
    details = [
        *([f"SSIM with {min(borders)}"] if "ssim" in shown and len(borders) == 1 else []),
        *([f"LPIPS with {min(forms)}"] if "lpips" in shown and len(forms) == 1 else []),
        *([f"meshes fused by the recipe {joined(sorted(recipes))}"] if recipes else []),
    ]
    weighted = [table.dataset.name for table in tables if table.dataset.is_mean_over_views]
    where = f" on {joined(weighted)}" if len(weighted) < len(tables) else ""
    mean = f" The mean{where} is over all images." if weighted else ""
    return text + (f" ({'; '.join(details)})." if details else ".") + mean


def _has_same_metrics(quote: Quote, run: RunScores) -> bool:
    return bool(quote.axes) and all(run.protocol.get(axis) == quote.axes.get(axis) for axis in axes_of("metric"))


def significance(
    tables: Sequence[DatasetRows], baseline: str | None, findings: list[Finding]
) -> tuple[str, list[Comparisons]]:
    """Compare the methods over the scenes of all datasets that have the same scores. Quoted rows take no part."""
    sentences, comparisons = [], []
    for alike in grouped(tables, lambda table: ",".join(table.metrics)).values():
        methods = list(dict.fromkeys(method for table in alike for method in table.dataset.runs))
        if len(methods) < 2:
            continue
        reference = baseline or default_baseline([m for m in methods if any(m in t.testable for t in alike)] or methods)
        usable = [table for table in alike if reference in table.testable and len(table.testable) > 1]
        runs = _runs_on_all(usable, [reference, *methods])
        if len(runs) < 2:
            sentences.append(f"No difference was tested, as no method is comparable with {reference} on all scenes.")
            continue
        every = runs_of(*runs.values())
        metrics = [score for score in alike[0].metrics if all(score in run.mean for run in every)]
        try:
            comparison = compare(runs, metrics)
        except InputError as error:
            sentences.append("No difference was tested.")
            findings.append(Finding("no-comparison", "warning", f"No difference was tested. {error}"))
            continue
        findings += [finding for finding in comparison.findings if finding.code == "unequal-iterations"]
        untested = [method for method in methods if method not in runs]
        untested += ["the quoted rows"] if any(table.quotes for table in alike) else []
        where = f" of {joined(table.dataset.name for table in usable)}" if len(usable) < len(tables) else ""
        sentences.append(_sentence(comparison, runs, where, untested))
        comparisons.append(comparison)
    return " ".join(sentences), comparisons


def default_baseline(methods: Sequence[str]) -> str:
    named = [method for method in methods if method.casefold() in _BASELINES]
    return next(iter([*named, *(method for method in methods if "our" not in method.casefold()), *methods]))


def _runs_on_all(tables: Sequence[DatasetRows], methods: Sequence[str]) -> dict[str, ByScene]:
    testable = {table.dataset.name: table.testable for table in tables}
    return {
        method: {
            f"{name}/{scene}".strip("/"): [replace(run, method=method, by_step={}) for run in seeds]
            for name, runs in testable.items()
            for scene, seeds in runs[method].items()
        }
        for method in methods
        if tables and all(method in runs for runs in testable.values())
    }


def _sentence(comparison: Comparisons, runs: Mapping[str, ByScene], where: str, untested: Sequence[str]) -> str:
    items, baseline = comparison.comparisons, runs[comparison.baseline]
    scenes = sum(_scene_count(seeds[0]) for seeds in baseline.values())
    has_one_seed = all(len(seeds) == 1 for method in runs.values() for seeds in method.values())
    if all(math.isnan(item.p_value) for item in items):
        return "No difference could be tested: that needs scores for several views, scenes or seeds."
    claims = []
    for method, own in grouped(items, lambda item: item.candidate).items():
        by_verdict = grouped([item for item in own if item.verdict != "inconclusive"], lambda item: item.verdict)
        verdicts = [f"{verdict} in {joined(map(_difference, by_verdict[verdict]))}" for verdict in sorted(by_verdict)]
        claims += [f"{method} is significantly {' and '.join(verdicts)}"] if verdicts else []
    if any(item.verdict == "inconclusive" for item in items):
        claims.append("no other difference is significant" if claims else "no difference is significant")
    codes = {finding.code for finding in comparison.findings}
    units = {item.unit for item in items} - {"none"}
    caveats = [
        f"paired test over {joined(sorted(f'{unit}s' for unit in units))} at the {1 - comparison.confidence:.0%} level"
        + (", with Holm's correction over the methods" if len(runs) > 2 else ""),
        *(["one seed, so training noise is not measured"] if has_one_seed else []),
        *(["too few scenes for a general claim"] if scenes < 3 else []),
        *(["includes training views"] if comparison.held_out is False else []),
        *(["scored by different versions of splatscore"] if "mixed-versions" in codes else []),
        *([f"not tested: {some(untested)}"] if untested else []),
    ]
    noun = "scene" if all(seeds[0].scene for seeds in baseline.values()) else "dataset"
    opening = f"Against {comparison.baseline} on {counted(scenes, noun)}{where}"
    return f"{opening}, {'; '.join(claims)} ({'; '.join(caveats)})."


def _scene_count(run: RunScores) -> int:
    """One run of a feed-forward benchmark holds all the scenes of its index."""
    return len(by_scene(run.views)) if run.holds_many_scenes else 1


def _difference(item: Comparison) -> str:
    size = f"{paper_number(item.metric, abs(item.mean))} {unit_of(item.metric)}".rstrip()
    return f"{label_of(item.metric)} (by {size})"
