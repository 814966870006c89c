"""Float32 vectors for kernels, which LLVM maps onto whatever registers the processor has.

Numba vectorises only the simplest loops by itself. With this type, a kernel does ordinary arithmetic on whole
vectors. A plain number counts as that number in every lane. Memory is addressed by flat offsets into C-contiguous
arrays, without bounds checks. `lanewise` has the functions that also take plain numbers.
"""

import math
import operator
from collections.abc import Callable
from itertools import product
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model

from splatscore.compute.numba_internals import CPU_FEATURES, declare_signature
from splatscore.model.arrays import Floats

Lanes: TypeAlias = Any
"""A vector inside a kernel, or a plain float32 where the same code runs on one value."""

LANES = 16
HAS_WIDE_REGISTERS = "+avx512f" in CPU_FEATURES
_FLOAT, _INT = ir.FloatType(), ir.IntType(32)


def aligned_zeros(*shape: int) -> Floats:
    """Float32 zeros that start on a cache line, so that no aligned vector lies in two lines."""
    count = math.prod(shape)
    memory = np.zeros(count + LANES, np.float32)
    start = -memory.ctypes.data // 4 % LANES
    return memory[start : start + count].reshape(shape)


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, width: int, *, is_mask: bool = False) -> None:
        self.width, self.is_mask = width, is_mask
        super().__init__(f"{'Mask' if is_mask else 'Vector'}{width}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(ir.IntType(1) if vector.is_mask else _FLOAT, vector.width))


def broadcast(builder: Any, value: Any, width: int) -> Any:
    single = builder.insert_element(ir.VectorType(value.type, width)(None), value, _INT(0))
    return builder.shuffle_vector(single, single, ir.VectorType(_INT, width)(None))


def call_llvm(builder: Any, name: str, result: Any, *operands: Any) -> Any:
    signature = ir.FunctionType(result, [operand.type for operand in operands])
    return builder.call(builder.module.declare_intrinsic(f"llvm.{name}", fnty=signature), operands)


def define(function: Callable[..., Any], emit: Callable[..., Any], *, gives_mask: bool = False) -> None:
    """Let `function` take vectors. `emit(builder, *vectors)` generates its LLVM code."""

    def width_of(kinds: Any) -> int:
        return max((kind.width for kind in kinds if isinstance(kind, Vector)), default=0)

    def signature_for(kinds: Any) -> Any:
        return Vector(width_of(kinds), is_mask=gives_mask)(*kinds) if width_of(kinds) else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = [
            value
            if isinstance(kind, Vector)
            else broadcast(builder, context.cast(builder, value, kind, types.float32), width_of(signature.args))
            for kind, value in zip(signature.args, values, strict=True)
        ]
        return emit(builder, *operands)

    declare_signature(function, signature_for)
    for arity in 1, 2, 3:
        for kinds in product((Vector, types.Number), repeat=arity):
            if Vector in kinds:
                lower_builtin(function, *kinds)(lower)


def _define_operators() -> None:
    for name, opcode in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
        for function in getattr(operator, name), getattr(operator, f"i{name}"):
            define(function, lambda builder, a, b, opcode=opcode: getattr(builder, opcode)(a, b, flags=["contract"]))
    for name, symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">="}.items():
        define(getattr(operator, name), lambda builder, a, b, s=symbol: builder.fcmp_ordered(s, a, b), gives_mask=True)
    define(operator.and_, lambda builder, a, b: builder.and_(a, b), gives_mask=True)
    define(operator.neg, lambda builder, a: builder.fneg(a))


_define_operators()


def address_of(context: Any, builder: Any, kind: Any, array: Any, offset: Any, pointee: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), pointee.as_pointer())


def _address(context: Any, builder: Any, signature: Any, values: Any, pointee: Any) -> Any:
    """The address that the first two arguments, an array and an offset, point to."""
    offset = context.cast(builder, values[1], signature.args[1], types.intp)
    return address_of(context, builder, signature.args[0], values[0], offset, pointee)


def _is_flat(array: Any) -> bool:
    return isinstance(array, types.Array) and array.layout == "C" and array.dtype == types.float32


def vectors_of(width: int) -> tuple[Callable[..., Lanes], Callable[..., Lanes]]:
    """Make `load(array, offset)` and `fill(number)` for vectors of `width` lanes."""

    @intrinsic
    def load(_: Any, array: Any, offset: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.load(_address(context, builder, signature, values, ir.VectorType(_FLOAT, width)), align=4)

        return (Vector(width)(array, offset), lower) if _is_flat(array) else None

    @intrinsic
    def fill(_: Any, number: Any) -> Any:
        return Vector(width)(types.float32), lambda context, builder, _, values: broadcast(builder, values[0], width)

    return load, fill


load, fill = vectors_of(LANES)


@intrinsic
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values, values[2].type), align=4)

    return (types.void(array, offset, vector), lower) if _is_flat(array) else None


@intrinsic
def store_apart(_: Any, array: Any, offset: Any, stride: Any, vector: Any) -> Any:
    """Store a wide vector as pieces of LANES, `stride` elements apart."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        for piece in range(vector.width // LANES):
            lanes = ir.VectorType(_INT, LANES)(list(range(piece * LANES, (piece + 1) * LANES)))
            part = builder.shuffle_vector(values[3], values[3], lanes)
            at = builder.add(values[1], builder.mul(values[2], values[2].type(piece)))
            builder.store(part, _address(context, builder, signature, (values[0], at), part.type), align=4)

    return (types.void(array, types.intp, types.intp, vector), lower) if _is_flat(array) else None


@intrinsic
def item(_: Any, array: Any, offset: Any) -> Any:
    """One element, without the test for a negative index that `array[offset]` makes."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values, context.get_data_type(array.dtype)))

    return (array.dtype(array, offset), lower) if array.layout == "C" else None


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Start fetching an element into cache. The offset may lie outside the array."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values, ir.IntType(8))
        call_llvm(builder, "prefetch.p0", ir.VoidType(), address, _INT(0), _INT(3), _INT(1))

    return types.void(array, offset), lower


@intrinsic
def lane_bits(_: Any, mask: Any) -> Any:
    """A comparison's lanes as the bits of an integer, lane 0 lowest."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(values[0], ir.IntType(mask.width)), ir.IntType(64))

    return types.uint64(mask), lower


@intrinsic
def lane_bytes(_: Any, vector: Any) -> Any:
    """Eight whole numbers from 0 to 255 as the bytes of an integer, lane 0 lowest."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        whole = builder.fptosi(values[0], ir.VectorType(_INT, 8))
        return builder.bitcast(builder.trunc(whole, ir.VectorType(ir.IntType(8), 8)), ir.IntType(64))

    return types.uint64(vector), lower


@intrinsic
def bit_count(_: Any, bits: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, _, values: builder.ctpop(values[0])


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """The position of the lowest set bit."""
    return types.int64(types.uint64), lambda context, builder, _, values: builder.cttz(values[0], ir.IntType(1)(1))


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes, added in the same order on every processor."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        rest, width = values[0], vector.width
        while width := width // 2:
            picks = (ir.VectorType(_INT, width)(list(range(start, start + width))) for start in (0, width))
            rest = builder.fadd(*(builder.shuffle_vector(rest, rest, pick) for pick in picks))
        return builder.extract_element(rest, _INT(0))

    return types.float32(vector), lower
