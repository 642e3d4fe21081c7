"""Scoring a learner on folds."""

import math
from functools import partial
from typing import Any

import attrs
import numpy as np

from puretree import checks, seeds
from puretree.data.dataset import Dataset
from puretree.data.rows import deal_folds, take
from puretree.ensembles.combining import Learner, as_learner, ensemble_of, learn
from puretree.ensembles.members import Workers, run_members
from puretree.metrics import Metric
from puretree.scoring import MetricLike, score, with_needs
from puretree.values import Array, Value, floats


@attrs.frozen(eq=False, repr=False)
class CrossValidation(Value):
    """The score on each held-out fold, by the metric of this name."""

    metric: str
    scores: Array = attrs.field(converter=floats)

    @property
    def mean(self) -> float:
        return float(self.scores.mean())

    @property
    def error(self) -> float:
        """The mean's standard error, ``std(scores) / sqrt(k)``, as if folds were independent."""
        if not np.isfinite(self.scores).all():
            return math.nan
        return float(self.scores.std(ddof=1)) / math.sqrt(len(self.scores))

    def __repr__(self) -> str:
        folds = len(self.scores)
        return f"CrossValidation({self.metric} {self.mean:.4g} ± {self.error:.2g}, {folds} folds)"


def cross_validate(
    data: Dataset,
    learner: Learner,
    k: int = 5,
    *,
    metric: MetricLike = None,
    groups: Any = None,
    seed: int = 0,
    workers: Workers = 1,
    progress: checks.Progress = None,
) -> CrossValidation:
    """Fit ``learner`` on each training part of ``pt.folds``, and score it on the rows held out."""
    data, fold = deal_folds(data, k, seed, groups)
    judge = with_needs(metric, data.classes, data)
    task = partial(_score_on_fold, data, as_learner(learner), judge, fold, seed)
    return CrossValidation(judge.name, run_members(task, range(k), workers, progress, "fold"))


def _score_on_fold(
    data: Dataset, learner: Learner, metric: Metric, fold: Array, seed: int, i: int
) -> float:
    model = learn(learner, take(data, fold != i), seeds.derive(seed, i))
    # As an ensemble of one, even a user's own model has the data's columns and all of its classes.
    return score(ensemble_of(data, [model], [1.0]), take(data, fold == i), metric=metric)
