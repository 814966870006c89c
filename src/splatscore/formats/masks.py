"""Masks stored as pictures."""

from pathlib import Path

import numpy as np

from splatscore.formats.files import reading
from splatscore.formats.images import decode
from splatscore.model.arrays import Floats, as_floats
from splatscore.model.errors import InputError


def read_mask(path: Path) -> Floats:
    """(H, W) weights in [0, 1], whether the file holds 0/1, 0/255, or black and one colour of a palette."""
    with reading(path, "a mask"):
        samples = np.atleast_3d(decode(path.read_bytes(), path))
    # A cut-out that is wholly transparent is an empty mask, whatever colours it has kept.
    last = samples[..., -1]
    has_alpha = samples.shape[2] in (2, 4) and (last.min() < last.max() or last.max() == 0)
    plane = last if has_alpha else samples[..., : 1 if samples.shape[2] < 3 else 3].max(axis=2)
    peak = plane.max()
    if not (plane.min() >= 0 and np.isfinite(peak)):
        raise InputError(f"{path}: a mask cannot hold negative, NaN or infinite values. Save it as 0 and 255.")
    if peak <= 1:
        return plane.astype(np.float32)
    if plane.min() == 0 and ((plane == 0) | (plane == peak)).all():
        return (plane > 0).astype(np.float32)
    if peak <= 255:
        return as_floats(plane.astype(np.float32) / 255)
    if plane.dtype != np.uint16:
        raise InputError(f"{path}: its values go up to {peak:.0f}, which is no weight. Save it as 0 and 255.")
    return as_floats(plane)
