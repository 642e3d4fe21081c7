"""New trees from records, with a check of everything that those say."""

import math
from collections.abc import Sequence

import attrs
import numpy as np

from puretree import checks, trampoline
from puretree.records.nodes import (
    Branch,
    IsMissing,
    Leaf,
    Node,
    Subset,
    Threshold,
    as_node,
    levels_named,
    preorder,
    with_children,
)
from puretree.records.schema import KINDS, Feature, in_order, kind_of, to_number
from puretree.records.table import (
    IS_MISSING,
    LEAF,
    MAX_ROWS,
    SUBSET,
    THRESHOLD,
    NodeTable,
    not_proportions,
    pack_subsets,
)
from puretree.records.tree import Tree, keeps_to
from puretree.values import Array


def as_tree(tree: object) -> Tree:
    """``tree``, if it is one."""
    return checks.instance("tree", tree, Tree, "Pass one tree, such as an ensemble's members[0].")


def replace_at(tree: Tree, path: Sequence[str], node: Node) -> Tree:
    """The tree with ``node`` in place of the subtree at ``path``. ``refit`` renews the numbers.

    A node with no rows and no weight takes those of the region that it replaces.
    """
    ancestors, replaced = _descend(as_tree(tree).root, path)
    node = _filled_in(as_node(node), replaced.rows, replaced.weight)
    for parent, turn in zip(reversed(ancestors), reversed(path), strict=True):
        if turn == "left":
            node = with_children(parent, node, parent.right)
        else:
            node = with_children(parent, parent.left, node)
    return with_root(tree, node)


def _descend(node: Node, path: Sequence[str]) -> tuple[list[Branch], Node]:
    """The branches along ``path``, and the node at its end."""
    if isinstance(path, str) or not isinstance(path, Sequence):
        raise TypeError(f'path={path!r} is not a list of turns. Pass such as ["left", "right"].')
    ancestors: list[Branch] = []
    for depth, turn in enumerate(path):
        checks.one_of(f"path[{depth}]", turn, ("left", "right"))
        if isinstance(node, Leaf):
            raise ValueError(
                f"The path has {len(path)} turns but meets a leaf after {depth}. "
                "Take paths from pt.nodes(tree)."
            )
        ancestors.append(node)
        node = node.left if turn == "left" else node.right
    return ancestors, node


def with_root(tree: Tree, node: Node) -> Tree:
    """A tree with the same columns and classes as ``tree``, and ``node`` as its root.

    Children with no rows and no weight share evenly what their parent has left over.
    """
    proportions = as_tree(tree).classes is not None and not tree.custom_value
    if any(map(_is_blank, preorder(as_node(node)))):
        node = trampoline.run(_fill_blanks(node))
    features = _features_for(tree, node)
    table = tabulate(node, features, tree.outputs, proportions)
    edited = attrs.evolve(tree, features=features, table=table)
    if not keeps_to(edited, tree.monotone):
        raise ValueError(
            f"The new nodes break the tree's constraints, monotone={dict(tree.monotone)}. Put the "
            "values in order, or drop the constraints first: attrs.evolve(tree, monotone=())."
        )
    return edited


def _features_for(tree: Tree, root: Node) -> tuple[Feature, ...]:
    """The tree's columns for new nodes. Those that fall out of use lose their levels.

    One that had no levels gets those that the splits name.
    """
    named = levels_named(root)

    def renewed(feature: Feature) -> Feature:
        if feature.name not in named:
            return feature.bare if feature.name in tree.columns_used else feature
        if feature.kind == "category" and not feature.levels:
            return attrs.evolve(feature, levels=in_order(named[feature.name]))
        return feature

    return tuple(map(renewed, tree.all_features))


def _is_blank(node: Node) -> bool:
    """Whether a node has no rows and no weight, as when it was written by hand."""
    return not node.rows and not node.weight


def _filled_in(node: Node, rows: int, weight: float) -> Node:
    """``node``, with these rows and this weight if it has none of its own."""
    return attrs.evolve(node, rows=rows, weight=weight) if _is_blank(node) else node


