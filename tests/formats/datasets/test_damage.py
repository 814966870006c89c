"""A damaged camera file gives sound cameras or an `InputError` that names it, and nothing else."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from splatscore.formats.datasets.detect import read_dataset
from splatscore.model.errors import InputError
from tests.support import datasets

NAMES = datasets.numbered(2)
WRITERS = {
    **{
        f"sparse/0/{stem}{suffix}": lambda root, write=write: write(root, NAMES)
        for stem in ("cameras", "images", "points3D")
        for suffix, write in ((".bin", datasets.write_colmap_binary), (".txt", datasets.write_colmap_text))
    },
    "transforms.json": lambda root: datasets.write_nerfstudio(root, NAMES, k1=0.1, test_filenames=["images/001.png"]),
    "poses_bounds.npy": lambda root: datasets.write_llff(root, 2),
    "cameras.npz": lambda root: datasets.write_dtu(root, 2),
    "cameras.json": lambda root: (
        datasets.write_photos(root / "images", NAMES),
        datasets.write_inria_cameras(root, NAMES),
    ),
}


def assert_sound_or_refused(root):
    try:
        dataset = read_dataset(root)
        assert not dataset.points or dataset.points().shape[1] == 3
    except InputError as error:
        assert str(root) in str(error)
        return
    assert dataset.views
    for camera in (view.camera for view in dataset.views):
        assert min(camera.width, camera.height, camera.fx, camera.fy) > 0
        assert np.isfinite([camera.fx, camera.fy, camera.cx, camera.cy, *camera.world_to_camera.ravel()]).all()


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.slow
def test_damaged_bytes(tmp_path, name):
    WRITERS[name](tmp_path)
    whole = (tmp_path / name).read_bytes()
    pieces = st.binary(max_size=8) | st.sampled_from([b"\xff" * 8, bytes(8), b"nan", b"1e999", b"-", b"\n"])

    @given(st.integers(0, len(whole) - 1), pieces, st.sampled_from(["overwrite", "insert", "cut"]))
    def check(at, piece, how):
        rest = {"overwrite": whole[at + len(piece) :], "insert": whole[at:], "cut": b""}[how]
        (tmp_path / name).write_bytes(whole[:at] + piece + rest)
        assert_sound_or_refused(tmp_path)

    check()


@pytest.mark.parametrize("name", ["sparse/0/cameras.bin", "sparse/0/images.bin", "sparse/0/points3D.bin"])
@pytest.mark.slow
def test_every_truncation_of_a_binary_file_is_refused(tmp_path, name):
    WRITERS[name](tmp_path)
    whole = (tmp_path / name).read_bytes()
    for length in range(len(whole)):
        (tmp_path / name).write_bytes(whole[:length])
        with pytest.raises(InputError, match=name.rpartition("/")[2]):
            read_dataset(tmp_path).points()


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", ["transforms.json", "cameras.json"])
def test_any_value_under_any_key(tmp_path, name):
    WRITERS[name](tmp_path)
    text = (tmp_path / name).read_text()
    for value in None, True, 0, -1, 1e308, float("nan"), "", "x", [], [[1]], {}:
        for level in range(2):
            for key in list(_levels(json.loads(text))[level]):
                document = json.loads(text)
                _levels(document)[level][key] = value
                (tmp_path / name).write_text(json.dumps(document))
                assert_sound_or_refused(tmp_path)


def _levels(document):
    return (document, document["frames"][0]) if isinstance(document, dict) else document


@given(st.lists(st.text("abAé.-#1", min_size=1, max_size=6), min_size=1, max_size=4))
@pytest.mark.slow
def test_text_and_binary_models_agree(tmp_path_factory, stems):
    names = [f"{stem} #{index}.png" for index, stem in enumerate(stems)]
    text = datasets.write_colmap_text(tmp_path_factory.mktemp("text"), names, photos=None)
    binary = datasets.write_colmap_binary(tmp_path_factory.mktemp("binary"), names)
    for name, first, second in zip(names, read_dataset(text).views, read_dataset(binary).views, strict=True):
        assert first.listed_as == second.listed_as == name
        np.testing.assert_array_equal(first.camera.world_to_camera, second.camera.world_to_camera)
