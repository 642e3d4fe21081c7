"""The part of a tree that is shown, as a flat list for text and drawings to lay out."""

import attrs
import numpy as np

from puretree import checks
from puretree.inspection.conditions import Condition, sides
from puretree.inspection.wording import counted
from puretree.records.edit import as_tree
from puretree.records.table import LEAF, collapse, depths, right_children, subtree_ends
from puretree.records.tree import Tree, splits


@attrs.frozen
class Item:
    """A node, with the ``condition`` that leads to it from its parent. The root has none."""

    condition: Condition | None
    children: tuple[int, ...]
    depth: int
    value: tuple[float, ...]
    rows: int
    weight: float
    hidden: int  # the leaves below it, if the depth limit cuts it off

    @property
    def note(self) -> str:
        return f"{counted(self.hidden, 'leaf', 'leaves')} below" if self.hidden else ""


def outline(tree: Tree, max_depth: int | None) -> list[Item]:
    """The nodes down to ``max_depth``, in preorder."""
    whole = as_tree(tree).table
    depth = depths(whole.kind)
    limit = len(whole) if max_depth is None else checks.whole("max_depth", max_depth, 0)
    cut, shown = (depth == limit) & (whole.kind != LEAF), depth <= limit
    hidden = cut * (subtree_ends(whole.kind) - np.arange(len(whole)) + 1) // 2
    table = collapse(whole, cut)
    right = right_children(table.kind).tolist()
    columns = (depth[shown], table.value, table.rows, table.weight, hidden[shown])
    numbers = zip(*(column.tolist() for column in columns), strict=True)
    items, leads = [], dict[int, Condition]()
    for i, split in enumerate(splits(attrs.evolve(tree, table=table))):
        children = () if split is None else (i + 1, right[i])
        leads.update(zip(children, sides(split) if split else (), strict=True))
        level, value, rows, weight, below = next(numbers)
        items.append(Item(leads.get(i), children, level, tuple(value), rows, weight, below))
    return items
