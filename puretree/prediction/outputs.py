"""A model's numbers for some rows: a column for each class or output."""

from collections.abc import Callable, Mapping
from types import MappingProxyType

import numpy as np

from puretree.prediction.flat import Flat, Term, flatten, term_of
from puretree.prediction.query import Query, foreign_outputs
from puretree.prediction.routes import leaves_reached, sum_over_trees, sums_of
from puretree.records.ensemble import Ensemble, Link, Member, Model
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
    if isinstance(model, Tree):
        leaves = leaves_reached(model, query.matrix_for(model.all_features))
        values: Array = model.table.value.take(leaves, axis=0)
        return values
    if not isinstance(model, Ensemble):
        return foreign_outputs(model, query)
    return finished(flatten(model), _sum_of_terms(model, query))


def raw_outputs(model: Model, query: Query) -> Array:
    """Raw scores: a vote's weight for each class, or a sum before its link. Else the outputs."""
    if isinstance(model, Ensemble) and model.how in ("sum", "vote"):
        return _sum_of_terms(model, query) + (model.baseline or 0.0)
    return outputs(model, query)


def finished(flat: Flat, total: Array) -> Array:
    """A model's outputs, from the sum of its terms."""
    if flat.final is not None:
        inputs = Query(total, stack_features(total.shape[1]))
        return flat.final.adds(outputs(flat.final.member, inputs))
    if flat.divisor is not None:
        return total / flat.divisor
    return INVERSE_LINKS[flat.link](total + flat.baseline) if flat.baseline else total


def aligned(member: Member, classes: tuple[Label, ...] | None, query: Query) -> Array:
    """A member's outputs, with a column for each of ``classes`` if it has classes of its own."""
    return Term(member, classes=classes).adds(outputs(member, query))


def contribution(model: Ensemble, member: Member, query: Query) -> Array:
    """What a member adds to a mean, a vote or a sum, before its weight."""
    return term_of(model, member, 1.0).adds(outputs(member, query))


def _sum_of_terms(model: Ensemble, query: Query) -> Array:
    query = query.narrowed(model.all_features)
    flat = flatten(model)
    sums = sums_of(model)
    if sums is not None:
        matrix = query.matrix_for(model.all_features)
        return sum_over_trees(model, sums, matrix, query.threads)
    each = (term.adds(outputs(term.member, query)) for term in flat.terms)
    if flat.side_by_side:
        return np.hstack(list(each))
    total = np.zeros((len(query.matrix), flat.width))
    for term, values in zip(flat.terms, each, strict=True):
        if not total.shape[1]:  # users' own models tell their width by their first answer
            total = np.zeros_like(values)
        if not term.width and values.size != total.size:
            raise ValueError(
                f"The member {term.member!r:.80} has {values.shape[1]} outputs, but the others "
                f"have {total.shape[1]}. Combine only models that predict the same targets."
            )
        total[:, term.first : term.first + values.shape[1]] += values
    return total
