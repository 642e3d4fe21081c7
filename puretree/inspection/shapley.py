"""Shapley values of a model, as the sum of those of its trees."""

from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from puretree import checks
from puretree.inspection.treeshap import tree_shap
from puretree.prediction.predict import as_model
from puretree.prediction.query import Query
from puretree.records.ensemble import Ensemble, Member, Model
from puretree.records.schema import Label
from puretree.records.tree import Tree
from puretree.values import Array, Value, floats


@attrs.frozen(eq=False)
class ShapValues(Value):
    """``baseline + values.sum(axis=1)`` is the model's answer for each row.

    ``values`` is rows by ``features``, and then by ``classes`` or outputs if there are several.
    """

    values: Array = attrs.field(converter=floats)
    baseline: float | tuple[float, ...]
    features: tuple[str, ...]
    classes: tuple[Label, ...] | None


def shap_values(model: Model, X: Any, *, progress: checks.Progress = None) -> ShapValues:
    """Each column's exact part in each row's probabilities or value; in a sum, its raw score.

    A column that is left out is averaged over by following both sides of its splits, in proportion
    to their training weight: this is path-dependent TreeSHAP.

    >>> from puretree import grow, regression
    >>> tree = grow(regression([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 4, 5]))
    >>> found = shap_values(tree, [[1, 0]])
    >>> found.baseline, found.values.round(9).tolist()
    (2.5, [[2.0, -0.5]])
    """
    model = as_model(model)
    width = _width(model)
    terms = list(_terms(model, np.eye(width), outermost=True))
    query = Query(X, model.features)
    place = {feature.name: j for j, feature in enumerate(model.features)}
    values, baseline = np.zeros((width, len(place), len(query.matrix))), np.zeros(width)
    for i in checks.watched(range(len(terms)), progress):
        tree, own, spread = terms[i]
        if tree is not None:
            parts, own = _explained(tree, own, query.matrix_for(tree.features))
            columns = [place[feature.name] for feature in tree.features]
            for source, target in zip(*np.nonzero(spread), strict=True):
                values[target, columns] += spread[source, target] * parts[source]
        baseline += own @ spread
    if width == 1 and (model.classes is None or getattr(model, "how", "") == "sum"):
        return ShapValues(values[0].T, float(baseline[0]), tuple(place), model.classes)
    return ShapValues(values.T, tuple(baseline.tolist()), tuple(place), model.classes)


def _explained(tree: Tree, values: Array, matrix: Array) -> tuple[Array, Array]:
    """``tree_shap``, sparing one class if it is just what the others leave of 1."""
    if tree.classes is None or tree.custom_value or np.abs(values.sum(axis=1) - 1).max() > 1e-14:
        return tree_shap(tree, values, matrix)
    parts, means = tree_shap(tree, values[:, 1:], matrix)
    return np.concatenate([-parts.sum(axis=0)[None], parts]), np.r_[1 - means.sum(), means]


def _width(model: Member) -> int:
    """How many raw numbers the model gives for a row."""
    if isinstance(model, Tree):
        return model.outputs
    if not isinstance(model, Ensemble) or model.how == "stack":
        raise _not_additive(model)
    if model.how == "join":
        return sum(map(_width, model.members))
    return len(model.baseline) or len(model.classes or ()) or _width(model.members[0])


def _not_additive(model: Member) -> ValueError:
    return ValueError(
        f"{model!r:.80} doesn't enter the model as a weighted sum of trees, so exact Shapley "
        "values are out of reach. Explain the members singly, or use pt.permutation_importance."
    )


def _terms(
    model: Member, spread: Array, *, voting: bool = False, outermost: bool = False
) -> Iterator[tuple[Tree | None, Array, Array]]:
    """Trees with their nodes' values, and constants, each with its matrix into the answer."""
    if isinstance(model, Tree):
        values = model.table.value
        yield model, np.eye(model.outputs)[values.argmax(axis=1)] if voting else values, spread
        return
    if not isinstance(model, Ensemble) or model.how == "stack" or voting:
        raise _not_additive(model)
    if model.how == "sum":
        if model.link != "identity" and not outermost:
            raise _not_additive(model)
        yield None, np.array(model.baseline), spread
    total, start = sum(model.weights) if model.how in ("mean", "vote") else 1, 0
    for member, weight in zip(model.members, model.weights, strict=True):
        slots, own = list(range(len(spread))), getattr(member, "classes", None)
        if model.how == "join":
            slots = slots[start : (start := start + _width(member))]
        elif model.classes and own:
            slots = [model.classes.index(label) for label in own]
        yield from _terms(member, weight / total * spread[slots], voting=model.how == "vote")
