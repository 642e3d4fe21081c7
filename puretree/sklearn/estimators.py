"""The learners as estimators. A default is read from the function, so the two never differ."""

# ruff: noqa: RUF009

from dataclasses import dataclass
from functools import partial
from typing import Any

import attrs
import numpy as np

from puretree import checks
from puretree.criteria.choice import BUILT_IN, CriterionLike, as_criterion, stored_name
from puretree.criteria.criterion import Criterion
from puretree.criteria.fields import weight
from puretree.data.dataset import Dataset
from puretree.ensembles.adaboost import adaboost
from puretree.ensembles.bagging import random_forest
from puretree.ensembles.samplers import Sampler
from puretree.growth import grow
from puretree.prediction.predict import decision_function
from puretree.pruning.complexity import prune_at
from puretree.records.ensemble import Model
from puretree.sklearn.base import Classifier, ClassWeight, FitArguments, Regressor
from puretree.sklearn.boosting import GradientBoost
from puretree.sklearn.options import Growing, default_of, workers_for
from puretree.splitting.options import Options
from puretree.values import Array, changed


def _criterion(criterion: CriterionLike | str) -> CriterionLike:
    if isinstance(criterion, str):
        return BUILT_IN[checks.one_of("criterion", criterion, BUILT_IN)]
    return criterion


def _without_light_leaves(criterion: Criterion, least: float) -> Criterion:
    """The criterion, but forbidding a child whose weight is less than ``least``."""

    def gain(left: Array, right: Array) -> Array:
        lighter = np.minimum(weight(left), weight(right))
        return np.where(lighter >= least, criterion.gain(left, right), -np.inf)

    return attrs.evolve(criterion, gain=gain, proxy=None, order=None)


@dataclass(eq=False, repr=False, kw_only=True)
class _SingleTree(Growing):
    criterion: CriterionLike | str = None
    min_weight_fraction_leaf: float = 0.0
    ccp_alpha: float = 0.0

    def _learn(self, data: Dataset, rows: FitArguments, seed: int) -> Model:
        alpha = checks.real("ccp_alpha", self.ccp_alpha, 0, ends="[]")
        share = checks.real(
            "min_weight_fraction_leaf", self.min_weight_fraction_leaf, 0, 0.5, ends="[]"
        )
        criterion = as_criterion(_criterion(self.criterion), data.classes is not None)
        used = _without_light_leaves(criterion, share * data.weights.sum()) if share else criterion
        tree = grow(data, criterion=used, seed=seed, **self._options(Options, data))
        tree = changed(tree, criterion=stored_name(criterion))
        return prune_at(tree, alpha) if alpha else tree


@dataclass(eq=False, repr=False, kw_only=True)
class _Forest(Growing):
    n_estimators: int = default_of(random_forest, "size")
    criterion: CriterionLike | str = None
    max_features: float | str | None = default_of(random_forest, "max_features")
    sampler: Sampler = default_of(random_forest, "sampler")
    n_jobs: int | None = None

    def _learn(self, data: Dataset, rows: FitArguments, seed: int) -> Model:
        return random_forest(
            data,
            size=self.n_estimators,
            criterion=_criterion(self.criterion),
            sampler=self.sampler,
            seed=seed,
            workers=workers_for(self.n_jobs),
            **self._options(Options, data),
        )


@dataclass(eq=False, repr=False, kw_only=True)
class TreeClassifier(Classifier, _SingleTree):
    """``grow`` for classes, and then ``prune_at`` if ``ccp_alpha`` is positive."""

    class_weight: ClassWeight = None


@dataclass(eq=False, repr=False, kw_only=True)
class TreeRegressor(Regressor, _SingleTree):
    """``grow`` for numbers, and then ``prune_at`` if ``ccp_alpha`` is positive."""


@dataclass(eq=False, repr=False, kw_only=True)
class ForestClassifier(Classifier, _Forest):
    """``random_forest`` for classes."""

    class_weight: ClassWeight = None


@dataclass(eq=False, repr=False, kw_only=True)
class ForestRegressor(Regressor, _Forest):
    """``random_forest`` for numbers."""


@dataclass(eq=False, repr=False, kw_only=True)
class GradientBoostClassifier(Classifier, GradientBoost):
    """``gradient_boost`` for classes."""

    class_weight: ClassWeight = None

    def decision_function(self, X: Any) -> Array:
        """Each row's raw scores, in the order of ``classes_``. Of two classes, the second's."""
        scores = self._outputs(decision_function, X)
        if scores.shape[1:] == (2,):  # softmax scores both, and their difference is the log-odds
            scores = scores[:, 1] - scores[:, 0]
        return scores


@dataclass(eq=False, repr=False, kw_only=True)
class GradientBoostRegressor(Regressor, GradientBoost):
    """``gradient_boost`` for numbers."""


@dataclass(eq=False, repr=False, kw_only=True)
class AdaBoostClassifier(Classifier):
    """``adaboost`` over trees of ``max_depth``. Its probabilities are shares of the vote."""

    n_estimators: int = default_of(adaboost, "rounds")
    learning_rate: float = default_of(adaboost, "learning_rate")
    criterion: CriterionLike | str = None
    max_depth: int | None = 1

    def _learn(self, data: Dataset, rows: FitArguments, seed: int) -> Model:
        return adaboost(
            data,
            learner=partial(grow, criterion=_criterion(self.criterion), max_depth=self.max_depth),
            rounds=self.n_estimators,
            learning_rate=self.learning_rate,
            seed=seed,
        )
