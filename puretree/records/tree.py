"""``Tree``, which stores nodes as columns and shows them as records, and two ways to walk it."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, TypeAlias, TypeVar

import attrs
import numpy as np

from puretree import checks
from puretree.records.derived import check_formulas, formulas_of, originals, sources_of
from puretree.records.formulas import Formula, implied_direction
from puretree.records.nodes import (
    Branch,
    IsMissing,
    Leaf,
    Node,
    Path,
    PreorderItem,
    Split,
    Subset,
    Threshold,
    Turn,
    from_preorder,
    preorder,
)
from puretree.records.schema import Feature, Label, from_number
from puretree.records.table import (
    LEAF,
    SUBSET,
    THRESHOLD,
    NodeTable,
    columns_split,
    depths,
    right_children,
    subset_at,
)
from puretree.values import Array, Value, as_tuple

T = TypeVar("T")
Directions: TypeAlias = tuple[tuple[str, int], ...]
FINGERPRINT_SIZE = 64


def as_directions(monotone: Mapping[str, int] | Iterable[tuple[str, int]]) -> Directions:
    """Monotone constraints as sorted ``(column, direction)`` pairs, without the free columns."""
    if monotone == ():
        return ()
    signs = {name: checks.whole("monotone", x, -1, 1) for name, x in dict(monotone).items()}
    return tuple(sorted((name, sign) for name, sign in signs.items() if sign != 0))


def check_directions(monotone: Directions, features: tuple[Feature, ...]) -> None:
    """Refuse a monotone constraint on anything but a column that has an order."""
    for name, _ in monotone:
        if not any(f.name == name and (f.ordered or f.kind != "category") for f in features):
            raise ValueError(
                f"monotone names {name!r}, which is not a column with an order. Leave it out."
            )


@attrs.frozen
class Fingerprint:
    """The least hashes of the rows that a regression model learnt from. No part of its equality.

    Whoever has them can test a guess at a row, so they stay in memory: a pickle holds none.
    """

    hashes: tuple[int, ...] = attrs.field(default=(), converter=as_tuple, eq=False, repr=False)

    def __or__(self, other: "Fingerprint") -> "Fingerprint":
        return Fingerprint(sorted({*self.hashes, *other.hashes})[:FINGERPRINT_SIZE])

    def __reduce__(self) -> tuple[type["Fingerprint"], tuple[()]]:
        return Fingerprint, ()

    def __deepcopy__(self, memo: object) -> "Fingerprint":
        return self


NO_FINGERPRINT = Fingerprint()


@attrs.frozen(eq=False, repr=False)
class Tree(Value):
    """A fitted tree. ``root`` shows it as ``Leaf`` and ``Branch`` records.

    ``classes`` is ``None`` for regression, and ``criterion`` is a name: a tree holds no code.
    ``target_names`` are those of a regression with several named targets. ``monotone`` has the
    constraints that it keeps to, as sorted ``(column, direction)`` pairs.

    ``features`` are the columns that a table supplies. ``all_features`` has the derived ones after
    them, and is what the constructor takes as ``features``.
    """

    all_features: tuple[Feature, ...] = attrs.field(converter=as_tuple, alias="features")
    classes: tuple[Label, ...] | None = attrs.field(converter=attrs.converters.optional(as_tuple))
    criterion: str
    table: NodeTable  # private storage
    custom_value: bool = False  # the criterion gave the values; they are not proportions or means
    target_names: tuple[str, ...] = attrs.field(default=(), converter=as_tuple)
    monotone: Directions = attrs.field(default=(), converter=as_directions)
    fingerprint: Fingerprint = NO_FINGERPRINT

    def __attrs_post_init__(self) -> None:
        # The engine checks no bounds, and attrs.evolve can put any fields together.
        columns = self.table.feature.view(np.uint32)  # so that a negative position is too large
        lacks_column = len(columns) > 1 and columns[columns.argmax()] >= len(self.all_features)
        if lacks_column or (self.classes is not None and len(self.classes) != self.outputs):
            raise ValueError(
                f"{len(self.all_features)} features and the classes {self.classes!r:.80} don't fit "
                "these nodes. Keep as many of each as the tree had."
            )
        check_formulas(self.all_features)
        check_directions(self.monotone, self.all_features)

    @cached_property
    def root(self) -> Node:
        """The records, built on first use."""
        table = self.table
        one_number = self.classes is None and self.outputs == 1
        values = table.value[:, 0] if one_number else table.value
        numbers = (column.tolist() for column in (values, table.rows, table.weight, table.gain))
        items: list[PreorderItem] = [
            Leaf(value, rows, weight) if split is None else (split, value, rows, weight, gain)
            for split, value, rows, weight, gain in zip(_splits(self), *numbers, strict=True)
        ]
        return from_preorder(items)

    @cached_property
    def _right_children(self) -> Array:
        return right_children(self.table.kind)

    def path_to(self, position: int) -> Path:
        """The turns from the root to the node at ``position``, as ``pt.apply`` counts them."""
        position = checks.whole("position", position, 0, self.n_nodes - 1)
        turns: list[Turn] = []
        node = 0
        while node != position:
            right = int(self._right_children[node])
            if position < right:
                turns.append("left")
                node += 1
            else:
                turns.append("right")
                node = right
        return tuple(turns)

    @cached_property
    def _derived(self) -> dict[object, Any]:
        """What later layers work out from this model, such as its layout for prediction."""
        return {}

    @cached_property
    def features(self) -> tuple[Feature, ...]:
        return originals(self.all_features)

    @cached_property
    def formulas(self) -> tuple[Formula, ...]:
        """Those of the derived columns that some split tests."""
        return formulas_of(f for f in self.all_features if f.name in self.columns_tested)

    @cached_property
    def columns_used(self) -> frozenset[str]:
        """The names of the ``features`` that some split tests, or that ``formulas`` read."""
        tested = [self.all_features[j] for j in self._positions_used]
        return frozenset([name for feature in tested for name in sources_of(feature)])

    @cached_property
    def columns_tested(self) -> frozenset[str]:
        """The names of the columns, original or derived, that some split tests."""
        return frozenset([self.all_features[j].name for j in self._positions_used])

    @cached_property
    def _positions_used(self) -> frozenset[int]:
        return columns_split(self.table)

    def reads(self, features: tuple[Feature, ...]) -> bool:
        """Whether its splits number their columns and levels as ``features`` do."""
        own = self.all_features
        return own is features or (
            len(own) == len(features)
            and all(own[j] is features[j] or own[j] == features[j] for j in self._positions_used)
        )

    @property
    def outputs(self) -> int:
        """How many numbers a leaf holds."""
        return int(self.table.value.shape[1])

    @property
    def n_nodes(self) -> int:
        return len(self.table)

    @property
    def n_leaves(self) -> int:
        return (len(self.table) + 1) // 2

    @property
    def depth(self) -> int:
        """The number of splits on the longest path."""
        return int(depths(self.table.kind).max())

    def __repr__(self) -> str:
        task = "regression" if self.classes is None else f"{len(self.classes)} classes"
        return (
            f"Tree({task}, {self.criterion}, {len(self.features)} features, "
            f"{self.n_leaves} leaves, depth {self.depth})"
        )


def keeps_to(tree: Tree, monotone: Directions) -> bool:
    """Whether, at each split on a constrained column, one side's leaves are all below the other's.

    Of two classes, it is the share of the second that counts.
    """
    if not monotone:
        return True
    directions = {name: sign for name, sign in monotone if name in tree.columns_tested}
    for formula in tree.formulas:
        implied = implied_direction(formula, dict(monotone))
        if implied is None:
            return False
        if implied:
            directions[formula.name] = implied
    if not directions:
        return True
    levels = {feature.name: feature.levels for feature in tree.all_features}
    outputs = tree.table.value[:, -1]
    ranges: list[tuple[float, float]] = []  # the least and greatest output of each subtree
    for split, output in reversed(list(zip(_splits(tree), outputs, strict=True))):
        if split is None:
            ranges.append((output, output))
            continue
        left_low, left_high = ranges.pop()
        right_low, right_high = ranges.pop()
        ranges.append((min(left_low, right_low), max(left_high, right_high)))
        if isinstance(split, IsMissing) or split.feature not in directions:
            continue

        increasing = directions[split.feature] > 0
        overlaps = left_high > right_low if increasing else right_high > left_low
        if overlaps:
            return False
        if isinstance(split, Subset):  # of ordered levels, so it has to send the lowest ones left
            lowest = levels[split.feature][: len(split.categories)]
            if not split.categories.issuperset(lowest):
                return False
    return True


def split_at(tree: Tree, node: int) -> Split:
    """The split of the branch at a position, without building all of the records."""
    return split_in(tree.table, tree.all_features, node)


def split_in(table: NodeTable, features: tuple[Feature, ...], node: int) -> Split:
    """The same, from a tree's table and its columns."""
    feature = features[table.feature.item(node)]
    missing_left = table.missing_left.item(node)
    kind = table.kind.item(node)
    if kind == THRESHOLD:
        threshold = from_number(table.threshold.item(node), feature.kind)
        return Threshold(feature.name, threshold, missing_left)
    if kind == SUBSET:
        levels = [feature.levels[i] for i in subset_at(table, node)]
        return Subset(feature.name, levels, missing_left)
    return IsMissing(feature.name)


