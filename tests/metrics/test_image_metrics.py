import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import correlate1d

from splatscore.formats.images import read_image
from splatscore.metrics.operations import Operations
from splatscore.metrics.scorer import Scorer
from splatscore.metrics.sharing import SharingOperations
from splatscore.model.arrays import as_floats
from splatscore.model.errors import InputError
from splatscore.protocol.axes import Protocol
from splatscore.protocol.pair import Pair
from splatscore.protocol.presets import PRESETS
from tests.support.scenes import noisy, textured

SKIMAGE = Protocol(ssim_window="uniform-7", ssim_sample_covariance=True)


def score(metric, render, truth, protocol=None, weights=None, **axes):
    protocol = PRESETS[protocol].protocol if isinstance(protocol, str) else protocol or Protocol()
    return Scorer(replace(protocol, **axes), [metric]).score(Pair(render, truth, weights)).scores[metric]


def vector():
    y, x, k = np.ogrid[:48, :64, :3]
    truth = 32 + (3 * x + 2 * y + 40 * k + 2 * (x * y % 17)) % 160
    render = truth + ((7 * x + 13 * y + 5 * k) % 11 - 5) * (k + 1) + 4
    assert (truth.sum(), render.sum()) == (1_036_904, 1_073_762)
    return render.astype(np.uint8), truth.astype(np.uint8)


@pytest.mark.parametrize(
    ("metric", "protocol", "axes", "expected"),
    [
        ("psnr", "standard", {}, 30.160468),
        ("psnr", "inria-log", {}, 30.836703),
        ("ssim", "inria-2023", {}, 0.9276062),
        ("ssim", "brush", {}, 0.9276062),
        ("ssim", "standard", {}, 0.9084857),
        ("ssim", "nerfbaselines", {}, 0.9084857),
        ("ssim", "gsplat", {}, 0.9102943),
        ("ssim", "nerfacto", {}, 0.9034779),
        ("ssim", "nerfacto", {"ssim_border": "valid"}, 0.9015182),
        ("ssim", "lichtfeld", {}, 0.8840998),
        ("ssim", "inria-2023", {"ssim_window": "lopsided"}, 0.9280235),
        ("ssim", "instant-ngp", {}, 0.9496289),
        ("ssim", SKIMAGE, {}, 0.9208823),
        ("ssim", "standard", {"ssim_sample_covariance": True}, 0.9083718),
    ],
)
def test_the_published_vector(metric, protocol, axes, expected):
    assert score(metric, *vector(), protocol, **axes) == pytest.approx(expected, abs=2e-6)


def brute_force_ssim_map(x, y, mode):
    window = np.exp(-((np.arange(11) - 5) ** 2) / 4.5)

    def blur(values):
        return correlate1d(correlate1d(values, window, 0, mode=mode), window, 1, mode=mode) / window.sum() ** 2

    mx, my = blur(x), blur(y)
    variances, covariance = blur(x * x) - mx**2 + blur(y * y) - my**2, blur(x * y) - mx * my
    return (2 * mx * my + 1e-4) * (2 * covariance + 9e-4) / ((mx**2 + my**2 + 1e-4) * (variances + 9e-4))


@given(st.integers(6, 230), st.integers(6, 120), st.sampled_from([1, 3, 4]), st.sampled_from([0, 1, 2]))
def test_ssim_map_at_any_size(height, width, channels, border):
    border, mode = [("zero", "constant"), ("mirror", "mirror"), ("symmetric", "reflect")][border]
    truth = textured(height, height, width, channels)
    render = noisy(truth, width, 20)
    expected = brute_force_ssim_map(render / 255, truth / 255, mode)
    scored = Scorer(Protocol(ssim_border=border), ["ssim"]).score(Pair(render, as_floats(truth)), keep_maps=True)
    assert abs(scored.maps["ssim"][0] - expected.mean(axis=2)).max() < 3e-4
    assert scored.scores["ssim"] == pytest.approx(expected.mean(), abs=1e-5)


@given(st.integers(1, 600), st.integers(1, 40), st.booleans(), st.booleans(), st.booleans())
def test_errors_equal_numpys(height, width, float_render, float_truth, weighted):
    random = np.random.default_rng(height)
    render, truth = random.integers(0, 256, (2, height, width, 3), dtype=np.uint8)
    weights = random.uniform(0.1, 1, (height, width)).astype(np.float32) if weighted else None
    gaps = abs(render / 255 - truth / 255)
    pair = as_floats(render) if float_render else render, as_floats(truth) if float_truth else truth
    for metric, errors in ("mse", gaps**2), ("mae", gaps):
        expected = np.average(errors.mean(axis=2), weights=weights)
        assert score(metric, *pair, weights=weights) == pytest.approx(expected, rel=2e-6)


