import datetime as dt
import math
import sqlite3
from functools import partial

import attrs
import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

import puretree as pt
from puretree.export.cases import case
from puretree.export.predicates import number
from tests.engines import assert_same, in_duckdb, in_sqlite
from tests.staircase import staircase

NAN, INF = math.nan, math.inf
RNG = np.random.default_rng(0)
X = {
    "a": [None if i % 7 == 0 else x for i, x in enumerate(RNG.normal(size=60).tolist())],
    "b": [NAN if i % 9 == 0 else x for i, x in enumerate(RNG.normal(size=60).tolist())],
    "score10_0": RNG.choice(np.array(["p", "q", "r", "s", None]), 60).tolist(),
}
Y = RNG.normal(size=60)
NUMBERS, COUNTS = pt.regression(X, Y), pt.regression(X, RNG.poisson(2, 60))
TWO, THREE = pt.classification(X, Y > 0), pt.classification(X, RNG.choice(["u", "v", "w"], 60))
small = partial(pt.grow, max_depth=3)
boost = partial(pt.gradient_boost, rounds=3, min_samples_leaf=3, max_leaf_nodes=5)
forest = partial(pt.random_forest, size=4, max_depth=4)


def stump(column, split):
    tree = pt.grow(pt.regression({"x": column}, range(len(column)), categorical=_levels(split)))
    return pt.with_root(tree, pt.Branch(split, pt.Leaf(1.0), pt.Leaf(2.0)))


def _levels(split):
    return ["x"] if isinstance(split, pt.Subset) else []


def own_rows(column, **options):
    """A tree with a leaf for each cell."""
    return pt.grow(pt.regression({"x": column}, range(len(column)), **options))


@pytest.mark.parametrize("missing_left", [False, True])
@pytest.mark.parametrize("at", [0.1 + 0.2, -0.0, 5e-324, -3e-305, 1.7e308, INF, -INF])
def test_a_threshold_is_exact_and_nan_is_missing(at, missing_left):
    near = [math.nextafter(at, -INF), at, math.nextafter(at, INF), -INF, INF, NAN, None]
    assert_same(stump([0.0, 1.0], pt.Threshold("x", at, missing_left)), {"x": near})


def test_literals_are_read_back_as_the_same_doubles():
    rng = np.random.default_rng(1)
    xs = (rng.normal(size=40_000) * 10.0 ** rng.choice([0, 0, 3, -8, 200, -305], 40_000)).tolist()
    db = sqlite3.connect(":memory:")
    assert [db.execute(f"SELECT {number(x)}").fetchone()[0] for x in xs] == xs
    db.close()
    assert in_duckdb(f"[{', '.join(map(number, xs[:500]))}]", {"x": [0]}) == [xs[:500]]


@pytest.mark.parametrize("missing_left", [False, True])
@pytest.mark.parametrize(
    ("column", "left"),
    [
        (["it's", 'a"b', "two\nlines", "é", "'); DROP TABLE t; --", "", None], {"it's", ""}),
        ([1.0, 2.0, 2.5, NAN, None], {1, 2.5}),
        ([True, False, None], {True}),
        ([dt.date(2024, 1, 1), dt.date(2024, 1, 2), None], {dt.date(2024, 1, 2)}),
        (["a", "b", None], set()),
    ],
)
def test_subsets_take_any_levels(column, left, missing_left):
    assert_same(stump(column, pt.Subset("x", left, missing_left)), {"x": column})


def test_an_unseen_level_goes_right_and_not_with_the_missing():
    tree = stump(["a", "b"], pt.Subset("x", {"a"}, True))
    for engine in (in_sqlite, in_duckdb):
        assert engine(pt.to_sql(tree), {"x": ["a", "new", None]}) == [1, 2, 1]


