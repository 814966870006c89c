import pytest

from splatscore.formats.folders import list_pictures, view_name
from splatscore.model.errors import InputError
from tests.support.datasets import write_photos


@pytest.mark.parametrize(
    ("path", "name"),
    [("a.JPG", "a"), ("r_0.png.png", "r_0"), (".\\x\\v1.2.png", "x/v1.2"), ("e\u0301 1.png", "é 1"), ("a.b", "a.b")],
)
def test_view_name(path, name):
    assert view_name(path) == name


def test_images_come_in_natural_order_without_companions_or_hidden_files(tmp_path):
    names = ["r_10.PNG", "r_2.jpg", "r_2_depth_0001.png", "._r_2.png", "__MACOSX/r_3.png", "sub/a.png", "x_depth.png"]
    write_photos(tmp_path, names, (8, 8))
    assert list(list_pictures(tmp_path)) == ["r_2", "r_10", "sub/a", "x_depth"]


@pytest.mark.parametrize(
    ("files", "names"),
    [
        ("0.pfm 1.pfm 2.PFM preview.png", "0 1 2 preview"),
        ("r_1.png depth/000.pfm depth/001.pfm depth/002.pfm", "r_1"),
        ("left.png left_z.pfm left_score.pfm left_valid.pgm", "left"),
        ("image.png depth.pfm confidence.pfm", "image"),
    ],
)
def test_depth_formats_are_images_unless_they_belong_to_other_images(tmp_path, files, names):
    (tmp_path / "depth").mkdir()
    for file in files.split():
        (tmp_path / file).touch()
    assert list(list_pictures(tmp_path)) == names.split()


def test_two_files_for_one_view_are_both_named(tmp_path):
    write_photos(tmp_path, ["a.png", "a.JPG"], (8, 8))
    with pytest.raises(InputError, match=r"a\.JPG and .*a\.png"):
        list_pictures(tmp_path)["a"].read()
