"""The scores of a trajectory, and the result of fitting test cameras, as tables."""

from collections.abc import Mapping

import numpy as np

from splatscore.metrics.registry import format_score, label_of
from splatscore.reporting.blocks import Block, Table
from splatscore.results.poses import TrajectoryResult
from splatscore.trajectories.presets import PRESETS

ERRORS = ("ate", "rpe_translation", "rpe_rotation")
_AUC_FORMS = {
    "trapezoid": "Trapezoids (NoPoSplat)",
    "steps": "Steps of 1°",
    "anysplat": "Steps of 1°, on w2c (AnySplat)",
}


def pose_blocks(result: TrajectoryResult) -> list[Block]:
    """The chosen protocol's scores, the same poses under every preset, the AUC, and how the poses were paired."""
    return [
        _table(result.name, {f"{result.preset} protocol": result.mean}, ERRORS),
        *comparison_tables(result),
        *decision_lines(result),
        f"Signature: {result.signature}",
    ]


def comparison_tables(result: TrajectoryResult) -> list[Block]:
    rows = [
        [
            name,
            result.protocol["align"] if name == result.preset else preset.align,
            *(format_score(score, result.by_preset.get(name, {}).get(score, np.nan)) for score in ERRORS),
        ]
        for name, preset in PRESETS.items()
    ]
    columns = ["Preset", "Alignment", *map(_heading, ERRORS)]
    by_form = {_AUC_FORMS.get(form, form): scores for form, scores in result.auc.items()}
    return [
        Table(columns, rows, "The same poses under every preset", text_columns=(0, 1)),
        "splatam and instantsplat compare world-to-camera translations, and not camera positions. cf-3dgs and "
        "instantsplat normalise the path, so their translations have no unit.",
        _table("Relative poses", by_form, tuple(score for score in result.mean if score not in ERRORS)),
    ]


def decision_lines(result: TrajectoryResult) -> list[str]:
    return [f"{name.replace('_', ' ').capitalize():<12}  {each.text}" for name, each in result.decisions.items()]


def _heading(score: str) -> str:
    return f"{label_of(score)} (°)" if score == "rpe_rotation" else label_of(score)


def _table(corner: str, rows: Mapping[str, Mapping[str, float]], scores: tuple[str, ...]) -> Table:
    """The first row is the one that `mean` holds, and is stressed."""
    cells = [[label, *(format_score(score, values[score]) for score in scores)] for label, values in rows.items()]
    strong = frozenset((0, column) for column in range(len(scores) + 1))
    return Table([corner, *map(_heading, scores)], cells, strong=strong)


def pose_rows(result: TrajectoryResult) -> list[list[object]]:
    return [["method", *result.mean, "signature"], [result.name, *result.mean.values(), result.signature]]
