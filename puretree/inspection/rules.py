"""Paths through a tree as rules, with one merged condition for each column."""

import math
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, TypeAlias

import attrs
import numpy as np

from puretree import trampoline
from puretree.inspection.wording import class_position, outcome, plain, quoted
from puretree.prediction.predict import query_for
from puretree.prediction.routes import leaves_reached, routes_of
from puretree.records.edit import as_tree
from puretree.records.nodes import (
    Branch,
    IsMissing,
    Leaf,
    Node,
    Prediction,
    Split,
    Subset,
    Threshold,
)
from puretree.records.schema import Feature, Label, Point, in_order, to_number
from puretree.records.table import THRESHOLD
from puretree.records.tree import Tree, split_at


@attrs.frozen
class Condition:
    """Holds where ``low <= x < high``, ``x in among`` and ``x not in outside``.

    ``None`` sets no bound, and ``missing`` says whether it holds for a missing value. It prints
    "or missing" only if the column ``has_missing`` values.

    >>> print(Condition("age", low=18, missing=True) & Condition("age", high=65, missing=True))
    18 <= age < 65 or missing
    >>> print(Condition("grade", among=frozenset("AB"), order=tuple("ABCD")))
    grade <= 'B'
    """

    feature: str
    low: Point | None = None
    high: Point | None = None
    among: frozenset[Label] | None = None
    outside: frozenset[Label] = frozenset()
    missing: bool = False
    order: tuple[Label, ...] = attrs.field(default=(), repr=False)  # an ordered column's levels
    has_missing: bool = attrs.field(default=True, repr=False, eq=False)

    def __and__(self, other: "Condition") -> "Condition":
        lows = [c.low for c in (self, other) if c.low is not None]
        highs = [c.high for c in (self, other) if c.high is not None]
        lists = [c.among for c in (self, other) if c.among is not None]
        low = max(lows, key=to_number, default=None)
        high = min(highs, key=to_number, default=None)
        among = None
        outside = self.outside | other.outside
        if low is not None and high is not None and to_number(low) >= to_number(high):
            lists = [frozenset()]
        if lists:
            among = frozenset.intersection(*lists) - outside
            low = None
            high = None
            outside = frozenset()
        missing = self.missing and other.missing
        has_missing = self.has_missing or other.has_missing
        return Condition(self.feature, low, high, among, outside, missing, self.order, has_missing)

    @property
    def listed(self) -> tuple[Label, ...]:
        """The levels that it allows, or else those that it rules out, in the column's order."""
        levels = self.among or self.outside
        return tuple(x for x in self.order if x in levels) if self.order else in_order(levels)

    @property
    def stretch(self) -> tuple[Label | None, Label | None] | None:
        """``(after, last)`` if it says ``after < x <= last`` of levels. ``None`` sets no bound."""
        if not (self.order and self.among):
            return None
        places = [i for i, level in enumerate(self.order) if level in self.among]
        first = min(places)
        last = max(places)
        if last - first + 1 != len(places):
            return None
        return (
            self.order[first - 1] if first > 0 else None,
            self.order[last] if last < len(self.order) - 1 else None,
        )

    @property
    def remark(self) -> str:
        """What follows a test that missing values pass too."""
        shown = self.missing and self.has_missing and self.among != frozenset()
        return " or missing" if shown else ""

    def __str__(self) -> str:
        name = plain(self.feature)
        if self.among == frozenset():
            return f"{name} is missing" if self.missing else f"{name} is impossible"
        test = self._test_of_levels(name) if self.listed else self._test_of_bounds(name)
        if test is None:
            return f"{name} is anything" if self.missing else f"{name} is not missing"
        return test + self.remark

    def _test_of_bounds(self, name: str) -> str | None:
        if self.high is None:
            return None if self.low is None else f"{name} >= {plain(self.low)}"
        if self.low is None:
            return f"{name} < {plain(self.high)}"
        return f"{plain(self.low)} <= {name} < {plain(self.high)}"

    def _test_of_levels(self, name: str) -> str | None:
        levels = [quoted(level) for level in self.listed]
        if self.stretch is not None:
            after, last = self.stretch
            if last is None:
                return None if after is None else f"{name} > {quoted(after)}"
            if after is None:
                return f"{name} <= {quoted(last)}"
            if len(levels) > 1:
                return f"{quoted(after)} < {name} <= {quoted(last)}"
        if len(levels) == 1:
            return f"{name} {'=' if self.among else '!='} {levels[0]}"
        return f"{name} {'in' if self.among else 'not in'} {{{', '.join(levels)}}}"


Known: TypeAlias = Mapping[str, Condition]  # what a path says of each column on it


def side(split: Split, feature: Feature, left: bool) -> Condition:
    """What holds on one side of a split."""
    order = feature.levels if feature.ordered else ()
    missing = left == (isinstance(split, IsMissing) or split.missing_left)
    holds = partial(
        Condition, feature.name, missing=missing, order=order, has_missing=feature.has_missing
    )
    match split:
        case Threshold(threshold=at):
            return holds(high=at) if left else holds(low=at)
        case Subset(categories=levels) if feature.ordered:  # so it has no unseen levels
            return holds(among=levels if left else frozenset(order) - levels)
        case Subset(categories=levels):
            return holds(among=levels) if left else holds(outside=levels)
    return holds(among=frozenset()) if left else holds()


