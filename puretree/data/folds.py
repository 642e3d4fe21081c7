"""Holding rows out: at random, forward in time, or as a user's own folds say."""

import datetime as dt
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from puretree import checks, seeds
from puretree.data.dataset import (
    Dataset,
    as_dataset,
    positions_of,
    rows_at,
    take,
)
from puretree.data.groups import group_codes, times_of
from puretree.records.schema import Kind, as_label, is_timed, to_number
from puretree.values import Array

Pairs: TypeAlias = Iterable[tuple[Any, Any]]
Folds: TypeAlias = Pairs | Callable[[Dataset], Pairs] | None


class Fold(NamedTuple):
    """Positions of rows in a data set, in order."""

    train: Array
    held: Array


def holdout(
    data: Dataset, fraction: float = 0.25, *, seed: int = 0, groups: Any = None
) -> tuple[Dataset, Dataset]:
    """``(train, held)``, with ``fraction`` of each class held out.

    No group is divided, nor are the copies of a row. Rows of no weight are in neither part.
    """
    fraction = checks.real("fraction", fraction, 0, 1, ends="()")
    data, group = _rows_to_deal(data, groups)
    if group is not None:
        held = _deal_groups(data, group, np.array([1 - fraction, fraction]), seed) == 1
    else:
        place = _places_in_deck(data, seed)
        deck = int(place.max()) + 1
        if deck < 2:
            raise ValueError(
                "data has 1 row, too few to hold some out. "
                "Pass at least 2 of positive weight that are not copies of each other."
            )
        size = min(max(round(fraction * deck), 1), deck - 1)
        evenly_spaced = (2 * np.arange(size, dtype=np.int64) + 1) * deck // (2 * size)
        held = np.isin(place, evenly_spaced)
    return take(data, ~held), take(data, held)


def folds(
    data: Dataset, k: int = 5, *, seed: int = 0, groups: Any = None
) -> tuple[tuple[Dataset, Dataset], ...]:
    """``k`` pairs ``(train, held)`` that hold each row out once, as ``holdout`` would."""
    data, fold = _deal_folds(data, k, seed, groups)
    return tuple((take(data, fold != i), take(data, fold == i)) for i in range(k))


def _deal_folds(data: Dataset, k: int, seed: int, groups: Any) -> tuple[Dataset, Array]:
    """The rows of positive weight, and the fold that holds each one out."""
    data, group = _rows_to_deal(data, groups)
    place = _places_in_deck(data, seed)
    k = checks.whole("k", k, 2, int(place.max()) + 1)
    if group is not None:
        return data, _deal_groups(data, group, np.full(k, 1 / k), seed)
    return data, place % k


def _rows_to_deal(data: Dataset, groups: Any) -> tuple[Dataset, Array | None]:
    """The rows of positive weight, and their groups if there are any."""
    live = np.flatnonzero(as_dataset(data).weights)
    kept = data if len(live) == len(data) else rows_at(data, live)
    if groups is None:
        return kept, None
    return kept, np.unique(group_codes(data, groups)[live], return_inverse=True)[1]


def _strata(data: Dataset) -> Array:
    """Each row's class, in a type that NumPy sorts by counting."""
    return np.zeros(len(data), np.int16) if data.classes is None else data.targets.astype(np.int16)


def _places_in_deck(data: Dataset, seed: int) -> Array:
    """Each row's place when rows are shuffled within each class, one class after another.

    The copies of a row share a place.
    """
    _, first, copy_of = np.unique(data.origin, return_index=True, return_inverse=True)
    originals = np.sort(first)
    shuffled = originals[seeds.permutation(seed, len(originals))]
    deck = shuffled[np.argsort(_strata(data)[shuffled], kind="stable")]
    place = np.empty(len(data), np.intp)
    place[deck] = np.arange(len(deck))
    return place[first[copy_of]]


def _deal_groups(data: Dataset, group: Array, shares: Array, seed: int) -> Array:
    """Each row's part: groups go whole, in random order, to the part that lacks them most."""
    strata = _strata(data)
    counts = np.zeros((group.max() + 1, strata.max() + 1))  # of each group's rows in each class
    if len(counts) < len(shares):
        raise ValueError(
            f"There are {len(counts)} groups, too few for {len(shares)} parts. Use finer groups."
        )
    np.add.at(counts, (group, strata), 1)
    class_sizes = np.maximum(counts.sum(axis=0), 1)

    # Groups that could unbalance a part by themselves go first, while others can make up for them.
    shuffled = seeds.permutation(seed, len(counts))
    is_small = counts[shuffled].sum(axis=1) < shares.min() * len(data) / 2
    order = shuffled[np.argsort(is_small, kind="stable")]

    # A group goes where it would leave the least full, for its share, the classes that it brings.
    brings = counts / class_sizes
    halfway = (counts * brings).sum(axis=1) / 2
    filled = np.zeros((len(shares), len(class_sizes)))
    part = np.empty(len(counts), np.intp)
    empty = set(range(len(shares)))
    for dealt, g in enumerate(order.tolist()):
        none_to_spare = len(order) - dealt == len(empty)
        fullness = (filled.dot(brings[g]) + halfway[g]) / shares
        part[g] = chosen = min(empty) if none_to_spare else int(fullness.argmin())
        filled[chosen] += counts[g]
        empty.discard(chosen)
    return part[group]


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


def folds_of(data: Dataset, folds: Folds, k: int, seed: int, groups: Any) -> list[Fold]:
    """A user's ``folds``, checked, or else those of ``pt.folds``. Rows of no weight are in none.

    Each part of a pair is a data set that was taken from ``data``, positions, or a boolean mask.
    """
    live = np.flatnonzero(as_dataset(data).weights)
    if folds is None:
        fold = _deal_folds(data, k, seed, groups)[1]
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
