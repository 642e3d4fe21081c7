"""``gradient_boost``: a loop over rounds, and held-out rows to say how many."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import count, islice
from operator import methodcaller
from typing import Any, NamedTuple, Unpack

from puretree import checks
from puretree.boosting.booster import Booster, new_booster, uses_engine
from puretree.boosting.date_parts import with_date_parts
from puretree.boosting.divergence import DivergenceCheck
from puretree.boosting.parameters import ParameterKeywords, Parameters, parameters_of
from puretree.boosting.problem import Problem, set_up
from puretree.boosting.rows import BinnedRows
from puretree.boosting.schedule import Schedule, final_schedule, most_rounds, search_schedule
from puretree.boosting.validation import (
    FoldMasks,
    check_ways_to_stop,
    fold_masks,
    needs_data_set,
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
from puretree.shards import Shards
from puretree.splitting.options import takes_options
from puretree.threads import ONE_THREAD, Threads

_USUAL_TREES = 500  # for judging whether the engine is worth loading
_LOSS_BITS = 40  # so that the order in which shards were added up can't choose the round


class _Execution(NamedTuple):
    """How the rounds are run, which changes no model."""

    threads: Threads
    in_engine: bool
    progress: checks.Progress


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
    """Fit gradient-boosted trees, with early stopping unless ``rounds`` alone is given.

    By default, random folds choose the number of rounds and the learning rate, and the model is
    then fitted on all the rows. Pass ``groups`` if several rows describe one entity, and
    ``folds=forward_folds(...)`` for a time series. With a ``validation`` data set, early stopping
    uses that in place of folds. Beside any of these three, ``rounds`` is an upper limit.

    Early stopping watches the held-out loss, or ``metric``, and waits ``patience`` rounds for an
    improvement. ``start`` is a model to add rounds to, as a warm start. ``loss`` defaults to the
    loss of ``start``, or else to squared error, logistic or softmax.

    Each tree finds its splits on a ``subsample`` of the rows, with each column merged into about
    ``max_cuts`` bins, and each split considers ``max_features`` of the columns. ``shrink`` pulls
    each node's value towards its parent's, and is not the learning rate. ``monotone`` maps columns
    to monotonic constraints, 1 or -1.

    A column of dates gets a derived column for each ``DatePart``, such as the weekday, whose cycle
    it spans more than once.
    """
    parameters = parameters_of(gradient_boost, options)
    has_own_folds = folds is not None or groups is not None
    check_ways_to_stop(data, rounds, validation, has_own_folds, metric)
    with threads_or_client(workers, data) as threads, ExitStack() as cleanup:
        wider = with_date_parts(data, parameters, start)
        shards = cleanup.enter_context(shards_of(wider))
        in_engine = uses_engine(wider, rounds or _USUAL_TREES, validation)
        execution = _Execution(threads, in_engine, progress)
        keep_data = needs_data_set(metric) or not in_engine
        problem, rows = set_up(wider, shards, parameters, start, keep_data)
        stopping = EarlyStopping(patience, starts_flat=needs_data_set(metric))

        if validation is not None:
            with shards_of(validation, "validation") as held_shards:
                held_rows = validation_rows(problem, validation, held_shards, keep_data)
                [held] = validations(problem, [held_rows], metric)
                booster = new_booster(problem, rows, held, threads, in_engine)
                rounds = _run_rounds(problem, [booster], rounds, stopping, execution)
        else:
            if has_own_folds or rounds is None:
                masks = fold_masks(data, folds, groups, parameters.seed)
                best = _search_on_folds(problem, rows, masks, rounds, metric, stopping, execution)
                rounds, rate = final_schedule(
                    best, problem.n_rows, rounds, parameters.learning_rate
                )
                problem = problem.at_rate(rate)
            booster = new_booster(problem, rows, None, threads, in_engine)
            rounds = _run_rounds(problem, [booster], rounds, None, execution)

        return problem.with_trees(problem.start, booster.take_trees(rounds))


def _run_rounds(
    problem: Problem,
    boosters: Sequence[Booster],
    rounds: int | None,
    stopping: EarlyStopping | None,
    execution: _Execution,
) -> int:
    """Run up to ``rounds`` rounds in each booster, and return how many are worth keeping."""
    if stopping is not None and len(problem.start):  # it may be best left as it is
        stopping.record(0, _validation_loss(boosters))
    if rounds is None or stopping is not None:
        # This has no length, so a progress bar shows no end that early stopping would not reach.
        steps: Iterable[int] = iter(range(rounds or most_rounds(problem.learning_rate)))
    else:
        steps = range(rounds)

    divergence = DivergenceCheck(problem, boosters[0])
    done = 0
    for _ in checks.watched(steps, execution.progress):
        stop_if_called_off()
        execution.threads.map(methodcaller("step", problem.first_round + done), boosters)
        done += 1
        divergence.after(done)
        if stopping is not None:
            stopping.record(done, _validation_loss(boosters))
            if stopping.is_over:
                break
    return done if stopping is None else stopping.best_round


def _search_on_folds(
    problem: Problem,
    rows: Shards[BinnedRows],
    masks: list[FoldMasks],
    rounds: int | None,
    metric: MetricLike,
    stopping: EarlyStopping,
    execution: _Execution,
) -> Schedule:
    """Boost the folds side by side in large steps, and say where their pooled loss was least."""
    search = search_schedule(rounds, problem.parameters.learning_rate)
    if not masks:  # a table of one row has none to hold out
        return Schedule(1, search.learning_rate)
    problem = problem.at_rate(search.learning_rate)
    threads_for_rows = execution.threads if len(masks) == 1 else ONE_THREAD
    with ExitStack() as cleanup:
        training = [cleanup.enter_context(rows.map(BinnedRows.where, m.train)) for m in masks]
        held = [cleanup.enter_context(rows.map(BinnedRows.where, m.held)) for m in masks]
        boosters = [
            new_booster(problem, own_rows, own_validation, threads_for_rows, execution.in_engine)
            for own_rows, own_validation in zip(
                training, validations(problem, held, metric), strict=True
            )
        ]
        best_rounds = _run_rounds(problem, boosters, search.rounds, stopping, execution)
    return Schedule(best_rounds, search.learning_rate)


def _validation_loss(boosters: Sequence[Booster]) -> float:
    total = sum(booster.validation_loss() for booster in boosters)
    return float(round_to_bits(total, _LOSS_BITS))


@takes_options(Parameters)
def gradient_rounds(
    data: Dataset,
    *,
    rounds: int | None = None,
    start: Ensemble | None = None,
    workers: int = 1,
    **options: Unpack[ParameterKeywords],
) -> Iterator[Ensemble]:
    """Yield the boosted model after each round, lazily, with no early stopping.

    It never ends unless ``rounds`` is given. The options are those of ``gradient_boost``.
    """
    parameters = parameters_of(gradient_rounds, options)
    threads = Threads(workers)
    if rounds is not None:
        checks.whole("rounds", rounds, 1)
    data = with_date_parts(data, parameters, start)
    shards = shards_of(data)
    in_engine = uses_engine(data, rounds or _USUAL_TREES)
    problem, rows = set_up(data, shards, parameters, start, keep_data=not in_engine)
    booster = new_booster(problem, rows, None, threads, in_engine)

    def models() -> Iterator[Ensemble]:
        model = problem.start
        with shards:
            divergence = DivergenceCheck(problem, booster)
            for done in islice(count(), rounds):
                stop_if_called_off()
                booster.step(problem.first_round + done)
                divergence.after(done + 1)
                model = problem.with_trees(model, booster.take_trees(1))
                yield model

    return models()
