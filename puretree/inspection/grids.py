"""The values at which partial dependence tries a column."""

from typing import Any

import numpy as np

from puretree.data.matrix import to_matrix
from puretree.prediction.flat import base_models
from puretree.prediction.routes import thresholds_of
from puretree.records.ensemble import Member, Model
from puretree.records.schema import Feature, Label, from_number
from puretree.records.tree import Tree
from puretree.values import Array, floats, read_only


def is_all_trees(model: Member) -> bool:
    return all(isinstance(member, Tree) for member in base_models(model))


def changes_only_at_thresholds(model: Model, feature: Feature) -> bool:
    """Whether the model's answer is constant between its trees' thresholds on the column."""
    is_source = any(feature.name in formula.sources for formula in model.formulas)
    return is_all_trees(model) and not is_source


def default_grid(model: Model, feature: Feature, cells: Array, weights: Array, most: int) -> Array:
    """Every value of the column; or if there are too many, its commonest levels or quantiles."""
    is_category = feature.kind == "category"
    known = (cells < len(feature.levels) if is_category else np.isfinite(cells)) & (weights > 0)
    if not known.any():
        raise ValueError(
            f"Column {feature.name!r} has no value in this data that the model knows. "
            "Pass the values to try as grid=."
        )
    values, which = np.unique(cells[known], return_inverse=True)
    totals = np.bincount(which, weights[known])
    if len(values) <= most or is_category:
        return np.sort(values[np.argsort(-totals, kind="stable")[:most]])
    has_known_cuts = changes_only_at_thresholds(model, feature)
    cuts = thresholds_of(model, feature.name) if has_known_cuts else values
    return values[_grid_positions(cuts.searchsorted(values, "right"), totals, most)]


def _grid_positions(ranges: Array, totals: Array, most: int) -> Array:
    """Positions among sorted values, which a model tells apart only if their ``ranges`` differ.

    They are evenly spaced quantiles, so that no outlier stretches the grid. But quantiles that
    share a range, as those of a column of mostly zeros do, give way to ranges that have none.
    """
    middles = (np.arange(most) + 0.5) / most
    places: Array = np.arange(len(totals))
    quantiles: Array = np.quantile(places, middles, weights=totals, method="inverted_cdf")
    reached, first = np.unique(ranges[quantiles], return_index=True)
    occupied, starts, sizes = np.unique(ranges, return_index=True, return_counts=True)
    missed = (starts + sizes // 2)[~np.isin(occupied, reached)]

    # One quantile for each range comes first, then ranges that have none, then the other quantiles.
    chosen: Array = quantiles[first]
    for more in (missed, np.setdiff1d(quantiles, chosen)):
        spaced = np.linspace(len(more) - 1, 0, min(most - len(chosen), len(more)))
        chosen = np.union1d(chosen, more[spaced.round().astype(int)])
    return chosen


def given_grid(feature: Feature, grid: list[Any]) -> Array:
    """A user's values as trees read them."""
    if not grid:
        raise ValueError("grid is empty. Pass at least one value, or how many to take.")
    numbers = to_matrix({feature.name: grid}, (feature,))[:, 0]
    for number, given in zip(numbers, grid, strict=True):
        if feature.kind == "category" and number == len(feature.levels):
            raise ValueError(
                f"grid holds {given!r}, which is not a level of {feature.name!r}. "
                f"Pass some of {list(feature.levels)!r:.400}."
            )
    return numbers


def cell_of(feature: Feature, number: float) -> Label | None:
    """The value in a table that trees read as ``number``."""
    if np.isnan(number):
        return None
    if feature.kind == "category":
        return feature.levels[int(number)]
    return from_number(number, feature.kind)


def as_array(feature: Feature, points: tuple[Label | None, ...]) -> Array:
    """A column's values, where missing is NaN among numbers and ``None`` elsewhere."""
    if feature.kind == "number":
        return floats(points)
    return read_only(np.array(points, dtype=object))
