"""Which photos each preset reads, at what size, and with what camera."""

import shutil
from dataclasses import replace

import numpy as np
import PIL.Image
import pytest

from splatscore.formats.datasets.detect import read_dataset
from splatscore.model.dataset import Dataset
from splatscore.model.errors import InputError
from splatscore.protocol.axes import BLACK, Protocol
from splatscore.protocol.presets import PRESETS
from splatscore.protocol.resolution import cover_size, explain_sizes, resize, resize_and_crop, target_size
from splatscore.protocol.truth import prepare_truth
from tests.support.datasets import write_colmap_text, write_nerfstudio, write_photos
from tests.support.scenes import textured


def preset(name, **axes):
    return replace(PRESETS[name].protocol, truth_background=BLACK, **axes)


def first_truth(folder, protocol):
    dataset = read_dataset(folder, protocol)
    view = dataset.views[0]
    return dataset, view.picture.path, prepare_truth(view.picture.read(), view.camera, dataset, protocol)


@pytest.fixture
def scene(tmp_path):
    """Laid out like Mip-NeRF 360: 4 does not divide the size, and the shipped JPEGs are rounded up."""
    write_colmap_text(tmp_path, ["a.JPG", "b.JPG"], camera="PINHOLE 98 66 100 100 49 33", photos=(98, 66))
    write_photos(tmp_path / "images_4", ["a.JPG", "b.JPG"], (25, 17))
    return tmp_path


@pytest.mark.parametrize(
    ("name", "axes", "size", "expected"),
    [
        ("standard", {}, (4946, 3286), (4946, 3286)),
        ("inria-2023", {"downscale": 4}, (4946, 3286), (1236, 822)),
        ("inria-2023", {}, (4946, 3286), (1600, 1063)),
        ("inria-2024", {}, (1601, 900), (1599, 899)),
        ("inria-2024", {}, (1600, 4000), (1600, 4000)),
        ("inria-2024", {"size_cap": 400, "cap_rule": "exact-width"}, (200, 101), (400, 202)),
        ("brush", {}, (2160, 3840), (1080, 1920)),
        ("nerfbaselines", {"downscale": 4}, (4946, 3286), (1237, 822)),
        ("splatfacto", {}, (4946, 3286), (1236, 821)),
        ("splatfacto", {}, (1200, 3200), (600, 1600)),
        ("lichtfeld", {"downscale": 4}, (4946, 3286), (1236, 821)),
        ("lichtfeld", {}, (7680, 4000), (3840, 2000)),
    ],
)
def test_sizes(name, axes, size, expected):
    assert target_size(*size, preset(name, **axes)) == expected


def test_inrias_cap_loses_a_pixel_for_479_widths():
    protocol = preset("inria-2023")
    assert sum(target_size(width, 9, protocol)[0] == 1599 for width in range(1601, 8193)) == 479


@pytest.mark.parametrize(
    ("name", "axes", "folder", "size", "fx"),
    [
        ("standard", {"downscale": 4}, "images", (24, 16), 100 * 24 / 98),
        ("inria-2023", {"images": "images_4"}, "images_4", (25, 17), 100 * 25 / 98),
        ("inria-2023", {"images": "images_4", "downscale": 2}, "images_4", (12, 8), 100 * 12 / 98),
        ("mip-splatting", {"downscale": 4}, "images", (24, 16), 100 * 24 / 98),
        ("gsplat", {"downscale": 4}, "images", (24, 16), 25),
        ("gsplat-1.4", {"downscale": 4}, "images_4", (25, 17), 25 * 25 / 24),
        ("nerfbaselines", {"downscale": 4}, "images_4", (25, 17), 100 * 25 / 98),
        ("multinerf", {"downscale": 4}, "images_4", (25, 17), 25),
        ("3dgrut", {"downscale": 4}, "images_4", (25, 17), 25),
        ("splatfacto", {"size_cap": 30}, "images_4", (25, 17), 25),
    ],
)
def test_each_presets_folder_and_camera(scene, name, axes, folder, size, fx):
    dataset, path, truth = first_truth(scene, preset(name, **axes))
    assert (path.parent.name, dataset.findings) == (folder, [])
    assert (truth.camera.width, truth.camera.height) == size
    assert (truth.camera.fx, truth.camera.cx) == pytest.approx((fx, 0.49 * fx))
    np.testing.assert_array_equal(truth.image, PIL.Image.open(path).resize(size, PIL.Image.Resampling.BICUBIC))


@pytest.mark.parametrize("folder", ["images_4", "images_4_png"])
def test_gsplat_reads_shipped_or_cached_pngs(scene, folder):
    shutil.rmtree(scene / folder, ignore_errors=True)
    write_photos(scene / folder, ["a.png", "b.png"], (24, 16))
    dataset, path, _ = first_truth(scene, preset("gsplat", downscale=4))
    assert (path, dataset.stored_downscale) == (scene / folder / "a.png", 4)


