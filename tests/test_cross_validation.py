"""Scoring a learner on folds."""

import pickle
from functools import partial

import numpy as np
import pytest
from scipy.stats import sem
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import (
    ShuffleSplit,
    TimeSeriesSplit,
    cross_val_predict,
    cross_val_score,
)

import puretree as pt
from tests.toys import dataset, matrix


@pytest.mark.parametrize(
    ("classes", "kind", "metric", "scoring"),
    [
        (0, LinearRegression, None, "r2"),
        (3, LogisticRegression, None, "accuracy"),
        (2, LogisticRegression, pt.metrics.auc, "roc_auc"),
        (2, LogisticRegression, roc_auc_score, "roc_auc"),
    ],
)
def test_the_scores_are_scikit_learns_on_the_same_folds(classes, kind, metric, scoring):
    data = dataset(classes=classes)
    found = pt.cross_validate(
        data, lambda data, seed: kind().fit(matrix(data), data.y), 4, metric=metric, seed=3
    )
    folds = [(train.index, held.index) for train, held in pt.folds(data, 4, seed=3)]
    expected = cross_val_score(kind(), matrix(data), data.y, cv=folds, scoring=scoring)
    assert found.scores == pytest.approx(expected)
    assert (found.mean, found.error) == pytest.approx((expected.mean(), sem(expected)))


@pytest.mark.parametrize(
    "learner", [pt.grow, lambda data, seed=0: pt.gradient_boost(data, rounds=3)]
)
def test_weights_count_in_the_fit_and_in_the_score(learner):
    data = pt.reweight(dataset(90, classes=3), np.arange(90) % 4)
    found = pt.cross_validate(data, learner, k=3, metric=pt.metrics.brier)
    each = [pt.score(learner(a), b, metric=pt.metrics.brier) for a, b in pt.folds(data, 3)]
    assert found.scores.tolist() == each
    assert {found} == {pickle.loads(pickle.dumps(found))} and not found.scores.flags.writeable
    assert repr(found).startswith("CrossValidation(Brier score 0.")


def linear(data, *, seed):
    return (LogisticRegression if data.classes else LinearRegression)().fit(matrix(data), data.y)


@pytest.mark.parametrize("k", [40, 20, 8])
@pytest.mark.parametrize("metric", [pt.metrics.r2, pt.metrics.rmse, pt.metrics.auc, roc_auc_score])
def test_folds_too_small_to_score_are_pooled(metric, k):
    data = dataset(40, classes=0 if metric in (pt.metrics.r2, pt.metrics.rmse) else 2)
    folds = [(train.index, held.index) for train, held in pt.folds(data, k)]
    ask = {"method": "predict_proba"} if data.classes else {}
    values = cross_val_predict(linear(data, seed=0), matrix(data), data.y, cv=folds, **ask)
    found = pt.cross_validate(data, linear, k, metric=metric)
    assert found.mean == pytest.approx(metric(data.y, values[:, 1] if data.classes else values))
    assert np.isnan(found.error) and "all held-out rows" in repr(found)


def test_so_are_groups_of_one_target_but_never_a_mean_over_rows():
    group = np.arange(120) // 12
    data = pt.regression(group[:, None] + matrix(dataset(120)) / 100, group)
    assert pt.cross_validate(data, linear, 10, groups=group).mean > 0.99
    assert len(pt.cross_validate(dataset(12, classes=2), pt.grow, 12).scores) == 12


@pytest.mark.parametrize("splitter", [TimeSeriesSplit(3), ShuffleSplit(4, random_state=0)])
def test_any_folds_give_scikit_learns_scores(splitter):
    data = dataset()
    expected = cross_val_score(LinearRegression(), matrix(data), data.y, cv=splitter)
    pairs = [(pt.take(data, a), pt.take(data, b)) for a, b in splitter.split(data.y)]
    for folds in (pairs, splitter.split(data.y)):
        assert pt.cross_validate(data, linear, folds=folds).scores == pytest.approx(expected)


def test_groups_and_copies_do_not_leak():
    rng, group = np.random.default_rng(0), np.arange(200) // 5
    X, y = rng.normal(size=(40, 2)), rng.normal(size=40)
    data = pt.regression(X[group] + rng.normal(size=(200, 2)) / 1e6, y[group])
    assert pt.cross_validate(pt.regression(X[group], y[group]), pt.grow).mean < 0
    assert pt.cross_validate(data, pt.grow).mean > 0.9
    assert pt.cross_validate(data, pt.grow, groups=group).mean < 0
    assert pt.cross_validate(pt.take(pt.regression(X, y), group), pt.grow).mean < 0


def test_a_fold_that_trains_without_a_class_gives_it_no_probability():
    def rebuilds(data, *, seed):
        return pt.grow(pt.classification(data.X, data.y))

    data = pt.classification([[0]] * 5 + [[1]] * 4, list("aaaaabbbc"))
    scored = partial(pt.cross_validate, data, k=2, metric=pt.metrics.brier)
    assert scored(rebuilds) == scored(pt.grow)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 1}, "^k=1"),
        ({"learner": pt.grow(dataset(5))}, "^learner=Tree"),
        ({"metric": pt.metrics.auc}, "^The metric AUC needs"),
        ({"learner": lambda data, seed: None}, "^In fold 0"),
    ],
)
def test_bad_options_are_refused_by_name(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        pt.cross_validate(dataset(10), **{"learner": pt.grow} | options)
