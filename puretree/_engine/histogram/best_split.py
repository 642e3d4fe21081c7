"""A node's best split, from its histogram, by the rules of ``NewtonRule.gain`` and ``best_split``.

A histogram in the pool is cumulative: a slot has the sum of its column's bins up to its own, which
is the left child of the cut after it. So cuts can be scored apart from one another.

The search has two passes. The first gives every cut a *quick score*, four at a time with a single
division. The second works out the exact gain of the shortlist of cuts near the top score, and
applies the rules on ties and constraints.
"""

import math

from puretree._engine.histogram.state import (
    GRADIENT,
    HESSIAN,
    MISSING_ONLY,
    NO_COLUMN,
    QUAD,
    ROWS,
    WEIGHT,
    SearchNode,
    SplitRules,
    SplitSearch,
)
from puretree._engine.jit import as_bits, as_float, helper
from puretree._engine.quads import Quad, if_less, lane, load, repeat, store, with_lane
from puretree._engine.routines import routine
from puretree._engine.structs import Doubles, Longs

_NEAR = 1 - 2.0**-28  # a quick score is off by far less than this share
_LEAST_CURVATURE = 1e-150  # for each unit of weight; the product of two is not yet zero


@helper
def _curvature(rules: SplitRules, sums: Doubles, k: int) -> float:
    """``H + l2`` of output ``k``."""
    return max(sums[HESSIAN + 2 * k], rules.min_hessian) + rules.l2[k]


@helper
def newton_step(rules: SplitRules, sums: Doubles, k: int) -> float:
    """``-G / (H + l2)`` of output ``k``, cut to ``max_step``."""
    curvature = _curvature(rules, sums, k)
    step = -sums[GRADIENT + 2 * k] / curvature if curvature > 0 else 0.0
    return min(max(step, -rules.max_step), rules.max_step)


@helper
def _structure_score(rules: SplitRules, sums: Doubles, outputs: int, per_weight: float) -> float:
    """``G**2 / (H + l2)`` summed over the outputs, as in ``NewtonRule.gain``."""
    total = 0.0
    for k in range(outputs):
        gradient = sums[GRADIENT + 2 * k]
        curvature = _curvature(rules, sums, k)
        if curvature > 0:
            total += rules.output_weights[k] * (gradient * per_weight) * (gradient / curvature)
    return total


@helper
def _slots_of(search: SplitSearch, node: SearchNode, j: int) -> Doubles:
    """Where column ``j`` starts in a node's histogram."""
    layout = search.layout
    slot = node.histogram * layout.n_slots + layout.columns[j].first_slot
    return search.histograms + slot * layout.lanes


@helper
def _quick_scores_of(search: SplitSearch, j: int, missing_left: int) -> Doubles:
    layout = search.layout
    return search.quick_scores + (missing_left * layout.n_slots + layout.columns[j].first_slot)


@helper
def _lane_of_four(slots: Doubles, lanes: int, which: int) -> Quad:
    """One lane of four slots in a row."""
    quad = repeat(slots[which])
    quad = with_lane(quad, 1, slots[lanes + which])
    quad = with_lane(quad, 2, slots[2 * lanes + which])
    return with_lane(quad, 3, slots[3 * lanes + which])


@helper
def _greater(a: Quad, b: Quad) -> Quad:
    return if_less(a, b, b, a)


