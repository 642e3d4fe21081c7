"""The rounds of ``round.py`` in the histogram engine, on rows that may be in many shards.

The booster asks every shard the same question and adds up the answers, which are exact. So the
trees don't depend on how the rows are divided among threads or machines.
"""

import operator
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from puretree import reference
from puretree._engine.buffers import Shared
from puretree._engine.histogram.builder import BuilderSpec, HistogramBuilder
from puretree._engine.histogram.grower import HistogramGrower
from puretree._engine.histogram.inputs import ColumnSpec, TreeSpec
from puretree._engine.histogram.state import PartialTree
from puretree._engine.sketching.sketcher import Sketcher, quantile_of_ordered
from puretree.boosting import coarsening, newton
from puretree.boosting.derivatives import derivatives, observed_and_predicted, step_to_the_total
from puretree.boosting.line_search import MOST_RESIDUALS, LeafResiduals
from puretree.boosting.problem import Problem
from puretree.boosting.regularisation import counting_events, dispersion_sums
from puretree.boosting.rows import BinnedRows
from puretree.boosting.validation import RowsLoss, Validation
from puretree.losses.loss import checked
from puretree.losses.rates import keeps_the_total
from puretree.records.tree import Tree
from puretree.shards import LocalShards, Shards
from puretree.values import Array

# Scores whose derivatives are found together. They stay in the cache, and each array stays under
# the 128 kB from which a Dask worker maps fresh memory for it.
_BLOCK_SCORES = 16_000
_LEAST_BLOCK_ROWS = 256


class DerivativeSummary(NamedTuple):
    largest: Array  # the size of the largest of each output, from which they are all rounded
    dispersion_sums: Array  # under the log link


def _combined(a: DerivativeSummary, b: DerivativeSummary) -> DerivativeSummary:
    return DerivativeSummary(
        np.maximum(a.largest, b.largest), a.dispersion_sums + b.dispersion_sums
    )


class EngineBooster:
    """A ``Booster`` in the engine."""

    def __init__(
        self, problem: Problem, training: Shards[BinnedRows], validation: Validation | None = None
    ) -> None:
        self._problem = problem
        is_local = isinstance(training, LocalShards)
        is_one_shard = isinstance(training, LocalShards) and len(training.shards) == 1
        self._grower = grower = HistogramGrower(
            _column_specs(problem),
            _tree_spec(problem),
            problem.n_rows,
            opens_many=not is_one_shard,
            looks_ahead=not is_local,
        )
        spec = BuilderSpec(
            layout=grower.layout,
            max_nodes=grower.max_nodes,
            max_open=grower.max_open,
            learning_rate=problem.learning_rate,
            grid=problem.weight_grid,
        )
        self._training = training.map_to_mutable(TrainingShard, problem, spec, is_local)
        self._only_shard: TrainingShard | None = None
        if is_one_shard:
            self._only_shard = self._training.reduce(lambda shard: shard)
        self._validation = None
        if validation is not None:
            self._validation = validation.rows.map_to_mutable(ValidationShard, problem, spec)
            self._loss_of = validation.loss

    def step(self, number: int, in_bag: Array | None = None) -> None:
        """With one shard, ``in_bag`` may replace the round's own draw."""
        problem = self._problem
        shards = self._training
        tree = self._grower.tree
        seed = problem.seed_of_round(number)

        median_errors = None
        if problem.loss.line_search:
            median_errors = shards.reduce(TrainingShard.sketch_residuals).median_errors()
        found = shards.reduce(
            TrainingShard.find_derivatives, seed, in_bag, median_errors, combine=_combined
        )
        if problem.loss.link == "log":
            rule = counting_events(
                problem.newton, problem.parameters, found.dispersion_sums, problem.weight_grid
            )
            self._grower.set_penalties(rule.l2, rule.min_hessian, rule.prior_weight)
        self._grower.start_tree(seed, found.largest)

        if self._only_shard is not None:
            out_of_bag_sums = self._only_shard.grow_alone(self._grower.search_address, tree)
        else:
            self._grower.advance(self._total(TrainingShard.sum_root))
            while self._grower.has_open_nodes:
                self._grower.advance(self._total(TrainingShard.build_histograms))
            out_of_bag_sums = self._total(TrainingShard.sum_out_of_bag)

        leaf_values = None
        if problem.loss.line_search:
            residuals = shards.reduce(TrainingShard.sketch_residuals_by_leaf, tree)
            leaf_values = residuals.best_steps(problem.loss, quantile_of_ordered)
        root_value = None
        if keeps_the_total(problem.loss):
            root_value = step_to_the_total(shards.reduce(TrainingShard.totals))
        self._grower.finish_tree(out_of_bag_sums, leaf_values, root_value)

        shards.commit(TrainingShard.add_tree, tree)
        if self._validation is not None:
            self._validation.commit(ValidationShard.add_tree, tree)

    def _total(self, sums_of: Callable[..., Array]) -> Array:
        """The shards' sums for the tree so far. They are scratch, so they are added in place."""
        return self._training.reduce(sums_of, self._grower.tree, combine=operator.iadd)

    def training_loss(self, loss_of: RowsLoss) -> float:
        return self._training.reduce(TrainingShard.loss, loss_of)

    def validation_loss(self) -> float:
        assert self._validation is not None
        return self._validation.reduce(ValidationShard.loss, self._loss_of)

    def take_trees(self, count: int) -> list[Tree]:
        return [self._problem.tree_of(table) for table in self._grower.take_tables(count)]

    @property
    def tree_sums(self) -> Array:
        """The scores of the only shard less the baseline, as a view that may be written to."""
        assert self._only_shard is not None
        return self._only_shard.tree_sums.T


