"""The best constant scores, from which boosting starts."""

import attrs
import numpy as np

from puretree.boosting.rows import BinnedRows
from puretree.boosting.statistics import TableStatistics
from puretree.criteria.fields import means, weight
from puretree.data.sketch import QuantileSketch, bucketed
from puretree.losses.loss import Loss, best_constant, check_claims
from puretree.shards import Shards
from puretree.splitting.sums import Grid, power_of_two, rounded_terms
from puretree.values import Array

_MOST_TARGETS = 2**16  # the baseline of a longer table is found from a sketch of its targets


def baseline_of(
    loss: Loss, rows: Shards[BinnedRows], statistics: TableStatistics, outputs: int
) -> Array:
    """It depends neither on the order of the rows nor on how they are sharded."""
    if not loss.pointwise:
        y, weights = _all_targets(rows)
    elif statistics.rows <= _MOST_TARGETS:
        y, weights = _all_targets(rows)
        order = np.lexsort((weights, *y.T))
        y = y[order]
        weights = weights[order]
    else:
        y, weights = _sketched_targets(loss, rows, statistics)
    check_claims(loss, y, outputs)
    return best_constant(loss, y, weights, outputs)


def _all_targets(rows: Shards[BinnedRows]) -> tuple[Array, Array]:
    of_each_shard = rows.reduce(_listed_targets)
    y = np.concatenate([y for y, _ in of_each_shard])
    weights = np.concatenate([weights for _, weights in of_each_shard])
    return y.astype(float), weights


def _listed_targets(rows: BinnedRows) -> list[tuple[Array, Array]]:
    return [(rows.y, rows.weights)]


def _sketched_targets(
    loss: Loss, rows: Shards[BinnedRows], statistics: TableStatistics
) -> tuple[Array, Array]:
    """The mean targets and the weight of each bucket of similar rows."""
    are_classes = loss.link not in ("identity", "log")
    least = np.zeros(1) if are_classes else statistics.least
    greatest = np.ones(1) if are_classes else statistics.greatest
    centre = least / 2 + greatest / 2
    grid = attrs.evolve(
        statistics.weight_grid, centre=centre, scale=power_of_two(greatest - centre)
    )
    sketch = rows.reduce(_sketch_of_targets, grid)
    y = (centre + means(sketch.sums)).clip(least, greatest)
    if not are_classes:
        y[:, 0] = y[:, 0].clip(sketch.least, sketch.greatest)
    return y, weight(sketch.sums)


def _sketch_of_targets(rows: BinnedRows, grid: Grid) -> QuantileSketch:
    """The weight and weighted targets of the rows, by their class or their first target."""
    keys = rows.y[:, 0]
    if rows.y.dtype == bool:
        keys = rows.y @ np.arange(1.0, rows.y.shape[1] + 1)  # the number of the class
    sketch, buckets = bucketed(keys, _MOST_TARGETS)
    sums = [np.bincount(buckets, term) for term in rounded_terms(grid, rows.y, rows.weights).T]
    return attrs.evolve(sketch, sums=np.column_stack(sums))
