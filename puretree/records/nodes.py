"""The records that a tree is made of. Nothing here recurses, so depth is no limit."""

import datetime as dt
import math
from collections.abc import Iterable, Iterator
from typing import Any, Literal, TypeAlias

import attrs
import numpy as np

from puretree.records.schema import Label, Point, as_label

Prediction: TypeAlias = float | tuple[float, ...]
Turn: TypeAlias = Literal["left", "right"]
Path: TypeAlias = tuple[Turn, ...]  # the turns from the root to a node


def _point(value: Any) -> Point:
    if type(value) is float and not math.isnan(value):
        return value + 0.0  # which turns -0.0 into 0.0
    point = as_label(value, "threshold")
    if point is None or isinstance(point, str):
        raise ValueError(f"threshold={value!r} has no place in an order. Pass a number or a time.")
    if isinstance(point, dt.datetime | dt.timedelta | dt.time):
        return point
    return dt.datetime.combine(point, dt.time()) if isinstance(point, dt.date) else float(point)


def _categories(values: Iterable[Any]) -> frozenset[Label]:
    if isinstance(values, str):
        raise TypeError(f"categories={values!r} is one string. Pass a set: {{{values!r}}}.")
    given = list(values)
    if set(map(type, given)) <= {str, int}:  # which are labels as they are
        return frozenset(given)
    labels: frozenset[Any] = frozenset(as_label(value, "categories") for value in given)
    if None in labels:
        raise ValueError("categories holds a missing value. Use missing_left=True for those.")
    return labels


def _prediction(value: Any) -> Prediction:
    if isinstance(value, float) or not (isinstance(value, (tuple, list)) or np.ndim(value)):
        return float(value)
    return tuple(map(float, value))


def _gain(value: Any) -> float:
    """NaN is always the one object, which tuples find equal to itself."""
    return math.nan if value != value else float(value)


def as_split(split: Any) -> "Split":
    """``split``, if it is one."""
    if not isinstance(split, (Threshold, Subset, IsMissing)):
        raise TypeError(f"{split!r:.80} is not a split. Pass a Threshold, Subset or IsMissing.")
    return split


def as_node(node: Any) -> "Node":
    """``node``, if it is one."""
    if not isinstance(node, (Leaf, Branch)):
        raise TypeError(f"{node!r:.80} is not a node. Pass a Leaf or a Branch, such as tree.root.")
    return node


@attrs.frozen
class Threshold:
    """Goes left when ``x < threshold``."""

    feature: str
    threshold: Point = attrs.field(converter=_point)
    missing_left: bool = attrs.field(default=False, converter=bool)


@attrs.frozen
class Subset:
    """Goes left when ``x in categories``."""

    feature: str
    categories: frozenset[Label] = attrs.field(converter=_categories)
    missing_left: bool = attrs.field(default=False, converter=bool)


@attrs.frozen
class IsMissing:
    """Goes left when ``x`` is missing."""

    feature: str


Split: TypeAlias = Threshold | Subset | IsMissing


@attrs.frozen
class Leaf:
    """A region's class proportions or mean, and the number and weight of its training rows."""

    value: Prediction = attrs.field(converter=_prediction)
    rows: int = 0
    weight: float = attrs.field(default=0.0, converter=float)


def _pooled_value(branch: "Branch") -> Any:
    """The weighted mean of the children's values, or their plain mean if they have no weight."""
    a = branch.left.value
    b = branch.right.value
    u = branch.left.weight
    v = branch.right.weight
    if u + v == 0:
        u = v = 1
    if isinstance(a, float) and isinstance(b, float):
        return (u * a + v * b) / (u + v)
    if isinstance(a, float) or isinstance(b, float) or len(a) != len(b):
        raise ValueError(f"The children's values {a} and {b} differ in length. Match them.")
    return [(u * x + v * y) / (u + v) for x, y in zip(a, b, strict=True)]


@attrs.frozen(eq=False, repr=False)
class Branch:
    """A region cut in two. ``value``, ``rows`` and ``weight`` default to those of the children.

    ``gain`` is NaN if it was never measured, as in a branch written by hand.

    >>> Branch(Threshold("age", 30), Leaf(1.0, 3, 3), Leaf(5.0, 1, 1)).value
    2.0
    """

    split: Split = attrs.field(converter=as_split)
    left: "Node" = attrs.field(converter=as_node)
    right: "Node" = attrs.field(converter=as_node)
    value: Prediction = attrs.field(
        default=attrs.Factory(_pooled_value, takes_self=True), converter=_prediction
    )
    rows: int = attrs.Factory(lambda self: self.left.rows + self.right.rows, takes_self=True)
    weight: float = attrs.field(
        default=attrs.Factory(lambda self: self.left.weight + self.right.weight, takes_self=True),
        converter=float,
    )
    gain: float = attrs.field(default=math.nan, converter=_gain)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Branch):
            return NotImplemented
        pairs = zip(_preorder_items(self), _preorder_items(other), strict=False)
        return self is other or all(a == b for a, b in pairs)

    def __hash__(self) -> int:
        return hash(tuple(_preorder_items(self)))

    def __reduce__(self) -> tuple[Any, ...]:
        return from_preorder, (list(_preorder_items(self)),)

    def __repr__(self) -> str:
        left, right = (
            repr(child) if isinstance(child, Leaf) else "Branch(...)"
            for child in (self.left, self.right)
        )
        return (
            f"Branch(split={self.split!r}, left={left}, right={right}, value={self.value!r}, "
            f"rows={self.rows!r}, weight={self.weight!r}, gain={self.gain!r})"
        )


Node: TypeAlias = Leaf | Branch
# A leaf, or the fields of a branch without its children.
PreorderItem: TypeAlias = Leaf | tuple[Split, Prediction, int, float, float]


def as_leaf(node: Node) -> Leaf:
    """The node's region, left unsplit."""
    return Leaf(node.value, node.rows, node.weight)


def with_children(node: Branch, left: Node, right: Node) -> Branch:
    """The branch with its own split and numbers, over other children."""
    if left is node.left and right is node.right:
        return node
    return Branch(node.split, left, right, node.value, node.rows, node.weight, node.gain)


def preorder(root: Node) -> Iterator[Node]:
    """Every node: a parent, then its left subtree, then its right."""
    waiting = [root]
    while waiting:
        node = waiting.pop()
        yield node
        if isinstance(node, Branch):
            waiting += node.right, node.left


def levels_named(root: Node) -> dict[str, set[Label]]:
    """For each column that a split tests, in order of appearance, the levels that subsets name."""
    named: dict[str, set[Label]] = {}
    for node in preorder(root):
        if isinstance(node, Branch):
            levels = named.setdefault(node.split.feature, set())
            if isinstance(node.split, Subset):
                levels.update(node.split.categories)
    return named


def _preorder_items(root: Node) -> Iterator[PreorderItem]:
    for node in preorder(root):
        if isinstance(node, Branch):
            yield node.split, node.value, node.rows, node.weight, node.gain
        else:
            yield node


def from_preorder(items: list[PreorderItem]) -> Node:
    """Give each branch of a preorder listing its children."""
    built: list[Node] = []
    for item in reversed(items):
        if isinstance(item, Leaf):
            built.append(item)
        else:
            split, value, rows, weight, gain = item
            left = built.pop()
            right = built.pop()
            built.append(Branch(split, left, right, value, rows, weight, gain))
    return built.pop()
