"""From records to a tree's private table, with a check of everything that they say."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from puretree import checks
from puretree.records.nodes import (
    Branch,
    IsMissing,
    Node,
    Split,
    Subset,
    Threshold,
    preorder,
)
from puretree.records.schema import KINDS, Feature, kind_of, to_number
from puretree.records.table import (
    IS_MISSING,
    LEAF,
    MAX_ROWS,
    SUBSET,
    THRESHOLD,
    NodeTable,
    not_proportions,
    pack_subsets,
)
from puretree.values import Array


def tabulate(
    root: Node, features: tuple[Feature, ...], outputs: int, proportions: bool
) -> NodeTable:
    """The records as columns. Each value has ``outputs`` numbers, perhaps class ``proportions``."""
    nodes = list(preorder(root))
    place = {feature.name: j for j, feature in enumerate(features)}
    kind, column = [LEAF] * len(nodes), [0] * len(nodes)
    threshold, gain = np.zeros(len(nodes)), np.zeros(len(nodes))
    missing_left = [False] * len(nodes)
    subsets: dict[int, list[int]] = {}
    for i, node in enumerate(nodes):
        _check_numbers(node)
        if not isinstance(node, Branch):
            continue
        column[i], gain[i] = _column_of(node.split, place), node.gain
        feature = features[column[i]]
        match node.split:
            case Threshold() as split:
                kind[i], missing_left[i] = THRESHOLD, split.missing_left
                threshold[i] = _threshold_on(feature, split)
            case Subset() as split:
                kind[i], missing_left[i] = SUBSET, split.missing_left
                subsets[i] = _levels_of(feature, split)
            case IsMissing():
                kind[i], missing_left[i] = IS_MISSING, True
    return NodeTable(
        kind=kind,
        feature=column,
        threshold=threshold,
        missing_left=missing_left,
        value=_values(nodes, outputs, proportions),
        rows=[node.rows for node in nodes],
        weight=[node.weight for node in nodes],
        gain=gain,
        subsets=pack_subsets(subsets),
    )


def _check_numbers(node: Node) -> None:
    if type(node.rows) is not int or not 0 <= node.rows <= MAX_ROWS:
        checks.whole("rows", node.rows, 0, MAX_ROWS)
    if not 0 <= node.weight < math.inf:
        checks.real("weight", node.weight, 0)
    if isinstance(node, Branch) and math.isinf(node.gain):
        checks.real("gain", node.gain, -math.inf, ends="()")


def _values(nodes: Sequence[Node], outputs: int, proportions: bool) -> Array:
    values = [node.value if isinstance(node.value, tuple) else (node.value,) for node in nodes]
    for node, value in zip(nodes, values, strict=True):
        if not value or len(value) != outputs or not all(map(math.isfinite, value)):
            raise ValueError(
                f"The value {node.value!r} doesn't fit this tree. "
                f"Give each node {outputs or 1} finite numbers: one for each class or output."
            )
    matrix = np.array(values)
    if proportions and (bad := not_proportions(matrix)).any():
        raise ValueError(
            f"The value {values[bad.argmax()]} is not class proportions. "
            "Give each class a share from 0 to 1, and make the shares add up to 1."
        )
    return matrix


def _column_of(split: Split, place: Mapping[str, int]) -> int:
    if split.feature not in place:
        raise ValueError(f"{split!r} names no column of this tree. Use one of {list(place)[:20]}.")
    return place[split.feature]


def _threshold_on(feature: Feature, split: Threshold) -> float:
    if kind_of(split.threshold) != feature.kind:
        raise _misfit(split, feature)
    return to_number(split.threshold)


def _levels_of(feature: Feature, split: Subset) -> list[int]:
    if feature.kind != "category":
        raise _misfit(split, feature)
    if unknown := [level for level in split.categories if level not in feature.positions]:
        raise ValueError(
            f"A Subset names {min(unknown, key=repr)!r}, which is not a level of column "
            f"{feature.name!r}. Use its levels, {feature.levels!r:.200}, or make the tree with "
            "pt.from_root from data that has this level."
        )
    return [feature.positions[level] for level in split.categories]


def _misfit(split: Split, feature: Feature) -> ValueError:
    categorical = feature.kind == "category"
    remedy = "a Subset of its levels" if categorical else "a Threshold at such a value"
    return ValueError(f"{split!r} doesn't fit a column of {KINDS[feature.kind]}. Use {remedy}.")
