"""Training curves as tables."""

import math
from collections.abc import Sequence
from dataclasses import fields

from splatscore.metrics.registry import format_score
from splatscore.reporting.blocks import Block, Table
from splatscore.reporting.table_text import best_cells, blank_if_missing, heading, scenes_note, titled
from splatscore.results.analysis import Budget, CurveFigures, Curves, CurveSummary
from splatscore.stats.columns import column_label


def curves_blocks(answer: Curves) -> list[Block]:
    blocks: list[Block] = []
    for metric, sign in answer.directions.items():
        summaries = [summary for summary in answer.summaries if summary.metric == metric]
        budgets = [budget for budget in answer.budgets if budget.metric == metric]
        longest = max(len(curve.steps) for curve in answer.curves if curve.metric == metric)
        blocks += [_steadiness(summaries, sign, min(answer.tail, longest)), _speed(summaries, sign, budgets)]
    if answer.flips:
        rows = [
            [
                "Mean of scenes" if flip.scene is None else flip.scene,
                column_label(flip.metric),
                flip.ahead_at_equal_steps,
                flip.ahead_at_equal_time,
            ]
            for flip in sorted(answer.flips, key=lambda flip: flip.scene is not None)
        ]
        columns = ["Scene", "Metric", "Ahead at equal steps", "Ahead at equal time"]
        blocks.append(Table(columns, rows, title="Pairs of methods that change places", text_columns=range(4)))
    return [*blocks, *scenes_note(answer.scenes)]


def curves_rows(answer: Curves) -> list[list[object]]:
    """A row for each run. The heading says that the best checkpoint was picked on the views that score it."""
    figures = [figure.name for figure in fields(CurveFigures)]
    names = ["method", "scene", "seed", "metric", "split", *figures, "best_step", "selected_step"]
    headings = [{"best": "best_picked_on_split", "selected": "selected_on_val"}.get(name, name) for name in names]
    return blank_if_missing([headings, *([getattr(curve, name) for name in names] for curve in answer.curves)])


def _table(
    summaries: Sequence[CurveSummary], sign: int, title: str, columns: dict[str, str], ranked: Sequence[str]
) -> Table:
    """`columns` maps a summary's figures to their headings. A figure that no method has is left out."""
    metric = summaries[0].metric
    shown = [name for name in columns if not all(math.isnan(getattr(summary, name)) for summary in summaries)]

    def text(summary: CurveSummary, name: str) -> str:
        value = getattr(summary, name)
        return format_score(metric, value) if math.isnan(value) or "target" not in name else f"{value:.0f}"

    strong = frozenset[tuple[int, int]]().union(
        *(
            best_cells([{metric: getattr(summary, name)} for summary in summaries], {metric: sign}, x)
            for x, name in enumerate(shown, 1)
            if name in ranked
        )
    )
    return Table(
        ["Method", *map(columns.__getitem__, shown)],
        [[summary.method, *(text(summary, name) for name in shown)] for summary in summaries],
        title=titled(f"{heading(metric, sign)}: {title}", summaries[0].split not in {"train", "all"}),
        strong=strong,
    )


def _steadiness(summaries: Sequence[CurveSummary], sign: int, tail: int) -> Table:
    # Scores that name no split are test scores if validation scores stand beside them.
    split = summaries[0].split or ("" if math.isnan(summaries[0].selected) else "test")
    columns = {
        "final": "Last",
        "auc": "AUC",
        "seed_std": "SD over seeds",
        "tail_std": f"SD of last {tail}",
        "decline": "Late decline",
        "selected": "Chosen on val",
        "best": f"Best on {split} (optimistic)" if split else "Best (optimistic)",
    }
    return _table(summaries, sign, "level and steadiness", columns, ["final", "auc", "selected"])


def _speed(summaries: Sequence[CurveSummary], sign: int, budgets: Sequence[Budget]) -> Table:
    def shared(figure: str, form: str, otherwise: str) -> str:
        values = {getattr(budget, figure) for budget in budgets}
        return form.format(values.pop()) if len(values) == 1 else otherwise

    target = shared("target", "{:.5g}", "each scene's shared best")
    columns = {
        "at_equal_steps": shared("last_step", "At step {:.0f}", "At equal steps"),
        "at_equal_time": shared("seconds", "At {:.0f} s", "At equal time"),
        "steps_to_target": "Steps to target",
        "seconds_to_target": "Seconds to target",
    }
    missed = any(math.isnan(summary.steps_to_target) for summary in summaries)
    title = f"speed, with a target of {target}" + (", which not every run reaches" if missed else "")
    return _table(summaries, sign, title, columns, ["at_equal_steps", "at_equal_time"])
