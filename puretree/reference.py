"""The textbook's two recursions, which define the trees and predictions that the engine finds."""

from collections.abc import Callable
from typing import Any, NamedTuple, Unpack

import attrs

from puretree import checks, trampoline
from puretree.data.dataset import Dataset
from puretree.interrupts import stop_if_called_off
from puretree.records.nodes import Leaf, Node, Prediction, Split
from puretree.records.tree import Tree
from puretree.splitting.chance import child_keys, column_samples, root_key
from puretree.splitting.choosing import choose
from puretree.splitting.monotone import UNBOUNDED, Bounds, direction_of, directions_of
from puretree.splitting.options import GrowthOptions, Options
from puretree.splitting.planting import from_root
from puretree.splitting.region import RoundedOnce, Scoring, for_whole_tree, region_of
from puretree.splitting.splits import goes_left
from puretree.splitting.steps import branch, gain, leaf, partition

CLOSE = 2.0**-30  # two decreases this close, relatively, differ only by rounding


@attrs.frozen(eq=False)
class _Place:
    """Some rows, and where they are in the tree."""

    data: Dataset
    depth: int
    key: int
    bounds: Bounds


class _Division(NamedTuple):
    split: Split
    decrease: float  # the gain, times the region's share of the weight
    left: _Place
    right: _Place


def grow(
    data: Dataset, *, criterion: Scoring = None, seed: int = 0, **given: Unpack[GrowthOptions]
) -> Tree:
    """The tree that ``puretree.grow`` returns for the same arguments, found one node at a time."""
    options = Options(**given)
    scoring = for_whole_tree(data, criterion)
    criterion = scoring.criterion if isinstance(scoring, RoundedOnce) else scoring
    monotone = directions_of(options.monotone, data, criterion)
    everything = leaf(data, scoring)
    leaf_rows = options.leaf_rows(everything.rows)
    split_rows = options.split_rows(everything.rows)
    options = attrs.evolve(options, min_samples_leaf=leaf_rows, monotone=monotone)
    drawn = options.drawn(len(data.features), checks.whole("seed", seed, 0))

    def divide(at: _Place) -> _Division | None:
        stop_if_called_off()
        own = leaf(at.data, scoring)
        if at.depth >= options.depth() or own.rows < split_rows:
            return None
        samples = column_samples(at.key, len(data.features), drawn)
        splits = (
            choose(region_of(at.data, scoring), columns, options, at.bounds) for columns in samples
        )
        split = next(filter(None, splits), None)  # from the first sample that has one
        if split is None:
            return None
        decrease = gain(at.data, split, scoring) * (own.weight / everything.weight)
        least = options.min_impurity_decrease
        if least and decrease < least * (1 - CLOSE):
            return None
        parts = partition(at.data, split)
        bounds = (at.bounds, at.bounds)
        if direction := direction_of(split, monotone):
            bounds = at.bounds.divide(direction, *(leaf(part, scoring) for part in parts))
        left, right = map(_Place, parts, [at.depth + 1] * 2, child_keys(at.key), bounds)
        return _Division(split, decrease, left, right)

    def build(at: _Place) -> trampoline.Recursion[Node]:
        division = chosen(at)
        if division is None:
            return at.bounds.clip(leaf(at.data, scoring))
        left = yield build(division.left)
        right = yield build(division.right)
        return at.bounds.clip(branch(at.data, division.split, left, right, scoring))

    root = _Place(data, 0, root_key(seed), UNBOUNDED)
    leaves = options.leaves()
    chosen = divide if leaves is None else _best_first(root, divide, leaves).get
    tree = from_root(trampoline.run(build(root)), data, criterion=criterion)
    return attrs.evolve(tree, monotone=monotone)


def _best_first(
    root: _Place, divide: Callable[[_Place], _Division | None], leaves: int
) -> dict[_Place, _Division]:
    """The divisions that make this many leaves: the largest decrease first, then the leftmost."""

    def offers(*places: _Place) -> list[tuple[_Place, _Division]]:
        return [(at, division) for at in places if (division := divide(at))]

    taken: dict[_Place, _Division] = {}
    frontier = offers(root)  # from left to right
    while frontier and len(taken) < leaves - 1:
        decreases = [max(division.decrease, 0) for _, division in frontier]
        enough = max(decreases) * (1 - CLOSE)
        first = next(i for i, decrease in enumerate(decreases) if decrease >= enough)
        at, division = frontier[first]
        taken[at] = division
        frontier[first : first + 1] = offers(division.left, division.right)
    return taken


def predict(node: Node, row: Any) -> Prediction:
    """The value of the leaf that one row reaches.

    >>> from puretree import Branch, Threshold
    >>> predict(Branch(Threshold("age", 30), Leaf(1.0), Leaf(2.0)), {"age": 45})
    2.0
    """
    if isinstance(node, Leaf):
        return node.value
    [left] = goes_left(node.split, row)
    return predict(node.left if left else node.right, row)
