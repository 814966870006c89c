"""ICP, the warning about misaligned surfaces, and the views of a mesh's errors."""

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from splatscore import InputError, geometry
from splatscore.formats.surfaces.error_views import decode_error_view
from splatscore.model.surface import Surface
from tests.support.runs import codes
from tests.support.surfaces import plane, similarity, sphere, square, write_dtu_scan, write_ply


def hills(seed, count=6000):
    x, y = np.random.default_rng(seed).uniform(-1, 1, (2, count))
    return np.column_stack([x, y, 0.3 * np.sin(4 * x + 1) * np.cos(3 * y * y + y)])


def displaced(points, matrix):
    return Surface(points).moved(np.linalg.inv(matrix)).points


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "scale"), [(True, 1), ("similarity", 1.05), ("similarity", 1000)])
def test_icp_recovers_a_known_transform_despite_a_hole_and_floaters(kind, scale):
    matrix, points = similarity(scale, [0.1, -0.05, 0.15], [0.05, 0.1, -0.08]), hills(1)
    points = np.vstack([points[points[:, 0] < 0.8], np.random.default_rng(2).uniform(-1, 1, (200, 3))])
    result = geometry(displaced(points, matrix), hills(0), icp=kind)
    found = np.array(result.details["icp"]["matrix"]) @ np.linalg.inv(matrix)
    np.testing.assert_allclose(found, np.eye(4), atol=3e-3)
    assert result.mean["chamfer"] == pytest.approx(geometry(points, hills(0)).mean["chamfer"], rel=0.01)
    assert f"icp:{'rigid' if kind is True else kind}" in result.signature and not result.findings


@pytest.mark.slow
def test_the_command_shows_the_scores_with_and_without_icp(cli, tmp_path):
    truth = hills(0, 2000)
    files = write_ply(tmp_path / "a.ply", truth + 0.03), write_ply(tmp_path / "b.ply", truth)
    shown = cli("geometry", *files, "--icp").out
    assert "With ICP" in shown and "Without ICP" in shown
    result = cli("geometry", *files, "--icp", "similarity", "--json").json
    assert result["mean"]["chamfer"] < 1e-6
    assert result["details"]["icp"]["mean_without"] == cli("geometry", *files, "--json").json["mean"]
    with pytest.raises(InputError, match="Did you mean rigid"):
        geometry(*files, icp="rigd")


def test_icp_leaves_aligned_surfaces_alone_and_a_rigid_one_fits_no_scale():
    assert geometry(plane(), plane(), icp=True).details["icp"]["matrix"] == np.eye(4).tolist()
    result = geometry(sphere(1.1, 500), sphere(1, 500), icp=True)
    assert result.details["icp"]["scale"] == pytest.approx(1) and result.mean["chamfer"] > 0.19


@pytest.mark.slow
def test_icp_works_under_dtu(tmp_path):
    truth = 10 * hills(0, 20_000) + 15
    root = write_dtu_scan(tmp_path, truth, np.ones((31, 31, 31), bool))
    result = geometry(truth + np.array([0.3, -0.2, 0.4]), root, protocol="dtu", icp=True)
    assert result.mean["accuracy"] < 1e-3 and result.details["icp"]["mean_without"]["accuracy"] > 0.2


@pytest.mark.slow
def test_the_bunny_without_its_pose_or_at_another_scale_is_called_misaligned(data):
    folder = data / "geometry/stanford-bunny"
    scan, bunny = folder / "data/bun045.ply", trimesh.load(folder / "reconstruction/bun_zipper.ply", process=False)
    (finding,) = geometry(scan, bunny, samples=100_000).findings
    assert finding.code == "misaligned" and "--icp rigid" in finding.fix
    (finding,) = geometry(1.8 * bunny.vertices, bunny, samples=100_000).findings
    assert finding.severity == "warning"
    assert geometry(1.8 * bunny.vertices, bunny, samples=100_000, icp="similarity").mean["precision"] > 0.999
    assert not geometry(folder / "data/bun000.ply", bunny, mesh_points="vertices").findings

    pose = np.array(
        next(x for x in (folder / "data/bun.conf").read_text().splitlines() if "045" in x).split()[2:], float
    )
    found = np.array(geometry(scan, bunny, samples=100_000, icp=True).details["icp"]["matrix"])
    np.testing.assert_allclose(found[:3, :3], Rotation.from_quat(pose[3:]).as_matrix().T, atol=3e-3)
    np.testing.assert_allclose(found[:3, 3], pose[:3], atol=3e-4)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("prediction", "is_misaligned"),
    [
        (hills(1) * 1.3, True),
        (hills(1) + np.array([0, 0, 0.1]), True),
        (displaced(hills(1), similarity(1, [2, 0, 0.5], [0, 0, 0])), True),
        (hills(1, 150), False),
        (hills(1)[hills(1)[:, 0] > 0.5], False),
        (hills(1) + np.random.default_rng(2).normal(0, 0.05, (6000, 3)), False),
    ],
    ids=["scaled", "shifted", "turned", "sparse", "partial", "noisy"],
)
def test_only_misaligned_surfaces_are_called_so(prediction, is_misaligned):
    assert ("misaligned" in codes(geometry(prediction, hills(0)))) == is_misaligned


def test_the_views_of_a_mesh_show_its_distance_to_the_ground_truth():
    corners, faces = square()
    corners[[1, 2], 2] = 0.1
    views = geometry((corners, faces), plane(side=201), samples=5000).error_views
    assert views.limit == pytest.approx(0.098, abs=0.002) and len(views.images) == 2
    for errors, shading in map(decode_error_view, views.images):
        shown = ~np.isnan(errors)
        # The error of the ramp rises evenly from 0 to 0.1, and the ramp is seen from 20° off its normal.
        assert np.quantile(errors[shown] * views.limit, [0.25, 0.5, 0.75]) == pytest.approx(
            [0.025, 0.05, 0.075], abs=0.003
        )
        assert shading[shown] == pytest.approx(np.cos(np.radians(20)), abs=0.04)
    assert geometry(plane(0.1), plane()).error_views is None


@pytest.mark.slow
def test_a_saved_result_still_gives_a_report_with_the_mesh(cli, tmp_path):
    geometry(square(0.01), plane(), samples=500, output=tmp_path / "result.json")
    assert cli("report", tmp_path / "result.json", "-o", tmp_path / "page.html").status == 0
    assert "The mesh, coloured by error" in (tmp_path / "page.html").read_text()
