"""A tree as indented lines, and as a Graphviz graph."""

import textwrap

from puretree import trampoline
from puretree.export.drawing.outline import OutlineEntry, outline
from puretree.export.drawing.palette import colouring, for_drawing, tint
from puretree.records.schema import Label
from puretree.records.tree import Tree

_INDENTS = 25  # deeper lines give their depth as a number, so that the text stays linear in size


def to_text(tree: Tree, *, max_depth: int | None = None, label: Label | None = None) -> str:
    """A line for each node: how rows get there, and what it predicts. Thresholds are exact.

    With a ``label``, each line gives the probability of that class.

    >>> from puretree import classification, grow
    >>> print(to_text(grow(classification({"age": [20, 30, 50, None]}, ["a", "b", "b", "a"]))))
    all rows: a (50%, 4 rows)
    |-- age < 25 or missing: a (100%, 2 rows)
    `-- age >= 25: b (100%, 2 rows)
    """
    shown = outline(tree, max_depth, label)
    lines = []

    def write(entry: OutlineEntry, lead: str, margin: str) -> trampoline.Recursion[None]:
        """``lead`` goes before the entry's own line, and ``margin`` before those under it."""
        note = f" ... {entry.note}" if entry.note else ""
        lines.append(lead + shown.line(entry) + note)
        if entry.depth >= _INDENTS:
            for child in entry.children:
                yield write(child, f"{margin}[depth {child.depth}] ", margin)
        elif entry.children:
            left, right = entry.children
            yield write(left, margin + "|-- ", margin + "|   ")
            yield write(right, margin + "`-- ", margin + "    ")

    trampoline.run(write(shown.root, "", ""))
    return "\n".join(lines)


def to_dot(tree: Tree, *, max_depth: int | None = None, label: Label | None = None) -> str:
    """The tree in Graphviz's DOT language: predictions in boxes, and exact conditions on edges."""
    shown = for_drawing(outline(tree, max_depth, label))
    paints = colouring(shown).paints
    number = {entry: i for i, entry in enumerate(shown.entries)}
    lines = [
        "digraph tree {",
        "  ordering=out;",
        '  node [shape=box, style="rounded,filled", fontname="Helvetica", penwidth=1.5];',
        '  edge [fontname="Helvetica", fontsize=11, color="#8b949e"];',
    ]
    for entry, i in number.items():
        text = _dot_string(shown.outcome(entry), entry.note)
        colour = paints[entry].colour
        fill = "#ffffff" if entry.children else tint(colour)
        lines.append(f'  {i} [label={text}, color="{colour}", fillcolor="{fill}"];')
        for child in entry.children:
            lines.append(f"  {i} -> {number[child]} [label={_dot_string(str(child.condition))}];")
    return "\n".join([*lines, "}"])


def _dot_string(*texts: str) -> str:
    """Quoted, wrapped lines. Graphviz would read entities and backslashes, so they are escaped."""
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    lines = [line for text in texts for line in textwrap.wrap(text, 48, break_on_hyphens=False)]
    return '"' + "\\n".join(line.translate(escapes) for line in lines) + '"'
