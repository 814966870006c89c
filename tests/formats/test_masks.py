import numpy as np
import PIL.Image
import pytest

from splatscore.formats.masks import read_mask
from splatscore.model.errors import InputError
from tests.support.pictures import pillow_bytes, tiff_bytes

MASK = np.random.default_rng(0).integers(0, 2, (9, 14), dtype=np.uint8)


def png(samples, palette=None):
    image = PIL.Image.fromarray(samples)
    if palette:
        image.putpalette(palette)
    return pillow_bytes(image, "PNG")


@pytest.fixture
def read(tmp_path):
    def run(data):
        (tmp_path / "mask").write_bytes(data)
        return read_mask(tmp_path / "mask")

    return run


@pytest.mark.parametrize(
    "data",
    [
        png(MASK),
        png(MASK * 255),
        png(MASK > 0),
        png(MASK * np.uint16(255)),
        png(MASK * np.uint16(65535)),
        png(MASK, palette=[0, 0, 0, 128, 0, 0]),
        png(np.dstack([MASK] * 3)),
        png(np.dstack([MASK] * 3 + [np.full_like(MASK, 255)])),
        png(np.dstack([1 - MASK] * 3 + [MASK * 255])),
        tiff_bytes(MASK * np.float32(255)),
        tiff_bytes(MASK.astype(np.int32)),
    ],
    ids=range(11),
)
def test_one_mask_however_it_is_stored(read, data):
    np.testing.assert_array_equal(read(data), MASK.astype(np.float32), strict=True)


def test_soft_edges_stay_weights(read):
    ramp = np.arange(256, dtype=np.uint8).reshape(16, 16)
    for data in png(ramp), png(ramp * np.uint16(257)):
        np.testing.assert_allclose(read(data), ramp / 255, atol=1e-7)


def test_nan_is_refused(read):
    with pytest.raises(InputError, match="NaN"):
        read(tiff_bytes(np.where(MASK, np.nan, 0)))


def test_a_wholly_transparent_cut_out_is_empty(tmp_path):
    PIL.Image.new("RGBA", (4, 3), (90, 120, 30, 0)).save(tmp_path / "hidden.png")
    assert not read_mask(tmp_path / "hidden.png").any()
