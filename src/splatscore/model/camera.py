"""A camera: x right, y down, z forward, with the top-left pixel's centre at (0.5, 0.5)."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from splatscore.model.arrays import Doubles

LENS_TERMS = {
    "SIMPLE_PINHOLE": "",
    "PINHOLE": "",
    "SIMPLE_RADIAL": "k1",
    "RADIAL": "k1 k2",
    "OPENCV": "k1 k2 p1 p2",
    "OPENCV_FISHEYE": "k1 k2 k3 k4",
    "FULL_OPENCV": "k1 k2 p1 p2 k3 d1 d2 d3",
    "FOV": "a",
    "SIMPLE_RADIAL_FISHEYE": "k1",
    "RADIAL_FISHEYE": "k1 k2",
    "THIN_PRISM_FISHEYE": "k1 k2 p1 p2 k3 k4 sx1 sy1",
    "RAD_TAN_THIN_PRISM_FISHEYE": "k1 k2 k3 k4 k5 k6 p2 p1 sx1 sx2 sy1 sy2",
    "SIMPLE_DIVISION": "a",
    "DIVISION": "a",
    "SIMPLE_FISHEYE": "",
    "FISHEYE": "",
    "EUCM": "a b",
    "EQUIRECTANGULAR": "",
    "BROWN": "k1 k2 k3 k4 p1 p2",
}
"""Each model's coefficients: radial (k) and its divisor (d), tangential (p), prism (s) and the projection's (a, b).

The models are COLMAP's, in the order of their ids. The last is nerfstudio's, whose k4 fits none of those.
"""
PANORAMA = "EQUIRECTANGULAR"


@dataclass(frozen=True)
class Lens:
    """Distortion, as one of the models in `LENS_TERMS`."""

    model: str
    coefficients: tuple[float, ...]
    """The model's parameters after the focal lengths and principal point, in COLMAP's order."""

    @property
    def terms(self) -> dict[str, float]:
        return dict(zip(LENS_TERMS[self.model].split(), self.coefficients, strict=True))


def lens_of(model: str, terms: Mapping[str, float]) -> Lens | None:
    """Build the lens with these terms and zero for the rest, or None if that is a pinhole."""
    coefficients = tuple(float(terms.get(name, 0)) for name in LENS_TERMS[model].split())
    return Lens(model, coefficients) if any(coefficients) or "FISHEYE" in model or model == PANORAMA else None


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
        """Give the camera with the same field of view at another image size."""
        x, y = width / self.width, height / self.height
        return replace(self, width=width, height=height, fx=self.fx * x, fy=self.fy * y, cx=self.cx * x, cy=self.cy * y)

    def fits(self, width: int, height: int) -> bool:
        return have_same_aspect((self.width, self.height), (width, height))


def have_same_aspect(a: tuple[int, ...], b: tuple[int, ...]) -> bool:
    """Test whether two sizes have the same aspect ratio, to within two pixels of the smaller one."""
    return abs(a[0] * b[1] - a[1] * b[0]) <= 2 * max(sum(a), sum(b))


def look_at(position: Doubles, target: Doubles, up: Doubles) -> Doubles:
    """Build the world-to-camera matrix of a camera at `position` that faces `target`."""
    forward = (target - position) / np.linalg.norm(target - position)
    right = np.cross(forward, up)
    right /= np.linalg.norm(right)
    matrix = np.eye(4)
    matrix[:3, :3] = right, np.cross(forward, right), forward
    matrix[:3, 3] = -matrix[:3, :3] @ position
    return matrix
