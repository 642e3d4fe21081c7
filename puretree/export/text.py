"""A tree as indented lines."""

import math

from puretree import checks
from puretree.inspection.conditions import sides
from puretree.inspection.wording import counted, outcome
from puretree.records.edit import as_tree
from puretree.records.nodes import Branch, Node, preorder
from puretree.records.tree import Tree

_INDENTS = 25  # deeper lines give their depth as a number, so that the text stays linear in size


def depth_limit(max_depth: int | None) -> float:
    return math.inf if max_depth is None else checks.whole("max_depth", max_depth, 0)


def hidden_under(node: Node) -> str:
    """What a cut at ``node`` leaves out."""
    return counted(sum(not isinstance(n, Branch) for n in preorder(node)), "leaf", "leaves")


def to_text(tree: Tree, *, max_depth: int | None = None) -> str:
    """A line for each node: how rows get there, and what it predicts. Thresholds are exact.

    >>> from puretree import classification, grow
    >>> print(to_text(grow(classification({"age": [20, 30, 50, None]}, ["a", "b", "b", "a"]))))
    all rows: a (50%, 4 rows)
    |-- age < 25 or missing: a (100%, 2 rows)
    `-- age >= 25: b (100%, 2 rows)
    """
    limit, lines = depth_limit(max_depth), []
    waiting = [(as_tree(tree).root, 0, "all rows", "")]
    while waiting:
        node, depth, lead, indent = waiting.pop()
        line = f"{lead}: {outcome(tree.classes, node.value, node.rows)}"
        if isinstance(node, Branch) and depth >= limit:
            line += f" ... {hidden_under(node)} below"
        elif isinstance(node, Branch):
            left, right = sides(node.split)
            deep = depth >= _INDENTS
            for child, side, twig, stem in (
                (node.right, right, "`-- ", "    "),
                (node.left, left, "|-- ", "|   "),
            ):
                twig, stem = (f"[depth {depth + 1}] ", "") if deep else (twig, stem)
                waiting.append((child, depth + 1, f"{indent}{twig}{side}", indent + stem))
        lines.append(line)
    return "\n".join(lines)
