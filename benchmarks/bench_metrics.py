"""PSNR and SSIM through `evaluate`: on arrays, on folders, and with the diagnosis."""

import shutil
import tempfile
from pathlib import Path

from skimage.metrics import structural_similarity

import splatscore
from benchmarks.harness import DATA, Row, race
from benchmarks.inputs import CHAIR, LEGO, photo_pair
from benchmarks.pytorch_metrics import ssim as pytorch_ssim
from splatscore.compute.threads import spread
from splatscore.formats.images import read_image
from splatscore.metrics.ssim import ssim_form
from splatscore.metrics.ssim import structural_similarity as our_ssim
from tests.support.reference_lpips import as_batch


def ssim_rows(height, width):
    render, truth = photo_pair(height, width)
    batches = as_batch(render), as_batch(truth)
    form = ssim_form(splatscore.Protocol(ssim_border="zero"), (height, width))
    gaussian = {"gaussian_weights": True, "use_sample_covariance": False}
    # Several turns in a row, since PyTorch's threads keep spinning for a while after it returns.
    ours, called, pytorch, scikit = race(
        lambda: [our_ssim(render, truth, form) for _ in range(20)],
        lambda: [splatscore.evaluate(render, truth, metrics="ssim", no_diagnosis=True) for _ in range(20)],
        lambda: pytorch_ssim(*batches),
        lambda: structural_similarity(render, truth, channel_axis=2, **gaussian),
    )
    yield Row(f"SSIM, {width}×{height}", ours / 20, "Inria's formula in PyTorch", pytorch, "30x")
    yield Row(f"SSIM, {width}×{height}", ours / 20, "scikit-image", scikit, "15x")
    yield Row("The same through `evaluate`", called / 20, "Inria's formula in PyTorch", pytorch)


def folder_rows(name, saved):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for side in "renders", "gt":
            (folder / side).mkdir()
            files = sorted((saved / "gt").iterdir())
            for number in range(50):
                shutil.copy(saved / side / files[number % len(files)].name, folder / side / f"view_{number}.png")
        files = list(folder.glob("*/*"))
        ours, bare, decoding = race(
            lambda: splatscore.evaluate(folder / "renders", folder / "gt", metrics="psnr,ssim"),
            lambda: splatscore.evaluate(folder / "renders", folder / "gt", metrics="psnr,ssim", no_diagnosis=True),
            lambda: spread(lambda file: read_image(file).shape, files),
            rounds=7,
        )
    yield Row(f"PSNR and SSIM, 50 {name} pairs", ours, "decoding alone", decoding, "0.77x (1.3 times as long)")
    yield Row(f"PSNR and SSIM, 50 {name} pairs", ours, "without the diagnosis", bare, "0.9x")


def rows():
    for size in (800, 800), (1080, 1920):
        yield from ssim_rows(*size)
    yield from folder_rows("kitchen", DATA / "runs/kitchen-corgs/kitchen_15/test/ours_30000")
    yield from folder_rows("chair", CHAIR / "test/ours_30000")
    ours, bare = race(
        *(
            lambda off=off: splatscore.evaluate(LEGO / "lego.ply", LEGO, metrics="psnr,ssim", no_diagnosis=off)
            for off in (False, True)
        )
    )
    yield Row("PSNR and SSIM, lego's 10 views rendered", ours, "without the diagnosis", bare, "0.9x")
    render, truth = photo_pair(128, 128)
    batches = as_batch(render), as_batch(truth)
    ours, bare, theirs = race(
        lambda: [splatscore.evaluate(*batches, metrics="psnr,ssim") for _ in range(100)],
        lambda: [splatscore.evaluate(*batches, metrics="psnr,ssim", no_diagnosis=True) for _ in range(100)],
        lambda: [(pytorch_ssim(*batches), ((batches[0] - batches[1]) ** 2).mean().log10()) for _ in range(100)],
    )
    yield Row("One 128×128 pair of tensors, in a loop", ours / 100, "PyTorch", theirs / 100)
    yield Row("The same with `no_diagnosis`", bare / 100, "PyTorch", theirs / 100)
