"""The demo's scene, and its truth: ray-traced analytically, with no use of the splat renderer."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from splatscore.model.arrays import Array, Doubles, as_bytes
from splatscore.model.camera import Camera
from splatscore.showcase.shapes import Ball, Post

_LIGHT = np.c_[[0.45, -0.5, 0.74]] / np.linalg.norm([0.45, -0.5, 0.74])
_SUBPIXELS = ((0.5, 0.5), (0.15, 0.3), (0.7, 0.15), (0.85, 0.7), (0.3, 0.85))
"""The first gives depth and labels."""

Paint = Callable[[Doubles], Doubles]


def _banded(phase: Callable[[Doubles], Doubles], first: str, second: str) -> Paint:
    """Two colours that alternate with the sign of `phase`."""
    a, b = (np.c_[[*bytes.fromhex(colour)]] / 255 for colour in (first, second))
    return lambda points: a + (b - a) * np.clip(0.5 + 4 * phase(points), 0, 1)


@dataclass(frozen=True)
class Part:
    name: str
    shape: Ball | Post
    paint: Paint
    gloss: float = 0.0


PARTS = (
    Part(
        "table", Post(0, 0, 1.25, -0.12, 0), _banded(lambda p: np.sin(7 * p[0]) * np.sin(7 * p[1]), "efe6d5", "7c93a8")
    ),
    Part("globe", Ball((-0.42, -0.3, 0.42), 0.42), _banded(lambda p: p[2] - 2, "c8372d", "c8372d"), gloss=0.55),
    Part(
        "ball", Ball((0.55, -0.42, 0.26), 0.26), _banded(lambda p: np.sin(38 * (p[2] + 0.5 * p[0])), "f2b632", "fff4dc")
    ),
    Part(
        "jar", Post(0.3, 0.52, 0.3, 0, 0.62), _banded(lambda p: np.sin(34 * p[2]) - 0.5, "1f7a8c", "e8f3f1"), gloss=0.15
    ),
    Part("wire", Post(-0.55, 0.62, 0.009, 0, 0.8), _banded(lambda p: p[2] - 2, "8a8f98", "8a8f98")),
)


def matte_colours(part: Part, points: Doubles) -> tuple[Doubles, Doubles]:
    """The colour that every direction sees, and whether the light reaches each point."""
    facing = (part.shape.normals(points) * _LIGHT).sum(axis=0)
    lit = facing > 0
    for other in PARTS[1:]:
        if other is not part:
            lit &= np.isinf(other.shape.hit(points, _LIGHT))
    return part.paint(points) * (0.5 + 0.55 * facing * lit), lit.astype(np.float64)


def highlight(part: Part, normals: Doubles, rays: Doubles) -> Doubles:
    """The white that a glossy part adds to a ray, where it is lit."""
    mirrored = 2 * (normals * _LIGHT).sum(axis=0) * normals - _LIGHT
    return np.asarray(part.gloss * np.maximum(-(mirrored * rays).sum(axis=0), 0) ** 5)


def trace(camera: Camera) -> tuple[Array, Doubles, Array]:
    """RGBA bytes, z-depth with 0 for none, and labels: 0 for none, and else 1 + the index in PARTS."""
    rows, columns = np.indices((camera.height, camera.width)).reshape(2, -1)
    origin = np.c_[camera.position]
    colours, cover = np.zeros((3, len(rows))), np.zeros(len(rows))
    for x, y in reversed(_SUBPIXELS):
        local = np.array(
            [(columns + x - camera.cx) / camera.fx, (rows + y - camera.cy) / camera.fy, np.ones(len(rows))]
        )
        lengths = np.sqrt((local * local).sum(axis=0))
        rays = camera.camera_to_world[:3, :3] @ local / lengths
        distances = np.array([np.full(len(rows), 1e9), *(part.shape.hit(origin, rays) for part in PARTS)])
        labels, distance = distances.argmin(axis=0), distances.min(axis=0)
        for label, part in enumerate(PARTS, 1):
            seen = np.flatnonzero(labels == label)
            points = origin + rays[:, seen] * distance[seen]
            matte, lit = matte_colours(part, points)
            colours[:, seen] += matte + lit * highlight(part, part.shape.normals(points), rays[:, seen])
        cover += labels > 0
    size = camera.height, camera.width
    rgba = np.vstack([colours / np.maximum(cover, 1), cover / len(_SUBPIXELS)]).T.reshape(*size, 4)
    return (
        as_bytes(rgba),
        np.where(labels > 0, distance / lengths, 0).reshape(size),
        labels.reshape(size).astype(np.uint8),
    )
