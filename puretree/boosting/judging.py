"""Which rows are held out to judge the rounds, and how they judge them."""

import math
from functools import partial
from typing import Any, NamedTuple

import attrs
import numpy as np

from puretree import checks
from puretree.boosting.parts import Parts, is_partitioned, parts_of
from puretree.boosting.rows import Judge, Rows, Some, rows_of
from puretree.boosting.setting import FOLDS, Setting
from puretree.data.dataset import Dataset
from puretree.data.folds import Folds, folds_of
from puretree.data.groups import group_codes
from puretree.losses.loss import Loss, answer, checked
from puretree.metrics import Metric
from puretree.prediction.outputs import INVERSE_LINKS
from puretree.records.ensemble import Ensemble
from puretree.scoring import MetricLike, as_metric, check_targets, score_outputs
from puretree.values import Array


class Plan(NamedTuple):
    """The rows of each run: those that it trains on, and any that it holds out."""

    runs: list[tuple[Some, Some | None]]
    trains_on_every_row: bool = True


def one_run(rows: Parts[Rows]) -> Plan:
    return Plan([(Some(rows), None)])


@attrs.frozen
class Stopping:
    """What ``gradient_boost`` was told of when to stop."""

    data: Dataset
    rounds: int | None
    validation: Dataset | None
    folds: Folds
    groups: Any
    metric: MetricLike

    def __attrs_post_init__(self) -> None:
        if self.rounds is not None:
            checks.whole("rounds", self.rounds, 1)
        if self.validation is not None and self.has_own_folds:
            raise ValueError("validation= was given with folds= or groups=. Pass one way to stop.")
        holds_out = self.validation is not None or self.has_own_folds or self.deals_folds
        if self.metric is not None and not holds_out:
            raise ValueError(
                f"metric={checks.name_of(self.metric)} chooses the number of rounds, but rounds= "
                "fixes it. Pass validation= too, or leave rounds= out; the trees minimise loss=."
            )
        held = self.data if self.validation is None else self.validation
        if is_partitioned(held) and (self.metric is not None or self.has_own_folds):
            raise ValueError(
                "metric=, folds= and groups= need the held-out rows on one machine, but these are "
                "in partitions. Leave them out, or pass a collected table as validation=."
            )

    @property
    def has_own_folds(self) -> bool:
        return self.folds is not None or self.groups is not None

    @property
    def deals_folds(self) -> bool:
        return self.rounds is None and self.validation is None and not self.has_own_folds

    def plan(self, setting: Setting, rows: Parts[Rows]) -> Plan:
        if self.validation is not None:
            return Plan([(Some(rows), Some(_validation_rows(setting, self.validation)))])
        if self.has_own_folds:
            return self._on_own_folds(rows, setting.recipe.seed)
        dealt = setting.encoder.folds
        if dealt == 1:
            return one_run(rows)
        held_out = range(dealt if dealt <= FOLDS else 1)  # one of a large table's folds will do
        return Plan([(Some(rows, fold, inside=False), Some(rows, fold)) for fold in held_out])

    def _on_own_folds(self, rows: Parts[Rows], seed: int) -> Plan:
        live, k = np.flatnonzero(self.data.weights), FOLDS
        if self.groups is not None:
            k = min(k, max(len(np.unique(group_codes(self.data, self.groups)[live])), 2))
        pairs = folds_of(self.data, self.folds, k, seed, self.groups)

        def at(positions: Array) -> Some:
            return Some(rows.derive(Rows.at, live.searchsorted(positions)))

        trained_on = np.unique(np.concatenate([train for train, _ in pairs]))
        return Plan([(at(train), at(held)) for train, held in pairs], len(trained_on) == len(live))


def _validation_rows(setting: Setting, validation: Dataset) -> Parts[Rows]:
    parts = parts_of(validation, "validation")
    check_targets(setting.start, validation)
    encoder = attrs.evolve(setting.encoder, model=setting.start, grid=None, folds=1, offsets={})
    return parts.derive(rows_of, encoder)


def judge_of(setting: Setting, held: Some, metric: MetricLike) -> Judge:
    """The total loss of some rows, or else their metric, with lower the better."""
    if metric is None:
        return partial(_total_loss, setting.loss, setting.steps.emphasis)
    model, [rows] = setting.start, held.parts.ask(Rows.in_fold, held.fold, held.inside)
    measure = as_metric(metric, model.classes, rows.dataset, model.outputs)
    return partial(_by_metric, model, measure)


def _total_loss(loss: Loss, emphasis: Array, rows: Rows, scores: Array) -> float:
    each = answer(loss, "value", rows.y.astype(float, copy=False), scores)
    total = float(rows.weights @ each @ emphasis[: each.shape[1]])
    if not math.isfinite(total):
        checked(loss, "value", each)
    return total


def _by_metric(model: Ensemble, metric: Metric, rows: Rows, scores: Array) -> float:
    score = score_outputs(model.classes, INVERSE_LINKS[model.link](scores), rows.dataset, metric)
    return -score if metric.higher_is_better else score
