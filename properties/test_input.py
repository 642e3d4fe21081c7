"""A property for each kind of awkward input."""

import datetime as dt
import io
import sqlite3
from contextlib import closing
from functools import partial

import attrs
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

import puretree as pt
from puretree import strategies
from puretree.data.ranking import rank_columns

FEWER = settings(max_examples=settings().max_examples // 2)
DATES = st.datetimes(dt.datetime(1900, 1, 1), dt.datetime(2200, 1, 1))
WORDS = ["red", "grün", "it's", "a b", "x\ny", "赤"]
CELLS = [
    st.floats(allow_nan=False),
    st.integers(-(2**53), 2**53),
    st.booleans(),
    st.sampled_from(WORDS),
    DATES,
    DATES.map(dt.datetime.date),
    DATES.map(lambda moment: moment.replace(tzinfo=dt.UTC)),
    st.timedeltas(dt.timedelta(-999), dt.timedelta(999)),
    st.times().map(lambda time: time.replace(fold=0)),
]


def every_row(data, seed):
    return np.ones(len(data), int)


LEARNERS = st.sampled_from(
    [
        pt.grow,
        partial(pt.random_forest, size=2, sampler=every_row),
        partial(pt.adaboost, learner=pt.grow),
        partial(pt.gradient_boost, rounds=4, learning_rate=0.5, min_samples_leaf=1),
    ]
)


@st.composite
def tables(draw):
    rows = draw(st.integers(1, 8))
    kinds = draw(st.lists(st.sampled_from(CELLS), min_size=1, max_size=3))
    column = partial(st.lists, min_size=rows, max_size=rows)
    table = {f"x{j}": draw(column(cell | st.none())) for j, cell in enumerate(kinds)}
    return table, draw(column(st.integers(0, 2)))


def forms(table):
    frame, arrow = pd.DataFrame(table), pa.table(table)
    text = [name for name, column in table.items() if set(column) & set(WORDS)]
    rows = [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]
    return [
        np.array(list(table.values()), object).T,
        frame,
        pd.DataFrame({name: pd.array(column) for name, column in table.items()}),
        frame.astype(dict.fromkeys(text, "category")),
        arrow.to_pandas(types_mapper=pd.ArrowDtype),
        pl.DataFrame(table),
        pl.DataFrame(table).cast(dict.fromkeys(text, pl.Categorical)),
        arrow,
        rows,
    ]


@FEWER
@given(tables())
def test_every_form_of_a_table_gives_an_equal_model_and_the_same_answers(example):
    table, y = example
    data = pt.regression(table, y)
    tree = pt.grow(data)
    for form in forms(table):
        assert pt.regression(form, y) == data  # so every learner gives an equal model
        assert (pt.predict(tree, form) == pt.predict(tree, data)).all()


@given(st.sampled_from(CELLS).flatmap(lambda c: st.sets(c | st.none(), min_size=2)), LEARNERS)
def test_any_two_values_are_told_apart(values, learn):
    X = {"a": sorted(values, key=repr)[:2]}
    model = learn(pt.classification(X, [0, 1]))
    assert pt.predict(model, X).tolist() == [0, 1]
    assert pt.from_data(pt.to_data(model)) == model


@given(st.floats(allow_nan=False, max_value=1e308), LEARNERS)
def test_neighbouring_doubles_are_told_apart(x, learn):
    X = [[x], [np.nextafter(x, np.inf)]]
    assert pt.predict(learn(pt.classification(X, [0, 1])), X).tolist() == [0, 1]


@given(st.integers(2**53 - 2, 2**64 - 4), st.integers(1, 3), st.sampled_from([list, np.uint64]))
def test_wide_integers_are_told_apart_or_refused(start, step, form):
    X = {"id": form([start, start + step])}
    if float(start) == float(start + step):
        with pytest.raises(ValueError, match="'id'"):
            pt.classification(X, [0, 1])
    else:
        assert pt.predict(pt.grow(pt.classification(X, [0, 1])), X).tolist() == [0, 1]


@given(st.lists(st.floats(-1e150, 1e150), min_size=1, max_size=8))
def test_a_full_tree_gives_any_targets_back(y):
    X = np.arange(len(y))[:, None]
    assert pt.predict(pt.grow(pt.regression(X, y)), X).tolist() == y


@given(st.lists(st.floats(1e-300, 1e100), min_size=1, max_size=8))
def test_no_positive_weight_is_too_light_to_count(weights):
    X, y = np.arange(len(weights))[:, None], np.arange(len(weights)) % 2
    tree = pt.grow(pt.classification(X, y, weights=weights))
    assert (pt.predict(tree, X) == y).all()
    assert pt.from_data(pt.to_data(tree)) == tree


@given(st.lists(st.sampled_from([1.0, 2.0, -1.0, np.nan, np.inf, None]), min_size=1))
def test_the_first_bad_weight_is_named(weights):
    good = [w in (1, 2) for w in weights]
    build = partial(pt.regression, [[0]] * len(good), [0] * len(good), weights=weights)
    if all(good):
        assert build().weights.tolist() == weights
    else:
        with pytest.raises(ValueError, match=f"row {good.index(False)},"):
            build()


@FEWER
@given(tables(), st.randoms())
def test_a_row_has_one_answer_whatever_the_other_rows_and_the_order_of_columns(example, random):
    table, y = example
    table = table | {"word": random.choices(WORDS, k=len(y))}
    model = pt.random_forest(pt.regression(table, y), size=2)
    names = random.sample(list(table), len(table))
    alone = [[{"extra": b"", **{name: table[name][i] for name in names}}] for i in range(len(y))]
    assert [pt.predict(model, row)[0] for row in alone] == pt.predict(model, table).tolist()


@given(st.lists(DATES, min_size=2, max_size=6), st.sampled_from(["s", "ms", "us", "ns"]), st.data())
def test_an_instant_is_the_same_in_any_unit_and_zone(moments, unit, data):
    instants = pd.Series(moments).dt.floor("s").dt.tz_localize("UTC")
    y = range(len(moments))
    zone = dt.timezone(dt.timedelta(hours=data.draw(st.integers(-12, 12))))
    moved = instants.dt.tz_convert(zone).dt.as_unit(unit)
    for column in (moved, moved.tolist()):
        assert pt.regression({"at": column}, y) == pt.regression({"at": instants}, y)


NUMBERS = [
    "{:,.2f}",
    "{:_.0f}",
    " {:.1f} ",
    "${:,.2f}",
    "{:.1f} €",
    "{:.1%}",
    "{:.2E}",
    "{:+.0f} kg",
]
MARKS = [{}, {",": ".", ".": ","}, {",": "'"}, {",": "\u202f", ".": ",", "-": "\u2212"}]
SPELLINGS = ["%Y/%m/%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%y", "%B %d, %Y", "%d %B %Y"]
SPELLINGS += ["%a, %d %b %Y %H:%M", "%Y-%m", "%y-%m-%d", "%b %Y", "%I:%M %p"]
NUMBER_COLUMNS = st.builds(
    lambda xs, form, marks: [form.format(x).translate(str.maketrans(marks)) for x in xs],
    st.lists(st.floats(-1e7, 1e7), min_size=2, max_size=6),
    st.sampled_from(NUMBERS),
    st.sampled_from(MARKS),
)
DATE_COLUMNS = st.builds(
    lambda moments, form: [moment.strftime(form) for moment in moments],
    st.lists(DATES, min_size=2, max_size=6),
    st.sampled_from(SPELLINGS),
)


@settings(max_examples=2 * settings().max_examples)
@given(NUMBER_COLUMNS | DATE_COLUMNS, st.lists(st.sampled_from(["?", "", "tbd"]), max_size=1))
@example(["5,00E\u221201", "2,50E\u221201"], [])
def test_numbers_and_dates_that_do_not_recur_never_become_categories(cells, stray):
    text = pd.DataFrame({"a": cells + stray, "y": 0}).drop_duplicates().to_csv(index=False)
    frame = pd.read_csv(io.StringIO(text))
    if frame["a"].dtype.kind in "if":
        assert pt.classification(frame, "y").features[0].kind == "number"
    else:
        with pytest.raises(ValueError, match=r"'a' holds (numbers|dates|times).*categorical="):
            pt.classification(frame, "y")


@given(
    st.lists(st.sampled_from(WORDS[:-1]), min_size=1),
    st.sampled_from([str.upper, str.title, len]),
)
def test_a_column_that_matches_no_level_for_its_spelling_is_reported(words, respell):
    tree = pt.grow(pt.regression({"k": [*words, "other"]}, [*range(len(words)), 1000]))
    with pytest.raises(ValueError, match=r"'k'.*type, case or padding"):
        pt.predict(tree, {"k": [*map(respell, words), None]})


@FEWER
@given(strategies.datasets(min_rows=4), st.integers(2, 4), st.integers(0, 9))
def test_folds_hold_each_row_out_once_and_spread_each_class(data, k, seed):
    live = np.flatnonzero(data.weights).tolist()
    assume(len(live) >= k)
    pairs = pt.folds(data, k, seed=seed)
    assert sorted(i for _, held in pairs for i in held.index) == live
    for train, held in pairs:
        assert sorted([*train.index, *held.index]) == live
        assert (held.y == data.y[held.index]).all()
    if data.classes:  # copies stay together, so the classes are even only where rows differ
        distinct = pt.classification({"row": range(len(data))}, data.y, weights=data.weights)
        pairs = pt.folds(distinct, k, seed=seed)
        for label in data.classes:
            assert np.ptp([(held.y == label).sum() for _, held in pairs]) <= 1


@given(st.lists(st.integers(0, 6), max_size=30), st.floats(0.01, 0.99), st.integers(0, 9))
def test_no_group_is_divided(more, fraction, seed):
    groups = np.array([0, 1, 2, *more])
    data = pt.classification(groups[:, None], np.arange(len(groups)) % 3)
    pairs = pt.holdout(data, fraction, seed=seed, groups=groups), *pt.folds(data, 3, groups="x0")
    for train, held in pairs:
        assert set(groups[train.index]).isdisjoint(groups[held.index])
        assert len(train) + len(held) == len(data)


@given(
    st.lists(st.tuples(st.integers(0, 11), st.booleans()), max_size=30),
    st.booleans(),
    st.integers(0, 9),
)
def test_no_row_or_group_is_on_both_sides_of_any_split(more, grouped, seed):
    rows, live = np.array([(0, True), (4, True), (8, True), *more]).T
    group = np.arange(12) // 2 if grouped else np.arange(12)
    table = pt.classification(np.arange(12)[:, None], np.arange(12) % 3)
    data = pt.reweight(pt.take(table, rows), live)
    options = {"seed": seed, "groups": (lambda data: group[data.index]) if grouped else None}
    for train, held in (pt.holdout(data, **options), *pt.folds(data, 3, **options)):
        assert set(group[train.index]).isdisjoint(group[held.index])
        assert sorted([*train.index, *held.index]) == sorted(rows[live > 0])


@given(tables(), st.data())
def test_counts_give_the_data_set_of_the_repeated_rows(example, data):
    table, y = example
    counts = data.draw(st.lists(st.integers(0, 3), min_size=len(y), max_size=len(y)).filter(any))
    rows = np.arange(len(y)).repeat(counts)
    repeated = {name: [column[i] for i in rows] for name, column in table.items()}
    expected = pt.classification(repeated, np.array(y)[rows])
    counted = pt.classification(table, y, counts=counts)
    assert attrs.evolve(counted, index=expected.index, source=expected.source) == expected


CLOSE = st.sampled_from([1.0, np.nextafter(1, 2), np.nextafter(1, 0), -0.0, 0.0, -np.nan, np.inf])
WHOLE = st.sampled_from([0, 2**53, -(2**60)]).flatmap(lambda at: st.integers(at - 9, at + 9))


@given(
    st.lists(
        st.sampled_from([st.floats(), CLOSE, WHOLE.map(float), st.integers(-3, 9)]),
        min_size=1,
        max_size=4,
    ),
    st.integers(1, 9),
    st.data(),
)
def test_a_code_is_the_rank_of_its_value(kinds, rows, data):
    columns = [data.draw(st.lists(k | st.none(), min_size=rows, max_size=rows)) for k in kinds]
    X = np.array(columns, float).T
    encoded = pt.regression(X, range(rows))
    for column, codes, decoded in zip(X.T, encoded.columns.codes, encoded.X.values(), strict=True):
        distinct = sorted(x for x in set(column) if x == x)
        assert codes.tolist() == [distinct.index(x) + 1 if x == x else 0 for x in column]
        assert np.array_equal(decoded, column, equal_nan=True)


@given(
    st.lists(st.text("abc", max_size=4), min_size=1, max_size=200), st.sampled_from([object, str])
)
def test_text_in_an_array_comes_back_as_it_went_in(texts, dtype):
    data = pt.regression({"k": np.array(texts, dtype)[::-1]}, range(len(texts)))
    assert data.X["k"].tolist() == texts[::-1]


@FEWER
@given(st.integers(0, 2**32), st.sampled_from([1, 7, 300, 12_000]))
def test_long_columns_get_the_ranks_that_unique_finds(seed, rows):
    rng = np.random.default_rng(seed)
    odd = [0.0, -0.0, 5e-324, -5e-324, 1e308, -np.inf, np.inf, np.nan, 2.0**53, 1, 1 + 2**-52]
    kinds = np.array(
        [
            rng.normal(size=rows),
            rng.integers(-3, 4, rows),
            rng.choice(odd, rows),
            rng.choice([1e9, -1e9]) + rng.integers(99, size=rows) * 2.0**-23,
        ]
    )
    mostly, sometimes = kinds[rng.integers(4, size=(2, 3))]
    columns = np.where(rng.random(rows) < 0.8, mostly, sometimes)
    for numbers, (codes, values) in zip(columns, rank_columns(list(columns)), strict=True):
        np.testing.assert_array_equal(values, [np.nan, *np.unique(numbers[~np.isnan(numbers)])])
        np.testing.assert_array_equal(values[codes], numbers)


ISO = ["%Y-%m-%d", "%Y-%m-%d %H:%M", " %Y-%m-%dT%H:%M:%S.%f", "%Y-%m-%dT%H:%M:%SZ", "%Y%m%dT%H%M"]


@FEWER
@given(st.lists(DATES | st.none(), min_size=1, max_size=6), st.sampled_from(ISO))
def test_iso_text_trains_as_the_dates_that_pandas_reads_from_it(moments, form):
    texts = [moment and moment.strftime(form) for moment in moments]
    dates = pd.to_datetime([text and text.strip() for text in texts], format="ISO8601")
    y = range(len(texts))
    data = pt.regression({"at": texts}, y)
    assert data == pt.regression({"at": dates}, y)
    tree = pt.grow(data)
    assert (pt.predict(tree, {"at": texts}) == pt.predict(tree, data)).all()


def named_forms(frame):
    """The table in each form that has names, and each of its rows alone in each such form."""
    with closing(sqlite3.connect(":memory:")) as db:
        frame.to_sql("t", db, index=False)
        db.row_factory = sqlite3.Row
        fetched = db.execute("select * from t").fetchall()
    records = frame.to_records(index=False)
    rows = [fetched, frame.to_dict("records"), list(frame.itertuples(index=False)), list(records)]
    rows.append([row for _, row in frame.iterrows()])
    frames = [frame, pl.from_pandas(frame), pa.table(frame), records]
    alone = [[whole[i : i + 1] for i in range(len(frame))] for whole in frames]
    return [*frames, frame.to_dict("list"), dict(frame), *rows], [*rows, *alone]


@settings(max_examples=settings().max_examples // 10)
@given(st.permutations(range(4)), st.sampled_from(["abcd", ["x0", "x1", "x2", "x3"]]), LEARNERS)
def test_permuting_named_columns_changes_no_answer_in_any_form(order, names, learn):
    rng = np.random.default_rng(order)
    frame = pd.DataFrame(rng.random((8, 4)), columns=list(names))
    frame[names[3]] = rng.choice(WORDS, 8)
    model = learn(pt.classification(frame, np.arange(8) % 2))
    expected = pt.predict_proba(model, frame).tolist()
    wholes, each_row = named_forms(frame.iloc[:, order])
    for X in wholes:
        assert pt.predict_proba(model, X).tolist() == expected
    for rows in each_row:
        assert [pt.predict_proba(model, row)[0].tolist() for row in rows] == expected
