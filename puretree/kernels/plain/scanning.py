"""Scoring every cut of sorted runs, and keeping those that may be the best."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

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
)
from puretree.values import Array, spans

Score = Callable[[Array, Array], Array]
_BLOCK = 2**16  # numbers in a block of sums: enough to hide NumPy's overhead, and still in cache
_LOWEST = np.finfo(float).min


def prepare(score: Score, checked: Score, width: int) -> Score:
    """What ``scan`` wants for a function of the left and right sums of ``width`` statistics.

    ``checked`` is the same function, with an error for an answer of the wrong shape.
    """
    return checked


class _Running:
    """Running sums of items, a block at a time, in the lanes from ``first`` on.

    Lanes are added in pairs, as complex numbers, which takes no longer than one lane does.
    """

    def __init__(self, amounts: Amounts, totals: Array, first: int) -> None:
        self.amounts, self.size = amounts, FIRST + amounts.width - first
        # Two classes fill one pair, and their weight is their sum.
        self.implied = int(first == WEIGHT and amounts.width == 2 and len(amounts.labels) > 0)
        self.lanes = slice(first + self.implied, FIRST + amounts.width)
        self.wide = amounts.table.shape[1] < totals.shape[1]
        self.totals = self._paired(totals)
        self.table = amounts.table if self.wide else self._paired(amounts.table)
        self.so_far = np.zeros(self.totals.shape[1], complex)

    def _paired(self, sums: Array) -> Array:
        used = sums[:, self.lanes]
        if used.shape[1] % 2:
            used = np.concatenate([used, np.zeros((len(sums), 1))], axis=1)
        return np.ascontiguousarray(used.view(complex))

    def __call__(self, items: Array, closing: Array, regions: Array) -> Array:
        """Taking its region's total from each ``closing`` item starts the next run at zero."""
        pairs = self.table.take(items, axis=0, mode="wrap")  # skips a check of the bounds
        if self.wide:
            table, pairs = pairs, np.zeros((len(items), len(self.so_far)), complex)
            sums, before = pairs.view(float), FIRST - self.lanes.start
            sums[:, :before] = table[:, self.lanes.start : FIRST]
            sums[np.arange(len(items)), before + self.amounts.labels.take(items)] = table[:, WEIGHT]
        pairs[0] += self.so_far
        pairs[closing] = pairs.take(closing, axis=0) - self.totals.take(regions, axis=0)
        pairs.cumsum(axis=0, out=pairs)
        self.so_far = pairs[-1].copy()
        return pairs

    def by_lane(self, pairs: Array) -> Array:
        sums = np.empty((self.size, len(pairs)))
        sums[self.implied :] = pairs.view(float).T[: self.size - self.implied]
        if self.implied:
            np.add(sums[1], sums[2], out=sums[0])
        return sums


class _Block(NamedTuple):
    """Candidate cuts. ``lengths`` says how many each of the consecutive ``runs`` has."""

    runs: Array
    lengths: Array
    places: Array  # of the last item on the left, counting through all the runs
    left: Array  # (lanes, cuts)
    false: Array  # entries that only hold a place, where dropping them would cost more


def _blocks(runs: Runs, running: _Running) -> Iterator[_Block]:
    ends = runs.sizes.cumsum()
    keys = runs.keys[runs.starts[0] :]
    if not np.array_equal(runs.starts - runs.starts[0], ends - runs.sizes):
        keys = runs.keys.take(spans(runs.starts, runs.sizes))
    step, closable = max(_BLOCK // running.size, 256), runs.sizes.min() > 1
    for a in range(0, ends[-1] - 1, step):
        b = min(a + step, ends[-1] - 1)
        first, last = ends.searchsorted((a, b), "right")
        closing = ends[first:last] - (a + 1)
        sums = running(keys[a:b] & ITEM, closing, runs.regions[first:last])
        same = keys[a + 1 : b + 1] ^ keys[a:b] <= ITEM
        same[closing] = True
        edges = np.concatenate([[0], closing + 1, [b - a]])
        if closable and not same[0] and 4 * np.count_nonzero(same) < b - a:
            sums[closing] = sums.take(closing - 1, axis=0)  # so that every side has weight
            places, false = np.arange(a, b), same.nonzero()[0]
        else:
            cuts = (~same).nonzero()[0]
            sums, edges, places, false = (
                sums.take(cuts, axis=0),
                cuts.searchsorted(edges),
                cuts + a,
                cuts[:0],
            )
        lengths = edges[1:] - edges[:-1]
        filled = lengths.nonzero()[0]
        if len(filled):
            yield _Block(filled + first, lengths.take(filled), places, running.by_lane(sums), false)


def _floor(best: Array, unit: Array) -> Array:
    floor: Array = np.maximum(best - SLACK * (unit + np.abs(best)), _LOWEST)
    return floor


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
    # Where each item is one row, a cut's place says how many rows it has on the left.
    first = WEIGHT if min_rows == 1 and (amounts.table[:, ROWS] == 1).all() else ROWS
    running = _Running(amounts, totals, first)
    best, by_lane = best.copy(), running.by_lane(running.totals)
    found = [(np.empty(0, np.intp), by_lane[:, :0].T, best[:0])]
    with np.errstate(all="ignore"):
        for block in _blocks(runs, running):
            regions, left = runs.regions.take(block.runs), block.left
            right = by_lane.take(regions, axis=1).repeat(block.lengths, axis=1)
            right -= left
            scores = np.array(score(left[WEIGHT - first :].T, right[WEIGHT - first :].T))
            scores[block.false] = -np.inf
            if min_rows > 1:
                np.putmask(scores, np.minimum(left[ROWS], right[ROWS]) < min_rows, -np.inf)
            tops = np.maximum.reduceat(scores, block.lengths.cumsum() - block.lengths)
            np.maximum.at(best, regions, np.where(tops < np.inf, tops, -np.inf))
            floor = _floor(best.take(regions), unit.take(regions))
            if not (tops < floor).all():
                near = (~(scores < floor.repeat(block.lengths))).nonzero()[0]
                found.append(
                    (block.places.take(near), left.take(near, axis=1).T, scores.take(near))
                )
        places, left, scores = map(np.concatenate, zip(*found, strict=True))
        ends = runs.sizes.cumsum()
        run = ends.searchsorted(places, "right")
        kept = (~(scores < _floor(best, unit).take(runs.regions.take(run)))).nonzero()[0]
    run, sums = run.take(kept), np.zeros((len(kept), totals.shape[1]))
    places = places.take(kept) - (ends - runs.sizes).take(run)
    sums[:, ROWS] = places + 1
    sums[:, first : first + running.size] = left[kept]
    return Shortlist(run, runs.starts.take(run) + places, sums, best)
