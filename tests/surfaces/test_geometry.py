"""The standard protocol: analytic cases, brute force and real scans."""

import csv
import json

import msgspec
import numpy as np
import pytest
import trimesh
from plyfile import PlyData
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from splatscore import InputError, Splats, geometry
from splatscore.formats.splats.inria_ply import write_inria_ply
from splatscore.results.geometry import GeometryResult
from tests.support.scenes import write_blender_scene
from tests.support.surfaces import plane, sphere, square, write_ply


def codes(result):
    return [finding.code for finding in result.findings]


def test_parallel_planes_are_their_offset_apart():
    result = geometry(plane(0.25), plane(), threshold=[0.3, 0.25])
    expected = {"accuracy": 0.25, "completeness": 0.25, "chamfer": 0.5, "precision": 1, "recall": 1, "fscore": 1}
    assert result.mean == expected
    assert result.thresholds[1].fscore == 0, "a point exactly at the threshold is not nearer than it"
    assert [at.fscore for at in result.curve] == [at.threshold > 0.25 for at in result.curve]
    assert "chamfer:sum" in result.signature


def test_the_mean_form_is_half_the_sum_and_says_so():
    result = geometry(sphere(1.1), sphere(), chamfer="mean")
    assert result.mean["chamfer"] == pytest.approx(0.1, abs=1e-14)
    assert "chamfer:mean" in result.signature


def test_concentric_spherical_meshes():
    outer, inner = (trimesh.creation.icosphere(4, radius) for radius in (1.2, 1))
    result = geometry(outer, inner, samples=20_000, seed=5)
    # The flat faces lie up to 0.12% of the radius inside the sphere.
    assert result.mean["chamfer"] == pytest.approx(0.4, abs=5e-4)
    assert result.mean["normal_consistency"] > 0.9995
    assert "samples=20000|seed=5" in result.signature


def test_normal_consistency_is_the_cosine_between_planes_whichever_way_they_face():
    corners, faces = square()
    tilted = Rotation.from_euler("x", 30, degrees=True).apply(corners), faces[:, ::-1]
    assert geometry(tilted, square(), samples=500).mean["normal_consistency"] == pytest.approx(3**0.5 / 2)


def test_the_sampling_floor_is_measured_and_named():
    corners, _ = square()
    result = geometry((corners, np.array([[1, 2, 3], [1, 3, 0]])), square(), samples=20_000)
    (finding,) = result.findings
    assert finding.code == "sampling-floor"
    assert result.mean["accuracy"] == pytest.approx(finding.evidence["floor"], rel=0.03)


def test_every_score_agrees_with_brute_force():
    random = np.random.default_rng(0)
    a, b, n, m = (random.normal(size=(count, 3)) for count in (400, 300, 400, 300))
    n, m = (normals / np.linalg.norm(normals, axis=1, keepdims=True) for normals in (n, m))
    result = geometry(np.hstack([a, n]), np.hstack([b, m]), threshold=0.3)
    table = cdist(a, b)
    forward, backward = table.min(axis=1), table.min(axis=0)
    p, r = np.mean(forward < 0.3), np.mean(backward < 0.3)
    cosines = [np.abs((x * y).sum(axis=1)).mean() for x, y in ((n, m[table.argmin(1)]), (m, n[table.argmin(0)]))]
    expected = [forward.mean(), backward.mean(), forward.mean() + backward.mean(), p, r, 2 * p * r / (p + r)]
    assert list(result.mean.values()) == pytest.approx([*expected, np.mean(cosines)], rel=1e-12)
    for side, distances in (result.prediction, forward), (result.truth, backward):
        assert list(side.percentiles.values()) == pytest.approx(np.percentile(distances, [50, 90, 95, 99, 100]))
    assert [at.recall for at in result.curve] == [np.mean(backward < at.threshold) for at in result.curve]
    pictured = np.array(result.truth.sample)
    np.testing.assert_allclose(pictured[:, 3], cdist(pictured[:, :3], a).min(axis=1), rtol=5e-4)


