"""One result, or comparable results side by side."""

import math
from collections.abc import Sequence
from dataclasses import replace

from splatscore.model.finding import Finding
from splatscore.model.measures import label_of, region_of
from splatscore.protocol.axes import AXES
from splatscore.protocol.values import format_value
from splatscore.reporting.blocks import Table
from splatscore.reporting.methods import methods_paragraph
from splatscore.reporting.page.chapters.comparison import comparison_chapter
from splatscore.reporting.page.charts import ChartRow, Plot, Point, RowChart, Series
from splatscore.reporting.page.parts import (
    Cell,
    Chapter,
    Charts,
    Folded,
    Part,
    Passage,
    Section,
    Tile,
    ViewTable,
    chapter_of,
)
from splatscore.reporting.recorded import recorded_blocks, size_blocks
from splatscore.reporting.regions import breakdown_blocks, region_blocks
from splatscore.reporting.scores import worst_first
from splatscore.reporting.wording import counted, heading, higher_is_better, joined, number, unit_of, views_of
from splatscore.results.analysis import Comparisons
from splatscore.results.answer import plain
from splatscore.results.breakdown import Breakdown
from splatscore.results.result import Result

_MOST_LEADING = 6
_LEADING = ("psnr", "ssim", "lpips", "depth_rmse", "normal_rmse", "ms_ssim", "flip", "mse", "mae")


def leading_scores(results: Sequence[Result]) -> list[str]:
    """The whole-image scores that get a tile, a plot and a column."""
    scores = dict.fromkeys(score for result in results for score in result.mean)
    return ([score for score in scores if score in _LEADING] or list(scores))[:_MOST_LEADING]


def results_chapter(results: Sequence[Result], comparison: Comparisons | None, pictures: Sequence[Part]) -> Chapter:
    first, scores = results[0], leading_scores(results)
    views = views_of(len(first.views), first.split)
    plots: list[Part] = [Charts([_trajectory(results, score) for score in scores])] if first.views[1:] else []
    shown = Section("Pictures", pictures)
    sections = [
        Section("Views", [*plots, _view_table(results, scores)]),
        Section("In detail", _further_tables(results)),
        Section("Methods", [Passage(methods_paragraph(*results, comparison=comparison)), _record(results)]),
    ]
    if comparison:
        chapter = comparison_chapter(comparison, pictures)
    elif len(results) > 1:
        means = joined(f"{result.name} {_means(result, scores[:1])}" for result in results if scores[0] in result.mean)
        table = _score_table("", scores, results)
        chapter = Chapter(title="", headline=f"Over {views}: {means}.", sections=[shown, Section("Scores", [table])])
    else:
        headline = f"{first.name} scores {_means(first, scores[:3])} over {views}."
        chapter = Chapter(
            title="", headline=headline, tiles=[_tile(first, score) for score in scores], sections=[shown]
        )
    own_codes = {finding.code for result in results for finding in result.findings}
    names_by_signature: dict[str, list[str]] = {}
    for result in results:
        names_by_signature.setdefault(result.signature, []).append(result.name)
    return replace(
        chapter,
        title=joined(result.name for result in results),
        sections=[section for section in [*chapter.sections, *sections] if section.parts],
        # A comparison repeats its results' warnings.
        findings=[*_findings(results), *(item for item in chapter.findings if item[1].code not in own_codes)],
        signatures=[
            (joined(names) if len(names_by_signature) > 1 else "", signature)
            for signature, names in names_by_signature.items()
        ],
    )


def breakdown_chapter(answer: Breakdown) -> Chapter:
    methods, runs = {row.name for row in answer.rows}, sum(row.runs for row in answer.rows)
    headline = (
        f"{counted(runs, 'run')} of {counted(len(methods), 'method')}, by component and number of training views."
    )
    return chapter_of(
        answer, title="Breakdown", headline=headline, sections=[Section("Tables", breakdown_blocks(answer))]
    )


def _means(result: Result, scores: Sequence[str]) -> str:
    return joined(f"{number(score, result.mean[score], unit=True)} {label_of(score)}" for score in scores)


def _tile(result: Result, score: str) -> Tile:
    values = [view.scores[score] for view in result.views if score in view.scores]
    note = f"views from {number(score, min(values))} to {number(score, max(values))}" if len(values) > 1 else ""
    return Tile(heading(score), number(score, result.mean[score]), unit_of(score), note)


def _findings(results: Sequence[Result]) -> list[tuple[str, Finding]]:
    """A finding that several results share is given once."""
    grouped: dict[tuple[str, str], tuple[list[str], Finding]] = {}
    for result in results:
        for finding in result.findings:
            grouped.setdefault((finding.code, finding.message), ([], finding))[0].append(result.name)
    return [(joined(names) if len(results) > 1 else "", finding) for names, finding in grouped.values()]


