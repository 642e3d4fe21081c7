"""Each loss's formula, and what boosting reaches under it on default settings."""

import pickle
from functools import partial

import numpy as np
import pytest
from scipy import optimize
from sklearn import ensemble, metrics

import puretree as pt
from puretree import losses


def halves(target, rows, columns=2):
    rng = np.random.default_rng(0)
    X = rng.random((2 * rows, columns))
    y = target(X, rng)
    return X[:rows], y[:rows], X[rows:], y[rows:]


def rare_counts(X, rng):
    return rng.poisson(0.02 * np.exp(X[:, 0]))


@pytest.mark.parametrize(
    ("loss", "power"), [(losses.poisson, 1), (losses.tweedie(1.3), 1.3), (losses.gamma, 2)]
)
def test_a_loss_of_rates_is_half_the_deviance_but_for_a_constant(loss, power):
    y, rates = np.array([[0.5], [2], [40]]), np.array([[1.0], [0.1], [55]])
    excess = loss.value(y, np.log(rates)) - loss.value(y, np.log(y))
    assert 2 * excess.mean() == pytest.approx(metrics.mean_tweedie_deviance(y, rates, power=power))


@pytest.mark.parametrize("delta", [1e-6, 0.5, 3, 1e12])
def test_hubers_baseline_is_the_root_of_its_gradient_beside_any_outlier(delta):
    rng = np.random.default_rng(0)
    y, weights = np.r_[rng.normal(size=40), 1e11], rng.random(41)
    root = optimize.brentq(lambda c: weights @ np.clip(c - y, -delta, delta), -9, 1e11, xtol=1e-13)
    assert losses.huber(delta).baseline(y[:, None], weights) == pytest.approx([root], rel=1e-9)


def test_losses_are_values():
    for make, parameter in [(losses.quantile, 0.1), (losses.huber, 2), (losses.tweedie, 1.2)]:
        loss = make(parameter)
        assert pickle.loads(pickle.dumps(loss)) == loss == make(parameter) != make(1.1 * parameter)
        assert hash(loss) == hash(make(parameter))


def test_a_line_search_refuses_a_loss_that_is_not_of_the_residual():
    percentage = pt.Loss(
        lambda y, f: np.abs(f - y) / y,
        lambda y, f: np.sign(f - y) / y,
        lambda y, f: 0 * f,
        line_search=True,
    )
    with pytest.raises(ValueError, match="depends on more than the score minus the target"):
        pt.gradient_boost(pt.regression([[0], [1], [2]], [1, 5, 9]), loss=percentage)


def test_gamma_refuses_a_zero_unless_its_row_has_no_weight():
    fit = partial(pt.gradient_boost, loss=losses.gamma, rounds=1)
    X, y = [[0], [0], [0]], [0, 2, 5]
    model = fit(pt.regression(X, y, weights=[0, 2, 1]))
    assert pt.predict(model, X) == pytest.approx(3)
    for start in (None, model):
        with pytest.raises(ValueError, match=r"y holds 0.*tweedie"):
            fit(pt.regression(X, y), start=start)


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_separable_classes_stop_gaining_certainty_at_any_scale_of_weights(scale):
    X, y, held, answers = halves(lambda X, _: X.sum(axis=1) > 1, 300)
    data = pt.classification(X, y, weights=np.full(300, scale))
    model = pt.gradient_boost(data, rounds=60, learning_rate=1.0, max_leaf_nodes=8)
    peer = ensemble.HistGradientBoostingClassifier(learning_rate=1.0, max_leaf_nodes=8).fit(X, y)
    ours, theirs = pt.predict_proba(model, held), peer.predict_proba(held)
    assert metrics.log_loss(answers, ours) < 1.25 * metrics.log_loss(answers, theirs)
    assert metrics.log_loss(y, pt.predict_proba(model, X)) > 1e-6  # about 1e-3 over 300 rows


@pytest.mark.parametrize("level", [0.05, 0.95])
def test_a_far_quantile_of_a_steep_line_is_reached_in_the_default_rounds(level):
    X, y, held, answers = halves(lambda X, rng: 100 * X[:, 0] + rng.normal(size=len(X)), 1000)
    model = pt.gradient_boost(pt.regression(X, y), loss=losses.quantile(level))
    # The true quantile scores 0.10, and LightGBM and scikit-learn over 0.2.
    assert metrics.mean_pinball_loss(answers, pt.predict(model, held), alpha=level) < 0.17


@pytest.mark.parametrize(
    ("loss", "rows", "least"),
    [
        (losses.absolute, 2000, 20),
        (losses.huber(0.1), 2000, 20),
        (losses.quantile(0.95), 2000, 50),
        (losses.quantile(0.001), 2000, 100),
        (losses.quantile(0.05), 300, 30),
    ],
)
def test_a_far_quantile_gets_larger_leaves(loss, rows, least):
    data = pt.regression({"x": np.arange(rows)}, np.random.default_rng(0).normal(size=rows))
    fit = partial(pt.gradient_boost, data, loss=loss, rounds=2, max_bins=None)
    assert fit() == fit(min_samples_leaf=least) != fit(min_samples_leaf=least // 2)


def test_rare_events_are_not_overfitted():
    X, y, held, answers = halves(rare_counts, 3000, columns=5)
    model = pt.gradient_boost(pt.regression(X, y), loss=losses.poisson)
    deviance = partial(metrics.mean_poisson_deviance, answers)
    assert deviance(pt.predict(model, held)) < 1.2 * deviance(0.02 * np.exp(held[:, 0]))


@pytest.mark.parametrize("loss", [losses.poisson, losses.tweedie()])
def test_the_defaults_for_rates_do_not_depend_on_their_units(loss):
    X, y, _, _ = halves(rare_counts, 500)

    def fitted(unit, weight):
        data = pt.regression(X, unit * y, weights=np.full(500, weight))
        return pt.predict(pt.gradient_boost(data, loss=loss, rounds=3, max_leaf_nodes=4), X) / unit

    assert np.ptp(fitted(1, 1)) > 0
    np.testing.assert_allclose([fitted(1e-6, 1), fitted(1e6, 1e-3)], [fitted(1, 1)] * 2, rtol=1e-6)


def test_a_rate_weighted_by_its_exposure_is_the_count_with_an_offset():
    rng = np.random.default_rng(0)
    group, years = rng.integers(3, size=600), rng.uniform(0.05, 4, 600)
    claims = rng.poisson(years * np.take([0.2, 0.5, 1.5], group))
    data = pt.regression({"group": group}, claims / years, weights=years)
    model = pt.gradient_boost(data, loss=losses.poisson, rounds=30, learning_rate=0.8)
    likeliest = np.bincount(group, claims) / np.bincount(group, years)
    np.testing.assert_allclose(pt.predict(model, {"group": [0, 1, 2]}), likeliest, rtol=1e-6)
    # The first step, by hand on the counts, with 20 events of prior.
    expected = np.bincount(group, years) * claims.sum() / years.sum()
    steps = (np.bincount(group, claims) - expected) / (expected + 20)
    np.testing.assert_allclose(pt.predict(model[0], {"group": [0, 1, 2]}), steps)
