"""Pictures that a caller holds in memory: arrays, tensors or Pillow images, alone or in batches."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import PIL.Image

from splatscore.formats.images import as_colour
from splatscore.model.arrays import Array, Image
from splatscore.model.dataset import Picture
from splatscore.model.errors import InputError

_BRIGHTEST = 16
"""An unclamped render overshoots 1, but a picture whose values go past this is on the scale of bytes."""


def pictures_in_memory(images: Any, role: str) -> dict[str, Picture]:
    """One image, a batch, a list or a mapping by name. Unnamed images are called "0", "1" and so on."""
    if isinstance(images, Mapping):
        named = {str(name): image for name, image in images.items()}
    elif isinstance(images, list | tuple) or getattr(images, "ndim", None) == 4:
        named = {str(index): image for index, image in enumerate(images)}
    elif hasattr(images, "ndim") or isinstance(images, PIL.Image.Image):
        named = {"0": images}
    else:
        raise InputError(
            f"The {role} is a {type(images).__name__}. Give a path, an image array, or a list or dict of them."
        )
    return {name: Picture(partial(image_from, image, f"The {role} of view {name}")) for name, image in named.items()}


def to_numpy(values: Any) -> Array:
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = values.float() if values.is_floating_point() else values
    return np.asarray(values)


def image_from(image: Any, source: str) -> Image:
    if isinstance(image, PIL.Image.Image) and image.mode in {"P", "1", "CMYK"}:
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    samples = to_numpy(image)
    if samples.ndim == 4 and len(samples) == 1:
        samples = samples[0]
    if samples.ndim == 3 and samples.shape[0] <= 4 < samples.shape[2]:
        samples = np.moveaxis(samples, 0, -1)
    if samples.dtype.kind == "i" or samples.ndim < 2 or not samples.size:
        raise InputError(
            f"{source} is {samples.dtype} of shape {samples.shape}. Give an image of uint8, or of floats in [0, 1]."
        )
    colour = as_colour(samples, source)
    if samples.dtype.kind == "f" and (peak := colour.max()) > 1 and (peak > _BRIGHTEST or colour.mean() > 1.5):
        raise InputError(f"{source} has floats up to {peak:.0f}, where white is 1. Divide by 255, or give uint8.")
    return colour
