"""The arithmetic of splatting, written once for the CPU's vectors and a GPU's scalars.

Pixel centres are at whole coordinates here. A splat's `shape` is six numbers: the upper triangle of a
Gaussian's covariance, or a surfel's two scaled tangents.
"""

from typing import NamedTuple

import numpy as np

from splatscore.compute.kernels import inline
from splatscore.compute.lanewise import absolute, ceil, exp2, floor, log2_or_above, maximum, minimum, sqrt, where
from splatscore.compute.simd import Lanes
from splatscore.model.camera import Camera
from splatscore.protocol.axes import Protocol

F = np.float32
Triple = tuple[Lanes, Lanes, Lanes]
Box = tuple[Lanes, Lanes, Lanes, Lanes]
"""Left, right, top and bottom, in pixels. Right and bottom lie just outside."""

FAINTEST_ALPHA = F(1 / 255)
LOG2_E = F(np.log2(np.e))
NO_COMPENSATION, AREA_COMPENSATION, MIP_COMPENSATION = range(3)
UNCUT, INRIA_TILES, GSPLAT_TILES = range(3)


class Setup(NamedTuple):
    """A camera and a rasteriser's rules, as the plain numbers that a kernel takes."""

    to_x: tuple[F, ...]
    to_y: tuple[F, ...]
    to_z: tuple[F, ...]
    """The rows of the world-to-camera matrix."""
    position: tuple[F, ...]
    width: F
    height: F
    fx: F
    fy: F
    cx: F
    cy: F
    near: F
    dilation: F
    compensation: int
    compensation_floor: F
    footprint: int
    alpha_cap: F
    least_transmittance: F
    """A pixel is finished at the first splat that would leave less transmittance than this."""
    surfels: bool


def make_setup(camera: Camera, protocol: Protocol, *, surfels: bool) -> Setup:
    to_x, to_y, to_z = (tuple(row) for row in camera.world_to_camera[:3].astype(F))
    cx, cy = (camera.cx, camera.cy) if protocol.principal_point else (camera.width / 2, camera.height / 2)
    compensation = MIP_COMPENSATION if protocol.compensation == "mip-splatting" else AREA_COMPENSATION
    return Setup(
        to_x=to_x,
        to_y=to_y,
        to_z=to_z,
        position=tuple(camera.position.astype(F)),
        width=F(camera.width),
        height=F(camera.height),
        fx=F(camera.fx),
        fy=F(camera.fy),
        cx=F(cx),
        cy=F(cy),
        near=F(protocol.near),
        dilation=F(protocol.dilation),
        compensation=compensation if protocol.antialiasing == "on" else NO_COMPENSATION,
        compensation_floor=F(2.5e-5 if protocol.compensation == "floored" else 0),
        footprint={"none": UNCUT, "inria": INRIA_TILES, "gsplat-1.4": GSPLAT_TILES}[protocol.footprint],
        alpha_cap=F(protocol.alpha_cap),
        least_transmittance=F(1e-4) if protocol.stop_rule == "below" else np.nextafter(F(1e-4), F(1)),
        surfels=surfels,
    )


@inline
def dot(a: tuple[Lanes, ...], b: tuple[Lanes, ...]) -> Lanes:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def cross(a: Triple, b: Triple) -> Triple:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inline
def clamp(x: Lanes, low: Lanes, high: Lanes) -> Lanes:
    return minimum(maximum(x, low), high)


@inline
def rotate(setup: Setup, direction: Triple) -> Triple:
    return dot(setup.to_x, direction), dot(setup.to_y, direction), dot(setup.to_z, direction)


@inline
def to_camera(setup: Setup, mean: Triple) -> Triple:
    x, y, z = rotate(setup, mean)
    return x + setup.to_x[3], y + setup.to_y[3], z + setup.to_z[3]


@inline
def screen_covariance(setup: Setup, centre: Triple, shape: tuple[Lanes, ...]) -> Triple:
    """Return a Gaussian's (xx, xy, yy) on screen, before dilation."""
    x, y, z = centre
    # The projection is linearised at most 15% outside the image, or far-off splats would smear across it.
    slope_x = clamp(
        x / z, (F(-0.15) * setup.width - setup.cx) / setup.fx, (F(1.15) * setup.width - setup.cx) / setup.fx
    )
    slope_y = clamp(
        y / z, (F(-0.15) * setup.height - setup.cy) / setup.fy, (F(1.15) * setup.height - setup.cy) / setup.fy
    )
    across = _jacobian_row(setup.to_x, setup.to_z, slope_x, setup.fx / z)
    down = _jacobian_row(setup.to_y, setup.to_z, slope_y, setup.fy / z)
    stretched = _times_covariance(shape, across)
    return dot(across, stretched), dot(down, stretched), dot(down, _times_covariance(shape, down))


@inline
def _jacobian_row(axis: tuple[F, ...], forward: tuple[F, ...], slope: Lanes, zoom: Lanes) -> Triple:
    return (
        (axis[0] - slope * forward[0]) * zoom,
        (axis[1] - slope * forward[1]) * zoom,
        (axis[2] - slope * forward[2]) * zoom,
    )


