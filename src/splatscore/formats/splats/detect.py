"""Choosing the reader for a checkpoint."""

from pathlib import Path

from splatscore.formats.files import PathLike
from splatscore.formats.splats.inria_ply import read_inria_ply
from splatscore.model.splats import Splats


def is_checkpoint(path: Path) -> bool:
    """Whether the path is meant as a splat model, readable or not."""
    return path.suffix.lower() == ".ply"


def read_splats(path: PathLike) -> Splats:
    """Read a splat model."""
    return read_inria_ply(Path(path))
