"""The variance that averaging removes."""

from functools import partial

import numpy as np
import pytest

import puretree as pt
from tests.toys import dataset


@pytest.mark.parametrize(("rho", "size"), [(0, 5), (0.3, 7), (1, 4), (-0.25, 5), (0.5, 1)])
def test_the_variance_of_a_mean_is_the_mean_of_the_covariance_matrix(rho, size):
    covariance = 3 * (rho + (1 - rho) * np.eye(size))
    assert pt.variance_of_mean(3, rho, size) == pytest.approx(covariance.mean())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((1, -0.26, 5), "correlation"),
        ((1, 1.1, 5), "correlation"),
        ((-1, 0, 5), "variance"),
        ((1, 0, 0), "size"),
    ],
)
def test_an_impossible_ensemble_has_no_variance(arguments, message):
    with pytest.raises(ValueError, match=f"{message}=.* out of range"):
        pt.variance_of_mean(*arguments)


class Guess:
    """The training mean plus 2, plus noise of variance 3, at each of 50 inputs."""

    def __init__(self, data, *, seed):
        self.answers = data.y[0] + 2 + np.random.default_rng(seed).normal(0, 3**0.5, 50)

    def predict(self, X):
        return self.answers[None]


def test_a_learner_of_known_bias_variance_and_correlation_is_measured_right():
    def training_set(seed):
        return pt.regression([[0]], np.random.default_rng(seed).normal(size=(1, 50)))

    truth = pt.regression([[0]], np.zeros((1, 50)))
    found = pt.bias_variance(Guess, training_set, truth, sets=40, sizes=[1, 3, 6])
    assert found.squared_bias == pytest.approx(50 * 4, rel=0.06)
    assert found.variance == pytest.approx(50 * 4, rel=0.06)
    assert found.correlation == pytest.approx(0.25, abs=0.03)
    assert found.predicted == pytest.approx([200, 100, 75], rel=0.08)
    assert found.observed == pytest.approx([200, 100, 75], rel=0.08)


def test_the_bootstrap_adds_the_variance_of_a_mean_again():
    def training_set(seed):
        return pt.regression(np.zeros((20, 1)), np.random.default_rng(seed).normal(size=(20, 40)))

    truth = pt.regression([[0]], np.zeros((1, 40)))
    measure = partial(pt.bias_variance, pt.grow, training_set, truth, sets=25, sizes=[2])
    alone, bagged = measure(), measure(sampler=pt.bootstrap)
    assert (alone.variance, alone.correlation) == (pytest.approx(2, rel=0.15), pytest.approx(1))
    assert bagged.variance == pytest.approx(2 + 2 * 19 / 20, rel=0.15)
    assert bagged.correlation == pytest.approx(20 / 39, abs=0.07)
    assert alone.squared_bias < 0.05


@pytest.mark.parametrize("classes", [0, 2])
def test_feature_sampling_lowers_the_correlation(classes):
    def correlation(features):
        return pt.bias_variance(
            partial(pt.grow, max_features=features, max_depth=3),
            lambda seed: dataset(60, classes=classes, seed=seed),
            dataset(classes=classes),
            sampler=pt.bootstrap,
            sets=8,
            sizes=[3],
        ).correlation

    assert correlation(1) < 0.7 * correlation(4) < 0.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sets": 1}, "sets=1"),
        ({"sizes": 5}, "sizes=5 is not a list"),
        ({"sizes": [0]}, "sizes=0"),
        ({"sampler": "bootstrap"}, "sampler="),
        ({"training_set": dataset(5)}, "training_set=.* not a function"),
        ({"training_set": lambda seed: None}, "In training set 0: What training_set returns"),
        ({"truth": dataset(5, classes=2)}, "doesn't go with truth"),
        ({"truth": pt.regression(np.eye(4), np.eye(4))}, "4 targets"),
    ],
)
def test_bad_options_are_refused_by_name(options, message):
    given = {"training_set": lambda seed: dataset(5), "truth": dataset(5), "sets": 2, "sizes": [1]}
    with pytest.raises((ValueError, TypeError), match=message):
        pt.bias_variance(pt.grow, **given | options)
