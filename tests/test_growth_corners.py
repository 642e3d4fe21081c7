"""Splits that random tables seldom call for."""

import attrs
import numpy as np
import pytest

import puretree as pt
from puretree import reference


@pytest.mark.parametrize("classes", [3, 8, 9, 30])
@pytest.mark.parametrize("seed", range(3))
def test_among_many_levels_and_classes_the_two_classes_that_matter_are_found(classes, seed):
    """The levels have the same mix, but a third of them hold the last class for the one before."""
    rng = np.random.default_rng(seed)
    levels = np.array([f"c{i:02}" for i in range(18)])
    marked = rng.permutation(18) < 6
    mix = np.tile(np.r_[rng.integers(20, 40, classes - 2), 1, 1], (18, 1))
    mix[:, -2:] *= np.c_[~marked, marked]
    x, y = levels.repeat(classes), np.tile(np.arange(classes), 18)
    data = pt.classification({"x": x}, y, weights=(mix * rng.integers(2, 4, (18, 1))).ravel())
    split = pt.grow(data, criterion=pt.entropy, max_depth=1, min_samples_level=1).root.split
    assert split.categories == set(levels[marked])


def test_every_subset_of_twelve_levels_is_tried():
    """No order of the levels leads to the one subset that halves the weight."""
    weights = np.random.default_rng(0).integers(1000, 9999, 12)
    weights[11] = weights[::2].sum() - weights[1:11:2].sum()
    data = pt.regression({"x": [*"abcdefghijkl"]}, np.arange(12), weights=weights)
    even = pt.Criterion(lambda a, b: np.minimum(a[..., 0], b[..., 0]) / (a[..., 0] + b[..., 0]))
    assert pt.grow(data, criterion=even, max_depth=1).root.gain == pytest.approx(0.5, abs=1e-12)


def test_newton_orders_levels_by_their_step_and_not_by_their_gradient():
    hessian = np.tile([1.0, 1, 50, 50], 4)
    step = np.tile([1.0, 3], 8) + np.arange(16) / 100
    levels = [f"c{i:02}" for i in range(16)]
    data = pt.regression({"x": levels}, np.c_[step * hessian, hessian])
    split = pt.grow(data, criterion=pt.newton(), max_depth=1, min_samples_level=1).root.split
    assert split.categories == set(levels[::2])


@pytest.mark.parametrize("seed", range(6))
def test_the_winner_is_found_among_more_tied_splits_than_a_shortlist_holds(seed):
    """Misclassification gains nothing at most cuts, so they all tie."""
    rng = np.random.default_rng(seed)
    data = pt.classification(rng.normal(size=(400, 4)), rng.random(400) < 0.1)
    options = {"criterion": pt.misclassification, "max_depth": 3}
    assert pt.grow(data, **options) == reference.grow(data, **options)


@pytest.mark.parametrize("odd", range(20))
def test_one_odd_row_anywhere_keeps_a_region_from_being_pure(odd):
    data = pt.regression(np.arange(20)[:, None], np.c_[np.arange(20) == odd, np.ones(20)])
    assert pt.predict(pt.grow(data, criterion=pt.newton()), data).nonzero()[0].tolist() == [odd]


def test_statistics_are_never_asked_about_a_row_of_no_weight():
    logs = attrs.evolve(pt.squared_error, statistics=np.log, name="logs")
    data = pt.regression([[0], [1], [2], [3]], [0, 1, 10, 100], weights=[0, 1, 1, 1])
    assert pt.predict(pt.grow(data, criterion=logs), [[1], [2], [3]]).tolist() == [1, 10, 100]


@pytest.mark.parametrize("weight", [2.0**30, 1e15, 1e40])
def test_huge_whole_weights_cost_no_precision(weight):
    X, y = np.arange(4)[:, None], [0, 0.1, 0.9, 1.2]
    heavy = pt.grow(pt.regression(X, y, weights=np.full(4, weight)))
    assert heavy.root.gain == pytest.approx(0.25, rel=1e-12)
    assert pt.predict(heavy, X).tolist() == y


def test_weights_just_under_whole_numbers_still_add_up_alike_in_any_order():
    rng = np.random.default_rng(0)
    data = pt.regression(rng.random((50, 2)), rng.random(50), weights=rng.uniform(0.6, 1, 50))
    assert pt.grow(data) == pt.grow(pt.take(data, rng.permutation(50)))


own_value = attrs.evolve(pt.squared_error, value=lambda total: total[..., 1:] / total[..., :1])


@pytest.mark.parametrize("criterion", [pt.squared_error, own_value])
def test_an_outlier_hides_no_split_among_the_other_rows(criterion):
    data = pt.regression(np.arange(5)[:, None], [0, 0, 1, 1, 1e30])
    assert pt.predict(pt.grow(data, criterion=criterion), data).tolist() == data.y.tolist()


@pytest.mark.parametrize("criterion", [pt.squared_error, own_value])
def test_a_large_offset_hides_no_split(criterion):
    y = 2.0**50 + np.repeat([0, 0.25], [70, 130])
    root = pt.grow(pt.regression(np.arange(200)[:, None], y), criterion=criterion).root
    assert (root.split.threshold, root.gain) == (69.5, pytest.approx(0.35 * 0.65 / 16))


@pytest.mark.parametrize("seed", range(4))
def test_regions_that_look_past_their_sampled_column_stay_in_order(seed):
    """The second column is constant in half of the regions."""
    x, z, y = np.random.default_rng(seed).normal(size=(3, 200))
    data, options = pt.regression(np.c_[x, z * (x > 0)], y), {"max_features": 1, "seed": seed}
    assert pt.grow(data, **options) == reference.grow(data, **options)


@pytest.mark.parametrize(
    "criterion", [pt.squared_error, pt.newton(), attrs.evolve(pt.newton(), rescale=False)]
)
def test_best_first_growth_on_binned_columns(criterion):
    rng = np.random.default_rng(0)
    data = pt.binned(pt.regression(rng.random((300, 3)), rng.random((300, 2)) + 1), max_bins=32)
    options = {"criterion": criterion, "max_leaf_nodes": 25}
    assert pt.grow(data, **options) == reference.grow(data, **options)
