"""The steps of growth. A tree is these, called by a function that calls itself."""

import numpy as np

from puretree import checks
from puretree.data.dataset import Dataset, rows_at
from puretree.records.nodes import Branch, Leaf, Node, Split, as_node
from puretree.splitting.region import Scoring, region_of
from puretree.splitting.splits import goes_left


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
    own = region.leaf
    gained = region.gain_of(goes_left(split, data)[region.rows])
    if gained == -np.inf:
        raise ValueError(
            f"The criterion forbids {split!r} on these rows: its gain is -inf. "
            "Check pt.gain first, and make a leaf instead."
        )
    return Branch(split, as_node(left), as_node(right), own.value, own.rows, own.weight, gained)
