import pickle
from functools import partial

import numpy as np
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import check_estimator

import puretree as pt
from puretree import sklearn as sk

LEARNERS = {
    sk.TreeClassifier: pt.grow,
    sk.TreeRegressor: pt.grow,
    sk.ForestClassifier: partial(pt.random_forest, size=3),
    sk.ForestRegressor: partial(pt.random_forest, size=3),
    sk.GradientBoostClassifier: partial(pt.gradient_boost, rounds=3),
    sk.GradientBoostRegressor: partial(pt.gradient_boost, rounds=3),
    sk.AdaBoostClassifier: partial(pt.adaboost, rounds=3),
}
# A bootstrap draws from the rows, so a row of weight 2 is not drawn as two copies of it would be.
# scikit-learn's own forests fail this check too.
BOOTSTRAP = {"check_sample_weight_equivalence_on_dense_data"}


def few(kind):
    return kind() if "Tree" in kind.__name__ else kind(n_estimators=3)


@pytest.mark.parametrize("kind", LEARNERS)
def test_scikit_learns_own_checks(kind):
    estimator = few(kind).set_params(
        **{"learning_rate": 0.5} if "Gradient" in kind.__name__ else {}
    )
    results = check_estimator(estimator, on_fail=None, on_skip=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert failed.keys() == (BOOTSTRAP if "Forest" in kind.__name__ else set()), failed
    assert len(results) > 45


@pytest.mark.parametrize("kind", LEARNERS)
def test_with_defaults_an_estimator_learns_what_its_function_does(kind, penguins):
    X = penguins.drop(columns=["species", "year"])
    classifying = "Classifier" in kind.__name__
    y, make = (
        (penguins.species, pt.classification) if classifying else (penguins.year, pt.regression)
    )
    fitted = few(kind).fit(X, y)
    assert fitted.model_ == LEARNERS[kind](make(X, y))
    assert fitted.predict(X).tolist() == pt.predict(fitted.model_, X).tolist()
    assert list(fitted.feature_names_in_) == list(X)
    assert dict(zip(X, fitted.feature_importances_, strict=True)) == pt.gain_importance(
        fitted.model_
    )


def test_options_reach_the_learner(penguins):
    X, y, w = penguins.drop(columns="species"), penguins.species, np.arange(344) % 3
    data = pt.classification(X, y, weights=w, categorical=["year"])
    options = {"categorical": ["year"], "random_state": 4, "max_features": 2}
    fitted = sk.TreeClassifier(criterion="entropy", ccp_alpha=0.02, **options).fit(X, y, w)
    tree = pt.grow(data, criterion=pt.entropy, max_features=2, seed=4)
    assert fitted.model_ == pt.prune_at(tree, 0.02) != tree
    with pytest.raises(ValueError, match=r"criterion='nope'.*'gini'"):
        sk.TreeClassifier(criterion="nope").fit(X, y)


def test_a_search_over_a_pipeline_on_a_raw_frame(penguins):
    X, y = penguins.drop(columns="species"), penguins.species
    grid = {"treeclassifier__max_depth": [1, 4], "treeclassifier__criterion": [pt.gini, "entropy"]}
    search = GridSearchCV(make_pipeline(FunctionTransformer(), sk.TreeClassifier()), grid, cv=3)
    search = pickle.loads(pickle.dumps(search.fit(X, y)))
    assert search.best_params_["treeclassifier__max_depth"] == 4
    assert search.best_score_ > 0.9


def test_polars_frames_and_mixed_lists(penguins):
    X, y = penguins.drop(columns="species"), penguins.species
    estimator = sk.TreeClassifier(max_depth=3)
    expected = clone(estimator).fit(X, y).predict(X).tolist()
    for table in (pl.from_pandas(X), X.to_numpy().tolist()):
        assert clone(estimator).fit(table, pl.from_pandas(y)).predict(table).tolist() == expected
