"""One step of growth: look at a batch of regions, then divide those that have a split."""

from functools import partial, reduce
from operator import iadd
from typing import NamedTuple

import numpy as np

from puretree.growth.candidates import Candidates, gains
from puretree.growth.chance import child_keys
from puretree.growth.job import Inheritance, Job, Level, Regions, select
from puretree.growth.search import best_splits
from puretree.growth.sums import Sums, summarise, tolerance
from puretree.kernels.layout import ITEM, ROWS, WEIGHT, Tasks, Tests
from puretree.values import Array, remembered

MOST_KEYS_CARRIED = 2**23  # a larger batch sorts afresh, which needs no more memory as it grows
_WORTH_THREADS = 2**19  # cells to count


class Nodes(NamedTuple):
    """What the tree keeps of a batch of regions."""

    offset: Array
    depth: Array
    rows: Array
    value: Array
    weight: Array
    members: Array  # the rows themselves, if the job keeps them


class Splits(NamedTuple):
    """What the tree keeps of the splits that a batch has, should it take them."""

    offset: Array
    depth: Array
    gain: Array
    decrease: Array  # the gain times the region's share of the weight
    missing_left: Array
    split: Candidates


def examine(job: Job, regions: Regions, sums: Sums | None = None) -> tuple[Nodes, Level, Splits]:
    """Every region's numbers, the regions that may be split, and the splits that they have."""
    limits = job.limits
    sums = sums or summarise(job.statistics, regions.rows, regions.sizes, regions.totals)
    members = regions.rows if job.keeps_rows else np.empty(0, np.int32)
    nodes = Nodes(regions.offset, regions.depth, regions.sizes, sums.value, sums.weight, members)
    free = ~sums.pure & (regions.sizes >= limits.split_rows) & (regions.depth < limits.depth)
    level = _open(job, regions, sums, free & (limits.leaves != 1))
    split, regions, sums = best_splits(level), level.regions, level.sums
    gain, share = gains(level, split), sums.weight[split.region] / job.weight
    slack = tolerance(gain, sums.unit[split.region])
    gain = np.where(gain > slack, gain, 0.0)
    if limits.decrease:
        enough = np.flatnonzero((gain + slack) * share >= limits.decrease)
        split, gain, share = split.take(enough), gain[enough], share[enough]
    missing_left = split.least == 0
    missing_left[split.members[split.members & ITEM == 0] >> 32] = True
    heavier_left = 2 * split.left[:, WEIGHT] > sums.totals[split.region, WEIGHT]
    missing_left = np.where(split.saw_missing, missing_left, heavier_left)
    where = regions.offset[split.region], regions.depth[split.region]
    return nodes, level, Splits(*where, gain, gain * share, missing_left, split)


def _open(job: Job, regions: Regions, sums: Sums, free: Array) -> Level:
    """The level of the ``free`` regions, with their sorted keys or histograms."""
    if not free.all():
        sizes, regions = regions.sizes, select(regions, free)
        at = regions.rows if job.statistics.fixed else sums.at.compress(free.repeat(sizes))
        sums = Sums(sums.amounts, at, *(field.compress(free, axis=0) for field in sums[2:]))
    old, rows, keys = regions.inheritance, regions.rows, None
    regions = regions._replace(inheritance=None)
    if not len(rows):
        return Level(job, regions, sums, None)
    if job.subtracts and regions.histograms is None:
        everyone = np.arange(len(regions.sizes))
        regions = regions._replace(histograms=_histograms(job, rows, regions.sizes, everyone))
    if old is not None:
        keys = job.kernels.carry(old.keys, old.origin, int(regions.sizes[old.left].sum()))
    elif len(job.carried) and not regions.depth[0]:
        keys = _root_keys(job, rows)
    elif carries(job, regions) and regions.depth[0] + 1 < job.limits.depth:
        tasks = _each(np.arange(len(regions.sizes)), job.carried)
        keys = Level(job, regions, sums, None).sort(tasks).reshape(len(job.carried), -1)
    return Level(job, regions, sums, keys)


