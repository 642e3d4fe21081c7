"""Bagging, random forests, and their out-of-bag predictions."""

import hashlib
import inspect
from collections.abc import Callable
from functools import partial
from typing import Any, Literal, Unpack

import attrs
import numpy as np

from puretree import checks, seeds
from puretree.criteria.choice import CriterionLike
from puretree.data.dataset import Dataset, as_dataset, take
from puretree.ensembles.combining import ensemble_of
from puretree.ensembles.members import BoundLearner, Learner, Workers, run_members
from puretree.ensembles.samplers import Sampler, Samples, bootstrap
from puretree.growth import grow
from puretree.option_names import known_options
from puretree.partitioned.bags import bag_on_partitions
from puretree.partitioned.dataset import PartitionedDataset
from puretree.prediction.outputs import contribution
from puretree.prediction.predict import answers, as_model
from puretree.prediction.query import Query
from puretree.records.derived import originals
from puretree.records.ensemble import Ensemble, Member, Sampling
from puretree.records.schema import Label
from puretree.scoring import MetricLike, check_default_metric, score_outputs
from puretree.splitting.options import Limits, MaxFeatures, takes_options
from puretree.values import Array, Value, floats, read_only

_LARGEST = np.finfo(float).max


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
    size = checks.whole("size", size, 1)
    seed = checks.whole("seed", seed, 0)
    first = checks.whole("first", first, 0)
    numbers = range(first, first + size)
    if isinstance(data, PartitionedDataset):
        local_bag = partial(bag, learner=learner, sampler=sampler)
        return bag_on_partitions(local_bag, data, numbers, seed, workers, progress)
    samples = Samples(sampler, as_dataset(data))
    fit = BoundLearner(learner, data, size)

    def sample(i: int) -> tuple[Array, int, int, str]:
        own_seed = seeds.derive(seed, i)
        counts = samples.counts(own_seed)
        weights = samples.weights(counts, own_seed)
        digest = _digest_of_sample(data, counts)
        return weights, seeds.derive(own_seed, 1), own_seed, digest

    # A small forest takes a tenth less time if drawing and growing don't take turns in the caches.
    is_small = samples.is_built_in and isinstance(workers, int) and size * len(data) <= 2**20
    drawn_ahead = {i: sample(i) for i in numbers if is_small}

    def member(i: int) -> tuple[Member, int, str]:
        weights, learners_seed, own_seed, digest = drawn_ahead.get(i) or sample(i)
        return fit(weights, learners_seed), own_seed, digest

    bagged = run_members(member, numbers, workers, progress)
    members, own_seeds, digests = zip(*bagged, strict=True)
    sampling = Sampling(_digest_of_data(data), own_seeds, digests)
    return ensemble_of(data, members, [1.0] * size, sampling=sampling)


@takes_options()
def random_forest(
    data: Dataset,
    *,
    size: int = 100,
    criterion: CriterionLike = None,
    max_features: MaxFeatures | Literal["auto"] = "auto",
    sampler: Sampler = bootstrap,
    seed: int = 0,
    first: int = 0,
    workers: Workers = 1,
    progress: checks.Progress = None,
    **options: Unpack[Limits],
) -> Ensemble:
    """A bag of trees that each look at a fresh sample of the columns at every split.

    ``max_features="auto"`` is ``"sqrt"`` for classes and every column for regression.
    Further ``options`` are those of ``grow``, such as ``max_depth`` and ``monotone``.
    """
    known_options("random_forest", options, inspect.signature(random_forest).parameters)
    if max_features == "auto":
        max_features = None if getattr(data, "classes", None) is None else "sqrt"
    if max_features is None:
        max_features = 1.0  # every column too, but the seed breaks ties between them
    tree = partial(grow, criterion=criterion, max_features=max_features, **options)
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
    def probabilities(self) -> Array | Any:
        """``None`` for regression."""
        return None if self.classes is None else self.outputs

    def __repr__(self) -> str:
        rows = len(self.outputs)
        missing = self.missing.sum()
        return f"OutOfBag(score {self.score:.4g}, {rows} rows, {missing} missing)"


def out_of_bag(
    model: Ensemble,
    data: Dataset,
    *,
    sampler: Sampler = bootstrap,
    metric: MetricLike = None,
    progress: checks.Progress = None,
) -> OutOfBag:
    """Predictions and a score for the training rows, with no need of a validation set."""
    left_out_of = rows_left_out(model, data, sampler)
    query = Query(data, model.all_features)
    check_default_metric(model, metric)
    total = np.zeros((len(data), 1))
    weight = np.zeros(len(data))
    for i in checks.watched(range(len(model)), progress):
        share = model.weights[i] * left_out_of(i)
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


def was_bagged_on(model: Member, data: Dataset) -> bool:
    sampling = model.sampling if isinstance(model, Ensemble) else None
    return sampling is not None and sampling.data == _digest_of_data(data)


def rows_left_out(model: Ensemble, data: Dataset, sampler: Sampler) -> Callable[[int], Array]:
    """For member ``i``, whether each row is out of its bag, found by drawing its sample again."""
    if not isinstance(as_model(model), Ensemble) or model.sampling is None:
        raise ValueError(f"{model!r} has no bags. Pass a model from pt.bag or pt.random_forest.")
    if not was_bagged_on(model, as_dataset(data)):
        raise ValueError(
            f"{data!r} is not the data that the model was grown on: its rows, their order or "
            "their weights differ. Pass that data set, or use pt.score for new rows."
        )
    samples = Samples(sampler, data)
    drawn = model.sampling

    def left_out_of(i: int) -> Array:
        counts = samples.counts(drawn.seeds[i])
        if _digest_of_sample(data, counts) != drawn.samples[i]:
            raise ValueError(
                f"The sampler {checks.name_of(sampler)!r} doesn't draw the rows that member {i} "
                "was grown on. Pass the sampler= that the model was grown with. For a bag of "
                "weighted rows from version 0.1.0, the changelog has it."
            )
        out: Array = counts == 0
        return out

    return left_out_of


def _digest(*arrays: Array) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array, array.dtype.newbyteorder("<")).data)
    return digest.hexdigest()[:16]


def _digest_of_data(data: Dataset) -> str:
    """Of the rows of positive weight, so that a row of no weight is as if dropped here too."""
    live = np.flatnonzero(data.weights)
    parts = []
    for j in range(len(originals(data.features))):
        # NaN has many bit patterns, and -0.0 is one that no column holds.
        values = data.columns.least_of(j).clip(-_LARGEST, _LARGEST)
        values[0] = -0.0
        parts.append(_digest(values.take(data.columns.codes[j].take(live))))
    return _digest(np.array(parts, "S"), data.targets[live], data.weights[live])


def _digest_of_sample(data: Dataset, counts: Array) -> str:
    live = counts if data.weights.all() else counts[data.weights > 0]
    return _digest(np.asarray(live, dtype=float))
