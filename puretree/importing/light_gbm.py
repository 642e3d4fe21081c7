"""A LightGBM model, read from the text that ``save_model`` writes."""

import math
import re
from collections.abc import Iterator, Mapping
from itertools import zip_longest
from typing import Any

import attrs
import numpy as np

from puretree.importing.conversion import (
    ImportedColumn,
    PendingBranch,
    boosted,
    codes_in,
    column,
    refusal,
)
from puretree.records.ensemble import Ensemble, Link
from puretree.records.nodes import Leaf, Node

_Fields = Mapping[str, str]
_ZERO = float(np.float32(1e-35))  # LightGBM reads anything as small as this as zero
_ZEROS = (-_ZERO, math.nextafter(_ZERO, math.inf))

# A split's ``decision_type`` has two flags in its lowest bits, and its missing type above them.
_CATEGORICAL_FLAG = 1
_DEFAULT_LEFT_FLAG = 2
_MISSING_TYPE_SHIFT = 2
_NOTHING_IS_MISSING = 0
_ZERO_IS_MISSING = 1

_OBJECTIVES: Mapping[str, tuple[Link, str]] = {
    "regression": ("identity", "squared"),
    "regression_l1": ("identity", "absolute"),
    "huber": ("identity", "huber({alpha})"),
    "quantile": ("identity", "quantile({alpha})"),
    "poisson": ("log", "poisson"),
    "gamma": ("log", "gamma"),
    "tweedie": ("log", "tweedie({tweedie_variance_power})"),
    "binary": ("logit", "logistic"),
    "cross_entropy": ("logit", "logistic"),
    "multiclass": ("softmax", "softmax"),
    **{
        name: ("identity", name) for name in ("fair", "mape", "lambdarank", "rank_xendcg", "custom")
    },
}


def from_lightgbm(model: Any, X: Any = None) -> Ensemble:
    """A fitted LightGBM estimator or booster, up to its best iteration, with the same predictions.

    ``X`` is a pandas frame with the training columns; it needs no rows. It gives back what LightGBM
    forgets: the spaces in names, and which columns were ordered categories.
    """
    if not hasattr(type(model), "booster_") and not hasattr(model, "model_to_string"):
        raise TypeError(f"model is a {type(model).__name__}. Pass a LightGBM estimator or Booster.")
    booster = model.booster_ if hasattr(type(model), "booster_") else model

    body, _, tail = booster.model_to_string().partition("\nend of trees\n")
    head, *trees = (_fields(section) for section in body.split("\nTree="))
    options = dict(re.findall(r"(?m)^\[(\w+): (.*)\]$", tail))
    objective, *details = head.get("objective", "custom").split()
    if objective not in _OBJECTIVES or "sqrt" in details:
        raise refusal(f"the objective {head['objective']!r}")
    link, loss = _OBJECTIVES[objective]
    loss = loss.format(**options)

    with_missing = {j for tree in trees for j in _columns_with_missing(tree)}
    columns = [
        ImportedColumn(attrs.evolve(feature, has_missing=j in with_missing), levels)
        for j, (feature, levels) in enumerate(_columns(head, options, booster, X))
    ]
    roots = [_root(tree, columns) for tree in trees]
    outputs = int(head["num_tree_per_iteration"])
    rounds = [roots[first : first + outputs] for first in range(0, len(roots), outputs)]

    rate = float(details[0].removeprefix("sigmoid:")) if objective == "binary" else 1.0
    if "average_output" in head:
        rate /= len(rounds)
    directions = map(int, head.get("monotone_constraints", "").split())
    return boosted(model, columns, rounds, [0.0] * outputs, (link, loss), directions, rate)


def _fields(section: str) -> _Fields:
    """The lines ``name=value`` of the header or of one tree."""
    return dict(re.findall(r"(?m)^(\w+)=?(.*)", section))


def _missing_type(decision: float) -> int:
    return int(decision) >> _MISSING_TYPE_SHIFT


