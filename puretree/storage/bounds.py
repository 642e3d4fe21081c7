"""What a model file can hold. It is asked before saving and after loading."""

import math

import numpy as np

from puretree.records.ensemble import Ensemble, Member
from puretree.records.schema import MAX_CLASSES
from puretree.records.tree import Tree
from puretree.storage.plain import fault

MAX_NESTING = 50  # ensembles inside one another
_LARGEST_SUM = 1e300


def check_storable(model: Member) -> None:
    """Refuse a model that holds code, nests too deep, or could overflow as it predicts."""
    _reach(model, "model", depth=0)


def _reach(model: Member, place: str, depth: int) -> float:
    """A bound on the size of the numbers that the model predicts."""
    if isinstance(model, Tree):
        sizes = np.abs(model.table.value)
        return float(sizes.item(sizes.argmax()))  # on a small tree, far quicker than max
    if not isinstance(model, Ensemble):
        raise TypeError(
            f"{place} is a {type(model).__name__}, which is code, and a model file holds none. "
            "Save the puretree members on their own, or pickle the ensemble."
        )
    if depth >= MAX_NESTING or len(model.classes or ()) > MAX_CLASSES:
        raise fault(place, f"is past the limit of {MAX_NESTING} levels or {MAX_CLASSES} classes")
    reaches = [_reach(each, f"{place}.members[{i}]", depth + 1) for i, each in enumerate(model)]
    if model.final is not None:
        return _reach(model.final, f"{place}.final", depth + 1)
    if model.how == "vote":
        reaches = [1.0] * len(model)
    total = sum(weight * reach for weight, reach in zip(model.weights, reaches, strict=True))
    total += max(map(abs, model.baseline), default=0)
    if not total < _LARGEST_SUM:
        raise fault(place, f"has weights and values that could add up past {_LARGEST_SUM}")
    if model.how in ("mean", "vote"):
        return max(reaches)
    if model.link == "log":  # the bound is loose, so it is capped near the largest target
        return math.exp(min(total, 350))
    return total if model.link == "identity" else 1.0
