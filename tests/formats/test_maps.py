"""Finding masks, labels and depth, and reading them in each of their encodings."""

import numpy as np
import OpenEXR
import PIL.Image
import pytest

from splatscore.formats.depth import (
    depth_from_samples,
    normals_from_samples,
    recorded_depth_scale,
    write_depth,
    write_normals,
)
from splatscore.formats.folders import picture_at
from splatscore.formats.images import write_png
from splatscore.formats.labels import read_label_table, read_labels
from splatscore.formats.maps import find_maps, map_at
from splatscore.model.dataset import View
from splatscore.model.errors import InputError
from tests.support.geometry import plane_depth, rectangle, tilted


def views_in(folder):
    return [View(name=f"r_{k}", picture=picture_at(folder / f"r_{k}.png"), split="test", number=k) for k in (1, 10)]


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


@pytest.mark.parametrize(
    ("form", "decoy", "pattern"),
    [
        ("r_{}.npy", "r_{}.png", ""),
        ("r_{}_depth_0001.png", "r_{}_normal_0001.png", ""),
        ("r_{}.depth.EXR", "r_{}.tiff", ""),
        ("depth/depth_{}.png", "mask/mask_{}.png", ""),
        ("test/r_{}.pfm", "train/r_{}.pfm", ""),
        ("z{:04d}.png", "r_{}.tiff", "z{number:04d}.png"),
        ("test/r_{}-z.png", "r_{}.tiff", "{split}/{name}-z.png"),
    ],
)
def test_each_view_finds_its_own_file(tmp_path, form, decoy, pattern):
    touch(tmp_path, *(name.format(k) for k in (0, 1, 10) for name in (form, decoy)))
    found = find_maps(tmp_path / pattern, "depth", views_in(tmp_path))
    assert {name: stored.path for name, stored in found.items()} == {
        f"r_{k}": tmp_path / form.format(k) for k in (1, 10)
    }


def test_a_predictions_depth_follows_the_names_of_its_renders(tmp_path):
    touch(tmp_path, "vis/depth_00000.tiff", "vis/depth_00001.tiff")
    renders = {"r_10": tmp_path / "00000.png", "r_1": tmp_path / "00001.png"}
    assert find_maps(tmp_path / "vis", "depth", views_in(tmp_path), renders)["r_10"].path.name == "depth_00000.tiff"


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (["r_1.npy"], "no depth for 1 of the 2 views .first: r_10"),
        (["1.npy", "10.npy"], "no depth for 2"),
        (["train/r_1.npy", "train/r_10.npy"], "no depth for 2"),
        (["r_1.npy", "r_1.exr", "r_10.npy"], "could each belong to the view r_1"),
    ],
)
def test_missing_or_ambiguous_files_are_refused(tmp_path, files, message):
    touch(tmp_path, *files)
    with pytest.raises(InputError, match=message):
        find_maps(tmp_path, "depth", views_in(tmp_path))


@pytest.mark.parametrize("suffix", ["npy", "tiff", "exr", "pfm", "png"])
def test_depth_survives_each_format(tmp_path, suffix):
    depth, path = plane_depth(30), tmp_path / f"depth.{suffix}"
    depth[:5] = 0
    write_depth(path, depth)
    scale, tolerance = (0.001, 0.000501) if suffix == "png" else (1, 0)
    assert np.abs(depth_from_samples(map_at(path, "depth").read(), scale, path) - depth).max() <= tolerance


@pytest.mark.parametrize("suffix", ["tiff", "pfm", "png"])
def test_opencv_reads_the_depth_that_is_written(tmp_path, suffix):
    cv2 = pytest.importorskip("cv2")
    depth = np.arange(1, 13, dtype=np.float32).reshape(3, 4)
    write_depth(tmp_path / f"d.{suffix}", depth)
    expected = depth * (1000 if suffix == "png" else 1)
    assert np.array_equal(cv2.imread(str(tmp_path / f"d.{suffix}"), cv2.IMREAD_UNCHANGED), expected)


@pytest.mark.parametrize("distance", [70, 0.1])
def test_depth_that_does_not_suit_16_bits_is_not_written(tmp_path, distance):
    with pytest.raises(InputError, match="--depth-scale"):
        write_depth(tmp_path / "d.png", plane_depth(0, distance))


def test_an_exr_with_colour_gives_its_depth_channel(tmp_path):
    depth, path = plane_depth(30), tmp_path / "d.exr"
    OpenEXR.File({}, {"R": depth * 0, "G": depth * 2, "B": depth * 3, "Z": depth}).write(str(path))
    assert np.array_equal(depth_from_samples(map_at(path, "depth").read(), 1, path), depth)


def test_skies_and_holes_are_unknown():
    samples = np.array([[np.nan, np.inf, -1, 0, 1e10, 65504, 2]])[..., None]
    assert depth_from_samples(samples, 1, "").tolist() == [[0, 0, 0, 0, 0, 0, 2]]
    assert depth_from_samples(np.uint16([[[65535], [65504]]]), 1, "").tolist() == [[0, 65504]]
    with pytest.raises(InputError, match="colour image"):
        depth_from_samples(np.uint8([[[1, 2, 3]]]), 1, "")


@pytest.mark.parametrize("content", ["objects", "cut short", "text", "a vector"])
def test_an_npy_that_is_not_a_map_is_refused(tmp_path, content):
    path = tmp_path / "d.npy"
    arrays = {
        "objects": np.array([[{}]]),
        "text": np.array([["a"]]),
        "a vector": np.ones(9),
        "cut short": np.ones((9, 9)),
    }
    np.save(path, arrays[content])
    path.write_bytes(path.read_bytes()[: -8 if content == "cut short" else None])
    with pytest.raises(InputError, match=r"d\.npy"):
        map_at(path, "depth").read()


