"""The leave-one-out gain of a subset of many levels, as ``splitting/many_levels.py`` defines it.

Means are projected on the line from the heavy child's mean, at 0, to the light child's, at 1. A row
goes to the light child if the other rows of its level lie more than half way along.
"""

import numpy as np

from puretree._engine.exact.best_split import true_gains
from puretree._engine.exact.state import (
    FIRST_STAT,
    LABEL,
    LABELLED_STRIDE,
    PREFETCH_AHEAD,
    ROWS,
    TOTAL,
    WEIGHT,
    ExactColumn,
    ExactNode,
    GrowthJob,
)
from puretree._engine.exact.sums import add_labelled, clear, sums_of
from puretree._engine.jit import prefetch
from puretree._engine.quads import load, repeat, store
from puretree._engine.routines import inlined, routine
from puretree._engine.structs import Doubles

_MARGIN = 2.0**-20  # equals _MARGIN in splitting/many_levels.py


@inlined
def _find_line(job: GrowthJob, total: Doubles, left: Doubles, line: Doubles) -> float:
    """Fill in the line's direction, and return its origin: the heavy child's mean, projected."""
    gaps = job.scratch + job.layout.widest
    heavy = job.scratch + 2 * job.layout.widest
    left_is_light = 2 * left[WEIGHT] <= total[WEIGHT]
    end = FIRST_STAT + job.layout.n_stats
    largest = 0.0
    for k in range(FIRST_STAT, end):
        left_mean = left[k] / left[WEIGHT]
        right_mean = (total[k] - left[k]) / (total[WEIGHT] - left[WEIGHT])
        light_mean = left_mean if left_is_light else right_mean
        heavy[k] = right_mean if left_is_light else left_mean
        gaps[k] = light_mean - heavy[k]
        largest = max(largest, abs(gaps[k]))

    length = 0.0
    for k in range(FIRST_STAT, end):
        length += gaps[k] / largest * gaps[k]

    origin = 0.0
    for k in range(FIRST_STAT, end):
        line[k] = gaps[k] / largest / length
        origin += heavy[k] * line[k]
    return origin


@inlined
def _along(sums: Doubles, line: Doubles, origin: float, n_stats: int) -> float:
    """The weight of some rows, times how far along the line their mean lies."""
    dot = sums[FIRST_STAT] * line[FIRST_STAT]
    for k in range(FIRST_STAT + 1, FIRST_STAT + n_stats):
        dot += sums[k] * line[k]
    return dot - sums[WEIGHT] * origin


@inlined
def _add_copied_weights(job: GrowthJob, node: ExactNode, sign: float) -> None:
    """Add each row's weight to its original's. Sums are exact, so a sign of -1 restores zeros."""
    if job.table.has_copies:
        for i in range(node.start, node.end):
            weight = job.rows.terms[i * job.layout.stride + WEIGHT]
            job.groups.copied_weights[job.table.originals[job.rows.order[i]]] += sign * weight


@inlined
def _list_light_rows(
    job: GrowthJob, node: ExactNode, column: ExactColumn, line: Doubles, origin: float, n_stats: int
) -> int:
    """Put the positions that go to the light child in ``job.rows.scratch``, and count them."""
    groups = job.groups
    lanes = job.layout.lanes
    group_of_code = groups.by_code
    group_along = groups.values
    for group in range(groups.count):
        group_of_code[groups.codes[group]] = group
        group_along[group] = _along(groups.sums + group * lanes, line, origin, n_stats)
    _add_copied_weights(job, node, 1.0)

    rows = job.rows.order
    terms = job.rows.terms
    light = job.rows.scratch
    stride = job.layout.stride
    codes = column.codes
    group_sums = groups.sums
    has_labels = job.layout.has_labels
    has_copies = job.table.has_copies
    found = 0
    for i in range(node.start, node.end):
        prefetch(codes, rows[i + PREFETCH_AHEAD])
        term = terms + i * stride
        group = group_of_code[codes[rows[i]]]
        own_weight = term[WEIGHT]
        if has_labels:
            own_along = own_weight * line[FIRST_STAT + int(term[LABEL])] - own_weight * origin
        else:
            own_along = _along(term, line, origin, n_stats)
        if has_copies:  # a row is left out with all of its copies
            own_weight = groups.copied_weights[job.table.originals[rows[i]]]
            own_along *= own_weight / term[WEIGHT]
        rest_weight = group_sums[group * lanes + WEIGHT] - own_weight
        rest_along = group_along[group] - own_along
        light[found] = i  # a branch-free append
        found += (rest_weight > 0) & (rest_along > (0.5 + _MARGIN) * rest_weight)

    _add_copied_weights(job, node, -1.0)
    return found


@inlined
def _add_light_rows(job: GrowthJob, count: int, light_sums: Doubles) -> None:
    """Set ``light_sums`` to the sums of the rows that ``_list_light_rows`` listed."""
    layout = job.layout
    terms = job.rows.terms
    light = job.rows.scratch
    if layout.has_labels:
        clear(light_sums, layout.lanes)
        for i in range(count):
            add_labelled(light_sums, terms + LABELLED_STRIDE * light[i])
        return
    for quad in range(0, layout.lanes, 4):
        sums = repeat(0.0)
        for i in range(count):
            sums += load(terms + light[i] * layout.stride + quad)
        store(light_sums + quad, sums)


@routine
def leave_one_out_gain(
    job: GrowthJob, node: ExactNode, column: ExactColumn, left: Doubles
) -> float:
    """The leave-one-out gain of the subset of ``job.groups`` that has these sums.

    It is ``-inf`` unless the children's means predict the rows so sent better than the parent's.
    """
    total = sums_of(job, node, TOTAL)
    layout = job.layout
    line = job.scratch
    origin = _find_line(job, total, left, line)
    if layout.n_stats == 1:  # as a constant, it compiles to much shorter code
        light_rows = _list_light_rows(job, node, column, line, origin, 1)
    elif layout.n_stats == 2:
        light_rows = _list_light_rows(job, node, column, line, origin, 2)
    else:
        light_rows = _list_light_rows(job, node, column, line, origin, layout.n_stats)
    if not 0 < light_rows < total[ROWS]:
        return -np.inf

    light = job.scratch + layout.widest
    heavy = job.scratch + 2 * layout.widest
    _add_light_rows(job, light_rows, light)
    for quad in range(0, layout.lanes, 4):
        store(heavy + quad, load(total + quad) - load(light + quad))

    parent = min(left[WEIGHT], total[WEIGHT] - left[WEIGHT]) / total[WEIGHT]
    error_of_children = 0.0
    error_of_parent = 0.0
    for child in range(2):  # which is also where that child's mean lies on the line
        side = light if child == 1 else heavy
        mean = _along(side, line, origin, layout.n_stats) / side[WEIGHT]
        error_of_children += side[WEIGHT] * (mean - child) ** 2
        error_of_parent += side[WEIGHT] * (mean - parent) ** 2
    if not error_of_children < error_of_parent * (1 - _MARGIN):
        return -np.inf
    return true_gains(job, node, light, 1)[0]
