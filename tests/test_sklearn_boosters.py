"""The boosting estimators' groups, folds, named losses and raw scores."""

import re
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy.special import expit, softmax
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    TimeSeriesSplit,
    cross_validate,
)
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

import puretree as pt
from puretree.sklearn import GradientBoostClassifier, GradientBoostRegressor, boosting


def patients(n, seed):
    """Five nearly equal rows for each, who has one outcome that is mostly chance."""
    rng = np.random.default_rng(seed)
    traits = rng.normal(size=(n, 4))
    risk = traits[:, 0] + 1.5 * rng.normal(size=n)
    rows = traits.repeat(5, axis=0) + rng.normal(0, 0.05, (5 * n, 4))
    return pd.DataFrame(rows, columns=list("abcd")), risk.repeat(5), np.arange(n).repeat(5)


X, RISK, PATIENT = patients(60, 0)
ILL = RISK > 0
GRADE = np.digitize(RISK, [-1, 1])
QUICK = {"learning_rate": 0.3, "max_leaf_nodes": 4}


@pytest.mark.parametrize("way", [{}, {"cv": 3}, {"cv": GroupKFold(3)}, {"early_stopping": True}])
def test_groups_keep_a_booster_from_learning_its_patients_by_heart(way):
    new, risk, _ = patients(300, 1)
    estimator = GradientBoostClassifier(learning_rate=0.3, **way)
    grouped = log_loss(risk > 0, estimator.fit(X, ILL, groups=PATIENT).predict_proba(new))
    each_row = log_loss(risk > 0, estimator.fit(X, ILL, groups=range(300)).predict_proba(new))
    assert grouped < 0.8 < 1 < each_row


@pytest.mark.parametrize("cv", [None, 3, GroupKFold(4)])
def test_cv_and_groups_are_the_functions_folds_and_groups(cv):
    expected = pt.gradient_boost(pt.regression(X, RISK), folds=cv, groups=PATIENT)
    named = pd.Series(PATIENT).map("patient {:02}".format)
    assert GradientBoostRegressor(cv=cv).fit(X, RISK, groups=named).model_ == expected


def test_cv_may_be_pairs_or_a_splitter_that_reads_the_table():
    class BySign:
        def split(self, X, y, groups):
            yield np.flatnonzero(X.b < 0), np.flatnonzero(X.b >= 0)

    pairs = [(X.b < 0, X.b >= 0)]
    expected = pt.gradient_boost(pt.regression(X, RISK), folds=pairs, patience=2, rounds=50)
    for cv in (BySign(), pairs):
        estimator = GradientBoostRegressor(cv=cv, n_iter_no_change=2, n_estimators=50)
        assert estimator.fit(X, RISK, groups=PATIENT).model_ == expected


def test_groups_reach_the_holdout_and_the_search_for_columns(monkeypatch):
    def noting(data, **options):
        searched.append((data, options["groups"]))
        return pt.suggest_columns(data, **options)

    searched = []
    monkeypatch.setattr(boosting, "suggest_columns", noting)
    estimator = GradientBoostRegressor(early_stopping=True, suggest_columns=True)
    estimator.fit(X, RISK, groups=PATIENT)
    train, held = pt.holdout(pt.regression(X, RISK), 0.1, groups=PATIENT)
    [(data, groups)] = searched
    assert data == train and groups is PATIENT
    wider = pt.derive(train, pt.suggest_columns(train, groups=PATIENT))
    assert estimator.model_ == pt.gradient_boost(wider, validation=held)


def test_groups_never_change_the_way_to_stop():
    fixed = GradientBoostRegressor(n_estimators=60, **QUICK)
    assert fixed.fit(X, RISK, groups=PATIENT).n_iter_ == 60
    held = {"X_val": X[200:], "y_val": RISK[200:]}
    expected = clone(fixed).fit(X[:200], RISK[:200], **held).model_
    assert fixed.fit(X[:200], RISK[:200], groups=PATIENT[:200], **held).model_ == expected


