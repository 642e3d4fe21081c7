"""A shard's rows as a tree begins and ends: their derivatives, their draw, and their new scores."""

import math

from numba import types

from puretree._engine.histogram.dividing import move
from puretree._engine.histogram.state import (
    ADDRESS,
    GRADIENT,
    NUMBERS,
    WEIGHT,
    Rows,
    Shape,
    rows_at,
)
from puretree._engine.jit import as_bits, as_float, helper, kernel, u
from puretree._engine.quads import if_less, load, power_of_two, repeat, rint, store, with_lane
from puretree._engine.structs import first_of
from puretree.values import Array


@kernel(ADDRESS, types.int64, NUMBERS, NUMBERS, NUMBERS)
def keep(at: int, start: int, gradients: Array, hessians: Array, largest: Array) -> bool:
    """Keep a block of derivatives, given output by output, and raise a sum to their ``largest``.

    Returns whether all are finite, and no Hessian is negative. Sizes are compared by their bits,
    which is quicker, and puts NaN and negative numbers above infinity.
    """
    rows, lanes, are_valid = rows_at(at), len(largest), True
    size = len(gradients) // rows.outputs
    for k in range(rows.outputs):
        terms, most = (
            rows.terms + (start * lanes + GRADIENT + 2 * k),
            first_of(largest) + (GRADIENT + 2 * k),
        )
        own_gradients, own_hessians = first_of(gradients) + k * size, first_of(hessians) + k * size
        most_gradient, most_hessian = u(as_bits(most[0])), u(as_bits(most[1]))
        for i in range(size):
            gradient, hessian = own_gradients[i], own_hessians[i] + 0.0
            terms[i * lanes], terms[i * lanes + 1] = gradient, hessian
            most_gradient = max(most_gradient, u(as_bits(abs(gradient))))
            most_hessian = max(most_hessian, u(as_bits(hessian)))
        most[0], most[1] = as_float(most_gradient), as_float(most_hessian)
        are_valid &= max(most_gradient, most_hessian) < u(as_bits(math.inf))
    return are_valid


@helper
def draw(rows: Rows, shape: Shape) -> None:
    """Round the derivatives as ``sums.rounded_terms`` does, and put the drawn rows first."""
    lanes, per_step, repeats, root = shape.lanes, 1 / shape.step, shape.repeats, rows.spans[0]
    for quad in range(0, lanes, 4):
        scale = power_of_two(load(shape.largest + quad))
        per_scale, step = repeat(1.0) / scale, repeat(shape.step) * scale
        is_derivative = repeat(1.0) if quad else with_lane(with_lane(repeat(1.0), 0, 0.0), 1, 0.0)
        for row in range(rows.size):
            terms = rows.terms + row * lanes
            own, weight = load(terms + quad), terms[WEIGHT]
            times, steps = (weight, per_step) if repeats else (1.0, weight * per_step)
            rounded = rint(own * per_scale * repeat(steps)) * repeat(times) * step
            store(terms + quad, if_less(repeat(0.0), is_derivative, rounded, own))
    n_drawn, n_spare, drawn = (rows.size, 0, rows.drawn) if rows.draws_all else (0, 0, rows.drawn)
    for first in range(n_drawn, rows.size, 64):
        size, chosen = min(rows.size - first, 64), u(0)
        for i in range(size - 1, -1, -1):
            chosen += chosen + u(drawn[first + i])
        n_drawn, n_spare = move(rows, first, size, chosen, n_drawn, n_spare)
    for i in range(n_spare):
        rows.order[n_drawn + i] = rows.aside[i]
    root.end = root.spare_start = n_drawn


@helper
def add(rows: Rows, shape: Shape) -> None:
    """Add a finished tree to the scores, and make all the rows the spare rows of one leaf again."""
    order, root = rows.order, rows.spans[0]
    for node in range(2 * shape.n_splits + 1):
        span = rows.spans[node]
        for k in range(0 if span.is_split else shape.outputs):
            step, total = (
                shape.rate * shape.steps[node * shape.outputs + k],
                rows.total + k * rows.size,
            )
            for start, end in ((span.start, span.end), (span.spare_start, span.spare_end)):
                for i in range(start, end):
                    total[order[i]] += step
    for row in range(rows.size):
        order[row] = row
    root.end = root.spare_start = rows.n_divided = root.is_split = False
