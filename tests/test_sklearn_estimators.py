import pickle
from functools import partial

import attrs
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.class_weight import compute_class_weight, compute_sample_weight
from sklearn.utils.estimator_checks import (
    check_estimator,
    check_sample_weight_equivalence_on_dense_data,
    check_sample_weight_equivalence_on_sparse_data,
)

import puretree as pt
from puretree import sklearn as sk
from puretree.boosting.parameters import Parameters
from puretree.splitting.options import Options

LEARNERS = {
    sk.TreeClassifier: pt.grow,
    sk.TreeRegressor: pt.grow,
    sk.ForestClassifier: partial(pt.random_forest, size=3),
    sk.ForestRegressor: partial(pt.random_forest, size=3),
    sk.GradientBoostClassifier: partial(pt.gradient_boost, rounds=3),
    sk.GradientBoostRegressor: partial(pt.gradient_boost, rounds=3),
    sk.AdaBoostClassifier: partial(pt.adaboost, rounds=3),
}
# Where rows are drawn at random, a row of weight 2 is not drawn as two copies of it would be.
# scikit-learn's own forests fail this check too.
BOOTSTRAP = {f"check_sample_weight_equivalence_on_{form}_data" for form in ("dense", "sparse")}


def few(kind):
    return kind() if "Tree" in kind.__name__ else kind(n_estimators=3)


@pytest.mark.parametrize("kind", LEARNERS)
def test_scikit_learns_own_checks(kind):
    estimator = few(kind).set_params(
        **{"learning_rate": 0.5} if "Gradient" in kind.__name__ else {}
    )
    draws_rows = {"sampler", "subsample"} & estimator.get_params().keys()
    results = check_estimator(estimator, on_fail=None, on_skip=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert failed.keys() == (BOOTSTRAP if draws_rows else set()), failed
    assert len(results) > 45


@pytest.mark.parametrize("kind", [sk.GradientBoostClassifier, sk.GradientBoostRegressor])
def test_where_nothing_is_counted_in_rows_a_boosters_weights_are_copies(kind):
    estimator = kind(n_estimators=3, subsample=1, shrink=0, l2=0)
    check_sample_weight_equivalence_on_dense_data(kind.__name__, estimator)
    check_sample_weight_equivalence_on_sparse_data(kind.__name__, estimator)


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


RNG = np.random.default_rng(0)
X = pd.DataFrame({"up": RNG.normal(size=300), "down": RNG.normal(size=300)})
AMOUNT = (X.up - X.down + RNG.normal(size=300)).to_numpy()
RARE = np.where(AMOUNT > 2, "bad", "good")
CLASSIFIERS = [kind for kind in LEARNERS if "class_weight" in kind().get_params()]


@pytest.mark.parametrize("kind", [sk.TreeClassifier, sk.TreeRegressor])
def test_masked_cells_are_missing_and_masked_targets_are_refused(kind):
    cells, y = np.ma.array([[1.0], [1], [1], [1]], mask=[0, 0, 1, 1]), [0, 0, 1, 1]
    assert kind().fit(cells, y).predict(cells).tolist() == y
    with pytest.raises(ValueError, match="row 2"):
        kind().fit(cells, np.ma.array(y, mask=[0, 0, 1, 0]))
    with pytest.raises(ValueError, match="row 2"):
        kind().fit(cells, y, np.ma.array([1.0] * 4, mask=[0, 0, 1, 0]))


def test_series_in_another_order_than_the_frame_are_refused():
    y = pd.Series(AMOUNT)
    for rest in [(y[::-1],), (y, y.abs()[::-1])]:
        with pytest.raises(ValueError, match="order"):
            sk.TreeRegressor().fit(X, *rest)


def test_a_fit_that_fails_leaves_the_earlier_one_whole():
    fitted = sk.TreeClassifier(max_depth=2).fit(X, RARE)
    before, predicted = dict(vars(fitted)), fitted.predict(X).tolist()
    with pytest.raises(ValueError, match="weights"):
        fitted.fit(np.eye(3), ["p", "q", "r"], [1, -1, 1])
    assert all(vars(fitted)[name] is value for name, value in before.items())
    assert fitted.predict(X).tolist() == predicted
    assert not hasattr(fitted.fit(np.eye(3), ["p", "q", "r"]), "feature_names_in_")


@pytest.mark.parametrize("kind", [sk.ForestRegressor, sk.GradientBoostRegressor])
def test_negative_n_jobs_count_back_from_the_cores(kind):
    expected = few(kind).fit(X, AMOUNT).model_
    for n_jobs in (-2, -1000):
        assert few(kind).set_params(n_jobs=n_jobs).fit(X, AMOUNT).model_ == expected


def test_one_sample_weight_stands_for_every_row():
    assert sk.TreeRegressor(max_depth=1).fit(X, AMOUNT, 2.5).model_.root.weight == 750


@pytest.mark.parametrize("kind", CLASSIFIERS)
@pytest.mark.parametrize("class_weight", ["balanced", {"bad": 9}])
def test_class_weights_multiply_sample_weights_as_in_scikit_learn(kind, class_weight):
    own = np.arange(300) % 3 + 1
    weighted = few(kind).set_params(class_weight=class_weight).fit(X, RARE, own)
    expected = few(kind).fit(X, RARE, own * compute_sample_weight(class_weight, RARE))
    assert weighted.model_ == expected.model_ != few(kind).fit(X, RARE, own).model_


@pytest.mark.parametrize("fraction", [0.02, 0.1])
def test_a_least_share_of_the_weight_in_a_leaf_gives_scikit_learns_tree(fraction):
    weights = np.arange(300) % 7 + 0.37
    ours = sk.TreeRegressor(min_weight_fraction_leaf=fraction).fit(X, AMOUNT, weights)
    theirs = DecisionTreeRegressor(min_weight_fraction_leaf=fraction).fit(X, AMOUNT, weights)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X))
    assert ours.model_.criterion == "squared_error"


