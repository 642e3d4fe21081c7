"""``grow`` takes the best splits, and what should not matter to it doesn't."""

import copy

import attrs
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import puretree as pt
from properties import oracles
from properties.problems import (
    BUILT_IN,
    any_problem,
    limits,
    problems,
    rounded_once,
    shuffles,
    some_rows,
    times,
)
from puretree import strategies


def assert_takes_the_best_split(data, name, node, rows, least):
    y, weights, X = oracles.targets(data)[rows], data.weights[rows], data.X
    sides = np.concatenate(
        [oracles.every_split(X[f.name][rows], f.kind == "category", least) for f in data.features]
    )
    sides = sides[oracles.gains(name, y, weights, sides) > -np.inf]
    assert isinstance(node, pt.Branch) == bool(len(sides) and (y != y[0]).any())
    if isinstance(node, pt.Branch):
        left = np.array([oracles.goes_left(node.split, x) for x in X[node.split.feature][rows]])
        gains = oracles.gains(name, y, weights, sides)
        taken = oracles.gains(name, y, weights, left)
        assert [node.gain, taken] == pytest.approx([gains.max()] * 2, abs=1e-10)
        return sides[gains > gains.max() - 1e-14], left


@times(2)
@given(problems(BUILT_IN, max_rows=30, max_levels=8), st.sampled_from([1, 1, 2, 4]))
def test_each_split_is_the_best_that_brute_force_finds(problem, least):
    data, criterion = problem
    tree = pt.grow(data, criterion=criterion, min_samples_leaf=least)
    for node, _, rows in oracles.regions(tree.root, data):
        assert_takes_the_best_split(data, criterion.name, node, rows, least)


@pytest.mark.parametrize(
    ("criterion", "classes", "levels"),
    [(pt.gini, 4, 12), (pt.entropy, 2, 14), (pt.squared_error, 0, 14), (pt.poisson, 0, 12)],
)
@times(0.1)
@given(draws=st.data())
def test_subsets_are_exact_to_12_levels_and_beyond_under_an_order(
    criterion, classes, levels, draws
):
    X = {"level": [None, *(f"c{i}" for i in range(1, levels))] * 3}
    make = pt.classification if classes else pt.regression
    y = draws.draw(strategies.arrays(range(classes or 9), 3 * levels)).astype(int)
    data = make(X, y, weights=draws.draw(strategies.arrays(np.arange(1, 99) / 98, 3 * levels)))
    root = pt.grow(data, criterion=criterion, max_depth=1, min_samples_level=1).root
    assert_takes_the_best_split(data, criterion.name, root, np.arange(len(data)), 1)


@given(problems(BUILT_IN, max_rows=30, max_levels=1))  # an order would leave tied subsets untried
def test_the_most_even_of_tied_splits_wins(problem):
    data, criterion = problem
    for node, _, rows in oracles.regions(pt.grow(data, criterion=criterion).root, data):
        if found := assert_takes_the_best_split(data, criterion.name, node, rows, 1):
            tied, taken = (np.abs((2 * sides - 1) @ data.weights[rows]) for sides in found)
            assert taken <= tied.min() + 1e-9


@given(problems(BUILT_IN))
def test_a_node_describes_its_own_rows(problem):
    data, criterion = problem
    y, X = oracles.targets(data), data.X
    for node, _, rows in oracles.regions(pt.grow(data, criterion=criterion).root, data):
        mean = np.average(y[rows], axis=0, weights=data.weights[rows])
        expected = [len(rows), data.weights[rows].sum(), *mean]
        assert np.allclose([node.rows, node.weight, *np.ravel(node.value)], expected, 0, 1e-11)
        if isinstance(node, pt.Leaf) or isinstance(node.split, pt.IsMissing):
            continue
        cells, excess = X[node.split.feature][rows], node.left.weight - node.right.weight
        if isinstance(node.split, pt.Subset):
            assert excess < 1e-9
        else:
            below, above = cells < node.split.threshold, cells >= node.split.threshold
            middle = (cells[below].max() + cells[above].min()) / 2
            assert node.split.threshold == round(middle, 2)  # the cells are tenths
        if not any(map(oracles.is_missing, cells)) and abs(excess) > 1e-9:
            assert node.split.missing_left == (excess > 0)


