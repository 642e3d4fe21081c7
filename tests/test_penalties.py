"""Boosting's baseline and penalties suit the residuals, and steps that overshoot are refused."""

from functools import partial

import attrs
import numpy as np
import pytest

import puretree as pt
from properties.layers import in_each_layer
from tests.toys import dataset, table


@pytest.mark.parametrize("large", [1e4, 1e7])
@pytest.mark.parametrize("weight", [1e-200, 1, 1e100])
def test_small_counts_are_fitted_beside_large_ones(large, weight):
    group = np.repeat([0, 1, 2], [2000, 2000, 40])
    y = np.random.default_rng(0).poisson(np.array([0.2, 2, large])[group])
    data = pt.regression({"group": group}, y, weights=np.full(len(y), weight))
    model = pt.gradient_boost(data, loss=pt.losses.poisson, rounds=300)
    assert pt.predict(model, {"group": [0, 1, 2]}) == pytest.approx([0.2, 2, large], rel=0.1)


@pytest.mark.parametrize("loss", [pt.losses.squared, pt.losses.poisson])
def test_a_constant_target_changes_nothing_for_the_others(loss):
    X = np.random.default_rng(0).random((500, 2))
    y = np.c_[1 + X[:, 0], 1e4 * X[:, 1]]
    fit = partial(pt.gradient_boost, loss=loss, rounds=20, shrink=0)
    with_constant = fit(pt.regression(X, np.c_[y, np.full(500, 5.0)]))
    np.testing.assert_allclose(
        pt.predict(with_constant, X)[:, :2], pt.predict(fit(pt.regression(X, y)), X), rtol=1e-3
    )


def expected(y, f):
    return np.exp(f + y[:, 1:])


@pytest.mark.parametrize("rows", [2000, 66_000])
def test_the_baseline_of_a_loss_with_an_offset_is_the_overall_rate(rows):
    rng = np.random.default_rng(0)
    years = rng.uniform(0.1, 2, rows)
    claims = rng.poisson(0.2 * years)
    loss = pt.Loss(
        lambda y, f: expected(y, f) - y[:, :1] * f,
        lambda y, f: expected(y, f) - y[:, :1],
        expected,
        link="log",
        outputs=1,
    )
    data = pt.regression({"x": np.zeros(rows)}, np.c_[claims, np.log(years)])
    [baseline] = pt.gradient_boost(data, loss=loss, rounds=1).baseline
    assert np.exp(baseline) == pytest.approx(claims.sum() / years.sum(), rel=1e-6)


def test_each_target_of_a_long_table_has_its_own_median():
    rng = np.random.default_rng(0)
    y = np.c_[rng.integers(3, size=66_000), rng.exponential(size=66_000)]
    model = pt.gradient_boost(pt.regression(y[:, :1] * 0, y), loss=pt.losses.absolute, rounds=1)
    assert model.baseline == pytest.approx(np.median(y, axis=0), rel=1e-3)


PSEUDO_HUBER = pt.Loss(
    value=lambda y, f: np.hypot(1, f - y) - 1,
    gradient=lambda y, f: (f - y) / np.hypot(1, f - y),
    hessian=lambda y, f: np.hypot(1, f - y) ** -3,
)


@pytest.mark.parametrize("options", [{}, {"rounds": 3}, {"validation": dataset()}])
def test_steps_that_climb_the_loss_are_refused(options):
    X, y, _ = table(200)

    def refused():
        with pytest.raises(ValueError, match=r"line_search=True.*max_step=") as error:
            pt.gradient_boost(pt.regression(X, 1e5 * y), loss=PSEUDO_HUBER, **options)
        return str(error.value)

    assert len(set(in_each_layer(refused))) == 1


@pytest.mark.parametrize("remedy", [{"line_search": True}, {"max_step": 1e5}])
def test_either_remedy_for_steps_that_overshoot_works(remedy):
    train, held = (pt.regression(X, 1e5 * y) for X, y, _ in (table(600), table(600, seed=1)))
    model = pt.gradient_boost(train, loss=attrs.evolve(PSEUDO_HUBER, **remedy), rounds=100)
    assert pt.score(model, held) > 0.8
