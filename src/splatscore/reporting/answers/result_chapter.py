"""The chapter of one result, or of comparable results side by side."""

import math
from collections.abc import Sequence
from dataclasses import replace

from splatscore.metrics.means import by_scene
from splatscore.metrics.registry import VARIANTS, learn_metrics
from splatscore.model.finding import Finding
from splatscore.model.wording import counted, joined
from splatscore.protocol.axes import AXES
from splatscore.protocol.values import format_value
from splatscore.reporting.answers.comparison import comparison_chapter
from splatscore.reporting.answers.methods import methods_paragraph
from splatscore.reporting.answers.result_details import detail_blocks
from splatscore.reporting.answers.view_scores import leading_scores, view_parts
from splatscore.reporting.blocks import Table
from splatscore.reporting.page.charts import ChartRow, RowChart
from splatscore.reporting.page.parts import Chapter, Charts, Folded, Part, Passage, Section, Tile
from splatscore.reporting.table_text import decision_label
from splatscore.reporting.wording import UNKNOWN_HELD_OUT, heading, label, number, unit_of, views_of
from splatscore.results.analysis import Comparisons
from splatscore.results.result import Result
from splatscore.stats.run_scores import grouped

_HELD_OUT = {
    True: "Yes, these views were kept out of training",
    False: "No, the model was trained on some or all of these views",
    None: "Unknown, because nothing shows it",
}


def results_chapter(
    results: Sequence[Result], comparison: Comparisons | None, shown_views: Sequence[str] = ()
) -> Chapter:
    """The chapter has no images yet. `shown_views` are the views whose images will be added."""
    for result in results:
        learn_metrics(result.metrics)
    # A comparison repeats the findings of its results.
    own_codes = {finding.code for result in results for finding in result.findings}
    if comparison:
        findings = [finding for finding in comparison.findings if finding.code not in own_codes]
        chapter = comparison_chapter(replace(comparison, findings=findings), results[0].details.get("times"))
    else:
        chapter = _scores_chapter(results)
    sections = [
        *chapter.sections,
        Section("Views", view_parts(results, shown_views)),
        Section("In detail", _further_tables(results)),
        Section("Decisions", [_decisions(results)]),
        Section("Methods", [Passage(methods_paragraph(*results, comparison=comparison)), _record(results)]),
    ]
    by_signature = grouped(results, lambda result: result.signature)
    return replace(
        chapter,
        title=joined(result.name for result in results),
        sections=[section for section in sections if section.parts],
        caveats=[*chapter.caveats, *_assumptions(results)],
        findings=[*_findings(results), *chapter.findings],
        signatures=[
            (joined(result.name for result in alike) if len(by_signature) > 1 else "", signature)
            for signature, alike in by_signature.items()
        ],
    )


def _scores_chapter(results: Sequence[Result]) -> Chapter:
    """Start the chapter of results that were not tested against each other."""
    first, scores = results[0], leading_scores(results)
    views = views_of(len(first.views), first.split)
    if first.protocol.get("mean_over") == "scenes":
        views += f" of {counted(len(by_scene(first.views)), 'scene')}"
    held_out = {result.held_out for result in results}
    views += ", not held out of training" if held_out == {False} and len(results) == 1 else ""
    caveats = [UNKNOWN_HELD_OUT] if None in held_out else []
    if len(results) > 1:
        means = joined(f"{result.name} {_means(result, leading_scores([result])[:1])}" for result in results)
        section = Section("Scores", [_score_table("", scores, results)])
        return Chapter(title="", headline=f"Over {views}: {means}.", caveats=caveats, sections=[section])
    raw = [score for score in scores if not score.startswith("fit/")] or scores
    headline = f"{first.name} scores {_means(first, raw[:3])} over {views}."
    if (fitted := f"fit/{raw[0]}") in scores:
        headline += f" With fitted cameras, its {label(raw[0])} is {number(fitted, first.mean[fitted], unit=True)}."
    tiles = [_tile(first, score) for score in scores]
    return Chapter(title="", headline=headline, tiles=tiles, caveats=caveats, sections=[])


def _means(result: Result, scores: Sequence[str]) -> str:
    return joined(f"{number(score, result.mean[score], unit=True)} {label(score)}" for score in scores)


def _tile(result: Result, score: str) -> Tile:
    values = [view.scores[score] for view in result.views if score in view.scores]
    note = f"views from {number(score, min(values))} to {number(score, max(values))}" if len(values) > 1 else ""
    return Tile(heading(score), number(score, result.mean[score]), unit_of(score), note)


def _findings(results: Sequence[Result]) -> list[tuple[str, Finding]]:
    """List each finding once, with the names of all the results that have it."""
    found: dict[tuple[str, str], tuple[list[str], Finding]] = {}
    for result in results:
        for finding in result.findings:
            found.setdefault((finding.code, finding.message), ([], finding))[0].append(result.name)
    return [(joined(names) if len(results) > 1 else "", finding) for names, finding in found.values()]


