"""Adding up a shard's rows: by coarse bin, by level, and by leaf. Every sum is exact."""

from puretree._engine.histogram.state import (
    GRADIENT,
    HESSIAN,
    IN_BAG,
    PREFETCH_ROWS,
    QUAD,
    ROOT,
    HistogramColumn,
    PartialTree,
    RowSpan,
    ShardRows,
)
from puretree._engine.jit import as_int64, helper, prefetch
from puretree._engine.quads import Quad, load, repeat, store, with_lane
from puretree._engine.routines import routine
from puretree._engine.structs import Doubles, Ints


@helper
def _add(sums: Doubles, term: Quad) -> None:
    store(sums, load(sums) + term)


@helper
def _code(rows: ShardRows, row: int, column: HistogramColumn) -> int:
    if column.is_wide:
        return as_int64(rows.wide_codes[row * rows.n_wide_columns + column.position])
    return as_int64(rows.byte_codes[row * rows.bytes_in_a_row + column.position])


@helper
def _offset(rows: ShardRows, tree: PartialTree, row: int, j: int) -> int:
    """Where a row's terms go for column ``j``."""
    column = rows.layout.columns[j]
    return as_int64(tree.offsets[column.first_build_code + _code(rows, row, column)])


@helper
def _byte(word: int, which: int) -> int:
    """The code of one of a word's four columns."""
    return word >> 8 * which & 255


@helper
def _looked_up(tables: tuple[Ints, Ints, Ints, Ints], word: int) -> tuple[int, int, int, int]:
    """The offsets for a word's four codes, from each column's table of offsets."""
    return (
        tables[0][_byte(word, 0)],
        tables[1][_byte(word, 1)],
        tables[2][_byte(word, 2)],
        tables[3][_byte(word, 3)],
    )


@helper
def _build_for_one_output(
    rows: ShardRows, tree: PartialTree, span: RowSpan, histogram: Doubles
) -> None:
    """``_build_for_many_outputs`` for the usual case, in which a whole sum is one vector.

    Loads are what takes time. So it reads four codes in one load, and takes two rows, ``a`` and
    ``b``, at a time, which share the loads of where each column starts.
    """
    layout = rows.layout
    order = rows.order
    terms = rows.terms
    words = rows.words
    words_in_a_row = rows.bytes_in_a_row // 4
    word_starts = layout.word_starts
    n_direct_words = layout.n_direct_words
    n_words = layout.n_words
    n_bytes_left = layout.n_byte_columns - 4 * n_words
    offsets = tree.offsets
    end = span.end
    for i in range(span.start, end, 2):
        for later_row in (order[i + PREFETCH_ROWS], order[i + PREFETCH_ROWS + 1]):
            prefetch(words, later_row * words_in_a_row)
            prefetch(words, (later_row + 1) * words_in_a_row - 1)
            prefetch(terms, QUAD * later_row)
        row_a = as_int64(order[i])
        row_b = as_int64(order[i + 1])
        words_a = words + row_a * words_in_a_row
        words_b = words + row_b * words_in_a_row
        term_a = load(terms + QUAD * row_a)
        # An odd row out is paired with the term of zeros, which follows the last row's.
        term_b = load(terms + QUAD * (row_b if i + 1 < end else rows.n_rows))

        for w in range(n_direct_words):
            starts = word_starts + 4 * w
            column_0 = histogram + starts[0]
            column_1 = histogram + starts[1]
            column_2 = histogram + starts[2]
            column_3 = histogram + starts[3]
            for word, term in ((as_int64(words_a[w]), term_a), (as_int64(words_b[w]), term_b)):
                _add(column_0 + QUAD * _byte(word, 0), term)
                _add(column_1 + QUAD * _byte(word, 1), term)
                _add(column_2 + QUAD * _byte(word, 2), term)
                _add(column_3 + QUAD * _byte(word, 3), term)

        for w in range(n_direct_words, n_words):
            starts = word_starts + 4 * w
            tables = (
                offsets + starts[0],
                offsets + starts[1],
                offsets + starts[2],
                offsets + starts[3],
            )
            offsets_a = _looked_up(tables, as_int64(words_a[w]))
            offsets_b = _looked_up(tables, as_int64(words_b[w]))
            for offset in offsets_a:
                _add(histogram + offset, term_a)
            for offset in offsets_b:
                _add(histogram + offset, term_b)

        # The columns that fill no whole word.
        if n_bytes_left:
            word_a = as_int64(words_a[n_words])
            word_b = as_int64(words_b[n_words])
            for which in range(n_bytes_left):
                table = offsets + word_starts[4 * n_words + which]
                offset_a = table[_byte(word_a, which)]
                offset_b = table[_byte(word_b, which)]
                _add(histogram + offset_a, term_a)
                _add(histogram + offset_b, term_b)

        # The wide ones.
        for place in range(layout.n_byte_columns, layout.n_columns):
            j = layout.in_row_order[place]
            offset_a = _offset(rows, tree, row_a, j)
            offset_b = _offset(rows, tree, row_b, j)
            _add(histogram + offset_a, term_a)
            _add(histogram + offset_b, term_b)


