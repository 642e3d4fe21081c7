"""The kernels that touch rows. Each shard runs them on its own, and their sums are exact."""

import math

import numpy as np
from numba import types

from puretree._engine.histogram.state import (
    AHEAD,
    GRADIENT,
    HESSIAN,
    ROWS,
    WEIGHT,
    Column,
    Rows,
    Shape,
    Split,
)
from puretree._engine.jit import helper, kernel, prefetch, wide
from puretree._engine.quads import load, store
from puretree._engine.structs import Ints, at_address, first_of
from puretree.values import Array

_ADDRESS, _WHOLE, _REAL = types.int64, types.int64, types.float64
_NUMBERS = types.Array(types.float64, 1, "C", readonly=True)
_FLAGS = types.Array(types.boolean, 1, "C", readonly=True)
_rows_at, _shape_at = at_address(Rows), at_address(Shape)


@helper
def _code(rows: Rows, row: int, place: int) -> int:
    if place >= 0:
        return wide(rows.cells[row * rows.n_narrow + place])
    return wide(rows.wide[row * rows.n_wide + ~place])


@kernel(_ADDRESS, _WHOLE, _WHOLE, _NUMBERS, _NUMBERS, _NUMBERS)
def keep(at: int, start: int, lanes: int, gradients: Array, hessians: Array, most: Array) -> bool:
    """Keep a block of derivatives, given output by output, and raise ``most`` to their sizes.

    Returns whether all are finite, and no Hessian is negative.
    """
    terms, outputs = _rows_at(at).terms + start * lanes, len(most) // 2
    size, largest, are_valid = len(gradients) // outputs, first_of(most), True
    for k in range(outputs):
        own_gradients, own_hessians = first_of(gradients) + k * size, first_of(hessians) + k * size
        most_gradient, most_hessian = largest[2 * k], largest[2 * k + 1]
        for i in range(size):
            gradient, hessian = own_gradients[i], own_hessians[i]
            terms[i * lanes + GRADIENT + 2 * k] = gradient
            terms[i * lanes + HESSIAN + 2 * k] = hessian
            most_gradient = max(most_gradient, abs(gradient))
            most_hessian = max(most_hessian, hessian)
            are_valid &= (abs(gradient) < math.inf) & (hessian >= 0) & (hessian < math.inf)
        largest[2 * k], largest[2 * k + 1] = most_gradient, most_hessian
    return are_valid


@kernel(_ADDRESS, _ADDRESS, _FLAGS, _NUMBERS, _REAL, types.boolean)
def draw(at: int, shape_at: int, drawn: Array, scale: Array, step: float, repeats: bool) -> None:
    """Round the derivatives as ``sums.rounded_terms`` does, and put the drawn rows first."""
    rows, lanes = _rows_at(at), _shape_at(shape_at).lanes
    size, terms, order, aside, per_step = rows.size, rows.terms, rows.order, rows.aside, 1 / step
    for lane in range(0, len(scale), 2):
        per_gradient, per_hessian = 1 / first_of(scale)[lane], 1 / first_of(scale)[lane + 1]
        gradient_step, hessian_step = step / per_gradient, step / per_hessian
        for row in range(size):
            weight, own = terms[row * lanes + WEIGHT], terms + (row * lanes + GRADIENT + lane)
            times, steps = (weight, per_step) if repeats else (1.0, weight * per_step)
            own[0] = np.rint(own[0] * per_gradient * steps) * times * gradient_step
            own[1] = np.rint(own[1] * per_hessian * steps) * times * hessian_step
    n_drawn, is_drawn = 0, first_of(drawn.view(np.uint8))
    for row in range(size):
        order[n_drawn] = aside[row - n_drawn] = row
        n_drawn += wide(is_drawn[row])
    for i in range(size - n_drawn):
        order[n_drawn + i] = aside[i]
    rows.spans[0].end = rows.spans[0].spare_start = n_drawn


@kernel(_ADDRESS, _ADDRESS, _WHOLE, _NUMBERS)
def sum_levels(at: int, shape_at: int, output: int, sums: Array) -> None:
    """Add up the rows, weight, gradient and Hessian of each level that has no order."""
    rows, shape = _rows_at(at), _shape_at(shape_at)
    root, lanes = rows.spans[0], shape.lanes
    for j in range(shape.n_columns):
        column = shape.columns[j]
        if column.first_level < 0:
            continue
        levels, place = first_of(sums) + 4 * column.first_level, column.place
        start, end = (root.end, rows.size) if column.ordered_on_spare else (0, root.end)
        for i in range(start, end):
            row = wide(rows.order[i])
            term, level = rows.terms + row * lanes, levels + 4 * _code(rows, row, place)
            level[ROWS] += 1
            level[WEIGHT] += term[WEIGHT]
            level[GRADIENT] += term[GRADIENT + 2 * output]
            level[HESSIAN] += term[HESSIAN + 2 * output]


@helper
def _divided(rows: Rows, start: int, end: int, split: Split, column: Column, ranges: Ints) -> int:
    """Move the rows that go left to the front, in their order, and say where the others start."""
    order, aside, cells, place = rows.order, rows.aside, rows.cells, column.place
    lowest, cut, width = 1 - split.missing_left, split.cut, rows.n_narrow
    middle, moved = start, 0
    for i in range(start, end):  # with no branch on the side, which would be mispredicted
        prefetch(cells, order[i + 2 * AHEAD] * width + place)
        row = wide(order[i])
        own = ranges[_code(rows, row, place)]
        goes_left = wide((own >= lowest) & (own < cut))
        order[middle] = aside[moved] = row
        middle, moved = middle + goes_left, moved + 1 - goes_left
    for i in range(moved):
        order[middle + i] = aside[i]
    return middle


