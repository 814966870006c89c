"""Torch's operations, on CPU tensors, against the CPU path's own kernels."""

from dataclasses import replace

import numpy as np
import pytest

torch = pytest.importorskip("torch")

import splatscore  # noqa: E402
from splatscore.devices import accelerator  # noqa: E402
from splatscore.devices.gpus import TorchDevice  # noqa: E402
from splatscore.devices.torch_lpips import TorchLpips  # noqa: E402
from splatscore.metrics.lpips.alexnet import AlexNet  # noqa: E402
from splatscore.metrics.lpips.networks import lpips_form  # noqa: E402
from splatscore.metrics.lpips.vgg import Vgg  # noqa: E402
from splatscore.metrics.operations import Operations  # noqa: E402
from splatscore.metrics.scorer import Scorer  # noqa: E402
from splatscore.metrics.ssim import ssim_form  # noqa: E402
from splatscore.model.arrays import as_floats  # noqa: E402
from splatscore.protocol.axes import Protocol  # noqa: E402
from splatscore.protocol.pair import Pair  # noqa: E402
from splatscore.protocol.presets import PRESETS  # noqa: E402
from tests.support.reference_lpips import random_weights  # noqa: E402
from tests.support.scenes import noisy, textured  # noqa: E402

DEVICE = TorchDevice(torch.device("cpu"), "torch")
TORCH, CPU = DEVICE.operations, Operations()


@pytest.fixture(params=["whole", "in-pieces"])
def cut(request, monkeypatch):
    if request.param == "in-pieces":
        monkeypatch.setattr(accelerator, "PIECE", (16, 32))


def pair_of(kind, height=49, width=67, channels=3):
    truth = textured(0, height, width, channels)
    render = noisy(truth, 1, 20)
    unclamped = as_floats(render) * np.float32(1.2) - np.float32(0.1)
    return {"bytes": (render, truth), "mixed": (unclamped, truth), "floats": (unclamped, as_floats(truth))}[kind]


def test_byte_errors_are_exact_even_at_their_largest():
    truth = np.random.default_rng(0).choice(np.uint8([0, 1, 255]), (700, 9, 3))
    ours, theirs = TORCH.pixel_error(~truth, truth), CPU.pixel_error(~truth, truth)
    assert ours.squared.min() > 0.9
    assert (ours.squared.tolist(), ours.absolute.tolist()) == (theirs.squared.tolist(), theirs.absolute.tolist())


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kind", ["bytes", "mixed", "floats"])
def test_pixel_errors(cut, kind, weighted):
    render, truth = (image[::-1, 2:] for image in pair_of(kind, channels=4))
    weights = np.random.default_rng(0).random(truth.shape[:2], np.float32) if weighted else None
    ours, theirs = TORCH.pixel_error(render, truth, weights), CPU.pixel_error(render, truth, weights)
    assert ours.squared == pytest.approx(theirs.squared, rel=1e-6)
    assert ours.absolute == pytest.approx(theirs.absolute, rel=1e-6)


@pytest.mark.parametrize("border", ["valid", "zero", "mirror", "symmetric"])
@pytest.mark.parametrize("window", ["gaussian", "narrow", "lopsided", "ngp", "uniform-7"])
def test_ssim_maps(cut, window, border):
    render, truth = pair_of("mixed")
    form = ssim_form(Protocol(ssim_window=window, ssim_border=border), truth.shape[:2])
    ours, theirs = (path.structural_similarity(render, truth, form, keep_map=True) for path in (TORCH, CPU))
    assert ours[0] == pytest.approx(theirs[0], abs=5e-6)
    # A variance is the difference of two float32 sums, so single positions carry more rounding than the mean.
    assert ours[1] == pytest.approx(theirs[1], abs=2e-4)


@pytest.mark.parametrize("border", ["zero", "mirror", "symmetric"])
def test_ssim_of_a_picture_smaller_than_its_window(border):
    render, truth = pair_of("bytes", 1, 4)
    form = ssim_form(Protocol(ssim_border=border), (1, 4))
    ours, theirs = (path.structural_similarity(render[::-1], truth, form)[0] for path in (TORCH, CPU))
    assert ours == pytest.approx(theirs, abs=5e-5)


