import datetime as dt
import math

import attrs
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet
import pytest
from sklearn.linear_model import LinearRegression

import puretree as pt
from puretree.export.sql.dialects import DIALECTS
from puretree.export.sql.expression import MAX_CLASSES
from puretree.export.sql.trees import Predicate, case
from tests.engines import assert_same, engine, engines  # noqa: F401 - fixtures
from tests.exported import (
    AWKWARD_TEXT,
    INF,
    MODELS,
    NAN,
    NUMBERS,
    ORDERED_COLUMNS,
    PAIRS,
    SUBSETS,
    THREE,
    THRESHOLDS,
    ZONES_AND_DURATIONS,
    X,
    boost,
    constant,
    forest,
    has_link,
    model_named,
    own_rows,
    small,
    stump,
)
from tests.staircase import staircase

# ruff: noqa: F811 - a test names the fixtures that are imported above


def held(engine, cells):
    return {"x": [cell for cell in cells if engine.holds(cell)]}


# Numbers and times.


@pytest.mark.parametrize("at", THRESHOLDS)
def test_a_threshold_is_exact_and_nan_is_missing(engine, at):
    near = [math.nextafter(at, -INF), at, math.nextafter(at, INF), -INF, INF, NAN, None]
    for missing_left in (False, True):
        tree = stump([0.0, 1.0], pt.Threshold("x", at, missing_left))
        assert_same(engine, tree, held(engine, near))


def test_literals_are_read_back_as_the_same_doubles(engine):
    rng, count = np.random.default_rng(1), 40_000 if engine.dialect == "sqlite" else 1000
    xs = (rng.normal(size=count) * 10.0 ** rng.choice([0, 0, 3, -8, 200, -305], count)).tolist()
    number = DIALECTS[engine.dialect].number
    assert [engine.run(f"SELECT {number(x)}")[0] for x in xs] == xs


@pytest.mark.parametrize("column", ORDERED_COLUMNS)
def test_ordered_columns_of_each_kind(engine, column):
    splits = [pt.Threshold("x", x, True) for x in column if x is not None and x == x]
    for tree in (own_rows(column), *(stump(column, s) for s in (pt.IsMissing("x"), *splits))):
        assert_same(engine, tree, held(engine, column))


@pytest.mark.parametrize("sql_type", ["SMALLINT", "DECIMAL(6, 2)", "FLOAT(24)"])
def test_any_numeric_type_is_compared_as_a_double(engine, sql_type):
    for at in (0.5, 1.0, math.nextafter(1, 2)):
        tree = stump([0, 1], pt.Threshold("x", at, True))
        assert_same(engine, tree, {"x": [0, 1, 2, None]}, types={"x": sql_type})


SINGLE = {"duckdb": "FLOAT", "postgres": "REAL", "mysql": "FLOAT"}


@pytest.mark.parametrize("dialect", SINGLE)
@pytest.mark.parametrize("source", ["the driver", "float32"])
@pytest.mark.parametrize(
    "column",
    [np.arange(150, 230) / 10, np.arange(-40, 40) / 7e3, 1_234_500 + 3 * np.arange(80.0)],
    ids=["tenths", "sevenths", "seven digits"],
)
def test_single_precision_is_read_as_the_model_was_trained(engines, dialect, source, column):
    """The tree is grown on every other value, so that the rest lie on its thresholds."""
    engine = engines(dialect)
    engine.load({"x": [*column.tolist(), None]}, {"x": SINGLE[dialect]})
    read = engine.run("SELECT x FROM t")[:-1] if source == "the driver" else np.float32(column)
    cells = [*np.array(read, float).tolist(), None]
    for tree in (own_rows(cells[::2]), own_rows(cells, categorical=["x"])):
        found = engine.select(pt.to_sql(tree, dialect=dialect))
        assert found == pt.predict(tree, {"x": cells}).tolist()


@pytest.mark.parametrize("dialect", ["duckdb", "postgres"])
def test_an_interval_of_years_and_months_is_as_long_as_the_driver_makes_it(engines, dialect):
    engine, days = engines(dialect), (-3, 0, 2, 4, 7)
    spans = [f"{months} months {d} days" for months in range(-25, 38, 6) for d in days]
    engine.load({"x": spans}, {"x": "INTERVAL"})
    cells = engine.run("SELECT x FROM t")
    for tree in (own_rows(cells), own_rows(cells, categorical=["x"])):
        found = engine.select(pt.to_sql(tree, dialect=dialect))
        assert found == pt.predict(tree, {"x": cells}).tolist()