def _splits(tree: Tree) -> list[Split | None]:
    """Each node's split in preorder, and ``None`` for a leaf."""
    kinds = enumerate(tree.table.kind.tolist())
    return [None if kind == LEAF else split_at(tree, node) for node, kind in kinds]


def _root(tree: Tree | Node) -> Node:
    if not isinstance(tree, Tree | Leaf | Branch):
        raise TypeError(
            f"Got a {type(tree).__name__}, not a tree or a node. "
            "Pass a Tree, such as one of an ensemble's members."
        )
    return tree.root if isinstance(tree, Tree) else tree


def fold(tree: Tree | Node, leaf: Callable[[Leaf], T], branch: Callable[[Branch, T, T], T]) -> T:
    """Reduce a tree from the leaves up, by ``leaf(node)`` and ``branch(node, left, right)``.

    >>> from puretree import IsMissing
    >>> stump = Branch(IsMissing("age"), Leaf(1.0), Leaf(2.0))
    >>> fold(stump, lambda node: 1, lambda node, left, right: left + right)
    2
    """
    done: list[T] = []
    for node in reversed(list(preorder(_root(tree)))):
        if isinstance(node, Leaf):
            done.append(leaf(node))
        else:
            left = done.pop()
            right = done.pop()
            done.append(branch(node, left, right))
    return done.pop()


def nodes(tree: Tree | Node) -> Iterator[tuple[Path, Node]]:
    """Every ``(path, node)`` in preorder. A path is the turns taken from the root.

    >>> from puretree import IsMissing
    >>> [path for path, _ in nodes(Branch(IsMissing("age"), Leaf(1.0), Leaf(2.0)))]
    [(), ('left',), ('right',)]
    """
    waiting: list[tuple[Path, Node]] = [((), _root(tree))]
    while waiting:
        path, node = waiting.pop()
        yield path, node
        if isinstance(node, Branch):
            waiting.append(((*path, "right"), node.right))
            waiting.append(((*path, "left"), node.left))
