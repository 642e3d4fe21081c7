"""From blocks of cuts to the one split that ``splitting/choosing.py`` would choose.

Every cut gets a score from the criterion's proxy, which is cheaper than its gain. Those near the
top stay on a shortlist. Each of these is then considered by its true gain, against the best so far.
"""

import numpy as np

from puretree._engine.exact.callbacks import copy, evaluate, evaluate_in_python
from puretree._engine.exact.histograms import column_in
from puretree._engine.exact.keys import NO_CUT, SLOT_SHIFT, number_of
from puretree._engine.exact.state import (
    CENTRE,
    CHECKED_GAIN,
    FIRST_STAT,
    ROWS,
    TOTAL,
    WEIGHT,
    BestSplit,
    ExactNode,
    GrowthJob,
)
from puretree._engine.exact.sums import sums_of
from puretree._engine.quads import load, repeat, store
from puretree._engine.routines import inlined, routine
from puretree._engine.structs import Doubles

# These two equal the factors of ``tolerance`` and ``without_noise`` in splitting/region.py.
_RELATIVE_TOLERANCE = 2.0**-40  # of the gain itself
_NOISE = 2.0**-44  # of a large gain

CLOSE_CALL = 4  # a difference within this factor of the tolerance could fall on either side of it
_SHORTLIST_MARGIN = 2.0**-36  # scores this close to the top, relative to their scale, are kept
_LOWEST = float(np.finfo(float).min)  # a floor that only a forbidden cut's -inf is below


@inlined
def tolerance(gain: float, large_gain: float) -> float:
    """How far two gains near ``gain`` may differ through rounding alone."""
    return _RELATIVE_TOLERANCE * abs(gain) + _NOISE * large_gain


@inlined
def without_noise(gain: float, node: ExactNode) -> float:
    return 0.0 if abs(gain) <= _NOISE * node.large_gain else gain


@inlined
def shortlist_floor(top: float, node: ExactNode) -> float:
    """The least score that stays on the shortlist, when the highest is ``top``."""
    return max(top - _SHORTLIST_MARGIN * (node.large_gain + abs(top)), _LOWEST)


@inlined
def reset(best: BestSplit) -> None:
    best.top_score = -np.inf
    best.top_rank = -np.inf
    best.cut_id = NO_CUT
    best.must_repeat = False
    best.is_close_call = False


@inlined
def consider(node: ExactNode, best: BestSplit, rank: float, unevenness: float, cut_id: int) -> bool:
    """Make a split the best if it is tied for the top rank, and is the most even of those tied.

    Return whether it is. The caller then records its gain and its sums.
    """
    if rank == -np.inf:
        return False
    top_rank = max(rank, best.top_rank)
    allowed = tolerance(top_rank, node.large_gain)
    least_tied = top_rank - allowed
    if allowed / CLOSE_CALL < abs(rank - best.top_rank) < allowed * CLOSE_CALL:
        best.is_close_call = True

    if best.top_rank < least_tied:  # this split beats all the earlier ones outright
        best.cut_id = NO_CUT
        best.must_repeat = False
    elif best.cut_id != NO_CUT and best.rank < least_tied:
        best.must_repeat = True
    best.top_rank = top_rank

    if rank < least_tied:
        return False
    if best.cut_id != NO_CUT:
        if unevenness > best.unevenness:
            return False
        if unevenness == best.unevenness and cut_id > best.cut_id:
            return False
    best.rank = rank
    best.unevenness = unevenness
    best.cut_id = cut_id
    return True


@inlined
def true_gains(job: GrowthJob, node: ExactNode, sums: Doubles, count: int) -> Doubles:
    """The gains of some left sums, written over the first of the cuts' scores.

    If one is NaN or infinite, Python works them out again and reports it.
    """
    total = sums_of(job, node, TOTAL)
    gains = job.cuts.scores
    program = job.criterion.gain
    if job.cuts.gains_from_python or evaluate(job, program, sums, total, count, gains) == np.inf:
        evaluate_in_python(job, CHECKED_GAIN, sums, total, count, gains)
    return gains


@routine
def _consider_shortlist(
    job: GrowthJob, node: ExactNode, best: BestSplit, has_bad_score: bool
) -> None:
    """Consider each cut on the shortlist by its true gain, and empty the list."""
    cuts = job.cuts
    lanes = job.layout.lanes
    weight = sums_of(job, node, TOTAL)[WEIGHT]
    if cuts.uses_proxy or cuts.gains_from_python or has_bad_score:
        true_gains(job, node, cuts.sums, cuts.shortlisted)
    for i in range(cuts.shortlisted):
        gain = cuts.scores[i]
        sums = cuts.sums + i * lanes
        if consider(node, best, gain, abs(weight - 2 * sums[WEIGHT]), cuts.ids[i]):
            best.gain = gain
            copy(sums, best.left_sums, lanes)
    cuts.shortlisted = 0
    cuts.count = 0


