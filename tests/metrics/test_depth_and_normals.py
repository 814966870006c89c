from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from splatscore.metrics.depth import depth_terms, fit_alignment, rendered_depth, z_from_ray_length
from splatscore.metrics.normals import angles_between, has_normal, normal_terms, normals_from_depth
from splatscore.model.frame import Frame
from tests.support.geometry import plane_depth, rays, sphere, tilted
from tests.support.scenes import orbit_camera

OFF_CENTRE = replace(orbit_camera(), fy=60.0, cx=20.0, cy=30.0)
UP, DIAGONAL = np.array([0.0, 0, 1]), np.ones(3) / np.sqrt(3)
SINE, COSINE = np.sin(np.radians(10)), np.cos(np.radians(10))


@pytest.mark.parametrize(
    ("truth", "predicted", "printed", "angle"),
    [
        (UP, UP, 0, 0),
        (DIAGONAL, DIAGONAL, 0, 0),
        (UP, [SINE, 0, COSINE], 8.1650, 10),
        (DIAGONAL, DIAGONAL * COSINE + np.array([1, -1, 0]) * SINE / np.sqrt(2), 7.0582, 10),
        (UP, [1, 0, 0], 73.4847, 90),
        (UP, -UP, 103.9230, 180),
    ],
)
def test_sn_rmse_is_the_angle_and_the_printed_formula_is_not(truth, predicted, printed, angle):
    terms = normal_terms(np.array([predicted], float), truth[None])
    assert np.sqrt(terms["normal_rmse"][0]) == pytest.approx(angle, abs=1e-9)
    assert np.sqrt(terms["normal_axis_rmse"][0]) == pytest.approx(printed, abs=5e-5)


def test_a_tiny_angle_survives_single_precision():
    pair = [tilted(degrees).astype(np.float32)[None] for degrees in (0.001, 0)]
    assert angles_between(*pair)[0] == pytest.approx(0.001, rel=1e-5)


@given(st.floats(-50, 50), st.sampled_from([1e-3, 1, 1e3]))
def test_a_plane_has_its_normal_in_any_unit(degrees, unit):
    normals = normals_from_depth(plane_depth(degrees, 4 * unit, OFF_CENTRE), OFF_CENTRE)
    # Rounding the depth to float32 tilts a normal by about the focal length times 6e-8.
    assert np.abs(normals[1:-1, 1:-1] - tilted(degrees)).max() < 2e-5


def test_a_spheres_normals_converge_at_second_order():
    errors = []
    for size in 100, 200:
        camera = orbit_camera(width=size, height=size)
        depth, expected = sphere(camera)
        inner = (depth > 0) & (expected[..., 2] < -0.7)
        errors.append(angles_between(normals_from_depth(depth, camera)[inner], expected[inner]).mean())
    assert errors[1] < 0.02
    assert errors[0] / errors[1] == pytest.approx(4, rel=0.05)


def test_a_normal_needs_its_whole_stencil():
    depth = plane_depth(20)
    depth[10, 10] = 0
    expected = np.pad(np.ones((46, 62), bool), 1)
    expected[9:12, 10] = expected[10, 9:12] = False
    assert np.array_equal(has_normal(normals_from_depth(depth, orbit_camera())), expected)


def test_ray_length_becomes_z():
    depth = plane_depth(25, camera=OFF_CENTRE)
    length = depth * np.linalg.norm(rays(OFF_CENTRE), axis=2)
    np.testing.assert_allclose(z_from_ray_length(length, OFF_CENTRE), depth, rtol=1e-6)


def test_depth_terms_of_known_ratios():
    terms = depth_terms(np.array([2.4, 2.5, 1.1, -2]), np.full(4, 2.0))
    np.testing.assert_allclose(terms["depth_absrel"], [0.2, 0.25, 0.45, 2])
    assert [terms[f"depth_delta{k}"].tolist() for k in (1, 2, 3)] == [[1, 0, 0, 0], [1, 1, 0, 0], [1, 1, 1, 0]]


def test_alignments_match_general_least_squares():
    predicted, truth = np.random.default_rng(0).uniform(1, 5, (2, 501))
    assert fit_alignment(predicted, truth, "scale-shift") == pytest.approx(tuple(np.polyfit(predicted, truth, 1)))
    assert fit_alignment(predicted, truth, "scale") == pytest.approx(
        (np.linalg.lstsq(predicted[:, None], truth, rcond=None)[0][0], 0)
    )
    assert fit_alignment(predicted, truth, "median") == pytest.approx((sorted(truth)[250] / sorted(predicted)[250], 0))
    assert fit_alignment(np.full(501, 0.1), truth, "scale-shift") == pytest.approx((0, truth.mean()))


def test_drawn_depth_is_divided_by_opacity_and_cut_at_the_threshold():
    alpha = np.array([[0, 0.4, 0.8]], np.float32)
    frame = Frame(colour=np.zeros((1, 3, 3)), alpha=alpha, depth_sum=3 * alpha, median_depth=np.float32([[0, 2, 2]]))
    np.testing.assert_allclose(rendered_depth(frame), [[0, 0, 3]])
    np.testing.assert_allclose(rendered_depth(frame, "expected", 0), [[0, 3, 3]])
    np.testing.assert_allclose(rendered_depth(frame, "median"), [[0, 0, 2]])