def _trajectory(results: Sequence[Result], score: str) -> Plot:
    places = {view.name: place for place, view in enumerate(results[0].views, 1)}
    series = []
    for colour, result in enumerate(results):
        values = sorted(
            (places[view.name], view.scores[score], view.name) for view in result.views if score in view.scores
        )
        points = [Point(place, value, f"{name}: {number(score, value, unit=True)}") for place, value, name in values]
        series.append(Series(result.name, points, colour=colour))
    hidden = sum(len(line.points) - len(line.drawn) for line in series)
    caption = f"Not drawn: {counted(hidden, 'infinite score')}." if hidden else ""
    return Plot(title=heading(score), series=series, x_label="View, in capture order", caption=caption)


def _view_table(results: Sequence[Result], scores: Sequence[str]) -> ViewTable:
    by_name = [{view.name: view.scores for view in result.views} for result in results]
    order = dict.fromkeys([*(view.name for view in worst_first(results[0])), *by_name[0]])

    def cells(name: str, score: str) -> list[Cell]:
        values = [views[name].get(score, math.nan) for views in by_name]
        gains = [(value - values[0]) * (1 if higher_is_better(score) else -1) for value in values]
        return [
            Cell(number(score, value), plain(round(value, 9)), "better" if gain > 0 else "worse" if gain < 0 else "")
            for value, gain in zip(values, gains, strict=True)
        ]

    names = [result.name for result in results]
    groups = [(heading(score), names) for score in scores] if names[1:] else [("", list(map(label_of, scores)))]
    rows = [(name, [cell for score in scores for cell in cells(name, score)]) for name in order]
    key = f"Blue is better than {names[0]} on that view, and orange is worse." * (len(names) > 1)
    return ViewTable(groups, rows, higher_is_better(scores[0]), f"Worst first; click a heading to sort. {key}")


def _score_table(title: str, scores: Sequence[str], results: Sequence[Result]) -> Table:
    rows = [[result.name, *(number(score, result.mean.get(score, math.nan)) for score in scores)] for result in results]
    return Table(["", *map(heading, scores)], rows, title)


def _further_tables(results: Sequence[Result]) -> list[Part]:
    corrected = [score for score in results[0].mean if score.startswith("cc/") and not region_of(score)]
    parts: list[Part] = [_score_table("After colour correction", corrected, results)] if corrected else []
    regions = [region for region in results[0].details.get("regions", {}) if f"{region}/psnr" in results[0].mean]
    if regions:
        parts.append(Charts([_region_ladder(regions, results)]))
    for result in results:
        blocks = [*region_blocks(result), *recorded_blocks(result), *size_blocks(result)]
        parts += [Folded(f"Tables of {result.name}", blocks)] if blocks and results[1:] else blocks
    return parts


def _region_ladder(regions: Sequence[str], results: Sequence[Result]) -> RowChart:
    """How far each region falls below the whole image, or rises above it."""
    rungs = []
    for region in ["", *regions]:
        for colour, result in enumerate(results):
            whole, own = (result.mean.get(score, math.nan) for score in ("psnr", f"{region}/psnr".lstrip("/")))
            name = (region or "Whole image") + f" · {result.name}" * (len(results) > 1)
            rungs.append(ChartRow(name, whole, own, number("psnr", own), own, colour, strong=not region))
    caption = "Each line runs from the whole image's score to the region's. It is not an interval."
    return RowChart(title=f"{heading('psnr')} by region", rows=rungs, caption=caption, zero=False)


def _record(results: Sequence[Result]) -> Folded:
    """Hashes and versions, but no paths: a page that is passed on should not tell where its author keeps things."""
    settings = [
        [axis, *(format_value(result.protocol.get(axis, "")) for result in results), field.metadata["meaning"]]
        for axis, field in AXES.items()
    ]
    facts = {
        "Prediction's hash": [result.inputs.get("prediction", {}).get("hash") for result in results],
        "Truth's hash": [result.truth_hash for result in results],
        "Trainer": [result.inputs.get("prediction", {}).get("trainer") for result in results],
        "Iteration": [result.inputs.get("prediction", {}).get("iteration") for result in results],
        "Splats": [result.inputs.get("prediction", {}).get("splats") for result in results],
        "Device": [result.provenance.get("device") for result in results],
        "Version": [result.provenance.get("versions", {}).get("splatscore") for result in results],
    }
    known = [[fact, *(str(value or "") for value in values)] for fact, values in facts.items() if any(values)]
    names, everywhere = [result.name for result in results], range(len(results) + 2)
    return Folded(
        "Every axis of the protocol, and what was read",
        [
            Table(["", *names], known, text_columns=everywhere),
            Table(["Axis", *names, ""], settings, text_columns=everywhere),
        ],
    )
