"""Candidate splits of ordered columns."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from puretree.growth.candidates import Candidates
from puretree.growth.job import Level
from puretree.kernels.layout import Amounts, Runs, Shortlist
from puretree.values import Array, spans


class Sorted(NamedTuple):
    """For some pairs of a region and a column, items in the order of their codes."""

    runs: Runs
    amounts: Amounts
    columns: Array
    slots: Array  # where each column stands in its region's order of precedence
    merged: bool  # each code has one item


def shortlist(level: Level, runs: Runs, amounts: Amounts, best: Array) -> Shortlist:
    job, sums = level.job, level.sums
    found: Shortlist = job.kernels.scan(
        runs, amounts, sums.totals, sums.unit, best, job.limits.leaf_rows, job.score
    )
    return found


def threshold_candidates(
    level: Level, ordered: Sorted, best: Array
) -> Iterator[tuple[Candidates, Array]]:
    """Cuts near the best score, each batch with the best so far.

    Missing has code 0, so it lies on the left of every cut, and the first cut parts it from the
    rest. A run that has it is then scanned again with it moved to the end.
    """
    runs = ordered.runs
    found = shortlist(level, runs, ordered.amounts, best)
    gappy = np.zeros(len(runs.starts), bool)
    if level.job.gaps.any():
        gappy = runs.keys.take(runs.starts) >> 32 == 0
    yield _cuts(ordered, runs, found, np.arange(len(gappy)), gappy, missing_left=True), found.best
    if not gappy.any():
        return
    again = np.flatnonzero(gappy)
    sizes = runs.sizes[again]
    starts = sizes.cumsum() - sizes
    keys = runs.keys.take(spans(runs.starts[again], sizes))
    missing = np.add.reduceat(keys >> 32 == 0, starts)
    pieces = np.c_[starts + missing, starts].ravel(), np.c_[sizes - missing, missing].ravel()
    turned = Runs(keys.take(spans(*pieces)), starts, sizes, runs.regions[again])
    found = shortlist(level, turned, ordered.amounts, found.best)
    cuts = _cuts(ordered, turned, found, again, gappy, missing_left=False)
    yield cuts.take(np.flatnonzero(cuts.next)), found.best


def _cuts(
    ordered: Sorted, runs: Runs, found: Shortlist, tasks: Array, gappy: Array, missing_left: bool
) -> Candidates:
    task, most = tasks.take(found.run), runs.keys.take(found.last) >> 32
    return Candidates(
        region=runs.regions.take(found.run),
        column=ordered.columns.take(task),
        precedence=ordered.slots.take(task) << 34 | 2 * most + missing_left,
        least=np.full(len(task), 0 if missing_left else 1),
        most=most,
        next=runs.keys.take(found.last + 1) >> 32,
        saw_missing=gappy.take(task),
        left=found.left,
        members=np.empty(0, np.int64),
    )
