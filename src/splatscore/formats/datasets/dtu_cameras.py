"""Read DTU's `cameras.npz`, which both the images and the surfaces of a scan need."""

import re
from pathlib import Path

import numpy as np

from splatscore.formats.files import reading
from splatscore.model.arrays import Doubles
from splatscore.model.errors import InputError

_LARGEST_MATRIX_BYTES = 1 << 16


def read_dtu_projections(file: Path) -> Doubles:
    """Read each view's (3, 4) projection from the unit sphere's frame."""
    with reading(file, "DTU's cameras"), np.load(file, allow_pickle=False) as stored:
        if any(member.file_size > _LARGEST_MATRIX_BYTES for member in stored.zip.infolist()):
            raise InputError(f"{file}: it holds arrays far larger than a camera's 4×4 matrix. Give DTU's cameras.npz.")
        count = sum(bool(re.fullmatch(r"world_mat_\d+", name)) for name in stored)
        cameras = np.array([stored[f"world_mat_{k}"][:3] for k in range(count)], np.float64).reshape(count, 3, 4)
        return cameras @ np.reshape([stored.get(f"scale_mat_{k}", np.eye(4)) for k in range(count)], (count, 4, 4))
