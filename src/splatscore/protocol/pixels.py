"""Per-pixel arithmetic that protocols differ in: quantisers, alpha composites and the sRGB curve."""

import functools
from collections.abc import Callable

import numpy as np

from splatscore.compute.kernels import kernel
from splatscore.compute.threads import spans, spread
from splatscore.model.arrays import (
    Array,
    Floats,
    Image,
    as_floats,
    as_type,
    beside,
    holds_bytes,
    is_tensor,
    look_up,
    namespace,
    read_only,
    to_numpy,
)
from splatscore.protocol.axes import AlphaRule, Colour, Quantiser

F = np.float32


def to_linear(image: Image) -> Floats:
    if holds_bytes(image):
        return look_up(to_linear(as_floats(np.arange(256, dtype=np.uint8))), image)
    curve = ((abs(image) + F(0.055)) / F(1.055)) ** F(2.4)
    linear: Floats = namespace(image).where(image <= 0.04045, image / F(12.92), curve)
    return linear


def to_srgb(image: Floats) -> Floats:
    return np.where(image <= 0.0031308, image * F(12.92), F(1.055) * np.abs(image) ** F(1 / 2.4) - F(0.055))


def quantise(image: Image, quantiser: Quantiser, *, clamp: bool) -> Image:
    """Quantise to 8 bits, and return bytes if the values fit. Only `round` keeps values outside [0, 1]."""
    if holds_bytes(image):
        return image
    if quantiser == "none":
        return image.clip(0, 1) if clamp else image
    xp, levels = namespace(image), image * F(255)
    if quantiser == "round":
        xp.round(levels, out=levels)
        if not clamp and (levels.min() < 0 or levels.max() > 255):
            # Torch on CUDA multiplies by the reciprocal of a divisor that lies on the host.
            return levels / beside(np.array(255, F), levels)
    elif quantiser == "half-up":
        levels += F(0.5)
    return as_type(xp.clip(levels, 0, 255, out=levels), "uint8")


def flatten_truth(rgba: Image, rule: AlphaRule, background: Colour, quantiser: Quantiser, *, clamp: bool) -> Image:
    """Composite straight-alpha ground truth on a background with one trainer's exact formula, and quantise it."""
    if not holds_bytes(rgba):
        # The result is hashed, and a device may lack float64 or round a power differently.
        rgba = to_numpy(rgba) if rule in {"floor64", "floor64-last", "linear"} else rgba
        return quantise(_composite(rgba[..., :3], rgba[..., 3:], rule, background), quantiser, clamp=clamp)
    table = _composite_table(rule, background, quantiser)
    if is_tensor(rgba):
        wide = as_type(rgba, "int32")
        return look_up(table.ravel(), (wide[..., 3:] * 256 + wide[..., :3]) * 3 + beside(np.arange(3), rgba))
    pixels, out = np.ascontiguousarray(rgba), np.empty((*rgba.shape[:2], 3), table.dtype)
    _look_up(read_only(pixels.reshape(-1, 4)), table, out.reshape(-1, 3))
    return out


@functools.lru_cache(maxsize=32)
def _composite_table(rule: AlphaRule, background: Colour, quantiser: Quantiser) -> Image:
    """Tabulate the composite for each (alpha, colour, channel)."""
    levels = np.arange(256, dtype=np.uint8)
    colour = np.broadcast_to(levels[None, :, None], (256, 256, 3))
    return np.ascontiguousarray(
        quantise(_composite(colour, levels[:, None, None], rule, background), quantiser, clamp=True)
    )


