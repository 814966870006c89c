"""The datasets of the dynamic and the SLAM benchmarks, in the layouts that their authors' loaders read."""

import json
import shutil

import numpy as np
import PIL.Image
import pytest
from scipy.spatial.transform import Rotation

import splatscore
from splatscore.formats.datasets.detect import read_dataset
from splatscore.model.errors import InputError
from splatscore.protocol.axes import Protocol
from splatscore.protocol.splits import select_views
from tests.support.datasets import pose_of, write_llff, write_photos
from tests.support.scenes import noisy, textured, write_folder

MASK = np.pad(np.full((48, 20), 255, np.uint8), [(0, 0), (0, 44)])


def scored_names(path):
    return [view.name for view in select_views(read_dataset(path), Protocol())[1]]


def write_json(file, document):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(document))


def write_nerfies(root, names, training, val):
    write_photos(root / "rgb/2x", [f"{name}.png" for name in names])
    write_json(root / "dataset.json", {"ids": names, "train_ids": training, "val_ids": val})
    write_json(root / "metadata.json", {name: {"warp_id": int(name[2:])} for name in names})
    for k, name in enumerate(names):
        pose = {"orientation": pose_of(k)[:3, :3].tolist(), "position": np.linalg.inv(pose_of(k))[:3, 3].tolist()}
        lens = {"focal_length": 140, "principal_point": [64, 48], "image_size": [128, 96]}
        write_json(root / f"camera/{name}.json", pose | lens)


def test_a_dycheck_dataset_gives_its_split_times_masks_and_cameras(tmp_path):
    names = ["0_00000", "1_00000", "1_00007"]
    write_nerfies(tmp_path, names, names[:1], names[1:])
    write_folder(tmp_path / "covisible/2x/val", dict.fromkeys(names[1:], MASK))
    assert read_dataset(tmp_path).views[2].camera.world_to_camera == pytest.approx(pose_of(2))
    renders = {name: noisy(textured(k), k) for k, name in enumerate(names) if k}
    # DyCheck truncates a float render to 8 bits.
    floats = {name: (render + 0.9) / 255 for name, render in renders.items()}
    result = splatscore.evaluate(floats, tmp_path, protocol="dycheck", metrics="mse", no_diagnosis=True)
    assert result.details["times"] == {"1_00000": 0, "1_00007": 7}
    inside = (renders["1_00007"] / 255 - textured(2) / 255)[:, :20]
    assert result.views[1].scores["mse"] == pytest.approx(np.mean(inside**2))


def test_each_of_dychecks_splits_comes_with_its_own_masks(tmp_path):
    names = ["0_0", "0_1", "1_0", "1_1"]
    settings = {"intl": (["0_0", "1_1"], ["0_1", "1_0"]), "mono": (names[:2], names[2:])}
    write_nerfies(tmp_path, names, *settings["intl"])
    for setting, lists in settings.items():
        (tmp_path / f"covisible/4x/val_{setting}").mkdir(parents=True)
        for split, listed in zip(("train", "val"), lists, strict=True):
            write_json(tmp_path / f"splits/{split}_{setting}.json", {"frame_names": listed})
    for path, setting in (tmp_path, "intl"), (tmp_path / "splits/val_mono.json", "mono"):
        masks = [view.mask for view in select_views(read_dataset(path), Protocol())[1]]
        assert masks == [tmp_path / f"covisible/4x/val_{setting}/{name}.png" for name in settings[setting][1]]


@pytest.mark.parametrize(("count", "expected"), [(8, [2]), (9, [2, 6]), (11, [2, 6])])
def test_a_single_hypernerf_video_is_scored_between_its_training_frames(tmp_path, count, expected):
    names = [f"0_{k}" for k in range(count)]
    write_nerfies(tmp_path, names, names, [])
    assert scored_names(tmp_path) == [names[k] for k in expected]


