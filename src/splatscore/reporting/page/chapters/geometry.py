"""The report's chapter on a surface: its scores, and where its errors lie."""

import numpy as np

from splatscore.formats.surfaces.error_views import decode_error_view
from splatscore.metrics.registry import format_score, label_of
from splatscore.model.arrays import Doubles
from splatscore.reporting.page.charts import HeatMap, Panel, Plot, Point, Series, principal_plane
from splatscore.reporting.page.parts import Chapter, Charts, Section, Tile, chapter_of
from splatscore.reporting.surfaces import geometry_blocks
from splatscore.results.geometry import ErrorViews, GeometryResult, Side


def geometry_chapter(answer: GeometryResult) -> Chapter:
    mean = answer.mean
    notes = {
        "accuracy": "prediction to truth",
        "completeness": "truth to prediction",
        "chamfer": f"the {answer.protocol['chamfer']} of the two",
        "fscore": f"within {answer.thresholds[0].threshold:.4g}" if answer.thresholds else "",
    }
    scores = [score for score in notes if score in mean]
    tiles = [Tile(label_of(score), format_score(score, mean[score]), note=notes[score]) for score in scores]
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
        sections=[
            Section("The mesh, coloured by error", [Charts([_mesh(views)])] if (views := answer.error_views) else []),
            Section("Distances", [Charts(plots)] if plots else []),
            Section("Tables", geometry_blocks(answer)),
        ],
    )


def _mesh(views: ErrorViews) -> HeatMap:
    panels = [
        Panel(label, errors * views.limit, shading=0.35 + 0.65 * shading)
        for label, (errors, shading) in zip(
            ("One side", "The other side"), map(decode_error_view, views.images), strict=False
        )
    ]
    caption = (
        "The distance from the predicted mesh to the nearest point of the ground truth. "
        f"The darkest colour means {views.limit:g} or more. Parts far from the measured points are left out."
    )
    return HeatMap("Distance to the ground truth", caption, panels, limit=views.limit)


def _curve(answer: GeometryResult) -> Plot:
    series = [
        Series(
            label_of(score),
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
    return Plot(
        title=title,
        series=series,
        square=True,
        caption=f"A seeded sample of {len(sample):,}, seen from the widest side.",
    )
