"""PGSR's plane depth, against planes and against a blend that is written out in full."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from splatscore.protocol.axes import Protocol
from splatscore.rendering.plane_depth import plane_depth, shortest_axes
from splatscore.rendering.rasteriser import rasterise
from tests.support.geometry import rays
from tests.support.scenes import orbit_camera, random_splats

CAMERA, PROTOCOL = orbit_camera(0.4), Protocol(antialiasing="off")


def depth_of(splats):
    return plane_depth(splats, shortest_axes(splats), CAMERA, lambda model: rasterise(model, CAMERA, PROTOCOL))


def test_splats_in_one_plane_give_that_plane_however_faint_they_are():
    splats = random_splats(50, degree=0)
    flat = {"means": splats.means * [1, 1, 0], "scales": splats.scales * [1, 1, 1e-3], "quats": [[1, 0, 0, 0]] * 50}
    depth, alpha = depth_of(replace(splats, **{name: np.float32(values) for name, values in flat.items()}))
    expected = -CAMERA.position[2] / (rays(CAMERA) @ CAMERA.camera_to_world[2, :3])
    assert ((alpha > 0) & (alpha < 0.1)).sum() > 20 and not depth[alpha == 0].any()
    np.testing.assert_allclose(depth[alpha > 0], expected[alpha > 0], rtol=2e-4)


def test_normals_and_offsets_are_blended_before_they_are_divided():
    splats = random_splats(6, degree=0, size=0.5)
    axes = CAMERA.world_to_camera[:3, :3] @ Rotation.from_quat(np.roll(splats.quats, -1, axis=1)).as_matrix()
    centres = splats.means @ CAMERA.world_to_camera[:3, :3].T + CAMERA.world_to_camera[:3, 3]
    distance = slope = 0
    for index in range(6):
        # A splat's weight in each pixel is the image in which it alone is white.
        sh = np.where(np.arange(6) == index, 1, -1)[:, None, None] * np.full((6, 1, 3), np.pi**0.5)
        weight = rasterise(replace(splats, sh=np.float32(sh)), CAMERA, PROTOCOL).colour[..., 0]
        normal = axes[index, :, splats.scales[index].argmin()]
        normal = -normal * np.sign(normal @ centres[index])
        distance, slope = distance - weight * (normal @ centres[index]), slope - weight * (rays(CAMERA) @ normal)
    solid = slope > 0.05
    assert solid.sum() > 500
    np.testing.assert_allclose(depth_of(splats)[0][solid], distance[solid] / slope[solid], rtol=1e-4)
