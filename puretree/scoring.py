"""Applying a metric to a model's outputs, in the form that the metric needs."""

import inspect
import math
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import attrs
import numpy as np

from puretree import metrics, seeds
from puretree.data.dataset import Dataset, as_dataset, rows_with_weight
from puretree.losses.as_metric import MeanLoss
from puretree.losses.loss import Loss
from puretree.metrics import Metric
from puretree.prediction.predict import answers, as_model
from puretree.records.ensemble import Ensemble, Member, Model
from puretree.records.schema import Label, in_order, label_array
from puretree.records.tree import Tree
from puretree.values import Array

MetricLike: TypeAlias = Metric | Loss | Callable[..., float] | None
Classes: TypeAlias = tuple[Label, ...] | None

# What scikit-learn, and pt.metrics, call a second parameter that takes probabilities.
_PROBABILITY_PARAMETERS = ("y_score", "y_proba", "y_prob", "probabilities")


def score_outputs(
    classes: Classes, values: Array, data: Dataset, metric: MetricLike = None
) -> float:
    """``score`` for outputs that are already at hand: a column for each class or target."""
    if not data.weights.all():
        values = values[data.weights > 0]
        data = rows_with_weight(data)
    metric = with_needs(metric, classes, data)
    options = {"sample_weight": data.weights} if np.ptp(data.weights) else {}
    is_loss = isinstance(metric.function, MeanLoss)
    if classes is None:
        if is_loss:
            return metric(data.targets, values, **options)
        return metric(data.y, answers(None, values), **options)
    positions = class_positions(classes, data)
    unknown = positions == len(classes)
    if metric.needs == "labels":
        return metric(data.y, answers(classes, values), **options)
    if unknown.any():
        raise ValueError(
            f"The model has no probability for the class {data.y[unknown].tolist()[0]!r}, which "
            f"{metric.name} needs. Drop those rows, or train on data that has the class."
        )
    if is_loss:
        return metric(positions[:, None] == np.arange(len(classes)), values, **options)
    probabilities, naming = _probabilities_for(metric, classes, values)
    return metric(data.y, probabilities, **options, **naming)


def as_metric(
    metric: MetricLike, classes: Classes, data: Dataset, width: int | None = None
) -> Metric:
    """A metric for a model of ``classes`` on ``data``, which knows which way is better.

    A plain function is tried out here, so call this once and pass the result to ``score_outputs``.
    ``width`` is how many numbers the model predicts.
    """
    data = rows_with_weight(data)
    metric = with_needs(metric, classes, data)
    if metric.higher_is_better is not None:
        return metric
    if classes is None and width not in (None, data.targets.shape[1]):
        raise ValueError(
            f"The model's outputs aren't the targets, so it isn't clear which way {metric.name!r} "
            'is better. Pass pt.metrics.Metric(function, needs="values", higher_is_better=...).'
        )
    return attrs.evolve(metric, higher_is_better=_rises_with_quality(metric, classes, data))


def metric_for(model: Model, data: Dataset, metric: MetricLike) -> Metric:
    """``as_metric`` for a fitted model, after the checks of ``score``."""
    check_task(model, data)
    check_default_metric(model, metric)
    return as_metric(metric, model.classes, data, model.outputs)


def check_task(model: Model, data: Dataset) -> Dataset:
    """``data``, if it has the kind of target that the model predicts."""
    check_targets(as_model(model), as_dataset(data))
    return data


def check_targets(model: Model, data: Dataset) -> None:
    """``check_task`` with no look at the rows, which may be in partitions."""
    if (model.classes is None) != (data.classes is None):
        wanted = "regression" if model.classes is None else "classification"
        raise ValueError(f"{model!r} can't be judged on {data!r}. Make the data with pt.{wanted}.")
    if model.target_names and data.target_names and model.target_names != data.target_names:
        raise ValueError(
            f"The model predicts {list(model.target_names)}, but the data's targets are "
            f"{list(data.target_names)}. Make the data with the same targets, in the same order."
        )


