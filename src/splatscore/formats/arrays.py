"""Pictures that a caller holds in memory: arrays, tensors or Pillow images, alone or in batches."""

import contextlib
import threading
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np
import PIL.Image

from splatscore.formats.codecs.common import pillow_samples
from splatscore.formats.images import BRIGHTEST, as_colour
from splatscore.model.arrays import Array, Image
from splatscore.model.dataset import Picture
from splatscore.model.errors import InputError

METAL_TURN = threading.Lock()
"""Torch can abort the process when two threads use Apple's GPU at once, even if one only reads a tensor."""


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
    _await_pending_work(named.values())
    return {name: Picture(partial(image_from, image, f"The {role} of view {name}")) for name, image in named.items()}


def _await_pending_work(images: Iterable[Any]) -> None:
    """Other threads will read these, and their CUDA stream does not wait for one that the caller chose."""
    for device in {image.device for image in images if getattr(image, "is_cuda", False)}:
        import torch

        torch.cuda.current_stream(device).synchronize()


def to_numpy(values: Any) -> Array:
    if hasattr(values, "detach"):
        with METAL_TURN if getattr(values, "is_mps", False) else contextlib.nullcontext():
            values = values.detach().cpu()
        values = values.float() if values.is_floating_point() else values
    return np.asarray(values)


def image_from(image: Any, source: str) -> Image:
    """One image, with its channels first or last."""
    try:
        samples = pillow_samples(image) if isinstance(image, PIL.Image.Image) else to_numpy(image)
    except (ValueError, TypeError, OSError) as error:
        raise InputError(
            f"{source} cannot be made an array ({error}). Give an array, tensor or Pillow image."
        ) from error
    if samples.ndim == 4 and len(samples) == 1:
        samples = samples[0]
    if samples.ndim == 3 and samples.shape[0] <= 4 < samples.shape[2]:
        samples = np.moveaxis(samples, 0, -1)
    colour = as_colour(samples * np.uint8(255) if samples.dtype == bool else samples, source)
    if samples.dtype.kind == "f":
        _check_scale(colour, source)
    return colour


def _check_scale(colour: Image, source: str) -> None:
    """An unclamped render strays a little outside [0, 1], which must not be taken for another scale."""
    peak = colour.max()
    if peak > 1 and (peak > BRIGHTEST or colour.mean() > 1.5 or (colour == np.rint(colour)).all()):
        raise InputError(f"{source} has floats up to {peak:.0f}, where white is 1. Divide by 255, or give uint8.")
    if colour.min() < -0.25 and (colour < -0.25).mean() > 0.05:
        raise InputError(
            f"{source} has floats down to {colour.min():.2g}, where black is 0. Undo its normalisation: "
            "from [-1, 1], that is (x + 1) / 2."
        )