@pytest.mark.parametrize("routing", [True, False])
def test_groups_pass_through_searches_and_pipelines(routing):
    booster = GradientBoostClassifier(**QUICK)
    outer = GroupKFold(2)
    train, _ = next(outer.split(X, ILL, PATIENT))
    pipeline = Pipeline([("scale", StandardScaler()), ("boost", booster)])
    search = GridSearchCV(pipeline, {"boost__shrink": [15.0]}, cv=outer)
    with sklearn.config_context(enable_metadata_routing=routing):
        search.fit(X, ILL, groups=PATIENT, **{} if routing else {"boost__groups": PATIENT})
        given = {"params": {"groups": PATIENT}, "groups": None if routing else PATIENT}
        found = cross_validate(booster, X, ILL, cv=outer, return_estimator=True, **given)
    scaled = pt.classification(StandardScaler().fit_transform(X), ILL)
    assert search.best_estimator_[-1].model_ == pt.gradient_boost(scaled, groups=PATIENT, **QUICK)
    fold = pt.classification(X.iloc[train], ILL[train])
    assert found["estimator"][0].model_ == pt.gradient_boost(fold, groups=PATIENT[train], **QUICK)


def test_calibration_is_routed_the_groups_and_reads_the_raw_scores():
    calibrated = CalibratedClassifierCV(
        GradientBoostClassifier(**QUICK), cv=GroupKFold(2), ensemble=False
    )
    with sklearn.config_context(enable_metadata_routing=True):
        calibrated.fit(X, GRADE, groups=PATIENT)
    expected = pt.gradient_boost(pt.classification(X, GRADE), groups=PATIENT, **QUICK)
    assert calibrated.calibrated_classifiers_[0].estimator.model_ == expected
    np.testing.assert_allclose(calibrated.predict_proba(X).sum(axis=1), 1)


@pytest.mark.parametrize("y", [RISK, GRADE], ids=["numbers", "three classes"])
@pytest.mark.parametrize(
    ("way", "given"),
    [
        ({}, {"groups": PATIENT}),
        ({"learning_rate": 0.5}, {}),
        ({"cv": 3, "n_estimators": 12}, {"groups": PATIENT}),
        ({"cv": TimeSeriesSplit(2), "n_iter_no_change": 3}, {}),
        ({"early_stopping": True}, {"groups": PATIENT}),
        ({"n_iter_no_change": 2, "learning_rate": 0.5}, {}),
        ({}, {"X_val": X[::-1][:50]}),
    ],
)
def test_the_rounds_and_rate_that_were_chosen_give_the_same_model(way, given, y):
    kind = GradientBoostRegressor if y is RISK else GradientBoostClassifier
    if "X_val" in given:
        given = given | {"y_val": y[:50]}
    first = kind(max_leaf_nodes=3, **way).fit(X, y, **given)
    chosen = {"n_estimators": first.n_iter_, "learning_rate": first.learning_rate_}
    assert clone(first).set_params(**chosen).fit(X, y, **given).model_ == first.model_
    trained_on_all = "cv" in way or not way.keys() & {"early_stopping", "n_iter_no_change"}
    if trained_on_all:
        assert kind(max_leaf_nodes=3, **chosen).fit(X, y).model_ == first.model_


@pytest.mark.parametrize(
    ("way", "given", "message"),
    [
        ({"cv": 1}, {}, "cv=1 is out of range"),
        ({"cv": "five"}, {}, "cv.* as an integer"),
        ({"cv": GroupKFold(2)}, {}, "'groups' parameter should not be None"),
        ({"cv": 3, "early_stopping": "auto"}, {}, "one way to stop"),
        ({"cv": 3}, {"X_val": X, "y_val": RISK}, "one way to stop"),
        ({}, {"groups": PATIENT[1:]}, "299 labels for 300 rows"),
        ({"loss": "quantile"}, {}, r"loss='quantile\(0.9\)'"),
        ({"loss": "quantile(2)"}, {}, "q between 0 and 1"),
        ({"loss": "mape"}, {}, "loss='mape' is not known"),
        ({"loss": "log_loss"}, {}, "doesn't fit"),
    ],
)
def test_bad_parameters_are_refused(way, given, message):
    with pytest.raises(ValueError, match=message):
        GradientBoostRegressor(**way).fit(X, RISK, **given)


