"""What the charts share: the figure, colours, names and legends."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from puretree import checks
from puretree.export.drawing.outline import shortened
from puretree.export.drawing.palette import GREY, HUES
from puretree.inspection.dependence import PartialDependence, TwoWayDependence
from puretree.inspection.shapley import ShapValues
from puretree.inspection.wording import plain
from puretree.records.schema import Label
from puretree.values import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_Found = TypeVar("_Found", PartialDependence, TwoWayDependence, ShapValues)

ORANGE, BLUE = HUES[:2]
_DOTS = 2000  # in one cloud, past which they only cover each other


def chart(xlabel: str, ylabel: str = "", height: float = 4.0) -> tuple["Figure", "Axes"]:
    figures = checks.optional("matplotlib.figure", "plot")
    figure = figures.Figure(figsize=(6.4, height), layout="constrained")
    axes = figure.subplots()
    axes.set(xlabel=xlabel, ylabel=ylabel, axisbelow=True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color=GREY, alpha=0.25)
    return figure, axes


def listing(xlabel: str, names: Sequence[str], pitch: float = 0.3) -> tuple["Figure", "Axes"]:
    """A chart with a line for each name, from the top down. ``pitch`` is in inches."""
    figure, axes = chart(literal(xlabel), height=max(1.2 + pitch * len(names), 2))
    axes.set_yticks(range(len(names)), [shortened(name, 260) for name in names], parse_math=False)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.grid(visible=False, axis="y")
    return figure, axes


def literal(text: str) -> str:
    """Text that matplotlib won't read as a formula."""
    return text.replace("$", r"\$")


def chosen(found: _Found, label: Label | None) -> _Found:
    """The values for the class that is asked for, or by default for the second of two."""
    if label is None and found.label is None and found.classes and len(found.classes) == 2:
        label = found.classes[1]
    return found if label is None else found.of(label)


def hues(series: Array) -> list[str]:
    return [BLUE] if len(series) == 1 else [HUES[k % len(HUES)] for k in range(len(series))]


def output_names(classes: tuple[Label, ...] | None, count: int) -> list[str]:
    if count == 1:
        return [""]
    if classes is None:
        return [f"output {k}" for k in range(count)]
    # A legend leaves out a name that starts with an underscore.
    return [" " + literal(shortened(plain(label), 120)) for label in classes]


def legend(figure: "Figure", axes: "Axes") -> None:
    if axes.get_legend_handles_labels()[0]:
        figure.legend(loc="outside upper center", ncols=3, frameon=False)


def spread_rows(count: int) -> Array:
    """The rows to draw a dot for: all, or as many as can be seen, evenly spread."""
    return np.unique(np.linspace(0, count - 1, _DOTS).round().astype(int))
