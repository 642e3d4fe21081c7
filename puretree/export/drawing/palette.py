"""The colours of a drawing. Colour-blind readers can tell them apart, on dark and light pages."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import attrs
import numpy as np

from puretree.export.drawing.outline import Outline, OutlineEntry
from puretree.inspection.wording import (
    are_proportions,
    class_position,
    counted,
    plain,
    probability,
    rounded,
)

# Okabe and Ito's palette, without its black.
HUES = ("#e69f00", "#0072b2", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442")
GREY = "#9aa3ad"
RAMP = ("#3b52aa", "#268cb2", "#46b88c", "#f0be32")  # evenly spaced, and ever lighter


class Band(NamedTuple):
    colour: str
    share: float


class LegendKey(NamedTuple):
    colour: str
    meaning: str


@attrs.frozen
class Paint:
    """An entry's own colour, and the bands of its ribbon and its bar."""

    colour: str
    bands: tuple[Band, ...]
    filled: float  # the share of the bar that the bands take


@attrs.frozen
class Colouring:
    paints: Mapping[OutlineEntry, Paint]
    legend: tuple[LegendKey, ...]


def _hex(channels: Sequence[float]) -> str:
    return "#" + bytes(map(round, channels)).hex()


def _channels(colour: str) -> list[int]:
    return list(bytes.fromhex(colour.removeprefix("#")))


def tint(colour: str) -> str:
    """A pale form of the colour, to write on."""
    return _hex([255 - 0.16 * (255 - channel) for channel in _channels(colour)])


def _ramp(position: float) -> str:
    """The colour of a value that lies ``position`` of the way from the least to the greatest."""
    stops = np.linspace(0, 1, len(RAMP))
    red_green_blue = zip(*map(_channels, RAMP), strict=True)
    return _hex([float(np.interp(position, stops, channel)) for channel in red_green_blue])


def for_drawing(shown: Outline) -> Outline:
    """If every leaf predicts the same one of two classes, ask about the other one.

    That is usual with a rare class, and would give all the leaves one colour and one label.
    """
    classes = shown.tree.classes or ()
    predicted = {int(np.argmax(entry.node.value)) for entry in shown.entries if not entry.children}
    if shown.label is None and shown.root.children and len(classes) == 2 and len(predicted) == 1:
        return attrs.evolve(shown, label=classes[1 - predicted.pop()])
    return shown


def colouring(shown: Outline) -> Colouring:
    """A hue for each class, or else a ramp for the one number that is shown."""
    if shown.tree.classes is not None and shown.label is None:
        return _by_class(shown, [plain(label) for label in shown.tree.classes])
    return _by_number(shown)


def _by_number(shown: Outline) -> Colouring:
    """The number is the chosen class's probability, or the first output."""
    output = 0 if shown.label is None else class_position(shown.tree.classes, shown.label)
    numbers = [float(np.ravel(entry.node.value)[output]) for entry in shown.entries]
    low = min(numbers)
    high = max(numbers)
    half_range = high / 2 - low / 2  # the whole range could overflow
    paints = {}
    for entry, number in zip(shown.entries, numbers, strict=True):
        position = (number / 2 - low / 2) / half_range if half_range else 0.5
        colour = _ramp(position)
        paints[entry] = Paint(colour, (Band(colour, 1.0),), filled=position)

    is_probability = shown.label is not None and are_proportions(shown.root.node.value)
    written = probability if is_probability else rounded
    steps = np.linspace(0, 1, len(RAMP)).tolist() if half_range else [0.5]
    legend = tuple(LegendKey(_ramp(at), written(low * (1 - at) + high * at)) for at in steps)
    return Colouring(paints, legend)


def _by_class(shown: Outline, names: list[str]) -> Colouring:
    hues = dict(zip(_leading_classes(shown), HUES, strict=False))
    paints = {}
    for entry in shown.entries:
        shares = np.maximum(np.ravel(entry.node.value), 0)
        shares /= shares.sum() or 1
        bands = [Band(hue, shares[k]) for k, hue in hues.items()]
        bands.append(Band(GREY, 1 - sum(band.share for band in bands)))
        colour = hues.get(int(np.argmax(entry.node.value)), GREY)
        paints[entry] = Paint(colour, tuple(bands), filled=1.0)

    legend = [LegendKey(hue, names[k]) for k, hue in hues.items()]
    if others := len(names) - len(hues):
        legend.append(LegendKey(GREY, counted(others, "other class", "other classes")))
    return Colouring(paints, tuple(legend))


def _leading_classes(shown: Outline) -> list[int]:
    """As many classes as there are hues: those predicted for most rows, and then the commonest."""
    predicted: Counter[int] = Counter()
    for entry in shown.entries:
        if not entry.children:
            predicted[int(np.argmax(entry.node.value))] += entry.node.rows or 1
    overall = np.ravel(shown.root.node.value)
    ranked = sorted(range(len(overall)), key=lambda k: (-predicted[k], -overall[k]))
    return sorted(ranked[: len(HUES)])
