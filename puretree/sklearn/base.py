"""scikit-learn's conventions, around any function from a data set to a model."""

import copy
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_array, check_random_state, column_or_1d
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from puretree.data.dataset import Dataset, Source, refuse_out_of_order, reweight
from puretree.data.encoding import as_columns
from puretree.data.matrix import encoded_like
from puretree.data.tables import pandas_index
from puretree.datasets import classification, regression
from puretree.inspection.importance import gain_importance
from puretree.option_names import known_options
from puretree.prediction.predict import predict, predict_proba
from puretree.records.ensemble import Model
from puretree.sklearn.sparse import dense, dense_blocks
from puretree.values import Array, changed, integers

ClassWeight: TypeAlias = Mapping[Any, float] | str | None


class FitArguments(NamedTuple):
    """Some rows, as ``fit`` is given them. Only the boosters take the last two."""

    X: Any
    y: Any
    sample_weight: Any
    groups: Any = None
    validation: "FitArguments | None" = None


def _is_plain(values: Any, dimensions: int, kinds: str) -> bool:
    """Whether it is an array that needs none of scikit-learn's checks, which are slow."""
    is_array = type(values) is np.ndarray and values.size > 0
    return is_array and values.ndim == dimensions and values.dtype.kind in kinds


@dataclass(eq=False, repr=False, kw_only=True)
class Estimator(BaseEstimator):  # type: ignore[misc]
    """Its fields are the parameters, and ``fit`` leaves a plain puretree model in ``model_``.

    A field's default is an attribute of the class, so a pickle that lacks the field still has it.
    """

    categorical: Iterable[str | int] = ()
    ordered: Mapping[str | int, Iterable[Any]] | None = None
    random_state: Any = 0

    def __new__(cls, *arguments: Any, **parameters: Any) -> Self:
        """Refuse another library's parameter by naming ours, before Python refuses it plainly."""
        if "__dataclass_fields__" in vars(cls):  # a user's subclass may take what it likes
            known_options(cls.__name__, parameters, [field.name for field in fields(cls)])
        estimator: Self = super().__new__(cls)
        return estimator

    def _data(self, rows: FitArguments, training: Dataset | None) -> Dataset:
        raise NotImplementedError

    def _learn(self, data: Dataset, rows: FitArguments, seed: int) -> Model:
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from a table, which may hold text, dates and missing values."""
        return self._fit(FitArguments(X, y, sample_weight))

    def _fit(self, rows: FitArguments) -> Self:
        """A copy does the work, so that an error leaves an earlier fit whole."""
        if rows.y is None:
            raise ValueError(f"{self!r} requires y to be passed, but the target y is None.")
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31 - 1)
        fitted = copy.copy(self)
        fitted.model_ = fitted._learn(fitted._data(rows, None), rows, seed)
        self.__dict__ = fitted.__dict__
        return self

    def _encoded(
        self, make: Callable[..., Dataset], rows: FitArguments, y: Any, training: Dataset | None
    ) -> Dataset:
        """The data set of ``rows``, whose targets scikit-learn's checks have turned into ``y``.

        Given the ``training`` set, these are validation rows, which are read as ``predict`` would.
        """
        if np.ma.is_masked(rows.y):
            y = np.ma.array(y, mask=np.ma.getmaskarray(rows.y).reshape(y.shape))
        weights = None if rows.sample_weight is None else np.asanyarray(rows.sample_weight)
        if weights is not None and weights.ndim == 0:
            weights = weights.repeat(len(y))
        X = dense(rows.X, "X" if training is None else "X_val") if issparse(rows.X) else rows.X
        X = self._table(X, reset=training is None)
        if training is None:
            data = make(X, y, weights=weights, categorical=self.categorical, ordered=self.ordered)
        else:
            encoded = encoded_like(X, training.features)
            data = changed(
                make(np.zeros((len(X), 1)), y, weights=weights),
                features=tuple(column.feature for column in encoded),
                columns=as_columns(encoded),
                source=Source(len(X), pandas_index(X)),
            )
        refuse_out_of_order("y", rows.y, data)
        refuse_out_of_order("sample_weight", rows.sample_weight, data)
        return data

    def _table(self, X: Any, *, reset: bool = False) -> Any:
        """A frame as it is, and anything else as an array, once its columns have been checked."""
        if not hasattr(X, "columns") and not _is_plain(X, 2, "biuf"):
            cells = np.array(X, dtype=object) if isinstance(X, list | tuple) else X
            array = check_array(cells, dtype=None, ensure_all_finite=False, estimator=self)
            X = X if np.ma.is_masked(X) else array  # which has lost the mask
        validate_data(self, X, reset=reset, skip_check_array=True)
        return X

    def _outputs(self, function: Callable[[Model, Any], Array], X: Any) -> Array:
        """``function`` of the model and ``X``, as an array that the caller may change."""
        check_is_fitted(self)
        blocks = dense_blocks(X) if issparse(X) else [X]
        return np.concatenate([function(self.model_, self._table(block)) for block in blocks])

    @property
    def feature_importances_(self) -> Array:
        """``gain_importance``, in the order of the columns.

        A sum or a ratio has no place there, so its sources get equal parts of its share.
        """
        check_is_fitted(self)
        shares = dict(gain_importance(self.model_))
        for formula in self.model_.formulas:
            for source in formula.sources:
                shares[source] += shares.get(formula.name, 0.0) / len(formula.sources)
        return np.array([shares[feature.name] for feature in self.model_.features])

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags


class Classifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    class_weight: ClassWeight = None  # a parameter of those that list it as a field

    def _data(self, rows: FitArguments, training: Dataset | None) -> Dataset:
        y = rows.y
        if not _is_plain(y, 1, "biuU"):
            y = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
            check_classification_targets(y)
        data = self._encoded(classification, rows, y, training)
        labels = np.empty(len(data.classes or ()), y.dtype)  # the data's classes, as y has them
        labels[data.targets] = y
        if (twins := labels[data.targets] != y).any():
            raise ValueError(
                f"y has labels that differ from {y[twins][0]!r} only in padding. Strip them."
            )
        # The model's classes go in the order of ``classes_``, which scikit-learn needs sorted.
        order = labels.argsort()
        classes = data.classes or ()
        targets = integers(order.argsort()[data.targets])
        data = changed(data, classes=tuple(classes[k] for k in order), targets=targets)
        if training is None:
            self.classes_ = labels[order]
        if self.class_weight is None:
            return data
        if training is None:
            # A bootstrap draws rows in proportion to their weights, so it balances each sample too.
            rule = "balanced" if self.class_weight == "balanced_subsample" else self.class_weight
            weights = compute_class_weight(rule, classes=self.classes_, y=y)
            self._class_weights = dict(zip(self.classes_, weights, strict=True))
        factors = np.array([self._class_weights.get(label, 1.0) for label in labels[order]])
        return reweight(data, data.weights * factors[data.targets])

    def predict_proba(self, X: Any) -> Array:
        """Each row's probabilities, in the order of ``classes_``."""
        return self._outputs(predict_proba, X)

    def predict(self, X: Any) -> Array:
        """Each row's class."""
        best = self.predict_proba(X).argmax(axis=1)
        labels: Array = self.classes_.take(best)
        return labels


class Regressor(RegressorMixin, Estimator):  # type: ignore[misc]
    def _data(self, rows: FitArguments, training: Dataset | None) -> Dataset:
        y = check_array(rows.y, ensure_2d=False, input_name="y")
        return self._encoded(regression, rows, y, training)

    def predict(self, X: Any) -> Array:
        """Each row's value or values."""
        return self._outputs(predict, X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