def test_ssim_of_images_that_are_mostly_equal():
    truth = textured(0, 320, 400)
    render = truth.copy()
    render[[0, 79, 80, 200, 319], [0, 47, 148, 192, 399]] = 0
    expected = brute_force_ssim_map(render / 255, truth / 255, "constant")
    assert 1 - score("ssim", render, truth, ssim_border="zero") == pytest.approx(1 - expected.mean(), rel=1e-4)


def test_equal_images_score_perfectly_in_any_storage():
    image = textured(0)
    assert score("psnr", as_floats(image), image) == np.inf
    assert score("ssim", as_floats(image), image) == 1
    assert score("psnr", image, image, "splat-rs") == 100


def test_psnr_peak_and_base():
    plain = score("psnr", *vector())
    assert score("psnr", *vector(), psnr_peak=2.0) == pytest.approx(plain + 20 * np.log10(2))
    assert score("psnr", *vector(), psnr_log_base=np.e) == pytest.approx(plain * np.log(10))


@pytest.mark.parametrize("window", ["gaussian", "ngp", "lopsided"])
def test_sharing_the_interior_changes_no_score(window):
    truth = textured(1, 210, 230)
    pair, shared = Pair(noisy(truth, 0), truth), SharingOperations(Operations())
    for border in "zero", "valid", "mirror", "symmetric":
        protocol = Protocol(ssim_border=border, ssim_window=window)
        together = Scorer(protocol, ["ssim"], operations=shared).score(pair).scores["ssim"]
        assert together == pytest.approx(score("ssim", pair.render, truth, protocol), abs=1e-7)


@pytest.mark.slow
def test_scikit_image_agrees():
    peer = pytest.importorskip("skimage.metrics")
    truth = textured(2, 90, 70)
    render = noisy(truth, 1)
    assert score("psnr", render, truth) == pytest.approx(peer.peak_signal_noise_ratio(truth, render), abs=1e-6)
    theirs = peer.structural_similarity(render, truth, channel_axis=2)
    assert score("ssim", render, truth, SKIMAGE) == pytest.approx(theirs, abs=1e-5)
    theirs = peer.structural_similarity(
        render, truth, channel_axis=2, gaussian_weights=True, use_sample_covariance=False, K1=0.02, K2=0.05
    )
    assert score("ssim", render, truth, ssim_k1=0.02, ssim_k2=0.05) == pytest.approx(theirs, abs=1e-5)


@pytest.mark.slow
def test_torchmetrics_agrees():
    peer = pytest.importorskip("torchmetrics.functional.image")
    from tests.support.reference_lpips import as_batch

    truth = textured(3, 90, 70) // 2
    render = noisy(truth, 1)
    tensors = as_batch(render), as_batch(truth)
    for preset, data_range in ("gsplat", 1.0), ("nerfacto", None):
        theirs = peer.structural_similarity_index_measure(*tensors, data_range=data_range)
        assert score("ssim", render, truth, preset) == pytest.approx(theirs.item(), abs=1e-5)
    assert score("psnr", render, truth) == pytest.approx(peer.peak_signal_noise_ratio(*tensors, 1.0).item(), abs=1e-4)


@pytest.mark.parametrize(("metric", "side"), [("ssim", 10), ("ms_ssim", 160)])
def test_too_small_an_image_is_refused(metric, side):
    with pytest.raises(InputError, match=f"at least {side + 1} pixels"):
        score(metric, textured(0, side, 200), textured(1, side, 200))


GOLDEN = {
    "psnr_joint": ("psnr", "standard", 1e-4),
    "psnr_per_channel": ("psnr", "inria-log", 1e-4),
    "ssim_inria": ("ssim", "inria-2023", 5e-5),
    "ssim_torchmetrics": ("ssim", "gsplat", 5e-5),
    "ssim_pytorch_msssim": ("ssim", "splatfacto", 5e-5),
    "ssim_skimage_default": ("ssim", SKIMAGE, 5e-5),
    "ms_ssim": ("ms_ssim", "standard", 1e-4),
    "flip": ("flip", "standard", 1e-4),
    "lpips_vgg_unit": ("lpips", "inria-2023", 2e-5),
    "lpips_vgg_signed": ("lpips", "standard", 2e-5),
}


@pytest.mark.parametrize("key", GOLDEN)
@pytest.mark.slow
def test_the_peers_values_on_real_pairs(data, golden, request, key):
    metric, protocol, tolerance = GOLDEN[key]
    if metric == "flip":
        pytest.importorskip("flip_evaluator")
    if metric == "lpips":
        request.getfixturevalue("vgg_file")
    for case in json.loads((golden / "image-metrics.json").read_text()):
        render, truth = (read_image(data / case[side]) for side in ("render", "truth"))
        assert score(metric, render, truth, protocol) == pytest.approx(case[key], abs=tolerance), case["render"]
