"""Keeping each node's rows together in ``ShardRows.order``, and visiting the rows of each leaf.

A partition is stable, and takes two passes over each block of 64 rows. The first notes each row's
side as a bit of one word, and the second moves the rows. With the sides known first, no branch is
mispredicted and no load waits for a store.
"""

from puretree._engine.histogram.left_packing import EIGHT, divide_eight
from puretree._engine.histogram.state import (
    MASK_ROWS,
    ROOT,
    HistogramColumn,
    PartialTree,
    ShardRows,
    TreeSplit,
)
from puretree._engine.jit import as_int64, helper, prefetch, unsigned
from puretree._engine.routines import routine
from puretree.values import Array


@helper
def _with_lowest_bit(mask: int, bit: int) -> int:
    """``mask << 1 | bit``, as additions, which the processor does in one instruction."""
    return mask + mask + unsigned(bit)


@helper
def _move_block(
    rows: ShardRows, first: int, size: int, left_mask: int, left_end: int, n_right: int
) -> tuple[int, int]:
    """Move a block's left rows up to ``left_end``, and set the others aside. Returns the ends."""
    order = rows.order
    right_rows = rows.right_rows
    end = first + size
    while first + EIGHT <= end:
        byte = as_int64(left_mask) & 255
        n_left = divide_eight(order + first, byte, order + left_end, right_rows + n_right)
        left_end += n_left
        n_right += EIGHT - n_left
        left_mask >>= unsigned(EIGHT)
        first += EIGHT
    for i in range(first, end):  # each is written to both lists, and kept in one
        row = order[i]
        order[left_end] = row
        right_rows[n_right] = row
        is_left = as_int64(left_mask) & 1
        left_end += is_left
        n_right += 1 - is_left
        left_mask >>= unsigned(1)
    return left_end, n_right


@helper
def _put_back_right_rows(rows: ShardRows, left_end: int, n_right: int) -> None:
    order = rows.order + left_end
    right_rows = rows.right_rows
    for i in range(n_right):
        order[i] = right_rows[i]


@routine
def put_in_bag_first(rows: ShardRows) -> None:
    """Start a tree. The rows are in their own order until this partitions them."""
    n_in_bag = rows.n_rows
    if not rows.all_in_bag:
        in_bag = rows.in_bag
        n_in_bag = 0
        n_out_of_bag = 0
        for first in range(0, rows.n_rows, MASK_ROWS):
            size = min(rows.n_rows - first, MASK_ROWS)
            mask = unsigned(0)
            for i in range(size - 1, -1, -1):
                mask = _with_lowest_bit(mask, in_bag[first + i])
            n_in_bag, n_out_of_bag = _move_block(rows, first, size, mask, n_in_bag, n_out_of_bag)
        _put_back_right_rows(rows, n_in_bag, n_out_of_bag)
    root = rows.spans[ROOT]
    root.end = n_in_bag
    root.out_of_bag_start = n_in_bag


@routine
def _partition(rows: ShardRows, column: HistogramColumn, start: int, end: int) -> int:
    """Move the rows whose code ``goes_left`` to the front of a span, and say where they end."""
    goes_left = rows.goes_left
    stride = rows.row_stride
    byte_codes = rows.partition_codes + column.position * rows.column_stride
    wide_codes = rows.wide_codes + column.position
    is_wide = column.is_wide
    left_end = start
    n_right = 0
    for first in range(start, end, MASK_ROWS):
        size = min(end - first, MASK_ROWS)
        block = rows.order + first
        mask = unsigned(0)
        if is_wide:
            for i in range(size - 1, -1, -1):
                mask = _with_lowest_bit(mask, goes_left[wide_codes[block[i] * rows.n_wide_columns]])
        elif stride == 1:
            for i in range(size - 1, -1, -1):
                mask = _with_lowest_bit(mask, goes_left[as_int64(byte_codes[block[i]])])
        else:
            for i in range(size - 1, -1, -1):
                prefetch(byte_codes, block[i + MASK_ROWS] * stride)
                mask = _with_lowest_bit(mask, goes_left[as_int64(byte_codes[block[i] * stride])])
        left_end, n_right = _move_block(rows, first, size, mask, left_end, n_right)
    _put_back_right_rows(rows, left_end, n_right)
    return left_end


