"""A tree is a partition, and prediction is one walk down it."""

import datetime as dt
import os
from decimal import Decimal
from unittest import mock
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import puretree as pt
from properties import oracles
from properties.layers import in_each_layer
from properties.problems import any_problem, problems
from puretree import reference, strategies
from puretree._engine.routing import in_numpy
from tests.staircase import staircase

LEVELS = [f"level {i:02}" for i in range(70)]  # more than the engine's masks hold
CELLS = {
    "x": st.sampled_from([-np.inf, -1e30, 0.0, 1.0, 1.5, 2.0, 63.0, np.inf, None]),
    "k": st.sampled_from([*LEVELS[:3], *LEVELS[60:66], "unseen", None]),
}
SHAPE = pt.regression({"x": range(70), "k": LEVELS}, range(70), categorical=["k"])
SPLITS = st.one_of(
    st.builds(pt.Threshold, st.just("x"), st.sampled_from([-np.inf, 1, 2, np.inf]), st.booleans()),
    st.builds(
        pt.Subset, st.just("k"), st.sets(st.sampled_from(LEVELS[:2] + LEVELS[61:64])), st.booleans()
    ),
    st.builds(pt.IsMissing, st.sampled_from("xk")),
)
ROOTS = st.recursive(
    st.builds(pt.Leaf, st.floats(-9, 9)),
    lambda below: st.builds(pt.Branch, SPLITS, below, below),
    max_leaves=14,
)


@given(st.lists(ROOTS, min_size=1, max_size=3), st.lists(st.fixed_dictionaries(CELLS), min_size=1))
def test_both_routers_follow_the_textbook_recursion_in_any_tree(roots, rows):
    trees = [pt.from_root(root, SHAPE) for root in roots]
    each = np.array([[reference.predict(root, row) for row in rows] for root in roots])
    for found in in_each_layer(lambda: [pt.predict(tree, rows) for tree in trees]):
        assert np.array_equal(found, each)
    for found in in_each_layer(lambda: pt.predict(pt.combine(trees), rows)):
        assert np.array_equal(found, sum(each) / len(trees))
    for most in (0, in_numpy._ASKED_AT_ONCE):  # a lone row walks, or asks every node
        with mock.patch.object(in_numpy, "_ASKED_AT_ONCE", most):
            for found in in_each_layer(lambda: pt.predict(pt.combine(trees), rows[0])):
                assert np.array_equal(found, sum(each[:, :1]) / len(trees))


@given(any_problem)
def test_a_grown_tree_follows_the_textbook_recursion_and_a_plain_walk(problem):
    data, criterion = problem
    train = pt.take(data, (np.arange(len(data)) % 2 == 0) | (data.weights == data.weights.max()))
    tree, X, values = pt.grow(train, criterion=criterion), data.X, []
    for row in range(len(data)):
        node = tree.root
        while isinstance(node, pt.Branch):
            left = oracles.goes_left(node.split, X[node.split.feature][row])
            node = node.left if left else node.right
        values.append(node.value)
    assert reference.predict(tree.root, {name: X[name][-1:] for name in X}) == values[-1]
    for found in in_each_layer(lambda: pt.decision_function(tree, data)):
        assert np.array_equal(found, values)


@given(st.integers(2, 300), st.lists(st.integers(0, 300), min_size=1, max_size=4))
def test_a_row_asks_little_more_than_the_nodes_on_its_path(size, xs):
    """The router's own questions are counted. A row that has arrived asks until its stride ends.

    A lone row asks each node of a small model once, and here a small one has up to 100.
    """
    tree, rows = staircase(size), [[x] for x in xs]
    depths = [len(tree.path_to(leaf)) for leaf in pt.apply(tree, rows).tolist()]
    with (
        mock.patch.dict(os.environ, PURETREE_KERNELS="numpy"),
        mock.patch.object(in_numpy, "_ASKED_AT_ONCE", 100),
        mock.patch.object(in_numpy, "goes_left", wraps=in_numpy.goes_left) as ask,
    ):
        pt.predict(tree, rows)
    asked = sum(len(routes.right[nodes]) for (routes, *_, nodes, _), _ in ask.call_args_list)
    if len(rows) == 1 and tree.n_nodes <= 100:
        assert asked == tree.n_nodes
    else:
        assert sum(depths) <= asked <= sum(depth + 7 for depth in depths)


