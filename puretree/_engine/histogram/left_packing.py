"""Dividing eight rows between two lists with no loop, by *left packing*.

For each byte, a table has the positions of its set bits. A vector shuffle by those positions brings
the rows that the byte picks to the front.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from puretree._engine.quads import generated
from puretree._engine.structs import Ints

EIGHT = 8

_ROW = ir.IntType(32)
_ROWS = ir.VectorType(_ROW, EIGHT)
_POSITIONS = ir.VectorType(ir.IntType(8), EIGHT)


def _set_bits_first(byte: int) -> list[int]:
    return sorted(range(EIGHT), key=lambda position: not byte >> position & 1)


def _packed(builder: Any, table: Any, rows: Any, byte: Any) -> Any:
    """The compiler makes one instruction of this loop, where the processor has it."""
    positions = builder.zext(builder.load(builder.gep(table, [byte.type(0), byte])), _ROWS)
    packed = _ROWS(None)
    for lane in map(_ROW, range(EIGHT)):
        row = builder.extract_element(rows, builder.extract_element(positions, lane))
        packed = builder.insert_element(packed, row, lane)
    return packed


def _divide_eight(_: Any, source: Any, byte: Any, left: Any, right: Any) -> Any:
    def emit(builder: Any, source: Any, byte: Any, left: Any, right: Any) -> Any:
        entries = [_POSITIONS(_set_bits_first(each)) for each in range(256)]
        name = builder.module.get_unique_name("set_bits_first")
        table = cgutils.global_constant(builder, name, ir.Constant.literal_array(entries))
        rows = builder.load(builder.bitcast(source, _ROWS.as_pointer()), align=4)
        for target, picks in ((left, byte), (right, builder.xor(byte, byte.type(255)))):
            packed = _packed(builder, table, rows, picks)
            builder.store(packed, builder.bitcast(target, _ROWS.as_pointer()), align=4)
        return builder.ctpop(byte)

    return types.int64(source, types.int64, left, right), generated(emit)


# ``divide_eight(source, byte, left, right)`` copies the rows whose bits are set to ``left``, and
# the others to ``right``. It returns how many went left. It overwrites eight places in each list.
divide_eight: Callable[[Ints, int, Ints, Ints], int] = intrinsic(_divide_eight)