def narrowed(known: Known, new: Condition) -> Known:
    """What is known once ``new`` holds too."""
    merged = known[new.feature] & new if new.feature in known else new
    return {**known, new.feature: merged}


@attrs.frozen
class Rule:
    """A leaf, and the conditions that all hold for just the rows that reach it."""

    conditions: tuple[Condition, ...]
    value: Prediction
    rows: int
    weight: float
    leaf: int  # its position in ``nodes(tree)``, as ``apply`` gives it
    classes: tuple[Label, ...] | None = attrs.field(repr=False)
    label: Label | None = attrs.field(default=None, repr=False)  # it prints this one's probability

    def __attrs_post_init__(self) -> None:
        if self.label is not None:
            class_position(self.classes, self.label)

    @property
    def prediction(self) -> Label | Prediction:
        """The class, or the value."""
        return self.value if self.classes is None else self.classes[np.argmax(self.value)]

    def __str__(self) -> str:
        texts = [str(condition) for condition in self.conditions]
        if len(texts) > 1:
            texts = [f"({text})" if text.endswith(" or missing") else text for text in texts]
        premise = f"if {' and '.join(texts)} then" if texts else "always"
        leaf = Leaf(self.value, self.rows, self.weight)
        return f"{premise} {outcome(self.classes, leaf, self.label)}"


def rules(tree: Tree, *, label: Label | None = None) -> tuple[Rule, ...]:
    """A rule for each leaf, from left to right. Any row meets exactly one.

    With a ``label``, each prints the probability of that class.

    >>> from puretree import grow, regression
    >>> print(rules(grow(regression({"age": [10, 20, 30, 40]}, [0, 1, 5, 5])))[1])
    if 15 <= age < 25 then 1 (1 row)
    """
    features = {feature.name: feature for feature in as_tree(tree).all_features}
    found: list[Rule] = []

    def visit(node: Node, known: Known, position: int) -> trampoline.Recursion[int]:
        """Add the rules under a node, and return the position that follows its subtree."""
        if not isinstance(node, Branch):
            found.append(_rule(tree, node, known, position, label))
            return position + 1
        feature = features[node.split.feature]
        left = side(node.split, feature, left=True)
        right = side(node.split, feature, left=False)
        middle: int = yield visit(node.left, narrowed(known, left), position + 1)
        end: int = yield visit(node.right, narrowed(known, right), middle)
        return end

    trampoline.run(visit(tree.root, {}, 0))
    return tuple(found)


def explain(tree: Tree, row: Any, *, label: Label | None = None) -> Rule:
    """The rule that one row meets: a dict, a series, a list, or a table of one row."""
    matrix = query_for(as_tree(tree), as_rows(row)).matrix
    if len(matrix) != 1:
        raise ValueError(
            f"row is a table of {len(matrix)} rows. Pass one, or match pt.apply(tree, X) "
            "with the .leaf of each of pt.rules(tree)."
        )
    [leaf] = leaves_reached(tree, matrix).tolist()
    table = tree.table
    known: Known = {}
    for node, left in _binding_splits(tree, leaf):
        j = table.feature.item(node)
        feature = tree.all_features[j]
        if math.isnan(matrix.item(j)):
            feature = attrs.evolve(feature, has_missing=True)
        known = narrowed(known, side(split_at(tree, node), feature, left))

    is_scalar = tree.classes is None and tree.outputs == 1
    value = table.value[leaf, 0] if is_scalar else table.value[leaf]
    return _rule(tree, Leaf(value, int(table.rows[leaf]), table.weight[leaf]), known, leaf, label)


def _binding_splits(tree: Tree, leaf: int) -> Iterable[tuple[int, bool]]:
    """Each branch above a leaf, and whether the leaf lies to its left.

    Of the thresholds that bound a column from one side, only the tightest is kept. They are read
    from the table, since a large tree's records take long to build.
    """
    table = tree.table
    right = routes_of(tree).right
    node = 0
    tightest: dict[object, tuple[float, int, bool]] = {}
    while node != leaf:
        left = leaf < right.item(node)
        at = table.threshold.item(node)
        bound = table.feature.item(node), table.missing_left.item(node), left
        key = bound if table.kind.item(node) == THRESHOLD else node
        looseness = at if left else -at
        split = (looseness, node, left)
        tightest[key] = min(tightest.get(key, split), split)
        node = node + 1 if left else right.item(node)
    return [(node, left) for _, node, left in tightest.values()]


def _rule(tree: Tree, leaf: Node, known: Known, position: int, label: Label | None) -> Rule:
    conditions = tuple(known.values())
    return Rule(conditions, leaf.value, leaf.rows, leaf.weight, position, tree.classes, label)


def as_rows(X: Any) -> Any:
    """A table as it is, and a lone list or array as a table of that row."""
    if isinstance(X, np.ndarray):
        return X.reshape(1, -1) if X.ndim == 1 and not X.dtype.names else X
    if isinstance(X, list | tuple) and X:
        nested = any(isinstance(cell, Mapping | list | tuple) or np.ndim(cell) for cell in X)
        return X if nested else [X]
    return X