@helper
def _score_quickly(search: SplitSearch, at: int, j: int, missing_left: int) -> float:
    """Note the children's total structure score for each cut of a column, and return the best.

    A cut that leaves too few rows on a side scores zero.
    """
    rules = search.rules
    lanes = search.layout.lanes
    outputs = search.layout.outputs
    slots = _slots_of(search, search.nodes[at], j)
    scores = _quick_scores_of(search, j, missing_left)
    total = search.sums + at * lanes
    zero = repeat(0.0)

    # Each cumulative sum includes the missing values. To send them right, they are taken off.
    missing = slots
    share_taken_off = 0.0 if missing_left else 1.0
    fewest_rows = rules.min_leaf_rows + share_taken_off * missing[ROWS]
    most_rows = total[ROWS] - rules.min_leaf_rows + share_taken_off * missing[ROWS]

    # A small node has few cuts that leave enough rows on both sides, so the ends are skipped.
    start = 0
    end = search.layout.columns[j].n_slots
    while start < end and slots[(start + QUAD - 1) * lanes + ROWS] < fewest_rows:
        store(scores + start, zero)
        start += QUAD
    while start < end and slots[(end - QUAD) * lanes + ROWS] > most_rows:
        end -= QUAD
        store(scores + end, zero)

    per_weight = repeat(1 / total[WEIGHT])
    min_hessian = repeat(max(rules.min_hessian, _LEAST_CURVATURE * total[WEIGHT]))
    top = zero
    for k in range(outputs):
        gradient = GRADIENT + 2 * k
        hessian = HESSIAN + 2 * k
        g_taken_off = repeat(share_taken_off * missing[gradient])
        h_taken_off = repeat(share_taken_off * missing[hessian])
        g_end = repeat(total[gradient]) + g_taken_off
        h_end = repeat(total[hessian]) + h_taken_off
        l2 = repeat(rules.l2[k])
        output_weight = repeat(rules.output_weights[k])
        for first in range(start, end, QUAD):
            four_slots = slots + first * lanes
            g = _lane_of_four(four_slots, lanes, gradient)
            h = _lane_of_four(four_slots, lanes, hessian)
            g_left = (g - g_taken_off) * per_weight
            g_right = (g_end - g) * per_weight
            h_left = (_greater(h - h_taken_off, min_hessian) + l2) * per_weight
            h_right = (_greater(h_end - h, min_hessian) + l2) * per_weight
            # g_left**2 / h_left + g_right**2 / h_right, over their common denominator
            numerator = g_left * g_left * h_right + g_right * g_right * h_left
            score = output_weight * numerator / (h_left * h_right)
            if k > 0:
                score = score + load(scores + first)
            if k == outputs - 1:
                rows = _lane_of_four(four_slots, lanes, ROWS)
                score = if_less(rows, repeat(fewest_rows), zero, score)
                score = if_less(repeat(most_rows), rows, zero, score)
                top = _greater(top, score)
            store(scores + first, score)
    return max(max(lane(top, 0), lane(top, 1)), max(lane(top, 2), lane(top, 3)))


@helper
def _exact_gain(search: SplitSearch, node: SearchNode, weight: float) -> float:
    """``NewtonRule.gain`` of the children in ``search.left`` and ``search.right``."""
    rules = search.rules
    outputs = search.layout.outputs
    left_hessian = 0.0
    right_hessian = 0.0
    for k in range(outputs):
        left_hessian += search.left[HESSIAN + 2 * k]
        right_hessian += search.right[HESSIAN + 2 * k]
    if min(left_hessian, right_hessian) < rules.min_hessian:
        return -math.inf
    of_children = _structure_score(rules, search.left, outputs, 1 / weight)
    of_children += _structure_score(rules, search.right, outputs, 1 / weight)
    gain = (of_children - node.score) / 2
    if not gain > of_children * rules.gain_noise:
        return -math.inf
    truncated: float = as_float(as_bits(gain) & rules.gain_mask)
    return truncated


@helper
def _breaks_constraints(search: SplitSearch, node: SearchNode, direction: int) -> bool:
    """Whether the children's steps go against the direction, or both lie beyond one bound."""
    left = newton_step(search.rules, search.left, 0)
    right = newton_step(search.rules, search.right, 0)
    if direction * (right - left) < 0:
        return True
    return min(left, right) > node.high or max(left, right) < node.low


