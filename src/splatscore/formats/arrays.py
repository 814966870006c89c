"""Read images that a caller holds in memory: arrays, tensors or Pillow images, alone or in batches."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import PIL.Image

from splatscore.formats.alpha import check_alpha_range, could_be_grey_images
from splatscore.formats.codecs.common import pillow_samples
from splatscore.formats.files import reading
from splatscore.formats.images import as_colour, is_byte_scaled, value_range
from splatscore.model.arrays import Image, as_floats, contiguous, holds_bytes, is_tensor, to_numpy
from splatscore.model.dataset import Picture
from splatscore.model.errors import InputError


@dataclass(frozen=True, kw_only=True, eq=False)
class TensorPicture(Picture):
    """An image held as a tensor. `read` copies it to NumPy, and code on the tensor's device can use it directly."""

    tensor: Any
    source: str


def pictures_in_memory(images: Any, role: str) -> dict[str, Picture]:
    """Name the images of a batch, list or mapping, or a single image. Unnamed images are called "0", "1" and so on."""
    if _list_depth(images) in (2, 3):
        # These nested lists are the rows of one image, and not several images.
        with reading(f"The {role}", "an image", "Give rows of equal length."):
            images = np.asarray(images)
    if isinstance(images, Mapping):
        named = {str(name): image for name, image in images.items()}
    elif isinstance(images, list | tuple) or getattr(images, "ndim", None) == 4:
        named = {str(index): image for index, image in enumerate(images)}
    elif hasattr(images, "ndim") or isinstance(images, PIL.Image.Image):
        _check_is_one_image(images, role)
        named = {"0": images}
    else:
        raise InputError(
            f"The {role} is a {type(images).__name__}. Give a path, an image array, or a list or dict of them."
        )
    await_pending_work(named.values())
    check_uint16_scale(named.values(), f"The {role}")
    return {name: _picture(image, f"The {role} of view {name}") for name, image in named.items()}


def check_uint16_scale(images: Iterable[Any], source: str) -> None:
    """Refuse uint16 arrays that hold 8-bit values. They are judged together, since one view may really be that dark."""
    peak = 0
    for image in images:
        if str(getattr(image, "dtype", "")).endswith(("uint16", "u2")):
            peak = max(peak, int(to_numpy(image).max(initial=0)))
            if peak > 255:
                return
    if peak:
        raise InputError(
            f"{source} has uint16 values of at most {peak}, where white is 65535. If white is 255, give uint8. "
            "If it really is that dark, divide by 65535."
        )


def _list_depth(value: Any) -> int:
    """Count the levels of lists around the first number. Lists of anything else, such as arrays, give 0."""
    depth = 0
    while isinstance(value, list | tuple) and value:
        value, depth = value[0], depth + 1
    return depth if isinstance(value, Real) else 0


def _check_is_one_image(image: Any, role: str) -> None:
    """Refuse a (4, H, W) or (2, H, W) array unless its last plane looks like alpha."""
    if getattr(image, "ndim", 0) != 3 or image.shape[0] not in (2, 4) or image.shape[2] <= 4 or 0 in image.shape:
        return
    if (is_tensor(image) or image.dtype.kind in "uf") and could_be_grey_images(channels_last(image)):
        count, words, kind = (4, "four", "RGBA") if len(image) == 4 else (2, "two", "grey-and-alpha")
        raise InputError(
            f"The {role} has the shape {tuple(image.shape)}, which could be {words} grey images or one {kind} image. "
            f"Give grey images as ({count}, 1, H, W), or one image as (1, {count}, H, W) or (H, W, {count})."
        )


def _picture(image: Any, source: str) -> Picture:
    read = partial(image_from, image, source)
    return TensorPicture(read, tensor=image, source=source) if is_tensor(image) else Picture(read)


def shape_of(picture: Picture) -> tuple[int, ...]:
    """Return the shape of the image, without copying a tensor from its device."""
    return (isinstance(picture, TensorPicture) and _colour_shape(picture.tensor)) or picture.read().shape


def await_pending_work(images: Iterable[Any]) -> None:
    """Wait for the caller's CUDA stream. The images will be read on the default stream, which does not wait for it."""
    for device in {image.device for image in images if getattr(image, "is_cuda", False)}:
        import torch

        torch.cuda.current_stream(device).synchronize()


def is_colour_tensor(image: Any) -> bool:
    """Return whether the image is an RGB or RGBA tensor of floats or bytes."""
    return bool(_colour_shape(image))


def _colour_shape(image: Any) -> tuple[int, ...]:
    if not (is_tensor(image) and (image.is_floating_point() or holds_bytes(image))):
        return ()
    shape = tuple(channels_last(image).shape)
    return shape if shape[2:] in {(3,), (4,)} and 0 not in shape else ()


def resident_image(tensor: Any, source: str) -> Image:
    """Check a colour tensor as `image_from` does, and leave it on its device."""
    colour = channels_last(tensor.detach())
    if not holds_bytes(colour):
        colour = as_floats(colour)
        _check_scale(colour, source)
    return contiguous(colour)


def image_from(image: Any, source: str) -> Image:
    """Check one image, with its channels first or last, and convert it to (H, W, 3) or (H, W, 4)."""
    try:
        samples = pillow_samples(image) if isinstance(image, PIL.Image.Image) else to_numpy(image)
    except (ValueError, TypeError, OSError) as error:
        raise InputError(
            f"{source} cannot be made an array ({error}). Give an array, tensor or Pillow image."
        ) from error
    samples = channels_last(samples)
    colour = as_colour(samples * np.uint8(255) if samples.dtype == bool else samples, source)
    if samples.dtype.kind == "f":
        _check_scale(colour, source)
    return colour


def channels_last(samples: Image) -> Image:
    """Turn (C, H, W) into (H, W, C), and take the one image out of a batch of one."""
    if samples.ndim == 4 and len(samples) == 1:
        samples = samples[0]
    if samples.ndim == 3 and samples.shape[0] <= 4 < samples.shape[2]:
        # This is `moveaxis`, without the checks that are slow beside the scoring of a small image.
        samples = samples.swapaxes(0, 1).swapaxes(1, 2)
    return samples


def _check_scale(colour: Image, source: str) -> None:
    """Refuse floats that are not on the scale [0, 1]. An unclamped render may go outside it in some pixels."""
    low, high = value_range(colour, source)
    if high > 1:
        if is_byte_scaled(colour):
            raise InputError(f"{source} has floats up to {high:.0f}, where white is 1. Divide by 255, or give uint8.")
        check_alpha_range(colour, source)
    if low < -0.25 and int((colour < -0.25).sum()) / math.prod(colour.shape) > 0.05:
        raise InputError(
            f"{source} has floats down to {low:.2g}, where black is 0. Undo its normalisation: "
            "from [-1, 1], that is (x + 1) / 2."
        )
