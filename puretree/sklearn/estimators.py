"""The learners as estimators. A default is read from the function, so the two never differ."""

# ruff: noqa: RUF009

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import partial
from numbers import Integral
from typing import Any, Literal, Self

import attrs
import numpy as np
from joblib import effective_n_jobs
from sklearn.utils.validation import check_is_fitted

from puretree import checks
from puretree.criteria.choice import BUILT_IN, CriterionLike, as_criterion, stored_name
from puretree.criteria.criterion import Criterion
from puretree.criteria.fields import weight
from puretree.data.dataset import Dataset
from puretree.data.rows import holdout
from puretree.data.tables import column_names
from puretree.ensembles.adaboost import adaboost
from puretree.ensembles.bagging import random_forest
from puretree.ensembles.gradient import gradient_boost, gradient_rounds
from puretree.ensembles.samplers import Sampler
from puretree.growth import grow
from puretree.losses import Loss
from puretree.pruning.complexity import prune_at
from puretree.records.ensemble import Ensemble, Model
from puretree.scoring import MetricLike
from puretree.sklearn.base import Classifier, ClassWeight, Estimator, Regressor, Rows
from puretree.values import Array

_BOOSTING = gradient_boost, gradient_rounds
_MANY_ROWS = 10_000  # past which early_stopping="auto" stops early, as in scikit-learn


def _options(*learners: Callable[..., object]) -> dict[str, inspect.Parameter]:
    """Each option of the first learner that has it; they all hand the rest to ``grow``."""
    signatures = [inspect.signature(learner) for learner in (*learners, grow)]
    return {name: p for each in reversed(signatures) for name, p in each.parameters.items()}


def _default(name: str, *learners: Callable[..., object]) -> Any:
    return _options(*learners)[name].default


def _handed_on(estimator: Estimator, *learners: Callable[..., object]) -> dict[str, Any]:
    """The estimator's parameters that its learners take under the same names."""
    names = {field.name for field in fields(estimator)} & _options(*learners).keys()
    options = {name: getattr(estimator, name) for name in names}
    if "criterion" in options:
        options["criterion"] = _criterion(options["criterion"])
    return options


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


def _workers(n_jobs: int | None) -> int:
    """As in scikit-learn, -1 is every core, -2 all but one, and ``None`` is joblib's setting."""
    return int(effective_n_jobs(n_jobs)) if isinstance(n_jobs, Integral | None) else n_jobs


def _monotone(monotonic_cst: Any, data: Dataset) -> dict[str, int] | None:
    """From a dict by column, or from a list with -1, 0 or 1 for every column."""
    if monotonic_cst is None:
        return None
    names = [feature.name for feature in data.features]
    if hasattr(monotonic_cst, "items"):
        by_key = dict(monotonic_cst.items())
        return dict(zip(column_names(names, by_key, "monotonic_cst"), by_key.values(), strict=True))
    signs = np.asarray(monotonic_cst)
    if signs.shape != (len(names),) or not np.isin(signs, (-1, 0, 1)).all():
        raise ValueError(
            f"monotonic_cst={monotonic_cst!r:.80} doesn't give -1, 0 or 1 for each of the "
            f"{len(names)} columns. Pass such a list, or a dict like {{{names[0]!r}: 1}}."
        )
    return {name: int(sign) for name, sign in zip(names, signs, strict=True) if sign}


@dataclass(eq=False, repr=False, kw_only=True)
class _Growing(Estimator):
    """The options of ``grow``, which scikit-learn needs as parameters of their own."""

    criterion: CriterionLike | str = None
    max_depth: int | None = _default("max_depth")
    max_nodes: int | None = _default("max_nodes")
    max_leaf_nodes: int | None = _default("max_leaf_nodes")
    min_samples_leaf: float = _default("min_samples_leaf")
    min_samples_split: float = _default("min_samples_split")
    min_samples_level: int | None = _default("min_samples_level")
    min_impurity_decrease: float = _default("min_impurity_decrease")
    max_features: float | str | None = _default("max_features")
    monotonic_cst: Any = None


@dataclass(eq=False, repr=False, kw_only=True)
class _Tree(_Growing):
    min_weight_fraction_leaf: float = 0.0
    ccp_alpha: float = 0.0

    def _learn(self, data: Dataset, validation: Dataset | None, seed: int) -> Model:
        alpha = checks.real("ccp_alpha", self.ccp_alpha, 0, ends="[]")
        share = checks.real(
            "min_weight_fraction_leaf", self.min_weight_fraction_leaf, 0, 0.5, ends="[]"
        )
        options = _handed_on(self)
        criterion = as_criterion(options["criterion"], data.classes is not None)
        if share:
            options["criterion"] = _without_light_leaves(criterion, share * data.weights.sum())
        tree = grow(data, monotone=_monotone(self.monotonic_cst, data), seed=seed, **options)
        tree = attrs.evolve(tree, criterion=stored_name(criterion))
        return prune_at(tree, alpha) if alpha else tree


