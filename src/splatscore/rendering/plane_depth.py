"""PGSR's depth: each splat is a plane, and a pixel's ray meets the blend of those planes.

The planes are blended by rendering them as colours, so this works with any rasteriser.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from splatscore.metrics.depth import pixel_rays
from splatscore.model.arrays import Floats
from splatscore.model.camera import Camera
from splatscore.model.frame import Frame
from splatscore.model.splats import SH_C0, Splats


def shortest_axes(splats: Splats) -> Floats:
    """Return each splat's normal in the world, with either sign: its shortest axis, or a surfel's third."""
    axis = np.full(len(splats), 2) if splats.are_surfels else splats.scales.argmin(axis=1)
    unit, w, vector = np.eye(3, dtype=np.float32)[axis], splats.quats[:, :1], splats.quats[:, 1:]
    return np.asarray(unit + 2 * np.cross(vector, np.cross(vector, unit) + w * unit))


def plane_depth(
    splats: Splats, normals: Floats, camera: Camera, render: Callable[[Splats], Frame]
) -> tuple[Floats, Floats]:
    """Return z-depth, with 0 where the ray misses the plane, and opacity.

    `normals` are from `shortest_axes`. `camera` gives the rays, and `render` renders a model from the same pose.
    """
    offsets = np.einsum("ij,ij->i", normals, splats.means - camera.position.astype(np.float32))[:, None]
    facing = np.where(offsets > 0, -normals, normals) @ camera.world_to_camera[:3, :3].T.astype(np.float32)

    def blend(values: Floats) -> Frame:
        return render(replace(splats, sh=np.broadcast_to((values - 0.5) / SH_C0, (len(splats), 3))[:, None]))

    # The rasteriser clamps colours at 0, so normals are moved into [0, 1] and back.
    blended, distance = blend((facing + 1) / 2), blend(np.abs(offsets)).colour[..., 0]
    assert blended.alpha is not None
    normal = 2 * blended.colour - blended.alpha[..., None]
    across, down = pixel_rays(camera)
    slope = -(normal[..., 0] * across + normal[..., 1] * down[:, None] + normal[..., 2] + 1e-8)
    depth = np.divide(distance, slope, out=np.zeros_like(slope), where=slope > 0)
    return depth.astype(np.float32), blended.alpha
