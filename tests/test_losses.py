"""Each loss's formula, and what boosting reaches under it on default settings."""

import pickle
from functools import partial

import attrs
import numpy as np
import pytest
from scipy import optimize
from sklearn import ensemble, metrics

import puretree as pt
from puretree import laws, losses
from tests.toys import TEXTBOOK

LEAVES = TEXTBOOK | {"max_leaf_nodes": 8, "min_samples_leaf": 20}
NEWTON = TEXTBOOK | {"l2": None}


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
    model = pt.gradient_boost(data, rounds=60, learning_rate=1.0, **LEAVES)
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
    fit = partial(pt.gradient_boost, data, loss=loss, rounds=2, max_bins=None, **TEXTBOOK)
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
    model = pt.gradient_boost(data, loss=losses.poisson, rounds=50, learning_rate=0.8, **NEWTON)
    likeliest = np.bincount(group, claims) / np.bincount(group, years)
    np.testing.assert_allclose(pt.predict(model, {"group": [0, 1, 2]}), likeliest, rtol=1e-6)
    # The first step, by hand on the counts, with 20 events of prior.
    means = years * claims.sum() / years.sum()
    expected = np.bincount(group, means)
    squares = (claims - means) ** 2
    event = min(squares.sum() / means.sum(), (squares / means).mean())  # pooled, or Pearson's
    steps = (np.bincount(group, claims) - expected) / (expected + 20 * event)
    np.testing.assert_allclose(pt.predict(model[0], {"group": [0, 1, 2]}), steps, rtol=1e-6)


@pytest.mark.parametrize("rounds", [None, 100])
@pytest.mark.parametrize("seed", range(3))
def test_rare_heavy_claims_are_priced_near_their_total_cost(seed, rounds):
    def costs(X, rng):
        return (rng.random(len(X)) < 0.1 * X[:, 0]) * rng.lognormal(7 + X[:, 1], 1 + seed / 4)

    X, y, held, _ = halves(costs, 20_000, columns=8)
    model = pt.gradient_boost(pt.regression(X, y), loss=losses.tweedie(), rounds=rounds)
    assert pt.predict(model, held).mean() == pytest.approx(y.mean(), rel=0.15)


WITH_OFFSET = pt.Loss(
    lambda y, f: y[:, 1:] * np.exp(f) - y[:, :1] * f,
    lambda y, f: y[:, 1:] * np.exp(f) - y[:, :1],
    lambda y, f: y[:, 1:] * np.exp(f),
    link="log",
    outputs=1,
)
# Each score is to differ from the mean score as its target does from the mean target.
CENTRED = pt.Loss(
    lambda y, f: (f - y - (f - y).mean()) ** 2 / 2,
    lambda y, f: f - y - (f - y).mean(),
    lambda y, f: np.full_like(f, 1 - 1 / len(f)),
    pointwise=False,
)


def test_a_loss_that_reads_an_exposure_gives_the_rates_of_the_weighted_poisson_loss():
    rng = np.random.default_rng(0)
    group, years = rng.integers(3, size=900), rng.uniform(0.05, 4, 900)
    claims = rng.poisson(years * np.take([0.2, 0.5, 1.5], group))
    data = pt.regression({"group": group}, {"claims": claims, "years": years})
    rates, groups = np.bincount(group, claims) / np.bincount(group, years), {"group": [0, 1, 2]}
    fit = partial(pt.gradient_boost, data, loss=WITH_OFFSET)
    np.testing.assert_allclose(
        pt.predict(fit(rounds=40, learning_rate=1), groups), rates, rtol=1e-6
    )
    for model in (fit(), fit(validation=data), fit(start=fit(rounds=2), rounds=80)):
        assert pt.from_data(pt.to_data(model)) == model
        np.testing.assert_allclose(pt.predict(model, groups), rates, rtol=0.15)


def test_a_loss_that_compares_rows_is_given_all_of_them():
    X = np.random.default_rng(0).random((40_000, 1))
    y = np.sort(X[:, 0]) + 100  # any block of rows has a mean of its own
    model = pt.gradient_boost(pt.regression(np.sort(X, 0), y), loss=CENTRED, rounds=60, workers=2)
    assert pt.predict(model, [[0.1], [0.9]]) == pytest.approx([-0.4, 0.4], abs=0.02)


def test_a_loss_that_hides_what_it_depends_on_is_refused_with_the_remedy():
    data, offset = pt.regression(np.c_[:50], np.arange(50) % 7), np.ones((50, 1))
    closure = attrs.evolve(losses.squared, gradient=lambda y, f: f + offset - y)
    for loss in (closure, attrs.evolve(CENTRED, pointwise=True)):
        with pytest.raises(ValueError, match=r"pointwise=False.*further column"):
            pt.gradient_boost(data, loss=loss)


def test_the_laws_judge_losses_of_several_columns_and_of_several_rows():
    rows = [(0, 1), (2, 0.5), (1, 3)]
    laws.check_loss(WITH_OFFSET, targets=rows, examples=10)
    laws.check_loss(CENTRED, examples=10)
    with pytest.raises(ValueError, match="Pass targets="):
        laws.check_loss(WITH_OFFSET)
    faults = {
        "loss_is_pointwise": attrs.evolve(CENTRED, pointwise=True),
        "gradient_is_the_slope": attrs.evolve(CENTRED, gradient=lambda y, f: f - y),
        "hessian_is_the_curvature": attrs.evolve(CENTRED, hessian=lambda y, f: 1 + 0 * f),
    }
    for law, loss in faults.items():
        with pytest.raises(AssertionError, match=f"{law} is broken"):
            laws.check_loss(loss, examples=10, shrink=False)
