"""Smooth motion between a render and its ground truth, as a wrong camera pose causes. It needs no depth."""

from dataclasses import dataclass

import numpy as np

from splatscore.diagnosis.sample import gain_db
from splatscore.model.arrays import Array, Doubles, Floats, Image, as_floats, to_numpy

_THUMBNAIL_SIDE = 128
_SMALLEST_SIDE = 12
_SAMPLED_PIXELS = 16_000
_DEGREE = 3
"""Of the polynomial that describes the motion. Degree 2 covers a rotation, and degree 3 also some parallax."""


@dataclass(frozen=True)
class Motion:
    shift: Doubles
    """The mean (right, down) in pixels, from the ground truth's content to the render's."""
    pixels: float
    """The root mean square of the motion."""
    gain_db: float
    """The PSNR that undoing the motion gains."""


def is_drift(gain_db: float, shift: float, pixels: float) -> bool:
    """Whether a motion that gains this PSNR shows a wrong camera. `shift` and `pixels` are as in `Motion`."""
    # A blurred or swollen model also gains a little from a camera that steps back, but its content does not shift.
    # And a large motion with a small gain only shows that the model is too blurry to determine its camera.
    return gain_db >= 5 or (gain_db >= 0.5 + 0.25 * pixels and shift >= max(0.1, 0.4 * pixels))


def thumbnails(render: Image, truth: Image) -> Floats:
    """Return the green channels as (2, h, w), at most 128 pixels a side. Tensors are made smaller on their device."""
    factor = -(-max(truth.shape[:2]) // _THUMBNAIL_SIDE)
    # Two or three samples along each side of a block are enough to prevent most aliasing.
    offsets = range(0, factor, max(1, factor // 2))
    height, width = (side // factor * factor for side in truth.shape[:2])
    small = []
    for image in render, truth:
        parts = [as_floats(image[y:height:factor, x:width:factor, 1]) for y in offsets for x in offsets]
        small.append(to_numpy(sum(parts[1:], parts[0])) / np.float32(len(parts)))
    return np.array(small)


def suggests_motion(images: Floats) -> bool:
    """Whether an affine motion explains much of the error between two thumbnails, at any scale. It is a quick test."""
    for level, (render, truth) in enumerate(_pyramid(images)):
        down, right = (values.ravel() for values in np.gradient((render + truth) / 2))
        rows, columns = np.indices(render.shape).reshape(2, -1)
        basis = _polynomials(rows, columns, render.shape, 1)
        error = _without_exposure(truth.ravel(), render.ravel())
        total = error @ error + 1e-6 * error.size
        by_affine = _solve(np.vstack([basis * right, basis * down]), error)[1] / total
        by_shift = _solve(np.vstack([right, down]), error)[1] / total
        # A small image has few pixels, so more of it is explained by chance. A zoom without a shift needs more
        # evidence, because it also explains a model that is slightly swollen.
        chance = 0.12 * (level + 1)
        if by_affine > chance + (0 if by_shift > chance / 2 else 0.25):
            return True
    return False


def measure_motion(render: Floats, truth: Floats) -> Motion:
    """Fit a polynomial motion from a small size up, by Lucas and Kanade's method, and undo it."""
    from scipy.ndimage import map_coordinates

    weights = np.zeros((2, (_DEGREE + 1) * (_DEGREE + 2) // 2))
    for small_render, small_truth in reversed(_pyramid(np.array([render[..., 1], truth[..., 1]]))):
        size, weights = small_truth.shape, 2 * weights
        stride = max(1, round((small_truth.size / _SAMPLED_PIXELS) ** 0.5))
        rows, columns = (part.ravel() for part in np.mgrid[: size[0] : stride, : size[1] : stride])
        basis = _polynomials(rows, columns, size, _DEGREE)
        # The smallest images determine only the affine part.
        used = len(basis) if min(size) >= 3 * _SMALLEST_SIDE else 3
        down, right = (values[rows, columns] for values in np.gradient(small_truth))
        for _ in range(5):
            places = np.array([rows, columns]) + (weights @ basis)[::-1]
            inside = ((places >= 0) & (places <= np.subtract(size, 1)[:, None])).all(axis=0)
            moved = map_coordinates(small_render, places, order=1, mode="nearest")
            error = _without_exposure(small_truth[rows, columns], moved) * inside
            update = _solve(np.vstack([basis[:used] * right, basis[:used] * down]) * inside, error)[0]
            weights[:, :used] += 0.8 * update.reshape(2, used)

    flow = weights @ basis
    places = np.array([rows, columns]) + flow[::-1]
    moved = np.stack([map_coordinates(render[..., channel], places, mode="nearest") for channel in range(3)], axis=1)
    before, after = (np.square(each - truth[rows, columns]).mean() for each in (render[rows, columns], moved))
    # Motion can be seen only where the image has edges.
    edges = (right**2 + down**2) / max(float(right @ right + down @ down), 1e-12)
    return Motion(flow @ edges, float(np.sqrt((flow**2).sum(axis=0) @ edges)), gain_db(before, after))


def _pyramid(images: Floats) -> list[Floats]:
    """Return (2, h, w) images and every half of their size. The list is empty for tiny images."""
    levels = []
    while min(images.shape[1:]) >= _SMALLEST_SIDE:
        levels.append(images)
        even = images[:, : images.shape[1] // 2 * 2, : images.shape[2] // 2 * 2]
        images = (even[:, ::2, ::2] + even[:, 1::2, ::2] + even[:, ::2, 1::2] + even[:, 1::2, 1::2]) / np.float32(4)
    return levels


def _polynomials(rows: Array, columns: Array, size: tuple[int, ...], degree: int) -> Doubles:
    y, x = 2 * (rows + 0.5) / size[0] - 1, 2 * (columns + 0.5) / size[1] - 1
    return np.array([x ** (total - power) * y**power for total in range(degree + 1) for power in range(total + 1)])


def _without_exposure(truth: Floats, render: Floats) -> Floats:
    """Return the error that is left once the render has the ground truth's mean and contrast."""
    gain = np.clip(truth.std() / max(float(render.std()), 1e-6), 0.5, 2)
    return np.asarray(truth - truth.mean() - gain * (render - render.mean()))


def _solve(jacobian: Doubles, error: Floats) -> tuple[Doubles, float]:
    """Return the least-squares weights of the Jacobian's rows, and the squared error that they explain."""
    hessian, gradient = jacobian @ jacobian.T, jacobian @ error
    weights = np.linalg.solve(
        hessian + (1e-4 * np.trace(hessian) / len(hessian) + 1e-12) * np.eye(len(hessian)), gradient
    )
    return weights, float(weights @ gradient)
