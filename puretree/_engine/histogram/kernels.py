"""The stages of growing one tree, in one kernel that runs any stretch of them."""

from numba import types

from puretree._engine.histogram import counting, dividing, drawing, finishing, searching, viewing
from puretree._engine.histogram.state import ADDRESS, NUMBERS, rows_at, search_at, shape_at
from puretree._engine.jit import kernel
from puretree._engine.structs import first_of
from puretree.values import Array

DRAW, BEGIN, GROW, SPARE, ADD = range(5)


@kernel(ADDRESS, ADDRESS, ADDRESS, types.int64, types.int64, NUMBERS)
def work(of_rows: int, of_search: int, of_shape: int, first: int, last: int, sums: Array) -> None:
    """Run the stages from ``first`` to ``last``, for a shard's rows, or the search, or both.

    The rows write ``sums`` and the search reads them. So where there is only one shard, a whole
    tree takes one call. An address of 0 stands for the side that is absent.
    """
    rows, search, shape = rows_at(of_rows), search_at(of_search), shape_at(of_shape)
    message = first_of(sums)
    if first == DRAW:
        drawing.draw(rows, shape)
        counting.sum_levels(rows, shape, message)
    if first <= BEGIN <= last:
        viewing.coarsen(shape, message, search.keys)
        searching.begin(search, shape)
    while last >= GROW:
        if of_rows:
            dividing.divide(rows, shape)
            counting.count(rows, shape, message)
        if not (of_search and shape.n_wanted):
            break
        searching.advance(search, shape, message)
        if not of_rows:
            break
    if first <= SPARE <= last:
        counting.sum_spare(rows, shape, message)
    if last == ADD:
        drawing.add(rows, shape)


KERNELS = (drawing.keep, work, finishing.settle, finishing.tabulate)
