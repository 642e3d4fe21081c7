"""Best-first order, for a tree with a limit on its leaves.

Splits are taken strictly one at a time, but the children of several likely ones are examined in
one batch. What was examined and never taken is left out of the tree.
"""

import heapq
from collections.abc import Mapping
from itertools import chain, groupby
from typing import NamedTuple

import numpy as np

from puretree.growth.job import Level, Regions
from puretree.growth.step import Splits, children


class Offer(NamedTuple):
    """A split that could be taken. Offers sort best first, then from left to right."""

    cost: float
    offset: int
    depth: int
    right_offset: int
    at: int
    level: Level
    splits: Splits


Name = tuple[int, int]  # a node's offset and depth


class Frontier(NamedTuple):
    wanted: int  # how many more splits the tree may take
    offers: tuple[Offer, ...] = ()  # the leaves' splits
    ahead: Mapping[Name, Offer | None] = {}  # examined children of splits not yet taken


def advance(
    frontier: Frontier, examined: Regions, level: Level, splits: Splits
) -> tuple[list[Name], Frontier, list[Regions]]:
    """Take what splits can now be known to be next, and choose the batch to examine."""
    ahead = dict(frontier.ahead)
    ahead |= dict.fromkeys(zip(examined.offset.tolist(), examined.depth.tolist(), strict=True))
    right_offset = splits.offset + splits.split.left[:, 0].astype(int)
    columns = (-splits.decrease, splits.offset, splits.depth, right_offset)
    for at, (cost, offset, depth, right) in enumerate(
        zip(*(c.tolist() for c in columns), strict=True)
    ):
        ahead[offset, depth] = Offer(cost, offset, depth, right, at, level, splits)
    root = ahead.pop((0, 0), None)
    offers = [root] if root else list(frontier.offers)
    taken: list[Name] = []

    def is_examined(offer: Offer) -> bool:
        return (offer.offset, offer.depth + 1) in ahead

    while offers and len(taken) < frontier.wanted and is_examined(offers[0]):
        best = heapq.heappop(offers)
        taken.append((best.offset, best.depth))
        for offset in (best.offset, best.right_offset):
            if child := ahead.pop((offset, best.depth + 1)):
                heapq.heappush(offers, child)
    wanted = frontier.wanted - len(taken)
    likely = [o for o in heapq.nsmallest((wanted + 1) // 2, offers) if not is_examined(o)]
    return taken, Frontier(wanted, tuple(offers), ahead), [_children(likely)] if likely else []


def _children(offers: list[Offer]) -> Regions:
    parts = []
    for _, group in groupby(sorted(offers, key=_batch), key=_batch):
        same = list(group)
        chosen = np.sort([offer.at for offer in same])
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
