"""Audits as tables and sentences."""

from splatscore.model.measures import format_score, label_of, measure_of
from splatscore.reporting.blocks import Block, Table
from splatscore.results.audit import Audit, AxisEffect, CrossAudit, GapAudit, MatchAudit

_MATCHES_SHOWN = 15


def audit_blocks(audit: Audit) -> list[Block]:
    if isinstance(audit, GapAudit):
        return _gap_blocks(audit)
    return _match_blocks(audit) if isinstance(audit, MatchAudit) else _cross_blocks(audit)


def _signed(metric: str, value: float) -> str:
    text = format_score(metric, abs(value))
    return text if not text.strip("0.") or text == "nan" else ("+" if value > 0 else "-") + text


def _shows(effect: AxisEffect) -> bool:
    return any(
        _signed(metric, value).strip("0.") for part in (effect.share, effect.alone) for metric, value in part.items()
    )


def _gap_blocks(audit: GapAudit) -> list[Block]:
    metrics = list(audit.gap)
    totals = [
        [f"{word} {side.preset}", *(format_score(metric, side.mean[metric]) for metric in metrics)]
        for word, side in (("From", audit.from_), ("To", audit.to))
    ]
    totals.append(["Gap", *(_signed(metric, audit.gap[metric]) for metric in metrics)])
    blocks: list[Block] = [Table([audit.name, *map(label_of, metrics)], totals, strong=frozenset({(2, 0), (2, 1)}))]
    if moving := [effect for effect in audit.axes if _shows(effect)]:
        rows = []
        for effect in moving:
            cells = [effect.axis, f"{effect.before} → {effect.after}"]
            for metric in metrics:
                error = f" ± {format_score(metric, effect.error[metric])}" if audit.orders_sampled else ""
                cells += [_signed(metric, effect.share[metric]) + error, _signed(metric, effect.alone[metric])]
            rows.append(cells)
        columns = [f"{label_of(metric)} {kind}" for metric in metrics for kind in ("share", "alone")]
        blocks.append(Table(["Axis", "Change", *columns], rows, text_columns=(0, 1)))
        blocks += [effect.sentence for effect in moving]
    if still := [effect.axis for effect in audit.axes if not _shows(effect)]:
        blocks.append(f"No printed digit moves with {', '.join(still)}.")
    if audit.orders_sampled:
        blocks.append(
            f"Shares are exact among the strongest axes. What the others add is a mean over {audit.orders_sampled} "
            f"orders (seed {audit.seed}), ± one standard error."
        )
    for reason in dict.fromkeys(idle.reason for idle in audit.not_applicable):
        axes = ", ".join(idle.axis for idle in audit.not_applicable if idle.reason == reason)
        blocks.append(f"Cannot apply here: {axes} ({reason}).")
    if claim := audit.claimed:
        gap, explained, remaining = (_signed(claim.metric, x) for x in (claim.gap, claim.explained, claim.remaining))
        blocks.append(
            f"Of the claimed {label_of(claim.metric)} gap of {gap}, convention explains {explained}. "
            f"The remaining {remaining} lies in the models or the data."
        )
    return [*blocks, f"From: {audit.from_.signature}", f"To:   {audit.to.signature}"]


def _match_blocks(audit: MatchAudit) -> list[Block]:
    wanted = ", ".join(f"{label_of(m)} {value:g} ± {audit.tolerances[m]:g}" for m, value in audit.targets.items())
    listed = audit.matches[:_MATCHES_SHOWN] or audit.nearest
    rows = [[match.protocol, *(f"{match.mean[metric]:.5f}" for metric in audit.targets)] for match in listed]
    table = Table(["Protocol", *map(label_of, audit.targets)], rows)
    if not audit.matches:
        return [f"None of {audit.searched} protocols gives {wanted} for {audit.name}. The nearest presets:", table]
    blocks: list[Block] = [f"{len(audit.matches)} of {audit.searched} protocols give {wanted} for {audit.name}:", table]
    if hidden := len(audit.matches) - len(listed):
        blocks.append(f"--json lists the other {hidden}.")
    return blocks


def _cross_blocks(audit: CrossAudit) -> list[Block]:
    blocks: list[Block] = []
    sides = list(audit.scores.values())
    for metric in sides[0][audit.protocols[0]].mean:
        values = [[row[protocol].mean[metric] for protocol in audit.protocols] for row in sides]
        best = max if (measure := measure_of(metric)) and measure.higher_is_better else min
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
