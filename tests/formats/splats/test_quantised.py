"""The lossy formats, to within half a step of each one's quantiser."""

import json
import struct
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from splatscore import InputError, read_splats
from splatscore.formats.splats.detect import checkpoint_files, is_checkpoint
from tests.support.checkpoints import (
    ENCODERS,
    assert_same_splats,
    compressed_ply_bytes,
    dot_splat_bytes,
    sog_bytes,
    sog_files,
    spz_bytes,
)
from tests.support.scenes import random_splats

SPZ = {"means": 0.00049, "scales": 0.032, "quats": 0.0021, "opacities": 0.002, "sh": 0.0131}
SOG = {"means": 3e-5, "scales": 0.012, "quats": 0.0084, "opacities": 0.002, "sh": 0.0236}
TOLERANCES = {
    "model.compressed.ply": {"means": 0.0007, "scales": 0.003, "quats": 0.0021, "opacities": 0.002, "sh": 0.0157},
    "model.splat": {"quats": 0.008, "opacities": 0.002, "sh": 0.007},
    # Version 2 rebuilds w even where it is the smallest component.
    "v2.spz": SPZ | {"quats": 0.12},
    "v3.spz": SPZ,
    "v4.spz": SPZ,
    "v1.sog": SOG | {"opacities": 0.006},
    "v2.sog": SOG,
}


def within_range(count=20, **options):
    splats = random_splats(count, **options)
    return replace(splats, sh=np.clip(splats.sh, -0.99, 0.99), scales=np.clip(splats.scales, 0.003, 1))


SPLATS = within_range()


@pytest.mark.parametrize("name", TOLERANCES)
@settings(max_examples=10)
@given(count=st.sampled_from([3, 256, 300]), degree=st.integers(0, 4), seed=st.integers(0, 1000))
def test_round_trip(tmp_path_factory, name, count, degree, seed):
    splats = within_range(count, seed=seed, degree=0 if name == "model.splat" else degree)
    path = tmp_path_factory.mktemp("trip") / name
    path.write_bytes(ENCODERS[name](splats))
    assert_same_splats(read_splats(path), splats, **TOLERANCES[name])


def test_older_compressed_ply_has_no_colour_bounds(read):
    model = read("a.ply", compressed_ply_bytes(SPLATS, colour_bounds=False))
    assert_same_splats(model, SPLATS, **TOLERANCES["model.compressed.ply"])


def test_flags_say_how_to_render(read):
    meta, pictures = sog_files(SPLATS, 2)
    assert read("a.spz", spz_bytes(SPLATS, 3)).drawing == {}
    assert read("a.spz", spz_bytes(SPLATS, 4, flags=1)).drawing == {"antialiasing": "on"}
    assert read("a.sog", sog_bytes(meta | {"model": "antialiased"}, pictures)).drawing == {"antialiasing": "on"}
    assert read("a.sog", sog_bytes(meta | {"model": "2dgs"}, pictures)).are_surfels
    assert read("a.ply", compressed_ply_bytes(SPLATS, comments=["SplatRenderMode: 2dgs"])).are_surfels


@pytest.mark.parametrize("version", [3, 4])
def test_spz_that_names_its_frame_is_turned_to_the_plys(read, version):
    splats = within_range(degree=3)
    stored = read("a.spz", spz_bytes(splats, version))

    def read_as(code):
        extensions = struct.pack("<II3s", 7, 3, b"abc") + struct.pack("<III", 0xADBE0003, 4, code)
        return read("a.spz", spz_bytes(splats, version, extensions=extensions))

    a, b, c = 1, -1, -1
    signs = np.array([1, b, c, a, a * b, b * c, 1, a * c, 1, b, a * b * c, b, c, a, c, a])[:, None]
    turned = read_as(4)
    np.testing.assert_array_equal(turned.means, stored.means * [a, b, c])
    np.testing.assert_allclose(turned.sh, stored.sh * signs, atol=1e-6)
    assert_same_splats(read_as(6), stored)
    assert [model.may_be_upside_down for model in (stored, read_as(0), read_as(6))] == [True, True, False]
    right_forward_up = read_as(12)
    np.testing.assert_array_equal(right_forward_up.means, stored.means[:, [0, 2, 1]] * [1, -1, 1])


def test_sog_is_the_same_loose_bundled_or_zipped_with_its_folder(read, tmp_path):
    meta, pictures = sog_files(SPLATS, 2)
    bundled = read("a.sog", sog_bytes(meta, pictures))
    assert_same_splats(read("b.sog", sog_bytes(meta, pictures, "scene/")), bundled)
    for name, data in pictures.items():
        (tmp_path / name).write_bytes(data)
    assert_same_splats(read("meta.json", json.dumps(meta).encode("utf-8-sig")), bundled)
    assert is_checkpoint(tmp_path)
    assert_same_splats(read_splats(tmp_path), bundled)
    assert {file.name for file in checkpoint_files(tmp_path)} == {"meta.json", *pictures}
    (tmp_path / "quats.webp").unlink()
    with pytest.raises(InputError, match=r"quats\.webp: no such file"):
        read_splats(tmp_path)


def with_count(data, count):
    return data[:8] + struct.pack("<I", count) + data[12:]


def sog_with(**changes):
    meta, pictures = sog_files(SPLATS, 2)
    return sog_bytes(meta | changes, pictures)


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.spz", with_count(spz_bytes(SPLATS, 4), 4_000_000_000), "past the limit of 200,000,000"),
        ("a.spz", with_count(spz_bytes(within_range(degree=3), 4), 190_000_000), "past the limit of 16 GiB"),
        ("a.spz", with_count(spz_bytes(SPLATS, 4), 50_000_000), "promises 50,000,000 splats"),
        ("a.spz", with_count(spz_bytes(SPLATS, 3, zipped=False), 21), "promises 21 splats"),
        ("a.spz", spz_bytes(SPLATS, 3)[:-8] + bytes(8), "CRC"),
        ("a.spz", spz_bytes(SPLATS, 5), "version 5"),
        ("a.sog", sog_with(count=1_000_000), "promises 1,000,000 splats"),
        ("a.sog", sog_with(version=4), "version 4"),
        ("a.sog", sog_with(quats={"files": ["../quats.webp"]}), "not beside it"),
        ("a.sog", sog_with(means={"shape": [20, 3]}), "gsplat's PNG compression"),
        ("a.splat", dot_splat_bytes(SPLATS)[:-5], "27 left over"),
        ("a.splat", b"0.25,0.5," * 320, "not a .splat file"),
    ],
    ids=range(12),
)
def test_refusals_name_the_cause(read, name, data, cause):
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        read(name, data)
