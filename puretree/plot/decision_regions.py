"""The regions into which a model divides the plane of two columns, under a data set's rows."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from puretree import checks
from puretree.data.dataset import Dataset, rows_with_weight
from puretree.data.matrix import to_matrix
from puretree.inspection.dependence import (
    TwoWayDependence,
    pair_positions,
    partial_dependence,
    with_levels,
)
from puretree.inspection.grids import (
    cell_of,
    changes_only_at_thresholds,
    default_grid,
    is_all_trees,
)
from puretree.plot.axis import CellAxis, axis_between, finite_values, lone_width
from puretree.plot.canvas import spread_rows
from puretree.plot.heat_map import Dots, heat_map
from puretree.prediction.predict import apply
from puretree.prediction.routes import thresholds_of
from puretree.records.ensemble import Model
from puretree.records.schema import TIME_RANGES, Feature, Label
from puretree.records.tree import Tree
from puretree.scoring import check_task
from puretree.values import Array

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FINE = 500  # cells along an axis: about one for each pixel
_COARSE = 50  # where each cell costs a pass over the rows
_MOST_LEVELS = 30
_MARGIN = 0.04  # of the rows' range, on each side


def regions(
    model: Model,
    data: Dataset,
    columns: Sequence[str | int] | None = None,
    *,
    label: Label | None = None,
) -> "Figure":
    """What the model predicts over the plane of two columns, with a dot for each row of ``data``.

    The edges of the regions are the model's thresholds. ``columns`` may be left out if the model
    has or uses just two. Any others that it uses are averaged over, as in partial dependence.
    A ``label`` shows one class's probability, or the output at one position.
    """
    checks.optional("matplotlib.figure", "plot")
    data = rows_with_weight(check_task(model, data))
    positions = pair_positions(model, _only_two(model) if columns is None else columns, "columns")
    names = [model.features[j].name for j in positions]
    features = with_levels(model, data, dict.fromkeys(positions, _levels_in(data, names)))
    matrix = to_matrix(data, features, {*model.columns_used, *names})

    is_mean = not (is_all_trees(model) and model.columns_used <= set(names))
    is_quick = not is_mean or (isinstance(model, Tree) and not model.formulas)
    most = _FINE if is_quick else _COARSE
    across, up = (_axis(model, features[j], matrix[:, j], data.weights, most) for j in positions)
    grid = [[cell_of(axis.feature, x) for x in axis.numbers.tolist()] for axis in (across, up)]
    found = partial_dependence(model, data, names, grid=grid, label=label)

    rows = spread_rows(len(data))
    jitter = np.random.default_rng(0).random((2, len(rows)))
    dots = Dots(
        across.places(matrix[rows, positions[0]], jitter[0]),
        up.places(matrix[rows, positions[1]], jitter[1]),
        _targets(found, data)[rows],
    )
    leaves = _leaves(model, found) if isinstance(model, Tree) and not is_mean else None
    return heat_map(found, across, up, dots, leaves, is_mean)


def _only_two(model: Model) -> list[str]:
    names = [feature.name for feature in model.features]
    used = [name for name in names if name in model.columns_used]
    for candidates in (names, used):
        if len(candidates) == 2:
            return candidates
    if len(names) < 2:
        raise ValueError(
            f"Regions need two columns, but the model has only {names}. "
            "Use pt.partial_dependence and pt.plot.partial_dependence."
        )
    example = tuple(dict.fromkeys([*used, *names]))[:2]
    raise ValueError(
        f"The model uses {len(used)} of its {len(names)} columns, but the chart has two axes. "
        f"Choose two, as in columns={example!r}."
    )


def _levels_in(data: Dataset, names: list[str]) -> list[Label]:
    return [level for feature in data.features if feature.name in names for level in feature.levels]


def _axis(model: Model, feature: Feature, cells: Array, weights: Array, most: int) -> CellAxis:
    """Cells that cover the rows, and within each of which the model's answer is constant."""
    if np.isnan(cells).all():
        raise ValueError(f"Column {feature.name!r} has no value in this data. Choose another.")
    if feature.kind == "category":
        numbers = default_grid(model, feature, cells, weights, _MOST_LEVELS)
        edges: Array = np.arange(len(numbers) + 1.0)
    else:
        edges = _edges(model, feature, finite_values(feature, cells), most)
        numbers = edges[:-1] / 2 + edges[1:] / 2
        numbers = np.where(numbers < edges[1:], numbers, edges[:-1])  # it may have rounded up
    if np.isnan(cells).any():
        numbers = np.append(numbers, np.nan)
    return axis_between(feature, numbers, edges)


def _edges(model: Model, feature: Feature, values: Array, most: int) -> Array:
    """The thresholds in view. Of more than ``most``, those that are very close are merged."""
    if not len(values):
        raise ValueError(f"Column {feature.name!r} has no finite value in data. Choose another.")
    gaps = np.diff(values)
    least_gap = gaps.min() if len(gaps) else lone_width(feature, values[0])
    margin = max(_MARGIN * np.ptp(values), least_gap / 2)
    least, greatest = TIME_RANGES.get(feature.kind, (-np.inf, np.inf))
    low = max(values.min() - margin, least)
    high = min(values.max() + margin, greatest)
    even = np.linspace(low, high, most + 1)
    cuts = thresholds_of(model, feature.name) if is_all_trees(model) else np.empty(0)
    cuts = cuts[(low < cuts) & (cuts < high)]
    if len(cuts) > most:
        cuts = cuts[np.unique(even.searchsorted(cuts), return_index=True)[1]]
    others = [low, high] if changes_only_at_thresholds(model, feature) else even
    if feature.kind != "number":
        others = np.round(others)  # a time is a whole number of microseconds
    return np.union1d(cuts, others)


def _targets(found: TwoWayDependence, data: Dataset) -> Array:
    """Each row's target, or its class's position among the model's, with -1 for any other."""
    if found.classes is None:
        output = found.label if isinstance(found.label, int) else 0
        return data.targets[:, min(output, data.targets.shape[1] - 1)]
    positions = {label: k for k, label in enumerate(found.classes)}
    known: Array = np.array([positions.get(label, -1) for label in data.classes or ()])
    return known.take(data.targets)


def _leaves(tree: Tree, found: TwoWayDependence) -> Array:
    """The leaf that each point of the grid reaches."""
    names = [column.name for column in found.columns]
    planes = np.meshgrid(*found.grid, indexing="ij")
    table = {name: plane.ravel() for name, plane in zip(names, planes, strict=True)}
    return apply(tree, table).reshape(planes[0].shape)
