"""Adding up a shard's rows: by range, by level, and by leaf. Every sum is exact.

A *plain* column is counted with a slot for each code. Any other looks its slot up.
"""

from puretree._engine.histogram.state import AHEAD, GRADIENT, HESSIAN, Rows, Shape, Span
from puretree._engine.jit import helper, prefetch, wide
from puretree._engine.quads import Quad, load, repeat, store, with_lane
from puretree._engine.structs import Doubles


@helper
def _add(sums: Doubles, term: Quad) -> None:
    store(sums, load(sums) + term)


@helper
def _code(rows: Rows, row: int, place: int) -> int:
    if place >= 0:
        return wide(rows.cells[row * rows.n_narrow + place])
    return wide(rows.wide[row * rows.n_wide + ~place])


@helper
def _slot(rows: Rows, shape: Shape, row: int, j: int) -> int:
    column = shape.columns[j]
    return wide(shape.slot_of[column.first_counted + _code(rows, row, column.place)])


@helper
def _count_one_output(rows: Rows, shape: Shape, span: Span, histogram: Doubles) -> None:
    """Two rows at a time, and four cells of each in one load, since loads are what takes time."""
    order, terms, words, starts, end = rows.order, rows.terms, rows.words, shape.starts, span.end
    width, n_plain, n_words, slot_of = (
        rows.n_narrow // 4,
        shape.n_plain,
        shape.n_words,
        shape.slot_of,
    )
    for i in range(span.start, end, 2):
        for soon in (order[i + AHEAD], order[i + AHEAD + 1]):
            prefetch(words, soon * width)
            prefetch(words, soon * width + width - 1)
            prefetch(terms, 4 * soon)
        row_a, row_b = wide(order[i]), wide(order[i + 1])
        words_a, words_b = words + row_a * width, words + row_b * width
        term_a, term_b = (
            load(terms + 4 * row_a),
            load(terms + 4 * (row_b if i + 1 < end else rows.size)),
        )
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
        for w in range(n_plain, n_words):
            a, b, own = wide(words_a[w]), wide(words_b[w]), starts + 4 * w
            e, f, g, h = slot_of + own[0], slot_of + own[1], slot_of + own[2], slot_of + own[3]
            slots_a = e[a & 255], f[a >> 8 & 255], g[a >> 16 & 255], h[a >> 24 & 255]
            slots_b = e[b & 255], f[b >> 8 & 255], g[b >> 16 & 255], h[b >> 24 & 255]
            for slot in slots_a:
                _add(histogram + slot, term_a)
            for slot in slots_b:
                _add(histogram + slot, term_b)
        for k in range(4 * n_words, shape.n_columns):
            j = shape.by_place[k]
            slot_a, slot_b = _slot(rows, shape, row_a, j), _slot(rows, shape, row_b, j)
            _add(histogram + slot_a, term_a)
            _add(histogram + slot_b, term_b)


@helper
def _count_several_outputs(rows: Rows, shape: Shape, span: Span, histogram: Doubles) -> None:
    lanes, slots, n_columns = shape.lanes, rows.listed, shape.n_columns
    for i in range(span.start, span.end):
        row = wide(rows.order[i])
        for j in range(n_columns):
            slots[j] = _slot(rows, shape, row, j)
        for quad in range(0, lanes, 4):
            term, sums = load(rows.terms + (row * lanes + quad)), histogram + quad
            for j in range(n_columns):
                _add(sums + slots[j], term)


@helper
def count(rows: Rows, shape: Shape, histograms: Doubles) -> None:
    """Make a histogram of the drawn rows of each node that is wanted."""
    size = shape.slots * shape.lanes
    for w in range(shape.n_wanted):
        span, histogram = rows.spans[shape.wanted[w]], histograms + w * size
        for i in range(size):
            histogram[i] = 0.0
        if shape.outputs == 1:
            _count_one_output(rows, shape, span, histogram)
        else:
            _count_several_outputs(rows, shape, span, histogram)


@helper
def sum_levels(rows: Rows, shape: Shape, sums: Doubles) -> None:
    """For this round's output, add up each level's spare rows and then its drawn ones."""
    listed, n_listed, output = rows.listed, 0, 2 * (shape.seed % shape.outputs)
    for j in range(shape.n_columns):
        column = shape.columns[j]
        listed[n_listed], listed[n_listed + 1] = column.place, 8 * column.first_level
        n_listed += 2 * column.ordered_on_spare
    for i in range(8 * shape.n_levels):
        sums[i] = 0.0
    for i in range(rows.size if n_listed else 0):
        row, side = wide(rows.order[i]), sums + 4 * (i < rows.spans[0].end)
        own = rows.terms + row * shape.lanes
        term = with_lane(load(own), GRADIENT, own[GRADIENT + output])
        term = with_lane(term, HESSIAN, own[HESSIAN + output])
        for j in range(0, n_listed, 2):
            _add(side + (listed[j + 1] + 8 * _code(rows, row, listed[j])), term)


@helper
def sum_spare(rows: Rows, shape: Shape, sums: Doubles) -> None:
    """Add up the spare rows of each leaf."""
    order, terms, lanes = rows.order, rows.terms, shape.lanes
    for node in range(2 * shape.n_splits + 1):
        span = rows.spans[node]
        for quad in range(0, lanes, 4):
            total = repeat(0.0)
            for i in range(span.spare_start, 0 if span.is_split else span.spare_end):
                prefetch(terms, order[i + AHEAD] * lanes + quad)
                total = total + load(terms + (order[i] * lanes + quad))
            store(sums + (node * lanes + quad), total)