def _columns_with_missing(tree: _Fields) -> set[int]:
    splits = _numbers(tree, "split_feature", "decision_type")
    return {int(j) for j, decision in splits if _missing_type(decision) != _NOTHING_IS_MISSING}


def _numbers(tree: _Fields, *names: str) -> list[tuple[float, ...]]:
    """These fields of each leaf, or of each branch. Up to version 4.5 a lone leaf has no count."""
    fields = (map(float, tree.get(name, "").split()) for name in names)
    return list(zip_longest(*fields, fillvalue=0.0))


def _columns(head: _Fields, options: _Fields, booster: Any, X: Any) -> Iterator[ImportedColumn]:
    """The model's columns, with their levels.

    A booster lists the levels of each pandas categorical, but doesn't say which columns those were.
    """
    levels = booster.pandas_categorical or []
    names = head["feature_names"].split(" ")
    seen = head["feature_infos"].split()
    declared = options.get("categorical_feature", "").split(",")
    # What it saw in a column is "[least:most]", or "none", or a list of codes.
    by_subsets = [j for j, own in enumerate(seen) if own[0] not in "[n" or str(j) in declared]
    coded = by_subsets if levels else []
    if X is not None:
        given = {str(name).replace(" ", "_"): str(name) for name in X.columns}
        coded_names = [str(name) for name in X.select_dtypes("category")]
        names = [given.get(name, name) for name in names]
        coded = [j for j, name in enumerate(names) if name in coded_names]
    elif names == [f"Column_{j}" for j in range(len(names))]:
        names = [name.replace("Column_", "x") for name in names]
    if len(coded) != len(levels):
        raise ValueError(
            f"The model has levels for {len(levels)} columns, and {len(coded)} are known to be "
            "categories. Pass X=, a pandas frame with the training columns and their dtypes."
        )

    for j, name in enumerate(names):
        if j in coded:
            yield column(name, dict(enumerate(levels[coded.index(j)])), j not in by_subsets)
        elif j in by_subsets:
            yield column(name, {int(c): int(c) for c in seen[j].split(":") if c.isdigit()})
        else:
            yield column(name)


def _root(tree: _Fields, columns: list[ImportedColumn]) -> Node:
    """Branches are numbered from 0, and come before their children. Leaves count down from -1."""
    if tree.get("is_linear") == "1":
        raise refusal("linear leaves")
    nodes: dict[float, Node] = {}
    for i, (value, rows) in enumerate(_numbers(tree, "leaf_value", "leaf_count")):
        nodes[-1 - i] = Leaf(value, int(rows), rows)

    words = np.array(tree.get("cat_threshold", "").split(), np.uint32)
    bitsets = np.split(words, [int(end) for end in tree.get("cat_boundaries", "").split()[1:]])
    test = "split_feature", "threshold", "decision_type"
    branches = _numbers(tree, *test, "left_child", "right_child", "split_gain")
    for i, (j, threshold, decision, left, right, gain) in reversed(list(enumerate(branches))):
        missing = _missing_type(decision)
        is_subset = bool(int(decision) & _CATEGORICAL_FLAG)
        if is_subset:
            missing_left = False
        elif missing == _NOTHING_IS_MISSING:  # NaN is then read as zero
            missing_left = threshold >= 0
        else:
            missing_left = bool(int(decision) & _DEFAULT_LEFT_FLAG)

        branch = PendingBranch(columns[int(j)], nodes[left], nodes[right], missing_left, gain)
        if is_subset:
            nodes[i] = branch.among(codes_in(bitsets[int(threshold)]), unseen_left=False)
        elif branch.column.levels:  # it compared their codes as numbers
            zero_left = missing_left if missing == _ZERO_IS_MISSING else threshold >= 0
            codes = [c for c in branch.column.levels if (zero_left if c == 0 else c <= threshold)]
            nodes[i] = branch.among(codes, unseen_left=False)
        else:
            strict = threshold if threshold == -_ZERO else math.nextafter(threshold, math.inf)
            nodes[i] = branch.below(strict, _ZEROS if missing == _ZERO_IS_MISSING else None)
    return nodes[0 if branches else -1]
