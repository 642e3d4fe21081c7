"""A model's answer over the plane of two columns, as coloured cells under a dot for each row."""

from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from puretree.export.drawing.palette import GREY, HUES, RAMP
from puretree.inspection.dependence import TwoWayDependence
from puretree.inspection.wording import counted
from puretree.plot.axis import CellAxis
from puretree.plot.canvas import chart, legend, literal, output_names
from puretree.records.schema import Label
from puretree.values import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_INK = "#333a42"
_DIGITS = 12  # beyond which two answers differ only by rounding
_PALEST = 0.08  # the opacity of a class that is no likelier than the others
_DEEPEST = 0.32  # and of one that is certain
_MOST_SHAPES = 2500  # cells in a vector file, past which they are stored as an image


@attrs.frozen(eq=False)
class Dots:
    """Rows' places on the chart, and each one's target or the position of its class."""

    x: Array
    y: Array
    targets: Array


def heat_map(
    found: TwoWayDependence,
    across: CellAxis,
    up: CellAxis,
    dots: Dots | None = None,
    leaves: Array | None = None,
    is_mean: bool = True,
) -> "Figure":
    """Hues for the likeliest class, or a colour scale for one number.

    Lines part the cells of different ``leaves``, or else those of different classes.
    """
    if found.classes is None and found.values.ndim == 3:
        found = found.of(0)
    figure, axes = chart("", height=4.6)
    axes.grid(visible=False)
    cells = np.ix_(across.order, up.order)
    values = found.values[cells]
    x = across.scaled(across.edges)
    y = up.scaled(up.edges)
    if values.ndim == 3:
        assert found.classes is not None
        regions = values.round(_DIGITS).argmax(axis=2)
        _paint_classes(axes, x, y, values, regions, found.classes, dots)
        _outline(axes, x, y, regions if leaves is None else leaves[cells])
    else:
        meaning = literal(f"mean {found.quantity}" if is_mean else found.quantity)
        _paint_numbers(figure, axes, x, y, values, meaning, dots, found)
        if leaves is not None:
            _outline(axes, x, y, leaves[cells])

    across.label(axes.xaxis, is_across=True)
    up.label(axes.yaxis, is_across=False)
    if across.has_missing:
        axes.axvline(x[1], color="white", linewidth=4, zorder=1.8)
    if up.has_missing:
        axes.axhline(y[1], color="white", linewidth=4, zorder=1.8)
    axes.set(xlim=x[[0, -1]], ylim=y[[0, -1]])
    if is_mean:
        axes.set_title("averaged over any other columns", loc="right", size="small", color=_INK)
    legend(figure, axes)
    return figure


def _paint_classes(
    axes: "Axes",
    x: Array,
    y: Array,
    shares: Array,
    likeliest: Array,
    classes: tuple[Label, ...],
    dots: Dots | None,
) -> None:
    """The deeper a cell's hue, the likelier its class. Classes past the last hue are grey."""
    from matplotlib.colors import to_rgba_array

    # Hues go first to the classes that are predicted most widely.
    areas = np.outer(np.diff(x), np.diff(y))
    predicted = np.bincount(likeliest.ravel(), areas.ravel(), len(classes))
    leading = np.sort(np.argsort(-predicted, kind="stable")[: len(HUES)])
    colours = np.full(len(classes), GREY)
    colours[leading] = HUES[: len(leading)]

    opacity = np.interp(shares.max(axis=2), [1 / len(classes), 1], [_PALEST, _DEEPEST])
    hues = to_rgba_array(colours.tolist())[likeliest, :3]
    _mesh(axes, x, y, 1 - opacity[:, :, None] * (1 - hues))
    names = output_names(classes, len(classes))
    for k in leading:
        _key(axes, colours[k], names[k])
    if others := len(classes) - len(leading):
        _key(axes, GREY, counted(others, "other class", "other classes"))
    if dots is not None:
        _scatter(axes, dots, "white", c=np.append(colours, GREY)[dots.targets].tolist())


def _paint_numbers(
    figure: "Figure",
    axes: "Axes",
    x: Array,
    y: Array,
    values: Array,
    meaning: str,
    dots: Dots | None,
    found: TwoWayDependence,
) -> None:
    """Cells and dots share one scale, so a dot stands out as far as the model misses it."""
    from matplotlib.colors import LinearSegmentedColormap, Normalize

    ramp = LinearSegmentedColormap.from_list("ramp", RAMP)
    low = values.min()
    high = values.max()
    beyond = "neither"
    if dots is not None and found.classes is None:
        least, most = np.quantile(dots.targets, [0.02, 0.98])  # which no outlier stretches
        low = min(low, least)
        high = max(high, most)
        ends = int(dots.targets.min() < low) + 2 * int(dots.targets.max() > high)
        beyond = ("neither", "min", "max", "both")[ends]
        meaning += " (dots: target)"
    if high - low <= abs(high) / 10**_DIGITS:
        room = abs(high) / 10 or 1.0
        low -= room
        high += room
    scale = Normalize(low, high)
    mesh = _mesh(axes, x, y, values, cmap=ramp, norm=scale)
    figure.colorbar(mesh, aspect=30, label=meaning, extend=beyond)
    if dots is None:
        return
    if found.classes is None:
        _scatter(axes, dots, "white", c=dots.targets, cmap=ramp, norm=scale)
        return
    k = found.classes.index(found.label)
    _scatter(axes, dots, GREY, c=np.where(dots.targets == k, "black", "white").tolist())
    names = output_names(found.classes, len(found.classes))
    _key(axes, "black", names[k], GREY)
    _key(axes, "white", names[1 - k] if len(names) == 2 else "other classes", GREY)


def _mesh(axes: "Axes", x: Array, y: Array, cells: Array, **colouring: Any) -> Any:
    is_large = len(x) * len(y) > _MOST_SHAPES
    return axes.pcolormesh(x, y, cells.swapaxes(0, 1), rasterized=is_large, **colouring)


def _scatter(axes: "Axes", dots: Dots, rim: str, **colouring: Any) -> None:
    size = float(np.interp(len(dots.x), [200, 2000], [26, 9]))
    axes.scatter(dots.x, dots.y, size, edgecolors=rim, linewidths=0.6, zorder=2, **colouring)


def _key(axes: "Axes", colour: str, name: str, rim: str = "white") -> None:
    """An entry in the legend."""
    axes.plot([], [], "o", color=colour, markeredgecolor=rim, markersize=8, label=name)


def _outline(axes: "Axes", x: Array, y: Array, regions: Array) -> None:
    """A line wherever two neighbouring cells lie in different regions."""
    from matplotlib.collections import LineCollection

    upright = _borders(x, y, regions)
    level = _borders(y, x, regions.T)[:, :, ::-1]
    lines = LineCollection([*upright, *level], colors=_INK, linewidths=0.7, zorder=1.5)
    axes.add_collection(lines)


def _borders(x: Array, y: Array, regions: Array) -> Array:
    """The two ends of each unbroken border between cells that are neighbours along ``x``."""
    differs = np.pad(regions[1:] != regions[:-1], [(0, 0), (1, 1)])
    edge, ends = np.diff(differs).nonzero()  # a border's start, and then its end
    return np.column_stack([x[edge + 1], y[ends]]).reshape(-1, 2, 2)
