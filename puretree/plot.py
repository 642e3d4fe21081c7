"""Charts, with the ``plot`` extra. Each function returns a new matplotlib figure."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from puretree import checks
from puretree.data.dataset import Dataset
from puretree.ensembles.variance import BiasVariance, variance_of_mean
from puretree.evaluation.scores import score, staged_scores
from puretree.export.drawing.outline import shortened
from puretree.export.drawing.palette import GREY, HUES, RAMP
from puretree.inspection.dependence import PartialDependence
from puretree.inspection.importance import Importances
from puretree.inspection.shapley import ShapValues
from puretree.inspection.wording import counted, plain, rounded, signed
from puretree.pruning import complexity
from puretree.records.ensemble import Ensemble
from puretree.records.schema import Feature, Label
from puretree.records.tree import Tree
from puretree.scoring import (
    MetricLike,
    metric_for,
)
from puretree.values import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

__all__ = [
    "importances",
    "partial_dependence",
    "pruning_path",
    "score_by_size",
    "shap_row",
    "shap_summary",
    "variance_curve",
]

_Found = TypeVar("_Found", PartialDependence, ShapValues)

_ORANGE, _BLUE = HUES[:2]
_POINTS = 50  # on a curve that costs a prediction for each
_DOTS = 2000  # for one column, past which they only cover each other


def pruning_path(tree: Tree, held: Dataset | None = None, *, metric: MetricLike = None) -> "Figure":
    """The alpha that leaves each number of leaves; or, given data, each pruned tree's score."""
    alphas, leaves = np.transpose(complexity.pruning_path(tree)[::-1])
    if held is None:
        figure, axes = _chart("leaves", "alpha")
        axes.plot(leaves, alphas, "o-", color=_BLUE, markersize=4, drawstyle="steps-post")
    else:
        metric = metric_for(tree, held, metric)
        tried = _thinned_range(len(alphas)) - 1
        alphas = alphas[tried]
        leaves = leaves[tried]
        scores = [score(complexity.prune_at(tree, a), held, metric=metric) for a in alphas]
        best = np.argmax(scores) if metric.higher_is_better else np.argmin(scores)
        alpha = alphas[best] * 1.0005  # never shown rounded down, which would give a larger tree
        size = counted(int(leaves[best]), "leaf", "leaves")
        figure, axes = _chart("leaves", _literal(metric.name))
        axes.plot(leaves, scores, "o-", color=_BLUE, markersize=4)
        _mark(axes, leaves[best], scores[best], f"best: {size}, at alpha {alpha:.4g}")
    if leaves[-1] > _POINTS:
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:,.0f}")
    else:
        axes.locator_params(axis="x", integer=True)
    return figure


def score_by_size(model: Ensemble, held: Dataset, *, metric: MetricLike = None) -> "Figure":
    """What ``pt.staged_scores`` gives: the score of the first members, against their number."""
    metric = metric_for(model, held, metric)
    scores = staged_scores(model, held, metric)
    figure, axes = _chart("members", _literal(metric.name))
    axes.plot(range(1, len(scores) + 1), scores, "o-" if len(scores) <= _POINTS else "-", c=_BLUE)
    axes.locator_params(axis="x", integer=True)
    if len(scores):
        best = int(np.nanargmax(scores if metric.higher_is_better else -scores))
        _mark(axes, best + 1, scores[best], f"best: {counted(best + 1, 'member')}")
    return figure


def variance_curve(measured: BiasVariance) -> "Figure":
    """The variance of a mean against its size: the formula, its floor, and what was observed."""
    checks.instance("measured", measured, BiasVariance, "Pass what pt.bias_variance returns.")
    s2 = measured.variance
    rho = measured.correlation
    sizes = range(1, max(measured.sizes, default=1) + 1)
    figure, axes = _chart("members", "variance of the mean")
    axes.plot(sizes, [variance_of_mean(s2, rho, m) for m in sizes], color=_BLUE, label="formula")
    axes.plot(measured.sizes, measured.observed, "o", color=_ORANGE, label="observed")
    axes.axhline(rho * s2, color=GREY, linestyle="--", label=f"floor, at correlation {rho:.2f}")
    axes.set_ylim(bottom=0)
    axes.locator_params(axis="x", integer=True)
    axes.legend(frameon=False)
    return figure


