"""scikit-learn's conventions, around any function from a data set to a model."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_array, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from puretree.data.dataset import Dataset, classification, regression
from puretree.inspection.importance import gain_importance
from puretree.prediction.predict import predict, predict_proba
from puretree.records.ensemble import Model
from puretree.values import Array


@dataclass(eq=False, repr=False, kw_only=True)
class Estimator(BaseEstimator):  # type: ignore[misc]
    """Its fields are the parameters, and ``fit`` leaves a plain puretree model in ``model_``."""

    categorical: Iterable[str | int] = ()
    random_state: Any = 0

    def _data(self, X: Any, y: Any, weights: Any) -> Dataset:
        raise NotImplementedError

    def _learn(self, data: Dataset, **options: Any) -> Model:
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from a table, which may hold text, dates and missing values."""
        if y is None:
            raise ValueError(f"{self!r} requires y to be passed, but the target y is None.")
        weights = None if sample_weight is None else np.asarray(sample_weight)
        data = self._data(self._table(X, reset=True), y, weights)
        options = self.get_params(deep=False)
        seed = options.pop("random_state")
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31 - 1)
        del options["categorical"]
        self.model_ = self._learn(data, seed=seed, **options)
        return self

    def _table(self, X: Any, *, reset: bool = False) -> Any:
        """A frame as it is, and anything else as an array, once its columns have been checked."""
        if not reset:
            check_is_fitted(self)
        if not hasattr(X, "columns"):
            cells = np.array(X, dtype=object) if isinstance(X, list | tuple) else X
            X = check_array(cells, dtype=None, ensure_all_finite=False, estimator=self)
        validate_data(self, X, reset=reset, skip_check_array=True)
        return X

    @property
    def feature_importances_(self) -> Array:
        """``gain_importance``, in the order of the columns."""
        check_is_fitted(self)
        shares = gain_importance(self.model_)
        return np.array([shares[feature.name] for feature in self.model_.features])

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


class Classifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    def _data(self, X: Any, y: Any, weights: Any) -> Dataset:
        y = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        return classification(X, y, weights=weights, categorical=self.categorical)

    def predict_proba(self, X: Any) -> Array:
        """Each row's probabilities, in the order of ``classes_``."""
        table = self._table(X)
        return predict_proba(self.model_, table).copy()

    def predict(self, X: Any) -> Array:
        """Each row's class."""
        best: Array = self.predict_proba(X).argmax(axis=1)
        return self.classes_.take(best)


class Regressor(RegressorMixin, Estimator):  # type: ignore[misc]
    def _data(self, X: Any, y: Any, weights: Any) -> Dataset:
        y = check_array(y, ensure_2d=False, input_name="y")
        return regression(X, y, weights=weights, categorical=self.categorical)

    def predict(self, X: Any) -> Array:
        """Each row's value or values."""
        table = self._table(X)
        return predict(self.model_, table).copy()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