def test_a_metric_is_refused_where_it_would_choose_nothing():
    estimator = GradientBoostClassifier(n_estimators=40, metric=pt.metrics.auc)
    with pytest.raises(ValueError, match="n_estimators=40 fixes it"):
        estimator.fit(X, ILL, groups=PATIENT)
    for remedy in ({"cv": 3}, {"early_stopping": True}):
        assert clone(estimator).set_params(**remedy).fit(X, ILL, groups=PATIENT).n_iter_ <= 40


def test_every_folds_argument_takes_a_splitter():
    data = pt.regression(X, RISK)
    uses = [
        lambda **folds: pt.cross_validate(data, pt.grow, **folds),
        lambda **folds: pt.best_alpha(data, **folds),
        lambda **folds: pt.gradient_boost(data, rounds=20, **folds),
        lambda **folds: pt.stack(
            data, [pt.grow, lambda data, seed: pt.grow(data, max_depth=1)], **folds
        ),
    ]
    for use in uses:
        for splitter, groups in [(GroupKFold(3), PATIENT), (TimeSeriesSplit(2), None)]:
            pairs = list(splitter.split(X, RISK, groups))
            assert use(folds=splitter, groups=groups) == use(folds=pairs)
        assert use(folds=GroupKFold(3), groups=PATIENT) != use(
            folds=KFold(3, shuffle=True, random_state=0)
        )


def test_each_name_of_a_loss_in_the_manual_gives_the_loss_of_its_row():
    page = (Path(__file__).parents[1] / "docs" / "scikit-learn.md").read_text("utf-8")
    section = page.partition("## Losses by name")[2].partition("\n## ")[0]
    rows = [re.findall(r'`"(.*?)"`', line) for line in section.splitlines() if line[:2] == "| "]
    labels = {"logistic": ILL, "exponential": ILL, "softmax": GRADE}
    assert len(rows[1:]) == len(pt.losses.__all__) - 1
    for own, *others in rows[1:]:
        kind = GradientBoostClassifier if own in labels else GradientBoostRegressor
        for name in (own, *others):
            fitted = kind(loss=name, n_estimators=1).fit(X, labels.get(own, np.exp(RISK)))
            assert fitted.model_.loss == own


@pytest.mark.parametrize("name", ["regression", "l2", "rmse", "l1", "mae", "poisson", "tweedie"])
def test_a_name_of_lightgbms_means_the_loss_that_it_does_there(name):
    theirs = lightgbm.LGBMRegressor(objective=name, n_estimators=1, n_jobs=1, verbose=-1)
    ours = GradientBoostRegressor(loss=name, n_estimators=1).fit(X, np.exp(RISK))
    assert ours.model_.loss == pt.from_lightgbm(theirs.fit(X, np.exp(RISK))).loss


@pytest.mark.parametrize(
    ("loss", "y", "link"),
    [
        (None, ILL, lambda scores: expit(np.c_[-scores, scores])),
        ("multiclass", ILL, lambda scores: expit(np.c_[-scores, scores])),
        ("exponential", ILL, lambda scores: expit(2 * np.c_[-scores, scores])),
        (None, np.array(["z", " y", "x"])[GRADE], lambda scores: softmax(scores, axis=1)),
    ],
)
def test_raw_scores_lead_to_the_probabilities_as_in_scikit_learn(loss, y, link):
    ours = GradientBoostClassifier(loss=loss, n_estimators=3).fit(X, y)
    their_loss = loss if loss == "exponential" else "log_loss"
    theirs = GradientBoostingClassifier(loss=their_loss, n_estimators=3).fit(X, y)
    for fitted in (ours, theirs):
        np.testing.assert_allclose(link(fitted.decision_function(X)), fitted.predict_proba(X))
