"""Columns encoded for growth: each value is replaced by its rank."""

import io
from collections.abc import Iterable
from typing import Any

import attrs
import numpy as np

from puretree.values import Array, Value, floats, integers, longs, read_only

_ROWS_WORTH_FLOAT32 = 2**16  # from this many rows, it pays to see if the values fit in float32
_ROUNDING_ERROR = 2.0**-51  # of a midpoint, relative to the larger of its two values
_EVERY = slice(None)


def _float32_or_64(values: Any) -> Array:
    return read_only(values) if getattr(values, "dtype", None) == np.float32 else floats(values)


@attrs.frozen(eq=False, repr=False)
class Columns(Value):
    """``codes[j, i]`` is 0 where row ``i`` misses column ``j``, and otherwise its rank from 1.

    That code stands for ``distinct[offsets[j] + code]``: NaN, a number, or a level's position.
    """

    codes: Array = attrs.field(converter=integers)
    offsets: Array = attrs.field(converter=longs)
    distinct: Array = attrs.field(converter=_float32_or_64)  # float32 only where that is exact
    # Where codes are bins, ``distinct`` has the least value in each bin and this the greatest.
    greatest: Array | None = attrs.field(default=None, converter=attrs.converters.optional(floats))

    def least_of(self, column: int, codes: int | slice = _EVERY) -> Array:
        """The least value that has each code of a column, or each of these codes."""
        return np.asarray(self.distinct[self._span(column)][codes], float)

    def greatest_of(self, column: int, codes: int | slice = _EVERY) -> Array:
        """The same for the greatest value."""
        greatest = self.distinct if self.greatest is None else self.greatest
        return np.asarray(greatest[self._span(column)][codes], float)

    def n_codes(self, column: int) -> int:
        """How many codes a column has, counting 0."""
        return int(self.offsets[column + 1] - self.offsets[column])

    def _span(self, column: int) -> slice:
        return slice(self.offsets[column], self.offsets[column + 1])

    def decode(self, column: int) -> Array:
        """The value that each row's code stands for."""
        values = self.distinct[self.offsets.item(column) :]
        return np.asarray(values.take(self.codes[column]), float)

    def decode_all(self) -> Array:
        """The same for every column, with a row for each."""
        return np.asarray(self.distinct.take(self.codes + self.offsets[:-1, None]), float)


# A number below DECIMAL_LIMITS[k] has at most 15 digits once multiplied by DECIMAL_SCALES[k].
DECIMAL_LIMITS = floats([float(f"1e{15 - places}") for places in range(22, 0, -1)])
DECIMAL_SCALES = floats([float(10**places) for places in range(22, -1, -1)])


def threshold_between(below: Array, above: Array, timed: bool) -> Array:
    """The midpoint of two values, or ``above`` where that wouldn't separate them.

    Times stay whole microseconds. A decimal of 15 digits stands in for a midpoint that misses it
    only by rounding.

    >>> (42.1 + 42.2) / 2, float(threshold_between(42.1, 42.2, timed=False))
    (42.150000000000006, 42.15)
    """
    with np.errstate(all="ignore"):  # the values may be infinite
        middle = np.divide(below, 2) + np.divide(above, 2)
        if timed:
            middle = np.ceil(middle)
        else:
            size = np.maximum(np.abs(below), np.abs(above))
            scale = DECIMAL_SCALES[DECIMAL_LIMITS.searchsorted(size, "right")]
            decimal = np.rint(middle * scale) / scale
            is_near = np.abs(decimal - middle) <= _ROUNDING_ERROR * size
            middle = np.where(is_near & (below < decimal) & (decimal <= above), decimal, middle)
    return np.where((below < middle) & (middle <= above), middle, above)


def pack(encoded: Iterable[tuple[Array, Array]], cells: int = 0) -> Columns:
    """Join each column's int32 codes and its values as they come, so that none is held twice.

    The values are kept as float32 if that is exact for every column. The number of ``cells``, if
    it is given, lets the codes' buffer be allocated once.
    """
    codes = io.BytesIO(bytes(4 * cells))
    distinct = io.BytesIO()
    offsets = [0]
    as_float32 = True
    for own_codes, values in encoded:
        if as_float32 and not (len(own_codes) >= _ROWS_WORTH_FLOAT32 and _fits_float32(values)):
            as_float32 = False  # so the earlier columns are widened too
            so_far = distinct.getvalue()
            distinct = io.BytesIO()
            distinct.write(np.frombuffer(so_far, np.float32).astype(float).data)
        codes.write(own_codes.data)
        distinct.write((values.astype(np.float32) if as_float32 else values).data)
        offsets.append(offsets[-1] + len(values))
    return Columns(
        codes=np.frombuffer(codes.getvalue(), np.int32).reshape(len(offsets) - 1, -1),
        offsets=offsets,
        distinct=np.frombuffer(distinct.getvalue(), np.float32 if as_float32 else float),
    )


def _fits_float32(values: Array) -> bool:
    with np.errstate(over="ignore", under="ignore"):
        return bool((values[1:].astype(np.float32) == values[1:]).all())  # the first is NaN
