"""Quantiles from forests, and conformal intervals."""

import numpy as np
import pytest
from quantile_forest import RandomForestQuantileRegressor

import puretree as pt
from puretree.sklearn import from_sklearn
from tests.toys import dataset, table


def widening(rows, seed):
    """Noise that grows with the first column."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(size=(rows, 2)).astype(np.float32).astype(float)
    return X, 4 * X[:, 1] + 2 * X[:, 0] * rng.normal(size=rows)


def test_the_quantiles_are_quantile_forests_up_to_its_interpolation():
    (X, y), new = widening(600, 0), widening(100, 1)[0]
    theirs = RandomForestQuantileRegressor(
        20, min_samples_leaf=15, max_features=1, random_state=0
    ).set_params(bootstrap=False, max_samples_leaf=None)  # every row of a leaf, as in the paper
    theirs.fit(X, y)
    levels = np.array([0.1, 0.5, 0.9])
    forest = pt.combine(map(from_sklearn, theirs.estimators_))
    ours = pt.predict_quantiles(forest, pt.regression(X, y), new, levels)
    below, at, above = (
        theirs.predict(new, list(levels + shift), weighted_quantile=True, weighted_leaves=True)
        for shift in (-0.04, 0, 0.04)
    )
    assert (below <= ours).all() and (ours <= above).all()
    assert np.abs(ours - at).mean() < 0.05


def test_a_forests_quantiles_cover_new_rows_and_follow_the_noise():
    train, (X, y) = pt.regression(*widening(1000, 0)), widening(3000, 1)
    forest = pt.random_forest(train, size=20, min_samples_leaf=10)
    low, high = pt.predict_quantiles(forest, train, X, [0.05, 0.95]).T
    assert ((low <= y) & (y <= high)).mean() == pytest.approx(0.9, abs=0.04)
    assert (high - low)[X[:, 0] > 0.8].mean() > 2 * (high - low)[X[:, 0] < 0.2].mean()
    last = pt.predict_quantiles(forest, train, X[-2:], [0.95, 0.05])
    assert last.tolist() == np.c_[high, low][-2:].tolist() and not last.flags.writeable
    assert pt.predict_quantiles(forest, train, X[:0], [0.5]).shape == (0, 1)


@pytest.mark.parametrize(("rows", "coverage", "rank"), [(9, 0.9, 9), (19, 0.9, 18), (20, 0.9, 19)])
def test_the_margin_is_the_error_of_the_textbook_rank(rows, coverage, rank):
    zero = pt.grow(pt.regression([[0]], [0]))
    held = pt.regression([[0]] * rows, np.arange(1, rows + 1) * (-1) ** np.arange(rows))
    for same in (held, pt.reweight(held, [0.1] * rows), pt.take(held, [*range(rows)] * 3)):
        assert pt.predict_interval(zero, same, [[0]], coverage)[0] == pytest.approx([-rank, rank])


def test_intervals_of_an_overfitted_model_cover_each_target():
    def data(rows, seed):
        X, y, _ = table(rows, seed=seed)
        return pt.regression(X, np.c_[y, 100 * X[:, 0]])

    test = data(4000, 2)
    ends = pt.predict_interval(pt.grow(data(100, 0)), data(2000, 1), test, coverage=0.8)
    covered = (ends[..., 0] <= test.y) & (test.y <= ends[..., 1])
    assert covered.mean(axis=0) == pytest.approx([0.8, 0.8], abs=0.03)


DATA, CLASSES = dataset(30), dataset(30, classes=2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda f: pt.predict_quantiles(f, DATA, DATA, [5, 95]), "levels=5"),
        (lambda f: pt.predict_quantiles(f, DATA, DATA, 0.5), "not a list"),
        (lambda f: pt.predict_quantiles(f, DATA.X, DATA, [0.5]), "train is a"),
        (lambda f: pt.predict_quantiles(f, dataset(1), DATA, [0.5]), "shares a leaf"),
        (lambda f: pt.predict_quantiles(pt.grow(CLASSES), CLASSES, DATA, [0.5]), "classes"),
        (
            lambda f: pt.predict_quantiles(pt.gradient_boost(DATA, rounds=1), DATA, DATA, [0.5]),
            "predict_interval",
        ),
        (lambda f: pt.predict_interval(f, DATA, DATA), "was grown on"),
        (lambda f: pt.predict_interval(f, dataset(8, seed=1), DATA), "at least 9 held-out rows"),
        (lambda f: pt.predict_interval(f, CLASSES, DATA), r"pt\.regression"),
        (lambda f: pt.predict_interval(f, dataset(seed=1), DATA, 90), "coverage=90"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(pt.random_forest(DATA, size=2))
