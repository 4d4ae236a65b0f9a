"""Vector instructions for the engine, 16 neurons at a time.

Numba leaves loops as short as a map's channels scalar, so these are written as LLVM vectors, which LLVM
lowers to whatever the processor has. Offsets count elements from the start of a contiguous array.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

CACHE_LINE = 64  # bytes
LANES = 16
WIDE = 64  # as many sums as stay in registers
_AHEAD = 12  # rows are asked for this many entries early; lists have LANES to spare
NARROW_ORDER = np.arange(WIDE).reshape(-1, 4, 2, 4).swapaxes(1, 2).ravel()
"""Where each target's weight lies in a row of 16-bit ones, since x86 interleaves rows in groups of four."""


def _address(context: Any, builder: Any, kind: Any, array: Any, offset: Any, lanes: int = LANES) -> tuple[Any, Any]:
    """A pointer to some elements of an array, and their vector type."""
    vector = ir.VectorType(context.get_data_type(kind.dtype), lanes)
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), vector.as_pointer()), vector


def _spread(builder: Any, value: Any, vector: Any) -> Any:
    """An integer in every lane."""
    if vector.element.width < value.type.width:
        value = builder.trunc(value, vector.element)
    elif vector.element.width > value.type.width:
        value = builder.sext(value, vector.element)
    first = builder.insert_element(vector(ir.Undefined), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), vector.count)(None))


