"""The subsets of levels that ``splitting/candidates.py`` tries, written to the registers."""

import numpy as np

from puretree._engine.criteria.machine import ask, run
from puretree._engine.draws import below, following, mix
from puretree._engine.exact.contest import SLOT, floor_of, score_block, scores_of
from puretree._engine.exact.counting import lowest_bit
from puretree._engine.exact.quads import lane, load, repeat, store
from puretree._engine.exact.sorting import sort_values
from puretree._engine.exact.state import FIRST, ITEM, ROWS, WEIGHT, Contest, Job, Node
from puretree._engine.exact.summing import total_of
from puretree._engine.exact.thresholds import cut_groups_in_order, write_sums
from puretree._engine.jit import helper
from puretree._engine.routines import routine

MOST_LEVELS, MOST_ORDERS = 12, 8
EVERY_SUBSET, CLAIMED_ORDER, LIKELY_ORDERS = range(3)
SHUFFLED_PLACE = 1 << SLOT - 1  # the places of cuts in a random order start here
MANY_SUBSETS = 6  # groups, from which it pays to bound their subsets before trying them


@helper
def way_to_search(job: Job, count: int) -> int:
    if count <= 2:
        return EVERY_SUBSET
    if count > MOST_LEVELS:
        return CLAIMED_ORDER if job.has_order else LIKELY_ORDERS
    if not job.has_order:
        return EVERY_SUBSET
    for group in range(count if job.min_leaf_rows > 1 else 0):
        if job.groups[group * job.lanes + ROWS] < job.min_leaf_rows:
            return EVERY_SUBSET
    return CLAIMED_ORDER


@routine
def _likely_statistic(job: Job, node: Node, count: int, which: int) -> int:
    """The statistic whose mean gives order number ``which``."""
    if job.width <= MOST_ORDERS:
        return which
    total, strays = total_of(job, node), job.spare
    for k in range(job.width):
        strays[k], mean = 0.0, total[FIRST + k] / total[WEIGHT]
        for group in range(count):
            sums = job.groups + group * job.lanes
            strays[k] += abs(sums[FIRST + k] / sums[WEIGHT] - mean) * sums[WEIGHT]
    chosen = 0
    for _ in range(which + 1):
        chosen = 0
        for k in range(job.width):
            chosen = k if strays[k] > strays[chosen] else chosen
        strays[chosen] = -1.0
    return chosen


@routine
def order_groups(job: Job, node: Node, count: int, way: int, which: int) -> None:
    """Sort the groups into ``job.keys``."""
    values, groups, lanes = job.order_keys, job.groups, job.lanes
    if way == LIKELY_ORDERS:
        at = FIRST + _likely_statistic(job, node, count, which)
        for group in range(count):
            values[group] = groups[group * lanes + at] / groups[group * lanes + WEIGHT]
    for first in range(0, count if way == CLAIMED_ORDER else 0, job.block):
        size, registers, pitch = min(job.block, count - first), job.right, job.pitch
        for i in range(size):  # the right registers are free until a block is scored
            for k in range(1 + job.width):
                registers[k * pitch + i] = groups[(first + i) * lanes + WEIGHT + k]
        answers, finite = run(job, job.order, size), True
        for i in range(size):
            values[first + i] = answers[i]
            finite &= abs(answers[i]) < np.inf
        if not finite:
            job.asked = size
            ask(job, job.order.request)  # which reports it
    sort_values(job, values, count, job.keys)


@routine
def _cut_every_subset(job: Job, node: Node, contest: Contest, count: int, place: int) -> None:
    """Follow a Gray code: each subset adds one group to the last, or takes one away."""
    sums, further, groups, lanes = repeat(0.0), job.spare, job.groups, job.lanes
    fewest, most = float(job.min_leaf_rows), float(node.end - node.start - job.min_leaf_rows)
    for k in range(4, lanes, 4):
        store(further + k, repeat(0.0))
    for number in range(1, 1 << count - 1):
        group = lowest_bit(number)
        sign = repeat(-1.0 if number >> group & 2 else 1.0)
        sums = sums + sign * load(groups + group * lanes)
        write_sums(job.left + job.cuts, job.pitch, sums, False)
        for k in range(4, lanes, 4):
            more = load(further + k) + sign * load(groups + group * lanes + k)
            store(further + k, more)
            write_sums(job.left + job.cuts + k * job.pitch, job.pitch, more, True)
        job.places[job.cuts] = place + 2 * number
        job.cuts += (fewest <= lane(sums, ROWS)) & (lane(sums, ROWS) <= most)
        if job.cuts == job.block:
            score_block(job, node, contest)


@routine
def _could_lead(job: Job, node: Node, contest: Contest, count: int) -> bool:
    """Whether some subset could reach the shortlist. With no limit on rows, the best is a cut."""
    score_block(job, node, contest)
    order_groups(job, node, count, CLAIMED_ORDER, 0)
    for k in range(1 + job.width):
        running = 0.0
        for rank in range(count - 1):
            running += job.groups[(job.keys[rank] & ITEM) * job.lanes + WEIGHT + k]
            job.left[k * job.pitch + rank] = running
    scores, floor = scores_of(job, node, count - 1), floor_of(contest.top_score, node)
    could_lead = False
    for rank in range(count - 1):
        could_lead |= not -np.inf < scores[rank] < floor  # a forbidden cut hides its bound
    return could_lead


@routine
def shuffle_groups(job: Job, node: Node, count: int, column: int) -> None:
    """Put the groups in ``job.keys`` in random order."""
    keys, state = job.keys, mix(node.key, 2 + column)
    for group in range(count):
        state = following(state)
        pick = below(state, group + 1)
        keys[group] = keys[pick]
        keys[pick] = group
    for rank in range(count):
        keys[rank] |= rank << 32


@routine
def cut_shuffled(job: Job, node: Node, contest: Contest, count: int, slot: int) -> None:
    shuffle_groups(job, node, count, job.column_order[slot])
    place = (slot << SLOT) + SHUFFLED_PLACE
    cut_groups_in_order(job, node, contest, job.keys, count, 0.0, place)


@routine
def cut_subsets(job: Job, node: Node, contest: Contest, count: int, slot: int) -> None:
    way = way_to_search(job, count)
    if way == EVERY_SUBSET:
        if count < MANY_SUBSETS or not job.has_order or _could_lead(job, node, contest, count):
            _cut_every_subset(job, node, contest, count, slot << SLOT)
        return
    for which in range(1 if way == CLAIMED_ORDER else min(job.width, MOST_ORDERS)):
        order_groups(job, node, count, way, which)
        place = (slot << SLOT) + 2 * which * count
        cut_groups_in_order(job, node, contest, job.keys, count, 0.0, place)
