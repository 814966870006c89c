"""The counts against Inria's own, and against a plain float64 projection."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from splatscore.formats.splats.detect import read_splats
from splatscore.model.camera import Camera
from splatscore.model.splats import Splats
from splatscore.protocol.axes import Protocol
from splatscore.rendering.census import footprints, inria_tiles
from splatscore.rendering.rasteriser import rasterise
from tests.support.scenes import orbit_camera, random_splats


def some(splats, chosen):
    return Splats(**{name: getattr(splats, name)[chosen] for name in ("means", "scales", "quats", "opacities", "sh")})


def tiles_of_each(splats, camera):
    """Inria's rule, splat by splat: a square of three standard deviations along the longer axis."""
    rotation, counts = camera.world_to_camera[:3, :3], []
    size, focal = np.array([camera.width, camera.height]), np.array([camera.fx, camera.fy])
    for mean, scale, quat in zip(splats.means, splats.scales, splats.quats, strict=True):
        *offset, z = rotation @ mean + camera.world_to_camera[:3, 3]
        if z <= 0.2:
            continue
        slope = np.clip(offset / z, -0.65 * size / focal, 0.65 * size / focal)
        jacobian = np.column_stack([np.eye(2), -slope]) * focal[:, None] / z
        axes = jacobian @ rotation @ Rotation.from_quat(quat, scalar_first=True).as_matrix() * scale
        small, large = np.linalg.eigvalsh(axes @ axes.T + 0.3 * np.eye(2))
        radius = np.ceil(3 * np.sqrt((small + large) / 2 + max((large - small) / 2, 0.1**0.5)))
        centre, grid = offset / z * focal + size / 2 - 0.5, np.ceil(size / 16)
        first, last = (np.clip(np.trunc((centre + reach) / 16), 0, grid) for reach in (-radius, radius + 15))
        counts.append(int(np.prod(last - first)))
    return np.array([count for count in counts if count])


@pytest.mark.parametrize("name", ["orbit", "inside", "antialiased-orbit", "antialiased-inside"])
def test_tile_instances_are_inrias(data, golden, name):
    stored = np.load(golden / f"renders/inria-{name}.npz")
    (width, height), (fx, fy) = stored["size"].tolist(), stored["focal"]
    pose = stored["world_to_camera"]
    camera = Camera(width=width, height=height, fx=fx, fy=fy, cx=width / 2, cy=height / 2, world_to_camera=pose)
    protocol = Protocol(antialiasing="on" if "antialiased" in name else "off")
    counted = inria_tiles(read_splats(data / "checkpoints/lego-gsplat/lego.ply"), camera, protocol)
    assert counted.total == pytest.approx(int(stored["tile_instances"]), rel=1e-3)


@pytest.mark.parametrize("distance", [4.0, 0.6], ids=["outside", "inside"])
def test_tiles_match_a_plain_projection(distance):
    splats, camera = random_splats(301), orbit_camera(1.0, width=150, height=91, distance=distance)
    expected, counted = tiles_of_each(splats, camera), inria_tiles(splats, camera, Protocol())
    assert counted.total == expected.sum() > len(expected)
    assert np.trim_zeros(counted.by_octave, "b").tolist() == np.bincount(np.log2(expected).astype(int)).tolist()


@pytest.mark.parametrize("axes", [3, 2], ids=["gaussians", "surfels"])
def test_a_footprint_holds_every_pixel_that_the_splat_colours(axes):
    splats, camera = random_splats(40, axes=axes), orbit_camera(distance=2.0)
    boxes, drawn = [], []
    for index in range(len(splats)):
        alone = some(splats, [index])
        rows, columns = np.nonzero(rasterise(alone, camera, Protocol()).alpha)
        drawn.append((np.ptp(rows) + 1) * (np.ptp(columns) + 1) if len(rows) else 0)
        boxes.append(footprints(alone, camera, Protocol()).total)
    assert all(box >= pixels for box, pixels in zip(boxes, drawn, strict=True))
    # A box is a little loose: an ellipse's tips pass between pixel centres, or lie off the screen.
    assert sum(boxes) < 1.35 * sum(drawn)
    together = footprints(splats, camera, Protocol())
    assert (together.total, together.count) == (sum(boxes), np.count_nonzero(boxes))


def test_splats_too_faint_to_render_are_still_sorted_by_inria():
    splats, camera = random_splats(), orbit_camera()
    faint = replace(splats, opacities=np.full(len(splats), 0.003, np.float32))
    assert footprints(faint, camera, Protocol()).count == 0
    assert inria_tiles(faint, camera, Protocol()).total == inria_tiles(splats, camera, Protocol()).total > 0
