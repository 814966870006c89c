"""Store a view of a mesh's errors as text, so that a result's JSON can hold it."""

import base64

import imagecodecs
import numpy as np

from splatscore.formats.files import reading
from splatscore.formats.images import decode
from splatscore.model.arrays import Array

_ERROR_LEVELS, _SHADING_LEVELS = 63, 15
"""The eye sees no more than these, and fewer levels make a much smaller file."""


def encode_error_view(errors: Array, shading: Array) -> str:
    """Return a two-channel PNG in Base64. Both maps run from 0 to 1, and are NaN where there is no surface."""
    levels = np.dstack([1 + np.clip(errors, 0, 1) * _ERROR_LEVELS, shading * _SHADING_LEVELS])
    return base64.b64encode(imagecodecs.png_encode(np.rint(np.nan_to_num(levels)).astype(np.uint8), level=3)).decode()


def decode_error_view(text: str) -> tuple[Array, Array]:
    with reading("The result's error_views", "a PNG image in Base64"):
        errors, shading = np.moveaxis(decode(base64.b64decode(text), "The result's error_views"), 2, 0)
    return np.where(errors > 0, (errors - 1.0) / _ERROR_LEVELS, np.nan), np.minimum(shading / _SHADING_LEVELS, 1)
