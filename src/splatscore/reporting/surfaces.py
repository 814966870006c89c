"""The tables of a surface's scores."""

from splatscore.metrics.registry import format_score, known_metrics, label_of
from splatscore.reporting.blocks import Block, Table
from splatscore.reporting.scores import decision_lines
from splatscore.results.geometry import GeometryResult, IcpDetails, SurfaceRegion


def surface_label(result: GeometryResult, score: str) -> str:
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
    rows = [[name, *(format_score(s, values[s]) if s in values else "–" for s in scores)] for name, values in named]
    strong = frozenset((0, column) for column in range(len(scores) + 1))
    blocks: list[Block] = [Table([result.name, *(surface_label(result, s) for s in scores)], rows, strong=strong)]
    blocks += [_icp_sentence(icp)] if icp else []
    if len(result.thresholds) > 1:
        shares = "precision", "recall", "fscore"
        rows = [
            [f"{at.threshold:g}", *(format_score(share, getattr(at, share)) for share in shares)]
            for at in result.thresholds
        ]
        blocks.append(Table(["Threshold", *(label_of(share) for share in shares)], rows))
    return [*blocks, _percentiles(result), _legend(result), *decision_lines(result), f"Signature: {result.signature}"]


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
