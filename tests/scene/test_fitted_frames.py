import json
import shutil

import numpy as np
import pytest

import splatscore
from splatscore.alignment.target import move_camera
from splatscore.model.errors import InputError
from splatscore.scene.fitted_frames import holds_cameras
from tests.support.poses import (
    detailed_splats,
    moved_poses,
    similarity,
    write_colmap,
    write_posed_scene,
    write_transforms,
)

SPLATS = detailed_splats()
OTHER_FRAME = similarity((40, -70, 100), (3, -1, 2), 2.5)
DRIFT = similarity((1, -1.5, 1), (0.05, 0.02, -0.04), 1.03)
NAMES = [f"r_{index}.png" for index in range(4)]


def evaluate(folder, **options):
    return splatscore.evaluate(SPLATS, folder, metrics="psnr", background="black", **options)


@pytest.fixture(scope="module")
def true_psnr(tmp_path_factory):
    folder = tmp_path_factory.mktemp("true")
    write_posed_scene(folder, SPLATS)
    return evaluate(folder)["psnr"]


CAMERAS = {
    "COLMAP": lambda folder, poses: write_colmap(folder / "sparse/0", poses, NAMES),
    "transforms.json": lambda folder, poses: write_transforms(folder / "estimate.json", poses, NAMES),
    "two cameras": lambda folder, poses: {"r_1": poses[1], "r_2": poses[2]},
    "world-to-camera": lambda folder, poses: dict(zip(NAMES, np.linalg.inv(poses), strict=True)),
}


@pytest.mark.parametrize("form", CAMERAS)
def test_estimated_cameras_give_the_models_frame(tmp_path, true_psnr, form):
    poses = write_posed_scene(tmp_path / "data", SPLATS, wrong=lambda camera: move_camera(camera, OTHER_FRAME))
    result = evaluate(tmp_path / "data", transform=CAMERAS[form](tmp_path, poses["train"]))
    assert result["psnr"] == pytest.approx(true_psnr, abs=1e-3)
    assert (result.decisions["world_frame"].value, result.decisions["world_frame"].source) == ("cameras", "flag")
    assert np.array(result.details["world_frame"]["matrix"]) == pytest.approx(OTHER_FRAME)


@pytest.mark.parametrize("splits", [["train"], ["train", "test"], ["test", "train"]])
def test_poses_without_names_find_their_views(tmp_path, true_psnr, splits):
    poses = write_posed_scene(tmp_path, SPLATS, wrong=lambda camera: move_camera(camera, OTHER_FRAME))
    result = evaluate(tmp_path, transform=np.concatenate([poses[split] for split in splits]))
    assert result["psnr"] == pytest.approx(true_psnr, abs=1e-3)


def test_cameras_of_other_images_are_refused(tmp_path):
    poses = write_posed_scene(tmp_path, SPLATS)["train"]
    with pytest.raises(InputError, match="share no image name"):
        evaluate(tmp_path, transform={"a": poses[0], "b": poses[1]})


@pytest.mark.slow
def test_transform_fit_undoes_drift_without_a_test_image(tmp_path, true_psnr):
    write_posed_scene(tmp_path, SPLATS, wrong=lambda camera: move_camera(camera, DRIFT))
    result = evaluate(tmp_path, transform="fit")
    assert evaluate(tmp_path)["psnr"] < 25 and result["psnr"] == pytest.approx(true_psnr, abs=0.05)
    assert result.decisions["world_frame"].source == "measured"
    for index in range(3):
        (tmp_path / f"test/r_{index}.png").write_bytes((tmp_path / "train/r_0.png").read_bytes())
    assert evaluate(tmp_path, transform="fit").details["world_frame"] == result.details["world_frame"]


def test_transform_fit_needs_training_images(cases):
    with pytest.raises(InputError, match="needs two training views"):
        splatscore.evaluate(cases / "pose-drift/model.ply", cases / "pose-drift/data", metrics="psnr", transform="fit")


def test_drift_does_not_change_how_the_model_is_rendered(tmp_path):
    write_posed_scene(tmp_path, SPLATS, wrong=lambda camera: move_camera(camera, DRIFT))
    assert evaluate(tmp_path).protocol["antialiasing"] == "off"


def test_a_single_matrix_is_not_taken_for_cameras(tmp_path):
    np.savetxt(tmp_path / "m.txt", DRIFT, header="from the dataset to the model")
    np.save(tmp_path / "m.npy", DRIFT)
    (tmp_path / "m.json").write_text(json.dumps({"transform": DRIFT[:3].tolist(), "scale": 1}))
    for given in None, "fit", DRIFT, DRIFT.tolist(), {"matrix": DRIFT}, *tmp_path.iterdir():
        assert not holds_cameras(given)


@pytest.mark.slow
def test_transform_fit_restores_lego_from_its_two_half_size_training_images(data, tmp_path):
    lego = data / "checkpoints/lego-gsplat"
    for split in "train", "test":
        document = json.loads((lego / f"transforms_{split}.json").read_text())
        for frame in document["frames"]:
            frame["transform_matrix"] = moved_poses(DRIFT, np.array([frame["transform_matrix"]]))[0].tolist()
        (tmp_path / f"transforms_{split}.json").write_text(json.dumps(document))
        shutil.copytree(lego / split, tmp_path / split)
    options = {"metrics": "psnr", "background": "black", "transform": "fit", "no_diagnosis": True}
    assert splatscore.evaluate(lego / "lego.ply", lego, **options)["psnr"] == pytest.approx(27.51, abs=0.005)
    assert splatscore.evaluate(lego / "lego.ply", tmp_path, **options)["psnr"] == pytest.approx(27.51, abs=0.1)
