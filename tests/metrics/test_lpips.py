import os
import subprocess
import sys

import numpy as np
import pytest

from splatscore.formats.images import read_image
from splatscore.metrics.lpips.alexnet import AlexNet
from splatscore.metrics.lpips.networks import lpips_form
from splatscore.metrics.lpips.rows import Workspace
from splatscore.metrics.lpips.vgg import Vgg
from splatscore.metrics.lpips.weights import read_weights
from splatscore.protocol.axes import Protocol
from tests.support.scenes import noisy, textured

reference = pytest.importorskip("tests.support.reference_lpips", reason="needs torch")


@pytest.fixture(scope="module", params=[pytest.param("vgg", marks=pytest.mark.slow), "alex"])
def network(request):
    weights = reference.random_weights(request.param)
    return (Vgg if request.param == "vgg" else AlexNet)(weights), weights


def distances(network, truth, *renders, **axes):
    maps = network[0].distance_maps(truth, renders, lpips_form(Protocol(**axes)))
    return sum(stage.mean(axis=(1, 2), dtype=np.float64) for stage in maps).tolist()


def plain(network, truth, render, **form):
    return reference.PlainLpips(network[1], **form)(reference.as_batch(render), reference.as_batch(truth)).item()


@pytest.mark.parametrize("size", [(31, 31), (48, 64), (37, 131), (203, 45)])
def test_equals_plain_pytorch(network, size):
    truth = textured(0, *size)
    render = noisy(truth, 1, 40)
    assert plain(network, truth, render) > 0.005
    assert distances(network, truth, render) == pytest.approx([plain(network, truth, render)], abs=2e-6)
    ours = distances(network, truth, render, lpips_input="unit", lpips_epsilon="inside")
    assert ours == pytest.approx([plain(network, truth, render, signed=False, epsilon_inside=True)], abs=2e-6)


def test_flat_and_equal_parts_are_skipped_without_error(network):
    truth = np.full((150, 330, 3), 255, np.uint8)
    truth[60:100, 20:90] = textured(0, 40, 70)
    render = truth.copy()
    render[70:90, 30:50] = 0
    render[:20, 200:] = 40
    render[149, 329] = 0
    assert distances(network, truth, render) == pytest.approx([plain(network, truth, render)], abs=2e-6)
    assert distances(network, truth, truth) == [0]


def test_other_renders_and_the_number_of_threads_change_no_bit(network, monkeypatch):
    truth = textured(0, 120, 400)
    truth[:, 100:] = 255
    renders = [noisy(truth, 0), truth[::-1], truth // 2]
    monkeypatch.setenv("SPLATSCORE_THREADS", "1")
    alone = [distances(network, truth, render)[0] for render in renders]
    monkeypatch.setenv("SPLATSCORE_THREADS", "5")
    assert distances(network, truth, *renders) == alone


def test_memory_left_by_an_earlier_pass_changes_no_bit(network):
    truth = textured(0, 37, 131)
    render = noisy(truth, 1, 40)
    Workspace._idle.clear()
    expected = distances(network, truth, render)
    # Flat images make tiles be copied, also at the right edge. The second size has rings of the same shapes.
    for size in (37, 131), (37, 132):
        distances(network, np.full((*size, 3), 200, np.uint8), np.full((*size, 3), np.nan, np.float32))
        distances(network, textured(1, *size), textured(2, *size))
        assert distances(network, truth, render) == expected


@pytest.mark.slow
def test_float32_rounding_stays_in_the_seventh_decimal_on_real_weights(vgg_file, data):
    """Winograd's methods round more than a plain convolution, and most in flat regions."""
    weights = read_weights("vgg", vgg_file)
    vgg, exact = (Vgg(weights), weights), reference.PlainLpips(weights).double()
    exact.linear = [values.double() for values in exact.linear]
    canvas = read_image(min(data.glob("runs/book-gsplat/**/val_step6999_*.png")))
    flat = np.full((64, 96, 3), 255, np.uint8)
    dotted = flat.copy()
    dotted[::7, ::5] = 254
    for truth, render in (canvas[500:596, 200:328], canvas[500:596, 916:1044]), (flat, dotted):
        expected = exact(reference.as_batch(render).double(), reference.as_batch(truth).double()).item()
        assert distances(vgg, truth, render) == pytest.approx([expected], abs=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(("wide", "processor"), [(False, "haswell"), (True, "skylake-avx512"), (True, "znver4")])
def test_the_layouts_for_other_processors_are_right_too(wide, processor):
    """LLVM splits wide vectors on any processor, so every layout can be checked everywhere."""
    program = (
        "import sys, pytest; from splatscore.compute import numba_internals, simd; "
        f"simd.HAS_WIDE_REGISTERS, numba_internals.CPU_NAME = {wide}, {processor!r}; "
        f"sys.exit(pytest.main([{__file__!r}, '-q', '-p', 'no:cacheprovider', '-k', 'size2']))"
    )
    environment = os.environ | {"PYTEST_ADDOPTS": ""}
    done = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True)
    assert "2 passed" in done.stdout, done.stdout + done.stderr


@pytest.mark.slow
def test_a_pass_on_two_threads_reuses_the_memory_of_a_pass_on_one(monkeypatch):
    vgg, truth, rings = Vgg(reference.random_weights("vgg")), textured(0, 256, 256), []
    for threads in "1", "2":
        monkeypatch.setenv("SPLATSCORE_THREADS", threads)
        vgg.distance_maps(truth, [truth], lpips_form(Protocol()))
        rings.append([values for _, values in Workspace._idle[-1]])
    assert all(first is second for first, second in zip(*rings, strict=True))
