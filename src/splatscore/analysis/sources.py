"""Finding the runs in whatever the user gave: results, files, folders, patterns and tables."""

import glob
import os
import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from splatscore.analysis.imports import scores_of_answer, scores_of_result, scoring_axes
from splatscore.analysis.options import ScoringOptions
from splatscore.analysis.paths import distinct_parts, scenes_of
from splatscore.analysis.rows import Row, is_rows, read_rows
from splatscore.analysis.score_files import read_score_file
from splatscore.analysis.table_runs import rows_by_run, scores_of_rows, with_setting
from splatscore.formats.files import read_json, reading
from splatscore.formats.protocol_file import find_protocol
from splatscore.formats.runs.detect import find_run, is_run
from splatscore.formats.tables import TABLE_SUFFIXES
from splatscore.metrics.registry import metric_of
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.protocol.splits import natural_key
from splatscore.results.answer import Answer
from splatscore.results.result import Result
from splatscore.stats.columns import asked_names, check_range, direction_of, is_cost
from splatscore.stats.run_scores import RunScores

_SCORE_FILES = ("per_view.json", "results.json", "stats/val_step*.json", "results-*.json")
"""Where trainers keep a run's scores, with the most detailed first."""
SCORED_ANSWERS = {"result", "geometry", "poses", "profile"}
"""The kinds of saved answer that hold one run's scores."""


