"""One model from several, with their columns, levels and classes matched by name."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, TypeAlias, TypeVar

from puretree import checks
from puretree.data.dataset import Dataset
from puretree.records.ensemble import Ensemble, Member, as_member, classes_of
from puretree.records.schema import KINDS, Feature, Label, folded, in_order
from puretree.records.tree import Tree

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
    return Ensemble(shared_features(members), _shared_classes(members), members, weights, how)


def _shared_classes(members: Sequence[Member]) -> tuple[Label, ...] | None:
    """Every class that a member has, or ``None`` if none is a classifier."""
    each = [classes for classes in map(classes_of, members) if classes is not None]
    if len({frozenset(isinstance(label, str) for label in own) for own in each}) > 1:
        raise ValueError(
            f"Some members' classes are text and others' are not: {each!r:.100}. "
            "Write the labels the same way in every table."
        )
    return _union(each, "The classes") if each else None


def _union(each: Sequence[tuple[Label, ...]], title: str) -> tuple[Label, ...]:
    """All the labels. Two spellings of one are refused, unless some member tells them apart."""
    labels, known = in_order(label for own in each for label in own), set(map(frozenset, each))
    first: dict[str, Label] = {}
    for label in labels:
        twin = first.setdefault(folded(label), label)
        if twin is not label and not any({twin, label} <= own for own in known):
            raise ValueError(
                f"{title} include {twin!a:.60} in one model and {label!a:.60} in another, which "
                "differ only in type, padding, case or Unicode form. Write them one way in every "
                "table."
            )
    return labels


def shared_features(
    members: Sequence[Member], first: tuple[Feature, ...] = ()
) -> tuple[Feature, ...]:
    """Every column that a member has, after those in ``first``, each with all of its levels."""
    models = [member for member in members if isinstance(member, Tree | Ensemble)]
    tables = [first, *(model.features for model in models)]
    distinct = list({id(features): features for features in tables if features}.values())
    if all(features == distinct[0] for features in distinct[1:]):
        return distinct[0] if distinct else ()
    versions: dict[str, list[Feature]] = {}
    for features in distinct:
        for feature in features:
            versions.setdefault(feature.name, []).append(feature)
    return tuple(_merged(each, models) for each in versions.values())


def _merged(versions: list[Feature], models: Sequence[Tree | Ensemble]) -> Feature:
    """One column that stands for what each model knows under its name."""
    name, kinds = versions[0].name, {feature.kind for feature in versions}
    # A column that was blank in some table counts as numbers there, but nothing splits on it.
    splitting = (model for model in models if name in model.columns_used)
    if len(kinds) > 1 and not any(Feature(name) in model.features for model in splitting):
        kinds.discard("number")
    if len(kinds) > 1:
        raise ValueError(
            f"Column {name!r} holds {' and '.join(sorted(KINDS[k] for k in kinds))} in "
            "different members. Give it one type in every table, with categorical= if need be."
        )
    levels = _union([feature.levels for feature in versions], f"The levels of column {name!r}")
    orders = {feature for feature in versions if feature.ordered}
    if not orders:
        return Feature(name, kinds.pop(), levels)
    ordered = next(feature for feature in versions if feature.ordered)
    if len(orders) > 1 or len(levels) > len(ordered.levels):
        raise ValueError(
            f"Column {name!r} has the order {ordered.levels!r:.100} in one model, but other "
            "levels or another order in another. Declare the same ordered= for every table."
        )
    return ordered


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
    features = shared_features(members, data.features)
    return Ensemble(
        features, data.classes, members, weights, target_names=data.target_names, **fields
    )
