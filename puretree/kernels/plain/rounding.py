"""Rounding statistics so that their sums are exact."""

import numpy as np

from puretree.kernels.layout import FIRST, ROWS, WEIGHT, Summary, lanes
from puretree.values import Array


def _power_above(x: Array) -> Array:
    """A power of two greater than ``x``, and large enough that its 2**-52 part is no denormal."""
    power: Array = np.ldexp(1.0, np.maximum(np.frexp(x)[1], -960))
    return power


def summarise(
    statistics: Array, weights: Array, rows: Array, sizes: Array, whole: bool, centred: bool
) -> Summary:
    """Round the rows of each region to a grid that depends only on its extremes and its size.

    ``whole`` weights are multiplied in after rounding, so that they equal repeated rows.
    """
    starts = sizes.cumsum() - sizes
    weight, width = weights.take(rows), statistics.shape[1]
    if whole:
        size = np.add.reduceat(weight, starts)
        room, share, times = _power_above(size), np.ones(1), weight
    else:
        size = sizes.astype(float)
        room = _power_above(np.maximum.reduceat(weight, starts) * size)
        share, times = weight, np.ones(1)
    grid = room * 2.0**-52
    finer = 2.0**52 / _power_above(size)
    row_grid, row_finer = grid.repeat(sizes), finer.repeat(sizes)

    def precise_sum(steps: Array) -> Array:
        coarse = np.rint(steps)
        fine = np.rint((steps - coarse) * row_finer)
        total: Array = np.add.reduceat(coarse * times, starts)
        return total + np.add.reduceat(fine * times, starts) / finer

    steps = share / row_grid
    weight_steps = np.maximum(np.rint(steps), 1)  # a positive weight never rounds to zero
    table = np.zeros((len(rows), lanes(width)))
    table[:, ROWS] = 1
    table[:, WEIGHT] = weight_steps * times * row_grid
    low, high = np.empty((2, len(sizes), width))
    precise = np.empty((len(sizes), 1 + width))
    precise[:, 0] = size if whole else precise_sum(steps) * grid
    for s in range(width):
        x = statistics[:, s].take(rows)
        low[:, s], high[:, s] = np.minimum.reduceat(x, starts), np.maximum.reduceat(x, starts)
        least, most = low[:, s], high[:, s]
        scale = _power_above(np.maximum(-least, most))
        row_scale = scale.repeat(sizes)
        precise[:, 1 + s] = precise_sum(x / row_scale * steps) * (grid * scale)
        if centred:
            centre = least / 2 + most / 2
            x = x - centre.repeat(sizes)
            row_scale = _power_above(np.maximum(centre - least, most - centre)).repeat(sizes)
        table[:, FIRST + s] = np.rint(x / row_scale * weight_steps) * times * (row_grid * row_scale)
    return Summary(table, np.add.reduceat(table, starts), low, high, precise)
