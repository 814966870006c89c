"""Comparisons and ablations as tables."""

import math
from collections.abc import Sequence

from splatscore.metrics.registry import format_score
from splatscore.reporting.blocks import Block, Table
from splatscore.reporting.table_text import (
    best_cells,
    blank_if_missing,
    heading,
    interval_heading,
    interval_note,
    interval_text,
    p_text,
    scenes_note,
    signed,
    titled,
)
from splatscore.results.analysis import Ablation, Comparison, Comparisons, Effect, Method, ViewDelta
from splatscore.stats.columns import column_label

_MOST_COLUMNS = 8
_COMPARISON_FIELDS = (
    "candidate", "metric", "baseline_mean", "candidate_mean", "mean", "low", "high", "p_value", "p_corrected",
    "verdict", "unit", "count", "wins", "losses", "ties", "top_share", "detectable",
)  # fmt: skip


def comparison_blocks(answer: Comparisons, details: bool = False) -> list[Block]:
    """The sentence, one table and the gate's outcome. The other tables come with `details`."""
    blocks: list[Block] = [*([answer.summary] if answer.summary else []), _verdicts_table(answer)]
    if details or answer.show_details:
        blocks += [_transposed_if_wide(_means_table(answer)), _evidence_table(answer), *_example_views(answer)]
        blocks += scenes_note(answer.methods[0].scenes)
    return [*blocks, *interval_note(answer.interval), *_gate_lines(answer)]


def _verdicts_table(answer: Comparisons) -> Table:
    several = len(answer.methods) > 2
    labels = ["Candidate", "Metric"] if several else ["Metric"]
    rows, strong = [], set()
    for y, item in enumerate(answer.comparisons):
        means = [format_score(item.metric, mean) for mean in (item.baseline_mean, item.candidate_mean)]
        rows.append(
            [
                *([item.candidate] if several else []),
                heading(item.metric, answer.directions[item.metric]),
                *means,
                signed(item.metric, item.mean),
                interval_text(item.metric, item.low, item.high),
                p_text(item.p_corrected),
                item.verdict if item.comparable else "not comparable",
            ]
        )
        if item.comparable and means[0] != means[1]:
            strong.add((y, len(labels) + (item.mean > 0)))
        if item.verdict != "inconclusive":
            strong.add((y, len(rows[-1]) - 1))
    candidate = "Its score" if several else answer.methods[1].name
    tests = [interval_heading(answer.confidence), "p (Holm)" if several else "p", "Verdict"]
    return Table(
        [*labels, answer.baseline, candidate, "Δ", *tests],
        rows,
        title=titled(f"Against {answer.baseline}: a positive Δ favours the candidate", answer.held_out),
        text_columns=(*range(len(labels)), len(labels) + 5),
        strong=frozenset(strong),
    )


def _means_table(answer: Comparisons) -> Table:
    methods = answer.methods
    title = "Means ± standard deviation between seeds" if any(method.seed_std for method in methods) else "Means"
    unranked = {item.metric for item in answer.comparisons if not item.comparable}
    ranked = [{metric: mean for metric, mean in method.mean.items() if metric not in unranked} for method in methods]
    return Table(
        ["Method", *(heading(*item) for item in answer.directions.items()), "Runs", "Protocol"],
        [[m.name, *(_mean_text(m, metric) for metric in answer.directions), str(m.runs), m.protocol] for m in methods],
        title=titled(title, answer.held_out),
        text_columns=(0, len(answer.directions) + 2),
        strong=best_cells(ranked, answer.directions, 1),
    )


def _evidence_table(answer: Comparisons) -> Table:
    rows = [
        [
            *_subject(item),
            "one score" if item.unit == "none" else f"{item.count} {'run' if item.unit == 'seed' else item.unit}s",
            *map(str, (item.wins, item.losses, item.ties)),
            format_score(item.metric, item.detectable),
            _share_text(item),
        ]
        for item in answer.comparisons
        if item.comparable
    ]
    columns = ["Candidate", "Metric", "Over", "Wins", "Losses", "Ties", "Smallest detectable Δ", "Where Δ comes from"]
    return Table(columns, rows, title="Evidence", text_columns=(0, 1, 2, 7))


def _example_views(answer: Comparisons) -> list[Block]:
    rows = [
        [*_subject(item), *(_view_text(item, view) for view in (item.typical, item.gain, item.regression))]
        for item in answer.comparisons
        if item.typical and item.comparable
    ]
    columns = ["Candidate", "Metric", "Typical (median)", "Gain (90%)", "Regression (10%)"]
    return [Table(columns, rows, title="Views to look at, by quantile of Δ", text_columns=range(5))] if rows else []


