"""Sums and ratios that might help: the target's slopes, and simple formulas of two columns."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations
from typing import TypeAlias

import numpy as np

from puretree.data.dataset import Dataset
from puretree.deriving import derive
from puretree.growth import grow
from puretree.prediction.predict import apply
from puretree.records.formulas import Ratio, WeightedSum
from puretree.splitting.region import targets_of
from puretree.suggesting.linear import Scale, covariance, slopes
from puretree.values import Array

Suggestion: TypeAlias = Ratio | WeightedSum

_LEAST_DISTINCT = 7  # with fewer values, a column is as good as a category
_MOST_MISSING = 0.3  # a formula is missing wherever any of its sources is
_MOST_NOT_POSITIVE = 0.05  # of the values in a denominator
_COLUMNS_IN_SLOPES = 40
_COLUMNS_IN_PAIRS = 10
_LEAVES = (4, 8, 16)  # of each tree in turn
_LEAST_LEAF_ROWS = 50
_ROWS_A_SLOPE = 5
_DIGITS = 3


def sources_in(data: Dataset) -> set[str]:
    """The original columns that hold measurements, in most rows."""

    def is_measured(values: Array) -> bool:
        present = values[np.isfinite(values)]
        is_full = len(present) >= (1 - _MOST_MISSING) * len(values)
        return is_full and len(np.unique(present)) >= _LEAST_DISTINCT

    numbers = [f.name for f in data.features if f.kind == "number" and f.formula is None]
    columns = data.X
    return {name for name in numbers if is_measured(columns[name])}


def candidates(data: Dataset, sources: Sequence[str]) -> list[Suggestion]:
    """Formulas of these columns, which come best first. None has the name of another column."""
    columns = data.X
    scales = {name: Scale.of(columns[name], data.weights) for name in sources[:_COLUMNS_IN_SLOPES]}
    standard = np.column_stack([scale.imputed(columns[name]) for name, scale in scales.items()])
    return _new_to(data, [*_regressions(data, standard, scales), *_pairs(columns, scales)])


def _regressions(data: Dataset, x: Array, scales: Mapping[str, Scale]) -> list[WeightedSum]:
    """A regression of each output on all the rows, and one in each leaf of some small trees.

    ``x`` holds the standard scores. A tree may split on the sums found so far,
    so that its leaves can follow slanted lines.
    """
    outputs = _outputs(data)

    def sums(rows: Array, targets: Array) -> list[WeightedSum]:
        fits = [slopes(x[rows], y[rows], data.weights[rows]) for y in targets.T]
        terms = [dict(zip(scales, fit, strict=True)) for fit in fits if np.count_nonzero(fit) > 1]
        return [_readable_sum(each, scales) for each in terms]

    found = sums(np.arange(len(data)), outputs)
    leaf_rows = max(_ROWS_A_SLOPE * len(scales), _LEAST_LEAF_ROWS)
    wider = data
    for size in _LEAVES:
        wider = derive(wider, _new_to(wider, found))
        tree = grow(wider, max_leaf_nodes=size, min_samples_leaf=leaf_rows)
        leaves = apply(tree, wider).ravel()
        for leaf in np.unique(leaves):
            rows = np.flatnonzero(leaves == leaf)
            most_varied = covariance(outputs[rows], data.weights[rows]).diagonal().argmax()
            found += sums(rows, outputs[:, [most_varied]])
    return found


def _new_to(data: Dataset, formulas: Iterable[Suggestion]) -> list[Suggestion]:
    """One formula of each name that no column has yet."""
    taken = {feature.name for feature in data.features}
    return list({each.name: each for each in formulas if each.name not in taken}.values())


def _outputs(data: Dataset) -> Array:
    """The targets, or an indicator of each class. One serves for two classes."""
    targets = targets_of(data)
    return targets[:, :1] if len(data.classes or ()) == 2 else targets


def _pairs(columns: Mapping[str, Array], scales: Mapping[str, Scale]) -> Iterator[Suggestion]:
    """The difference of two columns, the sum and difference of their standard scores, a ratio."""
    best = list(scales)[:_COLUMNS_IN_PAIRS]
    is_positive = {name: np.mean(columns[name] <= 0) < _MOST_NOT_POSITIVE for name in best}
    for a, b in combinations(best, 2):
        yield WeightedSum({a: 1, b: -1})
        yield _readable_sum({a: 1, b: 1}, scales)
        yield _readable_sum({a: 1, b: -1}, scales)
        if is_positive[b]:
            yield Ratio(a, b)
        elif is_positive[a]:
            yield Ratio(b, a)


def _readable_sum(standard: Mapping[str, float], scales: Mapping[str, Scale]) -> WeightedSum:
    """A sum of standard scores in the columns' own units, led by its largest term at weight 1."""
    names = sorted(filter(standard.get, standard), key=lambda name: -abs(standard[name]))
    weights = {name: standard[name] / scales[name].deviation for name in names}
    unit = weights[names[0]]
    return WeightedSum({name: float(f"{weights[name] / unit:.{_DIGITS}g}") for name in names})