def _decision_text(result: Result, name: str) -> str:
    decision = result.decisions.get(name)
    return (decision.text or f"{decision.value} (source: {decision.source})") if decision else ""


def _assumptions(results: Sequence[Result]) -> list[str]:
    """State each decision that had no evidence, once, as the first result with it words it."""
    assumed: dict[str, list[Result]] = {}
    for result in results:
        for name, decision in result.decisions.items():
            if decision.source == "assumed":
                assumed.setdefault(name, []).append(result)
    return [
        f"{decision_label(name)}{f' of {first.name}' if len(results) > 1 else ''}: {_decision_text(first, name)}."
        + (f" It is also assumed for {joined(other.name for other in others)}." if others else "")
        for name, (first, *others) in assumed.items()
    ]


def _decisions(results: Sequence[Result]) -> Table:
    """List what was decided before scoring. Results with the same decision share a row."""
    texts = {"Held out": [_HELD_OUT[result.held_out] for result in results]}
    for name in dict.fromkeys(name for result in results for name in result.decisions):
        texts[decision_label(name)] = [_decision_text(result, name) for result in results]
    rows = []
    for title, own in texts.items():
        for text in dict.fromkeys(filter(None, own)):
            names = [result.name for result, theirs in zip(results, own, strict=True) if theirs == text]
            whose = ["all" if len(names) == len(results) else joined(names)] if len(results) > 1 else []
            rows.append([title, text, *whose])
    columns = ["Decision", "Value and evidence", *(["Results"] if len(results) > 1 else [])]
    return Table(columns, rows, text_columns=range(3))


def _score_table(title: str, scores: Sequence[str], results: Sequence[Result]) -> Table:
    rows = [[result.name, *(number(score, result.mean.get(score, math.nan)) for score in scores)] for result in results]
    return Table(["", *map(heading, scores)], rows, title)


def _further_tables(results: Sequence[Result]) -> list[Part]:
    parts: list[Part] = []
    scores = dict.fromkeys(score for result in results for score in result.mean)
    for variant, title in zip(VARIANTS, ("With colour correction", "With fitted cameras"), strict=True):
        raw = [name for score in scores if score == f"{variant}/{(name := score.rpartition('/')[2])}"]
        if paired := [each for score in raw for each in (score, f"{variant}/{score}") if each in scores]:
            parts.append(_score_table(title, paired, results))
    regions = [region for region in results[0].details.get("regions", {}) if f"{region}/psnr" in results[0].mean]
    if regions:
        parts.append(Charts([_region_chart(regions, results)]))
    for result in results:
        blocks = detail_blocks(result)
        parts += [Folded(f"Tables of {result.name}", blocks)] if blocks and len(results) > 1 else blocks
    return parts


def _region_chart(regions: Sequence[str], results: Sequence[Result]) -> RowChart:
    """Show how far each region's PSNR is below or above that of the whole image."""
    rows = []
    for region in ["", *regions]:
        for colour, result in enumerate(results):
            whole, own = (result.mean.get(score, math.nan) for score in ("psnr", f"{region}/psnr".lstrip("/")))
            name = (region or "Whole image") + (f" · {result.name}" if len(results) > 1 else "")
            rows.append(ChartRow(name, whole, own, number("psnr", own), own, colour, strong=not region))
    caption = "Each line runs from the whole image's score to the region's. It is not an interval."
    return RowChart(title=f"{heading('psnr')} by region", rows=rows, caption=caption, zero=False)


def _record(results: Sequence[Result]) -> Folded:
    """List the hashes, versions and protocol. Paths are left out, because the page may be passed on."""
    settings = [
        [axis, *(format_value(result.protocol.get(axis, "")) for result in results), field.metadata["meaning"]]
        for axis, field in AXES.items()
    ]
    predictions = [result.inputs.get("prediction", {}) for result in results]
    facts: dict[str, Sequence[object]] = {
        "Hash of the prediction": [prediction.get("hash") for prediction in predictions],
        "Hash of the ground truth": [result.truth_hash for result in results],
        "Trainer": [prediction.get("trainer") for prediction in predictions],
        "Iteration": [prediction.get("iteration") for prediction in predictions],
        "Splats": [prediction.get("splats") for prediction in predictions],
        "Device": [result.provenance.get("device") for result in results],
        "Version": [result.provenance.get("versions", {}).get("splatscore") for result in results],
    }
    known = [[fact, *(str(value or "") for value in values)] for fact, values in facts.items() if any(values)]
    names, all_columns = [result.name for result in results], range(len(results) + 2)
    return Folded(
        "Every axis of the protocol, and what was read",
        [
            Table(["", *names], known, text_columns=all_columns),
            Table(["Axis", *names, "Meaning"], settings, text_columns=all_columns),
        ],
    )
