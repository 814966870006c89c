"""Scores of a predicted surface, from each surface's distances to the other."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from splatscore.compute.threads import spread
from splatscore.metrics.surface.tree import PointTree
from splatscore.model.arrays import Array, Doubles
from splatscore.model.surface import Surface
from splatscore.protocol.surfaces import SurfaceProtocol
from splatscore.results.geometry import AtThreshold, Side

_PERCENTILES = {"p50": 50, "p90": 90, "p95": 95, "p99": 99, "max": 100}
_SAMPLED_POINTS = 2000


@dataclass(frozen=True, eq=False)
class Errors:
    """The measured points of one surface, each compared with its nearest point of the other."""

    points: Doubles
    distances: Doubles
    cosines: Doubles | None = None
    """|n · m| of the two points' normals, and NaN where either is unknown."""
    labels: Array | None = None
    """The label of each pair's true point, so that the ground truth alone decides the regions."""

    def select(self, chosen: Array) -> "Errors":
        parts = self.cosines, self.labels
        return Errors(self.points[chosen], self.distances[chosen], *(None if p is None else p[chosen] for p in parts))

    @cached_property
    def ascending(self) -> Doubles:
        return np.sort(self.distances)

    def shares_below(self, thresholds: Sequence[float]) -> list[float]:
        return [int(below) / len(self.distances) for below in np.searchsorted(self.ascending, thresholds)]


def measure(
    prediction: Surface, truth: Surface, counted: tuple[Array | None, Array | None], true_tree: PointTree
) -> tuple[Errors, Errors]:
    """Return the errors of the predicted points and of the true points. Neither cloud may be empty.

    A mask in `counted` limits the points that are measured from. Every point can still be a nearest neighbour.
    """
    clouds = prediction, truth
    trees = PointTree(prediction.points), true_tree

    def from_side(side: int) -> Errors:
        wanted, other = counted[side], clouds[1 - side]
        distances, nearest = trees[1 - side].nearest(trees[side], wanted)
        own = clouds[side] if wanted is None else clouds[side].select(wanted)
        labels = own.labels if side else None if truth.labels is None else truth.labels[nearest]
        if own.normals is None or other.normals is None:
            return Errors(own.points, distances, None, labels)
        return Errors(own.points, distances, _cosines(own.normals, other.normals[nearest]), labels)

    forward, backward = spread(from_side, range(2))
    return forward, backward


def _cosines(n: Array, m: Array) -> Doubles:
    nm, nn, mm = (np.einsum("ij,ij->i", *pair, dtype=np.float64) for pair in ((n, m), (n, n), (m, m)))
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(np.minimum(np.abs(nm) / (np.sqrt(nn) * np.sqrt(mm)), 1))


def at_thresholds(forward: Errors, backward: Errors, thresholds: Sequence[float]) -> list[AtThreshold]:
    shares = zip(thresholds, forward.shares_below(thresholds), backward.shares_below(thresholds), strict=True)
    return [AtThreshold(float(t), p, r, 2 * p * r / (p + r) if p + r else 0.0) for t, p, r in shares]


def surface_scores(forward: Errors, backward: Errors, protocol: SurfaceProtocol) -> dict[str, float]:
    """Compute the scores that these points define. Distances at or past the cut-off count in no mean."""
    threshold, cut_off = protocol.thresholds[0], protocol.cut_off
    scores, shares, consistencies = {}, {}, []
    for errors, mean, share in (forward, "accuracy", "precision"), (backward, "completeness", "recall"):
        near = errors.ascending[: None if cut_off is None else np.searchsorted(errors.ascending, cut_off)]
        if len(near):
            scores[mean] = float(near.mean())
        if len(errors.distances):
            shares[share] = errors.shares_below([threshold])[0]
        if errors.cosines is not None and not np.isnan(errors.cosines).all():
            consistencies.append(float(np.nanmean(errors.cosines)))
    if len(scores) == 2:
        scores["chamfer"] = (scores["accuracy"] + scores["completeness"]) / (2 if protocol.chamfer == "mean" else 1)
    if len(shares) == 2:
        shares["fscore"] = at_thresholds(forward, backward, [threshold])[0].fscore
    elif 0 in shares.values():
        # A part that is wholly missing has no precision, yet no precision could lift its F-score from zero.
        shares["fscore"] = 0.0
    return scores | shares | ({"normal_consistency": sum(consistencies) / 2} if len(consistencies) == 2 else {})


def describe(errors: Errors, protocol: SurfaceProtocol) -> Side:
    count, cut_off, random = len(errors.distances), protocol.cut_off, np.random.default_rng(protocol.seed)
    ranks = np.array(list(_PERCENTILES.values())) / 100 * (count - 1)
    low, high = errors.ascending[np.floor(ranks).astype(int)], errors.ascending[np.ceil(ranks).astype(int)]
    sample = errors.select(random.choice(count, min(count, _SAMPLED_POINTS), replace=False))
    rows = np.column_stack([sample.points, sample.distances]).tolist()
    return Side(
        points=count,
        dropped_share=0.0 if cut_off is None else 1 - errors.shares_below([cut_off])[0],
        percentiles=dict(zip(_PERCENTILES, (low + (high - low) * (ranks % 1)).tolist(), strict=True)),
        sample=[(x, y, z, float(f"{distance:.4g}")) for x, y, z, distance in rows],
    )