def test_neu3d_is_scored_on_the_frames_of_its_first_video(tmp_path):
    write_llff(tmp_path, 3)
    shutil.rmtree(tmp_path / "images")
    for video in "cam00", "cam01", "cam04":
        (tmp_path / f"{video}.mp4").touch()
    with pytest.raises(InputError, match="Extract the frames into cam00/images"):
        read_dataset(tmp_path)
    write_photos(tmp_path / "cam00/images", ["0000.png", "0001.png"])
    assert [(view.name, view.time) for view in read_dataset(tmp_path).views] == [("cam00/0000", 0), ("cam00/0001", 1)]
    assert scored_names(tmp_path) == ["cam00/0000", "cam00/0001"]


@pytest.mark.slow
def test_splatams_renders_are_scored_against_replica_where_it_has_depth(tmp_path):
    write_photos(tmp_path / "room0/results", [f"frame{k:06d}.jpg" for k in range(11)], (120, 68))
    depth = np.pad(np.full((68, 90), 9000, np.uint16), [(0, 0), (30, 0)])
    np.savetxt(tmp_path / "room0/traj.txt", [np.linalg.inv(pose_of(k)).ravel() for k in range(11)])
    renders, expected = {}, []
    for k in 0, 4, 9:
        PIL.Image.fromarray(depth).save(tmp_path / f"room0/results/depth{k:06d}.png")
        truth = np.array(PIL.Image.open(tmp_path / f"room0/results/frame{k:06d}.jpg"))
        renders[f"gs_{k:04d}"] = render = noisy(truth, k)
        error = (render / 255 - truth / 255) * (depth > 0)[..., None]
        expected.append(np.mean(-10 * np.log10(np.mean(error**2, axis=(0, 1)))))
    folder = write_folder(tmp_path / "rendered_rgb", renders)
    result = splatscore.evaluate(folder, tmp_path / "room0", protocol="splatam", metrics="psnr")
    assert [view.scores["psnr"] for view in result.views] == pytest.approx(expected, abs=1e-4)
    assert result.held_out is False
    assert read_dataset(tmp_path / "room0").views[3].camera.world_to_camera == pytest.approx(pose_of(3))


def write_tum(root, times):
    write_photos(root / "rgb", [f"{time:.3f}.png" for time in times], (640, 480))
    poses = [np.linalg.inv(pose_of(k)) for k in range(len(times))]
    rows = {
        "rgb": [f"{time:.3f} rgb/{time:.3f}.png" for time in times],
        "depth": [f"{time + 0.004:.3f} depth/{time + 0.004:.3f}.png" for time in times if time != 11],
        "groundtruth": [
            " ".join(map(str, [time, *pose[:3, 3], *Rotation.from_matrix(pose[:3, :3]).as_quat()]))
            for time, pose in zip(times, poses, strict=True)
        ],
    }
    for name, lines in rows.items():
        (root / f"{name}.txt").write_text("\n".join(["# a comment", *lines]))
    return root


@pytest.mark.slow
def test_tum_keeps_the_frames_that_the_slam_systems_keep_and_monogs_undistorts_them(tmp_path):
    cv2 = pytest.importorskip("cv2")
    # The second frame follows the first too soon, and the fourth has no depth map.
    root = write_tum(tmp_path / "rgbd_dataset_freiburg1_desk", [10, 10.02, 10.04, 11, 12])
    views = read_dataset(root).views
    assert [(view.name, view.depth.stem) for view in views] == [
        ("10.000", "10.004"),
        ("10.040", "10.044"),
        ("12.000", "12.004"),
    ]
    assert views[2].camera.world_to_camera == pytest.approx(pose_of(4))
    matrix = np.array([[517.306408, 0, 318.643040], [0, 516.469215, 255.313989], [0, 0, 1]])
    terms = np.array([0.262383, -0.953104, -0.005358, 0.002628, 1.163314])
    render = cv2.undistort(textured(0, 480, 640), matrix, terms)
    result = splatscore.evaluate({"10.000": render}, root, protocol="monogs", metrics="mae", no_diagnosis=True)
    assert result.mean["mae"] < 0.01 / 255
    with pytest.raises(InputError, match="Put freiburg1"):
        read_dataset(root.rename(tmp_path / "desk"))
