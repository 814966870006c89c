"""Benchmark inputs, made larger from the real ones."""

from functools import cache

import numpy as np

import splatscore
from benchmarks.harness import DATA
from splatscore.formats.images import read_image
from splatscore.model.camera import Camera, look_at
from splatscore.model.splats import Splats

LEGO = DATA / "checkpoints/lego-gsplat"
CHAIR = DATA / "runs/chair-3dgs"


@cache
def photo_pair(height, width):
    """A real render and its ground truth, mirrored outward to any size, with noise so that no two tiles are equal."""
    saved = DATA / "runs/kitchen-corgs/kitchen_15/test/ours_30000"
    random, images = np.random.default_rng(0), []
    for side in "renders", "gt":
        image = read_image(saved / side / "DSCF0656.png")
        grown = np.pad(image, [(0, max(height - 520, 0)), (0, max(width - 779, 0)), (0, 0)], mode="symmetric")
        images.append(grown[:height, :width] ^ random.integers(0, 2, (height, width, 3), dtype=np.uint8))
    return tuple(images)


def lego_grid(side, *, degree=0, axes=3):
    """side³ copies of lego, shrunk to fill the space of one."""
    lego = splatscore.read_splats(LEGO / "lego.ply")
    places = (np.indices((side,) * 3).reshape(3, -1).T - (side - 1) / 2) * [1.6, 2.4, 1.8]
    count = len(places)
    return Splats(
        means=((lego.means + places[:, None]).reshape(-1, 3) / side).astype(np.float32),
        scales=np.tile(lego.scales[:, :axes] / np.float32(side), (count, 1)),
        quats=np.tile(lego.quats, (count, 1)),
        opacities=np.tile(lego.opacities, count),
        sh=np.tile(lego.sh[:, : (degree + 1) ** 2], (count, 1, 1)),
    )


def camera_at(position, width=800, height=800):
    pose = look_at(np.array(position, float), np.zeros(3), np.array([0.0, 0, 1]))
    focal = 1111.0 * width / 800
    return Camera(width=width, height=height, fx=focal, fy=focal, cx=width / 2, cy=height / 2, world_to_camera=pose)
