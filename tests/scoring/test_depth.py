import json

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from splatscore import InputError, Splats, evaluate, load_result
from splatscore.formats.depth import write_depth, write_normals
from splatscore.protocol.signature import incomparable
from splatscore.scene.opening import open_scene
from splatscore.scoring.extra_scores import RecordedMaps
from tests.support.geometry import each_view, plane_depth, rays, rectangle, sphere, tilted, write_posed_pictures
from tests.support.scenes import orbit_camera, write_folder

FLAT, SLANTED = plane_depth(0), plane_depth(30)


@pytest.fixture
def scene(tmp_path):
    return write_posed_pictures(tmp_path)


@pytest.fixture
def score(scene):
    def run(predicted, truth=SLANTED, **options):
        predicted, truth = (side if isinstance(side, dict) else each_view(side) for side in (predicted, truth))
        return evaluate(*scene, metrics="psnr", predicted_depth=predicted, truth_depth=truth, **options)

    return run


def codes(result):
    return {finding.code for finding in result.findings}


def wall(axes):
    """Splats that fill the plane 4 in front of the first camera."""
    pose = orbit_camera(0).camera_to_world
    x, y = (values.ravel() for values in np.mgrid[-2:2:41j, -2:2:41j])
    means = np.column_stack([x, y, np.full_like(x, 4)]) @ pose[:3, :3].T + pose[:3, 3]
    parts = {
        "means": means,
        "scales": np.tile([0.1, 0.1, 0.001][:axes], (len(x), 1)),
        "quats": np.tile(Rotation.from_matrix(pose[:3, :3]).as_quat(scalar_first=True), (len(x), 1)),
        "opacities": np.full(len(x), 0.9),
        "sh": np.zeros((len(x), 1, 3)),
    }
    return Splats(**{name: values.astype(np.float32) for name, values in parts.items()})


def test_a_known_offset(score):
    mean = score(FLAT + 0.25, FLAT).mean
    expected = {"depth_rmse": 0.25, "depth_mae": 0.25, "depth_absrel": 0.0625, "depth_delta1": 1, "normal_rmse": 0}
    assert {name: mean[name] for name in expected} == pytest.approx(expected, abs=1e-9)


def test_known_tilts_pool_over_views(score):
    mean = score({"r_0": plane_depth(20), "r_1": plane_depth(5)}).mean
    expected = {"rmse": np.sqrt((10**2 + 25**2) / 2), "mean": 17.5, "median": 17.5, "within_22": 0.5, "within_30": 1}
    assert {name: mean[f"normal_{name}"] for name in expected} == pytest.approx(expected, abs=1e-4)


def test_a_perfect_sphere_scores_nothing_at_its_outline(score):
    depth = sphere(orbit_camera())[0]
    mean = score(np.where(depth > 0, depth, 9), depth).mean
    assert [mean[name] for name in ("depth_rmse", "normal_rmse", "normal_axis_rmse", "depth_coverage")] == [0, 0, 0, 1]


def test_empty_pixels_cost_coverage(score):
    half = np.where(rectangle(0, 48, 0, 32) > 0, FLAT + 1, 0)
    result = score({"r_0": half, "r_1": FLAT + 0.5}, FLAT)
    assert result.mean["depth_rmse"] == pytest.approx(np.sqrt((1 + 2 * 0.25) / 3))
    assert (result.mean["depth_coverage"], "depth-coverage" in codes(result)) == (0.75, True)
    blank = score({"r_0": 0 * FLAT, "r_1": FLAT + 0.5}, FLAT)
    assert (blank.mean["depth_rmse"], blank.mean["depth_coverage"]) == (0.5, 0.5)
    assert blank.views[0].scores["depth_coverage"] == 0


def test_a_components_geometry_is_scored_on_its_mask_and_not_its_box(score):
    part = (rectangle(4, 14, 4, 14) | rectangle(30, 40, 40, 50)) > 0
    predicted = FLAT + np.where(part, 0.125, 1)
    mean = score(predicted, FLAT, masks={"wheels": each_view(part)}, components=True).mean
    assert mean["wheels/depth_rmse"] == 0.125


def test_soft_weights_weigh_depth_and_the_median_angle(score):
    weights = np.float32(rectangle(1, 47, 2, 12, 1) + 0.1 * rectangle(1, 47, 34, 62, 1))
    predicted = np.where(rectangle(0, 48, 0, 32) > 0, plane_depth(10), plane_depth(-20))
    mean = score(predicted, FLAT, masks={"soft": each_view(weights)}).mean
    assert mean["soft/depth_mae"] == pytest.approx(np.average(np.abs(predicted - 4.0), weights=weights), rel=1e-5)
    assert mean["soft/normal_median"] == pytest.approx(10, abs=1e-3)


