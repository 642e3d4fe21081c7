"""A node's sums, with the arithmetic of ``splitting/sums.py`` step for step."""

import numpy as np

from puretree._engine.jit import as_bits, as_float, helper, prefetch
from puretree._engine.machine import run
from puretree._engine.quads import if_less, lane, load, repeat, rint, store, with_lane
from puretree._engine.routines import routine
from puretree._engine.state import FIRST, LABEL, ROWS, WEIGHT, Job, Node
from puretree._engine.structs import Doubles

MOST_REPEATS = 2**22
_MANTISSA = 2**52 - 1


@helper
def total_of(job: Job, node: Node) -> Doubles:
    return job.numbers + node.number * 4 * job.room


@helper
def left_of(job: Job, node: Node) -> Doubles:
    return job.numbers + (node.number * 4 + 1) * job.room


@helper
def centre_of(job: Job, node: Node) -> Doubles:
    return job.numbers + (node.number * 4 + 2) * job.room


@helper
def precise_of(job: Job, node: Node) -> Doubles:
    """The node's weight, in its lane, and then the means or the sums that give its value."""
    return job.numbers + (node.number * 4 + 3) * job.room


@helper
def _power_of_two(x: float) -> float:
    return float(as_float(as_bits(max(x, 2.0**-960)) + _MANTISSA & ~_MANTISSA))


@routine
def _gather(job: Job, node: Node, terms: Doubles) -> float:
    """Copy the node's inputs to its positions and find their extremes. Return their weight."""
    rows, stride, weight = job.rows, job.stride, 0.0
    for first in range(0, stride, 4):
        inputs, copies = job.inputs + first, terms + first
        low, high, total = repeat(np.inf), repeat(-np.inf), repeat(0.0)
        for i in range(node.start, node.end):
            prefetch(inputs, rows[i + 12] * stride)
            x = load(inputs + rows[i] * stride)
            store(copies + i * stride, x)
            low, high, total = if_less(x, low, x, low), if_less(high, x, x, high), total + x
        store(job.low + first, low)
        store(job.high + first, high)
        if not first:
            weight = lane(total, 0)
    return weight


@helper
def _are_repeats(job: Job, node: Node, terms: Doubles, weight: float) -> bool:
    if job.repeats or job.low[0] == job.high[0] == 1:
        return True
    if weight > MOST_REPEATS:
        return False
    for i in range(node.start, node.end):
        if terms[i * job.stride] != np.rint(terms[i * job.stride]):
            return False
    return True


@routine
def _add_precisely(
    job: Job, node: Node, terms: Doubles, repeats: bool, step: float, finer: float
) -> None:
    precise, scales, stride = precise_of(job, node), job.spare, job.stride
    for k in range(stride):
        scales[k] = _power_of_two(max(-job.low[k], job.high[k]))
    per_step, one = repeat(1 / step), repeat(1.0)
    for first in range(0, stride, 4):
        scale = load(scales + first)
        per_scale, coarse_sum, fine_sum = one / scale, repeat(0.0), repeat(0.0)
        for i in range(node.start, node.end):
            weight = repeat(terms[i * stride])
            times, weight = (weight, one) if repeats else (one, weight)
            steps = load(terms + i * stride + first) * per_scale * (weight * per_step)
            coarse = rint(steps)
            coarse_sum = coarse_sum + coarse * times
            fine_sum = fine_sum + rint((steps - coarse) * repeat(finer)) * times
        store(precise + first, (coarse_sum + fine_sum / repeat(finer)) * (repeat(step) * scale))
    for k in range(job.first_mean, job.first_mean + (0 if job.has_labels else job.n_means)):
        precise[k] = min(max(precise[k] / precise[WEIGHT], job.low[k]), job.high[k])


@routine
def _add_labels_precisely(
    job: Job, node: Node, terms: Doubles, repeats: bool, step: float, finer: float
) -> None:
    coarse_sums, fine_sums = precise_of(job, node) + FIRST, job.spare
    for k in range(job.width):
        coarse_sums[k] = fine_sums[k] = 0.0
    for i in range(node.start, node.end):
        weight, label = terms[4 * i], job.labels[job.rows[i]]
        times, steps = (weight, 1 / step) if repeats else (1.0, weight / step)
        coarse_sums[label] += np.rint(steps) * times
        fine_sums[label] += np.rint((steps - np.rint(steps)) * finer) * times
    for k in range(job.width):
        total = (coarse_sums[k] + fine_sums[k] / finer) * step
        coarse_sums[k] = min(total / precise_of(job, node)[WEIGHT], 1.0) if job.n_means else total


