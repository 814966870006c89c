import numpy as np
import pytest

from splatscore.model.arrays import as_floats
from splatscore.protocol.axes import BLACK, WHITE
from splatscore.protocol.pixels import flatten_render, flatten_truth, quantise, to_linear, to_srgb

COLOUR, ALPHA = np.indices((256, 256))
EVERY_PAIR = np.dstack([COLOUR, COLOUR, COLOUR, ALPHA]).astype(np.uint8)


@pytest.mark.parametrize(
    ("rule", "background", "differing"),
    [
        ("floor64", BLACK, 154),
        ("floor64", WHITE, 152),
        ("floor32", BLACK, 0),
        ("floor32", WHITE, 397),
        ("floor-bytes", BLACK, 0),
        ("floor-bytes", WHITE, 405),
        ("premultiply", BLACK, 31_770),
    ],
)
def test_composites_stray_from_the_exact_floor_as_the_trainers_do(rule, background, differing):
    exact = (COLOUR * ALPHA + 255 * int(background[0]) * (255 - ALPHA)) // 255
    assert (flatten_truth(EVERY_PAIR, rule, background, "none", clamp=True)[..., 0] != exact).sum() == differing


def test_premultiply_is_brushs_integer_formula():
    ours = flatten_truth(EVERY_PAIR, "premultiply", BLACK, "none", clamp=True)
    assert np.array_equal(ours[..., 1], (COLOUR * ALPHA + 127) // 255)


def test_a_composite_in_linear_light():
    half = np.array([[[255, 255, 255, 128]]], np.uint8)
    expected = 1.055 * (128 / 255) ** (1 / 2.4) - 0.055
    assert flatten_truth(half, "linear", BLACK, "none", clamp=True)[0, 0, 0] == pytest.approx(expected, abs=1e-6)
    levels = as_floats(np.arange(256, dtype=np.uint8))
    assert to_srgb(to_linear(levels)) == pytest.approx(levels, abs=1e-6)


@pytest.mark.parametrize("quantiser", ["round", "half-up", "floor"])
def test_quantisers_keep_exact_bytes(quantiser):
    levels = np.arange(256, dtype=np.uint8)
    assert np.array_equal(quantise(as_floats(levels), quantiser, clamp=True), levels)


@pytest.mark.parametrize(
    ("quantiser", "clamp", "expected"),
    [
        ("round", True, [0, 2, 3, 255]),
        ("round", False, [-26, 2, 3, 306]),
        ("half-up", False, [0, 3, 3, 255]),
        ("floor", False, [0, 2, 2, 255]),
        ("none", True, [0, 2.5, 2.9, 255]),
    ],
)
def test_quantisers_differ_at_ties_and_out_of_range(quantiser, clamp, expected):
    values = np.float32([-26, 2.5, 2.9, 306]) / np.float32(255)
    assert as_floats(quantise(values, quantiser, clamp=clamp)) * 255 == pytest.approx(expected, abs=1e-3)


def test_a_render_keeps_an_overshoot_in_any_strip():
    colour, alpha = np.full((400, 300, 3), 0.2, np.float32), np.full((400, 300), 0.5, np.float32)
    colour[-1, -1] = 1.4
    flat = flatten_render(colour, alpha, (0.4, 0.0, 0.8), "round", clamp=False)
    assert flat[0, 0] == pytest.approx([0.4, 0.2, 0.6], abs=1e-6)
    assert flat[-1, -1] == pytest.approx([1.6, 1.4, 1.8], abs=1e-6)