@pytest.mark.parametrize(
    "column",
    [
        [7.0, INF, NAN, None],
        [True, False, None],
        [2**53, 2**53 + 2, -1, None],
        [dt.date(2024, 2, day) for day in (1, 2, 4, 5)] + [None],
        [dt.datetime(987, 1, 1), dt.datetime(2024, 1, 1), None],
        [dt.datetime(2024, 1, 1, 12, 0, 0, micro) for micro in (0, 1, 10, 199_990, 800_010)],
        [dt.datetime(2024, 1, 1, 23, 59, s) for s in (0, 20, 40)]
        + [dt.datetime(2024, 1, 2, 0, 0, 20)],
        [dt.time(0), dt.time(0, 0, 1), dt.time(9), dt.time(11), None],
    ],
)
def test_ordered_columns_of_each_kind(column):
    assert_same(own_rows(column), {"x": column})
    assert_same(stump(column, pt.IsMissing("x")), {"x": column})
    for cell in filter(lambda cell: cell is not None and cell == cell, column):
        assert_same(stump(column, pt.Threshold("x", cell, True)), {"x": column})


def test_sqlite_may_hold_a_moment_in_any_iso_form():
    tree = stump([dt.datetime(2024, 1, 1)], pt.Threshold("x", dt.datetime(2024, 3, 1, 12)))
    texts = ["2024-03-01", "2024-03-01T11:59:59.999", "2024-03-01 12:00", "2024-03-01T12:00:00.000"]
    assert in_sqlite(pt.to_sql(tree), {"x": texts}) == [1, 1, 2, 2]


@pytest.mark.parametrize(
    "column",
    [
        [dt.datetime(2024, 1, 1, h, tzinfo=dt.timezone(dt.timedelta(hours=5))) for h in (1, 2, 3)],
        [dt.timedelta(hours=-30), dt.timedelta(0), dt.timedelta(days=40), dt.timedelta(days=41)],
    ],
)
def test_time_zones_and_durations_need_duckdb(column):
    with pytest.raises(ValueError, match=r"Column 'x'.*dialect=\"duckdb\""):
        pt.to_sql(own_rows(column))
    assert_same(own_rows(column), {"x": [*column, None]}, engines=[in_duckdb], dialect="duckdb")


def test_names_and_classes_stay_text():
    table = {'a<b & "c", [d] {0}': [1, 2, 3, 4], "select": ["x", "x", "y", "y"]}
    data = pt.classification(table, ["it's", "--", "it's", "{a}\n"])
    assert_same(pt.grow(data), table, table="t")
    assert_same(pt.combine([pt.grow(data)]), table, table="t")


def test_with_a_table_name_sqlite_notices_an_absent_column():
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        in_sqlite(pt.to_sql(own_rows([1, 2]), table="t"), {"y": [1]})


def other_table():
    rows = {"b": X["b"][:30], "score10_0": ["q", "z", "p"] * 10}
    return pt.grow(pt.classification(rows, ["w", "z"] * 15), max_depth=2)


MODELS = {
    "forest": lambda: forest(NUMBERS),
    "forest of two classes": lambda: forest(TWO),
    "forest with ties": lambda: pt.random_forest(THREE, size=2),
    "one class": lambda: forest(pt.classification(X, ["only"] * 60)),
    "adaboost": lambda: pt.adaboost(THREE, rounds=8, learner=small),
    "boosted": lambda: boost(NUMBERS),
    "boosted, no rounds": lambda: boost(NUMBERS)[:0],
    "logistic": lambda: boost(TWO),
    "exponential": lambda: boost(TWO, loss=pt.losses.exponential),
    "softmax": lambda: boost(THREE),
    "different tables": lambda: pt.combine([small(THREE), other_table()], weights=[0.3, 0.7]),
    "mean of sums": lambda: pt.combine([boost(NUMBERS), boost(NUMBERS)[:2], forest(NUMBERS)]),
    "mean of links": lambda: pt.combine([boost(THREE), forest(THREE)], weights=[2, 1]),
    "vote of ensembles": lambda: pt.combine(
        [boost(THREE), forest(THREE), small(THREE)], how="vote"
    ),
    "stack": lambda: pt.stack(THREE, [small, forest], final=small, k=2),
    "stack of numbers": lambda: pt.stack(NUMBERS, [small, boost], final=forest, k=2),
}


