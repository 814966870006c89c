"""Read and write depth and normal maps. No format records their unit or axes, so callers supply those."""

import io
from pathlib import Path

import numpy as np
import PIL.Image

from splatscore.formats.datasets.checks import read_camera_json
from splatscore.formats.datasets.layouts import find_transforms, is_replica, is_tum
from splatscore.formats.files import write_atomically
from splatscore.formats.images import write_png
from splatscore.formats.maps import grey_plane
from splatscore.model.arrays import Array, Floats, as_floats
from splatscore.model.errors import InputError

MILLIMETRE = 0.001
_SKY = 1e9
"""Blender gives a pixel that sees nothing a depth of 1e10, or the largest half float."""
_LARGEST_HALF = 65504
_FULL = 65535


def recorded_depth_scale(dataset: Path, split: str | None) -> float | None:
    """Return one step of a dataset's own depth files: Replica's, TUM's, or instant-ngp's `integer_depth_scale`."""
    if is_replica(dataset):
        return 1 / 6553.5
    if is_tum(dataset):
        return 1 / 5000
    files = find_transforms(dataset)
    file = files.get(split) or files.get(None)
    if not file or (scale := read_camera_json(file).get("integer_depth_scale")) is None:
        return None
    if type(scale) not in {int, float} or not 0 < scale < np.inf:
        raise InputError(f"{file}: integer_depth_scale is {scale!r}. Give a positive number.")
    return float(scale)


def depth_from_samples(samples: Array, scale: float, source: object) -> Floats:
    """Return (H, W) depth, with 0 where it is unknown: not positive, not finite, saturated, or transparent."""
    plane = grey_plane(samples)
    if plane is None or plane.dtype.kind == "b":
        raise InputError(
            f"{source}: this is a colour image, which holds no distances. "
            "Give the depth itself, as a 16-bit PNG or as EXR, TIFF, NPY or PFM."
        )
    with np.errstate(over="ignore"):
        values = plane.astype(np.float32)
    known = (values > 0) & (values < _SKY) & (values != (_LARGEST_HALF if plane.dtype.kind == "f" else _FULL))
    if samples.shape[2] in (2, 4):
        known &= samples[..., -1] > 0
    return np.where(known, values, np.float32(0)) * np.float32(scale)


def normals_from_samples(samples: Array, source: object) -> Floats:
    """Return (H, W, 3) vectors, not yet of unit length, with 0 where there is none."""
    if samples.shape[2] < 3 or samples.dtype.kind not in "uf":
        raise InputError(f"{source}: a normal map has three channels, of floats or of 8 or 16 bits. Save it as one.")
    vectors = np.nan_to_num(as_floats(samples[..., :3]), nan=0, posinf=0, neginf=0)
    if samples.dtype.kind == "u" or _stored_as_colours(vectors):
        vectors = 2 * vectors - 1
        # Backgrounds are black or white, which decode to a length of √3, or grey, which decodes to 0.
        lengths = _lengths(vectors)
        usable = (lengths > 0.25) & (lengths < 1.25)
        coloured = (vectors[..., 0] != vectors[..., 1]) | (vectors[..., 1] != vectors[..., 2])
        if np.count_nonzero(coloured & (lengths >= 1.25)) > np.count_nonzero(coloured) / 4:
            raise InputError(
                f"{source}: its colours are not (n + 1) / 2 of unit vectors. Negative components may have been "
                "clipped, or a gamma applied. Export the normals as floats, or derive them from depth."
            )
        vectors[~usable] = 0
    if samples.shape[2] == 4:
        vectors[as_floats(samples[..., 3]) < 0.5] = 0
    return vectors


def _stored_as_colours(vectors: Floats) -> bool:
    """Return whether floats hold (n + 1) / 2, as trainers keep normals for display."""
    if vectors.min() < 0:
        return False
    as_they_are, decoded = (np.count_nonzero(abs(_lengths(form) - 1) < 0.01) for form in (vectors, 2 * vectors - 1))
    return bool(decoded > as_they_are)


def _lengths(vectors: Floats) -> Floats:
    return np.asarray(np.sqrt(np.einsum("yxk,yxk->yx", vectors, vectors)))


def write_depth(path: Path, depth: Floats, scale: float = MILLIMETRE) -> None:
    """Write in the format of the path's suffix. A PNG holds 16-bit multiples of `scale`, and the others float32."""
    if path.suffix != ".png":
        write_atomically(path, _encode_floats(depth, path.suffix))
        return
    levels = np.rint(depth / scale)
    if levels.max() >= _FULL or (depth.any() and levels.max() < 256):
        raise InputError(
            f"{path}: depths up to {depth.max():.4g} do not suit 16 bits in steps of {scale:g}. "
            "Choose another --depth-scale, or write floats with --depth-format npy."
        )
    write_png(path, levels.astype(np.uint16))


def write_normals(path: Path, normals: Floats) -> None:
    """Write a 16-bit PNG of (n + 1) / 2, which is black where there is no normal."""
    levels = np.rint((normals + 1) * (_FULL / 2)) * normals.any(axis=2, keepdims=True)
    write_png(path, levels.astype(np.uint16))


def _encode_floats(depth: Floats, suffix: str) -> bytes:
    buffer = io.BytesIO()
    if suffix == ".npy":
        np.save(buffer, depth)
    elif suffix == ".exr":
        import OpenEXR

        header = {"compression": OpenEXR.ZIP_COMPRESSION, "type": OpenEXR.scanlineimage}
        OpenEXR.File(header, {"Z": np.ascontiguousarray(depth)}).write(buffer)
    else:
        PIL.Image.fromarray(depth).save(buffer, {".tiff": "TIFF", ".pfm": "PPM"}[suffix])
    return buffer.getvalue()
