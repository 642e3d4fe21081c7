"""An XGBoost model, read from the JSON that ``save_model`` writes."""

import json
import re
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from puretree.importing.conversion import (
    ImportedColumn,
    PendingBranch,
    boosted,
    column,
    column_of_codes,
    past_float32,
    refusal,
)
from puretree.records.ensemble import Ensemble, Link
from puretree.records.nodes import Leaf, Node
from puretree.records.schema import default_names
from puretree.values import Array

_OBJECTIVES: Mapping[str, tuple[Link, str]] = {
    "reg:squarederror": ("identity", "squared"),
    "reg:absoluteerror": ("identity", "absolute"),
    "reg:quantileerror": ("identity", "quantile({quantile_alpha})"),
    "count:poisson": ("log", "poisson"),
    "reg:gamma": ("log", "gamma"),
    "reg:tweedie": ("log", "tweedie({tweedie_variance_power})"),
    "binary:logistic": ("logit", "logistic"),
    "reg:logistic": ("logit", "logistic"),
    "multi:softprob": ("softmax", "softmax"),
    "multi:softmax": ("softmax", "softmax"),
    **{name: ("log", name) for name in ("survival:cox", "survival:aft")},
    **{name: ("identity", name) for name in ("reg:squaredlogerror", "reg:pseudohubererror")},
    **{name: ("identity", name) for name in ("rank:pairwise", "rank:ndcg", "rank:map")},
}


def from_xgboost(model: Any, X: Any = None) -> Ensemble:
    """A fitted XGBoost estimator or booster, with the same predictions but for float32's rounding.

    Like its own ``predict``, an estimator stops at its best iteration and a booster doesn't.
    Before version 3.1 a model kept no levels: pass ``X``, a pandas frame with the training dtypes.
    """
    booster = model.get_booster() if hasattr(model, "get_booster") else model
    if not hasattr(booster, "save_raw"):
        raise TypeError(f"model is a {type(model).__name__}. Pass an XGBoost estimator or Booster.")

    saved = json.loads(booster.save_raw("json"))
    learner = saved["learner"]
    outer = learner["gradient_booster"]
    shape = learner["learner_model_param"]
    objective = learner["objective"]["name"]
    forest = outer.get("gbtree", outer)["model"]
    if outer["name"] == "gblinear":
        raise refusal("the linear booster")
    if objective not in _OBJECTIVES:
        raise refusal(f"the objective {objective!r}")
    link, loss = _OBJECTIVES[objective]
    if int(shape["num_target"]) > 1 and (link == "logit" or "quantile" in loss):
        raise refusal(f"several outputs under {objective!r}", "Fit a model for each.")

    missing = np.float32(getattr(model, "missing", np.nan))  # the number that stands for missing
    columns = list(_columns(learner, forest, X, saved["version"], float(missing)))
    rates = outer.get("weight_drop", forest.get("weight_drop")) or [1.0] * len(forest["trees"])
    best = None if model is booster else learner["attributes"].get("best_iteration")
    kept = None if best is None else forest["iteration_indptr"][int(best) + 1]
    by_output: dict[int, list[Node]] = {}
    for tree, rate, output in zip(forest["trees"][:kept], rates, forest["tree_info"], strict=False):
        by_output.setdefault(output, []).append(_root(tree, columns, rate, missing))

    outputs = max(int(shape["num_class"]), int(shape["num_target"]))
    base = np.broadcast_to(_float32(json.loads(shape["base_score"])), outputs)
    if link == "log":
        base = np.log(base)
    elif link == "logit":
        base = np.log(base / (1 - base))

    options = dict(re.findall(r'"(\w+)":"[\[(]?([^\])"]*)', booster.save_config()))
    directions = map(int, re.findall(r"-?\d", options.get("monotone_constraints", "")))
    loss = re.sub(r"{(\w+)}", lambda name: str(np.float32(options[name[1]])), loss)
    roots = list(zip(*by_output.values(), strict=True))
    return boosted(model, columns, roots, base, (link, loss), directions)


def _float32(numbers: Any) -> Array:
    """The exact values of float32s, of which the JSON has only enough digits to tell them apart."""
    return np.array(numbers, np.float32).astype(float)


