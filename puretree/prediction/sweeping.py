"""A sum of trees, as one column takes one value after another in every row."""

from collections.abc import Iterator

import numpy as np

from puretree import checks
from puretree._engine.routing.in_numpy import cells_of, goes_left, pairs
from puretree.prediction.routes import leaves_in_each_tree, router, routes_of, sums_of
from puretree.records.ensemble import Model
from puretree.values import Array

_LEAVES_HELD = 2**22


def swept(
    model: Model, matrix: Array, j: int, numbers: Array, progress: checks.Progress
) -> Iterator[tuple[int, slice, Array]]:
    """For each of the ``numbers`` in column ``j``: its position, some rows, and their scores.

    From one number to the next few splits turn the other way, and only the rows below those move.
    """
    routes, sums = routes_of(model), sums_of(model)
    assert sums is not None
    turning, step = _turning(model, j, numbers), 1 + _LEAVES_HELD // len(routes.roots)
    walk, starts = router(routes, len(matrix)).walk, range(0, len(matrix), step)
    for task in checks.watched(range(len(starts) * len(numbers)), progress):
        part, i = divmod(task, len(numbers))
        rows = slice(starts[part], starts[part] + step)
        block = matrix[rows]
        block[:, j] = numbers[i]
        if i == 0:
            leaves = (leaves_in_each_tree(model, block) + routes.roots[:, None]).astype(np.int32)
            scores = np.zeros((len(block), sums.width))
            for slots, own in zip(sums.slots, leaves, strict=True):
                scores[:, slots[0] : slots[-1] + 1] += sums.values.take(own, axis=0)
        else:
            tree, top, last = turning[i - 1]
            before = leaves[tree]
            below = np.flatnonzero((top[:, None] < before) & (before <= last[:, None]))
            split = below // len(block)
            row = below - split * len(block)
            after = walk(routes, block, top.astype(np.intp)[split], row)
            change = sums.values.take(after, axis=0) - sums.values.take(before.take(below), axis=0)
            places = sums.slots[tree].take(split, axis=0) + sums.width * row[:, None]
            scores += np.bincount(places.ravel(), change.ravel(), scores.size).reshape(scores.shape)
            leaves.put((tree * len(block))[split] + row, after)
        yield i, rows, scores


def _turning(model: Model, j: int, numbers: Array) -> list[Array]:
    """At each step, the topmost splits that turn: their trees, nodes, and subtrees' last nodes."""
    routes = routes_of(model)
    splits = np.flatnonzero((routes.column == j) & (routes.right != np.arange(len(routes.right))))
    last = splits
    while (routes.right[last] != last).any():
        last = routes.right[last]
    nodes = np.array([routes.roots.searchsorted(splits, "right") - 1, splits, last], np.int32)
    rows = numbers[:, None].repeat(routes.columns, axis=1)
    node, row = pairs(splits, len(rows))
    left = goes_left(routes, *cells_of(routes, rows), node, row * routes.columns)
    turning = []
    for turns in np.diff(left.reshape(len(splits), len(rows))).T:
        covered = np.maximum.accumulate(np.append(-1, last[turns]))[:-1]
        turning.append(nodes[:, turns][:, splits[turns] > covered])
    return turning
