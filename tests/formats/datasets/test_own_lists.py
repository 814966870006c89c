import json
import shutil

import pytest

import splatscore
from splatscore.formats.datasets.detect import read_dataset
from splatscore.model.errors import InputError
from splatscore.protocol.axes import Protocol
from splatscore.protocol.splits import view_sets
from tests.support.datasets import frames_for, numbered, write_colmap_text, write_nerfstudio, write_photos
from tests.support.scenes import textured

TABLE = "filename\tid\tsplit\tdataset\n000.png\t1\ttrain\tgate\n003.png\t4\ttest\tgate\ngone.jpg\t\ttest\tgate\n"


def names_by_split(path, **axes):
    sets = view_sets(read_dataset(path, Protocol(**axes)), Protocol(**axes))
    return {split: [view.name for view in sets[split]] for split in ("train", "test")}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("case", "dataset", "psnr"),
    [
        ("own-test-list", "data", 30.638),
        ("other-camera-keys", "data", 39.929),
        ("photos-in-sibling-folder", "dslr/nerfstudio/transforms_undistorted.json", 40.569),
        ("photos-in-sibling-folder", "dslr/nerfstudio", 40.569),
        ("photos-in-sibling-folder", "dslr", 40.569),
    ],
)
def test_the_cases_get_their_right_scores(cases, case, dataset, psnr):
    result = splatscore.evaluate(cases / case / "model.ply", cases / case / dataset, metrics="psnr")
    assert result.mean["psnr"] == pytest.approx(psnr, abs=0.001)


@pytest.mark.parametrize("place", ["gate.tsv", "dense/nerfw_split.csv"])
@pytest.mark.parametrize("given", [".", "dense"])
@pytest.mark.parametrize(
    "text", [TABLE, "\ufeffMy views\n\n" + TABLE.replace("\n", "\r\n").replace("test", "Test ") + "\t\t\t\n"]
)
def test_phototourisms_table_gives_the_split(tmp_path, place, given, text):
    write_colmap_text(tmp_path / "dense", numbered(9), place="sparse")
    (tmp_path / place).write_bytes(text.encode())
    assert names_by_split(tmp_path / given) == {"train": ["000"], "test": ["003"]}
    assert names_by_split(tmp_path / given, own_split=False)["test"] == ["000", "008"]


def test_a_table_of_another_kind_is_ignored_and_a_damaged_one_is_refused(tmp_path):
    write_colmap_text(tmp_path, numbered(9))
    (tmp_path / "notes.tsv").write_text("a\tb\n1\t2\n")
    assert names_by_split(tmp_path)["test"] == ["000", "008"]
    (tmp_path / "gate.tsv").write_text(TABLE.replace("\ttrain", "\ttrian"))
    with pytest.raises(InputError, match="has the split 'trian'"):
        read_dataset(tmp_path)
    (tmp_path / "gate.tsv").write_text(TABLE.replace("003", "103"))
    with pytest.raises(InputError, match=r"gate\.tsv '103\.png'"):
        read_dataset(tmp_path)


@pytest.fixture
def scannetpp(tmp_path):
    """A scene in ScanNet++'s layout, whose camera files list bare file names."""
    dslr, names = tmp_path / "dslr", ["a.png", "b.png", "c.png"]
    for folder in "resized_images", "resized_undistorted_images", "resized_anon_masks", "resized_undistorted_masks":
        write_photos(dslr / folder, names)
    for folder in "original_images", "original_anon_masks":
        write_photos(dslr / folder, names, (128, 96))
    frames = [{**frame, "mask_path": frame["file_path"]} for frame in frames_for(names)]
    document = {"w": 64, "h": 48, "fl_x": 70, "frames": frames[:2], "test_frames": frames[2:], "has_mask": True}
    (dslr / "nerfstudio").mkdir()
    for file, model in ("transforms.json", "OPENCV_FISHEYE"), ("transforms_undistorted.json", "PINHOLE"):
        (dslr / "nerfstudio" / file).write_text(json.dumps({**document, "camera_model": model}))
    return dslr


