"""No model depends on which kernels ran, or on how the work was cut into blocks."""

import os
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings

import puretree as pt
from properties.problems import BUILT_IN, OTHERS, any_problem, limits, pick, problems, rngs, table
from puretree.data.columns import rank

pytest.importorskip("numba")


def sorted_margin(p):
    """Sorting can't be traced, so the compiled path has to score this in NumPy."""
    return 1 - np.sort(p, axis=-1)[..., -1] ** 2


large = problems(
    [*BUILT_IN, *OTHERS, (sorted_margin, 3)], rows=(300, 700, 1500), levels=(2, 5, 9, 13, 70)
)


def on_both_paths(compute):
    results = []
    for kernels in ("numpy", "numba"):
        with mock.patch.dict(os.environ, PURETREE_KERNELS=kernels):
            results.append(compute())
    return results


@given(any_problem | large)
def test_both_paths_grow_and_refit_the_same_bits(problem):
    data, criterion, rng = problem
    options, data = limits(rng), pick(rng, data, data, pt.binned(data, max_bins=pick(rng, 4, 300)))
    plain, compiled = on_both_paths(lambda: pt.grow(data, criterion=criterion, **options))
    assert plain == compiled
    assert on_both_paths(lambda: pt.refit(plain, data, criterion=criterion)) == [plain, plain]


@settings(max_examples=25)
@given(rngs)
def test_both_paths_give_the_same_ensembles_and_predictions(rng):
    data = table(rng, pick(rng, 2, 3, "number", "pair"), pick(rng, 40, 600), (3, 9, 70))
    train, held = pt.holdout(data)
    learners = [
        lambda: pt.random_forest(train, size=3, min_samples_level=2),
        lambda: pt.gradient_boost(train, rounds=3, max_bins=16, min_samples_level=2),
        lambda: pt.gradient_boost(train, rounds=3, subsample=0.7, max_features=0.5, l2=1),
    ]
    if data.classes:
        learners.append(
            lambda: pt.adaboost(train, rounds=4, learner=lambda d, seed: pt.grow(d, max_depth=3))
        )
    plain, compiled = on_both_paths(pick(rng, *learners))
    assert plain == compiled
    np.testing.assert_array_equal(*on_both_paths(lambda: pt.decision_function(plain, held)))


@settings(max_examples=30)
@given(large)
def test_the_size_of_blocks_and_batches_changes_nothing(problem):
    data, criterion, rng = problem
    options = {"max_depth": 4} | limits(rng)
    expected = pt.grow(data, criterion=criterion, **options)
    with (
        mock.patch("puretree.kernels.plain.scanning._BLOCK", 1),
        mock.patch("puretree.growth.search._CHUNK", pick(rng, 16, 500)),
        mock.patch("puretree.growth.search._MOST_BINS", pick(rng, 0, 4096)),
        mock.patch("puretree.growth.step.MOST_KEYS_CARRIED", pick(rng, 1, 400)),
        mock.patch("puretree.growth.frontier._CHEAP_ROWS", 0),
    ):
        found = on_both_paths(lambda: pt.grow(data, criterion=criterion, **options))
    assert found == [expected, expected]


@settings(max_examples=10)
@given(rngs)
def test_boosting_gives_the_same_model_on_any_number_of_threads(rng):
    data = table(rng, pick(rng, 2, "number"), 400, (3, 9))
    expected = pt.gradient_boost(data, rounds=3)
    with mock.patch("puretree.growth.step._WORTH_THREADS", 0):
        found = on_both_paths(lambda: pt.gradient_boost(data, rounds=3, workers=3))
    assert found == [expected, expected]


@settings(max_examples=10)
@given(rngs)
def test_predictions_are_the_same_on_any_number_of_threads(rng):
    data = table(rng, pick(rng, 2, 3, "pair"), 100, (3, 9))
    model = pick(rng, pt.bag(data, size=3), pt.gradient_boost(data, rounds=2))
    rows = pt.take(data, np.arange(pick(rng, 1, 2, 100)))
    for found in on_both_paths(lambda: pt.decision_function(model, rows, workers=3)):
        np.testing.assert_array_equal(found, pt.decision_function(model, rows))


@given(rngs)
def test_codes_are_the_ranks_that_unique_finds(rng):
    odd = [0.0, -0.0, 5e-324, -5e-324, 1e308, -np.inf, np.inf, np.nan, 2.0**53, 1, 1 + 2**-52]
    size = pick(rng, 1, 7, 300)
    kinds = [
        rng.normal(size=size),
        rng.integers(-3, 4, size) * 1.0,
        rng.choice(odd, size),
        pick(rng, 1e9, -1e9) + rng.integers(99, size=size) * 2.0**-23,
    ]
    numbers = np.where(rng.random(size) < 0.8, pick(rng, *kinds), pick(rng, *kinds))
    codes, values = rank(numbers)
    np.testing.assert_array_equal(values, [np.nan, *np.unique(numbers[~np.isnan(numbers)])])
    np.testing.assert_array_equal(values[codes], numbers)
