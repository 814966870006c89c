"""Grouping a table's rows into runs."""

import functools
import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from splatscore.analysis.imports import scoring_axes, with_signature
from splatscore.analysis.rows import Row
from splatscore.formats.folders import view_name
from splatscore.formats.results import POOL_ENDINGS
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.protocol.presets import preset_named
from splatscore.protocol.splits import natural_key
from splatscore.results.result import ViewScores
from splatscore.stats.columns import is_quality, is_size
from splatscore.stats.run_scores import RunScores, grouped

_IDENTITY = ("method", "scene", "seed")
_WITHIN_RUN = ("view", "step", "split", "metric")


def rows_by_run(
    rows: Sequence[Row], factors: Collection[str], findings: list[Finding], *, repeats_are_settings: bool
) -> list[list[Row]]:
    """Group the held-out rows by run. With `repeats_are_settings`, rows that differ only in size need no names."""
    if {"region", "true_points", "signature"} <= rows[0].labels.keys():
        raise InputError(f"{rows[0].place}: a CSV of `geometry` lacks its protocol. Save it with -o NAME.json instead.")
    rows = _of_one_split(rows, findings)
    if not factors:
        for own in grouped(rows, lambda row: row.labels.get("method", "")).values():
            _name_settings(own, repeats_are_settings or any("setting" in row.labels for row in rows))
    keys = [*_IDENTITY, *(factors or ["setting"])]
    return list(grouped(rows, lambda row: (*map(row.labels.get, keys), id(row) if row.result else 0)).values())


def _of_one_split(rows: Sequence[Row], findings: list[Finding]) -> Sequence[Row]:
    splits = grouped(rows, lambda row: row.labels.get("split", ""))
    if len(splits) == 1:
        return rows
    kept = next((split for split in ("test", "val") if split in splits), None)
    if kept is None:
        raise InputError(f"{rows[0].place}: the table mixes splits. Choose one with --where split=NAME.")
    covered = {tuple(map(row.labels.get, _IDENTITY)) for row in splits[kept]}
    if lost := [row for row in rows if tuple(map(row.labels.get, _IDENTITY)) not in covered]:
        raise InputError(
            f"{lost[0].place}: this run has no {kept} row, so it cannot be compared with the runs that do. "
            f"Add its {kept} scores, or leave it out with --where split={kept}."
        )
    findings.append(Finding("one-split", "info", f"Only the table's {kept} rows are used."))
    return splits[kept]


def _name_settings(rows: Sequence[Row], may_number: bool) -> None:
    """Keep the `setting` labels of one method only if it has several. Number the settings that have no name."""
    repeats = grouped(rows, lambda row: tuple(map(row.labels.get, (*_IDENTITY, *_WITHIN_RUN)))).values()
    if all(len(alike) == 1 for alike in repeats):
        for row in rows:
            row.labels.pop("setting", None)
        return
    size = next((column for row in rows for column in row.numbers if is_size(column)), "")
    for alike in repeats if may_number and size else ():
        unnamed = [row for row in alike if "setting" not in row.labels and size in row.numbers]
        if len({row.numbers[size] for row in unnamed}) == len(unnamed) > 1:
            for number, row in enumerate(sorted(unnamed, key=lambda row: row.numbers[size]), 1):
                row.labels["setting"] = f"#{number}"


def scores_of_rows(rows: Sequence[Row], findings: list[Finding]) -> RunScores:
    """Read one run at its last step. Its rows may be split up by step, by view and by metric."""
    if not any("step" in row.numbers for row in rows):
        return _at_one_step(rows)
    if unplaced := [row for row in rows if not math.isfinite(row.numbers.get("step", math.nan))]:
        raise InputError(f"{unplaced[0].place}: this row has no step, but others of its run do. Fill it in.")
    steps = {int(step): own for step, own in grouped(rows, lambda row: row.numbers["step"]).items()}
    # A log also has rows between evaluations, whose cells for the scores are empty.
    scored = [step for step, own in steps.items() if any(_was_scored(row) for row in own)]
    by_step = {step: _at_one_step(steps[step]) for step in sorted(scored or steps)}
    if len(by_step) > 1:
        findings.append(Finding("last-step", "info", "Where the table holds several steps of a run, the last is used."))
    return replace(by_step[max(by_step)], by_step=by_step)


