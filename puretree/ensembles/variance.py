"""The variance that averaging removes, as a formula and as measured."""

from collections.abc import Callable, Iterable

import attrs
import numpy as np

from puretree import checks, seeds
from puretree.data.dataset import Dataset, as_dataset
from puretree.ensembles.combining import listed
from puretree.ensembles.members import BoundLearner, Learner, Workers, as_learner, run_members
from puretree.ensembles.samplers import Sampler, Samples, as_sampler
from puretree.prediction.outputs import aligned
from puretree.prediction.query import Query
from puretree.scoring import wanted_outputs
from puretree.values import Array


def variance_of_mean(variance: float, correlation: float, size: int) -> float:
    """``rho s2 + (1 - rho) s2 / m``, for ``m`` members of variance ``s2`` and correlation ``rho``.

    >>> variance_of_mean(4.0, 0.25, 3)
    2.0
    """
    size = checks.whole("size", size, 1)
    s2 = checks.real("variance", variance, 0)
    rho = checks.real("correlation", correlation, -1 / max(size - 1, 1), 1, ends="[]")
    return max(rho * s2 + (1 - rho) * s2 / size, 0.0)


@attrs.frozen
class BiasVariance:
    """One member's squared bias, variance and correlation with another, averaged over inputs.

    ``predicted`` is ``variance_of_mean`` at each of ``sizes``. ``observed`` is measured on other
    members than those that the estimates come from.
    """

    squared_bias: float
    variance: float
    correlation: float
    sizes: tuple[int, ...]
    predicted: tuple[float, ...]
    observed: tuple[float, ...]


def bias_variance(
    learner: Learner,
    training_set: Callable[[int], Dataset],
    truth: Dataset,
    *,
    sampler: Sampler | None = None,
    sets: int = 20,
    sizes: Iterable[int] = (1, 2, 5, 10, 20),
    seed: int = 0,
    workers: Workers = 1,
    progress: checks.Progress = None,
) -> BiasVariance:
    """Measure a learner over ``sets`` fresh data sets from ``training_set(seed)``.

    ``truth`` holds the inputs to predict, with their noiseless targets; noise there is counted as
    bias. With a ``sampler``, each member learns from its own sample, as in ``bag``. The
    correlation is between members at a fixed input, across training sets.
    """
    checks.function("training_set", training_set, "from a seed to a data set")
    truth = as_dataset(truth, "truth")
    sets = checks.whole("sets", sets, 2)
    sizes = tuple(checks.whole("sizes", size, 1) for size in listed("sizes", sizes))
    sampler = None if sampler is None else as_sampler(sampler)
    seed = checks.whole("seed", seed, 0)
    learner = as_learner(learner)
    members = 2 * max(2, *sizes)

    def outputs_for_set(i: int) -> Array:
        data = as_dataset(training_set(seeds.derive(seed, i)), "What training_set returns")
        if not set(data.classes or [None]) <= set(truth.classes or [None]):
            raise ValueError(
                f"training_set returned {data!r}, which doesn't go with truth, {truth!r}. "
                "Make both for one task, with every class among the labels of truth."
            )
        query = Query(truth, data.features)
        fit = BoundLearner(learner, data, members)
        samples = None if sampler is None else Samples(sampler, data)
        found = []
        for member in range(members):
            own = seeds.derive(seed, i, member)
            weights = samples.weights(samples.counts(own), own) if samples else data.weights
            found.append(aligned(fit(weights, seeds.derive(own, 1)), truth.classes, query))
        return np.array(found)

    outputs = np.array(run_members(outputs_for_set, range(sets), workers, progress, "training set"))
    return _decomposed(outputs, truth, sizes)


def _decomposed(outputs: Array, truth: Dataset, sizes: tuple[int, ...]) -> BiasVariance:
    """The bias-variance decomposition of ``outputs[set, member, row, output]``.

    Half of the members give the estimates, and the other half the observed variances.
    """
    y = wanted_outputs(truth, outputs)
    sets = len(outputs)
    m = outputs.shape[1] // 2
    sample = outputs[:, :m]
    others = outputs[:, m:]

    def over_inputs(values: Array) -> float:
        return float(np.average(values.sum(axis=-1), weights=truth.weights))

    def across_sets(members: Array) -> float:
        """The variance of the members' mean from one training set to another."""
        return over_inputs(members.mean(axis=1).var(axis=0, ddof=1))

    def observed_for(size: int) -> float:
        ensembles = [others[:, start : start + size] for start in range(0, m - size + 1, size)]
        return float(np.mean([across_sets(ensemble) for ensemble in ensembles]))

    # The law of total variance: what members of one training set share, and what they don't.
    within = over_inputs(sample.var(axis=1, ddof=1).mean(axis=0))
    shared = max(across_sets(sample) - within / m, 0.0)
    variance = shared + within
    rho = shared / variance if variance else 1.0
    # The mean over finitely many sets is itself noisy, which would pass for bias.
    bias = over_inputs((outputs.mean(axis=(0, 1)) - y) ** 2) - across_sets(outputs) / sets
    predicted = tuple(variance_of_mean(variance, rho, size) for size in sizes)
    observed = tuple(observed_for(size) for size in sizes)
    return BiasVariance(max(bias, 0.0), variance, rho, sizes, predicted, observed)
