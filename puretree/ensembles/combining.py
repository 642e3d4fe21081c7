"""One model from several: by given weights, or by stacking. Columns and classes match by name."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, TypeVar

import attrs
import numpy as np

from puretree import checks, seeds
from puretree.data.confining import Confiner
from puretree.data.dataset import Dataset, rows_at
from puretree.data.fingerprints import fingerprint_of
from puretree.data.folds import Folds, folds_of
from puretree.datasets import regression
from puretree.ensembles.members import (
    BoundLearner,
    Learner,
    Workers,
    as_learner,
    learn,
    run_members,
)
from puretree.prediction.outputs import aligned
from puretree.prediction.query import Query
from puretree.records.ensemble import Ensemble, Member, Model, as_member, classes_of, own_members
from puretree.records.features import gathered, union
from puretree.records.schema import Label
from puretree.records.tree import Directions
from puretree.scoring import wanted_outputs
from puretree.values import Array

T = TypeVar("T")

_MOST_MIXING_STEPS = 10_000


def listed(name: str, items: Iterable[T]) -> list[T]:
    """``items`` as a list, if there are any."""
    if not isinstance(items, Iterable):
        raise TypeError(f"{name}={items!r:.80} is not a list. Pass them together: [first, second].")
    found = list(items)
    if not found:
        raise ValueError(f"{name} is empty, so there is nothing to work with. Pass at least one.")
    return found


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
    features = gathered(own_members(members))
    classes = _shared_classes(members)
    monotone = _shared_constraints(members, classes)
    return Ensemble(features, classes, members, weights, how, monotone=monotone)


def _shared_constraints(members: Sequence[Member], classes: tuple[Label, ...] | None) -> Directions:
    """A mean or a vote is monotone wherever all of its members are, about the same classes."""
    each = {m.monotone if isinstance(m, Model) and m.classes == classes else () for m in members}
    return tuple(set.intersection(*map(set, each))) if each else ()


def _shared_classes(members: Sequence[Member]) -> tuple[Label, ...] | None:
    """Every class that a member has, or ``None`` if none is a classifier."""
    each = [classes for classes in map(classes_of, members) if classes is not None]
    kinds = {frozenset(isinstance(label, str) for label in own) for own in each}
    if len(kinds) > 1:
        raise ValueError(
            f"Some members' classes are text and others' are not: {each!r:.100}. "
            "Write the labels the same way in every table."
        )
    return union(each, "The classes") if each else None


def stack(
    data: Dataset,
    learners: Iterable[Learner],
    *,
    final: Learner | None = None,
    k: int = 5,
    folds: Folds = None,
    groups: Any = None,
    seed: int = 0,
    workers: Workers = 1,
    progress: checks.Progress = None,
) -> Ensemble:
    """One model from each learner, combined in the way that did best on held-out folds.

    By default that is the weighted mean with the least squared error. A ``final`` learner gets the
    members' outputs, side by side, as its columns instead. ``folds`` are pairs ``(train, held)``,
    by default the ``k`` of ``pt.folds``.
    """
    fold_rows = folds_of(data, folds, k, seed, groups)
    learners = [as_learner(learner, "learners") for learner in listed("learners", learners)]
    final = None if final is None else as_learner(final, "final")
    size = len(learners)
    rows = np.concatenate([fold.held for fold in fold_rows])
    in_order = rows.argsort(kind="stable")

    def member(i: int) -> tuple[Member, Array]:
        """Learner ``i``'s model of all the data, and its outputs for each row when held out."""
        learner = learners[i]
        own_seed = seeds.derive(seed, i)
        by_fold = []
        for train, held in fold_rows:
            model = learn(learner, rows_at(data, train), own_seed)
            by_fold.append(aligned(model, data.classes, Query(rows_at(data, held), data.features)))
        return BoundLearner(learner, data, 1)(data.weights, own_seed), np.concatenate(by_fold)[
            in_order
        ]

    members, predicted = zip(*run_members(member, range(size), workers, progress), strict=True)
    held = rows_at(data, rows[in_order])
    if final is None:
        errors = np.array([values - wanted_outputs(held, values) for values in predicted])
        errors *= np.sqrt(held.weights / held.weights.max())[:, None]
        return ensemble_of(data, members, _least_squares_mix(errors.reshape(size, -1)))

    # Only the columns of this data set are kept, so any numbers serve as its targets.
    inputs = regression(np.concatenate(predicted, axis=1), held.weights)
    inputs = attrs.evolve(held, features=inputs.features, columns=inputs.columns, bins=None)
    last = learn(final, inputs, seeds.derive(seed, size))
    return ensemble_of(data, members, [1.0] * size, how="stack", final=last)


def _least_squares_mix(errors: Array) -> Array:
    """Weights, not negative and adding up to 1, that minimise the mixed error's square.

    This is pairwise Frank-Wolfe with an exact line search: each step moves weight from the member
    with the highest slope to the one with the lowest.
    """
    errors = errors / (np.abs(errors).max() or 1)
    products = np.array([(errors * row).sum(axis=1) for row in errors])
    weights = np.full(len(errors), 1 / len(errors))
    for _ in range(_MOST_MIXING_STEPS):
        slope = (products * weights).sum(axis=1)
        best = slope.argmin()
        worst = np.where(weights > 0, slope, -np.inf).argmax()
        curvature = products[best, best] - 2 * products[best, worst] + products[worst, worst]
        if slope[worst] - slope[best] <= 1e-12 * abs(slope[worst]) or curvature <= 0:
            break
        moved = min(weights[worst], (slope[worst] - slope[best]) / curvature)
        weights[best] += moved
        weights[worst] -= moved
    return weights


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
