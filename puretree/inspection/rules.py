"""Paths through a tree as rules, with one merged condition for each column."""

from collections.abc import Iterator, Mapping
from typing import Any

import attrs
import numpy as np

from puretree.inspection.conditions import Condition, narrowed, sides
from puretree.inspection.wording import outcome
from puretree.prediction.predict import apply
from puretree.records.edit import as_tree
from puretree.records.nodes import Prediction
from puretree.records.schema import Label
from puretree.records.table import right_children
from puretree.records.tree import Tree, splits
from puretree.values import remembered


@attrs.frozen
class Rule:
    """A leaf, and the conditions that all hold for just the rows that reach it."""

    conditions: tuple[Condition, ...]
    value: Prediction
    rows: int
    weight: float
    leaf: int  # its position in ``nodes(tree)``, as ``apply`` gives it
    classes: tuple[Label, ...] | None = attrs.field(repr=False)

    @property
    def prediction(self) -> Label | Prediction:
        """The class, or the value."""
        return self.value if self.classes is None else self.classes[np.argmax(self.value)]

    def __str__(self) -> str:
        texts = [str(condition) for condition in self.conditions]
        if len(texts) > 1:
            texts = [f"({text})" if text.endswith(" or missing") else text for text in texts]
        premise = f"if {' and '.join(texts)} then" if texts else "always"
        return f"{premise} {outcome(self.classes, self.value, self.rows)}"


def rules(tree: Tree) -> tuple[Rule, ...]:
    """A rule for each leaf, from left to right. Any row meets exactly one.

    >>> from puretree import grow, regression
    >>> print(rules(grow(regression({"age": [10, 20, 30, 40]}, [0, 1, 5, 5])))[1])
    if 15 <= age < 25 then 1 (1 row)
    """
    return tuple(_rules(as_tree(tree), None))


def explain(tree: Tree, row: Any) -> Rule:
    """The rule that one row meets: a dict, a series, a list, or a table of one row."""
    leaves = apply(tree, _as_table(row))
    if len(leaves) != 1:
        raise ValueError(
            f"row is a table of {len(leaves)} rows. Pass one, or match pt.apply(tree, X) "
            "with the .leaf of each of pt.rules(tree)."
        )
    return next(_rules(tree, int(leaves[0])))


def _as_table(row: Any) -> Any:
    if hasattr(row, "iloc") and row.ndim == 1:
        row = row.to_dict()
    if isinstance(row, Mapping | list | tuple):
        cells = row.values() if isinstance(row, Mapping) else row
        nested = any(np.ndim(cell) or isinstance(cell, Mapping) for cell in cells)
        return row if nested else [row]
    return row[None] if isinstance(row, np.ndarray) and row.ndim == 1 else row


def _rules(tree: Tree, only: int | None) -> Iterator[Rule]:
    """Every leaf's rule, or that of the leaf at position ``only``."""
    table = tree.table
    tests, right = remembered(tree, "rules", lambda: (splits(tree), right_children(table.kind)))
    waiting: list[tuple[int, dict[str, Condition]]] = [(0, {})]
    while waiting:
        node, known = waiting.pop()
        if split := tests[node]:
            first, second = zip((node + 1, int(right[node])), sides(split), strict=True)
            ways = [second, first] if only is None else [first if only < second[0] else second]
            waiting += [(child, narrowed(known, side)) for child, side in ways]
            continue
        numbers = tuple(table.value[node].tolist())
        value = numbers[0] if tree.classes is None and len(numbers) == 1 else numbers
        rows, weight = int(table.rows[node]), float(table.weight[node])
        yield Rule(tuple(known.values()), value, rows, weight, node, tree.classes)
