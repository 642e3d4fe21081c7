import datetime as dt
import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import inspection
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression

import puretree as pt
from puretree.sklearn import from_sklearn
from tests.exported import MODELS, NUMBERS, model_named
from tests.exported import X as TABLE

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(200, 3)), columns=["a", "b", "c"])
Y = X.a * X.b + X.c
DATA = pt.regression(X, Y)
TREE = pt.grow(DATA, max_depth=5)


def test_weighted_probabilities_agree_with_scikit_learn():
    labels, weights = np.digitize(Y, [-0.5, 0.5]), RNG.random(200)
    theirs = RandomForestClassifier(5, random_state=0).fit(X, labels)
    expected = inspection.partial_dependence(
        theirs, X, ["b"], sample_weight=weights, grid_resolution=7
    )
    data, grid = pt.classification(X, labels, weights=weights), expected["grid_values"][0]
    found = pt.partial_dependence(from_sklearn(theirs), data, "b", grid=grid)
    assert found.grid.tolist() == grid.tolist()
    np.testing.assert_allclose(found.values, expected["average"].T)
    one = pt.partial_dependence(from_sklearn(theirs), data, 1, grid=grid, label=2)
    assert (one.values.tolist(), one.quantity) == (found.values[:, 2].tolist(), "probability of 2")
    with pytest.raises(ValueError, match="probability of 2 alone"):
        one.of(0)


def test_the_default_grid_is_the_quantiles_that_the_rows_have():
    data = pt.regression({"x": [*range(100), 1e9, np.inf, None]}, range(103))
    grid = pt.partial_dependence(pt.grow(data, max_depth=1), data, "x", grid=4).grid
    assert grid.tolist() == [12, 37, 63, 88]
    light = pt.reweight(data, np.arange(103) < 3)
    assert pt.partial_dependence(pt.grow(data), light, "x").grid.tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    "learner",
    [
        lambda data: pt.grow(data, max_depth=2),
        lambda data: pt.gradient_boost(data, rounds=30, min_samples_leaf=2),
        lambda data: pt.combine(
            [LinearRegression().fit(data.X["x"][:, None], data.y), pt.grow(data)]
        ),
    ],
)
def test_a_column_of_mostly_zeros_shows_its_effect(learner):
    x = np.r_[np.zeros(5940), np.arange(1.0, 61)]
    data = pt.regression({"x": x}, 10.0 * (x > 30))
    model = learner(data)
    found, every = (pt.partial_dependence(model, data, "x", grid=most) for most in (20, 100))
    assert found.grid[0] == 0 and len(found.grid) <= 20 and len(every.grid) == 61
    assert np.ptp(found.values) == pytest.approx(np.ptp(every.values)) and np.ptp(found.values) > 1


@pytest.mark.parametrize("name", ["logistic", "softmax", "rounds of a tree for each class"])
def test_a_boosted_model_is_swept_in_blocks_of_rows(monkeypatch, name):
    monkeypatch.setattr("puretree.inspection.sweep._LEAVES_HELD", 50)
    model = model_named(name)
    for column, cells in TABLE.items():
        found = pt.partial_dependence(model, TABLE, column, grid=cells[:15])
        means = [pt.predict_proba(model, TABLE | {column: [x] * 60}).mean(0) for x in cells[:15]]
        np.testing.assert_allclose(found.values, means, rtol=1e-13)


def test_a_category_that_the_model_does_not_use_has_a_flat_curve():
    table = {"x": [0, 1, 1], "town": ["b", "a", None]}
    tree = pt.grow(pt.regression(table, [0, 3, 3]), max_depth=0)
    for rows in (table, [[0, "b"], [1, "a"]]):
        found = pt.partial_dependence(tree, rows, "town")
        assert (found.grid.tolist(), found.values.tolist()) == (["a", "b"], [2, 2])
    assert pt.partial_dependence(tree, table, "town", grid=["a"]).grid.tolist() == ["a"]


def test_a_level_of_the_data_that_the_model_never_saw_may_be_tried():
    tree = pt.grow(pt.regression({"town": ["a", "a", "b"]}, [1, 1, 4]))
    found = pt.partial_dependence(tree, {"town": ["b", "c"]}, "town", grid=["c", "b"])
    assert (found.grid.tolist(), found.values.tolist()) == (["c", "b"], [1, 4])