@pytest.mark.parametrize(
    ("given", "folders"),
    [
        ("..", ("resized_images", "resized_anon_masks")),
        ("nerfstudio", ("resized_images", "resized_anon_masks")),
        ("nerfstudio/transforms_undistorted.json", ("resized_undistorted_images", "resized_undistorted_masks")),
    ],
)
def test_scannetpps_photos_and_masks_are_found_beside_its_camera_file(scannetpp, given, folders):
    view = read_dataset(scannetpp / given).views[-1]
    assert (view.picture.path.parent.name, view.mask.parent.name) == folders
    assert names_by_split(scannetpp / given) == {"train": ["a", "b"], "test": ["c"]}


@pytest.mark.slow
def test_scannetpp_scores_whole_images_only_if_the_scene_says_that_it_has_no_masks(scannetpp):
    file, options = scannetpp / "nerfstudio/transforms.json", {"protocol": "scannetpp", "metrics": "psnr"}
    document, render = json.loads(file.read_text()), [textured(5)]
    file.write_text(json.dumps(document | {"has_mask": False}))
    whole = splatscore.psnr(render[0], scannetpp / "resized_images/c.png")
    assert splatscore.evaluate(render, scannetpp, **options)["psnr"] == whole
    del document["has_mask"], document["test_frames"][0]["mask_path"]
    file.write_text(json.dumps(document))
    with pytest.raises(InputError, match=r"c\.png: .*--set mask=none"):
        splatscore.evaluate(render, scannetpp, **options)


def test_two_folders_that_both_fit_are_refused(scannetpp):
    write_photos(scannetpp / "images_edited", ["a.png", "b.png", "c.png"])
    with pytest.raises(InputError, match=r"--set images=\.\./images_edited"):
        read_dataset(scannetpp)
    chosen = read_dataset(scannetpp, Protocol(images="../resized_images"))
    assert chosen.views[0].picture.path.parent.name == "resized_images"


def test_scannetpps_colmap_model_uses_its_lists(scannetpp):
    write_colmap_text(scannetpp, ["a.png", "b.png", "c.png"], photos=None, place="colmap")
    (scannetpp / "train_test_lists.json").write_text(json.dumps({"train": ["a.png", "c.png"], "test": ["b.png"]}))
    assert names_by_split(scannetpp / "colmap") == {"train": ["a", "c"], "test": ["b"]}
    assert read_dataset(scannetpp / "colmap").views[0].picture.path.parent.name == "resized_images"
    shutil.rmtree(scannetpp / "nerfstudio")
    assert names_by_split(scannetpp)["test"] == names_by_split(scannetpp.parent)["test"] == ["b"]


@pytest.mark.parametrize("given", ["..", ".", "nerfstudio"])
def test_the_undistorted_camera_file_is_read_if_it_is_the_only_one(scannetpp, given):
    (scannetpp / "nerfstudio/transforms.json").unlink()
    dataset = read_dataset(scannetpp / given)
    assert dataset.path.name == "transforms_undistorted.json"
    assert dataset.views[0].picture.path.parent.name == "resized_undistorted_images"


@pytest.mark.parametrize("place", [".", "nerfstudio"])
def test_scannetpps_lists_give_the_split_of_a_transforms_file(tmp_path, place):
    names, dataset = numbered(9), tmp_path / place
    write_nerfstudio(dataset, names)
    (tmp_path / "train_test_lists.json").write_text(json.dumps({"train": names[:2], "test": names[2:4]}))
    assert names_by_split(dataset) == {"train": ["000", "001"], "test": ["002", "003"]}
    assert names_by_split(dataset, own_split=False)["test"] == ["000", "008"]
    (tmp_path / "train_test_lists.json").write_text(json.dumps({"train": names, "test": ["withheld.png"]}))
    assert names_by_split(dataset)["test"] == ["000", "008"]
    document = json.loads((dataset / "transforms.json").read_text())
    (tmp_path / "train_test_lists.json").write_text(json.dumps({"train": names[:2], "test": names[2:4]}))
    (dataset / "transforms.json").write_text(json.dumps(document | {"test_filenames": [names[5]]}))
    assert names_by_split(dataset)["test"] == ["005"]


