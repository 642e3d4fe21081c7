"""Dividing a data set into rows to train on and rows to hold out: at random, or forward in time."""

import datetime as dt
from typing import Any

import numpy as np

from puretree import checks
from puretree.data.dataset import Dataset, as_dataset, rows_at, rows_with_weight, take
from puretree.data.folds import assign_folds, assign_holdout
from puretree.data.groups import times_of
from puretree.partitioned.dataset import PartitionedDataset
from puretree.partitioned.holdouts import hold_out
from puretree.records.schema import Kind, as_label, is_timed, to_number
from puretree.values import Array


def holdout(
    data: Dataset, fraction: float = 0.25, *, seed: int = 0, groups: Any = None
) -> tuple[Dataset, Dataset]:
    """``(train, held)``, with ``fraction`` of each class held out.

    No group is divided, nor are the copies of a row, however they were made.
    Rows of no weight are in neither part.
    """
    fraction = checks.real("fraction", fraction, 0, 1, ends="()")
    seed = checks.whole("seed", seed, 0)
    if isinstance(data, PartitionedDataset):
        return hold_out(data, fraction, seed, groups)
    is_held = assign_holdout(as_dataset(data), fraction, seed, groups)
    rows = rows_with_weight(data)
    return take(rows, ~is_held), take(rows, is_held)


def folds(
    data: Dataset, k: int = 5, *, seed: int = 0, groups: Any = None
) -> tuple[tuple[Dataset, Dataset], ...]:
    """``k`` pairs ``(train, held)`` that hold each row out once, as ``holdout`` would."""
    fold = assign_folds(as_dataset(data), k, seed, groups)
    rows = rows_with_weight(data)
    return tuple((take(rows, fold != i), take(rows, fold == i)) for i in range(k))


def forward_folds(
    data: Dataset, k: int = 5, by: Any = None, gap: float | dt.timedelta = 0
) -> tuple[tuple[Dataset, Dataset], ...]:
    """``k`` pairs ``(train, held)`` that train on the past and hold out what follows.

    The rows are cut into ``k + 1`` periods of about as many rows each, and never within one time.
    ``by`` gives each row's time, in any way that ``groups`` does; by default it is the row's place.
    Training leaves out the rows up to ``gap`` before a held period, in the units of ``by``.

    >>> from puretree import regression
    >>> data = regression({"year": [2021, 2022, 2022, 2023]}, [1, 2, 3, 4])
    >>> [(len(train), len(held)) for train, held in forward_folds(data, 2, by="year")]
    [(1, 2), (3, 1)]
    """
    live = np.flatnonzero(as_dataset(data).weights)
    times, kind = times_of(data, by)
    times = times[live]
    gap = _as_gap(gap, kind)
    starts = _period_starts(times, checks.whole("k", k, 1))
    if not (times + gap < starts[0]).any():
        raise ValueError("gap leaves the first fold no rows to train on. Shorten it, or lower k.")
    period = starts.searchsorted(times, "right")  # 0 for the first, which is never held out
    return tuple(
        (rows_at(data, live[times + gap < start]), rows_at(data, live[period == i]))
        for i, start in enumerate(starts, 1)
    )


def _as_gap(gap: Any, kind: Kind) -> float:
    if not is_timed(kind):
        return checks.real("gap", gap, 0)
    if isinstance(gap, int | float) and gap == 0:
        return 0
    length = as_label(gap, "gap") if isinstance(gap, dt.timedelta | np.timedelta64) else None
    if not isinstance(length, dt.timedelta) or length < dt.timedelta(0):
        raise ValueError(f"gap={gap!r} is not a length of time. Pass such as timedelta(days=7).")
    return to_number(length)


def _period_starts(times: Array, k: int) -> Array:
    """The first time of each period but the first, which takes the rows that are left over."""
    distinct, sizes = np.unique(times, return_counts=True)
    if len(distinct) <= k:
        raise ValueError(
            f"k={k} folds need {k + 1} different times, but the rows have {len(distinct)}. Lower k."
        )
    rows_before = sizes.cumsum() - sizes
    starts = [len(distinct)]
    for periods in range(k, 0, -1):  # from the last, with a time to spare for each earlier one
        rows = rows_before[starts[-1]] if periods < k else len(times)
        size = len(times) // (k + 1) if len(distinct) == len(times) else rows / (periods + 1)
        choices = rows_before[periods : starts[-1]]
        starts.append(periods + int(np.abs(choices - (rows - size)).argmin()))
    return distinct[starts[:0:-1]]
