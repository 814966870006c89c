"""The chapter of `profile`: what a model costs to render."""

from itertools import pairwise

import numpy as np

from splatscore.reporting.page.charts import ChartRow, HeatMap, Panel, Plot, Point, RowChart, Series
from splatscore.reporting.page.parts import Chapter, Charts, Section, Tile, chapter_of
from splatscore.reporting.profile import profile_blocks
from splatscore.results.profile import Histogram, Profile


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
    return chapter_of(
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
