"""The chapter of a trajectory: both paths, and where along them the error lies."""

import numpy as np

from splatscore.metrics.registry import format_score, label_of
from splatscore.reporting.blocks import Table
from splatscore.reporting.page.charts import Plot, Point, Series, principal_plane
from splatscore.reporting.page.parts import Chapter, Charts, Section, Tile, chapter_of
from splatscore.reporting.poses import comparison_tables, decision_lines
from splatscore.results.poses import PathSample, TrajectoryResult

_ALIGNMENTS = {
    "none": "without alignment",
    "rigid": "after a rigid alignment",
    "similarity": "after a similarity alignment",
}
_ERROR_LABELS = {
    "ate": "Absolute translation",
    "ate_rotation": "Absolute rotation (°)",
    "rpe_translation": "Relative translation",
    "rpe_rotation": "Relative rotation (°)",
}


def pose_chapter(result: TrajectoryResult) -> Chapter:
    aligned = _ALIGNMENTS[result.protocol["align"]]
    tiles = [
        Tile(label_of(score), format_score(score, result.mean[score]), unit)
        for score, unit in (("ate", ""), ("rpe_translation", ""), ("rpe_rotation", "°"), ("auc_5", ""))
    ]
    statistics = [
        [_ERROR_LABELS[name], *(format_score("ate", value) for value in (each.rmse, each.mean, each.median, each.max))]
        for name, each in result.statistics.items()
    ]
    return chapter_of(
        result,
        title=f"Camera poses of {result.name}",
        headline=(
            f"{result.name} has an ATE of {format_score('ate', result.mean['ate'])} on {result.pairs:,} poses, "
            f"{aligned} and under the {result.preset} protocol."
        ),
        tiles=tiles,
        signatures=[("", result.signature)],
        sections=[
            Section("Paths", [Charts(_plots(result.path, aligned))] if result.path else []),
            Section("Errors", [Table(["Error", "RMSE", "Mean", "Median", "Largest"], statistics)]),
            Section("Other definitions", comparison_tables(result)),
            Section("How the poses were compared", decision_lines(result)),
        ],
    )


def _plots(path: PathSample, aligned: str) -> list[Plot]:
    estimate, truth = np.array(path.estimate), np.array(path.truth)
    centre, plane = principal_plane(truth)
    ours, theirs = ([Point(x, y) for x, y in ((points - centre) @ plane).tolist()] for points in (estimate, truth))
    errors = np.linalg.norm(estimate - truth, axis=1).tolist()
    along = [
        Point(100 * index / (len(errors) - 1), error, f"{name}: {error:.4g}")
        for index, (name, error) in enumerate(zip(path.names, errors, strict=True))
    ]
    return [
        Plot(
            title="Both paths",
            series=[Series("Ground truth", theirs, "halo", "muted"), Series("Estimate", ours, "curve", 0)],
            x_label="Ground truth units",
            caption=f"The camera positions {aligned}, in the plane in which the ground truth spreads most.",
            square=True,
        ),
        Plot(
            title="Position error along the path",
            series=[Series("", along, "line", 0)],
            x_label="Share of the paired poses (%)",
            y_label="Position error",
            zero=True,
        ),
    ]
