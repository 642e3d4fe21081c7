"""A node's best split, from its histogram, by the rules of ``Steps.gain`` and ``best_split``.

A kept histogram is cumulative: a slot has the sum of its column's ranges up to its own. So each cut
can be scored apart from the others, four at a time. Only those near the top are then tried exactly.
"""

import math

from puretree._engine.histogram.state import (
    GRADIENT,
    HESSIAN,
    ROWS,
    WEIGHT,
    Node,
    Rules,
    Search,
    Shape,
)
from puretree._engine.jit import as_bits, as_float, helper
from puretree._engine.quads import Quad, if_less, lane, load, repeat, store, with_lane
from puretree._engine.structs import Doubles, Longs

_NEAR = 1 - 2.0**-28  # a quick score is off by far less than this


@helper
def curvature(rules: Rules, sums: Doubles, k: int) -> float:
    return max(sums[HESSIAN + 2 * k], rules.min_hessian) + rules.l2[k]


@helper
def newton_step(rules: Rules, sums: Doubles, k: int) -> float:
    curved = curvature(rules, sums, k)
    step = -sums[GRADIENT + 2 * k] / curved if curved > 0 else 0.0
    return min(max(step, -rules.max_step), rules.max_step)


@helper
def removed(rules: Rules, sums: Doubles, outputs: int, per_weight: float) -> float:
    total = 0.0
    for k in range(outputs):
        gradient, curved = sums[GRADIENT + 2 * k], curvature(rules, sums, k)
        if curved > 0:
            total += rules.emphasis[k] * (gradient * per_weight) * (gradient / curved)
    return total


@helper
def _across(slots: Doubles, lanes: int, at: int) -> Quad:
    """One lane of four slots in a row."""
    first_two = with_lane(repeat(slots[at]), 1, slots[lanes + at])
    return with_lane(with_lane(first_two, 2, slots[2 * lanes + at]), 3, slots[3 * lanes + at])


@helper
def _greater(a: Quad, b: Quad) -> Quad:
    return if_less(a, b, b, a)


@helper
def _score(search: Search, shape: Shape, at: int, j: int, missing_left: int) -> float:
    """Note what the children of each cut of a column remove, and return the most."""
    rules, column, lanes = search.rules, shape.columns[j], shape.lanes
    slots = (
        search.histograms + (search.nodes[at].histogram * shape.slots + column.first_slot) * lanes
    )
    scores = search.scores + (missing_left * shape.slots + column.first_slot)
    total, dropped = search.sums + at * lanes, 1.0 - missing_left
    per_weight, zero, top = 1 / total[WEIGHT], repeat(0.0), repeat(0.0)
    fewest = repeat(rules.leaf_rows + dropped * slots[ROWS])
    most = repeat(total[ROWS] - rules.leaf_rows + dropped * slots[ROWS])
    start, end = 0, column.slots  # a small node has few cuts that leave enough rows on both sides
    while start < end and slots[(start + 3) * lanes + ROWS] < lane(fewest, 0):
        store(scores + start, zero)
        start += 4
    while start < end and slots[(end - 4) * lanes + ROWS] > lane(most, 0):
        end -= 4
        store(scores + end, zero)
    for k in range(shape.outputs):
        gradient, hessian, l2 = GRADIENT + 2 * k, HESSIAN + 2 * k, rules.l2[k]
        less_g, less_h = dropped * slots[gradient], dropped * slots[hessian]
        all_g, all_h = repeat(total[gradient] + less_g), repeat(total[hessian] + less_h)
        floor, scale = repeat(max(rules.min_hessian, 1e-150 * total[WEIGHT])), repeat(per_weight)
        emphasis, is_last = repeat(rules.emphasis[k]), k == shape.outputs - 1
        for first in range(start, end, 4):
            four = slots + first * lanes
            g, h = _across(four, lanes, gradient), _across(four, lanes, hessian)
            left, right = (g - repeat(less_g)) * scale, (all_g - g) * scale
            a = (_greater(h - repeat(less_h), floor) + repeat(l2)) * scale
            b = (_greater(all_h - h, floor) + repeat(l2)) * scale
            score = emphasis * (left * left * b + right * right * a) / (a * b)
            if k:
                score = score + load(scores + first)
            if is_last:
                rows = _across(four, lanes, ROWS)
                score = if_less(rows, fewest, zero, if_less(most, rows, zero, score))
                top = _greater(top, score)
            store(scores + first, score)
    return max(max(lane(top, 0), lane(top, 1)), max(lane(top, 2), lane(top, 3)))


