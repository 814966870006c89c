"""Run a method's own train and render commands."""

import contextlib
import itertools
import logging
import os
import shlex
import subprocess
import sys
import time
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO, Literal

from splatscore.formats.files import writing
from splatscore.formats.images import IMAGE_SUFFIXES
from splatscore.formats.runs.detect import is_run
from splatscore.model.errors import InputError
from splatscore.results.suite import CellOutcome
from splatscore.suites.cell import Cell, SharedSettings, failed, outcome_of, with_stage
from splatscore.suites.command_inputs import CommandInputs
from splatscore.suites.contents import Contents, files_below, stamp_of
from splatscore.suites.records import Step
from splatscore.suites.unfinished import is_unfinished, locked_mark, require_finished

log = logging.getLogger("splatscore")


def run_commands(cell: Cell, shared: SharedSettings) -> CellOutcome:
    """Run each of the cell's commands, unless its product is up to date. A failure goes into the outcome."""
    outcome = outcome_of(cell)
    for kind in _Training, _Rendering:
        if kind.stage not in cell.commands:
            continue
        command, error = kind(cell, shared), None
        try:
            if kind.stage in shared.stages:
                outcome = with_stage(outcome, kind.stage, command.update())
            command.require_finished()
        except (InputError, OSError) as caught:
            error = caught
        if command.log_file.is_file():
            outcome = replace(outcome, logs={**outcome.logs, kind.stage: command.log_file})
        if error:
            return failed(outcome, kind.stage, error)
        outcome = replace(outcome, costs=outcome.costs | command.step.costs)
        if kind is _Training:
            outcome = replace(outcome, trained_by_suite=command.step.last is not None)
    return outcome


class _Command:
    """One command of one cell. The version of splatscore is no part of its key, so an upgrade repeats no command."""

    stage: str

    def __init__(self, cell: Cell, shared: SharedSettings) -> None:
        self.cell, self.shared, self.words = cell, shared, cell.commands[self.stage]
        self.log_file = (cell.training_folder if self.stage == "train" else cell.folder) / f"{self.stage}.log"
        self.step = self.read_step()

    def read_step(self) -> Step:
        raise NotImplementedError

    def is_current(self) -> bool:
        raise NotImplementedError

    def run(self, mark: BinaryIO) -> None:
        raise NotImplementedError

    def update(self) -> Literal["ran", "reused"]:
        product = self.step.product
        if not is_unfinished(product, self.stage) and self.is_current():
            return "reused"
        if self.cell.truth and not self.cell.truth.exists():
            raise InputError(f"{self.cell.truth}: no such file or folder. Download the scene, or correct `truth`.")
        with locked_mark(product, self.stage) as mark:
            # Another suite may have done the work while this one waited.
            self.step = self.read_step()
            if not is_unfinished(product, self.stage) and self.is_current():
                return "reused"
            mark.write(f"The {self.stage} command of {self.cell} has not finished.\n".encode(errors="replace"))
            self.run(mark)
            mark.truncate(0)
        return "ran"

    def require_finished(self) -> None:
        require_finished(self.step.product, [self.stage])
        if self.step.last and not self.step.last.finished:
            raise InputError(
                f"its {self.stage} command has not finished, so what it left is not scored (see {self.log_file}). "
                f"Run that stage, or delete {self.step.file} to accept it."
            )

    def call(self, mark: BinaryIO) -> dict[str, float]:
        """Run the command, and return its wall-clock time as a cost."""
        log.info("Running the %s command of %s. Its log is %s", self.stage, self.cell, self.log_file)
        with writing(self.log_file):
            self.log_file.parent.mkdir(parents=True, exist_ok=True)
            stream = self.log_file.open("ab", buffering=0)
        with stream:
            stream.write(f"$ {shlex.join(self.words)}\n".encode(errors="replace"))
            start = time.perf_counter()
            try:
                status = subprocess.call(
                    self.words,
                    cwd=self.shared.folder,
                    stdin=subprocess.DEVNULL,
                    stdout=stream,
                    stderr=stream,
                    pass_fds=[] if sys.platform == "win32" else [mark.fileno()],
                )
            except OSError as error:
                cause = f"{self.words[0]} cannot be started ({error.strerror})."
                raise InputError(f"{cause} Check the {self.stage} command.") from error
        seconds = time.perf_counter() - start
        if status:
            raise InputError(f"the {self.stage} command ended with status {status}. See {self.log_file}")
        if not _holds_something(self.step.product):
            raise self.left_nothing()
        return {f"{self.stage}_seconds": seconds}

    def left_nothing(self) -> InputError:
        return InputError(
            f"the {self.stage} command left nothing at {self.step.product}. Make it write there; see {self.log_file}"
        )


