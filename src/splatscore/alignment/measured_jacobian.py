"""How one view's pixels change with the camera's pose, with the parallax measured from four more renders.

One depth for each pixel cannot describe half-transparent layers or tilted surfels. Their parallax is all that tells a
turn of the camera from a move to the side, so the last steps of a fit measure it. Each of these renders moves the
camera without turning it, which keeps the order of the splats.
"""

import math
from dataclasses import replace

import numpy as np

from splatscore.alignment.pyramids import WEIGHT, flat_colour
from splatscore.alignment.target import ColourArrays, Target
from splatscore.compute.kernels import inline, kernel
from splatscore.model.arrays import Doubles, Floats
from splatscore.model.camera import Camera
from splatscore.model.frame import Frame

F = np.float32
RENDERS = 4
_MOST_PIXELS = 200_000
_MARGIN = 2
"""The image gradient reads this many pixels to each side."""
_JUMP, _ONE_SIDED = 3, 0.6
"""A change is a jump, as when a surfel turns edge-on, if it is above the first multiple of the root mean square and
comes mostly from one of the two moves. A jump is left out."""


class MeasuredJacobian:
    """The unknowns are a translation and then a rotation of the scene in the camera's axes."""

    def __init__(self, target: Target, camera: Camera, render: Floats, depth: float) -> None:
        """`render` is the flattened render from `camera`, and `depth` is its typical depth."""
        self._target = target
        self._stride = math.ceil(math.sqrt(camera.width * camera.height / _MOST_PIXELS))
        size = [len(range(_MARGIN, side - _MARGIN, self._stride)) for side in (camera.height, camera.width)]
        parallax = np.empty((2, *size, 3), F)
        for axis, focal in enumerate((camera.fx, camera.fy)):
            # The move shifts a surface at the typical depth by one pixel. A difference to one side only would
            # correlate with the error of a blurry render, and bias the fit.
            move = np.zeros((4, 4))
            move[axis, 3] = depth / focal
            cameras = (replace(camera, world_to_camera=camera.world_to_camera + each) for each in (move, -move))
            ahead, behind = (target.colour_arrays(target.render(each, geometry=False)) for each in cameras)
            _measure_parallax(ahead, render, behind, axis, 1 - axis, self._stride, parallax[axis])

        self._jacobian, self.hessian = np.empty((*size, 3, 6), F), np.zeros((6, 6))
        intrinsics, truth = np.array([camera.fx, camera.fy, camera.cx, camera.cy], F), target.truth[0]
        weight = _fill(render, parallax, truth, intrinsics, F(depth), self._stride, self._jacobian, self.hessian)
        self.values = max(3 * weight, 1)
        """How many colour values are summed, counted by their weight."""

    def gradient(self, frame: Frame) -> Doubles:
        """Return Jᵀ · (ground truth − render) for a render from a nearby camera."""
        sums, target = np.zeros(6), self._target
        _sum_gradient(*target.colour_arrays(frame), target.truth[0], self._jacobian, self._stride, sums)
        return sums


@kernel
def _measure_parallax(
    ahead: ColourArrays, render: Floats, behind: ColourArrays, down: int, right: int, stride: int, out: Floats
) -> None:
    """Shift each moved render back by one pixel. What still differs from the first render is the parallax."""
    asymmetry, squares = np.empty_like(out), 0.0
    for row in range(out.shape[0]):
        for column in range(out.shape[1]):
            y, x = _MARGIN + row * stride, _MARGIN + column * stride
            for channel in range(3):
                after = flat_colour(ahead[0], ahead[1], ahead[2], y + down, x + right, channel)
                before = flat_colour(behind[0], behind[1], behind[2], y - down, x - right, channel)
                out[row, column, channel] = F(0.5) * (after - before)
                asymmetry[row, column, channel] = F(0.5) * (after + before) - render[y, x, channel]
                squares += out[row, column, channel] ** 2
    changes, asymmetries, limit = out.ravel(), asymmetry.ravel(), _JUMP * math.sqrt(squares / max(out.size, 1))
    for index in range(len(changes)):
        if abs(changes[index]) > limit and abs(asymmetries[index]) > _ONE_SIDED * abs(changes[index]):
            changes[index] = 0


@inline
def _derivative(image: Floats, y: int, x: int, channel: int, down: int, right: int) -> F:
    """A five-point difference. Three points underestimate the gradient of a sharp render."""
    near = image[y + down, x + right, channel] - image[y - down, x - right, channel]
    far = image[y + 2 * down, x + 2 * right, channel] - image[y - 2 * down, x - 2 * right, channel]
    return F((F(8) * near - far) * F(1 / 12))


@kernel
def _fill(
    render: Floats,
    parallax: Floats,
    truth: Floats,
    intrinsics: Floats,
    depth: F,
    stride: int,
    jacobian: Floats,
    hessian: Doubles,
) -> float:
    """Fill the Jacobian and add up JᵀJ. Returns the sum of the pixels' weights."""
    fx, fy, cx, cy = intrinsics[0], intrinsics[1], intrinsics[2] - F(0.5), intrinsics[3] - F(0.5)
    total = 0.0
    for row in range(jacobian.shape[0]):
        for column in range(jacobian.shape[1]):
            y, x = _MARGIN + row * stride, _MARGIN + column * stride
            u, v, weight = (F(x) - cx) / fx, (F(y) - cy) / fy, truth[y, x, WEIGHT]
            total += weight
            for channel in range(3):
                dx, dy = fx * _derivative(render, y, x, channel, 0, 1), fy * _derivative(render, y, x, channel, 1, 0)
                by_x = (fx * parallax[0, row, column, channel] - dx) / depth
                by_y = (fy * parallax[1, row, column, channel] - dy) / depth
                radial = u * dx + v * dy
                entries = by_x, by_y, -u * by_x - v * by_y, v * radial + dy, -u * radial - dx, v * dx - u * dy
                for i in range(6):
                    jacobian[row, column, channel, i] = entries[i]
                if by_x != 0 or by_y != 0:
                    for i in range(6):
                        for j in range(6):
                            hessian[i, j] += np.float64(weight * entries[i]) * entries[j]
    return total


@kernel
def _sum_gradient(
    colour: Floats, alpha: Floats, background: Floats, truth: Floats, jacobian: Floats, stride: int, sums: Doubles
) -> None:
    for row in range(jacobian.shape[0]):
        for column in range(jacobian.shape[1]):
            y, x = _MARGIN + row * stride, _MARGIN + column * stride
            for channel in range(3):
                ours = flat_colour(colour, alpha, background, y, x, channel)
                error = truth[y, x, channel] - truth[y, x, WEIGHT] * ours
                for i in range(6):
                    sums[i] += error * jacobian[row, column, channel, i]
