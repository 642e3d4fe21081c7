"""Reading a tree's records, at any depth."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from puretree.records.nodes import Branch, Leaf, Node, Path, preorder
from puretree.records.tree import Tree

T = TypeVar("T")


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
        done.append(leaf(node) if isinstance(node, Leaf) else branch(node, done.pop(), done.pop()))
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
            waiting += ((*path, "right"), node.right), ((*path, "left"), node.left)
