"""``gradient_boost``: rounds in a loop, and held-out rows to say how many."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import count, islice
from typing import Any, Unpack

from puretree import checks
from puretree._engine.loading import is_compiled
from puretree.boosting.judging import Plan, Stopping, judge_of, one_run
from puretree.boosting.parts import Local, is_partitioned
from puretree.boosting.recipe import Recipe, RecipeOptions, recipe_of
from puretree.boosting.rows import Judge
from puretree.boosting.runs import Run, runs_of
from puretree.boosting.setting import FOLDS, Setting, seconds_in_numpy, set_up
from puretree.data.dataset import Dataset, as_dataset
from puretree.data.folds import Folds
from puretree.data.tally import to_bits
from puretree.ensembles.stopping import last_or_best
from puretree.interrupts import stop_if_called_off
from puretree.records.ensemble import Ensemble
from puretree.records.features import gathered, only_used
from puretree.records.tree import Tree
from puretree.scoring import MetricLike
from puretree.splitting.options import takes_options
from puretree.threads import Threads
from puretree.values import changed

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
    stopping = Stopping(data, rounds, validation, folds, groups, metric)
    compiled = _uses_engine(data, validation, trees=rounds or _USUAL_ROUNDS * FOLDS)
    keeps_data = metric is not None or not compiled
    setting, rows = set_up(data, recipe, start, keeps_data, stopping.deals_folds)

    def boosted(plan: Plan, rounds: int | None) -> list[list[Tree]]:
        """The trees of each run, up to the last round or the best."""
        runs, (_, held) = runs_of(setting, plan.runs, threads, compiled), plan.runs[0]
        most = rounds or math.ceil(_LONGEST_WAY / min(setting.rate, 0.1))
        held_loss = None
        if held is not None:
            held_loss = partial(_pooled, runs, judge_of(setting, held, metric))
        elif rounds is None:
            most = 1  # a table of one row has none to hold out
        steps = islice(_in_step(runs, setting.first_round), most)
        before = None if start is None else 0
        kept = last_or_best(steps, rounds, held_loss, patience, progress, before)
        return [run.trees(kept) for run in runs.parts]

    plan = stopping.plan(setting, rows)
    by_run = boosted(plan, rounds)
    if by_run[0] and not plan.trains_on_every_row:  # as forward folds never do on the latest
        by_run = boosted(one_run(rows), len(by_run[0]))
    by_round = [tree for trees in zip(*by_run, strict=True) for tree in trees]
    return _with_trees(setting, setting.start, by_round, setting.rate / len(by_run))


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
    compiled = _uses_engine(data, None, trees=rounds or _USUAL_ROUNDS)
    setting, rows = set_up(data, recipe, start, keeps_data=not compiled, deals_folds=False)
    [run] = runs_of(setting, one_run(rows).runs, threads, compiled).parts

    def models(model: Ensemble) -> Iterator[Ensemble]:
        for number in count(setting.first_round):
            stop_if_called_off()
            run.step(number)
            model = _with_trees(setting, model, run.trees(1), setting.rate)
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
    members, weights = (*model.members, *trees), (*model.weights, *[weight] * len(trees))
    columns = setting.encoder.bins.features
    used = {f.name for j, f in enumerate(columns) if any(tree.features[j] is f for tree in trees)}
    features = gathered([model], only_used(columns, used))
    return changed(model, features=features, members=members, weights=weights)


def _pooled(runs: Local[Run], judge: Judge, _: int) -> float:
    """Rounded, so that the order in which parts were added up can't choose the round."""
    return float(to_bits(sum(run.judged(judge) for run in runs.parts), 40))


def _uses_engine(data: Dataset, validation: Dataset | None, trees: int) -> bool:
    if not (is_partitioned(data) or is_partitioned(validation)):
        return is_compiled("boosting", seconds_in_numpy(as_dataset(data), trees))
    if not is_compiled("boosting", seconds=3600):
        raise ValueError("Boosting on partitions needs the compiled engine. Install numba.")
    return True
