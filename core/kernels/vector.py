"""One float32 LLVM vector per message, so that one kernel serves every number of groups and every CPU.

A kernel gets its width from the type of its arrays: `rows(array)` views a 2-D array as one record a row,
and `load` turns a record into a vector. Vectors take + - * / with each other and with numbers.
"""

import operator
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from core.things.arrays import Array

IN_FLIGHT = 1024  # lanes that prefetches may have asked for
UNROLLED = 16  # products of wider vectors loop over the lanes that matter
NEGLIGIBLE = 2.0**-24  # a lane below this adds nothing to such a product
# A packed probability is a float32 less its sign, three exponent bits and twelve mantissa bits.
SMALLEST_PACKED = 2.0**-31
_PACKED_BIAS, _PACKED_SHIFT = 96 << 23, 12
_F32, _I16, _I32, _I64 = ir.FloatType(), ir.IntType(16), ir.IntType(32), ir.IntType(64)
_CACHE_LINE = 64


def width_for(lanes: int) -> int:
    """The width that holds this many `lanes`. Kernels are compiled for powers of two only."""
    return max(2, 1 << int(lanes - 1).bit_length())


def aligned(count: int, width: int, dtype: Any = np.float32) -> Array:
    """A `count` × `width` array of zeros of `dtype`, whose rows straddle no more cache lines than they must."""
    size = count * width * np.dtype(dtype).itemsize
    memory = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    return np.ndarray((count, width), dtype, memory, start)


def padded(values: Array, width: int, fill: float = 0.0) -> Array:
    """`values` as aligned float32 rows of `width` lanes, with `fill` in the spare ones."""
    result = aligned(len(values), width)
    result[:, : values.shape[1]] = values
    result[:, values.shape[1] :] = fill
    return result


@cache
def _record(dtype: np.dtype[Any], width: int) -> np.dtype[Any]:
    return np.dtype([("lanes", dtype, (width,))])


def rows(array: Array) -> Array:
    """View an `array` of float32 rows, or of uint16 rows of packed probabilities, as a kernel takes them."""
    return array.view(_record(array.dtype, array.shape[1])).reshape(len(array))


class Vector(types.Type):
    """numba's type of a vector."""

    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Vector{width}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, ir.VectorType(_F32, kind.width))


def _vector_of(array: Any) -> Vector:
    return Vector(array.dtype.typeof("lanes").shape[0])


def _is_packed(array: Any) -> bool:
    return bool(array.dtype.typeof("lanes").dtype == types.uint16)


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    record = builder.gep(context.make_array(kind)(context, builder, array).data, [index])
    return builder.bitcast(
        record, ir.VectorType(_I16 if _is_packed(kind) else _F32, _vector_of(kind).width).as_pointer()
    )


def _all(element: Any, width: int, value: float) -> Any:
    return ir.Constant(ir.VectorType(element, width), [element(value)] * width)


def _spread(builder: Any, number: Any, width: int) -> Any:
    first = builder.insert_element(ir.Constant(ir.VectorType(_F32, width), None), number, _I32(0))
    return builder.shuffle_vector(first, first, _all(_I32, width, 0))


def _call(builder: Any, name: str, result: Any, *arguments: Any, flags: tuple[str, ...] = ()) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments, fastmath=flags)


def _multiply_add(builder: Any, x: Any, y: Any, z: Any) -> Any:
    return _call(builder, f"llvm.fmuladd.v{x.type.count}f32", x.type, x, y, z)


