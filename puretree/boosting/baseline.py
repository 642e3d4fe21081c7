"""The best constant scores, from which boosting starts."""

from functools import partial

import attrs
import numpy as np

from puretree.boosting.rows import BinnedRows
from puretree.boosting.statistics import SUM_BITS, TableStatistics
from puretree.criteria.fields import means, weight
from puretree.data.sketch import QuantileSketch, bucketed, round_to_bits
from puretree.losses.built_in import loss_named
from puretree.losses.loss import Loss, best_constant, check_claims, root_of_gradient, total_gradient
from puretree.shards import Shards
from puretree.splitting.sums import Grid, power_of_two, rounded_terms
from puretree.values import Array

_MOST_TARGETS = 2**16  # the baseline of a longer table is found from a sketch of its targets


def baseline_of(
    loss: Loss, rows: Shards[BinnedRows], statistics: TableStatistics, outputs: int
) -> Array:
    """It depends neither on the order of the rows nor on how they are sharded."""
    if statistics.rows <= _MOST_TARGETS or not loss.pointwise:
        y, weights = _all_targets(rows)
        if loss.pointwise:
            order = np.lexsort((weights, *y.T))
            y = y[order]
            weights = weights[order]
        check_claims(loss, y, outputs)
        return best_constant(loss, y, weights, outputs)

    # A sketch of a long table's targets loses next to nothing, but it can follow only one column.
    y, weights = _sketched_targets(loss, rows, statistics, column=0)
    check_claims(loss, y, outputs)
    if statistics.n_targets == 1:
        return best_constant(loss, y, weights, outputs)
    if loss_named(loss.name) == loss:  # a built-in loss treats each target apart
        sketches = [_sketched_targets(loss, rows, statistics, k) for k in range(outputs)]
        return np.concatenate(
            [best_constant(loss, y[:, [k]], weights, 1) for k, (y, weights) in enumerate(sketches)]
        )
    slopes = partial(rows.reduce, partial(_total_gradient, loss))
    root = root_of_gradient(loss, slopes, statistics.least, statistics.greatest, outputs)
    return round_to_bits(root, SUM_BITS)


def _total_gradient(loss: Loss, rows: BinnedRows, scores: Array) -> Array:
    return total_gradient(loss, rows.y, rows.weights, scores)


def _all_targets(rows: Shards[BinnedRows]) -> tuple[Array, Array]:
    of_each_shard = rows.reduce(_listed_targets)
    y = np.concatenate([y for y, _ in of_each_shard])
    weights = np.concatenate([weights for _, weights in of_each_shard])
    return y.astype(float), weights


def _listed_targets(rows: BinnedRows) -> list[tuple[Array, Array]]:
    return [(rows.y, rows.weights)]


def _sketched_targets(
    loss: Loss, rows: Shards[BinnedRows], statistics: TableStatistics, column: int
) -> tuple[Array, Array]:
    """The mean targets and the weight of each bucket of rows, by class or by one target."""
    are_classes = loss.link not in ("identity", "log")
    least = np.zeros(1) if are_classes else statistics.least
    greatest = np.ones(1) if are_classes else statistics.greatest
    centre = least / 2 + greatest / 2
    grid = attrs.evolve(
        statistics.weight_grid, centre=centre, scale=power_of_two(greatest - centre)
    )
    sketch = rows.reduce(_sketch_of_targets, grid, column)
    y = (centre + means(sketch.sums)).clip(least, greatest)
    if not are_classes:
        y[:, column] = y[:, column].clip(sketch.least, sketch.greatest)
    return y, weight(sketch.sums)


def _sketch_of_targets(rows: BinnedRows, grid: Grid, column: int) -> QuantileSketch:
    """The weight and weighted targets of the rows, by their class or by one target."""
    keys = rows.y[:, column]
    if rows.y.dtype == bool:
        keys = rows.y @ np.arange(1.0, rows.y.shape[1] + 1)  # the number of the class
    sketch, buckets = bucketed(keys, _MOST_TARGETS)
    sums = [np.bincount(buckets, term) for term in rounded_terms(grid, rows.y, rows.weights).T]
    return attrs.evolve(sketch, sums=np.column_stack(sums))
