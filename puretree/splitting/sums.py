"""A region's sums, which don't depend on the order of its rows.

Float addition rounds, so its result depends on the order of the terms. Here each term is first
rounded to a *grid*: multiples of a power of two, so coarse that the largest possible sum is 2**52
of them. Float64 then adds the terms exactly, in any order.
"""

import attrs
import numpy as np

from puretree.criteria.fields import means, weight
from puretree.values import Array

MOST_REPEATS = 2**22  # more would leave too few bits for each row's statistics
_GRID_STEPS = 2.0**52  # in the largest possible sum
_LEAST_POWER = 2.0**-960  # a step of any smaller sum would be close to subnormal


def power_of_two(x: Array | float) -> Array:
    """The least power of two that is at least ``x``, and at least ``_LEAST_POWER``."""
    mantissa, exponent = np.frexp(np.maximum(x, _LEAST_POWER))
    is_power_of_two = mantissa == 0.5
    power: Array = np.ldexp(1.0, exponent - is_power_of_two)  # 2**exponent is strictly above x
    return power


def are_repeats(weights: Array) -> bool:
    """Whether the weights can stand for repeated rows."""
    if (weights == 1).all():
        return True
    return bool(weights.sum() <= MOST_REPEATS and (weights == np.rint(weights)).all())


@attrs.frozen(eq=False)
class Grid:
    """Weights round to multiples of ``step``, and weighted statistics to ``step * scale``."""

    repeats: bool  # weights are multiplied in after rounding, so that they equal repeated rows
    step: float
    centre: Array  # subtracted from each statistic first
    scale: Array  # no statistic is further than this from its centre


def grid_for(statistics: Array, weights: Array, centred: bool) -> Grid:
    """The finest grid for these rows. It depends only on their number and their extremes."""
    repeats = are_repeats(weights)
    most_weight = weights.sum() if repeats else weights.max() * len(weights)
    low = statistics.min(axis=0)
    high = statistics.max(axis=0)
    centre = low / 2 + high / 2 if centred else np.zeros_like(low)
    scale = power_of_two(np.maximum(centre - low, high - centre))
    return Grid(repeats, float(power_of_two(most_weight)) / _GRID_STEPS, centre, scale)


def rounded_terms(grid: Grid, statistics: Array, weights: Array) -> Array:
    """Each row's weight, and then its weighted statistics, on the grid."""
    times, each = _times_and_weight(grid, weights)
    steps = np.maximum(np.rint(each / grid.step), 1)  # a positive weight never rounds to zero
    statistic_steps = np.rint((statistics - grid.centre) / grid.scale * steps)
    return np.hstack(
        [steps * times * grid.step, statistic_steps * times * (grid.step * grid.scale)]
    )


def precise_total(statistics: Array, weights: Array) -> Array:
    """The total weight, and then the weighted sum of each statistic, to about 100 bits.

    What each term loses to the grid is added up too, on a second and finer grid.
    """
    statistics = np.hstack([np.ones((len(weights), 1)), statistics])
    grid = grid_for(statistics, weights, centred=False)
    times, each = _times_and_weight(grid, weights)
    finer = _GRID_STEPS / power_of_two(times.sum())
    steps = statistics / grid.scale * (each / grid.step)
    coarse = np.rint(steps)
    fine = np.rint((steps - coarse) * finer)
    total_steps = (coarse * times).sum(axis=0) + (fine * times).sum(axis=0) / finer
    total: Array = total_steps * (grid.step * grid.scale)
    return total


def weight_and_mean(values: Array, weights: Array) -> tuple[float, Array]:
    """The total weight, and each column's mean. A constant comes back exactly."""
    if len(weights) == 1:
        return weights[0], values[0]
    total = precise_total(values, weights)
    return float(weight(total)), np.clip(means(total), values.min(axis=0), values.max(axis=0))


def _times_and_weight(grid: Grid, weights: Array) -> tuple[Array, Array]:
    """How many times each row counts, and its weight each time, as columns."""
    column = weights[:, None]
    ones = np.ones((len(weights), 1))
    return (column, ones) if grid.repeats else (ones, column)