@helper
def _build_for_many_outputs(
    rows: ShardRows, tree: PartialTree, span: RowSpan, histogram: Doubles
) -> None:
    """Add each in-bag row's terms to its slot in each column."""
    lanes = rows.layout.lanes
    n_columns = rows.layout.n_columns
    row_offsets = rows.row_offsets
    for i in range(span.start, span.end):
        row = as_int64(rows.order[i])
        for j in range(n_columns):
            row_offsets[j] = _offset(rows, tree, row, j)
        for first in range(0, lanes, QUAD):
            term = load(rows.terms + (row * lanes + first))
            sums = histogram + first
            for j in range(n_columns):
                _add(sums + row_offsets[j], term)


@routine
def build_histograms(rows: ShardRows, tree: PartialTree, histograms: Doubles) -> None:
    """Build a histogram of the in-bag rows of each open node, one after another."""
    size = rows.layout.n_slots * rows.layout.lanes
    for place in range(tree.n_open):
        span = rows.spans[tree.open_nodes[place]]
        histogram = histograms + place * size
        for i in range(size):
            histogram[i] = 0.0
        if rows.layout.outputs == 1:
            _build_for_one_output(rows, tree, span, histogram)
        else:
            _build_for_many_outputs(rows, tree, span, histogram)


@routine
def sum_levels(rows: ShardRows, tree: PartialTree, level_sums: Doubles) -> None:
    """For the columns that are ordered out of bag, add up each level's rows out of bag and in it.

    One output orders the levels for a tree, and the seed chooses which.
    """
    layout = rows.layout
    if layout.n_levels == 0:
        return
    for i in range(layout.level_lanes * layout.n_levels):
        level_sums[i] = 0.0

    ordered_columns = rows.row_offsets
    n_ordered = 0
    for j in range(layout.n_columns):
        if layout.columns[j].is_ordered_out_of_bag:
            ordered_columns[n_ordered] = j
            n_ordered += 1

    output = tree.seed % layout.outputs
    n_in_bag = rows.spans[ROOT].end
    for i in range(rows.n_rows):
        row = as_int64(rows.order[i])
        terms = rows.terms + row * layout.lanes
        of_output = with_lane(load(terms), GRADIENT, terms[GRADIENT + 2 * output])
        of_output = with_lane(of_output, HESSIAN, terms[HESSIAN + 2 * output])
        for place in range(n_ordered):
            column = layout.columns[ordered_columns[place]]
            own = level_sums + layout.level_lanes * (column.first_level + _code(rows, row, column))
            if i < n_in_bag:
                for first in range(0, layout.lanes, QUAD):
                    _add(own + (IN_BAG + first), load(terms + first))
            else:
                _add(own, of_output)


@routine
def sum_out_of_bag(rows: ShardRows, tree: PartialTree, sums: Doubles) -> None:
    """Add up the out-of-bag rows of each leaf. A branch gets a sum of zeros."""
    order = rows.order
    lanes = rows.layout.lanes
    for node in range(2 * tree.n_splits + 1):
        span = rows.spans[node]
        for first in range(0, lanes, QUAD):
            terms = rows.terms + first
            total = repeat(0.0)
            if span.is_leaf:
                for i in range(span.out_of_bag_start, span.out_of_bag_end):
                    prefetch(terms, order[i + PREFETCH_ROWS] * lanes)
                    total = total + load(terms + order[i] * lanes)
            store(sums + (node * lanes + first), total)
