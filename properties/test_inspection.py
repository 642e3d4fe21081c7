"""Explanations agree with their definitions, worked out slowly from the records."""

import re
from itertools import combinations, pairwise
from math import comb

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import puretree as pt
from properties.layers import in_each_layer
from puretree import strategies

CELLS = {
    "a": st.sampled_from([0.0, 1.0, 2.0, 3.0, None]),
    "b": st.sampled_from([0.0, 1.0, 2.0, None]),
    "c": st.sampled_from([0.0, 1.0, None]),
    "d": st.sampled_from(["p", "q", "r", "unseen", None]),
    "e": st.sampled_from([0.0, 1.0]),
}
SHAPE = pt.grow(pt.regression(dict.fromkeys(CELLS, (0, 1, 2)) | {"d": list("pqr")}, [0, 1, 2]))
SPLITS = st.one_of(
    st.builds(pt.Threshold, st.sampled_from("abce"), st.integers(1, 2), st.booleans()),
    st.builds(pt.Subset, st.just("d"), st.sets(st.sampled_from("pqr")), st.booleans()),
    st.builds(pt.IsMissing, st.sampled_from("ad")),
)
LEAVES = st.builds(pt.Leaf, st.integers(-9, 9), st.just(1), st.sampled_from([1, 2, 7, 0.01, 0]))


def branches(depth):
    if not depth:
        return LEAVES
    below = branches(depth - 1)
    return st.builds(pt.Branch, SPLITS, below, below | LEAVES)


# Written by hand, so with repeated, redundant and contradictory splits that growth never makes.
TREES = st.integers(0, 5).flatmap(branches).map(lambda root: pt.with_root(SHAPE, root))
ROWS = st.fixed_dictionaries(CELLS)


def is_missing(x):
    return x is None or x != x


def goes_left(split, row):
    x = row[split.feature]
    if isinstance(split, pt.IsMissing) or is_missing(x):
        return is_missing(x) and getattr(split, "missing_left", True)
    return x < split.threshold if isinstance(split, pt.Threshold) else x in split.categories


def expectation(tree, row, known):
    def branch(node, left, right):
        if node.split.feature in known:
            return left if goes_left(node.split, row) else right
        a, b = node.left.weight, node.right.weight
        return (a * left + b * right) / (a + b) if a + b else (left + right) / 2

    return pt.fold(tree, lambda leaf: np.array(leaf.value), branch)


def by_brute_force(tree, row):
    names = [feature.name for feature in tree.features]
    n = len(names)
    subsets = [frozenset(s) for size in range(n + 1) for s in combinations(names, size)]
    worth = {s: expectation(tree, row, s) for s in subsets}
    values = [
        sum((worth[s | {i}] - worth[s]) / (n * comb(n - 1, len(s))) for s in subsets if i not in s)
        for i in names
    ]
    return np.array(values), worth[frozenset()]


@given(TREES, ROWS)
def test_shap_values_are_the_shapley_values_of_any_tree(tree, row):
    found = pt.shap_values(tree, [row])
    values, baseline = by_brute_force(tree, row)
    np.testing.assert_allclose(found.values[0], values, atol=1e-11)
    assert found.baseline == pytest.approx(baseline, abs=1e-11)


@given(strategies.datasets(max_columns=4, min_rows=8, extreme=False))
def test_a_forest_has_the_mean_shapley_values_of_its_trees(data):
    forest = pt.random_forest(data, size=2)
    row = {name: column[-1] for name, column in data.X.items()}
    expected = np.mean([by_brute_force(tree, row)[0] for tree in forest], axis=0)
    np.testing.assert_allclose(pt.shap_values(forest, data).values[-1], expected, atol=1e-11)


@given(st.lists(TREES, min_size=1, max_size=3), st.lists(ROWS, min_size=1, max_size=3))
def test_shap_values_have_the_same_bits_in_both_layers_and_in_any_batch(trees, rows):
    model = pt.combine(trees, weights=range(1, len(trees) + 1))
    in_numpy, in_engine = in_each_layer(lambda: pt.shap_values(model, rows))
    assert in_numpy == in_engine
    assert np.array_equal(pt.shap_values(model, rows[-1]).values[0], in_engine.values[-1])


def holds(condition, row):
    x = row[condition.feature]
    if is_missing(x):
        return condition.missing
    above = condition.low is None or condition.low <= x
    below = condition.high is None or x < condition.high
    listed = condition.among is None or x in condition.among
    return above and below and listed and x not in condition.outside


@given(TREES, st.lists(ROWS, min_size=5, max_size=10))
def test_a_row_meets_just_the_rule_of_its_leaf(tree, rows):
    rules = pt.rules(tree)
    for row, leaf in zip(rows, pt.apply(tree, rows), strict=True):
        met = [rule for rule in rules if all(holds(c, row) for c in rule.conditions)]
        assert [rule.leaf for rule in met] == [leaf]
        assert pt.explain(tree, row) == met[0]
        assert len({c.feature for c in met[0].conditions}) == len(met[0].conditions)


@given(st.data(), strategies.datasets(extreme=False))
def test_partial_dependence_is_the_mean_answer_with_the_column_overwritten(draws, data):
    model = draws.draw(strategies.trees(data) | strategies.ensembles(data))
    name = draws.draw(st.sampled_from([feature.name for feature in data.features]))
    found = pt.partial_dependence(model, data, name, grid=[None, *data.X[name][:2]])
    answer = pt.predict if data.classes is None else pt.predict_proba
    for point, value in zip(found.grid, found.values, strict=True):
        answers = answer(model, {**data.X, name: [point] * len(data)})
        expected = np.average(answers, axis=0, weights=data.weights)
        np.testing.assert_allclose(value, expected, atol=1e-12)


@given(st.data(), strategies.datasets(extreme=False).filter(lambda data: len(data.features) > 1))
def test_two_way_dependence_is_the_mean_answer_with_both_columns_overwritten(draws, data):
    model = draws.draw(strategies.trees(data) | strategies.ensembles(data))
    first, second, *_ = draws.draw(st.permutations(list(data.X)))
    grids = [[None, *data.X[name][:2]] for name in (first, second)]
    found = pt.partial_dependence(model, data, (first, second), grid=grids)
    answer = pt.predict if data.classes is None else pt.predict_proba
    for i, j in np.ndindex(found.values.shape[:2]):
        changed = {first: [grids[0][i]] * len(data), second: [grids[1][j]] * len(data)}
        expected = np.average(answer(model, {**data.X, **changed}), axis=0, weights=data.weights)
        np.testing.assert_allclose(found.values[i, j], expected, atol=1e-12)


@given(st.lists(st.integers(0, 20), min_size=12, max_size=30))
def test_no_two_cards_of_a_drawing_overlap(joins):
    forest = [pt.Leaf(0)] * (len(joins) + 1)
    for join in joins:  # neighbours joined in any order make a tree of any shape
        i = join % (len(forest) - 1)
        forest[i : i + 2] = [pt.Branch(pt.IsMissing("a"), *forest[i : i + 2])]
    tree = pt.from_root(forest[0])
    places = re.findall(r"translate\((\S+) (\S+)\)", pt.to_svg(tree, max_depth=None))
    corners = sorted((float(x), float(y)) for x, y in places)
    assert len(corners) == tree.n_nodes and min(y for _, y in corners) == 48
    assert all(a[0] < b[0] or b[1] - a[1] > 76 for a, b in pairwise(corners))
