"""Find out how a model stores its scales and opacities.

Most trainers store log-scales and opacity logits. Some forks and exporters store the plain values under the same
names, and only the values themselves show it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from splatscore.compute.threads import spans
from splatscore.formats.splats.assembly import SPLATS_PER_CHUNK, sigmoid
from splatscore.model.arrays import Array
from splatscore.model.finding import Finding

_MIN_SPLATS = 32
"""In a smaller model, ordinary logits or log-scales may all fall into the plain range by chance."""
_OVERSHOOT = 0.02
"""A plain opacity may lie this far outside [0, 1], after lossy compression or a last step without a clamp."""


class StoredValues(NamedTuple):
    """The parameters of some splats, before any activation."""

    means: Array
    scales: Array
    opacities: Array


@dataclass(frozen=True)
class Activations:
    """The functions that turn stored values into scales and opacities."""

    plain_scales: bool
    plain_opacities: bool
    flat_axes: Array
    """For each axis, whether every splat has a log-scale of −inf there, as converters write for surfels."""
    has_scaled_opacities: bool = False
    """Whether the opacities look like percentages or bytes. The values cannot show which, so neither is read."""

    def scales(self, stored: Array) -> Array:
        if self.plain_scales:
            return np.where(self.flat_axes, 0, abs(stored))
        scales: Array = np.exp(stored)
        if not scales.all():
            # NaN marks the splat as broken, so that it is dropped and counted like any other infinite value.
            scales[np.isneginf(stored) & ~self.flat_axes] = np.nan
        return scales

    def opacities(self, stored: Array) -> Array:
        if not self.plain_opacities:
            return sigmoid(stored)
        return np.where(np.isfinite(stored), np.clip(stored, 0, 1), stored)

    @property
    def findings(self) -> tuple[Finding, ...]:
        found = []
        if self.plain_scales:
            message = "The model's scales were read as plain lengths, because they are not plausible as logarithms."
            found.append(Finding("plain-scales", "info", message))
        if self.plain_opacities:
            message = "The model's opacities were read as plain values, not as logits, because all lie in [0, 1]."
            found.append(Finding("plain-opacity", "info", message))
        return tuple(found)


def infer_activations(count: int, read: Callable[[slice], StoredValues]) -> Activations:
    """Decide from the stored values. For an ordinary model, the first chunk of splats is enough."""
    maybe_plain_scales = maybe_plain_opacities = count >= _MIN_SPLATS
    flat_axes, samples, largest = np.array(True), [], 0.0
    for start, stop in spans(count, SPLATS_PER_CHUNK):
        stored = read(slice(start, stop))
        # A broken splat is dropped later, and must not decide how the others are read.
        maybe_plain_scales &= bool(((stored.scales < 0) & np.isfinite(stored.scales)).mean() < 0.25)
        is_outside = (stored.opacities < -_OVERSHOOT) | (stored.opacities > 255)
        maybe_plain_opacities &= not (is_outside & np.isfinite(stored.opacities)).any()
        largest = max(largest, float(stored.opacities.max(initial=0, where=np.isfinite(stored.opacities))))
        flat_axes = flat_axes & np.isneginf(stored.scales).all(axis=0)
        if not (maybe_plain_scales or maybe_plain_opacities or flat_axes.any()):
            return Activations(False, False, flat_axes)
        samples.append([np.array(values[:: 1 + count // 50_000], np.float64) for values in stored])
    if not samples:
        return Activations(False, False, flat_axes)
    means, scales, opacities = (np.concatenate(values) for values in zip(*samples, strict=True))
    plain_scales = maybe_plain_scales and _varies(scales) and _implausible_as_logarithms(scales, means)
    opacities = opacities[np.isfinite(opacities)]
    if maybe_plain_opacities and largest > 1 + _OVERSHOOT:
        # A logit of 17 is already opaque in float32, so training gives no reason to go far beyond it.
        return Activations(plain_scales, False, flat_axes, _varies(opacities) and np.quantile(opacities, 0.9) > 25)
    # One constant opacity is no evidence by itself, but a file with plain scales has probably been activated whole.
    plain_opacities = maybe_plain_opacities and (_varies(opacities) or (plain_scales and bool(opacities.all())))
    return Activations(plain_scales, plain_opacities, flat_axes)


def _varies(values: Array) -> bool:
    """One constant, as in a model that was only initialised, is no evidence against the usual form."""
    finite = values[np.isfinite(values)]
    return bool(finite.size and finite.min() < finite.max())


def _implausible_as_logarithms(scales: Array, means: Array) -> bool:
    """Judge scales that are seldom negative. Log-scales can be like that too, in a scene measured in millimetres."""
    scales, means = scales[np.isfinite(scales)], means[np.isfinite(means).all(axis=1)]
    typical = np.median(scales)
    if scales.min() < 0:
        # Training with no activation can push a small length below zero. Renderers use only its square.
        return bool(typical < 0.1)
    # Lengths crowd just above zero. Logarithms have no reason to stop there.
    if typical < max(0.5, 1.5 * scales.std()):
        return True
    extent = np.linalg.norm(np.ptp(means, axis=0)) if len(means) else 0.0
    return bool(np.log1p(extent / 4) < typical < extent / 4)