def importances(found: Importances, *, top: int = 20) -> "Figure":
    """Bars for the ``top`` columns, with their standard errors if they have any."""
    remedy = "Pass what pt.gain_importance or pt.permutation_importance returns."
    checks.instance("found", found, Importances, remedy)
    count = min(checks.whole("top", top, 1), len(found))
    names = [plain(name) for name in found.features[:count]]
    figure, axes = _listing(found.quantity + _top_of(count, len(found)), names)
    errors = None if found.errors is None else found.errors[:count]
    axes.barh(range(count), found.means[:count], xerr=errors, color=_BLUE, ecolor=_ORANGE)
    return figure


def partial_dependence(found: PartialDependence, *, label: Label | None = None) -> "Figure":
    """A curve along an ordered column, or a dot for each level of a category.

    Without a ``label`` it shows the second of two classes, or every one of more.
    """
    checks.instance("found", found, PartialDependence, "Pass what pt.partial_dependence returns.")
    found = _chosen(found, label)
    series = found.values.reshape(len(found.points), -1).T
    names = _output_names(found.classes, len(series))
    column = _literal(shortened(plain(found.column.name)))
    measure = f"mean {found.quantity}"
    if found.column.kind in ("number", "datetime", "instant"):
        figure, axes = _chart(column, _literal(measure))
        _curves(axes, found.grid, series, names)
        if found.column.kind != "number":
            figure.autofmt_xdate()
    else:
        levels = ["missing" if point is None else plain(point) for point in found.points]
        figure, axes = _listing(measure, levels)
        axes.set_ylabel(column)
        axes.grid(axis="y")
        has_order = found.column.ordered or found.column.kind != "category"
        for values, name, colour in zip(series, names, _hues(series), strict=True):
            axes.plot(values, range(len(levels)), "o-" if has_order else "o", c=colour, label=name)
    if len(series) > 1 or None in found.points:
        _legend(figure, axes)
    return figure


def _curves(axes: "Axes", grid: Array, series: Array, names: Sequence[str]) -> None:
    """A missing value has no place on the axis, so its answer is a level line."""
    missing = np.array([point is None or point != point for point in grid])
    present = np.flatnonzero(~missing)[np.argsort(grid[~missing])]
    for values, name, colour in zip(series, names, _hues(series), strict=True):
        axes.plot(grid[present], values[present], "o-", color=colour, markersize=3, label=name)
        if missing.any():
            axes.axhline(
                values[missing][0], color=colour, ls="--", label=f"{name} if missing".strip()
            )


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

    figure, axes = _listing(reasons.quantity, facts)
    colours = [_ORANGE if value > 0 else _BLUE for value in values]
    axes.barh(range(len(values)), values, left=ends - values, height=0.7, color=colours)
    for y, (value, end) in enumerate(zip(values, ends, strict=True)):
        _beside(axes, signed(value), max(end, end - value), y, side=1)
    axes.axvline(reasons.baseline, color=GREY, ls="--", label=f"mean: {rounded(reasons.baseline)}")
    axes.axvline(reasons.total, color=GREY, label=f"this row: {rounded(reasons.total)}")
    axes.use_sticky_edges = False
    axes.margins(x=0.15)
    _legend(figure, axes)
    return figure