@helper
def _mark_left_codes(rows: ShardRows, tree: PartialTree, split: TreeSplit) -> None:
    """Fill in ``goes_left``, so that a split of any kind is one lookup for a row."""
    column = rows.layout.columns[split.column]
    goes_left = rows.goes_left
    offsets = tree.offsets + column.first_code
    cut_offset = (column.first_slot + split.cut) * rows.layout.lanes
    for code in range(column.n_codes):
        goes_left[code] = offsets[code] < cut_offset
    goes_left[0] = split.missing_left
    if column.is_category:
        goes_left[column.n_codes - 1] = split.unseen_left


@routine
def partition_rows(rows: ShardRows, tree: PartialTree) -> None:
    """Apply the splits that the tree has gained since the last call."""
    for number in range(rows.n_partitioned, tree.n_splits):
        split = tree.splits[number]
        column = rows.layout.columns[split.column]
        parent = rows.spans[split.node]
        _mark_left_codes(rows, tree, split)
        middle = _partition(rows, column, parent.start, parent.end)
        out_of_bag_middle = _partition(rows, column, parent.out_of_bag_start, parent.out_of_bag_end)
        parent.is_leaf = False

        left = rows.spans[2 * number + 1]
        left.start = parent.start
        left.end = middle
        left.out_of_bag_start = parent.out_of_bag_start
        left.out_of_bag_end = out_of_bag_middle
        left.is_leaf = True

        right = rows.spans[2 * number + 2]
        right.start = middle
        right.end = parent.end
        right.out_of_bag_start = out_of_bag_middle
        right.out_of_bag_end = parent.out_of_bag_end
        right.is_leaf = True
    rows.n_partitioned = tree.n_splits


@helper
def label_leaves(rows: ShardRows, tree: PartialTree, leaf_of_row: Array) -> None:
    """Number the leaves from 0 in the order of their nodes, and note each row's."""
    order = rows.order
    leaf = 0
    for node in range(2 * tree.n_splits + 1):
        span = rows.spans[node]
        if span.is_leaf:
            for i in range(span.start, span.end):
                leaf_of_row[order[i]] = leaf
            for i in range(span.out_of_bag_start, span.out_of_bag_end):
                leaf_of_row[order[i]] = leaf
            leaf += 1


@helper
def add_to_scores(rows: ShardRows, tree: PartialTree) -> None:
    """Add each leaf's value, times the learning rate, to the scores of its rows."""
    order = rows.order
    outputs = rows.layout.outputs
    for k in range(outputs):
        tree_sums = rows.tree_sums + k * rows.n_rows
        for node in range(2 * tree.n_splits + 1):
            span = rows.spans[node]
            if not span.is_leaf:
                continue
            step = rows.learning_rate * tree.values[node * outputs + k]
            for i in range(span.start, span.end):
                tree_sums[order[i]] += step
            for i in range(span.out_of_bag_start, span.out_of_bag_end):
                tree_sums[order[i]] += step


@routine
def reset(rows: ShardRows) -> None:
    """Put the rows back in their own order, in a root that is a leaf.

    They count as out of bag until a bag is drawn. So validation rows, which never draw one, can be
    partitioned and scored by the same code.
    """
    order = rows.order
    for row in range(rows.n_rows):
        order[row] = row
    root = rows.spans[ROOT]
    root.end = 0
    root.out_of_bag_start = 0
    root.out_of_bag_end = rows.n_rows
    root.is_leaf = True
    rows.n_partitioned = 0
