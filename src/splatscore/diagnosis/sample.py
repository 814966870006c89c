"""A few thousand pixels of a pair, which estimate its error at a small part of the cost of scoring it."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from splatscore.model.arrays import Array, Floats, Image, as_floats, to_numpy

GRID = 40


@dataclass(frozen=True, eq=False)
class Sample:
    """The same (GRID, GRID) positions of each image. They are symmetric, so flipping a sample flips the image."""

    name: str
    stored_render: Image
    stored_truth: Image
    render_alpha: Floats | None = None
    truth_alpha: Floats | None = None

    @property
    def render(self) -> Floats:
        return as_floats(self.stored_render)

    @property
    def truth(self) -> Floats:
        return as_floats(self.stored_truth)


@functools.lru_cache(16)
def grid_of(length: int) -> Array:
    half = ((np.arange(GRID // 2) + 0.5) * length / GRID).astype(int)
    return np.concatenate([half, length - 1 - half[::-1]])


def on_grid(image: Array) -> Array:
    return to_numpy(image[grid_of(image.shape[0])[:, None], grid_of(image.shape[1])])


def mean_squared(a: Floats, b: Floats) -> Floats:
    """The MSE of each of some stacked views."""
    difference = (a - b).reshape(len(a), -1)
    return np.asarray(np.einsum("ij,ij->i", difference, difference) / difference.shape[1])


def gain_db(before: Floats, after: Floats) -> float:
    """The rise in mean PSNR from one MSE for each view to another. A perfect repair counts as 8-bit noise."""
    rounding = 1 / (12 * 255**2)
    return float(np.mean(10 * np.log10(np.maximum(before, rounding) / np.maximum(after, rounding))))


def directions(views: Floats) -> Floats:
    """Stacked views as unit vectors without their mean colour, whose dot products are correlations."""
    flat = views.reshape(len(views), -1, 3)
    centred = (flat - (np.ones(flat.shape[1], np.float32) @ flat / flat.shape[1])[:, None]).reshape(len(views), -1)
    return np.asarray(centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), math.ulp(1.0)))


def some(names: list[str]) -> str:
    return ", ".join(names[:4]) + (f" and {len(names) - 4} more" if len(names) > 4 else "")
