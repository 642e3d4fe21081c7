"""From a block of cuts in the registers to the one that ``splitting/steps.py`` would choose.

Every cut gets a score from the criterion's proxy. Those near the top go on a shortlist, and their
true gains decide among them.
"""

import numpy as np

from puretree._engine.criteria.machine import ask, run
from puretree._engine.exact.quads import if_equal, if_less, lane, load, repeat, store
from puretree._engine.exact.state import CHECKED_GAIN, FIRST, WEIGHT, Contest, Job, Node
from puretree._engine.exact.summing import centre_of, total_of
from puretree._engine.jit import helper
from puretree._engine.routines import routine
from puretree._engine.structs import Doubles

SLOT = 34  # the bit of a place where the column's slot starts
_SLACK = 2.0**-36  # scores this close to the top, relative to their scale, are shortlisted
_LOWEST = float(np.finfo(float).min)


@helper
def tolerance(gain: float, large_gain: float) -> float:
    return 2.0**-40 * abs(gain) + 2.0**-44 * large_gain


@helper
def begin(contest: Contest) -> None:
    contest.top_score = contest.best = -np.inf
    contest.place = -1
    contest.must_repeat = contest.near_miss = False


@routine
def offer(job: Job, node: Node, contest: Contest, rank: float, gap: float, place: int) -> bool:
    """Whether a split takes the lead: it is tied for the best rank, and the most even of those."""
    if rank == -np.inf:
        return False
    best = max(rank, contest.best)
    allowed = tolerance(best, node.large_gain)
    if allowed / 4 < abs(rank - contest.best) < allowed * 4:
        contest.near_miss = True
    if contest.best < best - allowed:
        contest.place = -1
        contest.must_repeat = False
    elif contest.place >= 0 and contest.rank < best - allowed:
        contest.must_repeat = True
    contest.best = best
    if rank < best - allowed:
        return False
    if contest.place >= 0 and (gap > contest.gap or (gap == contest.gap and place > contest.place)):
        return False
    contest.rank, contest.gap, contest.place = rank, gap, place
    return True


@helper
def _fill_right(job: Job, total: Doubles, count: int) -> None:
    for k in range(1 + job.width):
        left, right = job.left + k * job.pitch, job.right + k * job.pitch
        whole, i = repeat(total[WEIGHT + k]), 0
        while i < count:
            store(right + i, whole - load(left + i))
            store(right + i + 4, whole - load(left + i + 4))
            i += 8


@helper
def scores_of(job: Job, node: Node, count: int) -> Doubles:
    _fill_right(job, total_of(job, node), count)
    return run(job, job.score if job.uses_proxy else job.gain, count)


@routine
def true_gains(job: Job, node: Node, count: int) -> Doubles:
    """The gains of the left sums in the registers. Python reports one that is NaN or infinite."""
    _fill_right(job, total_of(job, node), count)
    gains, doubtful = job.gain.result, bool(job.careful)
    if not doubtful:
        run(job, job.gain, count)
        for i in range(count):
            doubtful |= not gains[i] < np.inf
    if doubtful:
        job.asked = count
        ask(job, CHECKED_GAIN)
    return gains


@routine
def judge(job: Job, node: Node, contest: Contest) -> None:
    """Offer everything on the shortlist."""
    lanes, weight = 1 + job.width, total_of(job, node)[WEIGHT]
    for first in range(0, job.shortlisted, job.block):
        count = min(job.block, job.shortlisted - first)
        entries = job.shortlist + first * (1 + lanes)  # each is a score and then the left sums
        gains, spacing = entries, 1 + lanes
        known = not (job.uses_proxy or job.careful)
        for i in range(count if known else 0):
            known &= gains[i * spacing] < np.inf
        if not known:
            for i in range(count):
                for k in range(lanes):
                    job.left[k * job.pitch + i] = entries[i * spacing + 1 + k]
            gains, spacing = true_gains(job, node, count), 1
        for i in range(0 if job.stopped else count):
            gain, sums = gains[i * spacing], entries + i * (1 + lanes) + 1
            gap = abs(weight - 2 * sums[0])
            if offer(job, node, contest, gain, gap, job.shortlist_places[first + i]):
                contest.gain = gain
                for k in range(lanes):
                    contest.left[k] = sums[k]
    job.shortlisted = 0


