"""Is the surface right, and where not?"""

import numpy as np

from splatscore.model.arrays import Doubles
from splatscore.model.surface import SURFACE_MEASURES, GeometryResult, Side
from splatscore.reporting.page.charts import Plot, Point, Series, principal_plane
from splatscore.reporting.page.parts import Chapter, Charts, Section, Tile, chapter_of
from splatscore.reporting.surfaces import format_surface_score, geometry_blocks


def geometry_chapter(answer: GeometryResult) -> Chapter:
    mean = answer.mean
    notes = {
        "accuracy": "prediction to truth",
        "completeness": "truth to prediction",
        "chamfer": f"the {answer.protocol['chamfer']} of the two",
        "fscore": f"within {answer.thresholds[0].threshold:.4g}" if answer.thresholds else "",
    }
    scores = [score for score in notes if score in mean]
    tiles = [
        Tile(SURFACE_MEASURES[score].label, format_surface_score(score, mean[score]), note=notes[score])
        for score in scores
    ]
    headline = f"{answer.name} has a Chamfer distance of {mean['chamfer']:.4g} ({notes['chamfer']} directions)"
    headline += f", and an F-score of {mean['fscore']:.3f} {notes['fscore']}." if "fscore" in mean else "."
    plots = [_curve(answer)] if answer.curve else []
    if answer.thresholds and answer.truth.sample and answer.prediction.sample:
        frame = principal_plane(np.array(answer.truth.sample)[:, :3])
        threshold = answer.thresholds[0].threshold
        plots += [
            _cloud("Predicted points", answer.prediction, *frame, threshold),
            _cloud("True points", answer.truth, *frame, threshold),
        ]
    return chapter_of(
        answer,
        title=f"Surface of {answer.name}",
        headline=headline,
        tiles=tiles,
        signatures=[("", answer.signature)],
        sections=[Section("Distances", [Charts(plots)] if plots else []), Section("Tables", geometry_blocks(answer))],
    )


def _curve(answer: GeometryResult) -> Plot:
    series = [
        Series(
            SURFACE_MEASURES[score].label,
            [Point(at.threshold, getattr(at, score)) for at in answer.curve],
            "curve",
            ink,
        )
        for ink, score in enumerate(("precision", "recall", "fscore"))
    ]
    return Plot(title="Share of points within a distance", series=series, x_label="Distance", zero=True)


def _cloud(title: str, side: Side, centre: Doubles, plane: Doubles, threshold: float) -> Plot:
    sample = np.array(side.sample)
    places, near = (sample[:, :3] - centre) @ plane, sample[:, 3] < threshold
    series = [
        Series(name, [Point(x, y) for x, y in places[chosen].tolist()], "specks", colour)
        for name, chosen, colour in ((f"within {threshold:.4g}", near, "muted"), ("farther", ~near, "worse"))
    ]
    return Plot(title=title, series=series, square=True, caption=f"A seeded sample of {len(sample):,}, seen flat on.")
