"""Choose the views whose images a page shows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from splatscore.model.errors import InputError
from splatscore.model.wording import joined
from splatscore.reporting.answers.view_scores import leading_scores, ranked_views
from splatscore.reporting.assembly.grouping import Group
from splatscore.reporting.wording import label, number
from splatscore.results.analysis import Comparison, ViewDelta
from splatscore.results.result import Result

MOST_VIEWS = 32
_MOST_SUITE_VIEWS = 12
"""A suite's page is written without being asked for, so it shows fewer views and takes less time."""


@dataclass(frozen=True)
class ViewChoice:
    reasons: dict[str, str]
    """Why each view is shown, by its name. The most important view comes first."""
    rule: str
    """A sentence on how the views were chosen."""


def choose_views(groups: Sequence[Group], asked: Sequence[str]) -> dict[Group, ViewChoice]:
    """Take the views that the user asked for. If there are none, share the page's limit evenly among the groups."""
    if asked:
        return _asked_views(groups, asked)
    limit = _MOST_SUITE_VIEWS if any(group.scene for group in groups) else MOST_VIEWS
    none = ViewChoice({}, f"A page shows at most {limit} views. To see these images, report these results alone.")
    return {
        group: _by_rule(group, max(1, limit // len(groups))) if index < limit else none
        for index, group in enumerate(groups)
    }


def _asked_views(groups: Sequence[Group], asked: Sequence[str]) -> dict[Group, ViewChoice]:
    names = {group: _view_names(group.results[0], asked) for group in groups}
    if unknown := [name for name in asked if not any(name in known for known in names.values())]:
        examples = joined(view.name for group in groups[:1] for view in group.results[0].views[:3])
        advice = f"Name it as the results do, such as {examples}." if groups else "Give results that eval saved."
        raise InputError(f"No result has a view {unknown[0]!r}. {advice}")
    reasons = {
        group: {names[group][name]: "Chosen by the author" for name in asked if name in names[group]}
        for group in groups
    }
    if (count := sum(map(len, reasons.values()))) > MOST_VIEWS:
        raise InputError(f"A page shows at most {MOST_VIEWS} views, and this would be {count}. Name fewer.")
    rule = "The views were chosen by the author, and not by a rule."
    return {group: ViewChoice(own, rule) for group, own in reasons.items() if own}


def _view_names(result: Result, asked: Sequence[str]) -> dict[str, str]:
    """Map each name that the user may give to its view. They may use the names of a run's files, such as 00003."""
    own = {view.name: view.name for view in result.views}
    saved = {saved: name for name, saved in result.details.get("saved_names", {}).items() if name in own}
    return own | saved if saved.keys() >= {*asked} and not own.keys() >= {*asked} else own


def _by_rule(group: Group, limit: int) -> ViewChoice:
    first, *other_scores = leading_scores(group.results)
    rows = [row for row in group.comparison.comparisons if row.typical] if group.comparison else []
    rows = [row for row in rows if row.metric == rows[0].metric]
    needed = [*_worst_views(group, first), *_named_by_findings(group)]
    if rows:
        named = [item for row in rows for item in _named_by_comparison(row)]
        # The page opens on a typical view, unless there is room for so few that a worst view would be lost.
        candidates = [named[0], *needed, *named[1:]] if limit == 1 or limit > len(needed) else [*needed, *named]
        rule = f"the views at the median and the 10% and 90% quantiles of the {label(rows[0].metric)} differences"
    else:
        ranked = ranked_views(group.results[0], first)
        places = {len(ranked) - 1: "Best"}
        for place, word in ((len(ranked) - 1) // 2, "Median"), (1, "Second worst"), (2, "Third worst"):
            places.setdefault(place, word)
        whose = f" of {group.results[0].name}" if len(group.results) > 1 else ""
        candidates = [*needed, *((ranked[at], word + whose) for at, word in places.items() if 0 < at < len(ranked))]
        rule = f"the best, the median and the next two worst by {label(first)}"
    reasons: dict[str, list[str]] = {}
    for name, reason in candidates:
        reasons.setdefault(name, []).append(reason)
    for name, reason in (item for score in other_scores for item in _worst_views(group, score)):
        reasons.setdefault(name, [reason])
    cut = f" This page has room for {limit} of these {len(reasons)}." if len(reasons) > limit else ""
    return ViewChoice(
        {name: "; ".join(dict.fromkeys(texts)) for name, texts in list(reasons.items())[:limit]},
        f"The views were chosen by a rule: each method's worst, those that a finding names, and {rule}.{cut}",
    )


def _worst_views(group: Group, score: str) -> Iterator[tuple[str, str]]:
    methods: dict[str, list[str]] = {}
    for result in group.results:
        for name in ranked_views(result, score)[:1]:
            methods.setdefault(name, []).append(result.name)
    for name, own in methods.items():
        yield name, f"Worst {label(score)}" + (f" of {joined(own)}" if len(group.results) > 1 else "")


def _named_by_findings(group: Group) -> Iterator[tuple[str, str]]:
    """A finding's evidence may list many views. Those that its message names are the ones that a reader looks for."""
    known = {view.name for view in group.results[0].views}
    findings = [finding for result in group.results for finding in result.findings]
    for finding in findings + (group.comparison.findings if group.comparison else []):
        for value in finding.evidence.values():
            for name in value if isinstance(value, list | tuple | dict) else [value]:
                if isinstance(name, str) and name in known and name in finding.message:
                    yield name, f"Named by {finding.code}"


def _named_by_comparison(row: Comparison) -> Iterator[tuple[str, str]]:
    def described(view: ViewDelta, change: str) -> tuple[str, str]:
        if view.delta == 0:
            return view.name, f"No change for {row.candidate}"
        amount = number(row.metric, abs(view.delta), unit=True)
        return view.name, f"{change} for {row.candidate} ({amount})"

    if row.typical:
        yield described(row.typical, "Typical gain" if row.typical.delta > 0 else "Typical loss")
    if row.gain and row.gain.delta > 0:
        yield described(row.gain, "Gain")
    if row.regression and row.regression.delta < 0:
        yield described(row.regression, "Loss")