def _was_scored(row: Row) -> bool:
    """A cell that says NaN counts, so that a run that diverged does not fall back to its last good step."""
    return any(is_quality(column) for column in (*row.numbers, *(row.blank & row.labels.keys())))


def _at_one_step(rows: Sequence[Row]) -> RunScores:
    labels = rows[0].labels
    views: dict[str, dict[str, float]] = {}
    named = [(view_name(row.labels["view"]) if "view" in row.labels else "", row) for row in rows]
    for name, row in named:
        scores = views.setdefault(name, {})
        if any(column in scores for column in row.numbers if column != "step"):
            raise _repeated_row(row, next(earlier for other, earlier in named if other == name))
        scores |= {column: value for column, value in row.numbers.items() if column != "step"}
    whole = views.pop("", {})
    of_views = {column for scores in views.values() for column in scores}
    blank = {
        column
        for name, row in named
        for column in row.blank
        if column not in whole and column not in (views[name] if name else of_views)
    }
    # The rows that splatscore wrote have a signature, and are in capture order.
    names = list(views) if "signature" in labels else sorted(views, key=natural_key)
    run = RunScores(
        source=rows[0].place,
        mean={},
        views=[_view_of_row(name, views[name]) for name in names],
        blank=frozenset(blank),
        split=labels.get("split", ""),
        facts=labels,
    )
    for view in run.views:
        if weightless := [score for score, (_, weight) in view.pools.items() if not weight > 0]:
            raise InputError(
                f"{run.source}: the weight of {weightless[0]} in {view.name} is not positive. Save it again."
            )
    run = with_signature(run)
    mean = run.mean_of_views() | whole
    return with_protocol_column(replace(run, mean=mean, result=run.result and replace(run.result, mean=mean)))


def with_protocol_column(run: RunScores) -> RunScores:
    """Give a run the axes that its cells state: a preset's name under `protocol`, `lpips_net` and `lpips_input`."""
    if run.preset:
        return run
    preset, axes = _preset_and_axes(run.facts["protocol"]) if "protocol" in run.facts else ("", {})
    stated = {
        axis: re.sub(r"(?<=vgg)-?16|(?<=alex)net", "", run.facts[axis].lower())
        for axis in ("lpips_net", "lpips_input")
        if axis in run.facts
    }
    return replace(run, preset=preset, protocol={**axes, **stated})


@functools.lru_cache(maxsize=64)
def _preset_and_axes(name: str) -> tuple[str, Mapping[str, object]]:
    """A name that is no preset's is only a label. Finding that out searches the installed packages, which is slow."""
    try:
        preset = preset_named(name)
    except InputError:
        return "", {}
    return preset.name, scoring_axes(preset.protocol)


def _repeated_row(row: Row, earlier: Row) -> InputError:
    which = ", ".join(f"{role} {row.labels[role]}" for role in (*_IDENTITY, "view") if role in row.labels)
    differing = [
        name for name, cell in row.labels.items() if name not in row.numbers and cell != earlier.labels.get(name)
    ]
    return InputError(
        f"{row.place}: an earlier row already scores this run{f' ({which})' if which else ''}. "
        + ("" if {"method", "scene"} <= row.labels.keys() else "A heading or a merged cell may have been left empty. ")
        + (f"The two rows differ in the column {differing[0]}. " if differing else "")
        + "Tell them apart in a column named method, setting, scene, seed or view, or choose rows with --where."
    )


def _view_of_row(name: str, numbers: dict[str, float]) -> ViewScores:
    scores = {column: value for column, value in numbers.items() if not column.endswith(POOL_ENDINGS)}
    error, weight = POOL_ENDINGS
    pooled = [score for score in scores if {score + error, score + weight} <= numbers.keys()]
    return ViewScores(name, scores, {score: (numbers[score + error], numbers[score + weight]) for score in pooled})


def with_setting(method: str, setting: str) -> str:
    """Name one setting of a method. Tables write some settings as suffixes, such as -lowrate."""
    return f"{method}{'' if setting.startswith(('-', '_', '+')) else ' '}{setting}".strip()
