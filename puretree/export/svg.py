"""A tree drawn from left to right: a card for each node, and ribbons as wide as their rows.

All text lies on opaque cards, so that it reads on any page. There are no style sheets and no ids,
which would clash with those of other drawings in a notebook.
"""

from collections.abc import Iterator
from html import escape
from itertools import accumulate

import attrs
import numpy as np

from puretree.export.captions import ROOM, caption, shortened, width
from puretree.export.outline import Item, outline
from puretree.export.palette import GREY, class_hues, colours_of, positions, ramp, tint
from puretree.inspection.conditions import Condition, narrowed
from puretree.inspection.wording import confidence, counted, outcome, plain, rounded, values
from puretree.records.tree import Tree

_HEIGHT, _PITCH, _GAP, _PAD, _MARGIN, _RIBBON = 76, 88, 56, 11, 8, 56
_INK, _FAINT, _EDGE, _TRACK = "#1f2328", "#59636e", "#c4ccd4", "#dde2e7"
_FONTS = "Helvetica, Arial, sans-serif"
_Bands = list[tuple[str, float]]  # colours, each with its share


@attrs.frozen
class _Card:
    """What a node shows."""

    item: Item
    name: str
    test: str
    remark: str
    answer: str
    share: str
    tip: str
    colour: str
    bands: _Bands
    filled: float  # how much of the bar the bands take

    @property
    def width(self) -> float:
        """Bold type is measured as if it were a size larger."""
        below = width(self.answer, 14) + width(f"{self.share}   {self.item.rows:,} rows", 11)
        test = width(self.test, 14) + width(self.remark, 11)
        return max(width(self.name, 11.5), test, below, 96) + 2 * _PAD


def to_svg(tree: Tree, *, max_depth: int | None = 4) -> str:
    """A drawing of the tree down to ``max_depth``. Hovering over a card gives it in full."""
    items = outline(tree, max_depth)
    cards = list(_cards(tree, items))
    widths = [0] * (1 + max(item.depth for item in items))
    for card in cards:
        widths[card.item.depth] = max(widths[card.item.depth], round(card.width))
    lefts = list(accumulate((w + _GAP for w in widths), initial=_MARGIN))
    cut = max(width(item.note, 11) + 34 if item.hidden else 0 for item in items)
    legend, reach, top = _legend(tree, items, max(lefts[-1] - _GAP + cut, 320))
    tops = [top + _PITCH * row for row in _rows(items)]
    parts = [legend]
    for card, y in zip(cards, tops, strict=True):
        depth = card.item.depth
        children = [(cards[j], tops[j]) for j in card.item.children]
        parts += _ribbons(items[0], lefts[depth] + widths[depth], y, children)
        parts.append(_drawn(card, lefts[depth], y, widths[depth]))
    w = round(max(lefts[-1] - _GAP + cut, reach) + _MARGIN)
    h = round(max(tops) + _HEIGHT + _MARGIN)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{w}" height="{h}" viewBox="0 0 {w} {h}" '
        f'font-family="{_FONTS}" role="img" aria-label="{escape(repr(tree))}">\n'
        + "\n".join(parts)
        + "\n</svg>\n"
    )


def _cards(tree: Tree, items: list[Item]) -> Iterator[_Card]:
    features = {feature.name: feature for feature in tree.features}
    hues = class_hues(items)
    colours, places = colours_of(tree, items), positions(items)
    above: dict[int, dict[str, Condition]] = {0: {}}  # what the path to each node has settled
    for i, item in enumerate(items):
        colour, position, known = colours[i], places[i], above.pop(i)
        name, test, remark = counted(tree.n_leaves, "leaf", "leaves"), "All rows", ""
        if lead := item.condition:
            name, known = shortened(plain(lead.feature)), narrowed(known, lead)
            test, remark = caption(lead, known[lead.feature], features[lead.feature])
        above |= dict.fromkeys(item.children, known)
        tip = f"{lead or 'all rows'}: {outcome(tree.classes, item.value, item.rows)}"
        if tree.classes is None:
            answer, share, bands, filled = values(item.value), "", [(colour, 1.0)], position
        else:
            answer = plain(tree.classes[np.argmax(item.value)])
            share = f" ({confidence(item.value)})"
            shares = np.maximum(item.value, 0)
            shares /= shares.sum() or 1
            bands, filled = [(hue, shares[k]) for k, hue in hues.items()], 1.0
            bands.append((GREY, 1 - shares[list(hues)].sum()))
        answer = shortened(answer, ROOM - 80)
        yield _Card(item, name, test, remark, answer, share, tip, colour, bands, filled)


def _rows(items: list[Item]) -> list[float]:
    """Each node's row: subtrees are as close as their outlines allow, with the parent between."""
    offsets = [0.0] * len(items)  # from the parent
    outlines = {}  # the first and the last row at each depth of a subtree, from its root's
    for i, item in reversed(list(enumerate(items))):
        outlines[i] = np.zeros((1, 2))
        if item.children:
            upper, lower = (outlines.pop(child) for child in item.children)
            both = min(len(upper), len(lower))
            half = ((upper[:both, 1] - lower[:both, 0]).max() + 1) / 2
            offsets[item.children[0]], offsets[item.children[1]] = -half, half
            below = upper - half if len(upper) > both else lower + half
            below[:both, 0], below[:both, 1] = upper[:both, 0] - half, lower[:both, 1] + half
            outlines[i] = np.concatenate([outlines[i], below])
    rows = [-float(outlines[0].min())] * len(items)
    for i, item in enumerate(items):
        for child in item.children:
            rows[child] = rows[i] + offsets[child]
    return rows


