import shutil
import struct
import unicodedata

import numpy as np
import pytest

from splatscore.formats.datasets.colmap_files import MODELS
from splatscore.formats.datasets.detect import read_dataset
from splatscore.model.errors import InputError
from splatscore.protocol import lenses
from tests.support.datasets import (
    described,
    numbered,
    pose_of,
    write_colmap_binary,
    write_colmap_text,
    write_nerfstudio,
    write_photos,
)


@pytest.fixture(scope="module")
def pycolmap():
    return pytest.importorskip("pycolmap")


def assert_same_model(dataset, theirs):
    assert {view.number for view in dataset.views} == set(theirs.reg_image_ids())
    for view in dataset.views:
        image, camera = theirs.images[view.number], view.camera
        assert view.listed_as == image.name
        np.testing.assert_allclose(camera.world_to_camera[:3], image.cam_from_world().matrix(), atol=1e-12)
        assert (camera.width, camera.height) == (image.camera.width, image.camera.height)
        matrix = [[camera.fx, 0, camera.cx], [0, camera.fy, camera.cy], [0, 0, 1]]
        np.testing.assert_array_equal(matrix, image.camera.calibration_matrix())
        extra = [image.camera.params[index] for index in image.camera.extra_params_idxs()]
        assert list(camera.lens.coefficients if camera.lens else []) == extra
    assert sorted(dataset.points().tolist()) == sorted(point.xyz.tolist() for point in theirs.points3D.values())


@pytest.mark.parametrize("model", ["can-llff-colmap/sparse/0", "lego-colmap/sparse/0", "lego-colmap/sparse/0_text"])
def test_real_models_equal_pycolmaps(data, pycolmap, model):
    path = data / "datasets" / model
    assert_same_model(read_dataset(path), pycolmap.Reconstruction(path))


@pytest.mark.parametrize("form", ["binary", "text"])
def test_rigs_give_each_images_whole_pose(tmp_path, pycolmap, form):
    pycolmap.set_random_seed(0)
    options = pycolmap.SyntheticDatasetOptions(num_rigs=2, num_cameras_per_rig=3, num_frames_per_rig=2, num_points3D=9)
    theirs = pycolmap.synthesize_dataset(options)
    getattr(theirs, f"write_{form}")(tmp_path)
    assert list(tmp_path.glob("rigs.*"))
    assert_same_model(read_dataset(tmp_path), theirs)


@pytest.mark.parametrize("form", ["binary", "text"])
@pytest.mark.parametrize("model", MODELS[:-1])
def test_every_model_projects_as_pycolmaps_does(tmp_path, pycolmap, model, form):
    random = np.random.default_rng(0)
    theirs = pycolmap.Camera.create_from_model_name(7, model, 70.0, 64, 48)
    parameters = theirs.params + random.uniform(0.005, 0.04, len(theirs.params))
    theirs.params = parameters
    write_colmap_text(tmp_path, ["a.png"], camera=f"{model} 64 48 {' '.join(map(str, parameters))}", photos=None)
    if form == "binary":
        pycolmap.Reconstruction(tmp_path / "sparse/0").write_binary(tmp_path / "sparse/0")
        (tmp_path / "sparse/0/cameras.txt").write_text("The binary files outrank this one.")
    camera = read_dataset(tmp_path).views[0].camera
    rays = np.vstack([[0, 0], random.uniform(-0.8, 0.8, (50, 2))])
    bent = lenses.distort(rays, lenses.terms_of(camera.lens)) if camera.lens else rays
    expected = theirs.img_from_cam(np.column_stack([rays, np.ones(len(rays))]))
    np.testing.assert_allclose(bent * [camera.fx, camera.fy] + [camera.cx, camera.cy], expected, atol=1e-9)


def test_a_panorama_loads(tmp_path):
    write_colmap_text(tmp_path, ["a.png"], camera="EQUIRECTANGULAR 64 32 64 32", photos=(64, 32))
    camera = read_dataset(tmp_path).views[0].camera
    assert (camera.lens.model, camera.cx, camera.fx) == ("EQUIRECTANGULAR", 32, pytest.approx(32 / np.pi))


