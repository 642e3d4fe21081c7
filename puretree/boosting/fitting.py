"""``gradient_boost``: a loop over rounds, and held-out rows to say how many."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import count, islice
from typing import Any, Unpack

import numpy as np

from puretree import checks
from puretree.boosting.booster import Booster, new_booster, uses_engine
from puretree.boosting.parameters import ParameterKeywords, Parameters, parameters_of
from puretree.boosting.problem import Problem, set_up
from puretree.boosting.rows import BinnedRows
from puretree.boosting.validation import (
    FOLDS,
    check_ways_to_stop,
    fold_masks,
    validation_rows,
    validations,
)
from puretree.data.dataset import Dataset
from puretree.data.folds import Folds
from puretree.data.sketch import round_to_bits
from puretree.ensembles.stopping import EarlyStopping
from puretree.interrupts import stop_if_called_off
from puretree.partitioned.shards import shards_of, threads_or_client
from puretree.records.ensemble import Ensemble
from puretree.scoring import MetricLike
from puretree.splitting.options import takes_options
from puretree.threads import ONE_THREAD, Threads

_LONGEST_WAY = 100  # the most rounds times the learning rate, unless the user says how many
_USUAL_ROUNDS = 100  # for judging whether the engine is worth loading
_LOSS_BITS = 40  # so that the order in which shards were added up can't choose the round


@takes_options(Parameters)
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
    workers: Any = 1,
    progress: checks.Progress = None,
    **options: Unpack[ParameterKeywords],
) -> Ensemble:
    """A baseline, or the model ``start``, plus small trees that each take a step down ``loss``.

    By default five folds are boosted in step. They stop at their least held-out loss, or best
    ``metric``, and the model is the mean of their scores. ``folds`` or ``groups`` choose other
    folds. With ``validation`` data, or with ``rounds`` alone, there is one run on all the rows.

    The loss defaults to that of ``start``, or else to squared, logistic or softmax. Each tree
    draws a ``subsample`` of the rows and merges each column into ``max_cuts`` bins. Each split
    draws ``max_features`` of the columns. Each value leans to its parent's by ``shrink`` rows.
    """
    parameters = parameters_of(gradient_boost, options)
    has_own_folds = folds is not None or groups is not None
    check_ways_to_stop(data, rounds, validation, has_own_folds, metric)
    with ExitStack() as cleanup:
        threads = cleanup.enter_context(threads_or_client(workers, data))
        shards = cleanup.enter_context(shards_of(data))
        in_engine = uses_engine(data, rounds or _USUAL_ROUNDS * FOLDS, validation)
        keep_data = metric is not None or not in_engine
        problem, rows = set_up(data, shards, parameters, start, keep_data)

        training = [rows]
        held = []
        trains_on_every_row = True
        if validation is not None:
            held_shards = cleanup.enter_context(shards_of(validation, "validation"))
            held = [validation_rows(problem, validation, held_shards, keep_data)]
        elif has_own_folds or rounds is None:
            masks = fold_masks(data, folds, groups, parameters.seed)
            training = [rows.map(BinnedRows.where, mask.train) for mask in masks] or [rows]
            held = [rows.map(BinnedRows.where, mask.held) for mask in masks]
            if has_own_folds:
                trained_on = np.bitwise_or.reduce([mask.train for mask in masks])
                trains_on_every_row = np.bitwise_count(trained_on).sum() == problem.n_rows
            elif not masks:
                rounds = 1

        stopping = EarlyStopping(patience)
        if held:
            for_rows = threads if len(held) == 1 else ONE_THREAD
            boosters = [
                new_booster(problem, own_rows, own_validation, for_rows, in_engine)
                for own_rows, own_validation in zip(
                    training, validations(problem, held, metric), strict=True
                )
            ]
            if start is not None:
                stopping.record(0, _validation_loss(boosters))
            rounds = boost(problem, boosters, rounds, stopping, threads, progress)
        if not held or (rounds and not trains_on_every_row):
            boosters = [new_booster(problem, rows, None, threads, in_engine)]
            rounds = boost(problem, boosters, rounds, None, threads, progress)

        by_booster = [booster.take_trees(rounds or 0) for booster in boosters]
        by_round = [tree for trees in zip(*by_booster, strict=True) for tree in trees]
        return problem.with_trees(problem.start, by_round, problem.learning_rate / len(boosters))


def boost(
    problem: Problem,
    boosters: Sequence[Booster],
    rounds: int | None,
    stopping: EarlyStopping | None,
    threads: Threads,
    progress: checks.Progress,
) -> int:
    """Take up to ``rounds`` steps in each booster, and return how many are worth keeping."""
    most = math.ceil(_LONGEST_WAY / min(problem.learning_rate, 0.1))
    done = 0
    for _ in checks.watched(islice(count(), most) if rounds is None else range(rounds), progress):
        stop_if_called_off()
        first = problem.first_round + done * len(boosters)
        threads.map(_step, boosters, range(first, first + len(boosters)))
        done += 1
        if stopping is not None:
            stopping.record(done, _validation_loss(boosters))
            if stopping.is_over:
                break
    return done if stopping is None else stopping.best_round


def _step(booster: Booster, number: int) -> None:
    booster.step(number)


def _validation_loss(boosters: Sequence[Booster]) -> float:
    return float(round_to_bits(sum(booster.validation_loss() for booster in boosters), _LOSS_BITS))


@takes_options(Parameters)
def gradient_rounds(
    data: Dataset,
    *,
    rounds: int | None = None,
    start: Ensemble | None = None,
    workers: int = 1,
    **options: Unpack[ParameterKeywords],
) -> Iterator[Ensemble]:
    """The model after each round of one run, lazily, and without end unless ``rounds`` is given."""
    parameters = parameters_of(gradient_rounds, options)
    threads = Threads(workers)
    if rounds is not None:
        checks.whole("rounds", rounds, 1)
    shards = shards_of(data)
    in_engine = uses_engine(data, rounds or _USUAL_ROUNDS)
    problem, rows = set_up(data, shards, parameters, start, keep_data=not in_engine)
    booster = new_booster(problem, rows, None, threads, in_engine)

    def models() -> Iterator[Ensemble]:
        model = problem.start
        with shards:
            for number in islice(count(problem.first_round), rounds):
                stop_if_called_off()
                booster.step(number)
                model = problem.with_trees(model, booster.take_trees(1), problem.learning_rate)
                yield model

    return models()
