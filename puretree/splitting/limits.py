"""The options that say how far a tree may grow."""

import math
from collections.abc import Mapping
from numbers import Integral
from types import MappingProxyType
from typing import Any

import attrs

from puretree import checks
from puretree.splitting.options import MaxFeatures as MaxFeatures

NO_LIMIT = 2**31 - 1
# Two decreases this close, relatively, differ only by rounding.
CLOSE = 2.0**-30

DEFAULTS: Mapping[str, Any] = MappingProxyType(
    {
        "max_depth": None,
        "max_nodes": None,
        "max_leaf_nodes": None,
        "min_samples_leaf": 1,
        "min_samples_split": 2,
        "min_samples_level": None,
        "min_impurity_decrease": 0.0,
        "max_features": None,
        "monotone": None,
    }
)


@attrs.frozen
class Limits:
    """The options of ``grow``, checked, and as plain numbers for a table of one size."""

    depth: int
    leaves: int | None
    leaf_rows: int
    split_rows: int
    level_rows: int
    decrease: float
    features: int | None


def limits(rows: int, features: int, /, **given: Any) -> Limits:
    checks.known_options("grow", given, [*DEFAULTS, "criterion", "seed"])
    options = {**DEFAULTS, **given}
    leaves = []
    if options["max_nodes"] is not None:
        leaves.append((checks.whole("max_nodes", options["max_nodes"], 1) + 1) // 2)
    if options["max_leaf_nodes"] is not None:
        leaves.append(checks.whole("max_leaf_nodes", options["max_leaf_nodes"], 1))
    leaf_rows = number_of_rows("min_samples_leaf", options["min_samples_leaf"], 1, rows)
    split_rows = number_of_rows("min_samples_split", options["min_samples_split"], 2, rows)
    return Limits(
        depth=_limit("max_depth", options["max_depth"], 0),
        leaves=min(*leaves, NO_LIMIT) if leaves else None,
        leaf_rows=leaf_rows,
        split_rows=max(split_rows, 2 * leaf_rows),
        level_rows=level_rows(options["min_samples_level"]),
        decrease=checks.real("min_impurity_decrease", options["min_impurity_decrease"], 0),
        features=_number_of_features(options["max_features"], features),
    )


def number_of_rows(name: str, value: float, least: int, rows: int) -> int:
    """A number of rows, given as one or as a fraction of them all."""
    if isinstance(value, float) and 0 < value <= 1 and (value < 1 or least > 1):
        return max(least, math.ceil(value * rows))
    return min(checks.whole(name, value, least), NO_LIMIT)


def level_rows(min_samples_level: int | None) -> int:
    return _limit("min_samples_level", min_samples_level, 1)


def _limit(name: str, value: int | None, least: int) -> int:
    return NO_LIMIT if value is None else min(checks.whole(name, value, least), NO_LIMIT)


def _number_of_features(value: MaxFeatures, features: int) -> int | None:
    if value is None:
        return None
    if isinstance(value, str):
        root = checks.one_of("max_features", value, ("sqrt", "log2")) == "sqrt"
        return max(1, math.isqrt(features) if root else features.bit_length() - 1)
    if isinstance(value, Integral):
        return checks.whole("max_features", value, 1, features)
    return max(1, int(checks.real("max_features", value, 0, 1, ends="(]") * features))
