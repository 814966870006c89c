"""Each run's history of scores, from whichever record it has."""

import math
import os
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from splatscore.analysis.paths import distinct_names, distinct_parts, scenes_of
from splatscore.analysis.rows import Row
from splatscore.analysis.score_files import dataset_of
from splatscore.analysis.sources import ScoreReader, expand, is_table, split_name
from splatscore.analysis.table_runs import with_setting
from splatscore.formats.runs.detect import find_run
from splatscore.formats.runs.inria_scores import read_means
from splatscore.formats.training_logs import (
    EVENT_FILES,
    Entry,
    join_sessions,
    meanings_of,
    read_events,
    read_gsplat_stats,
)
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.results.result import Result
from splatscore.stats.columns import asked_names, direction_of, is_cost, is_training_score
from splatscore.stats.run_scores import grouped

_CLOCK = re.compile(
    r"(?:_?runtime|(?:(?:train|training|elapsed|relative|wall|wall_clock)_?)?(?:time_?)?)"
    r"(?:process|wall|(s|sec|seconds|min|minutes|h|hours))?"
)
_LOGGED = re.compile(
    r"(?:(?:train|val|test|eval)[a-z]*(?:_|(?:_\w+)?/\w*?))?"
    r"(?:cc[_/])?(?:psnr|ssim|lpips|loss)(?:[_/](?:train|val|test))?"
)
"""A score whose column may name its split, as val_psnr and train_metrics_dict/psnr do."""
_NUMERIC = re.compile(f"{_CLOCK.pattern}|{_LOGGED.pattern}")
_SECONDS_IN = {"min": 60, "minutes": 60, "h": 3600, "hours": 3600}
# No training takes years, so a clock past this counts from 1970.
_EPOCH_TIME = 1e9


@dataclass(frozen=True, kw_only=True, eq=False)
class Log:
    method: str = ""
    scene: str = ""
    seed: str = ""
    source: str
    entries: Sequence[Entry]
    result: Result | None = None
    """The last checkpoint's result, where splatscore scored the checkpoints."""
    facts: Mapping[str, str] = field(default_factory=dict)
    """A table's labels, which may name the protocol."""


def read_logs(reader: ScoreReader, runs: Sequence[Any], kind: str) -> list[Log]:
    """Each of `runs` is one method, or a table of several."""
    named = [split_name(run) for run in runs]
    fallbacks = distinct_names([name for name, _ in named], [source for _, source in named])
    logs = []
    for (name, source), fallback in zip(named, fallbacks, strict=True):
        if isinstance(source, str | os.PathLike):
            source = expand(os.fspath(source))
        parts = [source] if is_table(source) or not isinstance(source, list | tuple) else source
        paths = [os.fspath(part) if isinstance(part, str | os.PathLike) else "" for part in parts]
        labels = distinct_parts(paths)
        scenes = scenes_of(labels, [path and dataset_of(Path(path)) for path in paths])
        for part, label, scene in zip(parts, labels, scenes, strict=True):
            own = _of_table(reader, part) if is_table(part) else [_of_path(reader, part, kind)]
            several = len({log.method for log in own}) > 1
            logs += [
                replace(
                    log,
                    method=log.method if several else name or log.method or fallback,
                    scene=log.scene or scene,
                    seed=log.seed or label,
                )
                for log in own
            ]
    return logs


def _joined(reader: ScoreReader, source: str, sessions: Sequence[Sequence[Entry]]) -> list[Entry]:
    entries, replaced = join_sessions(sessions)
    if replaced:
        message = (
            f"{source}: steps repeat, so the run was restarted. "
            f"The latest values are used, and the {replaced} that they replace are dropped."
        )
        reader.findings.append(Finding("restarted-run", "warning", message, {"dropped": replaced}))
    return entries


