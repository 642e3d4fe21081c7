"""The best split of every region in a level."""

from collections.abc import Iterator

import numpy as np

from puretree.growth.candidates import Candidates, contenders, join, no_candidates, winners
from puretree.growth.chance import shuffled_columns
from puretree.growth.job import Level
from puretree.growth.subsets import subset_candidates
from puretree.growth.sums import NO_LABELS
from puretree.growth.thresholds import Sorted, threshold_candidates
from puretree.kernels.layout import Amounts, Runs, Tasks
from puretree.values import Array

_CHUNK = 2**22  # numbers of scratch to hold at once
_MOST_BINS = 2**12  # past this, sorting a column beats counting it
_CARRIED, _COUNTED, _SORTED = range(3)


def best_splits(level: Level) -> Candidates:
    """The winning split of each region that has one, in the order of the regions."""
    job, waiting = level.job, np.arange(len(level.starts))
    columns, sampled = len(job.bins), job.limits.features
    if not len(waiting):
        return no_candidates(level.sums.totals.shape[1])
    if sampled is None:
        return _search(level, waiting, np.arange(columns)[:, None])
    order, found = shuffled_columns(level.regions.key, columns), []
    for first in range(0, columns, sampled):  # a region whose sample can't split it looks further
        sample = order[:, first : first + sampled].take(waiting, axis=0)
        found.append(_search(level, waiting, np.ascontiguousarray(sample.T)))
        waiting = np.delete(waiting, waiting.searchsorted(found[-1].region))
        if not len(waiting):
            break
    won = join(found)
    return won.take(np.argsort(won.region)) if len(found) > 1 else won


def _search(level: Level, regions: Array, columns: Array) -> Candidates:
    """Search ``columns[slot, i]`` for ``regions[i]``; one column of ``columns`` serves for all."""
    job, lanes = level.job, level.sums.totals.shape[1]
    best, found = np.full(len(level.starts), -np.inf), [no_candidates(lanes)]
    for ordered in _sorted(level, regions, columns):
        propose = subset_candidates if job.categorical[ordered.columns[0]] else threshold_candidates
        for candidates, best_so_far in propose(level, ordered, best):
            best = best_so_far
            crowded = len(candidates.region) * lanes > _CHUNK // 16 + 32 * lanes * len(regions)
            found.append(contenders(level, candidates) if crowded else candidates)
    return winners(level, join(found[1:] or found))


def _sorted(level: Level, regions: Array, columns: Array) -> Iterator[Sorted]:
    """Every pair of region and column in order, by whichever way is cheapest for the column."""
    job, sizes, lanes = level.job, level.regions.sizes, level.sums.totals.shape[1]
    typical = len(level.regions.rows) / len(sizes)
    way = np.where(job.bins <= min(2 * typical, _MOST_BINS), _COUNTED, _SORTED)
    if level.keys is not None:
        way[job.carried] = _CARRIED
    if level.regions.histograms is not None:
        way[:] = _COUNTED
    groups = (way + 3 * job.categorical).take(columns)
    for group in np.flatnonzero(np.bincount(groups.ravel())).tolist():
        slots, tasks = _pairs(regions, columns, groups == group)
        for part in _chunks(level, tasks, group % 3, lanes):
            order = (_carried, _counted, _freshly_sorted)[group % 3]
            runs, amounts = order(level, Tasks(tasks.regions[part], tasks.columns[part]))
            yield Sorted(runs, amounts, tasks.columns[part], slots[part], group % 3 == _COUNTED)


def _pairs(regions: Array, columns: Array, chosen: Array) -> tuple[Array, Tasks]:
    """The slots and the tasks where ``chosen`` is true, one slot after another."""
    slots = np.arange(len(columns)).repeat(chosen.sum(axis=1) * (len(regions) // columns.shape[1]))
    places = chosen.ravel().nonzero()[0]
    if columns.shape[1] == len(regions):
        return slots, Tasks(regions.take(places - slots * len(regions)), columns.take(places))
    everywhere = regions[None].repeat(len(places), axis=0).ravel()
    return slots, Tasks(everywhere, columns.take(places).repeat(len(regions)))


def _chunks(level: Level, tasks: Tasks, way: int, lanes: int) -> list[slice]:
    """Stretches of tasks that need a bounded amount of memory."""
    bins, sizes = level.job.bins, level.regions.sizes
    rows = len(level.regions.rows) * len(bins)
    if (len(sizes) * bins.sum() if way == _COUNTED else rows) * lanes <= _CHUNK:
        return [slice(None)]
    cost = bins.take(tasks.columns) * lanes if way == _COUNTED else sizes.take(tasks.regions)
    if way != _COUNTED and level.job.categorical[tasks.columns[0]]:
        cost = cost * lanes
    spent = cost.cumsum()
    edges = np.searchsorted(spent, np.arange(_CHUNK, spent[-1], _CHUNK), "right")
    bounds = sorted({0, *edges.tolist(), len(cost)})
    return list(map(slice, bounds[:-1], bounds[1:]))


def _carried(level: Level, tasks: Tasks) -> tuple[Runs, Amounts]:
    assert level.keys is not None
    first = np.zeros(len(level.job.bins), np.int64)
    first[level.job.carried] = np.arange(len(level.keys)) * level.keys.shape[1]
    starts = first.take(tasks.columns) + level.starts.take(tasks.regions)
    sizes = level.regions.sizes.take(tasks.regions)
    return Runs(level.keys.ravel(), starts, sizes, tasks.regions), level.amounts


def _freshly_sorted(level: Level, tasks: Tasks) -> tuple[Runs, Amounts]:
    sizes = level.regions.sizes.take(tasks.regions)
    return Runs(level.sort(tasks), sizes.cumsum() - sizes, sizes, tasks.regions), level.amounts


def _counted(level: Level, tasks: Tasks) -> tuple[Runs, Amounts]:
    job, regions, lengths = level.job, level.regions, level.job.bins.take(tasks.columns)
    if regions.histograms is None:
        where = regions.rows, level.starts, regions.sizes
        sums = job.kernels.count(
            job.columns.codes, *where, level.sums.amounts, level.sums.at, tasks, job.bins
        )
        offsets = lengths.cumsum() - lengths
    else:
        sums = np.concatenate(regions.histograms)
        offsets = tasks.regions * job.columns.offsets[-1] + job.columns.offsets[tasks.columns]
    keys, sizes = job.kernels.occupied(sums, offsets, lengths)
    runs = Runs(keys, sizes.cumsum() - sizes, sizes, tasks.regions)
    return runs, Amounts(sums, NO_LABELS, job.statistics.width)