def test_a_hole_that_the_whole_hides_shows_in_its_box_and_its_label(tmp_path):
    truth = plane(side=101)
    hole = (np.abs(truth[:, :2] - 0.5) < 0.025).all(axis=1)
    file = write_ply(tmp_path / "truth.ply", truth, part=hole.astype(np.uint8))
    result = geometry(
        truth[~hole],
        file,
        threshold=0.005,
        box=["patch=0.525,0.525,1,0.475,0.475,-1"],
        labels="part",
        label_names="0=body, 1=lamp",
    )
    body, lamp, patch = result.regions
    assert result.mean["fscore"] > 0.998
    assert (body.name, body.scores["chamfer"], body.predicted_points) == ("body", 0, 101**2 - 25)
    # Rings of 16, 8 and 1 points lie 1, 2 and 3 steps from the rim.
    assert lamp.scores == patch.scores == {"completeness": pytest.approx(0.35 / 25), "recall": 0, "fscore": 0}


def test_a_floater_counts_against_the_region_nearest_to_it():
    truth = plane(side=11)
    result = geometry(np.vstack([truth, [0.9, 0.5, 2]]), truth, labels=truth[:, 0] > 0.55)
    assert [region.scores["accuracy"] for region in result.regions] == [0, pytest.approx(2 / 56)]


def test_a_transform_brings_the_prediction_to_the_ground_truths_frame():
    matrix = np.diag([1000.0, 1000, 1000, 1])
    matrix[:3, 3] = 5, 0, 0
    truth = sphere(1000) + matrix[:3, 3]
    with pytest.raises(InputError, match=r"0\.001 times the size of the ground truth"):
        geometry(sphere(), truth)
    assert codes(geometry(sphere(), truth, transform=np.eye(4))) == ["surface-scale"]
    result = geometry(sphere(), truth, transform=matrix)
    assert result.mean["chamfer"] < 1e-9 and not result.findings


def test_a_small_part_of_a_large_scene_is_in_its_units():
    assert geometry(np.vstack([sphere(1000), sphere()]), sphere()).mean["completeness"] == 0


def test_surfaces_in_different_places_are_pointed_out():
    assert codes(geometry(sphere() + 5, sphere())) == ["surfaces-apart"]


def test_points_that_are_not_finite_are_left_out_with_their_faces():
    corners, faces = square(0.5)
    broken = np.vstack([[np.nan, 0, 0], corners]), np.vstack([[0, 1, 2], faces + 1])
    result = geometry(broken, square(), samples=300)
    assert result.mean["chamfer"] == pytest.approx(1) and "points-not-finite" in codes(result)


@pytest.mark.parametrize(
    ("prediction", "options", "cause"),
    [
        (np.empty((0, 3)), {}, "prediction: it is empty"),
        (np.full((4, 3), np.inf), {}, "no finite points"),
        ((np.zeros((3, 3)), [[0, 1, 2]]), {}, "no area"),
        (plane(), {"threshold": 0}, "above 0"),
        (plane(), {"threshold": "5cm"}, "above 0"),
        (plane(), {"samples": 10**12}, "from 1 to"),
        (plane(), {"protocol": "DTU2"}, "Choose from"),
        (plane(), {"protocol": "dtu"}, "not a folder"),
        (plane(), {"scan": 24}, "--protocol dtu"),
        (plane(), {"dataset": "lego"}, "none is rendered"),
        (plane(), {"treshold": 1}, "Unknown option"),
        (plane(), {"box": ["a=1,2,3"]}, "two corners"),
        (plane(), {"labels": [1, 2]}, "one for each"),
        (plane(), {"labels": np.full(441, 0.5)}, "whole numbers"),
        (plane(), {"label_names": "1=a"}, "no labels"),
        ("missing.ply", {}, "no such file"),
    ],
)
def test_bad_input_names_its_cause(prediction, options, cause):
    with pytest.raises(InputError, match=cause):
        geometry(prediction, plane(), **options)