def test_times_far_from_1970_are_rounded_as_predict_rounds_them(engine):
    at = dt.datetime(9000, 1, 1)
    column = [at + dt.timedelta(microseconds=step) for step in range(-40, 3)]
    assert_same(engine, stump([at], pt.Threshold("x", at)), {"x": column})


def test_a_moment_may_be_iso_text_in_any_form(engine):
    at = dt.datetime(2024, 3, 1, 12)
    texts = ["2024-03-01", "2024-03-01T11:59:59.999", "2024-03-01 12:00:00", f"{at:%FT%T}.000"]
    assert engine.answers(stump([at], pt.Threshold("x", at)), {"x": texts}) == [1, 1, 2, 2]


@pytest.mark.parametrize("kind", [dt.date, dt.datetime])
def test_sqlite_finds_a_date_level_in_any_iso_form(engines, kind):
    days = [kind(2024, 1, 1), kind(2024, 1, 10)]
    forms = ["", " 00:00", "T00:00:00", " 00:00:00.000", " 00:00:00.000000000", " 00:00:01"]
    texts = [*(f"2024-01-01{form}" for form in forms), "2024-01-10"]
    found = engines("sqlite").answers(stump(days, pt.Subset("x", days[:1])), {"x": texts})
    assert found == [1, 1, 1, 1, 1, 2, 2]


def test_duckdb_drops_nanoseconds_and_does_not_round_them(engines):
    at = dt.datetime(2024, 3, 1, 12)
    cells = {"x": ["2024-03-01 11:59:59.999999900", "2024-03-01 12:00:00.000000100"]}
    tree = stump([at], pt.Threshold("x", at))
    assert engines("duckdb").answers(tree, cells, {"x": "TIMESTAMP_NS"}) == [1, 2]


@pytest.mark.parametrize("column", ZONES_AND_DURATIONS)
def test_time_zones_and_durations_work_or_are_refused(engine, column):
    for tree in (own_rows(column), own_rows(column, categorical=["x"])):
        if engine.dialect in ("sqlite", "mysql"):
            with pytest.raises(ValueError, match=r"Column 'x'.*dialect=\"duckdb\""):
                pt.to_sql(tree, dialect=engine.dialect)
        else:
            assert_same(engine, tree, {"x": column})


@pytest.mark.parametrize("writer", ["pyarrow", "polars"])
@pytest.mark.parametrize("column", [[1.0, NAN, 2.0], [1.0, NAN, 1.0], [None, NAN, 1.0]])
def test_nan_in_parquet_is_missing_though_the_statistics_leave_it_out(
    engines, tmp_path, writer, column
):
    path = tmp_path / "rows.parquet"
    if writer == "pyarrow":
        pyarrow.parquet.write_table(pa.table({"x": column}), path)
    else:
        pl.DataFrame({"x": column}).write_parquet(path)
    splits = [pt.Threshold("x", 5), pt.Threshold("x", 0, True), pt.Subset("x", {1, 2})]
    for split in (*splits, pt.Subset("x", {7}, True), pt.IsMissing("x")):
        tree = stump([1, 2, 7], split)
        expected, sql = pt.predict(tree, {"x": column}).tolist(), pt.to_sql(tree, dialect="duckdb")
        assert engines("duckdb").run(f"SELECT {sql} FROM '{path}'") == expected
        counting = f"SELECT COUNT(*) FROM '{path}' WHERE {sql} = 1"
        assert engines("duckdb").run(counting) == [expected.count(1)]


# Levels and names.


@pytest.mark.parametrize(("column", "left"), SUBSETS)
def test_subsets_take_any_levels(engine, column, left):
    for missing_left in (False, True):
        assert_same(engine, stump(column, pt.Subset("x", left, missing_left)), held(engine, column))


def test_a_large_model_names_its_cells_and_reads_them_alike(engine, monkeypatch):
    monkeypatch.setattr("puretree.export.sql.expression.SMALL_LEAVES", 0)
    monkeypatch.setattr("puretree.export.sql.expression.FEW_CELLS", 0)
    for column, left in SUBSETS:
        for missing_left in (False, True):
            tree = stump(column, pt.Subset("x", left, missing_left))
            assert_same(engine, tree, held(engine, column))
    for column in ORDERED_COLUMNS:
        assert_same(engine, own_rows(column), held(engine, column))
    for name in ("softmax", "stack under a softmax"):
        assert "known" in pt.to_sql(model_named(name), dialect=engine.dialect)
        assert_same(engine, model_named(name), X)


