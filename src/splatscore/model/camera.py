"""A camera: x right, y down, z forward, with the top-left pixel's centre at (0.5, 0.5)."""

from dataclasses import dataclass, replace

import numpy as np

from splatscore.model.arrays import Doubles


@dataclass(frozen=True)
class Lens:
    """Distortion, as one of COLMAP's camera models."""

    model: str
    coefficients: tuple[float, ...]
    """The model's parameters after the focal lengths and principal point, in COLMAP's order."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Camera:
    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    world_to_camera: Doubles
    """(4, 4)."""
    lens: Lens | None = None
    """None for a pinhole."""

    @property
    def camera_to_world(self) -> Doubles:
        return np.asarray(np.linalg.inv(self.world_to_camera), np.float64)

    @property
    def position(self) -> Doubles:
        return self.camera_to_world[:3, 3]

    def resized(self, width: int, height: int) -> "Camera":
        """The same field of view on another pixel grid."""
        x, y = width / self.width, height / self.height
        return replace(self, width=width, height=height, fx=self.fx * x, fy=self.fy * y, cx=self.cx * x, cy=self.cy * y)


def look_at(position: Doubles, target: Doubles, up: Doubles) -> Doubles:
    """The world-to-camera matrix of a camera at `position` that faces `target`."""
    forward = (target - position) / np.linalg.norm(target - position)
    right = np.cross(forward, up)
    right /= np.linalg.norm(right)
    matrix = np.eye(4)
    matrix[:3, :3] = right, np.cross(forward, right), forward
    matrix[:3, 3] = -matrix[:3, :3] @ position
    return matrix