class _Training(_Command):
    stage = "train"

    def read_step(self) -> Step:
        """The record lies beside the model, so that a run with another output folder finds it too.

        Version 0.1.0 kept it in the output folder, and it is read from there until it has been moved.
        """
        beside, in_output = (Step(file, self.shared.folder, self.words, self.cell.model) for file in self._records)
        return beside if beside.last or not in_output.last else in_output

    @property
    def _records(self) -> tuple[Path, Path]:
        model = self.cell.model
        return model.parent / f".{model.name}.train.json", self.cell.training_folder / "train.record.json"

    def is_current(self) -> bool:
        last = self.step.last
        if not _holds_something(self.cell.model):
            return False
        if last is None:
            return True
        inputs, must_move = CommandInputs("train", self.cell, self.shared), self.step.file != self._records[0]
        files = inputs.completed(last.files) if must_move else last.files
        if not (self.step.is_done and inputs.match(files)):
            return False
        if must_move:
            # A model in a read-only folder can still be scored.
            with contextlib.suppress(InputError):
                self._record(files, last.costs)
        return True

    def _record(self, files: dict[str, str], costs: dict[str, float]) -> None:
        self.step.file = self._records[0]
        self.step.record(files=files, costs=costs)

    def run(self, mark: BinaryIO) -> None:
        model = self.cell.model
        if _holds_something(model):
            # Left in place, a later iteration of the old training would be scored as the new one.
            aside = _free_name(model)
            with writing(aside):
                model.rename(aside)
            log.warning("%s is unfinished or out of date, and has been renamed %s.", model, aside.name)
        for file in self._records:
            file.unlink(missing_ok=True)
        before = CommandInputs("train", self.cell, self.shared)
        costs = self.call(mark)
        self._record(before.not_written(CommandInputs("train", self.cell, self.shared)), costs)


class _Rendering(_Command):
    stage = "render"

    def read_step(self) -> Step:
        return Step(self.cell.folder / "render.record.json", self.shared.folder, self.words, self.cell.prediction)

    def is_current(self) -> bool:
        if not self.step.is_current(Contents(self.shared.output, self.cell.neighbours)):
            return False
        assert self.step.last
        return CommandInputs("render", self.cell, self.shared).match(self.step.last.inputs)

    def run(self, mark: BinaryIO) -> None:
        """Old renders are moved aside, so that a command that writes only some views cannot be scored with them."""
        cell, shared = self.cell, self.shared
        old, last = self._images(), self.step.last
        # A run folder also holds images that training wrote, which the command may need.
        holds_model = "train" in cell.commands or cell.model != cell.prediction or is_run(cell.prediction)
        if holds_model and cell.model.is_relative_to(cell.prediction):
            old = {name: old[name] for name in (last.images if last else ()) if name in old}
        self._move_aside(old)
        before, inputs = self._images(), CommandInputs("render", cell, shared)
        costs = self.call(mark)
        written = [name for name, stamp in self._images().items() if before.get(name) != stamp]
        if old and not written:
            raise self.left_nothing()
        folders = {Path(name).parent for name in written}
        self._move_aside([name for name in before.keys() - written if Path(name).parent in folders])
        paths = [cell.model, cell.prediction, *([cell.truth] if cell.truth else [])]
        self.step.record(
            files=self.step.digests(Contents(shared.output, cell.neighbours), paths),
            inputs=inputs.not_written(CommandInputs("render", cell, shared)),
            costs=costs,
            images=written,
        )

    def _images(self) -> dict[str, str]:
        """Return a stamp for each image in the prediction, leaving out ground truth that lies in it."""
        excluded = [os.path.normpath(path) for path in (self.cell.truth, self.shared.output) if path]
        files = files_below(self.cell.prediction, excluded)
        return {name: stamp_of(s) for name, s in files.items() if name.lower().endswith(IMAGE_SUFFIXES)}

    def _move_aside(self, names: Iterable[str]) -> None:
        prediction, model = self.cell.prediction, self.cell.model
        # Trainers' scripts read every folder in a run, so the old renders must leave it.
        aside = _free_name(model.with_name(f"{model.name}.renders") if model in prediction.parents else prediction)
        with writing(aside):
            for name in names:
                if (prediction / name).exists():
                    (aside / name).parent.mkdir(parents=True, exist_ok=True)
                    (prediction / name).rename(aside / name)
        if aside.exists():
            log.warning("The old renders in %s have been moved to %s.", prediction, aside)


def _holds_something(path: Path) -> bool:
    return any(path.iterdir()) if path.is_dir() else path.exists()


def _free_name(path: Path) -> Path:
    names = (path.with_name(f"{path.name}.previous-{number}") for number in itertools.count(1))
    return next(name for name in names if not name.exists())
