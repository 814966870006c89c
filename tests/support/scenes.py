"""Small seeded inputs."""

import json

import numpy as np
from scipy.ndimage import gaussian_filter

from splatscore.formats.images import write_png
from splatscore.formats.splats.inria_ply import write_inria_ply
from splatscore.model.arrays import as_bytes
from splatscore.model.camera import Camera, look_at
from splatscore.model.splats import Splats
from splatscore.protocol.axes import Protocol
from splatscore.rendering.rasteriser import rasterise


def textured(seed, height=48, width=64, channels=3):
    """A byte image with detail at several scales."""
    noise = np.random.default_rng(seed).normal(size=(height, width, channels))
    image = gaussian_filter(noise, (3, 3, 0)) * 3 + gaussian_filter(noise, (0.8, 0.8, 0)) * 0.3
    return as_bytes(0.5 + 0.6 * image)


def noisy(image, seed, levels=6):
    noise = np.random.default_rng(seed).normal(0, levels, image.shape)
    return np.clip(np.rint(image + noise), 0, 255).astype(np.uint8)


def write_folder(folder, images):
    """`images` maps names, without extension, to arrays."""
    for name, image in images.items():
        write_png(folder / f"{name}.png", image)
    return folder


def random_splats(count=200, *, seed=0, degree=1, axes=3, size=0.12):
    """A cloud about the origin, within a radius of about 1."""
    random = np.random.default_rng(seed)
    quats = random.normal(size=(count, 4))
    sh = random.normal(0, 0.2, (count, (degree + 1) ** 2, 3))
    sh[:, 0] *= 5
    parts = {
        "means": random.uniform(-0.7, 0.7, (count, 3)),
        "scales": size * np.exp(random.normal(-0.5, 0.6, (count, axes))),
        "quats": quats / np.linalg.norm(quats, axis=1, keepdims=True),
        "opacities": np.minimum(random.uniform(0, 1.2, count), 1),
        "sh": sh,
    }
    return Splats(**{name: values.astype(np.float32) for name, values in parts.items()})


def orbit_camera(angle=0.0, *, width=64, height=48, distance=4.0):
    position = distance * np.array([0.9 * np.cos(angle), 0.9 * np.sin(angle), 0.436])
    pose = look_at(position, np.zeros(3), np.array([0.0, 0, 1]))
    focal = 1.2 * width
    return Camera(width=width, height=height, fx=focal, fy=focal, cx=width / 2, cy=height / 2, world_to_camera=pose)


def write_blender_scene(folder, *, test_views=4, train_views=3, width=64, height=48):
    """A Blender dataset whose RGBA truth is a noisy picture of `folder/model.ply`. Returns that file."""
    splats = random_splats()
    for split, count, start in ("test", test_views, 0.0), ("train", train_views, 0.4):
        frames = []
        for index in range(count):
            camera = orbit_camera(start + 2 * np.pi * index / count, width=width, height=height)
            frame = rasterise(splats, camera, Protocol())
            straight = as_bytes(frame.colour / np.maximum(frame.alpha, 1e-6)[..., None])
            write_png(folder / split / f"r_{index}.png", np.dstack([noisy(straight, index), as_bytes(frame.alpha)]))
            matrix = camera.camera_to_world @ np.diag([1, -1, -1, 1])
            frames.append({"file_path": f"./{split}/r_{index}", "transform_matrix": matrix.tolist()})
        document = {"camera_angle_x": 2 * np.arctan(0.5 / 1.2), "frames": frames}
        (folder / f"transforms_{split}.json").write_text(json.dumps(document))
    write_inria_ply(folder / "model.ply", splats)
    return folder / "model.ply"
