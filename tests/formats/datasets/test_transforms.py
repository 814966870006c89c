import json
import math
import shutil

import numpy as np
import pytest

from splatscore import evaluate
from splatscore.formats.datasets.detect import read_dataset
from splatscore.formats.datasets.transforms import applied_transform
from splatscore.model.camera import Lens
from splatscore.model.errors import InputError
from splatscore.protocol.axes import Protocol
from splatscore.protocol.splits import select_views
from tests.support.datasets import described, frames_for, numbered, pose_of, write_nerfstudio, write_photos
from tests.support.scenes import write_blender_scene


def camera_of(folder, document, frame=None):
    write_photos(folder, ["a.png"])
    (folder / "transforms.json").write_text(json.dumps({**document, "frames": frames_for(["a"], **frame or {})}))
    return read_dataset(folder).views[0].camera


def test_nerfstudio(tmp_path):
    frames = frames_for(["images/a.png", "images/b.png"], mask_path="masks/m.png", depth_file_path="depth\\d.npy")
    dataset = read_dataset(write_nerfstudio(tmp_path, ["a.png", "b.png"], frames=frames))
    view, camera = dataset.views[1], dataset.views[1].camera
    assert (dataset.kind, view.name, view.listed_as) == ("nerfstudio", "b", "images/b.png")
    assert (view.mask, view.depth) == (tmp_path / "masks/m.png", tmp_path / "depth/d.npy")
    assert (camera.fx, camera.fy, camera.cx, camera.cy, camera.lens) == (70, 72, 31, 25, None)
    np.testing.assert_allclose(camera.world_to_camera, pose_of(1), atol=1e-12)


@pytest.mark.parametrize(
    ("document", "frame", "focal"),
    [
        ({"camera_angle_x": math.pi / 2}, {}, (32, 32)),
        ({"camera_angle_y": math.pi / 2}, {}, (24, 24)),
        ({"x_fov": 90, "fl_x": 5, "fl_y": 40}, {}, (32, 40)),
        ({"fl_x": 50, "camera_angle_x": 1}, {}, (50, 50)),
        ({"fl_x": 50, "aabb_scale": 4}, {"fl_x": 60}, (60, 60)),
        ({"fl_x": 50, "camera_model": "OPENCV"}, {"fl_x": 60}, (50, 50)),
        ({"camera_model": "OPENCV"}, {"fl_x": 60, "fl_y": 61, "w": 64, "h": 48}, (60, 61)),
    ],
)
def test_each_dialects_focal_length(tmp_path, document, frame, focal):
    camera = camera_of(tmp_path, document, frame)
    assert (camera.fx, camera.fy, camera.cx, camera.cy) == pytest.approx((*focal, 32, 24))


@pytest.mark.parametrize(
    ("keys", "lens"),
    [
        ({"k1": 0, "k2": 0.0}, None),
        ({"k1": 0.1, "p2": 0.2}, Lens("OPENCV", (0.1, 0, 0, 0.2))),
        ({"distortion_params": [1, 2, 3, 0, 5, 6]}, Lens("FULL_OPENCV", (1, 2, 5, 6, 3, 0, 0, 0))),
        ({"k1": 1, "k4": 4}, Lens("BROWN", (1, 0, 0, 4, 0, 0))),
        ({"camera_model": "FULL_OPENCV", "k1": 1, "k4": 4}, Lens("FULL_OPENCV", (1, 0, 0, 0, 0, 4, 0, 0))),
        ({"camera_model": "OPENCV_FISHEYE", "k3": 3}, Lens("OPENCV_FISHEYE", (0, 0, 3, 0))),
        ({"is_fisheye": True}, Lens("OPENCV_FISHEYE", (0, 0, 0, 0))),
        ({"latlong": True}, Lens("EQUIRECTANGULAR", ())),
    ],
)
def test_lenses(tmp_path, keys, lens):
    assert camera_of(tmp_path, {"fl_x": 50, **keys}).lens == lens