@routine
def _round(job: Job, node: Node, terms: Doubles, repeats: bool, step: float) -> None:
    """Turn the inputs at the node's positions into rounded terms, and add them up."""
    total, centre, scales, stride = total_of(job, node), centre_of(job, node), job.spare, job.stride
    lanes = min(job.lanes, stride)
    for k in range(lanes):
        low, high = job.low[k], job.high[k]
        centre[k] = low / 2 + high / 2 if job.centred and k >= FIRST else 0.0
        scales[k] = _power_of_two(max(centre[k] - low, high - centre[k]))
    per_step, one = repeat(1 / step), repeat(1.0)
    for first in range(lanes - 4, -1, -4):  # the first four last, since they hold the weight
        middle, scale = load(centre + first), load(scales + first)
        per_scale, unit, summed = one / scale, repeat(step) * scale, repeat(0.0)
        for i in range(node.start, node.end):
            weight, times, steps = repeat(terms[i * stride]), one, per_step
            if repeats:
                times = weight
            else:
                steps = rint(weight * per_step)
                steps = if_less(steps, one, one, steps)
            at = terms + i * stride + first
            term = rint((load(at) - middle) * per_scale * steps) * times * unit
            if not first:
                term = with_lane(term, ROWS, 1.0)
            store(at, term)
            summed = summed + term
        store(total + first, summed)
    if job.has_labels:
        for k in range(FIRST, job.lanes):
            total[k] = centre[k] = 0.0
        for i in range(node.start, node.end):
            label = job.labels[job.rows[i]]
            terms[4 * i + LABEL] = label
            total[FIRST + label] += terms[4 * i + WEIGHT]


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
    if job.sums_classes:
        total = total_of(job, node)
        return total[FIRST + job.labels[job.rows[node.start]]] == total[WEIGHT]
    first = job.inputs + job.rows[node.start] * job.stride
    for i in range(node.start + 1, node.end):
        other = job.inputs + job.rows[i] * job.stride
        for k in range(FIRST, FIRST + job.width):
            if other[k] != first[k]:
                return False
    return True


@helper
def may_split(job: Job, node: Node) -> bool:
    big_enough = node.end - node.start >= job.min_split_rows
    return big_enough and node.depth < job.max_depth and not node.pure


@routine
def summarise(job: Job, node: Node) -> None:
    """Find the node's sums and its value. If rows are rounded once, its total is already known."""
    is_root, size = node.number == 0, node.end - node.start
    rounds = is_root or not job.rounded_once
    is_precise = job.rescale or job.n_means > 0
    if rounds or (is_precise and not (job.sums_classes and job.repeats)):
        terms = job.root_terms if is_root and not job.rescale else job.terms
        weight = _gather(job, node, terms)
        repeats = _are_repeats(job, node, terms, weight)
        step = _power_of_two(weight if repeats else job.high[0] * size) * 2.0**-52
        if is_precise:
            finer = 2.0**52 / _power_of_two(weight if repeats else float(size))
            _add_precisely(job, node, terms, repeats, step, finer)
            if job.has_labels:
                _add_labels_precisely(job, node, terms, repeats, step, finer)
        if is_root:
            job.repeats = repeats
        if rounds:
            _round(job, node, terms, repeats, step)
    else:
        total, precise = total_of(job, node), precise_of(job, node)
        precise[WEIGHT] = total[WEIGHT]
        for k in range(FIRST, FIRST + job.width):
            precise[k] = total[k] / total[WEIGHT] if job.n_means else total[k]
    if not is_precise:
        for k in range(WEIGHT, FIRST + job.width):
            precise_of(job, node)[k] = total_of(job, node)[k]
    elif not job.rescale:
        precise_of(job, node)[WEIGHT] = total_of(job, node)[WEIGHT]
    node.pure = _is_pure(job, node)
    if rounds:
        node.large_gain = _large_gain(job, node) if may_split(job, node) else 0.0
    if is_root and (not job.rescale or (job.sums_classes and job.repeats)):
        _keep_root_terms(job)


@helper
def _keep_root_terms(job: Job) -> None:
    """Store the root's terms by row, for every node to use. Whole counts need no new rounding."""
    job.rounded_once = True
    source, stride = job.terms if job.rescale else job.root_terms, job.stride
    if job.rescale or job.live < job.size:
        for i in range(job.live - 1, -1, -1):  # backwards, as they may spread out in place
            for first in range(0, stride, 4):
                row = job.root_terms + job.rows[i] * stride
                store(row + first, load(source + i * stride + first))


@routine
def fetch_terms(job: Job, node: Node) -> None:
    """Put the terms that were rounded once at the node's positions."""
    rows, stride = job.rows, job.stride
    for first in range(0, min(job.lanes, stride), 4):
        source, terms = job.root_terms + first, job.terms + first
        for i in range(node.start, node.end):
            prefetch(source, rows[i + 12] * stride)
            store(terms + i * stride, load(source + rows[i] * stride))
