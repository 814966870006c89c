"""The fit of test cameras beside plain renders and an Adam loop, and `poses` beside evo."""

import importlib.util
import sys
import tempfile
import time
from pathlib import Path
from statistics import mean, median

import numpy as np

from benchmarks.harness import DATA, Row, race, run_process, run_splatscore
from splatscore.alignment.optimiser import fit_cameras
from splatscore.alignment.pyramids import truth_pyramid
from splatscore.alignment.target import Target, move_camera
from splatscore.model.arrays import as_bytes, as_floats
from splatscore.protocol.axes import BLACK, Protocol
from splatscore.rendering.rasteriser import rasterise
from tests.support.poses import REAL_SCENES, displaced, displaced_fits, photo_of, random_path, tum_rows
from tests.support.scenes import orbit_camera, random_splats

STARTS = 25


def fit_rows():
    for name, opened in REAL_SCENES.items():
        fits = displaced_fits(opened(DATA), STARTS)
        reached = sum(fit.fitted > fit.true - 0.02 for fit in fits)
        raw, fitted, true = (mean(getattr(fit, score) for fit in fits) for score in ("raw", "fitted", "true"))
        work = f"Fit from 5° and 5% off, {name} ({raw:.2f} to {fitted:.2f} dB; true camera {true:.2f})"
        yield Row(f"{work}: views that reach the true score", 100 * reached / STARTS, target="98%", unit="%")
        cost = median(fit.fit_seconds for fit in fits) / median(fit.render_seconds for fit in fits)
        yield Row("The time of one fit, in plain renders", cost, target="at most 30", unit="x")


def adam_rows():
    from tests.support.adam_pose_loop import adam_fit

    splats, scores, seconds = random_splats(100, degree=0), {}, {}

    def render(camera, geometry=False):
        return rasterise(splats, camera, Protocol(), geometry=geometry)

    def our_fit(start, image):
        target = Target(start, render, truth_pyramid(image), BLACK, "round")
        return move_camera(start, fit_cameras([target]).similarity)

    for index in range(2):
        true = orbit_camera(index)
        image, start = photo_of(splats, true, index), displaced(true, np.random.default_rng(index), 2, 0.1)
        methods = {
            "no fit": lambda start, image: start,
            "the true camera": lambda start, image, true=true: true,
            "splatscore": our_fit,
            "Adam, 100 steps": lambda start, image: adam_fit(splats, start, image, 100),
            "Adam, 500 steps": lambda start, image: adam_fit(splats, start, image, 500),
        }
        for name, method in methods.items():
            began = time.perf_counter()
            camera = method(start, image)
            seconds.setdefault(name, []).append(time.perf_counter() - began)
            error = np.square(as_floats(as_bytes(render(camera).colour)) - as_floats(image)).mean()
            scores.setdefault(name, []).append(-10 * float(np.log10(error)))
    for name, values in scores.items():
        yield Row(f"PSNR of a 64×48 scene from 2° off: {name}", mean(values), unit="dB")
    yield Row(
        "One fit of that scene", median(seconds["splatscore"]), "Adam, 100 steps", median(seconds["Adam, 100 steps"])
    )


def trajectory_rows(folder):
    truth, times = random_path(100_000), 1.3e9 + np.arange(100_000) / 30
    long = [folder / "estimate.txt", folder / "truth.txt"]
    estimate = truth.copy()
    estimate[:, :3, 3] += np.random.default_rng(0).normal(0, 0.01, (len(truth), 3))
    for file, poses in zip(long, (estimate, truth), strict=True):
        np.savetxt(file, tum_rows(poses, times), "%.7f")
    cases = {"100,000 poses": ("tum", long)}
    if DATA.is_dir():
        kitti = [DATA / "trajectories" / f"KITTI_00_{name}_first1000.txt" for name in ("ORB", "gt")]
        cases = {"KITTI 00's first 1,000 poses": ("kitti", kitti), **cases}
    evo = sys.executable, "-c", "from evo.cli.entry_points import ape; ape()"
    for name, (form, (estimate, true)) in cases.items():
        contenders = [lambda estimate=estimate, true=true: run_splatscore("poses", estimate, true)]
        if importlib.util.find_spec("evo"):
            contenders.append(lambda a=(form, true, estimate): run_process(*evo, *a, "-as", HOME=str(folder)))
        ours, *theirs = race(*contenders, rounds=3 if form == "kitti" else 1, warm=form == "kitti")
        yield Row(f"`poses` as a whole process, {name}", ours, "evo_ape", *theirs, target="no slower")


def rows():
    if DATA.is_dir():
        yield from fit_rows()
    yield from adam_rows()
    with tempfile.TemporaryDirectory() as folder:
        yield from trajectory_rows(Path(folder))
