"""A quantile sketch of a column of numbers, which is the same however its rows are divided up."""

import attrs
import numpy as np

from puretree.values import Array


@attrs.frozen(eq=False)
class QuantileSketch:
    """Buckets of values in order, and for each bucket some sums over its rows.

    Each distinct value has its own bucket, if that makes no more than ``most``. Otherwise values
    share one when they agree in all but their last bits, as few of those as will do. Sketches of
    parts of the rows add up to the sketch of them all, as long as the sums are exact.
    """

    least: Array
    greatest: Array
    sums: Array
    most: float
    bits_ignored: int = 0

    @property
    def middles(self) -> Array:
        middles: Array = self.least + (self.greatest / 2 - self.least / 2)
        return middles

    def with_sums(self, sums: Array) -> "QuantileSketch":
        """The same buckets with other sums."""
        return QuantileSketch(self.least, self.greatest, sums, self.most, self.bits_ignored)

    def __add__(self, other: "QuantileSketch") -> "QuantileSketch":
        least = np.concatenate([self.least, other.least])
        order = least.argsort(kind="stable")
        greatest = np.concatenate([self.greatest, other.greatest])[order]
        sums = np.concatenate([self.sums, other.sums])[order]
        ignored = max(self.bits_ignored, other.bits_ignored)
        return merged(QuantileSketch(least[order], greatest, sums, self.most, ignored))


def merged(sketch: QuantileSketch) -> QuantileSketch:
    """The sketch with no more buckets than it may have, and no two that ought to be one."""
    starts, ignored = _starts(sketch.least, sketch.most, sketch.bits_ignored)
    greatest = np.maximum.reduceat(sketch.greatest, starts)
    sums = np.add.reduceat(sketch.sums, starts)
    return QuantileSketch(sketch.least[starts], greatest, sums, sketch.most, ignored)


def bucketed(values: Array, most: float) -> tuple[QuantileSketch, Array]:
    """A sketch of how many of the values are in each bucket, and each value's bucket.

    >>> sketch, buckets = bucketed(np.array([7.0, 1.0, 6.5, 1.0]), most=2)
    >>> sketch.least.tolist(), sketch.greatest.tolist(), buckets.tolist()
    ([1.0, 6.5], [1.0, 7.0], [1, 0, 1, 0])
    """
    order = values.argsort()
    ordered = values[order] + 0.0  # which makes -0.0 the same as 0.0
    starts, ignored = _starts(ordered, most, 0)
    ends = np.append(starts, len(values))[1:]
    buckets = np.empty(len(values), np.intp)
    buckets[order] = np.arange(len(starts)).repeat(ends - starts)
    return QuantileSketch(ordered[starts], ordered[ends - 1], ends - starts, most, ignored), buckets


def round_to_bits(x: Array | float, bits: int) -> Array:
    """Rounded to so many significant bits, which hides the order in which a sum was added up."""
    mantissa, exponent = np.frexp(x)
    rounded: Array = np.ldexp(np.rint(mantissa * 2.0**bits), exponent - bits)
    return rounded


def _starts(ordered: Array, most: float, ignored: int) -> tuple[Array, int]:
    """Where each bucket starts, and how many last bits that ignores: at least ``ignored``."""
    bits = ordered.view(np.uint64)
    changes = bits[1:] ^ bits[:-1]  # its highest bit is the first in which two neighbours differ
    if len(ordered) > most:
        first_too_many = np.partition(changes, -int(most))[-int(most)]
        ignored = max(ignored, int(first_too_many).bit_length())
    is_start = np.ones(len(ordered), bool)
    is_start[1:] = changes >= 2**ignored
    return is_start.nonzero()[0], ignored
