"""The textbook recursion with the limits added. It defines the tree that the engine must find."""

from collections.abc import Callable
from typing import Any, NamedTuple

import attrs

from puretree import checks, trampoline
from puretree.criteria.choice import CriterionLike, as_criterion
from puretree.data.dataset import Dataset
from puretree.interrupts import stop_if_called_off
from puretree.records.nodes import Node, Split
from puretree.records.tree import Tree
from puretree.splitting.chance import child_keys, column_samples, root_key
from puretree.splitting.limits import CLOSE, limits
from puretree.splitting.many_levels import is_averaged
from puretree.splitting.monotone import UNBOUNDED, Bounds, direction_of, directions_of
from puretree.splitting.planting import from_root
from puretree.splitting.region import for_whole_tree
from puretree.splitting.steps import best_split, branch, gain, leaf, partition


@attrs.frozen(eq=False)
class _Place:
    """Some rows, and where they are in the tree."""

    data: Dataset
    depth: int
    key: int
    bounds: Bounds


class _Division(NamedTuple):
    split: Split
    decrease: float  # the gain, times the region's share of the weight
    left: _Place
    right: _Place


def grow(data: Dataset, *, criterion: CriterionLike = None, seed: int = 0, **options: Any) -> Tree:
    """The tree that ``puretree.grow`` returns for the same arguments, found one node at a time."""
    scoring = for_whole_tree(data, criterion)
    everything = leaf(data, scoring)
    limit = limits(everything.rows, len(data.features), **options)
    criterion = as_criterion(criterion, data.classes is not None)
    monotone = directions_of(options.get("monotone"), data, criterion)

    def search(at: _Place, columns: list[int]) -> Split | None:
        return best_split(
            at.data,
            scoring,
            columns,
            limit.leaf_rows,
            min_samples_level=limit.level_rows,
            monotone=monotone,
            bounds=at.bounds,
            seed=at.key if is_averaged(limit, criterion) else None,
        )

    def divide(at: _Place) -> _Division | None:
        stop_if_called_off()
        own = leaf(at.data, scoring)
        if at.depth >= limit.depth or own.rows < limit.split_rows:
            return None
        samples = column_samples(at.key, len(data.features), limit.features)
        splits = (search(at, columns) for columns in samples)
        split = next(filter(None, splits), None)  # from the first sample that has one
        if split is None:
            return None
        decrease = gain(at.data, split, scoring) * (own.weight / everything.weight)
        if limit.decrease and decrease < limit.decrease * (1 - CLOSE):
            return None
        parts, bounds = partition(at.data, split), (at.bounds, at.bounds)
        if direction := direction_of(split, monotone):
            bounds = at.bounds.divide(direction, *(leaf(part, scoring) for part in parts))
        left, right = map(_Place, parts, [at.depth + 1] * 2, child_keys(at.key), bounds)
        return _Division(split, decrease, left, right)

    def build(at: _Place) -> trampoline.Recursion[Node]:
        division = chosen(at)
        if division is None:
            return at.bounds.clip(leaf(at.data, scoring))
        left = yield build(division.left)
        right = yield build(division.right)
        return at.bounds.clip(branch(at.data, division.split, left, right, scoring))

    root = _Place(data, 0, root_key(checks.whole("seed", seed, 0)), UNBOUNDED)
    chosen = divide if limit.leaves is None else _best_first(root, divide, limit.leaves).get
    return from_root(trampoline.run(build(root)), data, criterion=criterion)


def _best_first(
    root: _Place, divide: Callable[[_Place], _Division | None], leaves: int
) -> dict[_Place, _Division]:
    """The divisions that make this many leaves: the largest decrease first, then the leftmost."""

    def offers(*places: _Place) -> list[tuple[_Place, _Division]]:
        return [(at, division) for at in places if (division := divide(at))]

    taken: dict[_Place, _Division] = {}
    frontier = offers(root)  # from left to right
    while frontier and len(taken) < leaves - 1:
        decreases = [max(division.decrease, 0) for _, division in frontier]
        enough = max(decreases) * (1 - CLOSE)
        first = next(i for i, decrease in enumerate(decreases) if decrease >= enough)
        at, division = frontier[first]
        taken[at] = division
        frontier[first : first + 1] = offers(division.left, division.right)
    return taken