@pytest.mark.parametrize("write", [write_colmap_text, write_nerfstudio])
@pytest.mark.parametrize(
    ("file", "suffix"), [("split.json", ""), ("train_test_split.json", ".png"), ("split.json", ".JPG")]
)
def test_the_lists_of_pgsr_and_litegs_give_the_split(tmp_path, write, file, suffix):
    write(tmp_path, numbered(9))
    lists = {"train": ["000", "001"], "test": ["002", "003", "unregistered"]}
    (tmp_path / file).write_text(json.dumps({key: [name + suffix for name in lists[key]] for key in lists}))
    assert names_by_split(tmp_path) == {"train": ["000", "001"], "test": ["002", "003"]}
    assert names_by_split(tmp_path, own_split=False)["test"] == ["000", "008"]


@pytest.mark.parametrize("document", [[1, 2], {"test": 0.1}, {"train": ["garden"], "test": ["stump", ["room"]]}])
def test_a_split_file_that_names_no_view_is_ignored(tmp_path, document):
    write_colmap_text(tmp_path, numbered(9))
    (tmp_path / "split.json").write_text(json.dumps(document))
    assert names_by_split(tmp_path)["test"] == ["000", "008"]


def test_two_lists_must_agree(tmp_path):
    write_colmap_text(tmp_path, numbered(9))
    (tmp_path / "gate.tsv").write_text(TABLE)
    (tmp_path / "split.json").write_text(json.dumps({"train": ["000"], "test": ["003"]}))
    assert names_by_split(tmp_path)["test"] == ["003"]
    (tmp_path / "split.json").write_text(json.dumps({"train": ["000"], "test": ["004"]}))
    with pytest.raises(InputError, match="list different splits"):
        read_dataset(tmp_path)


@pytest.mark.parametrize(("folder", "link"), [("gate/dense", "link"), ("disk", "gate/dense")])
def test_a_table_is_found_beside_a_link_and_beside_its_target(tmp_path, folder, link):
    (tmp_path / "gate").mkdir()
    (tmp_path / "gate/gate.tsv").write_text(TABLE)
    write_colmap_text(tmp_path / folder, numbered(9), place="sparse")
    (tmp_path / link).symlink_to(tmp_path / folder)
    assert names_by_split(tmp_path / link) == {"train": ["000"], "test": ["003"]}


def test_the_time_of_a_dnerf_frame_reaches_the_result(tmp_path):
    write_photos(tmp_path / "test", ["r_0.png", "r_1.png"])
    frames = [frame | {"time": k / 2} for k, frame in enumerate(frames_for(["./test/r_0", "./test/r_1"]))]
    (tmp_path / "transforms_test.json").write_text(json.dumps({"camera_angle_x": 0.7, "frames": frames}))
    result = splatscore.evaluate([textured(5), textured(6)], tmp_path, protocol="4dgaussians", metrics="psnr")
    assert result.details["times"] == {"r_0": 0, "r_1": 0.5}


def test_a_folder_that_may_hold_the_photos_is_offered_and_not_assumed(tmp_path):
    write_nerfstudio(tmp_path / "cameras", ["a.png"], photos=False)
    write_photos(tmp_path / "undistorted_images", ["a.png"])
    with pytest.raises(InputError, match=r"--set images=\.\./undistorted_images\.$"):
        read_dataset(tmp_path / "cameras").views[0].picture.read()
