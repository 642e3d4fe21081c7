"""The parts of a region's sums, by name. They lie on the last axis, with the weight first."""

from puretree.values import Array


def weight(sums: Array) -> Array:
    return sums[..., 0]


def totals(sums: Array) -> Array:
    """The weighted sum of each statistic. For classes, these are the weighted counts."""
    return sums[..., 1:]


def means(sums: Array) -> Array:
    """The mean of each statistic. For classes, these are the proportions."""
    each: Array = totals(sums) / weight(sums)[..., None]
    return each
