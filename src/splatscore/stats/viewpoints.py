"""How far held-out cameras stand from those that were trained on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from splatscore.model.arrays import Array, Doubles
from splatscore.results.analysis import Gap, GapBand, GapTrend

SAME_PLACE = 2e-3
"""The distance below which two cameras are at one place, as a share of the cameras' radius."""
SAME_DIRECTION_DEGREES = 0.5
HARDER_BY = 2.0


@dataclass(frozen=True, eq=False)
class Poses:
    positions: Doubles
    directions: Doubles
    """(N, 3) unit vectors."""

    @property
    def radius(self) -> float:
        return math.sqrt(float(self.positions.var(axis=0).sum()))

    def embedded(self, direction_weight: float) -> Doubles:
        """(N, 6) points, whose distances mix position, in radii, with direction."""
        centred = self.positions - self.positions.mean(axis=0)
        return np.hstack([centred / (self.radius or 1), direction_weight * self.directions])

    def between(self, one: Array, other: Array) -> tuple[Doubles, Doubles]:
        """The distances, and the angles in degrees, between two lists of cameras."""
        a, b = self.directions[one], self.directions[other]
        angles = np.degrees(np.arctan2(np.linalg.norm(np.cross(a, b), axis=1), (a * b).sum(axis=1)))
        return np.linalg.norm(self.positions[one] - self.positions[other], axis=1), angles


def nearest(poses: Poses, queries: Array, among: Array) -> Array:
    """For each camera of `queries`, the one of `among` that stands nearest. Direction decides a tie, as in a rig."""
    points = poses.embedded(1e-6)
    return np.asarray(among[KDTree(points[among]).query(points[queries])[1]])


def same_poses(poses: Poses, queries: Array, among: Array) -> list[tuple[int, int]]:
    """The cameras of `queries` that have a near-identical one in `among`, each with that one."""
    points = poses.embedded(SAME_PLACE / math.radians(SAME_DIRECTION_DEGREES))
    closest = among[KDTree(points[among]).query(points[queries])[1]]
    distances, angles = poses.between(queries, closest)
    same = (distances <= SAME_PLACE * poses.radius) & (angles <= SAME_DIRECTION_DEGREES)
    return list(zip(queries[same].tolist(), closest[same].tolist(), strict=True))


def gap_trend(gaps: Sequence[Gap], metric: str) -> GapTrend:
    scored = sorted((gap for gap in gaps if math.isfinite(gap.score)), key=lambda gap: gap.distance)
    distances, angles, scores = np.array([(gap.distance, gap.angle, gap.score) for gap in scored]).reshape(-1, 3).T
    thirds = zip(("nearest", "middle", "farthest"), np.array_split(np.arange(len(scored)), 3), strict=True)
    return GapTrend(
        metric=metric,
        distance_correlation=rank_correlation(distances, scores),
        angle_correlation=rank_correlation(angles, scores),
        bands=[
            GapBand(
                name=name, views=len(part), distance=float(distances[part].mean()), score=float(scores[part].mean())
            )
            for name, part in thirds
            if len(scored) >= 3
        ],
    )


def rank_correlation(a: Doubles, b: Doubles) -> float:
    """Spearman's correlation, with tied values at their mean rank. Values that differ only by rounding are tied."""
    ranks = []
    for values in a, b:
        rounded = np.round(values / (np.abs(values).max(initial=0) or 1), 9)
        _, inverse, counts = np.unique(rounded, return_inverse=True, return_counts=True)
        if len(counts) < 2 or len(values) < 3:
            return math.nan
        ranks.append((np.cumsum(counts) - counts / 2)[inverse])
    return float(np.corrcoef(ranks[0], ranks[1])[0, 1])


def harder_test_set(poses: Poses, count: int, present_gap: float) -> Array:
    """A mask of `count` cameras, in groups that are spread out in position and direction.

    A lone test view has training views on both sides, whereas one inside a group does not. More groups cover the
    scene better, so this is the most that make the median gap twice the present one, or else the hardest found.
    """
    points = poses.embedded(1.0)
    centres = _spread_out(points, max(1, round(math.sqrt(count))))
    best, widest = np.zeros(len(points), bool), -1.0
    for groups in range(len(centres), 0, -1):
        held = np.zeros(len(points), bool)
        for centre, share in zip(centres, np.array_split(np.arange(count), groups), strict=False):
            distances = np.where(held, np.inf, np.linalg.norm(points - points[centre], axis=1))
            held[np.argsort(distances, kind="stable")[: len(share)]] = True
        test, train = np.flatnonzero(held), np.flatnonzero(~held)
        gap = float(np.median(poses.between(test, nearest(poses, test, train))[0]))
        if gap > widest:
            best, widest = held, gap
        if gap >= HARDER_BY * present_gap:
            break
    return best


def _spread_out(points: Doubles, count: int) -> list[int]:
    """Choose points one by one, each as far as possible from those before it."""
    chosen = [int(np.argmax(np.linalg.norm(points - points.mean(axis=0), axis=1)))]
    distances = np.full(len(points), np.inf)
    while len(chosen) < count:
        distances = np.minimum(distances, np.linalg.norm(points - points[chosen[-1]], axis=1))
        chosen.append(int(np.argmax(distances)))
    return chosen