@routine
def _heights(job: Job, node: Node, sums: Doubles, count: int) -> Doubles:
    """The heights of the sums in one set of registers. This overwrites the right ones."""
    centre = centre_of(job, node)
    for k in range(job.width, -1, -1):
        source, target = sums + k * job.pitch, job.right + k * job.pitch
        shift = repeat(centre[WEIGHT + k])
        for i in range(0, count, 4):
            store(target + i, load(source + i) + load(sums + i) * shift)
    return run(job, job.height, count)


@routine
def _forbid_wrong_ways(job: Job, node: Node, scores: Doubles, count: int, floor: float) -> None:
    """Strike out the cuts that a monotone constraint forbids."""
    rights, heights = job.heights, _heights(job, node, job.right, count)
    for i in range(0, count, 4):
        store(rights + i, load(heights + i))
    lefts = _heights(job, node, job.left, count)
    for i in range(count):
        if scores[i] < floor:
            continue
        column = job.columns[job.column_order[job.places[i] >> SLOT]]
        left, right = lefts[i], rights[i]
        parts_missing = job.places[i] & (1 << SLOT) - 2 == 0  # which has no direction
        if (not parts_missing and column.direction * (right - left) < 0) or (
            min(left, right) > node.high or max(left, right) < node.low
        ):
            scores[i] = -np.inf


@helper
def _top(scores: Doubles, count: int) -> float:
    """The highest score. NaN counts as infinity."""
    store(scores + count, repeat(-np.inf))
    top, i = repeat(-np.inf), 0
    while i < count:
        score = load(scores + i)
        score = if_equal(score, score, score, repeat(np.inf))
        top = if_less(top, score, score, top)
        i += 4
    return max(max(lane(top, 0), lane(top, 1)), max(lane(top, 2), lane(top, 3)))


@helper
def floor_of(top: float, node: Node) -> float:
    return max(top - _SLACK * (node.large_gain + abs(top)), _LOWEST)


@helper
def _repeats_last(job: Job, total: Doubles, cut: int) -> bool:
    """Whether a cut has the sums of the last one shortlisted on either side, and so loses."""
    last = job.shortlisted - 1
    if last < 0 or job.places[cut] < job.shortlist_places[last]:
        return False
    sums, same, mirrored = job.shortlist + last * (2 + job.width) + 1, True, True
    for k in range(1 + job.width):
        left = job.left[k * job.pitch + cut]
        same &= left == sums[k]
        mirrored &= left == total[WEIGHT + k] - sums[k]
    return same | mirrored


@routine
def score_block(job: Job, node: Node, contest: Contest) -> None:
    """Score the cuts in the registers, shortlist those near the top, and empty the registers."""
    count, total = job.cuts, total_of(job, node)
    job.cuts = 0
    if not count:
        return
    scores = scores_of(job, node, count)
    top, floor = _top(scores, count), floor_of(contest.top_score, node)
    if top >= floor and job.monotone:
        _forbid_wrong_ways(job, node, scores, count, floor)
        top = _top(scores, count)
    if top < floor or job.stopped:
        return
    if top == np.inf:  # no guide to the others, so they all go to be judged at once
        floor = _LOWEST
    elif top > contest.top_score:
        floor = floor_of(top, node)
        if contest.top_score < floor:
            job.shortlisted = 0
        contest.top_score = top
    for i in range(count):
        if scores[i] < floor or _repeats_last(job, total, i):
            continue
        entry = job.shortlist + job.shortlisted * (FIRST + job.width)
        entry[0] = scores[i]
        for k in range(1 + job.width):
            entry[1 + k] = job.left[k * job.pitch + i]
        job.shortlist_places[job.shortlisted] = job.places[i]
        job.shortlisted += 1
    if job.shortlisted > job.block or top == np.inf:
        judge(job, node, contest)
