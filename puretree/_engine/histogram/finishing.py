"""From a tree's splits to its values, and to the table of its nodes."""

from numba import types

from puretree._engine.histogram.scanning import newton_step
from puretree._engine.histogram.searching import hand_down_bounds
from puretree._engine.histogram.state import (
    ADDRESS,
    NUMBERS,
    ROWS,
    WEIGHT,
    Table,
    search_at,
    shape_at,
)
from puretree._engine.jit import kernel
from puretree._engine.structs import at_address, first_of
from puretree.values import Array

_LEAF, _THRESHOLD, _SUBSET, _IS_MISSING = range(4)  # as in records/table.py
_table_at = at_address(Table)


@kernel(ADDRESS, ADDRESS, NUMBERS, types.boolean, NUMBERS)
def settle(
    address: int, shape_address: int, spare: Array, leaves_are_set: bool, root: Array
) -> None:
    """Set ``shape.steps`` as ``fit_values`` does: from all the rows, shrunk, and constrained."""
    search, shape = search_at(address), shape_at(shape_address)
    rules, nodes, sums, values = search.rules, search.nodes, search.sums, shape.steps
    lanes, outputs, count = shape.lanes, shape.outputs, 2 * shape.n_splits + 1
    for at in range(count - 1, -1, -1):  # children come after their parents
        left, own = nodes[at].left, sums + at * lanes
        of_left, of_right = sums + left * lanes, sums + (left + 1) * lanes
        for i in range(lanes):
            own[i] = of_left[i] + of_right[i] if left else own[i] + first_of(spare)[at * lanes + i]
        for k in range(outputs):
            if not leaves_are_set:
                values[at * outputs + k] = newton_step(rules, own, k)
            elif left:
                a = values[left * outputs + k] * of_left[WEIGHT]
                b = values[(left + 1) * outputs + k] * of_right[WEIGHT]
                values[at * outputs + k] = (a + b) / own[WEIGHT]
    for k in range(len(root)):
        shift = first_of(root)[k] - values[k]
        for at in range(count):
            values[at * outputs + k] += shift
    for at in range(1, count if rules.pull else 0):
        parent = shape.splits[(at - 1) // 2].node
        share = rules.pull / (sums[at * lanes + WEIGHT] + rules.pull)
        for k in range(outputs):
            value, towards = values[at * outputs + k], values[parent * outputs + k]
            values[at * outputs + k] = value + (towards - value) * share
    for at in range(count if rules.is_constrained else 0):
        node, left = nodes[at], nodes[at].left
        if left:
            way = shape.columns[node.column].direction if node.cut > 1 else 0
            hand_down_bounds(
                node, nodes[left], nodes[left + 1], way, values[left], values[left + 1]
            )
        values[at] = min(max(values[at], node.low), node.high)


@kernel(ADDRESS, ADDRESS, ADDRESS)
def tabulate(address: int, shape_address: int, table_address: int) -> None:
    """Append the nodes in preorder, with the children swapped where an unseen level went left."""
    search, shape, table = search_at(address), shape_at(shape_address), _table_at(table_address)
    waiting, n_waiting, n_levels, outputs = search.frontier, 1, table.n_levels, shape.outputs
    waiting[0], first = 0, table.n_nodes
    for i in range(first, first + 2 * shape.n_splits + 1):
        n_waiting -= 1
        at = waiting[n_waiting]
        node, sums = search.nodes[at], search.sums + at * shape.lanes
        table.rows[i], table.weight[i] = int(min(sums[ROWS], 2.0**31 - 1)), sums[WEIGHT]
        for k in range(outputs):
            table.value[i * outputs + k] = shape.steps[at * outputs + k] + 0.0  # which is never -0
        table.kind[i], table.feature[i], table.missing_left[i] = _LEAF, 0, 0
        table.threshold[i] = table.gain[i] = 0.0
        if not node.left:
            continue
        column, swaps = shape.columns[node.column], shape.splits[node.left // 2].unseen_left != 0
        slots = shape.slot_of + column.first_code
        cut = (column.first_slot + node.cut) * shape.lanes
        if node.cut == 1:
            table.kind[i] = _IS_MISSING
        elif column.is_category:
            table.kind[i] = _SUBSET
            for level in range(column.codes - 2):
                table.subsets[n_levels] = i - first << 32 | level
                n_levels += (slots[level + 1] < cut) != swaps
        else:
            low, high = 1, column.codes - 1  # the first code that goes right is between these
            while low < high:
                middle = (low + high) // 2
                low, high = (middle + 1, high) if slots[middle] < cut else (low, middle)
            table.kind[i], table.threshold[i] = _THRESHOLD, table.edges[column.first_code + low]
        table.feature[i], table.gain[i] = node.column, node.gain
        table.missing_left[i] = (node.missing_left != 0) != swaps
        waiting[n_waiting], waiting[n_waiting + 1] = node.left + 1 - swaps, node.left + swaps
        n_waiting += 2
    table.n_nodes, table.n_levels = first + 2 * shape.n_splits + 1, n_levels
