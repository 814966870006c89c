"""Comparisons and ablations as tables."""

import math
from collections.abc import Sequence

from splatscore.reporting.blocks import Block, Table
from splatscore.reporting.figures import (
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
from splatscore.stats.columns import column_label, format_value

_MOST_COLUMNS = 8
_COMPARISON_FIELDS = (
    "candidate", "metric", "baseline_mean", "candidate_mean", "mean", "low", "high", "p_value", "p_corrected",
    "verdict", "unit", "count", "wins", "losses", "ties", "top_share", "detectable",
)  # fmt: skip


def comparison_blocks(answer: Comparisons) -> list[Block]:
    methods, comparisons = answer.methods, answer.comparisons
    means = Table(
        ["Method", *(heading(*item) for item in answer.directions.items()), "Runs", "Protocol"],
        [[m.name, *(_mean_text(m, metric) for metric in answer.directions), str(m.runs), m.protocol] for m in methods],
        title=titled(
            "Means" + " ± standard deviation between seeds" * any(m.seed_std for m in methods), answer.held_out
        ),
        text_columns=(0, len(answer.directions) + 2),
        strong=best_cells([method.mean for method in methods], answer.directions, 1),
    )
    verdicts = Table(
        [
            "Candidate",
            "Metric",
            "Δ",
            interval_heading(answer.confidence),
            "p (Holm)" if len(methods) > 2 else "p",
            "Verdict",
        ],
        [
            [
                *_subject(item),
                signed(item.metric, item.mean),
                interval_text(item.metric, item.low, item.high),
                p_text(item.p_corrected),
                item.verdict,
            ]
            for item in comparisons
        ],
        title=titled(f"Against {answer.baseline}: a positive Δ favours the candidate", answer.held_out),
        text_columns=(0, 1, 5),
        strong=frozenset((y, 5) for y, item in enumerate(comparisons) if item.verdict != "inconclusive"),
    )
    evidence = Table(
        ["Candidate", "Metric", "Over", "Wins", "Losses", "Ties", "Detectable", "Share of top few"],
        [
            [
                *_subject(item),
                "one score" if item.unit == "none" else f"{item.count} {'run' if item.unit == 'seed' else item.unit}s",
                *map(str, (item.wins, item.losses, item.ties)),
                format_value(item.metric, item.detectable),
                _share_text(item),
            ]
            for item in comparisons
        ],
        title="Evidence",
        text_columns=(0, 1, 2),
    )
    blocks: list[Block] = [_upright(means), verdicts, evidence]
    several = len(methods[0].scenes) > 1
    if named := [item for item in comparisons if item.typical]:
        rows = [
            [
                *_subject(item),
                *(_view_text(item.metric, view, several) for view in (item.typical, item.gain, item.regression)),
            ]
            for item in named
        ]
        columns = ["Candidate", "Metric", "Typical (median)", "Gain (90%)", "Regression (10%)"]
        blocks.append(Table(columns, rows, title="Views to look at, by quantile of Δ", text_columns=range(5)))
    blocks += [*scenes_note(methods[0].scenes), *interval_note(answer.interval)]
    if answer.gate:
        margins = ", ".join(f"{column_label(metric)} {value:g}" for metric, value in answer.gate.margins.items())
        blocks += [f"Gate failed: {failure}" for failure in answer.gate.failures] or [
            f"Gate passed (margins: {margins})."
        ]
    return blocks


def _upright(table: Table) -> Table:
    """With its rows as columns, where regions or depth would make it too wide to read."""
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
    # Where the rest move the other way the share has no bound, and its size only says how small the net change is.
    return f"{'all' if item.top_share > 1 else f'{item.top_share:.0%}'} in {len(item.top)}"


def _mean_text(method: Method, metric: str) -> str:
    spread = f" ± {format_value(metric, method.seed_std[metric])}" if metric in method.seed_std else ""
    return format_value(metric, method.mean[metric]) + spread


def _view_text(metric: str, view: ViewDelta | None, with_scene: bool) -> str:
    return f"{f'{view.scene}/' * with_scene}{view.name} ({signed(metric, view.delta)})" if view else ""


def ablation_blocks(answer: Ablation) -> list[Block]:
    factors = answer.factors
    cells = Table(
        [*factors, *(heading(*item) for item in answer.directions.items()), "Runs"],
        [
            [
                *(answer.levels[factor][cell.levels[factor]] for factor in factors),
                *(format_value(metric, cell.mean[metric]) for metric in answer.directions),
                str(cell.runs),
            ]
            for cell in answer.cells
        ],
        title=titled("Cells", answer.held_out),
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