@pytest.mark.parametrize("kind", CLASSIFIERS)
@pytest.mark.parametrize("dtype", [str, object])
def test_padded_labels_keep_scikit_learns_order_of_classes(kind, dtype):
    y = np.where(AMOUNT > 0, " yes", "no").astype(dtype)
    options = {"monotonic_cst": {"up": -1}, "class_weight": {" yes": 2}, "max_depth": 3}
    fitted = few(kind).set_params(**options).fit(X, y)
    plain = few(kind).set_params(**options | {"class_weight": {0: 2}}).fit(X, 1 * (y == "no"))
    assert fitted.classes_.tolist() == [" yes", "no"]
    assert fitted.predict_proba(X).tolist() == plain.predict_proba(X).tolist()
    assert get_scorer("roc_auc")(fitted, X, y) > 0.85
    assert fitted.score(X, y) == plain.score(X, 1 * (y == "no"))
    assert pt.score(fitted.model_, pt.classification(X, y)) == fitted.score(X, y)
    with pytest.raises(ValueError, match="padding"):
        fitted.fit(X, np.array([" yes", "yes", "no"] * 100, dtype))


@pytest.mark.parametrize(
    ("kind", "record"), [(sk.TreeRegressor, Options), (sk.GradientBoostClassifier, Parameters)]
)
def test_every_option_is_a_parameter_with_the_same_default(kind, record):
    options = attrs.asdict(record(), filter=attrs.filters.exclude("monotone", "seed"))
    assert options.items() <= kind().get_params().items()


def test_by_default_folds_choose_the_rounds_by_any_metric():
    expected = pt.gradient_boost(pt.regression(X, AMOUNT), metric=pt.metrics.mae, shrink=1)
    assert (
        sk.GradientBoostRegressor(metric=pt.metrics.mae, shrink=1).fit(X, AMOUNT).model_ == expected
    )


def test_a_class_weight_for_no_class_is_refused():
    with pytest.raises(ValueError, match="class_weight"):
        sk.TreeClassifier(class_weight={"Bad": 9}).fit(X, RARE)


