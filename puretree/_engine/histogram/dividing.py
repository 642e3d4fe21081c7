"""Dividing a shard's rows by the tree's splits, so that each node's rows stand together."""

from numba.cpython.unsafe.numbers import trailing_zeros

from puretree._engine.histogram.state import Rows, Shape, Split
from puretree._engine.jit import helper, prefetch, u, wide


@helper
def move(rows: Rows, first: int, size: int, lefts: int, middle: int, moved: int) -> tuple[int, int]:
    """Of up to 64 rows, move those with a bit in ``lefts`` up to ``middle``, and the others aside.

    With the sides known first, no branch is mispredicted, and no load waits for a store.
    """
    order, aside, block = rows.order, rows.aside, rows.order + first
    rights = ~lefts & u(-1) >> u(64 - size)
    while rights:
        aside[moved] = block[wide(trailing_zeros(rights))]
        moved, rights = moved + 1, rights & rights - u(1)
    while lefts:
        order[middle] = block[wide(trailing_zeros(lefts))]
        middle, lefts = middle + 1, lefts & lefts - u(1)
    return middle, moved


@helper
def _divided(rows: Rows, place: int, start: int, end: int) -> int:
    """Move the rows whose code ``goes_left`` to the front, and say where the others start."""
    goes_left, middle, moved, stride = rows.goes_left, start, 0, rows.row_stride
    cells, wide_cells = rows.by_column + place * rows.column_stride, rows.wide + ~place
    for first in range(start, end, 64):
        size, block, lefts = min(end - first, 64), rows.order + first, u(0)
        if place < 0:
            for i in range(size - 1, -1, -1):
                lefts += lefts + u(goes_left[wide_cells[block[i] * rows.n_wide]])
        elif stride == 1:
            for i in range(size - 1, -1, -1):
                lefts += lefts + u(goes_left[wide(cells[block[i]])])
        else:
            for i in range(size - 1, -1, -1):
                prefetch(cells, block[i + 64] * stride)
                lefts += lefts + u(goes_left[wide(cells[block[i] * stride])])
        middle, moved = move(rows, first, size, lefts, middle, moved)
    for i in range(moved):
        rows.order[middle + i] = rows.aside[i]
    return middle


@helper
def _mark_codes(rows: Rows, shape: Shape, split: Split) -> None:
    column, goes_left = shape.columns[split.column], rows.goes_left
    slots, cut = shape.slot_of + column.first_code, (column.first_slot + split.cut) * shape.lanes
    for code in range(column.codes):
        goes_left[code] = slots[code] < cut
    goes_left[0] = split.missing_left
    if column.is_category:
        goes_left[column.codes - 1] = split.unseen_left


@helper
def divide(rows: Rows, shape: Shape) -> None:
    """Take the splits that the tree has gained since the last call."""
    for number in range(rows.n_divided, shape.n_splits):
        split, left, right = (
            shape.splits[number],
            rows.spans[2 * number + 1],
            rows.spans[2 * number + 2],
        )
        parent, place = rows.spans[split.node], shape.columns[split.column].place
        _mark_codes(rows, shape, split)
        left.start, right.end = parent.start, parent.end
        left.end = right.start = _divided(rows, place, parent.start, parent.end)
        left.spare_start, right.spare_end = parent.spare_start, parent.spare_end
        left.spare_end = right.spare_start = _divided(
            rows, place, left.spare_start, right.spare_end
        )
        parent.is_split, left.is_split, right.is_split = True, False, False
    rows.n_divided = shape.n_splits