@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset(preset):
    protocol, pair = PRESETS[preset].protocol, Pair(*pair_of("bytes"))
    ours, theirs = (Scorer(protocol, ["psnr", "ssim"], operations=path).score(pair).scores for path in (TORCH, CPU))
    assert ours == pytest.approx(theirs, abs=5e-6)


def test_ms_ssim():
    pair = Pair(*pair_of("bytes", 163, 170))
    ours, theirs = (Scorer(Protocol(), ["ms_ssim"], operations=path).score(pair).scores for path in (TORCH, CPU))
    assert ours == pytest.approx(theirs, abs=5e-6)


def test_equal_pictures_score_perfectly_as_bytes_or_floats():
    truth = textured(0)
    scores = Scorer(Protocol(), ["psnr", "ssim"], operations=TORCH).score(Pair(as_floats(truth), truth)).scores
    assert scores == {"psnr": np.inf, "ssim": 1}


@pytest.fixture(scope="module", params=["vgg", "alex"])
def networks(request):
    weights = random_weights(request.param)
    return TorchLpips(weights, DEVICE.accelerator), (Vgg if request.param == "vgg" else AlexNet)(weights)


def assert_same_maps(networks, truth, renders, protocol):
    ours, theirs = (network.distance_maps(truth, renders, lpips_form(protocol)) for network in networks)
    assert sum(stage[0].mean() for stage in theirs) > 0.002
    for our_stage, their_stage in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(our_stage, their_stage, rtol=1e-3, atol=1e-7, strict=True)
        assert our_stage.mean() == pytest.approx(their_stage.mean(), abs=4e-7)
    return ours


@pytest.mark.parametrize("axes", [{}, {"lpips_input": "unit", "lpips_epsilon": "inside"}], ids=["signed", "unit"])
@pytest.mark.slow
def test_lpips(networks, axes):
    render, truth = pair_of("mixed", 37, 51)
    maps = assert_same_maps(networks, truth, [render, truth], Protocol(**axes))
    assert not any(stage[1].any() for stage in maps)


@pytest.mark.parametrize("size", [(31, 389), (386, 33)], ids=["across", "down"])
@pytest.mark.slow
def test_lpips_in_pieces_has_no_seams(networks, monkeypatch, size):
    monkeypatch.setattr(accelerator, "PIECE", (128, 128))
    render, truth = pair_of("bytes", *size)
    assert_same_maps(networks, truth, [render], Protocol())


@pytest.mark.slow
def test_a_trainers_settings_neither_apply_nor_change(networks, monkeypatch):
    render, truth = pair_of("bytes", 32, 32)
    plain = networks[0].distance_maps(truth, [render], lpips_form(Protocol()))
    convolution, permissions = torch._convolution, []

    def watched(*arguments, **options):
        permissions.append(options["allow_tf32"])
        return convolution(*arguments, **options)

    monkeypatch.setattr(torch, "_convolution", watched)
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    with torch.autocast("cpu", torch.bfloat16):
        inside = networks[0].distance_maps(truth, [render], lpips_form(Protocol()))
        assert torch.is_autocast_enabled("cpu") and torch.is_grad_enabled()
    assert torch.backends.cudnn.allow_tf32 and permissions and not any(permissions)
    assert all(np.array_equal(a, b) for a, b in zip(plain, inside, strict=True))


@pytest.mark.slow
def test_a_trainers_tensors_are_scored_and_the_device_is_recorded(vgg_file):
    images = [pair_of("floats", 32, 40 + index) for index in range(3)]
    renders, truths = (
        [torch.tensor(pair[side]).permute(2, 0, 1).requires_grad_() for pair in images] for side in (0, 1)
    )
    protocol = replace(Protocol(), quantiser="none")
    on_cpu = splatscore.evaluate(renders, truths, device="cpu", protocol=protocol)
    on_torch = splatscore.evaluate(renders, truths, device=DEVICE, protocol=protocol)
    assert (on_cpu.provenance["device"], on_torch.provenance["device"]) == ("cpu", "torch")
    assert on_torch.signature == on_cpu.signature
    assert on_torch.mean == pytest.approx(on_cpu.mean, abs=5e-6)
