"""A check of a dataset's split as tables."""

import math
from collections import Counter

from splatscore.metrics.registry import format_score
from splatscore.reporting.blocks import Block, Table
from splatscore.reporting.table_text import blank_if_missing
from splatscore.results.analysis import SplitCheck
from splatscore.stats.columns import column_label

_SHOWN = 5


def split_blocks(answer: SplitCheck) -> list[Block]:
    blocks: list[Block] = ["Views: " + ", ".join(f"{count} {name}" for name, count in answer.counts.items()) + "."]
    counts = Counter((overlap.splits, overlap.kind) for overlap in answer.overlaps)
    examples = {(overlap.splits, overlap.kind): overlap.views for overlap in reversed(answer.overlaps)}
    overlaps = [
        [" and ".join(key[0]), key[1], str(count), " and ".join(examples[key])] for key, count in counts.items()
    ]
    blocks.append(
        Table(["Splits", "Same", "Views", "Such as"], overlaps, title="Overlap", text_columns=(0, 1, 3))
        if overlaps
        else "No overlap between the splits was found."
    )
    if answer.gaps:
        blocks += [_gaps_table(answer), f"The cameras stand {answer.radius:.4g} from their centre (root mean square)."]
    if (trend := answer.trend) and trend.bands:
        rows = [
            [band.name, str(band.views), f"{band.distance:.4g}", format_score(trend.metric, band.score)]
            for band in trend.bands
        ]
        by_distance, by_angle = (
            "n/a" if math.isnan(value) else f"{value:+.2f}"
            for value in (trend.distance_correlation, trend.angle_correlation)
        )
        blocks += [
            Table(["Third", "Views", "Distance", column_label(trend.metric)], rows, title="Score against gap"),
            f"Rank correlation of {column_label(trend.metric)}: {by_distance} with distance, {by_angle} with angle.",
        ]
    if harder := answer.harder:
        blocks.append(
            f"Wrote {len(harder.test)} test views to {harder.test_file}, "
            f"with a median gap of {harder.median_distance:.4g} "
            f"and {harder.median_angle:.1f}°. Retrain on the {len(harder.train)} in {harder.train_file}, "
            f"then score with: splatscore eval MODEL DATASET --split {harder.test_file}"
        )
    return blocks


def split_rows(answer: SplitCheck) -> list[list[object]]:
    scored = [answer.trend.metric] if answer.trend else []
    rows = [[gap.name, gap.nearest, gap.distance, gap.angle, *(gap.score for _ in scored)] for gap in answer.gaps]
    return blank_if_missing([["view", "nearest", "distance", "angle", *scored], *rows])


def _gaps_table(answer: SplitCheck) -> Table:
    scored = [answer.trend.metric] if answer.trend else []
    gaps = sorted(answer.gaps, key=lambda gap: gap.distance)
    title = "Gap to the nearest training view"
    if len(gaps) > 2 * _SHOWN:
        title = f"The {_SHOWN} smallest gaps and the {_SHOWN} largest"
        gaps = gaps[:_SHOWN] + gaps[-_SHOWN:]
    rows = [
        [
            gap.name,
            gap.nearest,
            f"{gap.distance:.4g}",
            f"{gap.angle:.1f}°",
            *(format_score(m, gap.score) for m in scored),
        ]
        for gap in gaps
    ]
    median = [f"Median of {len(answer.gaps)}", "", f"{answer.median_distance:.4g}", f"{answer.median_angle:.1f}°"]
    columns = ["Test view", "Nearest", "Distance", "Angle", *map(column_label, scored)]
    return Table(columns, [*rows, [*median, *("" for _ in scored)]], title=title, text_columns=(0, 1))
