"""Splits that may be a region's best, and the rule that picks among them."""

from typing import NamedTuple

import numpy as np

from puretree.criteria.criterion import checked
from puretree.growth.job import Level
from puretree.growth.sums import tolerance
from puretree.kernels.layout import WEIGHT
from puretree.values import Array


class Candidates(NamedTuple):
    """Splits of codes. Those from ``least`` to ``most`` go left, and so do the ``members``."""

    region: Array
    column: Array
    precedence: Array  # among tied, equally even splits the lowest wins
    least: Array
    most: Array
    next: Array  # for a threshold, the lowest code on the right
    saw_missing: Array
    left: Array  # the left child's sums
    members: Array  # sorted keys, ``candidate << 32 | code``

    def take(self, chosen: Array) -> "Candidates":
        """The candidates at these positions."""
        members = self.members
        if len(members):
            place = np.full(len(self.region), -1)
            place[chosen] = np.arange(len(chosen))
            members = place[members >> 32] << 32 | members & 0xFFFFFFFF
            members = np.sort(members[members >= 0], kind="stable")
        return Candidates._make([*(field.take(chosen, axis=0) for field in self[:-1]), members])


def join(parts: list[Candidates]) -> Candidates:
    if len(parts) == 1:
        return parts[0]
    before = np.cumsum([0, *(len(part.region) for part in parts)])
    moved = (p._replace(members=p.members + (n << 32)) for p, n in zip(parts, before, strict=False))
    return Candidates._make(map(np.concatenate, zip(*moved, strict=True)))


def no_candidates(lanes: int) -> Candidates:
    none = np.empty(0, np.int64)
    return Candidates(none, none, none, none, none, none, none > 0, np.empty((0, lanes)), none)


def gains(level: Level, candidates: Candidates) -> Array:
    """The criterion's own verdict, whichever kernel made the shortlist."""
    if not len(candidates.region):
        return np.empty(0)
    statistics, left = level.job.statistics, candidates.left
    right = level.sums.totals.take(candidates.region, axis=0) - left
    return checked(statistics.criterion, "gain", statistics.seen(left), statistics.seen(right))


def _least(values: Array, region: Array, regions: int) -> Array:
    """For each entry, the least of ``values`` in its region."""
    least = np.full(regions, values.max(initial=0))
    np.minimum.at(least, region, values)
    return least.take(region)


def _unevenness(level: Level, candidates: Candidates) -> Array:
    weight = level.sums.totals[:, WEIGHT].take(candidates.region)
    gap: Array = np.abs(weight - 2 * candidates.left[:, WEIGHT])
    return gap


def _first(chosen: Array, region: Array, regions: int, *orders: Array) -> Array:
    """Of the positions ``chosen``, each region's first under ``orders``, one after another."""
    for order in orders:
        values = order.take(chosen)
        chosen = chosen.compress(values == _least(values, region.take(chosen), regions))
    return chosen


def winners(level: Level, candidates: Candidates) -> Candidates:
    """Each region's split, in the order of the regions; none where every gain is negative.

    Gains within rounding of the best are tied. The most even split wins, then by precedence.
    """
    region, regions, gain = candidates.region, len(level.starts), gains(level, candidates)
    best = -_least(-gain, region, regions)
    slack = tolerance(np.where(best > -np.inf, best, 0), level.sums.unit.take(region))
    tied = np.flatnonzero((gain >= best - slack) & (best >= -slack))
    won = _first(tied, region, regions, _unevenness(level, candidates), candidates.precedence)
    return candidates.take(won[np.argsort(region.take(won), kind="stable")])


def contenders(level: Level, candidates: Candidates) -> Candidates:
    """Drop candidates that would lose a tie to one with the best gain: they can never win."""
    region, regions = candidates.region, len(level.starts)
    gap, precedence = _unevenness(level, candidates), candidates.precedence
    top = _first(
        np.arange(len(region)), region, regions, -gains(level, candidates), gap, precedence
    )
    leader = np.empty(regions, np.intp)
    leader[region[top]] = top
    leader = leader[region]
    ahead = (gap < gap[leader]) | (gap == gap[leader]) & (precedence <= precedence[leader])
    return candidates.take(np.flatnonzero(ahead))
