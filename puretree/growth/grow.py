"""``grow``: greedy, top-down and recursive, a batch of regions at a time."""

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from puretree import trampoline
from puretree.criteria.choice import CriterionLike, as_criterion, stored_name
from puretree.criteria.criterion import Criterion
from puretree.data.dataset import Dataset, as_dataset
from puretree.growth.assembly import assemble, leaf_of_each_row, name
from puretree.growth.chance import root_key
from puretree.growth.frontier import Frontier, Name, advance
from puretree.growth.job import Job, Regions, select
from puretree.growth.limits import Limits, MaxFeatures, limits
from puretree.growth.step import Nodes, Splits, carries, children, examine
from puretree.growth.sums import Sums, start, statistics_of
from puretree.kernels.choice import kernels_for
from puretree.records.table import NodeTable
from puretree.records.tree import Tree
from puretree.threads import ONE_THREAD, Threads
from puretree.values import Array

Found = list[tuple[Nodes, Splits, list[Name]]]


def grow(
    data: Dataset,
    *,
    criterion: CriterionLike = None,
    max_depth: int | None = None,
    max_nodes: int | None = None,
    max_leaf_nodes: int | None = None,
    min_samples_leaf: float = 1,
    min_samples_split: float = 2,
    min_samples_level: int = 1,
    min_impurity_decrease: float = 0.0,
    max_features: MaxFeatures = None,
    seed: int = 0,
) -> Tree:
    """Grow a tree by splitting each region where ``criterion`` gains most.

    The criterion defaults to Gini or squared error, and the limits mean what they do in
    scikit-learn. With a limit on nodes or leaves, growth is best-first. A region with fewer than
    ``min_samples_level`` rows for each level of a category only cuts those levels in their sorted
    order, which overfits less than a free choice of subset. ``seed`` matters only with
    ``max_features``.

    >>> from puretree import classification
    >>> grow(classification([[1], [2], [3], [4]], ["a", "a", "b", "b"])).root.split
    Threshold(feature='x0', threshold=2.5, missing_left=False)
    """
    data = as_dataset(data)
    criterion = as_criterion(criterion, data.classes is not None)
    bounds = limits(
        int(np.count_nonzero(data.weights)),
        len(data.features),
        max_depth=max_depth,
        max_nodes=max_nodes,
        max_leaf_nodes=max_leaf_nodes,
        min_samples_leaf=min_samples_leaf,
        min_samples_split=min_samples_split,
        min_samples_level=min_samples_level,
        min_impurity_decrease=min_impurity_decrease,
        max_features=max_features,
    )
    return _tree(data, criterion, bounds, seed, ONE_THREAD, keeps_rows=False)[0]


def grower(
    data: Dataset, *, criterion: CriterionLike = None, trees: int = 1, **options: Any
) -> Callable[[Array, int], Tree]:
    """``grow`` on these rows as a function of their weights and a seed, for ``trees`` calls."""
    limits(len(data), len(data.features), **options)
    return lambda weights, seed: grow(
        attrs.evolve(data, weights=weights), criterion=criterion, seed=seed, **options
    )


def grow_with_leaves(
    data: Dataset, *, criterion: Criterion, limits: Limits, seed: int, threads: Threads
) -> tuple[Tree, Array]:
    """``grow`` for boosting: also the leaf of each row of positive weight, which growth knows."""
    tree, batches = _tree(data, criterion, limits, seed, threads, keeps_rows=True)
    return tree, leaf_of_each_row(tree.table, batches, len(data))


def _tree(
    data: Dataset,
    criterion: Criterion,
    limits: Limits,
    seed: int,
    threads: Threads,
    keeps_rows: bool,
) -> tuple[Tree, list[Nodes]]:
    rows, zero = np.flatnonzero(data.weights > 0).astype(np.int32), np.zeros(1, np.int64)
    root = Regions(rows, zero + len(rows), zero, zero, root_key(seed))
    kernels = kernels_for("growing", len(rows) * len(data.features))
    statistics, sums = start(statistics_of(data, criterion, kernels), rows)
    job = Job(data, statistics, limits, sums.weight[0], threads, keeps_rows)
    frontier = None if limits.leaves is None else Frontier(limits.leaves - 1)
    found = trampoline.run(_grow(job, root, frontier, sums))
    taken = np.array([n for _, _, names in found for n in names], np.int64).reshape(-1, 2)
    table = assemble(job, [batch[:2] for batch in found], frontier and name(*taken.T))
    return finished(data, criterion, table), [nodes for nodes, _, _ in found]


def _grow(
    job: Job, regions: Regions, frontier: Frontier | None, sums: Sums | None = None
) -> trampoline.Recursion[Found]:
    """The nodes of these regions and of everything under them."""
    nodes, level, splits = examine(job, regions, sums)
    taken: list[Name] = []
    if frontier is not None:
        taken, frontier, batches = advance(frontier, regions, level, splits)
    else:
        batches = _halves(job, children(level, splits.split)) if len(splits.gain) else []
    del regions, level, sums  # a deep tree must not hold the rows of every level at once
    found: Found = [(nodes, splits, taken)]
    while batches:
        found += yield _grow(job, batches.pop(), frontier)
    return found


def _halves(job: Job, regions: Regions) -> list[Regions]:
    """A batch too large to keep sorted goes on as two, which soon won't be."""
    if not len(job.carried) or carries(job, regions):
        return [regions]
    first = np.arange(len(regions.sizes)) < len(regions.sizes) // 2
    return [select(regions, first), select(regions, ~first)]


def finished(data: Dataset, criterion: Criterion, table: NodeTable) -> Tree:
    """The tree with these nodes, which must have a value that ``predict`` can use."""
    if data.classes is not None and table.value.shape[1] != len(data.classes):
        raise ValueError(
            f"The value of criterion {criterion.name!r} has {table.value.shape[1]} numbers, but "
            f"there are {len(data.classes)} classes. Return one for each class, the highest for "
            "the class to predict, or make the data with pt.regression."
        )
    custom_value = criterion.value is not None
    return Tree(data.features, data.classes, stored_name(criterion), table, custom_value)
