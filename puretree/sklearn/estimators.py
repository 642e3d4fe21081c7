"""The learners as estimators. A default is read from the function, so the two never differ."""

# ruff: noqa: RUF009

import inspect
from dataclasses import dataclass
from functools import partial
from typing import Any

from puretree import checks
from puretree.criteria.choice import BUILT_IN
from puretree.data.dataset import Dataset
from puretree.ensembles.adaboost import adaboost
from puretree.ensembles.bagging import random_forest
from puretree.ensembles.gradient import gradient_boost, gradient_rounds
from puretree.growth.grow import grow
from puretree.losses import Loss
from puretree.pruning.complexity import prune_at
from puretree.records.ensemble import Model
from puretree.sklearn.base import Classifier, Estimator, Regressor


def _default(name: str, *learners: Any) -> Any:
    """The default in the first learner that has the option; they all hand the rest to ``grow``."""
    signatures = (inspect.signature(learner).parameters for learner in (*learners, grow))
    return next(options[name].default for options in signatures if name in options)


def _criterion(criterion: Any) -> Any:
    named = isinstance(criterion, str)
    return BUILT_IN[checks.one_of("criterion", criterion, BUILT_IN)] if named else criterion


@dataclass(eq=False, repr=False, kw_only=True)
class _Tree(Estimator):
    criterion: Any = None
    max_depth: int | None = _default("max_depth")
    max_nodes: int | None = _default("max_nodes")
    max_leaf_nodes: int | None = _default("max_leaf_nodes")
    min_samples_leaf: float = _default("min_samples_leaf")
    min_samples_split: float = _default("min_samples_split")
    min_samples_level: int = _default("min_samples_level")
    min_impurity_decrease: float = _default("min_impurity_decrease")
    max_features: Any = _default("max_features")
    ccp_alpha: float = 0.0

    def _learn(self, data: Dataset, **options: Any) -> Model:
        alpha = checks.real("ccp_alpha", options.pop("ccp_alpha"), 0, ends="[]")
        tree = grow(data, **options | {"criterion": _criterion(self.criterion)})
        return prune_at(tree, alpha) if alpha else tree


@dataclass(eq=False, repr=False, kw_only=True)
class _Forest(Estimator):
    n_estimators: int = _default("size", random_forest)
    criterion: Any = None
    max_depth: int | None = _default("max_depth", random_forest)
    max_leaf_nodes: int | None = _default("max_leaf_nodes", random_forest)
    min_samples_leaf: float = _default("min_samples_leaf", random_forest)
    min_samples_split: float = _default("min_samples_split", random_forest)
    min_samples_level: int = _default("min_samples_level", random_forest)
    min_impurity_decrease: float = _default("min_impurity_decrease", random_forest)
    max_features: Any = _default("max_features", random_forest)
    sampler: Any = _default("sampler", random_forest)
    n_jobs: int | None = None

    def _learn(self, data: Dataset, **options: Any) -> Model:
        size, workers = options.pop("n_estimators"), options.pop("n_jobs") or 1
        options["criterion"] = _criterion(self.criterion)
        return random_forest(data, size=size, workers=workers, **options)


@dataclass(eq=False, repr=False, kw_only=True)
class _GradientBoost(Estimator):
    n_estimators: int = _default("rounds", gradient_boost)
    loss: Loss | None = None
    learning_rate: float = _default("learning_rate", gradient_boost, gradient_rounds)
    max_depth: int | None = _default("max_depth", gradient_boost, gradient_rounds)
    max_leaf_nodes: int | None = _default("max_leaf_nodes", gradient_boost, gradient_rounds)
    min_samples_leaf: float | None = _default("min_samples_leaf", gradient_boost, gradient_rounds)
    min_samples_level: int = _default("min_samples_level", gradient_boost, gradient_rounds)
    max_features: Any = _default("max_features", gradient_boost, gradient_rounds)
    l2: float = _default("l2", gradient_boost, gradient_rounds)
    subsample: float = _default("subsample", gradient_boost, gradient_rounds)
    max_bins: int | None = _default("max_bins", gradient_boost, gradient_rounds)
    n_jobs: int | None = None

    def _learn(self, data: Dataset, **options: Any) -> Model:
        rounds, workers = options.pop("n_estimators"), options.pop("n_jobs") or 1
        return gradient_boost(data, rounds=rounds, workers=workers, **options)


class TreeClassifier(Classifier, _Tree):
    """``grow`` for classes, and then ``prune_at`` if ``ccp_alpha`` is positive."""


class TreeRegressor(Regressor, _Tree):
    """``grow`` for numbers, and then ``prune_at`` if ``ccp_alpha`` is positive."""


class ForestClassifier(Classifier, _Forest):
    """``random_forest`` for classes."""


class ForestRegressor(Regressor, _Forest):
    """``random_forest`` for numbers."""


class GradientBoostClassifier(Classifier, _GradientBoost):
    """``gradient_boost`` for classes."""


class GradientBoostRegressor(Regressor, _GradientBoost):
    """``gradient_boost`` for numbers."""


@dataclass(eq=False, repr=False, kw_only=True)
class AdaBoostClassifier(Classifier):
    """``adaboost`` over trees of ``max_depth``. Its probabilities are shares of the vote."""

    n_estimators: int = _default("rounds", adaboost)
    learning_rate: float = _default("learning_rate", adaboost)
    criterion: Any = None
    max_depth: int | None = 1

    def _learn(self, data: Dataset, **options: Any) -> Model:
        criterion, depth = _criterion(options.pop("criterion")), options.pop("max_depth")
        learner = partial(grow, criterion=criterion, max_depth=depth)
        return adaboost(data, learner=learner, rounds=options.pop("n_estimators"), **options)