def _stacked(bands: _Bands, length: float) -> Iterator[tuple[str, float, float]]:
    """Each visible band's colour, start and length."""
    starts = accumulate((share * length for _, share in bands), initial=0.0)
    for (colour, share), start in zip(bands, starts, strict=False):
        if share > 1e-3:
            yield colour, start, share * length


def _ribbons(root: Item, x: float, y: float, children: list[tuple[_Card, float]]) -> Iterator[str]:
    sizes = [max(_RIBBON * min(c.item.weight / (root.weight or 1), 1), 2) for c, _ in children]
    source, middle, end = y + (_HEIGHT - sum(sizes)) / 2, x + _GAP // 2, x + _GAP
    for (child, top), size in zip(children, sizes, strict=True):
        target = top + (_HEIGHT - size) / 2
        lean = np.sign(target - source) * min(abs(target - source) / 60, 1) * min(size / 4 + 1, 9)
        for colour, start, length in _stacked(child.bands, size):
            a, b = source + start, target + start
            # A steep ribbon would pinch, so its two sides bend at different places.
            m, n = (middle + lean * (1 - 2 * at / size) for at in (start, start + length))
            yield (
                f'<path d="M{x} {a:.1f}C{m:.1f} {a:.1f} {m:.1f} {b:.1f} {end} {b:.1f}'
                f"v{length:.1f}C{n:.1f} {b + length:.1f} {n:.1f} {a + length:.1f} "
                f'{x} {a + length:.1f}z" fill="{colour}" fill-opacity=".9"/>'
            )
        source += size


def _box(x: float, y: float, w: float, h: float, fill: str, more: str = "") -> str:
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{w:.1f}" height="{h}" fill="{fill}"{more}/>'


def _text(x: float, y: float, text: str, more: str = "") -> str:
    return (
        f'<text x="{x:.1f}" y="{y:.1f}" font-size="11" fill="{_FAINT}"{more}>{escape(text)}</text>'
    )


def _headline(y: float, text: str, aside: str, bold: bool) -> str:
    weight = ' font-weight="bold"' if bold else ""
    return (
        f'<text x="{_PAD}" y="{y}" xml:space="preserve">'
        f'<tspan font-size="13" fill="{_INK}"{weight}>{escape(text)}</tspan>'
        f'<tspan font-size="11" fill="{_FAINT}">{escape(aside)}</tspan></text>'
    )


def _drawn(card: _Card, x: float, y: float, w: float) -> str:
    item, bar = card.item, w - 2 * _PAD
    fill, edge = ("#ffffff", _EDGE) if item.children else (tint(card.colour), card.colour)
    parts = [f'<g transform="translate({x} {y:.1f})"><title>{escape(card.tip)}</title>']
    if item.hidden:
        dashed = f' stroke="{GREY}" stroke-dasharray="3 3"'
        parts += [
            f'<path d="M{w} {_HEIGHT // 2}h14"{dashed} stroke-width="2"/>',
            _box(w + 14, 27, width(item.note, 11) + 16, 22, "#ffffff", f' rx="11"{dashed}'),
            _text(w + 22 + width(item.note, 11) / 2, 42, item.note, ' text-anchor="middle"'),
        ]
    parts += [
        _box(0, 0, w, _HEIGHT, fill, f' rx="8" stroke="{edge}" stroke-width="1.25"'),
        _text(_PAD, 18, card.name),
        _headline(34, card.test, card.remark, True),
        _box(_PAD, 42, bar, 6, _TRACK),
        *(
            _box(_PAD + start, 42, length, 6, colour)
            for colour, start, length in _stacked(card.bands, max(bar * card.filled, 3))
        ),
        _headline(65, card.answer, card.share, not item.children),
        _text(w - _PAD, 65, counted(item.rows, "row"), ' text-anchor="end"'),
    ]
    return "".join(parts) + "</g>"


def _legend(tree: Tree, items: list[Item], room: float) -> tuple[str, float, float]:
    """The key to the colours, wrapped to ``room``; how far right it reaches; and the y below it."""
    if tree.classes is None:
        firsts = [item.value[0] for item in items]
        low, high = min(firsts), max(firsts)
        steps = np.linspace(0, 1, 4) if low < high else [0.5]
        keys = [(ramp(at), rounded(low * (1 - at) + high * at)) for at in steps]
    else:
        keys = [(hue, shortened(plain(tree.classes[k]))) for k, hue in class_hues(items).items()]
        if others := len(tree.classes) - len(keys):
            keys.append((GREY, counted(others, "other class", "other classes")))
    parts: list[str] = []
    x, y, reach = float(_MARGIN + _PAD), _MARGIN, 0.0
    for colour, name in keys:
        if parts and x + width(name, 11) + 26 > room:
            x, y = _MARGIN + _PAD, y + 20
        parts += _box(x, y + 9, 10, 10, colour, ' rx="3"'), _text(x + 15, y + 18, name)
        x += width(name, 11) + 26
        reach = max(reach, x)
    frame = f' rx="8" stroke="{_EDGE}"'
    panel = _box(_MARGIN, _MARGIN, reach - _MARGIN, y - _MARGIN + 28, "#ffffff", frame)
    return panel + "".join(parts), reach, y + 40
