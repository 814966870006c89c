"""Read and write point clouds and meshes, and take them from arrays in memory."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from splatscore.formats.files import reading
from splatscore.formats.ply import encode_ply, read_ply
from splatscore.formats.splats.detect import is_checkpoint
from splatscore.formats.surfaces.meshes import placed_parts, ply_faces
from splatscore.formats.surfaces.numbers import read_numbers
from splatscore.model.arrays import Array, Doubles, to_numpy
from splatscore.model.errors import InputError, unknown_name
from splatscore.model.surface import Surface

_MESH_SUFFIXES = (".obj", ".glb", ".gltf", ".stl", ".off")
_TABLE_SUFFIXES = (".npy", ".xyz", ".txt", ".csv")
_HEAD_BYTES = 1 << 20
_ERROR_COLOURS = np.array([(40, 80, 200), (70, 190, 200), (250, 220, 60), (240, 130, 40), (200, 20, 30)])


def holds_splats(path: Path) -> bool:
    """Return whether the path is a splat model or a run. A PLY or glb file can hold either splats or a surface."""
    if path.is_dir() or path.suffix.lower() not in {".ply", ".glb"}:
        return path.is_dir() or (is_checkpoint(path) and path.suffix.lower() not in _MESH_SUFFIXES)
    marks = rb"property\s+\w+\s+(rot_0|packed_rotation)\s|KHR_gaussian_splatting"
    return bool(re.search(marks, _header(path)))


def _header(path: Path) -> bytes:
    with reading(path, "a surface"), path.open("rb") as file:
        return file.read(_HEAD_BYTES).partition(b"end_header")[0]


def read_surface(path: Path, label_property: str | None = None) -> Surface:
    """`label_property` names the property of a PLY's vertices that labels them."""
    suffix = path.suffix.lower()
    if not path.exists():
        raise InputError(f"{path}: no such file. Check the path.")
    if suffix == ".ply":
        return _read_ply(path, label_property)
    if label_property:
        raise InputError(
            f"{label_property}: no such file of labels, and {path} is not a PLY file, so it has no such property."
        )
    if suffix in _TABLE_SUFFIXES:
        return surface_from(read_numbers(path), path)
    if suffix in _MESH_SUFFIXES:
        return _joined([surface_from(part, path).moved(matrix) for part, matrix in placed_parts(path)])
    kinds = ", ".join((".ply", *_MESH_SUFFIXES, *_TABLE_SUFFIXES))
    hint = " A benchmark's folder needs its --protocol." if path.is_dir() else ""
    raise InputError(f"{path}: it is not a point cloud or mesh. Give a file of {kinds}.{hint}")


def _read_ply(path: Path, label_property: str | None) -> Surface:
    with reading(path, "a point cloud or mesh"):
        vertices = read_ply(path).elements["vertex"]
        names = vertices.dtype.names or ()
        points = np.stack([vertices[axis] for axis in "xyz"], axis=1, dtype=np.float64)
        has_normals = {"nx", "ny", "nz"} <= {*names}
        normals = np.stack([vertices[f"n{axis}"] for axis in "xyz"], axis=1) if has_normals else None
        faces = ply_faces(path, _header(path), vertices.nbytes)
    surface = replace(surface_from((points, faces), path), normals=normals)
    if not label_property:
        return surface
    if label_property not in names:
        raise InputError(f"{path}: {unknown_name('vertex property', label_property, names)} Or give a file of labels.")
    return with_labels(surface, vertices[label_property], f"{path}'s {label_property}")


def _joined(parts: list[Surface]) -> Surface:
    """Join the meshes into one. If there are none, join the point clouds."""
    parts = [part for part in parts if part.faces is not None] or parts
    starts = np.cumsum([0, *map(len, parts)])
    faces = [part.faces + start for part, start in zip(parts, starts, strict=False) if part.faces is not None]
    points = np.concatenate([np.empty((0, 3)), *(part.points for part in parts)])
    return Surface(points, np.concatenate(faces) if faces else None)


def surface_from(value: Any, source: object) -> Surface:
    """Take (N, 3) points, (N, 6) points and normals, a pair of vertices and faces, or an object that has those."""
    if isinstance(value, Surface):
        return value
    if hasattr(value, "vertices"):
        value = value.vertices, getattr(value, "faces", getattr(value, "triangles", None))
    fix = "Give (N, 3) points, (N, 6) points and normals, or a pair of vertices and (F, 3) faces."
    with reading(str(source), "a surface", fix):
        is_pair = isinstance(value, tuple) and len(value) == 2 and np.ndim(value[0]) == 2
        table = np.asarray(to_numpy(value[0] if is_pair else value), np.float64)
        if not table.size:
            return Surface(np.empty((0, 3)))
        if table.ndim != 2 or table.shape[1] not in (3, 6):
            raise ValueError(f"its points have the shape {table.shape}")
        faces = to_numpy(value[1]) if is_pair and value[1] is not None and len(value[1]) else None
        if faces is not None and (faces.ndim != 2 or faces.shape[1] != 3 or faces.dtype.kind not in "iu"):
            raise ValueError(f"its faces are {faces.dtype} of shape {faces.shape}")
    if faces is not None and not 0 <= faces.min() <= faces.max() < len(table):
        raise InputError(f"{source}: a face uses a vertex outside 0 to {len(table) - 1}. Export it again.")
    # The last three of six columns are as often a colour as a normal.
    are_normals = table.shape[1] == 6 and np.mean(np.abs(np.linalg.norm(table[:, 3:], axis=1) - 1) < 0.01) > 0.9
    return Surface(table[:, :3], faces, table[:, 3:] if are_normals else None)


def with_labels(surface: Surface, labels: Any, source: object) -> Surface:
    values = np.atleast_1d(np.squeeze(to_numpy(labels)))
    if values.shape != (len(surface),):
        raise InputError(
            f"{source}: the labels have the shape {values.shape}, and the ground truth has {len(surface):,} points. "
            "Give one for each, in order."
        )
    if values.dtype.kind not in "biuf" or not ((values == np.rint(values)) & (np.abs(values) < 2.0**53)).all():
        raise InputError(f"{source}: labels must be whole numbers. Number the regions, and name them separately.")
    return replace(surface, labels=values.astype(np.int64))


def error_cloud_ply(points: Doubles, distances: Doubles, threshold: float) -> bytes:
    """Encode points coloured from blue at no error, through yellow at the threshold, to red at twice that."""
    stops = np.linspace(0, 2 * threshold, len(_ERROR_COLOURS))
    colours = np.column_stack([np.rint(np.interp(distances, stops, levels)) for levels in _ERROR_COLOURS.T])
    return mesh_ply(Surface(points, colours=colours.astype(np.uint8)), error=distances.astype("<f4"))


def mesh_ply(surface: Surface, **more: Array) -> bytes:
    """Encode a mesh or a cloud as binary PLY. `more` holds further float32 properties of the vertices."""
    columns = dict(zip("xyz", surface.points.T.astype("<f8", copy=False), strict=True))
    if surface.colours is not None:
        columns |= dict(zip(("red", "green", "blue"), surface.colours.T, strict=True))
    return encode_ply(columns | more, surface.faces)
