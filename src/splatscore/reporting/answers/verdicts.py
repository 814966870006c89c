"""The top of a comparison's chapter: which method is best, each method's score, and how sure that is."""

import math
from collections.abc import Iterable, Sequence

from splatscore.metrics.registry import region_of, user_descriptions
from splatscore.model.wording import counted, joined, joined_few
from splatscore.reporting.page.parts import Tile
from splatscore.reporting.table_text import interval_heading
from splatscore.reporting.wording import heading, label, number, score_text, unit_of
from splatscore.results.analysis import ComparedMethod, Comparison, Comparisons
from splatscore.stats.run_scores import grouped

_MOST_METRICS = 3
_MOST_TILES = 12


def leading_rows(answer: Comparisons) -> list[Comparison]:
    """Return the rows of the first few whole-image metrics and of the user's own, also with fitted cameras."""
    metrics = list(dict.fromkeys(row.metric for row in answer.comparisons))
    whole = [metric for metric in metrics if not region_of(metric) and not metric.startswith("fit/")]
    leading = (whole or metrics)[:_MOST_METRICS] + list(user_descriptions(whole))
    return [row for row in answer.comparisons if row.metric in leading or row.metric.removeprefix("fit/") in leading]


def regional_rows(answer: Comparisons) -> list[Comparison]:
    """Return the rows of the first metric within each region."""
    rows = answer.comparisons
    return [row for row in rows if row.metric == f"{region_of(row.metric)}/{rows[0].metric}"]


def comparison_headline(answer: Comparisons) -> str:
    rows = leading_rows(answer)
    if not rows:
        return f"No method shares a score with {answer.baseline}."
    row = rows[0]
    scope = f" over {counted(row.count, row.unit)}" if row.unit != "none" else ""
    scope += ", on views that were trained on" if answer.held_out is False else ""
    if not _is_ranked(each for each in rows if each.metric == row.metric):
        return f"The methods may have computed {label(row.metric)} in different ways, so they are not ranked by it."
    if len(answer.methods) > 2:
        sentence = _best_sentence(answer, row.metric, scope)
    elif row.verdict == "inconclusive":
        change = _difference(row, answer)
        sentence = f"{row.candidate} is not shown to differ from {answer.baseline}{scope}: its {label(row.metric)} is "
        sentence += f"{change}, which is inconclusive." if row.mean else f"{change}."
    else:
        amount = f"{number(row.metric, abs(row.mean), unit=True)} {label(row.metric)}"
        sentence = f"{row.candidate} is {row.verdict} than {answer.baseline} by {amount}{scope}."
    contrary = ", and ".join(filter(None, [_other_leaders(answer), _contrary_verdicts(answer)]))
    return f"{sentence} But {contrary}." if contrary else sentence


def comparison_tiles(answer: Comparisons) -> list[Tile]:
    """With two methods there is a tile for each metric. With more, there is a tile for each method, best first."""
    rows = leading_rows(answer)
    if len(answer.methods) == 2:
        return [
            Tile(
                f"{heading(row.metric, answer.directions[row.metric])} of {row.candidate}",
                number(row.metric, row.candidate_mean),
                unit_of(row.metric),
                _verdict_note(row, answer, f"{answer.baseline} ({number(row.metric, row.baseline_mean)})"),
                "" if row.verdict == "inconclusive" else row.verdict,
            )
            for row in rows[:_MOST_TILES]
        ]
    if not rows or not _is_ranked(row for row in rows if row.metric == rows[0].metric):
        return []
    metric, *other_metrics = dict.fromkeys(row.metric for row in rows)
    ranked = _ranked(answer, metric)
    against_best = _against_best(answer, metric, ranked[0])
    tiles = []
    for method in ranked[:_MOST_TILES]:
        note = f"The best {label(metric)}" if method.mean[metric] == ranked[0].mean[metric] else ""
        if method.name in against_best:
            note = _verdict_note(against_best[method.name], answer, "the best")
        lines = filter(None, [score_text(method.mean, other_metrics), note])
        tone = "better" if method is ranked[0] else ""
        tiles.append(Tile(method.name, number(metric, method.mean[metric]), unit_of(metric), "\n".join(lines), tone))
    return tiles


def _ranked(answer: Comparisons, metric: str) -> list[ComparedMethod]:
    scored = [method for method in answer.methods if not math.isnan(method.mean.get(metric, math.nan))]
    return sorted(scored, key=lambda method: -answer.directions[metric] * method.mean[metric])


