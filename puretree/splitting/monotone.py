"""Monotone constraints, kept by bounding the values under each split on a constrained column.

A node's *height* is its value, or for two classes its share of the second. A constrained split
has its children's heights in the right order, and no height under it may cross their midpoint.
"""

import math
from collections.abc import Iterable, Mapping
from typing import Self

import attrs
import numpy as np

from puretree.criteria.criterion import Criterion, checked
from puretree.criteria.fields import means, weight
from puretree.data.dataset import Dataset
from puretree.records.derived import formulas_of
from puretree.records.formulas import implied_direction
from puretree.records.nodes import Branch, IsMissing, Node, Prediction, Split
from puretree.records.schema import Feature
from puretree.records.text import unpadded
from puretree.splitting.options import Monotone, Options
from puretree.splitting.region import Region, statistics_of, targets_of
from puretree.splitting.splits import is_unordered
from puretree.trampoline import Recursion
from puretree.values import Array


@attrs.frozen
class Bounds:
    """The least and the greatest height that a node may have."""

    low: float = -math.inf
    high: float = math.inf

    def clip(self, node: Node) -> Node:
        """The node with its height moved within the bounds."""
        height = min(max(height_of(node.value), self.low), self.high)
        if height == height_of(node.value):
            return node
        value = (1 - height, height) if isinstance(node.value, tuple) else height
        return attrs.evolve(node, value=value)

    def for_children(self, direction: int, left: Node, right: Node) -> tuple[Self, Self]:
        """The bounds of two children, which meet midway between their heights."""
        if not direction:
            return self, self
        middle = height_of(self.clip(left).value) / 2 + height_of(self.clip(right).value) / 2
        middle = min(max(middle, self.low), self.high)
        lower = attrs.evolve(self, high=middle)
        upper = attrs.evolve(self, low=middle)
        return (lower, upper) if direction > 0 else (upper, lower)


UNBOUNDED = Bounds()


def height_of(value: Prediction) -> float:
    return value[-1] if isinstance(value, tuple) else value


def direction_of(split: Split, directions: Mapping[str, int]) -> int:
    """1 if the right child must be the higher, -1 if the left, and otherwise 0."""
    return 0 if isinstance(split, IsMissing) else directions.get(split.feature, 0)


def constrained(
    node: Node, directions: Mapping[str, int], bounds: Bounds = UNBOUNDED
) -> Recursion[Node]:
    """The same splits, with each value moved within the bounds that the splits above it set."""
    if not isinstance(node, Branch):
        return bounds.clip(node)
    direction = direction_of(node.split, directions)
    left_bounds, right_bounds = bounds.for_children(direction, node.left, node.right)
    left = yield constrained(node.left, directions, left_bounds)
    right = yield constrained(node.right, directions, right_bounds)
    return bounds.clip(attrs.evolve(node, left=left, right=right))


def allows(region: Region, left_sums: Array, direction: Array, bounds: Bounds) -> Array:
    """Whether each split keeps to its direction, and its children are not clipped to one bound."""
    centre = np.append(0, region.grid.centre)

    def uncentred_heights(sums: Array) -> Array:
        return heights(region.criterion, sums + np.outer(weight(sums), centre))

    left = uncentred_heights(left_sums)
    right = uncentred_heights(region.total - left_sums)
    in_order = direction * (right - left) >= 0
    clipped_alike = (np.minimum(left, right) > bounds.high) | (np.maximum(left, right) < bounds.low)
    allowed: Array = in_order & ~clipped_alike
    return allowed


def heights(criterion: Criterion, sums: Array) -> Array:
    """The height of a node with each of these sums."""
    if criterion.value is None:
        return means(sums)[:, -1]
    return checked(criterion, "value", sums, ndim=2)[:, -1]


def directions_on(features: Iterable[Feature], monotone: Monotone) -> dict[str, int]:
    """The constrained columns and their directions, if they are columns that have an order.

    A column that is derived from a constrained one is constrained too.
    """
    by_name = {feature.name: feature for feature in features}
    directions = {}
    for given, direction in Options(monotone=monotone).monotone:
        name = given if given in by_name else unpadded(given)
        if name not in by_name:
            raise ValueError(
                f"monotone names {name!r}, which is not a column. Use one of {list(by_name)[:20]}."
            )
        if direction and is_unordered(by_name[name]):
            raise ValueError(
                f"monotone names {name!r}, whose levels have no order. Give them one with "
                "ordered= when you make the data set, or leave the column free."
            )
        if direction:
            directions[name] = direction
    return directions | _implied_directions(by_name.values(), directions)


def _implied_directions(features: Iterable[Feature], directions: dict[str, int]) -> dict[str, int]:
    implied = {}
    for formula in formulas_of(features):
        direction = implied_direction(formula, directions)
        if direction is None:
            raise ValueError(
                f"The derived column {formula.name!r} can rise or fall under "
                f"monotone={directions}, so a split on it could break the constraints. "
                "Leave that formula out, or leave its sources free."
            )
        if direction:
            implied[formula.name] = direction
    return implied


def directions_of(monotone: Monotone, data: Dataset, criterion: Criterion) -> dict[str, int]:
    """The same, if a model of this data and criterion also has one height to constrain."""
    directions = directions_on(data.features, monotone) if monotone is not None else {}
    if directions:
        check_one_height(data, criterion)
    return directions


def check_one_height(data: Dataset, criterion: Criterion) -> None:
    """Refuse data or a criterion under which a node has no single number to constrain."""
    if data.classes is not None and len(data.classes) != 2:
        raise ValueError(
            f"monotone needs two classes, but there are {len(data.classes)}, so no one "
            "probability can rise. Merge classes, or model each against the rest."
        )
    own_value = criterion.value is not None
    if data.classes is None and not own_value and data.targets.shape[1] > 1:
        raise ValueError(
            f"monotone needs one target, but there are {data.targets.shape[1]}. "
            "Grow a model for each."
        )
    if own_value:
        one_row = statistics_of(data, criterion)[data.weights.argmax()]
        outputs = checked(criterion, "value", np.append(1, one_row)[None], ndim=2).shape[1]
        fits = data.classes is None and outputs == 1
    else:
        weighted = data.weights > 0
        fits = criterion.statistics is None or np.array_equal(
            statistics_of(data, criterion)[weighted], targets_of(data)[weighted]
        )
    if not fits:
        raise ValueError(
            f"monotone can't read one prediction from the sums of criterion {criterion.name!r}. "
            "Use a criterion that sums the targets, or for regression one whose value is a number."
        )
