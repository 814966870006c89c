"""An audit as tables and sentences. On the page, a gap is a waterfall from one score to the other."""

import math

from splatscore.metrics.registry import format_score, label_of
from splatscore.model.wording import counted, joined, joined_few
from splatscore.reporting.blocks import Block, Table
from splatscore.reporting.page.charts import ChartRow, Plot, Point, RowChart, Series
from splatscore.reporting.page.parts import Chapter, Charts, Section, Tile, by_metric, make_chapter
from splatscore.reporting.table_text import score_cells
from splatscore.reporting.wording import heading, higher_is_better, label, number, unit_of
from splatscore.results.audit import Audit, AxisEffect, CrossAudit, GapAudit, MatchAudit
from splatscore.stats.run_scores import grouped

_MATCHES_SHOWN = 8


def audit_blocks(audit: Audit) -> list[Block]:
    if isinstance(audit, GapAudit):
        return _gap_blocks(audit)
    return _match_blocks(audit) if isinstance(audit, MatchAudit) else _cross_blocks(audit)


def audit_rows(audit: Audit) -> list[list[object]]:
    """One row for each change and metric, for each protocol that was found, or for each prediction and protocol."""
    if isinstance(audit, GapAudit):
        effects: list[list[object]] = [
            [each.axis, each.before, each.after, metric, each.share[metric], each.error[metric], each.alone[metric]]
            for each in audit.axes
            for metric in audit.gap
        ]
        return [["axis", "before", "after", "metric", "share", "error", "alone"], *effects]
    if isinstance(audit, MatchAudit):
        found: list[list[object]] = [
            [match.protocol, match.preset, bool(audit.matches), *(match.mean[metric] for metric in audit.targets)]
            for match in audit.matches or audit.nearest
        ]
        return [["protocol", "preset", "fits", *audit.targets], *found]
    sides = [(name, protocol, side) for name, row in audit.scores.items() for protocol, side in row.items()]
    scores: list[list[object]] = [[name, protocol, *side.mean.values()] for name, protocol, side in sides]
    return [["name", "protocol", *sides[0][2].mean], *scores]


def _is_printed(metric: str, value: float) -> bool:
    return bool(format_score(metric, abs(value)).strip("0."))


def _signed(metric: str, value: float) -> str:
    return format_score(metric, value, signed=_is_printed(metric, value))


def _moves_a_digit(effect: AxisEffect) -> bool:
    return any(_is_printed(metric, value) for part in (effect.share, effect.alone) for metric, value in part.items())


def _gap_blocks(audit: GapAudit) -> list[Block]:
    metrics = list(audit.gap)
    totals = [
        [f"{word} {side.preset}", *score_cells(side.mean, metrics)]
        for word, side in (("From", audit.from_), ("To", audit.to))
    ]
    totals.append(["Gap", *(_signed(metric, audit.gap[metric]) for metric in metrics)])
    blocks: list[Block] = [Table([audit.name, *map(label_of, metrics)], totals, strong=frozenset({(2, 0), (2, 1)}))]
    if moving := [effect for effect in audit.axes if _moves_a_digit(effect)]:
        rows = []
        for effect in moving:
            cells = [effect.axis, f"{effect.before} → {effect.after}"]
            for metric in metrics:
                error = f" ± {format_score(metric, effect.error[metric])}" if audit.orders_sampled else ""
                cells += [_signed(metric, effect.share[metric]) + error, _signed(metric, effect.alone[metric])]
            rows.append(cells)
        columns = [f"{label_of(metric)} {kind}" for metric in metrics for kind in ("share", "alone")]
        blocks.append(moving[0].sentence)
        blocks.append(Table(["Axis", "Change", *columns], rows, text_columns=(0, 1)))
        blocks.append('The shares add up to the gap. "Alone" is the effect of making only that change.')
    if still := [effect.axis for effect in audit.axes if not _moves_a_digit(effect)]:
        blocks.append(f"These axes change the scores by less than the last digit shown: {', '.join(still)}.")
    if audit.orders_sampled:
        blocks.append(
            f"The shares are exact among the largest changes. What the others add is a mean over "
            f"{audit.orders_sampled} orders (seed {audit.seed}), ± one standard error."
        )
    if audit.not_applicable:
        by_reason = grouped(audit.not_applicable, lambda each: each.reason)
        listed = (f"{', '.join(each.axis for each in alike)} ({reason})" for reason, alike in by_reason.items())
        blocks.append(f"These axes differ but have no effect here: {'; '.join(listed)}.")
    if claim := audit.claimed:
        gap, explained, remaining = (_signed(claim.metric, x) for x in (claim.gap, claim.explained, claim.remaining))
        blocks.append(
            f"Of the claimed {label_of(claim.metric)} gap of {gap}, the protocols explain {explained}. "
            f"The remaining {remaining} comes from the models or the data."
        )
    return [*blocks, f"From: {audit.from_.signature}", f"To:   {audit.to.signature}"]


