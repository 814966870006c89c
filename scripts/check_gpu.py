"""Check a GPU against the golden values and the CPU, and race it against the usual way.

It uses no network. The exit status is 1 if a check fails or a speed target is missed.
"""

import argparse
import itertools
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import splatscore
from benchmarks import gpu_race
from benchmarks.harness import DATA, SHARED
from benchmarks.inputs import photo_pair
from benchmarks.parity import (
    GOLDEN,
    TOLERANCES,
    Check,
    agreement,
    golden_metrics,
    golden_renders,
    golden_scores,
    largest_gap,
)
from splatscore.devices.accelerator import PIECE
from splatscore.devices.base import Device
from splatscore.devices.gpus import CudaDevice, TorchDevice
from splatscore.devices.torch_lpips import TorchLpips
from splatscore.formats.files import write_atomically
from splatscore.metrics.lpips.alexnet import AlexNet
from splatscore.metrics.lpips.networks import lpips_form
from splatscore.metrics.lpips.weights import WEIGHTS_VARIABLE, locate_weights, read_weights
from splatscore.model.arrays import as_bytes
from splatscore.model.errors import InputError
from splatscore.protocol.axes import Protocol
from splatscore.protocol.values import choices_of
from tests.support.reference_lpips import random_weights
from tests.support.scenes import orbit_camera, random_splats

PARTS = "golden", "cpu", "speed"


def differing_hashes(device):
    """A signature is the CPU's only if the device's arithmetic agrees to the last bit."""
    floats = np.random.default_rng(0).random((64, 64, 4), np.float32) * np.float32(1.1)
    differing = 0
    for image, rule, quantiser in itertools.product(
        (floats, as_bytes(floats)), choices_of("truth_alpha"), choices_of("quantiser")
    ):
        axes = {"truth_alpha": rule, "quantiser": quantiser, "clamp": False, "background": (0.2, 1, 0.7)}
        options = {"metrics": "mse", "set": axes, "no_diagnosis": True}
        tensor = torch.tensor(image, device=device.accelerator.device)
        ours = splatscore.evaluate(tensor, tensor, device=device, **options)
        differing += ours.truth_hash != splatscore.evaluate(image, image, device="cpu", **options).truth_hash
    return differing


def against_the_cpu(device, rehearsal):
    """What the golden values leave out: several pieces, AlexNet, long tile lists and a trainer's tensors."""
    height, width = (35, 50) if rehearsal else (PIECE[0] + 213, PIECE[1] + 311)
    render, truth = photo_pair(height, width)
    tensors = [
        torch.tensor(image, device=device.accelerator.device).permute(2, 0, 1) / 255 for image in (render, truth)
    ]
    theirs = splatscore.evaluate(render, truth, device="cpu")
    with torch.autocast(device.accelerator.device.type):
        ours = splatscore.evaluate(*tensors, device=device)
    yield Check("truth prepared on the device, differing hashes", differing_hashes(device), 0)
    for metric, value in theirs.mean.items():
        yield Check(f"{metric} of tensors under autocast, error", abs(ours.mean[metric] - value), TOLERANCES[metric])

    weights, form = random_weights("alex"), lpips_form(Protocol())
    distances = [
        sum(stage.mean(dtype=np.float64) for stage in network.distance_maps(truth, [render], form))
        for network in (TorchLpips(weights, device.accelerator), AlexNet(weights))
    ]
    yield Check("AlexNet with random weights, error", largest_gap(*distances), TOLERANCES["lpips"])

    if not isinstance(device, CudaDevice):
        return
    camera = orbit_camera(width=20, height=12) if rehearsal else orbit_camera(width=width, height=height)
    for kind, axes, least in ("Gaussians", 3, 80), ("surfels", 2, 70):
        # At full size these have more entries than are sorted at once.
        splats = random_splats(12 if rehearsal else 60_000, degree=4, axes=axes, size=0.2)
        ours, theirs = (path.rasterise(splats, camera, Protocol(), geometry=True) for path in (device, Device()))
        for name in "colour", "alpha", "normal_sum" if axes == 2 else "inverse_depth":
            yield agreement(f"large {kind} {name}", getattr(ours, name), getattr(theirs, name), least)


