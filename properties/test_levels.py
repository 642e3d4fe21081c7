"""The leave-one-out rule for columns of many levels."""

import attrs
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import puretree as pt
from properties.problems import some_rows, tables, times
from puretree import reference, strategies


@st.composite
def shops(draw):
    """13 to 20 levels with an effect, a rival column of numbers, and targets that never tie."""
    levels, each = draw(st.integers(13, 20)), draw(st.integers(2, 5))
    shop, rows = np.arange(levels).repeat(each), levels * each
    effect = draw(strategies.arrays(np.linspace(0, 2, 50), levels))[shop]
    x = draw(strategies.arrays(np.linspace(0, 1, 20), rows))
    y = draw(st.sampled_from([0, 0.3, 1])) * effect + x + np.sin(np.arange(rows) ** 2)
    return {"shop": [f"s{i:02}" for i in shop], "x": x}, y


def gain_of_rows_sent_as_if_new(data, split):
    """The rule as the manual words it, a row at a time. ``None`` if the column may not split."""
    y = data.targets if data.classes is None else np.eye(len(data.classes))[data.targets]
    w, shop, left = data.weights, np.array(data.X["shop"]), pt.goes_left(split, data)
    assume(abs(w[left].sum() - w[~left].sum()) > 1e-6)
    light, heavy = (np.average(y[side], axis=0, weights=w[side]) for side in (left, ~left))
    goes_light = np.zeros(len(y), bool)
    for i in range(len(y)):
        others = (shop == shop[i]) & (data.origin != data.origin[i])
        if others.any():
            mean = np.average(y[others], axis=0, weights=w[others])
            goes_light[i] = np.linalg.norm(mean - light) < np.linalg.norm(mean - heavy) - 1e-7
    predicted = np.where(goes_light[:, None], light, heavy)
    errors = [w @ ((y - p) ** 2).sum(axis=1) for p in (predicted, np.average(y, 0, w))]
    if errors[0] >= errors[1] - 1e-9:
        return None
    make = pt.classification if data.classes else pt.regression
    return pt.gain(make({"sent": 1.0 * goes_light}, data.y, weights=w), pt.Threshold("sent", 0.5))


@given(shops(), st.sampled_from([None, 2, 4]), st.booleans(), st.booleans(), st.data())
def test_many_levels_win_when_rows_sent_as_if_new_gain_most(table, classes, weighs, copies, draws):
    X, y = table
    weights = 1 + weighs * np.cos(np.arange(len(y)) ** 2) / 2
    data = pt.regression(X, y, weights=weights)
    if classes:
        data = pt.classification(X, y.argsort().argsort() * classes // len(y), weights=weights)
    if copies:
        data = pt.take(
            data, np.arange(len(y)).repeat(draws.draw(some_rows(data, [1, 2, 2, 4])).astype(int))
        )
    free = pt.best_split(data, features=["shop"], min_samples_level=1)
    rival = pt.best_split(data, features=["x"])
    judged = gain_of_rows_sent_as_if_new(data, free)
    assert pt.best_split(data, features=["shop"]) == (None if judged is None else free)
    worth = -1 if judged is None else min(judged, pt.gain(data, free))
    rivals_gain = 0 if rival is None else pt.gain(data, rival)
    assume(abs(worth - rivals_gain) > 1e-9 and (rival or judged))
    root = pt.grow(data, max_depth=1).root
    assert root.split == (free if worth > rivals_gain else rival)
    assert root.gain == pt.gain(data, root.split)


@given(shops(), st.data())
def test_copies_of_a_row_are_left_out_together_as_a_whole_weight_is(table, draws):
    data = pt.regression(*table)
    counts = draws.draw(some_rows(data, [0, 1, 1, 2, 3])).astype(int)
    assume(counts.any())
    copied, weighed = pt.take(data, np.arange(len(data)).repeat(counts)), pt.reweight(data, counts)
    first, second = (pt.grow(each, max_depth=3) for each in (copied, weighed))
    np.testing.assert_array_equal(pt.predict(first, data), pt.predict(second, data))


@times(0.3)
@given(shops())
def test_the_rule_depends_on_no_guess_about_the_learner(table):
    X, y = table
    data = pt.regression(X, y)
    assert pt.grow(data, max_features=1.0) == pt.grow(data)
    steps, newton = pt.regression(X, np.c_[y, 1 + np.cos(y) / 2]), pt.newton(1.0)
    parts = {name: getattr(newton, name) for name in attrs.fields_dict(pt.Criterion)}
    grown = [pt.grow(steps, criterion=c, max_features=1) for c in (newton, pt.Criterion(**parts))]
    assert grown[0] == grown[1]


@given(shops(), st.sampled_from([None, 1.0]))
def test_both_layers_let_many_levels_win_at_the_same_strength_of_effect(table, max_features):
    X, y = table
    effect = np.cos(np.unique(X["shop"], return_inverse=True)[1] ** 2)
    for strength in np.geomspace(0.2, 5, 12):
        data = pt.regression(X, y + 2 * X["x"] + strength * effect)
        options = {"max_depth": 1, "max_features": max_features}
        assert pt.grow(data, **options) == reference.grow(data, **options)


@given(shops(), st.integers(2, 6))
def test_a_region_with_enough_rows_a_level_gets_the_free_search(table, enough):
    data = pt.regression(*table)
    has_enough = len(data) >= enough * len(data.features[0].levels)
    expected = pt.grow(data, max_depth=1, min_samples_level=1 if has_enough else None)
    assert pt.grow(data, max_depth=1, min_samples_level=enough) == expected


@given(shops(), st.permutations(range(20)))
def test_renaming_levels_changes_no_prediction(table, new_names):
    X, y = table
    renamed = X | {"shop": [f"n{new_names[int(shop[1:])]:02}" for shop in X["shop"]]}
    weights = 1 + np.cos(np.arange(len(y)) ** 2) / 3  # so that no two splits are equally even
    trees = [pt.grow(pt.regression(each, y, weights=weights)) for each in (X, renamed)]
    shuffled = {"x": X["x"][::-1]}
    before, after = pt.predict(trees[0], X | shuffled), pt.predict(trees[1], renamed | shuffled)
    assert after == pytest.approx(before)


@given(st.sampled_from([2, 3, "number"]).flatmap(lambda task: tables(task, min_rows=13)))
def test_an_identifier_changes_no_tree_even_with_copies_of_its_rows(data):
    make = pt.classification if data.classes else pt.regression
    X = {**data.X, "id": [f"id{i}" for i in range(len(data))]}
    categorical = [f.name for f in data.features if f.levels] + ["id"]
    named = make(X, data.y, weights=data.weights, categorical=categorical)
    for rows in named, pt.take(named, np.arange(len(data)).repeat(3)):
        without = pt.select(rows, list(data.X))
        assert pt.grow(rows).root == pt.grow(without).root
