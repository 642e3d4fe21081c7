"""``score`` and ``staged_scores``."""

import math

import attrs
import numpy as np

from puretree.data.dataset import Dataset
from puretree.evaluation.on_partitions import score_partitions
from puretree.partitioned.dataset import PartitionedDataset
from puretree.prediction.flat import flatten
from puretree.prediction.outputs import contribution, finished, outputs
from puretree.prediction.predict import query_for
from puretree.records.ensemble import Ensemble, Model
from puretree.scoring import MetricLike, check_default_metric, check_task, score_outputs, with_needs
from puretree.values import Array, floats


def score(model: Model, data: Dataset, *, metric: MetricLike = None) -> float:
    """The model's weighted accuracy or R2 on a data set, or another ``metric``.

    That is one of ``pt.metrics``, a ``Loss``, or a function of ``(y, predicted)`` such as
    scikit-learn's. A function is also given ``sample_weight=`` when the rows' weights differ.
    """
    if isinstance(data, PartitionedDataset):
        return score_partitions(model, data, metric)
    check_task(model, data)
    check_default_metric(model, metric)
    return score_outputs(model.classes, outputs(model, query_for(model, data)), data, metric)


def staged_scores(model: Ensemble, data: Dataset, metric: MetricLike = None) -> Array:
    """The ``score`` of ``model[:1]``, ``model[:2]`` and so on, with each member asked just once.

    A mean or a vote scores NaN for as long as its members have no weight.

    >>> from puretree import combine, grow, regression
    >>> data = regression([[0], [1]], [0, 2])
    >>> staged_scores(combine([grow(data, max_depth=0), grow(data)]), data).tolist()
    [0.0, 0.75]
    """
    check_task(model, data)
    if not isinstance(model, Ensemble) or flatten(model).side_by_side:
        raise ValueError(f"{model!r} is not a sum, a mean or a vote of members. Use pt.score.")
    check_default_metric(model, metric)
    metric = with_needs(metric, model.classes, data)
    flat = flatten(model)
    query = query_for(model, data)
    total = np.zeros((len(data), 1))
    scores = []
    for size, (member, weight) in enumerate(zip(model, model.weights, strict=True), 1):
        total = total + weight * contribution(model, member, query)
        if flat.divisor is not None:
            flat = attrs.evolve(flat, divisor=sum(model.weights[:size]))
        if flat.divisor == 0:
            scores.append(math.nan)
        else:
            scores.append(score_outputs(model.classes, finished(flat, total), data, metric))
    return floats(scores)
