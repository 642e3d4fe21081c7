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

    def least_of(self, column: int) -> Array:
        """The least value that has each code of a column."""
        return self.values[self.offsets[column] : self.offsets[column + 1]]

    def greatest_of(self, column: int) -> Array:
        greatest = self.values if self.greatest is None else self.greatest
        return greatest[self.offsets[column] : self.offsets[column + 1]]

    def decode(self, column: int) -> Array:
        values: Array = self.values[self.offsets[column] :].take(self.codes[column])
        return values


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
            short = np.rint(middle * scale) / scale
            is_near = np.abs(short - middle) <= 2.0**-51 * size
            middle = np.where(is_near & (below < short) & (short <= above), short, middle)
    return np.where((below < middle) & (middle <= above), middle, above)


def pack(encoded: Iterable[tuple[Array, Array]]) -> Columns:
    """Join each column's codes, which have one dtype, and its values."""
    codes, values = zip(*encoded, strict=True)
    return Columns(
        codes=np.frombuffer(b"".join(codes), codes[0].dtype).reshape(len(codes), -1),
        offsets=np.cumsum([0, *map(len, values)]),
        values=np.frombuffer(b"".join(values)),
    )
