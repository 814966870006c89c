"""Functions that take either plain numbers or `simd` vectors, so that one formula serves both."""

import math
from collections.abc import Callable
from typing import Any

from llvmlite import ir

from splatscore.compute.simd import Lanes, call_llvm, define


def where(condition: Lanes, yes: Lanes, no: Lanes) -> Lanes:
    return yes if condition else no


def minimum(a: Lanes, b: Lanes) -> Lanes:
    """The smaller one, or `b` if either is NaN."""
    return a if a < b else b


def maximum(a: Lanes, b: Lanes) -> Lanes:
    """The larger one, or `b` if either is NaN."""
    return a if a > b else b


def absolute(x: Lanes) -> Lanes:
    return abs(x)


def sqrt(x: Lanes) -> Lanes:
    return math.sqrt(x)


def floor(x: Lanes) -> Lanes:
    return x // 1


def ceil(x: Lanes) -> Lanes:
    return -(-x // 1)


def exp2(x: Lanes) -> Lanes:
    """2**x for x up to 127. Vectors are within 2e-7 of it, and level off at 2**-60."""
    return 2.0**x


def log2_or_above(x: Lanes) -> Lanes:
    """The base-2 logarithm of a positive number. Vectors may exceed it by up to 0.09."""
    return math.log2(x)


def _llvm(name: str) -> Callable[..., Any]:
    return lambda builder, x: call_llvm(builder, f"{name}.v{x.type.count}f32", x.type, x)


def _pick(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(symbol, a, b), a, b)


def _constant(kind: Any, value: float) -> Any:
    return kind([value] * kind.count)


# Least relative error on [-0.5, 0.5], highest power first, with the value at 0 held to exactly 1.
_EXP2_POLYNOMIAL = (0.00132647273, 0.00967151305, 0.0555073375, 0.240222421, 0.693146978, 1.0)
# Adding this leaves a float32 with no fraction, and its integer part in the lowest bits.
_ROUNDER = 1.5 * 2**23


def _emit_exp2(builder: Any, x: Any) -> Any:
    floats, integers = x.type, ir.VectorType(ir.IntType(32), x.type.count)
    x = _pick(">")(builder, x, _constant(floats, -60.0))
    shifted = builder.fadd(x, _constant(floats, _ROUNDER))
    fraction = builder.fsub(x, builder.fsub(shifted, _constant(floats, _ROUNDER)))
    power = _constant(floats, _EXP2_POLYNOMIAL[0])
    for coefficient in _EXP2_POLYNOMIAL[1:]:
        product = builder.fmul(power, fraction, flags=["contract"])
        power = builder.fadd(product, _constant(floats, coefficient), flags=["contract"])
    exponent = builder.shl(builder.bitcast(shifted, integers), _constant(integers, 23))
    return builder.bitcast(builder.add(builder.bitcast(power, integers), exponent), floats)


def _emit_log2_or_above(builder: Any, x: Any) -> Any:
    # A float's bits, read as an integer, are a piecewise linear logarithm that is too low by at most 0.0861.
    bits = builder.sitofp(builder.bitcast(x, ir.VectorType(ir.IntType(32), x.type.count)), x.type)
    return builder.fadd(builder.fmul(bits, _constant(x.type, 2.0**-23)), _constant(x.type, 0.087 - 127))


define(where, lambda builder, condition, yes, no: builder.select(condition, yes, no))
define(minimum, _pick("<"))
define(maximum, _pick(">"))
define(absolute, _llvm("fabs"))
define(sqrt, _llvm("sqrt"))
define(floor, _llvm("floor"))
define(ceil, _llvm("ceil"))
define(exp2, _emit_exp2)
define(log2_or_above, _emit_log2_or_above)
