"""Judging a subset as if each row were new, as ``splitting/many_levels.py`` defines it."""

import numpy as np

from puretree._engine.exact.contest import true_gains
from puretree._engine.exact.state import FIRST, LABEL, ROWS, TOTAL, WEIGHT, Column, Job, Node
from puretree._engine.exact.summing import add_labelled, clear, sums_of
from puretree._engine.jit import prefetch
from puretree._engine.quads import load, store
from puretree._engine.routines import inlined, routine
from puretree._engine.structs import Doubles

_MARGIN = 2.0**-20


@inlined
def _draw_line(job: Job, total: Doubles, left: Doubles, line: Doubles) -> float:
    """Fill in the line's statistics, and return how far along it the heavy child lies."""
    gaps = job.spare + job.shape.room
    heavy = job.spare + 2 * job.shape.room
    left_is_light = 2 * left[WEIGHT] <= total[WEIGHT]
    end = FIRST + job.shape.width
    largest = length = start = 0.0
    for k in range(FIRST, end):
        one = left[k] / left[WEIGHT]
        other = (total[k] - left[k]) / (total[WEIGHT] - left[WEIGHT])
        gaps[k], heavy[k] = (one - other, other) if left_is_light else (other - one, one)
        largest = max(largest, abs(gaps[k]))
    for k in range(FIRST, end):
        length += gaps[k] / largest * gaps[k]
    for k in range(FIRST, end):
        line[k] = gaps[k] / largest / length
        start += heavy[k] * line[k]
    return start


@inlined
def _along(sums: Doubles, line: Doubles, start: float, width: int) -> float:
    dot = sums[FIRST] * line[FIRST]
    for k in range(FIRST + 1, FIRST + width):
        dot += sums[k] * line[k]
    return dot - sums[WEIGHT] * start


@inlined
def _add_copies(job: Job, node: Node, sign: float) -> None:
    """The sums are exact, so a sign of -1 leaves zeros again."""
    for i in range(node.start, node.end if job.table.has_copies else node.start):
        weight = job.rows.terms[i * job.shape.stride + WEIGHT]
        job.groups.copied_weights[job.table.originals[job.rows.order[i]]] += sign * weight


@inlined
def _list_light_rows(
    job: Job, node: Node, column: Column, line: Doubles, start: float, width: int
) -> int:
    """Put the positions that go to the light child in ``job.rows.spare``, and count them."""
    groups = job.groups
    shape = job.shape
    rows = job.rows.order
    light = job.rows.spare
    found = 0
    for group in range(groups.count):
        groups.of_code[groups.codes[group]] = group
        groups.values[group] = _along(groups.sums + group * shape.lanes, line, start, width)
    _add_copies(job, node, 1.0)
    terms = job.rows.terms
    stride = shape.stride
    codes = column.codes
    of_code = groups.of_code
    weights = groups.sums + WEIGHT
    alongs = groups.values
    lanes = shape.lanes
    has_labels = shape.has_labels
    has_copies = job.table.has_copies
    for i in range(node.start, node.end):
        prefetch(codes, rows[i + 12])
        term = terms + i * stride
        group = of_code[codes[rows[i]]]
        own_weight = term[WEIGHT]
        if has_labels:
            own_along = own_weight * line[FIRST + int(term[LABEL])] - own_weight * start
        else:
            own_along = _along(term, line, start, width)
        if has_copies:
            own_weight = groups.copied_weights[job.table.originals[rows[i]]]
            own_along *= own_weight / term[WEIGHT]
        rest_weight = weights[group * lanes] - own_weight
        rest_along = alongs[group] - own_along
        light[found] = i
        found += (rest_weight > 0) & (rest_along > (0.5 + _MARGIN) * rest_weight)
    _add_copies(job, node, -1.0)
    return found


@routine
def gain_if_new(job: Job, node: Node, column: Column, left: Doubles) -> float:
    """For the subset of ``job.groups`` that has these sums."""
    total = sums_of(job, node, TOTAL)
    shape = job.shape
    line = job.spare
    terms = job.rows.terms
    start = _draw_line(job, total, left, line)
    if shape.width == 1:  # which as a constant makes much shorter code
        found = _list_light_rows(job, node, column, line, start, 1)
    else:
        found = _list_light_rows(job, node, column, line, start, shape.width)
    if not 0 < found < total[ROWS]:
        return -np.inf
    sent = job.spare + shape.room
    stayed = job.spare + 2 * shape.room
    light = job.rows.spare
    clear(sent, shape.lanes)
    for i in range(found if shape.has_labels else 0):
        add_labelled(sent, terms + 4 * light[i])
    for first in range(0, shape.lanes, 4):
        sums = load(sent + first)
        for i in range(0 if shape.has_labels else found):
            sums = sums + load(terms + light[i] * shape.stride + first)
        store(sent + first, sums)
        store(stayed + first, load(total + first) - sums)
    parent = min(left[WEIGHT], total[WEIGHT] - left[WEIGHT]) / total[WEIGHT]
    error_of_children = error_of_parent = 0.0
    for child in range(2):
        side = sent if child else stayed
        position = _along(side, line, start, shape.width) / side[WEIGHT]
        error_of_children += side[WEIGHT] * (position - child) ** 2
        error_of_parent += side[WEIGHT] * (position - parent) ** 2
    if not error_of_children < error_of_parent * (1 - _MARGIN):
        return -np.inf
    return true_gains(job, node, sent, 1)[0]
