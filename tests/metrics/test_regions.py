import numpy as np
import pytest

from splatscore.metrics.regions import TEXTURE_REGIONS, bounding_box, texture_masks
from tests.support.derived_masks import scipy_masks
from tests.support.geometry import rectangle
from tests.support.scenes import noisy, textured


@pytest.mark.parametrize("size", [(70, 90), (9, 40), (40, 3), (1, 1)])
@pytest.mark.parametrize("transparent", [False, True])
def test_derived_masks_match_scipys_filters(size, transparent):
    image = textured(1, 70, 90)
    image[:30, :40] = noisy(np.full((30, 40, 3), 120), 0, levels=5)
    image[50:54, 60:64] = 255
    image = image[: size[0], : size[1]]
    alpha = (textured(2, *size, channels=1)[..., 0] > 90).astype(np.float32) if transparent else None
    found, expected = texture_masks(TEXTURE_REGIONS, image, alpha), scipy_masks(image, alpha)
    for name in TEXTURE_REGIONS:
        assert np.array_equal(found[name], expected[name]), name
        assert size != (70, 90) or 0 < found[name].mean() < 1


def test_a_glint_is_a_highlight_and_a_white_wall_is_weak_texture():
    image = np.full((60, 120, 3), 100, np.uint8)
    image[28:32, 18:22] = image[:, 60:] = 250
    masks = texture_masks(TEXTURE_REGIONS, image)
    assert masks["highlights"][:, :60].sum() == masks["highlights"][28:32, 18:22].sum() == 16
    assert not masks["highlights"][:, 76:].any()
    assert masks["weak_texture"][:, 65:].all()
    assert np.flatnonzero(masks["edges"][0]).tolist() == [58, 59, 60, 61]


def test_a_box_includes_its_last_row_and_spans_every_piece():
    assert bounding_box(rectangle(2, 5, 3, 4) | rectangle(20, 30, 50, 64)) == (slice(2, 30), slice(3, 64))
