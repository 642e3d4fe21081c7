"""Data sets from data sets: choosing rows or columns, weighting rows, and holding them out."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from puretree import checks, seeds
from puretree.data.arguments import as_weights, read_argument
from puretree.data.dataset import (
    Dataset,
    as_dataset,
    columns_at,
    refuse_out_of_order,
    rows_at,
    with_weights,
)
from puretree.data.groups import group_codes
from puretree.data.tables import column_names, pandas_index
from puretree.values import Array


def take(data: Dataset, rows: Any) -> Dataset:
    """The rows that positions, a boolean mask or a slice pick. Classes and levels all stay."""
    return rows_at(data, positions_of(as_dataset(data), rows, "rows"))


def positions_of(data: Dataset, rows: Any, name: str) -> Array:
    """The positions that a list of them, a boolean mask or a slice picks."""
    if pandas_index(rows) is not None and np.asarray(rows).dtype == bool:
        refuse_out_of_order(name, rows, data)
    try:
        picked: Array = np.arange(len(data))[rows if isinstance(rows, slice) else np.asarray(rows)]
    except (IndexError, TypeError, ValueError) as error:
        raise ValueError(
            f"{name} doesn't fit a data set of {len(data)} rows: {error}. "
            "Pass at least one position, or one boolean for each row."
        ) from None
    if picked.ndim != 1 or not len(picked):
        raise ValueError(f"{name} picks an array of shape {picked.shape}. Pick a list of rows.")
    return picked


def select(data: Dataset, features: Iterable[str | int]) -> Dataset:
    """The same rows with only these columns, given by name or position, in the order given."""
    data = checks.instance("data", data, Dataset, "Pass the data set first, then the features.")
    place = {feature.name: j for j, feature in enumerate(data.features)}
    names = column_names(place, features, "features")
    if not names or len(set(names)) < len(names):
        raise ValueError(f"features lists {names!r:.80}. Name at least one column, and each once.")
    if isinstance(features, set | frozenset):  # which has no order to give
        names.sort(key=place.__getitem__)
    return columns_at(data, [place[name] for name in names])


def reweight(data: Dataset, weights: Any) -> Dataset:
    """The same rows with ``weights`` in place of their own. Nothing is encoded again."""
    data = checks.instance("data", data, Dataset, "Pass the data set first, then the weights.")
    refuse_out_of_order("weights", weights, data)
    if weights is None:
        return with_weights(data, np.ones(len(data)))
    return with_weights(data, as_weights(read_argument("weights", weights, len(data))))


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
    data, fold = deal_folds(data, k, seed, groups)
    return tuple((take(data, fold != i), take(data, fold == i)) for i in range(k))


def deal_folds(data: Dataset, k: int, seed: int, groups: Any) -> tuple[Dataset, Array]:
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
    filled, part = np.zeros((len(shares), len(class_sizes))), np.empty(len(counts), np.intp)
    empty = set(range(len(shares)))
    for dealt, g in enumerate(order.tolist()):
        none_to_spare = len(order) - dealt == len(empty)
        fullness = (filled.dot(brings[g]) + halfway[g]) / shares
        part[g] = chosen = min(empty) if none_to_spare else int(fullness.argmin())
        filled[chosen] += counts[g]
        empty.discard(chosen)
    return part[group]