def _of_table(reader: ScoreReader, table: Any) -> list[Log]:
    logs = []
    runs = grouped(
        reader.rows(table, numeric=_NUMERIC),
        lambda row: tuple(row.labels.get(role, "") for role in ("method", "scene", "seed", "setting")),
    )
    settings_count = Counter(key[:3] for key in runs)
    for (method, scene, seed, setting), rows in runs.items():
        if unplaced := [
            row for row in rows if not math.isfinite(row.numbers.get("step", math.nan)) or "view" in row.labels
        ]:
            raise InputError(
                f"{unplaced[0].place}: a curve needs one row for each step. Give a step or iteration column, "
                "and no views."
            )
        clock = [_seconds(row) for row in rows]
        start = min((time for time in clock if time > _EPOCH_TIME), default=0.0)
        meanings = _meanings({column for row in rows for column in row.numbers}, asked_names(reader.metrics))
        entries = [
            Entry(int(row.numbers["step"]), time - start, split or row.labels.get("split", ""), metric, value)
            for row, time in zip(rows, clock, strict=True)
            for column, (split, metric) in meanings.items()
            if (value := row.numbers.get(column)) is not None
        ]
        name = with_setting(method, setting) if settings_count[method, scene, seed] > 1 else method
        entries = _joined(reader, rows[0].place, [entries] if entries else [])
        logs.append(
            Log(method=name, scene=scene, seed=seed, source=rows[0].place, entries=entries, facts=rows[0].labels)
        )
    return logs


def _meanings(columns: Collection[str], asked: Sequence[str]) -> dict[str, tuple[str, str]]:
    """The split and the metric of each column that holds a score."""
    others = {
        column: ("train" if is_training_score(column) else "", column)
        for column in sorted(columns)
        if not _LOGGED.fullmatch(column) and (column in asked or (direction_of(column) and not is_cost(column)))
    }
    return meanings_of(filter(_LOGGED.fullmatch, columns)) | others


def _seconds(row: Row) -> float:
    for column, value in row.numbers.items():
        if (match := _CLOCK.fullmatch(column)) and math.isfinite(value):
            return value * _SECONDS_IN.get(match[1], 1)
    return math.nan


def _of_path(reader: ScoreReader, source: Any, kind: str) -> Log:
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"{source!r:.80} is not a training log. Give a run folder, a TensorBoard file or a table.")
    path = Path(source)
    reader.inputs.append(str(path))
    if path.is_file():
        events = [path] if path.match(EVENT_FILES) else []
    else:
        places = (path, path / "tb", path / "tensorboard")
        events = sorted(file for place in places for file in place.glob(EVENT_FILES) if file.is_file())
    stats = next((folder for folder in (path / "stats", path) if any(folder.glob("val_step*.json"))), None)
    means = path if path.suffix == ".json" else path / "results.json"
    if kind == "checkpoints" or (kind == "auto" and reader.scoring):
        return _of_checkpoints(reader, path)
    # Only the event files show a restart, so they come first wherever they can be read.
    if events and (kind == "tensorboard" or (kind == "auto" and (find_spec("tensorboard") or not stats))):
        return Log(source=str(path), entries=_joined(reader, str(path), read_events(events)))
    if stats and kind != "tensorboard":
        if len(events) > 1:
            message = f"{path} was used for {len(events)} runs. Each overwrote the stats of the steps that it reached."
            reader.findings.append(Finding("restarted-run", "warning", message, fix="Use --source tensorboard."))
        return Log(source=str(stats), entries=read_gsplat_stats(stats))
    if means.is_file() and kind != "tensorboard":
        scores = {int(name[5:]): mean for name, mean in read_means(means).items() if re.fullmatch(r"ours_\d+", name)}
        entries = [Entry(step, math.nan, "test", *item) for step in sorted(scores) for item in scores[step].items()]
        return Log(source=str(means), entries=entries)
    if kind == "auto" and find_run(path):
        return _of_checkpoints(reader, path)
    raise InputError(f"{path}: there is no training log here. Give a run folder, a TensorBoard file or a CSV table.")


def _of_checkpoints(reader: ScoreReader, path: Path) -> Log:
    run = find_run(path)
    if not (steps := run.iterations if run else []):
        raise InputError(f"{path}: there are no checkpoints or saved renders to score. Give a trainer's run folder.")
    results = {step: reader.score(path, iteration=step) for step in steps}
    if len({result.truth_hash for result in results.values()}) > 1:
        raise InputError(
            f"{path}: its iterations were rendered against different ground truth. Give the dataset with --truth."
        )
    entries = [
        Entry(step, math.nan, result.split, *item) for step, result in results.items() for item in result.mean.items()
    ]
    return Log(source=str(path), entries=entries, result=results[steps[-1]])
