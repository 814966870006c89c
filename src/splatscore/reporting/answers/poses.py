"""A trajectory: the tables of its scores, both paths, and where along them the error lies."""

from collections.abc import Mapping

import numpy as np

from splatscore.metrics.registry import format_score, label_of
from splatscore.reporting.blocks import Block, Table
from splatscore.reporting.page.charts import Plot, Point, Series, principal_plane
from splatscore.reporting.page.parts import Chapter, Charts, Section, Tile, make_chapter
from splatscore.reporting.table_text import decision_lines, headline_table, score_cells
from splatscore.results.poses import PathSample, TrajectoryResult
from splatscore.trajectories.presets import PRESETS

_ERRORS = ("ate", "rpe_translation", "rpe_rotation")
_AUC_FORMS = {
    "trapezoid": "Trapezoids (NoPoSplat)",
    "steps": "Steps of 1°",
    "anysplat": "Steps of 1°, on w2c (AnySplat)",
}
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


def poses_blocks(result: TrajectoryResult) -> list[Block]:
    """The chosen protocol's scores, the same poses under every preset, the AUC, and how the poses were paired."""
    return [
        _table(result.name, {f"{result.preset} protocol": result.mean}, _ERRORS),
        *_other_definitions(result),
        *decision_lines(result.decisions),
        f"Signature: {result.signature}",
    ]


def _other_definitions(result: TrajectoryResult) -> list[Block]:
    rows = [
        [
            name,
            result.protocol["align"] if name == result.preset else preset.align,
            *score_cells(result.by_preset.get(name, {}), _ERRORS, "n/a"),
        ]
        for name, preset in PRESETS.items()
    ]
    columns = ["Preset", "Alignment", *map(_heading, _ERRORS)]
    by_form = {_AUC_FORMS.get(form, form): scores for form, scores in result.auc.items()}
    return [
        Table(columns, rows, "The same poses under every preset", text_columns=(0, 1)),
        "splatam and instantsplat compare world-to-camera translations, and not camera positions. cf-3dgs and "
        "instantsplat normalise the path, so their translations have no unit.",
        _table("Relative poses", by_form, tuple(score for score in result.mean if score not in _ERRORS)),
    ]


def _heading(score: str) -> str:
    return f"{label_of(score)} (°)" if score == "rpe_rotation" else label_of(score)


def _table(corner: str, rows: Mapping[str, Mapping[str, float]], scores: tuple[str, ...]) -> Table:
    cells = [[label, *score_cells(values, scores)] for label, values in rows.items()]
    return headline_table([corner, *map(_heading, scores)], cells)


def poses_rows(result: TrajectoryResult) -> list[list[object]]:
    return [["method", *result.mean, "signature"], [result.name, *result.mean.values(), result.signature]]


def poses_chapter(result: TrajectoryResult) -> Chapter:
    aligned = _ALIGNMENTS[result.protocol["align"]]
    tiles = [
        Tile(label_of(score), format_score(score, result.mean[score]), unit)
        for score, unit in (("ate", ""), ("rpe_translation", ""), ("rpe_rotation", "°"), ("auc_5", ""))
    ]
    statistics = [
        [_ERROR_LABELS[name], *(format_score("ate", value) for value in (each.rmse, each.mean, each.median, each.max))]
        for name, each in result.statistics.items()
    ]
    return make_chapter(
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
            Section("Other definitions", _other_definitions(result)),
            Section("How the poses were compared", [line.with_colon for line in decision_lines(result.decisions)]),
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
