"""Finding the runs in whatever the user pointed at."""

import glob
import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypedDict

from splatscore.analysis.imports import read_scores, scores_of_answer, scores_of_result, scores_of_rows
from splatscore.analysis.paths import distinct_parts, scenes_of
from splatscore.analysis.rows import Row, Where, is_rows, read_rows
from splatscore.formats.files import PathLike
from splatscore.formats.runs.detect import find_run, is_run
from splatscore.formats.tables import TABLE_SUFFIXES
from splatscore.model.errors import InputError, unknown_name
from splatscore.model.finding import Finding
from splatscore.model.measures import IMAGE_MEASURES
from splatscore.protocol.axes import Protocol
from splatscore.protocol.splits import natural_key
from splatscore.protocol.values import Settings
from splatscore.results.answer import Answer
from splatscore.results.result import Result
from splatscore.stats.columns import Metrics, asked_names, directed_names, direction_of, is_cost
from splatscore.stats.run_scores import RunScores, grouped


class ScoringOptions(TypedDict, total=False):
    """For inputs that are not scores yet: run folders, checkpoints and folders of renders. See `evaluate`."""

    truth: Any
    protocol: PathLike | Protocol
    set: Settings | None
    iteration: int | None
    weights: PathLike | None
    device: str


@dataclass
class ScoreReader:
    """Reads any number of sources, and keeps what came up on the way."""

    metrics: Metrics = None
    where: Where = None
    scoring: ScoringOptions = field(default_factory=ScoringOptions)
    uses_costs: bool = False
    findings: list[Finding] = field(default_factory=list)
    inputs: list[str] = field(default_factory=list)
    _scene_of_truth: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if unknown := self.scoring.keys() - ScoringOptions.__annotations__.keys():
            raise unknown_name("option", min(unknown), ScoringOptions.__annotations__)

    def read(self, source: Any) -> list[RunScores]:
        """The runs of a result, a path, a pattern, rows, a list of any of these, or a mapping from scenes to them."""
        if isinstance(source, RunScores):
            return [source]
        if isinstance(source, Result):
            return [scores_of_result(source)]
        if isinstance(source, Answer) or (isinstance(source, Mapping) and "format" in source):
            stored = source.to_dict() if isinstance(source, Answer) else source
            return [scores_of_answer(stored, str(stored.get("name", "An answer in memory")))]
        if isinstance(source, Mapping) and source:
            return [
                replace(trial, scene=str(scene), facts={**trial.facts, "scene": str(scene)})
                for scene, seeds in source.items()
                for trial in self.read(_seeds_of(seeds))
            ]
        if is_table(source):
            return self.table(source)
        if isinstance(source, str | os.PathLike):
            return self._at(os.fspath(source))
        if isinstance(source, list | tuple) and source:
            return self._tell_scenes_apart([trial for item in source for trial in self.read(item)])
        raise InputError(f"{source!r:.80} holds no scores. Give a result, a path, rows, or a list or dict of them.")

    def rows(self, source: Any, factors: Collection[str] = (), numeric: re.Pattern[str] | None = None) -> list[Row]:
        """`numeric` matches the columns, besides the metrics, that must hold numbers."""
        asked = asked_names(self.metrics)

        def needed(column: str) -> bool:
            if numeric and numeric.fullmatch(column):
                return True
            return column in asked if asked else bool(direction_of(column)) and (self.uses_costs or not is_cost(column))

        self.inputs += [] if is_rows(source) else [str(source)]
        return read_rows(source, needed, self.findings, self.where, factors, directed_names(self.metrics))

    def table(self, source: Any, factors: Collection[str] = ()) -> list[RunScores]:
        rows = self.rows(source, factors)
        if len(splits := {row.labels.get("split", "") for row in rows}) > 1:
            kept = next((split for split in ("test", "val") if split in splits), None)
            if kept is None:
                raise InputError(f"{rows[0].place}: the table mixes splits. Choose one with --where split=NAME.")
            rows = [row for row in rows if row.labels.get("split") == kept]
            self.findings.append(Finding("one-split", "info", f"Only the table's {kept} rows are used."))
        keys = ["method", "scene", "seed", *factors]
        runs = grouped(rows, lambda row: repr([*map(row.labels.get, keys), id(row) if row.result else 0]))
        trials = []
        for run in runs.values():
            own = scores_of_rows(run, self.findings)
            named = {role: run[0].labels[role] for role in keys[:3] if role in run[0].labels}
            for base in self.read(run[0].result) if run[0].result else [own]:
                trials.append(
                    replace(
                        base,
                        method=named.get("method", base.method),
                        scene=named.get("scene", base.scene),
                        seed=named.get("seed", base.seed),
                        mean={**own.mean, **base.mean},
                        facts={**base.facts, **own.facts},
                    )
                )
        return trials

    def _at(self, text: str) -> list[RunScores]:
        paths = expand(text)
        if len(paths) > 1 or is_table(paths[0]):
            return self.read(paths)
        path = paths[0]
        self.inputs.append(str(path))
        iteration = self.scoring.get("iteration")
        if path.is_file() and path.suffix.lower() == ".json":
            return [read_scores(path, iteration, self.findings)]
        if path.is_dir():
            run = find_run(path, iteration)
            if (path / "per_view.json").is_file() and not (run and (run.renders or run.checkpoint)):
                return self._at(str(path / "per_view.json"))
            if not run and (found := _scores_below(path)):
                return self.read(found)
            if not run and "truth" not in self.scoring:
                raise InputError(f"{path}: it holds no results or runs. For a folder of renders, give --truth.")
        return [scores_of_result(self.score(path), str(path))]

    def score(self, prediction: Path, **changes: Any) -> Result:
        from splatscore.scoring.evaluation import evaluate

        options: dict[str, Any] = {**self.scoring, **changes}
        if asked := [name for name in asked_names(self.metrics) if name in IMAGE_MEASURES]:
            options["metrics"] = asked
        return evaluate(prediction, **options)

    def _tell_scenes_apart(self, trials: list[RunScores]) -> list[RunScores]:
        """Runs on the same truth are seeds of one scene. Where the truth is unknown, the paths have to say."""
        named = []
        truths = [trial.facts.get("truth") or trial.facts.get("surface_truth") for trial in trials]
        truth_of_scene: dict[str, str] = {}
        labels = distinct_parts([trial.source for trial in trials])
        guesses = scenes_of(labels, [trial.facts.get("trained_on", "") for trial in trials])
        for trial, truth, guess in zip(trials, truths, guesses, strict=True):
            scene = trial.scene or guess
            if truth and not trial.scene:
                folder = Path(trial.facts.get("truth_path", "")).name
                scene = (scene or folder or truth[:8]) if len({*truths}) > 1 else folder
                if truth_of_scene.setdefault(scene, truth) != truth:
                    scene = f"{scene}:{truth[:8]}"
                scene = self._scene_of_truth.setdefault(truth, scene)
            named.append(replace(trial, scene=scene))
        return named


