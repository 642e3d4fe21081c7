"""Bagging, random forests, and their out-of-bag predictions."""

import hashlib
from functools import partial
from typing import Any, Literal

import attrs
import numpy as np

from puretree import checks, seeds
from puretree.criteria.choice import CriterionLike, as_criterion
from puretree.data.dataset import Dataset, as_dataset
from puretree.data.rows import take
from puretree.ensembles.combining import Learner, as_learner, ensemble_of, learn
from puretree.ensembles.samplers import Sampler, as_sampler, bootstrap, draw
from puretree.ensembles.workers import Workers, run_members
from puretree.growth.grow import grow
from puretree.growth.limits import MaxFeatures, limits
from puretree.kernels.choice import expect
from puretree.prediction.outputs import contribution
from puretree.prediction.predict import answers, as_model
from puretree.prediction.query import Query
from puretree.records.ensemble import Ensemble, Member, Sampling
from puretree.records.schema import Label
from puretree.scoring import MetricLike, score_outputs
from puretree.values import Array, Value, floats, read_only


def _digest(*arrays: Array) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array, array.dtype.newbyteorder("<")).data)
    return digest.hexdigest()[:16]


def _digest_of_data(data: Dataset) -> str:
    """Of the rows of positive weight, so that a row of no weight is as if dropped here too."""
    live = np.flatnonzero(data.weights)
    columns = (
        np.nan_to_num(data.columns.decode(j)[live], nan=-0.0) for j in range(len(data.features))
    )
    parts = [_digest(column) for column in columns]
    return _digest(np.array(parts, "S"), data.targets[live], data.weights[live])


def _digest_of_sample(data: Dataset, counts: Array) -> str:
    return _digest(counts[data.weights > 0])


def sampled(data: Dataset, counts: Array) -> Dataset:
    """The data with its weights multiplied by a sampler's counts."""
    return attrs.evolve(data, weights=data.weights * counts)


def _member(
    data: Dataset, learner: Learner, sampler: Sampler, seed: int, size: int, i: int
) -> tuple[Member, int, str]:
    expect("growing", len(data) * len(data.features), size)
    own = seeds.derive(seed, i)
    counts = draw(sampler, data, own)
    model = learn(learner, sampled(data, counts), seeds.derive(own, 1))
    return model, own, _digest_of_sample(data, counts)


def bag(
    data: Dataset,
    *,
    learner: Learner = grow,
    size: int = 100,
    sampler: Sampler = bootstrap,
    seed: int = 0,
    first: int = 0,
    workers: Workers = 1,
    progress: checks.Progress = None,
) -> Ensemble:
    """The mean of ``size`` models, each learnt from its own sample of the rows.

    Member ``i`` depends only on ``seed`` and ``i``, and members are numbered from ``first``, so
    ``bag(data, size=3) + bag(data, size=2, first=3) == bag(data, size=5)``.
    """
    data, size = as_dataset(data), checks.whole("size", size, 1)
    seed = checks.whole("seed", seed, 0)
    task = partial(_member, data, as_learner(learner), as_sampler(sampler), seed, size)
    expect("growing", len(data) * len(data.features), size)
    numbers = range(checks.whole("first", first, 0), first + size)
    members, own_seeds, samples = zip(*run_members(task, numbers, workers, progress), strict=True)
    sampling = Sampling(_digest_of_data(data), own_seeds, samples)
    return ensemble_of(data, members, [1.0] * size, sampling=sampling)