class _ScoredShard(HistogramBuilder):
    """Some rows and their running scores, which are all that lasts from one round to the next."""

    def __init__(
        self,
        rows: BinnedRows,
        problem: Problem,
        spec: BuilderSpec,
        weights: Array | None,
        copy_codes: bool,
    ) -> None:
        self.rows = rows
        self.problem = problem
        self.tree_sums = np.array(rows.start_sums.T, order="C")
        self._baseline = np.array(problem.start.baseline)
        super().__init__(
            spec, rows.byte_codes, rows.wide_codes, self.tree_sums, weights, copy_codes
        )

    def scores(self, rows: slice = slice(None)) -> Array:
        scores: Array = self.tree_sums[:, rows].T + self._baseline
        return scores

    def loss(self, loss_of: RowsLoss) -> float:
        return loss_of(self.rows, self.scores()) if len(self.rows) else 0.0


class ValidationShard(_ScoredShard):
    def __init__(self, rows: BinnedRows, problem: Problem, spec: BuilderSpec) -> None:
        super().__init__(rows, problem, spec, weights=None, copy_codes=False)


class TrainingShard(_ScoredShard):
    def __init__(
        self, rows: BinnedRows, problem: Problem, spec: BuilderSpec, copy_codes: bool
    ) -> None:
        super().__init__(rows, problem, spec, rows.weights, copy_codes)
        self._block_rows = max(len(rows), 1)
        if problem.loss.pointwise:
            self._block_rows = max(_BLOCK_SCORES // len(self._baseline), _LEAST_BLOCK_ROWS)
        if problem.loss.line_search:
            self._sketchers = [Sketcher(rows.weights, MOST_RESIDUALS) for _ in self._baseline]

    def find_derivatives(
        self, seed: int, in_bag: Array | None, median_errors: Array | None
    ) -> DerivativeSummary:
        """Draw the bag and store each row's derivatives."""
        loss = self.problem.loss
        subsample = self.problem.parameters.subsample
        if in_bag is None and subsample < 1:
            in_bag = self.rows.in_bag(subsample, seed)
        self.set_in_bag(in_bag)

        largest = self.new_largest()
        sums = np.zeros(1)
        for start in range(0, len(self.rows), self._block_rows):
            block = slice(start, start + self._block_rows)
            y = self.rows.y[block]
            gradient, hessian = derivatives(loss, y, self.scores(block), median_errors)
            are_valid = self.store_derivatives(start, gradient, hessian, largest)
            if not are_valid:  # one of these raises the error
                checked(loss, "gradient", gradient)
                checked(loss, "hessian", hessian)
            if loss.link == "log":
                weights = self.rows.weights[block]
                sums = sums + dispersion_sums(gradient, hessian, weights, self.problem.weight_grid)
        return DerivativeSummary(largest, sums)

    def sketch_residuals(self) -> LeafResiduals:
        residuals = (self.rows.y - self.scores()).T
        return LeafResiduals(list(map(Sketcher.of_all_rows, self._sketchers, residuals)))

    def sketch_residuals_by_leaf(self, tree: Shared[PartialTree]) -> LeafResiduals:
        leaf_of_row = self.leaf_of_each_row(tree)
        n_leaves = tree.struct.n_splits + 1
        return LeafResiduals([each.by_leaf(leaf_of_row, n_leaves) for each in self._sketchers])

    def totals(self) -> Array:
        return observed_and_predicted(self.rows.y, self.scores(), self.rows.weights)


def _column_specs(problem: Problem) -> list[ColumnSpec]:
    bins = problem.bins
    coarse = problem.coarsening
    directions = dict(problem.tree_options.monotone)
    return [
        ColumnSpec(
            is_wide=bins.is_wide[j],
            position=bins.positions[j],
            n_codes=bins.n_codes[j],
            edges=bins.edges[j],
            is_category=feature.kind == "category",
            is_unordered=coarse.is_unordered[j],
            n_coarse_bins=coarse.n_coarse_bins[j],
            stride=coarse.strides[j],
            hash=coarse.hashes[j],
            is_ordered_out_of_bag=coarse.is_ordered_out_of_bag[j],
            may_shuffle=coarse.may_shuffle[j],
            min_level_rows=coarse.min_level_rows[j],
            direction=directions.get(feature.name, 0),
        )
        for j, feature in enumerate(bins.features)
    ]


def _tree_spec(problem: Problem) -> TreeSpec:
    options = problem.tree_options
    return TreeSpec(
        max_depth=options.depth(),
        max_leaves=options.leaves(),
        min_leaf_rows=options.leaf_rows(problem.n_rows),
        min_split_rows=options.split_rows(problem.n_rows),
        min_decrease=options.min_impurity_decrease,
        columns_per_split=options.columns(len(problem.bins.features)),
        l2=problem.newton.l2,
        min_hessian=problem.newton.min_hessian,
        max_step=problem.newton.max_step,
        output_weights=problem.newton.output_weights,
        prior_weight=problem.newton.prior_weight,
        gain_noise=newton.GAIN_NOISE,
        gain_mask=newton.GAIN_MASK,
        tie_tolerance=reference.CLOSE,
        level_prior_rows=coarsening.LEVEL_PRIOR_ROWS,
        standard_errors_to_confirm=coarsening.STANDARD_ERRORS_TO_CONFIRM,
    )
