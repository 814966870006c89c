"""The ways in which a mesh or a depth map becomes points."""

import numpy as np

from splatscore.compute.kernels import kernel
from splatscore.compute.threads import spans
from splatscore.metrics.depth import pixel_rays
from splatscore.model.arrays import Array, Doubles, Floats
from splatscore.model.camera import Camera
from splatscore.model.errors import InputError
from splatscore.model.surface import MAX_POINTS, Surface


def back_project(depth: Floats, camera: Camera, rows: Array, columns: Array) -> Doubles:
    """Return the (N, 3) world points of some pixels."""
    (across, down), pose = pixel_rays(camera), camera.camera_to_world
    z = depth[rows, columns].astype(np.float64)
    return np.asarray((pose[:3, :3] @ np.stack([across[columns] * z, down[rows] * z, z]) + pose[:3, 3:]).T)


def _edges(mesh: Surface) -> tuple[Doubles, Doubles, Doubles]:
    """Return each face's first corner, and the two edges that leave it."""
    assert mesh.faces is not None
    origins = mesh.points[mesh.faces[:, 0]]
    return origins, mesh.points[mesh.faces[:, 1]] - origins, mesh.points[mesh.faces[:, 2]] - origins


def surface_area(mesh: Surface) -> float:
    assert mesh.faces is not None
    # In pieces, because the edges of a whole mesh take several times its memory.
    pieces = (Surface(mesh.points, mesh.faces[start:stop]) for start, stop in spans(len(mesh.faces), 1 << 15))
    return sum(float(np.linalg.norm(np.cross(*_edges(piece)[1:]), axis=1).sum()) for piece in pieces) / 2


def sample_by_area(mesh: Surface, count: int, seed: int) -> tuple[Surface, float]:
    """Return points spread uniformly over the mesh, and its area.

    Each point has its face's normal and its nearest corner's label.
    """
    assert mesh.faces is not None
    origins, first, second = _edges(mesh)
    normals = np.cross(first, second)
    doubled_areas = np.linalg.norm(normals, axis=1)
    if not (total := doubled_areas.sum()):
        raise InputError("its faces have no area to sample. Export it again, or pass --mesh-points vertices.")
    random = np.random.default_rng(seed)
    # One point is drawn from each of `count` equal shares of the area. This is unbiased, and more even than free draws.
    draws = (np.arange(count) + random.random(count)) * (total / count)
    ends = np.cumsum(doubled_areas)
    chosen = np.minimum(np.searchsorted(ends, draws, "right"), np.flatnonzero(doubled_areas)[-1])
    a, b = random.random((2, count))
    folded = a + b > 1
    a, b = np.where(folded, 1 - a, a), np.where(folded, 1 - b, b)
    points = origins[chosen] + a[:, None] * first[chosen] + b[:, None] * second[chosen]
    labels = None if mesh.labels is None else mesh.labels[mesh.faces[chosen, np.argmax([1 - a - b, a, b], axis=0)]]
    return Surface(points, normals=normals[chosen], labels=labels), float(total / 2)


def vertices_and_centroids(mesh: Surface) -> Surface:
    assert mesh.faces is not None
    origins, first, second = _edges(mesh)
    labels = None if mesh.labels is None else np.concatenate([mesh.labels, mesh.labels[mesh.faces[:, 0]]])
    return Surface(np.concatenate([mesh.points, origins + (first + second) / 3]), labels=labels)


def sample_on_grid(mesh: Surface, spacing: float) -> Surface:
    """Return DTU's points: every vertex, and a grid on each face with about one point to a square of side `spacing`."""
    origins, first, second = _edges(mesh)
    lengths = np.linalg.norm([first, second], axis=2)
    doubled_areas = np.linalg.norm(np.cross(first, second), axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        steps = np.floor(lengths / (spacing * np.sqrt(lengths[0] * lengths[1] / doubled_areas)))
    steps[:, ~(steps.min(axis=0) > 0)] = 0
    if (expected := (steps[0] * steps[1]).sum() / 2) > MAX_POINTS:
        raise InputError(
            f"a grid of spacing {spacing:g} would put {expected:.2g} points on it, and the limit is {MAX_POINTS:,}. "
            "Check that it is in millimetres, and remove any far background."
        )
    counts = steps.astype(np.int64)
    points = np.empty((len(mesh) + _fill_grids(origins, first, second, counts, np.empty((0, 3))), 3))
    points[: len(mesh)] = mesh.points
    _fill_grids(origins, first, second, counts, points[len(mesh) :])
    return Surface(points)


@kernel
def _fill_grids(origins: Doubles, first: Doubles, second: Doubles, steps: Array, points: Doubles) -> int:
    """Write as many points as there is room for, and return how many there are in all."""
    count = 0
    for face in range(len(origins)):
        for i in range(steps[0, face]):
            a = (i + 0.5) / steps[0, face]
            for j in range(steps[1, face]):
                b = (j + 0.5) / steps[1, face]
                if a + b >= 1:
                    break
                if count < len(points):
                    for axis in range(3):
                        points[count, axis] = origins[face, axis] + a * first[face, axis] + b * second[face, axis]
                count += 1
    return count
