"""The one sentence that states the outcome of a comparison."""

import math
from collections.abc import Iterable, Sequence

from splatscore.metrics.registry import format_score
from splatscore.model.wording import joined_few
from splatscore.results.analysis import Comparison, Comparisons
from splatscore.stats.columns import column_label, with_unit
from splatscore.stats.run_scores import grouped


def summary_sentence(answer: Comparisons) -> str:
    rows = [row for row in answer.comparisons if row.comparable]
    if not rows:
        return f"No method has a score that can be compared with {answer.baseline}'s."
    first = rows[0]
    clauses = _of_two_methods(answer, rows) if len(answer.methods) == 2 else _of_several_methods(answer, rows)
    if untested := [column_label(row.metric) for row in answer.comparisons if not row.comparable]:
        clauses.append(f"{_few(dict.fromkeys(untested))} is not compared, because its form is unknown on one side")
    codes = {finding.code for finding in answer.findings}
    if "unequal-iterations" in codes:
        clauses.append("the runs were trained for different numbers of iterations")
    if first.unit == "scene" and first.count == 2:
        clauses.append("two scenes are too few for a general claim")
    if "mixed-versions" in codes:
        clauses.append("different versions of splatscore computed these scores, which may explain a difference")
    if len({method.protocol == "unknown" for method in answer.methods}) > 1:
        clauses.append("not all scores are known to follow the same protocol")
    if answer.held_out is False:
        clauses.append("these scores measure the fit to training views, and not test quality")
    count = f"Over {first.count:,} {'run' if first.unit == 'seed' else first.unit}s"
    return f"{'With one score for each method' if first.unit == 'none' else count}, {'; '.join(clauses)}."


def _of_two_methods(answer: Comparisons, rows: Sequence[Comparison]) -> list[str]:
    first, *others = rows
    metric, label = first.metric, column_label(first.metric)
    evidence = [f"{format_score(metric, first.candidate_mean)} against {format_score(metric, first.baseline_mean)}"]
    is_worse = first.verdict == "worse"
    if not math.isnan(first.low):
        # The sentence gives a loss as a positive amount, so its interval is of the loss too.
        ends = (-first.high, -first.low) if is_worse else (first.low, first.high)
        is_open = first.verdict == "inconclusive"
        low, high = (format_score(metric, end, signed=is_open) for end in ends)
        subject = f" of {first.candidate}'s gain" if is_open else ""
        evidence.append(f"{answer.confidence * 100:g}% interval{subject} {low} to {high}")
    if not math.isnan(first.p_value):
        evidence.append("p < 0.001" if first.p_value < 0.001 else f"p = {first.p_value:.3f}")
    if first.verdict != "inconclusive":
        amount = with_unit(metric, abs(first.mean))
        claim = f"{first.candidate} is {first.verdict} than {answer.baseline} in {label} by {amount}"
    else:
        test = "cannot be tested" if math.isnan(first.p_value) else "is not significant"
        claim = f"the difference in {label} between {first.candidate} and {answer.baseline} {test}"
    clauses = [f"{claim} ({', '.join(evidence)})"]
    verdicts = grouped((row for row in others if not math.isnan(row.p_value)), lambda row: row.verdict)
    words = {"better": "better", "worse": "worse", "inconclusive": "not significantly different"}
    parts = [
        f"{word} in {_few(column_label(row.metric) for row in verdicts[verdict])}"
        for verdict, word in words.items()
        if verdict in verdicts
    ]
    also = "also " if first.verdict == "better" and "better" in verdicts else ""
    return [*clauses, f"{first.candidate} is {also}{', and '.join(parts)}"] if parts else clauses


def _of_several_methods(answer: Comparisons, rows: Sequence[Comparison]) -> list[str]:
    metric = rows[0].metric
    label, clauses = column_label(metric), []
    if answer.best and answer.against_best:
        value = with_unit(metric, answer.against_best[0].baseline_mean)
        close = [row.candidate for row in answer.against_best if row.verdict != "worse"]
        if all(math.isnan(row.p_value) for row in answer.against_best):
            lead = "but its lead cannot be tested"
        elif close:
            lead = f"but is not significantly ahead of {_few(close)}"
        else:
            lead = "and is significantly ahead of all other methods"
        clauses.append(f"{answer.best} has the best {label} ({value}), {lead}")
    tested = [row for row in rows if not math.isnan(row.p_value)]
    verdicts = grouped((row for row in tested if row.metric == metric), lambda row: row.verdict)
    parts = [
        f"{_few(row.candidate for row in own)} {'is' if len(own) == 1 else 'are'} {verdict}"
        for verdict in ("better", "worse")
        if (own := verdicts.get(verdict))
    ]
    if verdicts:
        outcome = ", and ".join(parts) or "no method differs significantly"
        tests = f"paired tests at the {100 * (1 - answer.confidence):.3g}% level, corrected for their number"
        clauses.append(f"against {answer.baseline}, {outcome} in {label} ({tests})")
    winners = {answer.best, *(row.candidate for row in verdicts.get("better", ()))}
    if losses := [row for row in tested if row.verdict == "worse" and row.candidate in winners]:
        clauses.append(f"but {losses[0].candidate} is worse in {column_label(losses[0].metric)}")
    return clauses or [f"no difference in {label} can be tested"]


def _few(names: Iterable[str]) -> str:
    return joined_few(names, 4, "others")
