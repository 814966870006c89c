import io

import numpy as np
import PIL.Image
import pytest

from splatscore.reporting.page.colours import coloured, scale_limit, scale_ticks
from splatscore.reporting.page.images import encode_alike
from splatscore.reporting.page.maps import ScoredRender, view_maps
from tests.support.scenes import noisy, textured


def maps_of(truth, **renders):
    methods = [ScoredRender(name, render) for name, render in renders.items()]
    return {heat_map.title: heat_map for heat_map in view_maps(truth, methods, {}, methods[0].name)}


def test_improvement_is_the_drop_in_error_on_a_scale_centred_on_zero():
    truth = np.full((32, 96, 3), 100, np.uint8)
    a, b = truth.copy(), truth.copy()
    a[:, :32] += np.array([10, 20, 21], np.uint8)
    b[:, 64:] -= 17
    heat_map = maps_of(truth, A=a, B=b)["Improvement"]
    assert heat_map.panels[0].values[0, ::32] == pytest.approx([0.2, 0, -0.2], abs=1e-6)
    better, same, worse = coloured(heat_map, scale_limit(heat_map))[0][0, ::32].astype(int)
    assert better[2] > better[0] + 50
    assert worse[0] > worse[2] + 50
    assert np.ptp(same) <= 1
    assert same.min() > 240
    assert scale_ticks(heat_map, scale_limit(heat_map)) == ["−0.2 worse", "0", "better +0.2"]


def test_equal_errors_get_equal_colours_in_every_panel():
    truth = np.full((32, 64, 3), 100, np.uint8)
    mild, wild = truth + 10, truth + 10
    wild[:, 32:] += 60
    heat_map = maps_of(truth, A=mild, B=wild)["Error"]
    first, second = coloured(heat_map, scale_limit(heat_map))
    assert np.array_equal(first[:, :32], second[:, :32])
    assert second[:, 32:].mean() > first[:, 32:].mean() + 100


@pytest.mark.parametrize("budget", [10**6, 30_000, 5_000, 1_000])
def test_images_fit_their_budget_at_one_size(budget):
    images = [np.zeros((150, 200, 3), np.uint8), noisy(textured(0, 150, 200), 0, 30)]
    files, words = encode_alike(images, budget, (None, 90, 70))
    assert sum(map(len, files)) <= budget
    assert len({PIL.Image.open(io.BytesIO(file)).size for file in files}) == 1
    assert ("lossless" in words) == np.array_equal(np.asarray(PIL.Image.open(io.BytesIO(files[1]))), images[1])
