"""Eight doubles side by side, for kernels whose sums must be exact and fast.

A compiler may not reorder a sum that two hosts must agree on, so it adds one term at a time. Lanes
fix an order that processors are good at. Each lane is plain IEEE arithmetic, so the result is the
same whether the host takes eight at once, two or one. Lanes have + − ×, with lanes or a number.

Lanes exist only inside a kernel. Those past a vector's end read as 0, and are not written.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from signloop.base.arrays import Floats
from signloop.base.jit import exact_kernel

LANES = 8
Lanes = Any

_DOUBLES = ir.VectorType(ir.DoubleType(), LANES)
_WHOLE, _PLACE = ir.IntType(64), ir.IntType(32)
_ZEROS = ir.Constant(_DOUBLES, None)


class _LanesType(types.Type):  # type: ignore[misc]
    pass


_LANES = _LanesType("lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _DOUBLES))


def _is_vector(kind: Any, dtype: Any = types.float64) -> bool:
    return isinstance(kind, types.Array) and (kind.dtype, kind.ndim, kind.layout) == (dtype, 1, "C")


def _reorder(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_PLACE, len(order))(order))


def _repeat(builder: Any, value: Any) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, LANES)(None), value, _PLACE(0))
    return _reorder(builder, first, [0] * LANES)


def _open(context: Any, builder: Any, kind: Any, vector: Any, start: Any) -> tuple[Any, Any, Any]:
    """The address of `vector[start]`, whether all eight lanes exist, and which of them do."""
    array = context.make_array(kind)(context, builder, vector)
    left = builder.sub(array.nitems, start)
    numbers = ir.VectorType(_WHOLE, LANES)(list(range(LANES)))
    return (
        builder.bitcast(builder.gep(array.data, [start]), _DOUBLES.as_pointer()),
        builder.icmp_signed(">=", left, _WHOLE(LANES)),
        builder.icmp_signed("<", numbers, _repeat(builder, left)),
    )


def _masked(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.masked.{name}.v8f64")
    return builder.call(function, arguments)


@intrinsic  # type: ignore[untyped-decorator]
def no_lanes(_: Any) -> Any:
    """`no_lanes()`: eight zeros."""
    return _LANES(), lambda *_: _ZEROS


@intrinsic  # type: ignore[untyped-decorator]
def load(_: Any, vector: Any, start: Any) -> Any:
    """`load(vector, start)`: the eight entries from `start` on."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, whole, present = _open(context, builder, vector, *arguments)
        result = cgutils.alloca_once(builder, _DOUBLES)
        with builder.if_else(whole, likely=True) as (plain, partly):
            with plain:
                builder.store(builder.load(address, align=8), result)
            with partly:
                some = _masked(builder, "load", _DOUBLES, address, _PLACE(8), present, _ZEROS)
                builder.store(some, result)
        return builder.load(result)

    return (_LANES(vector, types.int64), build) if _is_vector(vector) else None


@intrinsic  # type: ignore[untyped-decorator]
def store(_: Any, vector: Any, start: Any, lanes: Any) -> Any:
    """`store(vector, start, lanes)`: write the eight entries from `start` on."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address, whole, present = _open(context, builder, vector, *arguments[:2])
        with builder.if_else(whole, likely=True) as (plain, partly):
            with plain:
                builder.store(arguments[2], address, align=8)
            with partly:
                _masked(builder, "store", ir.VoidType(), arguments[2], address, _PLACE(8), present)

    return (types.void(vector, types.int64, _LANES), build) if _is_vector(vector) else None


@intrinsic  # type: ignore[untyped-decorator]
def pick(_: Any, vector: Any, places: Any, start: Any) -> Any:
    """`pick(vector, places, start)`: the entries at eight `places` from `start`. All must exist."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = context.make_array(vector)(context, builder, arguments[0]).data
        chosen = context.make_array(places)(context, builder, arguments[1]).data
        result = _ZEROS
        for lane in range(LANES):
            place = builder.load(builder.gep(chosen, [builder.add(arguments[2], _WHOLE(lane))]))
            value = builder.load(builder.gep(values, [place]))
            result = builder.insert_element(result, value, _PLACE(lane))
        return result

    sound = _is_vector(vector) and _is_vector(places, types.int64)
    return (_LANES(vector, places, types.int64), build) if sound else None


@intrinsic  # type: ignore[untyped-decorator]
def add_up(_: Any, lanes: Any) -> Any:
    """`add_up(lanes)`: add the upper half to the lower, until one lane is left."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = arguments[0]
        while (half := vector.type.count // 2) > 0:
            halves = (_reorder(builder, vector, list(range(at, at + half))) for at in (0, half))
            vector = builder.fadd(*halves)
        return builder.extract_element(vector, _PLACE(0))

    return types.float64(_LANES), build


def _define(symbol: Any, instruction: str) -> None:
    @intrinsic  # type: ignore[untyped-decorator]
    def apply(_: Any, first: Any, second: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            both = (one if one.type == _DOUBLES else _repeat(builder, one) for one in arguments)
            return getattr(builder, instruction)(*both)

        return _LANES(*(one if one == _LANES else types.float64 for one in (first, second))), build

    @overload(symbol, strict=False)  # type: ignore[untyped-decorator]
    def _(first: Any, second: Any) -> Any:
        return (lambda first, second: apply(first, second)) if _LANES in (first, second) else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")


@exact_kernel
def dot(first: Floats, second: Floats) -> float:
    sums, whole = no_lanes(), len(first) // LANES
    for group in range(whole):
        sums = sums + load(first, LANES * group) * load(second, LANES * group)
    return float(add_up(sums + load(first, LANES * whole) * load(second, LANES * whole)))


@exact_kernel
def total_of(values: Floats) -> float:
    sums = no_lanes()
    for j in range(0, len(values), LANES):
        sums = sums + load(values, j)
    return float(add_up(sums))


@exact_kernel
def add_scaled(total: Floats, factor: float, values: Floats) -> None:
    for j in range(0, len(total), LANES):
        store(total, j, load(total, j) + factor * load(values, j))


@exact_kernel
def padded(count: int) -> int:
    """The least whole number of lanes that holds `count`. A row of that length is the fastest."""
    return -(-count // LANES) * LANES
