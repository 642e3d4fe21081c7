"""``gradient_boost``: rounds in a loop, and held-out rows to say how many."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, count, islice
from typing import Any, Unpack

import attrs
import numpy as np

from puretree import checks
from puretree._engine.loading import is_compiled
from puretree.boosting.parts import Local, Parts
from puretree.boosting.recipe import Recipe, RecipeOptions, recipe_of
from puretree.boosting.rows import Judge, Rows, Some, rows_of
from puretree.boosting.runs import Run, run_on
from puretree.boosting.setting import (
    FOLDS,
    Setting,
    check_same_task,
    parts_of,
    seconds_in_numpy,
    set_up,
)
from puretree.data.dataset import Dataset
from puretree.data.folds import Fold, Folds, folds_of
from puretree.data.groups import group_codes
from puretree.data.tally import to_bits
from puretree.ensembles.stopping import last_or_best
from puretree.interrupts import stop_if_called_off
from puretree.losses.loss import Loss, answer, checked
from puretree.metrics import Metric
from puretree.prediction.outputs import INVERSE_LINKS
from puretree.records.ensemble import Ensemble
from puretree.records.features import gathered, only_used
from puretree.records.tree import Tree
from puretree.scoring import MetricLike, as_metric, score_outputs
from puretree.splitting.options import takes_options
from puretree.threads import ONE_THREAD, Threads
from puretree.values import Array, changed

_LONGEST_WAY = 100  # the most rounds times the learning rate, unless the user says how many
_USUAL_ROUNDS = 100  # for judging whether the engine is worth loading


@takes_options(Recipe)
def gradient_boost(
    data: Dataset,
    *,
    rounds: int | None = None,
    start: Ensemble | None = None,
    validation: Dataset | None = None,
    folds: Folds = None,
    groups: Any = None,
    metric: MetricLike = None,
    patience: int | None = None,
    workers: int = 1,
    progress: checks.Progress = None,
    **options: Unpack[RecipeOptions],
) -> Ensemble:
    """A baseline, or the model ``start``, plus small trees that each take a step down ``loss``.

    By default five folds are boosted in step. They stop at their least held-out loss, or best
    ``metric``, and the model is the mean of their scores. ``folds`` or ``groups`` choose other
    folds. With ``validation`` data, or with ``rounds`` alone, there is one run on all the rows.

    The loss defaults to that of ``start``, or else to squared, logistic or softmax. Each tree
    draws a ``subsample`` of the rows and ``max_cuts`` ranges of each column, and each split draws
    ``max_features`` of the columns. Each value is ``shrink`` rows' worth nearer to its parent's.
    """
    recipe, threads = recipe_of(gradient_boost, options), Threads(workers)
    rounds = None if rounds is None else checks.whole("rounds", rounds, 1)
    has_folds = folds is not None or groups is not None
    _check_how_to_stop(data, rounds, validation, has_folds, metric)
    deals_folds = rounds is None and validation is None and not has_folds
    compiled = _uses_engine(data, rounds or _USUAL_ROUNDS * FOLDS, validation)
    keeps_data = metric is not None or not compiled
    own_folds = _folds(data, folds, groups, recipe.seed) if has_folds else []
    setting, rows = set_up(data, recipe, start, keeps_data, deals_folds)

    sides: Sequence[tuple[Some, Some | None]] = [(Some(rows), None)]
    if validation is not None:
        sides = [(Some(rows), Some(_validation_rows(setting, validation)))]
    elif has_folds:
        sides = [(_rows_at(rows, train), _rows_at(rows, held)) for train, held in own_folds]
    elif deals_folds and setting.encoder.folds > 1:
        sides = [(Some(rows, ~fold), Some(rows, fold)) for fold in range(setting.folds_run)]
    elif deals_folds:
        rounds = 1  # a single row leaves none to hold out

    def boosted(sides: Sequence[tuple[Some, Some | None]], rounds: int | None) -> list[Tree]:
        for_rows, for_runs = (threads, ONE_THREAD) if len(sides) == 1 else (ONE_THREAD, threads)
        runs = Local([run_on(setting, *side, for_rows, compiled) for side in sides], for_runs)
        held_loss = None if sides[0][1] is None else _held_loss(setting, runs, sides[0][1], metric)
        most = rounds or math.ceil(_LONGEST_WAY / min(setting.rate, 0.1))
        steps, before = (
            islice(_in_step(runs, setting.first_round), most),
            None if start is None else 0,
        )
        kept = last_or_best(steps, rounds, held_loss, patience, progress, before)
        return list(chain.from_iterable(zip(*(run.trees(kept) for run in runs.parts), strict=True)))

    trees = boosted(sides, rounds)
    if has_folds and trees and len(np.unique(np.r_[*(f.train for f in own_folds)])) < setting.rows:
        # Some rows are in no fold's training part, as the latest are under forward folds.
        trees, sides = boosted([(Some(rows), None)], len(trees) // len(sides)), sides[:1]
    return _with_trees(setting, setting.start, trees, recipe.learning_rate / len(sides))


@takes_options(Recipe)
def gradient_rounds(
    data: Dataset,
    *,
    rounds: int | None = None,
    start: Ensemble | None = None,
    workers: int = 1,
    **options: Unpack[RecipeOptions],
) -> Iterator[Ensemble]:
    """The model after each round of one run, lazily, and without end unless ``rounds`` is given."""
    recipe, threads = recipe_of(gradient_rounds, options), Threads(workers)
    rounds = None if rounds is None else checks.whole("rounds", rounds, 1)
    compiled = _uses_engine(data, rounds or _USUAL_ROUNDS, None)
    setting, rows = set_up(data, recipe, start, keeps_data=not compiled, deals_folds=False)
    run = run_on(setting, Some(rows), None, threads, compiled)

    def models(model: Ensemble) -> Iterator[Ensemble]:
        for number in count(setting.first_round):
            stop_if_called_off()
            run.step(number)
            model = _with_trees(setting, model, run.trees(1), recipe.learning_rate)
            yield model

    return islice(models(setting.start), rounds)


def _in_step(runs: Local[Run], first_round: int) -> Iterator[int]:
    """Take a step in each run, over and over, and say how many each has taken."""
    numbered = Local(list(enumerate(runs.parts)), runs.threads)
    for taken, first in enumerate(count(first_round, len(runs.parts)), 1):
        stop_if_called_off()
        numbered.ask(lambda each, first: each[1].step(first + each[0]), first)
        yield taken


def _with_trees(
    setting: Setting, model: Ensemble, trees: Sequence[Tree], weight: float
) -> Ensemble:
    members, weights = (*model.members, *trees), (*model.weights, *[float(weight)] * len(trees))
    columns = setting.encoder.bins.features
    used = {f.name for j, f in enumerate(columns) if any(tree.features[j] is f for tree in trees)}
    features = gathered([model], only_used(columns, used))
    return changed(model, features=features, members=members, weights=weights)


def _check_how_to_stop(
    data: Dataset,
    rounds: int | None,
    validation: Dataset | None,
    has_folds: bool,
    metric: MetricLike,
) -> None:
    if validation is not None and has_folds:
        raise ValueError("validation= was given with folds= or groups=. Pass one way to stop.")
    if metric is not None and rounds is not None and validation is None and not has_folds:
        raise ValueError(
            f"metric={checks.name_of(metric)} chooses the number of rounds, but rounds={rounds} "
            "fixes it. Pass validation= too, or leave rounds= out; the trees minimise loss=."
        )
    is_held_in_parts = hasattr(data if validation is None else validation, "parts")
    if is_held_in_parts and (metric is not None or has_folds):
        raise ValueError(
            "metric=, folds= and groups= need the held-out rows on one machine, but these are in "
            "partitions. Leave them out, or pass a collected table as validation=."
        )


def _uses_engine(data: Dataset, trees: int, validation: Dataset | None) -> bool:
    parts_of(data)
    if not (hasattr(data, "parts") or hasattr(validation, "parts")):
        return is_compiled("boosting", seconds_in_numpy(data, trees))
    if not is_compiled("boosting", 3600.0):
        raise ValueError("Boosting on partitions needs the compiled engine. Install numba.")
    return True


def _folds(data: Dataset, folds: Folds, groups: Any, seed: int) -> list[Fold]:
    """Positions among the rows of positive weight."""
    live = np.flatnonzero(data.weights)
    k = FOLDS if groups is None else min(FOLDS, len(np.unique(group_codes(data, groups)[live])))
    pairs = folds_of(data, folds, max(k, 2), seed, groups)
    return [Fold(live.searchsorted(train), live.searchsorted(held)) for train, held in pairs]


def _rows_at(rows: Parts[Rows], positions: Array) -> Some:
    return Some(rows.derive(Rows.at, positions))


def _validation_rows(setting: Setting, validation: Dataset) -> Parts[Rows]:
    parts = parts_of(validation, "validation")
    check_same_task(setting.start, validation, "validation")
    encoder = attrs.evolve(setting.encoder, model=setting.start, grid=None, folds=1, offsets={})
    return parts.derive(rows_of, encoder)


def _held_loss(
    setting: Setting, runs: Local[Run], held: Some, metric: MetricLike
) -> Callable[[int], float]:
    """How the runs now do on their held rows, whatever the round. Lower is better."""
    judge: Judge = partial(_total_loss, setting.loss, setting.steps.emphasis)
    if metric is not None:
        model, [rows] = setting.start, held.parts.ask(Rows.in_fold, held.fold)
        judge = partial(
            _by_metric, model, as_metric(metric, model.classes, rows.dataset, model.outputs)
        )
    return lambda _: float(to_bits(sum(run.judged(judge) for run in runs.parts), 40))


def _by_metric(model: Ensemble, metric: Metric, rows: Rows, scores: Array) -> float:
    score = score_outputs(model.classes, INVERSE_LINKS[model.link](scores), rows.dataset, metric)
    return -score if metric.higher_is_better else score


def _total_loss(loss: Loss, emphasis: Array, rows: Rows, scores: Array) -> float:
    each = answer(loss, "value", rows.y.astype(float, copy=False), scores)
    total = float(rows.weights @ each @ emphasis[: each.shape[1]])
    if not math.isfinite(total):
        checked(loss, "value", each)
    return total