def shap_summary(found: ShapValues, *, label: Label | None = None, top: int = 15) -> "Figure":
    """A dot for each row's Shapley value in each of the ``top`` columns, coloured by its cell.

    Without a ``label`` it shows the second of two classes. For more, it shows bars of mean sizes.
    """
    checks.instance("found", found, ShapValues, "Pass what pt.shap_values returns.")
    if not len(found.values):
        raise ValueError("found explains no rows. Pass at least one to pt.shap_values.")
    found = _chosen(found, label)
    sizes = np.abs(found.values).mean(axis=0).reshape(len(found.features), -1)
    columns = np.argsort(-sizes.sum(axis=1), kind="stable")[: checks.whole("top", top, 1)]
    names = [plain(found.features[j]) for j in columns]
    measure = f"part in the {found.quantity}{_top_of(len(columns), len(sizes))}"
    if found.values.ndim == 3:
        figure, axes = _listing(f"mean size of the {measure}", names)
        _stacked_bars(axes, sizes[columns].T, _output_names(found.classes, sizes.shape[1]))
        _legend(figure, axes)
        return figure

    figure, axes = _listing(measure, names, pitch=0.4)
    figure.set_figheight(max(figure.get_figheight(), 3.6))  # room for the key
    axes.axvline(0, color=GREY, zorder=0)
    axes.margins(x=0.15)
    rows = np.unique(np.linspace(0, len(found.values) - 1, _DOTS).round().astype(int))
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
    for lengths, start, name, colour in zip(series, starts, names, _hues(series), strict=True):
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


def _chart(xlabel: str, ylabel: str = "", height: float = 4.0) -> tuple["Figure", "Axes"]:
    figures = checks.optional("matplotlib.figure", "plot")
    figure = figures.Figure(figsize=(6.4, height), layout="constrained")
    axes = figure.subplots()
    axes.set(xlabel=xlabel, ylabel=ylabel, axisbelow=True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color=GREY, alpha=0.25)
    return figure, axes


def _listing(xlabel: str, names: Sequence[str], pitch: float = 0.3) -> tuple["Figure", "Axes"]:
    """A chart with a line for each name, from the top down. ``pitch`` is in inches."""
    figure, axes = _chart(_literal(xlabel), height=max(1.2 + pitch * len(names), 2))
    axes.set_yticks(range(len(names)), [shortened(name, 260) for name in names], parse_math=False)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.grid(visible=False, axis="y")
    return figure, axes


def _literal(text: str) -> str:
    """Text that matplotlib won't read as a formula."""
    return text.replace("$", r"\$")


def _top_of(count: int, columns: int) -> str:
    return f"\n(the top {count} of {columns} columns)" if count < columns else ""


def _chosen(found: _Found, label: Label | None) -> _Found:
    """The values for the class that is asked for, or by default for the second of two."""
    if label is None and found.label is None and found.classes and len(found.classes) == 2:
        label = found.classes[1]
    return found if label is None else found.of(label)


def _hues(series: Array) -> list[str]:
    return [_BLUE] if len(series) == 1 else [HUES[k % len(HUES)] for k in range(len(series))]


def _output_names(classes: tuple[Label, ...] | None, count: int) -> list[str]:
    if count == 1:
        return [""]
    if classes is None:
        return [f"output {k}" for k in range(count)]
    # A legend leaves out a name that starts with an underscore.
    return [" " + _literal(shortened(plain(label), 120)) for label in classes]


def _legend(figure: "Figure", axes: "Axes") -> None:
    if axes.get_legend_handles_labels()[0]:
        figure.legend(loc="outside upper center", ncols=3, frameon=False)


def _mark(axes: "Axes", x: float, y: float, meaning: str) -> None:
    axes.plot(x, y, "D", color=_ORANGE, label=meaning)
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False)


def _beside(axes: "Axes", text: str, x: float, y: float, side: int) -> None:
    """Write just to the right of a point, or with ``side=-1`` to its left."""
    align = "left" if side > 0 else "right"
    offset = (4 * side, 0)
    note = axes.annotate(_literal(text), (x, y), offset, textcoords="offset points", size=8)
    note.set(ha=align, va="center", bbox={"color": "white", "pad": 0.5})


def _thinned_range(count: int) -> Array:
    """Numbers from 1 to ``count``: all of them, or the first few and then ever fewer."""
    if count <= _POINTS:
        return np.arange(1, count + 1)
    return np.unique(np.geomspace(1, count, _POINTS).round().astype(int))
