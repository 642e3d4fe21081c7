"""Reduced-error pruning: against a validation set."""

from typing import NamedTuple

from puretree.data.dataset import Dataset, as_dataset
from puretree.pruning.held_out import RowLoss, by_node, losses_as_leaves, row_loss
from puretree.records.edit import as_tree, with_root
from puretree.records.nodes import Branch, Leaf, Node, as_leaf, with_children
from puretree.records.tree import Tree
from puretree.records.walk import fold
from puretree.scoring import MetricLike, as_metric, check_task

TIE = 1e-12  # losses and alphas this close, relatively, differ only by rounding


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
    metric = None if metric is None else as_metric(metric, tree.classes, held)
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
        collapsed, split = loss_as_leaf(node), left.cost + right.cost
        if collapsed <= split + TIE * abs(split):
            return Pruned(as_leaf(node), min(collapsed, split))
        return Pruned(with_children(node, left.node, right.node), split)

    return with_root(tree, fold(tree, leaf, branch).node)
