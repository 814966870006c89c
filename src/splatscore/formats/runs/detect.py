"""Recognising a trainer's run folder."""

from pathlib import Path

from splatscore.formats.runs.inria import is_inria_run, read_inria_run
from splatscore.model.dataset import Run


def find_run(path: Path, iteration: int | None = None) -> Run | None:
    """The run at `path`, or None if it is something else. The default iteration is the last."""
    return read_inria_run(path, iteration) if is_inria_run(path) else None
