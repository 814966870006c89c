"""Depth maps and datasets whose geometry is known in closed form."""

import json

import numpy as np

from splatscore.formats.images import write_png
from tests.support.scenes import noisy, orbit_camera, textured, write_folder

HEIGHT, WIDTH = 48, 64


def rays(camera):
    """(H, W, 3) directions through the pixel centres, with z = 1."""
    v, u = np.mgrid[: camera.height, : camera.width] + 0.5
    return np.dstack([(u - camera.cx) / camera.fx, (v - camera.cy) / camera.fy, np.ones(u.shape)])


def tilted(degrees):
    """The normal of a plane that faces the camera, turned about the vertical."""
    return np.array([np.sin(np.radians(degrees)), 0, -np.cos(np.radians(degrees))])


def plane_depth(degrees=0.0, distance=4.0, camera=None):
    """The plane crosses the optical axis at `distance`."""
    normal = tilted(degrees)
    return (distance * normal[2] / (rays(camera or orbit_camera()) @ normal)).astype(np.float32)


def sphere(camera, distance=4.0, radius=1.0):
    """Depth and normals of a sphere on the optical axis."""
    directions = rays(camera)
    square = (directions**2).sum(axis=2)
    discriminant = distance**2 - square * (distance**2 - radius**2)
    depth = np.where(discriminant > 0, (distance - np.sqrt(np.abs(discriminant))) / square, 0)
    return depth.astype(np.float32), (directions * depth[..., None] - [0, 0, distance]) / radius


def write_posed_pictures(folder, views=2, train_views=3):
    """A Blender dataset of opaque pictures in `folder/data`, and noisy renders of it. Returns (renders, data)."""
    data = folder / "data"
    for split, count in ("test", views), ("train", train_views):
        frames = []
        for index in range(count):
            write_png(data / split / f"r_{index}.png", textured(index))
            matrix = orbit_camera(index).camera_to_world @ np.diag([1, -1, -1, 1])
            frames.append({"file_path": f"./{split}/r_{index}", "transform_matrix": matrix.tolist()})
        document = {"camera_angle_x": 2 * np.arctan(0.5 / 1.2), "frames": frames}
        (data / f"transforms_{split}.json").write_text(json.dumps(document))
    return write_folder(folder / "renders", {f"r_{k}": noisy(textured(k), k) for k in range(views)}), data


def rectangle(top, bottom, left, right, value=255):
    mask = np.zeros((HEIGHT, WIDTH), np.uint8)
    mask[top:bottom, left:right] = value
    return mask


def each_view(values):
    return {"r_0": values, "r_1": values}
