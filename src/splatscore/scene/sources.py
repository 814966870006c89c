"""Finding out what the user pointed at: pictures, a model, a run, or a part of one."""

import os
from pathlib import Path
from typing import Any

from splatscore.formats.runs.detect import find_run, is_run, run_of_checkpoint, run_of_renders
from splatscore.formats.runs.inria import model_of_iteration
from splatscore.formats.splats.detect import is_checkpoint
from splatscore.model.dataset import Run
from splatscore.model.errors import InputError, unknown_name
from splatscore.model.splats import Splats
from splatscore.scene.precedence import Wishes
from splatscore.scene.run_offer import Offer, ReadModel, Source, choose_source, open_truth

USES = ("renders", "checkpoint")


def as_path(given: Any) -> Path | None:
    if not isinstance(given, str | os.PathLike):
        return None
    if not Path(given).exists():
        raise InputError(f"{given}: no such file or folder. Check the path.")
    return Path(given)


def find_source(
    prediction: Any, truth: Any, wishes: Wishes, iteration: int | None, use: str | None, read: ReadModel
) -> Source:
    if use not in {None, *USES}:
        raise unknown_name("part of a run", str(use), USES)
    path = as_path(prediction)
    if path and (model := model_of_iteration(path)):
        path = model
    run = prediction if isinstance(prediction, Run) else None
    if run:
        iteration = run.iteration
    elif path and is_checkpoint(path):
        if run := run_of_checkpoint(path):
            if iteration is not None and run.iteration not in {iteration, iteration - 1}:
                raise InputError(f"{path}: this file is not iteration {iteration}. Give the run's folder, {run.path}.")
            return Offer(run, truth, wishes, read).checkpoint()
    elif path and not (run := find_run(path, iteration)) and (run := run_of_renders(path)):
        iteration, use = run.iteration, use or "renders"
    if run:
        return choose_source(Offer(run, truth, wishes, read), iteration, use)
    if truth is None:
        raise _no_truth(path)
    if iteration is not None and path:
        raise InputError(f"{path}: this is no run folder, so it has no iteration {iteration}. Leave out --iteration.")
    splats = prediction if isinstance(prediction, Splats) else read(path) if path and is_checkpoint(path) else None
    return Source(dataset=open_truth(truth, wishes.protocol()), path=path, splats=splats)


def _no_truth(path: Path | None) -> InputError:
    if path and path.is_dir():
        inside = (folder for pattern in ("*/", "*/*/", "*/*/*/") for folder in sorted(path.glob(pattern)))
        if run := next(filter(is_run, inside), None):
            return InputError(f"{path}: this is no run, but it holds some, such as {run}. Give one of them.")
    return InputError(
        f"{path or 'The prediction'}: there is no truth to score against, and this is no trainer's run that could "
        "name one. Give a dataset, a folder of pictures or another model after it."
    )