def _seeds_of(seeds: Any) -> Any:
    return list(seeds.values()) if isinstance(seeds, Mapping) and "format" not in seeds else seeds


def is_table(source: Any) -> bool:
    if isinstance(source, str | os.PathLike):
        return Path(source).suffix.lower() in TABLE_SUFFIXES and Path(source).is_file()
    return is_rows(source) and "format" not in source[0]


def expand(text: str) -> list[Path]:
    """The path itself if there is one, or else what its comma-separated patterns match."""
    if os.path.exists(text):  # noqa: PTH110 (Path.exists raises on a name that is too long)
        return [Path(text)]
    paths = []
    for pattern in text.split(","):
        if not (matches := glob.glob(os.path.expanduser(pattern), recursive=True)):  # noqa: PTH111, PTH207
            raise InputError(f"{pattern or 'An empty name'}: no such file or folder. Check the path.")
        paths += sorted(matches, key=natural_key)
    return [Path(path) for path in dict.fromkeys(paths)]


def split_name(source: Any) -> tuple[str, Any]:
    """The two halves of `NAME=PATH`, with an empty name for anything else."""
    if isinstance(source, str) and re.match(r"[^=/\\]+=.", source) and not glob.glob(source):  # noqa: PTH207
        name, _, path = source.partition("=")
        return name, path
    return "", source


def _scores_below(folder: Path, depth: int = 3) -> list[Path]:
    """The results or runs in a method's folder, which may have levels for dataset, scene and seed."""
    found = []
    for path in sorted(folder.iterdir(), key=lambda path: natural_key(path.name)):
        if path.name.startswith("."):
            continue
        if path.is_dir():
            is_scored = (path / "per_view.json").is_file() or is_run(path)
            found += [path] if is_scored else _scores_below(path, depth - 1) if depth else []
        elif path.suffix.lower() == ".json":
            with path.open("rb") as file:
                found += [path] if re.search(rb'"splatscore-(result|geometry|profile)/', file.read(200)) else []
    return found