def test_levels_dates_and_missing_values():
    days = [dt.datetime(2024, 1, d) for d in (1, 1, 2, 2, 2)]
    table = {"town": ["b", "a", "c", "c", None], "day": days}
    data = pt.regression(table, [1, 2, 3, 3, 9])
    by_town, by_day = (pt.grow(pt.select(data, [name])) for name in table)
    found = pt.partial_dependence(by_town, table, "town")
    assert (found.grid.tolist(), found.values.tolist()) == (["a", "b", "c"], [2, 1, 3])
    assert pt.partial_dependence(by_town, table, "town", grid=1).grid.tolist() == ["c"]
    assert pt.partial_dependence(by_town, data, "town", grid=[None, "b"]).values.tolist() == [9, 1]
    found = pt.partial_dependence(by_day, data, "day")
    assert (found.grid.tolist(), found.values.tolist()) == ([days[0], days[-1]], [1.5, 5])
    with pytest.raises(ValueError, match="'z'"):
        pt.partial_dependence(by_town, data, "town", grid=["z"])


@pytest.mark.parametrize("rows", [X, X.to_numpy(), DATA])
def test_a_member_from_another_library_sees_the_changed_column(rows):
    line = LinearRegression().fit(X, 3 * X.a - X.b)
    found = pt.partial_dependence(pt.combine([TREE, line]), rows, "a", grid=[0, 1])
    own = pt.partial_dependence(TREE, rows, "a", grid=[0, 1])
    np.testing.assert_allclose(2 * found.values - own.values, np.array([0, 3]) - X.b.mean())


def test_the_result_is_a_value_and_the_rows_are_left_alone():
    rows = np.ascontiguousarray(X)
    rows.flags.writeable = False
    found = pt.partial_dependence(TREE, rows, "a")
    assert {pickle.loads(pickle.dumps(found))} == {found}
    assert not (found.values.flags.writeable or found.grid.flags.writeable)
    assert found.values.shape == found.grid.shape == (50,)


@pytest.mark.parametrize(
    ("rows", "column", "options", "message"),
    [
        (X, "d", {}, "no column 'd'"),
        (X, "a", {"grid": []}, "grid is empty"),
        (X, "a", {"grid": 0}, "grid=0"),
        (X, "a", {"grid": ["high"]}, "'high'"),
        (X, "a", {"label": "yes"}, "the model has none"),
        (X[:0], "a", {}, "no rows"),
        (X.assign(a=np.nan), "a", {}, "grid="),
    ],
)
def test_refusals(rows, column, options, message):
    with pytest.raises(ValueError, match=message):
        pt.partial_dependence(TREE, rows, column, **options)


def test_columns_that_no_split_uses_may_be_absent():
    stump = pt.grow(DATA, max_depth=1)
    [name] = stump.columns_used
    narrow = pt.select(DATA, [name])
    assert pt.partial_dependence(stump, narrow, name) == pt.partial_dependence(stump, DATA, name)
    assert pt.permutation_importance(stump, narrow) == pt.permutation_importance(stump, DATA)


def by_prediction(model, table, found, weights=None):
    """Predict a copy of the table for each point of a two-way grid, and take the means."""
    table = pd.DataFrame(table)
    points = list(itertools.product(*found.points))
    copies = pd.concat([table] * len(points), ignore_index=True)
    for column, cells in zip(found.columns, zip(*points, strict=True), strict=True):
        copies[column.name] = pd.Series([cell for cell in cells for _ in range(len(table))])
    answers = (pt.predict if model.classes is None else pt.predict_proba)(model, copies)
    shape = (*map(len, found.points), len(table), *answers.shape[1:])
    return np.average(answers.reshape(shape), axis=2, weights=weights)


def test_two_columns_agree_with_scikit_learns_brute_method():
    labels, weights = np.digitize(Y, [-0.5, 0.5]), np.linspace(0, 1, 200)
    theirs = RandomForestClassifier(3, random_state=0).fit(X, labels)
    expected = inspection.partial_dependence(
        theirs, X, ("c", "a"), sample_weight=weights, grid_resolution=5, method="brute"
    )
    data = pt.classification(X, labels, weights=weights)
    found = pt.partial_dependence(from_sklearn(theirs), data, ("c", 0), grid=expected.grid_values)
    np.testing.assert_array_equal(found.grid, expected.grid_values)
    np.testing.assert_allclose(found.values, expected.average.transpose(1, 2, 0), atol=1e-14)
    assert found.of(2).values.tolist() == found.values[:, :, 2].tolist()
    assert repr(found.of(2)) == "TwoWayDependence(probability of 2 on 'c' and 'a', shape (5, 5))"
    assert {pickle.loads(pickle.dumps(found))} == {found}
    assert not (found.of(2).values.flags.writeable or found.grid[0].flags.writeable)