def _polynomial(builder: Any, x: Any, coefficients: list[float]) -> Any:
    value = _all(_F32, x.type.count, coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        value = _multiply_add(builder, value, x, _all(_F32, x.type.count, coefficient))
    return value


@intrinsic
def width_of(_: Any, array: Any) -> Any:
    """The lanes in a row of `array`, as a constant."""
    return types.int64(array), lambda *_: _I64(_vector_of(array).width)


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Row `index` of `array`, as a vector."""
    width = _vector_of(array).width

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        value = builder.load(_address(context, builder, array, *arguments), align=2)
        if not _is_packed(array):
            return value
        bits = builder.shl(builder.zext(value, ir.VectorType(_I32, width)), _all(_I32, width, _PACKED_SHIFT))
        return builder.bitcast(builder.add(bits, _all(_I32, width, _PACKED_BIAS)), ir.VectorType(_F32, width))

    return Vector(width)(array, types.int64), emit


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write `vector` to row `index` of `array`. Packed rows take lanes from SMALLEST_PACKED up to, but not, 2."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        value, width = arguments[2], vector.width
        if _is_packed(array):
            offset = _all(_I32, width, _PACKED_BIAS - (1 << _PACKED_SHIFT - 1))  # rounds to the nearest
            bits = builder.sub(builder.bitcast(value, offset.type), offset)
            value = builder.trunc(builder.lshr(bits, _all(_I32, width, _PACKED_SHIFT)), ir.VectorType(_I16, width))
        builder.store(value, _address(context, builder, array, *arguments[:2]), align=2)

    return types.void(array, types.int64, vector), emit


@intrinsic(prefer_literal=True)
def prefetch(_: Any, array: Any, index: Any, to_write: Any) -> Any:
    """Ask the cache for row `index` of `array`, `to_write` or to read it."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        item = builder.gep(context.make_array(array)(context, builder, arguments[0]).data, [arguments[1]])
        row = builder.bitcast(item, cgutils.voidptr_t)
        hints = _I32(int(to_write.literal_value)), _I32(3), _I32(1)
        for line in range(0, context.get_abi_sizeof(item.type.pointee), _CACHE_LINE):
            _call(builder, "llvm.prefetch.p0", ir.VoidType(), builder.gep(row, [_I64(line)]), *hints)

    return types.void(array, types.int64, to_write), emit


@intrinsic
def filled(_: Any, array: Any, number: Any) -> Any:
    """A vector as wide as the rows of `array`, with `number` in every lane."""
    vector = _vector_of(array)
    return vector(array, types.float32), lambda _, builder, __, arguments: _spread(builder, arguments[1], vector.width)


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes of `vector`."""
    name = f"llvm.vector.reduce.fadd.v{vector.width}f32"
    return types.float32(vector), lambda _, b, __, args: _call(b, name, _F32, _F32(-0.0), *args, flags=("reassoc",))


@intrinsic
def largest(_: Any, vector: Any) -> Any:
    """The largest lane of `vector`."""
    name = f"llvm.vector.reduce.fmax.v{vector.width}f32"
    return types.float32(vector), lambda _, b, __, args: _call(b, name, _F32, *args, flags=("nnan",))


@intrinsic
def at_least(_: Any, vector: Any, floor: Any) -> Any:
    """`vector` with no lane below `floor`."""

    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        value, bound = arguments[0], _spread(builder, arguments[1], vector.width)
        return builder.select(builder.fcmp_ordered(">", value, bound), value, bound)

    return vector(vector, types.float32), emit


@intrinsic
def exp2(_: Any, vector: Any) -> Any:
    """2 ** lane, for a `vector` whose lanes are between -126 and 127."""

    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        x, width = arguments[0], vector.width
        whole = _call(builder, f"llvm.rint.v{width}f32", x.type, x)
        series = np.cumprod(np.r_[1, np.log(2) / np.arange(1, 8)]).tolist()
        fraction = _polynomial(builder, builder.fsub(x, whole), series)
        exponent = builder.shl(builder.fptosi(whole, ir.VectorType(_I32, width)), _all(_I32, width, 23))
        return builder.bitcast(builder.add(builder.bitcast(fraction, exponent.type), exponent), x.type)

    return vector(vector), emit


@intrinsic
def split(_: Any, vector: Any) -> Any:
    """The positive lanes of `vector` as mantissas between √½ and √2, and their powers of two."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        x, width = arguments[0], vector.width
        bits, shift = builder.bitcast(x, ir.VectorType(_I32, width)), _all(_I32, width, 23)
        root_half = _all(_I32, width, int(np.float32(0.5**0.5).view(np.int32)))
        exponent = builder.ashr(builder.sub(bits, root_half), shift)
        mantissa = builder.bitcast(builder.sub(bits, builder.shl(exponent, shift)), x.type)
        return context.make_tuple(builder, signature.return_type, [mantissa, builder.sitofp(exponent, x.type)])

    return types.UniTuple(vector, 2)(vector), emit


@intrinsic
def log2_of_mantissa(_: Any, vector: Any) -> Any:
    """log₂ of a `vector` from `split`, by the series of ln x = 2 artanh((x − 1) / (x + 1))."""

    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        x, one = arguments[0], _all(_F32, vector.width, 1)
        ratio = builder.fdiv(builder.fsub(x, one), builder.fadd(x, one))
        series = (2 / np.log(2) / np.arange(1, 10, 2)).tolist()
        return builder.fmul(ratio, _polynomial(builder, builder.fmul(ratio, ratio), series))

    return vector(vector), emit


def _each_lane(builder: Any, vector: Any, visit: Callable[[Any, Any], None]) -> None:
    """Emit `visit(lane number, that lane's value in every lane)` for each lane that is not negligible."""
    width = vector.type.count
    if width <= UNROLLED:
        for lane in range(width):
            visit(_I64(lane), builder.shuffle_vector(vector, vector, _all(_I32, width, lane)))
        return
    lanes = builder.bitcast(cgutils.alloca_once_value(builder, vector), _F32.as_pointer())
    word = ir.IntType(min(width, 64))
    matters = builder.fcmp_ordered(">", vector, _all(_F32, width, NEGLIGIBLE))
    masks = builder.bitcast(matters, ir.VectorType(word, width // word.width))
    for index in range(width // word.width):
        left = cgutils.alloca_once_value(builder, builder.extract_element(masks, _I32(index)))
        count = builder.zext(builder.ctpop(builder.load(left)), _I64)
        with cgutils.for_range(builder, count):
            mask = builder.load(left)
            builder.store(builder.and_(mask, builder.sub(mask, word(1))), left)
            lane = builder.add(builder.zext(builder.cttz(mask, cgutils.true_bit), _I64), _I64(index * word.width))
            visit(lane, _spread(builder, builder.load(builder.gep(lanes, [lane])), width))


@intrinsic
def times(_: Any, probabilities: Any, matrices: Any, first_row: Any) -> Any:
    """`probabilities` @ the square matrix that starts at `first_row` of `matrices`."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        result = cgutils.alloca_once_value(builder, _all(_F32, probabilities.width, -0.0))

        def add_row(lane: Any, weight: Any) -> None:
            row = builder.load(
                _address(context, builder, matrices, arguments[1], builder.add(arguments[2], lane)), align=4
            )
            builder.store(_multiply_add(builder, weight, row, builder.load(result)), result)

        _each_lane(builder, arguments[0], add_row)
        return builder.load(result)

    return probabilities(probabilities, matrices, types.int64), emit


@intrinsic
def add_outer(_: Any, probabilities: Any, matrices: Any, first_row: Any, vector: Any) -> Any:
    """Add `probabilities` ⊗ `vector` to the square matrix that starts at `first_row` of `matrices`."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        def add_row(lane: Any, weight: Any) -> None:
            row = _address(context, builder, matrices, arguments[1], builder.add(arguments[2], lane))
            builder.store(_multiply_add(builder, weight, arguments[3], builder.load(row, align=4)), row, align=4)

        _each_lane(builder, arguments[0], add_row)

    return types.void(probabilities, matrices, types.int64, vector), emit


def _define(operation: Any, instruction: str) -> None:
    @type_callable(operation)
    def _typer(_: Any) -> Any:
        return lambda x, y: x if isinstance(x, Vector) and (x == y or isinstance(y, types.Number)) else None

    @lower_builtin(operation, Vector, Vector)
    def _with_vector(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        return getattr(builder, instruction)(*arguments)

    @lower_builtin(operation, Vector, types.Number)
    def _with_number(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        number = context.cast(builder, arguments[1], signature.args[1], types.float32)
        return getattr(builder, instruction)(arguments[0], _spread(builder, number, signature.args[0].width))


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
