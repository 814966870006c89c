"""The Tanks and Temples protocol, on a generated scene whose alignment is known."""

import sys

import numpy as np
import pytest
from scipy.spatial import cKDTree

from splatscore import InputError, geometry
from splatscore.model.errors import UnavailableError
from tests.support.surfaces import similarity, sphere, write_ply, write_tanks_scene, write_trajectory

pytestmark = pytest.mark.slow

PROTOCOL, TAU = "tanks-and-temples", 0.025
ELL = [(-0.9, -0.9), (0.9, -0.9), (0.9, 0), (0, 0), (0, 0.9), (-0.9, 0.9)]


def moved(points, matrix):
    return points @ matrix[:3, :3].T + matrix[:3, 3]


def before(points, matrix):
    return moved(points, np.linalg.inv(matrix))


XY = np.random.default_rng(0).uniform(-1, 1, (6000, 2))
HILLS = np.column_stack([XY, 0.3 * np.sin(4 * XY[:, 0]) * np.cos(5 * XY[:, 1])])
CAMERAS = sphere(4, 30)
REFERENCE_TO_TRUTH = similarity(2.5, [0.3, -1, 0.5], [1, 2, 3])
OWN_TO_TRUTH = similarity(0.4, [2, 0.2, -0.7], [-5, 0, 1])


@pytest.fixture
def scene(tmp_path):
    pytest.importorskip("open3d", exc_type=ImportError)
    reference = before(CAMERAS, REFERENCE_TO_TRUTH)
    return write_tanks_scene(tmp_path / "gt", "Church", HILLS, reference, REFERENCE_TO_TRUTH, ELL, (-0.25, 1))


def own_trajectory(path):
    """A little off in a way that only ICP can mend, and with three cameras that were never solved."""
    centres = before(CAMERAS * 1.005 + [0.01, -0.01, 0.005], OWN_TO_TRUTH)
    centres[[3, 11, 20]] = 0
    return write_trajectory(path, centres)


def cropped_and_merged(points):
    x, y, z = points.T
    inside = points[(np.maximum(abs(x), abs(y)) < 0.9) & ((x < 0) | (y < 0)) & (z >= -0.25) & (z <= 1)]
    cells = np.floor((inside - inside.min(axis=0)) / (TAU / 2) + 0.5)
    _, voxel, counts = np.unique(cells, axis=0, return_inverse=True, return_counts=True)
    return np.column_stack([np.bincount(voxel.ravel(), column) for column in inside.T]) / counts[:, None]


def test_the_whole_protocol_finds_the_alignment_and_scores_the_cropped_voxels(scene, tmp_path, cli):
    floaters = np.random.default_rng(1).uniform([-0.8, -0.8, 0.7], [0, 0, 0.9], (40, 3))
    prediction = np.vstack([HILLS[np.linalg.norm(XY - [-0.5, 0.4], axis=1) > 0.15], floaters])
    file = write_ply(tmp_path / "a.ply", before(prediction, OWN_TO_TRUTH))
    arguments = "geometry", file, scene, "-p", PROTOCOL, "--trajectory", own_trajectory(tmp_path / "a.log"), "--json"
    result = cli(*arguments).json
    assert result["details"]["cameras"] == {"given": 30, "fitted": 27}
    matrix = np.array(result["details"]["alignment"]["matrix"])
    np.testing.assert_allclose(matrix, OWN_TO_TRUTH, atol=1e-3)

    ours, true = cropped_and_merged(moved(before(prediction, OWN_TO_TRUTH), matrix)), cropped_and_merged(HILLS)
    p, r = (np.mean(cKDTree(b).query(a)[0] < TAU) for a, b in ((ours, true), (true, ours)))
    assert 0.95 < p < 0.995 and 0.95 < r < 0.995, "both the floaters and the hole must count"
    assert [result["mean"][s] for s in ("precision", "recall", "fscore")] == pytest.approx([p, r, 2 * p * r / (p + r)])
    assert result["truth"]["points"] == len(true) and "scene:Church|chamfer:sum|threshold:0.025" in result["signature"]
    assert cli(*arguments).json["mean"] == pytest.approx(result["mean"], rel=1e-9)


def test_without_cameras_the_prediction_is_in_the_reference_frame_and_a_mesh_is_its_vertices(scene):
    mesh = before(HILLS, REFERENCE_TO_TRUTH), np.array([[0, 1, 2]])
    result = geometry(mesh, scene, protocol=PROTOCOL, labels=XY[:, 0] > 0)
    assert result.mean["fscore"] == 1
    assert [finding.code for finding in result.findings] == ["reference-frame", "vertices-only"]
    assert result.regions[1].true_points == np.sum(cropped_and_merged(HILLS)[:, 0] > 0)


def test_a_videos_trajectory_is_cut_to_the_scenes_images(scene, tmp_path):
    frames, centres = 7 + 60 * np.arange(30), np.random.default_rng(2).normal(size=(1800, 3))
    centres[frames] = before(CAMERAS, OWN_TO_TRUTH)
    pairs = "".join(f"{index + 1} {frame + 1}\n" for index, frame in enumerate(frames))
    (scene / "Church_mapping_reference.txt").write_text(f"30\n1800\n{pairs}")
    trajectory = write_trajectory(tmp_path / "a.log", centres)
    assert geometry(before(HILLS, OWN_TO_TRUTH), scene, protocol=PROTOCOL, trajectory=trajectory).mean["fscore"] == 1


@pytest.mark.parametrize(
    ("centres", "cause"),
    [
        (CAMERAS[:29], "29 cameras"),
        (np.random.default_rng(3).normal(size=(30, 3)), "no similarity"),
        (np.zeros((30, 3)), "no similarity"),
        (CAMERAS + 50, "no point of the prediction lies in the scene's crop volume"),
    ],
)
def test_cameras_that_cannot_align_are_an_error(scene, tmp_path, centres, cause, capfd):
    with pytest.raises(InputError, match=cause):
        geometry(HILLS, scene, protocol=PROTOCOL, trajectory=write_trajectory(tmp_path / "a.log", centres))
    assert not capfd.readouterr().out


def test_a_crop_volume_that_bounds_nothing_is_refused(scene):
    crop = scene / "Church.json"
    crop.write_text(crop.read_text().replace("0.9", "NaN", 1).replace("-NaN", "NaN"))
    with pytest.raises(InputError, match="finite corners"):
        geometry(HILLS, scene, protocol=PROTOCOL)


def test_without_open3d_the_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "open3d", None)
    with pytest.raises(UnavailableError, match=r"\[open3d\]"):
        geometry(HILLS, tmp_path, protocol=PROTOCOL)
