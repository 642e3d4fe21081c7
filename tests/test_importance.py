import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression
from sklearn.metrics import mean_squared_error

import puretree as pt
from puretree.sklearn import from_sklearn

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(400, 3)), columns=["noise", "strong", "weak"])
Y = 2 * X["strong"] + X["weak"]
DATA = pt.regression(X, Y)


def test_gain_agrees_with_scikit_learn():
    theirs = RandomForestRegressor(5, random_state=0, max_features=1).fit(X, Y)
    found = pt.gain_importance(from_sklearn(theirs))
    assert list(found) == ["strong", "weak", "noise"]
    assert [found[name] for name in X] == pytest.approx(theirs.feature_importances_)


def test_late_rounds_of_boosting_count_by_their_small_gains():
    data = pt.regression({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1]}, [0, 1, 3, 4])
    plain = {"l2": 0, "subsample": 1, "max_features": None, "max_cuts": None, "shrink": 0}
    model = pt.gradient_boost(data, rounds=2, learning_rate=1, max_depth=1, **plain)
    assert dict(pt.gain_importance(model)) == pytest.approx({"a": 0.9, "b": 0.1})


def test_members_with_other_columns_are_matched_by_name():
    a, b = (pt.grow(pt.regression({name: [0, 1]}, [0, 1])) for name in "ab")
    assert pt.gain_importance(pt.combine([a, b], weights=[1, 3])) == {"b": 0.75, "a": 0.25}


def test_importances_are_a_value():
    found = pt.gain_importance(pt.grow(DATA, max_depth=0))
    assert pd.Series(found).to_dict() == dict.fromkeys(X, 0.0)
    assert {pickle.loads(pickle.dumps(found))} == {found}
    assert "other" not in found
    with pytest.raises(TypeError):
        found["noise"] = 1


def test_shuffling_costs_a_linear_model_twice_the_variance_of_the_term():
    model = pt.bag(DATA, learner=lambda data, seed: LinearRegression().fit(X, Y), size=1)
    found = pt.permutation_importance(
        model, DATA, repeats=20, metric=lambda y, p: -mean_squared_error(y, p)
    )
    expected = {"strong": 8 * X["strong"].var(), "weak": 2 * X["weak"].var(), "noise": 0}
    assert dict(found) == pytest.approx(expected, rel=0.05, abs=1e-9)
    assert 0 < found.errors[0] < 0.2


def test_out_of_bag_sees_through_memorised_noise():
    data = pt.classification(X, X["strong"] + RNG.normal(size=400) > 0)
    forest = pt.random_forest(data, size=15)
    honest = pt.permutation_importance(forest, data, out_of_bag=True)
    assert honest["strong"] > 0.1 and abs(honest["noise"]) < 0.025
    assert pt.permutation_importance(forest, data)["noise"] > 0.06


def test_the_seed_decides_and_rows_of_no_weight_do_not():
    tree = pt.grow(DATA, max_depth=4)
    shuffle = partial(pt.permutation_importance, tree, repeats=1)
    half = shuffle(pt.take(DATA, slice(200)))
    assert half == shuffle(pt.reweight(DATA, np.arange(400) < 200))
    assert half != shuffle(pt.take(DATA, slice(200)), seed=1)
    assert half == shuffle(pt.regression(X[:200][["weak", "noise", "strong"]], Y[:200]))
    assert half.errors is None


def test_refusals():
    forest = pt.random_forest(DATA, size=2, max_depth=1)
    with pytest.raises(ValueError, match="no bags"):
        pt.permutation_importance(forest[0], DATA, out_of_bag=True)
    with pytest.raises(ValueError, match="not the data"):
        pt.permutation_importance(forest, pt.take(DATA, slice(9)), out_of_bag=True)
    with pytest.raises(ValueError, match="sampler"):
        pt.permutation_importance(forest, DATA, out_of_bag=True, sampler=pt.subsample(0.5))
    with pytest.raises(ValueError, match="permutation_importance"):
        pt.gain_importance(pt.combine([forest, LinearRegression().fit(X, Y)]))


def test_an_error_and_its_negative_give_the_same_importances():
    tree = pt.grow(DATA, max_depth=4)
    rise = pt.permutation_importance(tree, DATA, metric=mean_squared_error)
    fall = pt.permutation_importance(tree, DATA, metric=lambda y, p: -mean_squared_error(y, p))
    assert rise == fall and rise["strong"] > rise["weak"] > 0
    assert rise.quantity == "rise in mean_squared_error when shuffled"


@pytest.mark.parametrize("metric", [pt.metrics.auc, pt.metrics.log_loss, pt.metrics.brier])
def test_probabilities_find_what_accuracy_misses_with_a_rare_class(metric):
    rare = (X["strong"] > 0.7) & (np.arange(400) % 5 == 0)
    data = pt.classification(X, rare)
    tree = pt.grow(data, max_depth=1, min_samples_leaf=50)
    assert set(pt.permutation_importance(tree, data).values()) == {0}
    found = pt.permutation_importance(tree, data, metric=metric)
    assert found["strong"] > 0.01 and found["weak"] == found["noise"] == 0


def test_only_the_columns_that_a_model_reads_are_shuffled():
    wide = RNG.normal(size=(30, 1000))
    data, calls = pt.regression(wide, wide[:, 7] > 0), []

    def counting(y, predicted):
        calls.append(1)
        return pt.metrics.r2(y, predicted)

    metric = pt.metrics.Metric(counting, needs="values", higher_is_better=True)
    found = pt.permutation_importance(pt.grow(data, max_depth=1), data, metric=metric)
    assert [name for name in found if found[name]] == ["x7"]
    assert len(found) == 1000 and len(calls) == 1 + 5


def test_a_metric_that_is_not_finite_is_refused():
    data = pt.regression({"x": [0, 0, 1, 1] * 5}, [0, 0, 2, 3] * 5)
    with pytest.raises(ValueError, match="deviance is inf"):
        pt.permutation_importance(pt.grow(data), data, metric=pt.metrics.poisson_deviance)


def test_a_split_written_by_hand_has_no_gain():
    added = pt.Branch(pt.Threshold("noise", 0), pt.Leaf(0, 5, 5), pt.Leaf(1, 5, 5))
    tree = pt.replace_at(pt.grow(DATA, max_depth=1), ["left"], added)
    assert pt.gain_importance(tree) == {"strong": 1, "weak": 0, "noise": 0}


def test_the_direction_of_a_metric_is_not_guessed_from_targets_that_the_model_does_not_predict():
    with_offset = pt.Loss(
        lambda y, f: (y[:, 1:] + f - y[:, :1]) ** 2 / 2,
        lambda y, f: y[:, 1:] + f - y[:, :1],
        lambda y, f: np.ones_like(f),
        outputs=1,
    )
    data = pt.regression(X, np.column_stack([Y + X["noise"], X["noise"]]))
    model = pt.gradient_boost(data, loss=with_offset, rounds=5, max_features=None)

    def miss(y, f):
        return np.mean((y[:, 1] + f - y[:, 0]) ** 2)

    with pytest.raises(ValueError, match="outputs aren't the targets"):
        pt.permutation_importance(model, data, metric=miss)
    metric = pt.metrics.Metric(miss, needs="values", higher_is_better=False)
    assert pt.permutation_importance(model, data, metric=metric).features[0] == "strong"
