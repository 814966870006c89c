"""The size at which truth is scored, and how pictures and cameras get there."""

import math
from dataclasses import replace

import numpy as np
import PIL.Image

from splatscore.model.arrays import Image
from splatscore.model.camera import Camera
from splatscore.protocol.axes import Protocol
from splatscore.protocol.sampling import sample_bilinear

ROUNDINGS = {"even": round, "half-up": lambda x: math.floor(x + 0.5), "floor": math.floor, "ceil": math.ceil}
_NEAREST = PIL.Image.Resampling.NEAREST


def target_size(width: int, height: int, protocol: Protocol, stored_downscale: float = 1) -> tuple[int, int]:
    """(W, H) for a picture of this size, which may come from a folder that is already downscaled."""
    factor, cap = max(1, protocol.downscale / stored_downscale), protocol.size_cap
    if protocol.downscale == 1 and cap:
        if protocol.cap_rule == "exact-width" or (protocol.cap_rule == "width" and width > cap):
            # Inria's two divisions, literally: for some widths they give one pixel less than the cap.
            return max(1, int(width / (width / cap))), max(1, int(height / (width / cap)))
        if protocol.cap_rule == "long-side" and max(width, height) > cap:
            scale = np.float32(cap) / np.float32(max(width, height))
            return max(1, int(np.float32(width) * scale)), max(1, int(np.float32(height) * scale))
        factor = halving_factor(max(width, height), cap) if protocol.cap_rule == "halve" else 1
    rounded = ROUNDINGS[protocol.size_rounding]
    return max(1, rounded(width / factor)), max(1, rounded(height / factor))  # type: ignore[operator]


def halving_factor(long_side: int, cap: int) -> int:
    """The smallest power of two that brings the side down to the cap."""
    return 1 << max(0, math.ceil(math.log2(long_side / cap)))


def resize(image: Image, size: tuple[int, int], filter_name: str) -> Image:
    """Through Pillow, as the trainers do. It premultiplies RGBA bytes, and takes floats a channel at a time."""
    if size == (image.shape[1], image.shape[0]):
        return image
    if filter_name == "nearest":
        # By index, which suits labels of any type and leaves the colour under transparent pixels alone.
        columns, rows = (
            np.asarray(PIL.Image.fromarray(np.arange(old, dtype=np.int32)[None]).resize((new, 1), _NEAREST))[0]
            for new, old in zip(size, image.shape[1::-1], strict=True)
        )
        return np.asarray(image.take(rows, axis=0).take(columns, axis=1))
    if filter_name == "unfiltered":
        # Between the four nearest pixels and no others, as OpenImageIO's `resample` and OpenCV's default do.
        places = (
            np.clip((np.arange(new) + 0.5) * old / new - 0.5, 0, old - 1).astype(np.float32)
            for new, old in zip(size, image.shape[1::-1], strict=True)
        )
        return sample_bilinear(image, *np.meshgrid(*places))
    method = PIL.Image.Resampling[filter_name.upper()]
    if image.dtype == np.uint8 and image.shape[2] in {3, 4}:
        return np.asarray(PIL.Image.fromarray(image).resize(size, method))
    planes = [PIL.Image.fromarray(plane).resize(size, method) for plane in np.moveaxis(image, 2, 0)]
    return np.stack([np.asarray(plane) for plane in planes], axis=-1)


def scale_camera(camera: Camera, size: tuple[int, int], protocol: Protocol) -> Camera:
    """The camera of a picture that now has `size`."""
    width, height = size
    factor: float = round(camera.width / width)
    nominal = factor >= 1 and abs(camera.width / factor - width) < 1 and abs(camera.height / factor - height) < 1
    if protocol.intrinsics == "gsplat":
        factor = protocol.downscale
        x, y = width / factor / max(1, camera.width // factor), height / factor / max(1, camera.height // factor)
    elif protocol.intrinsics == "factor" and nominal:
        x = y = 1 / factor
    else:
        return camera.resized(width, height)
    return replace(
        camera, width=width, height=height, fx=camera.fx * x, fy=camera.fy * y, cx=camera.cx * x, cy=camera.cy * y
    )


def explain_sizes(render: tuple[int, int], truth: tuple[int, int]) -> str:
    """What would bring truth of one (W, H) to a render of another."""
    if render == truth[::-1]:
        return (
            "One is turned by 90°. Pixels are read in their stored order, whatever an EXIF tag says; "
            "save both the same way up."
        )
    if max(abs(render[0] - truth[0]), abs(render[1] - truth[1])) == 1:
        rule = "floor" if render < truth or render[1] < truth[1] else "half-up or ceil"
        return (
            "They differ by one pixel, as when a downscaled size is rounded by another rule: the render's would be "
            f"{rule}. Score against the full-size photos with --resolution and --set size_rounding, "
            "or under the trainer's --protocol."
        )
    factor = round(truth[0] / render[0])
    for name in ROUNDINGS if factor > 1 else ():
        if target_size(*truth, Protocol(downscale=factor, size_rounding=name)) == render:  # type: ignore[arg-type]
            return f"Pass --resolution {factor}" + ("." if name == "even" else f" --set size_rounding={name}.")
    if target_size(*truth, Protocol(size_cap=1600)) == render:
        return "That is Inria's default cap on the width. Pass --set size_cap=1600, or an inria --protocol."
    return "Render at the truth's size, or set the truth's with --resolution."
