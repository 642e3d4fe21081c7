"""``Problem``: what the parameters come to on one table, worked out once before the first round."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import attrs

from puretree import seeds
from puretree.boosting.baseline import baseline_of
from puretree.boosting.bins import Bins
from puretree.boosting.coarsening import Coarsening, coarsening_for
from puretree.boosting.newton import NewtonRule
from puretree.boosting.parameters import Parameters, loss_for
from puretree.boosting.regularisation import newton_rule_for
from puretree.boosting.rows import BinnedRows, training_rows
from puretree.boosting.schedule import USUAL_RATE
from puretree.boosting.starting import constraints_for, starting_model
from puretree.boosting.statistics import bins_for, statistics_of
from puretree.data.dataset import Dataset
from puretree.losses.loss import Loss, usual_leaf_rows
from puretree.partitioned.dataset import PartitionedDataset
from puretree.records.ensemble import Ensemble
from puretree.records.features import gathered, only_used
from puretree.records.table import NodeTable
from puretree.records.tree import NO_FINGERPRINT, Tree
from puretree.shards import Shards
from puretree.splitting.options import Options
from puretree.splitting.splits import is_unordered
from puretree.splitting.sums import Grid
from puretree.values import assembled, changed


@attrs.frozen(eq=False)
class Problem:
    parameters: Parameters
    loss: Loss
    start: Ensemble  # what the first round adds to
    n_rows: int
    n_targets: int  # which is more than the outputs if the loss reads further columns
    bins: Bins
    coarsening: Coarsening
    tree_options: Options
    newton: NewtonRule  # under the log link each round has its own, as in ``counting_events``
    weight_grid: Grid

    @property
    def first_round(self) -> int:
        """Rounds are numbered on from those of ``start``."""
        return (self.start.first_round or 0) + len(self.start)

    @property
    def learning_rate(self) -> float:
        return float(self.parameters.learning_rate or USUAL_RATE)

    def at_rate(self, learning_rate: float) -> "Problem":
        parameters = attrs.evolve(self.parameters, learning_rate=learning_rate)
        return attrs.evolve(self, parameters=parameters)

    def seed_of_round(self, number: int) -> int:
        return seeds.derive(self.parameters.seed, number)

    def tree_of(self, table: NodeTable) -> Tree:
        """The tree with these nodes. It holds the levels only of the columns that it splits."""
        features = self.bins.features
        if self._categories:
            split_columns = table.feature[table.kind.nonzero()].tolist()
            own = list(features)
            for j in self._categories.difference(split_columns):
                own[j] = own[j].bare
            features = tuple(own)
        return assembled(
            Tree,
            all_features=features,
            classes=None,
            criterion="newton",
            table=table,
            custom_value=True,
            target_names=(),
            monotone=self.tree_options.monotone,
            fingerprint=NO_FINGERPRINT,
        )

    def with_trees(self, model: Ensemble, trees: Sequence[Tree]) -> Ensemble:
        """``start``, or a model that grew from it, with trees from ``tree_of`` at this rate."""
        # The model lacks a category's levels until a tree splits it. A tree that does so holds the
        # very object of the bins' column, so identity is a quick test.
        features = model.all_features
        columns = self.bins.features
        newly_split = set()
        for j in self._categories:
            has_levels = j < len(features) and features[j] is columns[j]
            if not has_levels and any(tree.all_features[j] is columns[j] for tree in trees):
                newly_split.add(columns[j].name)
        if newly_split:
            features = gathered([model], only_used(columns, newly_split))
        members = (*model.members, *trees)
        weights = (*model.weights, *[self.learning_rate] * len(trees))
        return changed(model, all_features=features, members=members, weights=weights)

    @cached_property
    def _categories(self) -> frozenset[int]:
        """The positions of the columns whose levels a model holds only if it splits them."""
        return frozenset(j for j, feature in enumerate(self.bins.features) if is_unordered(feature))

    @cached_property
    def cache(self) -> dict[str, Any]:
        """Work that ``gradient_step`` keeps from one round to the next. It changes no result."""
        return {}


def set_up(
    data: Dataset,
    shards: Shards[Dataset],
    parameters: Parameters,
    start: Ensemble | None,
    keep_data: bool,
) -> tuple[Problem, Shards[BinnedRows]]:
    """The problem of boosting ``data``, and its shards as binned rows. It reads them twice."""
    loss = loss_for(parameters.loss, data, start)
    monotone = constraints_for(parameters, data, loss, start)
    if not loss.pointwise and isinstance(data, PartitionedDataset):
        raise ValueError(
            f"{loss!r} reads other rows, which may lie in other partitions. "
            "Use a loss of each row alone, or fit on one machine."
        )

    statistics = shards.reduce(statistics_of, parameters.max_bins)
    bins = bins_for(data, statistics, parameters.max_bins)
    model = starting_model(data, statistics, bins.features, loss, monotone, start)
    rows = shards.map(
        training_rows,
        bins,
        model,
        keep_data,
        statistics.weight_grid,
        statistics.rows_before,
        parameters.seed,
    )

    baseline = baseline_of(loss, rows, statistics, outputs=len(model.baseline))
    newton = newton_rule_for(loss, parameters, rows, statistics, baseline)
    leaf_rows = usual_leaf_rows(loss, statistics.rows)
    options = parameters.tree_options(leaf_rows, statistics.rows, len(data.features))
    names = {feature.name for feature in data.features}
    own_monotone = {name: direction for name, direction in monotone if name in names}
    problem = Problem(
        parameters=parameters,
        loss=loss,
        start=attrs.evolve(model, baseline=baseline) if start is None else model,
        n_rows=statistics.rows,
        n_targets=statistics.n_targets,
        bins=bins,
        coarsening=coarsening_for(bins, parameters, statistics.rows),
        tree_options=attrs.evolve(options, monotone=own_monotone),
        newton=newton,
        weight_grid=statistics.weight_grid,
    )
    return problem, rows
