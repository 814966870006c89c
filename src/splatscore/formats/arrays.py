"""Pictures that a caller holds in memory: arrays, tensors or Pillow images, alone or in batches."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import PIL.Image

from splatscore.formats.codecs.common import pillow_samples
from splatscore.formats.images import BRIGHTEST, as_colour
from splatscore.model.arrays import Image, as_floats, contiguous, holds_bytes, is_tensor, namespace, to_numpy
from splatscore.model.dataset import Picture
from splatscore.model.errors import InputError


@dataclass(frozen=True, kw_only=True, eq=False)
class TensorPicture(Picture):
    """`read` copies it to the host, which a job on its device can do without."""

    tensor: Any
    source: str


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
    await_pending_work(named.values())
    return {name: _picture(image, f"The {role} of view {name}") for name, image in named.items()}


def _picture(image: Any, source: str) -> Picture:
    read = partial(image_from, image, source)
    return TensorPicture(read, tensor=image, source=source) if is_tensor(image) else Picture(read)


def shape_of(picture: Picture) -> tuple[int, ...]:
    """Of what `read` gives, without fetching a tensor to find out."""
    if isinstance(picture, TensorPicture) and is_colour_tensor(picture.tensor):
        return tuple(_channels_last(picture.tensor).shape)
    return picture.read().shape


def await_pending_work(images: Iterable[Any]) -> None:
    """These will be read on CUDA's default stream, which does not wait for one that the caller chose."""
    for device in {image.device for image in images if getattr(image, "is_cuda", False)}:
        import torch

        torch.cuda.current_stream(device).synchronize()


def is_colour_tensor(image: Any) -> bool:
    """RGB or RGBA, in floats or bytes."""
    if not (is_tensor(image) and (image.is_floating_point() or holds_bytes(image))):
        return False
    shape = _channels_last(image).shape
    return shape[2:] in {(3,), (4,)} and 0 not in shape


def resident_image(tensor: Any, source: str) -> Image:
    """As `image_from` for a colour tensor, which stays where it is."""
    colour = _channels_last(tensor.detach())
    if not holds_bytes(colour):
        colour = as_floats(colour)
        if not namespace(colour).isfinite(colour).all():
            # The host's check words the refusal.
            return image_from(tensor, source)
        _check_scale(colour, source)
    return contiguous(colour)


def image_from(image: Any, source: str) -> Image:
    """One image, with its channels first or last."""
    try:
        samples = pillow_samples(image) if isinstance(image, PIL.Image.Image) else to_numpy(image)
    except (ValueError, TypeError, OSError) as error:
        raise InputError(
            f"{source} cannot be made an array ({error}). Give an array, tensor or Pillow image."
        ) from error
    samples = _channels_last(samples)
    colour = as_colour(samples * np.uint8(255) if samples.dtype == bool else samples, source)
    if samples.dtype.kind == "f":
        _check_scale(colour, source)
    return colour


def _channels_last(samples: Image) -> Image:
    if samples.ndim == 4 and len(samples) == 1:
        samples = samples[0]
    if samples.ndim == 3 and samples.shape[0] <= 4 < samples.shape[2]:
        samples = namespace(samples).moveaxis(samples, 0, -1)
    return samples


def _check_scale(colour: Image, source: str) -> None:
    """An unclamped render strays a little outside [0, 1], which must not be taken for another scale."""
    peak = colour.max()
    if peak > 1 and (peak > BRIGHTEST or colour.mean() > 1.5 or (colour == colour.round()).all()):
        raise InputError(f"{source} has floats up to {peak:.0f}, where white is 1. Divide by 255, or give uint8.")
    if colour.min() < -0.25 and int((colour < -0.25).sum()) / math.prod(colour.shape) > 0.05:
        raise InputError(
            f"{source} has floats down to {colour.min():.2g}, where black is 0. Undo its normalisation: "
            "from [-1, 1], that is (x + 1) / 2."
        )
