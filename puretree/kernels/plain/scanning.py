"""Scoring every cut of sorted runs, and keeping those that may be the best."""

from collections.abc import Callable, Iterator

import numpy as np

from puretree.kernels.layout import (
    FIRST,
    ITEM,
    ROWS,
    SLACK,
    WEIGHT,
    Amounts,
    Runs,
    Shortlist,
    lanes,
)
from puretree.values import Array, spans

Score = Callable[[Array, Array], Array]
_BLOCK = 2**15  # numbers in a block of sums: enough to hide NumPy's overhead, and still in cache


def prepare(score: Score, width: int) -> Score:
    """What ``scan`` wants for a function of the left and right sums of ``width`` statistics."""
    return score


def _dense(amounts: Amounts, items: Array) -> Array:
    table = amounts.table.take(items, axis=0)
    if table.shape[1] == lanes(amounts.width):
        return table
    wide = np.zeros((len(items), lanes(amounts.width)))
    wide[:, :FIRST] = table[:, :FIRST]
    wide[np.arange(len(items)), FIRST + amounts.labels.take(items)] = table[:, WEIGHT]
    return wide


def _cuts(runs: Runs, amounts: Amounts, totals: Array) -> Iterator[tuple[Array, Array, Array]]:
    """Blocks of cuts: the run, the place in it of the last item on the left, and the left sums."""
    ends = runs.sizes.cumsum()
    firsts = ends - runs.sizes
    in_place = np.array_equal(runs.starts - runs.starts[0], firsts)
    keys = (
        runs.keys[runs.starts[0] :] if in_place else runs.keys.take(spans(runs.starts, runs.sizes))
    )
    step = max(_BLOCK // totals.shape[1], 256)
    so_far = np.zeros(totals.shape[1])
    for a in range(0, ends[-1] - 1, step):
        b = min(a + step, ends[-1] - 1)
        first, last = np.searchsorted(ends, (a, b), "right")
        closing = ends[first:last] - 1 - a
        sums = _dense(amounts, keys[a:b] & ITEM)
        # Taking a run's total from its last item starts the next run at exactly zero.
        sums[0] += so_far
        sums[closing] = sums.take(closing, axis=0) - totals.take(runs.regions[first:last], axis=0)
        pairs = sums if sums.shape[1] % 2 else sums.view(complex)  # two lanes for one addition
        pairs.cumsum(axis=0, out=pairs)
        so_far = sums[-1]
        code = keys[a : b + 1] >> 32
        differs = code[1:] != code[:-1]
        differs[closing] = False
        cuts = np.flatnonzero(differs)
        lengths = np.diff(closing, prepend=-1, append=b - a - 1)
        run = np.arange(first, last + 1).repeat(lengths).take(cuts)
        yield run, cuts + a, sums.take(cuts, axis=0)


def scan(
    runs: Runs,
    amounts: Amounts,
    totals: Array,
    unit: Array,
    best: Array,
    min_rows: int,
    score: Score,
) -> Shortlist:
    """The cuts that score NaN or near their region's best, ``unit`` being the scores' scale."""
    best, used = best.copy(), slice(WEIGHT, FIRST + amounts.width)
    floor = best - SLACK * (unit + np.abs(best))
    found = [(np.empty(0, np.intp), np.empty(0, np.intp), totals[:0], best[:0])]
    with np.errstate(all="ignore"):
        for run, place, left in _cuts(runs, amounts, totals):
            region = runs.regions.take(run)
            right = totals.take(region, axis=0) - left
            if min_rows > 1:
                ok = np.flatnonzero(np.minimum(left[:, ROWS], right[:, ROWS]) >= min_rows)
                run, place, region = run.take(ok), place.take(ok), region.take(ok)
                left, right = left.take(ok, axis=0), right.take(ok, axis=0)
            if not len(run):
                continue
            scores = score(np.asfortranarray(left[:, used]), np.asfortranarray(right[:, used]))
            near = np.flatnonzero(~(scores < floor.take(region)) & (scores != -np.inf))
            scores, region = scores.take(near), region.take(near)
            np.maximum.at(best, region, np.where(scores < np.inf, scores, -np.inf))
            top = best.take(region)
            floor[region] = bar = top - SLACK * (unit.take(region) + np.abs(top))
            still = np.flatnonzero(~(scores < bar))
            near = near.take(still)
            found.append((run[near], place[near], left.take(near, axis=0), scores[still]))
    run, place, left, scores = map(np.concatenate, zip(*found, strict=True))
    kept = np.flatnonzero(~(scores < floor.take(runs.regions.take(run))))
    run = run.take(kept)
    last = place.take(kept) + (runs.starts - (runs.sizes.cumsum() - runs.sizes)).take(run)
    return Shortlist(run, last, left.take(kept, axis=0), best)