@inline
def _times_covariance(shape: tuple[Lanes, ...], v: Triple) -> Triple:
    xx, xy, xz, yy, yz, zz = shape
    return dot((xx, xy, xz), v), dot((xy, yy, yz), v), dot((xz, yz, zz), v)


@inline
def _compensated(setup: Setup, opacity: Lanes, area: Lanes, dilated_area: Lanes) -> Lanes:
    """Lower the opacity by as much as dilation enlarged the splat. The areas are determinants."""
    if setup.compensation == AREA_COMPENSATION:
        return opacity * sqrt(maximum(area / dilated_area, setup.compensation_floor))
    if setup.compensation == MIP_COMPENSATION:
        tiny = F(1e-6)
        ratio = maximum(area, tiny) / (dilated_area + tiny) + tiny
        return where((area > tiny) & (dilated_area > tiny), opacity * sqrt(ratio), F(0))
    return opacity


@inline
def trainer_tiles(setup: Setup, u: Lanes, v: Lanes, radius: Lanes) -> Box:
    """Return the 16-pixel tiles in which a trainer renders a splat. It cuts off any visible tail outside them."""
    before, after = F(0), F(15)
    if setup.footprint == GSPLAT_TILES:
        # gsplat has pixel centres at halves and rounds up. Adding just under one tile turns `floor` into a ceiling.
        before, after = F(0.5), F(16.4999)
    sixteenth = F(1 / 16)
    return (
        floor((u - radius + before) * sixteenth) * F(16),
        floor((u + radius + after) * sixteenth) * F(16),
        floor((v - radius + before) * sixteenth) * F(16),
        floor((v + radius + after) * sixteenth) * F(16),
    )


@inline
def on_screen(setup: Setup, tight: Box, tiles: Box) -> Box:
    """Return the pixels to visit: those inside the image, the splat's reach and, if they apply, the trainer's tiles."""
    left, right, top, bottom = tight
    if setup.footprint != UNCUT:
        left, right = maximum(left, tiles[0]), minimum(right, tiles[1])
        top, bottom = maximum(top, tiles[2]), minimum(bottom, tiles[3])
    width, height = setup.width, setup.height
    return (clamp(left, F(0), width), clamp(right, F(0), width), clamp(top, F(0), height), clamp(bottom, F(0), height))


@inline
def _box_around(u: Lanes, v: Lanes, reach_x: Lanes, reach_y: Lanes) -> Box:
    return ceil(u - reach_x), floor(u + reach_x) + F(1), ceil(v - reach_y), floor(v + reach_y) + F(1)


@inline
def _reach_squared(opacity: Lanes) -> Lanes:
    """Return the squared distance, in standard deviations, past which a splat is too faint to count."""
    return maximum(log2_or_above(maximum(opacity, FAINTEST_ALPHA) * F(255)), F(0)) * (F(2) / LOG2_E)


@inline
def project_gaussian(
    setup: Setup, centre: Triple, shape: tuple[Lanes, ...], opacity: Lanes
) -> tuple[Lanes, Lanes, Lanes, Lanes, Triple, Box, Box]:
    """Return (is valid, u, v, opacity, base-2 conic, box of its reach, the trainer's tiles)."""
    xx, xy, yy = screen_covariance(setup, centre, shape)
    undilated = xx * yy - xy * xy
    xx, yy = xx + setup.dilation, yy + setup.dilation
    determinant = xx * yy - xy * xy
    opacity = _compensated(setup, opacity, undilated, determinant)
    u = centre[0] / centre[2] * setup.fx + (setup.cx - F(0.5))
    v = centre[1] / centre[2] * setup.fy + (setup.cy - F(0.5))
    middle = F(0.5) * (xx + yy)
    least_spread = F(0.01) if setup.footprint == GSPLAT_TILES else F(0.1)
    radius = ceil(F(3) * sqrt(middle + sqrt(maximum(middle * middle - determinant, least_spread))))
    reach = _reach_squared(opacity)
    tight = _box_around(u, v, sqrt(maximum(reach * xx, F(0))), sqrt(maximum(reach * yy, F(0))))
    scale = LOG2_E / determinant
    conic = F(-0.5) * yy * scale, xy * scale, F(-0.5) * xx * scale
    drawable = (centre[2] > setup.near) & (determinant > F(0)) & (determinant < F(np.inf))
    return drawable, u, v, opacity, conic, tight, trainer_tiles(setup, u, v, radius)


@inline
def _disc_bounds(row: Triple, depth_row: Triple, radius_squared: Lanes) -> tuple[Lanes, Lanes]:
    """Return the middle and half-extent, along one screen axis, of a surfel's disc of that radius."""
    weighted = radius_squared * depth_row[0], radius_squared * depth_row[1], -depth_row[2]
    divisor = dot(weighted, depth_row)
    middle = dot(weighted, row) / divisor
    # Measuring from the middle avoids subtracting two large squares, which would lose precision.
    a, b, c = row[0] - middle * depth_row[0], row[1] - middle * depth_row[1], row[2] - middle * depth_row[2]
    return middle, sqrt(maximum((c * c - radius_squared * (a * a + b * b)) / divisor, F(1e-4)))


