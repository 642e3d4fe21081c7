"""Gradient boosting under every built-in loss, and the bins that it grows on."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import puretree as pt
from puretree import losses, strategies

tables = partial(strategies.datasets, extreme=False)
TENTHS = st.integers(1, 100).map(lambda n: n / 10)
RESIDUALS = [losses.squared, losses.absolute, losses.quantile(0.05), losses.huber(0.5)]
problems = st.one_of(
    st.tuples(tables("regression"), st.sampled_from(RESIDUALS)),
    st.tuples(
        tables(targets=st.just(0) | TENTHS), st.sampled_from([losses.poisson, losses.tweedie()])
    ),
    st.tuples(tables(targets=TENTHS), st.just(losses.gamma)),
    st.tuples(tables(n_classes=2), st.sampled_from([losses.logistic, losses.exponential])),
    st.tuples(tables("classification"), st.just(losses.softmax)),
)
boost = partial(pt.gradient_boost, max_leaf_nodes=4)


def training_loss(model, data, loss):
    scores = pt.decision_function(model, data).reshape(len(data), -1)
    y = data.targets
    if data.classes is not None:
        y = np.eye(len(data.classes))[y, -scores.shape[1] :]
    each = np.reshape(loss.value(y, scores), (len(data), -1)).sum(axis=1)
    return np.average(each, weights=data.weights)


@given(problems, st.sampled_from([None, 0, 3]))
def test_a_round_at_a_small_rate_lowers_the_training_loss(problem, l2):
    data, loss = problem
    model = boost(data, loss=loss, rounds=3, learning_rate=0.01, l2=l2)
    for size, member in enumerate(model):
        before, after = (training_loss(model[:n], data, loss) for n in (size, size + 1))
        assert after <= before + 1e-13 * (1 + abs(before))
        if not loss.line_search and np.abs(pt.predict(member, data)).max() > 0.01:
            assert after < before


@given(problems, st.randoms(use_true_random=False))
def test_boosting_does_not_depend_on_the_order_of_the_rows(problem, random):
    data, loss = problem
    shuffled = pt.take(data, random.sample(range(len(data)), len(data)))
    a, b = (pt.decision_function(boost(d, loss=loss, rounds=2), data) for d in (data, shuffled))
    assert a == pytest.approx(b, rel=1e-12, abs=1e-12)


@given(problems)
def test_going_on_from_a_model_equals_not_stopping(problem):
    data, loss = problem
    whole = boost(data, loss=loss, rounds=2, subsample=0.7)
    assert boost(data, start=whole[:1], rounds=1, subsample=0.7) == whole


@given(strategies.datasets(max_rows=60), st.integers(2, 12))
def test_bins_keep_the_order_of_the_values_and_their_number(data, max_bins):
    bins = pt.binned(data, max_bins=max_bins).bins
    assert bins.codes.dtype == np.int32
    for feature, exact, coarse in zip(data.features, data.columns.codes, bins.codes, strict=True):
        assert ((exact == 0) == (coarse == 0)).all()
        assert (np.diff(coarse[exact.argsort()]) >= 0).all()
        assert (coarse == exact).all() if feature.kind == "category" else coarse.max() <= max_bins
