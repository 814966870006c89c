"""The DTU protocol: each rule on a scan made to show it, and the whole against DTUeval-python."""

import numpy as np
import pytest
from scipy.ndimage import distance_transform_edt

from splatscore import InputError, geometry
from splatscore.formats.images import write_png
from splatscore.metrics.surface.dtu import off_mask
from tests.support.surfaces import plane, square, write_dtu_scan, write_ply

FLOOR = plane() * 20
"""A point at every millimetre."""
UP = np.array([0, 0, 1])


@pytest.fixture
def root(tmp_path):
    """A scan that observed x from 0 to 10, for 60 mm upwards."""
    observed = np.zeros((21, 21, 61), bool)
    observed[:11] = True
    return write_dtu_scan(tmp_path, FLOOR, observed)


@pytest.mark.slow
def test_the_bunny_scores_as_under_dtueval_python(golden, cli):
    folder = golden / "dtu-bunny"
    mean = cli("geometry", folder / "mesh.ply", folder, "--protocol", "dtu", "--scan", 1, "--json").json["mean"]
    assert [mean["accuracy"], mean["completeness"], mean["chamfer"]] == pytest.approx(
        [1.1538, 0.4382, 0.796], abs=0.002
    )


def test_unobserved_points_cost_no_accuracy_yet_still_complete_the_ground_truth(root):
    prediction = FLOOR + np.where(FLOOR[:, :1] < 10.5, [0, 0, 0.25], [0, 0, 0.75])
    result = geometry(prediction, root, protocol="dtu")
    completeness = (11 * 0.25 + 10 * 0.75) / 21
    assert [result.mean[s] for s in ("accuracy", "completeness")] == pytest.approx([0.25, completeness])
    assert result.mean["chamfer"] == pytest.approx((0.25 + completeness) / 2)
    assert result.details["dtu"]["unobserved_share"] == pytest.approx(10 / 21)
    assert result.signature.startswith("dtu|scan:24|chamfer:mean")


def test_distances_from_20_mm_are_dropped_and_reported(root, cli):
    file = write_ply(root / "a.ply", np.vstack([FLOOR + UP, FLOOR + 20 * UP]))
    result = geometry(file, root, protocol="dtu")
    assert (result.mean["accuracy"], result.prediction.dropped_share, result.truth.dropped_share) == (1, 0.5, 0)
    shown = cli("geometry", file, root, "-p", "dtu")
    assert "50.00%" in shown.out and "Chamfer (mean)" in shown.out and "points-dropped" in shown.err


def test_the_box_reaches_60_mm_below_and_120_above(root):
    strays = [[x, 5, 5] for x in (-60.5, -59.5, 139.5, 140.5)]
    assert geometry(np.vstack([FLOOR, strays]), root, protocol="dtu").details["dtu"]["in_box"] == len(FLOOR) + 2


def test_truth_below_the_table_is_measured_to_and_not_from(tmp_path):
    truth = np.vstack([FLOOR + 9 * UP, FLOOR])
    root = write_dtu_scan(tmp_path, truth, np.ones((21, 21, 21), bool), table=(0, 0, 1, -5))
    result = geometry(FLOOR + UP, root, protocol="dtu")
    assert (result.mean["accuracy"], result.mean["completeness"]) == (1, 8)


@pytest.mark.parametrize(
    ("prediction", "options", "cause"),
    [
        (FLOOR + 40 * UP, {}, "drops them all"),
        (FLOOR + 500, {}, "none of it lies where scan 24 was observed"),
        (FLOOR, {"scan": 37}, "no scan 37.*among: 24"),
    ],
)
def test_a_misplaced_prediction_is_an_error_and_not_nan(root, prediction, options, cause):
    with pytest.raises(InputError, match=cause):
        geometry(prediction, root, protocol="dtu", **options)


def test_culling_removes_what_a_mask_rejects_and_scales_to_millimetres(root):
    # One camera looks down on the floor, at 10 pixels to the millimetre. Its mask covers x from 0 to 5 mm.
    scale, mask = np.diag([20.0, 20, 20, 1]), np.zeros((1200, 1600), np.uint8)
    world = np.array([[10.0, 0, 0, 100], [0, 10, 0, 100], [0, 0, 0, 1], [0, 0, 0, 1]])
    mask[:, 100:151] = 255
    write_png(root / "scan/mask/000.png", mask)
    np.savez(root / "scan/cameras.npz", world_mat_0=world, scale_mat_0=scale)
    outside_the_picture = [[-1.0, 0.5, 0]]
    result = geometry(np.vstack([plane(0.05), outside_the_picture]), root, protocol="dtu", cull=root / "scan")
    assert result.details["dtu"]["sampled"] == 8 * 21 + 1, "24 pixels further reach x = 7.4 mm"
    assert result.mean["accuracy"] == pytest.approx(1) and "culled" in result.signature
    uncut = geometry(square(0.05), root, protocol="dtu", transform=root / "scan/cameras.npz")
    assert uncut.mean["completeness"] == pytest.approx(1, abs=0.02) and "culled" not in uncut.signature


def test_culling_accepts_exactly_the_mask_dilated_by_a_disc():
    random = np.random.default_rng(0)
    mask = np.kron(random.random((12, 16)) > 0.8, np.ones((100, 100), np.float32))
    pixels = random.integers(1, [1598, 1198], (20_000, 2))
    off = off_mask(np.column_stack([pixels, np.ones(len(pixels))]), np.eye(3, 4), mask)
    np.testing.assert_array_equal(off, distance_transform_edt(mask == 0)[pixels[:, 1], pixels[:, 0]] > 24)
