"""Scores by part and by number of training views."""

from splatscore.metrics.registry import known_metrics, label_of, region_of
from splatscore.model.wording import counted
from splatscore.reporting.answers.regions import in_region, present_in, region_cells
from splatscore.reporting.blocks import Block, Table
from splatscore.reporting.page.parts import Chapter, Section, make_chapter
from splatscore.results.breakdown import Breakdown
from splatscore.stats.columns import MAIN_GEOMETRY_SCORES


def breakdown_blocks(breakdown: Breakdown) -> list[Block]:
    """One table by number of training views, and one by component."""
    rows = breakdown.rows
    scores = dict.fromkeys(score for row in rows for score in row.mean)
    regions = [region for region in dict.fromkeys(map(region_of, scores)) if region]
    labels = [[row.name, "?" if row.training_views is None else str(row.training_views)] for row in rows]
    names = present_in([*known_metrics("image"), *MAIN_GEOMETRY_SCORES], scores, [""])
    cells = [
        [*label, str(row.runs), *region_cells(row.mean, "", names)] for label, row in zip(labels, rows, strict=True)
    ]
    columns = ["Method", "Training views"]
    blocks: list[Block] = [Table([*columns, "Runs", *map(label_of, names)], cells, "By number of training views")]
    if regions:
        names = present_in([*known_metrics("image"), *MAIN_GEOMETRY_SCORES], scores, regions)
        cells = [
            [region, *label, *region_cells(row.mean, region, names)]
            for region in regions
            for label, row in zip(labels, rows, strict=True)
        ]
        blocks.append(Table(["Component", *columns, *map(label_of, names)], cells, "By component", (0, 1)))
    return blocks


def breakdown_rows(breakdown: Breakdown) -> list[list[object]]:
    """Every score with all its digits, a row for each method, number of training views and region."""
    scores = dict.fromkeys(score for row in breakdown.rows for score in row.mean)
    names = list(dict.fromkeys(score.removeprefix(f"{region_of(score)}/") for score in scores))
    rows: list[list[object]] = [
        [row.name, row.training_views, row.runs, region, *(row.mean.get(in_region(region, name)) for name in names)]
        for row in breakdown.rows
        for region in dict.fromkeys(map(region_of, row.mean))
    ]
    return [["method", "training_views", "runs", "region", *names], *rows]


def breakdown_chapter(answer: Breakdown) -> Chapter:
    methods, runs = {row.name for row in answer.rows}, sum(row.runs for row in answer.rows)
    headline = (
        f"{counted(runs, 'run')} of {counted(len(methods), 'method')}, by component and number of training views."
    )
    return make_chapter(
        answer, title="Breakdown", headline=headline, sections=[Section("Tables", breakdown_blocks(answer))]
    )
