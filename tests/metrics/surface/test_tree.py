"""The tree against brute force, on the spreads of points that break spatial indices."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

from splatscore.metrics.surface.tree import PointTree

SPREADS = {
    "uniform": lambda random, n: random.random((n, 3)),
    "one point": lambda random, n: np.full((n, 3), 0.3),
    "lattice": lambda random, n: random.integers(0, 4, (n, 3)) / 4,
    "line": lambda random, n: np.sort(random.random(n))[:, None] * [1, 0, 0],
    "outliers": lambda random, n: random.random((n, 3)) * np.where(random.random((n, 1)) < 0.02, 1e12, 1),
    "survey coordinates": lambda random, n: random.random((n, 3)) * 0.01 + [5e5, 6e6, 100],
    "every scale": lambda random, n: random.normal(size=(n, 3)) * 10 ** random.uniform(-30, 30, (n, 1)),
}
spreads = st.sampled_from(list(SPREADS))


def assert_nearest(points, queries, expected):
    distances, numbers = PointTree(points).nearest(PointTree(queries))
    # Only the order of three additions, and their fusing with the products, may differ.
    np.testing.assert_allclose(distances, expected, rtol=1e-15)
    np.testing.assert_allclose(np.linalg.norm(points[numbers] - queries, axis=1), expected, rtol=1e-15)


@pytest.mark.parametrize("spread", SPREADS)
@given(other=spreads, counts=st.tuples(st.integers(1, 700), st.integers(1, 200)), seed=st.integers(0, 99))
def test_nearest_points_are_those_of_brute_force(spread, other, counts, seed):
    random = np.random.default_rng(seed)
    points = SPREADS[spread](random, counts[0])
    queries = np.vstack([SPREADS[kind](random, counts[1]) for kind in (spread, other)])
    assert_nearest(points, queries, cdist(queries, points).min(axis=1))


@pytest.mark.parametrize("spread", ["uniform", "outliers"])
def test_clouds_large_enough_to_share_among_threads_agree_with_scipy(spread, monkeypatch):
    monkeypatch.setenv("SPLATSCORE_THREADS", "32")
    random = np.random.default_rng(0)
    points, queries = SPREADS[spread](random, 110_001), SPREADS[spread](random, 40_000)
    assert_nearest(points, queries, cKDTree(points).query(queries)[0])


def test_ties_fall_alike_on_any_number_of_threads(monkeypatch):
    points = SPREADS["lattice"](np.random.default_rng(0), 60_000)
    answers = []
    for threads in "1", "32":
        monkeypatch.setenv("SPLATSCORE_THREADS", threads)
        answers.append(PointTree(points).nearest(PointTree(points + 0.125))[1])
    np.testing.assert_array_equal(*answers)


def test_a_mask_picks_the_queries_to_answer():
    points, queries = np.random.default_rng(0).random((2, 300, 3))
    wanted = queries[:, 0] < 0.4
    _, numbers = PointTree(points).nearest(PointTree(queries), wanted)
    np.testing.assert_array_equal(numbers, cdist(queries[wanted], points).argmin(axis=1))


def thinned_in_turn(points, radius, turns):
    stays, tree = np.ones(len(points), bool), cKDTree(points)
    for point in np.argsort(turns):
        if stays[point]:
            stays[tree.query_ball_point(points[point], radius)] = False
            stays[point] = True
    return np.flatnonzero(stays)


@pytest.mark.parametrize(
    ("spread", "count", "radius"),
    [("uniform", 70_000, 0.04), ("uniform", 5000, 3), ("lattice", 900, 0.25), ("one point", 40_000, 0.1)],
)
def test_thinning_on_many_threads_keeps_what_a_walk_in_turn_keeps(spread, count, radius, monkeypatch):
    monkeypatch.setenv("SPLATSCORE_THREADS", "32")
    random = np.random.default_rng(1)
    points, turns = SPREADS[spread](random, count), random.permutation(count)
    np.testing.assert_array_equal(
        np.sort(PointTree(points).thin(radius, turns)), thinned_in_turn(points, radius, turns)
    )