@pytest.mark.parametrize("name", MODELS)
def test_two_columns_of_any_model_give_the_mean_prediction(monkeypatch, name):
    monkeypatch.setattr("puretree.inspection.sweep._LEAVES_HELD", 100)
    monkeypatch.setattr("puretree.inspection.leaf_shares._WALKERS", 50)
    model = model_named(name)
    weights = np.arange(60) % 4
    data = pt.reweight(NUMBERS, weights)
    grids = {"score0": [0.5, None, -1, 0], "_1": [-0.5, 0.3, None], "known": ["s", None, "p", "q"]}
    for pair in (("score0", "known"), ("known", "_1"), ("_1", "score0")):
        found = pt.partial_dependence(model, data, pair, grid=[grids[name] for name in pair])
        expected = by_prediction(model, TABLE, found, weights)
        np.testing.assert_allclose(found.values, expected, atol=1e-13 * np.abs(expected).max())


MIXED = pd.DataFrame(
    {
        "a": X.a,
        "b": X.b,
        "shop": [f"s{i % 80}" for i in range(200)],  # more levels than a mask of bits holds
        "when": pd.date_range("2024-01-01", periods=200),
    }
)
SALES = X.a * X.b + np.arange(200) % 80 % 3 + 2 * (MIXED.when.dt.day_of_week > 4)
FORMULAS = [pt.DatePart("when", "weekday"), pt.Ratio("a", "b")]


@pytest.mark.parametrize("kernels", ["numpy", "numba"])
@pytest.mark.parametrize("formulas", [FORMULAS[:1], FORMULAS])
def test_two_columns_with_dates_many_levels_and_formulas(monkeypatch, formulas, kernels):
    pytest.importorskip(kernels)
    monkeypatch.setenv("PURETREE_KERNELS", "numpy")
    options = {"min_samples_level": 1, "max_depth": 5}
    sales = pt.derive(pt.regression(MIXED, SALES), formulas)
    high = pt.derive(pt.classification(MIXED, SALES > 1), formulas)
    models = [pt.random_forest(sales, size=3, **options), pt.gradient_boost(high, rounds=5)]
    assert set(models[0].formulas) == set(formulas) and "shop" in models[0].columns_used
    monkeypatch.setenv("PURETREE_KERNELS", kernels)
    for model, pair in itertools.product(models, [("when", "shop"), ("a", "when"), ("a", "b")]):
        found = pt.partial_dependence(model, MIXED, pair, grid=(5, 4))
        np.testing.assert_allclose(found.values, by_prediction(model, MIXED, found), atol=1e-13)


@pytest.mark.parametrize("pair", [("a", "b"), ("when", "shop")])
def test_a_model_of_just_the_two_columns(pair):
    formulas = [formula for formula in FORMULAS if formula.sources[0] in pair]
    data = pt.derive(pt.regression(MIXED[list(pair)], SALES), formulas)
    model = pt.combine([pt.grow(data, min_samples_level=1), pt.gradient_boost(data, rounds=3)])
    found = pt.partial_dependence(model, MIXED, pair[::-1], grid=6)
    np.testing.assert_allclose(found.values, by_prediction(model, MIXED[:1], found))


@pytest.mark.parametrize("rows", [X, X.to_numpy(), DATA])
def test_a_member_from_another_library_sees_both_columns(rows):
    model = pt.combine([TREE, LinearRegression().fit(X, 3 * X.a - X.b + X.c)])
    found = pt.partial_dependence(model, rows, ["b", "a"], grid=(2, [0, 1, 2]))
    np.testing.assert_allclose(found.values, by_prediction(model, X, found))


def test_each_of_two_columns_has_the_grid_that_it_has_alone():
    found = pt.partial_dependence(TREE, X, ("b", "a"))
    assert found.points == tuple(pt.partial_dependence(TREE, X, name).points for name in "ba")


@pytest.mark.parametrize(
    ("columns", "grid", "message"),
    [
        (("a", 0), 5, "not a pair of different columns"),
        (["a"], 5, "not a pair"),
        (("a", "b", "c"), 5, "not a pair"),
        ({"a", "b"}, 5, "Pass a tuple"),
        (("a", "d"), 5, "no column 'd'"),
        (("a", "b"), [0, 1, 2], "a grid for each of two columns"),
        (("a", "b"), (5, []), "grid is empty"),
    ],
)
def test_refusals_of_pairs(columns, grid, message):
    with pytest.raises(ValueError, match=message):
        pt.partial_dependence(TREE, X, columns, grid=grid)
