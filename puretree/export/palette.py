"""Colours that colour-blind readers can tell apart, and that show on dark and light pages."""

from collections.abc import Sequence

import numpy as np

from puretree.export.outline import Item
from puretree.records.tree import Tree

# Okabe and Ito's palette, without its black.
HUES = ("#e69f00", "#0072b2", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442")
GREY = "#9aa3ad"
_RAMP = ((59, 82, 170), (38, 140, 178), (70, 184, 140), (240, 190, 50))  # ever lighter


def _hex(channels: Sequence[float]) -> str:
    return "#" + bytes(map(round, channels)).hex()


def tint(colour: str) -> str:
    """A pale form of the colour, to write on."""
    return _hex([255 - 0.16 * (255 - channel) for channel in bytes.fromhex(colour[1:])])


def ramp(position: float) -> str:
    """The colour of a value that lies ``position`` of the way from the least to the greatest."""
    stops = np.linspace(0, 1, len(_RAMP))
    return _hex([float(np.interp(position, stops, channel)) for channel in np.transpose(_RAMP)])


def positions(items: Sequence[Item]) -> list[float]:
    """Where each node's first output lies among those shown, from 0 to 1."""
    halves = np.array([item.value[0] / 2 for item in items])  # a difference could overflow
    return list((halves - halves.min()) / np.ptp(halves)) if np.ptp(halves) else [0.5] * len(items)


def class_hues(items: Sequence[Item]) -> dict[int, str]:
    """A hue for each class. If there are too few, they go to the classes most predicted."""
    predicted = np.zeros(len(items[0].value))
    for item in items:
        predicted[np.argmax(item.value)] += 0 if item.children else item.rows + 1
    chosen = np.lexsort((np.negative(items[0].value), -predicted))[: len(HUES)]
    return dict(zip(sorted(chosen.tolist()), HUES, strict=False))


def colours_of(tree: Tree, items: Sequence[Item]) -> list[str]:
    """The colour of each node's prediction."""
    if tree.classes is None:
        return [ramp(position) for position in positions(items)]
    hues = class_hues(items)
    return [hues.get(int(np.argmax(item.value)), GREY) for item in items]