def test_sets_of_many_levels_take_a_bit_for_each(engine):
    rng = np.random.default_rng(0)
    levels = [f"user {i}" for i in range(1001)]
    subsets = [pt.Subset("x", rng.choice(levels, 700).tolist(), k % 2 == 0) for k in range(210)]
    shape = stump(levels, subsets[0])
    roots = [pt.Branch(subset, pt.Leaf(rng.random()), pt.Leaf(0.0)) for subset in subsets]
    model = pt.combine([pt.with_root(shape, root) for root in roots])
    assert len(pt.to_sql(model, dialect=engine.dialect)) < 150_000
    assert_same(engine, model, {"x": [*levels[::13], levels[-1], " user 5 ", "new", None]})


def test_a_boosted_tree_is_written_once_for_all_classes(engine):
    rng = np.random.default_rng(0)
    rows = {"x": rng.random(200).tolist()}
    data = pt.classification(rows, rng.integers(10, size=200))
    model = pt.gradient_boost(data, rounds=3, max_depth=3)
    splits = sum(tree.n_leaves - 1 for tree in model.members)
    sql = pt.to_sql(model, dialect=engine.dialect)
    assert sql.count(" < ") + sql.count(" >= ") in (splits, splits + 1)  # PostgreSQL's let has one
    assert_same(engine, model, rows)
    assert_same(engine, model, rows, output=9, rtol=1e-14)


def test_postgres_does_not_set_out_to_compile_a_large_model(engines):
    def cost(trees):
        sql = pt.to_sql(pt.combine([staircase(100)] * trees), dialect="postgres")
        query = f"EXPLAIN (FORMAT JSON) SELECT {sql} FROM generate_series(1, 100000) AS x0"
        return engines("postgres").run(query)[0][0]["Plan"]["Total Cost"]

    assert cost(50) < float(engines("postgres").run("SHOW jit_above_cost")[0]) < cost(10)


def test_an_unseen_level_goes_right_and_not_with_the_missing(engine):
    tree = stump(["a", "b"], pt.Subset("x", {"a"}, True))
    assert engine.answers(tree, {"x": ["a", "new", None]}) == [1, 2, 1]


@pytest.mark.parametrize("levels", [["a b", "c"], [" a b", " c"], ["a b", "c", " c"]])
def test_padding_is_ignored_as_predict_ignores_it(engine, levels):
    tree = stump(levels, pt.Subset("x", levels[:1]))
    cells = [
        "a b",
        " a b",
        "a b  ",
        "\t a b\u00a0",
        "\ufeffa b\u200b\u202f",
        "a b\n.",
        " c",
        " new",
    ]
    assert pt.predict(tree, {"x": cells}).tolist() == [1, 1, 1, 1, 1, 2, 2, 2]
    assert_same(engine, tree, {"x": cells})


def test_levels_of_text_and_integers_are_compared_as_text(engine):
    tree = stump([1, 2, "3+"], pt.Subset("x", {1, "3+"}))
    assert engine.answers(tree, {"x": ["1", "2", "3+"]}) == [1, 2, 1]


@pytest.mark.parametrize("column", [[1.5, NAN, None], ["NaN", "", None], [True, None]])
def test_a_column_of_no_known_type_is_missing_or_not(engine, column):
    tree = pt.from_root(pt.Branch(pt.IsMissing("x"), pt.Leaf(1.0), pt.Leaf(2.0)))
    assert_same(engine, tree, {"x": column})


TEXT_TYPES = {
    "sqlite": ["TEXT COLLATE NOCASE", "TEXT COLLATE RTRIM"],
    "duckdb": ["TEXT COLLATE NOCASE.NOACCENT", "ENUM ('ab', 'AB', 'áb')"],
    "postgres": ["CHAR(5)", "VARCHAR(5)"],
    "mysql": ["CHAR(5) CHARSET latin1", "TEXT CHARSET utf16", "VARCHAR(5) CHARSET utf8mb3"],
}


def test_levels_match_exactly_whatever_the_column_type_and_collation(engine):
    column = ["ab", "AB", "áb", None]
    for sql_type in TEXT_TYPES[engine.dialect]:
        tree = own_rows(column, categorical=["x"])
        assert_same(engine, tree, {"x": column}, types={"x": sql_type})