def _row_adder(lanes: int) -> Any:
    def add(
        typing: Any, target: Any, at: Any, weight: Any, base: Any, rows: Any, scales: Any, first: Any, end: Any
    ) -> Any:
        def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
            into, vector = _address(context, builder, target, args[0], args[1], lanes)
            table, _ = _address(context, builder, weight, args[2], args[3], lanes)
            row_data, scale_data = (
                context.make_array(k)(context, builder, a).data for k, a in ((rows, args[4]), (scales, args[5]))
            )
            total = cgutils.alloca_once_value(builder, builder.load(into, align=2))  # LLVM keeps it in registers
            with cgutils.for_range(builder, args[7], start=args[6]) as loop:
                scale = _spread(builder, builder.load(builder.gep(scale_data, [loop.index])), vector)
                _prefetch(
                    builder, table, row_data, builder.add(loop.index, loop.index.type(_AHEAD // 2)), weight, lanes
                )
                row = builder.sext(builder.load(_row(builder, table, row_data, loop.index), align=2), vector)
                scaled = builder.mul(row, scale)
                builder.store(builder.add(builder.load(total), scaled), total)
            builder.store(builder.load(total), into, align=2)

        return types.void(target, types.int64, weight, types.int64, rows, scales, types.int64, types.int64), build

    return intrinsic(add)


add_rows, add_wide_rows = _row_adder(LANES), _row_adder(WIDE)
"""(target, at, weight, base, rows, scales, first, end): to target[at:], add Σ scales[i] × row rows[i].

The sum is over i from `first` to `end`, and the rows lie one after another from weight[base] on.
"""


@intrinsic
def add_narrow_rows(
    typing: Any, target: Any, at: Any, weight: Any, base: Any, rows: Any, scales: Any, first: Any, end: Any
) -> Any:
    """`add_wide_rows` for an even number of rows of 16-bit weights in NARROW_ORDER, with 16-bit scales.

    Two rows are interleaved, multiplied by their scales and added by neighbours, which is one instruction on x86.
    """

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        if (target.dtype, scales.dtype) != (types.int32, types.int16):
            return  # no such layer has narrow weights
        halves, pair = (ir.VectorType(ir.IntType(16), count) for count in (2 * LANES, 2))
        products = ir.VectorType(ir.IntType(32), 2 * LANES)
        sums = [
            _address(context, builder, target, args[0], builder.add(args[1], args[1].type(lane)))[0]
            for lane in range(0, WIDE, LANES)
        ]
        table, _ = _address(context, builder, weight, args[2], args[3], WIDE)
        totals = [cgutils.alloca_once_value(builder, builder.load(into, align=2)) for into in sums]
        row_data, scale_data = (
            context.make_array(k)(context, builder, a).data for k, a in ((rows, args[4]), (scales, args[5]))
        )
        with cgutils.for_range_slice(builder, args[6], args[7], args[6].type(2)) as (index, _):
            first, second, *soon = (builder.add(index, index.type(k)) for k in (0, 1, _AHEAD, _AHEAD + 1))
            for entry in soon:
                _prefetch(builder, table, row_data, entry, weight, WIDE)
            two = [builder.bitcast(_row(builder, table, row_data, k), halves.as_pointer()) for k in (first, second)]
            both = builder.load(builder.bitcast(builder.gep(scale_data, [index]), pair.as_pointer()), align=2)
            scale = builder.sext(_shuffle(builder, both, both, [0, 1] * LANES), products)
            for total, places in zip(totals, NARROW_ORDER.reshape(-1, LANES), strict=True):
                half, places = divmod(places, 2 * LANES)
                loaded = [builder.load(builder.gep(row, [index.type(int(half[0]))]), align=2) for row in two]
                mixed = _shuffle(builder, loaded[0], loaded[1], np.ravel([places, places + 2 * LANES], "F"))
                scaled = builder.mul(builder.sext(mixed, products), scale)
                added = builder.add(*(_shuffle(builder, scaled, scaled, range(k, 2 * LANES, 2)) for k in (0, 1)))
                builder.store(builder.add(builder.load(total), added), total)
        for total, into in zip(totals, sums, strict=True):
            builder.store(builder.load(total), into, align=2)

    return types.void(target, types.int64, weight, types.int64, rows, scales, types.int64, types.int64), build


def _row(builder: Any, table: Any, rows: Any, index: Any) -> Any:
    return builder.gep(table, [builder.zext(builder.load(builder.gep(rows, [index])), index.type)])


def _prefetch(builder: Any, table: Any, rows: Any, index: Any, kind: Any, lanes: int) -> None:
    """Ask for a row before it is needed. It is a hint, and harmless wherever it points."""
    word, pointer = ir.IntType(32), cgutils.voidptr_t
    signature = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
    hint = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
    row = builder.bitcast(_row(builder, table, rows, index), pointer)
    for line in range(0, lanes * kind.dtype.bitwidth // 8, CACHE_LINE):
        builder.call(hint, [builder.gep(row, [word(line)]), word(0), word(3), word(1)])  # to read, and soon; data


def _shuffle(builder: Any, first: Any, second: Any, lanes: Any) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(ir.IntType(32), len(lanes))([int(k) for k in lanes]))


@intrinsic
def fill_lanes(typing: Any, target: Any, at: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        into, vector = _address(context, builder, target, args[0], args[1])
        builder.store(_spread(builder, args[2], vector), into, align=2)

    return types.void(target, types.int64, types.int64), build


@intrinsic
def map_lanes(typing: Any, target: Any, at: Any, source: Any, start: Any, scale: Any, shift: Any) -> Any:
    """target[at:at+LANES] = scale · source[start:start+LANES] + shift, where the source may be of a narrower type."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        into, vector = _address(context, builder, target, args[0], args[1])
        origin, _ = _address(context, builder, source, args[2], args[3])
        values = builder.load(origin, align=2)
        widened = builder.sext(values, vector) if values.type != vector else values
        scaled = builder.mul(widened, _spread(builder, args[4], vector))
        builder.store(builder.add(scaled, _spread(builder, args[5], vector)), into, align=2)

    return types.void(target, types.int64, source, types.int64, types.int64, types.int64), build


def _pairwise(emit: Callable[[Any, Any, Any, Any, Any], Any], returns: Any = types.void) -> Any:
    """An operation (target, at, source, start). `emit` gets the builder, and each side's pointer and lanes."""

    def operate(typing: Any, target: Any, at: Any, source: Any, start: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            into, _ = _address(context, builder, target, args[0], args[1])
            origin, _ = _address(context, builder, source, args[2], args[3])
            return emit(builder, into, builder.load(into, align=2), origin, builder.load(origin, align=2))

        return returns(target, types.int64, source, types.int64), build

    return intrinsic(operate)


@_pairwise
def copy_lanes(builder: Any, into: Any, old: Any, origin: Any, new: Any) -> None:
    builder.store(new, into, align=2)


@_pairwise
def add_lanes(builder: Any, into: Any, old: Any, origin: Any, new: Any) -> None:
    builder.store(builder.add(old, new), into, align=2)


@_pairwise
def max_lanes(builder: Any, into: Any, old: Any, origin: Any, new: Any) -> None:
    builder.store(builder.select(builder.icmp_signed(">", new, old), new, old), into, align=2)


@partial(_pairwise, returns=types.int64)
def differing_lanes(builder: Any, into: Any, old: Any, origin: Any, new: Any) -> Any:
    return _bit_mask(builder, builder.icmp_signed("!=", old, new))


def _bit_mask(builder: Any, flags: Any) -> Any:
    return builder.zext(builder.bitcast(flags, ir.IntType(LANES)), ir.IntType(64))


@intrinsic
def fire_lanes(typing: Any, received: Any, tracer: Any, at: Any, rule: Any, spikes: Any, lane: Any) -> Any:
    """Let LANES ST-BIF neurons fire. Their spikes go to spikes[lane:], and a bit mask of them is returned.

    `received` is V + q·S, which firing conserves. So V ≥ (1 + h)·q is S < ⌊(received − h·q)/q⌋, and V < −h·q is
    S > ⌊(received + h·q)/q⌋. `rule` is (log₂ q, ⌈h·q⌉, ⌈−h·q⌉, S_max, S_min).
    """

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        charge_at, wide = _address(context, builder, received, args[0], args[2])
        s_at, narrow = _address(context, builder, tracer, args[1], args[2])
        bits, above, below, s_max, s_min = (builder.extract_value(args[3], i) for i in range(5))
        charge, s = builder.load(charge_at, align=2), builder.load(s_at, align=2)

        def clip(values: Any, low: Any, high: Any) -> Any:
            low, high = (end if end.type == values.type else _spread(builder, end, values.type) for end in (low, high))
            values = builder.select(builder.icmp_signed("<", values, low), low, values)
            return builder.select(builder.icmp_signed(">", values, high), high, values)

        def whole(band: Any) -> Any:
            shifted = builder.sub(charge, _spread(builder, band, wide))
            if wide.element.width == 32:  # where q is always 2¹⁶, so that the quotient fits any tracer
                return builder.trunc(builder.ashr(shifted, _spread(builder, bits.type(16), wide)), narrow)
            return builder.trunc(clip(builder.ashr(shifted, _spread(builder, bits, wide)), s_min, s_max), narrow)

        target = clip(clip(s, whole(above), whole(below)), s_min, s_max)
        spike = clip(builder.sub(target, s), bits.type(-1), bits.type(1))
        builder.store(builder.add(s, spike), s_at, align=2)
        builder.store(spike, _address(context, builder, spikes, args[4], args[5])[0], align=2)
        return _bit_mask(builder, builder.icmp_signed("!=", target, s))

    rules = types.UniTuple(types.int64, 5)
    return types.int64(received, tracer, types.int64, rules, spikes, types.int64), build


@intrinsic
def lowest_bit(typing: Any, mask: Any) -> Any:
    """The index of the lowest set bit of a mask that is not 0."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(1))

    return types.int64(types.int64), build
