"""A LightGBM model, read from the text that ``save_model`` writes."""

import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import zip_longest
from numbers import Number
from typing import Any

import attrs
import numpy as np

from puretree.importing.conversion import (
    ImportedColumn,
    PendingBranch,
    boosted,
    codes_in,
    column,
    column_of_codes,
    refusal,
)
from puretree.records.ensemble import Ensemble, Link
from puretree.records.nodes import Leaf, Node
from puretree.values import Array

_Fields = Mapping[str, str]
_TEST = ("split_feature", "threshold", "decision_type")  # the fields of a split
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
    forgets: the spaces in names, and which columns were pandas categories.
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
        own._replace(feature=attrs.evolve(own.feature, has_missing=j in with_missing))
        for j, own in enumerate(_columns(head, trees, options, booster, X))
    ]
    roots = [_root(tree, columns) for tree in trees]
    outputs = int(head["num_tree_per_iteration"])
    rounds = [roots[first : first + outputs] for first in range(0, len(roots), outputs)]

    rate = float(details[0].removeprefix("sigmoid:")) if objective == "binary" else 1.0
    if "average_output" in head:
        rate /= len(rounds)
    # The other methods let the two sides of a split overlap, where other columns keep them apart.
    is_basic = options.get("monotone_constraints_method", "basic") == "basic"
    baseline = [0.0] * outputs
    return boosted(
        model, columns, rounds, baseline, (link, loss), _directions(head), rate, is_basic
    )


def _fields(section: str) -> _Fields:
    """The lines ``name=value`` of the header or of one tree."""
    return dict(re.findall(r"(?m)^(\w+)=?(.*)", section))


def _directions(head: _Fields) -> list[int]:
    return [int(sign) for sign in head.get("monotone_constraints", "").split()]


def _missing_type(decision: float) -> int:
    return int(decision) >> _MISSING_TYPE_SHIFT


def _columns_with_missing(tree: _Fields) -> set[int]:
    splits = _numbers(tree, "split_feature", "decision_type")
    return {int(j) for j, decision in splits if _missing_type(decision) != _NOTHING_IS_MISSING}


def _numbers(tree: _Fields, *names: str) -> list[tuple[float, ...]]:
    """These fields of each leaf, or of each branch. Up to version 4.5 a lone leaf has no count."""
    fields = (map(float, tree.get(name, "").split()) for name in names)
    return list(zip_longest(*fields, fillvalue=0.0))


def _bitsets(tree: _Fields) -> list[Array]:
    """The codes that go left at each categorical split, whose threshold is its place here."""
    words = np.array(tree.get("cat_threshold", "").split(), np.uint32)
    return np.split(words, [int(end) for end in tree.get("cat_boundaries", "").split()[1:]])


def _category_codes(
    trees: Sequence[_Fields], seen: list[str], declared: str
) -> dict[int, set[int]]:
    """The codes of each column that LightGBM took as a category.

    The splits decide. The header tells only of the last table, and after ``init_model`` or
    ``refit`` that is not the one that every tree was grown on.
    """
    codes: dict[int, set[int]] = {}
    by_thresholds = set()
    for tree in trees:
        bitsets = _bitsets(tree)
        for j, threshold, decision in _numbers(tree, *_TEST):
            if int(decision) & _CATEGORICAL_FLAG:
                codes.setdefault(int(j), set()).update(codes_in(bitsets[int(threshold)]))
            else:
                by_thresholds.add(int(j))
    for j, own in enumerate(seen):
        is_declared = own[0] not in "[n" or str(j) in declared.split(",")
        if j in codes or (is_declared and j not in by_thresholds):
            codes.setdefault(j, set()).update(int(c) for c in own.split(":") if c.isdigit())
    return codes