@dataclass(eq=False, repr=False, kw_only=True)
class _Forest(_Growing):
    n_estimators: int = _default("size", random_forest)
    max_features: float | str | None = _default("max_features", random_forest)
    sampler: Sampler = _default("sampler", random_forest)
    n_jobs: int | None = None

    def _learn(self, data: Dataset, validation: Dataset | None, seed: int) -> Model:
        return random_forest(
            data,
            size=self.n_estimators,
            monotone=_monotone(self.monotonic_cst, data),
            seed=seed,
            workers=_workers(self.n_jobs),
            **_handed_on(self, random_forest),
        )


@dataclass(eq=False, repr=False, kw_only=True)
class _GradientBoost(Estimator):
    n_estimators: int = _default("rounds", *_BOOSTING)
    loss: Loss | None = None
    learning_rate: float = _default("learning_rate", *_BOOSTING)
    max_depth: int | None = _default("max_depth", *_BOOSTING)
    max_leaf_nodes: int | None = _default("max_leaf_nodes", *_BOOSTING)
    min_samples_leaf: float | None = _default("min_samples_leaf", *_BOOSTING)
    min_samples_level: int | None = _default("min_samples_level", *_BOOSTING)
    min_hessian: float | None = _default("min_hessian", *_BOOSTING)
    max_features: float | str | None = _default("max_features", *_BOOSTING)
    l2: float | None = _default("l2", *_BOOSTING)
    subsample: float = _default("subsample", *_BOOSTING)
    max_bins: int | None = _default("max_bins", *_BOOSTING)
    monotonic_cst: Any = None
    early_stopping: bool | Literal["auto"] | None = None
    validation_fraction: float = 0.1
    n_iter_no_change: int | None = None
    metric: MetricLike = None
    n_jobs: int | None = None

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Learn from a table. With ``X_val`` and ``y_val``, those rows decide when to stop."""
        rows, held = Rows(X, y, sample_weight), Rows(X_val, y_val, sample_weight_val)
        if all(part is None for part in held):
            return self._fit(rows)
        if X_val is None or y_val is None:
            raise ValueError("Validation rows need both X_val and y_val. Pass both, or neither.")
        if self.early_stopping is False:
            raise ValueError("X_val is for stopping early, but early_stopping=False. Drop either.")
        return self._fit(rows, held)

    def _share_held_out(self, rows: int) -> float:
        if isinstance(self.validation_fraction, Integral):
            return checks.whole("validation_fraction", self.validation_fraction, 1, rows - 1) / rows
        return checks.real("validation_fraction", self.validation_fraction, 0, 1, ends="()")

    def _stops_early(self, data: Dataset) -> bool:
        checks.one_of("early_stopping", self.early_stopping, (None, True, False, "auto"))
        if self.early_stopping is None:
            return self.n_iter_no_change is not None
        return len(data) > _MANY_ROWS if self.early_stopping == "auto" else self.early_stopping

    def _learn(self, data: Dataset, validation: Dataset | None, seed: int) -> Model:
        if self._stops_early(data) and validation is None:
            data, validation = holdout(data, self._share_held_out(len(data)), seed=seed)
        options = _handed_on(self, *_BOOSTING)
        if validation is None:
            del options["metric"]
        if self.n_iter_no_change is not None:
            options["patience"] = checks.whole("n_iter_no_change", self.n_iter_no_change, 1)
        return gradient_boost(
            data,
            rounds=self.n_estimators,
            validation=validation,
            monotone=_monotone(self.monotonic_cst, data),
            seed=seed,
            workers=_workers(self.n_jobs),
            **options,
        )

    @property
    def n_iter_(self) -> int:
        """How many rounds the model kept."""
        check_is_fitted(self)
        assert isinstance(self.model_, Ensemble)
        return len(self.model_)


@dataclass(eq=False, repr=False, kw_only=True)
class TreeClassifier(Classifier, _Tree):
    """``grow`` for classes, and then ``prune_at`` if ``ccp_alpha`` is positive."""

    class_weight: ClassWeight = None


class TreeRegressor(Regressor, _Tree):
    """``grow`` for numbers, and then ``prune_at`` if ``ccp_alpha`` is positive."""


@dataclass(eq=False, repr=False, kw_only=True)
class ForestClassifier(Classifier, _Forest):
    """``random_forest`` for classes."""

    class_weight: ClassWeight = None


class ForestRegressor(Regressor, _Forest):
    """``random_forest`` for numbers."""


@dataclass(eq=False, repr=False, kw_only=True)
class GradientBoostClassifier(Classifier, _GradientBoost):
    """``gradient_boost`` for classes."""

    class_weight: ClassWeight = None


class GradientBoostRegressor(Regressor, _GradientBoost):
    """``gradient_boost`` for numbers."""


@dataclass(eq=False, repr=False, kw_only=True)
class AdaBoostClassifier(Classifier):
    """``adaboost`` over trees of ``max_depth``. Its probabilities are shares of the vote."""

    n_estimators: int = _default("rounds", adaboost)
    learning_rate: float = _default("learning_rate", adaboost)
    criterion: CriterionLike | str = None
    max_depth: int | None = 1

    def _learn(self, data: Dataset, validation: Dataset | None, seed: int) -> Model:
        return adaboost(
            data,
            learner=partial(grow, criterion=_criterion(self.criterion), max_depth=self.max_depth),
            rounds=self.n_estimators,
            learning_rate=self.learning_rate,
            seed=seed,
        )
