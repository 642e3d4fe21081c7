"""The kernels that touch rows. Each shard runs them on its own, and their sums are exact."""

import math

import numpy as np
from numba import types
from numba.cpython.unsafe.numbers import trailing_zeros

from puretree._engine.histogram.state import (
    ADDRESS,
    AHEAD,
    GRADIENT,
    HESSIAN,
    NUMBERS,
    WEIGHT,
    WHOLE,
    Rows,
    Shape,
    Span,
    Split,
    rows_at,
    shape_at,
)
from puretree._engine.jit import helper, kernel, prefetch, u, wide
from puretree._engine.quads import Quad, lane, load, power_of_two, repeat, store, with_lane
from puretree._engine.structs import Doubles, first_of
from puretree.values import Array

_FLAGS = types.Array(types.boolean, 1, "C", readonly=True)


@helper
def _add(sums: Doubles, term: Quad) -> None:
    store(sums, load(sums) + term)


@helper
def _code(rows: Rows, row: int, place: int) -> int:
    if place >= 0:
        return wide(rows.cells[row * rows.n_narrow + place])
    return wide(rows.wide[row * rows.n_wide + ~place])


@kernel(ADDRESS, WHOLE, WHOLE, NUMBERS, NUMBERS, NUMBERS)
def keep(at: int, start: int, lanes: int, gradients: Array, hessians: Array, most: Array) -> bool:
    """Keep a block of derivatives, given output by output, and raise ``most`` to their sizes.

    Returns whether all are finite, and no Hessian is negative.
    """
    terms, outputs = rows_at(at).terms + start * lanes, len(most) // 2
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


@kernel(ADDRESS, ADDRESS, _FLAGS, NUMBERS, types.float64, types.boolean)
def draw(
    at: int, shape_address: int, drawn: Array, most: Array, step: float, repeats: bool
) -> None:
    """Round the derivatives as ``sums.rounded_terms`` does, and put the drawn rows first."""
    rows, lanes = rows_at(at), shape_at(shape_address).lanes
    size, terms, order, aside, per_step = rows.size, rows.terms, rows.order, rows.aside, 1 / step
    for pair in range(0, len(most), 2):
        per_gradient = 1 / lane(power_of_two(repeat(first_of(most)[pair])), 0)
        per_hessian = 1 / lane(power_of_two(repeat(first_of(most)[pair + 1])), 0)
        gradient_step, hessian_step = step / per_gradient, step / per_hessian
        for row in range(size):
            weight, own = terms[row * lanes + WEIGHT], terms + (row * lanes + GRADIENT + pair)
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


@kernel(ADDRESS, ADDRESS, WHOLE, NUMBERS)
def sum_levels(at: int, shape_address: int, output: int, sums: Array) -> None:
    """Add up the rows, weight, gradient and Hessian of each level that has no order."""
    rows, shape = rows_at(at), shape_at(shape_address)
    for on_spare in range(2):
        n_columns = 0
        for j in range(shape.n_columns):
            column = shape.columns[j]
            if column.first_level >= 0 and column.ordered_on_spare == on_spare:
                rows.listed[2 * n_columns] = column.place
                rows.listed[2 * n_columns + 1] = 4 * column.first_level
                n_columns += 1
        start, end = (rows.spans[0].end, rows.size) if on_spare else (0, rows.spans[0].end)
        for i in range(start, end if n_columns else 0):
            row = wide(rows.order[i])
            own = rows.terms + row * shape.lanes
            term = with_lane(load(own), GRADIENT, own[GRADIENT + 2 * output])
            term = with_lane(term, HESSIAN, own[HESSIAN + 2 * output])
            for j in range(0, 2 * n_columns, 2):
                _add(
                    first_of(sums) + (rows.listed[j + 1] + 4 * _code(rows, row, rows.listed[j])),
                    term,
                )


@helper
def _divided(rows: Rows, shape: Shape, split: Split, start: int, end: int) -> int:
    """Move the rows that go left to the front, in their order, and say where the others start.

    The sides of 64 rows are gathered as bits before any is moved. So no branch is mispredicted,
    and no load waits to learn where an earlier store went.
    """
    column = shape.columns[split.column]
    slots, place = shape.slot_of + column.first_code, column.place
    low = (column.first_slot + 1 - split.missing_left) * shape.lanes
    high = (column.first_slot + split.cut) * shape.lanes
    unseen = column.codes - 1 if split.unseen_left else -1
    order, aside, cells, width = rows.order, rows.aside, rows.cells + place, rows.n_narrow
    middle, moved = start, 0
    for first in range(start, end, 64):
        size, block, lefts = min(end - first, 64), order + first, u(0)
        for i in range(size - 1, -1, -1):
            prefetch(cells, block[i + 64] * width)
            code = wide(cells[block[i] * width]) if place >= 0 else _code(rows, block[i], place)
            lefts += lefts + u((u(slots[code] - low) < u(high - low)) | (code == unseen))
        rights = ~lefts & u(-1) >> u(64 - size)
        while rights:
            aside[moved] = block[wide(trailing_zeros(rights))]
            moved, rights = moved + 1, rights & rights - u(1)
        while lefts:
            order[middle] = block[wide(trailing_zeros(lefts))]
            middle, lefts = middle + 1, lefts & lefts - u(1)
    for i in range(moved):
        order[middle + i] = aside[i]
    return middle


