"""Find the size at which the ground truth is scored, and resize images and cameras to it."""

import math
from dataclasses import replace

import numpy as np
import PIL.Image

from splatscore.model.arrays import Array, Doubles, Image
from splatscore.model.camera import Camera
from splatscore.protocol.axes import Protocol
from splatscore.protocol.sampling import sample_bilinear

ROUNDINGS = {"even": round, "half-up": lambda x: math.floor(x + 0.5), "floor": math.floor, "ceil": math.ceil}
_NEAREST = PIL.Image.Resampling.NEAREST


def target_size(width: int, height: int, protocol: Protocol, stored_downscale: float = 1) -> tuple[int, int]:
    """Give the (W, H) to resize an image to. The image may come from a folder that is already downscaled."""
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
    """Find the smallest power of two that brings the side down to the cap."""
    return 1 << max(0, math.ceil(math.log2(long_side / cap)))


def resize(image: Image, size: tuple[int, int], filter_name: str) -> Image:
    """Resize with Pillow, as the trainers do. Pillow premultiplies RGBA bytes. Floats go channel by channel."""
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
        xs, ys = (
            np.clip((np.arange(new) + 0.5) * old / new - 0.5, 0, old - 1)
            for new, old in zip(size, image.shape[1::-1], strict=True)
        )
        if image.dtype == np.float64:
            return _sample_doubles(image, xs, ys)
        return sample_bilinear(image, *np.meshgrid(xs.astype(np.float32), ys.astype(np.float32)))
    method = PIL.Image.Resampling[filter_name.upper()]
    if image.dtype == np.uint8 and image.shape[2] in {3, 4}:
        return np.asarray(PIL.Image.fromarray(image).resize(size, method))
    planes = [PIL.Image.fromarray(plane).resize(size, method) for plane in np.moveaxis(image, 2, 0)]
    return np.stack([np.asarray(plane) for plane in planes], axis=-1)


def _sample_doubles(image: Array, xs: Doubles, ys: Doubles) -> Array:
    """Sample a grid in float64. Truncation shows the last bit, so these are the operations of OpenCV's x86 build."""
    for axis, places in (1, xs), (0, ys):
        before, after = (image.take(rounded(places).astype(int), axis) for rounded in (np.floor, np.ceil))
        image = before + (after - before) * np.expand_dims(places % 1, (1 - axis, 2))
    return image


def crop_size(protocol: Protocol) -> tuple[int, int]:
    """Read the (W, H) of the `crop_to` axis."""
    width, height = map(int, protocol.crop_to.split("x"))
    return width, height


def cover_size(width: int, height: int, size: tuple[int, int]) -> tuple[int, int]:
    """Find the smallest (W, H) with the image's aspect ratio that covers `size`."""
    scale = max(size[0] / width, size[1] / height)
    return round(width * scale), round(height * scale)


def resize_and_crop(image: Image, scaled: tuple[int, int], size: tuple[int, int], filter_name: str) -> Image:
    """Resize to the (W, H) `scaled`, and keep the central `size`. The offsets are rounded down."""
    if scaled == size:
        return resize(image, size, filter_name)
    left, top = (scaled[0] - size[0]) // 2, (scaled[1] - size[1]) // 2
    if filter_name == "lanczos" and image.dtype == np.uint8 and image.shape[2] == 3:
        # Pillow resizes the rows first and the columns second, so the second pass can skip the columns that are cut.
        narrow = PIL.Image.fromarray(image).resize((scaled[0], len(image)), PIL.Image.Resampling.LANCZOS)
        kept = narrow.crop((left, 0, left + size[0], len(image)))
        return np.asarray(kept.resize((size[0], scaled[1]), PIL.Image.Resampling.LANCZOS))[top : top + size[1]]
    return resize(image, scaled, filter_name)[top : top + size[1], left : left + size[0]]


def crop_camera(camera: Camera, size: tuple[int, int]) -> Camera:
    """Adjust a camera to a central crop. As in pixelSplat, an odd margin does not move the principal point."""
    width, height = size
    cx, cy = camera.cx - (camera.width - width) / 2, camera.cy - (camera.height - height) / 2
    return replace(camera, width=width, height=height, cx=cx, cy=cy)


def scale_camera(camera: Camera, size: tuple[int, int], protocol: Protocol) -> Camera:
    """Adjust a camera to an image that has been resized to `size`."""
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
    """Say which option would give the ground truth the (W, H) of the render."""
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
    return "Render at the size of the ground truth, or change that size with --resolution."
