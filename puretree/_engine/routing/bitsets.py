"""``Bitset``: a bit for each row of a block, in a vector that the processor works on at once.

A bitset is 128 bytes. Row ``r`` has bit ``r // 128`` of byte ``r % 128``. With that order, eight
bitsets become a byte for each row, and back again, by shifts and masks alone.
"""

import operator
from collections.abc import Callable
from typing import Any, Protocol

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

from puretree._engine.jit import helper
from puretree._engine.quads import broadcast, generated, vector_operator
from puretree._engine.routines import inlined
from puretree._engine.structs import UnsignedBytes

BYTES = 128
BLOCK_ROWS = 8 * BYTES

_WORD = ir.IntType(64)
_VECTOR = ir.VectorType(_WORD, BYTES // 8)


class Bitset(Protocol):
    """A shift moves the bits within each 64-bit word."""

    def __and__(self, other: "Bitset", /) -> "Bitset": ...
    def __or__(self, other: "Bitset", /) -> "Bitset": ...
    def __xor__(self, other: "Bitset", /) -> "Bitset": ...
    def __lshift__(self, other: "Bitset", /) -> "Bitset": ...
    def __rshift__(self, other: "Bitset", /) -> "Bitset": ...


class BitsetType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("Bitset")


class _BitsetModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, bitset: BitsetType) -> None:
        super().__init__(manager, bitset, _VECTOR)


register_model(BitsetType)(_BitsetModel)
_BITSET = BitsetType()
for _function, _instruction in [
    (operator.and_, "and_"),
    (operator.or_, "or_"),
    (operator.xor, "xor"),
    (operator.lshift, "shl"),
    (operator.rshift, "lshr"),
]:
    vector_operator(_BITSET, _function, _instruction)


def _place(builder: Any, bitsets: Any, index: Any) -> Any:
    return builder.gep(builder.bitcast(bitsets, _VECTOR.as_pointer()), [index])


def _get(_: Any, bitsets: Any, index: Any) -> Any:
    def emit(builder: Any, bitsets: Any, index: Any) -> Any:
        return builder.load(_place(builder, bitsets, index), align=8)

    return _BITSET(bitsets, types.int64), generated(emit)


def _put(_: Any, bitsets: Any, index: Any, bitset: Any) -> Any:
    def emit(builder: Any, bitsets: Any, index: Any, bitset: Any) -> None:
        builder.store(bitset, _place(builder, bitsets, index), align=8)

    return types.void(bitsets, types.int64, _BITSET), generated(emit)


def _every_word(_: Any, word: Any) -> Any:
    return _BITSET(types.int64), generated(lambda builder, x: broadcast(builder, _VECTOR, x))


get: Callable[[UnsignedBytes, int], Bitset] = intrinsic(_get)  # from an array of bitsets
put: Callable[[UnsignedBytes, int, Bitset], None] = intrinsic(_put)
every_word: Callable[[int], Bitset] = intrinsic(_every_word)  # one 64-bit pattern throughout


@helper
def add_row(bitsets: UnsignedBytes, index: int, row: int) -> None:
    """Set a row's bit in one of the bitsets."""
    bitsets[index * BYTES + (row & (BYTES - 1))] |= 1 << (row // BYTES)


@inlined
def _swap_bits(eight: UnsignedBytes, distance: int, low_bits: int) -> None:
    """A delta swap: the high bits of each bitset change places with the low of a later one."""
    shift = every_word(distance)
    for i in range(8):
        if i & distance == 0:
            earlier = get(eight, i)
            later = get(eight, i + distance)
            differences = ((earlier >> shift) ^ later) & every_word(low_bits)
            put(eight, i, earlier ^ (differences << shift))
            put(eight, i + distance, later ^ differences)


@helper
def transpose(eight: UnsignedBytes) -> None:
    """Turn eight bitsets into a byte for each row, with bit ``k`` from bitset ``k``, or back."""
    _swap_bits(eight, 1, 0x5555555555555555)
    _swap_bits(eight, 2, 0x3333333333333333)
    _swap_bits(eight, 4, 0x0F0F0F0F0F0F0F0F)
