"""Which rows are held out to judge the rounds of boosting, and the loss that they judge by."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from puretree import checks
from puretree.boosting.problem import Problem
from puretree.boosting.rows import BinnedRows, binned_rows
from puretree.data.dataset import Dataset
from puretree.data.folds import Folds, count_units, folds_of
from puretree.data.groups import group_codes
from puretree.losses.loss import Loss, answer, checked
from puretree.metrics import Metric
from puretree.partitioned.dataset import PartitionedDataset
from puretree.partitioned.holdouts import held_out_by_folds
from puretree.prediction.outputs import INVERSE_LINKS
from puretree.records.ensemble import Ensemble
from puretree.scoring import (
    MetricLike,
    as_metric,
    check_targets,
    for_task,
    is_pointwise_loss,
    score_outputs,
)
from puretree.shards import Shards, only_shard
from puretree.values import Array

_FOLDS = 5
_ENOUGH_HELD_ROWS = 3000  # to tell when to stop


# The loss of some rows, given their raw scores. Those of shards add up.
RowsLoss: TypeAlias = Callable[[BinnedRows, Array], float]


class Validation(NamedTuple):
    rows: Shards[BinnedRows]
    loss: RowsLoss


class FoldMasks(NamedTuple):
    """Which of the rows of positive weight a fold trains on and holds out, as packed bits."""

    train: Array
    held: Array


def check_ways_to_stop(
    data: Dataset,
    rounds: int | None,
    validation: Dataset | None,
    has_own_folds: bool,
    metric: MetricLike,
) -> None:
    """Refuse arguments of ``gradient_boost`` that don't go together."""
    if rounds is not None:
        checks.whole("rounds", rounds, 1)
    if validation is not None and has_own_folds:
        raise ValueError("validation= was given with folds= or groups=. Pass one way to stop.")
    if metric is not None and rounds is not None and validation is None and not has_own_folds:
        raise ValueError(
            f"metric={checks.name_of(metric)} chooses the number of rounds, but rounds= "
            "fixes it. Pass validation= too, or leave rounds= out; the trees minimise loss=."
        )
    held = data if validation is None else validation
    if isinstance(held, PartitionedDataset) and (needs_data_set(metric) or has_own_folds):
        raise ValueError(
            "metric=, folds= and groups= need the held-out rows on one machine, but these are "
            "in partitions. Leave them out, or pass a collected table as validation=. "
            "A pointwise Loss does serve as metric= here."
        )


def needs_data_set(metric: MetricLike) -> bool:
    """Whether it takes all the held-out rows together, as any metric but a pointwise loss may."""
    return metric is not None and not is_pointwise_loss(metric)


def fold_masks(data: Dataset, folds: Folds, groups: Any, seed: int) -> list[FoldMasks]:
    """The user's ``folds``, or else the first few of ``pt.folds``. A single row has none."""
    if isinstance(data, PartitionedDataset):
        k, used = _default_folds(sum(data.partitions.weighted_sizes))
        return [FoldMasks(~held, held) for held in held_out_by_folds(data, k, used, seed)]

    live = np.flatnonzero(data.weights)
    if folds is None and groups is None:
        k, used = _default_folds(count_units(data))
        pairs = folds_of(data, None, k, seed, None)[:used] if used else []
    else:
        k = _FOLDS
        if groups is not None:
            n_groups = len(np.unique(group_codes(data, groups)[live]))
            k = min(k, max(n_groups, 2))
        pairs = folds_of(data, folds, k, seed, groups)

    def mask(positions: Array) -> Array:
        is_picked = np.zeros(len(data), bool)
        is_picked[positions] = True
        return np.packbits(is_picked[live])

    return [FoldMasks(mask(train), mask(held)) for train, held in pairs]


def _default_folds(n_rows: int) -> tuple[int, int]:
    """How many folds to make, and how many of them it takes to hold out enough rows."""
    k = min(_FOLDS, n_rows)
    if k < 2:
        return k, 0
    return k, min(math.ceil(_ENOUGH_HELD_ROWS * k / n_rows), k)


def validation_rows(
    problem: Problem, data: Dataset, shards: Shards[Dataset], keep_data: bool
) -> Shards[BinnedRows]:
    """The user's ``validation`` data, in the bins of the training rows."""
    check_targets(problem.start, data)
    return shards.map(_validation_shard, problem, keep_data)


def _validation_shard(shard: Dataset, problem: Problem, keep_data: bool) -> BinnedRows:
    n_targets = shard.targets[0].size
    if n_targets != problem.n_targets:
        raise ValueError(
            f"The model is trained on {problem.n_targets} targets, but the data has {n_targets}. "
            "Pass data with the model's targets."
        )
    return binned_rows(shard, problem.bins, problem.start, keep_data)


def validations(
    problem: Problem, held: list[Shards[BinnedRows]], metric: MetricLike
) -> list[Validation]:
    """Each set of held rows with what judges it: its total loss, or else its ``metric``."""
    loss_of = total_loss(problem)
    model = problem.start
    if isinstance(metric, Loss) and metric.pointwise:
        loss_of = partial(_total_of_other_loss, model, for_task(metric, model.classes))
    elif metric is not None:
        first = only_shard(held[0])
        assert first is not None
        checked_metric = as_metric(metric, model.classes, first.dataset, model.outputs)
        loss_of = partial(_metric_as_loss, model, checked_metric)
    return [Validation(rows, loss_of) for rows in held]


def total_loss(problem: Problem) -> RowsLoss:
    return partial(_total_loss, problem.loss, problem.newton.output_weights)


def _total_loss(loss: Loss, output_weights: Array, rows: BinnedRows, scores: Array) -> float:
    values = answer(loss, "value", rows.y.astype(float, copy=False), scores)
    total = float(rows.weights @ values @ output_weights[: values.shape[1]])
    if not math.isfinite(total):
        checked(loss, "value", values)
    return total


def _total_of_other_loss(model: Ensemble, mean: Metric, rows: BinnedRows, scores: Array) -> float:
    if not len(rows):  # a fold may hold out nothing of a partition
        return 0.0
    y = rows.y
    if model.classes is not None and y.shape[1] < len(model.classes):
        y = np.hstack([~y, y])
    outputs = INVERSE_LINKS[model.link](scores)
    return mean(y, outputs, sample_weight=rows.weights) * float(rows.weights.sum())


def _metric_as_loss(model: Ensemble, metric: Metric, rows: BinnedRows, scores: Array) -> float:
    score = score_outputs(model.classes, INVERSE_LINKS[model.link](scores), rows.dataset, metric)
    return -score if metric.higher_is_better else score