@pytest.mark.parametrize(
    ("document", "frame", "cause"),
    [
        ({}, {}, "no focal length"),
        ({"camera_angle_x": 40}, {}, "in radians"),
        ({"fl_x": -1}, {}, "must be positive"),
        ({"fl_x": 50, "camera_model": "ORTHOPHOTO"}, {}, "ORTHOPHOTO is not supported"),
        ({"fl_x": 50, "w": 1e6, "h": 48}, {}, "outside the limits"),
        ({"fl_x": 50}, {"transform_matrix": np.full((3, 4), np.nan).tolist()}, "pose of a is not"),
        ({"fl_x": 50}, {"transform_matrix": np.zeros((3, 4)).tolist()}, "pose of a is not"),
        ({"fl_x": 50}, {"transform_matrix": pose_of(1).T.tolist()}, "row by row"),
        ({"fl_x": 50, "test_filenames": ["b"]}, {}, "Unknown view"),
    ],
)
def test_bad_files_name_the_cause(tmp_path, document, frame, cause):
    with pytest.raises(InputError, match=cause):
        camera_of(tmp_path, document, frame)


@pytest.mark.parametrize(
    "path",
    [".\\images\\é {}.png", "./IMAGES/É {}.PNG", "images/e\u0301 {}.jpg", "D:\\set\\images\\é {}.png", "images/é {}"],
)
def test_files_as_windows_and_macos_save_them(tmp_path, path):
    clean = described(read_dataset(write_nerfstudio(tmp_path, ["é 0.png", "é 1.png"])))
    file = tmp_path / "transforms.json"
    document = json.loads(file.read_text()) | {"frames": frames_for([path.format(0), path.format(1)])}
    file.write_text(json.dumps(document, indent=1, ensure_ascii=False), encoding="utf-8-sig", newline="\r\n")
    assert [(name.lower(), *rest) for name, *rest in described(read_dataset(tmp_path))] == clean


def test_blender_scores_its_test_views_without_its_training_photos(tmp_path):
    model = write_blender_scene(tmp_path)
    whole = evaluate(model, tmp_path, metrics=["psnr"])
    shutil.rmtree(tmp_path / "train")
    trimmed = evaluate(model, tmp_path, metrics=["psnr"])
    assert trimmed.mean == whole.mean
    assert trimmed.mean["psnr"] > 30


def test_naming_one_split_file_scores_its_views(tmp_path):
    write_blender_scene(tmp_path)
    shutil.copy(tmp_path / "transforms_train.json", tmp_path / "transforms_val.json")
    either = Protocol(split="val-else-test")
    assert select_views(read_dataset(tmp_path), either)[0] == "val"
    assert select_views(read_dataset(tmp_path / "transforms_test.json"), either)[0] == "test"
    assert select_views(read_dataset(tmp_path / "transforms_val.json"), Protocol())[0] == "val"


def test_instant_ngps_training_file_has_no_suffix(tmp_path):
    write_blender_scene(tmp_path)
    (tmp_path / "transforms_train.json").rename(tmp_path / "transforms.json")
    assert [view.split for view in read_dataset(tmp_path).views] == ["train"] * 3 + ["test"] * 4


def test_applied_transform(tmp_path):
    write_nerfstudio(tmp_path, numbered(1), photos=False)
    assert applied_transform(tmp_path)[0].tolist() == np.eye(4).tolist()
    (tmp_path / "colmap/sparse/0").mkdir(parents=True)
    assert (applied_transform(tmp_path)[0] @ [1, 2, 3, 1]).tolist() == [2, 1, -3, 1]
    rows = [[1, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 5]]
    write_nerfstudio(tmp_path, numbered(1), photos=False, applied_transform=rows, applied_scale=0.5)
    matrix, scale = applied_transform(tmp_path / "transforms.json")
    assert ((matrix @ [1, 2, 3, 1]).tolist(), scale) == ([1, 3, 3, 1], 0.5)
