"""The chapter of `split`: where the cameras of each split stand."""

from pathlib import PurePath

import numpy as np

from splatscore.reporting.page.charts import Plot, Point, Series, principal_plane
from splatscore.reporting.page.parts import Chapter, Charts, Section, chapter_of
from splatscore.reporting.split import split_blocks
from splatscore.reporting.wording import counted, heading, number
from splatscore.results.analysis import SplitCheck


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
    return chapter_of(
        answer,
        title=f"Split of {PurePath(answer.dataset).name}",
        headline=overlap,
        sections=[Section("Cameras", [Charts(plots)] if plots else []), Section("Tables", split_blocks(answer))],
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
