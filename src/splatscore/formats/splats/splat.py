"""Read antimatter15's `.splat`: 32 bytes per splat, with no header."""

from pathlib import Path

import numpy as np

from splatscore.formats.ply import StoredRows
from splatscore.formats.splats.assembly import Chunk, assemble, sh_of_colour
from splatscore.model.errors import InputError
from splatscore.model.splats import Splats

_RECORD = np.dtype([("mean", "<f4", 3), ("scale", "<f4", 3), ("rgba", "u1", 4), ("quat", "u1", 4)])


def read_dot_splat(path: Path) -> Splats:
    count, spare = divmod(path.stat().st_size, _RECORD.itemsize)
    if spare:
        raise InputError(
            f"{path}: a .splat file has 32 bytes per splat, and this has {spare} left over. Copy it again."
        )
    stored = StoredRows(path, 0, count, _RECORD)

    def decode(rows: slice) -> Chunk:
        records = stored[rows]
        rgba = records["rgba"] / 255
        return Chunk(records["mean"], records["scale"], records["quat"] - 128.0, rgba[:, 3], sh_of_colour(rgba[:, :3]))

    splats = assemble(count, decode, path)
    # The format has no header, so the rotations are the only way to detect another format with the same suffix.
    lengths = np.linalg.norm(stored[:1024]["quat"] / 128 - 1, axis=1)
    if np.median(np.abs(lengths - 1)) > 0.1:
        raise InputError(f"{path}: it is not a .splat file: its rotations are not of unit length. Export it again.")
    return splats
