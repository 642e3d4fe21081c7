"""From what a user passes as ``criterion=`` to a ``Criterion``."""

from collections.abc import Mapping
from operator import attrgetter
from types import MappingProxyType
from typing import TypeAlias

from puretree.criteria.criterion import Criterion, OfSums
from puretree.criteria.impurities import Impurity, entropy, from_impurity, gini, misclassification
from puretree.criteria.regression import poisson, squared_error

CriterionLike: TypeAlias = Criterion | OfSums | None

BUILT_IN: Mapping[str, Criterion] = MappingProxyType(
    {c.name: c for c in (gini, entropy, misclassification, squared_error, poisson)}
)


def as_criterion(criterion: CriterionLike, classifying: bool) -> Criterion:
    """The task's default for ``None``; a bare function is an impurity."""
    if criterion is None:
        return gini if classifying else squared_error
    if not isinstance(criterion, Criterion):
        if not callable(criterion):
            raise TypeError(
                f"criterion={criterion!r} is not a criterion. Pass the object itself, such as "
                "pt.entropy, a function of class proportions, or a pt.Criterion."
            )
        criterion = from_impurity(criterion)
    if isinstance(criterion, Impurity) and not classifying:
        raise ValueError(
            f"criterion {criterion.name!r} is an impurity of classes, but the targets are numbers. "
            "Use pt.squared_error, or make the data with pt.classification."
        )
    return criterion


def stored_name(criterion: Criterion) -> str:
    """The name that a tree keeps. A user's criterion never passes for the built-in of its name."""
    namesake = BUILT_IN.get(criterion.name, criterion)
    formulas = attrgetter("gain", "statistics", "value")
    is_custom = formulas(namesake) != formulas(criterion)
    return f"custom {criterion.name}" if is_custom else criterion.name