def _could_be_codes(seen: str, levels: Sequence[Any]) -> bool:
    """Whether what LightGBM saw in a column could be positions among these levels."""
    if seen == "none":
        return True
    numbers = [float(number) for number in seen.strip("[]").split(":")]
    least = 0 if seen[0] == "[" else -1  # in a list of codes, -1 stands for missing
    return all(x.is_integer() and least <= x < len(levels) for x in numbers)


def _is_evident(categories: Collection[int], levels: list[list[Any]], seen: list[str]) -> bool:
    """Whether the lists of levels can be taken to belong to these columns, in order.

    If a list of text belongs to a column that we take for numbers, prediction refuses that text.
    Nothing would show it of a list of numbers, so there must be no other way to place those.
    """
    if len(categories) != len(levels):
        return False
    if not all(map(_could_be_codes, [seen[j] for j in categories], levels)):
        return False
    is_numeric = [any(isinstance(x, Number | np.bool_) for x in each) for each in levels]
    ways = [1] + [0] * len(levels)  # to place the first i lists among the columns so far
    for j, own in enumerate(seen):
        for i in reversed(range(len(levels))):
            if ways[i] and (is_numeric[i] or j in categories) and _could_be_codes(own, levels[i]):
                ways[i + 1] += ways[i]
    return ways[-1] == 1


def _columns(
    head: _Fields, trees: Sequence[_Fields], options: _Fields, booster: Any, X: Any
) -> Iterator[ImportedColumn]:
    """The model's columns, with their levels.

    A booster lists the levels of each pandas categorical, but doesn't say which columns those were.
    """
    levels = booster.pandas_categorical or []
    names = head["feature_names"].split(" ")
    seen = head["feature_infos"].split()  # "[least:most]", or "none", or a list of codes
    codes = _category_codes(trees, seen, options.get("categorical_feature", ""))
    if X is None:
        from_pandas = sorted(codes) if levels else []
        is_known = not levels or _is_evident(from_pandas, levels, seen)
    else:
        given = {str(name).replace(" ", "_"): str(name) for name in X.columns}
        category_names = [str(name) for name in X.select_dtypes("category")]
        names = [given.get(name, name) for name in names]
        from_pandas = [j for j, name in enumerate(names) if name in category_names]
        is_known = len(from_pandas) == len(levels)
    if not is_known:
        raise ValueError(
            f"The model has levels for {len(levels)} pandas categories, and doesn't say which "
            "columns those were. Pass X=, a pandas frame with the training columns and dtypes."
        )
    if names == [f"Column_{j}" for j in range(len(names))]:
        names = [name.replace("Column_", "x") for name in names]

    # An order leaves no place for an unseen level, so it is kept only where a constraint needs it.
    constrained = {j for j, sign in enumerate(_directions(head)) if sign and j not in codes}
    for j, name in enumerate(names):
        if j in from_pandas:
            yield column(name, dict(enumerate(levels[from_pandas.index(j)])), j in constrained)
        elif j in codes:
            yield column_of_codes(name, codes[j])
        else:
            yield column(name)


def _root(tree: _Fields, columns: list[ImportedColumn]) -> Node:
    """Branches are numbered from 0, and come before their children. Leaves count down from -1."""
    if tree.get("is_linear") == "1":
        raise refusal("linear leaves")
    nodes: dict[float, Node] = {}
    for i, (value, rows) in enumerate(_numbers(tree, "leaf_value", "leaf_count")):
        nodes[-1 - i] = Leaf(value, int(rows), rows)

    bitsets = _bitsets(tree)
    branches = _numbers(tree, *_TEST, "left_child", "right_child", "split_gain")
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
        elif branch.column.feature.kind == "category":
            missing_code = 0 if missing == _ZERO_IS_MISSING else math.nan
            nodes[i] = branch.below_code(math.nextafter(threshold, math.inf), missing_code)
        else:
            strict = threshold if threshold == -_ZERO else math.nextafter(threshold, math.inf)
            nodes[i] = branch.below(strict, _ZEROS if missing == _ZERO_IS_MISSING else None)
    return nodes[0 if branches else -1]
