from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from splatscore.formats.datasets.detect import read_dataset
from splatscore.model.dataset import Dataset, Picture, View
from splatscore.model.errors import InputError
from splatscore.protocol.axes import Protocol
from splatscore.protocol.presets import PRESETS
from splatscore.protocol.splits import in_capture_order, select_views, view_sets
from tests.support.datasets import numbered, write_colmap_text, write_nerfstudio


def dataset_of(kind, **names_by_split):
    views = [
        View(name=name, picture=Picture(print), split=None if split == "unsplit" else split, number=number)
        for split, names in names_by_split.items()
        for number, name in enumerate(names)
    ]
    return Dataset(kind=kind, views=views)


def chosen(dataset, protocol=None, listed=None, **axes):
    split, views = select_views(dataset, replace(protocol or Protocol(), **axes), listed)
    return split, [view.name for view in views]


BLENDER = dataset_of("blender", train=[f"r_{k}" for k in range(12)], val=["r_0"], test=["r_0", "r_2", "r_10"])


@pytest.mark.parametrize(
    ("preset", "expected"),
    [
        ("standard", ["a/z", "r-1", "r", "r_10", "r_2"]),
        ("inria-2024", ["a/z", "r-1", "r", "r_10", "r_2"]),
        ("gsplat", ["a/z", "r-1", "r", "r_10", "r_2"]),
        ("inria-2023", ["r", "r-1", "r_10", "r_2", "a/z"]),
        ("instant-ngp", ["a/z", "r", "r-1", "r_2", "r_10"]),
        ("lichtfeld", ["r_2", "a/z", "r_10", "r-1", "r"]),
    ],
)
def test_each_presets_order_on_colmap(tmp_path, preset, expected):
    dataset = read_dataset(write_colmap_text(tmp_path, ["r_2.png", "a/z.png", "r_10.png", "r-1.png", "r.png"]))
    assert chosen(dataset, PRESETS[preset].protocol, holdout="every-1")[1] == expected
    assert chosen(dataset, PRESETS[preset].protocol, holdout="every-2")[1] == expected[::2]
    assert chosen(dataset, PRESETS[preset].protocol, split="all")[1] == expected


@pytest.mark.parametrize(
    ("preset", "expected"),
    [
        ("standard", ("test", ["r_0", "r_2", "r_10"])),
        ("brush", ("val", ["r_0"])),
        ("splat-rs", ("val", ["r_0"])),
        ("lichtfeld", ("test", ["r_0", "r_8"])),
    ],
)
def test_each_presets_blender_views(preset, expected):
    assert chosen(BLENDER, PRESETS[preset].protocol) == expected


@pytest.mark.parametrize("split", ["test", "val"])
def test_nerfstudio_holds_out_a_tenth_under_either_name(tmp_path, split):
    dataset = read_dataset(write_nerfstudio(tmp_path, numbered(30)[::-1], photos=False))
    assert chosen(dataset, PRESETS["splatfacto"].protocol, split=split) == ("test", ["009", "019", "028"])
    assert chosen(dataset, holdout="nerfstudio", split=split) == ("test", ["009", "019", "028"])


def test_nerfstudios_colmap_parser_counts_by_id_and_alone_reads_the_lists(tmp_path):
    write_colmap_text(tmp_path, numbered(10), ids=[5, 4, 3, 2, 1, 20, 19, 18, 17, 16], photos=None)
    nerfstudio = Protocol(holdout="nerfstudio")
    assert chosen(read_dataset(tmp_path, nerfstudio), nerfstudio)[1] == ["004", "006"]
    (tmp_path / "test_list.txt").write_bytes(b"\xef\xbb\xbf003.png\r\n\r\n")
    assert chosen(read_dataset(tmp_path, nerfstudio), nerfstudio)[1] == ["003"]
    assert chosen(read_dataset(tmp_path))[1] == ["000", "008"]
    assert "unused-split" in [finding.code for finding in read_dataset(tmp_path).findings]


