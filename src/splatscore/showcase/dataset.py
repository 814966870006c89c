"""Writing the demo's scene as an ordinary dataset."""

import math
from pathlib import Path

import numpy as np

from splatscore.compute.progress import track
from splatscore.compute.threads import stream
from splatscore.formats.files import json_text, write_atomically
from splatscore.formats.images import write_png
from splatscore.model.camera import Camera, look_at
from splatscore.showcase.still_life import PARTS, trace

_WIDTH, _HEIGHT, _ANGLE = 360, 270, 0.73
_SPLITS = {"test": (10, 0.0), "train": (4, 0.5)}
"""How many views each has, and where on the circle it starts."""
_DEPTH_STEP = 1e-4


def write_dataset(folder: Path) -> None:
    """Write it in Blender's layout, with depth and part labels for the test views."""
    cameras = {
        (split, index): _camera(2 * math.pi * (index + start) / count)
        for split, (count, start) in _SPLITS.items()
        for index in range(count)
    }

    def write(key: tuple[str, int]) -> None:
        (split, index), (rgba, depth, labels) = key, trace(cameras[key])
        write_png(folder / split / f"r_{index}.png", rgba)
        if split == "test":
            write_png(folder / "depth" / f"r_{index}.png", np.rint(depth / _DEPTH_STEP).astype(np.uint16))
            write_png(folder / "parts" / f"r_{index}.png", labels)

    list(track(stream(write, cameras, at_once=len(cameras)), len(cameras), "Ray tracing"))
    for split in _SPLITS:
        frames = [
            {
                "file_path": f"./{split}/r_{index}",
                "transform_matrix": (camera.camera_to_world * [1, -1, -1, 1]).tolist(),
                **({"depth_path": f"./depth/r_{index}.png"} if split == "test" else {}),
            }
            for (own, index), camera in cameras.items()
            if own == split
        ]
        listing = {"camera_angle_x": _ANGLE, "integer_depth_scale": _DEPTH_STEP, "frames": frames}
        write_atomically(folder / f"transforms_{split}.json", json_text(listing))
    write_atomically(folder / "parts.json", json_text({part.name: label for label, part in enumerate(PARTS, 1)}))


def _camera(turn: float) -> Camera:
    position = np.array([3.4 * math.sin(turn), -3.4 * math.cos(turn), 2.1 + 0.35 * math.sin(2 * turn)])
    focal = _WIDTH / 2 / math.tan(_ANGLE / 2)
    pose = look_at(position, np.array([0, 0, 0.02]), np.array([0.0, 0, 1]))
    return Camera(width=_WIDTH, height=_HEIGHT, fx=focal, fy=focal, cx=_WIDTH / 2, cy=_HEIGHT / 2, world_to_camera=pose)