def test_normals_are_read_signed_or_as_colours(tmp_path):
    normals = np.float32([[tilted(30), tilted(-5), [0, 0, 0]]])
    write_normals(tmp_path / "n.png", normals)
    for samples in map_at(tmp_path / "n.png", "normals").read(), normals, (normals + 1) / 2:
        np.testing.assert_allclose(normals_from_samples(samples, ""), normals, atol=2e-5)


def test_normals_that_were_clipped_into_an_image_are_refused():
    clipped = np.rint(255 * np.clip([[tilted(30), tilted(130)]], 0, 1)).astype(np.uint8)
    with pytest.raises(InputError, match="clipped"):
        normals_from_samples(clipped, "")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.json", '{"wheel": 3, "door": [4, 5]}'),
        ("t.json", '{"3": "wheel", "4": "door", "5": "door"}'),
        ("t.toml", "wheel = 3\ndoor = [4, 5]"),
        ("t.csv", "\ufeffID; Name\r\n3; wheel\r\n\r\n4.0; door\r\n5; door\r\n"),
    ],
)
def test_name_tables_as_people_write_them(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    table = read_label_table(tmp_path / name)
    assert (table.parts, table.by_colour) == ({"wheel": [3], "door": [4, 5]}, False)


@pytest.mark.parametrize("labels", ["#00FF01", [0, 255, 1], "(0, 255, 1)", [[0, 255, 1]]])
def test_colours_as_people_write_them(labels):
    table = read_label_table({"glass": labels})
    assert (table.parts, table.by_colour) == ({"glass": [0x00FF01]}, True)


def test_three_ids_stay_ids_when_recorded():
    table = read_label_table({"wheel": ["1", "2", "3"]})
    assert not table.by_colour
    assert read_label_table(table.as_written()) == table


@pytest.mark.parametrize("table", [{}, {"a": -1}, {"a": 1.5}, {"a": None}, {"a": "red"}, {"a": 1, "b": [2, 3, 4]}, [1]])
def test_bad_name_tables_are_refused(table):
    with pytest.raises(InputError, match="label_names"):
        read_label_table(table)


def test_two_spellings_of_a_part_are_not_taken_for_two_parts():
    assert read_label_table({1: "pare-brisé", 2: "pare-brise\u0301"}).parts == {"pare-brisé": [1, 2]}
    with pytest.raises(InputError, match="look like one part"):
        read_label_table({1: "door", 2: "Door"})


def test_a_palette_png_has_both_ids_and_colours(tmp_path):
    ids = rectangle(2, 9, 3, 8, value=2)
    image = PIL.Image.fromarray(ids)
    image.putpalette([0, 0, 0, 9, 9, 9, 200, 10, 30])
    image.save(tmp_path / "p.png")
    stored = map_at(tmp_path / "p.png", "labels")
    assert np.array_equal(read_labels(stored, read_label_table({"a": 2})), ids)
    assert np.array_equal(read_labels(stored, read_label_table({"a": "#c80a1e"})), (ids == 2) * 0xC80A1E)


def test_a_table_of_the_wrong_kind_is_refused(tmp_path):
    write_png(tmp_path / "grey.png", rectangle(0, 9, 0, 9, 2))
    write_png(tmp_path / "colour.png", np.uint8([[[1, 2, 3]]]))
    with pytest.raises(InputError, match="three ids"):
        read_labels(map_at(tmp_path / "grey.png", "labels"), read_label_table({"a": [1, 2, 3]}))
    with pytest.raises(InputError, match="in colour"):
        read_labels(map_at(tmp_path / "colour.png", "labels"), read_label_table({"a": 1}))
    with pytest.raises(InputError, match="JPEG"):
        read_labels(map_at(tmp_path / "labels.jpg", "labels"), read_label_table({"a": 1}))


@pytest.mark.parametrize(("stored", "expected"), [(range(3), [0, 1, 2]), (range(1, 20), [1, 9, 17])])
def test_numbered_photos_and_numbered_renders_are_not_mixed(tmp_path, stored, expected):
    views = [View(name=f"{k:05d}", picture=picture_at(tmp_path / f"{k:05d}.jpg"), number=k) for k in (1, 9, 17)]
    renders = {view.name: tmp_path / f"renders/{k:05d}.png" for k, view in enumerate(views)}
    touch(tmp_path, *(f"z/{k:05d}.npy" for k in stored))
    found = find_maps(tmp_path / "z", "depth", views, renders)
    assert [int(found[view.name].path.stem) for view in views] == expected


def test_a_file_named_after_a_render_is_preferred_to_one_in_a_subfolder(tmp_path):
    touch(tmp_path, *(f"{folder}/{k:05}.png" for folder in ("mask", "mask/masked") for k in (0, 1)))
    renders = {"r_1": tmp_path / "00000.png", "r_10": tmp_path / "00001.png"}
    assert find_maps(tmp_path / "mask", "mask", views_in(tmp_path), renders)["r_10"].path == tmp_path / "mask/00001.png"


@pytest.mark.parametrize(
    ("files", "steps_per_metre"),
    [(["traj.txt", "results/frame000000.jpg"], 6553.5), (["rgb.txt", "depth.txt", "groundtruth.txt"], 5000)],
    ids=["replica", "tum"],
)
def test_rgbd_datasets_have_their_own_depth_scale(tmp_path, files, steps_per_metre):
    touch(tmp_path, *files)
    assert recorded_depth_scale(tmp_path, None) == 1 / steps_per_metre