@pytest.mark.parametrize(
    ("lists", "train", "val", "test"),
    [
        ({"train": [0, 1], "val": [2], "test": [2]}, [0, 1], [2], [2]),
        ({"train": [0], "val": [1, 2], "test": [2, 3]}, [0], [1, 2], [2, 3]),
        ({"val": [1]}, [0, 2, 3], [1], [1]),
        ({"train": [0, 2]}, [0, 2], [1, 3], [1, 3]),
    ],
)
def test_nerfstudios_lists(tmp_path, lists, train, val, test):
    keys = {f"{split}_filenames": [f".\\images\\{k:03d}.png" for k in numbers] for split, numbers in lists.items()}
    dataset = read_dataset(write_nerfstudio(tmp_path, numbered(4), photos=False, **keys))
    for split, expected in ("train", train), ("val", val), ("test", test), ("all", [0, 1, 2, 3]):
        assert list(map(int, chosen(dataset, split=split)[1])) == expected


def test_listed_views_are_numbered_as_nerfstudio_sorts_them(tmp_path):
    names, protocol = ["b.png", "c.png", "a.png"], PRESETS["nerfacto"].protocol
    write_nerfstudio(tmp_path / "json", names, photos=False, test_filenames=["images/b.png", "images/a.png"])
    assert chosen(read_dataset(tmp_path / "json", protocol), protocol)[1] == ["a", "b"]
    write_colmap_text(tmp_path / "model", names, ids=[3, 1, 2], photos=None)
    (tmp_path / "model/test_list.txt").write_text("b.png\nc.png\n")
    assert chosen(read_dataset(tmp_path / "model", protocol), protocol)[1] == ["c", "b"]


@given(
    st.integers(1, 60),
    st.sampled_from(["every-1", "every-2", "every-8", "fraction-0.9", "fraction-.5", "nerfstudio"]),
    st.randoms(),
)
def test_a_holdout_divides_the_views_whatever_their_order(count, rule, random):
    names, protocol = numbered(count, ""), Protocol(holdout=rule)
    sets = [
        {split: [view.name for view in views] for split, views in view_sets(dataset, protocol).items()}
        for dataset in (dataset_of("llff", unsplit=order) for order in (names, random.sample(names, count)))
    ]
    assert sorted(sets[0]["train"] + sets[0]["test"]) == names
    assert sets[0]["test"] == sets[1]["test"]


def test_plain_images_stand_for_whichever_held_out_set_a_preset_names():
    assert chosen(dataset_of("images", unsplit=["a", "b"]), PRESETS["splat-rs"].protocol) == ("all", ["a", "b"])


def test_a_set_that_spans_splits_keeps_its_names_apart():
    assert {"train/r_0", "val/r_0", "test/r_0"} < set(chosen(BLENDER, split="all")[1])


def test_lists_of_names():
    assert chosen(BLENDER, listed=["test\\r_2", "R_11 ", "./r_11"]) == ("list", ["r_2", "r_11"])
    with pytest.raises(InputError, match="could be train/r_0 or val/r_0 or test/r_0"):
        chosen(BLENDER, listed=["r_0"])
    with pytest.raises(InputError, match="Did you mean r_11"):
        chosen(BLENDER, listed=["r_111"])
    with pytest.raises(InputError, match="names no views"):
        chosen(BLENDER, listed=[])


@pytest.mark.parametrize(
    ("dataset", "split", "cause"),
    [
        (dataset_of("blender", train=["a"], test=["a"]), "val", "no val views"),
        (dataset_of("colmap", unsplit=["a", "b"]), "fraction-0.9", "holds out none"),
        (dataset_of("images", unsplit=["a"]), "train", "no train split"),
        (dataset_of("colmap", unsplit=["a", "a"]), "all", "both the view a"),
    ],
)
def test_splits_that_cannot_be_had(dataset, split, cause):
    with pytest.raises(InputError, match=cause):
        chosen(dataset, split=split)


def test_capture_order_is_natural_unless_blenders_file_fixes_it():
    for kind, expected in ("colmap", ["r_2", "r_10"]), ("blender", ["r_10", "r_2"]):
        dataset = dataset_of(kind, test=["r_10", "r_2"])
        assert [view.name for view in in_capture_order(dataset, dataset.views[::-1])] == expected
