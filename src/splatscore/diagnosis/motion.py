"""Smooth motion between a render and its ground truth, as a wrong camera pose causes. It needs no depth."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from splatscore.diagnosis.sample import dot_products, gain_db
from splatscore.model.arrays import Array, Doubles, Floats, Image, as_floats, to_numpy
from splatscore.protocol.sampling import sample_bilinear

_THUMBNAIL_SIDE = 128
_SMALLEST_SIDE = 12
_SAMPLED_PIXELS = 8000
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
        jacobian = np.vstack([basis * right, basis * down])
        hessian, gradient = dot_products(jacobian, jacobian), dot_products(jacobian, error)
        by_affine = _solve(hessian, gradient)[1] / total
        by_shift = _solve(hessian[::3, ::3], gradient[::3])[1] / total
        # A small image has few pixels, so more of it is explained by chance. A zoom without a shift needs more
        # evidence, because it also explains a model that is slightly swollen.
        chance = 0.12 * (level + 1)
        if by_affine > chance + (0 if by_shift > chance / 2 else 0.25):
            return True
    return False


def measure_motion(render: Image, truth: Image) -> Motion:
    """Fit a polynomial motion from a small size up, by Lucas and Kanade's method, and undo it."""
    weights = np.zeros((2, (_DEGREE + 1) * (_DEGREE + 2) // 2))
    greens = np.array([as_floats(render[..., 1]), as_floats(truth[..., 1])])
    for small_render, small_truth in reversed(_pyramid(greens)):
        size, weights = small_truth.shape, 2 * weights
        stride = math.ceil((small_truth.size / _SAMPLED_PIXELS) ** 0.5)
        grid = rows, columns = np.mgrid[1 : size[0] - 1 : stride, 1 : size[1] - 1 : stride].reshape(2, -1)
        basis = _polynomials(rows, columns, size, _DEGREE)
        # The smallest images determine only the affine part.
        used = len(basis) if min(size) >= 3 * _SMALLEST_SIDE else 3
        down = (small_truth[rows + 1, columns] - small_truth[rows - 1, columns]) / 2
        right = (small_truth[rows, columns + 1] - small_truth[rows, columns - 1]) / 2
        jacobian, target = np.vstack([basis[:used] * right, basis[:used] * down]), small_truth[rows, columns]
        hessian = dot_products(jacobian, jacobian)
        for _ in range(5):
            places = grid + dot_products(weights[::-1].astype(np.float32), basis.T)
            ys, xs = inner = places.clip(0, np.subtract(size, 1)[:, None]).astype(np.float32)
            inside = (abs(inner - places) < 0.01).all(axis=0)
            error = _without_exposure(target, sample_bilinear(small_render[..., None], xs[None], ys[None]).ravel())
            outside = jacobian[:, ~inside]
            update = _solve(hessian - dot_products(outside, outside), dot_products(jacobian, error * inside))[0]
            weights[:, :used] += 0.8 * update.reshape(2, used)

    flow = dot_products(weights, basis.T)
    unmoved, moved = as_floats(render[rows, columns]), _lanczos(render, grid + flow[::-1])
    before, after = (np.square(each - as_floats(truth[rows, columns])).mean() for each in (unmoved, moved))
    # Motion can be seen only where the image has edges.
    edges = (right**2 + down**2) / max(float(right @ right + down @ down), 1e-12)
    return Motion(flow @ edges, float(np.sqrt((flow**2).sum(axis=0) @ edges)), gain_db(before, after))


def _lanczos(image: Image, places: Doubles) -> Floats:
    """Sample an image at (2, n) rows and columns. Bilinear sampling would blur it, which also lowers its error."""
    places = places.clip(0, np.subtract(image.shape[:2], 1)[:, None])
    distances = ((places % 1)[..., None] - np.arange(-2, 4)).astype(np.float32)
    taps = np.sinc(distances) * np.sinc(distances / 3)
    down, across = taps / taps.sum(axis=2, keepdims=True)
    windows = sliding_window_view(np.pad(image, [(2, 3), (2, 3), (0, 0)], "edge"), (6, 6, 3))
    around = as_floats(windows[(*places.astype(int), 0)]).reshape(-1, 6, 18)
    return np.asarray((across[:, None] @ (down[:, None] @ around).reshape(-1, 6, 3))[:, 0])


def _pyramid(images: Floats) -> list[Floats]:
    """Return (2, h, w) images and every half of their size. The list is empty for tiny images."""
    levels = []
    while min(images.shape[1:]) >= _SMALLEST_SIDE:
        levels.append(images)
        even = images[:, : images.shape[1] // 2 * 2, : images.shape[2] // 2 * 2]
        images = (even[:, ::2, ::2] + even[:, 1::2, ::2] + even[:, ::2, 1::2] + even[:, 1::2, 1::2]) / np.float32(4)
    return levels


def _polynomials(rows: Array, columns: Array, size: tuple[int, ...], degree: int) -> Floats:
    y, x = ((2 * (each.astype(np.float32) + 0.5) / side - 1) for each, side in zip((rows, columns), size, strict=True))
    terms = [np.ones_like(x)]
    for total in range(1, degree + 1):
        terms += [*(term * x for term in terms[-total:]), terms[-1] * y]
    return np.array(terms)


def _without_exposure(truth: Floats, render: Floats) -> Floats:
    """Return the error that is left once the render has the ground truth's mean and contrast."""
    gain = np.clip(truth.std() / max(float(render.std()), 1e-6), 0.5, 2)
    return np.asarray(truth - truth.mean() - gain * (render - render.mean()))


def _solve(hessian: Floats, gradient: Floats) -> tuple[Doubles, float]:
    """Solve the normal equations of least squares. Return the weights, and the squared error that they explain."""
    damping = 1e-4 * abs(np.trace(hessian)) / len(hessian) + 1e-12
    weights = np.linalg.solve(hessian + damping * np.eye(len(hessian)), gradient)
    return weights, float(weights @ gradient)
