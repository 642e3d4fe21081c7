"""Which rows are held out: at random, or as a user's own folds say.

Random folds and holdouts come from one *stratified order*: each class's rows in turn, shuffled.
Fold ``i`` of ``k`` holds out every k-th row of it, and a holdout takes rows that are evenly spaced.
The copies of a row share one place in the order, so they are never on both sides.
"""

from collections.abc import Callable, Iterable
from numbers import Integral
from typing import Any, NamedTuple, Protocol, TypeAlias, cast

import numpy as np

from puretree import checks, seeds
from puretree.data import copies
from puretree.data.dataset import (
    Dataset,
    as_dataset,
    positions_of,
    rows_at,
    rows_with_weight,
)
from puretree.data.groups import group_codes
from puretree.values import Array

Pairs: TypeAlias = Iterable[tuple[Any, Any]]


class Splitter(Protocol):
    """One of scikit-learn's cross-validators, such as ``GroupKFold``."""

    def split(self, X: Any, y: Any, groups: Any) -> Pairs: ...


Folds: TypeAlias = int | Splitter | Pairs | Callable[[Dataset], Pairs] | None


class Fold(NamedTuple):
    """Positions of rows in a data set, in order."""

    train: Array
    held: Array


def in_holdout(fraction: float, places: range, total: int) -> Array:
    """Whether each of these places, in an order of ``total``, is held out.

    Of ``size`` held places, number ``j`` is ``(2j + 1) total // (2 size)``.
    """
    size = min(max(round(fraction * total), 1), total - 1)

    def held_before(place: int) -> int:
        return (2 * size * place + total - 1) // (2 * total)

    first = held_before(places.start)
    count = held_before(places.stop) - first
    # Counting from the start of the range keeps the products within 64 bits.
    numerator = (2 * first + 1) * total - 2 * size * places.start
    is_held = np.zeros(len(places), bool)
    is_held[(numerator + 2 * total * np.arange(count, dtype=np.int64)) // (2 * size)] = True
    return is_held


def in_folds(k: int, used: int, places: range, total: int) -> Array:
    """For each of the first ``used`` of ``k`` folds, whether it holds out each of these places."""
    is_held: Array = np.arange(places.start, places.stop) % k == np.arange(used)[:, None]
    return is_held


def assign_holdout(data: Dataset, fraction: float, seed: int, groups: Any) -> Array:
    """Whether each row of positive weight is held out."""
    if groups is not None:
        is_held: Array = _assign_groups(data, groups, np.array([1 - fraction, fraction]), seed) == 1
        return is_held
    places = _stratified_places(rows_with_weight(data), seed, least=2)
    total = int(places.max()) + 1
    if total < 2:
        raise ValueError(
            "data has 1 row, too few to hold some out. "
            "Pass at least 2 of positive weight that are not copies of each other."
        )
    return in_holdout(fraction, range(total), total).take(places)


def assign_folds(data: Dataset, k: int, seed: int, groups: Any) -> Array:
    """The fold that holds out each row of positive weight."""
    k = checks.whole("k", k, 2, count_units(data))
    if groups is not None:
        return _assign_groups(data, groups, np.full(k, 1 / k), seed)
    return _stratified_places(rows_with_weight(data), seed, least=k) % k


def count_units(data: Dataset) -> int:
    """How many rows have positive weight, if the copies that ``take`` made of one count once."""
    return len(np.unique(data.origin[data.weights > 0]))


def _strata(data: Dataset) -> Array:
    """Each row's class, in a type that NumPy sorts by counting."""
    return np.zeros(len(data), np.int16) if data.classes is None else data.targets.astype(np.int16)


def _stratified_places(data: Dataset, seed: int, least: int) -> Array:
    """Each row's place in the stratified order.

    The copies that ``take`` made always share a place. Other copies do too, unless that would leave
    fewer than the ``least`` places that are needed, as for leave-one-out.
    """
    _, first, copy_of = np.unique(data.origin, return_index=True, return_inverse=True)
    positions = np.sort(first)
    originals = data if len(first) == len(data) else rows_at(data, positions)
    draws = seeds.raw_draws(seed, len(originals))
    leader = _leaders(originals, draws)
    units = np.flatnonzero(leader == np.arange(len(leader)))
    if len(units) < least:
        leader = units = np.arange(len(leader))

    shuffled = units[np.argsort(draws[units], kind="stable")]
    order = shuffled[np.argsort(_strata(originals)[shuffled], kind="stable")]
    place = np.empty(len(originals), np.intp)
    place[order] = np.arange(len(order))
    return place[leader][positions.searchsorted(first)][copy_of]


def _leaders(data: Dataset, draws: Array) -> Array:
    features = copies.feature_hashes(data)
    if not copies.has_equal_rows(features):
        return np.arange(len(data))
    by_chance = copies.repeat_by_chance(copies.sample_of_cells(data, len(data)), len(data))
    n_classes = len(data.classes or ())
    targets = copies.target_hashes(data)
    return copies.leaders(features, targets, draws, len(data), n_classes, by_chance)


def _assign_groups(data: Dataset, groups: Any, shares: Array, seed: int) -> Array:
    """Each row's fold. Groups go whole, in random order, to the fold that lacks them most."""
    has_weight = data.weights > 0
    group = np.unique(group_codes(data, groups)[has_weight], return_inverse=True)[1]
    strata = _strata(data)[has_weight]
    counts = np.zeros((group.max() + 1, strata.max() + 1))  # of each group's rows in each class
    if len(counts) < len(shares):
        raise ValueError(
            f"There are {len(counts)} groups, too few for {len(shares)} parts. Use finer groups."
        )
    np.add.at(counts, (group, strata), 1)
    class_sizes = np.maximum(counts.sum(axis=0), 1)

    # Groups that could unbalance a fold by themselves go first, while others can make up for them.
    shuffled = seeds.permutation(seed, len(counts))
    is_small = counts[shuffled].sum(axis=1) < shares.min() * len(group) / 2
    order = shuffled[np.argsort(is_small, kind="stable")]

    # A group goes where the classes that it brings would be least full, for that fold's share.
    brings = counts / class_sizes
    halfway = (counts * brings).sum(axis=1) / 2
    filled = np.zeros((len(shares), len(class_sizes)))
    fold_of_group = np.empty(len(counts), np.intp)
    empty = set(range(len(shares)))
    for assigned, g in enumerate(order.tolist()):
        if len(order) - assigned == len(empty):  # the empty folds need every group that is left
            chosen = min(empty)
        else:
            fullness = (filled.dot(brings[g]) + halfway[g]) / shares
            chosen = int(fullness.argmin())
        fold_of_group[g] = chosen
        filled[chosen] += counts[g]
        empty.discard(chosen)
    return fold_of_group[group]


def folds_of(data: Dataset, folds: Folds, k: int, seed: int, groups: Any) -> list[Fold]:
    """A user's ``folds``, checked, or else those of ``pt.folds``. Rows of no weight are in none.

    They are a number, a splitter, pairs, or a function that gives pairs. Each side of a pair is a
    data set that was taken from ``data``, positions, or a boolean mask.
    """
    live = np.flatnonzero(as_dataset(data).weights)
    if isinstance(folds, Integral):
        k = checks.whole("folds", folds, 2, count_units(data))
    if folds is None or isinstance(folds, Integral):
        fold = assign_folds(data, k, seed, groups)
        return [Fold(live[fold != i], live[fold == i]) for i in range(k)]
    pairs: object
    if hasattr(folds, "get_n_splits"):
        labels = None if groups is None else group_codes(data, groups)
        pairs = cast(Splitter, folds).split(np.zeros((len(data), 1)), data.y, labels)
    elif groups is not None:
        raise ValueError("folds and groups were both given. Pass groups= to pt.folds instead.")
    else:
        pairs = folds(data) if callable(folds) else folds
    listed = list(pairs) if isinstance(pairs, Iterable) else []
    if not listed or not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in listed):
        raise TypeError(
            f"folds={folds!r:.80} is not a list of pairs (train, held). "
            "Pass a number, a scikit-learn splitter, or what pt.folds or pt.forward_folds returns."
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
