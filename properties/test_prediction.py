"""A tree is a partition, and prediction is one walk down it."""

import datetime as dt
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import puretree as pt
from properties import oracles
from properties.problems import any_problem, problems
from puretree import strategies
from puretree._engine.routing import in_numpy as routing_numpy
from puretree._engine.routing import kernels as routing
from puretree.data.matrix import to_matrix
from puretree.prediction.plans import parts_of, routes_of, terms_of


@given(any_problem)
def test_a_row_takes_its_value_from_a_walk_of_at_most_depth_plus_one_nodes(problem):
    data, criterion = problem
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
    routes, terms, matrix = routes_of(model), terms_of(model), to_matrix(data, data.features)
    leaves, sums = (
        routing_numpy.route(routes, matrix),
        routing_numpy.accumulate(routes, terms, matrix),
    )
    for i in range(len(matrix)):
        assert np.array_equal(routing_numpy.route(routes, matrix[[i]]), leaves[:, [i]])
        assert np.array_equal(routing_numpy.accumulate(routes, terms, matrix[[i]]), sums[[i]])
    pt.compile_engine()
    assert np.array_equal(routing.route(routes, matrix), leaves)
    assert np.array_equal(routing.accumulate(routes, terms, matrix), sums)
    each = [pt.apply(tree, data) for tree in parts_of(model)]
    assert np.array_equal(routes.positions[leaves], each)
