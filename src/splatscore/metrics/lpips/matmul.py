"""The matrix product under every convolution.

BLAS would repack the weights on each of these many small products. Here they are packed once, and features
keep their channels in groups of LANES from one layer to the next.
"""

import numpy as np

from splatscore.compute.kernels import inline
from splatscore.compute.simd import HAS_WIDE_REGISTERS, LANES, item, prefetch, store_apart, vectors_of
from splatscore.model.arrays import Floats

ROWS = 6
PANEL = 64 if HAS_WIDE_REGISTERS else 16
"""ROWS × PANEL sums fill the registers: 24 of AVX-512's or Neon's 32, and 12 of AVX2's 16."""
CALLS_TO_FETCH_A_PANEL = 8
"""The next panel comes from main memory, so fetching it is spread over this many products with the present one."""
_LINES_AHEAD = PANEL // CALLS_TO_FETCH_A_PANEL

_load_panel, _fill_panel = vectors_of(PANEL)


def in_panels(matrix: Floats) -> Floats:
    """(..., inputs, outputs) weights as (..., outputs / PANEL, inputs, PANEL)."""
    return np.ascontiguousarray(matrix.reshape(*matrix.shape[:-1], -1, PANEL).swapaxes(-2, -3))


@inline
def multiply(
    inputs: Floats, at: int, groups: int, weights: Floats, panel_at: int, ahead: int, out: Floats, to: int, apart: int
) -> None:
    """ROWS consecutive vectors of channels times one panel of weights.

    Their `groups` of LANES channels lie `apart` from each other, from `at` on, and the outputs' likewise from `to`.
    Meanwhile the weights from `ahead` on are fetched into cache.
    """
    s0 = s1 = s2 = s3 = s4 = s5 = _fill_panel(np.float32(0))
    for group in range(groups):
        here = at + group * apart
        for line in range(_LINES_AHEAD):
            prefetch(weights, ahead + (group * _LINES_AHEAD + line) * LANES)
        for channel in range(LANES):
            weight = _load_panel(weights, panel_at + (group * LANES + channel) * PANEL)
            s0 += item(inputs, here + channel) * weight
            s1 += item(inputs, here + channel + LANES) * weight
            s2 += item(inputs, here + channel + 2 * LANES) * weight
            s3 += item(inputs, here + channel + 3 * LANES) * weight
            s4 += item(inputs, here + channel + 4 * LANES) * weight
            s5 += item(inputs, here + channel + 5 * LANES) * weight
    store_apart(out, to, apart, s0)
    store_apart(out, to + LANES, apart, s1)
    store_apart(out, to + 2 * LANES, apart, s2)
    store_apart(out, to + 3 * LANES, apart, s3)
    store_apart(out, to + 4 * LANES, apart, s4)
    store_apart(out, to + 5 * LANES, apart, s5)