@pytest.mark.parametrize(
    ("dialect", "change", "restore"),
    [
        ("postgres", "SET standard_conforming_strings = off", "RESET standard_conforming_strings"),
        ("mysql", "SET sql_mode = 'ANSI,NO_BACKSLASH_ESCAPES'", "SET sql_mode = DEFAULT"),
    ],
)
def test_text_means_the_same_under_the_other_rule_for_backslashes(
    engines, dialect, change, restore
):
    engine, rows = engines(dialect), {"x": AWKWARD_TEXT}
    data = pt.classification(rows, AWKWARD_TEXT[::-1], categorical=["x"])
    engine.load(rows)
    engine.run(change)
    try:
        found = engine.select(pt.to_sql(pt.grow(data, min_samples_level=1), dialect=dialect))
    finally:
        engine.run(restore)
    assert found == AWKWARD_TEXT[::-1]


def test_names_and_classes_stay_text(engine):
    table = {"a<b & \"c\", [d] {0} `e` 'f' \\": [1, 2, 3, 4], "select": ["x", "x", "y", "y"]}
    data = pt.classification(table, ["it's\\", "--", "it's\\", "{é}\n"])
    assert_same(engine, pt.grow(data), table, table="t")
    assert_same(engine, pt.combine([pt.grow(data)]), table, table="t")


@pytest.mark.parametrize(
    "classes", [[False, True], [-1, 2**62], [dt.date(2024, 1, 1), dt.date(2024, 1, 2)]]
)
def test_classes_keep_their_type(engine, classes):
    tree = pt.grow(pt.classification({"x": [0, 1]}, classes))
    as_text = engine.dialect == "sqlite" and isinstance(classes[0], dt.date)
    assert engine.answers(tree, {"x": [0, 1]}) == (list(map(str, classes)) if as_text else classes)


def test_columns_named_true_and_false_as_get_dummies_makes_them(engine):
    dummies = pd.get_dummies(pd.Series([True, False, False] * 20)).rename(columns=str)
    table = {**X, **{name: column.tolist() for name, column in dummies.items()}}
    labels = np.random.default_rng(2).random(60) < np.where(dummies["True"], 0.8, 0.3)
    tree = pt.grow(pt.classification(table, labels))
    assert ") IS NOT " in pt.to_sql(tree, dialect=engine.dialect)
    assert_same(engine, tree, table)


def test_an_absent_column_is_the_engines_error(engine):
    with pytest.raises(Exception, match=r"(?i)(no such|unknown|referenced) column|does not exist"):
        engine.answers(own_rows([1, 2]), {"y": [1]})


def test_a_column_that_no_split_uses_may_be_absent(engine):
    tree = pt.grow(pt.regression({"x": [1, 2], "unused": [0, 0]}, [1, 2]))
    assert engine.answers(tree, {"x": [1, 2]}) == [1, 2]


def test_a_table_may_have_a_schema_or_a_dot_in_its_name(engine):
    schema, model = "public" if engine.dialect == "postgres" else "main", forest(THREE)
    assert_same(engine, model, X, table=f"{schema}.t")
    for alias in ("a.b", "known"):
        sql = pt.to_sql(model, dialect=engine.dialect, table=[alias])
        query = f"SELECT {sql} FROM t AS {DIALECTS[engine.dialect].name(alias)}"
        assert engine.run(query) == pt.predict(model, X).tolist()


# Ensembles.


@pytest.mark.parametrize("name", MODELS)
def test_every_kind_of_model_gives_exactly_predict(engine, name):
    model = model_named(name)
    rtol = 1e-14 if has_link(model) else 0
    if model.classes:
        assert_same(engine, model, X)
    for output in model.classes or range(model.outputs):
        assert_same(engine, model, X, output=output, rtol=rtol)


def test_several_outputs_need_a_position():
    for learner in (small, forest, boost):
        with pytest.raises(ValueError, match=r"output=None.*\[0, 1\]"):
            pt.to_sql(learner(PAIRS), dialect="sqlite")


def test_a_log_link_is_bounded_as_in_predict(engine):
    for score in (-1e4, 1e4):
        model = pt.Ensemble(NUMBERS.features, None, [constant(score)], [1], "sum", [0], "log")
        assert_same(engine, model, X, rtol=1e-14)


@pytest.mark.parametrize("name", ["forest with ties", "softmax", "stack"])
def test_duckdb_keeps_the_order_of_the_rows_on_several_threads(engines, tmp_path, name):
    rng, model = np.random.default_rng(3), model_named(name)
    rows = {name: rng.normal(size=20_000) for name in X}
    rows["known"] = rng.choice(list("pqrs"), 20_000)
    pyarrow.parquet.write_table(pa.table(rows), tmp_path / "rows.parquet", row_group_size=2048)
    query = f"SELECT {pt.to_sql(model, dialect='duckdb')} FROM '{tmp_path}/rows.parquet'"
    assert engines("duckdb").run(query) == pt.predict(model, rows).tolist()


