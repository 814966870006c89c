"""Score the runs that `table` found as the cells of a suite, so that a rerun repeats only what has changed."""

import contextlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import platformdirs

from splatscore.analysis.sources import ScoreReader, score_file_in
from splatscore.formats.files import PathLike, check_writable
from splatscore.model.benchmarks import Benchmark
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.model.suite import Method
from splatscore.model.wording import some
from splatscore.results.table import TableRun
from splatscore.scene.resolve import flagged_axes
from splatscore.stats.columns import is_cost, listed
from splatscore.stats.run_scores import RunScores, grouped
from splatscore.suites.cell import Cell, SharedSettings
from splatscore.suites.contents import hash_value
from splatscore.suites.discovery.ground_truth import GroundTruth, recorded_dataset, saved_truth
from splatscore.suites.discovery.named_run import NamedRun
from splatscore.suites.discovery.search import Found
from splatscore.suites.discovery.words import DATASET_FILES
from splatscore.suites.patterns import fill_maps
from splatscore.suites.plan import benchmark_axes, checked_protocol, image_metrics, surface_task, with_neighbours
from splatscore.suites.scheduling import run_cells
from splatscore.suites.summary import scores_of_cell
from splatscore.suites.table.options import TableOptions

_SIZE_AXES = {"images", "downscale", "size_cap"}


def default_cache() -> Path:
    """Return a folder outside the runs, which may be read-only and should not gain files."""
    return platformdirs.user_cache_path("splatscore") / "tables"


def cache_folder(options: TableOptions) -> Path:
    return Path(options.get("cache") or default_cache()).resolve()


def _has_images(truth: Path | None, folder: str | None) -> bool:
    """Return whether the ground truth is a dataset, with this folder of images if one is named."""
    names = [folder] if folder else ["images", *DATASET_FILES]
    return bool(truth and any((truth / name).exists() for name in names))


