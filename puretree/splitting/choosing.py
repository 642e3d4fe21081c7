"""Choosing among the candidate splits of a region."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from puretree.criteria.fields import weight
from puretree.records.nodes import Split
from puretree.splitting.candidates import Candidates, Groups, groups_of, subsets, thresholds
from puretree.splitting.many_levels import has_many_levels, leave_one_out_gain
from puretree.splitting.monotone import Bounds, allows
from puretree.splitting.options import Options
from puretree.splitting.region import Region, tolerance
from puretree.splitting.splits import is_unordered, split_of
from puretree.values import Array


class _ScoredSplit(NamedTuple):
    score: float  # the gain, or for a column of many levels its leave-one-out gain
    imbalance: float  # the difference between the children's weights
    groups: Groups
    sends_left: Callable[[int], Array]
    number: int  # among the column's candidates


class _Rules(NamedTuple):
    """What the options come to in one region."""

    leaf_rows: int
    level_rows: int
    monotone: dict[str, int]
    bounds: Bounds


def choose(region: Region, columns: list[int], options: Options, bounds: Bounds) -> Split | None:
    """The most balanced of the splits that tie for the best score, unless that is negative."""
    if region.is_pure:
        return None
    rules = _Rules(
        options.leaf_rows(len(region.rows)), options.level_rows(), dict(options.monotone), bounds
    )
    shortlist = []
    for column in columns:
        shortlist += _shortlist(region, groups_of(region, column), rules)
    if not shortlist:
        return None

    best = max(split.score for split in shortlist)
    slack = tolerance(best, region.large_gain)
    if best < -slack:
        return None
    tied = [split for split in shortlist if split.score >= best - slack]
    winner = min(tied, key=lambda split: split.imbalance)
    return split_of(region.data, winner.groups, winner.sends_left(winner.number))


def _shortlist(region: Region, groups: Groups, rules: _Rules) -> list[_ScoredSplit]:
    """The splits of one column that could be the best."""
    feature = region.data.features[groups.column]
    rows = len(region.rows)
    if len(groups) < 2:
        return []
    if is_unordered(feature):
        candidates = subsets(groups, region.criterion, rules.leaf_rows)
    else:
        candidates = thresholds(groups)

    gains = _allowed_gains(region, groups, candidates, rules)
    best = gains.max()
    if best == -np.inf:
        return []
    tied = (gains >= best - tolerance(best, region.large_gain)).nonzero()[0]
    imbalances = np.abs(weight(region.total) - 2 * weight(candidates.left_sums[tied]))
    shortlist = [
        _ScoredSplit(gains[number], imbalance, groups, candidates.sends_left, number)
        for number, imbalance in zip(tied.tolist(), imbalances.tolist(), strict=True)
    ]
    if not has_many_levels(feature) or rows >= rules.level_rows * len(groups):
        return shortlist

    # With few rows for each level the best subset overfits, so it is scored by leave-one-out.
    winner = min(shortlist, key=lambda split: split.imbalance)
    left_sums = candidates.left_sums[winner.number]
    score = min(winner.score, leave_one_out_gain(region, groups, left_sums))
    return [] if score == -np.inf else [winner._replace(score=score)]


def _allowed_gains(region: Region, groups: Groups, candidates: Candidates, rules: _Rules) -> Array:
    """Each candidate's gain, or ``-inf`` if a limit or a constraint rules it out."""
    rows = len(region.rows)
    monotone = rules.monotone
    smaller_child = np.minimum(candidates.left_rows, rows - candidates.left_rows)
    allowed = smaller_child >= rules.leaf_rows
    if allowed.all() and not any(monotone.values()):
        return region.gains(candidates.left_sums)
    if allowed.any() and any(monotone.values()):
        direction = monotone.get(region.data.features[groups.column].name, 0)
        directions = np.where(candidates.compares_values, direction, 0)
        left_sums = candidates.left_sums[allowed]
        allowed[allowed] = allows(region, left_sums, directions[allowed], rules.bounds)
    gains = np.full(len(allowed), -np.inf)
    if allowed.any():
        gains[allowed] = region.gains(candidates.left_sums[allowed])
    return gains