@pytest.mark.parametrize(("alignment", "shift"), [("median", 0), ("scale", 0), ("scale-shift", 0.5)])
def test_an_alignment_is_fitted_labelled_and_prevents_comparison(score, alignment, shift):
    result = score((SLANTED - shift) * 1000, align_depth=alignment)
    assert result.mean["depth_rmse"] < 1e-6 and result.mean["normal_rmse"] < 1e-3
    fit = result.details["depth"]["alignment"]["fits"]["r_1"]
    assert fit == pytest.approx({"scale": 0.001, "shift": shift}, rel=1e-5)
    assert f"|depth:align-{alignment}|" in result.signature
    assert incomparable(result, score(SLANTED))
    assert not incomparable(result, score(FLAT, align_depth=alignment))


def test_the_true_depth_enters_the_signature(score):
    assert incomparable(score(FLAT, FLAT), score(FLAT, SLANTED))


def test_a_unit_mismatch_needs_a_scale(score):
    with pytest.raises(InputError, match="predicted depth is about 1000 times the true"):
        score(SLANTED * 1000)
    assert score(SLANTED * 1000, predicted_depth_scale=0.001).mean["depth_rmse"] < 1e-6
    assert "depth-scale" in codes(score(SLANTED * 1000, truth_depth_scale=1))


def test_one_view_of_floaters_is_not_a_unit_mismatch(score):
    assert score({"r_0": FLAT / 100, "r_1": FLAT}, FLAT).views[0].scores["depth_rmse"] == pytest.approx(3.96)


def test_ray_lengths(score):
    lengths = SLANTED * np.linalg.norm(rays(orbit_camera()), axis=2)
    assert score(lengths).mean["depth_rmse"] > 0.1
    assert score(lengths, predicted_depth_kind="ray").mean["depth_rmse"] < 1e-6
    assert score(SLANTED, lengths, truth_depth_kind="ray").mean["depth_rmse"] < 1e-6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"truth": (FLAT * 50).astype(np.uint8)}, "8-bit image.*--truth-depth-scale"),
        ({"predicted": (FLAT * 1000).astype(np.uint16)}, "whole numbers.*--predicted-depth-scale"),
        ({"predicted": FLAT * np.nan}, "No pixel.*the prediction has none"),
        ({"truth": FLAT * 0, "align_depth": "median"}, "No pixel.*the ground truth has none"),
        ({"predicted": FLAT[::2, ::2]}, "32×24.*64×48"),
        ({"truth": FLAT.T}, "48×64.*64×48"),
        ({"align_depth": "affine"}, "scale-shift"),
        ({"truth_depth_scale": 0}, "Give a number"),
        ({"opacity_threshold": 0.2}, "renders from a splat model"),
        ({"truth_normals": {}}, "no file records its axes"),
    ],
)
def test_bad_depth_is_refused(score, options, message):
    with pytest.raises(InputError, match=message):
        score(**{"predicted": FLAT} | options)


@pytest.mark.parametrize("axes", ["opencv", "opengl", "world"])
def test_normal_maps_in_each_set_of_axes(scene, tmp_path, axes):
    normal = np.array([0.36, 0.48, -0.8])
    for index in 0, 1:
        turn = {
            "opencv": np.eye(3),
            "opengl": np.diag([1, -1, -1]),
            "world": orbit_camera(index).camera_to_world[:3, :3],
        }
        write_normals(tmp_path / f"normals/r_{index}.png", np.tile(turn[axes] @ normal, (48, 64, 1)))
    options = {"truth_normals": tmp_path / "normals", "predicted_depth": each_view(SLANTED), "metrics": "psnr"}
    result = evaluate(*scene, truth_normal_axes=axes, **options)
    assert result.mean["normal_rmse"] == pytest.approx(np.degrees(np.arccos(normal @ tilted(30))), abs=0.002)
    assert "depth_rmse" not in result.mean and "normal-axes" not in codes(result)
    if axes == "opengl":
        assert "normal-axes" in codes(evaluate(*scene, truth_normal_axes="opencv", **options))


def test_images_without_cameras_have_depth_scores_and_no_normals(scene):
    renders, data = scene
    result = evaluate(
        renders, data / "test", metrics="psnr", truth_depth=each_view(FLAT), predicted_depth=each_view(FLAT + 1)
    )
    assert result.mean["depth_rmse"] == 1 and "no-normals" in codes(result)


@pytest.mark.parametrize("kind", ["expected", "median"])
@pytest.mark.parametrize("axes", [3, 2], ids=["gaussians", "surfels"])
def test_a_rendered_wall_is_at_its_distance(tmp_path, kind, axes):
    _, data = write_posed_pictures(tmp_path, views=1)
    options = {"rendered_depth": kind, "rendered_normals": "depth" if axes == 3 else "surfels"}
    result = evaluate(wall(axes), data, metrics="psnr", transform="none", truth_depth=FLAT - 0.5, **options)
    assert (result.mean["depth_rmse"], result.mean["depth_coverage"]) == (pytest.approx(0.5, abs=1e-5), 1)
    assert result.mean["normal_rmse"] < 0.01
    assert result.details["depth"]["rendered"]["opacity_threshold"] == 0.5


