import io

import numpy as np
import PIL.Image
import pytest
from hypothesis import given
from hypothesis import strategies as st

from splatscore.reporting.page.charts import axis_over
from splatscore.reporting.page.figures import Box, paper_figure, place_boxes
from splatscore.reporting.page.layers import Seen, compose
from splatscore.reporting.page.pictures import coloured, encode_alike, packed, scale_limit
from tests.support.reports import layer_of
from tests.support.scenes import noisy, textured


def shot_of(truth, **renders):
    methods = [Seen(name=name, render=render, scores={}, maps={}) for name, render in renders.items()]
    return compose("view", "Chosen", truth, methods, {}, methods[0].name)


def test_improvement_is_the_drop_in_error_on_a_scale_centred_on_zero():
    truth = np.full((32, 96, 3), 100, np.uint8)
    a, b = truth.copy(), truth.copy()
    a[:, :32] += np.array([10, 20, 21], np.uint8)
    b[:, 64:] -= 17
    shot = shot_of(truth, A=a, B=b)
    layer = shot.layers[0]
    assert layer.panels[0].values[0, ::32] == pytest.approx([0.2, 0, -0.2], abs=1e-6)
    better, same, worse = coloured(layer, scale_limit(layer))[0][0, ::32].astype(int)
    assert better[2] > better[0] + 50
    assert worse[0] > worse[2] + 50
    assert np.ptp(same) <= 1
    assert same.min() > 240
    assert layer_of(packed(shot, 10**6), "Improvement")["scale"]["ticks"] == ["−0.2 worse", "0", "better +0.2"]


def test_equal_errors_get_equal_colours_in_every_panel():
    truth = np.full((32, 64, 3), 100, np.uint8)
    mild, wild = truth + 10, truth + 10
    wild[:, 32:] += 60
    (layer,) = (layer for layer in shot_of(truth, A=mild, B=wild).layers if layer.label == "Error")
    first, second = coloured(layer, scale_limit(layer))
    assert np.array_equal(first[:, :32], second[:, :32])
    assert second[:, 32:].mean() > first[:, 32:].mean() + 100


@pytest.mark.parametrize("budget", [10**6, 30_000, 5_000, 1_000])
def test_pictures_fit_their_budget_at_one_size(budget):
    images = [np.zeros((150, 200, 3), np.uint8), noisy(textured(0, 150, 200), 0, 30)]
    files, words = encode_alike(images, budget, (None, 90, 70))
    assert sum(map(len, files)) <= budget
    assert len({PIL.Image.open(io.BytesIO(file)).size for file in files}) == 1
    assert ("lossless" in words) == np.array_equal(np.asarray(PIL.Image.open(io.BytesIO(files[1]))), images[1])


@pytest.mark.parametrize("seed", range(3))
def test_boxes_follow_their_rule_by_brute_force_whichever_method_is_first(seed):
    truth = textured(seed, 40, 50)
    a, b = noisy(truth, 1, 20), noisy(truth, 2, 20)
    error = sum(np.abs(render.astype(int) - truth).sum(axis=2) for render in (a, b))
    boxes = [Box(x, y, 8) for y in range(4, 36 - 7) for x in range(5, 45 - 7)]
    first, *rest = sorted(boxes, key=lambda box: -error[box.y : box.y + 8, box.x : box.x + 8].sum())
    second = next(box for box in rest if max(abs(box.x - first.x), abs(box.y - first.y)) >= 8)
    assert {*place_boxes(shot_of(truth, A=a, B=b))} == {*place_boxes(shot_of(truth, B=b, A=a))} == {first, second}


def test_a_figure_enlarges_the_same_box_of_every_panel_and_keeps_names_as_text():
    def marked(colour):
        image = np.full((40, 60, 3), 128, np.uint8)
        image[10:18, 30:38] = colour
        return image

    colours = (255, 0, 0), (0, 255, 0), (0, 0, 255)
    truth, a, b = map(marked, colours)
    files = paper_figure(shot_of(truth, **{r"$\broken{$": a, "方法": b}), [Box(30, 10, 8)])
    drawn = np.asarray(PIL.Image.open(io.BytesIO(files["png"])).convert("RGB"))
    areas = [(drawn == colour).all(axis=2).sum() for colour in colours]
    assert min(areas) > 0.98 * max(areas)
    assert min(areas) > (drawn.shape[1] / 7) ** 2, "the crop is half a panel across, and holds nothing else"
    assert files["pdf"].startswith(b"%PDF")
    assert b"/Type3" not in files["pdf"]


@given(st.lists(st.floats(-1e9, 1e9) | st.sampled_from([np.inf, np.nan]), max_size=5))
def test_an_axis_holds_its_values_and_has_a_few_distinct_ticks(values):
    axis = axis_over(values)
    assert all(0 <= axis.place(value) <= 100 for value in values if np.isfinite(value))
    assert 2 <= len({text for _, text in axis.ticks}) == len(axis.ticks) <= 7