def test_ordered_levels_are_cut_in_their_order():
    grades, ordered = pd.DataFrame({"g": ["low", "mid", "high"]}), {"g": ["low", "mid", "high"]}
    fitted = sk.TreeRegressor(ordered=ordered, max_depth=1).fit(grades, [0, 9, 1])
    assert fitted.model_.root.split.categories == {"low"}


@pytest.mark.parametrize("kind", [kind for kind in LEARNERS if kind is not sk.AdaBoostClassifier])
@pytest.mark.parametrize("form", [[1, -1], np.array([1.0, -1.0]), {"down": -1, 0: 1}])
def test_monotonic_cst_holds_in_scikit_learns_forms(kind, form):
    y = AMOUNT > 0 if kind in CLASSIFIERS else AMOUNT
    steps = np.linspace(-3, 3, 30)
    grid = pd.DataFrame({"up": steps.repeat(30), "down": np.tile(steps, 30)})

    def obeys(estimator):
        estimator.fit(X, y)
        answers = (
            estimator.predict_proba(grid)[:, 1] if y.dtype == bool else estimator.predict(grid)
        )
        surface = answers.reshape(30, 30)
        rises, falls = np.diff(surface, axis=0), -np.diff(surface, axis=1)
        return min(rises.min(), falls.min()) > -1e-12 and min(rises.max(), falls.max()) > 0

    assert obeys(few(kind).set_params(monotonic_cst=form))


def test_zeros_in_monotonic_cst_leave_a_column_free():
    free = sk.TreeRegressor().fit(X, AMOUNT).model_
    for form in ([0, 0], {"up": 0}):
        assert sk.TreeRegressor(monotonic_cst=form).fit(X, AMOUNT).model_ == free


@pytest.mark.parametrize("form", [[1], [1, 2], "up", {"side": 1}, {"up": 2}])
def test_a_wrong_monotonic_cst_is_refused(form):
    with pytest.raises(ValueError, match="monoton"):
        sk.TreeRegressor(monotonic_cst=form).fit(X, AMOUNT)


def test_early_stopping_holds_out_rows_of_its_own():
    train, held = pt.holdout(pt.regression(X, AMOUNT), 0.3, seed=5)
    expected = pt.gradient_boost(train, validation=held, patience=3, seed=5)
    options = {"validation_fraction": 0.3, "n_iter_no_change": 3, "random_state": 5}
    for switch in (True, None):
        fitted = sk.GradientBoostRegressor(early_stopping=switch, **options).fit(X, AMOUNT)
        assert fitted.model_ == expected
        assert fitted.n_iter_ == len(expected) < 100
    by_count = sk.GradientBoostRegressor(**options | {"validation_fraction": 90})
    assert by_count.fit(X, AMOUNT).model_ == expected
    for switch in (False, "auto"):
        fitted = sk.GradientBoostRegressor(early_stopping=switch, n_estimators=100, **options)
        assert fitted.fit(X, AMOUNT).n_iter_ == 100


def test_early_stopping_on_given_rows_by_a_metric_with_the_training_class_weights():
    weights = compute_class_weight("balanced", classes=np.unique(RARE), y=RARE[:200])
    data = pt.classification(X, RARE, weights=np.where(RARE == "bad", *weights))
    train, held = pt.take(data, slice(200)), pt.take(data, slice(200, None))
    estimator = sk.GradientBoostClassifier(metric=pt.metrics.brier, class_weight="balanced")
    estimator.fit(X[:200], RARE[:200], X_val=X[200:], y_val=RARE[200:])
    expected = pt.gradient_boost(train, validation=held, metric=pt.metrics.brier)
    assert estimator.n_iter_ == len(expected) < 100
    assert estimator.predict_proba(X).tolist() == pt.predict_proba(expected, X).tolist()
    with pytest.raises(ValueError, match="both X_val and y_val"):
        estimator.fit(X, RARE, X_val=X)
    with pytest.raises(ValueError, match="early_stopping=False"):
        estimator.set_params(early_stopping=False).fit(X, RARE, X_val=X, y_val=RARE)
