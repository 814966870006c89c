"""What every reader shares: filling a model span by span, and leaving out the splats that cannot be drawn."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from splatscore.compute.threads import spans, spread
from splatscore.model.arrays import Array
from splatscore.model.errors import InputError
from splatscore.model.limits import check_splat_count
from splatscore.model.splats import SH_C0, SH_COEFFICIENTS, Splats

_SPAN = 1 << 13
"""Splats decoded at a time: few enough that their temporaries stay in the cache."""


class Span(NamedTuple):
    """Some splats, shaped and activated as in `Splats`, in any numeric type and with quaternions of any length."""

    means: Array
    scales: Array
    quats: Array
    opacities: Array
    sh: Array


def assemble(count: int, decode: Callable[[slice], Span], source: object) -> Splats:
    """The model whose rows `decode` gives. It takes little more memory than the result."""
    check_splat_count(count, 1, source)
    with np.errstate(all="ignore"):
        sample = decode(slice(0, 1))
    if sample.sh.shape[1] not in SH_COEFFICIENTS:
        raise InputError(
            f"{source}: {sample.sh.shape[1]} colour coefficients a channel are no whole degree of spherical "
            "harmonics from 0 to 4. Export the model as standard splats."
        )
    check_splat_count(count, sample.sh.shape[1], source)
    whole = Span(*(np.empty((count, *part.shape[1:]), np.float32) for part in sample))
    sound = np.ones(count, bool)

    def fill(rows: slice) -> None:
        with np.errstate(all="ignore"):
            span = decode(rows)
            quats = span.quats.astype(np.float64)
            # A zero quaternion becomes NaN here, and is dropped with the rest.
            span = span._replace(quats=quats / np.sqrt(np.einsum("ij,ij->i", quats, quats))[:, None])
            for target, part in zip(whole, span, strict=True):
                target[rows] = part
                if not (finite := np.isfinite(target[rows])).all():
                    sound[rows] &= finite.reshape(len(finite), -1).all(axis=1)

    pieces = [slice(*span) for span in spans(count, _SPAN)]
    spread(fill, pieces)
    kept = int(sound.sum())
    if not kept:
        raise InputError(
            f"{source}: all {count:,} splats are NaN, infinite or without a rotation. Use an earlier checkpoint."
        )
    if kept < count:
        _close_gaps(whole, sound, pieces)
    return Splats(**{name: part[:kept] for name, part in whole._asdict().items()}, dropped=count - kept)


def _close_gaps(whole: Span, sound: Array, pieces: Sequence[slice]) -> None:
    """In place, since a copy would double the peak memory."""
    for part in whole:
        end = 0
        for rows in pieces:
            kept = part[rows][sound[rows]]
            part[end : end + len(kept)] = kept
            end += len(kept)


def joined(models: Sequence[Splats]) -> Splats:
    """One model of all, at the highest degree among them."""
    if len(models) == 1:
        return models[0]
    widest = max(model.sh.shape[1] for model in models)
    padded = [
        replace(model, sh=np.pad(model.sh, [(0, 0), (0, lack), (0, 0)]))
        if (lack := widest - model.sh.shape[1])
        else model
        for model in models
    ]
    parts: dict[str, Any] = {name: np.concatenate([getattr(model, name) for model in padded]) for name in Span._fields}
    return replace(models[0], **parts, dropped=sum(model.dropped for model in models))


def in_mode(splats: Splats, mode: str | None) -> Splats:
    """The model as its file says to draw it: "plain", "antialiased" or "2dgs". Two scales always mean surfels."""
    if mode == "2dgs" or splats.are_surfels:
        return replace(splats, scales=np.ascontiguousarray(splats.scales[:, :2]), trainer=splats.trainer or "2dgs")
    if mode in ("plain", "antialiased"):
        return replace(splats, drawing={**splats.drawing, "antialiasing": "off" if mode == "plain" else "on"})
    return splats


def sigmoid(logits: Array) -> Array:
    """An infinite logit is sound: converters write one for an 8-bit opacity of 0 or 255."""
    return np.asarray(1 / (1 + np.exp(-logits)))


def sh_of_colour(colours: Array) -> Array:
    """(N, 3) base colours as (N, 1, 3) coefficients."""
    return (colours[:, None] - 0.5) / SH_C0


def lerp(low: Array, high: Array, fraction: Array) -> Array:
    return np.asarray(low + fraction * (high - low))


def bit_fields(words: Array, widths: Sequence[int]) -> Array:
    """(N, fields) integers from the low bits of each word, the highest field first."""
    bits = np.array(widths)
    return np.asarray((words[:, None].astype(np.int64) >> (bits.sum() - bits.cumsum())) & ((1 << bits) - 1))


def rebuild_quats(three: Array, omitted: Array) -> Array:
    """Unit quaternions from three components and the index of the fourth, which is not negative."""
    fourth = np.sqrt(np.maximum(0, 1 - np.einsum("ij,ij->i", three, three)))
    places = np.array([[3, 0, 1, 2], [0, 3, 1, 2], [0, 1, 3, 2], [0, 1, 2, 3]])
    return np.take_along_axis(np.column_stack([three, fourth]), places[omitted], axis=1)
