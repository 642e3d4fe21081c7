"""Reading tables, targets and weights, and choosing rows."""

import datetime as dt
import io
from decimal import Decimal
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import puretree as pt

Y = [0, 0, 1, 1]


def feature(column, **options):
    return pt.regression({"a": column}, range(len(column)), **options).features[0]


@pytest.mark.parametrize(
    ("column", "kind", "levels"),
    [
        ([Decimal("1.5"), Decimal("1e40"), Decimal("sNaN")], "number", ()),
        (pl.Series([1, None], dtype=pl.Int128), "number", ()),
        (pd.arrays.SparseArray([0, 1]), "number", ()),
        (pd.Series([pd.NaT, pd.NaT]), "number", ()),
        (pd.Categorical([2.0, None, 1.0]), "category", (1, 2)),
        (pd.cut([1, 9], [0, 5, 10]).as_unordered(), "category", ("(0, 5]", "(5, 10]")),
        (["Aa", "AA", "WD ", ""], "category", ("", "AA", "Aa", "WD")),
        (["F", " M", "M\u00a0", "M"], "category", ("F", "M")),
        (pd.Categorical(["M ", "M"]), "category", ("M", "M ")),
        (["4g", "2g", "3g"], "category", ("2g", "3g", "4g")),
        (["123-45-6789", "321-54-9876"], "category", ("123-45-6789", "321-54-9876")),
        (["market 1", "market 2"], "category", ("market 1", "market 2")),
        (["18-24", "25-34", "4WD"], "category", ("18-24", "25-34", "4WD")),
        (["May", "June"], "category", ("June", "May")),
        (np.array([0, 10**6], "m8[D]"), "duration", ()),
    ],
)
def test_a_column_gets_its_kind(column, kind, levels):
    assert feature(column) == pt.Feature("a", kind, levels)


@pytest.mark.parametrize(
    ("column", "cause"),
    [
        ([b"x"], "bytes"),
        ([[1], [2]], "list"),
        (pa.array([[1], [2]]), "list"),
        ([1j], "complex"),
        ([10**400], "too large"),
        ([1, dt.date.min], "mixes"),
        ([dt.datetime(2020, 1, 1), dt.datetime(2020, 1, 1, tzinfo=dt.UTC)], "mixes"),
        (np.array([0, 2**62], "M8[s]"), "years 1 to 9999"),
        ([dt.timedelta.max], "10,000 years"),
        (np.array([1, 2], "M8[ns]"), "microsecond"),
        (list(pd.to_datetime([1, 2])), "microsecond"),
        (pd.Categorical(pd.to_timedelta([1, 2])), "microsecond"),
        (["1"] * 9 + ["unknown", "refused"], "numbers"),
        ([f"{i} furlongs" for i in range(100)], "numbers"),
        (["5. März 2024", "2024年1月5日", "1 days 02:00:00"], "dates"),
        ([" a", " NA"], "padding"),
        ([" a", " "], "padding"),
        ([" True", " False"], "padding"),
        ([f"{i}g" for i in range(20)], "numbers"),
        (["2kg", "3kg"], "numbers"),
        (pa.array([1, 2], pa.time64("ns")), "microsecond"),
        (pl.Series([1, 2]).cast(pl.Time), "microsecond"),
        (pd.Series([pd.Timestamp.min]), "Timestamp.min"),
        ([pd.Timestamp.min], "Timestamp.min"),
        (pd.Series([pd.Timedelta.min]), "earliest"),
        (["male", "MALE"], "case"),
        (["male", "male\0"], "padding"),
        (["café", "cafe\u0301"], "Unicode"),
    ],
)
def test_a_column_is_refused_by_name_and_cause(column, cause):
    with pytest.raises((TypeError, ValueError), match=f"Column 'a' .*{cause}"):
        feature(column)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.arange(4), "reshape"),
        ([[1], [2, 3], [4], [5]], "Row 1"),
        ({"a": 1}, "single value"),
        ({"a": Y, "b": [1]}, "'b' of X has 1 rows"),
        (pa.table([Y, Y], names=["a", "a"]), "2 columns named 'a'"),
        (pl.LazyFrame({"a": Y}), "Collect"),
        ("table.csv", "not a table"),
        (np.empty((4, 0)), "no columns"),
        ([[1], [2]], "4 values for 2 rows"),
    ],
)
def test_what_is_not_a_table_is_explained(X, message):
    with pytest.raises((TypeError, ValueError), match=message):
        pt.classification(X, Y)


CLEAN = "size,mass,colour,kind\n1.5,1200,red,a\n2.5,3400,blue,b\n3.5,5600,red,b\n"


