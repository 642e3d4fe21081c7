"""Choosing among the candidate splits of a region."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from puretree.criteria.fields import weight
from puretree.records.nodes import Split
from puretree.splitting.candidates import (
    Candidates,
    Groups,
    cuts_in_orders,
    groups_of,
    subsets,
    thresholds,
)
from puretree.splitting.chance import shuffled_levels
from puretree.splitting.many_levels import credibility, has_many_levels
from puretree.splitting.monotone import Bounds, allows
from puretree.splitting.region import Region, tolerance
from puretree.splitting.splits import is_unordered, split_of
from puretree.values import Array


class Rules(NamedTuple):
    """The options of ``best_split``, checked."""

    leaf_rows: int
    level_rows: int
    directions: dict[str, int]
    bounds: Bounds
    seed: int | None


class _Offer(NamedTuple):
    rank: float  # the gain, discounted for a column of many levels
    unevenness: float  # the difference between the children's weights
    groups: Groups
    sends_left: Callable[[int], Array]
    number: int  # among the column's candidates


def choose(region: Region, columns: list[int], rules: Rules) -> Split | None:
    """The most even of the splits that tie for the highest rank, unless that is negative."""
    if region.is_pure:
        return None
    offers = [offer for j in columns for offer in _offers(region, groups_of(region, j), rules)]
    best = max((offer.rank for offer in offers), default=-np.inf)
    slack = tolerance(best, region.large_gain)
    if not offers or best < -slack:
        return None
    tied = [offer for offer in offers if offer.rank >= best - slack]
    winner = min(tied, key=lambda offer: offer.unevenness)
    return split_of(region.data, winner.groups, winner.sends_left(winner.number))


def _offers(region: Region, groups: Groups, rules: Rules) -> list[_Offer]:
    """The splits of one column that could be the best."""
    feature, rows = region.data.features[groups.column], len(region.rows)
    if len(groups) < 2:
        return []
    if not is_unordered(feature):
        return _best_of(thresholds(groups), region, groups, rules)
    offers = _best_of(subsets(groups, region.criterion, rules.leaf_rows), region, groups, rules)
    if not has_many_levels(feature) or rows >= rules.level_rows * len(groups):
        return offers
    trust = credibility(region, groups, averaged=rules.seed is not None)
    discounted = []
    if offers and trust:
        winner = min(offers, key=lambda offer: offer.unevenness)
        discounted = [winner._replace(rank=min(winner.rank, winner.rank * trust))]
    if rules.seed is None:
        return discounted
    # An order that ignores the targets can fit no more noise than a column of numbers can.
    order = np.array(shuffled_levels(rules.seed, groups.column, len(groups)))
    return discounted + _best_of(cuts_in_orders(groups, [order]), region, groups, rules)


def _best_of(candidates: Candidates, region: Region, groups: Groups, rules: Rules) -> list[_Offer]:
    """The candidates that are tied for the best gain among them."""
    gains = _allowed_gains(region, groups, candidates, rules)
    best = gains.max()
    if best == -np.inf:
        return []
    unevenness = np.abs(weight(region.total) - 2 * weight(candidates.left_sums))
    return [
        _Offer(gains[number], unevenness[number], groups, candidates.sends_left, number)
        for number in np.flatnonzero(gains >= best - tolerance(best, region.large_gain)).tolist()
    ]


def _allowed_gains(region: Region, groups: Groups, candidates: Candidates, rules: Rules) -> Array:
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