def encoded_afresh(data, rows):
    categorical = [feature.name for feature in data.features if feature.kind == "category"]
    X = {name: column[rows].tolist() for name, column in data.X.items()}
    make = pt.regression if data.classes is None else pt.classification
    ordered = {feature.name: feature.levels for feature in data.features if feature.ordered}
    weights = data.weights[rows]
    return make(X, data.y[rows], weights=weights, categorical=categorical, ordered=ordered)


@times(2)
@given(any_problem, limits, st.data())
def test_row_order_changes_nothing(problem, options, draws):
    data, criterion = problem
    orders = np.arange(len(data)), draws.draw(shuffles(data))
    trees = [pt.grow(encoded_afresh(data, rows), criterion=criterion, **options) for rows in orders]
    assert trees[0] == trees[1]


@times(2)
@given(any_problem, limits, st.data())
def test_whole_weights_equal_repeated_rows(problem, options, draws):
    data, criterion = problem
    times = np.r_[1, draws.draw(some_rows(data, [1, 2, 0, 3, 4]))[1:]].astype(int)
    data = pt.reweight(data, times)
    repeated = pt.reweight(pt.take(data, np.arange(len(data)).repeat(times)), [1] * times.sum())
    options = {name: x for name, x in options.items() if not name.startswith("min_samples")}

    def all_but_rows(data):
        tree = pt.grow(data, criterion=criterion, **options)
        return [
            (n.value, n.weight, isinstance(n, pt.Branch) and (n.split, n.gain))
            for _, n in pt.nodes(tree)
        ]

    assert all_but_rows(data) == all_but_rows(repeated)


@given(any_problem, limits, st.data())
def test_zero_weights_equal_dropped_rows(problem, options, draws):
    data, criterion = problem
    kept = (draws.draw(some_rows(data, [1, 1, 0])) > 0) & (data.weights > 0)
    kept[data.weights.argmax()] = True
    options = options | {"criterion": criterion}
    zeroed = pt.reweight(data, data.weights * kept)
    assert pt.grow(zeroed, **options) == pt.grow(pt.take(data, kept), **options)


@given(any_problem)
def test_the_seed_matters_only_with_max_features(problem):
    data, criterion = problem
    assert pt.grow(data, criterion=criterion, seed=1) == pt.grow(data, criterion=criterion, seed=2)


INEXACT = pt.regression([[0]] * 3, [[0.7, 1], [0.6, 1], [0.5, 1]], weights=[0.3, 0.3, 0.1])


@given(any_problem, limits)
@example((INEXACT, pt.newton()), {})
@example((INEXACT, rounded_once(pt.newton())), {})
def test_refit_on_the_training_data_gives_the_same_tree(problem, options):
    data, criterion = problem
    tree = pt.grow(data, criterion=criterion, **options)
    assert pt.refit(tree, data, criterion=criterion) == tree


@given(problems(BUILT_IN, max_rows=20))
def test_arguments_are_left_unchanged(problem):
    source, criterion = problem
    X = {name: column.copy() for name, column in source.X.items()}
    y, weights = source.y.copy(), source.weights.copy()
    before = repr([[cells.tolist() for cells in X.values()], y.tolist(), weights.tolist()])
    data = (pt.regression if source.classes is None else pt.classification)(X, y, weights=weights)
    data_before, criterion_before = copy.deepcopy(data), attrs.evolve(criterion)
    tree = pt.grow(data, criterion=criterion)
    tree_before = copy.deepcopy(tree)
    pt.prune(tree, data), pt.prune_at(tree, 0.1), pt.refit(tree, data), pt.predict(tree, X)
    assert (data, tree, criterion) == (data_before, tree_before, criterion_before)
    assert repr([[cells.tolist() for cells in X.values()], y.tolist(), weights.tolist()]) == before
    assert y.flags.writeable and weights.flags.writeable
