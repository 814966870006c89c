"""The tables of a profile."""

from typing import Any

import numpy as np

from splatscore.reporting.blocks import Block, Table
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