def from_text(text):
    return pt.classification(pd.read_csv(io.StringIO(text)), "kind")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n\r\n"),
        CLEAN.replace("1.5", " 1.5 "),
        CLEAN.replace("red", "red "),
        CLEAN.replace(",a\n", ", a\n"),
        CLEAN.replace(",", ", "),
    ],
)
def test_harmless_ways_to_save_a_table_give_the_clean_result(text):
    assert from_text(text) == from_text(CLEAN)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace(",", ";").replace(".", ","), "'kind'.*separator"),
        (CLEAN.replace("1200", '"1,200"'), "'mass' holds numbers"),
        (CLEAN.replace("2.5", "#DIV/0!"), "'size' holds numbers.*#DIV/0!"),
        (CLEAN.replace("red", "1/2/24").replace("blue", "3 Feb 2024"), "'colour' holds dates"),
        (CLEAN + ",,,\n", "'kind'.*row 3.*missing"),
        (CLEAN + CLEAN, "'size' holds numbers"),
        ("Report,,,\n" + CLEAN, "'kind'.*title"),
    ],
)
def test_other_ways_name_the_column_and_the_cause(text, message):
    with pytest.raises(ValueError, match=message):
        from_text(text)


def test_unsplit_lines_are_not_categories():
    with pytest.raises(ValueError, match="whole lines"):
        pt.classification(pd.read_csv(io.StringIO(CLEAN.replace(",", ";"))), [0, 1, 1])


def test_targets_and_weights_can_be_named_and_leave_the_features():
    X = {"a": [1, 2], "u": [3, 4], "v": [5, 6], "w": [1, 3]}
    data = pt.regression(X, ["u", "v"], weights="w", categorical=[0])
    assert data.features == (pt.Feature("a", "category", (1, 2)),)
    assert (data.y.tolist(), data.weights.tolist()) == ([[3, 5], [4, 6]], [1, 3])
    with pytest.raises(ValueError, match=r"no column 'A'.*There is a 'a'"):
        pt.regression(X, "u", categorical=["A"])


@pytest.mark.parametrize("y", [[1, "1"], ["yes", "Yes"], ["a", ""]])
def test_labels_that_are_slips_are_refused(y):
    with pytest.raises(ValueError, match=r"^y (holds both|is '')"):
        pt.classification([[0], [1]], y)


@pytest.mark.parametrize(
    ("trained", "asked"),
    [
        ([1, 2], [1.0, 2.0]),
        ([dt.date(2020, 1, 1), dt.date(2020, 1, 2)], pd.to_datetime(["2020-01-01", "2020-01-02"])),
        (pd.to_datetime(["2020-01-01", "2020-01-02"]), [dt.date(2020, 1, 1), dt.date(2020, 1, 2)]),
    ],
)
def test_levels_survive_the_conversions_that_libraries_make(trained, asked):
    tree = pt.grow(pt.classification({"k": trained}, [0, 1], categorical="k"))
    assert pt.predict(tree, {"k": asked}).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("trained", "asked"),
    [
        ([1, 2], ["1"]),
        (["01", "x"], [1.0]),
        ([True, False], ["TRUE"]),
        ([0.1, 0.2], np.array([0.1], "f4")),
        (["WD ", " WD"], ["WD", " WD"]),
    ],
)
def test_levels_that_differ_only_in_form_are_reported(trained, asked):
    tree = pt.grow(pt.classification({"k": trained}, [0, 1], categorical="k"))
    with pytest.raises(ValueError, match="'k' holds"):
        pt.predict(tree, {"k": asked})


def test_another_data_set_is_read_by_name_and_value():
    days = [dt.datetime(2020, 1, i, tzinfo=dt.UTC) for i in (1, 2, 1, 2)]
    tree = pt.grow(pt.regression({"k": list("aabb"), "at": days}, [1, 2, 3, 4]))
    other = pt.regression({"at": days[2:], "k": ["b", "b"]}, [0, 0])
    assert pt.predict(tree, other).tolist() == pt.predict(tree, other.X).tolist() == [3, 4]
    with pytest.raises(ValueError, match="'at' holds dates with a time zone"):
        pt.predict(pt.grow(pt.regression({"at": [1]}, [1])), other)


@pytest.mark.parametrize("frame", [pd.DataFrame, pa.table])
def test_a_data_sets_columns_make_a_data_frame(penguins, frame):
    data = pt.classification(penguins, "species")
    assert pt.classification(frame(data.X), data.y) == data


def test_no_rows_get_no_answers(penguins):
    tree = pt.grow(pt.classification(penguins, "species"))
    for X in ([], penguins[:0], pl.from_pandas(penguins)[:0]):
        assert pt.predict_proba(tree, X).shape == (0, 3)


