"""Quantile bins, for any learner."""

from functools import partial

import numpy as np
import pytest

import puretree as pt
from tests.toys import dataset, table


def thresholds(tree):
    return sorted({n.split.threshold for _, n in pt.nodes(tree) if isinstance(n, pt.Branch)})


def cuts(x, max_bins, weights=None):
    """Every cut that the bins allow: a full tree on ``y = x`` takes them all."""
    data = pt.regression({"x": x}, np.argsort(np.argsort(x)), weights=weights)
    return thresholds(pt.grow(pt.binned(data, max_bins=max_bins)))


def test_cuts_lie_between_quantiles_in_the_users_units():
    assert cuts(np.arange(100.0) ** 2, 4) == [(n**2 + (n - 1) ** 2) / 2 for n in (25, 50, 75)]


def test_quantiles_are_weighted_as_repeated_or_dropped_rows_would_be():
    x, times = np.arange(100.0), np.repeat([3, 0, 1], [20, 20, 60])
    assert cuts(x, 4, times) == cuts(x.repeat(times), 4) == [9.5, 29.5, 69.5]


def test_one_common_value_leaves_the_other_bins_to_the_rest():
    found = cuts(np.r_[np.zeros(900), 1 + np.arange(100)], 10)
    assert found[0] < 6 and len(found) >= 8


def told_apart(x, wanted, weights=None):
    """Whether a tree on the default bins can pick out the ``wanted`` rows."""
    data = pt.binned(pt.classification({"x": x}, wanted, weights=weights))
    assert data.bins.codes.max() <= 255
    return pt.score(pt.grow(data), data) == 1


AMOUNTS = np.random.default_rng(0).lognormal(size=30_000)


@pytest.mark.parametrize("decimals", [10, 3])
@pytest.mark.parametrize(
    "special",
    [
        [0.0] * 60,
        [-999.0] * 60,
        [-999.0],
        [-np.inf, np.inf] * 5,
        [1.00005] * 120,
        [1e6] * 60,
        np.linspace(-1000, -990, 60),
        np.repeat(np.linspace(0.50005, 3.50005, 31), 120),
    ],
    ids=["zero", "code", "once", "infinite", "inside", "above", "cluster", "many"],
)
def test_repeated_and_isolated_values_get_bins_of_their_own(special, decimals):
    x = np.r_[special, AMOUNTS.round(decimals)]
    assert told_apart(x, np.arange(len(x)) < len(special))


def test_neighbouring_codes_for_missing_are_told_from_each_other():
    x = np.r_[np.repeat([-4, -3, -2, -1], 25), AMOUNTS]
    assert told_apart(x, np.isin(x, [-3, -1]))


def test_zero_has_a_bin_however_ordinary_and_a_weight_counts_as_repeats():
    x = np.arange(-500, 501).repeat(3)
    assert told_apart(x, x == 0)
    x, weights = np.r_[1.0, AMOUNTS], np.r_[60, np.ones(30_000)]
    assert told_apart(x, x == 1, weights)


@pytest.mark.parametrize("x", [AMOUNTS, AMOUNTS**-3, np.log(AMOUNTS), AMOUNTS.round(3)])
def test_smooth_columns_keep_nearly_even_bins(x):
    sizes = np.bincount(pt.binned(pt.regression({"x": x}, x)).bins.codes[0])[1:]
    assert 240 <= len(sizes) <= 255 and sizes.max() < 1.4 * len(x) / 255


@pytest.mark.parametrize(
    "learner", [pt.grow, partial(pt.random_forest, size=2), partial(pt.adaboost, rounds=3)]
)
def test_columns_with_few_values_lose_nothing(learner, penguins):
    data = pt.classification(penguins, "species")
    assert learner(pt.binned(data)) == learner(data)


def test_categories_and_missing_values_outlast_the_coarsest_bins():
    data = pt.regression({"c": list("abcde")}, range(5))
    assert pt.score(pt.grow(pt.binned(data, max_bins=2)), data) == 1
    gaps = pt.regression({"x": [1, 2, 3, 4, None]}, [0, 0, 1, 1, 9])
    assert pt.score(pt.grow(pt.binned(gaps, max_bins=2)), gaps) == 1


@pytest.mark.parametrize("classes", [0, 3])
@pytest.mark.parametrize("limits", [{}, {"max_leaf_nodes": 12}])
def test_growth_on_bins_is_exact_growth_on_the_quantiles_numbers(classes, limits):
    X, y, weights = table(320, classes=classes)
    make = partial(pt.classification if classes else pt.regression, y=y, weights=weights)
    even = pt.binned(pt.reweight(make(X), None), max_bins=8)
    numbers = X.argsort(axis=0).argsort(axis=0) // 40
    ours, exact = pt.grow(pt.reweight(even, weights), **limits), pt.grow(make(numbers), **limits)
    assert pt.apply(ours, X).tolist() == pt.apply(exact, numbers).tolist()
    np.testing.assert_allclose(pt.predict(ours, X), pt.predict(exact, numbers))


def test_bins_survive_take_and_leave_the_values_alone():
    data = dataset()
    coarse = pt.take(pt.binned(data, max_bins=2), slice(100))
    assert (coarse.X["x0"] == data.X["x0"][:100]).all()
    assert pt.grow(coarse).n_leaves <= 2**4 < pt.grow(pt.take(data, slice(100))).n_leaves


@pytest.mark.parametrize("max_bins", [1, 2**16, 2.5])
def test_a_bad_number_of_bins_is_refused(max_bins):
    with pytest.raises((ValueError, TypeError), match="max_bins="):
        pt.binned(dataset(5), max_bins=max_bins)
