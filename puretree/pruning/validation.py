"""How each node would do as a leaf on rows that growth never saw, and pruning by that."""

from collections.abc import Callable, Iterable, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from puretree import checks, metrics
from puretree.data.dataset import Dataset, as_dataset
from puretree.prediction.predict import apply
from puretree.records.edit import as_tree, with_root
from puretree.records.nodes import Branch, Leaf, Node, as_leaf, preorder, with_children
from puretree.records.table import subtree_ends
from puretree.records.tree import Tree, fold
from puretree.scoring import MetricLike, as_metric, check_task, class_positions
from puretree.values import Array, spans

TIE = 1e-12  # losses and alphas this close, relatively, differ only by rounding
T = TypeVar("T")
RowLoss: TypeAlias = Callable[[Array, Array], Array]
_BATCH = 2**18  # about how many numbers a loss is given at once
_LEAST_PROBABILITY = 2.0**-52


def _zero_one_loss(y: Array, value: Array) -> Any:
    return 1 - y[np.arange(len(y)), value.argmax(axis=-1)]


def _errors(y: Array, value: Array) -> Any:
    if y.shape != value.shape:
        raise ValueError(
            f"The tree predicts {value.shape[1]} numbers a row, but the data has {y.shape[1]} "
            "targets. Pass data with the tree's targets."
        )
    return y - value


def _squared(y: Array, value: Array) -> Any:
    return _errors(y, value) ** 2


def _absolute(y: Array, value: Array) -> Any:
    return np.abs(_errors(y, value))


def _log_loss(y: Array, value: Array) -> Any:
    """``-log p`` of the true class, with the floor under ``p`` that ``metrics.log_loss`` has."""
    return -np.log((y * value).sum(axis=1).clip(_LEAST_PROBABILITY, 1))


# The metrics that rank trees as a sum of one loss for each row does.
_ROW_LOSSES: Mapping[metrics.Metric, RowLoss] = MappingProxyType(
    {
        metrics.accuracy: _zero_one_loss,
        metrics.brier: _squared,
        metrics.log_loss: _log_loss,
        metrics.r2: _squared,
        metrics.rmse: _squared,
        metrics.mae: _absolute,
    }
)


def row_loss(tree: Tree, loss: RowLoss | None, metric: MetricLike) -> RowLoss | None:
    """The loss of each row that these options ask for, or ``None`` if the metric has none."""
    if isinstance(loss, metrics.Metric):
        raise TypeError(f"loss={loss!r} scores all the rows at once. Pass it as metric=.")
    if loss is not None and metric is not None:
        raise ValueError("Both loss= and metric= say how to judge the tree. Pass only one.")
    if loss is not None:
        return checks.function("loss", loss, "of (y, value) with a loss for each row")
    if metric is None and tree.custom_value:
        raise ValueError(
            f"The tree's values come from criterion {tree.criterion!r}, so there is no default "
            "way to judge them. Pass loss=, a function of (y, value) with a loss for each row."
        )
    if metric is None:
        return _squared if tree.classes is None else _zero_one_loss
    if metric in (metrics.r2, metrics.rmse) and tree.outputs > 1:
        return None  # these scale each output's errors before they add them up
    return next((each for known, each in _ROW_LOSSES.items() if known == metric), None)


class RowsByNode(NamedTuple):
    """Rows of positive weight in the order of their leaves, so that each node's are one stretch."""

    order: Array
    starts: Array  # for each node, in preorder
    ends: Array

    def rows(self, position: int) -> Array:
        return self.order[self.starts[position] : self.ends[position]]


def rows_by_node(tree: Tree, data: Dataset) -> RowsByNode:
    """Where the rows of ``data`` go in ``tree``."""
    weighted = np.flatnonzero(data.weights)
    reached = apply(tree, data)[weighted].astype(np.intp)
    before = np.append(0, np.bincount(reached, minlength=tree.n_nodes).cumsum())
    order = weighted[np.argsort(reached, kind="stable")]
    return RowsByNode(order, before[:-1], before[subtree_ends(tree.table.kind)])


