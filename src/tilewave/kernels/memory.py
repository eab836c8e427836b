"""Single instructions that numba cannot spell, or compiles slowly.

Memory may be unaligned. As with any index, bounds are checked only under NUMBA_BOUNDSCHECK=1.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


def _address(context: Any, builder: Any, array_type: Any, place: Any, kind: Any) -> Any:
    array, position = place
    parts = context.make_array(array_type)(context, builder, array)
    if context.enable_boundscheck:
        for reach in (0, context.get_abi_sizeof(kind) - 1):
            byte = builder.add(position, position.type(reach))
            cgutils.do_boundscheck(context, builder, byte, parts.nitems)
    return builder.bitcast(builder.gep(parts.data, [position]), kind.as_pointer())


def _loader(bits: int) -> Any:
    """Of a little-endian integer."""

    @intrinsic
    def load(_: Any, data: Any, position: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
            address = _address(context, builder, data, values, ir.IntType(bits))
            return builder.zext(builder.load(address, align=1), ir.IntType(64))

        return types.uint64(data, types.int64), generate

    return load


load64, load32 = _loader(64), _loader(32)


@intrinsic
def store64(_: Any, data: Any, position: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, data, values[:2], ir.IntType(64)), align=1)

    return types.void(data, types.int64, types.uint64), generate


@intrinsic
def copy_16_bytes(_: Any, source: Any, start: Any, target: Any, place: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        kind = ir.VectorType(ir.IntType(8), 16)
        copied = builder.load(_address(context, builder, source, values[:2], kind), align=1)
        builder.store(copied, _address(context, builder, target, values[2:], kind), align=1)

    return types.void(source, types.int64, target, types.int64), generate


@intrinsic
def find_in_64_bytes(_: Any, data: Any, position: Any, byte: Any) -> Any:
    """A bit for each place that holds the byte, the lowest for the first."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        kind = ir.VectorType(ir.IntType(8), 64)
        found = builder.load(_address(context, builder, data, values[:2], kind), align=1)
        first = builder.insert_element(kind(None), values[2], ir.IntType(32)(0))
        wanted = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), 64)(None))
        return builder.bitcast(builder.icmp_unsigned("==", found, wanted), ir.IntType(64))

    return types.uint64(data, types.int64, types.uint8), generate


@intrinsic
def rotate_left(_: Any, value: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        word, by = values
        return builder.or_(builder.shl(word, by), builder.lshr(word, builder.sub(by.type(64), by)))

    return types.uint64(types.uint64, types.uint64), generate


def _reinterpreter(source: Any, target: Any) -> Any:
    @intrinsic
    def reinterpret(_: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
            return builder.bitcast(values[0], context.get_value_type(target))

        return target(source), generate

    return reinterpret


bits_of, float_with_bits = (
    _reinterpreter(types.float64, types.int64),
    _reinterpreter(types.int64, types.float64),
)
