"""Data sets from data sets: choosing, weighting and holding out rows."""

from typing import Any

import attrs
import numpy as np

from puretree import checks, seeds
from puretree.data.cells import as_labels, read_cells
from puretree.data.columns import Columns
from puretree.data.dataset import Dataset, as_dataset
from puretree.data.targets import read_weights
from puretree.records.schema import in_order
from puretree.values import Array


def take(data: Dataset, rows: Any) -> Dataset:
    """The rows that positions, a boolean mask or a slice pick. Classes and levels all stay."""
    data = as_dataset(data)
    try:
        picked = np.arange(len(data))[rows if isinstance(rows, slice) else np.asarray(rows)]
    except (IndexError, TypeError, ValueError) as error:
        raise ValueError(
            f"rows doesn't fit a data set of {len(data)} rows: {error}. "
            "Pass at least one position, or one boolean for each row."
        ) from None
    if picked.ndim != 1 or not len(picked):
        raise ValueError(f"rows picks an array of shape {picked.shape}. Pick a list of rows.")

    def narrowed(columns: Columns) -> Columns:
        return attrs.evolve(columns, codes=columns.codes.take(picked, axis=1))

    return attrs.evolve(
        data,
        columns=narrowed(data.columns),
        bins=data.bins and narrowed(data.bins),
        targets=data.targets[picked],
        weights=data.weights[picked],
        index=data.index[picked],
    )


def reweight(data: Dataset, weights: Any) -> Dataset:
    """The same rows with ``weights`` in place of their own. Nothing is encoded again."""
    data = checks.instance("data", data, Dataset, "Pass the data set first, then the weights.")
    return attrs.evolve(data, weights=read_weights(weights, len(data)))


def label_codes(groups: Any) -> Array:
    """Group labels as numbers from 0, in their sorted order."""
    labels = as_labels(read_cells(groups, "groups"), "groups")
    place = {x: i for i, x in enumerate(in_order(x for x in labels.levels if x is not None))}
    return _all_present(
        np.array([place.get(x, -1) for x in labels.levels], dtype=int)[labels.index]
    )


def _all_present(codes: Array) -> Array:
    if (codes < 0).any():
        raise ValueError(f"groups is missing in row {codes.argmin()}. Give every row a group.")
    return codes


def group_codes(data: Dataset, groups: Any) -> Array:
    """Each row's group, numbered from 0 in sorted order.

    ``groups`` names a column, or has a label for each row of the table that ``data`` was made
    from, or else for each row of ``data``.
    """
    if isinstance(groups, str):
        names = [feature.name for feature in data.features]
        codes = data.columns.codes[names.index(checks.one_of("groups", groups, names))] - 1
    else:
        codes = label_codes(groups)
        if len(codes) > data.index.max():
            codes = codes[data.index]
        elif len(codes) != len(data):
            raise ValueError(
                f"groups has {len(codes)} labels for {len(data)} rows. "
                "Give one for each row of the original table."
            )
    return np.unique(_all_present(codes), return_inverse=True)[1]


def _strata(data: Dataset) -> Array:
    return np.zeros(len(data), np.intp) if data.classes is None else data.targets


def _dealing_order(data: Dataset, seed: int) -> Array:
    """The rows shuffled within each class, one class after another."""
    shuffled = seeds.permutation(seed, len(data))
    return shuffled[np.argsort(_strata(data)[shuffled], kind="stable")]


def _deal_groups(data: Dataset, groups: Any, shares: Array, seed: int) -> Array:
    """Each row's part: groups go whole, in random order, to the part that lacks them most."""
    group, strata = group_codes(data, groups), _strata(data)
    counts = np.zeros((group.max() + 1, strata.max() + 1))
    if len(counts) < len(shares):
        raise ValueError(
            f"There are {len(counts)} groups, too few for {len(shares)} parts. Use finer groups."
        )
    np.add.at(counts, (group, strata), 1)
    totals = np.maximum(counts.sum(axis=0), 1)
    filled = np.zeros((len(shares), len(totals)))
    part = np.empty(len(counts), np.intp)
    order = seeds.permutation(seed, len(counts))
    # Groups that could unbalance a part by themselves go first, while others can make up for them.
    order = order[
        np.argsort(counts[order].sum(axis=1) < shares.min() * len(data) / 2, kind="stable")
    ]
    for dealt, g in enumerate(order):
        load = (filled + counts[g] / 2) @ (counts[g] / totals) / shares
        empty = ~filled.any(axis=1)
        part[g] = empty.argmax() if len(order) - dealt == empty.sum() else load.argmin()
        filled[part[g]] += counts[g]
    return part[group]


def holdout(
    data: Dataset, fraction: float = 0.25, *, seed: int = 0, groups: Any = None
) -> tuple[Dataset, Dataset]:
    """``(train, held)``, with ``fraction`` of each class held out and no group divided."""
    data = as_dataset(data)
    fraction = checks.real("fraction", fraction, 0, 1, ends="()")
    if len(data) < 2:
        raise ValueError("data has 1 row, too few to hold some out. Pass at least 2.")
    if groups is not None:
        held = _deal_groups(data, groups, np.array([1 - fraction, fraction]), seed) == 1
    else:
        size = min(max(round(fraction * len(data)), 1), len(data) - 1)
        held = np.zeros(len(data), bool)
        held[_dealing_order(data, seed)[(2 * np.arange(size) + 1) * len(data) // (2 * size)]] = True
    return take(data, ~held), take(data, held)


def fold_numbers(data: Dataset, k: int, seed: int, groups: Any) -> Array:
    """The fold that holds each row out."""
    k = checks.whole("k", k, 2, max(len(as_dataset(data)), 1))
    if groups is not None:
        return _deal_groups(data, groups, np.full(k, 1 / k), seed)
    return np.argsort(_dealing_order(data, seed)) % k


def folds(
    data: Dataset, k: int = 5, *, seed: int = 0, groups: Any = None
) -> tuple[tuple[Dataset, Dataset], ...]:
    """``k`` pairs ``(train, held)`` that hold each row out once, as ``holdout`` would."""
    fold = fold_numbers(data, k, seed, groups)
    return tuple((take(data, fold != i), take(data, fold == i)) for i in range(k))


def select() -> None:
    raise NotImplementedError
