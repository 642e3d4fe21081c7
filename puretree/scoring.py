"""Judging a model on a data set."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from puretree import checks
from puretree.data.dataset import Dataset, as_dataset
from puretree.data.rows import take
from puretree.prediction.outputs import outputs
from puretree.prediction.predict import answers, as_model
from puretree.prediction.query import Query
from puretree.records.ensemble import Model
from puretree.records.schema import Label
from puretree.values import Array

Metric: TypeAlias = Callable[..., float]


def class_positions(classes: tuple[Label, ...], data: Dataset) -> Array:
    """Where each row's label stands among ``classes``; one past the last if it is not there."""
    place = {label: i for i, label in enumerate(classes)}
    assert data.classes is not None
    known = np.array([place.get(label, len(classes)) for label in data.classes])
    if known.min() == len(classes):
        raise ValueError(
            f"The data's classes, such as {data.classes[0]!r}, are none of the model's, such as "
            f"{classes[0]!r}. Write the labels as they were in training."
        )
    return known.take(data.targets)


def check_task(model: Model, data: Dataset) -> Dataset:
    """``data``, if it has the kind of target that the model predicts."""
    if (as_model(model).classes is None) != (as_dataset(data).classes is None):
        wanted = "regression" if model.classes is None else "classification"
        raise ValueError(f"{model!r} can't be judged on {data!r}. Make the data with pt.{wanted}.")
    return data


def score(model: Model, data: Dataset, *, metric: Metric | None = None) -> float:
    """Weighted accuracy, or R2, on a data set.

    A ``metric(y, predicted)`` replaces them. It is given ``sample_weight=`` as well when the
    weights differ, as scikit-learn's metrics expect.
    """
    check_task(model, data)
    return score_outputs(model.classes, outputs(model, Query(data, model.features)), data, metric)


def score_outputs(
    classes: tuple[Label, ...] | None, values: Array, data: Dataset, metric: Metric | None = None
) -> float:
    """``score`` for outputs that are already at hand."""
    if not data.weights.all():
        values, data = values[data.weights > 0], take(data, data.weights > 0)
    weights = data.weights
    if metric is not None:
        extra = {"sample_weight": weights} if np.ptp(weights) else {}
        checks.function("metric", metric, "of the true and the predicted values")
        return float(metric(data.y, answers(classes, values), **extra))
    if classes is not None:
        right = class_positions(classes, data) == values.argmax(axis=1)
        return float(np.average(right, weights=weights))
    return _r2(wanted_outputs(data, values), values, weights / weights.max())


def wanted_outputs(data: Dataset, values: Array) -> Array:
    """What a perfect model would give in place of ``values``: the targets, or one-hot labels."""
    y = data.targets if data.classes is None else np.eye(len(data.classes))[data.targets]
    if values.shape[-1] != y.shape[1]:
        raise ValueError(
            f"The model predicts {values.shape[-1]} numbers a row, but the data has {y.shape[1]} "
            "targets to compare them with. Pass data with the model's targets, or to a score "
            "a metric=."
        )
    return y


def _r2(y: Array, predicted: Array, weights: Array) -> float:
    """Averaged over the outputs. A constant target scores 1 if met exactly, and otherwise 0."""
    reach = np.ptp(y, axis=0)
    scale, shifted = np.where(reach > 0, reach, 1), y - y[0]
    deviations = shifted - np.average(shifted, axis=0, weights=weights)
    with np.errstate(all="ignore"):
        unexplained = (
            weights @ ((y - predicted) / scale) ** 2 / (weights @ (deviations / scale) ** 2)
        )
    return float(np.where(reach > 0, 1 - unexplained, (y == predicted).all(axis=0)).mean())
