"""`breakdown`: how does each part fare, and how does that change with the number of training views?"""

from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean

from splatscore.analysis.saving import file_writer
from splatscore.formats.files import PathLike
from splatscore.formats.results import load_result
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.model.measures import region_of
from splatscore.protocol.signature import scoring_differences
from splatscore.results.breakdown import Breakdown, BreakdownRow
from splatscore.results.result import Result

_Groups = Mapping[tuple[str, int | None], Sequence[Result]]


def breakdown(
    *results: PathLike | Result, force: bool = False, output: PathLike | None = None, format: str | None = None
) -> Breakdown:
    """Tabulate results of `evaluate`. Those with one name and one number of training views share a row.

    Args:
        results: Results, or their files.
        force: Go on, with a warning, where rows differ in how they were scored or in their scenes.
        output: Where to save the answer.
        format: Of that file: json, csv, markdown or latex. By default its extension says.
    """
    save = file_writer(output, format)
    if not results:
        raise InputError("There is nothing to tabulate. Give results that eval -o wrote.")
    loaded = [result if isinstance(result, Result) else load_result(result) for result in results]
    groups: dict[tuple[str, int | None], list[Result]] = {}
    for result in sorted(loaded, key=lambda result: (result.name, _training_views(result) or 0)):
        groups.setdefault((result.name, _training_views(result)), []).append(result)
    findings = []
    if reasons := _differences(loaded, groups):
        message = f"These results cannot be set side by side: {'; '.join(reasons)}."
        if not force:
            raise InputError(f"{message} Score them alike, or pass --force.")
        findings.append(Finding("incomparable", "warning", message))
    if unknown := [name for name, count in groups if count is None]:
        message = f"The number of training views of {', '.join(unknown)} is not recorded."
        findings.append(Finding("training-views-unknown", "warning", message, fix="Pass --training-views to eval."))
    rows = []
    for (name, count), group in groups.items():
        scenes = [[run.mean for run in group if run.truth_hash == scene] for scene in sorted(_scenes(group))]
        if len(scenes) < len(group):
            message = f"Several results called {name} score one scene with as many training views, and are averaged."
            fix = "If they are different methods and not seeds, tell them apart with eval --name."
            findings.append(Finding("repeated-runs", "warning", message, {"name": name}, fix=fix))
        mean, signatures = _mean([_mean(runs) for runs in scenes]), sorted({run.signature for run in group})
        # A scene may lack a part, but a score of the whole image is lacking only where it was not asked for.
        if partial := [
            score
            for score in mean
            if not region_of(score) and not all(any(score in run for run in runs) for runs in scenes)
        ]:
            message = f"{_label(name, count)} has {', '.join(partial)} on only some scenes, and so no mean of it."
            findings.append(Finding("missing-value", "warning", message, fix="Score all with the same --metrics."))
            mean = {score: value for score, value in mean.items() if score not in partial}
        rows.append(BreakdownRow(name=name, training_views=count, runs=len(group), mean=mean, signatures=signatures))
    inputs = [str(result) for result in results if not isinstance(result, Result)]
    answer = Breakdown(rows=rows, findings=findings, inputs=inputs)
    save(answer)
    return answer


def _training_views(result: Result) -> int | None:
    count = result.details.get("training_views")
    return count if isinstance(count, int) else None


def _scenes(group: Iterable[Result]) -> set[str]:
    return {result.truth_hash for result in group}


def _mean(scores: Sequence[Mapping[str, float]]) -> dict[str, float]:
    names = dict.fromkeys(name for some in scores for name in some)
    return {name: fmean(some[name] for some in scores if name in some) for name in names}


def _differences(results: Sequence[Result], groups: _Groups) -> list[str]:
    reasons = []
    scores = {score for result in results for score in result.mean}
    for result in results:
        reasons += [
            f"they differ in {axis}" for axis in scoring_differences(results[0].protocol, result.protocol, scores)
        ]
    if len({tuple(result.details["depth"]["choices"]) for result in results if "depth" in result.details}) > 1:
        reasons.append("they differ in how depth was drawn or aligned")
    (first, reference), *others = groups.items()
    reasons += [
        f"{_label(*key)} and {_label(*first)} cover different scenes, views or masks"
        for key, group in others
        if _scenes(group) != _scenes(reference)
    ][:1]
    return list(dict.fromkeys(reasons))


def _label(name: str, count: int | None) -> str:
    return f"{name} ({count} training views)" if count else name