@routine
def _apply_monotone_constraints(job: GrowthJob, node: ExactNode, floor: float) -> None:
    """Give a score of -inf to the new cuts that ``allows`` in ``splitting/monotone.py`` forbids.

    Those below the floor can't be chosen anyway, and are skipped.
    """
    cuts = job.cuts
    lanes = job.layout.lanes
    total = sums_of(job, node, TOTAL)
    centre = sums_of(job, node, CENTRE)
    n_children = 0
    for i in range(cuts.shortlisted, cuts.count):
        if cuts.scores[i] < floor:
            continue
        sums = cuts.sums + i * lanes
        children = cuts.children + n_children * lanes
        left_weight = repeat(sums[WEIGHT])
        right_weight = repeat(total[WEIGHT] - sums[WEIGHT])
        for quad in range(0, lanes, 4):  # heights come from sums that are not centred
            own = load(sums + quad)
            shift = load(centre + quad)
            store(children + quad, own + left_weight * shift)
            store(children + lanes + quad, load(total + quad) - own + right_weight * shift)
        n_children += 2
    if n_children:
        evaluate(job, job.criterion.height, cuts.children, total, n_children, cuts.heights)

    child = 0
    for i in range(cuts.shortlisted, cuts.count):
        if cuts.scores[i] < floor:
            continue
        left = cuts.heights[child]
        right = cuts.heights[child + 1]
        child += 2
        direction = column_in(job, cuts.ids[i] >> SLOT_SHIFT).direction
        compares_values = number_of(cuts.ids[i]) > 0  # cut 0 only separates the missing values
        is_wrong_way = compares_values and direction * (right - left) < 0
        clipped_alike = min(left, right) > node.high or max(left, right) < node.low
        if is_wrong_way or clipped_alike:
            cuts.scores[i] = -np.inf


@routine
def _top_allowed_score(job: GrowthJob, node: ExactNode, floor: float) -> float:
    """Give a score of -inf to the new cuts that a limit or a constraint forbids.

    Return the top score of the rest, where NaN counts as inf.
    """
    cuts = job.cuts
    lanes = job.layout.lanes
    sums = cuts.sums
    scores = cuts.scores
    fewest = float(job.limits.min_leaf_rows)
    most = node.end - node.start - fewest
    for i in range(cuts.shortlisted, cuts.count):
        rows = sums[i * lanes + ROWS]
        scores[i] = scores[i] if (fewest <= rows) & (rows <= most) else -np.inf  # branch-free
    if job.limits.monotone:
        _apply_monotone_constraints(job, node, floor)

    top = -np.inf
    for i in range(cuts.shortlisted, cuts.count):
        if not scores[i] <= top:  # it is higher, or NaN
            top = np.inf if np.isnan(scores[i]) else scores[i]
    return top


@inlined
def _have_same_children(job: GrowthJob, total: Doubles, one: Doubles, other: Doubles) -> bool:
    """Whether two cuts give children with the same sums, perhaps with left and right swapped."""
    same = True
    mirrored = True
    for k in range(WEIGHT, FIRST_STAT + job.layout.n_stats):
        same &= one[k] == other[k]
        mirrored &= one[k] == total[k] - other[k]
    return same | mirrored


@inlined
def _add_to_shortlist(job: GrowthJob, total: Doubles, kept: int, floor: float) -> int:
    """Put the new cuts that reach the floor after the first ``kept``. Return the list's length."""
    cuts = job.cuts
    lanes = job.layout.lanes
    scores = cuts.scores
    ids = cuts.ids
    near_top = cuts.near_top
    found = 0
    for i in range(cuts.shortlisted, cuts.count):
        near_top[found] = i  # a branch-free append, which keeps NaN too
        found += not scores[i] < floor

    for k in range(found):
        i = near_top[k]
        sums = cuts.sums + i * lanes
        if kept and _have_same_children(job, total, sums, cuts.sums + (kept - 1) * lanes):
            if ids[i] > ids[kept - 1]:  # the two are tied in every way, so only the earlier stays
                continue
            kept -= 1
        copy(sums, cuts.sums + kept * lanes, lanes)
        scores[kept] = scores[i]
        ids[kept] = ids[i]
        kept += 1
    return kept


@routine
def shortlist(job: GrowthJob, node: ExactNode, best: BestSplit, is_last: bool) -> None:
    """Score the new cuts, and keep those near the top. After the last, ``best`` is up to date."""
    cuts = job.cuts
    total = sums_of(job, node, TOTAL)
    first = cuts.shortlisted
    top = -np.inf
    if cuts.count > first:
        program = job.criterion.score if cuts.uses_proxy else job.criterion.gain
        sums = cuts.sums + first * job.layout.lanes
        top = evaluate(job, program, sums, total, cuts.count - first, cuts.scores + first)

    floor = shortlist_floor(best.top_score, node)
    if top >= floor and (job.limits.monotone or job.limits.min_leaf_rows > 1):
        top = _top_allowed_score(job, node, floor)

    kept = cuts.shortlisted
    has_bad_score = top == np.inf
    if has_bad_score:  # it is no guide to the others, so they are all considered at once
        floor = _LOWEST
    elif top > best.top_score:
        floor = shortlist_floor(top, node)
        if best.top_score < floor:  # the whole of the old shortlist falls below the new floor
            kept = 0
        best.top_score = top
    if top >= floor:
        kept = _add_to_shortlist(job, total, kept, floor)
    cuts.shortlisted = kept
    cuts.count = kept

    if kept and (is_last or kept > cuts.block // 2 or has_bad_score):
        _consider_shortlist(job, node, best, has_bad_score)


@inlined
def shortlist_if_full(job: GrowthJob, node: ExactNode, best: BestSplit) -> None:
    if job.cuts.count >= job.cuts.block:
        shortlist(job, node, best, False)