def check_default_metric(model: Member, metric: MetricLike) -> None:
    """Refuse accuracy or R2 by default for leaves that hold something other than the target."""
    if metric is None and _has_custom_value(model):
        raise ValueError(
            f"The leaves of {model!r} hold a custom value, which need not be a guess at the "
            "target. Say how to judge it, with metric=, such as pt.metrics.r2 if it is one."
        )


def _has_custom_value(model: Member) -> bool:
    """A sum's trees hold steps, and a stack's final model decides what it predicts."""
    if not isinstance(model, Ensemble):
        return isinstance(model, Tree) and model.custom_value
    parts = model.members if model.final is None else [model.final]
    return model.how != "sum" and any(map(_has_custom_value, parts))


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


def wanted_outputs(data: Dataset, values: Array) -> Array:
    """What a perfect model would give in place of ``values``: the targets, or one-hot labels."""
    y = data.targets if data.classes is None else np.eye(len(data.classes))[data.targets]
    if values.shape[-1] != y.shape[1]:
        raise ValueError(
            f"The model predicts {values.shape[-1]} numbers a row, but the data has {y.shape[1]} "
            "targets to compare them with. Pass data with the model's targets. To score a model "
            "whose loss reads further targets, pass that Loss as metric=."
        )
    return y


def _parameters(function: Callable[..., float]) -> Mapping[str, inspect.Parameter]:
    try:
        return inspect.signature(function).parameters
    except ValueError:  # a compiled function may not say
        return {}


def _probabilities_for(
    metric: Metric, classes: tuple[Label, ...], values: Array
) -> tuple[Array, dict[str, Any]]:
    """Probabilities as scikit-learn's metrics take them, and the options that name their classes.

    Of two classes they are the second's, unless the function has the first as its ``pos_label``.
    """
    defaults = {name: p.default for name, p in _parameters(metric.function).items()}
    ordered = in_order(classes)
    naming = dict[str, Any]()
    if defaults.get("labels", ()) is None:
        naming["labels"] = label_array(ordered)
    if len(classes) != 2:
        return values[:, [classes.index(label) for label in ordered]], naming
    first, second = ordered
    if defaults.get("pos_label", ()) is None:
        naming["pos_label"] = second
    positive = first if defaults.get("pos_label") == first else second
    return values[:, classes.index(positive)], naming


def is_pointwise_loss(metric: MetricLike) -> bool:
    """Whether it is a ``Loss`` of each row by itself, so that any rows can be scored apart."""
    return isinstance(metric, Loss) and metric.pointwise


def with_needs(metric: MetricLike, classes: Classes, data: Dataset) -> Metric:
    """A metric that says what it needs, which a model of ``classes`` has."""
    if metric is None:
        return metrics.r2 if classes is None else metrics.accuracy
    if isinstance(metric, Loss | Metric):
        return for_task(metric, classes)
    of_labels = Metric(metric, needs="labels")
    first, second = [*_parameters(metric), None, None][:2]
    if first == "estimator":
        raise TypeError(
            f"metric={metric!r:.80} is a scorer, which takes an estimator. Pass the metric "
            "itself, such as f1_score, and set its options with functools.partial."
        )
    if classes is None:
        return Metric(metric, needs="values")
    if second in _PROBABILITY_PARAMETERS:
        return Metric(metric, needs="probabilities")
    data = rows_with_weight(data)
    if _tells_probabilities_apart(of_labels, data):
        raise ValueError(
            f"The metric {of_labels.name!r} seems to be for probabilities, and on predicted labels "
            "it would give another number. Say which it needs, with "
            'pt.metrics.Metric(function, needs="probabilities") or needs="labels", '
            "or use a built-in such as pt.metrics.auc."
        )
    if second == "pred_decision" or _rewards_margins(of_labels, data):
        raise ValueError(
            f"The metric {of_labels.name!r} seems to be for raw scores, and on predicted labels it "
            "would give another number. Call it yourself, on data.y and "
            'pt.decision_function(model, data), or wrap it in Metric(function, needs="labels").'
        )
    return of_labels