class ScoreReader:
    """Reads any number of sources, and collects their paths and the findings about them."""

    def __init__(
        self, options: Mapping[str, Any] | None = None, *, uses_costs: bool = False, repeats_are_settings: bool = False
    ) -> None:
        """Of a command's `options`, it reads those that `ReadingOptions` declares."""
        options = options or {}
        self.metrics, self.where = options.get("metrics"), options.get("where")
        imported = options.get("imported_protocol")
        self.imported_protocol = find_protocol(imported) if imported else None
        self.scoring = {name: value for name, value in options.items() if name in ScoringOptions.__annotations__}
        """The options for inputs that are not scored yet."""
        self.uses_costs, self.repeats_are_settings = uses_costs, repeats_are_settings
        self.findings: list[Finding] = []
        self.inputs: list[str] = []
        self._scene_of_truth: dict[str, str] = {}

    def read(self, source: Any) -> list[RunScores]:
        """Read a result, a path, a pattern, rows, a list of any of these, or a mapping from scenes to them."""
        if isinstance(source, RunScores):
            return [source]
        if isinstance(source, Result):
            return [scores_of_result(source)]
        if isinstance(source, Answer) or (isinstance(source, Mapping) and "format" in source):
            stored = source.to_dict() if isinstance(source, Answer) else source
            return [scores_of_answer(stored, str(stored.get("name", "An answer in memory")))]
        if isinstance(source, Mapping) and source:
            return [
                replace(run, scene=str(scene), facts={**run.facts, "scene": str(scene)})
                for scene, seeds in source.items()
                for run in self.read(_seeds_of(seeds))
            ]
        if is_table(source):
            return self.table(source)
        if isinstance(source, str | os.PathLike):
            return self._read_path(os.fspath(source))
        if isinstance(source, list | tuple) and source:
            return self._with_scenes([run for item in source for run in self.read(item)])
        raise InputError(f"{source!r:.80} holds no scores. Give a result, a path, rows, or a list or dict of them.")

    def rows(self, source: Any, factors: Collection[str] = (), numeric: re.Pattern[str] | None = None) -> list[Row]:
        """Read a table's rows. `numeric` matches the columns, besides the metrics, that must hold numbers."""
        self.inputs += [] if is_rows(source) else [str(source)]
        return read_rows(
            source,
            lambda column: self._is_used(column) or bool(numeric and numeric.fullmatch(column)),
            self.findings,
            metrics=self.metrics,
            where=self.where,
            factors=factors,
        )

    def table(self, source: Any, factors: Collection[str] = ()) -> list[RunScores]:
        """Read a table's runs. The `factors` of an ablation tell runs apart, as method, scene and seed do."""
        runs = []
        table = self.rows(source, factors)
        for rows in rows_by_run(table, factors, self.findings, repeats_are_settings=self.repeats_are_settings):
            own, labels = scores_of_rows(rows, self.findings), rows[0].labels
            method = with_setting(labels.get("method", ""), "" if factors else labels.get("setting", ""))
            runs += [
                replace(
                    run,
                    method=method or run.method,
                    scene=labels.get("scene", run.scene),
                    seed=labels.get("seed", run.seed),
                    mean={**own.mean, **run.mean},
                    facts={**run.facts, **own.facts},
                )
                for run in (self.read(rows[0].result) if rows[0].result else [self.with_stated_protocol(own)])
            ]
        return runs

    def score(self, prediction: Path, **changes: Any) -> Result:
        """Score a run folder, a checkpoint or a folder of renders."""
        from splatscore.scoring.evaluation import evaluate

        options = {**self.scoring, **changes}
        if asked := [name for name in asked_names(self.metrics) if _can_be_scored(name)]:
            options["metrics"] = asked
        return evaluate(prediction, **options)

    def with_stated_protocol(self, run: RunScores) -> RunScores:
        """Give the protocol that the user stated to imported scores whose own is unknown."""
        if run.result or not self.imported_protocol:
            return run
        if run.preset and "fork" not in run.facts:
            if run.preset != self.imported_protocol[0].name:
                message = f"--imported-protocol does not apply to {run.source}, which is known to follow {run.preset}."
                self.findings.append(Finding("known-protocol", "info", message))
            return run
        preset, changes = self.imported_protocol
        stated = scoring_axes(replace(preset.protocol, **changes))
        # A fork's formulas are only presumed, but its crop is recorded, as is anything that a table's cells state.
        known = {axis: value for axis, value in run.protocol.items() if "fork" not in run.facts or axis == "crop_half"}
        facts = {name: value for name, value in run.facts.items() if name != "fork"}
        return replace(run, preset=preset.name, protocol={**run.protocol, **stated, **known}, facts=facts)

    def _is_used(self, column: str) -> bool:
        if asked := asked_names(self.metrics):
            return column in asked
        return bool(direction_of(column)) and (self.uses_costs or not is_cost(column))

    def _read_path(self, text: str) -> list[RunScores]:
        paths = expand(text)
        if len(paths) > 1 or is_table(paths[0]):
            return self.read(paths)
        path = paths[0]
        self.inputs.append(str(path))
        if path.is_file() and path.suffix.lower() == ".json":
            return [self._read_json(path)]
        if path.is_file() and path.suffix.lower() in {".xlsx", ".xls", ".ods", ".tex"}:
            raise InputError(f"{path}: splatscore reads tables as CSV or Markdown. Save it as CSV.")
        if path.is_dir():
            run = find_run(path)
            if not run and not (path / "per_view.json").is_file() and (found := _scores_below(path)):
                return self.read(found)
            if not (run and run.iterations) and (file := score_file_in(path)):
                return self._read_path(str(file))
            if not run and "truth" not in self.scoring:
                raise InputError(f"{path}: it holds no results or runs. For a folder of renders, give --truth.")
        return [scores_of_result(self.score(path), str(path))]

    def _read_json(self, path: Path) -> RunScores:
        stored = read_json(path)
        if isinstance(stored, dict) and "format" in stored:
            return scores_of_answer(stored, str(path))
        run = read_score_file(path, stored, self.scoring.get("iteration"), self.findings)
        for scores in run.by_step.values() or [run]:
            for column in filter(self._is_used, scores.mean):
                values = [view.scores[column] for view in scores.views if column in view.scores]
                check_range(column, ((run.source, value) for value in values or [scores.mean[column]]))
        return self.with_stated_protocol(run)

    def _with_scenes(self, runs: list[RunScores]) -> list[RunScores]:
        """Runs on the same ground truth are seeds of one scene. Where the ground truth is unknown, the paths decide."""
        named = []
        truths = [next(filter(None, map(run.facts.get, ("truth", "surface_truth", "pose_truth"))), "") for run in runs]
        truth_of_scene: dict[str, str] = {}
        labels = distinct_parts([run.source for run in runs])
        guesses = scenes_of(labels, [run.facts.get("trained_on", "") for run in runs])
        for run, truth, guess in zip(runs, truths, guesses, strict=True):
            scene = run.scene or guess
            if truth and not run.scene:
                folder = Path(run.facts.get("truth_path", "")).name
                scene = (scene or folder or truth[:8]) if len({*truths}) > 1 else folder
                if truth_of_scene.setdefault(scene, truth) != truth:
                    scene = f"{scene}:{truth[:8]}"
                scene = self._scene_of_truth.setdefault(truth, scene)
            named.append(replace(run, scene=scene))
        return named


