"""Partial dependence plots."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from puretree import checks
from puretree.export.drawing.outline import shortened
from puretree.inspection.dependence import PartialDependence, TwoWayDependence
from puretree.inspection.wording import plain
from puretree.plot.axis import axis_around
from puretree.plot.canvas import (
    chart,
    chosen,
    hues,
    legend,
    listing,
    literal,
    output_names,
)
from puretree.plot.heat_map import heat_map
from puretree.records.schema import Label
from puretree.values import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def partial_dependence(
    found: PartialDependence | TwoWayDependence, *, label: Label | None = None
) -> "Figure":
    """A curve along an ordered column, or a dot for each level of a category.

    Without a ``label`` it shows the second of two classes, or every one of more. For two columns
    it is a heat map, which shows the likeliest of more classes, or the first of several outputs.
    """
    if isinstance(found, TwoWayDependence):
        across, up = map(axis_around, found.columns, found.points)
        return heat_map(chosen(found, label), across, up)
    checks.instance("found", found, PartialDependence, "Pass what pt.partial_dependence returns.")
    found = chosen(found, label)
    series = found.values.reshape(len(found.points), -1).T
    names = output_names(found.classes, len(series))
    column = literal(shortened(plain(found.column.name)))
    measure = f"mean {found.quantity}"
    if found.column.kind in ("number", "datetime", "instant"):
        figure, axes = chart(column, literal(measure))
        _curves(axes, found.grid, series, names)
        if found.column.kind != "number":
            figure.autofmt_xdate()
    else:
        levels = ["missing" if point is None else plain(point) for point in found.points]
        figure, axes = listing(measure, levels)
        axes.set_ylabel(column)
        axes.grid(axis="y")
        has_order = found.column.ordered or found.column.kind != "category"
        for values, name, colour in zip(series, names, hues(series), strict=True):
            axes.plot(values, range(len(levels)), "o-" if has_order else "o", c=colour, label=name)
    if len(series) > 1 or None in found.points:
        legend(figure, axes)
    return figure


def _curves(axes: "Axes", grid: Array, series: Array, names: Sequence[str]) -> None:
    """A missing value has no place on the axis, so its answer is a level line."""
    missing = np.array([point is None or point != point for point in grid])
    present = np.flatnonzero(~missing)[np.argsort(grid[~missing])]
    for values, name, colour in zip(series, names, hues(series), strict=True):
        axes.plot(grid[present], values[present], "o-", color=colour, markersize=3, label=name)
        if missing.any():
            axes.axhline(
                values[missing][0], color=colour, ls="--", label=f"{name} if missing".strip()
            )
