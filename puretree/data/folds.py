"""Folds that aren't dealt at random: those that run forward in time, and a user's own."""

import datetime as dt
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from puretree import checks
from puretree.data.dataset import Dataset, as_dataset, rows_at
from puretree.data.groups import times_of
from puretree.data.rows import deal_folds, positions_of
from puretree.records.labels import as_label
from puretree.records.schema import Kind, is_timed, to_number
from puretree.values import Array

Pairs: TypeAlias = Iterable[tuple[Any, Any]]
Folds: TypeAlias = Pairs | Callable[[Dataset], Pairs] | None


class Fold(NamedTuple):
    """Positions of rows in a data set, in order."""

    train: Array
    held: Array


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
    times, gap = times[live], _as_gap(gap, kind)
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


def folds_of(data: Dataset, folds: Folds, k: int, seed: int, groups: Any) -> list[Fold]:
    """A user's ``folds``, checked, or else those of ``pt.folds``. Rows of no weight are in none.

    Each part of a pair is a data set that was taken from ``data``, positions, or a boolean mask.
    """
    live = np.flatnonzero(as_dataset(data).weights)
    if folds is None:
        fold = deal_folds(data, k, seed, groups)[1]
        return [Fold(live[fold != i], live[fold == i]) for i in range(k)]
    if groups is not None:
        raise ValueError("folds and groups were both given. Pass groups= to pt.folds instead.")
    pairs = folds(data) if callable(folds) else folds
    listed = list(pairs) if isinstance(pairs, Iterable) else []
    if not listed or not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in listed):
        raise TypeError(
            f"folds={folds!r:.80} is not a list of pairs (train, held). "
            "Pass what pt.folds or pt.forward_folds returns; for a number of folds, use k=."
        )
    return [_fold(data, pair, f"folds[{i}]") for i, pair in enumerate(listed)]


def _fold(data: Dataset, pair: tuple[Any, Any], name: str) -> Fold:
    train, held = (_positions(data, part, f"{name}[{j}]") for j, part in enumerate(pair))
    if (shared := np.isin(data.origin[held], data.origin[train])).any():
        raise ValueError(
            f"{name} trains on row {held[shared.argmax()]}, or on a copy, and holds it out too, "
            "which would flatter the model. Keep each row on one side."
        )
    return Fold(train, held)


def _positions(data: Dataset, part: Any, name: str) -> Array:
    if isinstance(part, Dataset):
        picked = _rows_taken(data, part, name)
    else:
        picked = np.sort(positions_of(data, part, name))
    picked = picked[data.weights[picked] > 0]
    if not len(picked) or (picked[1:] == picked[:-1]).any():
        raise ValueError(f"{name} repeats a row, or has none of positive weight. List each once.")
    return picked


def _rows_taken(data: Dataset, part: Dataset, name: str) -> Array:
    """Where the rows of ``part`` stand in ``data``, if that is where they came from."""
    theirs = np.flatnonzero(part.weights)
    ours = np.flatnonzero(np.isin(data.origin, part.origin[theirs]) & (data.weights > 0))
    a = ours[np.argsort(data.origin[ours], kind="stable")]
    b = theirs[np.argsort(part.origin[theirs], kind="stable")]
    some = slice(None, None, len(a) // 1000 + 1)  # are enough to tell another table
    if len(a) != len(b) or not _same_rows(rows_at(data, a[some]), rows_at(part, b[some])):
        raise ValueError(
            f"{name} has rows or weights that data doesn't have. Make the folds from this very "
            "data set, or pass a function that does: folds=lambda data: pt.forward_folds(data)."
        )
    return ours


def _same_rows(a: Dataset, b: Dataset) -> bool:
    """Either may have other targets, or fewer columns."""
    codes = dict(zip(b.features, b.columns.codes, strict=True))
    columns = zip(a.features, a.columns.codes, strict=True)
    pairs = [(own, codes[feature]) for feature, own in columns if feature in codes]
    return bool(pairs) and all(
        np.array_equal(*pair) for pair in [(a.index, b.index), (a.weights, b.weights), *pairs]
    )
