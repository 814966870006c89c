"""Masks stored as pictures."""

from pathlib import Path

import numpy as np

from splatscore.formats.files import reading
from splatscore.formats.images import decode
from splatscore.model.arrays import Floats, as_floats


def read_mask(path: Path) -> Floats:
    """(H, W) weights in [0, 1], whether the file holds 0/1 or 0/255."""
    with reading(path, "a mask"):
        samples = np.atleast_3d(decode(path.read_bytes(), path))
    has_alpha = samples.shape[2] in (2, 4) and samples[..., -1].min() < samples[..., -1].max()
    plane = samples[..., -1] if has_alpha else samples[..., : 1 if samples.shape[2] < 3 else 3].max(axis=2)
    return plane.astype(np.float32) if plane.max() <= 1 else as_floats(plane)