def carries(job: Job, regions: Regions) -> bool:
    """Whether these regions hand their sorted keys to their children."""
    fits = 0 < len(job.carried) * len(regions.rows) <= MOST_KEYS_CARRIED
    return fits and job.limits.leaves is None


def _each(regions: Array, columns: Array) -> Tasks:
    return Tasks(np.tile(regions, len(columns)), columns.repeat(len(regions)))


def _root_keys(job: Job, rows: Array) -> Array | None:
    """The root's sorted keys, from a sort that every tree on these columns shares."""
    codes, carried = job.columns.codes, job.carried
    # A shallow tree is most of its root, so there the shared sort is worth its memory at any size.
    if len(carried) * codes.shape[1] > MOST_KEYS_CARRIED and job.limits.depth > 3:
        return None
    sort = partial(job.kernels.sort_columns, codes, carried, job.bins)
    keys: Array = remembered(job.columns, f"keys over {job.kernels.FEW_CODES} codes", sort)
    return keys if len(rows) == codes.shape[1] else job.kernels.carry(keys, rows, len(rows))


def _histograms(job: Job, rows: Array, sizes: Array, regions: Array) -> tuple[Array, ...]:
    """For each of ``regions``, every column's histogram."""
    assert job.statistics.fixed is not None
    columns = np.arange(len(job.bins))
    tasks = Tasks(regions.repeat(len(columns)), np.tile(columns, len(regions)))
    starts, amounts = sizes.cumsum() - sizes, job.statistics.fixed
    parts = job.threads.count if sizes[regions].sum() * len(columns) > _WORTH_THREADS else 1

    def count(part: int) -> Array:
        """Sums are exact, so each thread may count its own share of every region's rows."""
        a, b = sizes * part // parts, sizes * (part + 1) // parts
        codes = job.columns.codes
        sums: Array = job.kernels.count(
            codes, rows, starts + a, b - a, amounts, rows, tasks, job.bins
        )
        return sums

    sums = reduce(iadd, job.threads.map(count, parts))
    return tuple(sums.reshape(len(regions), -1, sums.shape[1]))


def children(level: Level, split: Candidates) -> Regions:
    """The left children that these splits make, then the right ones."""
    job, regions, parent = level.job, level.regions, split.region
    tests = Tests(split.column, split.least, split.most, split.members)
    rows, origin = job.kernels.divide(
        job.columns.codes, regions.rows, level.starts[parent], regions.sizes[parent], tests
    )
    lefts = split.left[:, ROWS].astype(np.int64)
    sizes = np.concatenate([lefts, regions.sizes[parent] - lefts])
    offset, depth, key = regions.offset[parent], regions.depth[parent] + 1, regions.key[parent]
    keys = [key, key]
    if job.limits.features is not None:
        keys = [child_keys(key, right=False), child_keys(key, right=True)]
    totals = histograms = inheritance = None
    if job.statistics.fixed is not None:
        totals = np.concatenate([split.left, level.sums.totals[parent] - split.left])
    if regions.histograms is not None and depth.min() < job.limits.depth:
        pairs = len(parent)
        smaller = np.arange(pairs) + pairs * (sizes[:pairs] > sizes[pairs:])
        found = dict(zip(smaller.tolist(), _histograms(job, rows, sizes, smaller), strict=True))
        for child, whole in zip(smaller.tolist(), parent.tolist(), strict=True):
            found[(child + pairs) % (2 * pairs)] = regions.histograms[whole] - found[child]
        histograms = tuple(found[child] for child in range(2 * pairs))
    if level.keys is not None and carries(job, regions):
        inheritance = Inheritance(level.keys, origin, np.arange(len(sizes)) < len(parent))
    return Regions(
        rows,
        sizes,
        np.concatenate([offset, offset + lefts]),
        np.concatenate([depth, depth]),
        np.concatenate(keys),
        totals,
        histograms,
        inheritance,
    )
