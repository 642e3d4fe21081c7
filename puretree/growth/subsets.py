"""Candidate splits of categorical columns. Missing counts as a level.

Every way of searching is a run for the scan kernel: levels in some order, or a Gray code.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from puretree.criteria.criterion import Criterion, checked
from puretree.growth.candidates import Candidates
from puretree.growth.chance import MOST_LEVELS_ENUMERATED, likely_orders
from puretree.growth.job import Level
from puretree.growth.sums import NO_LABELS
from puretree.growth.thresholds import Sorted, shortlist
from puretree.kernels.layout import ITEM, ROWS, WEIGHT, Amounts, Runs, Shortlist
from puretree.values import Array, spans


class _Levels(NamedTuple):
    """The levels present for each task, one task after another, in the order of their codes."""

    region: Array
    column: Array
    slot: Array
    sizes: Array
    code: Array
    sums: Array

    def only(self, chosen: Array) -> "_Levels":
        if chosen.all():
            return self
        cells = np.flatnonzero(chosen.repeat(self.sizes))
        tasks = (field[chosen] for field in self[:4])
        return _Levels._make([*tasks, self.code.take(cells), self.sums.take(cells, axis=0)])


def claimed_order(criterion: Criterion, sums: Array) -> Array | None:
    """The criterion's key for each of these levels, if it claims to have one."""
    with np.errstate(all="ignore"):
        known = criterion.order is not None and criterion.order(sums[:2]) is not None
    return checked(criterion, "order", sums) if known else None


def subset_candidates(
    level: Level, ordered: Sorted, best: Array
) -> Iterator[tuple[Candidates, Array]]:
    """Subsets near the best score, each batch with the best so far."""
    job, runs = level.job, ordered.runs
    if ordered.merged:
        keys, sizes = runs.keys, runs.sizes
        sums = ordered.amounts.table.take(keys & ITEM, axis=0)
    else:
        sums, keys, sizes = job.kernels.merge(runs, ordered.amounts)
    levels = _Levels(runs.regions, ordered.columns, ordered.slots, sizes, keys >> 32, sums)
    levels = levels.only(sizes > 1)
    sizes = levels.sizes
    if not len(sizes):
        return
    key = claimed_order(job.statistics.criterion, job.statistics.seen(levels.sums))
    sparse = (level.regions.sizes[levels.region] < job.limits.level_rows * sizes) | (sizes == 2)
    exact = np.full(len(sizes), key is not None)
    if job.limits.leaf_rows > 1:  # the limit may rule out the best cut, and then order fails
        least = np.minimum.reduceat(levels.sums[:, ROWS], sizes.cumsum() - sizes)
        exact &= least >= job.limits.leaf_rows
    few = ~sparse & ~exact & (sizes <= MOST_LEVELS_ENUMERATED)
    searches = []
    if key is not None:
        key = np.where(sparse.repeat(sizes), 0, key).compress(~few.repeat(sizes))
        searches.append((levels.only(~few), key[:, None]))
    else:
        plain, many = levels.only(sparse), levels.only(~sparse & ~few)
        searches.append((plain, np.zeros((len(plain.code), 1))))
        if len(many.sizes):
            searches.append((many, likely_orders(job.statistics.seen(many.sums), many.sizes)))
    for part, orders in searches:
        for number, order in enumerate(orders.T if len(part.sizes) else ()):
            found, best = _in_order(level, part, order, number, best)
            yield found, best
    for size in np.unique(sizes[few]).tolist():
        chosen = few & (sizes == size)
        batch = (chosen.cumsum() << size) >> 20  # about a million subsets at a time
        for number in np.unique(batch[chosen]):
            found, best = _every_subset(level, levels.only(chosen & (batch == number)), size, best)
            yield found, best


def _scan(
    level: Level, levels: _Levels, keys: Array, sizes: Array, sums: Array, best: Array
) -> tuple[Shortlist, Array]:
    """The shortlist, and how far into its run each cut on it is."""
    runs = Runs(keys, sizes.cumsum() - sizes, sizes, levels.region)
    found = shortlist(level, runs, Amounts(sums, NO_LABELS, level.job.statistics.width), best)
    return found, found.last - runs.starts[found.run]


def _in_order(
    level: Level, levels: _Levels, key: Array, number: int, best: Array
) -> tuple[Candidates, Array]:
    order = level.job.kernels.argsort_within(np.ascontiguousarray(key), levels.sizes)
    places = np.arange(len(order))
    found, cut = _scan(level, levels, places << 32 | order, levels.sizes, levels.sums, best)
    rank = np.empty_like(order)
    rank[order] = places
    sizes = levels.sizes[found.run]
    cells = spans(found.last - cut, sizes)
    left = rank.take(cells) <= found.last.repeat(sizes)
    return _subsets(level, levels, found, number * sizes + cut, cells, left), found.best


def _every_subset(
    level: Level, levels: _Levels, size: int, best: Array
) -> tuple[Candidates, Array]:
    """Walk a Gray code over all levels but the last: each step adds or removes one level."""
    steps = np.arange(1, 2 ** (size - 1))
    gray, flipped = steps ^ steps >> 1, np.bitwise_count((steps & -steps) - 1).astype(int)
    removed = gray >> flipped & 1 == 0
    rest = np.delete(np.arange(size), size - 2)  # added at the end, to reach the region's total
    items = np.r_[flipped + removed * len(levels.code), rest]
    walk = np.minimum(np.arange(len(items)), len(steps)) << 32 | items
    firsts = size * np.arange(len(levels.sizes))
    keys, lengths = (firsts[:, None] + walk).ravel(), np.full(len(firsts), len(walk))
    found, step = _scan(level, levels, keys, lengths, np.r_[levels.sums, -levels.sums], best)
    cells = (firsts[found.run, None] + np.arange(size)).ravel()
    left = (gray[step, None] >> np.arange(size) & 1 == 1).ravel()
    return _subsets(level, levels, found, step, cells, left), found.best


def _subsets(
    level: Level, levels: _Levels, found: Shortlist, place: Array, cells: Array, left: Array
) -> Candidates:
    """Put the heavier side on the right, and on a tie the side without the first level."""
    region, sizes, code = levels.region[found.run], levels.sizes[found.run], levels.code[cells]
    firsts = sizes.cumsum() - sizes
    right = level.sums.totals.take(region, axis=0) - found.left
    excess = found.left[:, WEIGHT] - right[:, WEIGHT]
    swap = (excess > 0) | (excess == 0) & ~left[firsts]
    members = (np.arange(len(region)) << 32).repeat(sizes) | code
    nothing = np.zeros(len(region), np.int64)
    return Candidates(
        region=region,
        column=levels.column[found.run],
        precedence=levels.slot[found.run] << 34 | place,
        least=nothing + 1,
        most=nothing,
        next=nothing,
        saw_missing=code[firsts] == 0,
        left=np.where(swap[:, None], right, found.left),
        members=members.compress(left != swap.repeat(sizes)),
    )
