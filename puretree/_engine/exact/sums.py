"""A node's sums and its value, with the arithmetic of ``splitting/sums.py`` step for step.

In general a node gathers its rows' inputs, adds them precisely for its value, chooses a grid, and
rounds the inputs to terms for the search. Whole counts of classes need none of that: they are exact
as they are, and a child's total is known from its parent's split.
"""

import numpy as np

from puretree._engine.exact.callbacks import copy, evaluate
from puretree._engine.exact.state import (
    CENTRE,
    FIRST_STAT,
    INPUT_WEIGHT,
    LABEL,
    LABELLED_STRIDE,
    LEFT,
    PRECISE,
    PREFETCH_AHEAD,
    ROWS,
    SUMS_PER_NODE,
    TOTAL,
    WEIGHT,
    ExactNode,
    GrowthJob,
    SumLayout,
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

MOST_REPEATS = 2**22  # equals MOST_REPEATS in splitting/sums.py
_GRID_STEPS = 2.0**52  # in the largest possible sum; equals the 2**52 of splitting/sums.py


@inlined
def sums_of(job: GrowthJob, node: ExactNode, which: int) -> Doubles:
    """The node's ``TOTAL``, ``LEFT``, ``CENTRE`` or ``PRECISE`` lanes."""
    return job.nodes.sums + (SUMS_PER_NODE * node.index + which) * job.layout.widest


@inlined
def may_split(job: GrowthJob, node: ExactNode) -> bool:
    big_enough = node.end - node.start >= job.limits.min_split_rows
    return big_enough & (node.depth < job.limits.max_depth) & (not node.pure)


@inlined
def add(sums: Doubles, term: Quad) -> None:
    store(sums, load(sums) + term)


@inlined
def clear(sums: Doubles, lanes: int) -> None:
    for quad in range(0, lanes, 4):
        store(sums + quad, repeat(0.0))


@inlined
def add_labelled(sums: Doubles, term: Doubles) -> None:
    """Add a row that holds the number of its class."""
    sums[ROWS] += 1.0
    sums[WEIGHT] += term[WEIGHT]
    sums[FIRST_STAT + int(term[LABEL])] += term[WEIGHT]


@routine
def add_up(layout: SumLayout, terms: Doubles, count: int, total: Doubles) -> None:
    """Set ``total`` to the sums of ``count`` consecutive rows' terms."""
    if layout.has_labels:
        clear(total, layout.lanes)
        for i in range(count):
            add_labelled(total, terms + LABELLED_STRIDE * i)
        return
    for quad in range(0, layout.lanes, 4):
        sums = repeat(0.0)
        for i in range(count):
            sums += load(terms + i * layout.stride + quad)
        store(total + quad, sums)


@routine
def gather_class_counts(job: GrowthJob, node: ExactNode) -> None:
    """Write the terms of rows whose weights are whole counts of classes, and need no rounding."""
    rows = job.rows.order
    inputs = job.table.inputs
    terms = job.rows.terms
    stride = job.layout.stride
    has_labels = job.layout.has_labels
    for i in range(node.start, node.end):
        prefetch(inputs, rows[i + PREFETCH_AHEAD] * stride)
        row = inputs + rows[i] * stride
        term = terms + i * stride
        weight = repeat(row[INPUT_WEIGHT])
        times = with_lane(weight, LABEL, 1.0) if has_labels else weight  # a label isn't weighted
        store(term, with_lane(load(row) * times, ROWS, 1.0))
        for quad in range(4, stride, 4):
            store(term + quad, load(row + quad) * weight)


@inlined
def _larger(a: Quad, b: Quad) -> Quad:
    return if_less(b, a, a, b)


@inlined
def _smaller(a: Quad, b: Quad) -> Quad:
    return if_less(a, b, a, b)


@inlined
def _gather_inputs(job: GrowthJob, node: ExactNode, stride: int) -> float:
    """Put the inputs where their terms will be, find their extremes, and return their weight."""
    rows = job.rows.order
    weight = 0.0
    for quad in range(stride - 4, -1, -4):  # backwards, to end on the quad that has the weight
        inputs = job.table.inputs + quad
        terms = job.rows.terms + quad
        low = repeat(np.inf)
        high = repeat(-np.inf)
        total = repeat(0.0)
        for i in range(node.start, node.end):
            prefetch(inputs, rows[i + PREFETCH_AHEAD] * stride)
            x = load(inputs + rows[i] * stride)
            store(terms + i * stride, x)
            low = _smaller(x, low)
            high = _larger(x, high)
            total += x
        store(job.grid.low + quad, low)
        store(job.grid.high + quad, high)
        weight = lane(total, INPUT_WEIGHT)
    return weight


@routine
def are_repeats(job: GrowthJob, node: ExactNode) -> bool:
    """Whether the weights of the node's rows can stand for repeated rows."""
    rows = job.rows.order
    inputs = job.table.inputs
    stride = job.layout.stride
    total = 0.0
    for i in range(node.start, node.end):
        weight = inputs[rows[i] * stride + INPUT_WEIGHT]
        total += weight
        if weight != np.rint(weight):
            return False
    return total <= MOST_REPEATS or total == node.end - node.start


@inlined
def _add_precisely(
    job: GrowthJob, node: ExactNode, stride: int, repeats: bool, step: float, finer: float
) -> None:
    """Fill the ``PRECISE`` lanes as ``precise_total`` or ``weight_and_mean`` does."""
    precise = sums_of(job, node, PRECISE)
    inputs = job.rows.terms
    per_step = repeat(1 / step)
    weight = repeat(1.0)
    for quad in range(0, stride, 4):
        low = load(job.grid.low + quad)
        high = load(job.grid.high + quad)
        scale = power_of_two(_larger(repeat(0.0) - low, high))
        per_scale = repeat(1.0) / scale

        coarse_sum = repeat(0.0)
        fine_sum = repeat(0.0)
        for i in range(node.start, node.end):
            row = inputs + i * stride
            if repeats:
                times = repeat(row[INPUT_WEIGHT])
                weight_steps = per_step
            else:
                times = repeat(1.0)
                weight_steps = repeat(row[INPUT_WEIGHT]) * per_step
            steps = load(row + quad) * per_scale * weight_steps
            coarse = rint(steps)
            coarse_sum += coarse * times
            fine_sum += rint((steps - coarse) * repeat(finer)) * times

        total = (coarse_sum + fine_sum * repeat(1 / finer)) * (repeat(step) * scale)
        if quad == 0:
            weight = repeat(lane(total, WEIGHT))
        if job.layout.n_means:
            total = _smaller(_larger(total / weight, low), high)
        store(precise + quad, total)
    precise[WEIGHT] = lane(weight, 0)


@routine
def _add_labels_precisely(
    job: GrowthJob, node: ExactNode, repeats: bool, step: float, finer: float
) -> None:
    """Do the same for the classes of labelled rows, once their weight is known."""
    precise = sums_of(job, node, PRECISE)
    layout = job.layout
    coarse_sums = precise + FIRST_STAT
    fine_sums = job.scratch
    for k in range(layout.n_stats):
        coarse_sums[k] = 0.0
        fine_sums[k] = 0.0

    for i in range(node.start, node.end):
        row = job.rows.terms + LABELLED_STRIDE * i
        label = int(row[LABEL])
        if repeats:
            times = row[INPUT_WEIGHT]
            steps = 1 / step
        else:
            times = 1.0
            steps = row[INPUT_WEIGHT] / step
        coarse_sums[label] += np.rint(steps) * times
        fine_sums[label] += np.rint((steps - np.rint(steps)) * finer) * times

    for k in range(layout.n_stats):
        total = (coarse_sums[k] + fine_sums[k] / finer) * step
        precise[FIRST_STAT + k] = min(total / precise[WEIGHT], 1.0) if layout.n_means else total


@inlined
def _choose_grid(job: GrowthJob, lanes: int, repeats: bool, step: float) -> None:
    """Finish ``grid_for``, from the extremes of the inputs."""
    grid = job.grid
    half = repeat(0.5)
    grid.repeats = repeats
    grid.step = step
    for quad in range(0, lanes, 4):
        low = load(grid.low + quad)
        high = load(grid.high + quad)
        centre = low * half + high * half if job.criterion.centred else repeat(0.0)
        if quad == 0:  # only statistics are centred
            centre = with_lane(with_lane(centre, ROWS, 0.0), WEIGHT, 0.0)
        store(grid.centre + quad, centre)
        store(grid.scale + quad, power_of_two(_larger(centre - low, high - centre)))


@inlined
def _round_to_terms(job: GrowthJob, node: ExactNode, lanes: int, stride: int) -> None:
    """Turn the node's inputs into terms in place, as ``rounded_terms`` does, and add them up."""
    grid = job.grid
    terms = job.rows.terms
    total = sums_of(job, node, TOTAL)
    per_step = repeat(1 / grid.step)
    one = repeat(1.0)
    repeats = grid.repeats
    has_labels = stride < lanes  # unlike the field, this is a constant where those two are
    for quad in range(min(lanes, stride) - 4, -1, -4):  # backwards, to overwrite the weight last
        centre = load(grid.centre + quad)
        scale = load(grid.scale + quad)
        per_scale = one / scale
        unit = repeat(grid.step) * scale
        sums = repeat(0.0)
        for i in range(node.start, node.end):
            row = terms + i * stride
            weight = repeat(row[INPUT_WEIGHT])
            x = load(row + quad)
            if repeats:
                times = weight
                steps = per_step
            else:
                times = one
                steps = _larger(rint(weight * per_step), one)
            term = rint((x - centre) * per_scale * steps) * times * unit
            if quad == 0:
                term = with_lane(term, ROWS, 1.0)
            if has_labels:
                term = with_lane(term, LABEL, lane(x, LABEL))
            store(row + quad, term)
            sums += term
        store(total + quad, sums)

    if has_labels:
        add_up(job.layout, terms + LABELLED_STRIDE * node.start, node.end - node.start, total)
    copy(grid.centre, sums_of(job, node, CENTRE), lanes)


@inlined
def _large_gain(job: GrowthJob, node: ExactNode, lanes: int) -> float:
    """The node's ``large_gain``, as ``splitting/region.py`` defines it."""
    if job.criterion.sums_classes:
        return job.criterion.large_gain_of_classes
    if node.depth > 0 and not job.criterion.rescale:
        return job.nodes.each[0].large_gain

    grid = job.grid
    total = sums_of(job, node, TOTAL)
    left = job.scratch
    both = job.scratch + job.layout.widest
    answer = job.scratch + 2 * job.layout.widest
    for quad in range(0, lanes, 4):
        sums = load(total + quad)
        centre = load(grid.centre + quad)
        weight = repeat(total[WEIGHT])
        to_least = sums + weight * (load(grid.low + quad) - centre)
        to_greatest = sums + weight * (load(grid.high + quad) - centre)
        store(left + quad, to_least)
        store(both + quad, to_least + to_greatest)
    size = abs(evaluate(job, job.criterion.gain, left, both, 1, answer))
    return size if size < np.inf else 0.0


@inlined
def _value_from_total(job: GrowthJob, node: ExactNode) -> None:
    total = sums_of(job, node, TOTAL)
    precise = sums_of(job, node, PRECISE)
    divisor = repeat(total[WEIGHT] if job.layout.n_means else 1.0)
    for quad in range(0, job.layout.lanes, 4):
        store(precise + quad, load(total + quad) / divisor)
    precise[WEIGHT] = total[WEIGHT]


@inlined
def _summarise_class_counts(job: GrowthJob, node: ExactNode) -> None:
    total = sums_of(job, node, TOTAL)
    largest_class = 0.0
    for k in range(FIRST_STAT, FIRST_STAT + job.layout.n_stats):
        largest_class = max(largest_class, total[k])
    node.pure = largest_class == total[WEIGHT]
    node.large_gain = job.criterion.large_gain_of_classes
    clear(sums_of(job, node, CENTRE), job.layout.lanes)
    _value_from_total(job, node)


@inlined
def _summarise_rows(job: GrowthJob, node: ExactNode, lanes: int, stride: int) -> None:
    grid = job.grid
    layout = job.layout
    size = node.end - node.start
    rescale = job.criterion.rescale
    weight = _gather_inputs(job, node, stride)

    pure = True
    stats_per_row = 1 if layout.has_labels else layout.n_stats
    for k in range(FIRST_STAT, FIRST_STAT + stats_per_row):
        pure &= grid.low[k] == grid.high[k]
    node.pure = pure

    repeats = bool(grid.all_repeats or are_repeats(job, node))
    most_weight = weight if repeats else grid.high[INPUT_WEIGHT] * size
    n_terms = weight if repeats else float(size)
    step = lane(power_of_two(repeat(most_weight)), 0) / _GRID_STEPS
    finer = _GRID_STEPS / lane(power_of_two(repeat(n_terms)), 0)
    _add_precisely(job, node, stride, repeats, step, finer)
    if layout.has_labels:
        _add_labels_precisely(job, node, repeats, step, finer)
    if rescale and not may_split(job, node):  # then nothing would read its terms
        return

    if rescale or node.depth == 0:
        _choose_grid(job, min(lanes, stride), repeats, step)
    _round_to_terms(job, node, lanes, stride)
    node.large_gain = _large_gain(job, node, lanes)
    if not rescale:
        if not layout.n_means:
            _value_from_total(job, node)
        sums_of(job, node, PRECISE)[WEIGHT] = sums_of(job, node, TOTAL)[WEIGHT]


@routine
def summarise(job: GrowthJob, node: ExactNode) -> None:
    """Find the node's sums and its value. A total of whole counts of classes is known already."""
    layout = job.layout
    value_is_mean = job.criterion.rescale and layout.n_means and not layout.has_labels
    if job.grid.counts_classes:
        _summarise_class_counts(job, node)
    elif node.end - node.start == 1 and value_is_mean:
        # One row is its own mean, so half of a full regression tree's nodes need no sum.
        precise = sums_of(job, node, PRECISE)
        row = job.table.inputs + job.rows.order[node.start] * layout.stride
        copy(row, precise, layout.stride)
        precise[WEIGHT] = row[INPUT_WEIGHT]
        node.pure = True
    elif layout.widest == 4:  # as constants, these compile to much shorter code
        _summarise_rows(job, node, 4, 4)
    else:
        _summarise_rows(job, node, layout.lanes, layout.stride)


@inlined
def set_child_totals(job: GrowthJob, node: ExactNode, left: ExactNode, right: ExactNode) -> None:
    """For counts of classes: the split's left sums, and the parent's total less those."""
    for quad in range(0, job.layout.lanes, 4):
        sums = load(sums_of(job, node, LEFT) + quad)
        store(sums_of(job, left, TOTAL) + quad, sums)
        store(sums_of(job, right, TOTAL) + quad, load(sums_of(job, node, TOTAL) + quad) - sums)