def test_gsplat_scales_to_photos_that_are_smaller_than_their_camera(tmp_path):
    write_colmap_text(tmp_path, ["a.png"], camera="PINHOLE 97 65 100 100 49 33", photos=(49, 33))
    assert first_truth(tmp_path, preset("gsplat"))[2].camera.fx == pytest.approx(100 * 49 / 97)


def test_renamed_copies_go_by_sorted_position_among_all_the_photos(scene):
    write_photos(scene / "images", ["0-unregistered.JPG"])
    write_photos(scene / "images_2", ["image000.png", "image001.png", "image002.png"], (49, 33))
    views = read_dataset(scene, preset("multinerf", downscale=2)).views
    assert [(view.name, view.picture.path.name) for view in views] == [("a", "image001.png"), ("b", "image002.png")]


def test_an_absent_shipped_folder_is_made_by_resizing_with_a_warning(scene):
    dataset, path, truth = first_truth(scene, preset("nerfbaselines", downscale=2))
    assert (path.parent.name, truth.image.shape) == ("images", (33, 49, 3))
    assert "images_2, which is absent" in dataset.findings[0].message


@pytest.mark.parametrize(("downscale", "size"), [(1, (25, 17)), (4, (25, 17)), (8, (12, 8))])
def test_a_download_without_the_originals(scene, downscale, size):
    shutil.rmtree(scene / "images")
    dataset, _, truth = first_truth(scene, preset("standard", downscale=downscale))
    assert (truth.image.shape[1::-1], dataset.findings[0].code) == (size, "other-photos")


def test_a_mistyped_folder_lists_the_real_ones(scene):
    with pytest.raises(InputError, match="the dataset has: images, images_4"):
        read_dataset(scene, Protocol(images="images_8"))


@pytest.mark.parametrize(("shipped", "factor"), [([], 1), ([2], 2), ([4], 1), ([2, 4, 8], 4)])
def test_nerfstudio_halves_only_as_far_as_its_folders_go(tmp_path, shipped, factor):
    write_nerfstudio(tmp_path, ["a.png"])
    for step in shipped:
        write_photos(tmp_path / f"images_{step}", ["a.png"], (64 // step, 48 // step))
    dataset, _, truth = first_truth(tmp_path, preset("splatfacto", size_cap=16))
    assert (dataset.stored_downscale, truth.camera.width, truth.camera.fx) == (factor, 64 / factor, 70 / factor)


def test_multinerf_averages_straight_rgba_and_then_composites():
    photo = textured(0, channels=4)
    protocol = replace(PRESETS["multinerf"].protocol, downscale=2)
    mean = (photo / 255).reshape(24, 2, 32, 2, 4).mean(axis=(1, 3))
    truth = prepare_truth(photo, None, Dataset(kind="blender", views=[]), protocol)
    np.testing.assert_allclose(truth.image, mean[..., :3] * mean[..., 3:] + 1 - mean[..., 3:], atol=1e-6)


def test_inria_2024_resizes_rgba_and_gsplat_cuts_it_first():
    photo, dataset = textured(0, channels=4), Dataset(kind="colmap", views=[])
    photo[:20, :, 3] = 0
    for name, pixels in ("inria-2024", photo), ("gsplat", photo[..., :3]):
        expected = np.asarray(PIL.Image.fromarray(pixels).resize((32, 24)))[..., :3]
        np.testing.assert_array_equal(prepare_truth(photo, None, dataset, preset(name, downscale=2)).image, expected)


@pytest.mark.parametrize("size", [(32, 24), (25, 19)])
def test_filters_that_are_not_pillows(size):
    cv2, photo = pytest.importorskip("cv2"), textured(0)
    np.testing.assert_array_equal(resize(photo, size, "nearest"), PIL.Image.fromarray(photo).resize(size, 0))
    floats = photo / np.float32(255)
    np.testing.assert_allclose(resize(floats, size, "unfiltered"), cv2.resize(floats, size), atol=1e-5)


@pytest.mark.parametrize(
    ("render", "advice"),
    [
        ((3286, 4946), "turned by 90°"),
        ((4945, 3286), "would be floor"),
        ((1236, 822), "--resolution 4."),
        ((1237, 822), "size_rounding=half-up"),
        ((1600, 1063), "size_cap=1600"),
    ],
)
def test_a_size_mismatch_is_explained(render, advice):
    assert advice in explain_sizes(render, (4946, 3286))


@pytest.mark.parametrize("size", [(24, 24), (40, 12), (21, 40), (100, 90)])
def test_the_central_crop_is_that_of_a_whole_pillow_resize(size):
    image, scaled = textured(0), cover_size(64, 48, size)
    whole = np.asarray(PIL.Image.fromarray(image).resize(scaled, PIL.Image.Resampling.LANCZOS))
    left, top = (scaled[0] - size[0]) // 2, (scaled[1] - size[1]) // 2
    assert min(left, top) == 0
    assert np.array_equal(resize_and_crop(image, scaled, size, "lanczos"), whole[top:, left:][: size[1], : size[0]])
