"""Find out what the user pointed at: images, a model, a function, a run, or a part of a run."""

import os
from pathlib import Path
from typing import Any, NamedTuple

from splatscore.formats.runs.detect import find_run, is_run, model_in_folder, run_of_checkpoint, run_of_renders
from splatscore.formats.runs.layout import holds_dataset
from splatscore.formats.splats.detect import is_checkpoint
from splatscore.model.errors import InputError, unknown_name
from splatscore.model.run import Run
from splatscore.model.splats import Splats
from splatscore.scene.options import SceneOptions

_USES = ("renders", "checkpoint")


class Inputs(NamedTuple):
    prediction: Any
    truth: Any
    path: Path | None
    """Where the prediction is, unless it is in memory."""
    run: Run | None = None
    use: str | None = None
    """The part of the run that the user asked for or pointed at."""
    is_iteration_fixed: bool = False
    """The user chose the iteration, so no other may be scored in its place."""
    transform: Any = None


def as_path(given: Any) -> Path | None:
    if not isinstance(given, str | os.PathLike):
        return None
    if not Path(given).exists():
        raise InputError(f"{given}: no such file or folder. Check the path.")
    return Path(given)


def is_model(given: Any) -> bool:
    return isinstance(given, Splats) or bool((path := as_path(given)) and is_checkpoint(path))


def dataset_folder(truth: Any) -> Path | None:
    """Give the folder of a dataset that the user named by its folder or by one of its files."""
    folder = (path if path.is_dir() else path.parent) if (path := as_path(truth)) else None
    return folder if folder and holds_dataset(folder) else None


def identify(prediction: Any, truth: Any, options: SceneOptions) -> Inputs:
    iteration, use, transform = options.get("iteration"), options.get("use"), options.get("transform")
    if use not in {None, *_USES}:
        raise unknown_name("part of a run", str(use), _USES)
    path, folder = as_path(prediction), dataset_folder(truth)
    path = path and (model_in_folder(path) or path)
    run, is_fixed = None, True
    if isinstance(prediction, Run):
        run = prediction
    elif path and is_checkpoint(path):
        run, use = run_of_checkpoint(path, folder), "checkpoint"
        if run and iteration is not None and run.iteration not in {iteration, iteration - 1}:
            raise InputError(f"{path}: this file is not iteration {iteration}. Give the run's folder, {run.path}.")
    elif path and (run := find_run(path, iteration, folder)):
        is_fixed = iteration is not None
        use = use or (None if transform is None else "checkpoint")
    elif path and (run := run_of_renders(path, folder)):
        use = use or "renders"
    if run is None and truth is None:
        raise _no_truth(path)
    if run is None and iteration is not None and path:
        raise InputError(f"{path}: this is not a run, so it has no iteration {iteration}. Leave out --iteration.")
    return Inputs(prediction, truth, path, run, use, is_fixed, transform)


def find_model(given: Any, iteration: int | None) -> tuple[Splats | Path, Run | None] | None:
    """Find the splat model that the user means, and the run that it belongs to."""
    if isinstance(given, Splats):
        return given, None
    if (path := as_path(given)) and is_checkpoint(path):
        return path, run_of_checkpoint(path)
    run = find_run(path, iteration) if path else None
    return (run.checkpoint, run) if run and run.checkpoint else None


def _no_truth(path: Path | None) -> InputError:
    if path and path.is_dir():
        inside = (folder for pattern in ("*", "*/*", "*/*/*") for folder in sorted(path.glob(pattern)))
        if run := next(filter(is_run, inside), None):
            return InputError(f"{path}: this is not a run, but it holds some, such as {run}. Give one of them.")
    return InputError(
        f"{path or 'The prediction'}: there is no ground truth to score against, and this is not a trainer's run that "
        "could name one. Give a dataset, a folder of images or another model after it."
    )
