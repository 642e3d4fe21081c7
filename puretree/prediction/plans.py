"""What is worked out once for a model, so that every later prediction starts at once."""

import functools
import weakref
from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from puretree._engine.routing.layout import Routes, Terms, lay_out
from puretree.records.ensemble import Ensemble, Member, Model
from puretree.records.schema import Label, label_array
from puretree.records.table import LEAF
from puretree.records.tree import Tree
from puretree.values import Array

M = TypeVar("M", bound=Model)
T = TypeVar("T")


def _once_a_model(derive: Callable[[M], T]) -> Callable[[M], T]:
    """Keep each result for as long as its model lives. Models are frozen, so it stays true.

    The key is the model's identity, since hashing a forest takes longer than predicting a row.
    """
    results: dict[int, T] = {}

    @functools.wraps(derive)
    def kept(model: M) -> T:
        if id(model) not in results:
            results[id(model)] = derive(model)
            weakref.finalize(model, results.pop, id(model), None)
        return results[id(model)]

    return kept


def parts_of(model: Member) -> Iterator[Member]:
    """The trees and users' own models that read the rows, depth first.

    A stack's final model is not among them, since it reads the members' outputs.
    """
    if isinstance(model, Ensemble):
        for member in model.members:
            yield from parts_of(member)
    else:
        yield model


@_once_a_model
def class_labels(model: Model) -> Array | None:
    """The model's classes as an array."""
    return None if model.classes is None else label_array(model.classes)


@_once_a_model
def routes_of(model: Model) -> Routes:
    """The model's trees, laid out for rows with the model's own columns and levels."""
    return lay_out([part for part in parts_of(model) if isinstance(part, Tree)], model.features)


@_once_a_model
def terms_of(model: Ensemble) -> Terms | None:
    """A mean, vote or sum as one sum over ``routes_of(model)``, if it is made of trees alike."""
    rounds = [_trees_side_by_side(member) for member in model.members]
    votes = model.how == "vote"
    values = [_leaf_values(tree, model.classes, votes) for trees in rounds for tree in trees]
    sizes, outputs = {len(trees) for trees in rounds}, {own.shape[1] for own in values}
    if len(sizes) != 1 or len(outputs) != 1:
        return None
    [size], [width] = sizes, outputs
    if not model.features or (votes and size > 1):
        return None
    return Terms(
        values=np.concatenate(values),
        weights=np.repeat(model.weights, size),
        slots=np.tile(width * np.arange(size, dtype=np.int64), len(rounds)),
        width=width * size,
    )


def _trees_side_by_side(member: Member) -> list[Tree]:
    """A tree by itself, or those of a plain join such as a round of softmax; otherwise none."""
    if isinstance(member, Tree):
        return [member]
    if isinstance(member, Ensemble) and member.how == "join" and set(member.weights) == {1}:
        trees = [tree for tree in member.members if isinstance(tree, Tree)]
        return trees if len(trees) == len(member) else []
    return []


def _leaf_values(tree: Tree, classes: tuple[Label, ...] | None, votes: bool) -> Array:
    values = spread(tree.table.value[tree.table.kind == LEAF], tree.classes, classes)
    return as_votes(values) if votes else values


def spread(
    values: Array, own: tuple[Label, ...] | None, classes: tuple[Label, ...] | None
) -> Array:
    """Probabilities of the classes ``own``, with a column for each of ``classes`` instead."""
    if own is None or classes is None or own == classes:
        return values
    widened = np.zeros((len(values), len(classes)))
    widened[:, [classes.index(label) for label in own]] = values
    return widened


def as_votes(values: Array) -> Array:
    """1 for the likeliest class of each row, the first on a tie, and 0 for the others."""
    votes: Array = np.eye(values.shape[1])[values.argmax(axis=1)]
    return votes