def test_an_ensemble_with_many_classes(engine):
    count = 40 if engine.dialect == "duckdb" else MAX_CLASSES  # DuckDB takes seconds over the most
    shape = pt.classification({"x": range(count)}, range(count))
    leaves = (pt.Leaf(np.eye(count)[k]) for k in (7, -1))
    model = pt.combine([pt.from_root(pt.Branch(pt.Threshold("x", 1), *leaves), shape)])
    assert engine.answers(model, {"x": [0, 1]}) == [7, count - 1]


# Depth and size.


def test_a_tree_as_deep_as_its_rows(engine):
    assert_same(engine, staircase(3000), {"x0": [*range(0, 3000, 37), 2999, None]})


def balanced(depth, leaf, split):
    nodes = [pt.Leaf(leaf(i)) for i in range(2**depth)]
    for level in range(depth):
        pairs = enumerate(zip(nodes[::2], nodes[1::2], strict=True))
        nodes = [
            pt.Branch(split((2 * i + 1) * 2**level, i % 2 == 0), *pair, pair[0].value)
            for i, pair in pairs
        ]
    return nodes[0]


def test_a_bushy_tree_past_the_room_for_nesting(engines):
    root = balanced(12, float, lambda at, missing_left: pt.Threshold("x", at, missing_left))
    assert_same(engines("sqlite"), pt.from_root(root), {"x": [*range(0, 4096, 7), None]})


def test_tests_are_joined_where_there_is_no_room():
    p, q, r = (pt.IsMissing(name) for name in "pqr")
    leaves = [pt.Leaf(value) for value in (1, 2, 3, 4)]
    root = pt.Branch(p, pt.Branch(q, *leaves[:2]), pt.Branch(r, *leaves[2:]))
    text = case(
        root,
        lambda split: Predicate(split.feature, picks_left=split != q),
        ["1", "2", "3", "4"],
        room=1,
        true="TRUE",
    )
    assert text == "CASE\nWHEN p AND q THEN 2\nWHEN p THEN 1\nWHEN r THEN 3\nELSE 4 END"


def day(number):
    return dt.datetime(2024, 1, 1) + dt.timedelta(number)


@pytest.mark.parametrize("levels", [0, 1, 2, 3])
@pytest.mark.parametrize("how", ["mean", "vote"])
def test_nested_ensembles_fit_sqlites_parser(engines, levels, how):
    """Dates have the longest tests, and so take the most of the parser's stack."""
    shape = pt.classification({"x": [day(0), day(1), day(2)]}, list("abc"))
    root = balanced(
        11 - 2 * levels,
        lambda i: np.eye(3)[i % 3],
        lambda at, missing_left: pt.Threshold("x", day(at), missing_left),
    )
    model = pt.from_root(root, shape)
    for _ in range(levels):
        model = pt.combine([pt.grow(shape), model], weights=[1, 2], how=how)
    assert_same(engines("sqlite"), model, {"x": [*map(day, range(20)), None]})


def test_ensembles_nest_to_the_limit_and_are_refused_past_it(engine):
    model = small(NUMBERS)
    for _ in range(3 if engine.dialect == "sqlite" else 13):
        model = pt.combine([small(NUMBERS, max_depth=1), model], weights=[1, 2])
    assert_same(engine, model, X)
    with pytest.raises(ValueError, match="too deep"):
        pt.to_sql(pt.combine([model]), dialect=engine.dialect)


def many(first, count):
    weights = np.random.default_rng(count).random(count)
    return pt.combine([first, *[constant(1.0)] * (count - 1)], weights=weights)


def test_the_longest_chain_is_exact_and_a_longer_one_is_grouped(engine):
    longest = min(DIALECTS[engine.dialect].max_terms, 2000)
    assert_same(engine, many(small(NUMBERS), longest), X)
    assert_same(engine, many(small(NUMBERS), 5000), X, rtol=1e-12)


def test_the_longest_chain_is_exact_in_a_large_model_too(engine, monkeypatch):
    monkeypatch.setattr("puretree.export.sql.expression.SMALL_LEAVES", 0)
    assert_same(engine, many(small(NUMBERS), min(DIALECTS[engine.dialect].max_terms, 900)), X)