def by_node(tree: Tree, values: Iterable[T]) -> Callable[[Node], T]:
    """A function that looks up a node of ``tree.root`` in values that are listed in preorder."""
    by_identity = dict(zip(map(id, preorder(tree.root)), values, strict=True))
    return lambda node: by_identity[id(node)]


def losses_as_leaves(tree: Tree, held: Dataset, loss: RowLoss) -> Array:
    """For each node, the weighted loss of its value on the rows that reach it."""
    y = held.targets
    weights = held.weights / held.weights.max()
    if tree.classes is not None:  # a label that the tree lacks is a row of zeros
        one_hot = np.eye(len(tree.classes) + 1, len(tree.classes))
        y = one_hot[class_positions(tree.classes, held)]
    order, starts, ends = rows_by_node(tree, held)
    values = tree.table.value
    sizes = ends - starts
    totals = np.zeros(tree.n_nodes)
    for batch in _batches(sizes * y.shape[1]):
        rows = order[spans(starts[batch], sizes[batch])]
        node_of_row = batch.repeat(sizes[batch])
        weighted = weights[rows] * _checked(loss, y[rows], values[node_of_row])
        totals[batch] = np.add.reduceat(weighted, sizes[batch].cumsum() - sizes[batch])
    return totals


def _batches(sizes: Array) -> list[Array]:
    """The positions of the positive sizes, in runs that add up to about ``_BATCH``."""
    positions = np.flatnonzero(sizes)
    run = sizes[positions].cumsum(dtype=np.int64) // _BATCH
    return np.split(positions, np.flatnonzero(np.diff(run)) + 1)


def _checked(loss: RowLoss, y: Array, values: Array) -> Array:
    """The loss of each row, added up over its outputs."""
    each = np.asarray(loss(y, values), dtype=float)
    if each.shape[:1] != (len(y),) or np.isnan(each).any():
        raise ValueError(
            f"The loss {checks.name_of(loss)!r} returned NaN, or shape {each.shape} for "
            f"{len(y)} rows. Return a number for each row."
        )
    summed: Array = each.reshape(len(y), -1).sum(axis=1)
    return summed


class Pruned(NamedTuple):
    """The best pruning of a subtree, and what it costs."""

    node: Node
    cost: float


def prune(
    tree: Tree, held: Dataset, *, loss: RowLoss | None = None, metric: MetricLike = None
) -> Tree:
    """The smallest pruning of ``tree`` with the least loss on ``held``.

    The default counts wrong classes, or squares the errors. ``metric=pt.metrics.brier`` judges
    probabilities instead. A ``loss(y, value)`` of your own gets one-hot labels or
    ``(rows, outputs)`` targets, and the value predicted for each row.
    """
    check_task(as_tree(tree), as_dataset(held, "held"))
    if metric is not None:
        metric = as_metric(metric, tree.classes, held)
    loss = row_loss(tree, loss, metric)
    if loss is None:
        raise ValueError(
            f"prune judges each branch by its own rows, which {metric!r} doesn't allow. Pass "
            "pt.metrics.accuracy, brier, log_loss or mae, or a loss= for each row; or choose "
            "an alpha with pt.best_alpha, which takes any metric."
        )
    loss_as_leaf = by_node(tree, losses_as_leaves(tree, held, loss).tolist())

    def leaf(node: Leaf) -> Pruned:
        return Pruned(node, loss_as_leaf(node))

    def branch(node: Branch, left: Pruned, right: Pruned) -> Pruned:
        collapsed = loss_as_leaf(node)
        split = left.cost + right.cost
        if collapsed <= split + TIE * abs(split):
            return Pruned(as_leaf(node), min(collapsed, split))
        return Pruned(with_children(node, left.node, right.node), split)

    return with_root(tree, fold(tree, leaf, branch).node)
