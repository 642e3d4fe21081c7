"""New trees from edited or hand-written records."""

import math
from collections.abc import Sequence

import attrs
import numpy as np

from puretree import checks
from puretree.records.nodes import (
    Branch,
    IsMissing,
    Leaf,
    Node,
    Split,
    Subset,
    Threshold,
    as_node,
    preorder,
)
from puretree.records.schema import KINDS, Feature, Label, in_order, kind_of, to_number
from puretree.records.table import IS_MISSING, LEAF, SUBSET, THRESHOLD, NodeTable, not_proportions
from puretree.records.tree import Tree


def as_tree(tree: object) -> Tree:
    """``tree``, if it is one."""
    return checks.instance("tree", tree, Tree, "Pass one tree, such as an ensemble's members[0].")


def replace_at(tree: Tree, path: Sequence[str], node: Node) -> Tree:
    """The tree with ``node`` in place of the subtree at ``path``. ``refit`` renews the numbers."""
    trail = [as_tree(tree).root]
    for taken, turn in enumerate(path):
        checks.one_of(f"path[{taken}]", turn, ("left", "right"))
        if isinstance(trail[-1], Leaf):
            raise ValueError(
                f"The path has {len(path)} turns but meets a leaf after {taken}. "
                "Take paths from pt.nodes(tree)."
            )
        trail.append(getattr(trail[-1], turn))
    for parent, turn in zip(reversed(trail[:-1]), reversed(path), strict=True):
        node = attrs.evolve(parent, **{turn: node})  # type: ignore[arg-type]
    return with_root(tree, node)


def with_root(tree: Tree, node: Node) -> Tree:
    """A tree with the same columns and classes as ``tree``, and ``node`` as its root."""
    tree = as_tree(tree)
    _check_numbers(node, tree.outputs)
    return tree_of(node, tree.features, tree.classes, tree.criterion, tree.custom_value)


def tree_of(
    root: Node,
    features: tuple[Feature, ...],
    classes: tuple[Label, ...] | None,
    criterion: str,
    custom_value: bool,
) -> Tree:
    """The tree with these records, which are checked against its columns and classes."""
    outputs = len(classes) if classes else np.size(as_node(root).value)
    features, table = tabulate(root, features, outputs)
    if classes and not custom_value and (bad := not_proportions(table.value)).any():
        raise ValueError(
            f"The value {tuple(table.value[bad.argmax()].tolist())} is not class proportions. "
            "Give each class a share from 0 to 1, and make the shares add up to 1."
        )
    return Tree(features, classes, criterion, table, custom_value)


def tabulate(
    root: Node, features: tuple[Feature, ...], outputs: int
) -> tuple[tuple[Feature, ...], NodeTable]:
    """Check records and lay them out as columns. Levels that only a split names are added."""
    listed = list(preorder(root))
    place = {feature.name: i for i, feature in enumerate(features)}
    added: list[set[Label]] = [set() for _ in features]
    for node in listed:
        _check_numbers(node, outputs)
        if isinstance(node, Branch):
            _check_split(node.split, features, place)
            if isinstance(node.split, Subset):
                column = place[node.split.feature]
                added[column] |= node.split.categories.difference(features[column].positions)
    features = tuple(
        attrs.evolve(feature, levels=in_order([*feature.levels, *new])) if new else feature
        for feature, new in zip(features, added, strict=True)
    )
    subsets: list[int] = []
    tests: list[tuple[int, int, float, bool]] = []
    for i, node in enumerate(listed):
        match getattr(node, "split", None):
            case Threshold(name, threshold, missing_left):
                tests.append((THRESHOLD, place[name], to_number(threshold), missing_left))
            case Subset(name, categories, missing_left):
                tests.append((SUBSET, place[name], 0, missing_left))
                subsets += sorted(i << 32 | features[place[name]].positions[c] for c in categories)
            case IsMissing(name):
                tests.append((IS_MISSING, place[name], 0, True))
            case _:
                tests.append((LEAF, 0, 0, False))
    kind, columns, thresholds, missing = zip(*tests, strict=True)
    table = NodeTable(
        kind=kind,
        feature=columns,
        threshold=np.array(thresholds, dtype=float),
        missing_left=missing,
        value=[np.ravel(node.value) for node in listed],
        rows=[node.rows for node in listed],
        weight=[node.weight for node in listed],
        gain=[getattr(node, "gain", 0.0) for node in listed],
        subsets=subsets,
    )
    return features, table


def _check_numbers(node: Node, outputs: int) -> None:
    if not isinstance(node, Leaf | Branch):
        raise TypeError(f"{node!r} is not a node. Pass a Leaf or a Branch, such as tree.root.")
    value = node.value if isinstance(node.value, tuple) else (node.value,)
    if len(value) != outputs or not all(map(math.isfinite, value)):
        raise ValueError(
            f"The value {node.value!r} doesn't fit this tree. "
            f"Give each node {outputs} finite numbers: one for each class or output."
        )
    checks.whole("rows", node.rows, 0, 2**31 - 1)
    checks.real("weight", node.weight, 0)
    checks.real("gain", getattr(node, "gain", 0.0), -math.inf, ends="()")


def _check_split(split: Split, features: tuple[Feature, ...], place: dict[str, int]) -> None:
    if not isinstance(split, Threshold | Subset | IsMissing):
        raise TypeError(f"{split!r} is not a split. Pass a Threshold, a Subset or an IsMissing.")
    if split.feature not in place:
        raise ValueError(f"{split!r} names no column of this tree. Use one of {list(place)[:20]}.")
    kind = features[place[split.feature]].kind
    if isinstance(split, Threshold):
        fits = kind_of(split.threshold) == kind
    elif isinstance(split, Subset):
        fits = kind == "category"
    else:
        fits = True
    if not fits:
        remedy = "a Subset of its levels" if kind == "category" else "a Threshold at such a value"
        raise ValueError(f"{split!r} doesn't fit a column of {KINDS[kind]}. Use {remedy}.")


def from_root() -> None:
    raise NotImplementedError
