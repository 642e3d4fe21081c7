"""Rounding statistics, with the arithmetic of the NumPy kernel step for step."""

import numpy as np

from puretree.kernels.compiled.jit import as_bits, as_float, helper, kernel, u
from puretree.kernels.layout import FIRST, ROWS, WEIGHT, Summary, lanes
from puretree.values import Array


@helper
def _power_above(x: float) -> float:
    exponent = (as_bits(x) >> 52 & 0x7FF) - 1022 if x else 0
    return float(as_float(max(exponent, -960) + 1023 << 52))


@kernel("f8[,] f8[] i4[] i8[] b1 b1 f8[,]! f8[,]! f8[,]! f8[,]! f8[,]!")
def _summarise(
    statistics: Array, weights: Array, rows: Array, sizes: Array, whole: bool, centred: bool,
    table: Array, totals: Array, low: Array, high: Array, precise: Array,
) -> None:  # fmt: skip
    end, width = u(0), statistics.shape[1]
    for region in range(len(sizes)):
        start, end = end, end + u(sizes[region])
        size = heaviest = 0.0
        for i in range(start, end):
            weight = weights[u(rows[i])]
            table[i, ROWS] = weight  # kept here, in order, until the last pass
            size += weight
            heaviest = max(heaviest, weight)
        size = size if whole else float(sizes[region])
        grid = _power_above(size if whole else heaviest * size) * 2.0**-52
        finer, per_grid = 2.0**52 / _power_above(size), 1 / grid
        for s in range(width):
            least, most = np.inf, -np.inf
            for i in range(start, end):
                x = table[i, FIRST + s] = statistics[u(rows[i]), s]
                least, most = min(least, x), max(most, x)
            low[region, s], high[region, s] = least, most
            scale = narrow = _power_above(max(-least, most))
            centre = least / 2 + most / 2 if centred else 0.0
            if centred:
                narrow = _power_above(max(centre - least, most - centre))
            per_scale, per_narrow, coarse, fine, total = 1 / scale, 1 / narrow, 0.0, 0.0, 0.0
            for i in range(start, end):
                x, weight = table[i, FIRST + s], table[i, ROWS]
                steps, times = (per_grid, weight) if whole else (weight * per_grid, 1.0)
                exact = x * per_scale * steps
                coarse += np.rint(exact) * times
                fine += np.rint((exact - np.rint(exact)) * finer) * times
                rounded = np.rint((x - centre) * per_narrow * max(np.rint(steps), 1.0))
                x = table[i, FIRST + s] = rounded * times * (grid * narrow)
                total += x
            totals[region, FIRST + s] = total
            precise[region, 1 + s] = (coarse + fine / finer) * (grid * scale)
        coarse = fine = total = 0.0
        for i in range(start, end):
            weight = table[i, ROWS]
            if not whole:
                steps = weight * per_grid
                coarse += np.rint(steps)
                fine += np.rint((steps - np.rint(steps)) * finer)
                weight = max(np.rint(steps), 1.0) * grid
            table[i, ROWS], table[i, WEIGHT] = 1.0, weight
            total += weight
            for lane in range(FIRST + width, table.shape[1]):
                table[i, lane] = 0.0
        totals[region, ROWS], totals[region, WEIGHT] = sizes[region], total
        precise[region, 0] = size if whole else (coarse + fine / finer) * grid


def summarise(
    statistics: Array, weights: Array, rows: Array, sizes: Array, whole: bool, centred: bool
) -> Summary:
    regions, width = len(sizes), statistics.shape[1]
    summary = Summary(
        np.empty((len(rows), lanes(width))),
        np.zeros((regions, lanes(width))),
        np.empty((regions, width)),
        np.empty((regions, width)),
        np.empty((regions, 1 + width)),
    )
    _summarise(statistics, weights, rows, sizes, whole, centred, *summary)
    return summary