def _fill_blanks(node: Node) -> trampoline.Recursion[Node]:
    """The subtree, with blank children sharing the rows and weight that their parent has left."""
    if isinstance(node, Leaf):
        return node
    left = node.left
    right = node.right
    rows = node.rows - left.rows - right.rows
    weight = node.weight - left.weight - right.weight
    if _is_blank(left) and _is_blank(right):
        left = _filled_in(left, rows - rows // 2, weight / 2)
        right = _filled_in(right, rows // 2, weight / 2)
    elif rows > 0 and weight > 0:
        left = _filled_in(left, rows, weight)
        right = _filled_in(right, rows, weight)
    left = yield _fill_blanks(left)
    right = yield _fill_blanks(right)
    return with_children(node, left, right)


def tabulate(
    root: Node, features: tuple[Feature, ...], outputs: int, proportions: bool
) -> NodeTable:
    """The records as columns. Each value has ``outputs`` numbers, perhaps class ``proportions``."""
    nodes = list(preorder(root))
    position = {feature.name: j for j, feature in enumerate(features)}
    kind = [LEAF] * len(nodes)
    column = [0] * len(nodes)
    threshold = np.zeros(len(nodes))
    gain = np.zeros(len(nodes))
    missing_left = [False] * len(nodes)
    subsets: dict[int, list[int]] = {}
    for i, node in enumerate(nodes):
        _check_numbers(node)
        if not isinstance(node, Branch):
            continue
        if node.split.feature not in position:
            raise ValueError(
                f"{node.split!r} names no column of this tree. Use one of {list(position)[:20]}."
            )
        column[i] = position[node.split.feature]
        gain[i] = node.gain
        feature = features[column[i]]
        match node.split:
            case Threshold() as split if kind_of(split.threshold) == feature.kind:
                kind[i] = THRESHOLD
                missing_left[i] = split.missing_left
                threshold[i] = to_number(split.threshold)
            case Subset() as split if feature.kind == "category":
                kind[i] = SUBSET
                missing_left[i] = split.missing_left
                subsets[i] = _levels_of(feature, split)
            case IsMissing():
                kind[i] = IS_MISSING
                missing_left[i] = True
            case split:
                categorical = feature.kind == "category"
                remedy = "a Subset of its levels" if categorical else "a Threshold at such a value"
                raise ValueError(
                    f"{split!r} doesn't fit a column of {KINDS[feature.kind]}. Use {remedy}."
                )
    return NodeTable(
        kind=kind,
        feature=column,
        threshold=threshold,
        missing_left=missing_left,
        value=_values(nodes, outputs, proportions),
        rows=[node.rows for node in nodes],
        weight=[node.weight for node in nodes],
        gain=gain,
        subsets=pack_subsets(subsets),
    )


def _check_numbers(node: Node) -> None:
    """Each slow check, which words the error, runs only if a quick test has failed."""
    if type(node.rows) is not int or not 0 <= node.rows <= MAX_ROWS:
        checks.whole("rows", node.rows, 0, MAX_ROWS)
    if not 0 <= node.weight < math.inf:
        checks.real("weight", node.weight, 0)
    if isinstance(node, Branch) and math.isinf(node.gain):
        checks.real("gain", node.gain, -math.inf, ends="()")


def _values(nodes: Sequence[Node], outputs: int, proportions: bool) -> Array:
    values = [node.value if isinstance(node.value, tuple) else (node.value,) for node in nodes]
    for node, value in zip(nodes, values, strict=True):
        if not value or len(value) != outputs or not all(map(math.isfinite, value)):
            raise ValueError(
                f"The value {node.value!r} doesn't fit this tree. "
                f"Give each node {outputs or 1} finite numbers: one for each class or output."
            )
    matrix = np.array(values)
    if proportions and not_proportions(matrix).any():
        raise ValueError(
            f"The value {values[not_proportions(matrix).argmax()]} is not class proportions. "
            "Give each class a share from 0 to 1, and make the shares add up to 1."
        )
    return matrix


def _levels_of(feature: Feature, split: Subset) -> list[int]:
    if unknown := [level for level in split.categories if level not in feature.positions]:
        raise ValueError(
            f"A Subset names {min(unknown, key=repr)!r}, which is not a level of column "
            f"{feature.name!r}. Use its levels, {feature.levels!r:.200}, or make the tree with "
            "pt.from_root from data that has this level."
        )
    return [feature.positions[level] for level in split.categories]
