"""The chapter of `ablate`: the effects with their intervals, and an interaction plot for each pair of factors."""

from itertools import combinations
from statistics import fmean

from splatscore.reporting.comparisons import ablation_blocks
from splatscore.reporting.page.charts import ChartRow, Plot, Point, RowChart, Series
from splatscore.reporting.page.parts import Chapter, Charts, Part, Section, by_metric, chapter_of
from splatscore.reporting.wording import estimate, heading, joined, label, number
from splatscore.results.analysis import Ablation

_TONES = {"helps": "better", "synergistic": "better", "hurts": "worse", "overlapping": "worse"}


def ablation_chapter(answer: Ablation) -> Chapter:
    return chapter_of(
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
