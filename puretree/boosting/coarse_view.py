"""The table that one tree is grown on: the in-bag gradients, and each column's coarse bins."""

from itertools import compress

import attrs
import numpy as np

from puretree.boosting.bins import Bins
from puretree.boosting.coarsening import LevelSums
from puretree.boosting.state import GradientState
from puretree.data.dataset import Dataset
from puretree.datasets import regression
from puretree.records.nodes import Branch, Node, Split, Subset, Threshold
from puretree.records.schema import from_number
from puretree.records.tree import Tree, fold
from puretree.splitting.splits import column_of, is_unordered
from puretree.splitting.sums import rounded_terms
from puretree.values import Array, read_only


@attrs.frozen(eq=False)
class CoarseView:
    """In ``data`` every column holds the numbers of coarse bins. Out-of-bag rows have no weight."""

    data: Dataset
    bins: Bins
    coarse_bins: tuple[Array, ...]  # of each bin or level of each column

    def to_original_columns(self, tree: Tree) -> Node:
        """A tree that was grown on ``data``, with the same splits in the user's own values."""
        return fold(tree, lambda leaf: leaf, self._translated)

    def _translated(self, branch: Branch, left: Node, right: Node) -> Node:
        cut = branch.split
        if not isinstance(cut, Threshold):  # it asks only whether a value is missing
            return attrs.evolve(branch, left=left, right=right)
        j = column_of(self.data, cut.feature)
        feature = self.bins.features[j]
        goes_left = self.coarse_bins[j] < cut.threshold
        missing_left = cut.missing_left

        # An unseen level goes right, and should follow the heavier child. So that goes there.
        if is_unordered(feature) and left.weight > right.weight:
            left, right = right, left
            goes_left = ~goes_left
            missing_left = not missing_left

        split: Split
        if feature.kind == "category":
            split = Subset(feature.name, compress(feature.levels, goes_left), missing_left)
        else:
            edge = float(self.bins.edges[j][goes_left.sum() - 1])
            split = Threshold(feature.name, from_number(edge, feature.kind), missing_left)
        return attrs.evolve(branch, split=split, left=left, right=right)


def coarsen(state: GradientState, in_bag: Array) -> CoarseView:
    """The round's view of the in-bag rows, with about ``max_cuts`` ordered bins a column."""
    bins = state.problem.bins
    coarsening = state.problem.coarsening
    coarse_bins = []
    columns = {}
    for j, feature in enumerate(bins.features):
        codes = bins.column(j, state.rows.byte_codes, state.rows.wide_codes)
        if is_unordered(feature):
            in_bag_sums = _level_sums(state, j, codes, in_bag)
            out_of_bag_sums = _level_sums(state, j, codes, ~in_bag)
            own = coarsening.of_levels(j, in_bag_sums, out_of_bag_sums, state.seed)
        else:
            own = coarsening.of_bins(j, state.seed)
        coarse_bins.append(read_only(own))
        columns[feature.name] = np.append(np.nan, own)[codes]  # code 0 is missing

    # The gradients go in afterwards, since they are not checked as a user's targets are.
    data = regression(columns, np.zeros(len(in_bag)), weights=state.data.weights * in_bag)
    return CoarseView(attrs.evolve(data, targets=state.gradients.targets), bins, tuple(coarse_bins))


def _level_sums(state: GradientState, j: int, codes: Array, rows: Array) -> LevelSums:
    """Of one output, which the round's seed chooses."""
    gradients = state.gradients
    terms = rounded_terms(state.rounded_criterion.grid, gradients.targets, gradients.weights)[rows]
    output = state.seed % len(state.model.baseline)

    def by_level(of_each_row: Array) -> Array:
        return np.bincount(codes[rows], of_each_row, state.problem.coarsening.n_bins[j] + 1)[1:]

    return LevelSums(
        rows=by_level(np.ones(len(terms))),
        gradient=by_level(terms[:, 1 + 2 * output]),
        hessian=by_level(terms[:, 2 + 2 * output]),
    )
