"""LLFF, DTU and Inria's cameras, and every real dataset."""

import json

import numpy as np
import pytest

from splatscore.formats.datasets.detect import read_dataset
from splatscore.model.errors import InputError
from splatscore.protocol.axes import Protocol
from splatscore.protocol.splits import select_views
from tests.support.datasets import numbered, pose_of, write_dtu, write_inria_cameras, write_llff, write_photos


@pytest.mark.parametrize(
    ("path", "kind", "views", "missing"),
    [
        ("checkpoints/lego-gsplat", "blender", 12, 0),
        ("datasets/can-llff-colmap", "colmap", 71, 0),
        ("datasets/can-llff-colmap/poses_bounds.npy", "llff", 71, 0),
        ("datasets/fox-instant-ngp", "instant-ngp", 5, 0),
        ("datasets/lego-colmap", "colmap", 97, 89),
        ("datasets/nerfstudio-lego-test", "blender", 2, 0),
        ("datasets/toy-nerfstudio", "nerfstudio", 111, 111),
        ("runs/kitchen-corgs/kitchen_7", "cameras", 42, 42),
        ("runs/chair-3dgs/cameras.json", "cameras", 100, 100),
        ("metrics/bicycle-mip-splatting/cameras.json", "cameras", 194, 194),
    ],
)
def test_real_datasets_load_and_name_their_missing_photos(data, path, kind, views, missing):
    dataset = read_dataset(data / path)
    named = [name for finding in dataset.findings for name in finding.evidence["images"]]
    present = [view for view in dataset.views if view.picture.path.is_file()]
    assert (dataset.kind, len(dataset.views), len(named), len(present)) == (kind, views, missing, views - missing)
    for view in present[:2]:
        assert view.picture.read().shape[:2] == (view.camera.height, view.camera.width)


def test_real_llff_poses_equal_the_colmap_models(data):
    folder = data / "datasets/can-llff-colmap"
    colmap = {view.name: view.camera for view in read_dataset(folder).views}
    for view in read_dataset(folder / "poses_bounds.npy").views:
        np.testing.assert_allclose(view.camera.world_to_camera, colmap[view.name].world_to_camera, atol=1e-9)


def test_real_nerfstudio_points_lie_before_its_cameras(data):
    dataset = read_dataset(data / "datasets/toy-nerfstudio")
    centre = np.append(np.median(dataset.points(), axis=0), 1)
    assert all((view.camera.world_to_camera @ centre)[2] > 0 for view in dataset.views)


def test_real_inria_cameras_hold_out_the_views_that_the_run_scored(data):
    run = data / "runs/kitchen-corgs/kitchen_7"
    (scored,) = json.loads((run / "per_view.json").read_text()).values()
    assert len(select_views(read_dataset(run), Protocol())[1]) == len(scored["PSNR"]) == 35


def test_llff(tmp_path):
    view = read_dataset(write_llff(tmp_path, 3)).views[2]
    assert (view.name, view.camera.width, view.camera.height, view.camera.fy) == ("002", 64, 48, 70)
    np.testing.assert_allclose(view.camera.world_to_camera, pose_of(2), atol=1e-12)


@pytest.mark.parametrize("write", [write_llff, write_dtu])
def test_cameras_without_names_need_as_many_photos(tmp_path, write):
    write(tmp_path, 3)
    next(tmp_path.glob("image*/001.png")).unlink()
    with pytest.raises(InputError, match=r"3 cameras, and .* has 2 photos"):
        read_dataset(tmp_path)


@pytest.mark.parametrize("factor", [1, -2.5])
def test_dtu_cameras_project_as_their_matrices_do(tmp_path, factor):
    write_dtu(tmp_path, 11, factor)
    write_photos(tmp_path / "mask", [f"{index:06d}.png" for index in range(11)])
    view, stored = read_dataset(tmp_path).views[10], np.load(tmp_path / "cameras.npz")
    point, camera = np.array([0.2, -0.3, 0.4, 1]), view.camera
    u, v, w, _ = stored["world_mat_10"] @ stored["scale_mat_10"] @ point
    x, y, z, _ = camera.world_to_camera @ point
    assert (camera.fx * x / z + camera.cx, camera.fy * y / z + camera.cy) == pytest.approx((u / w + 0.5, v / w + 0.5))
    np.testing.assert_allclose(camera.world_to_camera[:3, :3], pose_of(10)[:3, :3], atol=1e-12)
    assert z > 0
    assert view.mask.name == "000010.png"


def test_arrays_never_unpickle_or_inflate(tmp_path):
    np.save(tmp_path / "poses_bounds.npy", np.full((1, 17), print, object), allow_pickle=True)
    with pytest.raises(InputError, match="LLFF's poses"):
        read_dataset(tmp_path)
    np.savez_compressed(tmp_path / "cameras.npz", world_mat_0=np.zeros(1 << 20))
    with pytest.raises(InputError, match="far larger"):
        read_dataset(tmp_path / "cameras.npz")


@pytest.mark.parametrize(
    ("names", "splits"),
    [
        (["a", "i", "b", "c"], ["test", "test", "train", "train"]),
        (["r_0", "r_9", "r_10", "r_0"], ["test", "test", "test", "train"]),
        (numbered(3, ".JPG"), [None] * 3),
    ],
)
def test_inria_cameras(tmp_path, names, splits):
    views = read_dataset(write_inria_cameras(tmp_path, names)).views
    assert [view.split for view in views] == splits
    np.testing.assert_allclose(views[2].camera.world_to_camera, pose_of(2), atol=1e-12)
