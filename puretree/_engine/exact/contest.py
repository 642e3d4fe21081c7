"""From a block of cuts to the one that ``splitting/choosing.py`` would choose.

Every cut gets a score from the criterion's proxy. Those near the top stay on a shortlist, and their
true gains decide among them.
"""

import numpy as np

from puretree._engine.exact.counting import column_in
from puretree._engine.exact.requests import call_back, copy, run
from puretree._engine.exact.state import (
    CENTRE,
    CHECKED_GAIN,
    CUT,
    FIRST,
    ROWS,
    SLOT,
    TOTAL,
    WEIGHT,
    Contest,
    Job,
    Node,
)
from puretree._engine.exact.summing import sums_of
from puretree._engine.quads import load, repeat, store
from puretree._engine.routines import inlined, routine
from puretree._engine.structs import Doubles

_SLACK = 2.0**-36  # scores this close to the top, relative to their scale, are shortlisted
_LOWEST = float(np.finfo(float).min)


@inlined
def tolerance(gain: float, large_gain: float) -> float:
    return 2.0**-40 * abs(gain) + 2.0**-44 * large_gain


@inlined
def without_noise(gain: float, node: Node) -> float:
    return 0.0 if abs(gain) <= 2.0**-44 * node.large_gain else gain


@inlined
def floor_of(top: float, node: Node) -> float:
    return max(top - _SLACK * (node.large_gain + abs(top)), _LOWEST)


@inlined
def begin(contest: Contest) -> None:
    contest.top_score = contest.best = -np.inf
    contest.place = -1
    contest.must_repeat = contest.near_miss = False


@inlined
def offer(node: Node, contest: Contest, rank: float, gap: float, place: int) -> bool:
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
    contest.rank = rank
    contest.gap = gap
    contest.place = place
    return True


@inlined
def true_gains(job: Job, node: Node, sums: Doubles, count: int) -> Doubles:
    """These replace the first scores. Python reports one that is NaN or infinite."""
    total = sums_of(job, node, TOTAL)
    gains = job.cuts.scores
    if job.cuts.careful or run(job, job.criterion.gain, sums, total, count, gains) == np.inf:
        call_back(job, CHECKED_GAIN, sums, total, count, gains)
    return gains


@routine
def _judge(job: Job, node: Node, contest: Contest, is_doubtful: bool) -> None:
    """Offer everything on the shortlist."""
    cuts = job.cuts
    lanes = job.shape.lanes
    weight = sums_of(job, node, TOTAL)[WEIGHT]
    if cuts.uses_proxy or cuts.careful or is_doubtful:
        true_gains(job, node, cuts.sums, cuts.shortlisted)
    for i in range(cuts.shortlisted):
        gain = cuts.scores[i]
        sums = cuts.sums + i * lanes
        if offer(node, contest, gain, abs(weight - 2 * sums[WEIGHT]), cuts.places[i]):
            contest.gain = gain
            copy(sums, contest.left, lanes)
    cuts.shortlisted = cuts.count = 0


@routine
def _forbid_wrong_ways(job: Job, node: Node, floor: float) -> None:
    """Strike out the new cuts that a monotone constraint forbids, if they could matter."""
    cuts = job.cuts
    lanes = job.shape.lanes
    found = 0
    total = sums_of(job, node, TOTAL)
    centre = sums_of(job, node, CENTRE)
    for i in range(cuts.shortlisted, cuts.count):
        if cuts.scores[i] < floor:
            continue
        sums = cuts.sums + i * lanes
        children = cuts.children + found * lanes
        weights = repeat(sums[WEIGHT]), repeat(total[WEIGHT] - sums[WEIGHT])
        for first in range(0, lanes, 4):
            own = load(sums + first)
            shift = load(centre + first)
            store(children + first, own + weights[0] * shift)
            store(children + lanes + first, load(total + first) - own + weights[1] * shift)
        found += 2
    if found:
        run(job, job.criterion.height, cuts.children, total, found, cuts.heights)
    heights = cuts.heights
    for i in range(cuts.shortlisted, cuts.count):
        if cuts.scores[i] < floor:
            continue
        left = heights[0]
        right = heights[1]
        heights = heights + 2
        direction = column_in(job, cuts.places[i] >> SLOT).direction
        parts_missing = cuts.places[i] & CUT < 2  # which has no direction
        if (not parts_missing and direction * (right - left) < 0) or (
            min(left, right) > node.high or max(left, right) < node.low
        ):
            cuts.scores[i] = -np.inf


@routine
def _top_allowed(job: Job, node: Node, floor: float) -> float:
    """Strike out the new cuts that a limit or a constraint forbids. Return the top score."""
    cuts = job.cuts
    lanes = job.shape.lanes
    fewest = float(job.limits.leaf_rows)
    sums = cuts.sums
    scores = cuts.scores
    most = node.end - node.start - fewest
    top = -np.inf
    for i in range(cuts.shortlisted, cuts.count):
        rows = sums[i * lanes + ROWS]
        scores[i] = scores[i] if (fewest <= rows) & (rows <= most) else -np.inf
    if job.limits.monotone:
        _forbid_wrong_ways(job, node, floor)
    for i in range(cuts.shortlisted, cuts.count):
        if not scores[i] <= top:
            top = scores[i] if scores[i] == scores[i] else np.inf
    return top


@inlined
def _are_alike(job: Job, total: Doubles, one: Doubles, other: Doubles) -> bool:
    """Whether two cuts have the same sums, on either side."""
    same = mirrored = True
    for k in range(WEIGHT, FIRST + job.shape.width):
        same &= one[k] == other[k]
        mirrored &= one[k] == total[k] - other[k]
    return same | mirrored


@routine
def sift(job: Job, node: Node, contest: Contest, is_last: bool) -> None:
    """Score the new cuts, and keep those near the top. After the last, the contest has a leader."""
    cuts = job.cuts
    lanes = job.shape.lanes
    total = sums_of(job, node, TOTAL)
    first = kept = cuts.shortlisted
    program = job.criterion.score if cuts.uses_proxy else job.criterion.gain
    top = -np.inf
    if cuts.count > first:
        top = run(
            job, program, cuts.sums + first * lanes, total, cuts.count - first, cuts.scores + first
        )
    floor = floor_of(contest.top_score, node)
    scores = cuts.scores
    places = cuts.places
    if top >= floor and (job.limits.monotone or job.limits.leaf_rows > 1):
        top = _top_allowed(job, node, floor)
    if top == np.inf:  # no guide to the others, so they all go to be judged at once
        floor = _LOWEST
    elif top > contest.top_score:
        floor = floor_of(top, node)
        kept = 0 if contest.top_score < floor else kept
        contest.top_score = top
    near = cuts.near
    found = 0
    for i in range(first, cuts.count if top >= floor else first):
        near[found] = i
        found += not scores[i] < floor
    for k in range(found):
        i = near[k]
        sums = cuts.sums + i * lanes
        if kept and _are_alike(job, total, sums, cuts.sums + (kept - 1) * lanes):
            if places[i] > places[kept - 1]:
                continue
            kept -= 1
        copy(sums, cuts.sums + kept * lanes, lanes)
        scores[kept] = scores[i]
        places[kept] = places[i]
        kept += 1
    cuts.shortlisted = cuts.count = kept
    if kept and (is_last or kept > cuts.block // 2 or top == np.inf):
        _judge(job, node, contest, top == np.inf)


@inlined
def sift_if_full(job: Job, node: Node, contest: Contest) -> None:
    if job.cuts.count >= job.cuts.block:
        sift(job, node, contest, False)