@inline
def project_surfel(
    setup: Setup, centre: Triple, shape: tuple[Lanes, ...], opacity: Lanes
) -> tuple[Lanes, Lanes, Lanes, tuple[Triple, Triple, Triple], Triple, Box, Box]:
    """Return (is valid, u, v, rows of the disc-to-screen matrix about (u, v), normal, reach, trainer's tiles)."""
    s, t = rotate(setup, (shape[0], shape[1], shape[2])), rotate(setup, (shape[3], shape[4], shape[5]))
    depths = s[2], t[2], centre[2]
    across = _screen_row((s[0], t[0], centre[0]), depths, setup.fx, setup.cx - F(0.5))
    down = _screen_row((s[1], t[1], centre[1]), depths, setup.fy, setup.cy - F(0.5))
    nine = opacity * F(0) + F(9)
    u, extent_x = _disc_bounds(across, depths, nine)
    v, extent_y = _disc_bounds(down, depths, nine)
    radius = ceil(maximum(maximum(extent_x, extent_y), F(3 * 0.707106)))
    across, down = _screen_row(across, depths, F(1), -u), _screen_row(down, depths, F(1), -v)

    reach = _reach_squared(opacity)
    blur = sqrt(F(0.5) * reach)
    shift_x, reach_x = _disc_bounds(across, depths, reach)
    shift_y, reach_y = _disc_bounds(down, depths, reach)
    # A disc that comes close to the camera's plane has no bounded outline.
    bounded = reach * (s[2] * s[2] + t[2] * t[2]) < F(0.9) * centre[2] * centre[2]
    reach_x = where(bounded, maximum(absolute(shift_x) + reach_x + F(0.01), blur), F(1e9))
    reach_y = where(bounded, maximum(absolute(shift_y) + reach_y + F(0.01), blur), F(1e9))

    # Each tangent is scaled to unit length first, or a tiny surfel's normal would underflow.
    normal = cross(_unit(s), _unit(t))
    facing = dot(normal, centre)
    sign = where(facing < F(0), F(1), F(-1))
    drawable = (centre[2] > setup.near) & (absolute(facing) > F(0)) & (absolute(u) + absolute(v) < F(np.inf))
    normal = normal[0] * sign, normal[1] * sign, normal[2] * sign
    tight = _box_around(u, v, reach_x, reach_y)
    return drawable, u, v, (across, down, depths), normal, tight, trainer_tiles(setup, u, v, radius)


@inline
def _screen_row(row: Triple, depths: Triple, focal: Lanes, offset: Lanes) -> Triple:
    return (
        row[0] * focal + depths[0] * offset,
        row[1] * focal + depths[1] * offset,
        row[2] * focal + depths[2] * offset,
    )


@inline
def _unit(v: Triple) -> Triple:
    scale = F(1) / sqrt(maximum(dot(v, v), F(1e-37)))
    return v[0] * scale, v[1] * scale, v[2] * scale


@inline
def view_direction(setup: Setup, mean: Triple) -> Triple:
    return _unit((mean[0] - setup.position[0], mean[1] - setup.position[1], mean[2] - setup.position[2]))


@inline
def gaussian_exponent(conic: Triple, dx: Lanes, dy: Lanes) -> Lanes:
    """Return the base-2 logarithm of a Gaussian's falloff at an offset from its centre."""
    return dx * (conic[0] * dx + conic[1] * dy) + conic[2] * dy * dy


@inline
def surfel_exponent(rows: tuple[Triple, Triple, Triple], dx: Lanes, dy: Lanes, near: F) -> tuple[Lanes, Lanes]:
    """Return the base-2 logarithm of a surfel's falloff at an offset from its centre, and the depth there."""
    across, down, depths = rows
    hit = cross(_screen_row(across, depths, F(-1), dx), _screen_row(down, depths, F(-1), dy))
    scale = F(1) / hit[2]
    s, t = hit[0] * scale, hit[1] * scale
    depth = s * depths[0] + t * depths[1] + depths[2]
    # A surfel seen edge-on keeps a small round blur, so that it cannot fall between pixels.
    distance = minimum(s * s + t * t, F(2) * (dx * dx + dy * dy))
    counts = (depth >= near) & (depth < F(np.inf))
    return where(counts, F(-0.5) * LOG2_E * distance, F(-60)), where(counts, depth, F(1))


@inline
def blend(setup: Setup, opacity: Lanes, exponent: Lanes, transmittance: Lanes) -> tuple[Lanes, Lanes]:
    """Return a splat's weight in a pixel, and the transmittance after it. A negative one marks a finished pixel."""
    alpha = minimum(opacity * exp2(exponent), setup.alpha_cap)
    alpha = where((alpha >= FAINTEST_ALPHA) & (exponent <= F(0)), alpha, F(0))
    after = transmittance * (F(1) - alpha)
    goes_on = after >= setup.least_transmittance
    return where(goes_on, alpha * transmittance, F(0)), where(goes_on, after, -absolute(transmittance))