class ScoringPlan:
    """Finds the ground truth of every run that has no scores yet, and scores it."""

    def __init__(
        self, runs: Sequence[NamedRun], truth: GroundTruth, weights: PathLike | None, options: TableOptions
    ) -> None:
        self.options = options
        self.shared = SharedSettings(
            folder=Path(Path.cwd().anchor),
            output=cache_folder(options),
            stages=("score",),
            weights=Path(weights).absolute() if weights else None,
            profile=bool(options.get("profile")),
            device=options.get("device") or "auto",
        )
        self.truths: dict[NamedRun, Path] = {}
        self.can_be_scored: set[NamedRun] = set()
        by_scene = grouped(runs, lambda run: (run["dataset"], run["scene"]))
        for of_scene in by_scene.values():
            # A checkpoint by itself names no dataset, but another method's run on its scene may.
            borrowed = next(filter(None, (recorded_dataset(run.found) for run in of_scene)), None)
            for run in of_scene:
                if run.found.scores is None:
                    found = truth.find(run.found, run["dataset"], run["scene"], is_only_scene=len(by_scene) == 1)
                    self._add(run, found, borrowed)

    def _add(self, run: NamedRun, truth: Path | None, borrowed: Path | None) -> None:
        found = run.found
        has_own = bool(found.run and (saved_truth(found) or recorded_dataset(found)))
        if truth := truth or (None if has_own else borrowed):
            self.truths[run] = truth.absolute()
        is_empty = found.kind == "run" and not (found.run and found.run.iterations)
        is_mesh = self.options.get("surface") and found.kind == "checkpoint"
        if (truth or has_own or is_mesh) and not is_empty:
            self.can_be_scored.add(run)
        elif found.run:
            # All that can be had of this run is the scores that its trainer recorded.
            with contextlib.suppress(InputError):
                if file := score_file_in(found.path):
                    (scores,) = ScoreReader({"iteration": self.options.get("iteration")}).read(file)
                    run.found = replace(found, kind="imported", scores=scores)

    def without_strays(
        self, runs: Sequence[NamedRun], strays: Sequence[Found], findings: list[Finding]
    ) -> list[NamedRun]:
        """Leave out folders of images that have no ground truth and show no scene of the other runs, such as plots."""
        usable = [run for run in runs if run.found.scores or run in self.can_be_scored]
        if runs and not usable and runs[0].found.kind != "run":
            raise InputError(
                f"{runs[0].found.path}: there is no ground truth for the scene {runs[0]['scene']}. "
                "Give it with --truth 'data/{scene}'."
            )
        scenes = {run["scene"] for run in usable}
        lost = {run: None for run in runs if run.found.kind in {"renders", "checkpoint"} and run["scene"] not in scenes}
        unused = [*strays, *(run.found for run in lost)]
        if paths := list(dict.fromkeys(str(found.path) for found in unused if not found.may_be_log)):
            message = f"These are left out, as they do not look like runs on any of the scenes: {some(paths, 3)}."
            fix = "To use one, give --truth or a pattern."
            findings.append(Finding("left-out", "warning", message, {"paths": paths}, fix=fix))
        if paths := list(dict.fromkeys(str(found.path) for found in unused if found.may_be_log)):
            message = f"These files look like logs or summaries of the runs, and are left out: {some(paths, 3)}."
            findings.append(Finding("logs", "info", message, {"paths": paths}, fix="To use one, give its path too."))
        return [run for run in runs if run not in lost]

    def cells(
        self, runs: Sequence[NamedRun], protocol: str, benchmark: Benchmark | None, *, is_stated: bool, is_quoted: bool
    ) -> dict[NamedRun, Cell]:
        """Plan a cell for each run without scores.

        `is_stated` says that the user named the benchmark, and `is_quoted` that the protocol is the quoted rows'.
        """
        if not (runs := [run for run in runs if run.found.scores is None]):
            return {}
        options, surface = self.options, self.options.get("surface")
        protocol = checked_protocol(protocol, Path.cwd())
        asked = [name for name in listed(options.get("metrics") or ()) if not is_cost(name)]
        metrics = image_metrics(asked or None, protocol, has_surface=bool(surface))
        task = (
            surface_task(Path(surface).absolute(), benchmark, options.get("fuse") or Method.fuse) if surface else None
        )
        flagged = flagged_axes(options)  # type: ignore[arg-type]
        cells = {}
        for run in runs:
            truth, path = self.truths.get(run), run.found.path
            usual = benchmark_axes(benchmark, run["scene"]) if benchmark else {}
            # A run records its own image size. A checkpoint or a folder of renders gets the benchmark's.
            has_size = run.found.run or _SIZE_AXES & flagged.keys() or not _has_images(truth, usual.get("images"))
            settings: dict[str, Any] = {
                "truth": truth,
                "prediction": path,
                "protocol": protocol,
                "is_protocol_quoted": is_quoted,
                "axes": (usual if is_stated or not has_size else {}) | flagged,
                "metrics": metrics,
                "surface": task,
                "options": self._scene_options(run),
            }
            # A run is scored against its dataset, and not its own copy of the images, once that dataset is there.
            folder = self.shared.output / "cells" / hash_value([settings, recorded_dataset(run.found)])
            names: dict[str, Any] = {role: run[role] for role in ("method", "dataset", "scene")}
            cells[run] = Cell(**names, seed=0, model=path, folder=folder, training_folder=folder, **settings)
        return cells

    def _scene_options(self, run: NamedRun) -> dict[str, Any]:
        given = self.options
        keys = {"run": ["iteration", "use"], "checkpoint": ["transform"]}.get(run.found.kind, [])
        options: dict[str, Any] = {key: given.get(key) for key in keys}
        if index := given.get("index"):
            options["index"] = str(Path(index).absolute())
        if mask := given.get("truth_mask"):
            options["truth_mask"] = str(Path.cwd() / fill_maps(os.fspath(mask), run.names))
        return options

    def score(self, cells: Mapping[NamedRun, Cell]) -> dict[NamedRun, tuple[TableRun, RunScores | None]]:
        if cells:
            check_writable(self.shared.output / "cells" / "result.json")
        order = sorted(cells, key=lambda run: (run["dataset"], run["scene"]))
        outcomes = run_cells(with_neighbours([cells[run] for run in order]), self.shared, None)
        scored = {}
        for run, outcome in zip(order, outcomes, strict=True):
            status: Any = "failed" if outcome.error else "scored" if "ran" in outcome.stages.values() else "reused"
            names = {role: run[role] for role in ("method", "dataset", "scene", "seed")}
            found = TableRun(**names, path=run.found.path, status=status, result=outcome.result, error=outcome.error)
            scored[run] = found, None if outcome.error else scores_of_cell(outcome, run["seed"])
        return scored
