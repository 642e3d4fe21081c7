"""A tree is a partition, and prediction is one walk down it."""

import numpy as np
from hypothesis import given

import puretree as pt
from properties import oracles
from properties.problems import any_problem, half, problems


@half
@given(any_problem)
def test_a_row_takes_its_value_from_a_walk_of_at_most_depth_plus_one_nodes(problem):
    data, criterion, _ = problem
    train = pt.take(data, (np.arange(len(data)) % 2 == 0) | (data.weights == data.weights.max()))
    tree, X, visits, values = pt.grow(train, criterion=criterion), data.X, [], []
    for row in range(len(data)):
        walk = [node := tree.root]
        while isinstance(node, pt.Branch):
            left = oracles.goes_left(node.split, X[node.split.feature][row])
            walk.append(node := node.left if left else node.right)
        visits.append(len(walk))
        values.append(node.value)
    assert max(visits) == tree.depth + 1
    assert np.array_equal(pt.decision_function(tree, data), values)


@half
@given(any_problem)
def test_the_leaves_partition_the_rows(problem):
    data, criterion, _ = problem
    tree = pt.grow(data, criterion=criterion)
    reached, live = pt.apply(tree, data), np.flatnonzero(data.weights)
    parts = {
        at: rows.tolist()
        for at, (node, _, rows) in enumerate(oracles.regions(tree.root, data))
        if isinstance(node, pt.Leaf)
    }
    assert parts == {at: live[reached[live] == at].tolist() for at in reached[live]}
    assert [leaf.rows for leaf in oracles.leaves(tree.root)] == [*map(len, parts.values())]


@half
@given(problems())
def test_an_increasing_transform_of_a_column_leaves_the_partition_unchanged(problem):
    data, criterion, _ = problem
    X = {name: np.exp(x) - 7 if x.dtype == float else x for name, x in data.X.items()}
    make = pt.regression if data.classes is None else pt.classification
    bent = make(X, data.y, weights=data.weights)
    before, after = (pt.apply(pt.grow(d, criterion=criterion), d) for d in (data, bent))
    assert np.array_equal(before[data.weights > 0], after[data.weights > 0])
