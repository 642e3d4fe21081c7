"""Splits that random tables seldom call for."""

import attrs
import numpy as np
import pytest

import puretree as pt
from puretree import reference


@pytest.mark.parametrize("classes", [3, 8, 9, 30])
@pytest.mark.parametrize("seed", range(3))
def test_among_many_levels_those_that_a_rare_class_keeps_to_are_found(classes, seed):
    """Every level has the same mix of the common classes, and a third have the last class too."""
    rng = np.random.default_rng(seed)
    levels = [f"c{i:02}" for i in range(18)]
    marked = set(rng.permutation(levels)[:6].tolist())
    cells = [(x, k) for x in levels for k in range(classes - 1 + (x in marked))]
    weights = rng.integers(3, 9, classes) * np.r_[np.full(classes - 1, 10), 1]
    size = dict(zip(levels, rng.integers(2, 4, 18), strict=True))
    x, y = zip(*cells, strict=True)
    data = pt.classification({"x": x}, y, weights=[size[x] * weights[k] for x, k in cells])
    assert pt.grow(data, criterion=pt.entropy, max_depth=1).root.split.categories == marked


def test_newton_orders_levels_by_their_step_and_not_by_their_gradient():
    hessian = np.tile([1.0, 1, 50, 50], 4)
    step = np.tile([1.0, 3], 8) + np.arange(16) / 100
    levels = [f"c{i:02}" for i in range(16)]
    data = pt.regression({"x": levels}, np.c_[step * hessian, hessian])
    split = pt.grow(data, criterion=pt.newton(), max_depth=1).root.split
    assert split.categories == set(levels[::2])


@pytest.mark.parametrize("seed", range(6))
def test_thinning_a_crowd_of_tied_splits_keeps_the_winner(seed, monkeypatch):
    """Misclassification gains nothing at most cuts, so they all tie."""
    rng = np.random.default_rng(seed)
    data = pt.classification(rng.normal(size=(150, 4)), rng.random(150) < 0.1)
    options = {"criterion": pt.misclassification, "max_depth": 3}
    monkeypatch.setattr("puretree.growth.search._CHUNK", 16)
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
    X, y = np.arange(4)[:, None], [0, 1e-7, 1, 1 + 1e-7]
    heavy = pt.grow(pt.regression(X, y, weights=np.full(4, weight)))
    assert heavy.root.gain == pytest.approx(0.25, rel=1e-12)
    assert pt.predict(heavy, X).tolist() == y


@pytest.mark.parametrize("value", [None, lambda total: total[..., 1:] / total[..., :1]])
def test_a_large_offset_hides_no_split_whatever_gives_the_value(value):
    criterion = attrs.evolve(pt.squared_error, value=value)
    y = 2.0**50 + np.repeat([0, 0.25], [70, 130])
    root = pt.grow(pt.regression(np.arange(200)[:, None], y), criterion=criterion).root
    assert (root.split.threshold, root.gain) == (69.5, pytest.approx(0.35 * 0.65 / 16))