def _columns(
    learner: Any, forest: Any, X: Any, version: list[int], missing: float
) -> Iterator[ImportedColumn]:
    """The model's columns. Whatever ``feature_types`` says, a pandas category is read as codes."""
    count = int(learner["learner_model_param"]["num_feature"])
    kinds = learner["feature_types"] or ["q"] * count
    stored = forest.get("cats", {}).get("enc")
    categories = {} if X is None else X.select_dtypes("category").rename(columns=str)
    codes = _codes_named(forest)
    for j, name in enumerate(learner["feature_names"] or default_names(count)):
        levels = _stored_levels(stored[j], version) if stored else None
        if levels is None and name in categories:
            levels = list(categories[name].cat.categories)
        is_category = kinds[j] == "c" or j in codes
        if levels:
            yield column(name, dict(enumerate(levels)))
        elif levels is None and X is None and learner["feature_names"] and (is_category or stored):
            raise ValueError(
                f"The model doesn't list the levels of column {name!r}. "
                "Pass X=, a pandas frame with the training columns and their dtypes."
            )
        elif is_category:
            missing_codes = [int(missing)] if missing.is_integer() else []
            yield column_of_codes(name, [*codes.get(j, ()), *missing_codes])
        else:
            yield column(name)


def _stored_levels(stored: Any, version: list[int]) -> list[Any] | None:
    """A column's levels, or ``None`` if they can't be recovered.

    Text is UTF-8 in signed bytes. Versions before 3.4 cut it by characters, which spoils all but
    ASCII.
    """
    if "offsets" not in stored:
        return list(stored["values"])
    text = np.array(stored["values"]).astype(np.uint8).tobytes()
    if version < [3, 4] and not text.isascii():
        return None
    return [text[start:end].decode() for start, end in pairwise(stored["offsets"])]


def _codes_named(forest: Any) -> dict[int, set[int]]:
    """For each column that has categorical splits, the codes that they list."""
    named: dict[int, set[int]] = {}
    for tree in forest["trees"]:
        for node, codes in _subsets(tree).items():
            named.setdefault(tree["split_indices"][node], set()).update(codes)
    return named


def _subsets(tree: Any) -> dict[int, set[int]]:
    """The codes that go right at each categorical split."""
    spans = zip(*(tree[f"categories_{key}"] for key in ("nodes", "segments", "sizes")), strict=True)
    return {node: set(tree["categories"][start : start + size]) for node, start, size in spans}


def _root(tree: Any, columns: list[ImportedColumn], rate: float, missing: np.float32) -> Node:
    """Nodes come before their children. A leaf's value stands in place of a threshold."""
    numbers = _float32(tree["split_conditions"])
    subsets = _subsets(tree)
    thresholds = past_float32(np.nextafter(numbers.astype(np.float32), -np.inf))
    edges = past_float32(np.array([np.nextafter(missing, -np.inf), missing]))
    gap = None if np.isnan(missing) else (edges[0], edges[1])
    width = int(tree["tree_param"]["size_leaf_vector"])
    if width > 1 and "leaf_weights" not in tree:
        raise refusal("vector leaves with no weights", "Refit it with a later XGBoost.")
    vectors = _float32(tree["leaf_weights"]).reshape(-1, width) if width > 1 else None

    nodes: dict[int, Node] = {}
    for i in reversed(range(len(numbers))):
        left = tree["left_children"][i]
        right = tree["right_children"][i]
        if left < 0:
            value = numbers[i] if vectors is None else vectors[right]
            nodes[i] = Leaf(rate * value, 0, tree["sum_hessian"][i])
            continue
        own = columns[tree["split_indices"][i]]
        missing_left = bool(tree["default_left"][i])
        branch = PendingBranch(
            own, nodes[left], nodes[right], missing_left, tree["loss_changes"][i]
        )
        if i in subsets:
            goes_left = {code: code not in subsets[i] for code in own.levels}
            goes_left |= {code: missing_left for code in own.levels if np.float32(code) == missing}
            codes = {code for code, is_left in goes_left.items() if is_left}
            nodes[i] = branch.among(codes, unseen_left=True)
        elif own.feature.kind == "category":
            nodes[i] = branch.below_code(thresholds[i], float(missing))
        else:
            nodes[i] = branch.below(thresholds[i], gap)
    return nodes[0]