def random_forest(
    data: Dataset,
    *,
    size: int = 100,
    criterion: CriterionLike = None,
    max_features: MaxFeatures | Literal["auto"] = "auto",
    min_samples_level: int = 50,
    sampler: Sampler = bootstrap,
    seed: int = 0,
    first: int = 0,
    workers: Workers = 1,
    progress: checks.Progress = None,
    **options: Any,
) -> Ensemble:
    """A bag of trees that each look at a fresh sample of the columns at every split.

    ``max_features="auto"`` is ``"sqrt"`` for classes and every column for regression.
    Further ``options`` are the limits of ``grow``.
    """
    classifying = as_dataset(data).classes is not None
    if max_features in ("auto", None):  # 1.0, unlike None, lets the seed break ties
        max_features = "sqrt" if classifying and max_features else 1.0
    options |= {"max_features": max_features, "min_samples_level": min_samples_level}
    limits(len(data), len(data.features), **options)
    tree = partial(grow, criterion=as_criterion(criterion, classifying), **options)
    return bag(
        data,
        learner=tree,
        size=size,
        sampler=sampler,
        seed=seed,
        first=first,
        workers=workers,
        progress=progress,
    )


@attrs.frozen(eq=False, repr=False)
class OutOfBag(Value):
    """Each row as predicted by the members that never saw it.

    A row that every member saw is ``missing``: NaN, or ``None`` among labels, and not in the score.
    """

    classes: tuple[Label, ...] | None
    outputs: Array = attrs.field(converter=floats)  # a column for each class or output
    score: float

    @property
    def missing(self) -> Array:
        return read_only(np.isnan(self.outputs[:, 0]))

    @property
    def predictions(self) -> Array:
        found = answers(self.classes, self.outputs)
        if self.classes is None or not self.missing.any():
            return found
        return read_only(np.where(self.missing, np.array(None), found))

    @property
    def probabilities(self) -> Array | None:
        return None if self.classes is None else self.outputs

    def __repr__(self) -> str:
        rows, missing = len(self.outputs), self.missing.sum()
        return f"OutOfBag(score {self.score:.4g}, {rows} rows, {missing} missing)"


def left_out(model: Ensemble, data: Dataset, sampler: Sampler, i: int) -> Array:
    """Whether each row is out of member ``i``'s bag."""
    assert model.sampling is not None
    counts = draw(sampler, data, model.sampling.seeds[i])
    if _digest_of_sample(data, counts) != model.sampling.samples[i]:
        raise ValueError(
            f"The sampler {checks.name_of(sampler)!r} doesn't draw the rows that member {i} was "
            "grown on. Pass the sampler= that the model was grown with."
        )
    out: Array = (counts == 0) | (data.weights == 0)
    return out


def check_bag(model: Ensemble, data: Dataset) -> None:
    """Refuse a model that wasn't bagged on ``data``."""
    if getattr(as_model(model), "sampling", None) is None:
        raise ValueError(f"{model!r} has no bags. Pass a model from pt.bag or pt.random_forest.")
    if model.sampling and model.sampling.data != _digest_of_data(as_dataset(data)):
        raise ValueError(
            f"{data!r} is not the data that the model was grown on: its rows, their order or "
            "their weights differ. Pass that data set, or use pt.score for new rows."
        )


def out_of_bag(
    model: Ensemble,
    data: Dataset,
    *,
    sampler: Sampler = bootstrap,
    metric: MetricLike = None,
    progress: checks.Progress = None,
) -> OutOfBag:
    """Predictions and a score for the training rows, with no need of a validation set."""
    check_bag(model, data)
    query, sampler = Query(data, model.features), as_sampler(sampler)
    total, weight = np.zeros((len(data), 1)), np.zeros(len(data))
    expect("routing", len(data), len(model))
    for i in checks.watched(range(len(model)), progress):
        share = model.weights[i] * left_out(model, data, sampler, i)
        total = total + share[:, None] * contribution(model, model[i], query)
        weight += share
    known = weight > 0
    if not data.weights[known].any():
        raise ValueError(
            f"No row is out of bag for any of the {len(model)} members. "
            "Grow more members, or use a sampler that leaves rows out."
        )
    values = total / np.where(known, weight, np.nan)[:, None]
    score = score_outputs(model.classes, values[known], take(data, known), metric)
    return OutOfBag(model.classes, values, score)