@pytest.mark.parametrize("name", MODELS)
def test_every_kind_of_ensemble_gives_exactly_predict(name):
    model = MODELS[name]()
    assert_same(model, X)
    if model.classes:
        assert_same(model, X, output=model.classes[-1], rtol=1e-12)


def test_a_log_link_and_several_outputs():
    assert_same(boost(COUNTS, loss=pt.losses.poisson), X, rtol=1e-14)
    for learner in (small, forest, boost):
        model = learner(pt.regression(X, np.c_[Y, Y**2]))
        assert_same(model, X, output=1)
        with pytest.raises(ValueError, match=r"output=None.*\[0, 1\]"):
            pt.to_sql(model)


def test_a_tree_as_deep_as_its_rows():
    assert_same(staircase(3000), {"x0": [*range(0, 3000, 7), None]})


def balanced(tree, depth, leaf):
    nodes = [pt.Leaf(leaf(i)) for i in range(2**depth)]
    for level in range(depth):
        pairs = enumerate(zip(nodes[::2], nodes[1::2], strict=True))
        nodes = [
            pt.Branch(pt.Threshold("x", (2 * i + 1) * 2**level, i % 2 == 0), *pair, pair[0].value)
            for i, pair in pairs
        ]
    return pt.with_root(tree, nodes[0])


def test_a_bushy_tree_past_the_room_for_nesting():
    tree = balanced(own_rows([1, 2]), 12, float)
    assert_same(tree, {"x": [*range(0, 4096, 7), None]}, engines=[in_sqlite])


def test_tests_are_joined_where_there_is_no_room():
    tests = [("p", True), ("q", False), None, None, ("r", True), None, None]
    text = " ".join(case(tests, list("..12.34"), 1).split())
    assert text == "CASE WHEN p AND q THEN 2 WHEN p THEN 1 WHEN r THEN 3 ELSE 4 END"


@pytest.mark.parametrize("levels", [1, 2, 3])
@pytest.mark.parametrize("how", ["mean", "vote"])
def test_nested_ensembles_fit_sqlite_or_are_refused(levels, how):
    shape = pt.grow(pt.classification({"x": [0, 1, 2]}, list("abc")))
    model = balanced(shape, 10 - 2 * levels, lambda i: np.eye(3)[i % 3])
    for _ in range(levels):
        model = pt.combine([shape, model], weights=[1, 2], how=how)
    assert_same(model, {"x": [*range(20), None]}, engines=[in_sqlite])
    with pytest.raises(ValueError, match="too deep"):
        pt.to_sql(pt.combine([pt.combine([pt.combine([model])])]))


def test_more_members_than_an_engine_can_add_in_one_chain():
    many = pt.combine([pt.grow(NUMBERS, max_depth=1)] * 1100, weights=RNG.random(1100))
    assert_same(many, X, rtol=1e-12)


def test_what_sql_cannot_hold_is_refused():
    tree = own_rows(list(range(1001)))
    wide = pt.grow(pt.classification({"x": range(201)}, range(201)))
    refused = {
        "limit of": pt.combine([tree] * 100),
        "more classes": pt.combine([wide]),
        "not made of trees": pt.combine([tree, LinearRegression().fit([[0]], [0])]),
        "NUL": own_rows(["a\0", "b", "b"]),
        "only in case": attrs.evolve(tree, features=(pt.Feature("x"), pt.Feature("X"))),
    }
    for message, model in refused.items():
        with pytest.raises(ValueError, match=message):
            pt.to_sql(model)
    with pytest.raises(ValueError, match=r"output='z'.*'u', 'v', 'w'"):
        pt.to_sql(small(THREE), output="z")
    with pytest.raises(ValueError, match="dialect='mysql'"):
        pt.to_sql(tree, dialect="mysql")
