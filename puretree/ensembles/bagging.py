"""Bagging, random forests, and their out-of-bag predictions."""

import hashlib
from collections.abc import Iterator
from functools import partial
from typing import Any, Literal, NamedTuple

import attrs
import numpy as np

from puretree import checks, seeds
from puretree.criteria.choice import CriterionLike
from puretree.data.dataset import Dataset, as_dataset, with_weights
from puretree.data.rows import take
from puretree.ensembles.combining import Learner, as_learner, ensemble_of
from puretree.ensembles.members import Fit, Workers, run_members
from puretree.ensembles.samplers import Draw, Sampler, as_sampler, bootstrap, drawing
from puretree.growth import grow
from puretree.prediction.outputs import contribution
from puretree.prediction.predict import answers, as_model
from puretree.prediction.query import Query
from puretree.records.ensemble import Ensemble, Member, Sampling
from puretree.records.schema import Label
from puretree.scoring import MetricLike, score_outputs
from puretree.splitting.limits import DEFAULTS, MaxFeatures
from puretree.values import Array, Value, floats, read_only


class _Bagged(NamedTuple):
    model: Member
    seed: int  # of its sample
    sample: str  # a digest


def _member(data: Dataset, draw: Draw, fit: Fit, seed: int, i: int) -> _Bagged:
    own_seed = seeds.derive(seed, i)
    counts = np.asarray(draw(own_seed), dtype=float)
    model = fit(data.weights * counts, seeds.derive(own_seed, 1))
    return _Bagged(model, own_seed, _digest_of_sample(data, counts))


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
    seed, first = checks.whole("seed", seed, 0), checks.whole("first", first, 0)
    draw, fit = drawing(as_sampler(sampler), data), Fit(as_learner(learner), data, size)
    task = partial(_member, data, draw, fit, seed)
    bagged = run_members(task, range(first, first + size), workers, progress)
    members, own_seeds, samples = zip(*bagged, strict=True)
    sampling = Sampling(_digest_of_data(data), own_seeds, samples)
    return ensemble_of(data, members, [1.0] * size, sampling=sampling)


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
    **options: Any,
) -> Ensemble:
    """A bag of trees that each look at a fresh sample of the columns at every split.

    ``max_features="auto"`` is ``"sqrt"`` for classes and every column for regression.
    Further ``options`` are those of ``grow``, such as ``max_depth`` and ``monotone``.
    """
    own = ["size", "criterion", "sampler", "seed", "first", "workers", "progress"]
    checks.known_options("random_forest", options, [*own, *DEFAULTS])
    if max_features == "auto":
        max_features = None if as_dataset(data).classes is None else "sqrt"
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
    def probabilities(self) -> Array | None:
        return None if self.classes is None else self.outputs

    def __repr__(self) -> str:
        rows, missing = len(self.outputs), self.missing.sum()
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
    check_bag(model, data)
    query, sampler = Query(data, model.features), as_sampler(sampler)
    total, weight = np.zeros((len(data), 1)), np.zeros(len(data))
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


def was_bagged_on(model: Member, data: Dataset) -> bool:
    sampling = model.sampling if isinstance(model, Ensemble) else None
    return sampling is not None and sampling.data == _digest_of_data(data)


def check_bag(model: Ensemble, data: Dataset) -> None:
    """Refuse a model that wasn't bagged on ``data``."""
    if not isinstance(as_model(model), Ensemble) or model.sampling is None:
        raise ValueError(f"{model!r} has no bags. Pass a model from pt.bag or pt.random_forest.")
    if not was_bagged_on(model, as_dataset(data)):
        raise ValueError(
            f"{data!r} is not the data that the model was grown on: its rows, their order or "
            "their weights differ. Pass that data set, or use pt.score for new rows."
        )


def left_out(model: Ensemble, data: Dataset, sampler: Sampler, i: int) -> Array:
    """Whether each row is out of member ``i``'s bag, found by drawing its sample again."""
    assert model.sampling is not None
    for view in _as_samplers_saw_it(data):
        counts = drawing(sampler, view)(model.sampling.seeds[i])
        if _digest_of_sample(data, counts) == model.sampling.samples[i]:
            out: Array = (counts == 0) | (data.weights == 0)
            return out
    raise ValueError(
        f"The sampler {checks.name_of(sampler)!r} doesn't draw the rows that member {i} was "
        "grown on. Pass the sampler= that the model was grown with."
    )


def _as_samplers_saw_it(data: Dataset) -> Iterator[Dataset]:
    """The data, and then as it was to the samplers of version 0.1, whose bags are in files.

    Those took copies for distinct rows, and the built-in ones drew evenly whatever the weights.
    """
    yield data
    distinct = attrs.evolve(data, origin=np.arange(len(data)))
    yield distinct
    yield with_weights(distinct, data.weights > 0)


def _digest(*arrays: Array) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array, array.dtype.newbyteorder("<")).data)
    return digest.hexdigest()[:16]


def _digest_of_data(data: Dataset) -> str:
    """Of the rows of positive weight, so that a row of no weight is as if dropped here too."""
    live = np.flatnonzero(data.weights)
    parts = []
    for j in range(len(data.features)):
        # NaN has many bit patterns, and -0.0 is one that no column holds.
        parts.append(_digest(np.nan_to_num(data.columns.decode(j)[live], nan=-0.0)))
    return _digest(np.array(parts, "S"), data.targets[live], data.weights[live])


def _digest_of_sample(data: Dataset, counts: Array) -> str:
    return _digest(np.asarray(counts, dtype=float)[data.weights > 0])
