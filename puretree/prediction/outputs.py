"""A model's numbers for some rows: a column for each class or output."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from puretree.kernels.choice import is_compiled
from puretree.kernels.layout import Routes
from puretree.prediction.foreign import classes_of, foreign_outputs
from puretree.prediction.query import Query
from puretree.prediction.routes import lay_out, leaves_reached, routing_kernels
from puretree.records.ensemble import Ensemble, Link, Member, Model
from puretree.records.schema import Feature, Label
from puretree.records.tree import Tree
from puretree.values import Array, remembered


def softmax(scores: Array) -> Array:
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    shares: Array = odds / odds.sum(axis=1, keepdims=True)
    return shares


def _logit(scores: Array) -> Array:
    return softmax(np.concatenate([np.zeros_like(scores), scores], axis=1))


INVERSE_LINKS: Mapping[Link, Any] = MappingProxyType(
    {
        "identity": lambda scores: scores,
        "log": lambda scores: np.exp(np.minimum(scores, 709)),
        "logit": _logit,
        "half_logit": lambda scores: _logit(2 * scores),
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
        linked: Array = INVERSE_LINKS[model.link](raw)
        return linked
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
        total = total + np.array(model.baseline)
    return total / sum(model.weights) if model.how == "mean" else total


def stack_query(inputs: Array) -> Query:
    """Members' outputs side by side, as the rows that a stack's final model sees."""
    return Query(inputs, tuple(Feature(f"x{j}") for j in range(inputs.shape[1])))


def aligned(member: Member, classes: tuple[Label, ...] | None, query: Query) -> Array:
    """A member's outputs, with a column for each of ``classes`` if it has classes of its own."""
    values, own = outputs(member, query), classes_of(member)
    if own is None or classes is None or own == classes:
        return values
    spread = np.zeros((len(values), len(classes)))
    spread[:, [classes.index(label) for label in own]] = values
    return spread


def contribution(model: Ensemble, member: Member, query: Query) -> Array:
    """What a member adds to a mean, a vote or a sum, before its weight."""
    values = aligned(member, model.classes, query)
    return np.eye(values.shape[1])[values.argmax(axis=1)] if model.how == "vote" else values


def _weighted_sum(model: Ensemble, query: Query) -> Array:
    flat = remembered(model, "routes", lambda: _flatten(model))
    if flat is not None:
        kernels = routing_kernels(len(query.matrix), len(flat.weights))
        parts = np.array_split(query.matrix, query.threads.count if is_compiled(kernels) else 1)
        sums = query.threads.map(
            lambda i: kernels.accumulate(flat.routes, parts[i], *flat[1:]), len(parts)
        )
        return np.concatenate(sums)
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


class _Flat(NamedTuple):
    routes: Routes
    weights: Array
    slots: Array
    width: int


def _flatten(model: Ensemble) -> _Flat | None:
    """The members laid out for one kernel call, if they are trees that read rows as it does."""
    entries: list[tuple[Any, float, int]] = []
    for member, weight in zip(model.members, model.weights, strict=True):
        if isinstance(member, Ensemble) and member.how == "join" and set(member.weights) == {1}:
            entries += [(tree, weight, slot) for slot, tree in enumerate(member.members)]
        else:
            entries.append((member, weight, 0))
    classes = None if model.how == "sum" else model.classes
    if not entries or not all(
        isinstance(tree, Tree) and (tree.features, tree.classes) == (model.features, classes)
        for tree, _, _ in entries
    ):
        return None
    trees, weights, slots = zip(*entries, strict=True)
    if max(slots) and any(tree.outputs > 1 for tree in trees):
        return None
    routes = lay_out(trees, votes=model.how == "vote")
    return _Flat(routes, np.array(weights), np.array(slots), max(slots) + trees[0].outputs)
