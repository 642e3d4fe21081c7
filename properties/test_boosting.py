"""Gradient boosting under every built-in loss, and the bins that it grows on."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import puretree as pt
from puretree import losses, strategies

tables = partial(strategies.datasets, min_rows=2, extreme=False, ordered=True)
TENTHS = st.integers(1, 100).map(lambda n: n / 10)
RESIDUALS = [losses.squared, losses.absolute, losses.quantile(0.05), losses.huber(0.5)]
TABLES = {
    **dict.fromkeys(RESIDUALS, tables("regression")),
    **dict.fromkeys([losses.poisson, losses.tweedie()], tables(targets=st.just(0) | TENTHS)),
    losses.gamma: tables(targets=TENTHS),
    **dict.fromkeys([losses.logistic, losses.exponential], tables(n_classes=2)),
    losses.softmax: tables("classification"),
}
each_loss = pytest.mark.parametrize("loss", TABLES, ids=lambda loss: loss.name)
share = settings(max_examples=settings().max_examples // 3)  # of the examples, for each loss
boost = partial(pt.gradient_boost, max_leaf_nodes=4)


def training_loss(model, data, loss):
    scores = pt.decision_function(model, data).reshape(len(data), -1)
    y = data.targets
    if data.classes is not None:
        y = np.eye(len(data.classes))[y, -scores.shape[1] :]
    each = np.reshape(loss.value(y, scores), (len(data), -1)).sum(axis=1)
    return np.average(each, weights=data.weights)


@each_loss
@share
@given(st.data(), st.sampled_from([None, 0, 3]))
def test_a_round_at_a_small_rate_lowers_the_training_loss(loss, draws, l2):
    data = draws.draw(TABLES[loss])
    model = boost(data, loss=loss, rounds=3, learning_rate=0.01, l2=l2)
    for size, member in enumerate(model):
        before, after = (training_loss(model[:n], data, loss) for n in (size, size + 1))
        assert after <= before + 1e-13 * (1 + abs(before))
        if not loss.line_search and np.abs(pt.predict(member, data)).max() > 0.01:
            assert after < before


@each_loss
@share
@given(st.data())
def test_boosting_does_not_depend_on_the_order_of_the_rows(loss, draws):
    data = draws.draw(TABLES[loss])
    shuffled = pt.take(data, draws.draw(st.permutations(range(len(data))[::-1])))
    a, b = (pt.decision_function(boost(d, loss=loss, rounds=2), data) for d in (data, shuffled))
    assert a == pytest.approx(b, rel=1e-12, abs=1e-12)


@given(st.sampled_from(list(TABLES)), st.data())
def test_going_on_from_a_model_equals_not_stopping(loss, draws):
    data = draws.draw(TABLES[loss])
    whole = boost(data, loss=loss, rounds=2, subsample=0.7)
    assert boost(data, start=whole[:1], rounds=1, subsample=0.7) == whole


@given(strategies.datasets(max_rows=400, max_levels=20, ordered=True), st.integers(2, 40))
def test_bins_keep_the_order_of_the_values_and_their_number(data, max_bins):
    bins = pt.binned(data, max_bins=max_bins).bins
    assert bins.codes.dtype == np.int32
    for feature, exact, coarse in zip(data.features, data.columns.codes, bins.codes, strict=True):
        assert ((exact == 0) == (coarse == 0)).all()
        assert (np.diff(coarse[exact.argsort()]) >= 0).all()
        assert (coarse == exact).all() if feature.kind == "category" else coarse.max() <= max_bins
