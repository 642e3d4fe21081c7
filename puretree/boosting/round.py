"""One round of gradient boosting, as a pure step made of parts. This defines the engine's trees."""

from collections.abc import Callable
from itertools import compress
from typing import Any

import attrs
import numpy as np

from puretree import checks, reference, trampoline
from puretree._engine.loading import is_compiled
from puretree.boosting.bins import Levels
from puretree.boosting.derivatives import step_to_the_total, totals
from puretree.boosting.parts import Local
from puretree.boosting.rows import Some
from puretree.boosting.setting import seconds_in_numpy
from puretree.boosting.shrinking import shrunk
from puretree.boosting.state import GradientState
from puretree.data.dataset import regression, rows_at
from puretree.losses.rates import keeps_the_total
from puretree.records.edit import tabulate
from puretree.records.nodes import Branch, Leaf, Node, Subset, Threshold, as_node
from puretree.records.schema import from_number
from puretree.records.tree import Tree, fold
from puretree.splitting.splits import goes_left, is_unordered
from puretree.splitting.steps import leaf
from puretree.splitting.sums import rounded_terms
from puretree.values import Array, read_only


def draw_rows(state: GradientState) -> Array:
    """Whether the round draws each row of ``state.data``. The others are *spare*."""
    return read_only(state._rows.drawn(state._setting.recipe.subsample, state.seed))


def fit_tree(state: GradientState, drawn: Array) -> Tree:
    """The round's tree: splits from the drawn rows, and values from them all."""
    drawn = np.ascontiguousarray(drawn)
    if drawn.dtype != bool or drawn.shape != (len(state._rows),):
        raise ValueError(
            f"The draw is {drawn.dtype} of shape {drawn.shape}. "
            f"Give a boolean for each of the {len(state._rows)} rows of state.data."
        )
    if not is_compiled("boosting", seconds_in_numpy(state.data, trees=1)):
        return fit_values(state, find_splits(state, drawn))
    from puretree.boosting.shards import EngineRun  # which imports numba

    run = EngineRun(state._setting, Some(Local([state._rows])))
    run.step(state.round, drawn)
    return run.trees(1)[0]


def gradient_step(
    state: GradientState,
    *,
    draw: Callable[[GradientState], Array] = draw_rows,
    learner: Callable[[GradientState, Array], Tree] = fit_tree,
) -> GradientState:
    """One more round: draw some rows, fit a tree of steps down the loss, and add it."""
    checks.instance("state", state, GradientState, "Start from pt.GradientState(data).")
    return state.with_tree(learner(state, draw(state)))


def find_splits(state: GradientState, drawn: Array) -> Node:
    """The splits that ``reference.grow`` finds in the round's coarse view of the drawn rows."""
    if not drawn.any():
        return Leaf(0.0)
    bins, growth = state._setting.encoder.bins, state._setting.growth
    columns = [state._rows.codes(place) for place in bins.places]
    ranges = [_ranges(state, j, codes, drawn) for j, codes in enumerate(columns)]
    names = [feature.name for feature in bins.features]
    cells = {name: np.append(np.nan, ranges[j])[columns[j]] for j, name in enumerate(names)}
    view = regression(cells, np.zeros(len(drawn)), weights=state.data.weights * drawn)
    view = attrs.evolve(view, targets=state.gradients.targets)
    options = attrs.asdict(growth, recurse=False)
    tree = reference.grow(view, criterion=state._scoring, seed=state.seed, **options)

    def on_the_table(node: Branch, left: Node, right: Node) -> Node:
        """The branch with its cut of the ranges as a split of the user's own column."""
        split, j = node.split, names.index(node.split.feature)
        if not isinstance(split, Threshold):
            return attrs.evolve(node, left=left, right=right)
        feature, missing_left = bins.features[j], split.missing_left
        is_left = ranges[j] < split.threshold
        if is_unordered(feature) and left.weight > right.weight:  # an unseen level goes right
            left, right, is_left, missing_left = right, left, ~is_left, not missing_left
        if feature.kind == "category":
            split = Subset(feature.name, compress(feature.levels, is_left), missing_left)
        else:
            edge = float(bins.edges[j][is_left.sum() - 1])
            split = Threshold(feature.name, from_number(edge, feature.kind), missing_left)
        return attrs.evolve(node, split=split, left=left, right=right)

    return fold(tree, lambda node: node, on_the_table)


def _ranges(state: GradientState, j: int, codes: Array, drawn: Array) -> Array:
    """This round's range for each bin or level of a column. A random output orders levels."""
    coarsening, gradients = state._setting.coarsening, state.gradients
    if not coarsening.is_unordered[j]:
        return coarsening.of_bins(j, state.seed)
    terms = rounded_terms(state._scoring.grid, gradients.targets, gradients.weights)
    k = state.seed % len(state.model.baseline)
    of_each_row = np.ones(len(terms)), terms[:, 1 + 2 * k], terms[:, 2 + 2 * k]

    def levels(rows: Array) -> Levels:
        size = coarsening.values[j] + 1
        return Levels(*(np.bincount(codes[rows], each[rows], size)[1:] for each in of_each_row))

    return coarsening.of_levels(j, levels(drawn), levels(~drawn), state.seed)


def fit_values(state: GradientState, splits: Tree | Node) -> Tree:
    """A tree with these splits, whose values are steps for all the rows, shrunk and constrained.

    A node's step is Newton's. Under a line search a leaf takes the best constant for its
    residuals, and a branch the mean of its children.
    """
    setting, gradients = state._setting, state.gradients

    def stepped(node: Node, rows: Array) -> trampoline.Recursion[Node]:
        own = leaf(rows_at(gradients, rows), state._scoring)
        if isinstance(node, Leaf):
            return attrs.evolve(own, value=searched(rows)) if setting.loss.line_search else own
        is_left = goes_left(node.split, gradients)[rows]
        if is_left.all() or not is_left.any():
            only: Node = yield stepped(node.left if is_left.all() else node.right, rows)
            return only
        left = yield stepped(node.left, rows[is_left])
        right = yield stepped(node.right, rows[~is_left])
        value = _mean(left, right) if setting.loss.line_search else own.value
        return Branch(node.split, left, right, value, own.rows, own.weight, node.gain)

    def searched(rows: Array) -> Array:
        is_inside = np.isin(np.arange(len(gradients)), rows)
        return state._residuals.by_leaf(among=is_inside).best_steps(setting.loss).squeeze()

    root = splits.root if isinstance(splits, Tree) else as_node(splits)
    root = trampoline.run(stepped(root, np.arange(len(gradients))))
    if keeps_the_total(setting.loss):
        wanted = step_to_the_total(totals(state._rows.y, state.scores, state._rows.weights))
        root = _moved(root, wanted.squeeze() - root.value)
    root = shrunk(root, setting.steps.pull, dict(setting.growth.monotone))
    outputs = len(state.model.baseline)
    return setting.tree(tabulate(root, setting.encoder.bins.features, outputs, proportions=False))


def _moved(root: Node, shift: Array) -> Node:
    def moved(node: Node, **children: Any) -> Node:
        return attrs.evolve(node, value=node.value + shift, **children)

    return fold(root, moved, lambda node, left, right: moved(node, left=left, right=right))


def _mean(left: Node, right: Node) -> Array:
    weighted = np.multiply(left.value, left.weight) + np.multiply(right.value, right.weight)
    mean: Array = weighted / (left.weight + right.weight)
    return mean
