"""A profile: what a model costs to render."""

from itertools import pairwise
from typing import Any

import numpy as np

from splatscore.reporting.blocks import Block, Table
from splatscore.reporting.page.charts import ChartRow, HeatMap, Panel, Plot, Point, RowChart, Series
from splatscore.reporting.page.parts import Chapter, Charts, Section, Tile, make_chapter
from splatscore.results.profile import Distribution, Histogram, Profile

_BAR_WIDTH = 30


def profile_blocks(profile: Profile) -> list[Block]:
    made = profile.provenance
    hardware = f"{made['processor']}, threads: {made['threads']}" if made["device"] == "cpu" else made["device"]
    disk = "" if profile.bytes_on_disk is None else f"{profile.bytes_on_disk / 1e6:,.2f} MB on disk, "
    rows = [
        _row("Frame time (ms)", profile.frame_ms, 2),
        _row("Visible splats", profile.visible, 0),
        _row("Sort instances", profile.tile_instances, 0),
        _row("Overdraw in a pixel", profile.overdraw, 1),
    ]
    return [
        f"{profile.name}: {profile.fps:,.1f} FPS at {profile.width}×{profile.height} on {hardware}",
        Table(["", "Median", "Mean", "5%", "95%", "99%", "Most"], rows, strong=frozenset({(0, 0), (0, 1)})),
        f"{profile.splats:,} splats of SH degree {profile.sh_degree}: {disk}"
        f"{profile.bytes_in_memory / 1e6:,.2f} MB in memory. On average, a splat in view has a box of "
        f"{profile.footprint_px:,.0f} pixels and lies in {profile.tiles_per_splat:.1f} of Inria's tiles.",
        _opacity_table(profile.opacity_histogram),
        f"{profile.frames} frames, after {profile.warm_up} to warm up, from {len(profile.views)} cameras: "
        f"{profile.cameras}. Timed: {profile.timed_span}.",
    ]


def profile_rows(profile: Profile) -> list[list[Any]]:
    rows = [[view.name, view.frame_ms, view.visible, view.tile_instances, view.overdraw] for view in profile.views]
    return [["view", "frame_ms", "visible", "tile_instances", "overdraw"], *rows]


def _row(label: str, values: Distribution, digits: int) -> list[str]:
    numbers = values.median, values.mean, values.p5, values.p95, values.p99, values.max
    return [label, *(f"{number:,.{digits}f}" for number in numbers)]


def _opacity_table(histogram: Histogram) -> Table:
    """Each row of the table holds two bins of the histogram."""
    counts, edges = np.reshape(histogram.counts, (-1, 2)).sum(axis=1).tolist(), histogram.edges[::2]
    rows = [
        [f"{low:.1f} to {high:.1f}", f"{count:,}", "█" * round(_BAR_WIDTH * count / max(1, *counts))]
        for low, high, count in zip(edges, edges[1:], counts, strict=False)
    ]
    return Table(["Opacity", "Splats", ""], rows, text_columns=(0, 2))


def profile_chapter(answer: Profile) -> Chapter:
    times, device = answer.frame_ms, answer.provenance["device"].replace("cpu", "the CPU")
    by_view: dict[str, list[float]] = {
        "Frame time (ms)": [view.frame_ms for view in answer.views],
        "Sort instances": [view.tile_instances for view in answer.views],
        "Mean overdraw": [view.overdraw for view in answer.views],
    }
    plots = [
        Plot(
            title=title,
            series=[Series("", [Point(x + 1, y, f"{answer.views[x].name}: {y:,.6g}") for x, y in enumerate(values)])],
            x_label="View",
            y_label=title,
            zero=True,
        )
        for title, values in by_view.items()
    ]
    overdraw = Panel("Overdraw", np.array(answer.overdraw_map, np.float32))
    heat = HeatMap(
        "Overdraw", f"Splats blended in each pixel of {answer.overdraw_view}, the costliest view.", [overdraw]
    )
    histograms = [
        _bars("Pixels in a splat's box", answer.footprint_histogram),
        _bars("Tiles of a splat", answer.tiles_histogram),
    ]
    return make_chapter(
        answer,
        title=f"Cost of {answer.name}",
        headline=f"{answer.name} renders at {answer.fps:,.1f} FPS at {answer.width}×{answer.height} on {device}.",
        tiles=[
            Tile("Median frame", f"{times.median:,.2f}", "ms", f"95% within {times.p95:,.2f} ms"),
            Tile("Splats", f"{answer.splats:,}", note=f"{answer.visible.median:,.0f} in a median view"),
            Tile("In memory", f"{answer.bytes_in_memory / 1e6:,.1f}", "MB"),
            Tile("Mean overdraw", f"{answer.overdraw.mean:,.1f}", note="splats blended in a pixel"),
        ],
        sections=[
            Section("Cost", [Charts(plots), *profile_blocks(answer)]),
            Section("Where the work goes", [Charts([heat, *histograms])]),
        ],
    )


def _bars(title: str, histogram: Histogram) -> RowChart:
    total = max(1, sum(histogram.counts))
    rows = [
        ChartRow(f"{low:,.0f} to {high:,.0f}", 0, 100 * count / total, f"{count / total:.1%}", colour=0)
        for (low, high), count in zip(pairwise(histogram.edges), histogram.counts, strict=True)
        if count
    ]
    return RowChart(title=title, rows=rows, x_label="Percent of splats in view", wide=False)
