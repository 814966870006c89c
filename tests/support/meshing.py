"""A ball whose depth is known in closed form, as a model, as depth maps, and as a scene of a surface benchmark."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from splatscore import Splats
from splatscore.formats.images import write_png
from splatscore.formats.splats.inria_ply import write_inria_ply
from splatscore.model.camera import Camera, look_at
from tests.support.geometry import sphere as sphere_depth
from tests.support.runs import write_cfg_args
from tests.support.surfaces import sphere, write_dtu_scan

RADIUS, DISTANCE = 0.2, 1.0
WIDTH, HEIGHT, FOCAL = 128, 96, 200.0
COLOUR = 204, 102, 51
MILLIMETRES, CENTRE = 40.0, np.array([20.0, 20, 20])
"""DTU's scale, and where the ball's centre is in millimetres."""


def ball_cameras(count=14, distance=DISTANCE):
    up, size = np.array([0.1, 0.2, 1]), {"width": WIDTH, "height": HEIGHT}
    intrinsics = {"fx": FOCAL, "fy": FOCAL, "cx": WIDTH / 2, "cy": HEIGHT / 2}
    return [Camera(**size, **intrinsics, world_to_camera=look_at(at, 0 * at, up)) for at in sphere(distance, count)]


def ball_depth(camera):
    return sphere_depth(camera, DISTANCE, RADIUS)[0]


def ball_splats(radius=RADIUS, count=4000, *, surfels=True, centre=(0, 0, 0), overlap=2.2):
    """Opaque discs that are tangent to the ball."""
    normals = sphere(1, count)
    quats = np.column_stack([1 + normals[:, 2], -normals[:, 1], normals[:, 0], np.zeros(count)])
    side = overlap * radius / count**0.5
    parts = {
        "means": radius * normals + centre,
        "scales": np.tile([side, side] if surfels else [side, side, side / 100], (count, 1)),
        "quats": quats / np.linalg.norm(quats, axis=1, keepdims=True),
        "opacities": np.full(count, 0.99),
        "sh": np.tile((np.array(COLOUR) / 255 - 0.5) * 2 * np.pi**0.5, (count, 1, 1)),
    }
    return Splats(**{name: values.astype(np.float32) for name, values in parts.items()})


def write_ball_dataset(root, count=14, *, alpha=True):
    """Write a COLMAP dataset. With `alpha`, its images are RGBA, as in 2DGS's copy of DTU."""
    lines = []
    for index, camera in enumerate(ball_cameras(count)):
        mask = 255 * (ball_depth(camera) > 0)
        image = np.dstack([*(np.full(mask.shape, level) for level in COLOUR), mask]).astype(np.uint8)
        write_png(root / f"images/{index:04}.png", image if alpha else image[..., :3])
        pose = camera.world_to_camera
        numbers = *np.roll(Rotation.from_matrix(pose[:3, :3]).as_quat(), 1), *pose[:3, 3]
        lines.append(f"{index + 1} {' '.join(map(str, numbers))} 1 {index:04}.png\n\n")
    model = root / "sparse/0"
    model.mkdir(parents=True)
    (model / "cameras.txt").write_text(f"1 PINHOLE {WIDTH} {HEIGHT} {FOCAL} {FOCAL} {WIDTH / 2} {HEIGHT / 2}\n")
    (model / "images.txt").write_text("".join(lines))
    (model / "points3D.txt").write_text("")
    return root


def write_ball_run(run, dataset, splats=None):
    """Write a 2DGS run that was trained on every image."""
    write_inria_ply(run / "point_cloud/iteration_30000/point_cloud.ply", ball_splats() if splats is None else splats)
    write_cfg_args(run, dataset, eval=False, render_items=["RGB"])
    return run


@dataclass
class DtuBenchmark:
    run: Path
    dataset: Path
    truth: Path


def write_dtu_benchmark(root, scan=24, *, method="ours", error_mm=0.0):
    """Write `runs/METHOD/scanN`, `data/scanN` and `truth`. The run's ball is `error_mm` too large."""
    dataset, truth = root / f"data/scan{scan}", root / "truth"
    if not dataset.exists():
        write_ball_dataset(dataset)
        scale = np.diag([MILLIMETRES] * 3 + [1])
        scale[:3, 3] = CENTRE
        zoom, matrices = 1600 / WIDTH, {}
        intrinsics = np.array([[FOCAL * zoom, 0, 799.5, 0], [0, FOCAL * zoom, 599.5, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
        for index, camera in enumerate(ball_cameras()):
            matrices[f"world_mat_{index}"] = intrinsics @ camera.world_to_camera @ np.linalg.inv(scale)
            matrices[f"scale_mat_{index}"] = scale
            write_png(dataset / f"mask/{index:03}.png", np.uint8(255) * (ball_depth(camera) > 0))
        np.savez(dataset / "cameras.npz", **matrices)
        write_dtu_scan(truth, sphere(RADIUS * MILLIMETRES, 40_000) + CENTRE, np.ones((41, 41, 41), bool), scan=scan)
    splats = ball_splats(RADIUS + error_mm / MILLIMETRES)
    return DtuBenchmark(write_ball_run(root / f"runs/{method}/scan{scan}", dataset, splats), dataset, truth)
