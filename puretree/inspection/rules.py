"""Paths through a tree as rules, with one merged condition for each column."""

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from puretree import trampoline
from puretree.inspection.conditions import Condition, Known, narrowed, sides
from puretree.inspection.wording import class_position, outcome
from puretree.prediction.predict import apply
from puretree.records.edit import as_tree
from puretree.records.nodes import Branch, Node, Prediction
from puretree.records.schema import Label
from puretree.records.tree import Tree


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
        return f"{premise} {outcome(self.classes, self.value, self.rows, self.label)}"


def rules(tree: Tree, *, label: Label | None = None) -> tuple[Rule, ...]:
    """A rule for each leaf, from left to right. Any row meets exactly one.

    With a ``label``, each prints the probability of that class.

    >>> from puretree import grow, regression
    >>> print(rules(grow(regression({"age": [10, 20, 30, 40]}, [0, 1, 5, 5])))[1])
    if 15 <= age < 25 then 1 (1 row)
    """
    features = {feature.name: feature for feature in as_tree(tree).features}
    found: list[Rule] = []

    def visit(node: Node, known: Known, position: int) -> trampoline.Recursion[int]:
        """Add the rules under a node, and return the position that follows its subtree."""
        if not isinstance(node, Branch):
            found.append(_rule(tree, node, known, position, label))
            return position + 1
        left, right = sides(node.split, features)
        middle: int = yield visit(node.left, narrowed(known, left), position + 1)
        end: int = yield visit(node.right, narrowed(known, right), middle)
        return end

    trampoline.run(visit(tree.root, {}, 0))
    return tuple(found)


def explain(tree: Tree, row: Any, *, label: Label | None = None) -> Rule:
    """The rule that one row meets: a dict, a series, a list, or a table of one row."""
    leaves = apply(as_tree(tree), as_rows(row)).tolist()
    if len(leaves) != 1:
        raise ValueError(
            f"row is a table of {len(leaves)} rows. Pass one, or match pt.apply(tree, X) "
            "with the .leaf of each of pt.rules(tree)."
        )
    [position] = leaves
    features = {feature.name: feature for feature in tree.features}
    node = tree.root
    known: Known = {}
    for turn in tree.path_to(position):
        assert isinstance(node, Branch)
        left, right = sides(node.split, features)
        node, side = (node.left, left) if turn == "left" else (node.right, right)
        known = narrowed(known, side)
    return _rule(tree, node, known, position, label)


def _rule(tree: Tree, leaf: Node, known: Known, position: int, label: Label | None) -> Rule:
    conditions = tuple(known.values())
    return Rule(conditions, leaf.value, leaf.rows, leaf.weight, position, tree.classes, label)


def as_rows(X: Any) -> Any:
    """A table as it is, and a lone series, list or array as a table of that row."""
    if isinstance(X, np.ndarray):
        return X.reshape(1, -1) if X.ndim == 1 and not X.dtype.names else X
    if hasattr(X, "iloc") and X.ndim == 1:  # a row of a pandas frame
        return [X.to_dict()]
    if isinstance(X, list | tuple) and X:
        nested = any(isinstance(cell, Mapping | list | tuple) or np.ndim(cell) for cell in X)
        return X if nested else [X]
    return X
