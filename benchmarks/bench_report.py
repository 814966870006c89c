"""The time and size of a report on 200 views of three methods, and on 19,422 views of 6,474 scenes."""

import os
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.harness import DATA, Row, run_splatscore
from splatscore import evaluate
from splatscore.api.saving import save
from splatscore.formats.images import read_image
from tests.support.reports import many_scenes
from tests.support.scenes import noisy, textured, write_folder

VIEWS = 200


def saved_results(folder, truth, methods, metrics):
    """Give a few images many names. Equal pixels have equal scores, so each image is scored only once."""
    write_folder(folder / "truth", dict(enumerate(truth)))
    results = [
        evaluate(write_folder(folder / name, dict(enumerate(renders))), folder / "truth", metrics=metrics)
        for name, renders in methods.items()
    ]
    for side in "truth", *methods:
        for number in range(len(truth), VIEWS):
            os.link(folder / side / f"{number % len(truth)}.png", folder / side / f"{number}.png")
    for result in results:
        views = [replace(result.views[number % len(truth)], name=str(number)) for number in range(VIEWS)]
        save(replace(result, views=views), folder / f"{result.name}.json")
    return [folder / f"{name}.json" for name in methods]


def measure(work, truth, methods, metrics):
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder, "report.html")
        files = saved_results(Path(folder), truth, methods, metrics)
        seconds, peak = run_splatscore("report", *files, "-o", page, *(f"--view={number}" for number in range(6)))
        work = f"Report, {VIEWS} views × 3 methods, 6 with images, {work}"
        yield Row(work, seconds)
        yield Row(f"{work}: size", page.stat().st_size / 1e6, target="under 15 MB", unit="MB")
        yield Row(f"{work}: peak memory", peak, unit="MB")


def measure_many_scenes():
    """The scores are random and have no images, so this measures the statistics, the charts and the tables."""
    random = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        page, files = Path(folder, "report.html"), [Path(folder, f"{name}.json") for name in "AB"]
        for mean, file in enumerate(files, 25):
            save(many_scenes(file.stem, random.normal(mean, 3, 19_422)), file)
        seconds, peak = run_splatscore("report", *files, "-o", page, "--no-pictures")
        work = "Report, 19,422 views of 6,474 scenes × 2 methods, no images"
        yield Row(work, seconds)
        yield Row(f"{work}: size", page.stat().st_size / 1e6, unit="MB")
        yield Row(f"{work}: peak memory", peak, unit="MB")


def rows():
    yield from measure_many_scenes()
    if runs := sorted(DATA.glob("runs/kitchen-corgs/*/test/ours_30000")):
        names = sorted(file.name for file in (runs[0] / "gt").iterdir())
        truth = [read_image(runs[0] / "gt" / name) for name in names]
        methods = {run.parents[1].name: [read_image(run / "renders" / name) for name in names] for run in runs}
        yield from measure("779×520 photos, with LPIPS maps", truth, methods, "psnr,ssim,lpips")
    truth = [noisy(textured(seed, 1064, 1600), seed) for seed in range(2)]
    methods = {f"noise{level}": [noisy(image, level, level) for image in truth] for level in (9, 6, 4)}
    yield from measure("1600×1064 noise", truth, methods, "psnr,ssim")