def test_a_holdout_keeps_the_class_shares_and_follows_the_seed(penguins):
    data = pt.classification(penguins, "species")
    train, held = pt.holdout(data, 0.25)
    assert np.unique(held.y, return_counts=True)[1].tolist() == [38, 17, 31]
    assert (train.y == penguins["species"].to_numpy()[train.index]).all()
    assert pt.holdout(data, 0.25)[1] == held != pt.holdout(data, 0.25, seed=1)[1]


def test_take_and_reweight():
    data = pt.classification({"k": list("abcd")}, Y, weights=[0, 1, 2, 3])
    assert pt.take(data, [2, 3]) == pt.take(data, slice(2, 4)) == pt.take(data, data.y == 1)
    part = pt.take(pt.take(data, [3, 0, 1]), [1])
    assert (part.index.tolist(), part.X["k"].tolist(), part.classes) == ([0], ["a"], (0, 1))
    with pytest.raises(ValueError, match="weight zero"):
        pt.grow(part)
    assert pt.grow(pt.reweight(part, [5])).root.weight == 5
    for rows in ([4], [], [True], 1.5):
        with pytest.raises(ValueError, match=r"^rows"):
            pt.take(data, rows)


def test_a_padded_file_gives_the_clean_model_which_reads_both(penguins):
    clean = penguins.dropna().to_csv(index=False)
    frames = [pd.read_csv(io.StringIO(text)) for text in (clean, clean.replace(",", ", "))]
    [tree] = {pt.grow(pt.classification(frame, "sex")) for frame in frames}
    assert tree == pt.grow(pt.classification(frames[1], " sex"))
    for X in (*frames, frames[1].to_dict("records")):
        assert pt.predict(tree, X).tolist() == frames[0]["sex"].tolist()


def test_one_error_names_every_faulty_column():
    X = {"price": ["$1", "$2"], "fine": [1, 2], "day": ["1/2/24", "1/3/24"], "raw": [b"a", b"b"]}
    with pytest.raises(ValueError, match=r"(?s)^3 columns.*'price'.*'day'.*'raw'"):
        pt.classification(X, [0, 1])
    with pytest.raises(ValueError, match=r"The others are \['c20', 'c21'\]"):
        pt.classification({f"c{j}": X["price"] for j in range(22)}, [0, 1])
    tree = pt.grow(pt.regression({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1]}, range(4)))
    with pytest.raises(ValueError, match=r"(?s)no column 'a'.*'b' holds text"):
        pt.predict(tree, {"b": ["x"]})


@pytest.mark.parametrize("form", ["{:04}-{}HVEG", "{}{}", "{:06}_{}"])
def test_identifiers_are_categories(form):
    ids = [form.format(i, "ABCDEFJNPQRSTUVWXYZ"[i % 19]) for i in range(3000)]
    assert len(feature(ids).levels) == 3000


NOTES = [f"note number {i}" for i in range(100)]


@pytest.mark.parametrize(
    ("column", "options", "is_named"),
    [
        (NOTES, {}, True),
        (NOTES[:20] + ["no comment"] * 40 + [None] * 40, {}, True),
        (range(100), {"categorical": ["a"]}, True),
        (NOTES[:19], {}, False),
        (NOTES * 2, {}, False),
        (NOTES + NOTES[:11], {}, False),
        (NOTES, {"ordered": {"a": NOTES}}, False),
        (range(100), {}, False),
    ],
)
def test_a_data_set_names_a_category_whose_levels_occur_once(column, options, is_named):
    data = pt.regression({"a": column}, np.zeros(len(column)), **options)
    note = "; values too rare to learn from in 'a'" if is_named else ""
    assert repr(data) == f"Dataset(regression, {len(column)} rows, 1 features{note})"


def test_only_the_levels_of_the_rows_that_were_taken_count_as_rare():
    data = pt.regression({"a": NOTES, "b": ["x", "y"] * 50, "c": NOTES}, np.zeros(100))
    assert repr(pt.take(data, slice(30))).endswith("learn from in 'a', 'c')")


@pytest.mark.parametrize(
    "codes",
    [
        [f"{i:04}_{j:02}" for i in range(1, 1200) for j in (1, 2)],
        ["1.2.3", "1.2.4", "2.0.0"],
        ["1.2.9", "1.2.10", "1.2.11", "1.3.12"],
        ["10.15.7", "10.14.6", "11.2.3"],
        ["192.168.1.1", "10.0.0.12"],
        ["1234-56", "0001-02", "12-34-56"],
        ["555 1234", "12_34"],
    ],
    ids=lambda codes: codes[0],
)
def test_digits_that_are_neither_a_number_nor_a_date_are_categories(codes):
    assert set(feature(codes).levels) == set(codes)


