"""The kernels that join the parts of the histogram grower, and the list of them all."""

from puretree._engine.histogram import counting, finishing, searching
from puretree._engine.histogram.state import ADDRESS, NUMBERS, WHOLE, rows_at, search_at, shape_at
from puretree._engine.histogram.viewing import view
from puretree._engine.jit import kernel
from puretree._engine.structs import first_of
from puretree.values import Array


@kernel(ADDRESS, ADDRESS, NUMBERS, WHOLE)
def begin(search_address: int, shape_address: int, level_sums: Array, seed: int) -> None:
    search, shape = search_at(search_address), shape_at(shape_address)
    view(shape, first_of(level_sums), search.keys, seed)
    searching.begin(search, shape, seed)


@kernel(ADDRESS, ADDRESS, ADDRESS, NUMBERS)
def work(rows_address: int, search_address: int, shape_address: int, histograms: Array) -> None:
    """Count with the rows, or search, if given one address. Given both, do so in turn to the end."""
    shape, counts = shape_at(shape_address), first_of(histograms)
    while True:
        if rows_address:
            counting.count(rows_at(rows_address), shape, counts)
        if search_address and shape.n_wanted:
            searching.advance(search_at(search_address), shape, counts)
        if not (rows_address and search_address and shape.n_wanted):
            return


KERNELS = (
    *(counting.keep, counting.draw, counting.sum_levels, counting.sum_spare, counting.add),
    *(counting.restart, begin, work, finishing.settle, finishing.tabulate),
)
