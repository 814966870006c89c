"""Generated trajectories, and scenes whose cameras are a known amount off."""

import json
import time
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from splatscore.alignment.optimiser import fit_cameras
from splatscore.alignment.target import move_camera
from splatscore.formats.images import write_png
from splatscore.metrics.scorer import Scorer
from splatscore.model.arrays import as_bytes
from splatscore.protocol.axes import Protocol
from splatscore.protocol.pair import make_pair
from splatscore.rendering.rasteriser import rasterise
from splatscore.scene.opening import open_scene
from splatscore.scoring.pose_fit import fit_target
from tests.support.scenes import noisy, orbit_camera, random_splats

OPENGL = np.diag([1.0, -1, -1, 1])


def similarity(degrees=(0, 0, 0), translation=(0, 0, 0), scale=1.0):
    matrix = np.eye(4)
    matrix[:3, :3] = scale * Rotation.from_rotvec(np.radians(degrees)).as_matrix()
    matrix[:3, 3] = translation
    return matrix


def moved_poses(matrix, poses):
    moved = matrix @ poses
    moved[:, :3, :3] /= np.linalg.norm(matrix[:3, 0])
    return moved


def random_path(count=30, seed=0):
    """Camera-to-world poses along a smooth curve."""
    random, along = np.random.default_rng(seed), np.linspace(0, 5, count)[:, None]
    poses = np.tile(np.eye(4), (count, 1, 1))
    poses[:, :3, :3] = Rotation.from_rotvec(
        np.sin(along * random.uniform(0.3, 1, 3) + random.normal(size=3))
    ).as_matrix()
    poses[:, :3, 3] = 3 * np.sin(along * [0.5, 0.9, 1.4] + random.normal(size=3))
    return poses


def with_noise(poses, seed=1, size=0.01):
    random = np.random.default_rng(seed)
    return poses @ np.array([similarity(*random.normal(0, [[30 * size], [size]], (2, 3))) for _ in poses])


def tum_rows(poses, times):
    return np.column_stack([times, poses[:, :3, 3], Rotation.from_matrix(poses[:, :3, :3]).as_quat()])


def write_transforms(file, poses, names, **keys):
    frames = [
        {"file_path": name, "transform_matrix": (pose @ OPENGL).tolist()}
        for name, pose in zip(names, poses, strict=True)
    ]
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps({"camera_angle_x": 2 * np.arctan(0.5 / 1.2), **keys, "frames": frames}))
    return file


def write_colmap(folder, poses, names):
    """The images are listed in reverse, because COLMAP's order is arbitrary."""
    folder.mkdir(parents=True)
    (folder / "cameras.txt").write_text("1 PINHOLE 64 48 76.8 76.8 32 24\n")
    rows = tum_rows(np.linalg.inv(poses), np.zeros(len(poses)))[:, [7, 4, 5, 6, 1, 2, 3]].tolist()
    lines = [
        f"{k + 1} {' '.join(map(repr, row))} 1 {name}\n\n"
        for k, (row, name) in enumerate(zip(rows, names, strict=True))
    ]
    (folder / "images.txt").write_text("".join(reversed(lines)))
    return folder


def displaced(camera, random, degrees, distance):
    """The camera after a rotation and a translation of exactly these sizes, in random directions."""
    axis, direction = (vector / np.linalg.norm(vector) for vector in random.normal(size=(2, 3)))
    return replace(camera, world_to_camera=similarity(degrees * axis, distance * direction) @ camera.world_to_camera)


def detailed_splats(axes=3):
    return random_splats(1500, size=0.05, axes=axes, degree=0)


def photo_of(splats, camera, seed=0):
    return noisy(as_bytes(rasterise(splats, camera, Protocol()).colour), seed, 3)


def write_posed_scene(folder, splats, *, wrong=lambda camera: camera, counts=(3, 4), size=(96, 72)):
    """Write a Blender dataset of noisy renders, with `wrong(camera)` in its camera files. Returns the true poses."""
    true_poses = {}
    for split, count, start in ("test", counts[0], 0.0), ("train", counts[1], 0.4):
        cameras = [orbit_camera(start + 2 * np.pi * k / count, width=size[0], height=size[1]) for k in range(count)]
        for index, camera in enumerate(cameras):
            write_png(folder / split / f"r_{index}.png", photo_of(splats, camera, index))
        poses = np.array([wrong(camera).camera_to_world for camera in cameras])
        write_transforms(folder / f"transforms_{split}.json", poses, [f"./{split}/r_{k}" for k in range(count)])
        true_poses[split] = np.array([camera.camera_to_world for camera in cameras])
    return true_poses


def _re10k(key):
    def opened(data):
        folder = data / "checkpoints/re10k-globalsplat" / key
        return open_scene(folder / "model.ply", folder, split="all", set={"dilation": 0.05, "antialiasing": "off"})

    return opened


REAL_SCENES = {
    "lego": lambda data: open_scene(
        data / "checkpoints/lego-gsplat/lego.ply", data / "checkpoints/lego-gsplat", background="black"
    ),
    "RealEstate10K 1": _re10k("322261824c4a3003"),
    "RealEstate10K 2": _re10k("5aca87f95a9412c6"),
    "2DGS lego": lambda data: open_scene(
        *(data / "trainer-runs/2dgs-lego-colmap" / part for part in ("run", "dataset")), use="checkpoint", split="all"
    ),
}


@dataclass
class DisplacedFit:
    raw: float
    fitted: float
    true: float
    """These three are PSNR."""
    renders: int
    fit_seconds: float
    render_seconds: float


def displaced_fits(scene, count, clock=time.perf_counter):
    """Fit cameras that start 5° and 5% of the scene's depth from the true ones."""
    scorer = Scorer(scene.protocol, ["psnr"])

    def fit_one(index):
        view = scene.views[index % len(scene.views)]
        truth = scene.truth(view)

        def psnr(camera):
            frame = scene.frame(view, replace(truth, camera=camera))
            return scorer.score(make_pair(frame, truth, scene.protocol)).scores["psnr"]

        frame = scene.frame(view, truth, geometry=True)
        depth = np.median(frame.median_depth[frame.alpha > 0.5])
        start = displaced(truth.camera, np.random.default_rng(index), 5, 0.05 * depth)
        times = [clock()]
        scene.frame(view, truth)
        times.append(clock())
        fit = fit_cameras([fit_target(scene, view, replace(truth, camera=start))])
        times.append(clock())
        scores = map(psnr, (start, move_camera(start, fit.similarity), truth.camera))
        return DisplacedFit(*scores, fit.renders, *np.diff(times)[::-1])

    return [fit_one(index) for index in range(count)]
