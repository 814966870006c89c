"""`breakdown`: how does each part score, and how does that change with the number of training views?"""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from statistics import fmean

from splatscore.analysis.imports import scores_of_result
from splatscore.analysis.sources import expand, saved_results_in
from splatscore.analysis.versions import older_version_warnings
from splatscore.formats.files import PathLike
from splatscore.formats.results import load_result
from splatscore.metrics.registry import learn_metrics, region_of
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.protocol.revisions import moved_scores
from splatscore.protocol.signature import scoring_differences
from splatscore.results.breakdown import Breakdown, BreakdownRow
from splatscore.results.result import Result
from splatscore.stats.run_scores import grouped

_Groups = Mapping[tuple[str, int | None], Sequence[Result]]


def breakdown(*results: PathLike | Result, force: bool = False) -> Breakdown:
    """Tabulate results of `eval`. Results with one name and one number of training views share a row."""
    if not results:
        raise InputError("There is nothing to tabulate. Give results that eval -o wrote.")
    files = [file for given in results if not isinstance(given, Result) for file in _result_files(given)]
    loaded = [*(given for given in results if isinstance(given, Result)), *map(load_result, files)]
    for result in loaded:
        learn_metrics(result.metrics)
    in_order = sorted(loaded, key=lambda result: (result.name, _training_views(result) or 0))
    groups = grouped(in_order, lambda result: (result.name, _training_views(result)))

    findings = older_version_warnings(list(map(scores_of_result, loaded)))
    if reasons := _differences(loaded, groups):
        message = f"These results are not comparable: {'; '.join(reasons)}."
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
    return Breakdown(rows=rows, findings=findings, inputs=list(map(str, files)))


def _result_files(given: PathLike) -> list[Path]:
    files = []
    for path in expand(os.fspath(given)):
        if not (found := saved_results_in(path) if path.is_dir() else [path]):
            raise InputError(
                f"{path}: this folder holds no result of splatscore. Score it first, as in `splatscore eval {path} "
                "--components -o result.json`, and give that file."
            )
        files += found
    return files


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
            f"they differ in {reason}"
            for reason in (
                *scoring_differences(results[0].protocol, result.protocol, scores),
                *moved_scores(results[0], result),
            )
        ]
    if len({tuple(result.details["depth"]["choices"]) for result in results if "depth" in result.details}) > 1:
        reasons.append("they differ in how depth was rendered or aligned")
    (first, reference), *others = groups.items()
    reasons += [
        f"{_label(*key)} and {_label(*first)} cover different scenes, views or masks"
        for key, group in others
        if _scenes(group) != _scenes(reference)
    ][:1]
    return list(dict.fromkeys(reasons))


def _label(name: str, count: int | None) -> str:
    return f"{name} ({count} training views)" if count else name
