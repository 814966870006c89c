"""Winograd's transforms for a 3-tap filter, derived from interpolation points and compiled to straight code."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.polynomial.polynomial import polyfromroots

from splatscore.compute.simd import HAS_WIDE_REGISTERS, LANES, address_of
from splatscore.model.arrays import Doubles

STEP = LANES if HAS_WIDE_REGISTERS else LANES // 2
"""Channels transformed at once. A transform's values fit the registers only at the registers' own width."""


@dataclass(frozen=True)
class Scheme:
    """F(tile, 3): outputs = from_points · ((of_filter · filter) ⊙ (to_points · inputs)), along one axis."""

    tile: int
    of_filter: Doubles
    of_inputs: Doubles
    """The matrix that `to_points` applies."""
    to_points: Callable[..., None]
    from_points: Callable[..., None]
    """Both are called in a kernel with (source, at, step, target, to, step), and transform STEP channels."""


def _scheme(*magnitudes: float) -> Scheme:
    """The scheme that interpolates at 0, each magnitude with both signs, and infinity."""
    points = [0.0, *(sign * magnitude for magnitude in magnitudes for sign in (1, -1))]
    others = [[other for other in points if other != point] for point in points]
    tile = len(points) - 1
    of_filter = [x ** np.arange(3) / np.prod(x - np.array(rest)) for x, rest in zip(points, others, strict=True)]
    to_points = np.array([*([*polyfromroots(rest), 0] for rest in others), polyfromroots(points)])
    from_points = np.array([[*(x**power for x in points), power == tile - 1] for power in range(tile)])
    # Points of opposite sign share their even and their odd terms, which halves the arithmetic.
    butterflies = np.eye(tile + 2)
    butterflies[1:-1, 1:-1] = np.kron(np.eye(len(magnitudes)), [[1, 1], [1, -1]])
    undo = np.linalg.inv(butterflies)
    return Scheme(
        tile,
        np.array([*of_filter, [0, 0, 1]]),
        to_points,
        _compile(undo @ to_points, butterflies),
        _compile(butterflies, from_points @ undo),
    )


def _compile(first: Doubles, second: Doubles) -> Callable[..., None]:
    """Generate code that multiplies strided vectors by two sparse matrices in turn."""
    vector = ir.VectorType(ir.FloatType(), STEP)

    def combine(builder: Any, row: Doubles, term: Callable[[int], Any]) -> Any:
        result = None
        # A coefficient of 1 goes first, where it costs no multiplication.
        for index in sorted(np.flatnonzero(abs(row) > 1e-9).tolist(), key=lambda index: abs(row[index] - 1)):
            product = builder.fmul(term(index), vector([row[index]] * STEP), flags=["contract"])
            result = builder.fadd(result, product, flags=["contract"]) if result else product
        return result

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def address(operand: int, index: int) -> Any:
            array, at, step = values[operand : operand + 3]
            offset = builder.add(at, builder.mul(step, step.type(index)))
            return address_of(context, builder, signature.args[operand], array, offset, vector)

        inputs = [builder.load(address(0, index), align=4) for index in range(first.shape[1])]
        halfway = [combine(builder, row, inputs.__getitem__) for row in first]
        for index, row in enumerate(second):
            builder.store(combine(builder, row, halfway.__getitem__), address(3, index), align=4)

    @intrinsic
    def transform(_: Any, source: Any, at: Any, step: Any, target: Any, to: Any, target_step: Any) -> Any:
        return types.void(source, types.intp, types.intp, target, types.intp, types.intp), lower

    return transform  # type: ignore[no-any-return]


# The magnitudes are those that a search found to round least in float32.
SMALL = _scheme(1 / 2, 1, 2)
LARGE = _scheme(0.42, 0.78, 1.29, 2.39)
