"""A column of numbers as base64, without the bits that are zero in all of them.

Positions and counts have few high bits, and rounded floats few low ones. Leaving those out saves
nearly as much as deflate would, in far less time, and gives the same text on every machine.
"""

import binascii
import contextlib
from typing import Any

import numpy as np

from puretree.storage.plain import Allowance, JsonItem, fault
from puretree.values import Array

_WHOLE_BYTE = 0xFF


def write_column(column: Array, dtype: str) -> list[Any]:
    """The column's length, a mask in hexadecimal of the bits that it uses, and their planes."""
    numbers = np.ascontiguousarray(column, f"<{dtype}")
    width = numbers.itemsize
    mask = int(np.bitwise_or.reduce(numbers.view(f"<u{width}")))
    by_byte = numbers.view(np.uint8).reshape(-1, width).T
    planes = []
    for byte, masks in _planes(mask, width).items():
        own = by_byte[byte].copy()
        planes += [own if bits == _WHOLE_BYTE else np.packbits(own & bits) for bits in masks]
    stored = b"".join([plane.data for plane in planes])
    return [len(numbers), f"{mask:x}", binascii.b2a_base64(stored, newline=False).decode()]


def read_column(
    item: JsonItem, dtype: str, allowance: Allowance, expected: int | None = None
) -> Array:
    """The inverse of ``write_column``. ``expected`` is its length, if other columns settle that."""
    count = item.sized(3, "of a length, a mask and base64").entry(0).integer(0, 2**40)
    if expected not in (None, count):
        raise item.entry(0).is_not(f"{expected}, to fit the other columns")
    width = np.dtype(dtype).itemsize
    planes, stored = _parsed(item, width)
    sizes = {
        byte: count if masks == [_WHOLE_BYTE] else len(masks) * ((count + 7) // 8)
        for byte, masks in planes.items()
    }
    if len(stored) != sum(sizes.values()):
        raise fault(item.place, f"has {len(stored)} bytes, but needs {sum(sizes.values())}")
    allowance.spend(count, item.place)

    numbers = np.zeros(count, f"<{dtype}")
    by_byte = numbers.view(np.uint8).reshape(-1, width).T
    for byte, masks in planes.items():
        own = stored[: sizes[byte]]
        stored = stored[sizes[byte] :]
        if masks != [_WHOLE_BYTE]:
            bits = np.unpackbits(own.reshape(len(masks), -1), axis=1, count=count)
            bits *= np.array(masks, np.uint8)[:, None]
            own = np.bitwise_or.reduce(bits)
        by_byte[byte] = own
    return numbers


def _parsed(item: JsonItem, width: int) -> tuple[dict[int, list[int]], Array]:
    """The planes that a column's mask calls for, and its bytes."""
    mask = item.entry(1).of_type(str)
    if not 0 < len(mask) <= 2 * width or mask.strip("0123456789abcdef"):
        raise item.entry(1).is_not(f"a mask of up to {2 * width} hexadecimal digits")
    text = item.entry(2).of_type(str)
    with contextlib.suppress(ValueError):
        stored = np.frombuffer(binascii.a2b_base64(text, strict_mode=True), np.uint8)
        return _planes(int(mask, 16), width), stored
    raise item.entry(2).is_not("base64")


def _planes(mask: int, width: int) -> dict[int, list[int]]:
    """For each byte of a number that is used, the bits in each of its planes: all eight, or one."""
    return {
        byte: [used] if used == _WHOLE_BYTE else [1 << bit for bit in range(8) if used >> bit & 1]
        for byte, used in enumerate(mask.to_bytes(width, "little"))
        if used
    }
