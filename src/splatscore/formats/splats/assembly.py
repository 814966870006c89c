"""Steps that all splat readers share: decode a model in chunks, and drop the splats that cannot be rendered."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from splatscore.compute.threads import spans, spread
from splatscore.model.arrays import Array
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.model.limits import check_splat_count
from splatscore.model.splats import SH_C0, SH_COEFFICIENTS, Splats

SPLATS_PER_CHUNK = 1 << 13
"""A chunk is small enough that its temporary arrays stay in the processor's cache."""


class Chunk(NamedTuple):
    """Splats with the shapes and activations of `Splats`, in any numeric type and with quaternions of any length."""

    means: Array
    scales: Array
    quats: Array
    opacities: Array
    sh: Array


def assemble(count: int, decode: Callable[[slice], Chunk], source: object) -> Splats:
    """Build a model from the chunks that `decode` returns. This needs little more memory than the model itself."""
    check_splat_count(count, 1, source)
    with np.errstate(all="ignore"):
        sample = decode(slice(0, 1))
    if sample.sh.shape[1] not in SH_COEFFICIENTS:
        raise InputError(
            f"{source}: {sample.sh.shape[1]} colour coefficients per channel do not match a spherical-harmonic "
            "degree from 0 to 4. Export the model as standard splats."
        )
    check_splat_count(count, sample.sh.shape[1], source)
    whole = Chunk(*(np.empty((count, *part.shape[1:]), np.float32) for part in sample))
    valid = np.ones(count, bool)

    def fill(rows: slice) -> None:
        with np.errstate(all="ignore"):
            chunk = decode(rows)
            quats = chunk.quats.astype(np.float64)
            # A zero quaternion becomes NaN here, and is dropped with the rest.
            chunk = chunk._replace(quats=quats / np.sqrt(np.einsum("ij,ij->i", quats, quats))[:, None])
            for target, part in zip(whole, chunk, strict=True):
                target[rows] = part
                if not (finite := np.isfinite(target[rows])).all():
                    valid[rows] &= finite.reshape(len(finite), -1).all(axis=1)

    pieces = [slice(*span) for span in spans(count, SPLATS_PER_CHUNK)]
    spread(fill, pieces)
    kept = int(valid.sum())
    if not kept:
        raise InputError(
            f"{source}: all {count:,} splats are NaN, infinite or without a rotation. Use an earlier checkpoint."
        )
    if kept < count:
        _compact(whole, valid, pieces)
    return Splats(**{name: part[:kept] for name, part in whole._asdict().items()}, dropped=count - kept)


def _compact(whole: Chunk, valid: Array, pieces: Sequence[slice]) -> None:
    """Move the valid splats to the front. This works in place, because a copy would double the peak memory."""
    for part in whole:
        end = 0
        for rows in pieces:
            kept = part[rows][valid[rows]]
            part[end : end + len(kept)] = kept
            end += len(kept)


def joined(models: Sequence[Splats]) -> Splats:
    """Join several models into one, with the highest spherical-harmonic degree among them."""
    if len(models) == 1:
        return models[0]
    widest = max(model.sh.shape[1] for model in models)
    padded = [
        replace(model, sh=np.pad(model.sh, [(0, 0), (0, missing), (0, 0)]))
        if (missing := widest - model.sh.shape[1])
        else model
        for model in models
    ]
    parts: dict[str, Any] = {name: np.concatenate([getattr(model, name) for model in padded]) for name in Chunk._fields}
    return replace(models[0], **parts, dropped=sum(model.dropped for model in models))


def with_opacities_clamped(splats: Splats) -> Splats:
    """Clamp opacities to [0, 1]. splat-transform gives merged splats more, and renders them with a solid core."""
    above_one = int(np.count_nonzero(splats.opacities > 1))
    message = (
        f"{above_one:,} of the {len(splats):,} splats have an opacity above 1, which was clamped to 1. "
        "The scores are those of a viewer that does the same."
    )
    fix = "To score the model as its own renderer shows it, give renders from that renderer."
    findings = (Finding("opacity-above-one", "warning", message, {"splats": above_one}, fix=fix),) if above_one else ()
    return replace(splats, opacities=np.clip(splats.opacities, 0, 1), findings=splats.findings + findings)


def in_mode(splats: Splats, mode: str | None) -> Splats:
    """Apply the file's render mode: "plain", "antialiased" or "2dgs". A model with two scales is always surfels."""
    if mode == "2dgs" or splats.are_surfels:
        return replace(splats, scales=np.ascontiguousarray(splats.scales[:, :2]), trainer=splats.trainer or "2dgs")
    if mode in ("plain", "antialiased"):
        return replace(splats, drawing={**splats.drawing, "antialiasing": "off" if mode == "plain" else "on"})
    return splats


def sigmoid(logits: Array) -> Array:
    """An infinite logit is valid, because converters write one for an 8-bit opacity of 0 or 255."""
    return np.asarray(1 / (1 + np.exp(-logits)))


def sh_of_colour(colours: Array) -> Array:
    """Convert (N, 3) base colours to (N, 1, 3) spherical-harmonic coefficients."""
    return (colours[:, None] - 0.5) / SH_C0


def lerp(low: Array, high: Array, fraction: Array) -> Array:
    return np.asarray(low + fraction * (high - low))


def bit_fields(words: Array, widths: Sequence[int]) -> Array:
    """Split the low bits of each word into (N, fields) integers, with the highest field first."""
    bits = np.array(widths)
    return np.asarray((words[:, None].astype(np.int64) >> (bits.sum() - bits.cumsum())) & ((1 << bits) - 1))


def rebuild_quats(three: Array, omitted: Array) -> Array:
    """Rebuild unit quaternions from three components and the index of the fourth, which is not negative."""
    fourth = np.sqrt(np.maximum(0, 1 - np.einsum("ij,ij->i", three, three)))
    places = np.array([[3, 0, 1, 2], [0, 3, 1, 2], [0, 1, 3, 2], [0, 1, 2, 3]])
    return np.take_along_axis(np.column_stack([three, fourth]), places[omitted], axis=1)
