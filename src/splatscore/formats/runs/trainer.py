"""The interface that each trainer's module fills in."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from splatscore.model.dataset import Dataset
from splatscore.model.run import Run, WorldFrame


@dataclass(frozen=True, kw_only=True)
class Trainer:
    name: str
    """The name of its world frame, which `--transform` also takes."""
    recognises: Callable[[Path], bool]
    """Says cheaply whether a folder is one of its runs."""
    read: Callable[[Path, int | None, Path | None], Run]
    """Reads a run at an iteration. The third argument is the dataset's folder, if the user gave one."""
    configurations: tuple[str, ...] = ()
    """File names that stand for the run that holds them."""
    renders_pattern: str | None = None
    """Matches the path of its saved renders inside a run. The last group that matches is the iteration."""
    model_pattern: str | None = None
    """Matches the path of a checkpoint inside a run, in the same way."""
    model_in_folder: Callable[[Path], Path | None] = lambda folder: None
    """Finds the checkpoint in the folder of one iteration, for a trainer that has such folders."""
    native_models: tuple[str, ...] = ()
    """Patterns for the names of files that hold the trained model unchanged, so that recorded scores apply to them."""
    keeps_exports: bool = False
    """Any model near the top of a run is an export of that run."""

    model_name: str | None = None
    """The value of `Splats.trainer` for a model file that shows that this trainer wrote it."""
    holds_out_by_default: bool = True
    moves_world: bool = False
    """By default it moves every dataset into a frame of its own."""
    frames: Callable[[Dataset], list[WorldFrame]] = lambda dataset: []
    """Lists the frames that it gives a dataset by default, the likeliest first."""
    frames_in_file: Callable[[Path, Dataset], list[WorldFrame]] = lambda path, dataset: []
    """Reads its own kind of transform file. It gives nothing for any other file."""