def for_task(metric: Metric | Loss, classes: Classes) -> Metric:
    """It as a ``Metric``, if a model of ``classes`` predicts what it needs."""
    if isinstance(metric, Loss):
        mean = MeanLoss(metric)
        needs: metrics.Needs = "probabilities" if mean.is_for_classes else "values"
        metric = Metric(mean, needs=needs, higher_is_better=False, name=f"{metric.name} loss")
    if (metric.needs == "values") != (classes is None):
        has, other = ("values", "rmse") if classes is None else ("classes", "brier")
        raise ValueError(
            f"The metric {metric.name} needs {metric.needs}, but the model predicts {has}. "
            f"Use one for that task, such as pt.metrics.{other}."
        )
    return metric


def _tried(metric: Metric, data: Dataset, y: Array, predicted: Array) -> float:
    """The function's answer for made-up predictions, or NaN if it refuses them."""
    options = {"sample_weight": np.ones(len(y))} if np.ptp(data.weights) else {}
    try:
        with np.errstate(all="ignore"):
            return metric(y, predicted, **options)
    except Exception:
        return math.nan


def _rewards_margins(metric: Metric, data: Dataset) -> bool:
    """Whether, like the hinge loss, it is zero for large margins but not for the labels."""
    if len(data.classes or ()) != 2:
        return False
    signs = 2 * data.targets - 1
    if _tried(metric, data, data.y, 1e6 * signs) != 0:
        return False
    of_labels, wrong = (abs(_tried(metric, data, data.y, p)) for p in (data.y, -1e6 * signs))
    return 0 < of_labels < wrong


def _tells_probabilities_apart(metric: Metric, data: Dataset) -> bool:
    """Whether a function sees more in made-up probabilities than a metric of labels could.

    A metric of labels depends on the confusion matrix alone. Given probabilities it fails, or
    finds no match, or adds them up in each cell of that matrix, so it can't tell them from their
    means in each cell. AUC, log loss and the like can. With more than two classes those fail by
    themselves, since labels have the wrong shape.
    """
    present, true_class = np.unique(data.targets, return_inverse=True)
    if len(present) > 2:
        return False
    # The function may hold something for each of these rows, but they may be too few to show it.
    for copies in {1, math.ceil(200 / len(data))}:
        y = np.tile(data.y, copies)
        p = 0.001 + 0.998 * seeds.uniform(0, len(y))
        cell = 2 * np.tile(true_class, copies) + (p > 0.5)
        cell_means = np.bincount(cell, p)[cell] / np.bincount(cell)[cell]
        spread = _tried(metric, data, y, p)
        level = spread if math.isnan(spread) else _tried(metric, data, y, cell_means)
        if abs(spread - level) > 1e-12 + 1e-9 * abs(level):
            return True
    return False


def _rises_with_quality(metric: Metric, classes: Classes, data: Dataset) -> bool:
    """Whether nearly perfect predictions score higher than the same given to the wrong rows."""
    if classes is None:
        perfect = data.targets
        order = data.targets[:, 0].argsort()
    else:
        positions = class_positions(classes, data)
        perfect = np.eye(len(classes) + 1, len(classes))[positions]
        order = positions.argsort()
    good = 0.9 * perfect + 0.1 * perfect.mean(axis=0)  # a rate or probability of 0 may be refused
    bad = np.empty_like(good)
    bad[order] = good[np.roll(order, len(order) // 2)]
    of_good, of_bad = (score_outputs(classes, values, data, metric) for values in (good, bad))
    if math.isclose(of_good, of_bad) or math.isnan(of_good - of_bad):
        raise ValueError(
            f"The metric {metric.name!r} gives {of_good} for good predictions and {of_bad} for bad "
            "ones, so it isn't clear which way is better. Pass "
            f'pt.metrics.Metric(function, needs="{metric.needs}", higher_is_better=True), or False.'
        )
    return of_good > of_bad
