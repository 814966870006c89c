"""How a model is rendered where its file does not say: frame, antialiasing and background."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from splatscore import InputError, Protocol
from splatscore.formats.datasets.detect import read_dataset
from splatscore.formats.images import write_png
from splatscore.formats.runs import nerfstudio
from splatscore.formats.splats.detect import read_splats
from splatscore.formats.splats.inria_ply import write_inria_ply
from splatscore.formats.splats.motion import moved
from splatscore.model.arrays import as_bytes
from splatscore.protocol.presets import PRESETS
from splatscore.rendering.rasteriser import rasterise
from splatscore.scene.opening import open_scene
from tests.support import runs
from tests.support.checkpoints import inria_columns, ply_bytes, spz_bytes
from tests.support.runs import GOOD_DB, codes
from tests.support.scenes import random_splats, textured

SIGNS = [(1, 1, 1), (1, -1, -1), (-1, 1, -1), (-1, -1, 1)]


@pytest.fixture
def expected(capture, score):
    result = score(capture.splats, capture.path)
    assert result.mean["psnr"] > GOOD_DB and "world_frame" not in result.details
    return pytest.approx(result.mean["psnr"], abs=0.01)


def nerfstudio_matrix(capture):
    rigid, scale = runs.nerfstudio_transform(capture)
    return np.diag([scale, scale, scale, 1]) @ rigid


@pytest.mark.parametrize("signs", SIGNS)
def test_gsplats_frame_is_recovered_whatever_the_signs_of_its_axes(tmp_path, capture, score, expected, signs):
    run = runs.write_gsplat_run(tmp_path / "run", capture, signs=signs)
    bare = shutil.copy(run / "ply/point_cloud_6999.ply", tmp_path / "exported.ply")
    for result in score(run), score(bare, capture.path), score(bare, capture.path, transform="gsplat"):
        assert result.mean["psnr"] == expected
        assert result.details["world_frame"]["name"] == "gsplat"
        np.testing.assert_allclose(
            result.details["world_frame"]["matrix"], runs.gsplat_transform(capture, signs), atol=1e-5
        )
    assert score(bare, capture.path, transform="none").mean["psnr"] < 20


@pytest.mark.parametrize("layout", ["colmap", "transforms", "scaled"])
def test_nerfstudios_frame_is_recovered(tmp_path, capture, score, expected, layout):
    scale = 0.5 if layout == "scaled" else 1
    dataset = capture.path if layout == "colmap" else runs.write_transforms(capture, tmp_path / "data", scale)
    run = runs.write_nerfstudio_run(tmp_path / "run", capture, dataset, eval_mode="interval")
    bare = shutil.copy(run / "exports/splat.ply", tmp_path / "splat.ply")
    given = score(bare, dataset, transform=run / "dataparser_transforms.json")
    assert [result.mean["psnr"] for result in (score(run), score(bare, dataset), given)] == [expected] * 3


@pytest.mark.slow
def test_a_nerfstudio_run_is_refused_on_another_reconstruction_of_its_photos(tmp_path, capture, score):
    run = runs.write_nerfstudio_run(tmp_path / "run", capture, tmp_path / "gone", eval_mode="interval")
    assert score(run, capture.path).mean["psnr"] > GOOD_DB
    turn = runs.similarity(np.eye(3)[[1, 2, 0]], [1, 0, 0])
    cameras = {name: replace(c, world_to_camera=c.world_to_camera @ turn) for name, c in capture.cameras.items()}
    dataset = runs.write_transforms(replace(capture, cameras=cameras), tmp_path / "again")
    with pytest.raises(InputError, match="in any known world frame"):
        score(run, dataset)


def test_a_model_of_colmaps_world_fits_nerfstudios_dataset(tmp_path, capture, score, expected):
    dataset, run = runs.write_transforms(capture, tmp_path / "data"), runs.write_inria_run(tmp_path / "run", capture)
    assert score(capture.splats, dataset).mean["psnr"] == expected
    assert score(run, dataset).mean["psnr"] > GOOD_DB


def test_spz_in_its_own_axes(tmp_path, capture, score):
    (tmp_path / "model.spz").write_bytes(spz_bytes(moved(capture.splats, np.diag([1.0, -1, -1, 1])), 3))
    result = score(tmp_path / "model.spz", capture.path)
    assert (result.details["world_frame"]["name"], result.mean["psnr"] > 30) == ("dataset, in SPZ's axes", True)


def test_a_transform_is_taken_in_every_form(tmp_path, capture, score, expected):
    matrix = runs.similarity(np.eye(3)[[1, 2, 0]], [5, 6, 7], 3)
    model = moved(capture.splats, matrix)
    np.save(tmp_path / "t.npy", matrix)
    np.savetxt(tmp_path / "t.txt", matrix[:3], delimiter=", ")
    (tmp_path / "t.json").write_text(json.dumps(score(model, capture.path, transform=matrix).details["world_frame"]))
    (tmp_path / "flat.json").write_text(json.dumps(matrix.ravel().tolist()), encoding="utf-8-sig")
    for name in "t.npy", "t.txt", "t.json", "flat.json":
        assert score(model, capture.path, transform=tmp_path / name).mean["psnr"] == expected
    with pytest.raises(InputError, match="in any known world frame"):
        score(model, capture.path)
    for wrong in matrix.T, np.diag([1, 2, 1, 1]), np.diag([-1, 1, 1, 1]), [1, 2, 3], "gsplatt":
        with pytest.raises(InputError, match=r"(?i)transform"):
            score(model, capture.path, transform=wrong)


@pytest.mark.parametrize("trainer", [None, "splatfacto"])
def test_the_scored_views_choose_the_frame_without_training_photos(tmp_path, capture, score, expected, trainer):
    dataset = shutil.copytree(capture.path, tmp_path / "garden")
    for name in capture.trained:
        (dataset / "images" / name).unlink()
    result = score(replace(moved(capture.splats, nerfstudio_matrix(capture)), trainer=trainer), dataset)
    assert (result.mean["psnr"], "scored view" in result.decisions["world_frame"].text) == (expected, True)


def weakened(splats, how):
    changes = {"swollen": {"scales": splats.scales * 12}, "inverted": {"sh": -splats.sh}}
    return replace(splats, **changes[how])


@pytest.mark.parametrize("how", ["swollen", "inverted"])
def test_the_sparse_points_place_a_model_that_resembles_no_photo(capture, how):
    model = moved(weakened(capture.splats, how), nerfstudio_matrix(capture))
    frame = open_scene(model, capture.path).details["world_frame"]
    np.testing.assert_allclose(frame["matrix"], nerfstudio_matrix(capture), atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("how", ["swollen", "inverted"])
def test_a_weak_model_is_scored_and_a_turned_one_is_refused(data, how):
    lego = data / "checkpoints/lego-gsplat"
    splats, options = read_splats(lego / "lego.ply"), {"set": {"antialiasing": "off"}}
    decision = open_scene(weakened(splats, how), lego, **options).decisions["world_frame"]
    assert (decision.value, decision.source) == ("dataset", "measured")
    with pytest.raises(InputError, match="--transform none"):
        open_scene(moved(splats, runs.similarity(np.eye(3)[[1, 2, 0]], [0, 0, 0])), lego, **options)


def turned_about_middle(splats, degrees, scale=1.0):
    middle = np.median(splats.means, axis=0)
    rotation = Rotation.from_rotvec(np.radians(degrees) * np.array([2, -1, 2]) / 3).as_matrix()
    return runs.similarity(rotation, middle / scale - rotation @ middle, scale)


def damaged(splats, how):
    random, radius = np.random.default_rng(0), np.median(np.linalg.norm(splats.means - splats.means.mean(0), axis=1))
    changes = {
        "intact": {},
        "jittered": {"means": splats.means + random.normal(0, 0.15 * radius, splats.means.shape).astype(np.float32)},
        "featureless": {"scales": splats.scales * 5, "sh": splats.sh / 5},
    }
    return replace(splats, **changes[how])


@pytest.mark.slow
@pytest.mark.parametrize("how", ["intact", "jittered", "featureless"])
def test_a_model_without_sparse_points_is_accepted_only_in_its_own_frame(data, how):
    folder, options = data / "trainer-runs/inria-2023-lego", {"set": {"antialiasing": "off"}}
    splats = damaged(read_splats(folder / "run/point_cloud/iteration_200/point_cloud.ply"), how)
    assert open_scene(splats, folder / "dataset", **options).decisions["world_frame"].source == "measured"
    for degrees, scale in (30, 1), (0, 1.6):
        with pytest.raises(InputError, match="in any known world frame"):
            open_scene(moved(splats, turned_about_middle(splats, degrees, scale)), folder / "dataset", **options)


@pytest.mark.slow
def test_a_model_near_a_trainers_default_frame_is_refused_until_the_frame_is_fitted(capture, score, expected):
    model = moved(capture.splats, nerfstudio_matrix(capture) @ turned_about_middle(capture.splats, 2, 1.03))
    with pytest.raises(InputError, match=r"near the world frame that nerfstudio.*--transform fit"):
        score(model, capture.path)
    assert score(model, capture.path, transform="fit")["psnr"] == pytest.approx(expected.expected, abs=0.3)


@pytest.mark.slow
def test_a_scale_that_one_view_cannot_show_is_noticed(data):
    folder = data / "checkpoints/re10k-globalsplat/5aca87f95a9412c6"
    splats, frame = read_splats(folder / "model.ply"), nerfstudio.TRAINER.frames(read_dataset(folder))[-1].matrix
    with pytest.raises(InputError, match="near the world frame"):
        open_scene(moved(splats, frame @ turned_about_middle(splats, 0, 1.1)), folder)


def test_an_untrained_model_is_scored_in_the_datasets_frame(capture):
    fog = random_splats(2000, size=0.2)
    means = fog.means * 2 + np.median(capture.splats.means, axis=0)
    scene = open_scene(replace(fog, means=means, opacities=np.full(2000, 0.1, np.float32)), capture.path)
    assert (scene.decisions["world_frame"].source, codes(scene)) == ("assumed", {"world-frame-unknown"})


def test_depth_stays_in_the_datasets_units(capture):
    scenes = [
        open_scene(model, capture.path) for model in (capture.splats, moved(capture.splats, nerfstudio_matrix(capture)))
    ]
    assert scenes[1].details["world_frame"]["scale"] < 0.5
    plain, normalised = (scene.frame(scene.views[0], scene.truth(scene.views[0]), geometry=True) for scene in scenes)
    for name in "depth_sum", "median_depth", "inverse_depth":
        assert (
            np.quantile(np.abs(getattr(plain, name) - getattr(normalised, name)), 0.99)
            < 1e-3
            < getattr(plain, name).mean()
        )


@pytest.mark.parametrize("mode", ["on", "off"])
def test_antialiasing_is_tried_on_scored_views_only_without_training_photos(tmp_path, score, mode):
    capture = runs.write_capture(tmp_path / "data", protocol=Protocol(antialiasing=mode), size=0.05)
    other = Protocol(antialiasing="off" if mode == "on" else "on")
    recorded = runs.write_gsplat_run(tmp_path / "gsplat", capture, antialiased=mode == "off")
    assert score(recorded).protocol["antialiasing"] == other.antialiasing
    for name in capture.held_out:
        write_png(capture.path / "images" / name, capture.render(name, other))
    run = runs.write_inria_run(tmp_path / "run", capture, depths="")
    for result in score(run), score(capture.splats, capture.path), score(capture.splats, capture.path, resolution=4):
        assert (result.protocol["antialiasing"], result.decisions["antialiasing"].source) == (mode, "measured")
    assert score(run, set={"antialiasing": other.antialiasing}).protocol["antialiasing"] == other.antialiasing
    for name in capture.trained:
        (capture.path / "images" / name).unlink()
    decision = score(run).decisions["antialiasing"]
    assert (decision.value, "scored view" in decision.text) == (other.antialiasing, True)


@pytest.mark.parametrize("preset", ["multinerf", "splatfacto"])
@pytest.mark.parametrize("mode", ["on", "off"])
def test_a_presets_way_of_resizing_does_not_decide_antialiasing(tmp_path, preset, mode):
    capture = runs.write_capture(tmp_path, protocol=Protocol(antialiasing=mode))
    assert open_scene(capture.splats, capture.path, preset, resolution=3).protocol.antialiasing == mode


def test_training_photos_smaller_than_the_model_was_trained_on_do_not_turn_antialiasing_on(data):
    lego = data / "checkpoints/lego-gsplat"
    assert open_scene(lego / "lego.ply", lego).protocol.antialiasing == "off"
    assert open_scene(lego / "lego.ply", lego, "multinerf", resolution=7).protocol.antialiasing == "off"


def test_photos_flattened_on_white_are_rendered_on_white(tmp_path, capture, score):
    dataset = shutil.copytree(capture.path, tmp_path / "garden")
    for name, camera in capture.cameras.items():
        frame = rasterise(capture.splats, camera, Protocol())
        write_png(dataset / "images" / name, as_bytes(frame.colour + 0.99 * (1 - frame.alpha[..., None])))
    assert score(capture.splats, dataset).mean["psnr"] > GOOD_DB


def test_an_unreadable_training_photo_does_not_stop_scoring(tmp_path, capture, score, expected):
    dataset = shutil.copytree(capture.path, tmp_path / "garden")
    write_png(dataset / "images/IMG_001.png", textured(0, 9, 99))
    assert score(capture.splats, dataset).mean["psnr"] == expected


def test_dropped_splats_are_counted_in_a_finding(tmp_path, capture, score):
    splats = random_splats(20)
    splats.means[3, 0], splats.quats[5] = np.nan, 0
    write_inria_ply(tmp_path / "model.ply", splats)
    result = score(tmp_path / "model.ply", capture.path, transform="none")
    findings = {finding.code: finding for finding in result.findings}
    assert findings["dropped-splats"].evidence == {"dropped": 2, "total": 20}


@pytest.mark.parametrize("with_training_photos", [True, False])
@pytest.mark.parametrize(
    ("mode", "dilation"), [("off", 0), ("off", 0.05), ("off", 0.1), ("on", 0.1), ("on", 0.3), ("off", 0.3)]
)
def test_the_filter_is_found_among_those_that_trainers_use(tmp_path, mode, dilation, with_training_photos):
    capture = runs.write_capture(tmp_path, 9, protocol=Protocol(antialiasing=mode, dilation=dilation), size=0.04)
    for name in () if with_training_photos else capture.trained:
        (tmp_path / "images" / name).unlink()
    protocol = open_scene(capture.splats, tmp_path).protocol
    assert (protocol.antialiasing, protocol.dilation) == (mode, dilation)
    assert open_scene(capture.splats, tmp_path, "gsplat").protocol.dilation == 0.3


def test_a_small_gain_on_the_scored_views_does_not_turn_antialiasing_on(tmp_path):
    capture = runs.write_capture(tmp_path, 9, protocol=Protocol(antialiasing="on"), size=0.6)
    for name in capture.trained:
        (tmp_path / "images" / name).unlink()
    decision = open_scene(capture.splats, tmp_path).decisions["antialiasing"]
    assert (decision.value, decision.source) == ("off", "assumed")


def with_3d_filter(path, splats):
    path.write_bytes(ply_bytes({"vertex": inria_columns(splats) | {"filter_3D": np.full(len(splats), 1e-4)}}))
    return path


@pytest.mark.parametrize("dilation", [0, 0.1, 0.3])
def test_the_dilation_of_a_model_with_a_3d_filter_is_measured(tmp_path, score, dilation):
    trained = Protocol(antialiasing="on", compensation="mip-splatting", dilation=dilation)
    capture = runs.write_capture(tmp_path / "data", 9, protocol=trained, size=0.04)
    model = with_3d_filter(tmp_path / "model.ply", capture.splats)
    result = score(model, capture.path)
    decision = result.decisions["dilation"]
    assert (decision.value, decision.source) == (dilation, "assumed" if dilation == 0.1 else "measured")
    assert result["psnr"] == score(model, capture.path, set={"dilation": dilation})["psnr"]
    assert score(model, capture.path, protocol=result.signature)["psnr"] == result["psnr"]
    assert open_scene(model, capture.path, "mip-splatting").protocol.dilation == 0.1
    run = runs.write_inria_run(tmp_path / "run", capture, kernel_size=0.2)
    shutil.copy(model, run / "point_cloud/iteration_30000/point_cloud.ply")
    assert open_scene(run, None).protocol.dilation == 0.2


def test_a_saved_render_shows_the_dilation_that_a_run_does_not_record(tmp_path, capture):
    run = runs.write_inria_run(tmp_path / "run", capture, rendered=[30000])
    with_3d_filter(run / "point_cloud/iteration_30000/point_cloud.ply", capture.splats)
    trained = replace(PRESETS["mip-splatting"].protocol, dilation=0)
    for index, name in enumerate(capture.held_out):
        write_png(run / f"test/ours_30000/renders/{index:05d}.png", capture.render(name, trained))
    decision = open_scene(run, capture.path, use="checkpoint").decisions["dilation"]
    assert (decision.value, "own render" in decision.text) == (0, True)


@pytest.mark.parametrize(("scale", "noise"), [(1.3, 0), (0.8, 0), (1, 0.01), (1, 0.03)])
def test_a_damaged_model_with_a_3d_filter_keeps_the_default_dilation(tmp_path, scale, noise):
    capture = runs.write_capture(tmp_path / "data", 9, protocol=PRESETS["mip-splatting"].protocol, size=0.04)
    splats = capture.splats
    means = splats.means + np.random.default_rng(0).normal(0, noise, splats.means.shape).astype(np.float32)
    model = with_3d_filter(tmp_path / "model.ply", replace(splats, means=means, scales=splats.scales * scale))
    assert open_scene(model, capture.path, transform="none").protocol.dilation == 0.1