def test_text_model(tmp_path):
    dataset = read_dataset(write_colmap_text(tmp_path, ["b.png", "left cam/é 1.jpg", "a.png"], ids=[9, 2, 5]))
    assert [(view.name, view.number) for view in dataset.views] == [("b", 9), ("left cam/é 1", 2), ("a", 5)]
    np.testing.assert_allclose(dataset.views[2].camera.world_to_camera, pose_of(2), atol=1e-12)
    assert dataset.points().tolist() == [[0.5, -1, 2], [3, 4, 5]]
    assert not dataset.findings


EDITS = {
    "bom": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "backslashes": lambda text: text.replace("cam/", "cam\\"),
    "case": lambda text: text.replace("cam/", "CAM/").replace(".png", ".PNG"),
    "extension": lambda text: text.replace(".png", ".jpg"),
    "decomposed": lambda text: unicodedata.normalize("NFD", text),
    "tabs": lambda text: text.replace(" ", "\t"),
    "no-blank-lines": lambda text: text.replace("\n\n", "\n"),
    "more-blank-lines": lambda text: text.replace("-1\n", "-1 \n\n\n"),
    "no-last-newline": str.rstrip,
}


@pytest.mark.parametrize("edit", EDITS)
def test_text_as_people_save_it(tmp_path, edit):
    write_colmap_text(tmp_path, ["cam/é.png", "cam/b.png", "cam/c.png", "d.png"])
    clean = described(read_dataset(tmp_path))
    for file in (tmp_path / "sparse/0").iterdir():
        file.write_bytes(EDITS[edit](file.read_text(encoding="utf-8")).encode())
    dataset = read_dataset(tmp_path)
    assert [(name.lower(), *rest) for name, *rest in described(dataset)] == clean
    assert len(dataset.points()) == 2


@pytest.mark.parametrize("prefix", ["images/", "C:\\scans\\can\\images\\", "/gone/can/images/"])
def test_names_that_start_above_the_photos(tmp_path, prefix):
    clean = described(read_dataset(write_colmap_text(tmp_path, numbered(2))))
    write_colmap_text(tmp_path, [prefix + name for name in numbered(2)], photos=None)
    assert described(read_dataset(tmp_path)) == clean


@pytest.mark.parametrize("place", ["sparse/0", "sparse", "sparse/1", "colmap/sparse/0", "."])
def test_a_dataset_is_named_by_its_folder_model_or_file(tmp_path, place, monkeypatch):
    expected = described(read_dataset(write_colmap_text(tmp_path / "plain", numbered(2))))
    root = write_colmap_text(tmp_path / "other", numbered(2), place=place)
    monkeypatch.chdir(root / place)
    for path in root, root / place, root / place / "images.txt", ".":
        assert described(read_dataset(path)) == expected


def test_a_linked_model_keeps_its_datasets_photos(tmp_path):
    write_colmap_text(tmp_path / "models", ["a.png"], photos=None, place="v2/0")
    write_photos(tmp_path / "scene/images", ["a.png"])
    (tmp_path / "scene/sparse").symlink_to(tmp_path / "models/v2")
    assert read_dataset(tmp_path / "scene").views[0].picture.path == tmp_path / "scene/images/a.png"


def test_points_with_long_tracks(tmp_path):
    records = [
        struct.pack("<Q3d11xQ", k, k, 2, 3, track) + bytes(8 * track) for k, track in enumerate([70_000, 0, 300])
    ]
    (write_colmap_binary(tmp_path, ["a.png"]) / "sparse/0/points3D.bin").write_bytes(
        struct.pack("<Q", 3) + b"".join(records)
    )
    assert read_dataset(tmp_path).points().tolist() == [[0, 2, 3], [1, 2, 3], [2, 2, 3]]


def test_colmap_outranks_transforms_and_says_so(tmp_path):
    write_nerfstudio(write_colmap_text(tmp_path, numbered(2)), numbered(2))
    dataset = read_dataset(tmp_path)
    assert (dataset.kind, [finding.code for finding in dataset.findings]) == ("colmap", ["two-camera-files"])
    assert read_dataset(tmp_path / "transforms.json").kind == "nerfstudio"


