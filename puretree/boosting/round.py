"""One round of gradient boosting: draw a bag, find splits in it, and give the nodes their values.

This is the *definition*: plain NumPy, which small jobs run. It reads only the public fields of a
state, so a user's own version of any of these functions can do all that they do.

Larger jobs run ``EngineBooster.step``, which gives the same trees, so a change here needs its twin
there. Both draw the bag with ``BinnedRows.in_bag``. The twin of ``find_splits`` is the histogram
grower, and that of ``fit_values`` is the kernel ``set_values``. ``PURETREE_KERNELS=numpy`` makes
every job run the definition.
"""

from puretree import reference
from puretree.boosting.coarse_view import coarsen
from puretree.boosting.derivatives import observed_and_predicted, step_to_the_total
from puretree.boosting.node_values import line_search, newton_values, with_root_value
from puretree.boosting.shrinking import shrunk
from puretree.boosting.state import GradientState
from puretree.losses.rates import keeps_the_total
from puretree.records.edit import tabulate
from puretree.records.nodes import Leaf, Node, as_node
from puretree.records.tree import Tree
from puretree.values import Array, read_only


def draw_rows(state: GradientState) -> Array:
    """Whether each row of ``state.data`` is in the round's bag, with the chance ``subsample``."""
    return read_only(state.rows.in_bag(state.problem.parameters.subsample, state.seed))


def find_splits(state: GradientState, in_bag: Array) -> Node:
    """Splits come from the in-bag rows, on this round's coarser bins."""
    if not in_bag.any():
        return Leaf(0.0)
    view = coarsen(state, in_bag)
    tree = reference.grow(
        view.data, criterion=state.rounded_criterion, seed=state.seed, **state.limits
    )
    return view.to_original_columns(tree)


def fit_values(state: GradientState, splits: Tree | Node) -> Tree:
    """A tree with these splits, whose values are steps for all the rows, shrunk and constrained."""
    problem = state.problem
    root = splits.root if isinstance(splits, Tree) else as_node(splits)
    root = newton_values(root, state.gradients, state.rounded_criterion)  # -G / (H + l2)
    if state.loss.line_search:  # the absolute, quantile and Huber losses
        root = line_search(root, state.data, state.residuals, state.loss)
    if keeps_the_total(state.loss):  # Tweedie's
        totals = observed_and_predicted(state.rows.y, state.scores, state.rows.weights)
        root = with_root_value(root, step_to_the_total(totals))
    root = shrunk(root, state.newton.prior_weight, dict(problem.tree_options.monotone))

    outputs = len(state.model.baseline)
    return problem.tree_of(tabulate(root, problem.bins.features, outputs, proportions=False))
