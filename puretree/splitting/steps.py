"""The steps of growth. A tree is these, called by a function that calls itself."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from puretree import checks
from puretree.data.dataset import Dataset, rows_at
from puretree.records.nodes import Branch, Leaf, Node, Split, as_node
from puretree.splitting.candidates import Candidates, Groups, groups_of, subsets, thresholds
from puretree.splitting.limits import level_rows, number_of_rows
from puretree.splitting.many_levels import credibility, has_many_levels
from puretree.splitting.monotone import UNBOUNDED, Bounds, Monotone, allows, directions_of
from puretree.splitting.region import (
    Region,
    Scoring,
    region_of,
    tolerance,
)
from puretree.splitting.splits import columns_named, goes_left, is_unordered, split_of
from puretree.values import Array


def leaf(data: Dataset, criterion: Scoring = None) -> Leaf:
    """The leaf for these rows: their class proportions, their mean, or the criterion's value.

    >>> from puretree import regression
    >>> leaf(regression({"age": [20, 30, 40]}, [1, 2, 6]))
    Leaf(value=3.0, rows=3, weight=3.0)
    """
    return region_of(data, criterion).leaf


def partition(data: Dataset, split: Split) -> tuple[Dataset, Dataset]:
    """The rows that ``split`` sends left, and those that it sends right. Either may be empty."""
    checks.instance("data", data, Dataset, "Pass the data set first, then the split.")
    left = goes_left(split, data)
    return rows_at(data, np.flatnonzero(left)), rows_at(data, np.flatnonzero(~left))


def gain(data: Dataset, split: Split, criterion: Scoring = None) -> float:
    """How much ``split`` lowers the loss of these rows, for each unit of their weight.

    It is 0 if the rows are pure or all go one way, and ``-inf`` if the criterion forbids it.

    >>> from puretree import Threshold, classification
    >>> gain(classification({"age": [20, 30]}, ["no", "yes"]), Threshold("age", 25))
    0.5
    """
    region = region_of(data, criterion)
    return region.gain_of(goes_left(split, data)[region.rows])


def branch(
    data: Dataset, split: Split, left: Node, right: Node, criterion: Scoring = None
) -> Branch:
    """The branch with these children, and with the value, rows, weight and gain of these rows."""
    region = region_of(data, criterion)
    own, gained = region.leaf, region.gain_of(goes_left(split, data)[region.rows])
    if gained == -np.inf:
        raise ValueError(
            f"The criterion forbids {split!r} on these rows: its gain is -inf. "
            "Check pt.gain first, and make a leaf instead."
        )
    return Branch(split, as_node(left), as_node(right), own.value, own.rows, own.weight, gained)


def best_split(
    data: Dataset,
    criterion: Scoring = None,
    features: Iterable[str | int] | None = None,
    min_samples_leaf: float = 1,
    *,
    min_samples_level: int | None = None,
    monotone: Monotone = None,
    bounds: Bounds = UNBOUNDED,
) -> Split | None:
    """The split with the highest gain; ``None`` if the rows are pure or every gain is negative.

    ``features`` limits the search to those columns. Among equal gains the most even split wins,
    then the one whose column is listed first. The other options are those of ``grow``, and
    ``bounds`` is what monotone splits further up have left for the values under them.

    >>> from puretree import classification
    >>> best_split(classification({"age": [20, 30, 50]}, ["no", "yes", "yes"]))
    Threshold(feature='age', threshold=25.0, missing_left=False)
    """
    region = region_of(data, criterion)
    columns = columns_named(data, features)
    rules = _Rules(
        number_of_rows("min_samples_leaf", min_samples_leaf, 1, len(region.rows)),
        level_rows(min_samples_level),
        directions_of(monotone, data, region.criterion),
        bounds,
    )
    if region.is_pure:
        return None
    offers = [offer for j in columns for offer in _offers(region, groups_of(region, j), rules)]
    best = max((offer.rank for offer in offers), default=-np.inf)
    slack = tolerance(best, region.large_gain)
    if not offers or best < -slack:
        return None
    tied = [offer for offer in offers if offer.rank >= best - slack]
    winner = min(tied, key=lambda offer: offer.unevenness)
    return split_of(data, winner.groups, winner.sends_left(winner.number))


class _Rules(NamedTuple):
    leaf_rows: int
    level_rows: int
    directions: dict[str, int]
    bounds: Bounds


class _Offer(NamedTuple):
    rank: float  # the gain, discounted for a column of many levels
    unevenness: float  # the difference between the children's weights
    groups: Groups
    sends_left: Callable[[int], Array]
    number: int  # among the column's candidates


def _offers(region: Region, groups: Groups, rules: _Rules) -> list[_Offer]:
    """The splits of one column that are tied for its best gain."""
    feature, rows = region.data.features[groups.column], len(region.rows)
    if len(groups) < 2:
        return []
    is_doubted = has_many_levels(feature) and rows < rules.level_rows * len(groups)
    trust = credibility(region, groups) if is_doubted else 1.0
    if not trust:
        return []
    if is_unordered(feature):
        candidates = subsets(groups, region.criterion, rules.leaf_rows)
    else:
        candidates = thresholds(groups)
    gains = _allowed_gains(region, groups, candidates, rules)
    best = gains.max()
    if best == -np.inf:
        return []
    unevenness = np.abs(region.total[0] - 2 * candidates.left_sums[:, 0])
    offers = [
        _Offer(gains[number], unevenness[number], groups, candidates.sends_left, number)
        for number in np.flatnonzero(gains >= best - tolerance(best, region.large_gain)).tolist()
    ]
    if not is_doubted:
        return offers
    winner = min(offers, key=lambda offer: offer.unevenness)
    return [winner._replace(rank=min(winner.rank, winner.rank * trust))]


def _allowed_gains(region: Region, groups: Groups, candidates: Candidates, rules: _Rules) -> Array:
    """Each candidate's gain, or ``-inf`` if a limit or a constraint rules it out."""
    smaller_child = np.minimum(candidates.left_rows, len(region.rows) - candidates.left_rows)
    allowed = smaller_child >= rules.leaf_rows
    if rules.directions and allowed.any():
        direction = rules.directions.get(region.data.features[groups.column].name, 0)
        directions = np.where(candidates.compares_values, direction, 0)
        left_sums = candidates.left_sums[allowed]
        allowed[allowed] = allows(region, left_sums, directions[allowed], rules.bounds)
    gains = np.full(len(allowed), -np.inf)
    if allowed.any():
        gains[allowed] = region.gains(candidates.left_sums[allowed])
    return gains
