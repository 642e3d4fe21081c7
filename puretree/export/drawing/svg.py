"""A tree drawn from left to right: a card for each node, and ribbons as wide as their rows.

All text lies on opaque cards, so that it reads on any page. There are no style sheets and no ids,
which would clash with those of other drawings in a notebook.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from html import escape
from itertools import accumulate
from typing import Literal, NamedTuple

import attrs
import numpy as np

from puretree.export.drawing.outline import (
    LARGE,
    SMALL,
    Card,
    Outline,
    OutlineEntry,
    cards,
    outline,
    shortened,
    width,
)
from puretree.export.drawing.palette import (
    GREY,
    Band,
    LegendKey,
    Paint,
    colouring,
    for_drawing,
    tint,
)
from puretree.records.edit import as_tree
from puretree.records.schema import Label
from puretree.records.tree import Tree

_SMALL_TREE = 32  # a tree of at most this many leaves is drawn whole
_DEPTH = 4  # and a larger one to this depth

# Lengths, in pixels.
_HEIGHT = 76  # of a card
_NARROWEST = 96  # of a card's text
_PITCH = 88  # from the top of a card to that of the one beneath it
_GAP = 56  # between columns of cards
_PAD = 11  # inside a card
_MARGIN = 8
_RIBBON = 56  # the width of one that carries all the rows

# Colours.
_INK = "#1f2328"
_FAINT = "#59636e"
_EDGE = "#c4ccd4"
_TRACK = "#dde2e7"  # the empty stretch of a card's bar
_WHITE = "#ffffff"


class _CardFrame(NamedTuple):
    """Where a card lies."""

    x: float
    y: float
    width: float


class _Legend(NamedTuple):
    markup: str
    right: float
    bottom: float


def to_svg(
    tree: Tree, *, max_depth: int | Literal["auto"] | None = "auto", label: Label | None = None
) -> str:
    """A drawing of the tree down to ``max_depth``. Hovering over a card gives it in full.

    By default a tree of up to 32 leaves is drawn whole, and a larger one to depth 4. With a
    ``label``, the cards show the probability of that class.
    """
    if max_depth == "auto":
        max_depth = None if as_tree(tree).n_leaves <= _SMALL_TREE else _DEPTH
    shown = for_drawing(outline(tree, max_depth, label))
    texts = cards(shown)
    colours = colouring(shown)

    widths = _column_widths(texts)
    lefts = list(accumulate((w + _GAP for w in widths), initial=_MARGIN))
    notes = max((width(entry.note, SMALL) + 34 for entry in shown.entries if entry.note), default=0)
    right = lefts[-1] - _GAP + notes
    legend = _legend(colours.legend, room=max(right, 320))
    frames = {
        entry: _CardFrame(lefts[entry.depth], legend.bottom + _PITCH * row, widths[entry.depth])
        for entry, row in _rows(shown).items()
    }

    elements = [legend.markup]
    for entry in shown.entries:
        elements += _ribbons(entry, shown.root.node.weight, frames, colours.paints)
        elements.append(_card(entry, texts[entry], colours.paints[entry], frames[entry]))
    w = round(max(right, legend.right) + _MARGIN)
    h = round(max(frame.y for frame in frames.values()) + _HEIGHT + _MARGIN)
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{w}" height="{h}" viewBox="0 0 {w} {h}" '
        f'font-family="Helvetica, Arial, sans-serif" role="img" aria-label="{escape(repr(tree))}">'
    )
    return "\n".join([opening, *elements, "</svg>", ""])


def _column_widths(texts: Mapping[OutlineEntry, Card]) -> list[int]:
    """The cards at one depth are all as wide as the widest."""
    widest = [_NARROWEST] * (1 + max(entry.depth for entry in texts))
    for entry, card in texts.items():
        widest[entry.depth] = max(widest[entry.depth], round(card.width))
    return [text + 2 * _PAD for text in widest]


@attrs.define
class _Contour:
    """The upper and lower edges of a subtree, as the step that each takes at each depth."""

    upper: deque[float] = attrs.Factory(deque)
    lower: deque[float] = attrs.Factory(deque)


def _rows(shown: Outline) -> dict[OutlineEntry, float]:
    """Each entry's row, by the method of Reingold and Tilford.

    Two subtrees stand as close as their contours allow, and their parent midway between them.
    """
    contours: dict[OutlineEntry, _Contour] = {}
    reach: dict[OutlineEntry, float] = {}  # from a parent's row to each child's
    for entry in reversed(shown.entries):
        if not entry.children:
            contours[entry] = _Contour()
            continue
        above, below = (contours.pop(child) for child in entry.children)
        closing = (a - b for a, b in zip(above.lower, below.upper, strict=False))
        half = (1 + max(accumulate(closing, initial=0.0))) / 2
        reach[entry] = half
        above.upper.appendleft(-half)
        above.lower.appendleft(-half)
        below.upper.appendleft(half)
        below.lower.appendleft(half)
        contours[entry] = _Contour(_edge(above.upper, below.upper), _edge(below.lower, above.lower))

    rows = {shown.root: -min(accumulate(contours[shown.root].upper, initial=0.0))}
    for entry in shown.entries:
        for child, direction in zip(entry.children, (-1, 1), strict=False):
            rows[child] = rows[entry] + direction * reach[entry]
    return rows


def _edge(outer: deque[float], inner: deque[float]) -> deque[float]:
    """An edge that follows ``outer`` to its end, and then ``inner``. It uses up both."""
    if len(outer) >= len(inner):
        return outer
    across = sum(inner.popleft() for _ in outer) - sum(outer)
    inner[0] += across
    inner.extendleft(reversed(outer))
    return inner


def _stacked(bands: Iterable[Band], length: float) -> Iterator[tuple[str, float, float]]:
    """Each visible band's colour, start and length, when together they are ``length`` long."""
    start = 0.0
    for colour, share in bands:
        if share > 1e-3:
            yield colour, start, share * length
        start += share * length


