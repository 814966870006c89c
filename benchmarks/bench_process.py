"""Whole processes: start-up, a real run, threads, and memory at ordinary and at ten times ordinary sizes."""

import os
import sys
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.harness import Row, run_process, run_splatscore
from benchmarks.inputs import CHAIR, LEGO, lego_grid, photo_pair
from splatscore.formats.images import write_png
from splatscore.formats.splats.inria_ply import write_inria_ply


def pair_folders(folder, height, width, views=1):
    for side, image in zip(("renders", "truth"), photo_pair(height, width), strict=True):
        write_png(folder / side / "0.png", image)
        for number in range(1, views):
            os.link(folder / side / "0.png", folder / side / f"{number}.png")
    return folder / "renders", folder / "truth"


def typical(*arguments):
    return median(run_splatscore(*arguments)[0] for _ in range(5))


def time_and_memory(work, *arguments, target=""):
    seconds, peak = run_splatscore(*arguments)
    yield Row(work, seconds)
    yield Row("Its peak memory", peak, target=target, unit="MB")


def rows():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        lego = "eval", LEGO / "lego.ply", LEGO, "--protocol", "inria-2023"
        cold = run_splatscore(*lego, NUMBA_CACHE_DIR=str(folder / "cold"))[0]
        warm = run_splatscore(*lego, NUMBA_CACHE_DIR=str(folder / "cold"))[0]
        yield Row("lego, three metrics, first run with every kernel compiling", cold, target="30 s")
        yield Row("The same, later runs", warm)
        yield Row("`--help`", typical("--help"), target="0.3 s")
        one_pair = pair_folders(folder / "one", 800, 800)
        yield Row("One pair, PSNR and SSIM", typical("eval", *one_pair, "--metrics", "psnr,ssim"), target="1 s")

        chair, saved = ("eval", CHAIR, "--protocol", "inria-2024"), CHAIR / "test/ours_30000"
        run_splatscore("eval", *pair_folders(folder / "tiny", 64, 64))
        ours, peak = run_splatscore(*chair)
        theirs, their_peak = run_process(
            sys.executable, "-m", "benchmarks.pytorch_metrics", saved / "renders", saved / "gt"
        )
        yield Row("chair-3dgs, three metrics", ours, "PyTorch script", theirs, "6x")
        yield Row("Its peak memory", peak, "PyTorch script", their_peak, unit="MB")
        yield Row("The same on two threads", ours, "one thread", run_splatscore(*chair, "--threads", 1)[0], "1.8x")

        yield from time_and_memory(
            "Three 2-megapixel pairs, three metrics",
            "eval",
            *pair_folders(folder / "hd", 1080, 1920, 3),
            target="1000 MB",
        )
        yield from time_and_memory(
            "One 16-megapixel pair, three metrics", "eval", *pair_folders(folder / "big", 3264, 4896), target="2000 MB"
        )
        for views in 200, 2000:
            many = pair_folders(folder / str(views), 520, 779, views)
            yield from time_and_memory(
                f"{views} pairs of 779×520, PSNR and SSIM", "eval", *many, "--metrics", "psnr,ssim"
            )
        write_inria_ply(folder / "large.ply", lego_grid(8, degree=3))
        large = "eval", folder / "large.ply", LEGO, "--metrics", "psnr,ssim", "--protocol", "inria-2023"
        # The grid of copies resembles no image of lego, so its world frame cannot be measured.
        work = "6.6M splats with SH 3 (1.5 GB), 10 views, PSNR and SSIM"
        yield from time_and_memory(work, *large, "--transform", "none")
