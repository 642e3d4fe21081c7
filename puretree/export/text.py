"""A tree as indented lines, and as a Graphviz graph."""

import textwrap

from puretree.export.outline import outline
from puretree.export.palette import colours_of, tint
from puretree.inspection.wording import outcome
from puretree.records.tree import Tree

_INDENTS = 25  # deeper lines give their depth as a number, so that the text stays linear in size


def to_text(tree: Tree, *, max_depth: int | None = None) -> str:
    """A line for each node: how rows get there, and what it predicts. Thresholds are exact.

    >>> from puretree import classification, grow
    >>> print(to_text(grow(classification({"age": [20, 30, 50, None]}, ["a", "b", "b", "a"]))))
    all rows: a (50%, 4 rows)
    |-- age < 25 or missing: a (100%, 2 rows)
    `-- age >= 25: b (100%, 2 rows)
    """
    items, lines = outline(tree, max_depth), []
    margins = {0: ("", "")}  # before a node's own line, and before its descendants'
    for i, item in enumerate(items):
        own, below = margins.pop(i)
        line = (
            f"{own}{item.condition or 'all rows'}: {outcome(tree.classes, item.value, item.rows)}"
        )
        lines.append(f"{line} ... {item.note}" if item.hidden else line)
        twigs = [("|-- ", "|   "), ("`-- ", "    ")]
        if item.depth >= _INDENTS:
            twigs = [(f"[depth {item.depth + 1}] ", "")] * 2
        for child, (twig, stem) in zip(item.children, twigs, strict=False):
            margins[child] = below + twig, below + stem
    return "\n".join(lines)


def to_dot(tree: Tree, *, max_depth: int | None = None) -> str:
    """The tree in Graphviz's DOT language: predictions in boxes, and exact conditions on edges."""
    items = outline(tree, max_depth)
    lines = [
        "digraph tree {",
        "  ordering=out;",
        '  node [shape=box, style="rounded,filled", fontname="Helvetica", penwidth=1.5];',
        '  edge [fontname="Helvetica", fontsize=11, color="#8b949e"];',
    ]
    for i, (item, colour) in enumerate(zip(items, colours_of(tree, items), strict=True)):
        label = _label(outcome(tree.classes, item.value, item.rows), item.note)
        fill = "#ffffff" if item.children else tint(colour)
        lines.append(f'  {i} [label={label}, color="{colour}", fillcolor="{fill}"];')
        lines += [f"  {i} -> {j} [label={_label(str(items[j].condition))}];" for j in item.children]
    return "\n".join([*lines, "}"])


def _label(*texts: str) -> str:
    """Quoted, wrapped lines. Graphviz would read entities and backslashes, so they are escaped."""
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    lines = [line for text in texts for line in textwrap.wrap(text, 48, break_on_hyphens=False)]
    return '"' + "\\n".join(line.translate(escapes) for line in lines) + '"'
