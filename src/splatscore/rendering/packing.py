"""Lay out a model's geometry for vector loads. This is done once, because it does not depend on the camera."""

from weakref import WeakKeyDictionary

import numpy as np

from splatscore.compute.kernels import inline, kernel
from splatscore.compute.simd import LANES, Lanes, load
from splatscore.compute.threads import spans, spread
from splatscore.model.arrays import Floats
from splatscore.model.splats import Splats
from splatscore.rendering.rules import Triple, dot

F = np.float32
FIELDS = 10
"""Mean (3), shape (6) and opacity."""

_packed: WeakKeyDictionary[Splats, Floats] = WeakKeyDictionary()


def packed(splats: Splats) -> Floats:
    """Return (batches, FIELDS, LANES). The lanes past the last splat have a mean of NaN, which no camera sees."""
    if (batches := _packed.get(splats)) is None:
        batches = np.empty((-(-len(splats) // LANES), FIELDS, LANES), F)
        batches[-1:] = np.nan
        parts = [
            np.ascontiguousarray(part, F) for part in (splats.means, splats.scales, splats.quats, splats.opacities)
        ]
        spread(lambda span: _pack(parts[0], parts[1], parts[2], parts[3], *span, batches), spans(len(splats), 1 << 17))
        _packed[splats] = batches
    return batches


@kernel
def _pack(means: Floats, scales: Floats, quats: Floats, opacities: Floats, start: int, stop: int, out: Floats) -> None:
    for i in range(start, stop):
        w, x, y, z = quats[i, 0], quats[i, 1], quats[i, 2], quats[i, 3]
        a, b = F(2) * scales[i, 0], F(2) * scales[i, 1]
        c = F(2) * scales[i, 2] if scales.shape[1] == 3 else F(0)
        row_x = a * (F(0.5) - y * y - z * z), b * (x * y - w * z), c * (x * z + w * y)
        row_y = a * (x * y + w * z), b * (F(0.5) - x * x - z * z), c * (y * z - w * x)
        row_z = a * (x * z - w * y), b * (y * z + w * x), c * (F(0.5) - x * x - y * y)
        if scales.shape[1] == 3:
            shape = (
                dot(row_x, row_x),
                dot(row_x, row_y),
                dot(row_x, row_z),
                dot(row_y, row_y),
                dot(row_y, row_z),
                dot(row_z, row_z),
            )
        else:
            shape = row_x[0], row_y[0], row_z[0], row_x[1], row_y[1], row_z[1]
        for field, value in enumerate((means[i, 0], means[i, 1], means[i, 2], *shape, opacities[i])):
            out[i // LANES, field, i % LANES] = value


@inline
def load_batch(batches: Floats, batch: int) -> tuple[Triple, tuple[Lanes, ...], Lanes]:
    """Load the mean, shape and opacity of LANES splats."""
    at = batch * FIELDS * LANES
    return (
        _three(batches, at),
        _three(batches, at + 3 * LANES) + _three(batches, at + 6 * LANES),
        load(batches, at + 9 * LANES),
    )


@inline
def _three(batches: Floats, at: int) -> Triple:
    return load(batches, at), load(batches, at + LANES), load(batches, at + 2 * LANES)
