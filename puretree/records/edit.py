"""New trees from edited records."""

from collections.abc import Sequence

import attrs

from puretree import checks, trampoline
from puretree.records.nodes import (
    Branch,
    Leaf,
    Node,
    as_node,
    levels_named,
    preorder,
    with_children,
)
from puretree.records.schema import Feature, in_order
from puretree.records.tabulation import tabulate
from puretree.records.tree import Tree, keeps_to


def as_tree(tree: object) -> Tree:
    """``tree``, if it is one."""
    return checks.instance("tree", tree, Tree, "Pass one tree, such as an ensemble's members[0].")


def replace_at(tree: Tree, path: Sequence[str], node: Node) -> Tree:
    """The tree with ``node`` in place of the subtree at ``path``. ``refit`` renews the numbers.

    A node with no rows and no weight takes those of the region that it replaces.
    """
    ancestors, replaced = _descend(as_tree(tree).root, path)
    node = _weighed(as_node(node), replaced.rows, replaced.weight)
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
    for taken, turn in enumerate(path):
        checks.one_of(f"path[{taken}]", turn, ("left", "right"))
        if isinstance(node, Leaf):
            raise ValueError(
                f"The path has {len(path)} turns but meets a leaf after {taken}. "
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
        node = trampoline.run(_shared_out(node))
    table = tabulate(node, features := _for_splits(tree, node), tree.outputs, proportions)
    edited = attrs.evolve(tree, features=features, table=table)
    if not keeps_to(edited, tree.monotone):
        raise ValueError(
            f"The new nodes break the tree's constraints, monotone={dict(tree.monotone)}. Put the "
            "values in order, or drop the constraints first: attrs.evolve(tree, monotone=())."
        )
    return edited


def _for_splits(tree: Tree, root: Node) -> tuple[Feature, ...]:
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

    return tuple(map(renewed, tree.features))


def _is_blank(node: Node) -> bool:
    return not node.rows and not node.weight


def _weighed(node: Node, rows: int, weight: float) -> Node:
    """``node``, with these rows and this weight if it has none of its own."""
    return attrs.evolve(node, rows=rows, weight=weight) if _is_blank(node) else node


def _shared_out(node: Node) -> trampoline.Recursion[Node]:
    if isinstance(node, Leaf):
        return node
    left, right = node.left, node.right
    rows, weight = node.rows - left.rows - right.rows, node.weight - left.weight - right.weight
    if _is_blank(left) and _is_blank(right):
        left = _weighed(left, rows - rows // 2, weight / 2)
        right = _weighed(right, rows // 2, weight / 2)
    elif rows > 0 and weight > 0:
        left, right = _weighed(left, rows, weight), _weighed(right, rows, weight)
    return with_children(node, (yield _shared_out(left)), (yield _shared_out(right)))
