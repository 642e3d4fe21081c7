"""Best-first order, for a tree with a limit on its leaves.

Splits are taken strictly one at a time, but the children of several likely ones are examined in
one batch. What was examined and never taken is left out of the tree.
"""

import heapq
from collections.abc import Iterator, Mapping
from itertools import chain, groupby, islice
from typing import NamedTuple

import numpy as np

from puretree.growth.job import Level, Regions
from puretree.growth.step import Splits, children
from puretree.kernels.layout import ROWS

Name = tuple[int, int]  # a node's offset and depth
_CHEAP_ROWS = 2**12  # examining this many in vain costs less than one more batch does


class Offer(NamedTuple):
    """A split that could be taken. Offers sort best first, then from left to right."""

    cost: float
    offset: int
    depth: int
    left_rows: int
    at: int
    level: Level
    splits: Splits

    @property
    def children(self) -> tuple[Name, Name]:
        return (self.offset, self.depth + 1), (self.offset + self.left_rows, self.depth + 1)


class Frontier(NamedTuple):
    wanted: int  # how many more splits the tree may take
    offers: tuple[Offer, ...] = ()  # a heap of the leaves' splits
    ahead: Mapping[Name, Offer | None] = {}  # examined nodes under splits that are not yet taken


def advance(
    frontier: Frontier, examined: Regions, level: Level, splits: Splits
) -> tuple[list[Name], Frontier, list[Regions]]:
    """Take the splits that are now known to come next, and choose the batch to examine."""
    ahead = dict(frontier.ahead)
    ahead |= dict.fromkeys(zip(examined.offset.tolist(), examined.depth.tolist(), strict=True))
    fields = -splits.decrease, splits.offset, splits.depth, splits.split.left[:, ROWS].astype(int)
    for at, (cost, offset, depth, rows) in enumerate(
        zip(*(f.tolist() for f in fields), strict=True)
    ):
        ahead[offset, depth] = Offer(cost, offset, depth, rows, at, level, splits)
    root = ahead.pop((0, 0), None)
    offers = [root] if root else list(frontier.offers)
    taken: list[Name] = []
    while offers and len(taken) < frontier.wanted and offers[0].children[0] in ahead:
        best = heapq.heappop(offers)
        taken.append((best.offset, best.depth))
        for child in filter(None, map(ahead.pop, best.children)):
            heapq.heappush(offers, child)
    wanted = frontier.wanted - len(taken)
    likely = [
        offer
        for turn, offer in enumerate(islice(_forecast(offers, ahead), wanted))
        if offer.children[0] not in ahead and (3 * turn < wanted or _rows(offer) < _CHEAP_ROWS)
    ]
    return taken, Frontier(wanted, tuple(offers), ahead), [_children(likely)] if likely else []


def _forecast(offers: list[Offer], ahead: Mapping[Name, Offer | None]) -> Iterator[Offer]:
    """The order in which splits would be taken, if no node that is still unexamined had one."""
    offers = offers.copy()
    while offers:
        yield (best := heapq.heappop(offers))
        for child in filter(None, map(ahead.get, best.children)):
            heapq.heappush(offers, child)


def _rows(offer: Offer) -> int:
    return int(offer.level.regions.sizes[offer.splits.split.region[offer.at]])


def _children(offers: list[Offer]) -> Regions:
    parts = []
    for _, group in groupby(sorted(offers, key=_batch), key=_batch):
        same = list(group)
        chosen = np.array(sorted(offer.at for offer in same))
        parts.append(children(same[0].level, same[0].splits.split.take(chosen)))
    if len(parts) == 1:
        return parts[0]
    rows, sizes, offset, depth, key, totals, histograms, _ = zip(*parts, strict=True)
    return Regions._make(
        [
            *map(np.concatenate, (rows, sizes, offset, depth, key)),
            None if totals[0] is None else np.concatenate(totals),
            tuple(chain(*histograms)) if all(histograms) else None,
            None,
        ]
    )


def _batch(offer: Offer) -> int:
    return id(offer.level)
