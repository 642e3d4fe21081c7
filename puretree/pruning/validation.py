"""Pruning against a validation set."""

from collections.abc import Callable
from typing import Any, TypeAlias

import attrs
import numpy as np

from puretree import checks
from puretree.data.dataset import Dataset, as_dataset
from puretree.prediction.routes import rows_by_node
from puretree.records.edit import as_tree
from puretree.records.table import LEAF, collapse, generations, right_children
from puretree.records.tree import Tree
from puretree.scoring import check_task, class_positions
from puretree.values import Array, spans

RowLoss: TypeAlias = Callable[[Array, Array], Array]
TIE = 1e-12  # losses and alphas this close, relatively, differ only by rounding


def _wrong(y: Array, value: Array) -> Any:
    return 1 - y[np.arange(len(y)), value.argmax(axis=-1)]


def _squared(y: Array, value: Array) -> Any:
    if y.shape != value.shape:
        raise ValueError(
            f"The tree predicts {value.shape[1]} numbers a row, but the data has {y.shape[1]} "
            "targets. Pass data with the tree's targets."
        )
    return (y - value) ** 2


def losses_as_leaves(tree: Tree, held: Dataset, loss: RowLoss | None) -> Array:
    """The loss on the rows of ``held`` that reach each node, were that node a leaf."""
    check_task(as_tree(tree), as_dataset(held, "held"))
    if loss is None and tree.custom_value:
        raise ValueError(
            f"The tree's values come from criterion {tree.criterion!r}, so there is no default "
            "way to judge them. Pass loss=, a function of (y, value) with a loss for each row."
        )
    loss = (_wrong if tree.classes else _squared) if loss is None else loss
    checks.function("loss", loss, "of (y, value) with a loss for each row")
    y, weights = held.targets, held.weights / held.weights.max()
    if tree.classes:
        y = np.eye(len(tree.classes) + 1)[class_positions(tree.classes, held), :-1]
    ordered, starts, sizes = rows_by_node(tree, held)
    losses = np.zeros(tree.n_nodes)
    for generation in generations(tree.table.kind):
        nodes = generation[sizes[generation] > 0]
        if not len(nodes):
            break
        rows, size = ordered[spans(starts[nodes], sizes[nodes])], sizes[nodes]
        each = np.asarray(loss(y[rows], tree.table.value[nodes].repeat(size, axis=0)), dtype=float)
        if each.shape[:1] != rows.shape or np.isnan(each).any():
            raise ValueError(
                f"The loss {checks.name_of(loss)!r} returned NaN, or shape {each.shape} for "
                f"{len(rows)} rows. Return a number for each row."
            )
        each = each.reshape(len(rows), -1).sum(axis=1) * weights[rows]
        losses[nodes] = np.add.reduceat(each, size.cumsum() - size)
    return losses


def prune(tree: Tree, held: Dataset, *, loss: RowLoss | None = None) -> Tree:
    """The smallest pruning of ``tree`` with the least loss on ``held``.

    ``loss(y, value)`` gets one-hot labels or ``(rows, outputs)`` targets, and the value predicted
    for each row. The default counts wrong classes, or squares the errors.
    """
    least = losses_as_leaves(tree, held, loss)
    kind, right = tree.table.kind, right_children(tree.table.kind)
    cut = np.zeros(len(kind), bool)
    for generation in reversed(generations(kind)):
        nodes = generation[kind[generation] != LEAF]
        below = least[nodes + 1] + least[right[nodes]]
        cut[nodes] = least[nodes] <= below * (1 + TIE * np.sign(below))
        least[nodes] = np.minimum(least[nodes], below)
    return attrs.evolve(tree, table=collapse(tree.table, cut))
