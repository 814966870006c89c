"""Frames of the CPU rasteriser, beside the yardstick renderer."""

import os
import runpy

import numpy as np

from benchmarks.harness import SHARED, Row, race
from benchmarks.inputs import camera_at, lego_grid
from splatscore.model.splats import SH_C0
from splatscore.protocol.presets import PRESETS
from splatscore.rendering.rasteriser import rasterise

INRIA = PRESETS["inria-2023"].protocol
OUTSIDE, INSIDE = camera_at((2.5, 2.5, 2)), camera_at((0.3, 0.5, 0.35))


def against_yardstick(yardstick, work, splats, camera, target=""):
    flat = splats.means, splats.scales, splats.quats, splats.opacities, np.maximum(0.5 + SH_C0 * splats.sh[:, 0], 0)
    arguments = flat, camera.world_to_camera, camera.width, camera.height, camera.fx
    error = np.mean((rasterise(splats, camera, INRIA).colour - yardstick(*arguments)) ** 2)
    assert error < 1e-7, error
    # Several frames in a row, since the yardstick's threads keep spinning for a while after it returns.
    ours, theirs = race(
        lambda: [rasterise(splats, camera, INRIA) and None for _ in range(4)],
        lambda: [len(yardstick(*arguments)) for _ in range(4)],
    )
    return Row(f"{len(splats):,} splats, {work}", ours / 4, "yardstick", theirs / 4, target)


def rows():
    yardstick = runpy.run_path(str(SHARED / "yardstick.py"))["render"]
    for side, target in (1, ""), (2, "1.5x"), (5, "2x"):
        yield against_yardstick(yardstick, "800×800", lego_grid(side), OUTSIDE, target)
    yield against_yardstick(yardstick, "from inside", lego_grid(1), INSIDE)
    yield against_yardstick(yardstick, "from inside", lego_grid(5), INSIDE)
    yield against_yardstick(yardstick, "4896×3264", lego_grid(3), camera_at((2.5, 2.5, 2), 4896, 3264))

    def frame(splats):
        return race(lambda: rasterise(splats, OUTSIDE, INRIA))[0]

    yield Row("1,603,500 surfels", frame(lego_grid(5, axes=2)))
    yield Row("6,567,936 splats with SH 3", frame(lego_grid(8, degree=3)))

    def on_threads(count, splats):
        os.environ["SPLATSCORE_THREADS"] = str(count)
        rasterise(splats, OUTSIDE, INRIA)

    splats = lego_grid(5)
    two, one = race(lambda: on_threads(2, splats), lambda: on_threads(1, splats), rounds=9)
    yield Row("1,603,500 splats on two threads", two, "one thread", one, "1.8x")
