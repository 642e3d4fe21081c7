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
from puretree.boosting.fitting import gradient_boost
from puretree.boosting.parameters import Parameters
from puretree.criteria.choice import BUILT_IN, CriterionLike, as_criterion, stored_name
from puretree.criteria.criterion import Criterion
from puretree.criteria.fields import weight
from puretree.data.dataset import Dataset
from puretree.data.tables import column_names
from puretree.deriving import derive
from puretree.ensembles.adaboost import adaboost
from puretree.ensembles.bagging import random_forest
from puretree.ensembles.samplers import Sampler
from puretree.growth import grow
from puretree.holding_out import holdout
from puretree.losses import Loss
from puretree.pruning.complexity import prune_at
from puretree.records.ensemble import Ensemble, Model
from puretree.records.formulas import implied_direction
from puretree.scoring import MetricLike
from puretree.sklearn.base import Classifier, ClassWeight, Estimator, FitArguments, Regressor
from puretree.splitting.monotone import directions_on
from puretree.splitting.options import Options
from puretree.suggesting.search import suggest_columns
from puretree.values import Array, changed

_GROWTH = Options()
_ROUND = Parameters()
_MANY_ROWS = 10_000  # past which early_stopping="auto" stops early, as in scikit-learn


def _default(learner: Callable[..., object], name: str) -> Any:
    return inspect.signature(learner).parameters[name].default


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
    """The options of growth, which scikit-learn needs as parameters of their own."""

    max_depth: int | None = _GROWTH.max_depth
    max_nodes: int | None = _GROWTH.max_nodes
    max_leaf_nodes: int | None = _GROWTH.max_leaf_nodes
    min_samples_leaf: float | None = _GROWTH.min_samples_leaf
    min_samples_split: float = _GROWTH.min_samples_split
    min_samples_level: int | None = _GROWTH.min_samples_level
    min_impurity_decrease: float = _GROWTH.min_impurity_decrease
    max_features: float | str | None = _GROWTH.max_features
    monotonic_cst: Any = None

    def _options(self, record: type[Options], data: Dataset) -> dict[str, Any]:
        """The parameters that are fields of this record of options."""
        names = {field.name for field in fields(self)} & attrs.fields_dict(record).keys()
        options = {name: getattr(self, name) for name in names}
        return options | {"monotone": _monotone(self.monotonic_cst, data)}


@dataclass(eq=False, repr=False, kw_only=True)
class _SingleTree(_Growing):
    criterion: CriterionLike | str = None
    min_weight_fraction_leaf: float = 0.0
    ccp_alpha: float = 0.0

    def _learn(self, data: Dataset, validation: Dataset | None, seed: int) -> Model:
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
class _Forest(_Growing):
    n_estimators: int = _default(random_forest, "size")
    criterion: CriterionLike | str = None
    max_features: float | str | None = _default(random_forest, "max_features")
    sampler: Sampler = _default(random_forest, "sampler")
    n_jobs: int | None = None

    def _learn(self, data: Dataset, validation: Dataset | None, seed: int) -> Model:
        return random_forest(
            data,
            size=self.n_estimators,
            criterion=_criterion(self.criterion),
            sampler=self.sampler,
            seed=seed,
            workers=_workers(self.n_jobs),
            **self._options(Options, data),
        )


@dataclass(eq=False, repr=False, kw_only=True)
class _GradientBoost(_Growing):
    n_estimators: int | None = _default(gradient_boost, "rounds")
    loss: Loss | None = _ROUND.loss
    learning_rate: float | None = _ROUND.learning_rate
    max_depth: int | None = _ROUND.max_depth
    max_leaf_nodes: int | None = _ROUND.max_leaf_nodes
    min_samples_leaf: float | None = _ROUND.min_samples_leaf
    min_hessian: float | None = _ROUND.min_hessian
    max_features: float | str | None = _ROUND.max_features
    l2: float | None = _ROUND.l2
    shrink: float = _ROUND.shrink
    subsample: float = _ROUND.subsample
    max_bins: int | None = _ROUND.max_bins
    max_cuts: int | None = _ROUND.max_cuts
    early_stopping: bool | Literal["auto"] | None = None
    validation_fraction: float = 0.1
    n_iter_no_change: int | None = None
    metric: MetricLike = None
    suggest_columns: bool = False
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
        rows = FitArguments(X, y, sample_weight)
        held = FitArguments(X_val, y_val, sample_weight_val)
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

    def _with_suggestions(self, data: Dataset, seed: int) -> Dataset:
        """``data`` with the suggested columns, but for those that could break a constraint."""
        if not checks.one_of("suggest_columns", self.suggest_columns, (True, False)):
            return data
        directions = directions_on(data.features, _monotone(self.monotonic_cst, data))
        formulas = suggest_columns(data, seed=seed, workers=_workers(self.n_jobs))
        return derive(data, [f for f in formulas if implied_direction(f, directions) is not None])

    def _learn(self, data: Dataset, validation: Dataset | None, seed: int) -> Model:
        if self._stops_early(data) and validation is None:
            data, validation = holdout(data, self._share_held_out(len(data)), seed=seed)
        if self.n_iter_no_change is not None:
            checks.whole("n_iter_no_change", self.n_iter_no_change, 1)
        return gradient_boost(
            self._with_suggestions(data, seed),
            rounds=self.n_estimators,
            validation=validation,
            metric=self.metric if validation is not None or self.n_estimators is None else None,
            patience=self.n_iter_no_change,
            seed=seed,
            workers=_workers(self.n_jobs),
            **self._options(Parameters, data),
        )

    @property
    def n_iter_(self) -> int:
        """How many trees the model kept."""
        check_is_fitted(self)
        assert isinstance(self.model_, Ensemble)
        return len(self.model_)

    @property
    def learning_rate_(self) -> float:
        """The rate at which they were added, which folds may have chosen."""
        check_is_fitted(self)
        assert isinstance(self.model_, Ensemble)
        return self.model_.weights[-1]


@dataclass(eq=False, repr=False, kw_only=True)
class TreeClassifier(Classifier, _SingleTree):
    """``grow`` for classes, and then ``prune_at`` if ``ccp_alpha`` is positive."""

    class_weight: ClassWeight = None


class TreeRegressor(Regressor, _SingleTree):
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

    n_estimators: int = _default(adaboost, "rounds")
    learning_rate: float = _default(adaboost, "learning_rate")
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
