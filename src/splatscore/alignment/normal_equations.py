"""One Gauss-Newton step for one view: how should the camera move so that its render fits the ground truth?

Each pixel of the render is lifted to 3D with its depth and projected into the moved camera, where the ground truth is
sampled. The Jacobian is the render's image gradient times the pixel's motion, so no differentiable renderer is needed.
"""

from dataclasses import dataclass, field

import numpy as np

from splatscore.alignment.pyramids import INVERSE_DEPTH, WEIGHT
from splatscore.compute.kernels import inline, kernel
from splatscore.compute.threads import spans, spread
from splatscore.model.arrays import Doubles, Floats

F = np.float32
_PIXELS_PER_TASK = 1 << 16
_FLAT = 1e-6
"""A pixel whose squared gradient is below this says nothing about the camera, and is skipped."""
_OUTLIER_FROM = 4.0
"""The scale of the Geman-McClure weights. A pixel with this multiple of the typical squared error has weight 1/4."""


@dataclass(frozen=True)
class Appearance:
    """How the ground truth differs from the render, apart from the camera. The default gives plain least squares."""

    gain: Doubles = field(default_factory=lambda: np.ones(3))
    offset: Doubles = field(default_factory=lambda: np.zeros(3))
    """For each channel, the ground truth is about gain · render + offset."""
    squared_error: float = np.inf
    """The typical squared error of a pixel. Pixels far above it, such as an occluder, get little weight."""


@dataclass(frozen=True)
class NormalEquations:
    hessian: Doubles
    """(6, 6), for a translation and then a rotation of the scene in the camera's axes."""
    gradient: Doubles
    """(6,)."""
    appearance: Appearance
    """A new estimate, for the next step."""
    correlation: float
    """Between the render and the ground truth, with the pixels weighted as in the step."""


