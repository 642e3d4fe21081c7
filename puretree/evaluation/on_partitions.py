"""``score`` on partitions: from sums that add up across them, where a metric has such sums."""

from functools import partial
from typing import Any

import attrs
import numpy as np

from puretree import checks, metrics, scoring
from puretree.data.dataset import Dataset
from puretree.datasets import regression
from puretree.partitioned.dataset import PartitionedDataset
from puretree.partitioned.tasks import computed, lazy
from puretree.prediction.outputs import outputs
from puretree.prediction.predict import as_model, query_for
from puretree.records.ensemble import Model
from puretree.values import Array

MAX_GATHERED = 20_000_000  # predicted numbers that one worker may be sent

_MEANS = (metrics.accuracy, metrics.log_loss, metrics.brier, metrics.mae, metrics.poisson_deviance)
_PINBALL = type(metrics.pinball(0.5).function)


def score_partitions(model: Model, data: PartitionedDataset, metric: Any) -> float:
    scoring.check_default_metric(as_model(model), metric)
    metric = scoring.with_needs(None, model.classes, data) if metric is None else metric
    rows = data.partitions.weighted()
    is_pinball = isinstance(getattr(metric, "function", None), _PINBALL)
    if metric in _MEANS or is_pinball or scoring.is_pointwise_loss(metric):
        weights, scores = np.array(computed(rows.each(_mean_score, model, metric))).T
        return float(np.average(scores, weights=weights / weights.max()))
    if metric in (metrics.r2, metrics.rmse) and model.classes is None:
        return _from_moments(metric, computed(rows.each(_moments, model)))
    if (numbers := sum(rows.sizes) * (model.outputs or 1)) > MAX_GATHERED:
        raise ValueError(
            f"The metric {getattr(metric, 'name', checks.name_of(metric))!r} needs all {numbers:,} "
            f"predicted numbers on one worker, more than the limit of {MAX_GATHERED:,}. Score a "
            "sample from pt.holdout, or use a metric that is a mean, such as log_loss or rmse."
        )
    of_all = partial(_of_all, model.classes, data.classes, metric)
    return float(computed([lazy(of_all, rows.each(_outcomes, model))])[0])


def _outputs(shard: Dataset, model: Model) -> Array:
    return outputs(model, query_for(model, scoring.check_task(model, shard)))


def _mean_score(shard: Dataset, model: Model, metric: metrics.Metric) -> tuple[float, float]:
    return shard.weights.sum(), scoring.score_outputs(
        model.classes, _outputs(shard, model), shard, metric
    )


def _moments(shard: Dataset, model: Model) -> tuple[float, Array, Array, Array]:
    """The weight, and each target's mean, variance and mean squared error."""
    predicted = _outputs(shard, model)
    y = scoring.wanted_outputs(shard, predicted)
    mean = partial(np.average, axis=0, weights=shard.weights / shard.weights.max())
    shifts = y - y[0]  # all exactly 0 for a constant target
    variance = mean((shifts - mean(shifts)) ** 2)
    return shard.weights.sum(), y[0] + mean(shifts), variance, mean((y - predicted) ** 2)


def _from_moments(metric: metrics.Metric, moments: list[Any]) -> float:
    weights, means, variances, errors = map(np.array, zip(*moments, strict=True))
    mean = partial(np.average, axis=0, weights=weights / weights.max())
    if metric == metrics.rmse:
        return float(np.sqrt(mean(errors)).mean())
    shifts = means - means[0]
    variance = mean(variances + (shifts - mean(shifts)) ** 2)  # the law of total variance
    with np.errstate(all="ignore"):
        explained = 1 - mean(errors) / variance
    return float(np.where(variance > 0, explained, mean(errors) == 0).mean())


def _outcomes(shard: Dataset, model: Model) -> tuple[Array, Array, Array]:
    return _outputs(shard, model), shard.targets, shard.weights


def _of_all(model_classes: Any, classes: Any, metric: Any, outcomes: list[Any]) -> float:
    values, targets, weights = map(np.concatenate, zip(*outcomes, strict=True))
    blank = regression(np.zeros((len(values), 1)), weights, weights=weights)
    data = attrs.evolve(blank, classes=classes, targets=targets)
    return scoring.score_outputs(model_classes, values, data, metric)
