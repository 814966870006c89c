import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import splatscore
from splatscore.model.arrays import as_bytes, as_floats
from splatscore.protocol.correction import correct_affine, correct_inverse_affine, correct_quadratic
from tests.support.scenes import noisy, textured

TRUTH = as_floats(textured(0)) * np.float32(0.8) + np.float32(0.1)
EVERYWHERE = np.ones(TRUTH.shape[:2], np.float32)


def test_each_correction_undoes_the_cast_that_it_models():
    cast = TRUTH * np.float32([0.7, 0.9, 1]) + np.float32(0.05)
    for correct in correct_affine, correct_inverse_affine:
        assert abs(correct(cast, TRUTH, EVERYWHERE) - TRUTH).max() < 1e-5
    bent = 0.1 + 0.5 * TRUTH**2 + 0.3 * TRUTH[..., ::-1] * TRUTH[..., 1:2]
    assert abs(correct_quadratic(TRUTH, bent, EVERYWHERE) - bent).max() < 1e-5
    assert abs(correct_affine(TRUTH, bent, EVERYWHERE) - bent).max() > 0.05


def test_affine_is_numpys_least_squares_line_and_inverse_affine_is_the_line_fitted_the_other_way():
    render = as_floats(noisy(as_bytes(TRUTH * 0.6), 0, 25))
    x, y = render[..., 1].ravel(), TRUTH[..., 1].ravel()
    direct, (gain, offset) = np.polyval(np.polyfit(x, y, 1), x), np.polyfit(y, x, 1)
    assert correct_affine(render, TRUTH, EVERYWHERE)[..., 1].ravel() == pytest.approx(direct.clip(0, 1), abs=1e-5)
    inverse = correct_inverse_affine(render, TRUTH, EVERYWHERE)[..., 1].ravel()
    assert inverse == pytest.approx(((x - offset) / gain).clip(0, 1), abs=1e-5)


@given(st.integers(0, 99), st.integers(0, 60), st.floats(0, 1.2), st.sampled_from(["none", "weighted"]))
def test_affine_never_lowers_psnr(seed, noise, gain, mask):
    alpha = np.where(textured(seed, channels=1) > 128, 255, 0).astype(np.uint8)
    truth = np.dstack([textured(seed + 1), alpha])
    render = noisy(as_bytes(as_floats(truth[..., :3]) * gain), seed, noise + 1)
    axes = {"colour_correction": "affine", "quantiser": "none", "mask": mask, "background": "black"}
    mean = splatscore.evaluate(render, truth, metrics="psnr", set=axes, no_diagnosis=True).mean
    assert mean["cc/psnr"] >= mean["psnr"] - 1e-5


@pytest.mark.parametrize("width", [64, 65])
def test_nerfw_fits_on_the_left_half_and_scores_the_right(width):
    truth = textured(0, width=width)
    render = noisy(as_bytes(as_floats(truth) * 0.6 + 0.1), 0, 3)
    render[:, 40:] //= 2
    left, right = slice(None, (width + 1) // 2), slice(width // 2, None)
    x, y = as_floats(render), as_floats(truth)
    fitted = [np.polyval(np.polyfit(x[:, left, k].ravel(), y[:, left, k].ravel(), 1), x[..., k]) for k in range(3)]
    corrected = np.floor(np.dstack(fitted).clip(0, 1) * 255) / 255
    mean = splatscore.evaluate(render, truth, protocol="nerfw", metrics="psnr").mean
    for score, image in ("psnr", x), ("cc/psnr", corrected):
        assert mean[score] == pytest.approx(-10 * np.log10(np.mean((image - y)[:, right] ** 2)), abs=1e-3)
