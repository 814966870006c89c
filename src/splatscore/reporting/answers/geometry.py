"""A surface: the tables of its scores, and charts of where its errors lie."""

import numpy as np

from splatscore.formats.surfaces.error_views import decode_error_view
from splatscore.metrics.registry import format_score, known_metrics, label_of
from splatscore.model.arrays import Doubles
from splatscore.reporting.blocks import Block, Table
from splatscore.reporting.page.charts import HeatMap, Panel, Plot, Point, Series, principal_plane
from splatscore.reporting.page.parts import Chapter, Charts, Section, Tile, make_chapter
from splatscore.reporting.table_text import decision_lines, headline_table, score_cells
from splatscore.results.geometry import ErrorViews, GeometryResult, IcpDetails, Side, SurfaceRegion

_SHARES = "precision", "recall", "fscore"


def _heading(result: GeometryResult, score: str) -> str:
    """Return a score's heading. The Chamfer distance always says whether it is a sum or a mean."""
    return f"{label_of(score)} ({result.protocol['chamfer']})" if score == "chamfer" else label_of(score)


def _parts(result: GeometryResult) -> list[SurfaceRegion]:
    return [SurfaceRegion("Whole surface", result.prediction.points, result.truth.points, result.mean), *result.regions]


def geometry_blocks(result: GeometryResult) -> list[Block]:
    """Show the scores of the whole surface and of each region, then at each threshold, then the percentiles."""
    scores = [score for score in known_metrics("surface") if score in result.mean]
    named = [(part.name, part.scores) for part in _parts(result)]
    if icp := result.details.get("icp"):
        named[:1] = [("With ICP", result.mean), ("Without ICP", icp["mean_without"])]
    rows = [[name, *score_cells(values, scores, "–")] for name, values in named]
    blocks: list[Block] = [headline_table([result.name, *(_heading(result, score) for score in scores)], rows)]
    blocks += [_icp_sentence(icp)] if icp else []
    if len(result.thresholds) > 1:
        rows = [[f"{at.threshold:g}", *score_cells(vars(at), _SHARES)] for at in result.thresholds]
        blocks.append(Table(["Threshold", *map(label_of, _SHARES)], rows))
    return [
        *blocks,
        _percentiles(result),
        _legend(result),
        *decision_lines(result.decisions),
        f"Signature: {result.signature}",
    ]


def _icp_sentence(icp: IcpDetails) -> str:
    scaling = f", scaled it by {icp['scale']:.5g}" if icp["kind"] == "similarity" else ""
    return f"ICP rotated the prediction by {icp['rotation_degrees']:.3g}°{scaling} and moved it by {icp['shift']:.3g}."


def _percentiles(result: GeometryResult) -> Table:
    drops = result.protocol["cut_off"] is not None
    rows = [
        [
            direction,
            f"{side.points:,}",
            *(format_score("accuracy", value) for value in side.percentiles.values()),
            *([f"{side.dropped_share:.2%}"] if drops else []),
        ]
        for direction, side in (("Prediction to truth", result.prediction), ("Truth to prediction", result.truth))
    ]
    return Table(["Distances", "Points", *result.truth.percentiles, *(["Dropped"] if drops else [])], rows)


def _legend(result: GeometryResult) -> str:
    text = f"Precision, recall and F-score count points nearer than {result.thresholds[0].threshold:g}."
    if counts := result.details.get("dtu"):
        text += (
            f" Lengths are millimetres, and the means drop distances of {result.protocol['cut_off']:g} or more."
            f" Not measured: {counts['unobserved_share']:.2%} of the prediction, which the scanner did not observe,"
            f" and {counts['truth_below_table_share']:.2%} of the ground truth, which is below the table."
        )
    return text


def geometry_rows(result: GeometryResult) -> list[list[object]]:
    """Return one tidy table with every digit: a row for the whole surface, and one for each region."""
    rows: list[list[object]] = [["region", "predicted_points", "true_points", *result.mean, "signature"]]
    return rows + [
        [part.name, part.predicted_points, part.true_points, *map(part.scores.get, result.mean), result.signature]
        for part in _parts(result)
    ]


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
    return make_chapter(
        answer,
        title=f"Surface of {answer.name}",
        headline=headline,
        tiles=tiles,
        signatures=[("", answer.signature)],
        sections=[
            Section("The mesh, coloured by error", [Charts([_mesh(views)])] if (views := answer.error_views) else []),
            Section("Distances", [Charts(plots)]),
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
        Series(label_of(score), [Point(at.threshold, getattr(at, score)) for at in answer.curve], "curve", colour)
        for colour, score in enumerate(_SHARES)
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
