"""Any model as weighted terms, a baseline and a link.

This is the one place that says what ``Ensemble.how`` means. Prediction, SQL, ONNX and Shapley
values all work from it, and add the terms in its order, so that they round alike.
"""

import functools
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import accumulate
from typing import TypeVar, cast

import attrs
import numpy as np

from puretree.records.ensemble import Ensemble, Link, Member, Model, classes_of
from puretree.records.schema import Label
from puretree.records.tree import Tree
from puretree.values import Array

T = TypeVar("T")


@attrs.frozen
class Term:
    """What one ``member`` adds to a model's scores, from the score at position ``first`` on."""

    member: Member  # a tree, an inner ensemble or a user's own model
    weight: float = 1.0
    classes: tuple[Label, ...] | None = None  # it adds to the score of each of these
    votes: bool = False  # all of its weight goes to its likeliest class, the first on a tie
    first: int = 0

    @property
    def width(self) -> int:
        """How many scores it adds to, or 0 if only a user's own model could tell."""
        if self.classes is not None:
            return len(self.classes)
        return (self.member.outputs or 0) if isinstance(self.member, Tree | Ensemble) else 0

    def adds(self, outputs: Array) -> Array:
        """What it adds for each row of the member's ``outputs``."""
        own = classes_of(self.member)
        if own is not None and self.classes is not None and own != self.classes:
            widened = np.zeros((len(outputs), len(self.classes)))
            widened[:, [self.classes.index(label) for label in own]] = outputs
            outputs = widened
        if self.votes:
            outputs = np.eye(outputs.shape[1])[outputs.argmax(axis=1)]
        return self.weight * outputs


@attrs.frozen(eq=False)
class Flat:
    """The model's outputs are ``link((sum of the terms + baseline) / divisor)``.

    In a stack, those are the columns that the ``final`` model reads.
    """

    terms: tuple[Term, ...]
    width: int  # how many scores there are, or 0 if only a user's own model could tell
    baseline: tuple[float, ...] = ()  # only a sum has one
    divisor: float | None = None  # the total weight of a mean or a vote
    link: Link = "identity"
    side_by_side: bool = False  # each term has scores of its own
    final: Term | None = None

    @cached_property
    def trees(self) -> tuple[Tree, ...]:
        """Each term's tree, if they all have one."""
        trees = tuple(term.member for term in self.terms if isinstance(term.member, Tree))
        return trees if len(trees) == len(self.terms) else ()

    @property
    def has_whole_leaves(self) -> bool:
        """Whether it is made of trees that each add to every score."""
        return bool(self.trees) and all(term.width == self.width for term in self.terms)


def cached_per_model(derive: Callable[[Model], T]) -> Callable[[Model], T]:
    """Keep the result with the model. That is frozen, so the result stays true."""

    @functools.wraps(derive)
    def kept(model: Model) -> T:
        if derive not in model._derived:
            model._derived[derive] = derive(model)
        return cast(T, model._derived[derive])

    return kept


@cached_per_model
def flatten(model: Model) -> Flat:
    """An inner ensemble stays one term, since it is finished before it is added."""
    if isinstance(model, Tree):
        return Flat((Term(model, classes=model.classes),), model.outputs)
    terms = [term_of(model, *pair) for pair in zip(model.members, model.weights, strict=True)]
    if model.how in ("mean", "vote"):
        return Flat(tuple(terms), model.outputs or 0, divisor=sum(model.weights))
    if model.how == "sum":
        opened = tuple(inner for term in terms for inner in _opened(term))
        return Flat(opened, len(model.baseline), model.baseline, link=model.link)
    widths = [term.width for term in terms]
    firsts = accumulate(widths, initial=0)
    placed = [attrs.evolve(term, first=first) for term, first in zip(terms, firsts, strict=False)]
    final = None if model.final is None else term_of(model, model.final, 1.0)
    return Flat(tuple(placed), sum(widths) if all(widths) else 0, side_by_side=True, final=final)


def term_of(model: Ensemble, member: Member, weight: float) -> Term:
    """A member's place in its ensemble. A stack leaves the weighing to its final model."""
    classes = None if model.how == "sum" else model.classes
    return Term(member, 1.0 if model.how == "stack" else weight, classes, model.how == "vote")


def _opened(term: Term) -> list[Term]:
    """The trees of a round of boosting that has one for each score; or else the term itself."""
    join = term.member
    if isinstance(join, Ensemble) and join.how == "join" and set(join.weights) == {1}:
        inner = flatten(join)
        if inner.trees:
            return [Term(own.member, term.weight, first=own.first) for own in inner.terms]
    return [term]


def base_models(model: Member) -> Iterator[Member]:
    """The trees and users' own models that read the rows, depth first.

    A stack's final model is not among them, since it reads the members' outputs.
    """
    if isinstance(model, Ensemble):
        for member in model.members:
            yield from base_models(member)
    else:
        yield model