def test_masks_are_found_under_either_name(tmp_path):
    write_colmap_text(tmp_path, ["a.jpg", "b.jpg", "c.jpg"])
    write_photos(tmp_path / "masks", ["a.jpg.png", "b.png"])
    assert [view.mask and view.mask.name for view in read_dataset(tmp_path).views] == ["a.jpg.png", "b.png", None]


def test_missing_photos_are_named(tmp_path):
    write_colmap_text(tmp_path, ["r_10.png", "r_1.png", "r_2.png"], photos=None)
    write_photos(tmp_path / "images", ["r_1.png"])
    dataset = read_dataset(tmp_path)
    assert dataset.findings[0].evidence == {"images": ["r_2.png", "r_10.png"]}
    assert dataset.views[1].picture.read().shape == (48, 64, 3)
    with pytest.raises(InputError, match=r"r_10\.png: no such file\. 2 of the 3 photos"):
        dataset.views[0].picture.read()


def test_two_candidates_are_both_named(tmp_path):
    write_colmap_text(tmp_path, ["a.tif"], photos=None)
    write_photos(tmp_path / "images", ["a.png", "a.JPG"])
    with pytest.raises(InputError, match=r"a\.JPG and .*a\.png could each be"):
        read_dataset(tmp_path).views[0].picture.read()


@pytest.mark.parametrize(("size", "cause"), [((48, 64), "turned by 90°"), ((64, 36), "belongs to other cameras")])
def test_a_photo_of_another_shape_is_refused(tmp_path, size, cause):
    view = read_dataset(write_colmap_text(tmp_path, ["a.png"], photos=size)).views[0]
    with pytest.raises(InputError, match=rf"a\.png: the photo is {size[0]}×{size[1]}.*64×48.*{cause}"):
        view.picture.read()


@pytest.mark.parametrize(
    ("file", "old", "new", "cause"),
    [
        ("cameras.txt", "PINHOLE", "PINHOL", "line 2: the camera model PINHOL"),
        ("cameras.txt", " 25", "", "takes 4 parameters, not 3"),
        ("cameras.txt", " 70 ", " nan ", "must be positive"),
        ("cameras.txt", " 70 ", " 70,5 ", "line 2: expected CAMERA_ID"),
        ("cameras.txt", "64 48", "640000 48", "outside the limits"),
        ("cameras.txt", "7 PIN", "8 PIN", "has camera 7, which cameras.txt lacks"),
        ("images.txt", " 7 001.png", "", "line 4: expected IMAGE_ID"),
    ],
)
def test_bad_text_names_the_cause(tmp_path, file, old, new, cause):
    path = write_colmap_text(tmp_path, numbered(2), photos=None) / "sparse/0" / file
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=cause):
        read_dataset(tmp_path)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda data: struct.pack("<Q", 1 << 60) + data[8:], "the header promises"),
        (lambda data: data[:-3], "ends in the middle"),
        (lambda data: data[:12] + bytes(32) + data[44:], "pose of 000.png"),
        (lambda data: bytes(8), "lists no views"),
    ],
)
def test_bad_binary_names_the_cause(tmp_path, edit, cause):
    path = write_colmap_binary(tmp_path, numbered(2)) / "sparse/0/images.bin"
    path.write_bytes(edit(path.read_bytes()))
    with pytest.raises(InputError, match=cause):
        read_dataset(tmp_path)


def test_too_many_views_are_refused_from_the_header(tmp_path):
    with (write_colmap_binary(tmp_path, numbered(1)) / "sparse/0/images.bin").open("r+b") as file:
        file.write(struct.pack("<Q", 1_000_001))
        file.truncate(80_000_000)
    with pytest.raises(InputError, match="past the limit of 1,000,000"):
        read_dataset(tmp_path)


def test_half_a_model_is_not_taken_for_a_folder_of_images(tmp_path):
    write_colmap_text(tmp_path, numbered(1))
    shutil.move(tmp_path / "sparse/0/images.txt", tmp_path / "sparse/0/images.bak")
    with pytest.raises(InputError, match="no whole COLMAP model"):
        read_dataset(tmp_path)
