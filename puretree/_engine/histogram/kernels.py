"""The steps that Python calls. Each takes the addresses of the records that it works on."""

from numba import types

from puretree._engine.histogram import (
    coarsening,
    gradients,
    growth_order,
    histograms,
    leaf_values,
    lookahead,
    partitioning,
    storing,
)
from puretree._engine.histogram.state import GrownTrees, PartialTree, ShardRows, SplitSearch
from puretree._engine.jit import kernel
from puretree._engine.routines import routine, routines_in
from puretree._engine.sketching.kernels import KERNELS as SKETCHING_KERNELS
from puretree._engine.structs import Doubles, at_address, first_of
from puretree.values import Array

_ADDRESS = types.int64
# This type accepts any array. Kernels do write to the sums and to ``largest``, through a pointer.
_DOUBLES = types.Array(types.float64, 1, "C", readonly=True)
_rows_at = at_address(ShardRows)
_tree_at = at_address(PartialTree)
_search_at = at_address(SplitSearch)
_grown_at = at_address(GrownTrees)


# The steps of a builder.


@kernel(_ADDRESS, types.int64, _DOUBLES, _DOUBLES, _DOUBLES)
def store_derivatives(rows_at: int, start: int, g: Array, h: Array, largest: Array) -> bool:
    rows = _rows_at(rows_at)
    size = len(g) // rows.layout.outputs
    return gradients.store_derivatives(
        rows, start, size, first_of(g), first_of(h), first_of(largest)
    )


@routine
def _sum_root(rows: ShardRows, tree: PartialTree, sums: Doubles) -> None:
    gradients.round_to_grid(rows, tree)
    partitioning.put_in_bag_first(rows)
    histograms.build_histograms(rows, tree, sums)
    histograms.sum_levels(rows, tree, sums + rows.layout.n_slots * rows.layout.lanes)


@kernel(_ADDRESS, _ADDRESS, _DOUBLES)
def sum_root(rows_at: int, tree_at: int, sums: Array) -> None:
    _sum_root(_rows_at(rows_at), _tree_at(tree_at), first_of(sums))


@kernel(_ADDRESS, _ADDRESS, _DOUBLES)
def build_histograms(rows_at: int, tree_at: int, sums: Array) -> None:
    partitioning.partition_rows(_rows_at(rows_at), _tree_at(tree_at))
    histograms.build_histograms(_rows_at(rows_at), _tree_at(tree_at), first_of(sums))


@kernel(_ADDRESS, _ADDRESS, _DOUBLES)
def sum_out_of_bag(rows_at: int, tree_at: int, sums: Array) -> None:
    lookahead.renumber_spans(_rows_at(rows_at), _tree_at(tree_at))
    partitioning.partition_rows(_rows_at(rows_at), _tree_at(tree_at))
    histograms.sum_out_of_bag(_rows_at(rows_at), _tree_at(tree_at), first_of(sums))


@kernel(_ADDRESS, _ADDRESS, types.int64[::1])
def label_leaves(rows_at: int, tree_at: int, leaf_of_row: Array) -> None:
    partitioning.label_leaves(_rows_at(rows_at), _tree_at(tree_at), leaf_of_row)


@kernel(_ADDRESS, _ADDRESS)
def add_tree(rows_at: int, tree_at: int) -> None:
    rows = _rows_at(rows_at)
    tree = _tree_at(tree_at)
    partitioning.partition_rows(rows, tree)
    partitioning.add_to_scores(rows, tree)
    partitioning.reset(rows)


# The steps of the grower.


@kernel(_ADDRESS, _ADDRESS)
def open_root(search_at: int, tree_at: int) -> None:
    coarsening.coarsen(_search_at(search_at), _tree_at(tree_at))
    growth_order.open_root(_search_at(search_at), _tree_at(tree_at))


@kernel(_ADDRESS, _ADDRESS, _DOUBLES)
def advance(search_at: int, tree_at: int, sums: Array) -> None:
    growth_order.advance(_search_at(search_at), _tree_at(tree_at), first_of(sums))


@kernel(_ADDRESS, _ADDRESS, _DOUBLES, _DOUBLES, _DOUBLES)
def set_values(
    search_at: int, tree_at: int, out_of_bag: Array, searched_values: Array, root_value: Array
) -> None:
    """The last two arrays are empty unless the loss calls for them."""
    search = _search_at(search_at)
    tree = _tree_at(tree_at)
    leaf_values.include_out_of_bag(search, tree, first_of(out_of_bag))
    if len(searched_values):
        leaf_values.set_searched_values(search, tree, first_of(searched_values))
    else:
        leaf_values.set_newton_values(search, tree)
    if len(root_value):
        leaf_values.shift_root_to(search, tree, first_of(root_value))
    if search.rules.prior_weight > 0:
        leaf_values.shrink(search, tree)
    if search.rules.is_constrained:
        leaf_values.constrain(search, tree)


@kernel(_ADDRESS, _ADDRESS, _ADDRESS)
def append_tree(search_at: int, tree_at: int, grown_at: int) -> bool:
    """Returns whether there was room."""
    search = _search_at(search_at)
    tree = _tree_at(tree_at)
    grown = _grown_at(grown_at)
    if not storing.has_room(search, tree, grown):
        return False
    storing.append_tree(search, tree, grown)
    return True


# Both sides together.


@kernel(_ADDRESS, _ADDRESS, _ADDRESS, _DOUBLES)
def grow_on_one_shard(rows_at: int, search_at: int, tree_at: int, scratch: Array) -> None:
    """``EngineBooster``'s loop over a tree's nodes, which spares a call from Python for each.

    It leaves the out-of-bag sums in ``scratch``.
    """
    rows = _rows_at(rows_at)
    search = _search_at(search_at)
    tree = _tree_at(tree_at)
    sums = first_of(scratch)
    _sum_root(rows, tree, sums)
    while tree.n_open:
        growth_order.advance(search, tree, sums)
        partitioning.partition_rows(rows, tree)
        histograms.build_histograms(rows, tree, sums)
    histograms.sum_out_of_bag(rows, tree, sums)


KERNELS = (
    *routines_in("puretree._engine.histogram"),
    *SKETCHING_KERNELS,
    store_derivatives,
    sum_root,
    build_histograms,
    sum_out_of_bag,
    label_leaves,
    add_tree,
    open_root,
    advance,
    set_values,
    append_tree,
    grow_on_one_shard,
)
