"""The matrix product under every convolution.

BLAS would repack the weights for each of these many small products. Here they are packed once, and features keep
their channels in groups of LANES from one layer to the next.

AMD's cores can add while both of their multipliers are busy. On them, wide layers take half of their channels in
pairs, and trade one multiplication for two additions (Winograd, "A new algorithm for inner product", 1968):

    x₀w₀ + x₁w₁ = (x₀ + w₁)(x₁ + w₀) − x₀x₁ − w₀w₁

The last two terms cost almost nothing, because one is the same for all outputs and the other for all inputs.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from splatscore.compute.kernels import inline
from splatscore.compute.numba_internals import CPU_NAME
from splatscore.compute.simd import (
    HAS_WIDE_REGISTERS,
    LANES,
    Lanes,
    Vector,
    address_of,
    broadcast,
    item,
    prefetch,
    store_apart,
    total,
    vectors_of,
)
from splatscore.model.arrays import Floats

F = np.float32

CAN_PAIR = HAS_WIDE_REGISTERS and CPU_NAME.startswith("znver")
"""Intel's cores add and multiply in the same units, and with AVX2's 16 registers pairing measured no faster."""
ROWS, PANEL = (8, 32) if CAN_PAIR else (6, 64) if HAS_WIDE_REGISTERS else (6, 16)
"""One product computes ROWS × PANEL sums, which is as many as the registers hold beside its operands."""

_QUARTER = LANES // 4
"""In each group of channels, the first quarter is paired with the second."""
_PREFETCHES_PER_GROUP = 3 * PANEL // 8
"""Enough that three products fetch the whole of the next panel from main memory."""

_load_panel, _ = vectors_of(PANEL)
_load_quarter, _fill_quarter = vectors_of(_QUARTER)


def in_panels(matrix: Floats) -> Floats:
    """Rearrange (..., inputs, outputs) weights as (..., outputs / PANEL, inputs, PANEL)."""
    return np.ascontiguousarray(matrix.reshape(*matrix.shape[:-1], -1, PANEL).swapaxes(-2, -3))


def paired_weight_terms(panels: Floats) -> Floats:
    """The sum of w₀w₁ over the pairs, for each output of weights that are `in_panels`."""
    quarters = panels.reshape(*panels.shape[:-2], -1, 4, _QUARTER, PANEL)
    by_group = np.einsum("...kp,...kp->...p", quarters[..., 0, :, :], quarters[..., 1, :, :])
    return np.ascontiguousarray(by_group.sum(axis=-2, dtype=np.float64), F)


@inline
def paired_input_term(inputs: Floats, at: int, groups: int, apart: int) -> Lanes:
    """The sum of x₀x₁ over the pairs, for one row of inputs."""
    sums = _fill_quarter(0)
    for group in range(groups):
        sums += _load_quarter(inputs, at + group * apart) * _load_quarter(inputs, at + group * apart + _QUARTER)
    return total(sums)


@intrinsic
def _zero_sums(_: Any) -> Any:
    sums = types.UniTuple(Vector(PANEL), ROWS)
    return sums(), lambda context, *_: context.get_value_type(sums)(None)


@intrinsic
def _accumulate(_: Any, sums: Any, inputs: Any, at: Any, weights: Any) -> Any:
    """Add to each row's sums its product with one channel's weights, or with those of four channels a quarter apart.

    Of four channels, the first two are a pair. Numba cannot loop over a tuple, so the rows are unrolled here.
    """

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        rows, w = values[0], [builder.extract_value(values[3], channel) for channel in range(len(weights))]
        for row in range(ROWS):
            offsets = (builder.add(values[2], values[2].type(row * LANES + k * _QUARTER)) for k in range(len(w)))
            addresses = (address_of(context, builder, inputs, values[1], offset, ir.FloatType()) for offset in offsets)
            x = [broadcast(builder, builder.load(address), PANEL) for address in addresses]
            products = list(zip(x, w, strict=True))
            if len(w) == 4:
                products = [products[2], (builder.fadd(x[0], w[1]), builder.fadd(x[1], w[0])), products[3]]
            result = builder.extract_value(rows, row)
            for factors in products:
                result = builder.fadd(result, builder.fmul(*factors, flags=["contract"]), flags=["contract"])
            rows = builder.insert_value(rows, result, row)
            if len(w) == 4:
                # An empty instruction that LLVM cannot move loads across. It would load every row first, and spill.
                builder.asm(ir.FunctionType(ir.VoidType(), []), "", "~{memory}", [], side_effect=True)
        return rows

    return sums(sums, inputs, types.intp, weights), lower


@inline
def prefetch_stride(products: int) -> int:
    """The distance between prefetches that spreads the next panel evenly over this many products."""
    return min(LANES, -(-LANES * PANEL // (_PREFETCHES_PER_GROUP * products)))


@inline
def multiply(
    scratch: Floats, at: int, to: int, apart: int, groups: int, weights: Floats, panel: int, ahead: int, stride: int
) -> int:
    """Multiply ROWS consecutive rows of channels by the weights that start at `panel`.

    The inputs start at `at` and the outputs at `to`. In both, the groups of channels lie `apart` from each other.
    Meanwhile the weights from `ahead` on are fetched into cache. Returns the offset that the fetching has reached.
    """
    sums = _zero_sums()
    for group in range(groups):
        for _ in range(_PREFETCHES_PER_GROUP):
            prefetch(weights, ahead)
            ahead += stride
        for channel in range(LANES):
            weight = _load_panel(weights, panel + (group * LANES + channel) * PANEL)
            sums = _accumulate(sums, scratch, at + group * apart + channel, (weight,))
    for row in range(ROWS):
        store_apart(scratch, to + row * LANES, apart, sums[row])
    return ahead


@inline
def multiply_paired(
    scratch: Floats,
    at: int,
    to: int,
    apart: int,
    groups: int,
    weights: Floats,
    panel: int,
    ahead: int,
    stride: int,
    terms: tuple[int, Lanes, F],
) -> int:
    """As `multiply`, with channels in pairs.

    `terms` holds the offset of the rows' x₀x₁ in the scratch, the panel's w₀w₁, and a factor for the outputs.
    """
    input_terms_at, weight_terms, factor = terms
    sums, step = _zero_sums(), _QUARTER * PANEL
    # With two nested loops, LLVM would unroll the inner one and run out of registers.
    for index in range(groups * _QUARTER):
        for _ in range(_PREFETCHES_PER_GROUP // _QUARTER):
            prefetch(weights, ahead)
            ahead += stride
        group, channel = index >> 2, index & 3
        w = panel + (group * LANES + channel) * PANEL
        four = (
            _load_panel(weights, w),
            _load_panel(weights, w + step),
            _load_panel(weights, w + 2 * step),
            _load_panel(weights, w + 3 * step),
        )
        sums = _accumulate(sums, scratch, at + group * apart + channel, four)
    for row in range(ROWS):
        products = sums[row] - weight_terms - item(scratch, input_terms_at + row)
        store_apart(scratch, to + row * LANES, apart, products * factor)
    return ahead
