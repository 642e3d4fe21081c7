import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble, tree
from sklearn.exceptions import NotFittedError

import puretree as pt
from puretree.sklearn import from_sklearn

RNG = np.random.default_rng(0)
X = RNG.normal(size=(150, 3)) * [1, 1e6, 1e-3]
X[:, 0] = np.where(RNG.random(150) < 0.2, np.nan, X[:, 0].round(1))
LABELS, NUMBERS = RNG.choice(["b", "a", "c"], 150), RNG.normal(size=(150, 2))


def borderline(estimator):
    """Rows with a cell at, or a hair from, a threshold or a point where float32 rounding turns."""
    rows = []
    for member in getattr(estimator, "estimators_", [estimator]):
        nodes, passing = member.tree_, member.decision_path(np.nan_to_num(X)).toarray().argmax(0)
        for j, at, row in zip(nodes.feature, nodes.threshold, passing, strict=True):
            if j >= 0 and np.isfinite(at):
                step = float(np.spacing(np.float32(at)))
                for x in (at, *(float(np.float32(at)) + step * np.array([-0.5, 0, 0.5]))):
                    for cell in (np.nextafter(x, -np.inf), x, np.nextafter(x, np.inf)):
                        rows.append(np.where(np.arange(3) == j, cell, X[row]))
    return np.vstack([X, *rows])


@pytest.mark.parametrize(
    ("estimator", "y"),
    [
        (tree.DecisionTreeClassifier(), LABELS),
        (tree.DecisionTreeClassifier(max_leaf_nodes=20, class_weight="balanced"), LABELS == "a"),
        (tree.DecisionTreeRegressor(ccp_alpha=0.005), NUMBERS),
        (ensemble.RandomForestClassifier(4, criterion="log_loss"), LABELS.astype(object)),
        (ensemble.RandomForestRegressor(3), NUMBERS[:, 0]),
        (ensemble.ExtraTreesRegressor(2), NUMBERS[:, 0]),
    ],
)
def test_predictions_are_the_same_even_at_the_thresholds(estimator, y):
    model = from_sklearn(estimator.set_params(random_state=0).fit(X, y))
    rows = borderline(estimator)
    assert pt.predict(model, rows).tolist() == estimator.predict(rows).tolist()
    if model.classes:
        np.testing.assert_allclose(pt.predict_proba(model, rows), estimator.predict_proba(rows))
    assert pt.from_data(pt.to_data(model)) == model


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_names_and_numbers_carry_over_so_that_it_prunes_alike(criterion):
    frame = pd.DataFrame(X, columns=["p", "q", "r"])
    theirs = tree.DecisionTreeClassifier(criterion=criterion, max_depth=4, random_state=0)
    ours = from_sklearn(theirs.fit(frame, LABELS))
    assert pt.predict(ours, frame[["r", "p", "q"]]).tolist() == theirs.predict(frame).tolist()
    renewed = pt.refit(ours, pt.classification(frame, LABELS))
    np.testing.assert_allclose(renewed.table.gain, ours.table.gain, atol=1e-12)
    assert renewed.table.rows.tolist() == ours.table.rows.tolist()
    alphas = theirs.cost_complexity_pruning_path(frame, LABELS).ccp_alphas
    assert pt.pruning_path(ours)[-1][0] == pytest.approx(alphas[-1])


def test_refusals():
    with pytest.raises(NotFittedError):
        from_sklearn(tree.DecisionTreeClassifier())
    with pytest.raises(TypeError, match="AdaBoostRegressor"):
        from_sklearn(ensemble.AdaBoostRegressor())
    with pytest.raises(ValueError, match="2 outputs"):
        from_sklearn(tree.DecisionTreeClassifier().fit(X, NUMBERS > 0))


@pytest.mark.skipif(
    not hasattr(tree.DecisionTreeRegressor(), "categorical_features"),
    reason="this scikit-learn has no categorical splits",
)
def test_categorical_splits_are_refused():
    theirs = tree.DecisionTreeRegressor(categorical_features=[0]).fit(np.eye(3), [0, 1, 0])
    with pytest.raises(ValueError, match="categorical_features"):
        from_sklearn(theirs)


def test_a_threshold_of_nan_sends_every_number_right():
    """scikit-learn 1.6 to 1.8 grow such splits. Later versions still predict with them."""
    theirs = tree.DecisionTreeClassifier().fit([[np.nan], [1], [2]], [0, 1, 1])
    theirs.tree_.threshold[0] = np.nan
    rows = np.array([[np.nan], [-3e38], [0], [3e38]])
    for missing_left in (False, True):
        theirs.tree_.missing_go_to_left[0] = missing_left
        model = from_sklearn(theirs)
        assert pt.predict_proba(model, rows).tolist() == theirs.predict_proba(rows).tolist()
        assert pt.from_data(pt.to_data(model)) == model


def test_a_forest_on_a_table_with_gaps(penguins):
    numbers = pd.get_dummies(penguins.drop(columns="species")).astype(float)
    theirs = ensemble.RandomForestClassifier(random_state=0).fit(numbers, penguins.species)
    ours = from_sklearn(theirs)
    np.testing.assert_allclose(pt.predict_proba(ours, numbers), theirs.predict_proba(numbers))
    assert pt.from_data(pt.to_data(ours)) == ours


@pytest.mark.parametrize(
    "theirs",
    [
        tree.DecisionTreeClassifier(max_depth=2),
        ensemble.RandomForestClassifier(3),
        ensemble.HistGradientBoostingClassifier(max_iter=3),
    ],
)
def test_a_model_with_padded_labels_and_names_is_scored_on_its_own_data(theirs):
    frame, y = pd.DataFrame(X, columns=["p", " q", "r "]), np.where(LABELS == "a", " yes", "no")
    ours, data = from_sklearn(theirs.fit(frame, y)), pt.classification(frame, y)
    assert pt.score(ours, data) == pytest.approx(theirs.score(frame, y))
    assert pt.score(ours, data, metric=pt.metrics.auc) > 0.5
    assert pt.from_data(pt.to_data(ours)) == ours


def test_a_forest_keeps_its_constraints():
    theirs = ensemble.RandomForestRegressor(2, monotonic_cst=np.array([0, -1]))
    ours = from_sklearn(theirs.fit(X[:, 1:], NUMBERS[:, 0]))
    assert ours.monotone == ours[0].monotone == (("x1", -1),)
