"""A node's sums, with the arithmetic of ``splitting/sums.py`` step for step."""

import numpy as np

from puretree._engine.criteria.machine import run
from puretree._engine.exact.quads import (
    Quad,
    if_less,
    lane,
    load,
    power_of_two,
    repeat,
    rint,
    store,
    with_lane,
)
from puretree._engine.exact.state import FIRST, LABEL, ROWS, WEIGHT, Job, Node
from puretree._engine.jit import helper, prefetch, wide
from puretree._engine.routines import routine
from puretree._engine.structs import Doubles

MOST_REPEATS = 2**22


@helper
def total_of(job: Job, node: Node) -> Doubles:
    return job.numbers + node.slot * 4 * job.room


@helper
def left_of(job: Job, node: Node) -> Doubles:
    return job.numbers + (node.slot * 4 + 1) * job.room


@helper
def centre_of(job: Job, node: Node) -> Doubles:
    return job.numbers + (node.slot * 4 + 2) * job.room


@helper
def precise_of(job: Job, node: Node) -> Doubles:
    """The node's weight, in its lane, and then the means or the sums that give its value."""
    return job.numbers + (node.slot * 4 + 3) * job.room


@helper
def may_split(job: Job, node: Node) -> bool:
    big_enough = node.end - node.start >= job.min_split_rows
    return big_enough and node.depth < job.max_depth and not node.pure


@helper
def _larger(a: Quad, b: Quad) -> Quad:
    return if_less(b, a, a, b)


@helper
def _find_extremes(job: Job, node: Node) -> float:
    """Fill ``job.low`` and ``job.high`` from the node's inputs, and return their weight."""
    rows, stride, weight = job.rows, job.stride, 0.0
    for first in range(stride - 4, -1, -4):  # the weight's lane comes last
        inputs = job.inputs + first
        low, high, total = repeat(np.inf), repeat(-np.inf), repeat(0.0)
        for i in range(node.start, node.end):
            prefetch(inputs, rows[i + 12] * stride)
            x = load(inputs + rows[i] * stride)
            low, high, total = if_less(x, low, x, low), _larger(x, high), total + x
        store(job.low + first, low)
        store(job.high + first, high)
        weight = lane(total, 0)
    return weight


@helper
def _are_repeats(job: Job, node: Node, weight: float) -> bool:
    if job.repeats or job.low[0] == job.high[0] == 1:
        return True
    if weight > MOST_REPEATS:
        return False
    for i in range(node.start, node.end):
        if job.weights[job.rows[i]] != np.rint(job.weights[job.rows[i]]):
            return False
    return True


@routine
def _add_precisely(job: Job, node: Node, repeats: bool, step: float, finer: float) -> None:
    precise, rows, inputs, stride = precise_of(job, node), job.rows, job.inputs, job.stride
    per_step, weight = repeat(1 / step), repeat(1.0)
    for first in range(0, stride, 4):
        low, high = load(job.low + first), load(job.high + first)
        scale = power_of_two(_larger(repeat(0.0) - low, high))
        per_scale, coarse_sum, fine_sum = repeat(1.0) / scale, repeat(0.0), repeat(0.0)
        for i in range(node.start, node.end):
            row = inputs + rows[i] * stride
            times, unit = repeat(row[0]), per_step
            if not repeats:
                times, unit = repeat(1.0), times * per_step
            steps = load(row + first) * per_scale * unit
            coarse = rint(steps)
            coarse_sum = coarse_sum + coarse * times
            fine_sum = fine_sum + rint((steps - coarse) * repeat(finer)) * times
        total = (coarse_sum + fine_sum * repeat(1 / finer)) * (repeat(step) * scale)
        if not first:
            weight = repeat(lane(total, WEIGHT))
        if job.n_means:
            mean = _larger(total / weight, low)
            total = if_less(mean, high, mean, high)
        store(precise + first, total)
    precise[WEIGHT] = lane(weight, 0)


@routine
def _add_labels_precisely(job: Job, node: Node, repeats: bool, step: float, finer: float) -> None:
    coarse_sums, fine_sums = precise_of(job, node) + FIRST, job.spare
    for k in range(job.width):
        coarse_sums[k] = fine_sums[k] = 0.0
    for i in range(node.start, node.end):
        weight, label = job.weights[job.rows[i]], job.labels[job.rows[i]]
        times, steps = (weight, 1 / step) if repeats else (1.0, weight / step)
        coarse_sums[label] += np.rint(steps) * times
        fine_sums[label] += np.rint((steps - np.rint(steps)) * finer) * times
    for k in range(job.width):
        total = (coarse_sums[k] + fine_sums[k] / finer) * step
        coarse_sums[k] = min(total / precise_of(job, node)[WEIGHT], 1.0) if job.n_means else total


