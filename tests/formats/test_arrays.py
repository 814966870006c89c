import numpy as np
import PIL.Image
import pytest

import splatscore
from splatscore.formats.arrays import image_from, pictures_in_memory
from splatscore.formats.images import write_png
from splatscore.model.errors import InputError
from tests.support.scenes import textured

BYTES = textured(0, 12, 20)
FLOATS = BYTES / np.float32(255)


@pytest.mark.parametrize(
    "image", [FLOATS, FLOATS.astype(float), FLOATS[None], FLOATS.transpose(2, 0, 1), BYTES.astype(">u2") * 257]
)
def test_layouts_and_types_give_one_image(image):
    np.testing.assert_allclose(image_from(image, "It"), FLOATS, atol=1e-7)


@pytest.mark.parametrize("dtype", ["<u2", ">u2"])
def test_eight_bit_values_in_uint16_are_refused(dtype):
    for pair in (BYTES.astype(dtype), BYTES), ([BYTES], [BYTES.astype(dtype)]):
        with pytest.raises(InputError, match=r"uint16 values of at most .* give uint8"):
            splatscore.psnr(*pair)


def test_dark_16_bit_images_keep_their_meaning(tmp_path):
    dark = BYTES.astype(np.uint16)
    write_png(tmp_path / "dark.png", dark)
    assert splatscore.psnr(tmp_path / "dark.png", np.zeros_like(dark)) > 48
    pictures = pictures_in_memory([dark, dark * 257], "prediction")
    np.testing.assert_allclose(pictures["0"].read(), dark / 65535, atol=1e-9)


def test_batches_of_tensors_that_need_gradients():
    torch = pytest.importorskip("torch")
    batch = torch.tensor(np.stack([FLOATS, 1 - FLOATS]), requires_grad=True).permute(0, 3, 1, 2)
    pictures = pictures_in_memory(batch, "prediction")
    assert [*pictures] == ["0", "1"]
    np.testing.assert_array_equal(pictures["1"].read(), 1 - FLOATS)
    np.testing.assert_allclose(image_from(batch[0].bfloat16(), "It"), FLOATS, atol=2**-8)


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "PA", "RGBA", "CMYK", "HSV", "YCbCr"])
def test_pillow_images_of_any_mode(mode):
    image = PIL.Image.fromarray(BYTES).convert(mode)
    np.testing.assert_array_equal(image_from(image, "It"), image.convert("RGBA" if "A" in mode else "RGB"))


def test_an_unclamped_render_is_kept():
    render = FLOATS * np.float32(1.3) - np.float32(0.05)
    render[0, :2] = [[6], [-0.5]]
    np.testing.assert_array_equal(image_from(render, "It"), render)


@pytest.mark.parametrize("background", [FLOATS, np.zeros_like(FLOATS)], ids=["textured", "black"])
@pytest.mark.parametrize("peak", [20, 255, 1e6])
def test_one_very_bright_pixel_does_not_change_the_scale(background, peak):
    render = background.copy()
    render[3, 4] = peak
    np.testing.assert_array_equal(image_from(render, "It"), render)


@pytest.mark.parametrize("background", [0, 1])
def test_four_grey_images_are_not_read_as_rgba(background):
    greys = np.stack([textured(seed, 12, 20)[..., 0] / 255 for seed in range(4)])
    greys[:, :8] = background
    with pytest.raises(InputError, match=r"four grey images or one RGBA.*\(4, 1, H, W\)"):
        pictures_in_memory(greys, "prediction")
    assert [image.read().shape for image in pictures_in_memory(greys[:, None], "prediction").values()] == [
        (12, 20, 3)
    ] * 4


def test_nested_lists_are_one_image_or_a_batch_as_their_array_would_be():
    for given, count in (FLOATS.tolist(), 1), ([FLOATS.tolist()] * 2, 2):
        images = [picture.read() for picture in pictures_in_memory(given, "prediction").values()]
        np.testing.assert_allclose(images, [FLOATS] * count, rtol=1e-6)
    with pytest.raises(InputError, match="rows of equal length"):
        pictures_in_memory([[0.1, 0.2], [0.3]], "prediction")


def test_rgba_with_its_channels_first_is_one_image():
    rgba = np.dstack([FLOATS, np.clip(np.arange(20) / 2 - 4, 0, 1) * np.ones((12, 1))]).astype(np.float32)
    np.testing.assert_array_equal(pictures_in_memory(rgba.transpose(2, 0, 1), "prediction")["0"].read(), rgba)


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (BYTES.astype(float), "Divide by 255"),
        ((BYTES > 200) * 9.0, "Divide by 255"),
        (np.pad(FLOATS[:3, :3] * 254.5, [(0, 40), (0, 40), (0, 0)]), "Divide by 255"),
        (np.dstack([FLOATS, 3 + FLOATS[..., 0]]), "not alpha.*depth"),
        (np.dstack([FLOATS, 1.3 * (FLOATS[..., 0] > 0.4)]).transpose(2, 0, 1), "not alpha.*depth"),
        (2 * FLOATS - 1, r"\[-1, 1\]"),
        (np.where(BYTES > 200, np.nan, FLOATS), "NaN"),
        (FLOATS.astype(float) * 1e300, "infinite"),
        (BYTES.astype(np.int64), "int64"),
        (BYTES.astype(np.uint32), "uint32"),
        (np.zeros((9, 9, 9)), r"\(9, 9, 9\)"),
        (np.zeros((0, 9, 3)), "not a grey"),
        ([[1, 2], [3]], "cannot be made an array"),
        (None, "object"),
    ],
)
def test_refusals_name_the_cause(image, cause):
    with pytest.raises(InputError, match=f"The truth.*{cause}"):
        image_from(image, "The truth")
