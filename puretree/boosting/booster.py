"""A *booster* adds trees on some training rows, and may keep the scores of validation rows too."""

from itertools import pairwise
from typing import Protocol

import attrs
import numpy as np

from puretree._engine.loading import is_compiled, needs_engine
from puretree.boosting.problem import Problem
from puretree.boosting.round import draw_rows, find_splits, fit_values
from puretree.boosting.rows import BinnedRows
from puretree.boosting.state import GradientState, state_of
from puretree.boosting.validation import RowsLoss, Validation
from puretree.data.dataset import Dataset
from puretree.partitioned.dataset import PartitionedDataset
from puretree.records.tree import Tree
from puretree.shards import LocalShards, Shards, only_shard
from puretree.threads import Threads
from puretree.values import changed

_CELLS_WORTH_A_THREAD = 2**17


class Booster(Protocol):
    def step(self, number: int) -> None:
        """Grow the tree of the round with this number, and add it to the scores."""

    def training_loss(self, loss_of: RowsLoss) -> float:
        """The loss of the training rows under the trees so far."""

    def validation_loss(self) -> float:
        """The loss of the validation rows under the trees so far."""

    def take_trees(self, count: int) -> list[Tree]:
        """The first ``count`` of the trees grown since the last call. Later ones are dropped."""


class DefinitionBooster:
    """The functions of ``round.py``, for a job too small to load the engine, or with no engine."""

    def __init__(
        self, problem: Problem, training: Shards[BinnedRows], validation: Validation | None
    ) -> None:
        self._trees: list[Tree] = []
        self._training = _first_state(problem, training)
        self._validation = None
        if validation is not None:
            self._validation = _first_state(problem, validation.rows)
            self._loss_of = validation.loss

    def step(self, number: int) -> None:
        state = changed(self._training, round=number)
        in_bag = draw_rows(state)
        splits = find_splits(state, in_bag)
        tree = fit_values(state, splits)
        self._trees.append(tree)
        self._training = state.with_tree(tree)
        if self._validation is not None:
            self._validation = self._validation.with_tree(tree)

    def training_loss(self, loss_of: RowsLoss) -> float:
        return loss_of(self._training.rows, self._training.scores)

    def validation_loss(self) -> float:
        assert self._validation is not None
        return self._loss_of(self._validation.rows, self._validation.scores)

    def take_trees(self, count: int) -> list[Tree]:
        trees = self._trees[:count]
        self._trees = []
        return trees


def _first_state(problem: Problem, shards: Shards[BinnedRows]) -> GradientState:
    rows = only_shard(shards)
    assert rows is not None
    return state_of(problem, rows, problem.start, problem.first_round, rows.start_sums)


def uses_engine(data: Dataset, trees: int, validation: Dataset | None = None) -> bool:
    """Whether the engine will grow about this many trees, which changes only how long it takes."""
    if isinstance(data, PartitionedDataset) or isinstance(validation, PartitionedDataset):
        needs_engine("boosting", "Boosting on partitions", "Install numba.")
        return True
    # Roughly how long the definition takes: a cost for each node, and one for each cell.
    nodes = min(len(data), 40)
    columns = len(data.features)
    seconds = trees * (nodes * (2e-3 + 1e-4 * columns) + 1e-6 * len(data) * columns)
    return is_compiled("boosting", seconds)


def new_booster(
    problem: Problem,
    training: Shards[BinnedRows],
    validation: Validation | None,
    threads: Threads,
    in_engine: bool,
) -> Booster:
    if not in_engine:
        return DefinitionBooster(problem, training, validation)
    from puretree.boosting.engine_booster import EngineBooster  # which imports numba

    return EngineBooster(problem, _shared_by(threads, training, problem), validation)


def _shared_by(threads: Threads, rows: Shards[BinnedRows], problem: Problem) -> Shards[BinnedRows]:
    """A large table on this machine, cut into a shard for each thread."""
    whole = only_shard(rows)
    if whole is None or not problem.loss.pointwise:
        return rows
    cells = len(whole) * len(problem.bins.features)
    count = min(threads.count, cells // _CELLS_WORTH_A_THREAD)
    if count < 2:
        return rows
    without_data = attrs.evolve(whole, data=None)
    ends = np.arange(count + 1) * len(whole) // count
    return LocalShards([without_data.at(slice(*span)) for span in pairwise(ends)], threads)
