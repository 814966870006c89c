"""Published checkpoints, and PlayCanvas's own converter as a second decoder."""

import json
import shutil
import subprocess
import zipfile

import numpy as np
import pytest
from scipy.spatial import KDTree

import splatscore
from splatscore import InputError, read_splats
from splatscore.formats.splats.detect import is_checkpoint
from tests.support.checkpoints import ENCODERS, assert_same_splats
from tests.support.scenes import random_splats

pytestmark = pytest.mark.slow

COUNTS_AND_DEGREES = {
    "biker/biker.compressed.ply": (152_746, 0),
    "biker/biker.spz": (152_746, 0),
    "leica/leica-sofort-top8192.ply": (8192, 3),
    "leica/leica-sofort-top8192.sog": (8192, 3),
    "leica/leica-sofort-top8192.spz": (8192, 3),
    "logo-sog-v1/meta.json": (307_128, 0),
    "playbot-sog/0_0/meta.json": (500_000, 2),
    "playbot-sog/5_0/meta.json": (3000, 2),
    "small-inria/model.splat": (22_764, 0),
    "small-inria/point_cloud/iteration_7000/point_cloud.ply": (9080, 3),
    "tiny-format-samples/khr_conformance_matrix.glb": (15, 3),
    **{f"tiny-format-samples/minimal{end}": (4, 0) for end in ("-raw.spz", "-v2.spz", "-v3.spz", "-v4.spz", ".splat")},
}
REFUSED = {"tiny-format-samples/minimal.ksplat": "KSplat", "tiny-format-samples/cesium-spz-basic.glb": "SPZ-compressed"}


@pytest.fixture
def convert(tmp_path):
    if not (program := shutil.which("splat-transform")):
        pytest.skip("needs splat-transform: npm install -g @playcanvas/splat-transform@3.13.1")

    if (
        "v2."
        in subprocess.run([program, "--version"], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True).stdout
    ):
        pytest.skip("needs splat-transform 3, since 2 turns SPZ files over as it reads them")

    def run(source, name="converted.ply"):
        subprocess.run([program, "--quiet", "--gpu", "cpu", source, tmp_path / name], check=True, capture_output=True)
        return tmp_path / name

    return run


def known_difference(name):
    """It takes a .splat rotation's byte as b / 127.5 - 1, where the format's author has b / 128 - 1."""
    return {"quats": 1 / 128} if name.endswith(".splat") else {}


def test_every_file_is_read_or_refused_by_name(data):
    root = data / "splats"
    found = {path.relative_to(root).as_posix() for path in root.rglob("*") if path.is_file() and is_checkpoint(path)}
    assert found == COUNTS_AND_DEGREES.keys() | REFUSED.keys()
    for name, expected in COUNTS_AND_DEGREES.items():
        model = read_splats(root / name)
        assert (len(model), model.sh_degree, model.dropped) == (*expected, 0), name
    for name, kind in REFUSED.items():
        with pytest.raises(InputError, match=kind):
            read_splats(root / name)


def test_real_sog_matches_the_ply_that_it_came_from(data):
    ply, sog = (read_splats(data / f"splats/leica/leica-sofort-top8192.{kind}") for kind in ("ply", "sog"))
    distances, nearest = KDTree(ply.means).query(sog.means)
    assert distances.max() < 1e-4 * np.ptp(ply.means, axis=0).max()
    assert np.median(np.abs(sog.sh - ply.sh[nearest])) < 0.1 * np.abs(ply.sh).mean()
    assert np.median(np.abs((sog.quats * ply.quats[nearest]).sum(axis=1))) > 0.9999


def test_spz_of_either_convention_is_laid_on_its_original(data):
    result = splatscore.evaluate(
        data / "splats/biker/biker.spz", data / "splats/biker/biker.compressed.ply", metrics="psnr"
    )
    assert result.decisions["half_turn"].source == "measured"
    assert result.mean["psnr"] > 50


def test_folder_of_renders_with_a_meta_json_is_not_a_checkpoint(tmp_path):
    (tmp_path / "meta.json").write_text('{"method": "ours"}')
    assert not is_checkpoint(tmp_path)
    with pytest.raises(InputError, match="not a splat model"):
        read_splats(tmp_path)


@pytest.mark.parametrize("name", [name for name in COUNTS_AND_DEGREES if not name.endswith(".glb")])
def test_real_files_decode_as_splat_transform_decodes_them(data, convert, name):
    path = data / "splats" / name
    assert_same_splats(read_splats(path), read_splats(convert(path)), **known_difference(name))


@pytest.mark.parametrize(
    "name", ["model.compressed.ply", "model.splat", "v2.spz", "v3.spz", "v4.spz", "v1.sog", "v2.sog"]
)
def test_degree_3_files_decode_as_splat_transform_decodes_them(convert, read, tmp_path, name):
    ours = read(name, ENCODERS[name](random_splats(300, degree=3)))
    assert_same_splats(ours, read_splats(convert(tmp_path / name)), **known_difference(name))


def test_glb_from_splat_transform_returns_to_the_plys_frame(convert, read, tmp_path):
    original = read("a.ply", ENCODERS["binary.ply"](random_splats(300, degree=3)))
    assert_same_splats(read_splats(convert(tmp_path / "a.ply", "a.glb")), original)


@pytest.mark.parametrize(("degree", "axes"), [(0, 2), (3, 3), (4, 3)])
def test_sog_version_3_decodes_as_splat_transform_decodes_it(convert, read, tmp_path, degree, axes):
    original = read("a.ply", ENCODERS["binary.ply"](random_splats(300, degree=degree, axes=axes)))
    sog = convert(tmp_path / "a.ply", "a.sog")
    assert json.loads(zipfile.ZipFile(sog).read("meta.json"))["version"] == 3
    ours = read_splats(sog)
    assert_same_splats(ours, read_splats(convert(sog)))
    nearest = KDTree(original.means).query(ours.means)[1]
    assert np.abs(ours.opacities - original.opacities[nearest]).max() < 0.005
    assert np.abs((ours.quats * original.quats[nearest]).sum(axis=1)).min() > 0.9999
