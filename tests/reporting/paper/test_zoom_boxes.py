from itertools import permutations

import numpy as np
import pytest

from splatscore import evaluate
from splatscore.formats.images import read_image
from splatscore.reporting.assembly.view_loader import ViewLoader
from splatscore.reporting.paper.zoom_boxes import choose_boxes
from tests.support.scenes import noisy, textured


def covers(box, x, y):
    return box.x <= x < box.x + box.side and box.y <= y < box.y + box.side


@pytest.mark.parametrize("seed", range(3))
def test_the_order_of_the_methods_does_not_move_the_boxes(seed):
    truth = textured(seed, 60, 80)
    renders = [noisy(truth, seed + level, level) for level in (3, 10, 30)]
    first, *others = (choose_boxes(truth, order) for order in permutations(renders))
    assert all(boxes == first for boxes in others)
    assert max(abs(first[0].x - first[1].x), abs(first[0].y - first[1].y)) >= first[0].side


@pytest.mark.parametrize(("x", "y"), [(100, 75), (40, 30), (170, 120), (30, 110)])
def test_a_box_finds_where_the_methods_differ_and_not_the_error_that_they_share(x, y):
    truth = textured(0, 150, 200)
    a, b = noisy(truth, 1, 3), noisy(truth, 2, 3)
    a[40:70, 120:150] = b[40:70, 120:150] = 0
    b[y - 10 : y + 10, x - 10 : x + 10] = noisy(truth, 3, 40)[y - 10 : y + 10, x - 10 : x + 10]
    assert any(covers(box, x, y) for box in choose_boxes(truth, [a, b]))


@pytest.mark.parametrize("background", [0, 255])
@pytest.mark.parametrize("methods", [1, 2])
def test_boxes_stay_on_an_object_in_a_corner_although_the_background_is_more_wrong(background, methods):
    truth = np.full((150, 200, 3), background, np.uint8)
    truth[10:80, 10:80] = textured(0, 70, 70)
    renders = [noisy(truth, seed, 4) for seed in range(methods)]
    renders[0][:, 85:] = 255 - background
    for box in choose_boxes(truth, renders):
        assert (truth[box.y : box.y + box.side, box.x : box.x + box.side] != background).any(axis=2).mean() > 0.8


@pytest.mark.parametrize("size", [(2, 2), (3, 900), (801, 1203)])
def test_boxes_lie_inside_a_flat_image_of_any_size(size):
    truth = np.zeros((*size, 3), np.float32)
    for box in choose_boxes(truth, [truth, truth]):
        assert 0 <= box.x <= size[1] - box.side
        assert 0 <= box.y <= size[0] - box.side


@pytest.mark.slow
def test_boxes_land_on_the_toy_in_every_view_of_real_runs(data):
    runs = sorted(data.glob("runs/kitchen-corgs/*/test/ours_30000"))
    for file in (runs[0] / "gt").iterdir():
        truth = read_image(file)
        for box in choose_boxes(truth, [read_image(run / "renders" / file.name) for run in runs]):
            red, green, blue = np.moveaxis(truth[box.y : box.y + box.side, box.x : box.x + box.side].astype(int), 2, 0)
            is_yellow = (green > 2 * blue + 30) & (green > 0.7 * red)
            assert is_yellow.mean() > 0.1, (file.name, box)


@pytest.mark.slow
@pytest.mark.parametrize("run", ["inria-2024-can", "gsplat-can"])
def test_boxes_land_on_the_can_although_the_railing_behind_it_is_more_wrong(data, run):
    result = evaluate(data / "trainer-runs" / run / "run", metrics="psnr")
    view = ViewLoader([result], [None], "cpu").load("0000", with_maps=False)
    for box in choose_boxes(view.truth, [view.renders[0].values]):
        red, _, blue = np.moveaxis(view.truth[box.y : box.y + box.side, box.x : box.x + box.side].astype(float), 2, 0)
        assert (blue > 1.2 * red).mean() > 0.2, box
