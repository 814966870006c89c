import json

import numpy as np
import PIL.Image
import pytest

from splatscore import InputError, evaluate, render
from tests.support.scenes import write_blender_scene


@pytest.fixture
def scene(tmp_path):
    return write_blender_scene(tmp_path / "data", test_views=2, train_views=1), tmp_path / "data"


def test_renders_score_as_the_model_does(scene, tmp_path):
    rendering = render(*scene, output=tmp_path / "out")
    assert [path.name for path in rendering.files] == ["r_0.png", "r_1.png"]
    assert evaluate(rendering.folder, scene[1], metrics="psnr").mean == evaluate(*scene, metrics="psnr").mean


def test_a_bare_model_is_rendered_from_an_orbit(cli, scene, tmp_path):
    files = cli("render", scene[0], "-o", tmp_path / "out", "-r", "10", "--json").json["files"]
    pictures = [np.asarray(PIL.Image.open(file)) for file in files]
    assert [picture.shape for picture in pictures] == [(60, 80, 3)] * 24
    assert all(picture.any() for picture in pictures)


def test_cameras_without_photos_give_the_same_images(scene, tmp_path):
    cameras = tmp_path / "cameras"
    cameras.mkdir()
    height, width = np.asarray(PIL.Image.open(scene[1] / "test/r_0.png")).shape[:2]
    # Without photos, only the file can say how large they were.
    stated = json.loads((scene[1] / "transforms_test.json").read_text()) | {"w": width, "h": height}
    (cameras / "transforms_test.json").write_text(json.dumps(stated))
    usual, bare = (
        render(scene[0], dataset, output=tmp_path / f"from-{dataset.name}", background="white", depth=True)
        for dataset in (scene[1], cameras)
    )
    assert {file.name: file.read_bytes() for file in bare.files} == {
        file.name: file.read_bytes() for file in usual.files
    }
    assert "no-photos" in {finding.code for finding in bare.findings}
    with pytest.raises(InputError, match="among the input images"):
        render(scene[0], cameras, output=cameras / "test")


def test_rgba_has_straight_alpha(scene, tmp_path):
    flat, clear = (render(*scene, output=tmp_path / str(rgba), rgba=rgba, background="black") for rgba in (False, True))
    expected, rgba = (np.asarray(PIL.Image.open(rendering.files[0])).astype(float) for rendering in (flat, clear))
    assert np.array_equal(rgba[..., 3], np.asarray(PIL.Image.open(scene[1] / "test/r_0.png"))[..., 3])
    # Three roundings of half a level each, away from colours that a straight alpha must clip.
    assert np.abs(rgba[..., :3] * rgba[..., 3:] / 255 - expected)[rgba[..., :3] < 255].max() <= 1.5


@pytest.mark.parametrize("depth_format", ["npy", "tiff", "exr", "pfm", "png"])
def test_written_depth_and_normals_are_those_that_eval_renders(cli, scene, tmp_path, depth_format):
    out, drawing = tmp_path / "out", ["--rendered-depth", "median", "--opacity-threshold", "0.8"]
    answer = cli("render", *scene, "-o", out, "--depth-format", depth_format, "--normals", *drawing, "--json").json
    assert len(answer["files"]) == 6 and answer["depth"]["kind"] == "median"
    truth = ["--truth-depth", out, "--truth-depth-scale", answer["depth"]["scale"]]
    truth += ["--truth-normals", out, "--truth-normal-axes", "opencv"]
    mean = cli("eval", *scene, "--metrics", "psnr", *truth, *drawing, "--json").json["mean"]
    assert mean["depth_rmse"] <= (0.0005 if depth_format == "png" else 0)
    assert mean["normal_rmse"] < 0.002
    assert mean["depth_coverage"] == mean["normal_coverage"] == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"depth_format": "jpg"}, "npy, tiff"),
        ({"depth": True, "depth_scale": 0.1}, "is for --depth-format png"),
        ({"normals": True, "rendered_normals": "surfels"}, "not surfels"),
        ({"opacity_threshold": 2}, "from 0 to 1"),
    ],
)
def test_bad_options_write_nothing(scene, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        render(*scene, output=tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_photos_are_never_replaced(scene):
    photo = scene[1] / "train/r_0.png"
    before = photo.read_bytes()
    with pytest.raises(InputError, match="among the input images"):
        render(*scene, output=photo.parent)
    assert photo.read_bytes() == before


@pytest.mark.parametrize("name", ["parts/r_0.png", "images_2/other.png"])
def test_no_folder_of_a_datasets_images_is_written_into(scene, name):
    (image := scene[1] / name).parent.mkdir()
    image.write_bytes(before := (scene[1] / "test/r_1.png").read_bytes())
    with pytest.raises(InputError, match="never overwritten"):
        render(scene[0], scene[1] / "transforms_test.json", output=image.parent)
    assert (list(image.parent.iterdir()), image.read_bytes()) == ([image], before)


def test_earlier_renders_inside_a_dataset_can_be_replaced(scene):
    first, second = (render(*scene, output=scene[1] / "renders", background=colour) for colour in ("white", "black"))
    assert first.files == second.files
    assert np.asarray(PIL.Image.open(second.files[0]))[0, 0].tolist() == [0, 0, 0]
