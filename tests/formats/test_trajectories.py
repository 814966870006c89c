import json

import numpy as np
import pytest

import splatscore
from splatscore.formats.trajectories import read_trajectory
from splatscore.model.errors import InputError
from tests.support.poses import OPENGL, random_path, tum_rows, with_noise, write_colmap, write_transforms

POSES = random_path(12)
NAMES = [f"frame_{index}.png" for index in range(12)]
TUM = tum_rows(POSES, 1.3e9 + np.arange(12) / 4)


def table(rows, separator=" ", header=""):
    return header + "".join(separator.join(map(repr, row)) + "\n" for row in np.asarray(rows).tolist())


TABLES = {
    "TUM": table(TUM, header="# timestamp tx ty tz qx qy qz qw\n"),
    "KITTI": table(POSES[:, :3].reshape(-1, 12)),
    "Replica": table(POSES.reshape(-1, 16)),
    "stacked matrices": table(POSES.reshape(-1, 4)),
    "numbered KITTI": table(np.column_stack([np.arange(12), POSES[:, :3].reshape(-1, 12)])),
    "saved on Windows": "\ufeff" + table(TUM, "\t").replace("\n", "\r\n") + "\r\n",
    "CSV with w first": table(TUM[:, [0, 1, 2, 3, 7, 4, 5, 6]], ", ", "time,x,y,z,qw,qx,qy,qz\n"),
    "decimal commas": table(TUM, ";").replace(".", ","),
    "EuRoC": table(
        np.column_stack([TUM[:, 0] * 1e9, TUM[:, [1, 2, 3, 7, 4, 5, 6]], np.zeros((12, 3))]),
        ",",
        "#timestamp, p_RS_R_x [m], p_RS_R_y [m], p_RS_R_z [m], q_RS_w [], q_RS_x [], q_RS_y [], q_RS_z [], "
        "v_RS_R_x [m s^-1], v_RS_R_y [m s^-1], v_RS_R_z [m s^-1]\n",
    ),
}


@pytest.mark.parametrize("form", TABLES)
def test_text_files_give_the_same_poses(tmp_path, form):
    (tmp_path / "poses.txt").write_bytes(TABLES[form].encode())
    trajectory = read_trajectory(tmp_path / "poses.txt", "")
    assert trajectory.poses == pytest.approx(POSES)
    assert form not in {"TUM", "EuRoC"} or trajectory.times == pytest.approx(TUM[:, 0], abs=1e-5)


def inria_run(folder, poses):
    entries = [
        {"img_name": name, "rotation": pose[:3, :3].tolist(), "position": pose[:3, 3].tolist()}
        | {"width": 64, "height": 48, "fx": 50, "fy": 50}
        for name, pose in zip(NAMES, poses, strict=True)
    ]
    (folder / "cameras.json").write_text(json.dumps(entries))
    (folder / "cfg_args").write_text("Namespace(source_path='gone', eval=False)")
    return folder


def instantsplat_run(folder):
    for iteration, poses in (900, with_noise(POSES)), (1000, POSES):
        (folder / f"pose/ours_{iteration}").mkdir(parents=True)
        np.save(folder / f"pose/ours_{iteration}/pose_optimized.npy", np.linalg.inv(poses))
    return inria_run(folder, with_noise(POSES))


def nerfstudio_export(folder):
    entries = [
        {"file_path": f"/data/images/{name}", "transform": (pose @ OPENGL)[:3].tolist()}
        for name, pose in zip(NAMES, POSES, strict=True)
    ]
    (folder / "transforms_train.json").write_text(json.dumps(entries))
    return folder / "transforms_train.json"


NAMED = {
    "COLMAP": lambda folder: write_colmap(folder / "sparse/0", POSES, NAMES),
    "COLMAP's images file": lambda folder: write_colmap(folder / "sparse/0", POSES, NAMES) / "images.txt",
    "transforms.json": lambda folder: write_transforms(folder / "transforms.json", POSES, NAMES),
    "cameras.json": lambda folder: inria_run(folder, POSES) / "cameras.json",
    "Inria's run": lambda folder: inria_run(folder, POSES),
    "InstantSplat's run": instantsplat_run,
    "ns-export cameras": nerfstudio_export,
}