@helper
def _try(search: Search, shape: Shape, at: int, j: int, last: int, missing_left: int) -> None:
    """Keep the cut after the range ``last``, if it is the best so far. Range 0 is missing."""
    rules, node, column, lanes = search.rules, search.nodes[at], shape.columns[j], shape.lanes
    slots = search.histograms + (node.histogram * shape.slots + column.first_slot) * lanes
    total, left, right = search.sums + at * lanes, search.left, search.right
    for i in range(lanes):
        left[i] = slots[last * lanes + i] - (0.0 if missing_left else slots[i])
        right[i] = total[i] - left[i]
    per_weight, left_hessian, right_hessian = 1 / total[WEIGHT], 0.0, 0.0
    for k in range(shape.outputs):
        left_hessian += left[HESSIAN + 2 * k]
        right_hessian += right[HESSIAN + 2 * k]
    by_children = removed(rules, left, shape.outputs, per_weight)
    by_children += removed(rules, right, shape.outputs, per_weight)
    gain = (by_children - node.removed) / 2
    if not gain > by_children * 2.0**-40 or min(left_hessian, right_hessian) < rules.min_hessian:
        return
    gain, unevenness = as_float(as_bits(gain) & -(2**20)), abs(total[WEIGHT] - 2 * left[WEIGHT])
    if gain < node.gain or (gain == node.gain and unevenness >= node.unevenness):
        return
    if min(left[ROWS], right[ROWS]) < rules.leaf_rows:
        return
    if rules.is_constrained:
        a, b = newton_step(rules, left, 0), newton_step(rules, right, 0)
        is_out_of_order = last > 0 and column.direction * (b - a) < 0
        if is_out_of_order or min(a, b) > node.high or max(a, b) < node.low:
            return
    above = last + 1  # the first range on the right that has rows
    while slots[above * lanes + ROWS] == slots[last * lanes + ROWS]:
        above += 1
    node.gain, node.unevenness, node.column = gain, unevenness, j
    node.cut = (last + above + 1) // 2 if last else 1
    node.missing_left = missing_left == 1 if slots[ROWS] else left[WEIGHT] > right[WEIGHT]
    for i in range(lanes):
        search.best_left[at * lanes + i] = left[i]


@helper
def _bar(node: Node) -> float:
    """The quick score that a cut needs to be worth trying."""
    return (node.removed + 2 * node.gain) * _NEAR


@helper
def choose(search: Search, shape: Shape, at: int, columns: Longs, count: int) -> None:
    """Give a node the best split of these columns, if one has a gain."""
    node, lanes, top = search.nodes[at], shape.lanes, 0.0
    histogram = search.histograms + node.histogram * shape.slots * lanes
    for i in range(count):
        has_missing = histogram[shape.columns[columns[i]].first_slot * lanes + ROWS] > 0
        search.tops[i] = 0.0
        for missing_left in range(1 + has_missing):
            search.tops[i] = max(
                search.tops[i], _score(search, shape, at, columns[i], missing_left)
            )
        top = max(top, search.tops[i])
    # The top cut nearly always stands. If a rule forbids it, all the cuts are gone through again.
    for least in (top * _NEAR * _NEAR, 0.0):
        node.gain, node.unevenness, node.column = 0.0, math.inf, -1
        for i in range(count):
            if search.tops[i] < max(least, _bar(node)):
                continue
            column, rows_before = shape.columns[columns[i]], 0.0
            slots, scores = histogram + column.first_slot * lanes, search.scores + column.first_slot
            bar = max(least, _bar(node))
            for last in range(column.slots):
                rows = slots[last * lanes + ROWS]
                for missing_left in range(2 if slots[ROWS] else 1):
                    if not scores[missing_left * shape.slots + last] < bar and rows > rows_before:
                        _try(search, shape, at, columns[i], last, missing_left)
                        bar = max(least, _bar(node))
                rows_before = rows
        if _bar(node) >= least:
            return
