"""One model from several, with their columns, levels and classes matched by name."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, TypeAlias, TypeVar

from puretree import checks
from puretree.data.dataset import Dataset
from puretree.prediction.foreign import classes_of
from puretree.records.ensemble import Ensemble, Member
from puretree.records.schema import KINDS, Feature, Label, in_order
from puretree.records.table import LEAF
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
    model = _as_member(learner(data, seed=seed), origin)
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


def _as_member(model: Any, origin: str) -> Member:
    if not isinstance(model, Tree | Ensemble) and not hasattr(model, "predict"):
        raise TypeError(
            f"{origin} {model!r:.80}, which is not a model. "
            "Use a Tree, an Ensemble, or an object with a predict method."
        )
    member: Member = model
    return member


def combine(
    models: Iterable[Member],
    *,
    weights: Iterable[float] | None = None,
    how: Literal["mean", "vote"] = "mean",
) -> Ensemble:
    """The weighted mean, or vote, of models from different algorithms or different tables."""
    members = [_as_member(model, "models holds") for model in listed("models", models)]
    classes = shared_classes(members)
    if checks.one_of("how", how, ("mean", "vote")) == "vote" and classes is None:
        raise ValueError('how="vote" needs classes, but these are regression models. Use "mean".')
    weights = [1.0] * len(members) if weights is None else listed("weights", weights)
    return Ensemble(shared_features(members), classes, members, weights, how)


def shared_classes(members: Sequence[Member]) -> tuple[Label, ...] | None:
    """Every class that a member has. Regression members must predict as many numbers."""
    each = [classes_of(member) for member in members]
    if None not in each:
        classes = in_order(label for own in each for label in own or ())
        if len({frozenset(isinstance(label, str) for label in own or ()) for own in each}) > 1:
            raise ValueError(
                f"Some members' classes are text and others' are not: {classes!r:.100}. "
                "Write the labels the same way in every table."
            )
        return classes
    widths = {width for member in members if (width := _width(member))}
    if any(each) or len(widths) > 1:
        raise ValueError(
            f"The members {members!r:.200} predict different things. "
            "Combine only classifiers, or only regression models with the same outputs. "
            "A classifier of your own needs a classes_ attribute."
        )
    return None


def _width(model: Member) -> int | None:
    """How many numbers a regression model predicts, where that can be known without asking it."""
    if not isinstance(model, Ensemble):
        return model.outputs if isinstance(model, Tree) else None
    if model.how in ("sum", "join"):
        return len(model.baseline) or None
    return _width(model.members[0] if model.final is None else model.final)


def _splits_on(model: Member, name: str) -> bool:
    if isinstance(model, Tree):
        used = set(model.table.feature[model.table.kind != LEAF].tolist())
        return any(model.features[j].name == name for j in used)
    return isinstance(model, Ensemble) and any(_splits_on(member, name) for member in model)


def shared_features(
    members: Sequence[Member], first: tuple[Feature, ...] = ()
) -> tuple[Feature, ...]:
    """Every column that a member has, after those in ``first``, each with all of its levels."""
    own = [member for member in members if isinstance(member, Tree | Ensemble)]
    lists = list({id(fs): fs for fs in (first, *(m.features for m in own)) if fs}.values())
    if all(features == lists[0] for features in lists[1:]):
        return lists[0] if lists else ()
    versions: dict[str, list[Feature]] = {}
    for features in lists:
        for feature in features:
            versions.setdefault(feature.name, []).append(feature)
    merged = []
    for name, features_named in versions.items():
        kinds = {feature.kind for feature in features_named}
        # A column that was blank in some table counts as numbers there, but nothing splits on it.
        numeric = (m for m in own if Feature(name) in m.features)
        if len(kinds) > 1 and not any(_splits_on(member, name) for member in numeric):
            kinds.discard("number")
        if len(kinds) > 1:
            raise ValueError(
                f"Column {name!r} holds {' and '.join(sorted(KINDS[k] for k in kinds))} in "
                "different members. Give it one type in every table, with categorical= if need be."
            )
        levels = in_order(level for feature in features_named for level in feature.levels)
        merged.append(Feature(name, kinds.pop(), levels))
    return tuple(merged)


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
    shared_classes(members)
    own = [m.features if isinstance(m, Tree | Ensemble) else data.features for m in members]
    features = (
        data.features
        if all(fs is data.features for fs in own)
        else shared_features(members, data.features)
    )
    return Ensemble(features, data.classes, members, weights, **fields)
