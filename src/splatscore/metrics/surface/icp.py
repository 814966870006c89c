"""Refine the alignment of two point clouds by iterative closest points (ICP), with or without a scale."""

import math

import numpy as np

from splatscore.model.arrays import Array, Doubles
from splatscore.model.similarity import align_points, rotation_angles, scale_of
from splatscore.model.surface import Surface

_COARSE_POINTS, _FINE_POINTS = 1500, 30_000
_NORMAL_NEIGHBOURS = 12


def robust_size(points: Array) -> float:
    """Return the diagonal of the box that holds most of the points. Stray points do not stretch it."""
    low, high = np.percentile(points, [5, 95], axis=0)
    return float(np.linalg.norm(high - low))


class Icp:
    """Aligns `source` to `target`. Both are sampled down to `max_points`."""

    def __init__(self, source: Doubles, target: Doubles, seed: int, max_points: int = 500_000) -> None:
        from scipy.spatial import KDTree

        random = np.random.default_rng(seed)
        # The order is random, so the first rows of each cloud are a fair sample of it.
        self.source, self.target = (
            cloud[random.choice(len(cloud), min(len(cloud), max_points), replace=False)] for cloud in (source, target)
        )
        self._source_tree, self._target_tree = (
            KDTree(cloud, balanced_tree=False) for cloud in (self.source, self.target)
        )
        self._normals = np.full(self.target.shape, np.nan)
        self._size = robust_size(self.target[:_FINE_POINTS]) or 1.0

    def distances(self, matrix: Doubles, limit: float, count: int = _COARSE_POINTS) -> tuple[Doubles, Doubles]:
        """Sample the distances in each direction, capped at `limit`, with the source moved by the matrix."""
        scale = scale_of(matrix)
        forward = self._target_tree.query(_moved(self.source[:count], matrix), distance_upper_bound=limit)[0]
        moved_back = _moved(self.target[:count], np.linalg.inv(matrix))
        backward = self._source_tree.query(moved_back, distance_upper_bound=limit / scale)[0] * scale
        return np.minimum(forward, limit), np.minimum(backward, limit)

    def spacing(self) -> float:
        """Return the usual distance between neighbouring points of the target."""
        return float(np.median(self._target_tree.query(self.target[:_COARSE_POINTS], k=[2])[0]))

    def align(self, *, with_scale: bool, fine: bool = True) -> Doubles:
        """Return the (4, 4) transform. It is the identity if no refinement brings the clouds closer."""
        best = self._converge(np.eye(4), with_scale)
        # A second start finds clouds that are far apart. It must win clearly, as a symmetric shape fits in many ways.
        centred = self._converge(self._matching_centres(with_scale), with_scale)
        if self._cost(centred) < 0.9 * self._cost(best):
            best = centred
        if fine:
            best = self._iterate(best, _FINE_POINTS, 15, with_scale=with_scale, kept_share=0.5)
        return min(np.eye(4), best, key=lambda matrix: self._cost(matrix, _FINE_POINTS if fine else _COARSE_POINTS))

    def _cost(self, matrix: Doubles, count: int = _COARSE_POINTS) -> float:
        """Both directions count, so shrinking the source onto a part of the target gains nothing."""
        return sum(float(side.mean()) for side in self.distances(matrix, 0.05 * self._size, count))

    def _matching_centres(self, with_scale: bool) -> Doubles:
        centres = [cloud.mean(axis=0) for cloud in (self.source, self.target)]
        radii = [
            np.median(np.linalg.norm(cloud[:_FINE_POINTS] - centre, axis=1))
            for cloud, centre in zip((self.source, self.target), centres, strict=True)
        ]
        scale = radii[1] / radii[0] if with_scale and min(radii) > 0 else 1.0
        matrix = np.diag([scale, scale, scale, 1])
        matrix[:3, 3] = centres[1] - scale * centres[0]
        return matrix

    def _converge(self, matrix: Doubles, with_scale: bool) -> Doubles:
        # Matching points to points is slow to finish but safe far from the answer. Matching them to planes finishes.
        matrix = self._iterate(matrix, _COARSE_POINTS, 10, with_scale=False, kept_share=0.9, to_planes=False)
        return self._iterate(matrix, _COARSE_POINTS, 25, with_scale=with_scale, kept_share=0.8)

    def _iterate(
        self, matrix: Doubles, count: int, steps: int, *, with_scale: bool, kept_share: float, to_planes: bool = True
    ) -> Doubles:
        """Pairs farther apart than 3 times the median are outliers, but `kept_share` of the pairs is always used."""
        for _ in range(steps):
            points = _moved(self.source[:count], matrix)
            distances, nearest = self._target_tree.query(points)
            is_kept = distances <= max(3 * np.median(distances), np.quantile(distances, kept_share))
            points, nearest = points[is_kept], nearest[is_kept]
            if to_planes:
                step = _step_to_planes(points, self.target[nearest], self._normals_at(nearest), with_scale)
            else:
                step = align_points(points, self.target[nearest], with_scale=with_scale)
            matrix = step @ matrix
            if np.abs(_moved(points[:100], step) - points[:100]).max() < 1e-6 * self._size:
                break
        return matrix

    def _normals_at(self, numbers: Array) -> Doubles:
        """Fit a plane to the neighbours of each of these target points, the first time that it is needed."""
        if len(new := np.unique(numbers[np.isnan(self._normals[numbers, 0])])):
            ranks = range(1, min(_NORMAL_NEIGHBOURS, len(self.target)) + 1)
            around = self.target[self._target_tree.query(self.target[new], k=list(ranks))[1]]
            around -= around.mean(axis=1, keepdims=True)
            self._normals[new] = np.linalg.eigh(around.swapaxes(1, 2) @ around)[1][..., 0]
        return np.asarray(self._normals[numbers])


def _moved(points: Doubles, matrix: Array) -> Doubles:
    return Surface(points).moved(matrix).points


def _step_to_planes(points: Doubles, targets: Doubles, normals: Doubles, with_scale: bool) -> Doubles:
    """Return the small transform that best moves the points into the planes through the targets."""
    from scipy.spatial.transform import Rotation

    centre = points.mean(axis=0)
    radius = float(np.sqrt(np.square(points - centre).sum(axis=1).mean())) or 1.0
    arms = (points - centre) / radius
    columns = [np.cross(arms, normals), normals, (arms * normals).sum(axis=1) * with_scale]
    gaps = ((targets - points) * normals).sum(axis=1) / radius
    # A motion that the shape hardly resists, such as sliding along a plane, is left at zero.
    solution = np.linalg.lstsq(np.column_stack(columns), gaps, rcond=0.02)[0]
    step = np.eye(4)
    step[:3, :3] = math.exp(np.clip(solution[6], -0.1, 0.1)) * Rotation.from_rotvec(solution[:3]).as_matrix()
    step[:3, 3] = centre + radius * solution[3:6] - step[:3, :3] @ centre
    return step


def rotation_degrees(matrix: Doubles) -> float:
    """Return the angle of a similarity's rotation."""
    return float(rotation_angles(matrix[:3, :3] / scale_of(matrix)))
