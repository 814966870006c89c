"""The stages that are a user's own commands: training, and rendering where splatscore cannot."""

import contextlib
import itertools
import logging
import os
import shlex
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO, Literal

from splatscore.formats.files import writing
from splatscore.model.errors import InputError
from splatscore.results.suite import CellOutcome
from splatscore.suites.cell import Cell, Setting, failed, outcome_of, with_stage
from splatscore.suites.contents import Contents
from splatscore.suites.records import Step

log = logging.getLogger("splatscore")


def run_commands(cell: Cell, setting: Setting) -> CellOutcome:
    """Run those of the cell's commands whose work is not there already. A failure goes into the outcome."""
    outcome = outcome_of(cell)
    for stage, folder, run in ("train", cell.training_folder, _train), ("render", cell.folder, _render):
        if stage not in cell.commands:
            continue
        file, error = folder / f"{stage}.log", None
        if stage in setting.stages:
            try:
                with _locked(file) as stream:
                    outcome = with_stage(outcome, stage, run(cell, setting, stream))
            except (InputError, OSError) as caught:
                error = caught
        step = _step(stage, cell, setting)
        logs = {stage: file} if file.is_file() and file.stat().st_size else {}
        outcome = replace(outcome, logs=outcome.logs | logs)
        if error:
            return failed(outcome, stage, error)
        if step.last and not step.last.finished:
            cause = f"its {stage} command has not finished, so what it left is not scored (see {file})."
            return failed(outcome, stage, InputError(f"{cause} Run that stage, or delete {step.file} to accept it."))
        outcome = replace(outcome, costs=outcome.costs | step.costs)
    return outcome


def _step(stage: str, cell: Cell, setting: Setting) -> Step:
    # The version of splatscore is left out, as an upgrade is no reason to train again.
    folder, product = (cell.training_folder, cell.model) if stage == "train" else (cell.folder, cell.prediction)
    return Step(stage, folder, setting, cell.commands[stage], product)


def _train(cell: Cell, setting: Setting, stream: BinaryIO) -> Literal["ran", "reused"]:
    step = _step("train", cell, setting)
    last, exists = step.last, _holds_something(cell.model)
    if exists and last is None:
        log.info("%s is there already, and this suite did not train it. It is used as it is.", cell.model)
        return "reused"
    before = _training_inputs(cell, setting, step)
    # Trainers add caches to datasets and people clear them, so only other content in the same file counts.
    if exists and step.is_done and last and all(before.get(name, old) == old for name, old in last.files.items()):
        return "reused"
    _require_truth(cell)
    if exists:
        _set_aside(cell.model)
    step.note({}, finished=False)
    seconds = _run("train", cell, setting, stream, step.product)
    after = _training_inputs(cell, setting, step)
    step.note({name: old for name, old in before.items() if after.get(name) == old}, {"train_seconds": seconds})
    return "ran"


def _training_inputs(cell: Cell, setting: Setting, step: Step) -> dict[str, str]:
    contents = Contents(setting.output, cell.neighbours)
    roots = [*([cell.truth] if cell.truth else []), *_named_files("train", cell, setting)]
    return {step.name_of(root / name): digest for root in roots for name, digest in contents.files(root).items()}


def _render(cell: Cell, setting: Setting, stream: BinaryIO) -> Literal["ran", "reused"]:
    step = _step("render", cell, setting)
    if step.is_current(Contents(setting.output, cell.neighbours)):
        return "reused"
    _require_truth(cell)
    step.note({}, finished=False)
    seconds = _run("render", cell, setting, stream, step.product)
    paths = [cell.model, cell.prediction, *([cell.truth] if cell.truth else []), *_named_files("render", cell, setting)]
    step.note(step.digests(Contents(setting.output, cell.neighbours), paths), {"render_seconds": seconds})
    return "ran"


def _named_files(stage: str, cell: Cell, setting: Setting) -> list[Path]:
    """The scripts and configurations among a command's arguments, also as --option=FILE."""
    paths = (setting.folder / argument.rpartition("=")[2] for argument in cell.commands[stage][1:])
    # Unlike pathlib's, this test does not raise on an argument that is too long for a path.
    return [path for path in paths if os.path.isfile(path) and not path.is_relative_to(cell.model)]  # noqa: PTH113


def _require_truth(cell: Cell) -> None:
    if cell.truth and not cell.truth.exists():
        raise InputError(f"{cell.truth}: no such file or folder. Fetch the scene, or correct the truth's pattern.")


def _holds_something(path: Path) -> bool:
    return any(path.iterdir()) if path.is_dir() else path.exists()


def _set_aside(model: Path) -> None:
    """Left in place, a later iteration of the old training would be scored for the new one."""
    names = (model.with_name(f"{model.name}.previous-{number}") for number in itertools.count(1))
    aside = next(path for path in names if not path.exists())
    with writing(aside):
        model.rename(aside)
    log.warning("%s is unfinished or out of date, and has been renamed %s.", model, aside.name)


def _run(stage: str, cell: Cell, setting: Setting, stream: BinaryIO, product: Path) -> float:
    """The command's wall-clock seconds."""
    command = cell.commands[stage]
    log.info("Running the %s command of %s. Its log is %s", stage, cell, stream.name)
    with writing(product):
        product.parent.mkdir(parents=True, exist_ok=True)
        stream.write(f"$ {shlex.join(command)}\n".encode(errors="replace"))
    start = time.perf_counter()
    try:
        status = subprocess.call(command, cwd=setting.folder, stdin=subprocess.DEVNULL, stdout=stream, stderr=stream)
    except OSError as error:
        raise InputError(f"{command[0]} cannot be started ({error.strerror}). Check the {stage} command.") from error
    seconds = time.perf_counter() - start
    if status:
        raise InputError(f"the {stage} command ended with status {status}. See {stream.name}")
    if not _holds_something(product):
        raise InputError(f"the {stage} command left nothing at {product}. Make it write there; see {stream.name}")
    return seconds


@contextlib.contextmanager
def _locked(file: Path) -> Iterator[BinaryIO]:
    """The log, to append to. A command inherits its lock, so one that outlived a killed suite is waited for."""
    with writing(file):
        file.parent.mkdir(parents=True, exist_ok=True)
        stream = file.open("ab", buffering=0)
    with stream:
        if sys.platform != "win32":
            import fcntl

            # Some cluster file systems have no locks.
            with contextlib.suppress(OSError):
                try:
                    fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    log.warning("Waiting for the command that is still writing to %s", file)
                    fcntl.flock(stream, fcntl.LOCK_EX)
        yield stream
