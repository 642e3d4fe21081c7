"""A ``Loss`` as ``metric=``: its weighted mean value at the raw scores."""

from functools import partial

import attrs
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import puretree as pt


def expected(y, f):
    return np.exp(f + y[:, 1:])


OFFSET = pt.Loss(
    value=lambda y, f: expected(y, f) - y[:, :1] * f,
    gradient=lambda y, f: expected(y, f) - y[:, :1],
    hessian=expected,
    link="log",
    outputs=1,
)
boost = partial(pt.gradient_boost, loss=OFFSET, learning_rate=0.5)


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    age, years = rng.uniform(18, 80, 400), rng.uniform(0.1, 2, 400)
    claims = rng.poisson(years * np.where(age < 40, 3, 1))
    columns = {"age": age, "noise": rng.normal(size=400), "w": rng.choice([0, 1, 2.5], 400)}
    return pd.DataFrame(columns | {"claims": claims, "offset": np.log(years)})


def policies(table):
    return pt.regression(table, ["claims", "offset"], weights="w")


def by_hand(model, data):
    f = pt.decision_function(model, data)
    return np.average(np.exp(f + data.y[:, 1]) - data.y[:, 0] * f, weights=data.weights)


def test_scores_and_importances_of_a_model_with_an_offset(table):
    data = policies(table)
    model = boost(data, rounds=3)
    assert pt.score(model, data, metric=OFFSET) == pytest.approx(by_hand(model, data), rel=1e-12)
    stages = [by_hand(model[:size], data) for size in (1, 2, 3)]
    assert pt.staged_scores(model, data, OFFSET) == pytest.approx(stages, rel=1e-12)
    found = pt.permutation_importance(model, data, metric=OFFSET)
    assert found["age"] > abs(found["noise"]) and found.quantity.startswith("rise")


def test_cross_validation(table):
    data = policies(table)
    folds = pt.folds(data, 2)
    found = pt.cross_validate(data, lambda d, seed: boost(d, rounds=2), folds=folds, metric=OFFSET)
    assert found.scores == pytest.approx([by_hand(boost(a, rounds=2), b) for a, b in folds])


def test_on_partitions(table):
    whole, parts = policies(table), policies(dd.from_pandas(table, npartitions=3))
    model = boost(whole, patience=2)
    assert boost(whole, patience=2, metric=OFFSET) == model
    assert boost(parts, patience=2, metric=OFFSET) == model
    for loss in (OFFSET, attrs.evolve(OFFSET, pointwise=False)):
        assert pt.score(model, parts, metric=loss) == pytest.approx(by_hand(model, whole))


@pytest.mark.parametrize("loss", [pt.losses.logistic, pt.losses.softmax, pt.losses.exponential])
def test_boosting_stops_where_another_loss_is_least(table, loss):
    train, held = pt.holdout(pt.classification(table[["age", "noise"]], table["claims"] > 1))
    fit = partial(pt.gradient_boost, train, rounds=12, learning_rate=0.5)
    stages = pt.staged_scores(fit(), held, loss)
    assert len(fit(validation=held, metric=loss, patience=12)) == stages.argmin() + 1


@pytest.mark.parametrize("loss", [pt.losses.logistic, pt.losses.softmax, pt.losses.exponential])
def test_a_loss_of_classes_is_at_the_raw_scores(table, loss):
    y = np.where(table["claims"] > 1, "many", "few")
    data = pt.classification(table[["age"]], y)
    model = pt.gradient_boost(data, rounds=3, loss=loss)
    f = pt.decision_function(model, data).reshape(len(y), -1)
    one_hot = (y[:, None] == model.classes)[:, -f.shape[1] :]
    assert pt.score(model, data, metric=loss) == pytest.approx(loss.value(one_hot * 1.0, f).mean())


def test_refusals(table):
    data = policies(table)
    model = boost(data, rounds=1)
    for own in (data, policies(dd.from_pandas(table, npartitions=2))):
        with pytest.raises(ValueError, match=r"2 targets.*pass that Loss as metric="):
            pt.score(model, own)
    with pytest.raises(ValueError, match="needs probabilities, but the model predicts values"):
        pt.score(model, data, metric=pt.losses.logistic)
    with pytest.raises(ValueError, match="2 targets, but the model predicts 1"):
        pt.score(model, data, metric=pt.losses.poisson)
    three = pt.classification(table[["age"]], table["claims"] % 3)
    with pytest.raises(ValueError, match="is for two classes, but the model has 3"):
        pt.score(pt.grow(three, max_depth=1), three, metric=pt.losses.logistic)
    signed = pt.regression(table[["age"]], table["noise"])
    with pytest.raises(ValueError, match="is for counts and rates"):
        pt.score(pt.grow(signed, max_depth=1), signed, metric=pt.losses.poisson)
