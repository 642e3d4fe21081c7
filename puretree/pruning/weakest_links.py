"""The order in which a rising price for leaves removes splits, and the held-out loss on the way."""

import heapq
import math
import sys
from bisect import bisect_right
from collections.abc import Callable
from itertools import accumulate

import attrs
import numpy as np

from puretree import checks
from puretree.criteria.choice import BUILT_IN
from puretree.criteria.criterion import checked
from puretree.data.dataset import Dataset
from puretree.metrics import Metric
from puretree.prediction.predict import apply
from puretree.pruning.validation import TIE, RowLoss, by_node, losses_as_leaves, rows_by_node
from puretree.records.nodes import Branch, Node
from puretree.records.table import LEAF
from puretree.records.tree import Tree, fold
from puretree.scoring import score_outputs
from puretree.values import Array


def loss_removed(tree: Tree, node: Branch) -> float:
    """By how much a split lowers the whole tree's training loss: ``gain * weight / total``."""
    share = node.weight / tree.root.weight if tree.root.weight else node.weight
    has_weightless_child = node.left.weight == 0 or node.right.weight == 0
    if math.isnan(node.gain) or (has_weightless_child and node.left.value != node.right.value):
        # Someone chose this split, so it is worth more than nothing, and stays at alpha = 0.
        return max(_gain_from_children(tree, node) * share, sys.float_info.min)
    return node.gain * share


def _gain_from_children(tree: Tree, node: Branch) -> float:
    """The gain of a split that was written by hand, if its children's numbers determine it."""
    children = (node.left, node.right)
    if tree.criterion not in BUILT_IN or tree.custom_value or not all(c.weight for c in children):
        raise ValueError(
            f"The split {node.split!r:.100} was never measured on data, so its worth is unknown. "
            "Call pt.refit(tree, data) before you prune by alpha."
        )
    left, right = (child.weight * np.append(1.0, child.value) for child in children)
    return float(checked(BUILT_IN[tree.criterion], "gain", left[None], right[None])[0])


@attrs.frozen
class WeakLink:
    """Splits that are pruned in one step: ``top``, and the stronger ones under it."""

    top: Branch
    splits: int
    removed: float  # the training loss that they remove
    held_removed: float  # the same on held-out rows

    @property
    def alpha(self) -> float:
        """The price of a leaf at which they stop paying for themselves."""
        return self.removed / self.splits

    def __add__(self, below: "WeakLink") -> "WeakLink":
        return WeakLink(
            self.top,
            self.splits + below.splits,
            self.removed + below.removed,
            self.held_removed + below.held_removed,
        )

    def __lt__(self, other: "WeakLink") -> bool:
        """The stronger comes first, so that it is on top of a heap."""
        return self.alpha > other.alpha


def weakest_links(
    tree: Tree, held_removed: Callable[[Branch], float] = lambda node: 0.0
) -> list[WeakLink]:
    """Breiman's weakest links, in the order that a rising alpha cuts them.

    Links that are stronger than the split above them can't outlast it, so they join its link.
    """

    def branch(node: Branch, left: list[WeakLink], right: list[WeakLink]) -> list[WeakLink]:
        # Merging the smaller heap into the larger keeps the whole fold near linear in time.
        smaller, heap = sorted((left, right), key=len)
        for link in smaller:
            heapq.heappush(heap, link)
        link = WeakLink(node, 1, loss_removed(tree, node), held_removed(node))
        while heap and heap[0].alpha >= link.alpha:
            link += heapq.heappop(heap)
        heapq.heappush(heap, link)
        return heap

    links: list[WeakLink] = fold(tree, lambda node: [], branch)
    return sorted(links, key=lambda link: link.alpha)


def links_cut(links: list[WeakLink], alpha: float) -> int:
    """How many of the weakest links are gone at ``alpha``."""
    return bisect_right(links, alpha * (1 + TIE), key=lambda link: link.alpha)


def loss_curve(tree: Tree, held: Dataset, loss: RowLoss, alphas: Array) -> Array:
    """The mean loss of a row at each alpha. Each cut adds back what its splits removed."""
    losses = losses_as_leaves(tree, held, loss)
    loss_as_leaf: Callable[[Node], float] = by_node(tree, losses.tolist())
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
    reaching = rows_by_node(tree, held)
    links = weakest_links(tree)
    position_of = by_node(tree, range(tree.n_nodes))
    predicted = tree.table.value[apply(tree, held)]
    scores = []
    done = 0
    for alpha in alphas.tolist():
        cut = links_cut(links, alpha)
        for link in links[done:cut]:
            predicted[reaching.rows(position_of(link.top))] = link.top.value
        scores.append(score_outputs(tree.classes, predicted, held, metric))
        done = cut
    return -np.array(scores) if metric.higher_is_better else np.array(scores)