def _gate_lines(answer: Comparisons) -> list[str]:
    if not (gate := answer.gate):
        return []
    margins = ", ".join(f"{column_label(metric)} {value:g}" for metric, value in gate.margins.items())
    return [f"Gate failed: {failure}" for failure in gate.failures] or [f"Gate passed (margins: {margins})."]


def _transposed_if_wide(table: Table) -> Table:
    """Swap a table's rows and columns, where regions or depth would make it too wide to read."""
    if len(table.columns) <= max(_MOST_COLUMNS, len(table.rows) + 1):
        return table
    headings, *rows = zip(table.columns, *table.rows, strict=True)
    strong = frozenset((x - 1, y + 1) for y, x in table.strong)
    return Table(["", *headings[1:]], rows, title=table.title, strong=strong)


def comparison_rows(answer: Comparisons) -> list[list[object]]:
    rows = [
        [answer.baseline, *(getattr(item, name) for name in _COMPARISON_FIELDS), answer.held_out]
        for item in answer.comparisons
    ]
    return blank_if_missing([["baseline", *_COMPARISON_FIELDS, "held_out"], *rows])


def _subject(item: Comparison) -> tuple[str, str]:
    return item.candidate, column_label(item.metric)


def _share_text(item: Comparison) -> str:
    if math.isnan(item.top_share):
        return "n/a"
    unit = "view" if item.unit == "view" else "scene"
    subject = f"One {unit} accounts" if len(item.top) == 1 else f"{len(item.top)} {unit}s account"
    # A share above 1 means that the others move the other way. Its size only shows how small the net change is.
    return f"{subject} for {'the whole difference' if item.top_share >= 1 else f'{item.top_share:.0%} of it'}"


def _mean_text(method: Method, metric: str) -> str:
    spread = f" ± {format_score(metric, method.seed_std[metric])}" if metric in method.seed_std else ""
    return format_score(metric, method.mean[metric]) + spread


def _view_text(item: Comparison, view: ViewDelta | None) -> str:
    if not view:
        return "none"
    scene = f"{view.scene}/" if view.scene and len(item.scenes) > 1 else ""
    return f"{scene}{view.name} ({signed(item.metric, view.delta)})"


def ablation_blocks(answer: Ablation) -> list[Block]:
    factors = answer.factors
    cells = Table(
        [*factors, *(heading(*item) for item in answer.directions.items()), "Runs"],
        [
            [
                *(answer.levels[factor][cell.levels[factor]] for factor in factors),
                *(format_score(metric, cell.mean[metric]) for metric in answer.directions),
                str(cell.runs),
            ]
            for cell in answer.cells
        ],
        title=titled("Combinations", answer.held_out),
        text_columns=range(len(factors)),
        strong=best_cells([cell.mean for cell in answer.cells], answer.directions, len(factors)),
    )
    blocks: list[Block] = [cells, _effects_table(answer, answer.effects, "Effects: positive is an improvement")]
    if answer.conditional:
        blocks.append(_effects_table(answer, answer.conditional, "Each factor with another off and on"))
    return [*blocks, *scenes_note(answer.scenes), *interval_note(answer.interval)]


def ablation_rows(answer: Ablation) -> list[list[object]]:
    names = ("metric", "value", "low", "high", "p_value", "reading")
    rows = [
        [" × ".join(effect.factors), _given(effect), *(getattr(effect, name) for name in names), answer.held_out]
        for effect in [*answer.effects, *answer.conditional]
    ]
    return blank_if_missing([["factors", "given", *names, "held_out"], *rows])


def _given(effect: Effect) -> str:
    return ", ".join(f"{factor} {'on' if level else 'off'}" for factor, level in effect.given.items())


def _effects_table(answer: Ablation, effects: Sequence[Effect], title: str) -> Table:
    tested = any(not math.isnan(effect.p_value) for effect in effects)
    rows = [
        [
            " × ".join(effect.factors) + (f", with {_given(effect)}" if effect.given else ""),
            column_label(effect.metric),
            signed(effect.metric, effect.value),
            *([interval_text(effect.metric, effect.low, effect.high), p_text(effect.p_value)] if tested else []),
            effect.reading,
        ]
        for effect in effects
    ]
    columns = ["Factor", "Metric", "Effect", *([interval_heading(answer.confidence), "p"] if tested else []), "Reading"]
    return Table(columns, rows, title=titled(title, answer.held_out), text_columns=(0, 1, len(columns) - 1))
