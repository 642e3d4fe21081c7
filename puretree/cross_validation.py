"""Scoring a learner on folds."""

import math
from typing import Any

import attrs
import numpy as np

from puretree import checks, metrics, seeds
from puretree.data.dataset import Dataset, rows_at
from puretree.data.folds import Folds, folds_of
from puretree.ensembles.members import Learner, Workers, as_learner, learn, run_members
from puretree.prediction.outputs import aligned
from puretree.prediction.query import Query
from puretree.scoring import (
    MetricLike,
    check_default_metric,
    is_pointwise_loss,
    score_outputs,
    with_needs,
)
from puretree.values import Array, Value, floats

_FEWEST_ROWS = 10
# These score each row by itself, so no fold is too small for them.
_MEANS_OVER_ROWS = (
    metrics.accuracy,
    metrics.brier,
    metrics.log_loss,
    metrics.mae,
    metrics.poisson_deviance,
)


@attrs.frozen(eq=False, repr=False)
class CrossValidation(Value):
    """The score on each held-out fold, or one for them all, by the metric of this name."""

    metric: str
    scores: Array = attrs.field(converter=floats)

    @property
    def mean(self) -> float:
        return float(self.scores.mean())

    @property
    def error(self) -> float:
        """The mean's standard error, ``std(scores) / sqrt(k)``, as if folds were independent."""
        if len(self.scores) < 2 or not np.isfinite(self.scores).all():
            return math.nan
        return float(self.scores.std(ddof=1)) / math.sqrt(len(self.scores))

    def __repr__(self) -> str:
        folds = len(self.scores)
        spread = f" ± {self.error:.2g}, {folds} folds" if folds > 1 else ", of all held-out rows"
        return f"CrossValidation({self.metric} {self.mean:.4g}{spread})"


def cross_validate(
    data: Dataset,
    learner: Learner,
    k: int = 5,
    *,
    metric: MetricLike = None,
    folds: Folds = None,
    groups: Any = None,
    seed: int = 0,
    workers: Workers = 1,
    progress: checks.Progress = None,
) -> CrossValidation:
    """Fit ``learner`` on the training rows of each fold, and score it on the rows held out.

    The folds are pairs ``(train, held)``, by default those of ``pt.folds``. If one is too small to
    be scored by itself, there is one score, of all the held-out rows together.
    """
    fold_rows = folds_of(data, folds, k, seed, groups)
    scorer = with_needs(metric, data.classes, data)
    learner = as_learner(learner)

    def held_outputs(i: int) -> Array:
        model = learn(learner, rows_at(data, fold_rows[i].train), seeds.derive(seed, i))
        check_default_metric(model, metric)
        return aligned(model, data.classes, Query(rows_at(data, fold_rows[i].held), data.features))

    values = run_members(held_outputs, range(len(fold_rows)), workers, progress, "fold")
    held = [fold.held for fold in fold_rows]
    is_mean = scorer in _MEANS_OVER_ROWS or is_pointwise_loss(metric)
    if not is_mean and any(_is_too_small(data.targets[rows]) for rows in held):
        held = [np.concatenate(held)]
        values = [np.concatenate(values)]
    scores = [
        score_outputs(data.classes, own, rows_at(data, rows), scorer)
        for own, rows in zip(values, held, strict=True)
    ]
    return CrossValidation(scorer.name, scores)


def _is_too_small(targets: Array) -> bool:
    """Whether a fold is too small or uniform for a metric that compares rows, such as R2 or AUC."""
    return len(targets) < _FEWEST_ROWS or not np.ptp(targets, axis=0).all()
