"""The steps of growth. A tree is these, called by a function that calls itself."""

from typing import Protocol

import numpy as np

from puretree import checks
from puretree.data.dataset import Dataset, rows_at
from puretree.records.nodes import Branch, Leaf, Node, Split
from puretree.splitting.region import Scoring, region_of
from puretree.splitting.splits import column_for, rows_going_left
from puretree.values import Array


class RegionLike(Protocol):
    """What the steps ask of a ``Region``, which the engine can answer too."""

    @property
    def is_pure(self) -> bool: ...
    @property
    def leaf(self) -> Leaf: ...
    def gain_of(self, goes_left: Array) -> float: ...


def leaf(data: Dataset, criterion: Scoring = None) -> Leaf:
    """The leaf for these rows: their class proportions, their mean, or the criterion's value."""
    return region_of(data, criterion).leaf


def partition(data: Dataset, split: Split) -> tuple[Dataset, Dataset]:
    """The rows that ``split`` sends left, and those that it sends right. Either may be empty."""
    checks.instance("data", data, Dataset, "Pass the data set first, then the split.")
    left = rows_going_left(split, data, column_for(split, data))
    return rows_at(data, left.nonzero()[0]), rows_at(data, (~left).nonzero()[0])


def gain(region: RegionLike, data: Dataset, split: Split) -> float:
    """How much ``split`` lowers the loss of the region of ``data``, for each unit of weight."""
    column = column_for(split, data)
    return 0.0 if region.is_pure else region.gain_of(rows_going_left(split, data, column))


def branch(region: RegionLike, data: Dataset, split: Split, left: Node, right: Node) -> Branch:
    """The branch with these children, and with the region's value, rows, weight and gain."""
    own = region.leaf
    gained = gain(region, data, split)
    if gained == -np.inf:
        raise ValueError(
            f"The criterion forbids {split!r} on these rows: its gain is -inf. "
            "Check pt.gain first, and make a leaf instead."
        )
    return Branch(split, left, right, own.value, own.rows, own.weight, gained)
