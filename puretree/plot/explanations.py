"""Charts of feature importance and Shapley values."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from puretree import checks
from puretree.export.drawing.outline import shortened
from puretree.export.drawing.palette import GREY, RAMP
from puretree.inspection.importance import Importances
from puretree.inspection.shapley import ShapValues
from puretree.inspection.wording import counted, plain, rounded, signed
from puretree.plot.canvas import (
    BLUE,
    ORANGE,
    chosen,
    hues,
    legend,
    listing,
    literal,
    output_names,
    spread_rows,
)
from puretree.records.schema import Feature, Label
from puretree.values import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def importances(found: Importances, *, top: int = 20) -> "Figure":
    """Bars for the ``top`` columns, with their standard errors if they have any."""
    remedy = "Pass what pt.gain_importance or pt.permutation_importance returns."
    checks.instance("found", found, Importances, remedy)
    count = min(checks.whole("top", top, 1), len(found))
    names = [plain(name) for name in found.features[:count]]
    figure, axes = listing(found.quantity + _top_of(count, len(found)), names)
    errors = None if found.errors is None else found.errors[:count]
    axes.barh(range(count), found.means[:count], xerr=errors, color=BLUE, ecolor=ORANGE)
    return figure


def shap_row(
    found: ShapValues, row: int | None = None, *, label: Label | None = None, top: int = 10
) -> "Figure":
    """How one row's columns lead from the mean answer to its own. It draws ``found.ranked``."""
    checks.instance("found", found, ShapValues, "Pass what pt.shap_values returns.")
    reasons = found.ranked(row, label=label)
    count = checks.whole("top", top, 1)
    facts = list(reasons.facts[:count])
    values = list(reasons.parts[:count])
    rest = reasons.parts[count:]
    if rest:
        facts.append(counted(len(rest), "other column"))
        values.append(sum(rest))
    ends = reasons.total - np.cumsum(values) + values  # the largest value is the last step

    figure, axes = listing(reasons.quantity, facts)
    colours = [ORANGE if value > 0 else BLUE for value in values]
    axes.barh(range(len(values)), values, left=ends - values, height=0.7, color=colours)
    for y, (value, end) in enumerate(zip(values, ends, strict=True)):
        _beside(axes, signed(value), max(end, end - value), y, side=1)
    axes.axvline(reasons.baseline, color=GREY, ls="--", label=f"mean: {rounded(reasons.baseline)}")
    axes.axvline(reasons.total, color=GREY, label=f"this row: {rounded(reasons.total)}")
    axes.use_sticky_edges = False
    axes.margins(x=0.15)
    legend(figure, axes)
    return figure


def shap_summary(found: ShapValues, *, label: Label | None = None, top: int = 15) -> "Figure":
    """A dot for each row's Shapley value in each of the ``top`` columns, coloured by its cell.

    Without a ``label`` it shows the second of two classes. For more, it shows bars of mean sizes.
    """
    checks.instance("found", found, ShapValues, "Pass what pt.shap_values returns.")
    if not len(found.values):
        raise ValueError("found explains no rows. Pass at least one to pt.shap_values.")
    found = chosen(found, label)
    sizes = np.abs(found.values).mean(axis=0).reshape(len(found.features), -1)
    columns = np.argsort(-sizes.sum(axis=1), kind="stable")[: checks.whole("top", top, 1)]
    names = [plain(found.features[j]) for j in columns]
    measure = f"part in the {found.quantity}{_top_of(len(columns), len(sizes))}"
    if found.values.ndim == 3:
        figure, axes = listing(f"mean size of the {measure}", names)
        _stacked_bars(axes, sizes[columns].T, output_names(found.classes, sizes.shape[1]))
        legend(figure, axes)
        return figure

    figure, axes = listing(measure, names, pitch=0.4)
    figure.set_figheight(max(figure.get_figheight(), 3.6))  # room for the key
    axes.axvline(0, color=GREY, zorder=0)
    axes.margins(x=0.15)
    rows = spread_rows(len(found.values))
    place = {feature.name: k for k, feature in enumerate(found.used)}
    for y, j in enumerate(columns):
        k = place.get(found.features[j])
        if k is not None:
            _swarm(axes, y, found.values[rows, j], found.cells[rows, k], found.used[k])
    if axes.collections:
        meaning = "the row's value (grey: missing, or unordered)"
        bar = figure.colorbar(axes.collections[0], aspect=40, label=meaning)
        bar.set_ticks([0, 1], labels=["low", "high"])
    return figure


def _stacked_bars(axes: "Axes", series: Array, names: Sequence[str]) -> None:
    starts = series.cumsum(axis=0) - series
    for lengths, start, name, colour in zip(series, starts, names, hues(series), strict=True):
        axes.barh(range(len(lengths)), lengths, left=start, color=colour, label=name)


def _swarm(axes: "Axes", y: int, values: Array, cells: Array, feature: Feature) -> None:
    """One column's beeswarm, shaded by the cells' midranks. Cells that have no rank are grey."""
    from matplotlib.colors import LinearSegmentedColormap

    shades = np.full(len(cells), np.nan)
    present = ~np.isnan(cells)
    if feature.kind != "category" or feature.ordered:
        in_order = np.sort(cells[present])
        ranks = sum(in_order.searchsorted(cells[present], side) for side in ("left", "right"))
        shades[present] = ranks / (2 * max(len(in_order), 1))
    else:
        _name_extreme_levels(axes, y, values, cells, feature.levels)
    ramp = LinearSegmentedColormap.from_list("ramp", RAMP).with_extremes(bad=GREY)
    heights = y + 0.4 * _spread(values)
    axes.scatter(values, heights, 9, shades, cmap=ramp, vmin=0, vmax=1, lw=0, plotnonfinite=True)


def _spread(values: Array) -> Array:
    """Offsets from -1 to 1 that pile up the dots that would cover each other."""
    slots = np.digitize(values, np.linspace(values.min(), values.max(), 40))
    offsets = np.zeros(len(values))
    for slot in np.unique(slots):
        count = np.count_nonzero(slots == slot)
        offsets[slots == slot] = np.arange(count) - (count - 1) / 2
    return offsets / max(float(offsets.max()), 4)


def _name_extreme_levels(
    axes: "Axes", y: int, values: Array, cells: Array, levels: Sequence[Label]
) -> None:
    """Write the level of lowest mean Shapley value on the left, and the highest on the right."""
    codes = np.unique(cells[cells < len(levels)])
    if len(codes) > 1:
        means = [values[cells == code].mean() for code in codes]
        lowest = levels[int(codes[np.argmin(means)])]
        highest = levels[int(codes[np.argmax(means)])]
        _beside(axes, shortened(plain(lowest), 90), values.min(), y, side=-1)
        _beside(axes, shortened(plain(highest), 90), values.max(), y, side=1)


def _top_of(count: int, columns: int) -> str:
    return f"\n(the top {count} of {columns} columns)" if count < columns else ""


def _beside(axes: "Axes", text: str, x: float, y: float, side: int) -> None:
    """Write just to the right of a point, or with ``side=-1`` to its left."""
    align = "left" if side > 0 else "right"
    offset = (4 * side, 0)
    note = axes.annotate(literal(text), (x, y), offset, textcoords="offset points", size=8)
    note.set(ha=align, va="center", bbox={"color": "white", "pad": 0.5})