def test_500_members_nested_in_500(engine):
    assert_same(engine, many(many(small(NUMBERS), 500), 500), X, rtol=1e-12)


def test_the_work_for_each_split_does_not_grow_with_the_levels():
    class Counted(tuple):
        passes = 0

        def __iter__(self):
            Counted.passes += 1
            return super().__iter__()

    def passes(splits):
        levels = [f"level {i}" for i in range(300)]
        root = pt.Leaf(0.0)
        for i in range(splits):
            root = pt.Branch(pt.Subset("x", [levels[i]]), pt.Leaf(i + 1.0), root)
        tree = pt.from_root(root, pt.regression({"x": levels}, range(300), categorical=["x"]))
        assert tree.root == root
        object.__setattr__(tree.features[0], "levels", Counted(tree.features[0].levels))
        Counted.passes = 0
        pt.to_sql(tree, dialect="sqlite")
        return Counted.passes

    assert 0 < passes(200) == passes(2)


# Refusals.


def renamed(*names):
    return attrs.evolve(own_rows([1, 2]), features=tuple(map(pt.Feature, names)))


def with_classes(*classes):
    return attrs.evolve(pt.grow(pt.classification({"x": [0, 1]}, [0, 1])), classes=classes)


def one_level(levels):
    return stump(levels, pt.Subset("x", levels[:1]))


REFUSED = {
    "400,400 leaves": ("postgres", lambda: pt.combine([staircase(1001)] * 400)),
    "on 9,999 thresholds": ("sqlite", lambda: pt.combine([staircase(10_000)] * 101)),
    "bytes in SQL": ("mysql", lambda: pt.combine([one_level(["a" * 10**6, "b"])] * 17)),
    "more classes": (
        "duckdb",
        lambda: pt.combine(
            [pt.grow(pt.classification({"x": range(201)}, range(201)), max_depth=1)]
        ),
    ),
    "not made of trees": (
        "postgres",
        lambda: pt.combine([own_rows([1, 2]), LinearRegression().fit([[0]], [0])]),
    ),
    "1,601 outputs": (
        "postgres",
        lambda: pt.Ensemble(
            NUMBERS.features, None, [constant(1.0)] * 1601, [1] * 1601, "stack", final=wide(1601)
        ),
    ),
    "NUL": ("sqlite", lambda: one_level(["a\0", "b"])),
    "'x' and 'X' differ only in case": ("duckdb", lambda: renamed("x", "X")),
    "'é' and 'É' differ only in case": ("mysql", lambda: renamed("é", "É")),
    "past the longest name": ("postgres", lambda: renamed("x" * 63 + "a", "x" * 63 + "b")),
    "mixes 2.5": ("sqlite", lambda: one_level(["a", 2.5])),
    "levels 1 and '1'": ("sqlite", lambda: one_level(["1", 1])),
    "no type that holds 9223372036854775808": ("sqlite", lambda: one_level([2**63, 1])),
    "no type that holds inf": ("mysql", lambda: with_classes(0.0, INF)),
    "several types": ("postgres", lambda: with_classes(0, "a")),
}


def wide(columns):
    return pt.grow(pt.regression(np.zeros((1, columns)), [0]))


@pytest.mark.parametrize("message", REFUSED)
def test_what_an_engine_cannot_hold_is_refused(message):
    dialect, make = REFUSED[message]
    model = make()
    with pytest.raises(ValueError, match=message):
        pt.to_sql(model, dialect=dialect)


def test_postgres_tells_names_apart_by_case(engines):
    table = {"x": [1, 2, 1, 2], "X": [1, 1, 2, 2]}
    assert_same(engines("postgres"), pt.grow(pt.regression(table, range(4))), table)


def test_bad_options_are_refused():
    tree = small(THREE)
    with pytest.raises(TypeError, match="dialect"):
        pt.to_sql(tree)
    with pytest.raises(ValueError, match=r"dialect='portable'.*'postgres', 'mysql'"):
        pt.to_sql(tree, dialect="portable")
    with pytest.raises(ValueError, match=r"output='z'.*'u', 'v', 'w'"):
        pt.to_sql(tree, dialect="sqlite", output="z")
    with pytest.raises(ValueError, match=r"table='main\.' has an empty part"):
        pt.to_sql(tree, dialect="sqlite", table="main.")
    with pytest.raises(TypeError, match="table=3"):
        pt.to_sql(tree, dialect="sqlite", table=3)
