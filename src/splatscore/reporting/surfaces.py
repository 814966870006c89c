"""A surface's scores as tables."""

from splatscore.model.surface import SURFACE_MEASURES, GeometryResult, SurfaceRegion
from splatscore.reporting.blocks import Block, Table


def surface_label(result: GeometryResult, score: str) -> str:
    """A score's heading. The Chamfer distance always says whether it is a sum or a mean."""
    label = SURFACE_MEASURES[score].label
    return f"{label} ({result.protocol['chamfer']})" if score == "chamfer" else label


def format_surface_score(score: str, value: float) -> str:
    """Shares have fixed decimals. Distances have significant digits, as their unit may be anything."""
    measure = SURFACE_MEASURES[score]
    return f"{value:.{measure.digits}f}" if measure.higher_is_better else f"{value:#.{measure.digits}g}".rstrip(".")


def _parts(result: GeometryResult) -> list[SurfaceRegion]:
    return [SurfaceRegion("Whole surface", result.prediction.points, result.truth.points, result.mean), *result.regions]


def geometry_blocks(result: GeometryResult) -> list[Block]:
    """The scores of the whole and of each region, at each threshold, and in the tails."""
    scores = [score for score in SURFACE_MEASURES if score in result.mean]
    rows = [
        [part.name, *(format_surface_score(s, part.scores[s]) if s in part.scores else "–" for s in scores)]
        for part in _parts(result)
    ]
    strong = frozenset((0, column) for column in range(len(scores) + 1))
    blocks: list[Block] = [Table([result.name, *(surface_label(result, s) for s in scores)], rows, strong=strong)]
    if len(result.thresholds) > 1:
        shares = "precision", "recall", "fscore"
        rows = [
            [f"{at.threshold:g}", *(format_surface_score(share, getattr(at, share)) for share in shares)]
            for at in result.thresholds
        ]
        blocks.append(Table(["Threshold", *(SURFACE_MEASURES[share].label for share in shares)], rows))
    return [*blocks, _tails(result), _legend(result), f"Signature: {result.signature}"]


def _tails(result: GeometryResult) -> Table:
    drops = result.protocol["cut_off"] is not None
    rows = [
        [
            direction,
            f"{side.points:,}",
            *(format_surface_score("accuracy", value) for value in side.percentiles.values()),
            *[f"{side.dropped_share:.2%}"] * drops,
        ]
        for direction, side in (("Prediction to truth", result.prediction), ("Truth to prediction", result.truth))
    ]
    return Table(["Distances", "Points", *result.truth.percentiles, *["Dropped"] * drops], rows)


def _legend(result: GeometryResult) -> str:
    text = f"Precision, recall and F-score count points nearer than {result.thresholds[0].threshold:g}."
    if counts := result.details.get("dtu"):
        text += (
            f" Lengths are millimetres, and the means drop distances of {result.protocol['cut_off']:g} or more."
            f" Not measured: {counts['unobserved_share']:.2%} of the prediction, as unobserved,"
            f" and {counts['truth_below_table_share']:.2%} of the truth, as below the table."
        )
    return text


def geometry_rows(result: GeometryResult) -> list[list[object]]:
    """One tidy table with all its digits: a row for the whole, and one for each region."""
    rows: list[list[object]] = [["region", "predicted_points", "true_points", *result.mean, "signature"]]
    return rows + [
        [part.name, part.predicted_points, part.true_points, *map(part.scores.get, result.mean), result.signature]
        for part in _parts(result)
    ]