@helper
def _divide(rows: Rows, shape: Shape) -> None:
    """Take the splits that the tree has gained since the last call."""
    for number in range(rows.n_divided, shape.n_splits):
        split = shape.splits[number]
        parent, left, right = (
            rows.spans[split.node],
            rows.spans[2 * number + 1],
            rows.spans[2 * number + 2],
        )
        left.start, right.end = parent.start, parent.end
        left.end = right.start = _divided(rows, shape, split, parent.start, parent.end)
        start, end = parent.spare_start, parent.spare_end
        left.spare_start, right.spare_end = start, end
        left.spare_end = right.spare_start = _divided(rows, shape, split, start, end)
        parent.is_split, left.is_split, right.is_split = True, False, False
    rows.n_divided = shape.n_splits


@helper
def _count_words(rows: Rows, shape: Shape, span: Span, histogram: Doubles) -> None:
    """For one output: two rows at a time, and four cells of each in one load."""
    order, terms, words, starts = rows.order, rows.terms, rows.words, shape.starts
    width, n_plain, end, slot_of = rows.n_narrow // 4, shape.n_plain_words, span.end, shape.slot_of
    for i in range(span.start, end, 2):
        for soon in (order[i + AHEAD], order[i + AHEAD + 1]):
            prefetch(words, soon * width)
            prefetch(words, soon * width + width - 1)
            prefetch(terms, 4 * soon)
        words_a, words_b = words + order[i] * width, words + order[i + 1] * width
        term_a = load(terms + 4 * order[i])
        term_b = load(terms + 4 * (order[i + 1] if i + 1 < end else rows.size))
        for w in range(n_plain):
            a, b, own = wide(words_a[w]), wide(words_b[w]), starts + 4 * w
            p, q, r, s = (
                histogram + own[0],
                histogram + own[1],
                histogram + own[2],
                histogram + own[3],
            )
            for word, term in ((a, term_a), (b, term_b)):
                _add(p + 4 * (word & 255), term)
                _add(q + 4 * (word >> 8 & 255), term)
                _add(r + 4 * (word >> 16 & 255), term)
                _add(s + 4 * (word >> 24 & 255), term)
        for w in range(n_plain, width):
            a, b, own = wide(words_a[w]), wide(words_b[w]), starts + 4 * w
            e, f, g, h = slot_of + own[0], slot_of + own[1], slot_of + own[2], slot_of + own[3]
            slots_a = e[a & 255], f[a >> 8 & 255], g[a >> 16 & 255], h[a >> 24 & 255]
            slots_b = e[b & 255], f[b >> 8 & 255], g[b >> 16 & 255], h[b >> 24 & 255]
            for slot in slots_a:
                _add(histogram + slot, term_a)
            for slot in slots_b:
                _add(histogram + slot, term_b)


@helper
def _count_cells(rows: Rows, shape: Shape, span: Span, histogram: Doubles, every: bool) -> None:
    """For any number of outputs: ``every`` column, or else the wide ones."""
    lanes, listed = shape.lanes, rows.listed
    for i in range(span.start, span.end):
        row, n_listed = wide(rows.order[i]), 0
        for j in range(shape.n_columns) if every else range(rows.n_wide):
            column = shape.columns[j if every else shape.wide_columns[j]]
            listed[n_listed] = shape.slot_of[column.first_code + _code(rows, row, column.place)]
            n_listed += 1
        for quad in range(0, lanes, 4):
            term, slots = load(rows.terms + (row * lanes + quad)), histogram + quad
            for j in range(n_listed):
                _add(slots + listed[j], term)


@helper
def count(rows: Rows, shape: Shape, out: Doubles) -> None:
    """Divide the rows by the new splits, and count the drawn rows of each node that is wanted."""
    _divide(rows, shape)
    size = shape.slots * shape.lanes
    for w in range(shape.n_wanted):
        span, histogram = rows.spans[shape.wanted[w]], out + w * size
        for i in range(size):
            histogram[i] = 0.0
        if shape.outputs == 1:
            _count_words(rows, shape, span, histogram)
        if shape.outputs > 1 or rows.n_wide:
            _count_cells(rows, shape, span, histogram, shape.outputs > 1)


@kernel(ADDRESS, ADDRESS, NUMBERS)
def sum_spare(at: int, shape_address: int, sums: Array) -> None:
    """Add up the spare rows of each leaf."""
    rows, shape = rows_at(at), shape_at(shape_address)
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


@kernel(ADDRESS, NUMBERS, types.float64, types.Array(types.float64, 2, "C"))
def add(at: int, by_node: Array, rate: float, by_row: Array) -> None:
    """Add each leaf's numbers, times the rate, to its rows'. Those lie output by output."""
    rows, outputs = rows_at(at), len(by_row)
    for node in range(2 * rows.n_divided + 1):
        span, order = rows.spans[node], rows.order
        for k in range(0 if span.is_split else outputs):
            step, scores = (
                rate * first_of(by_node)[node * outputs + k],
                first_of(by_row) + k * rows.size,
            )
            for start, end in ((span.start, span.end), (span.spare_start, span.spare_end)):
                for i in range(start, end):
                    scores[order[i]] += step


@kernel(ADDRESS)
def restart(at: int) -> None:
    """Make all the rows the spare rows of one leaf."""
    rows = rows_at(at)
    root, order = rows.spans[0], rows.order
    for row in range(rows.size):
        order[row] = row
    root.start = root.end = root.spare_start = rows.n_divided = 0
    root.spare_end, root.is_split = rows.size, False
