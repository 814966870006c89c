"""A grid of 1,600 pixels from a render and its ground truth. It estimates the error much faster than scoring does."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from splatscore.model.arrays import Array, Floats, Image, as_floats, to_numpy

GRID = 40

Item = TypeVar("Item")


@dataclass(frozen=True, eq=False)
class Sample:
    """The same (GRID, GRID) positions of each image. The grid is symmetric, so a flipped sample is a flipped image."""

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
    """Return the MSE of each view, for views that are stacked along the first axis."""
    difference = (a - b).reshape(len(a), -1)
    return np.asarray(np.einsum("ij,ij->i", difference, difference) / difference.shape[1])


def dot_products(a: Array, b: Array) -> Array:
    """Return `a @ b.T`. Only a large product repays waking BLAS's threads, which compete with ours for the cores."""
    return np.asarray(a @ b.T if len(a) * b.size > 5e7 else np.einsum("ik,...k->i...", a, b))


def gain_db(before: Floats, after: Floats) -> float:
    """Return the rise in mean PSNR, given each view's MSE. An MSE counts as at least the noise of 8-bit rounding."""
    rounding = 1 / (12 * 255**2)
    return float(np.mean(10 * np.log10(np.maximum(before, rounding) / np.maximum(after, rounding))))


def unit_vectors(views: Floats) -> Floats:
    """Remove each view's mean colour and scale it to length 1, so that dot products are correlations."""
    flat = views.reshape(len(views), -1, views.shape[-1])
    centred = (flat - (np.ones(flat.shape[1], np.float32) @ flat / flat.shape[1])[:, None]).reshape(len(views), -1)
    return np.asarray(centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-6))


def evenly_spaced(items: Sequence[Item], most: int) -> list[Item]:
    return [items[index * len(items) // most] for index in range(most)] if len(items) > most else list(items)
