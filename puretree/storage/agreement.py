"""Whether an ensemble's parts fit together. It is asked before saving and after loading."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from puretree.records.ensemble import MAX_NESTING, Ensemble, Model
from puretree.records.schema import KINDS, MAX_CLASSES, Feature
from puretree.records.table import LEAF
from puretree.records.tree import Tree
from puretree.storage.plain import fault, unexpected

_LARGEST_SUM = 1e300


class _Answer(NamedTuple):
    """What a model gives for a row: how many numbers, and how large they can be."""

    width: int
    reach: float


def check_ensemble(model: Ensemble) -> None:
    """Refuse an ensemble that could not predict, or that holds a user's own model."""
    _check(model, "model", 0, None)


def _check(model: Any, place: str, depth: int, by_name: dict[str, Feature] | None) -> _Answer:
    """``by_name`` is the model's features, where its ensemble has the same and has listed them."""
    if isinstance(model, Tree):
        return _Answer(model.outputs, float(np.abs(model.table.value).max()))
    if not isinstance(model, Ensemble):
        raise TypeError(
            f"{place} is a {type(model).__name__}, which is code, and a model file holds none. "
            "Save the puretree members on their own, or pickle the ensemble."
        )
    if depth >= MAX_NESTING or len(model.classes or ()) > MAX_CLASSES:
        raise fault(place, f"is past the limit of {MAX_NESTING} levels or {MAX_CLASSES} classes")
    by_name, answers = by_name or {feature.name: feature for feature in model.features}, []
    for i, member in enumerate(model.members):
        here, shared = f"{place}.members[{i}]", getattr(member, "features", None) is model.features
        answers.append(_check(member, here, depth + 1, by_name if shared else None))
        assert isinstance(member, Tree | Ensemble)
        _check_classes(member, None if model.how in ("sum", "join") else model.classes, here)
        if not shared:
            _check_features(member, by_name.get, here)
    widths = [len(model.classes) if model.classes else answer.width for answer in answers]
    if model.how == "stack":
        return _check_final(model, sum(widths), f"{place}.final", depth)
    return _Answer(_width(model, answers, place), _reach(model, answers, place))


def _check_classes(member: Model, classes: tuple[Any, ...] | None, place: str) -> None:
    own = member.classes
    if own is not classes and not (own and classes and set(own) <= set(classes)):
        wanted = "null, for regression" if classes is None else "among its ensemble's classes"
        raise unexpected(f"{place}.classes", own, wanted)


def _check_features(member: Model, offered: Callable[[str], Feature | None], place: str) -> None:
    used = _used(member)
    for j, own in enumerate(member.features):
        here, given = f"{place}.features[{j}]", offered(own.name)
        if given is None:
            raise unexpected(f"{here}.name", own.name, "a column that its ensemble passes on")
        # A column that was blank in a member's table counts as numbers, and nothing splits on it.
        if own.kind != given.kind and (own.kind != "number" or own.name in used):
            raise unexpected(f"{here}.kind", own.kind, f"for {KINDS[given.kind]}, as it is passed")
        if unknown := [level for level in own.levels if level not in given.positions]:
            raise unexpected(f"A level of {here}", unknown[0], "among its ensemble's levels")


def _used(model: Any) -> set[str]:
    if isinstance(model, Ensemble):
        return set().union(*map(_used, model.members))
    columns = np.unique(model.table.feature[model.table.kind != LEAF]).tolist()
    return {model.features[j].name for j in columns}


def _check_final(model: Ensemble, inputs: int, place: str, depth: int) -> _Answer:
    def offered(name: str) -> Feature | None:
        j = int(name[1:]) if name[1:].isdecimal() and len(name) < 20 else inputs
        return Feature(name) if j < inputs and name == f"x{j}" else None

    answer = _check(model.final, place, depth + 1, None)
    assert isinstance(model.final, Tree | Ensemble)
    _check_classes(model.final, model.classes, place)
    _check_features(model.final, offered, place)
    return answer._replace(width=len(model.classes)) if model.classes else answer


def _width(model: Ensemble, answers: list[_Answer], place: str) -> int:
    classes, scores = len(model.classes or ()), len(model.baseline)
    if model.how == "sum":
        fits = {
            "identity": scores and not classes,
            "log": scores and not classes,
            "softmax": scores and scores == classes,
        }.get(model.link, (scores, classes) == (1, 2))
        if not fits:
            cause = f"doesn't go with {scores} numbers in the baseline and {classes} classes"
            raise fault(f"{place}.link, {model.link!r},", cause)
    elif (model.how == "vote" and not classes) or (model.how == "join" and classes):
        raise fault(f"{place}.how, {model.how!r},", f"doesn't go with {classes} classes")
    elif model.how == "join" or classes:
        return classes or sum(answer.width for answer in answers)
    width = scores or answers[0].width
    for i, answer in enumerate(answers):
        if answer.width != width:
            raise fault(f"{place}.members[{i}]", f"predicts {answer.width} numbers, not {width}")
    return classes or width


def _reach(model: Ensemble, answers: list[_Answer], place: str) -> float:
    reaches = [1.0 if model.how == "vote" else answer.reach for answer in answers]
    total = sum(w * reach for w, reach in zip(model.weights, reaches, strict=True))
    total += max(map(abs, model.baseline), default=0)
    if not total < _LARGEST_SUM:
        raise fault(place, f"has weights and values that could add up past {_LARGEST_SUM}")
    if model.how in ("mean", "vote"):
        return max(reaches)
    if model.link == "log":  # the bound is loose, so it is capped near the largest target
        return math.exp(min(total, 350))
    return total if model.link == "identity" else 1.0