@pytest.mark.parametrize("choice", [{"rendered_depth": "median"}, {"opacity_threshold": 0}])
def test_another_way_of_rendering_depth_prevents_comparison(tmp_path, choice):
    _, data = write_posed_pictures(tmp_path, views=1)
    usual, other = (
        evaluate(wall(3), data, metrics="psnr", transform="none", truth_depth=FLAT, **options)
        for options in ({}, choice)
    )
    assert incomparable(usual, other)
    assert "|depth:" in other.signature and "|depth:" not in usual.signature


def test_carpatchs_layout_needs_no_options_and_its_errors_can_be_rebuilt(cli, scene, tmp_path):
    renders, data = scene
    for index in 0, 1:
        write_depth(data / f"test/depth/depth_{index}.png", FLAT + index)
        write_depth(renders / f"r_{index}_depth.npy", np.where(rectangle(0, 8, 0, 64) > 0, 0, FLAT + index - 0.25))
    outcome = cli("eval", renders, data, "--metrics", "psnr", "--depth", "-o", tmp_path / "result.json")
    assert ["Whole", "image", "0.2500", "0.8333"] in [line.split()[:4] for line in outcome.out.splitlines()]
    opened = open_scene(renders, data)
    maps = RecordedMaps(load_result(tmp_path / "result.json"), opened).of(opened.views[1])
    assert np.isnan(maps.depth_error[:8]).all() and np.allclose(maps.depth_error[8:], -0.25)
    assert np.isfinite(maps.normal_error).sum() == 38 * 62

    write_folder(data / "test/depth", {"depth_0": np.full((48, 64), 200, np.uint8)})
    assert "8-bit image" in cli("eval", renders, data, "--metrics", "psnr", "--depth").err


def test_depth_in_memory_is_not_rebuilt(scene, score):
    opened = open_scene(*scene)
    maps = RecordedMaps(score(FLAT, regions="edges"), opened).of(opened.views[0])
    assert (list(maps.masks), maps.depth_error) == (["edges"], None)


@pytest.mark.parametrize(
    ("key", "step", "recorded"),
    [
        ("depth_file_path", 1e-3, {"camera_model": "OPENCV"}),
        ("depth_path", 2e-4, {"integer_depth_scale": 2e-4, "aabb_scale": 4}),
    ],
    ids=["nerfstudio", "instant-ngp"],
)
def test_a_datasets_own_depth_files_have_its_scale(scene, key, step, recorded):
    renders, data = scene
    frames = json.loads((data / "transforms_test.json").read_text())["frames"]
    for index, frame in enumerate(frames):
        write_depth(data / f"z/{index}.png", FLAT * 1e-3 / step)
        frame |= {"file_path": f"test/r_{index}.png", key: f"z/{index}.png"}
    for file in data.glob("*.json"):
        file.unlink()
    camera = {**recorded, "w": 64, "h": 48, "fl_x": 76.8, "fl_y": 76.8, "cx": 32, "cy": 24}
    (data / "transforms.json").write_text(json.dumps({**camera, "frames": frames}))
    result = evaluate(renders, data, metrics="psnr", split="all", predicted_depth=each_view(FLAT + 1))
    assert result.mean["depth_rmse"] == pytest.approx(1)


def test_nerf_synthetics_depth_and_normal_images(data):
    lego = data / "checkpoints/lego-gsplat"
    options = {"metrics": "psnr", "background": "black", "resolution": 4}
    with pytest.raises(InputError, match=r"r_0_depth_0001\.png: this is an 8-bit image"):
        evaluate(lego / "lego.ply", lego, depth=True, **options)
    with pytest.raises(InputError, match="2 of unit vectors"):
        evaluate(lego / "lego.ply", lego, truth_normals=lego / "test", truth_normal_axes="world", **options)
    result = evaluate(lego / "lego.ply", lego, align_depth="scale-shift", **options)
    # The pictures are bright where near, so an error of a few of their 255 levels follows only from a true fit.
    assert "depth-reversed" in codes(result)
    assert result.mean["depth_mae"] < 3 and result.mean["depth_coverage"] > 0.95


def test_a_render_function_that_returns_depth_gets_the_depth_scores(tmp_path):
    _, data = write_posed_pictures(tmp_path)

    def render(camera):
        return np.zeros((camera.height, camera.width, 3)), plane_depth(10, camera=camera)

    result = evaluate(render, data, metrics="psnr", truth_depth=each_view(plane_depth(0)))
    assert result.mean["depth_mae"] == pytest.approx(np.abs(plane_depth(10) - 4).mean(), rel=1e-5)
    assert result.mean["normal_mean"] == pytest.approx(10, abs=0.01)
    with pytest.raises(InputError, match="returned no depth"):
        evaluate(lambda camera: render(camera)[0], data, metrics="psnr", truth_depth=each_view(plane_depth()))
