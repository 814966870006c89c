import numpy as np
import pytest

from splatscore.metrics.surface.sampling import sample_by_area, sample_on_grid, vertices_and_centroids
from splatscore.model.errors import InputError
from splatscore.model.surface import Surface
from tests.support.surfaces import square

TRIANGLE = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0]], float)


def test_samples_fall_on_faces_by_area_and_evenly_within_them():
    points = np.vstack([TRIANGLE, 3 * TRIANGLE + [0, 0, 1], [[9, 9, 9]]])
    cloud, area = sample_by_area(Surface(points, np.array([[6, 6, 6], [0, 1, 2], [3, 4, 5], [6, 6, 6]])), 50_000, 0)
    small, large = cloud.points[cloud.points[:, 2] == 0], cloud.points[cloud.points[:, 2] == 1]
    assert (area, len(small), len(large)) == (5, 5000, 45_000)
    assert large.min() >= 0 and large[:, :2].sum(axis=1).max() <= 3
    # The triangle of half the size at a corner has a quarter of the area. The standard error is 0.002.
    assert np.mean(large[:, 0] > 1.5) == pytest.approx(0.25, abs=0.008)
    assert not cloud.normals[:, :2].any() and cloud.normals[:, 2].all()


def test_a_seed_repeats_its_samples():
    first, again, other = (sample_by_area(Surface(*square()), 100, seed)[0].points for seed in (3, 3, 4))
    assert (first == again).all() and not (first == other).all()


def test_a_sample_takes_its_nearest_corners_label():
    cloud, _ = sample_by_area(Surface(TRIANGLE, np.array([[0, 1, 2]]), labels=np.array([5, 6, 7])), 500, 0)
    for label, axis in (6, 0), (7, 1):
        assert {*cloud.labels[cloud.points[:, axis] > 0.5]} == {label}


def test_centroids_follow_the_vertices():
    cloud = vertices_and_centroids(Surface(3 * TRIANGLE, np.array([[0, 1, 2]])))
    assert cloud.points.tolist() == [*(3 * TRIANGLE).tolist(), [1, 1, 0]]


def test_dtus_grid_on_a_right_triangle_has_ten_points_and_every_vertex():
    points = np.vstack([1.05 * TRIANGLE, [[7, 7, 7]]])
    cloud = sample_on_grid(Surface(points, np.array([[0, 1, 2], [0, 0, 1], [0, 1, 1]])), 0.2)
    expected = [[0.21 * (i + 0.5), 0.21 * (j + 0.5), 0] for i in range(4) for j in range(4 - i)]
    np.testing.assert_allclose(cloud.points, [*points, *expected])


def test_a_grid_too_large_to_hold_is_refused():
    with pytest.raises(InputError, match="millimetres"):
        sample_on_grid(Surface(*square(side=1e6)), 0.2)
