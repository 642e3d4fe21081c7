"""``grow``: the tree of ``reference.py``, from the engine wherever that is worth loading."""

from functools import cached_property
from threading import Lock
from typing import TYPE_CHECKING, Any, Unpack

import attrs
import numpy as np

from puretree import checks, reference
from puretree._engine.loading import is_compiled
from puretree.criteria.choice import CriterionLike, as_criterion, stored_name
from puretree.criteria.criterion import Criterion
from puretree.data.dataset import Dataset, as_dataset, with_weights
from puretree.data.matrix import to_matrix
from puretree.prediction.routes import leaves_reached
from puretree.records.tree import Tree
from puretree.splitting.limits import Limits, limits
from puretree.splitting.monotone import directions_of
from puretree.splitting.options import GrowthOptions, options_of, takes_options
from puretree.threads import ONE_THREAD, Threads
from puretree.values import Array, unchecked

if TYPE_CHECKING:
    from puretree._engine.exact.grower import Engine
    from puretree._engine.exact.plan import Plan


@takes_options()
def grow(
    data: Dataset,
    *,
    criterion: CriterionLike = None,
    seed: int = 0,
    **options: Unpack[GrowthOptions],
) -> Tree:
    """Grow a tree by splitting each region where ``criterion`` gains most.

    The criterion defaults to Gini or squared error, and the limits mean what they do in
    scikit-learn. With a limit on nodes or leaves, growth is best-first. The gain of a column with
    more than 12 levels is discounted for what noise could give, except in a region that has
    ``min_samples_level`` rows for each level. ``monotone`` maps columns to 1 or -1, for a
    prediction that never falls, or never rises, as they do. ``seed`` matters only with
    ``max_features``.

    >>> from puretree import classification
    >>> grow(classification([[1], [2], [3], [4]], ["a", "a", "b", "b"])).root.split
    Threshold(feature='x0', threshold=2.5, missing_left=False)
    """
    one = Grower(data, criterion=criterion, **options)
    return one(data.weights, checks.whole("seed", seed, 0))


class Grower:
    """``grow`` on fixed rows, as a function of their weights and a seed. Threads may share it.

    It checks, traces and allocates once for about ``trees`` calls. A row that has no weight in
    ``data`` must be given none.
    """

    def __init__(
        self, data: Dataset, *, criterion: CriterionLike = None, trees: int = 1, **options: Any
    ) -> None:
        self._data, self._options = as_dataset(data), options
        options_of(grow, options)
        self._criterion = as_criterion(criterion, data.classes is not None)
        self._limits = limits(int(np.count_nonzero(data.weights)), len(data.features), **options)
        self._directions = directions_of(options.get("monotone"), data, self._criterion)
        self._name = stored_name(self._criterion)
        sizes = options.get("min_samples_leaf"), options.get("min_samples_split")
        self._has_fractions = any(isinstance(size, float) for size in sizes)
        self._seconds = _seconds_in_numpy(data, self._limits)
        self._trees, self._deciding = trees, Lock()
        self._plan: Plan | None = None
        self._idle: list[Engine] = []

    def __call__(self, weights: Array, seed: int) -> Tree:
        if not self._uses_engine():
            return self._by_definition(with_weights(self._data, weights), seed)
        engine = self._engine()
        tree = self._by_engine(engine, weights, seed)
        self._idle.append(engine)  # not after an error, which leaves it in no state to go on
        return tree

    def _uses_engine(self) -> bool:
        """The first call decides for all the trees to come, and other threads wait for it."""
        with self._deciding:
            trees, self._trees = self._trees, 1
            return self._plan is not None or is_compiled("growing", trees * self._seconds)

    def _by_definition(self, data: Dataset, seed: int) -> Tree:
        return reference.grow(data, criterion=self._criterion, seed=seed, **self._options)

    def _engine(self, threads: Threads = ONE_THREAD, finds_leaves: bool = False) -> "Engine":
        try:
            return self._idle.pop()
        except IndexError:
            from puretree._engine.exact.grower import Engine  # these import numba
            from puretree._engine.exact.plan import plan_for

            if self._plan is None:
                self._plan = plan_for(self._data, self._criterion, self._limits, self._directions)
            return Engine(self._plan, self._limits, threads, finds_leaves)

    def _by_engine(
        self,
        engine: "Engine",
        weights: Array,
        seed: int,
        statistics: tuple[Array, Array] | None = None,
    ) -> Tree:
        data, limit = self._data, self._limits
        if self._has_fractions:
            limit = limits(int(np.count_nonzero(weights)), len(data.features), **self._options)
        table = engine.grow(weights, limit, seed, statistics)
        custom_value = self._criterion.value is not None
        fields = data.features, data.classes, self._name, table, custom_value, data.target_names
        return unchecked(Tree, fields)


class StepGrower(Grower):
    """Regression trees on fixed rows whose targets change for each tree, as in boosting."""

    def __init__(
        self, data: Dataset, criterion: Criterion, trees: int, threads: Threads, **options: Any
    ) -> None:
        super().__init__(
            _with_targets(data, np.ones((len(data), 2))),
            criterion=criterion,
            trees=trees,
            **options,
        )
        self._threads = threads

    def step(
        self, gradient: Array, hessian: Array, weights: Array, seed: int
    ) -> tuple[Tree, Array]:
        """The tree, and each row's leaf in it until the next call. The targets must be finite."""
        if not self._uses_engine():
            data = _with_targets(self._data, np.column_stack([gradient, hessian]))
            tree = self._by_definition(with_weights(data, weights), seed)
            return tree, leaves_reached(tree, self._matrix)
        engine = self._engine(self._threads, finds_leaves=True)
        tree = self._by_engine(engine, weights, seed, (gradient, hessian))
        self._idle.append(engine)
        leaves = engine.leaves()
        return tree, leaves_reached(tree, self._matrix) if leaves is None else leaves

    @cached_property
    def _matrix(self) -> Array:
        return to_matrix(self._data, self._data.features)


def _with_targets(data: Dataset, targets: Array) -> Dataset:
    return attrs.evolve(data, classes=None, targets=targets, target_names=())


def _seconds_in_numpy(data: Dataset, limit: Limits) -> float:
    """Roughly how long ``reference.grow`` takes: a cost for each node, and one for each cell."""
    rows, columns = len(data), limit.features or len(data.features)
    natural = rows // (limit.split_rows - 1) // (1 if data.classes is None else 16)
    splits = min(natural, limit.leaves or rows, 2 ** min(limit.depth, 31)) + 1
    cells = rows * columns * splits.bit_length() * len(data.classes or "1")
    return splits * (1e-3 + 1.5e-4 * columns) + 1e-7 * cells
