"""What ``Ensemble`` and its checks both need, so that only one of them imports the other."""

from typing import Any, Literal, TypeAlias

import numpy as np

from puretree.records.schema import Feature, Label
from puretree.records.text import unpadded
from puretree.records.tree import Directions, Tree
from puretree.values import Value

How: TypeAlias = Literal["mean", "vote", "sum", "join", "stack"]
Link: TypeAlias = Literal["identity", "log", "logit", "half_logit", "softmax"]


class EnsembleBase(Value):
    """The attributes that the checks read. ``Ensemble``, the only subclass, defines them."""

    __slots__ = ()

    all_features: tuple[Feature, ...]
    classes: tuple[Label, ...] | None
    members: tuple[Any, ...]
    weights: tuple[float, ...]
    how: How
    baseline: tuple[float, ...]
    link: Link
    final: Any
    sampling: Any
    loss: str | None
    first_round: int | None
    target_names: tuple[str, ...]
    monotone: Directions

    @property
    def outputs(self) -> int | None:
        raise NotImplementedError

    @property
    def columns_used(self) -> frozenset[str]:
        raise NotImplementedError


def classes_of(model: object) -> tuple[Label, ...] | None:
    """A model's classes in the order of its probabilities, or ``None`` for regression."""
    if isinstance(model, (Tree, EnsembleBase)):
        return model.classes
    classes = getattr(model, "classes_", None)
    return None if classes is None else tuple(map(unpadded, np.asarray(classes).tolist()))


def outputs_of(model: object) -> int | None:
    """How many numbers a model predicts, or ``None`` if only a foreign model could tell."""
    return model.outputs if isinstance(model, (Tree, EnsembleBase)) else None
