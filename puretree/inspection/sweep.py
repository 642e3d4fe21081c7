"""Partial dependence of a boosted model, by updating the rows' raw scores from point to point.

From one point of the grid to its neighbour, few splits flip to their other side. Only the rows
below those are routed again.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from puretree import checks
from puretree.inspection.varied import VariedColumn
from puretree.prediction.flat import flatten
from puretree.prediction.outputs import finished
from puretree.prediction.routes import leaves_in_each_tree, router, routes_of, sums_of
from puretree.records.ensemble import Model
from puretree.values import Array

_LEAVES_HELD = 2**22  # rows times trees in one block of a sweep, which bounds its memory


def means_by_sweep(
    model: Model,
    matrix: Array,
    weights: Array,
    varied: Sequence[VariedColumn],
    progress: checks.Progress,
) -> Array:
    """The mean outputs at each point of the grid. It overwrites the ``varied`` columns."""
    flat = flatten(model)
    means = np.zeros((*map(len, varied), model.outputs or 0))
    for point, rows, scores in _sweep(model, matrix, varied, progress):
        means[point] += (weights[rows, None] * finished(flat, scores)).sum(axis=0)
    means /= weights.sum()
    return means


def _sweep(
    model: Model, matrix: Array, varied: Sequence[VariedColumn], progress: checks.Progress
) -> Iterator[tuple[tuple[int, ...], slice, Array]]:
    """For each point of the grid: its positions, a block of rows, and their raw scores."""
    routes = routes_of(model)
    sums = sums_of(model)
    assert sums is not None
    path = _path(varied)
    flipped = [_flipped_splits(routes.roots, column) for column in varied]
    step = 1 + _LEAVES_HELD // len(routes.roots)
    passes = len(path) // max(map(len, varied))  # each costs about as much as a prediction
    walk = router(routes, len(matrix) * passes).walk
    starts = range(0, len(matrix), step)
    for task in checks.watched(range(len(starts) * len(path)), progress):
        b, i = divmod(task, len(path))
        rows = slice(starts[b], starts[b] + step)
        block = matrix[rows]
        for column, position in zip(varied, path[i], strict=True):
            block[:, column.columns] = column.cells[position]
        if i == 0:
            leaves = (leaves_in_each_tree(model, block) + routes.roots[:, None]).astype(np.int32)
            scores = np.zeros((len(block), sums.width))
            for slots, own in zip(sums.slots, leaves, strict=True):
                scores[:, slots[0] : slots[-1] + 1] += sums.values.take(own, axis=0)
        else:
            [moved] = np.flatnonzero(path[i] != path[i - 1])
            tree, top, last = flipped[moved][min(path[i, moved], path[i - 1, moved])]
            before = leaves[tree]
            # In preorder, a subtree is the nodes from its top to its last.
            below = np.flatnonzero((top[:, None] < before) & (before <= last[:, None]))
            split = below // len(block)
            row = below - split * len(block)
            after = walk(routes, block, top.astype(np.intp)[split], row)
            change = sums.values.take(after, axis=0) - sums.values.take(before.take(below), axis=0)
            places = sums.slots[tree].take(split, axis=0) + sums.width * row[:, None]
            scores += np.bincount(places.ravel(), change.ravel(), scores.size).reshape(scores.shape)
            leaves.put((tree * len(block))[split] + row, after)
        yield tuple(path[i]), rows, scores


def _path(varied: Sequence[VariedColumn]) -> Array:
    """Each point's position along each column, in an order that moves one place at a time.

    With two columns it goes back and forth along the one that has fewer splits to flip.
    """
    if len(varied) == 1:
        return np.arange(len(varied[0]))[:, None]
    points: Array = np.moveaxis(np.indices([len(column) for column in varied]), 0, -1)
    if len(varied[0].splits) < len(varied[1].splits):
        points = points.swapaxes(0, 1)
    points[1::2] = points[1::2, ::-1]
    return points.reshape(-1, 2)


def _flipped_splits(roots: Array, column: VariedColumn) -> list[Array]:
    """For each step between two neighbouring values of the column, the topmost splits that flip.

    An array has three rows: the splits' trees, their nodes, and the last nodes of their subtrees.
    """
    trees = roots.searchsorted(column.splits, "right") - 1
    nodes = np.array([trees, column.splits, column.last], np.int32)
    flipped = []
    for flips in np.diff(column.left).T:
        covered = np.maximum.accumulate(np.append(-1, column.last[flips]))[:-1]
        is_topmost = column.splits[flips] > covered
        flipped.append(nodes[:, flips][:, is_topmost])
    return flipped