def _match_headline(audit: MatchAudit) -> str:
    """Say in one sentence what the matches share, or which protocol is nearest."""
    wanted = joined(f"{label_of(metric)} {_as_given(audit, metric)}" for metric in audit.targets)
    if audit.shared:
        return f"{audit.name} scores {wanted} with {joined(map(_setting, audit.shared.items()))}."
    if audit.matches:
        return f"{audit.name} scores {wanted} under {audit.matches[0].protocol}."
    none = f"None of {counted(audit.searched, 'protocol')} gives {wanted} for {audit.name}."
    if not audit.nearest:
        return none
    nearest = audit.nearest[0]
    scores = joined(f"{label_of(metric)} {format_score(metric, nearest.mean[metric])}" for metric in audit.targets)
    return f"{none} The nearest is {nearest.protocol}, with {scores}."


def _as_given(audit: MatchAudit, metric: str) -> str:
    """Print a target with its trailing zeros, because they set the tolerance."""
    value, digits = audit.targets[metric], max(0, round(-math.log10(2 * audit.tolerances[metric])))
    return f"{value:.{digits}f}" if round(value, digits) == value else repr(value)


def _setting(item: tuple[str, str]) -> str:
    name, value = item
    if name == "views":
        count, _, split = value.partition(" ")
        return counted(int(count), f"{split} view")
    phrases = {"background": f"a {value} background", "resolution": f"{value} images"}
    return phrases.get(name, f"{name}={value}")


def _match_blocks(audit: MatchAudit) -> list[Block]:
    listed = audit.matches[:_MATCHES_SHOWN] or audit.nearest
    rows = [
        [match.protocol, *(format_score(metric, match.mean[metric], digits=5) for metric in audit.targets)]
        for match in listed
    ]
    table = Table(["Protocol", *map(label_of, audit.targets)], rows)
    next_step = [audit.next_step] if audit.next_step else []
    if not audit.matches:
        return [_match_headline(audit), table, *next_step]
    blocks: list[Block] = [_match_headline(audit)]
    if presets := [match.preset for match in audit.matches if not match.changes]:
        blocks.append(f"Presets that give it unchanged: {joined_few(presets, _MATCHES_SHOWN)}.")
    blocks.append(table)
    if len(audit.matches) > 1:
        hidden = " --json lists them all." if len(audit.matches) > len(listed) else ""
        other = next((name for name in ("ssim", "psnr", "lpips") if name not in audit.targets), None)
        advice = f" To narrow them down, add a second score, such as --match {other}=VALUE." if other else ""
        blocks.append(f"{counted(len(audit.matches), 'protocol')} fit to the last digit given.{hidden}{advice}")
    return [*blocks, *next_step]


def _cross_blocks(audit: CrossAudit) -> list[Block]:
    blocks: list[Block] = []
    sides = list(audit.scores.values())
    for metric in sides[0][audit.protocols[0]].mean:
        values = [[row[protocol].mean[metric] for protocol in audit.protocols] for row in sides]
        best = max if higher_is_better(metric) else min
        tops = [best(column) for column in zip(*values, strict=True)]
        strong = frozenset((y, x + 1) for y, row in enumerate(values) for x, v in enumerate(row) if v == tops[x])
        rows = [[name, *(format_score(metric, v) for v in row)] for name, row in zip(audit.scores, values, strict=True)]
        blocks.append(Table([label_of(metric), *audit.protocols], rows, strong=strong))
    blocks += [
        f"The ranking flips: on {label_of(flip.metric)}, {flip.first} leads under {', '.join(flip.first_wins_under)}, "
        f"and {flip.second} under {', '.join(flip.second_wins_under)}."
        for flip in audit.flips
    ]
    return blocks if audit.flips else [*blocks, "Every protocol gives the same ranking."]


def audit_chapter(audit: Audit) -> Chapter:
    if isinstance(audit, GapAudit):
        return _gap_chapter(audit)
    return _match_chapter(audit) if isinstance(audit, MatchAudit) else _cross_chapter(audit)


def _gap_chapter(audit: GapAudit) -> Chapter:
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
    return make_chapter(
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


def _match_chapter(audit: MatchAudit) -> Chapter:
    headline = _match_headline(audit)
    sections = [Section("Protocols", [block for block in audit_blocks(audit) if block != headline])]
    return make_chapter(audit, title=f"Audit of {audit.name}", headline=headline, sections=sections)


def _cross_chapter(audit: CrossAudit) -> Chapter:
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
    return make_chapter(audit, title="Cross-evaluation", headline=headline, sections=sections)


def _ranking(audit: CrossAudit, metric: str) -> Plot:
    series = []
    for colour, (name, sides) in enumerate(audit.scores.items()):
        values = {protocol: sides[protocol].mean[metric] for protocol in audit.protocols}
        points = [Point(x, y, f"{name}, {under}: {number(metric, y)}") for x, (under, y) in enumerate(values.items())]
        series.append(Series(name, points, colour=colour))
    return Plot(title=heading(metric), series=series, categories=audit.protocols)
