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
from puretree.partitioned.dataset import PartitionedDataset
from puretree.partitioned.samples import sample_of
from puretree.prediction.predict import predict, predict_proba
from puretree.suggesting.candidates import Suggestion, candidates, sources_in
from puretree.suggesting.linear import Scale, effective_size
from puretree.values import Array

_LEAST_ROWS = 100  # with fewer, luck can't be told from a gain
_TRAINING_ROWS = 20_000
_HELD_ROWS = 10_000
_RANKING_ROWS = 5000
_RANKING_ROUNDS = 30
_RANKING_FEATURES = 0.5
_RANKING_RATE = 0.2
_MOST_ROUNDS = 300
_MOST_COLUMNS = 30
_FEW_COLUMNS = 3  # which are returned alone if the others add nothing
_LEAST_GAIN = 0.01  # of the held-out loss
_FEW_HELD_ROWS = 100  # on which a gain has to reach two standard errors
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
    losses = losses_with(formulas)
    if not _is_clearly_lower(losses, losses_with(()), held.weights):
        return ()
    few = formulas[:_FEW_COLUMNS]
    return few if held.weights @ losses_with(few) <= held.weights @ losses else formulas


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
        learning_rate=_RANKING_RATE,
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
    """Each held row's squared error or log loss, at the round where boosting does best on them."""
    train = derive(train, formulas)
    held = derive(held, formulas)
    model = gradient_boost(train, validation=held, rounds=_MOST_ROUNDS, seed=seed, workers=workers)
    if held.classes is None:
        errors = predict(model, held).reshape(held.targets.shape) - held.targets
        return np.asarray((errors**2).sum(axis=1))
    of_own_class = predict_proba(model, held)[np.arange(len(held)), held.targets]
    return np.asarray(-np.log(np.maximum(of_own_class, _LEAST_PROBABILITY)))


def _is_clearly_lower(after: Array, before: Array, weights: Array) -> bool:
    """Whether the gain is worth having, and exceeds its standard error over the paired rows.

    Losses are skewed, so on few rows it has to be several standard errors.
    """
    rows = effective_size(weights)
    mean = partial(np.average, weights=weights)
    gain = mean(before - after)
    standard_error = np.sqrt(mean((before - after - gain) ** 2) / rows)
    margin = (1 + _FEW_HELD_ROWS / rows) * standard_error
    return bool(gain > max(margin, _LEAST_GAIN * mean(before)))