@kernel(_ADDRESS, _ADDRESS)
def divide(at: int, shape_at: int) -> None:
    """Take the splits that the tree has gained since the last call."""
    rows, shape = _rows_at(at), _shape_at(shape_at)
    for number in range(rows.n_divided, shape.n_splits):
        split = shape.splits[number]
        column, parent = shape.columns[split.column], rows.spans[split.node]
        left, right = rows.spans[2 * number + 1], rows.spans[2 * number + 2]
        ranges = shape.range_of + column.first_code
        left.start, right.end = parent.start, parent.end
        left.end = right.start = _divided(rows, parent.start, parent.end, split, column, ranges)
        start, end = parent.spare_start, parent.spare_end
        left.spare_start, right.spare_end = start, end
        left.spare_end = right.spare_start = _divided(rows, start, end, split, column, ranges)
        parent.is_split, left.is_split, right.is_split = True, False, False
    rows.n_divided = shape.n_splits


@kernel(_ADDRESS, _ADDRESS, _NUMBERS)
def count(at: int, shape_at: int, out: Array) -> None:
    """Make a histogram of the drawn rows of each node that is wanted."""
    rows, shape = _rows_at(at), _shape_at(shape_at)
    lanes, n_columns, columns, range_of = (
        shape.lanes,
        shape.n_columns,
        shape.columns,
        shape.range_of,
    )
    order, terms, cells, width = rows.order, rows.terms, rows.cells, rows.n_narrow
    for w in range(shape.n_wanted):
        span, histogram = rows.spans[shape.wanted[w]], first_of(out) + w * shape.slots * lanes
        for i in range(shape.slots * lanes):
            histogram[i] = 0.0
        end, nothing = span.end, rows.size
        for i in range(span.start, end, 4):  # four rows share the work of finding each column
            for soon in range(i + AHEAD, i + AHEAD + 4):
                prefetch(cells, order[soon] * width)
                prefetch(cells, order[soon] * width + width - 1)
                prefetch(terms, order[soon] * lanes)
            a, b, c, d = wide(order[i]), wide(order[i + 1]), wide(order[i + 2]), wide(order[i + 3])
            cells_a, cells_b = cells + a * width, cells + b * width
            cells_c, cells_d = cells + c * width, cells + d * width
            for quad in range(0, lanes, 4):
                term_a = load(terms + (a * lanes + quad))
                term_b = load(terms + ((b if i + 1 < end else nothing) * lanes + quad))
                term_c = load(terms + ((c if i + 2 < end else nothing) * lanes + quad))
                term_d = load(terms + ((d if i + 3 < end else nothing) * lanes + quad))
                for j in range(n_columns):
                    column = columns[j]
                    place, slots = column.place, histogram + (column.first_slot * lanes + quad)
                    if place >= 0:
                        p, q = wide(cells_a[place]), wide(cells_b[place])
                        r, s = wide(cells_c[place]), wide(cells_d[place])
                    else:
                        p, q = _code(rows, a, place), _code(rows, b, place)
                        r, s = _code(rows, c, place), _code(rows, d, place)
                    if not column.is_plain:
                        ranges = range_of + column.first_code
                        p, q = wide(ranges[p]), wide(ranges[q])
                        r, s = wide(ranges[r]), wide(ranges[s])
                    store(slots + p * lanes, load(slots + p * lanes) + term_a)
                    store(slots + q * lanes, load(slots + q * lanes) + term_b)
                    store(slots + r * lanes, load(slots + r * lanes) + term_c)
                    store(slots + s * lanes, load(slots + s * lanes) + term_d)


@kernel(_ADDRESS, _ADDRESS, _NUMBERS)
def sum_spare(at: int, shape_at: int, sums: Array) -> None:
    """Add up the spare rows of each leaf."""
    rows, shape = _rows_at(at), _shape_at(shape_at)
    order, terms, lanes = rows.order, rows.terms, shape.lanes
    for node in range(2 * shape.n_splits + 1):
        span = rows.spans[node]
        for quad in range(0, 0 if span.is_split else lanes, 4):
            own = first_of(sums) + (node * lanes + quad)
            total = load(own)
            for i in range(span.spare_start, span.spare_end):
                prefetch(terms, order[i + AHEAD] * lanes + quad)
                total = total + load(terms + (order[i] * lanes + quad))
            store(own, total)


@kernel(_ADDRESS, _WHOLE, _NUMBERS, _NUMBERS)
def add(at: int, outputs: int, by_node: Array, by_row: Array) -> None:
    """Add each leaf's numbers to those of its rows, which lie output by output."""
    rows = _rows_at(at)
    for node in range(2 * rows.n_divided + 1):
        span, order = rows.spans[node], rows.order
        for k in range(0 if span.is_split else outputs):
            step, scores = first_of(by_node)[node * outputs + k], first_of(by_row) + k * rows.size
            for i in range(span.start, span.end):
                scores[order[i]] += step
            for i in range(span.spare_start, span.spare_end):
                scores[order[i]] += step


@kernel(_ADDRESS)
def restart(at: int) -> None:
    """Make all the rows the spare rows of one leaf."""
    rows = _rows_at(at)
    root, order = rows.spans[0], rows.order
    for row in range(rows.size):
        order[row] = row
    root.start = root.end = root.spare_start = rows.n_divided = 0
    root.spare_end, root.is_split = rows.size, False
