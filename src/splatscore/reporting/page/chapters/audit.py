"""The report's chapters for audits. A gap is shown as a waterfall from one score to the other."""

import math

from splatscore.reporting.audit import audit_blocks, match_headline
from splatscore.reporting.page.charts import ChartRow, Plot, Point, RowChart, Series
from splatscore.reporting.page.parts import Chapter, Charts, Section, Tile, by_metric, chapter_of
from splatscore.reporting.wording import counted, heading, higher_is_better, joined, label, number, unit_of
from splatscore.results.audit import CrossAudit, GapAudit, MatchAudit


def gap_chapter(audit: GapAudit) -> Chapter:
    metric = next(iter(audit.gap))
    before, after = (number(metric, side.mean[metric], unit=True) for side in (audit.from_, audit.to))
    headline = (
        f"{audit.name} scores {before} {label(metric)} under {audit.from_.preset} and {after} under {audit.to.preset}."
    )
    if audit.axes and audit.axes[0].share[metric]:
        top = audit.axes[0]
        headline += (
            f" The largest part, {number(metric, top.share[metric], signed=True, unit=True)}, comes from {top.axis}."
        )
    charts = by_metric(list(audit.gap), lambda name: [Charts([_waterfall(audit, name)])])
    return chapter_of(
        audit,
        title=f"Audit of {audit.name}",
        headline=headline,
        tiles=[
            Tile(
                f"{label(name)} gap",
                number(name, gap, signed=True),
                unit_of(name),
                " → ".join(number(name, side.mean[name]) for side in (audit.from_, audit.to)),
            )
            for name, gap in audit.gap.items()
        ],
        signatures=[("From", audit.from_.signature), ("To", audit.to.signature)],
        sections=[Section("Where the gap comes from", charts), Section("Axis by axis", audit_blocks(audit))],
    )


def _waterfall(audit: GapAudit, metric: str) -> RowChart:
    def total(name: str, value: float) -> ChartRow:
        return ChartRow(name, math.nan, math.nan, number(metric, value), value, strong=True)

    level = audit.from_.mean[metric]
    rows = [total(audit.from_.preset, level)]
    moving = [effect for effect in audit.axes if number(metric, effect.share[metric]) != number(metric, 0)]
    for effect in moving:
        share = effect.share[metric]
        colour = "better" if (share > 0) == higher_is_better(metric) else "worse"
        name = f"{effect.axis}: {effect.before} → {effect.after}"
        rows.append(ChartRow(name, level, level + share, number(metric, share, signed=True), colour=colour))
        level += share
    left_out = " Those too small to print are left out." if len(moving) < len(audit.axes) else ""
    return RowChart(
        title=heading(metric),
        rows=[*rows, total(audit.to.preset, audit.to.mean[metric])],
        caption=f"Each bar is the Shapley share of one change, and the shares add up to the gap.{left_out}",
        zero=False,
    )


def match_chapter(audit: MatchAudit) -> Chapter:
    headline = match_headline(audit)
    sections = [Section("Protocols", [block for block in audit_blocks(audit) if block != headline])]
    return chapter_of(audit, title=f"Audit of {audit.name}", headline=headline, sections=sections)


def cross_chapter(audit: CrossAudit) -> Chapter:
    headline = f"{counted(len(audit.protocols), 'protocol')} rank {joined(audit.scores)} alike."
    if audit.flips:
        flip = audit.flips[0]
        headline = (
            f"The ranking depends on the protocol: on {label(flip.metric)}, {flip.first} leads under "
            f"{joined(flip.first_wins_under)}, and {flip.second} under {joined(flip.second_wins_under)}."
        )
    metrics = next(iter(audit.scores.values()))[audit.protocols[0]].mean
    plots = [_ranking(audit, metric) for metric in metrics]
    sections = [Section("Scores under each protocol", [Charts(plots), *audit_blocks(audit)])]
    return chapter_of(audit, title="Cross-evaluation", headline=headline, sections=sections)


def _ranking(audit: CrossAudit, metric: str) -> Plot:
    series = []
    for colour, (name, sides) in enumerate(audit.scores.items()):
        values = {protocol: sides[protocol].mean[metric] for protocol in audit.protocols}
        points = [Point(x, y, f"{name}, {under}: {number(metric, y)}") for x, (under, y) in enumerate(values.items())]
        series.append(Series(name, points, colour=colour))
    return Plot(title=heading(metric), series=series, categories=audit.protocols)
