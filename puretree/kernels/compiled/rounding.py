"""Rounding statistics, with the arithmetic of the NumPy kernel step for step."""

import numpy as np

from puretree.kernels.compiled.jit import as_bits, as_float, helper, kernel, prefetch, u
from puretree.kernels.layout import FIRST, ROWS, WEIGHT, Summary, lanes
from puretree.values import Array

_BLOCK = 512  # rows whose part of the table stays in cache while each lane is filled


@helper
def _power_above(x: float) -> float:
    exponent = (as_bits(x) >> 52 & 0x7FF) - 1022 if x else 0
    return float(as_float(max(exponent, -960) + 1023 << 52))


@helper
def _extremes(values: Array, step: int, rows: Array) -> tuple[float, float]:
    least, most = np.inf, -np.inf
    for i in range(u(len(rows))):
        x = values[u(rows[i]) * u(step)]
        least, most = min(least, x), max(most, x)
    return least, most


@kernel("f8[] i8 f8[] i4[] i8[] b1 b1 f8[,]! f8[,]! f8[,]! f8[,]! f8[,]! f8[,]!")
def _summarise(
    statistics: Array, width: int, weights: Array, rows: Array, sizes: Array, whole: bool,
    centred: bool, limbs: Array, table: Array, totals: Array, low: Array, high: Array,
    precise: Array,
) -> None:  # fmt: skip
    end = 0
    for region in range(len(sizes)):
        start, end = end, end + sizes[region]
        size = heaviest = 0.0
        for i in range(u(start), u(end)):
            soon = rows[min(i + u(16), u(len(rows) - 1))]
            prefetch(weights, soon)
            prefetch(statistics, soon * width)
            size += weights[u(rows[i])]
            heaviest = max(heaviest, weights[u(rows[i])])
        size = size if whole else float(sizes[region])
        grid = _power_above(size if whole else heaviest * size) * 2.0**-52
        finer, per_grid = 2.0**52 / _power_above(size), 1 / grid
        for s in range(width):
            low[region, s], high[region, s] = _extremes(statistics[s:], width, rows[start:end])
        for s in range(1 + width):
            limbs[s, 0] = limbs[s, 1] = 0.0
        for a in range(start, end, _BLOCK):
            b = min(a + _BLOCK, end)
            coarse = fine = total = 0.0
            for i in range(u(a), u(b)):
                weight = weights[u(rows[i])]
                if not whole:
                    steps = weight * per_grid
                    coarse += np.rint(steps)
                    fine += np.rint((steps - np.rint(steps)) * finer)
                    weight = max(np.rint(steps), 1.0) * grid
                table[i, ROWS], table[i, WEIGHT], table[i, 2], table[i, 3] = 1.0, weight, 0.0, 0.0
                total += weight
            limbs[0, 0] += coarse
            limbs[0, 1] += fine
            totals[region, WEIGHT] += total
            for s in range(width):
                least, most = low[region, s], high[region, s]
                scale, centre = (
                    _power_above(max(-least, most)),
                    least / 2 + most / 2 if centred else 0.0,
                )
                narrow = _power_above(max(centre - least, most - centre))
                per_scale, per_narrow, coarse, fine, total = 1 / scale, 1 / narrow, 0.0, 0.0, 0.0
                for i in range(u(a), u(b)):
                    x, weight = statistics[u(rows[i]) * u(width) + u(s)], weights[u(rows[i])]
                    steps, times = (per_grid, weight) if whole else (weight * per_grid, 1.0)
                    exact = x * per_scale * steps
                    coarse += np.rint(exact) * times
                    fine += np.rint((exact - np.rint(exact)) * finer) * times
                    rounded = np.rint((x - centre) * per_narrow * max(np.rint(steps), 1.0))
                    table[i, u(FIRST + s)] = x = rounded * times * (grid * narrow)
                    total += x
                limbs[1 + s, 0] += coarse
                limbs[1 + s, 1] += fine
                totals[region, FIRST + s] += total
        totals[region, ROWS] = sizes[region]
        precise[region, 0] = size if whole else (limbs[0, 0] + limbs[0, 1] / finer) * grid
        for s in range(width):
            scale = _power_above(max(-low[region, s], high[region, s]))
            precise[region, 1 + s] = (limbs[1 + s, 0] + limbs[1 + s, 1] / finer) * (grid * scale)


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
    _summarise(
        statistics.ravel(),
        width,
        weights,
        rows,
        sizes,
        whole,
        centred,
        np.empty((1 + width, 2)),
        *summary,
    )
    return summary
