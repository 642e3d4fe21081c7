"""The discount for columns of many levels."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import stats

import puretree as pt
from properties.problems import tables
from puretree import reference, strategies
from puretree.splitting.candidates import groups_of
from puretree.splitting.many_levels import credibility
from puretree.splitting.region import region_of


@st.composite
def shops(draw):
    """13 to 20 levels with an effect, a rival column of numbers, and targets that never tie."""
    levels, each = draw(st.integers(13, 20)), draw(st.integers(2, 5))
    shop, rows = np.arange(levels).repeat(each), levels * each
    effect = draw(strategies.arrays(np.linspace(0, 2, 50), levels))[shop]
    x = draw(strategies.arrays(np.linspace(0, 1, 20), rows))
    y = draw(st.sampled_from([0, 0.3, 1])) * effect + x + np.sin(np.arange(rows) ** 2)
    return {"shop": [f"s{i:02}" for i in shop], "x": x}, y


@given(shops())
def test_many_levels_win_when_their_gain_does_after_the_discount_by_scipys_f(table):
    X, y = table
    data = pt.regression(X, y)
    free = pt.best_split(data, features=["shop"], min_samples_level=1)
    rival = pt.best_split(data, features=["x"])
    levels = len(set(X["shop"]))
    f = stats.f_oneway(*y.reshape(levels, -1)).statistic
    discounted = pt.gain(data, free) * max(0, 1 - 1 / f) ** 2 * (1 - levels / len(y)) ** 3
    rivals_gain = 0 if rival is None else pt.gain(data, rival)
    assume(abs(discounted - rivals_gain) > 1e-9)
    root = pt.grow(data, max_depth=1).root
    assert root.split == (free if discounted > rivals_gain else rival)
    assert root.gain == pt.gain(data, root.split)


@given(shops())
def test_the_definitions_discount_is_the_formula_in_scipys_f(table):
    X, y = table
    region, levels = region_of(pt.regression(X, y), None), len(set(X["shop"]))
    real = max(0, 1 - 1 / stats.f_oneway(*y.reshape(levels, -1)).statistic)
    alone, in_forest = (credibility(region, groups_of(region, 0), each) for each in (False, True))
    assert alone == pytest.approx(real**2 * (1 - levels / len(y)) ** 3, abs=1e-8)
    assert in_forest == pytest.approx(real, abs=1e-8)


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
