"""A check of a dataset's split: its tables, and where the cameras of each split stand."""

import math
from pathlib import PurePath

import numpy as np

from splatscore.metrics.registry import format_score
from splatscore.model.wording import counted
from splatscore.reporting.blocks import Block, Table
from splatscore.reporting.page.charts import Plot, Point, Series, principal_plane
from splatscore.reporting.page.parts import Chapter, Charts, Section, make_chapter
from splatscore.reporting.table_text import blank_if_missing
from splatscore.reporting.wording import heading, number
from splatscore.results.analysis import SplitCheck
from splatscore.stats.columns import column_label
from splatscore.stats.run_scores import grouped

_SHOWN = 5


def split_blocks(answer: SplitCheck) -> list[Block]:
    blocks: list[Block] = ["Views: " + ", ".join(f"{count} {name}" for name, count in answer.counts.items()) + "."]
    overlaps = [
        [" and ".join(splits), kind, str(len(alike)), " and ".join(alike[0].views)]
        for (splits, kind), alike in grouped(answer.overlaps, lambda overlap: (overlap.splits, overlap.kind)).items()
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


def split_chapter(answer: SplitCheck) -> Chapter:
    overlap = (
        f"The splits overlap in {counted(len(answer.overlaps), 'place')}."
        if answer.overlaps
        else "The splits share no view."
    )
    if answer.gaps:
        overlap += (
            f" The median test view is {answer.median_angle:.1f}° and {answer.median_distance:.3g} units "
            "from its nearest training view."
        )
    plots = [_layout(answer)] if answer.cameras else []
    if trend := answer.trend:
        points = [
            Point(gap.distance, gap.score, f"{gap.name}: {number(trend.metric, gap.score)}") for gap in answer.gaps
        ]
        series = [Series("", points, "dots", 1)]
        plots.append(Plot(title=heading(trend.metric), series=series, x_label="Distance to the nearest training view"))
    elif answer.gaps:
        points = [Point(gap.distance, gap.angle, f"{gap.name}, nearest to {gap.nearest}") for gap in answer.gaps]
        title = "Each test view's angle to its nearest training view, in degrees"
        plots.append(
            Plot(title=title, series=[Series("", points, "dots", 1)], x_label="Distance to that view", zero=True)
        )
    return make_chapter(
        answer,
        title=f"Split of {PurePath(answer.dataset).name}",
        headline=overlap,
        sections=[Section("Cameras", [Charts(plots)]), Section("Tables", split_blocks(answer))],
    )


def _layout(answer: SplitCheck) -> Plot:
    positions = np.array([camera.position for camera in answer.cameras])
    centre, plane = principal_plane(positions)
    places = (positions - centre) @ plane
    ahead = places + 0.12 * answer.radius * np.array([camera.direction for camera in answer.cameras]) @ plane
    series = []
    for colour, split in enumerate(
        sorted({camera.split for camera in answer.cameras}, key=lambda s: (s != "train", s))
    ):
        own = [index for index, camera in enumerate(answer.cameras) if camera.split == split]
        points = [Point(places[index, 0], places[index, 1], answer.cameras[index].name) for index in own]
        strokes = [Point(*end[index].tolist()) for index in own for end in (places, ahead)]
        series.append(Series("", strokes, "segments", colour))
        series.append(Series(f"{split} ({len(own)})", points, "rings" if split == "train" else "dots", colour))
    caption = "The cameras are projected on the plane in which they spread most. Strokes show where they look."
    return Plot(title="Camera layout", series=series, caption=caption, square=True)