@routine
def _round(job: Job, node: Node, repeats: bool, step: float, by_row: bool) -> None:
    """Write the node's terms, by position or for good by row, and add them up."""
    total, centre, rows, stride = total_of(job, node), centre_of(job, node), job.rows, job.stride
    inputs, terms = job.inputs, job.root_terms if by_row else job.terms
    per_step, one, half = repeat(1 / step), repeat(1.0), repeat(0.5)
    # The weight's lane comes last, since the terms may be written over the inputs.
    for first in range(min(job.lanes, stride) - 4, -1, -4):
        low, high = load(job.low + first), load(job.high + first)
        middle = low * half + high * half if job.centred else repeat(0.0)
        if not first:
            middle = with_lane(middle, WEIGHT, 0.0)
        scale = power_of_two(_larger(middle - low, high - middle))
        per_scale, unit, summed = one / scale, repeat(step) * scale, repeat(0.0)
        for i in range(node.start, node.end):
            row = wide(rows[i])
            times, steps = repeat(inputs[row * stride]), per_step
            if not repeats:
                times, steps = one, _larger(rint(times * per_step), one)
            x = load(inputs + row * stride + first)
            term = rint((x - middle) * per_scale * steps) * times * unit
            if not first:
                term = with_lane(term, ROWS, 1.0)
            store(terms + (row if by_row else i) * stride + first, term)
            summed = summed + term
        store(total + first, summed)
        store(centre + first, middle)
    if job.has_labels:
        for k in range(FIRST, job.lanes):
            total[k] = centre[k] = 0.0
        for i in range(node.start, node.end):
            term_at, label = terms + 4 * (rows[i] if by_row else i), job.labels[rows[i]]
            term_at[LABEL] = label
            total[FIRST + label] += term_at[WEIGHT]


@helper
def _large_gain(job: Job, node: Node) -> float:
    if job.sums_classes:
        return job.large_gain_of_classes
    total, centre = total_of(job, node), centre_of(job, node)
    for k in range(WEIGHT, FIRST + job.width):
        at = (k - WEIGHT) * job.pitch
        store(job.left + at, repeat(total[k] + total[WEIGHT] * (job.low[k] - centre[k])))
        store(job.right + at, repeat(total[k] + total[WEIGHT] * (job.high[k] - centre[k])))
    size = abs(run(job, job.gain, 1)[0])
    return size if size < np.inf else 0.0


@helper
def _is_pure(job: Job, node: Node) -> bool:
    """Whether the node's rows all have the same statistics. The first few mostly settle it."""
    rows = job.rows
    if job.sums_classes and job.rounded_once:
        total = total_of(job, node)
        return total[FIRST + job.labels[rows[node.start]]] == total[WEIGHT]
    for i in range(node.start + 1, node.end):
        if job.sums_classes and job.labels[rows[i]] != job.labels[rows[i - 1]]:
            return False
        one, other = job.inputs + rows[i] * job.stride, job.inputs + rows[i - 1] * job.stride
        for k in range(FIRST, FIRST if job.sums_classes else FIRST + job.width):
            if one[k] != other[k]:
                return False
    return True


@helper
def _value_from_total(job: Job, node: Node) -> None:
    total, precise = total_of(job, node), precise_of(job, node)
    divisor = total[WEIGHT] if job.n_means else 1.0
    for k in range(FIRST, FIRST + job.width):
        precise[k] = total[k] / divisor
    precise[WEIGHT] = total[WEIGHT]


@helper
def _value_of_one_row(job: Job, node: Node) -> None:
    """Half of a full regression tree's nodes have one row, whose mean needs no sum."""
    row, precise = job.inputs + job.rows[node.start] * job.stride, precise_of(job, node)
    for k in range(job.first_mean, job.first_mean + job.n_means):
        precise[k] = row[k]
    precise[WEIGHT] = row[0]


@routine
def summarise(job: Job, node: Node) -> None:
    """Find the node's sums and its value. If rows are rounded once, its total is already known."""
    size, is_root = node.end - node.start, node.depth == 0
    node.pure = _is_pure(job, node)
    is_precise = job.rescale or job.n_means > 0
    if job.rounded_once and (not is_precise or (job.sums_classes and job.repeats)):
        _value_from_total(job, node)
        return
    if size == 1 and job.rescale and job.n_means and not job.has_labels:
        _value_of_one_row(job, node)
        return
    weight = _find_extremes(job, node)
    repeats = _are_repeats(job, node, weight)
    most_weight, count = (weight, weight) if repeats else (job.high[0] * size, float(size))
    powers = power_of_two(with_lane(repeat(most_weight), 1, count))
    step, finer = lane(powers, 0) * 2.0**-52, 2.0**52 / lane(powers, 1)
    are_counts = job.sums_classes and repeats  # whole counts are exact on every grid
    if is_root:
        job.repeats, job.rounded_once = repeats, are_counts or not job.rescale
    if is_root or (may_split(job, node) and not job.rounded_once):
        _round(job, node, repeats, step, job.rounded_once)
        node.large_gain = _large_gain(job, node) if may_split(job, node) else 0.0
    if not is_precise or (is_root and are_counts):
        _value_from_total(job, node)
        return
    _add_precisely(job, node, repeats, step, finer)
    if job.has_labels:
        _add_labels_precisely(job, node, repeats, step, finer)
    if not job.rescale:
        precise_of(job, node)[WEIGHT] = total_of(job, node)[WEIGHT]


@routine
def fetch_terms(job: Job, node: Node) -> None:
    """Put the terms that were rounded once at the node's positions."""
    rows, stride = job.rows, job.stride
    for first in range(0, min(job.lanes, stride), 4):
        source, terms = job.root_terms + first, job.terms + first
        for i in range(node.start, node.end):
            prefetch(source, rows[i + 12] * stride)
            store(terms + i * stride, load(source + rows[i] * stride))
