"""The held-out loss of ``prune_at(tree, alpha)`` at many alphas, without building those trees."""

import math
from itertools import accumulate

import numpy as np

from puretree import checks
from puretree.data.dataset import Dataset
from puretree.metrics import Metric
from puretree.prediction.predict import apply
from puretree.pruning.held_out import RowLoss, by_node, losses_as_leaves, send_down
from puretree.pruning.weakest_links import links_cut, weakest_links
from puretree.records.nodes import Branch
from puretree.records.table import LEAF
from puretree.records.tree import Tree
from puretree.scoring import score_outputs
from puretree.values import Array


def loss_curve(tree: Tree, held: Dataset, loss: RowLoss, alphas: Array) -> Array:
    """The mean loss of a row at each alpha. Each cut adds back what its splits removed."""
    losses = losses_as_leaves(tree, held, loss)
    loss_as_leaf = by_node(tree, losses.tolist())
    if np.isinf(losses).any():
        raise ValueError(
            f"The loss {checks.name_of(loss)!r} is infinite on a held-out row, so folds can't be "
            "averaged. Bound it: clip probabilities away from 0 before taking logs."
        )

    def held_removed(node: Branch) -> float:
        return loss_as_leaf(node) - loss_as_leaf(node.left) - loss_as_leaf(node.right)

    links = weakest_links(tree, held_removed)
    unpruned = math.fsum(losses[tree.table.kind == LEAF].tolist())
    after_cuts = list(accumulate((link.held_removed for link in links), initial=unpruned))
    totals = np.array([after_cuts[links_cut(links, alpha)] for alpha in alphas.tolist()])
    means: Array = totals / (held.weights / held.weights.max()).sum()
    return means


def metric_curve(tree: Tree, held: Dataset, metric: Metric, alphas: Array) -> Array:
    """The metric at each alpha, in rising order, and negated if higher is better."""
    reaching, links = send_down(tree, held), weakest_links(tree)
    position_of = by_node(tree, range(tree.n_nodes))
    predicted = tree.table.value[apply(tree, held)]
    scores, done = [], 0
    for alpha in alphas.tolist():
        cut = links_cut(links, alpha)
        for link in links[done:cut]:
            predicted[reaching.rows(position_of(link.top))] = link.top.value
        scores.append(score_outputs(tree.classes, predicted, held, metric))
        done = cut
    return -np.array(scores) if metric.higher_is_better else np.array(scores)