def speed(name, rehearsal):
    views, splats, side = (2, 30, 16) if rehearsal else (200, 1_000_000, 800)
    job, frame, gaps = gpu_race.measure(name, views, splats, side)
    # A race counts only if both did the same job. The rasterisers differ slightly, as for the other trainers.
    for (metric, gap), tolerance in zip(gaps.items(), (0.03, 1e-3, 1e-3), strict=True):
        yield Check(f"{metric} of the usual way, difference", gap, tolerance)
    for row, target in (job, 3), (frame, 1):
        print(row, file=sys.stderr)
        if not rehearsal:
            times = f"{row.ours:.4g} s against {row.theirs:.4g} s"
            yield Check(f"{row.work}: {times}, speed-up", row.theirs / row.ours, target, is_least=True)


def run_checks(name, parts):
    rehearsal = name == gpu_race.REHEARSAL
    device = gpu_race.open_device(name)
    if not isinstance(device, TorchDevice):
        raise InputError(f"--device {name} is no GPU. Give cuda, cuda:N, mps or {gpu_race.REHEARSAL}.")
    if not (DATA.is_dir() and GOLDEN.is_dir()):
        raise InputError(f"{SHARED}: the data and golden folders are not there. Carry them beside the clone.")
    print(f"{device.name}, torch {torch.__version__}\n\n| Check | Measured | Bound | |\n| --- | --- | --- | --- |")
    # As a trainer may have left them. The checks fail if either reaches a metric.
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = True
    if "golden" in parts:
        # The simulator would take hours over real frames.
        drawer = TorchDevice(torch.device("cpu"), device.name) if rehearsal else device
        yield from golden_metrics(device, rehearsal)
        yield from golden_renders(drawer)
        yield from golden_scores(drawer, rehearsal)
    if "cpu" in parts:
        yield from against_the_cpu(device, rehearsal)
    if "speed" in parts and isinstance(device, CudaDevice):
        yield from speed(name, rehearsal)


def pack_weights(file):
    """Only the convolutions, which are a ninth of the published file."""
    convolutions = read_weights("vgg", locate_weights("vgg")).convolutions
    tensors = {
        f"features.{index}.{name}": values
        for index, pair in convolutions.items()
        for name, values in zip(("weight", "bias"), pair, strict=True)
    }
    write_atomically(file, safetensors.numpy.save(tensors))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", help=f"cuda, cuda:N, mps, or {gpu_race.REHEARSAL} for no GPU")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    weights = parser.add_mutually_exclusive_group(required=True)
    weights.add_argument("--weights", metavar="FILE", help="the VGG16 weights")
    weights.add_argument("--pack-weights", metavar="FILE", help="only write them, on a machine with a network")
    arguments = parser.parse_args()
    if arguments.pack_weights:
        pack_weights(arguments.pack_weights)
        return 0
    if arguments.device == gpu_race.REHEARSAL and not os.environ.get("NUMBA_ENABLE_CUDASIM"):
        # Numba has read its settings by now.
        return subprocess.call([sys.executable, *sys.argv], env=os.environ | {"NUMBA_ENABLE_CUDASIM": "1"})
    os.environ[f"{WEIGHTS_VARIABLE}_VGG"] = str(locate_weights("vgg", arguments.weights))
    failed = 0
    for check in run_checks(arguments.device, arguments.parts):
        print(check, flush=True)
        failed += not check.passed
    if failed:
        print(f"\nFailed: {failed}.")
    elif arguments.device == gpu_race.REHEARSAL or not {"golden", "cpu"} <= {*arguments.parts}:
        print("\nAll passed. Only the golden and cpu parts together, on a GPU, verify a path.")
    else:
        print(f'\nAll passed. Add "{arguments.device.partition(":")[0]}" to VERIFIED in devices/choose.py.')
    return int(failed > 0)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except InputError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