@pytest.mark.parametrize(
    ("column", "cause"),
    [
        (["1.2.24", "31.12.24"], "dates.*ISO 8601"),
        (["01.02.24", "1.2.3"], "dates"),
        (["2024-01-31", "?"], "dates"),
        (["2024-01-31", "2024-02-30"], "dates"),
        (["2024-01-31T09:30", "2024-01-31T09:30Z"], "mixes"),
        (["2024-01-31T09:30:00.0000001", "2024-01-31T09:30:00.0000002"], "microsecond"),
        (["1.200.000,5", "12,00,000", "1_000"], "numbers"),
    ],
)
def test_dates_and_numbers_that_are_unclear_stay_refused(column, cause):
    with pytest.raises(ValueError, match=f"Column 'a' .*{cause}"):
        feature(column)


def test_iso_text_stays_a_category_where_it_is_declared_one():
    assert feature(["2024-01-31"], categorical="a").levels == ("2024-01-31",)


GRADES = ["low", "low", " high", " high"]


@pytest.mark.parametrize(
    ("y", "ordered"),
    [
        (pd.Categorical(GRADES, ["none", "low", " high"], ordered=True), None),
        (pl.Series(GRADES, dtype=pl.Enum(["low", " high"])), None),
        (GRADES, {"y": ["low", "high"]}),
    ],
)
def test_an_ordered_target_keeps_its_order(y, ordered):
    data = pt.classification({"x": range(4), "y": y}, "y", ordered=ordered)
    tree = pt.grow(data, monotone={"x": 1})
    assert tree.classes == pt.combine([tree, tree]).classes == ("low", "high")
    assert pt.predict(tree, data).tolist() == ["low", "low", "high", "high"]
    with pytest.raises(ValueError, match="'low', which has no place"):
        pt.classification({"x": range(4), "y": y}, "y", ordered={"y": ["high"]})


def test_a_model_of_an_array_reads_by_position_only_what_has_an_order():
    X = np.array([[0, 0, 0], [0, 1, 0], [0, 0, 1], [0, 1, 1]])
    tree = pt.grow(pt.regression(X, range(4)))
    for names in (["x1", "x2", "x3"], ["c", "b", "a"], [2, 1, 0]):
        frame = pd.DataFrame(X, columns=names)
        assert pt.predict(tree, frame).tolist() == [0, 1, 2, 3]
        assert pt.predict(tree, frame[1:2]) == pt.predict(tree, frame.iloc[1]) == 1
        for dicts in (frame.to_dict("list"), frame.to_dict("records"), frame.iloc[0].to_dict()):
            with pytest.raises(ValueError, match="trained on an array"):
                pt.predict(tree, dicts)
    with pytest.raises(ValueError, match="trained on an array"):
        pt.predict(tree, pd.DataFrame(X, columns=["x1", "x2", "age"]))
    with pytest.raises(ValueError, match="trained on an array"):
        pt.predict(tree, pd.DataFrame(X, columns=["x1", "x2", "x3"]).assign(y=0)[:1])
    assert pt.predict(tree, {"x2": 1, "x1": 0}) == 2
    with pytest.raises(ValueError, match="Row 0"):
        pt.predict(tree, [{0, 1, 2}])


def test_series_in_different_orders_are_not_paired_by_position():
    a = pd.Series([1, 2, 3])
    tree = pt.grow(pt.regression({"a": a, "b": a}, range(3)))
    for use in (partial(pt.regression, y=range(3)), partial(pt.predict, tree)):
        with pytest.raises(ValueError, match="different orders"):
            use({"a": a, "b": a[::-1]})


def test_group_labels_are_read_without_their_padding():
    pairs = pt.folds(pt.regression({"x": range(4)}, Y), 2, groups=["a", " a", "b ", "b"])
    assert sorted(held.index.tolist() for _, held in pairs) == [[0, 1], [2, 3]]


@pytest.mark.parametrize("last", [0.5, 0.1, 1e300])
def test_a_long_table_keeps_every_value_exactly_in_either_width(last):
    X = np.arange(2.0**17).reshape(-1, 2)
    X[0], X[-1, 1] = np.nan, last
    data = pt.regression(X, np.arange(len(X)) > 9)
    assert data.columns.distinct.itemsize == (4 if last == 0.5 else 8)
    np.testing.assert_array_equal(np.column_stack([*data.X.values()]), X)
    assert pt.grow(pt.select(data, ["x0"]), max_depth=1).root.split.threshold == 19
