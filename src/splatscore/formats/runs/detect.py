"""Recognising a trainer's run, from its folder or from a path inside it. A new trainer is one more entry here."""

import contextlib
import os
import re
from collections.abc import Callable
from dataclasses import replace
from itertools import chain
from pathlib import Path

from splatscore.formats.runs import (
    brush,
    gsplat,
    inria,
    lichtfeld,
    multinerf,
    nerfbaselines,
    nerfstudio,
    opensplat,
    threedgrut,
)
from splatscore.formats.runs.trainer import Trainer
from splatscore.model.errors import InputError
from splatscore.model.run import RecordedScores, Run

TRAINERS = [
    module.TRAINER
    for module in (nerfbaselines, inria, gsplat, nerfstudio, opensplat, lichtfeld, threedgrut, multinerf, brush)
]
"""A NerfBaselines checkpoint has the layout of an Inria run, so it is tried first."""
_CONFIGURATIONS = {name for trainer in TRAINERS for name in trainer.configurations}
_DEEPEST = 4
"""How many folders below its run a checkpoint may lie."""
_DEEPEST_EXPORT = 2
"""How many folders may lie between a run and an export of it, as in exports/splat/splat.ply."""


def is_run(folder: Path) -> bool:
    return _trainer_at(folder) is not None


def trainer_of_model(name: str | None) -> Trainer | None:
    """Find the trainer that a model file names in `Splats.trainer`."""
    return next((trainer for trainer in TRAINERS if name and trainer.model_name == name), None)


def model_in_folder(folder: Path) -> Path | None:
    """Find the checkpoint that a folder such as point_cloud/iteration_30000 stands for."""
    return next(filter(None, (trainer.model_in_folder(folder) for trainer in TRAINERS)), None)


def find_run(path: Path, iteration: int | None = None, dataset: Path | None = None) -> Run | None:
    """Read the run whose folder or configuration is at `path`, if there is one.

    The default iteration is the last. `dataset` is the folder that replaces the one that the run names.
    """
    folder = path.parent if path.name in _CONFIGURATIONS else path
    trainer = _trainer_at(folder)
    return trainer.read(folder, iteration, dataset) if trainer else None


def run_of_renders(path: Path, dataset: Path | None = None) -> Run | None:
    """Read the run whose saved renders are at `path`, such as test/ours_30000, at the iteration of those renders."""
    return _through_links(_run_of_renders, path, dataset)


def run_of_checkpoint(path: Path, dataset: Path | None = None) -> Run | None:
    """Read the run that a model file lies in. Its recorded scores are kept only if they are of that very model."""
    return _through_links(_run_of_checkpoint, path, dataset)


def _through_links(find: Callable[[Path, Path | None], Run | None], path: Path, dataset: Path | None) -> Run | None:
    """Look around the path first, and then around its target, because a link such as best.ply points into a run."""
    return find(path, dataset) or (find(path.resolve(), dataset) if path.resolve() != _normalised(path) else None)


def _run_of_renders(path: Path, dataset: Path | None) -> Run | None:
    for folder, inside, trainer in _runs_above(path):
        if trainer.renders_pattern and (match := re.fullmatch(trainer.renders_pattern, inside)):
            # The folder may hold other images under such a name.
            with contextlib.suppress(InputError):
                run = trainer.read(folder, _iteration_in(match), dataset)
                # If the path names no iteration, its renders may be of an earlier one than the last.
                steps = [] if _iteration_in(match) is not None else sorted(run.images.iterations, reverse=True)
                earlier = (trainer.read(folder, step, dataset) for step in steps if step != run.iteration)
                if found := next((each for each in chain([run], earlier) if _has_renders_in(each, path)), None):
                    return found
    return None


def _has_renders_in(run: Run, path: Path) -> bool:
    if not (saved := run.images.test):
        return False
    places = [*(render.path for render in saved.renders.values()), saved.truth and saved.truth.path]
    return any(place and place.is_relative_to(_normalised(path)) for place in places)


def _run_of_checkpoint(path: Path, dataset: Path | None) -> Run | None:
    above = _runs_above(path)
    # One trainer's run may hold another's, as a wrapper's does. The outer run knows more.
    for folder, inside, trainer in reversed(above):
        if trainer.model_pattern and (match := re.fullmatch(trainer.model_pattern, inside)):
            run = trainer.read(folder, None, dataset)
            # If only a converted file is left of an iteration, the run does not have that iteration.
            with contextlib.suppress(InputError):
                if run.iteration != _iteration_in(match):
                    run = trainer.read(folder, _iteration_in(match), dataset)
            return _with_model(run, trainer, path, _iteration_in(match))
    for folder, inside, trainer in above:
        if inside.count("/") <= _DEEPEST_EXPORT:
            run = trainer.read(folder, None, dataset)
            if trainer.keeps_exports or any(path.samefile(own) for own in run.model.checkpoints.values()):
                return _with_model(run, trainer, path, None)
    return None


def _with_model(run: Run, trainer: Trainer, path: Path, iteration: int | None) -> Run:
    is_trained_model = any(map(path.match, trainer.native_models)) or (run.checkpoint and run.checkpoint.samefile(path))
    run = replace(run, model=replace(run.model, path=path))
    return run if is_trained_model else replace(run, iteration=iteration, recorded=RecordedScores())


def _trainer_at(path: Path) -> Trainer | None:
    could_be_run = path.is_dir() or path.suffix.lower() == ".zip"
    return next((trainer for trainer in TRAINERS if trainer.recognises(path)), None) if could_be_run else None


def _runs_above(path: Path) -> list[tuple[Path, str, Trainer]]:
    """List the runs that hold a path, the nearest first, each with the path as seen from there and its trainer."""
    path = _normalised(path)
    return [
        (folder, path.relative_to(folder).as_posix(), trainer)
        for folder in path.parents[:_DEEPEST]
        if (trainer := _trainer_at(folder))
    ]


def _normalised(path: Path) -> Path:
    """Make a path absolute and remove `..`. Links stay, since a run may link to models on another disk."""
    return Path(os.path.normpath(path.absolute()))


def _iteration_in(match: re.Match[str]) -> int | None:
    return int(match[match.lastindex]) if match.lastindex else None
