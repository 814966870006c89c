"""LPIPS through `evaluate`, beside plain PyTorch and ONNX Runtime running the same network."""

import tempfile
import warnings
from pathlib import Path

import numba
import numpy as np
import onnxruntime
import torch

import splatscore
from benchmarks.harness import DATA, Row, race
from benchmarks.inputs import LEGO, photo_pair
from benchmarks.pytorch_metrics import vgg_lpips
from splatscore.compute.simd import HAS_WIDE_REGISTERS, total, vectors_of
from splatscore.compute.threads import spread, thread_count
from splatscore.formats.images import read_image
from splatscore.metrics.lpips.alexnet import AlexNet
from splatscore.metrics.lpips.networks import NETWORKS, lpips_form
from splatscore.metrics.lpips.weights import read_weights
from tests.support.reference_lpips import PlainLpips, as_batch

WIDE = 32 if HAS_WIDE_REGISTERS else 16
load, _ = vectors_of(WIDE)


@numba.njit(nogil=True)
def multiply_add(values, turns):
    """Twelve independent chains in registers, which is as fast as a core can multiply and add."""
    w, a, b, c = load(values, 0), load(values, WIDE), load(values, 2 * WIDE), load(values, 3 * WIDE)
    d, e, f = load(values, 4 * WIDE), load(values, 5 * WIDE), load(values, 6 * WIDE)
    for _ in range(turns):
        a, b, c, d, e, f = a * w + w, b * w + w, c * w + w, d * w + w, e * w + w, f * w + w
    return total(a + b + c + d + e + f)


def onnx_session(network, folder):
    axes = {name: {2: "height", 3: "width"} for name in ("render", "truth")}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        example = torch.rand(1, 3, 64, 64), torch.rand(1, 3, 64, 64)
        torch.onnx.export(network, example, folder / "net.onnx", input_names=[*axes], dynamic_axes=axes, dynamo=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count()
    # Its idle threads would otherwise spin on into the next contender's turn.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(folder / "net.onnx", options)


def winograd_flops(height, width):
    """Of the matrix products that splatscore really does for a dense pair."""
    flops = 0
    for level, (stage, tile) in enumerate(zip(NETWORKS["vgg"].stages, (8, 8, 8, 6, 6), strict=True)):
        points = -(-(height >> level) // tile) * -(-(width >> level) // tile) * (tile + 2) ** 2
        flops += sum(4 * (points if c.index else 9 * height * width) * c.inputs * c.outputs for c in stage.convolutions)
    return flops


def contest(work, render, truth, network, session, target):
    batches = as_batch(render), as_batch(truth)
    values = []
    contenders = [
        lambda: values.append(splatscore.evaluate(render, truth, metrics="lpips").mean["lpips"]),
        lambda: values.append(network(*batches).item()),
        lambda: values.append(session.run(None, {"render": batches[0].numpy(), "truth": batches[1].numpy()})[0].item()),
    ]
    ours, pytorch, onnx = race(*contenders, rounds=3, warm=False)
    assert np.ptp(values) < 5e-6, values
    yield Row(work, ours, "PyTorch", pytorch, target)
    yield Row(work, ours, "ONNX Runtime", onnx, "2x")


def rows():
    network = vgg_lpips()
    splatscore.evaluate(*photo_pair(64, 64), metrics="lpips")
    with tempfile.TemporaryDirectory() as folder:
        session = onnx_session(network, Path(folder))
        rendered = splatscore.render(LEGO / "lego.ply", LEGO, output=folder).files[0]
        render, rgba = read_image(rendered), read_image(LEGO / "test" / rendered.name) / 255
    for height, width in (388, 516), (840, 1297), (1080, 1920):
        work = f"LPIPS-VGG, {width}×{height} photograph"
        yield from contest(work, *photo_pair(height, width), network, session, "5x, then 8x")
    truth = np.rint((rgba[..., :3] * rgba[..., 3:] + 1 - rgba[..., 3:]) * 255).astype(np.uint8)
    yield from contest("LPIPS-VGG, 800×800 Blender view", render, truth, network, session, "12x")

    pair, turns = photo_pair(840, 1297), 10**8
    ours, busy = race(
        lambda: splatscore.evaluate(*pair, metrics="lpips"),
        lambda: spread(
            lambda _: multiply_add(np.linspace(0.1, 0.9, 7 * WIDE, dtype="f"), turns), range(thread_count())
        ),
        rounds=3,
    )
    rate, peak = winograd_flops(840, 1297) / ours / 1e9, thread_count() * turns * 12 * WIDE / busy / 1e9
    yield Row(f"LPIPS-VGG's products, {rate / peak:.0%} of the peak", rate, "multiply-adds alone", peak, unit="GFLOP/s")

    weights = read_weights("alex", DATA / "weights/alexnet.safetensors")
    alexnet, plain, form = AlexNet(weights), PlainLpips(weights), lpips_form(splatscore.Protocol())
    batches = [as_batch(image) for image in pair]
    ours, theirs = race(lambda: alexnet.distance_maps(pair[1], [pair[0]], form), lambda: plain(*batches))
    yield Row("LPIPS-AlexNet, 1297×840", ours, "PyTorch", theirs)