def _can_be_scored(name: str) -> bool:
    return "/" not in name and bool((metric := metric_of(name)) and metric.scores_images)


def _seeds_of(seeds: Any) -> Any:
    return list(seeds.values()) if isinstance(seeds, Mapping) and "format" not in seeds else seeds


def is_table(source: Any) -> bool:
    """Whether the source is rows in memory, a CSV or Markdown file, or a JSON file that holds a list of rows."""
    if not isinstance(source, str | os.PathLike):
        return is_rows(source) and "format" not in source[0]
    suffix = Path(source).suffix.lower()
    if suffix not in {*TABLE_SUFFIXES, ".json"} or not os.path.isfile(source):  # noqa: PTH113
        return False
    return suffix != ".json" or bool(re.match(rb"(?:\xef\xbb\xbf)?\s*\[\s*\{", _start_of(Path(source))))


def expand(text: str) -> list[Path]:
    """The path itself if it exists, or else what its comma-separated patterns match."""
    if os.path.exists(text):  # noqa: PTH110 (Path.exists raises on a name that is too long)
        return [Path(text)]
    paths = []
    for pattern in text.split(","):
        if not (matches := glob.glob(os.path.expanduser(pattern), recursive=True)):  # noqa: PTH111, PTH207
            raise InputError(f"{pattern or 'An empty name'}: no such file or folder. Check the path.")
        paths += sorted(matches, key=natural_key)
    return [Path(path) for path in dict.fromkeys(paths)]


def split_name(source: Any) -> tuple[str, Any]:
    """Split `NAME=PATH` in two. Any other source gets an empty name."""
    if isinstance(source, str) and re.match(r"[^=/\\]+=.", source) and not glob.glob(source):  # noqa: PTH207
        name, _, path = source.partition("=")
        return name, path
    return "", source


def _start_of(file: Path) -> bytes:
    with reading(file, "a file"), file.open("rb") as opened:
        return opened.read(200)


def answer_kind(file: Path) -> str | None:
    """The kind of answer that splatscore saved in a file, such as "result" or "suite". None for any other file."""
    if file.suffix.lower() != ".json":
        return None
    if match := re.search(rb'"format":\s*"splatscore-([\w-]+)/', _start_of(file)):
        return match[1].decode()
    # splatscore writes the format first, but a tool such as jq may have sorted the keys.
    stored = read_json(file) if b'"splatscore-' in file.read_bytes() else None
    kind = re.match(r"splatscore-([\w-]+)/", str(stored.get("format"))) if isinstance(stored, dict) else None
    return kind[1] if kind else None


def score_file_in(folder: Path) -> Path | None:
    """The file in which a trainer recorded the scores of a run's last step."""
    for pattern in _SCORE_FILES:
        if files := [file for file in folder.glob(pattern) if answer_kind(file) not in SCORED_ANSWERS]:
            return max(files, key=lambda file: natural_key(file.name))
    return None


def saved_results_in(folder: Path) -> list[Path]:
    """The results that `eval` saved in a folder, or up to three levels below it."""
    files = (file for depth in range(4) for file in sorted(folder.glob("/".join([*["*"] * depth, "*.json"]))))
    return [file for file in files if file.is_file() and answer_kind(file) == "result"]


def _scores_below(folder: Path, depth: int = 3) -> list[Path]:
    """The results or runs in a method's folder, which may have levels for dataset, scene and seed."""
    found = []
    for path in sorted(folder.iterdir(), key=lambda path: natural_key(path.name)):
        if path.name.startswith("."):
            continue
        if path.is_dir():
            is_one_run = is_run(path) or (path / "per_view.json").is_file()
            below = _scores_below(path, depth - 1) if depth and not is_one_run else []
            found += below or ([path] if is_one_run or score_file_in(path) else [])
        elif answer_kind(path) in SCORED_ANSWERS:
            found.append(path)
    return found
