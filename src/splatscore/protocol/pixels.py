"""Per-pixel arithmetic that protocols differ in: quantisers, alpha composites and the sRGB curve."""

import functools
from collections.abc import Callable

import numpy as np

from splatscore.compute.kernels import kernel
from splatscore.compute.simd import item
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
    out = np.empty((*rgba.shape[:2], 3), table.dtype)
    _look_up(read_only(np.ravel(rgba)), table.ravel(), out.ravel())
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
    for pixel in range(len(rgba) // 4):
        # All three are read before any is written, because the compiler cannot know that `out` is not the table.
        row = 3 * 256 * np.int64(rgba[4 * pixel + 3])
        red = item(table, row + 3 * np.int64(rgba[4 * pixel]))
        green = item(table, row + 3 * np.int64(rgba[4 * pixel + 1]) + 1)
        blue = item(table, row + 3 * np.int64(rgba[4 * pixel + 2]) + 2)
        out[3 * pixel], out[3 * pixel + 1], out[3 * pixel + 2] = red, green, blue


def flatten_render(colour: Floats, alpha: Floats, background: Colour, quantiser: Quantiser, *, clamp: bool) -> Image:
    """Composite premultiplied colour on a background, and quantise it."""
    behind = np.array(background, F)
    if is_tensor(colour):
        # One multiply-add, as in the kernel, so that a value near a tie is quantised alike.
        flat = namespace(colour).addcmul(colour, (1 - alpha)[..., None], beside(behind, colour))
        return quantise(flat, quantiser, clamp=clamp)
    gives_bytes = quantiser in {"half-up", "floor"} or (quantiser == "round" and clamp)
    out = np.empty(colour.shape, np.uint8 if gives_bytes else F)
    colours, alphas = (read_only(np.ravel(values)) for values in (colour, alpha))
    rule = clamp, quantiser == "round", F(0.5 if quantiser == "half-up" else 0)

    def flatten_span(span: tuple[int, int]) -> None:
        values = slice(3 * span[0], 3 * span[1])
        _flatten(colours[values], alphas[slice(*span)], behind, *rule, out.ravel()[values])

    spread(flatten_span, spans(len(alphas), 1 << 17))
    return out if quantiser == "none" else quantise(out, quantiser, clamp=clamp)


@kernel
def _flatten(colour: Floats, alpha: Floats, background: Floats, clamp: bool, rounds: bool, bias: F, out: Array) -> None:
    """Composite in one pass. If `out` holds bytes, round to them, or else add `bias` and truncate."""
    behind = background[0], background[1], background[2]
    for pixel in range(len(alpha)):
        clear = F(1) - alpha[pixel]
        for channel in range(3):
            value = colour[3 * pixel + channel] + clear * behind[channel]
            if out.itemsize == 1:
                # Clamping first keeps the product and the bias from being fused, which would move values near a tie.
                level = min(max(value * F(255), F(0)), F(255))
                out[3 * pixel + channel] = np.int32(np.rint(level) if rounds else level + bias)
            else:
                out[3 * pixel + channel] = min(max(value, F(0)), F(1)) if clamp else value