def _ribbons(
    parent: OutlineEntry,
    total: float,
    frames: Mapping[OutlineEntry, _CardFrame],
    paints: Mapping[OutlineEntry, Paint],
) -> Iterator[str]:
    """From a card to its children's, each as wide as its share of the ``total`` weight."""
    shares = [min(child.node.weight / (total or 1), 1) for child in parent.children]
    sizes = [max(_RIBBON * share, 2) for share in shares]
    left = frames[parent].x + frames[parent].width
    source = frames[parent].y + (_HEIGHT - sum(sizes)) / 2
    for child, size in zip(parent.children, sizes, strict=True):
        drop = frames[child].y + (_HEIGHT - size) / 2 - source
        # A steep ribbon would pinch, so its two sides bend at different places.
        lean = np.clip(drop / 60, -1, 1) * min(size / 4 + 1, 9)
        for colour, start, length in _stacked(paints[child].bands, size):
            top_bend = _GAP / 2 + lean * (1 - 2 * start / size)
            bottom_bend = _GAP / 2 - lean * (1 - 2 * (start + length) / size)
            out = f"c{top_bend:.1f} 0 {top_bend:.1f} {drop:.1f} {_GAP} {drop:.1f}"
            back = f"c{-bottom_bend:.1f} 0 {-bottom_bend:.1f} {-drop:.1f} {-_GAP} {-drop:.1f}"
            path = f"M{left} {source + start:.1f}{out}v{length:.1f}{back}z"
            yield f'<path d="{path}" fill="{colour}" fill-opacity=".9"/>'
        source += size


def _card(entry: OutlineEntry, card: Card, paint: Paint, frame: _CardFrame) -> str:
    fill = _WHITE if entry.children else tint(paint.colour)
    edge = _EDGE if entry.children else paint.colour
    bar = frame.width - 2 * _PAD
    bands = _stacked(paint.bands, max(bar * paint.filled, 3))
    elements = [
        f"<title>{escape(card.tip)}</title>",
        _note(entry.note, frame.width) if entry.note else "",
        _box(0, 0, frame.width, _HEIGHT, fill, f' rx="8" stroke="{edge}" stroke-width="1.25"'),
        _small(_PAD, 18, card.name),
        _headline(34, card.test, card.remark, bold=True),
        _box(_PAD, 42, bar, 6, _TRACK),
        *(_box(_PAD + start, 42, length, 6, colour) for colour, start, length in bands),
        _headline(65, card.answer, card.share, bold=not entry.children),
        _small(frame.width - _PAD, 65, card.rows, ' text-anchor="end"'),
    ]
    return f'<g transform="translate({frame.x} {frame.y:.1f})">{"".join(elements)}</g>'


def _note(text: str, left: float) -> str:
    """A tag that hangs from the right of a card."""
    dashed = f' stroke="{GREY}" stroke-dasharray="3 3"'
    size = width(text, SMALL)
    return (
        f'<path d="M{left} {_HEIGHT // 2}h14"{dashed} stroke-width="2"/>'
        + _box(left + 14, 27, size + 16, 22, _WHITE, f' rx="11"{dashed}')
        + _small(left + 22 + size / 2, 42, text, ' text-anchor="middle"')
    )


def _legend(keys: Iterable[LegendKey], room: float) -> _Legend:
    """The key to the colours, in as many lines as it needs to stay within ``room``."""
    elements: list[str] = []
    x = float(_MARGIN + _PAD)
    y = _MARGIN
    right = 0.0
    for key in keys:
        meaning = shortened(key.meaning)
        length = width(meaning, SMALL) + 26
        if elements and x + length > room:
            x = _MARGIN + _PAD
            y += 20
        elements.append(_box(x, y + 9, 10, 10, key.colour, ' rx="3"'))
        elements.append(_small(x + 15, y + 18, meaning))
        x += length
        right = max(right, x)
    border = f' rx="8" stroke="{_EDGE}"'
    panel = _box(_MARGIN, _MARGIN, right - _MARGIN, y - _MARGIN + 28, _WHITE, border)
    return _Legend(panel + "".join(elements), right, bottom=y + 40)


def _box(x: float, y: float, w: float, h: float, fill: str, more: str = "") -> str:
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{w:.1f}" height="{h}" fill="{fill}"{more}/>'


def _small(x: float, y: float, text: str, more: str = "") -> str:
    style = f'font-size="{SMALL}" fill="{_FAINT}"{more}'
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{escape(text)}</text>'


def _headline(y: float, text: str, aside: str, *, bold: bool) -> str:
    weight = ' font-weight="bold"' if bold else ""
    return (
        f'<text x="{_PAD}" y="{y}" xml:space="preserve">'
        f'<tspan font-size="{LARGE}" fill="{_INK}"{weight}>{escape(text)}</tspan>'
        f'<tspan font-size="{SMALL}" fill="{_FAINT}">{escape(aside)}</tspan></text>'
    )