def _composite(colour: Image, alpha: Image, rule: AlphaRule, background: Colour) -> Image:
    """The truncating rules depend on precision and on the order of operations, so each is spelled out."""
    if rule == "drop":
        return colour
    c, a, b = as_floats(colour), as_floats(alpha), beside(np.array(background, F), colour)
    if rule in {"floor64", "floor64-last"}:
        return _truncate(_composite_doubles(colour, alpha, background) * 255)
    if rule == "floor-bytes":
        return _truncate(c * F(255) * a + b * F(255) * (1 - a))
    if rule == "premultiply":
        return _truncate((c * a * F(255)).round() + (b * F(255) * (1 - a)).round())
    if rule == "linear":
        return to_srgb(to_linear(c) * a + to_linear(b) * (1 - a))
    mixed = c * a + b * (1 - a)
    return _truncate(mixed * F(255)) if rule == "floor32" else mixed


def flatten_and_resize(rgba: Image, background: Colour, resize: Callable[[Array], Array]) -> Image:
    """Apply the rule floor64-last, which composites and resizes in float64, and only then truncates to bytes."""
    return _truncate(resize(_composite_doubles(rgba[..., :3], rgba[..., 3:], background)) * 255)


def _composite_doubles(colour: Image, alpha: Image, background: Colour) -> Array:
    c, a = (part / 255 if part.dtype == np.uint8 else part.astype(np.float64) for part in (colour, alpha))
    return np.asarray(c * a + np.array(background) * (1 - a))


def _truncate(levels: Array) -> Image:
    return as_type(levels.clip(0, 255), "uint8")


@kernel
def _look_up(rgba: Array, table: Array, out: Array) -> None:
    for pixel in range(len(rgba)):
        for channel in range(3):
            out[pixel, channel] = table[rgba[pixel, 3], rgba[pixel, channel], channel]


def flatten_render(colour: Floats, alpha: Floats, background: Colour, quantiser: Quantiser, *, clamp: bool) -> Image:
    """Composite premultiplied colour on a background and quantise it. Working in strips keeps the data in cache."""
    behind = np.array(background, F)
    if is_tensor(colour):
        # One multiply-add, as in the kernel, so that a value near a tie is quantised alike.
        flat = namespace(colour).addcmul(colour, (1 - alpha)[..., None], beside(behind, colour))
        return quantise(flat, quantiser, clamp=clamp)
    if quantiser == "round" and clamp:
        out = np.empty(colour.shape, np.uint8)
        colours, alphas, levels = np.ascontiguousarray(colour).ravel(), np.ascontiguousarray(alpha).ravel(), out.ravel()

        def flatten_span(span: tuple[int, int]) -> None:
            values = slice(3 * span[0], 3 * span[1])
            _flatten_to_bytes(read_only(colours[values]), read_only(alphas[slice(*span)]), behind, levels[values])

        spread(flatten_span, spans(len(alphas), 1 << 17))
        return out

    def strip(span: tuple[int, int]) -> Image:
        part = np.ascontiguousarray(colour[span[0] : span[1]])
        if behind.any():
            part = part.copy()
            _add_background(part.reshape(-1, 3), np.ascontiguousarray(alpha[span[0] : span[1]]).ravel(), behind)
        return quantise(part, quantiser, clamp=clamp)

    strips = spread(strip, spans(len(colour), max(1, (1 << 15) // colour.shape[1])))
    return np.concatenate(strips if len({part.dtype for part in strips}) == 1 else [as_floats(part) for part in strips])


@kernel
def _add_background(colour: Floats, alpha: Floats, background: Floats) -> None:
    red, green, blue = background[0], background[1], background[2]
    for pixel in range(len(alpha)):
        clear = F(1) - alpha[pixel]
        colour[pixel, 0] += clear * red
        colour[pixel, 1] += clear * green
        colour[pixel, 2] += clear * blue


@kernel
def _flatten_to_bytes(colour: Floats, alpha: Floats, background: Floats, out: Array) -> None:
    """Do `_add_background` and `quantise` in one pass, for the usual rule: round and clamp."""
    behind = background[0], background[1], background[2]
    for pixel in range(len(alpha)):
        clear = F(1) - alpha[pixel]
        for channel in range(3):
            level = np.rint((colour[3 * pixel + channel] + clear * behind[channel]) * F(255))
            out[3 * pixel + channel] = np.int32(min(max(level, F(0)), F(255)))
