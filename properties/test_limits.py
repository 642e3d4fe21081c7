"""Every limit holds, and takes no more from the tree than it must."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import puretree as pt
from properties import oracles
from properties.problems import BUILT_IN, any_problem, limits, problems


def decrease(node, root):
    return node.gain * (node.weight / root.weight)


@given(any_problem, limits, limits)
def test_every_limit_holds_in_any_combination(problem, some, more):
    data, criterion = problem
    options = some | more
    tree = pt.grow(data, criterion=criterion, **options)

    def rows_for(name):
        value = options.get(name, 1)
        return value * np.count_nonzero(data.weights) if isinstance(value, float) else value

    found = oracles.regions(tree.root, data)
    assert len(found) <= options.get("max_nodes", math.inf)
    assert len(oracles.leaves(tree.root)) <= options.get("max_leaf_nodes", math.inf)
    for node, depth, rows in found:
        assert depth <= options.get("max_depth", math.inf)
        assert depth == 0 or len(rows) >= rows_for("min_samples_leaf")
        if isinstance(node, pt.Branch):
            assert len(rows) >= rows_for("min_samples_split")
            assert decrease(node, tree.root) >= options.get("min_impurity_decrease", 0) * (1 - 1e-9)


@given(problems(max_rows=30), st.data())
def test_a_stopping_rule_cuts_the_full_tree_exactly_where_it_says(problem, draws):
    data, criterion = problem
    full = pt.grow(data, criterion=criterion).root
    some = draws.draw(st.sampled_from([node for _, node in pt.nodes(full)]))
    depth, rows = draws.draw(st.integers(0, 4)), max(some.rows + draws.draw(st.integers(0, 1)), 2)
    least = decrease(some, full) if isinstance(some, pt.Branch) else 0.01
    for limit, keeps in [
        ({"max_depth": depth}, lambda _, at: at < depth),
        ({"min_samples_split": rows}, lambda node, _: node.rows >= rows),
        ({"min_impurity_decrease": least}, lambda n, _: decrease(n, full) >= least * (1 - 1e-11)),
    ]:
        assert pt.grow(data, criterion=criterion, **limit).root == oracles.keeping(full, keeps)


@given(problems(), st.integers(1, 14), st.booleans())
def test_a_limit_on_leaves_takes_the_largest_decrease_first(problem, size, is_odd):
    data, criterion = problem
    full = pt.grow(data, criterion=criterion).root
    frontier, taken = [full], []
    while len(frontier) < size and (ripe := [n for n in frontier if isinstance(n, pt.Branch)]):
        largest = max(decrease(node, full) for node in ripe)
        best = next(node for node in ripe if decrease(node, full) >= largest * (1 - 1e-9))
        taken.append(best)
        at = [node is best for node in frontier].index(True)
        frontier[at : at + 1] = best.left, best.right
    expected = oracles.keeping(full, lambda node, _: any(node is branch for branch in taken))
    assert pt.grow(data, criterion=criterion, max_leaf_nodes=size).root == expected
    nodes = 2 * size - is_odd
    assert pt.grow(data, criterion=criterion, max_nodes=nodes).root == expected


@given(problems(BUILT_IN, max_rows=30, max_levels=6), st.integers(0, 99))
def test_with_one_column_a_split_a_tree_still_grows_in_full_and_cuts_each_at_its_best(
    problem, seed
):
    data, criterion = problem
    tree = pt.grow(data, criterion=criterion, max_features=1, seed=seed)
    y, X = oracles.targets(data), data.X
    for node, _, rows in oracles.regions(tree.root, data):
        sides = {
            f.name: oracles.every_split(X[f.name][rows], f.kind == "category")
            for f in data.features
        }
        best = {
            name: oracles.gains(criterion.name, y[rows], data.weights[rows], own).max(initial=-1)
            for name, own in sides.items()
        }
        if isinstance(node, pt.Leaf):
            assert (y[rows] == y[rows[0]]).all() or max(best.values()) == -1
        else:
            assert node.gain == pytest.approx(best[node.split.feature], abs=1e-10)
