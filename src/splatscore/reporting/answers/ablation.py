"""An ablation: its tables, its effects with their intervals, and an interaction plot for each pair of factors."""

import math
from collections.abc import Sequence
from itertools import combinations
from statistics import fmean

from splatscore.model.wording import joined
from splatscore.reporting.blocks import Block, Table
from splatscore.reporting.page.charts import ChartRow, Plot, Point, RowChart, Series
from splatscore.reporting.page.parts import Chapter, Charts, Part, Section, by_metric, make_chapter
from splatscore.reporting.table_text import (
    best_cells,
    blank_if_missing,
    interval_heading,
    interval_note,
    interval_text,
    p_text,
    scenes_note,
    score_cells,
    signed,
    titled,
)
from splatscore.reporting.wording import estimate, heading, label, number
from splatscore.results.analysis import Ablation, Effect
from splatscore.stats.columns import column_label

_TONES = {"helps": "better", "synergistic": "better", "hurts": "worse", "overlapping": "worse"}


def ablation_blocks(answer: Ablation) -> list[Block]:
    factors = answer.factors
    cells = Table(
        [*factors, *(heading(*item) for item in answer.directions.items()), "Runs"],
        [
            [
                *(answer.levels[factor][cell.levels[factor]] for factor in factors),
                *score_cells(cell.mean, answer.directions),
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


def ablation_chapter(answer: Ablation) -> Chapter:
    return make_chapter(
        answer,
        title=f"Ablation of {joined(answer.factors)}",
        headline=_headline(answer, answer.effects[0].metric),
        sections=[Section("Effects", effect_charts(answer)), Section("Tables", ablation_blocks(answer))],
    )


def effect_charts(answer: Ablation) -> list[Part]:
    def charts(metric: str) -> list[Part]:
        pairs = [_interaction(answer, metric, *pair) for pair in combinations(answer.factors, 2)]
        return [Charts([_effects(answer, metric), *pairs])]

    return by_metric(list(dict.fromkeys(effect.metric for effect in answer.effects)), charts)


def _headline(answer: Ablation, metric: str) -> str:
    effects = sorted((effect for effect in answer.effects if effect.metric == metric), key=lambda e: -abs(e.value))
    mains = [
        f"{effect.factors[0]} {'worsens' if effect.value < 0 else 'improves'} it "
        f"by {number(metric, abs(effect.value), unit=True)}"
        + (" (inconclusive)" if effect.reading == "inconclusive" else "")
        for effect in effects
        if len(effect.factors) == 1
    ]
    sentence = f"For {label(metric)}, {joined(mains[:3])}."
    if pair := next((effect for effect in effects if len(effect.factors) == 2), None):
        size = number(metric, pair.value, signed=True, unit=True)
        sentence += f" Together, {joined(pair.factors)} are {pair.reading} ({size})."
    return sentence


def _effects(answer: Ablation, metric: str) -> RowChart:
    rows = [
        ChartRow(
            f"{' × '.join(effect.factors)} ({effect.reading})",
            effect.low,
            effect.high,
            estimate(metric, effect.value, effect.low, effect.high),
            effect.value,
            _TONES.get(effect.reading, "muted"),
        )
        for effect in answer.effects
        if effect.metric == metric
    ]
    return RowChart(
        title=f"Effects on {label(metric)}",
        rows=rows,
        x_label="Positive is an improvement",
        wide=len(answer.factors) != 2,
    )


def _interaction(answer: Ablation, metric: str, first: str, second: str) -> Plot:
    def point(x: bool, held: bool) -> Point:
        cells = [cell for cell in answer.cells if (cell.levels[first], cell.levels[second]) == (x, held)]
        mean = fmean(cell.mean.get(metric, float("nan")) for cell in cells)
        return Point(int(x), mean, number(metric, mean, unit=True))

    def level(factor: str, on: bool) -> str:
        return f"{'with' if on else 'without'} {factor}"

    return Plot(
        title=f"{heading(metric, answer.directions[metric])}: {first} × {second}",
        series=[
            Series(level(second, held), [point(False, held), point(True, held)], colour=int(held))
            for held in (False, True)
        ],
        y_label=heading(metric, answer.directions[metric]),
        categories=[level(first, False), level(first, True)],
        caption="Parallel lines mean that the effects add up.",
    )
