"""A model's numbers for some rows: a column for each class or output."""

from collections.abc import Callable, Mapping
from types import MappingProxyType

import numpy as np

from puretree.prediction.foreign import foreign_outputs
from puretree.prediction.plans import as_votes, routes_of, spread, terms_of
from puretree.prediction.query import Query
from puretree.prediction.routes import leaves_reached, sum_over_trees
from puretree.records.ensemble import Ensemble, Link, Member, Model, classes_of
from puretree.records.schema import Label, stack_features
from puretree.records.tree import Tree
from puretree.values import Array

_LARGEST_EXPONENT = 709  # exp(710) overflows float64


def softmax(scores: Array) -> Array:
    """``exp(f_k) / sum(exp(f))``. Subtracting the largest score keeps ``exp`` from overflowing."""
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    shares: Array = odds / odds.sum(axis=1, keepdims=True)
    return shares


def _logistic(scores: Array) -> Array:
    """``1 / (1 + exp(-f))`` for the second class, beside the first's: softmax of ``(0, f)``."""
    odds = np.exp(np.minimum(scores * (-1.0, 1.0), 0.0))
    shares: Array = odds / (odds[:, :1] + odds[:, 1:])
    return shares


INVERSE_LINKS: Mapping[Link, Callable[[Array], Array]] = MappingProxyType(
    {
        "identity": lambda scores: scores,
        "log": lambda scores: np.exp(np.minimum(scores, _LARGEST_EXPONENT)),
        "logit": _logistic,
        "half_logit": lambda scores: _logistic(2 * scores),
        "softmax": softmax,
    }
)


def outputs(model: Member, query: Query) -> Array:
    """Class probabilities, or predicted values."""
    if not isinstance(model, Tree | Ensemble):
        return foreign_outputs(model, query.X, query.features, len(query.matrix))
    raw = raw_outputs(model, query)
    if isinstance(model, Tree) or model.how in ("join", "stack"):
        return raw
    if model.how == "sum":
        return INVERSE_LINKS[model.link](raw)
    return raw / sum(model.weights) if model.how == "vote" else raw


def raw_outputs(model: Model, query: Query) -> Array:
    """The same before the last step: a vote's weight for each class, or a sum before its link."""
    if isinstance(model, Tree):
        leaves = leaves_reached(model, query.matrix_for(model.features))
        values: Array = model.table.value.take(leaves, axis=0)
        return values
    query = query.narrowed(model.features)
    if model.how == "join":
        pairs = zip(model.members, model.weights, strict=True)
        return np.concatenate([weight * outputs(member, query) for member, weight in pairs], axis=1)
    if model.how == "stack":
        assert model.final is not None
        inputs = np.concatenate([aligned(m, model.classes, query) for m in model.members], axis=1)
        return aligned(model.final, model.classes, stack_query(inputs))
    total = _weighted_sum(model, query)
    if model.how == "sum":
        total = total + model.baseline
    return total / sum(model.weights) if model.how == "mean" else total


def stack_query(inputs: Array) -> Query:
    """Members' outputs side by side, as the rows that a stack's final model sees."""
    return Query(inputs, stack_features(inputs.shape[1]))


def aligned(member: Member, classes: tuple[Label, ...] | None, query: Query) -> Array:
    """A member's outputs, with a column for each of ``classes`` if it has classes of its own."""
    return spread(outputs(member, query), classes_of(member), classes)


def contribution(model: Ensemble, member: Member, query: Query) -> Array:
    """What a member adds to a mean, a vote or a sum, before its weight."""
    values = aligned(member, model.classes, query)
    return as_votes(values) if model.how == "vote" else values


def _weighted_sum(model: Ensemble, query: Query) -> Array:
    terms = terms_of(model)
    if terms is not None:
        matrix = query.matrix_for(model.features)
        return sum_over_trees(routes_of(model), terms, matrix, query.threads)
    total = np.zeros((len(query.matrix), 1))
    for i, (member, weight) in enumerate(zip(model.members, model.weights, strict=True)):
        values = contribution(model, member, query)
        if i and values.shape != total.shape:
            raise ValueError(
                f"Member {i} has {values.shape[1]} outputs, but those before it have "
                f"{total.shape[1]}. Combine only models that predict the same targets."
            )
        total = total + weight * values
    return total