def test_the_command_prints_saves_and_colours(cli, tmp_path):
    prediction = plane()
    prediction[0, 2] = 1
    files = write_ply(tmp_path / "a.ply", prediction), write_ply(tmp_path / "b.ply", plane())
    arguments = "geometry", *files, "--threshold", "0.01,0.1", "--box", "far=9,9,9,10,10,10"
    printed = cli(*arguments, "--json", "-o", tmp_path / "r.json", "--clouds", tmp_path / "clouds").json
    assert printed == json.loads((tmp_path / "r.json").read_text())
    assert msgspec.convert(printed, GeometryResult).mean["accuracy"] == pytest.approx(1 / 441)
    cloud = PlyData.read(tmp_path / "clouds/accuracy.ply")["vertex"]
    assert cloud["error"].tolist() == [1] + [0] * 440 and cloud["z"][0] == 1
    assert cloud["red"][0] > cloud["blue"][0] and cloud["red"][1] < cloud["blue"][1]

    shown = cli(*arguments, "-o", tmp_path / "r.csv")
    assert "Chamfer (sum)" in shown.out and "empty-region" in shown.err and "nan" not in shown.out
    whole, far = csv.DictReader((tmp_path / "r.csv").read_text().splitlines())
    assert (float(whole["chamfer"]), far["chamfer"]) == (printed["mean"]["chamfer"], "")


def test_an_empty_file_is_bad_input_and_an_input_is_never_overwritten(cli, tmp_path):
    truth = write_ply(tmp_path / "accuracy.ply", plane())
    before = truth.read_bytes()
    empty = cli("geometry", write_ply(tmp_path / "empty.ply", np.empty((0, 3))), truth)
    assert empty.status == 2 and "empty.ply: it is empty" in empty.err
    clash = cli("geometry", truth, truth, "--clouds", tmp_path)
    assert clash.status == 2 and "never overwritten" in clash.err and truth.read_bytes() == before


def test_a_checkpoint_is_scored_by_its_back_projected_depth(tmp_path):
    write_blender_scene(tmp_path, width=96, height=72)
    means = (plane(side=81) - [0.5, 0.5, -0.2]).astype(np.float32)
    parts = {"scales": [0.01, 0.01], "quats": [1, 0, 0, 0], "opacities": 0.99, "sh": [[0, 0, 0]]}
    splats = Splats(means=means, **{k: np.array([v] * len(means), np.float32) for k, v in parts.items()})
    write_inria_ply(model := tmp_path / "floor.ply", splats)
    corners, faces = square(side=1.2)
    floor = corners - [0.6, 0.6, 0], faces
    # The photos show another scene, so they cannot confirm the frame.
    result = geometry(model, floor, dataset=tmp_path, world_frame="none", samples=100_000)
    # A pixel covers about 0.035, and the rim of the floor is drawn at its splats' own depth.
    assert result.prediction.percentiles["p50"] == pytest.approx(0.2, abs=0.003)
    assert result.mean["normal_consistency"] > 0.9
    assert result.details["back_projection"]["views"] == 7
    assert geometry(model, floor, dataset=tmp_path, world_frame="none", samples=70).prediction.points == 70
    assert geometry(model, means, centres=True).mean["chamfer"] == 0
    with pytest.raises(InputError, match="--dataset"):
        geometry(model, floor)


@pytest.mark.parametrize(("scan", "median_mm"), [("bun000", 0.52), ("bun045", 0.53)])
@pytest.mark.slow
def test_real_scans_of_the_bunny_against_its_mesh(data, scan, median_mm):
    folder = data / "geometry/stanford-bunny"
    line = next(line for line in (folder / "data/bun.conf").read_text().splitlines() if scan in line)
    pose, matrix = np.array(line.split()[2:], float), np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = Rotation.from_quat(pose[3:]).as_matrix().T, pose[:3]
    files = folder / f"data/{scan}.ply", folder / "reconstruction/bun_zipper.ply"
    result = geometry(*files, transform=matrix, mesh_points="vertices")
    assert result.prediction.percentiles["p50"] * 1000 == pytest.approx(median_mm, abs=0.005)

    points, vertices = (np.asarray(trimesh.load(file, process=False).vertices) for file in files)
    points = trimesh.transform_points(points, matrix)
    assert result.mean["accuracy"] == pytest.approx(cKDTree(vertices).query(points)[0].mean(), rel=1e-9)
    assert result.mean["precision"] > 0.99 and result.mean["recall"] < 0.5, "one scan sees one side"
