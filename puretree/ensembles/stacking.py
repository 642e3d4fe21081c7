"""Stacking: learning how to combine models from their out-of-fold predictions."""

from collections.abc import Iterable
from typing import Any

import attrs
import numpy as np

from puretree import checks, seeds
from puretree.data.dataset import Dataset, regression, rows_at
from puretree.data.folds import Folds, folds_of
from puretree.ensembles.combining import Learner, as_learner, ensemble_of, learn, listed
from puretree.ensembles.members import Fit, Workers, run_members
from puretree.prediction.outputs import aligned
from puretree.prediction.query import Query
from puretree.records.ensemble import Ensemble, Member
from puretree.scoring import wanted_outputs
from puretree.values import Array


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
    parts = folds_of(data, folds, k, seed, groups)
    learners = [as_learner(learner, "learners") for learner in listed("learners", learners)]
    final = None if final is None else as_learner(final, "final")
    size, rows = len(learners), np.concatenate([fold.held for fold in parts])
    in_order = rows.argsort(kind="stable")

    def member(i: int) -> tuple[Member, Array]:
        """Learner ``i``'s model of all the data, and its outputs for each row when held out."""
        learner, own_seed, by_fold = learners[i], seeds.derive(seed, i), []
        for train, held in parts:
            model = learn(learner, rows_at(data, train), own_seed)
            by_fold.append(aligned(model, data.classes, Query(rows_at(data, held), data.features)))
        return Fit(learner, data, 1)(data.weights, own_seed), np.concatenate(by_fold)[in_order]

    members, predicted = zip(*run_members(member, range(size), workers, progress), strict=True)
    held = rows_at(data, rows[in_order])
    if final is None:
        errors = np.array([values - wanted_outputs(held, values) for values in predicted])
        errors *= np.sqrt(held.weights / held.weights.max())[:, None]
        return ensemble_of(data, members, _least_squares_mix(errors.reshape(size, -1)))
    inputs = regression(np.concatenate(predicted, axis=1), held.weights)
    inputs = attrs.evolve(held, features=inputs.features, columns=inputs.columns, bins=None)
    last = learn(final, inputs, seeds.derive(seed, size))
    return ensemble_of(data, members, [1.0] * size, how="stack", final=last)


def _least_squares_mix(errors: Array) -> Array:
    """Weights, not negative and adding up to 1, that minimise the mixed error's square.

    Each step moves the best amount of weight from the worst member to the best.
    """
    errors = errors / (np.abs(errors).max() or 1)
    products = np.array([(errors * row).sum(axis=1) for row in errors])
    weights = np.full(len(errors), 1 / len(errors))
    for _ in range(10_000):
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