@given(any_problem)
def test_the_leaves_partition_the_rows(problem):
    data, criterion = problem
    tree = pt.grow(data, criterion=criterion)
    reached, live = pt.apply(tree, data), np.flatnonzero(data.weights)
    parts = {
        at: rows.tolist()
        for at, (node, _, rows) in enumerate(oracles.regions(tree.root, data))
        if isinstance(node, pt.Leaf)
    }
    assert parts == {at: live[reached[live] == at].tolist() for at in reached[live]}
    assert [leaf.rows for leaf in oracles.leaves(tree.root)] == [*map(len, parts.values())]


@given(problems())
def test_an_increasing_transform_of_a_column_leaves_the_partition_unchanged(problem):
    data, criterion = problem
    X = {name: np.exp(x / 4) - 7 if x.dtype == float else x for name, x in data.X.items()}
    make = pt.regression if data.classes is None else pt.classification
    bent = make(X, data.y, weights=data.weights)
    before, after = (pt.apply(pt.grow(d, criterion=criterion), d) for d in (data, bent))
    assert np.array_equal(before[data.weights > 0], after[data.weights > 0])


def stairs(column, **options):
    """A tree that tells the values apart, and a second column that it has no use for."""
    table = {"k": column, "idle": [1] * len(column)}
    return pt.grow(pt.regression(table, range(len(column)), **options))


EARLY = dt.datetime(2024, 10, 27, 2, 30, tzinfo=ZoneInfo("Europe/Berlin"))
DAY = dt.date(2024, 1, 1)
MODELS = [
    stairs(["yes", "no", None]),
    stairs(["A1", "123", "yes ", " yes"], categorical="k"),
    stairs([0.1, 1, 2], categorical="k"),
    stairs([DAY, dt.date(2025, 1, 1)], categorical="k"),
    stairs(["no", "yes"], ordered={"k": ["no", "maybe", "yes"]}),
    stairs([0.1, 1, 2, None]),
    stairs([DAY, dt.date(2025, 1, 1), None]),
    stairs([EARLY.replace(fold=fold).astimezone(dt.UTC) for fold in (0, 1)]),
]
VALUES = ["yes", "Yes", " yes", "no", "maybe", "new", "", " ", "123", "1", 123, 1, 1.0, 2, True]
VALUES += [0.1, np.float32(0.1), np.int8(2), Decimal(2), 10**400, np.inf, np.nan, None, b"1"]
VALUES += [DAY, "2024-01-01", "2025-01-01", np.datetime64("2025"), EARLY, EARLY.replace(fold=1)]
ROWS = [{"k": value} for value in VALUES] + [{"idle": 1}, {"k": None, "idle": "text"}]


def verdict(model, X):
    try:
        return pt.predict(model, X).tolist()
    except (TypeError, ValueError):
        return None


@pytest.mark.parametrize("model", MODELS)
@settings(max_examples=5)  # each example tries every row
@given(st.permutations(ROWS))
def test_a_batch_is_its_rows_one_at_a_time_errors_included(model, shuffled):
    alone = [(row, verdict(model, row)) for row in shuffled]
    accepted = [(row, answer) for row, answer in alone if answer is not None]
    for newcomer in alone:
        for batch in ([newcomer], [newcomer, *accepted], [*accepted[:2], newcomer]):
            rows, answers = zip(*batch, strict=True)
            expected = None if None in answers else [answer for [answer] in answers]
            assert verdict(model, list(rows)) == expected
            if all(row.keys() == {"k"} for row in rows):
                assert verdict(model, {"k": [row["k"] for row in rows]}) == expected


@given(strategies.datasets(), st.booleans())
def test_every_router_gives_the_same_bits(data, boosted):
    if boosted and len(set(data.targets[data.weights > 0].ravel())) > 1:
        model = pt.gradient_boost(data, rounds=3, min_samples_leaf=1)
    else:
        model = pt.random_forest(data, size=3)
    leaves = np.transpose([pt.apply(tree, data) for tree in model])
    for found in in_each_layer(lambda: pt.apply(model, data)):
        assert np.array_equal(found, leaves)
    rows = [{name: column[[i]] for name, column in data.X.items()} for i in range(len(data))]
    alone = in_each_layer(lambda: np.concatenate([pt.decision_function(model, r) for r in rows]))
    first, *others = alone + in_each_layer(lambda: pt.decision_function(model, data))
    assert all(np.array_equal(first, other) for other in others)
