"""Columns encoded for growth: each value is replaced by its rank."""

from collections.abc import Iterable

import attrs
import numpy as np

from puretree.values import Array, Value, floats, integers, longs


@attrs.frozen(eq=False, repr=False)
class Columns(Value):
    """``codes[j, i]`` is 0 where row ``i`` misses column ``j``, and otherwise its rank from 1.

    That code stands for ``values[offsets[j] + code]``: NaN, a number, or a level's position.
    """

    codes: Array = attrs.field(converter=integers)
    offsets: Array = attrs.field(converter=longs)
    values: Array = attrs.field(converter=floats)
    # Where codes are bins, ``values`` has the least value in each bin and this the greatest.
    greatest: Array | None = attrs.field(default=None, converter=attrs.converters.optional(floats))

    def decode(self, column: int) -> Array:
        values: Array = self.values[self.offsets[column] :].take(self.codes[column])
        return values


def rank(numbers: Array) -> tuple[Array, Array]:
    """The codes of a column, and the value of each code."""
    missing = np.isnan(numbers)
    present = np.flatnonzero(~missing) if missing.any() else None
    distinct, ranks = np.unique(
        numbers if present is None else numbers[present], return_inverse=True
    )
    codes = np.zeros(len(numbers), np.int32)
    codes[slice(None) if present is None else present] = ranks + 1
    return codes, np.concatenate([[np.nan], distinct + 0.0])


def pack(encoded: Iterable[tuple[Array, Array]]) -> Columns:
    """Join each column's codes and values."""
    codes, values = zip(*encoded, strict=True)
    return Columns(
        codes=np.frombuffer(b"".join(codes), np.int32).reshape(len(codes), -1),
        offsets=np.cumsum([0, *map(len, values)]),
        values=np.frombuffer(b"".join(values)),
    )
