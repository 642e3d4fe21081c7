"""``suggest_columns``: find formulas on some rows, and judge them on the others."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import attrs
import numpy as np

from puretree import checks, seeds
from puretree.boosting.fitting import gradient_boost
from puretree.data.dataset import Dataset, as_dataset
from puretree.data.folds import count_units
from puretree.deriving import derive
from puretree.holding_out import holdout
from puretree.inspection.importance import gain_importance
from puretree.losses.averages import quantile_of
from puretree.partitioned.dataset import PartitionedDataset
from puretree.partitioned.samples import sample_of
from puretree.prediction.predict import predict, predict_proba
from puretree.records.ensemble import Ensemble
from puretree.suggesting.candidates import Suggestion, candidates, sources_in
from puretree.suggesting.linear import Scale, effective_size
from puretree.values import Array

_LEAST_ROWS = 100  # with fewer, luck can't be told from a gain
_TRAINING_ROWS = 20_000
_HELD_ROWS = 10_000
_RANKING_ROWS = 5000
_RANKING_ROUNDS = 30
_RANKING_FEATURES = 0.5
_MOST_ROUNDS = 150
_RATE = 0.2  # high, since these fits only compare columns
_MOST_COLUMNS = 30
_FEW_COLUMNS = 4  # which are also tried alone, since a weak column can do harm
_LEAST_GAIN = 0.01  # of the held-out loss
_STANDARD_ERRORS = 2  # that a gain has to exceed
_FEW_HELD_ROWS = 50  # on which it has to exceed one more
_CAP = 0.98  # the quantile at which the rows' losses are capped, so that a few can't hide a gain
_LEAST_PROBABILITY = 1e-15


def suggest_columns(
    data: Dataset, *, seed: int = 0, groups: Any = None, workers: int = 1
) -> tuple[Suggestion, ...]:
    """Sums and ratios that help boosting, for ``derive``: the most useful first, or none.

    They are found on three quarters of the rows, and returned only if together they clearly lower
    the squared error or log loss of the rest. The rows are divided as by ``holdout``, which keeps
    ``groups`` and the copies of a row whole. Of a large table, a sample is used.
    """
    seed = checks.whole("seed", seed, 0)
    if _count_rows(data) < _LEAST_ROWS:
        return ()
    train, held = holdout(data, seed=seed, groups=groups)
    train = sample_of(train, _TRAINING_ROWS, seeds.derive(seed, 0))
    held = sample_of(held, _HELD_ROWS, seeds.derive(seed, 1))
    train, held = _with_standard_targets(train, held)

    formulas = _shortlist(train, seed, workers)
    if not formulas:
        return ()
    losses_with = partial(_held_out_losses, train, held, seed, workers)
    choices = [formulas[:_FEW_COLUMNS]]
    if len(formulas) > _FEW_COLUMNS:
        choices.append(formulas)
    losses = {choice: losses_with(choice) for choice in choices}
    best = min(losses, key=lambda choice: held.weights @ losses[choice])
    return best if _is_clearly_lower(losses[best], losses_with(()), held.weights) else ()


def _count_rows(data: Dataset) -> int:
    if isinstance(data, PartitionedDataset):
        return sum(data.partitions.weighted_sizes)
    return count_units(as_dataset(data))


def _with_standard_targets(train: Dataset, held: Dataset) -> tuple[Dataset, Dataset]:
    """Several targets then count alike, and a few wild values decide nothing."""
    if train.classes is not None:
        return train, held
    scales = [Scale.of(y, train.weights) for y in train.targets.T]

    def standard(data: Dataset) -> Dataset:
        targets = [scale.winsorised(y) for scale, y in zip(scales, data.targets.T, strict=True)]
        return attrs.evolve(data, targets=np.column_stack(targets))

    return standard(train), standard(held)


def _shortlist(train: Dataset, seed: int, workers: int) -> tuple[Suggestion, ...]:
    """The candidates that a short fit gains most from."""
    sources = sources_in(train)
    if len(sources) < 2:
        return ()
    short_fit = partial(
        gradient_boost,
        rounds=_RANKING_ROUNDS,
        learning_rate=_RATE,
        max_features=_RANKING_FEATURES,
        seed=seed,
        workers=workers,
    )
    sample = sample_of(train, _RANKING_ROWS, seeds.derive(seed, 2))
    ranked = [name for name in gain_importance(short_fit(sample)) if name in sources]
    offered = {formula.name: formula for formula in candidates(train, ranked)}
    shares = gain_importance(short_fit(derive(sample, offered.values())))
    useful = [offered[name] for name in shares if name in offered and shares[name] > 0]
    return tuple(useful[:_MOST_COLUMNS])


def _held_out_losses(
    train: Dataset, held: Dataset, seed: int, workers: int, formulas: Sequence[Suggestion]
) -> Array:
    """Each held row's loss at the round where boosting does best on them, which may be round 0."""
    train = derive(train, formulas)
    held = derive(held, formulas)
    model = gradient_boost(
        train, validation=held, rounds=_MOST_ROUNDS, learning_rate=_RATE, seed=seed, workers=workers
    )
    return min(_row_losses(model, held), _row_losses(model[:0], held), key=held.weights.dot)


def _row_losses(model: Ensemble, held: Dataset) -> Array:
    """Each row's squared error or log loss."""
    if held.classes is None:
        errors = predict(model, held).reshape(held.targets.shape) - held.targets
        return np.asarray((errors**2).sum(axis=1))
    of_own_class = predict_proba(model, held)[np.arange(len(held)), held.targets]
    return np.asarray(-np.log(np.maximum(of_own_class, _LEAST_PROBABILITY)))


def _is_clearly_lower(after: Array, before: Array, weights: Array) -> bool:
    """Whether the mean loss falls, and by enough: a paired t-test on the winsorised losses.

    Losses are skewed, so the test is stricter on few rows.
    """
    mean = partial(np.average, weights=weights)
    if mean(after) >= mean(before):
        return False
    cap = quantile_of(np.maximum(before, after), weights, _CAP)
    before = np.minimum(before, cap)
    gains = before - np.minimum(after, cap)

    rows = effective_size(weights)
    standard_error = np.sqrt(mean((gains - mean(gains)) ** 2) / rows)
    margin = (_STANDARD_ERRORS + _FEW_HELD_ROWS / rows) * standard_error
    return bool(mean(gains) > max(margin, _LEAST_GAIN * mean(before)))
