"""A feed-forward benchmark, beside the time that it takes only to decode and crop its images.

By default it has a tenth of RealEstate10K's 6,474 scenes. Set SPLATSCORE_BENCH_SCENES=6474 for the full size.
"""

import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import PIL.Image

from benchmarks.harness import Row, run_splatscore
from splatscore.compute.threads import thread_count
from splatscore.formats.datasets.torch_archive import read_torch_archive
from tests.support.chunks import pillow_crop, write_benchmark

SCENES = int(os.environ.get("SPLATSCORE_BENCH_SCENES", "647"))


def decode_and_crop(root):
    """Time Pillow on as many threads. The encoded frames are in memory already, which favours it."""
    encoded = [image.read().tobytes() for image in read_torch_archive(root / "test/000000.torch")[0]["images"]]

    def one_pair(render):
        pillow_crop(encoded[int(render.stem)], 256)
        np.asarray(PIL.Image.open(render))

    renders, start = list(root.glob("renders/*/color/*.png")), time.perf_counter()
    with ThreadPoolExecutor(thread_count()) as pool:
        list(pool.map(one_pair, renders))
    return time.perf_counter() - start


def rows():
    with tempfile.TemporaryDirectory() as folder:
        index = {f"{k:016x}": {"context": [0, 3 if k % 10 == 0 else 4], "target": [1, 2, 3]} for k in range(SCENES)}
        root = write_benchmark(Path(folder), index, size=(640, 360), side=256, frames=5, scenes_per_chunk=13)
        inputs = root / "renders", root, "--index", root / "index.json", "--protocol", "pixelsplat"
        seconds, peak = run_splatscore("eval", *inputs, "--metrics", "psnr,ssim", "-o", root / "a.json")
        work = f"PSNR and SSIM of {3 * SCENES:,} pairs in {SCENES:,} scenes, whole process"
        yield Row(work, seconds, "only decoding and cropping, with Pillow", decode_and_crop(root), "at least 0.67x")
        yield Row("Its peak memory", peak, target="under 1,000", unit="MB")
        (root / "b.json").write_bytes((root / "a.json").read_bytes())
        yield Row("compare of two such results", run_splatscore("compare", root / "a.json", root / "b.json")[0])
        yield Row("report of one", run_splatscore("report", root / "a.json", "-o", root / "a.html")[0])
