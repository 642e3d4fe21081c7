"""A node's sums, with the arithmetic of ``splitting/sums.py`` step for step."""

import numpy as np

from puretree._engine.exact.requests import copy, run
from puretree._engine.exact.state import (
    CENTRE,
    FIRST,
    LABEL,
    LEFT,
    PRECISE,
    ROWS,
    TOTAL,
    WEIGHT,
    Job,
    Node,
    Shape,
)
from puretree._engine.jit import prefetch
from puretree._engine.quads import (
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
from puretree._engine.routines import inlined, routine
from puretree._engine.structs import Doubles

MOST_REPEATS = 2**22


@inlined
def sums_of(job: Job, node: Node, which: int) -> Doubles:
    """The precise ones are its weight, in its lane, and the means or sums that give its value."""
    return job.nodes.sums + (4 * node.slot + which) * job.shape.room


@inlined
def may_split(job: Job, node: Node) -> bool:
    big_enough = node.end - node.start >= job.limits.split_rows
    return big_enough & (node.depth < job.limits.depth) & (not node.pure)


@inlined
def add(sums: Doubles, term: Quad) -> None:
    store(sums, load(sums) + term)


@inlined
def clear(sums: Doubles, lanes: int) -> None:
    for first in range(0, lanes, 4):
        store(sums + first, repeat(0.0))


@inlined
def add_labelled(sums: Doubles, term: Doubles) -> None:
    sums[ROWS] += 1.0
    sums[WEIGHT] += term[WEIGHT]
    sums[FIRST + int(term[LABEL])] += term[WEIGHT]


@routine
def add_up(shape: Shape, terms: Doubles, count: int, total: Doubles) -> None:
    if shape.has_labels:
        clear(total, shape.lanes)
        for i in range(count):
            add_labelled(total, terms + 4 * i)
        return
    for first in range(0, shape.lanes, 4):
        sums = repeat(0.0)
        for i in range(count):
            sums = sums + load(terms + i * shape.stride + first)
        store(total + first, sums)


@routine
def fetch_counts(job: Job, node: Node) -> None:
    """The terms of rows whose weights are whole counts of classes, and so need no rounding."""
    rows = job.rows.order
    inputs = job.table.inputs
    terms = job.rows.terms
    stride = job.shape.stride
    has_labels = job.shape.has_labels
    for i in range(node.start, node.end):
        prefetch(inputs, rows[i + 12] * stride)
        row = inputs + rows[i] * stride
        term = terms + i * stride
        weight = repeat(row[0])
        times = with_lane(weight, LABEL, 1.0) if has_labels else weight
        store(term, with_lane(load(row) * times, ROWS, 1.0))
        for first in range(4, stride, 4):
            store(term + first, load(row + first) * weight)


@inlined
def _larger(a: Quad, b: Quad) -> Quad:
    return if_less(b, a, a, b)


@inlined
def _fetch_inputs(job: Job, node: Node, stride: int) -> float:
    """Put the inputs where their terms will be, find their extremes, and return their weight."""
    rows = job.rows.order
    weight = 0.0
    for first in range(stride - 4, -1, -4):  # the weight's lane comes last
        inputs = job.table.inputs + first
        terms = job.rows.terms + first
        low = repeat(np.inf)
        high = repeat(-np.inf)
        total = repeat(0.0)
        for i in range(node.start, node.end):
            prefetch(inputs, rows[i + 12] * stride)
            x = load(inputs + rows[i] * stride)
            store(terms + i * stride, x)
            low = if_less(x, low, x, low)
            high = _larger(x, high)
            total = total + x
        store(job.grid.low + first, low)
        store(job.grid.high + first, high)
        weight = lane(total, 0)
    return weight


@routine
def are_repeats(job: Job, node: Node) -> bool:
    rows = job.rows.order
    inputs = job.table.inputs
    stride = job.shape.stride
    total = 0.0
    for i in range(node.start, node.end):
        weight = inputs[rows[i] * stride]
        total += weight
        if weight != np.rint(weight):
            return False
    return total <= MOST_REPEATS or total == node.end - node.start


@inlined
def _add_precisely(
    job: Job, node: Node, stride: int, repeats: bool, step: float, finer: float
) -> None:
    precise = sums_of(job, node, PRECISE)
    inputs = job.rows.terms
    per_step = repeat(1 / step)
    weight = repeat(1.0)
    for first in range(0, stride, 4):
        low = load(job.grid.low + first)
        high = load(job.grid.high + first)
        scale = power_of_two(_larger(repeat(0.0) - low, high))
        per_scale = repeat(1.0) / scale
        coarse_sum = repeat(0.0)
        fine_sum = repeat(0.0)
        for i in range(node.start, node.end):
            row = inputs + i * stride
            times = repeat(row[0])
            unit = per_step
            if not repeats:
                times, unit = repeat(1.0), times * per_step
            steps = load(row + first) * per_scale * unit
            coarse = rint(steps)
            coarse_sum = coarse_sum + coarse * times
            fine_sum = fine_sum + rint((steps - coarse) * repeat(finer)) * times
        total = (coarse_sum + fine_sum * repeat(1 / finer)) * (repeat(step) * scale)
        if not first:
            weight = repeat(lane(total, WEIGHT))
        if job.shape.n_means:
            mean = _larger(total / weight, low)
            total = if_less(mean, high, mean, high)
        store(precise + first, total)
    precise[WEIGHT] = lane(weight, 0)


@routine
def _add_labels_precisely(job: Job, node: Node, repeats: bool, step: float, finer: float) -> None:
    precise = sums_of(job, node, PRECISE)
    shape = job.shape
    coarse_sums = precise + FIRST
    fine_sums = job.spare
    for k in range(shape.width):
        coarse_sums[k] = fine_sums[k] = 0.0
    for i in range(node.start, node.end):
        weight = job.rows.terms[4 * i]
        label = int(job.rows.terms[4 * i + LABEL])
        times, steps = (weight, 1 / step) if repeats else (1.0, weight / step)
        coarse_sums[label] += np.rint(steps) * times
        fine_sums[label] += np.rint((steps - np.rint(steps)) * finer) * times
    for k in range(shape.width):
        total = (coarse_sums[k] + fine_sums[k] / finer) * step
        coarse_sums[k] = min(total / precise[WEIGHT], 1.0) if shape.n_means else total


@inlined
def _choose_grid(job: Job, lanes: int, repeats: bool, step: float) -> None:
    grid = job.grid
    half = repeat(0.5)
    grid.repeats = repeats
    grid.step = step
    for first in range(0, lanes, 4):
        low = load(grid.low + first)
        high = load(grid.high + first)
        centre = low * half + high * half if job.criterion.centred else repeat(0.0)
        if not first:
            centre = with_lane(with_lane(centre, ROWS, 0.0), WEIGHT, 0.0)
        store(grid.centre + first, centre)
        store(grid.scale + first, power_of_two(_larger(centre - low, high - centre)))


@inlined
def _round(job: Job, node: Node, lanes: int, stride: int) -> None:
    """Turn the node's inputs into terms, and add them up."""
    grid = job.grid
    shape = job.shape
    terms = job.rows.terms
    total = sums_of(job, node, TOTAL)
    per_step = repeat(1 / grid.step)
    one = repeat(1.0)
    repeats = grid.repeats
    for first in range(min(lanes, stride) - 4, -1, -4):  # the weight is written over last
        centre = load(grid.centre + first)
        scale = load(grid.scale + first)
        per_scale = one / scale
        unit = repeat(grid.step) * scale
        sums = repeat(0.0)
        for i in range(node.start, node.end):
            row = terms + i * stride
            times = repeat(row[0])
            steps = per_step
            x = load(row + first)
            if not repeats:
                times, steps = one, _larger(rint(times * per_step), one)
            term = rint((x - centre) * per_scale * steps) * times * unit
            if not first:
                term = with_lane(term, ROWS, 1.0)
            if stride < lanes:
                term = with_lane(term, LABEL, lane(x, LABEL))
            store(row + first, term)
            sums = sums + term
        store(total + first, sums)
    if stride < lanes:
        add_up(shape, terms + 4 * node.start, node.end - node.start, total)
    copy(grid.centre, sums_of(job, node, CENTRE), lanes)


@inlined
def _large_gain(job: Job, node: Node, lanes: int) -> float:
    if job.criterion.sums_classes:
        return job.criterion.large_gain_of_classes
    if node.depth and not job.criterion.rescale:
        return job.nodes.each[0].large_gain
    grid = job.grid
    total = sums_of(job, node, TOTAL)
    left = job.spare
    both = job.spare + job.shape.room
    answer = job.spare + 2 * job.shape.room
    for first in range(0, lanes, 4):
        sums = load(total + first)
        centre = load(grid.centre + first)
        weight = repeat(total[WEIGHT])
        to_least = sums + weight * (load(grid.low + first) - centre)
        store(left + first, to_least)
        store(both + first, to_least + (sums + weight * (load(grid.high + first) - centre)))
    size = abs(run(job, job.criterion.gain, left, both, 1, answer))
    return size if size < np.inf else 0.0


@inlined
def _value_from_total(job: Job, node: Node) -> None:
    total = sums_of(job, node, TOTAL)
    precise = sums_of(job, node, PRECISE)
    divisor = repeat(total[WEIGHT] if job.shape.n_means else 1.0)
    for first in range(0, job.shape.lanes, 4):
        store(precise + first, load(total + first) / divisor)
    precise[WEIGHT] = total[WEIGHT]


@inlined
def _summarise_counts(job: Job, node: Node) -> None:
    total = sums_of(job, node, TOTAL)
    most = 0.0
    for k in range(FIRST, FIRST + job.shape.width):
        most = max(most, total[k])
    node.pure = most == total[WEIGHT]
    node.large_gain = job.criterion.large_gain_of_classes
    clear(sums_of(job, node, CENTRE), job.shape.lanes)
    _value_from_total(job, node)


@inlined
def _summarise_rows(job: Job, node: Node, lanes: int, stride: int) -> None:
    grid = job.grid
    shape = job.shape
    size = node.end - node.start
    rescale = job.criterion.rescale
    weight = _fetch_inputs(job, node, stride)
    pure = True
    for k in range(FIRST, FIRST + (1 if shape.has_labels else shape.width)):
        pure &= grid.low[k] == grid.high[k]
    node.pure, repeats = pure, bool(grid.all_repeats or are_repeats(job, node))
    most_weight, count = (weight, weight) if repeats else (grid.high[0] * size, float(size))
    powers = power_of_two(with_lane(repeat(most_weight), 1, count))
    step = lane(powers, 0) * 2.0**-52
    finer = 2.0**52 / lane(powers, 1)
    _add_precisely(job, node, stride, repeats, step, finer)
    if shape.has_labels:
        _add_labels_precisely(job, node, repeats, step, finer)
    if rescale and not may_split(job, node):
        return
    if rescale or not node.depth:
        _choose_grid(job, min(lanes, stride), repeats, step)
    _round(job, node, lanes, stride)
    node.large_gain = _large_gain(job, node, lanes)
    if not rescale:
        if not shape.n_means:
            _value_from_total(job, node)
        sums_of(job, node, PRECISE)[WEIGHT] = sums_of(job, node, TOTAL)[WEIGHT]


@routine
def summarise(job: Job, node: Node) -> None:
    """Find the node's sums and its value. A total of whole counts of classes is known already."""
    shape = job.shape
    precise = sums_of(job, node, PRECISE)
    is_own_mean = job.criterion.rescale and shape.n_means and not shape.has_labels
    if job.grid.counts_classes:
        _summarise_counts(job, node)
    elif node.end - node.start == 1 and is_own_mean:
        row = job.table.inputs + job.rows.order[node.start] * shape.stride
        copy(row, precise, shape.stride)  # half of a full regression tree's nodes need no sum
        node.pure = True
        precise[WEIGHT] = row[0]
    elif shape.room == 4:
        _summarise_rows(job, node, 4, 4)
    else:
        _summarise_rows(job, node, shape.lanes, shape.stride)


@inlined
def hand_down_counts(job: Job, node: Node, left: Node, right: Node) -> None:
    for first in range(0, job.shape.lanes, 4):
        sums = load(sums_of(job, node, LEFT) + first)
        store(sums_of(job, left, TOTAL) + first, sums)
        store(sums_of(job, right, TOTAL) + first, load(sums_of(job, node, TOTAL) + first) - sums)
