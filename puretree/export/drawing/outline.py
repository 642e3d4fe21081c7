"""The part of a tree that text and drawings show, and what they say of each node.

A card's text is cut to fit, with no font at hand to measure it.
"""

import unicodedata
from collections.abc import Sequence

import attrs

from puretree import checks, trampoline
from puretree.inspection.rules import Condition, Known, narrowed, side
from puretree.inspection.wording import (
    answer,
    class_position,
    counted,
    outcome,
    plain,
    rounded,
    training_rows,
)
from puretree.records.edit import as_tree
from puretree.records.nodes import Branch, Node
from puretree.records.schema import Feature, Label, Point
from puretree.records.tree import Tree, fold

# Font sizes and widths, in pixels.
SMALL = 11
LARGE = 13
_ROOM = 210  # the widest that a caption may be
_ANSWER_ROOM = 130  # the widest that a class or a value may be, since it shares its line

_MOST_LETTERS = 80
_MOST_LEVELS = 12


@attrs.frozen(eq=False, repr=False)
class OutlineEntry:
    """A node that is shown, with the ``condition`` that leads to it. The root has none."""

    node: Node
    condition: Condition | None
    depth: int
    children: tuple["OutlineEntry", ...] = ()
    note: str = ""  # how many leaves lie below, if the depth limit hides them


@attrs.frozen(eq=False, repr=False)
class Outline:
    """A tree's entries in preorder, and the class whose probability they show, if any."""

    tree: Tree
    entries: tuple[OutlineEntry, ...]
    label: Label | None

    @property
    def root(self) -> OutlineEntry:
        return self.entries[0]

    def outcome(self, entry: OutlineEntry) -> str:
        return outcome(self.tree.classes, entry.node, self.label)

    def line(self, entry: OutlineEntry) -> str:
        """How rows get to an entry, and what it predicts."""
        return f"{entry.condition or 'all rows'}: {self.outcome(entry)}"


def outline(tree: Tree, max_depth: int | None, label: Label | None) -> Outline:
    """The tree down to ``max_depth``."""
    features = {feature.name: feature for feature in as_tree(tree).all_features}
    if max_depth is not None:
        checks.whole("max_depth", max_depth, 0)
    if label is not None:
        class_position(tree.classes, label)
    backwards: list[OutlineEntry] = []  # right subtree, left subtree, parent: preorder in reverse

    def visit(
        node: Node, condition: Condition | None, depth: int
    ) -> trampoline.Recursion[OutlineEntry]:
        if not isinstance(node, Branch):
            entry = OutlineEntry(node, condition, depth)
        elif depth == max_depth:
            leaves = fold(node, lambda leaf: 1, lambda branch, left, right: left + right)
            note = f"{counted(leaves, 'leaf', 'leaves')} below"
            entry = OutlineEntry(node, condition, depth, note=note)
        else:
            feature = features[node.split.feature]
            right = yield visit(node.right, side(node.split, feature, left=False), depth + 1)
            left = yield visit(node.left, side(node.split, feature, left=True), depth + 1)
            entry = OutlineEntry(node, condition, depth, (left, right))
        backwards.append(entry)
        return entry

    trampoline.run(visit(tree.root, None, 0))
    return Outline(tree, tuple(reversed(backwards)), label)


@attrs.frozen
class Card:
    """A node's three lines: the column; the test and a remark; the answer, its share and rows."""

    name: str
    test: str
    remark: str
    answer: str
    share: str
    rows: str
    tip: str  # all of it, unshortened

    @property
    def width(self) -> float:
        bold = LARGE + 1  # bold type is about as wide as the next size
        return max(
            width(self.name, SMALL + 0.5),
            width(self.test, bold) + width(self.remark, SMALL),
            width(self.answer, bold) + width(f"{self.share}   {self.rows}", SMALL),
        )


def cards(shown: Outline) -> dict[OutlineEntry, Card]:
    """A card for each entry."""
    features = {feature.name: feature for feature in shown.tree.all_features}
    known_above: dict[OutlineEntry, Known] = {shown.root: {}}
    made = {}
    for entry in shown.entries:
        known = known_above.pop(entry)
        side = entry.condition
        if side is None:
            name = counted(shown.tree.n_leaves, "leaf", "leaves")
            test = "All rows"
            remark = ""
        else:
            known = narrowed(known, side)
            possible = known[side.feature]
            name = shortened(plain(side.feature))
            remark = possible.remark
            test = _test(side, possible, features[side.feature], _ROOM - width(remark, SMALL))
        known_above |= dict.fromkeys(entry.children, known)

        prediction, confidence = answer(shown.tree.classes, entry.node.value, shown.label)
        made[entry] = Card(
            name=name,
            test=test,
            remark=remark,
            answer=shortened(prediction, _ANSWER_ROOM if shown.label is None else _ROOM),
            share=f" ({confidence})" if confidence else "",
            rows=training_rows(entry.node),
            tip=shown.line(entry),
        )
    return made


def _test(side: Condition, possible: Condition, feature: Feature, room: float) -> str:
    """One side of a split, without the column's name, and without levels that can't get here."""
    if possible.among == frozenset():
        return "missing" if possible.missing else "no value"
    if side.high is not None:
        return _bound(side.high, exact="<", rounded_down="≤")
    if side.low is not None:
        return _bound(side.low, exact="≥", rounded_down=">")
    after, last = side.stretch or (None, None)
    if after is None and last is not None:
        return shortened(f"≤ {plain(last)}", room)
    if last is None and after is not None:
        return shortened(f"> {plain(after)}", room)
    if possible.among:
        return _some_of([plain(level) for level in possible.listed], room)
    if side.outside:
        rest = [plain(level) for level in feature.levels if level not in possible.outside]
        fits = 0 < len(rest) <= _MOST_LETTERS and width(", ".join(rest)) <= room
        return ", ".join(rest) if fits else "any other"
    return "any value" if possible.missing else "not missing"


def _bound(threshold: Point, *, exact: str, rounded_down: str) -> str:
    """A short threshold, after the sign that is right for a value equal to the one shown."""
    if not isinstance(threshold, float):
        return f"{exact} {plain(threshold)}"
    short = f"{threshold:.15g}"
    if len(short) > 12 and abs(threshold) < 1e5:
        short = rounded(threshold, 6)
    return f"{rounded_down if float(short) < threshold else exact} {short}"


def _some_of(names: Sequence[str], room: float) -> str:
    """As many of the names as fit, and how many do not."""
    for count in range(min(len(names), _MOST_LEVELS), 0, -1):
        more = f" +{len(names) - count:,} more" if count < len(names) else ""
        text = ", ".join(names[:count]) + more
        if width(text) <= room:
            return text
    return shortened(names[0], room - width(more)) + more


def width(text: str, size: float = 12) -> float:
    """About as wide as the text is in a broad sans-serif font."""

    def ems(letter: str) -> float:
        if letter in "mwMW%@…" or unicodedata.east_asian_width(letter) in "WF":
            return 1.02
        if letter in " ijlftrI.,:;'!|()[]-":
            return 0.36
        return 0.78 if letter.isupper() or letter in "<>≤≥+=&#" else 0.63

    return size * sum(map(ems, text))


def shortened(text: str, room: float = _ROOM) -> str:
    """The text, without its middle if it is too wide: long names tend to differ at their ends."""
    keep = min(len(text), _MOST_LETTERS)
    short = text
    while keep > 1 and (len(short) > _MOST_LETTERS or width(short) > room):
        keep -= 1
        tail = keep // 3
        short = f"{text[: keep - tail]}…{text[len(text) - tail :]}"
    return short
