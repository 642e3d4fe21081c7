"""The options that say how far a tree may grow."""

import math
from numbers import Integral
from typing import Literal, TypeAlias

import attrs

from puretree import checks

MaxFeatures: TypeAlias = int | float | Literal["sqrt", "log2"] | None
_NO_LIMIT = 2**31


@attrs.frozen
class Limits:
    depth: int
    leaves: int | None
    leaf_rows: int
    split_rows: int
    level_rows: int
    decrease: float
    features: int | None


def _rows(name: str, value: float, least: int, rows: int) -> int:
    """A number of rows, given as one or as a fraction of them all."""
    if isinstance(value, float) and 0 < value <= 1 and (value < 1 or least > 1):
        return max(least, math.ceil(value * rows))
    return min(checks.whole(name, value, least), _NO_LIMIT)


def _features(value: MaxFeatures, features: int) -> int | None:
    if value is None:
        return None
    if isinstance(value, str):
        root = checks.one_of("max_features", value, ("sqrt", "log2")) == "sqrt"
        return max(1, math.isqrt(features) if root else features.bit_length() - 1)
    if isinstance(value, Integral):
        return checks.whole("max_features", value, 1, features)
    return max(1, int(checks.real("max_features", value, 0, 1, ends="(]") * features))


def limits(
    rows: int,
    features: int,
    /,
    *,
    max_depth: int | None = None,
    max_nodes: int | None = None,
    max_leaf_nodes: int | None = None,
    min_samples_leaf: float = 1,
    min_samples_split: float = 2,
    min_samples_level: int = 1,
    min_impurity_decrease: float = 0.0,
    max_features: MaxFeatures = None,
    **unknown: object,
) -> Limits:
    """Check the options of ``grow`` for a table of this size."""
    if unknown:
        raise TypeError(
            f"There is no option {min(unknown)!r}. Use size= for a forest's trees, rounds= for "
            "boosting's, seed=, workers=, or a limit of pt.grow such as max_depth=."
        )
    leaves = []
    if max_nodes is not None:
        leaves.append((checks.whole("max_nodes", max_nodes, 1) + 1) // 2)
    if max_leaf_nodes is not None:
        leaves.append(checks.whole("max_leaf_nodes", max_leaf_nodes, 1))
    leaf_rows = _rows("min_samples_leaf", min_samples_leaf, 1, rows)
    depth = _NO_LIMIT if max_depth is None else checks.whole("max_depth", max_depth, 0)
    return Limits(
        depth=min(depth, _NO_LIMIT),
        leaves=min(leaves, default=None),
        leaf_rows=leaf_rows,
        split_rows=max(_rows("min_samples_split", min_samples_split, 2, rows), 2 * leaf_rows),
        level_rows=min(checks.whole("min_samples_level", min_samples_level, 1), _NO_LIMIT),
        decrease=checks.real("min_impurity_decrease", min_impurity_decrease, 0),
        features=_features(max_features, features),
    )
