"""The textbook recursion, one node a call: the definition that ``puretree.grow`` is tested against.

It shares the exact sums with the fast grower, and none of the search.
"""

import heapq
from collections.abc import Iterator
from typing import Any, NamedTuple

import attrs
import numpy as np

from puretree import trampoline
from puretree.criteria.choice import CriterionLike, as_criterion
from puretree.criteria.criterion import checked
from puretree.data.dataset import Dataset, as_dataset
from puretree.growth import chance as rules
from puretree.growth.grow import finished
from puretree.growth.job import Job
from puretree.growth.limits import limits
from puretree.growth.subsets import claimed_order
from puretree.growth.sums import Sums, region_totals, start, statistics_of, summarise, tolerance
from puretree.kernels.plain import growing
from puretree.records.edit import tabulate
from puretree.records.nodes import Branch, IsMissing, Leaf, Node, Split, Subset, Threshold
from puretree.records.schema import from_number, is_timed, threshold_between
from puretree.records.tree import Tree
from puretree.values import Array


class _Candidate(NamedTuple):
    column: int
    codes: Array  # the codes present in the region, 0 for missing
    goes_left: Array  # for each of them
    left: Array  # the sums of each side
    right: Array


def grow(data: Dataset, *, criterion: CriterionLike = None, seed: int = 0, **options: Any) -> Tree:
    """The tree that ``puretree.grow`` returns for the same arguments, found slowly."""
    data = as_dataset(data)
    criterion = as_criterion(criterion, data.classes is not None)
    rows = np.flatnonzero(data.weights)
    statistics, sums = start(statistics_of(data, criterion, growing), rows)
    job = Job(data, statistics, limits(len(rows), len(data.features), **options), sums.weight[0])
    root = trampoline.run(_node(job, rows, sums, 0, rules.root_key(seed)))
    if job.limits.leaves is not None:
        root = trampoline.run(_keep(root, _best_first(root, job.limits.leaves)))
    _, table = tabulate(root, data.features, sums.value.shape[1])
    return finished(data, criterion, table)


def _node(job: Job, rows: Array, sums: Sums, depth: int, key: Array) -> trampoline.Recursion[Node]:
    leaf = Leaf(sums.value[0], len(rows), sums.weight[0])
    if sums.pure[0] or len(rows) < job.limits.split_rows or depth >= job.limits.depth:
        return leaf
    columns = np.arange(len(job.data.features))
    if job.limits.features is not None:
        columns = rules.shuffled_columns(key, len(columns))[0]
    size = job.limits.features or len(columns)
    samples = (columns[first : first + size] for first in range(0, len(columns), size))
    best = next(filter(None, (_best(job, rows, sums, sample) for sample in samples)), None)
    if best is None:
        return leaf
    gain = _gains(job, [best])[0]
    slack = tolerance(gain, sums.unit[0])
    gain = gain if gain > slack else 0.0
    if (gain + slack) * (leaf.weight / job.weight) < job.limits.decrease:
        return leaf
    goes_left = np.isin(job.columns.codes[best.column, rows], best.codes[best.goes_left])
    children = []
    for part, total, right in (
        (rows[goes_left], best.left, False),
        (rows[~goes_left], best.right, True),
    ):
        child = summarise(job.statistics, part, np.array([len(part)]), total[None])
        children.append((yield _node(job, part, child, depth + 1, rules.child_keys(key, right))))
    return Branch(
        _split(job, best), children[0], children[1], leaf.value, leaf.rows, leaf.weight, gain
    )


def _best(job: Job, rows: Array, sums: Sums, columns: Array) -> _Candidate | None:
    """The most even of the splits tied for the best gain, unless that gain is negative."""
    candidates = [
        candidate
        for column in columns
        for candidate in _candidates(job, rows, sums, column)
        if min(candidate.left[0], candidate.right[0]) >= job.limits.leaf_rows
    ]
    if not candidates:
        return None
    gains = _gains(job, candidates)
    best = gains.max()
    if best == -np.inf or best < -(slack := tolerance(best, sums.unit[0])):
        return None
    tied = (c for c, gain in zip(candidates, gains, strict=True) if gain >= best - slack)
    return min(tied, key=lambda c: abs(c.left[1] - c.right[1]))


