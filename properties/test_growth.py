"""``grow`` is the textbook recursion, and what should not matter to it doesn't."""

import copy

import attrs
import numpy as np
import pytest
from hypothesis import example, given, settings

import puretree as pt
from properties import oracles
from properties.problems import BUILT_IN, any_problem, awkward, half, limits, pick, problems, rngs
from puretree import reference

twice = settings(max_examples=settings().max_examples * 2)


def assert_same_as_reference(data, criterion, rng, **fixed):
    data = pick(rng, data, data, pt.binned(data, max_bins=pick(rng, 2, 6, 255)))
    options = limits(rng) | fixed | {"criterion": criterion}
    assert pt.grow(data, **options) == reference.grow(data, **options), options


@twice
@given(problems(levels=(2, 3, 5, 7)))
def test_grow_equals_the_reference(problem):
    assert_same_as_reference(*problem)


@given(awkward, rngs)
def test_grow_equals_the_reference_on_awkward_tables(data, rng):
    assert_same_as_reference(data, None, rng)


@half
@given(problems(rows=(100, 400), levels=(11, 12, 13, 40)))
def test_grow_equals_the_reference_on_many_rows_and_levels(problem):
    assert_same_as_reference(*problem, max_depth=2)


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


@given(problems(BUILT_IN, rows=(8, 30), levels=(2, 3, 5, 8)))
def test_each_split_is_the_best_that_brute_force_finds(problem):
    data, criterion, rng = problem
    least = pick(rng, 1, 1, 2, 4)
    tree = pt.grow(data, criterion=criterion, min_samples_leaf=least)
    for node, _, rows in oracles.regions(tree.root, data):
        assert_takes_the_best_split(data, criterion.name, node, rows, least)


@pytest.mark.parametrize(
    ("criterion", "classes", "levels"),
    [(pt.gini, 4, 12), (pt.entropy, 2, 14), (pt.squared_error, 0, 14), (pt.poisson, 0, 13)],
)
@settings(max_examples=settings().max_examples // 15)
@given(rng=rngs)
def test_subsets_are_exact_to_12_levels_and_beyond_under_an_order(criterion, classes, levels, rng):
    X = {"level": [None, *(f"c{i}" for i in range(1, levels))] * 3}
    make = pt.classification if classes else pt.regression
    data = make(X, rng.integers(classes or 9, size=3 * levels), weights=rng.random(3 * levels))
    root = pt.grow(data, criterion=criterion, max_depth=1, min_samples_level=1).root
    assert_takes_the_best_split(data, criterion.name, root, np.arange(len(data)), 1)


@half
@given(problems(BUILT_IN, rows=(30,), levels=(1,)))  # an order would leave tied subsets untried
def test_the_most_even_of_tied_splits_wins(problem):
    data, criterion, _ = problem
    for node, _, rows in oracles.regions(pt.grow(data, criterion=criterion).root, data):
        if found := assert_takes_the_best_split(data, criterion.name, node, rows, 1):
            tied, taken = (np.abs((2 * sides - 1) @ data.weights[rows]) for sides in found)
            assert taken <= tied.min() + 1e-9


@given(problems(BUILT_IN))
def test_a_node_describes_its_own_rows(problem):
    data, criterion, _ = problem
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
            assert node.split.threshold == (cells[below].max() + cells[above].min()) / 2
        if not any(map(oracles.is_missing, cells)) and abs(excess) > 1e-9:
            assert node.split.missing_left == (excess > 0)


def encoded_afresh(data, rows):
    categorical = [feature.name for feature in data.features if feature.kind == "category"]
    X = {name: column[rows].tolist() for name, column in data.X.items()}
    make = pt.regression if data.classes is None else pt.classification
    return make(X, data.y[rows], weights=data.weights[rows], categorical=categorical)


@given(any_problem)
def test_row_order_changes_nothing(problem):
    data, criterion, rng = problem
    options, orders = limits(rng), (np.arange(len(data)), rng.permutation(len(data)))
    trees = [pt.grow(encoded_afresh(data, rows), criterion=criterion, **options) for rows in orders]
    assert trees[0] == trees[1]


@given(any_problem)
def test_whole_weights_equal_repeated_rows(problem):
    data, criterion, rng = problem
    times = np.r_[1, rng.integers(5, size=len(data) - 1)]
    repeated = pt.reweight(pt.take(data, np.arange(len(data)).repeat(times)), [1] * times.sum())
    options = {name: x for name, x in limits(rng).items() if not name.startswith("min_samples")}

    def all_but_rows(data):
        tree = pt.grow(data, criterion=criterion, **options)
        return [
            (n.value, n.weight, isinstance(n, pt.Branch) and (n.split, n.gain))
            for _, n in pt.nodes(tree)
        ]

    assert all_but_rows(pt.reweight(data, times)) == all_but_rows(repeated)


@given(any_problem)
def test_zero_weights_equal_dropped_rows(problem):
    data, criterion, rng = problem
    kept = (rng.random(len(data)) < 0.7) & (data.weights > 0)
    kept[data.weights.argmax()] = True
    options = limits(rng) | {"criterion": criterion}
    zeroed = pt.reweight(data, data.weights * kept)
    assert pt.grow(zeroed, **options) == pt.grow(pt.take(data, kept), **options)


@half
@given(any_problem)
def test_the_seed_matters_only_with_max_features(problem):
    data, criterion, _ = problem
    assert pt.grow(data, criterion=criterion, seed=1) == pt.grow(data, criterion=criterion, seed=2)


INEXACT = pt.regression([[0]] * 3, [[0.7, 1], [0.6, 1], [0.5, 1]], weights=[0.3, 0.3, 0.1])


@given(any_problem)
@example((INEXACT, pt.newton(), np.random.default_rng(0)))
def test_refit_on_the_training_data_gives_the_same_tree(problem):
    data, criterion, rng = problem
    tree = pt.grow(data, criterion=criterion, **limits(rng))
    assert pt.refit(tree, data, criterion=criterion) == tree


@half
@given(problems(BUILT_IN, rows=(20,)))
def test_arguments_are_left_unchanged(problem):
    source, criterion, _ = problem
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