@pytest.mark.parametrize("form", NAMED)
def test_named_cameras_pair_by_name(tmp_path, form):
    truth = dict(reversed(list(zip(NAMES, POSES, strict=True))[1:]))
    result = splatscore.poses(NAMED[form](tmp_path), truth, align="none")
    assert (result.pairs, result.decisions["pairing"].value) == (11, "name")
    assert max(result.mean[score] for score in ("ate", "rpe_translation", "rpe_rotation")) < 1e-9


@pytest.mark.parametrize("split", ["train", "test"])
def test_names_that_two_splits_share_pair_with_the_split_that_fits(tmp_path, split):
    paths = {"train": POSES, "test": random_path(12, seed=4)}
    for name, poses in paths.items():
        write_transforms(tmp_path / f"transforms_{name}.json", poses, [f"./{name}/r_{k}" for k in range(12)])
    assert splatscore.poses({f"r_{k}": pose for k, pose in enumerate(paths[split])}, tmp_path).mean["ate"] < 1e-9
    assert splatscore.poses(tmp_path, tmp_path).pairs == 24
    assert splatscore.poses(paths[split], tmp_path / f"transforms_{split}.json").mean["ate"] < 1e-9


def test_images_named_by_time_pair_with_a_tum_file():
    named = {f"{row[0]:.6f}.png": pose for row, pose in zip(TUM[::2], POSES[::2], strict=True)}
    assert splatscore.poses(named, TUM).mean["ate"] < 1e-9


def test_a_colmap_model_equals_the_llff_file_made_from_it(data):
    folder = data / "datasets/can-llff-colmap"
    result = splatscore.poses(folder / "poses_bounds.npy", folder, align="none")
    assert result.pairs == 71 and result.mean["ate"] < 1e-6 and result.mean["rpe_rotation"] < 1e-6


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no rows of numbers"),
        ("1 2 3 4 5\n", r"shape \(1, 5\)"),
        ("n/a" + table(TUM)[12:], "cannot be read"),
        (table(TUM) + "1 2 3\n", "cannot be read"),
        (table(TUM * [1, 1, 1, 1, 2, 2, 2, 2]), "pose 1 has no unit quaternion"),
        (table(POSES.transpose(0, 2, 1).reshape(-1, 16)), "does not end in 0 0 0 1"),
        (table((POSES * [1, 1, -1, 1]).reshape(-1, 16)), "mirrored"),
        (table((POSES * [1, 1, 2, 1]).reshape(-1, 16)), "not a rotation"),
    ],
    ids=range(8),
)
def test_a_bad_file_gets_its_name_and_the_cause(tmp_path, text, cause):
    (tmp_path / "bad.txt").write_text(text)
    with pytest.raises(InputError, match=f"bad.txt: .*{cause}"):
        read_trajectory(tmp_path / "bad.txt", "")


BY_NAME = dict(zip(NAMES, POSES.tolist(), strict=True))
FRAMES = {
    "frames": [{"file_path": name, "transform_matrix": (pose @ OPENGL).tolist()} for name, pose in BY_NAME.items()]
}


@pytest.mark.parametrize("document", [BY_NAME, FRAMES, {"poses": POSES.tolist()}], ids=["names", "frames", "one key"])
def test_poses_need_no_intrinsics(tmp_path, document):
    (tmp_path / "estimate.json").write_text(json.dumps(document))
    for source in document, tmp_path / "estimate.json":
        trajectory = read_trajectory(source, "")
        assert trajectory.poses == pytest.approx(POSES)
        assert trajectory.names == (None if "poses" in document else [name.removesuffix(".png") for name in NAMES])


def test_an_archive_gives_poses_by_name(tmp_path):
    np.savez(tmp_path / "estimate.npz", **BY_NAME)
    assert read_trajectory(tmp_path / "estimate.npz", "").poses == pytest.approx(POSES)


def test_llff_poses_need_no_images(data, tmp_path):
    file = data / "datasets/can-llff-colmap/poses_bounds.npy"
    (tmp_path / file.name).write_bytes(file.read_bytes())
    assert read_trajectory(tmp_path / file.name, "").poses == pytest.approx(read_trajectory(file, "").poses)


def test_a_spreadsheet_error_is_not_a_comment(tmp_path):
    rows = table(TUM, ",").splitlines()
    rows[3] = "#VALUE!," + rows[3].partition(",")[2]
    (tmp_path / "poses.csv").write_text("\n".join(rows))
    with pytest.raises(InputError, match="VALUE!"):
        read_trajectory(tmp_path / "poses.csv", "")