@routine
def _consider(search: SplitSearch, at: int, j: int, last_left: int, missing_left: int) -> None:
    """Keep the cut after the coarse bin ``last_left``, if it is allowed and the best so far."""
    node = search.nodes[at]
    lanes = search.layout.lanes
    slots = _slots_of(search, node, j)
    missing = slots
    total = search.sums + at * lanes
    left = search.left
    right = search.right
    for i in range(lanes):
        left[i] = slots[last_left * lanes + i] - (0.0 if missing_left else missing[i])
        right[i] = total[i] - left[i]

    gain = _exact_gain(search, node, total[WEIGHT])
    imbalance = abs(total[WEIGHT] - 2 * left[WEIGHT])
    if gain < node.gain or (gain == node.gain and imbalance >= node.imbalance):
        return
    if min(left[ROWS], right[ROWS]) < search.rules.min_leaf_rows:
        return
    is_missing_only = last_left == 0
    direction = 0 if is_missing_only else search.layout.columns[j].direction
    if search.rules.is_constrained and _breaks_constraints(search, node, direction):
        return

    # Where bins between the children are empty, the cut goes through the middle of them.
    first_right = last_left + 1
    while slots[first_right * lanes + ROWS] == slots[last_left * lanes + ROWS]:
        first_right += 1
    node.cut = MISSING_ONLY if is_missing_only else (last_left + first_right + 1) // 2
    if missing[ROWS] > 0:
        node.missing_left = missing_left == 1
    else:
        node.missing_left = left[WEIGHT] > right[WEIGHT]
    node.column = j
    node.gain = gain
    node.imbalance = imbalance
    for i in range(lanes):
        search.best_left[at * lanes + i] = left[i]


@helper
def _score_to_match(node: SearchNode) -> float:
    """The quick score below which a cut can't be as good as the node's best so far."""
    return (node.score + 2 * node.gain) * _NEAR


@helper
def _sides_for_missing(slots: Doubles) -> int:
    """Missing values are tried on the right and then on the left, if the node has any."""
    return 2 if slots[ROWS] > 0 else 1


@routine
def _consider_shortlist(
    search: SplitSearch, at: int, columns: Longs, count: int, least_score: float
) -> None:
    """Consider in turn each cut whose quick score reaches ``least_score``."""
    node = search.nodes[at]
    lanes = search.layout.lanes
    node.column = NO_COLUMN
    node.gain = 0.0
    node.imbalance = math.inf
    needed = max(least_score, _score_to_match(node))
    for i in range(count):
        if search.column_tops[i] < needed:
            continue
        j = columns[i]
        slots = _slots_of(search, node, j)
        sides = _sides_for_missing(slots)
        rows_before = 0.0
        for last_left in range(search.layout.columns[j].n_slots):
            rows = slots[last_left * lanes + ROWS]
            for missing_left in range(sides):
                falls_short = _quick_scores_of(search, j, missing_left)[last_left] < needed
                if not falls_short and rows > rows_before:  # an empty bin repeats the last cut
                    _consider(search, at, j, last_left, missing_left)
                    needed = max(least_score, _score_to_match(node))
            rows_before = rows


@routine
def find_best_split(search: SplitSearch, at: int, columns: Longs, count: int) -> None:
    """Give node ``at`` the best split of these columns, or ``NO_COLUMN`` if none has a gain."""
    node = search.nodes[at]
    total = search.sums + at * search.layout.lanes
    node.score = _structure_score(search.rules, total, search.layout.outputs, 1 / total[WEIGHT])

    top = 0.0
    for i in range(count):
        column_top = 0.0
        for missing_left in range(_sides_for_missing(_slots_of(search, node, columns[i]))):
            column_top = max(column_top, _score_quickly(search, at, columns[i], missing_left))
        search.column_tops[i] = column_top
        top = max(top, column_top)

    near_the_top = top * _NEAR * _NEAR
    _consider_shortlist(search, at, columns, count, near_the_top)
    if _score_to_match(node) < near_the_top:  # which is rare: a rule forbade the top cuts
        _consider_shortlist(search, at, columns, count, 0.0)