def _gains(job: Job, candidates: list[_Candidate]) -> Array:
    left, right = np.array([c.left for c in candidates]), np.array([c.right for c in candidates])
    seen = job.statistics.seen
    return checked(job.statistics.criterion, "gain", seen(left), seen(right))


def _candidates(job: Job, rows: Array, sums: Sums, column: int) -> Iterator[_Candidate]:
    """A column's splits, in their order of precedence."""
    cells = job.columns.codes[column, rows]
    codes, counts = np.unique(cells, return_counts=True)
    totals = region_totals(growing, sums.amounts, counts, sums.at[np.argsort(cells)])
    categorical = job.data.features[column].kind == "category"
    for goes_left in _subsets(job, totals) if categorical else _cuts(codes):
        left, right = totals[goes_left].sum(axis=0), totals[~goes_left].sum(axis=0)
        if categorical and (left[1], not goes_left[0]) > (right[1], False):
            goes_left, left, right = ~goes_left, right, left  # the heavier child is the right one
        yield _Candidate(column, codes, goes_left, left, right)


def _cuts(codes: Array) -> Iterator[Array]:
    """Each threshold, with missing values on the right and then on the left."""
    for code in codes[:-1]:
        if code and codes[0] == 0:
            yield (codes <= code) & (codes > 0)
        yield codes <= code


def _subsets(job: Job, totals: Array) -> Iterator[Array]:
    """Cuts in an order that is known to hold the best, or else all subsets, or else a guess."""
    size, seen = len(totals), job.statistics.seen(totals)
    key = claimed_order(job.statistics.criterion, seen) if size > 1 else None
    if size <= 2 or totals[:, 0].sum() < job.limits.level_rows * size:
        orders = np.zeros((size, 1))
    elif key is not None and totals[:, 0].min() >= job.limits.leaf_rows:
        orders = key[:, None]
    elif size <= rules.MOST_LEVELS_ENUMERATED:
        for n in range(1, 2 ** (size - 1)):
            yield (n ^ n >> 1) >> np.arange(size) & 1 == 1
        return
    else:
        orders = rules.likely_orders(seen, np.array([size])) if key is None else key[:, None]
    for order in orders.T:
        rank = np.argsort(np.argsort(order, kind="stable"))
        yield from (rank < cut for cut in range(1, size))


def _split(job: Job, best: _Candidate) -> Split:
    feature, columns = job.data.features[best.column], job.columns
    present = best.codes > 0
    left, right = best.codes[present & best.goes_left], best.codes[present & ~best.goes_left]
    missing_left = best.left[1] > best.right[1] if present.all() else best.goes_left[0]
    if not len(left):
        return IsMissing(feature.name)
    if feature.kind == "category":
        return Subset(feature.name, [feature.levels[code - 1] for code in left], missing_left)
    first = columns.offsets[best.column]
    below = (columns.values if columns.greatest is None else columns.greatest)[first + left[-1]]
    at = threshold_between(below, columns.values[first + right[0]], is_timed(feature.kind))
    return Threshold(feature.name, from_number(float(at), feature.kind), missing_left)


def _best_first(root: Node, leaves: int) -> set[int]:
    """The ids of the branches that a tree of this many leaves takes, largest decrease first."""
    taken: set[int] = set()
    frontier = [(0.0, 0, root)] if isinstance(root, Branch) else []
    while frontier and len(taken) < leaves - 1:
        _, offset, node = heapq.heappop(frontier)
        taken.add(id(node))
        for child, at in (node.left, offset), (node.right, offset + node.left.rows):
            if isinstance(child, Branch):
                heapq.heappush(frontier, (-child.gain * (child.weight / root.weight), at, child))
    return taken


def _keep(node: Node, taken: set[int]) -> trampoline.Recursion[Node]:
    if isinstance(node, Leaf) or id(node) not in taken:
        return Leaf(node.value, node.rows, node.weight)
    return attrs.evolve(
        node, left=(yield _keep(node.left, taken)), right=(yield _keep(node.right, taken))
    )