def normal_equations(
    render: Floats,
    truth: Floats,
    intrinsics: Doubles,
    inverse_depth_range: Doubles,
    motion: Doubles,
    appearance: Appearance,
) -> NormalEquations:
    """Sum the equations of one view's pixels.

    `intrinsics` is (fx, fy, cx, cy). The render's inverse depth is clipped to `inverse_depth_range`. `motion` is
    (4, 4), from the render's camera to the moved camera.
    """
    outlier = 1 / (_OUTLIER_FROM * appearance.squared_error)
    colours = np.concatenate([appearance.gain, appearance.offset]).astype(F)
    settings = intrinsics.astype(F), inverse_depth_range.astype(F), motion.astype(F), colours, F(outlier)

    def sum_rows(rows: tuple[int, int]) -> Doubles:
        sums = np.zeros((10, 8))
        _sum_rows(render, truth, *settings, *rows, sums)
        return sums

    sums = np.sum(spread(sum_rows, spans(len(render), max(1, _PIXELS_PER_TASK // render.shape[1]))), axis=0)
    weight, error = sums[6, :2]
    if weight <= 0:
        return NormalEquations(np.zeros((6, 6)), np.zeros(6), appearance, 0.0)
    render_mean, truth_mean, render_square, truth_square, product = sums[7:, :5].T / weight
    render_variance = np.maximum(render_square - render_mean**2, 1e-8)
    truth_variance = np.maximum(truth_square - truth_mean**2, 1e-8)
    # A regression would shrink the gain while the images are not aligned. The ratio of contrasts does not.
    gain = np.clip(np.sqrt(truth_variance / render_variance), 0.25, 4)
    correlation = (product - render_mean * truth_mean).sum() / np.sqrt(render_variance.sum() * truth_variance.sum())
    updated = Appearance(gain, truth_mean - gain * render_mean, max(2 * error / weight, 1e-5))
    return NormalEquations(sums[:6, :6], sums[:6, 6], updated, float(correlation))


@inline
def _bilinear(image: Floats, top: int, left: int, down: F, right: F, channel: int) -> F:
    upper = image[top, left, channel] + right * (image[top, left + 1, channel] - image[top, left, channel])
    lower = image[top + 1, left, channel] + right * (image[top + 1, left + 1, channel] - image[top + 1, left, channel])
    return F(upper + down * (lower - upper))


@inline
def _cross_sum(image: Floats, y: int, x: int, channel: int) -> F:
    sides = image[y, x - 1, channel] + image[y, x + 1, channel] + image[y - 1, x, channel] + image[y + 1, x, channel]
    return F(sides + image[y, x, channel])


@kernel
def _sum_rows(
    render: Floats,
    truth: Floats,
    intrinsics: Floats,
    inverse_depth_range: Floats,
    motion: Floats,
    colours: Floats,
    outlier: F,
    first_row: int,
    last_row: int,
    sums: Doubles,
) -> None:
    """Add up some rows of pixels.

    Rows 0 to 5 of `sums` get the Hessian and then the gradient. Row 6 gets the weights and the squared errors.
    Rows 7 to 9 get the first and second moments of each colour channel.
    """
    height, width = render.shape[:2]
    fx, fy, cx, cy = intrinsics[0], intrinsics[1], intrinsics[2] - F(0.5), intrinsics[3] - F(0.5)
    row_sums, sampled = np.zeros((10, 8), F), np.zeros(3, F)
    for y in range(max(first_row, 1), min(last_row, height - 1)):
        row_sums[:] = 0
        v = (F(y) - cy) / fy
        for x in range(1, width - 1):
            xx = xy = yy = F(0)
            for channel in range(3):
                dx = F(0.5) * colours[channel] * (render[y, x + 1, channel] - render[y, x - 1, channel])
                dy = F(0.5) * colours[channel] * (render[y + 1, x, channel] - render[y - 1, x, channel])
                xx, xy, yy = xx + dx * dx, xy + dx * dy, yy + dy * dy
            if xx + yy < _FLAT:
                continue

            # An empty pixel next to the outline has a gradient but no depth, so the neighbours are included.
            inverse_z = _cross_sum(render, y, x, INVERSE_DEPTH) / max(_cross_sum(render, y, x, WEIGHT), F(1e-6))
            inverse_z = min(max(inverse_z, inverse_depth_range[0]), inverse_depth_range[1])
            u = (F(x) - cx) / fx
            z = motion[2, 0] * u + motion[2, 1] * v + motion[2, 2] + motion[2, 3] * inverse_z
            column = fx * (motion[0, 0] * u + motion[0, 1] * v + motion[0, 2] + motion[0, 3] * inverse_z) / z + cx
            row = fy * (motion[1, 0] * u + motion[1, 1] * v + motion[1, 2] + motion[1, 3] * inverse_z) / z + cy
            if not (z > 0 and 0 <= column < width - 1 and 0 <= row < height - 1):
                continue
            top, left = int(row), int(column)
            down, right = row - F(top), column - F(left)
            coverage = _bilinear(truth, top, left, down, right, WEIGHT)
            if coverage < 1e-3:
                continue

            squared = along_x = along_y = F(0)
            for channel in range(3):
                sampled[channel] = _bilinear(truth, top, left, down, right, channel) / coverage
                error = sampled[channel] - colours[channel] * render[y, x, channel] - colours[3 + channel]
                squared += error * error
                along_x += F(0.5) * colours[channel] * error * (render[y, x + 1, channel] - render[y, x - 1, channel])
                along_y += F(0.5) * colours[channel] * error * (render[y + 1, x, channel] - render[y - 1, x, channel])
            weight = coverage / (F(1) + outlier * squared) ** 2

            flow_x = fx * inverse_z, F(0), -fx * inverse_z * u, -fx * u * v, fx * (F(1) + u * u), -fx * v
            flow_y = F(0), fy * inverse_z, -fy * inverse_z * v, -fy * (F(1) + v * v), fy * u * v, fy * u
            for i in range(6):
                by_x, by_y = weight * flow_x[i], weight * flow_y[i]
                with_x, with_y = by_x * xx + by_y * xy, by_x * xy + by_y * yy
                for j in range(6):
                    row_sums[i, j] += with_x * flow_x[j] + with_y * flow_y[j]
                row_sums[i, 6] += by_x * along_x + by_y * along_y
            row_sums[6, 0] += weight
            row_sums[6, 1] += weight * squared
            for channel in range(3):
                ours, theirs = render[y, x, channel], sampled[channel]
                moments = ours, theirs, ours * ours, theirs * theirs, ours * theirs
                for k in range(5):
                    row_sums[7 + channel, k] += weight * moments[k]
        for i in range(10):
            for j in range(8):
                sums[i, j] += row_sums[i, j]
