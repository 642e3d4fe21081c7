"""One model from several, with their columns, levels and classes matched by name."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, TypeAlias, TypeVar

from puretree import checks
from puretree.data.confining import Confiner
from puretree.data.dataset import Dataset
from puretree.data.fingerprints import fingerprint_of
from puretree.records.ensemble import Ensemble, Member, Model, as_member, classes_of, own_members
from puretree.records.features import gathered, union
from puretree.records.schema import Label
from puretree.records.tree import Directions
from puretree.scoring import check_task

T = TypeVar("T")
Learner: TypeAlias = Callable[..., Member]  # (data, *, seed) -> model


def as_learner(learner: Learner, name: str = "learner") -> Learner:
    return checks.function(
        name, learner, "of (data, *, seed) that returns a model, as pt.grow does"
    )


def listed(name: str, items: Iterable[T]) -> list[T]:
    """``items`` as a list, if there are any."""
    if not isinstance(items, Iterable):
        raise TypeError(f"{name}={items!r:.80} is not a list. Pass them together: [first, second].")
    if not (found := list(items)):
        raise ValueError(f"{name} is empty, so there is nothing to work with. Pass at least one.")
    return found


def learn(learner: Learner, data: Dataset, seed: int) -> Member:
    """The learner's model, checked."""
    origin = f"The learner {checks.name_of(learner)!r} returned"
    model = as_member(learner(data, seed=seed), origin)
    classes = classes_of(model)
    if (classes is None) != (data.classes is None):
        raise ValueError(
            f"{origin} {model!r:.80} for {data!r}. Return a fitted model for that task; "
            "a classifier of your own needs a classes_ attribute."
        )
    if classes and not set(classes) <= set(data.classes or ()):
        raise ValueError(
            f"{origin} a model with classes {classes!r:.80}, but the data's are "
            f"{data.classes!r:.80}. Fit it to the labels in data.y."
        )
    if isinstance(model, Model):
        check_task(model, data)
    return model


def combine(
    models: Iterable[Member],
    *,
    weights: Iterable[float] | None = None,
    how: Literal["mean", "vote"] = "mean",
) -> Ensemble:
    """The weighted mean, or vote, of models from different algorithms or different tables."""
    members = [as_member(model, "models holds") for model in listed("models", models)]
    how = checks.one_of("how", how, ("mean", "vote"))
    weights = [1.0] * len(members) if weights is None else listed("weights", weights)
    features, classes = gathered(own_members(members)), _shared_classes(members)
    monotone = _shared_constraints(members, classes)
    return Ensemble(features, classes, members, weights, how, monotone=monotone)


def _shared_constraints(members: Sequence[Member], classes: tuple[Label, ...] | None) -> Directions:
    """A mean or a vote is monotone wherever all of its members are, about the same classes."""
    each = {m.monotone if isinstance(m, Model) and m.classes == classes else () for m in members}
    return tuple(set.intersection(*map(set, each))) if each else ()


def _shared_classes(members: Sequence[Member]) -> tuple[Label, ...] | None:
    """Every class that a member has, or ``None`` if none is a classifier."""
    each = [classes for classes in map(classes_of, members) if classes is not None]
    if len({frozenset(isinstance(label, str) for label in own) for own in each}) > 1:
        raise ValueError(
            f"Some members' classes are text and others' are not: {each!r:.100}. "
            "Write the labels the same way in every table."
        )
    return union(each, "The classes") if each else None


def ensemble_of(
    data: Dataset, members: Sequence[Member], weights: Iterable[float], **fields: Any
) -> Ensemble:
    """Members learnt from ``data``, with its classes, and its columns and any they add."""
    refitted = [id(member) for member in members if hasattr(member, "fit")]
    if len(set(refitted)) < len(refitted):
        raise ValueError(
            "The learner returned the same estimator twice, so one fit has overwritten another. "
            "Make a new estimator in each call."
        )
    model = Ensemble(
        gathered(own_members(members), data.features),
        data.classes,
        members,
        weights,
        target_names=data.target_names,
        monotone=() if "final" in fields else _shared_constraints(members, data.classes),
        fingerprint=fingerprint_of(data),
        **fields,
    )
    return Confiner(data)(model)