def _against_best(answer: Comparisons, metric: str, best: ComparedMethod) -> dict[str, Comparison]:
    """Return each other method's test against the best. A file of version 0.1 has only tests against the baseline."""
    rows = answer.against_best if answer.best == best.name else []
    rows = rows or (answer.comparisons if answer.baseline == best.name else [])
    return {row.candidate: row for row in rows if row.metric == metric}


def _best_sentence(answer: Comparisons, metric: str, scope: str) -> str:
    best, *others = _ranked(answer, metric)
    value = number(metric, best.mean[metric], unit=True)
    if tied := [method.name for method in others if method.mean[metric] == best.mean[metric]]:
        return f"{joined_few([best.name, *tied], 3)} share the best {label(metric)}{scope}: {value}."
    sentence = f"{best.name} has the best {label(metric)}{scope}: {value}."
    tests = [row for row in _against_best(answer, metric, best).values() if not math.isnan(row.p_value)]
    if len(tests) < len(others):
        return f"{sentence} Its lead has not been tested against every other method."
    beaten, close = (
        joined_few([row.candidate for row in tests if (row.verdict == "worse") == wanted], 3)
        for wanted in (True, False)
    )
    if not close:
        return f"{sentence} Its lead over every other method is significant."
    if not beaten:
        return f"{sentence} Its lead is not significant over any other method."
    return f"{sentence} Its lead is significant over {beaten}, but not over {close}."


def _other_leaders(answer: Comparisons) -> str:
    """Among three or more methods, name those that are best on another metric than the first."""
    if len(answer.methods) < 3:
        return ""
    rows = leading_rows(answer)
    first, *others = (metric for metric, own in grouped(rows, lambda row: row.metric).items() if _is_ranked(own))
    best = _ranked(answer, first)[0]
    led: dict[str, list[str]] = {}
    for metric in others:
        for leader in _ranked(answer, metric)[:1]:
            if number(metric, leader.mean[metric]) != number(metric, best.mean.get(metric, math.nan)):
                led.setdefault(leader.name, []).append(label(metric))
    return ", and ".join(f"{name} has the best {joined(metrics)}" for name, metrics in led.items())


def _contrary_verdicts(answer: Comparisons) -> str:
    """Name the first verdicts that go against the first metric's, in a region or on another metric."""
    rows, several = leading_rows(answer), len(answer.methods) > 2
    first = {row.candidate: row for row in rows if row.metric == rows[0].metric}

    def is_contrary(row: Comparison) -> bool:
        main = first.get(row.candidate)
        if not main or row.verdict in {main.verdict, "inconclusive"}:
            return False
        # A headline of several methods does not say that a pair is inconclusive, so only the other sign surprises.
        return not several or row.mean * main.mean < 0

    losses = sorted((row for row in regional_rows(answer) if row.verdict == "worse"), key=lambda row: row.mean)
    contrary = list(filter(is_contrary, [*losses, *rows]))
    if not contrary:
        return ""
    candidate, verdict = contrary[0].candidate, contrary[0].verdict
    metrics = [label(row.metric) for row in contrary if (row.candidate, row.verdict) == (candidate, verdict)]
    than = f" than {answer.baseline}" if several else ""
    return f"{candidate} is {verdict}{than} on {joined_few(metrics, 2)}"


def _is_ranked(rows: Iterable[Comparison]) -> bool:
    return all(row.comparable for row in rows)


def _difference(row: Comparison, answer: Comparisons) -> str:
    """Say how the candidate's value differs, as in "0.0600 higher". A row's own sign says only which is better."""
    rise = row.mean * answer.directions[row.metric]
    if not rise or math.isnan(rise):
        return "the same" if rise == 0 else "not comparable"
    return f"{number(row.metric, abs(rise), unit=True)} {'higher' if rise > 0 else 'lower'}"


def _verdict_note(row: Comparison, answer: Comparisons, other: str) -> str:
    if not row.comparable or math.isnan(row.mean):
        return f"Not comparable with {other}"
    if row.mean == 0:
        return f"The same as {other}"
    note = f"{_difference(row, answer)} than {other}"
    if math.isnan(row.p_value):
        return f"{note}, with too few scores for a test"
    verdict = f"significantly {row.verdict}"
    if row.verdict == "inconclusive":
        corrected = row.p_value < 1 - answer.confidence <= row.p_corrected
        verdict = "not significant after Holm's correction" if corrected else "not significant"
    # The interval is of the amount that the note states, so it is mirrored where the candidate lost.
    ends: Sequence[float] = (row.low, row.high) if row.mean > 0 else (-row.high, -row.low)
    interval = " to ".join(number(row.metric, end) for end in ends)
    return f"{note}: {verdict}" + (
        "" if math.isnan(row.low) else f" ({interval_heading(answer.confidence)} {interval})"
    )
