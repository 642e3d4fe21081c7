"""Each refusal's advice is followed to the end: the model is fitted, and predicts new rows."""

import datetime as dt
import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xgboost
from scipy import sparse

import puretree as pt
from puretree.sklearn import GradientBoostRegressor

# The target is whether a column is in the upper half of its range. New rows lie between old ones.
OLD = np.arange(0, 60, 2)
NEW = np.array([41, 5, 57, 13])
Y = (OLD >= 30) * 1.0
NEW_Y = [1, 0, 1, 0]


def answers(data, rows):
    return pt.predict(pt.grow(data), rows).tolist()


def written(form):
    return lambda steps: pd.Series([form(step) for step in steps.tolist()])


def day(step):
    return dt.date(2024, 1, 1) + dt.timedelta(step)


def minutes(step):
    return dt.datetime(2024, 1, 1, 6) + dt.timedelta(minutes=15 * step)


@pytest.mark.parametrize(
    ("form", "advice", "mend"),
    [
        (lambda i: f"${i},000", "Convert it to numbers", lambda c: c.str[1:-4].astype(int)),
        (
            lambda i: f"{day(i):%d/%m/%Y}",
            "pd.to_datetime with its format=",
            lambda c: pd.to_datetime(c, format="%d/%m/%Y"),
        ),
        (
            lambda i: f"{day(i):%d.%m.%Y}",
            "in ISO 8601 as 2024-01-31",
            lambda c: c.str.split(".").str[::-1].str.join("-"),
        ),
        (
            lambda i: f"{minutes(i):%I:%M %p}",
            'pd.to_datetime(column, format="mixed").dt.time',
            lambda column: pd.to_datetime(column, format="mixed").dt.time,
        ),
        (lambda i: f"{i // 3}:{i % 3}0", "in ISO 8601 as 09:30", lambda c: c.str.zfill(5)),
        (lambda i: f"{i}:05:00", "pd.to_timedelta", pd.to_timedelta),
        (lambda i: f"{i} days 02:00:00", "pd.to_timedelta", pd.to_timedelta),
        (lambda i: 2**60 + i, "subtract one constant", lambda c: c - 2**60),
        (
            lambda i: pd.Timestamp(2024, 1, 1) + pd.Timedelta(100 * i, "ns"),
            "Round the column",
            lambda c: c.dt.floor("us"),
        ),
        (lambda i: day(i) if i % 4 else i, "Convert it to one kind", None),
        (
            lambda i: b"ab"[i // 30 :],
            "Convert it to numbers, text",
            lambda c: c.str.decode("ascii"),
        ),
        (lambda i: ["low", "Low", "up", "up"][i // 15], "one way", lambda c: c.str.lower()),
    ],
)
def test_a_column_is_converted_in_the_same_way_for_training_and_prediction(form, advice, mend):
    old, new = written(form)(OLD), written(form)(NEW)
    mend = mend or (lambda column: column.map(lambda x: day(x) if isinstance(x, int) else x))
    with pytest.raises((TypeError, ValueError)) as refusal:
        pt.regression({"a": old}, Y)
    assert advice in str(refusal.value)
    assert answers(pt.regression({"a": mend(old)}, Y), {"a": mend(new)}) == NEW_Y


@pytest.mark.parametrize(
    "codes", [["1", "2"], ["1/2/24", "1/3/24"], ["low", "Low"], [" NA", "EU"], [2**60, 2**60 + 1]]
)
def test_codes_are_declared(codes):
    with pytest.raises(ValueError, match="in categorical="):
        pt.regression({"a": codes}, [0, 1])
    assert answers(pt.regression({"a": codes}, [0, 1], categorical="a"), {"a": codes[::-1]}) == [
        1,
        0,
    ]


@pytest.mark.parametrize(
    ("text", "advice", "options"),
    [
        ("a;y\nx;0\nz;1\n", "separator", {"sep": ";"}),
        ("y,a\n0, x\n1, NA\n", "skipinitialspace=True", {"skipinitialspace": True}),
        ("Title,\na,y\nx,0\nz,1\n", "skip such rows", {"skiprows": 1}),
    ],
)
def test_a_file_is_read_again(text, advice, options):
    with pytest.raises(ValueError, match=advice):
        pt.regression(pd.read_csv(io.StringIO(text)), "y")
    frame = pd.read_csv(io.StringIO(text), **options)
    assert answers(pt.regression(frame, "y"), frame[::-1]) == [1, 0]


FRAME = pd.DataFrame({"a": OLD, "y": Y})
GRADES = ["low"] * 15 + ["high"] * 15
CHUNKS = pa.chunked_array(
    pa.DictionaryArray.from_arrays([0] * 15, order, ordered=True)
    for order in (["low", "high"], ["high", "low"])
)
GIVEN = {"X": {"a": OLD}, "y": Y}


@pytest.mark.parametrize(
    ("wrong", "advice", "right"),
    [
        ({"X": OLD}, r"reshape\(-1, 1\)", {"X": OLD.reshape(-1, 1)}),
        ({"X": OLD.tolist()}, r"\[\[1\], \[2\]\]", {"X": [[x] for x in OLD]}),
        ({"X": set(OLD)}, "a list of dicts", {"X": [{"a": x} for x in OLD]}),
        ({"X": {"a": OLD, "b": 1}}, "Give each column a list", {}),
        ({"X": {"a": OLD, "b": [1]}}, "the same length", {}),
        ({"X": FRAME[["a", "a"]]}, "drop one", {"X": FRAME[["a"]]}),
        ({"X": pl.LazyFrame({"a": OLD})}, "Collect", {"X": pl.LazyFrame({"a": OLD}).collect()}),
        ({"X": sparse.csr_array(OLD[:, None])}, r"X.toarray\(\)", {"X": OLD[:, None]}),
        ({"X": {"a": [*OLD.tolist()[:-1], 10**400]}}, "Clip", {"X": {"a": [*OLD[:-1], 1e308]}}),
        ({"X": FRAME, "y": FRAME.y}, "Pass y='y'", {"X": FRAME, "y": "y"}),
        ({"X": FRAME, "y": "Y"}, "There is a 'y'", {"X": FRAME, "y": "y"}),
        ({"X": FRAME[["y"]], "y": "y"}, "besides the target", {"X": FRAME, "y": "y"}),
        ({"X": FRAME[["a"]], "y": FRAME.y[::-1]}, r"\.loc", {"y": FRAME.y[::-1].loc[FRAME.index]}),
        ({"y": Y[1:]}, "one for each row", {}),
        ({"y": Y.astype(str)}, "Convert it to numbers", {"y": Y.astype(str).astype(float)}),
        ({"y": [np.nan, *Y[1:]]}, "Drop that row", {"X": {"a": OLD[1:]}, "y": Y[1:]}),
        ({"weights": Y - 0.5}, "from 0", {"weights": Y + 0.5}),
        ({"weights": 0 * Y}, "at least one positive", {"weights": 1 + Y}),
        ({"weights": np.c_[Y, Y]}, "one value for each row", {"weights": 1 + Y}),
        ({"counts": Y + 0.5}, "as weights=", {"weights": Y + 0.5}),
        ({"counts": 1 + 1e7 * Y}, "as weights=", {"weights": 1 + 1e7 * Y}),
        ({"ordered": ["a"]}, "Pass a dict", {"ordered": {"a": range(60)}}),
        ({"ordered": {"a": set(OLD)}}, "Pass a list", {"ordered": {"a": range(60)}}),
        ({"ordered": {"a": [0, *range(60)]}}, "each level once", {"ordered": {"a": range(60)}}),
        ({"ordered": {"a": range(9)}}, "Declare it", {"ordered": {"a": range(60)}}),
    ],
)
def test_an_argument_is_corrected(wrong, advice, right):
    with pytest.raises((TypeError, ValueError), match=advice):
        pt.regression(**GIVEN | wrong)
    assert answers(pt.regression(**GIVEN | right), NEW[:, None]) == NEW_Y


def test_chunks_that_disagree_are_given_an_order():
    with pytest.raises(ValueError, match="Cast it to its plain type"):
        pt.regression({"a": CHUNKS}, Y)
    data = pt.regression({"a": CHUNKS.cast(pa.string())}, Y, ordered={"a": ["low", "high"]})
    assert answers(data, {"a": ["high", "low"]}) == [1, 0]


@pytest.mark.parametrize(
    ("low", "high", "advice", "mend"),
    [
        ("yes", "Yes", "categorical dtype", lambda y: y.astype("category")),
        (" true", " false", "skipinitialspace=True\\.$", lambda y: y.str.strip()),
        ("yes", None, "label that row", lambda y: y.fillna("no")),
    ],
)
def test_classes_are_corrected(low, high, advice, mend):
    y = pd.Series([high if upper else low for upper in Y])
    with pytest.raises(ValueError, match=advice):
        pt.classification({"a": OLD}, y)
    assert answers(pt.classification({"a": OLD}, mend(y)), {"a": NEW}) == mend(y)[NEW // 2].tolist()


@pytest.mark.parametrize(
    ("trained", "wrong", "advice", "right"),
    [
        ([1, 2], ["2"], "Convert it to those", [2]),
        ([1, 2], [10**400], "Clip", [1e308]),
        ([day(1), day(2)], ["3/1/2024"], "ISO 8601", ["2024-01-03"]),
        (["06:00", "18:00"], ["6pm"], "ISO 8601", ["18:00"]),
        (["A1", "007", "B2"], [7], "Read the column as text", ["007"]),
        (["low", "high"], ["High"], "as it was in training", ["high"]),
        (["low", None, "low"], [" NA"], r"skipinitialspace=True\.$", [None]),
        (pd.Categorical([1, 2]), ["2"], "Convert the column to numbers", [2]),
        (pd.Categorical([1, 2]), [2.5], "the level that is meant", [2.0]),
        (pd.Categorical(["low", None], ordered=True), ["new"], "as a missing value", [None]),
    ],
)
def test_a_cell_to_predict_is_corrected(trained, wrong, advice, right):
    data = pt.regression({"a": trained}, np.arange(len(trained)) == 1)
    with pytest.raises(ValueError, match=advice):
        answers(data, {"a": wrong})
    assert answers(data, {"a": right}) == [1]


@pytest.mark.parametrize(
    ("X", "wrong", "advice", "right"),
    [
        ({"a": OLD}, [{"a": 41}, {}], "with None", [{"a": 41}, {"a": 5}, {"a": None}]),
        ({"a": OLD}, [[41, 0]], "exactly these in order", [[41], [5]]),
        (OLD[:, None], {"a": [41, 5]}, "use those names", {"x0": [41, 5]}),
    ],
)
def test_a_table_to_predict_is_corrected(X, wrong, advice, right):
    with pytest.raises(ValueError, match=advice):
        answers(pt.regression(X, Y), wrong)
    assert answers(pt.regression(X, Y), right)[:2] == [1, 0]


def test_groups_and_times_are_said_to_follow_the_table_or_the_data_set():
    shuffled = pt.take(pt.regression({"a": OLD}, Y), np.random.default_rng(0).permutation(30))
    labels = OLD // 20
    with pytest.raises(ValueError, match=r"np.asarray\(labels\)\[data.index\]"):
        pt.folds(shuffled, 3, groups=labels)
    for _, held in pt.folds(shuffled, 3, groups=lambda data: np.asarray(labels)[data.index]):
        assert len(set(held.X["a"] // 20)) == 1
    with pytest.raises(ValueError, match=r"by=lambda data: range\(len\(data\)\)"):
        pt.forward_folds(shuffled, 2)
    [(train, _), _] = pt.forward_folds(shuffled, 2, by=lambda data: range(len(data)))
    assert train.index.tolist() == shuffled.index[:10].tolist()


def test_the_code_for_a_sparse_matrix_gives_xgboosts_answers():
    X = sparse.random(200, 3, 0.5, "csr", random_state=0)
    theirs = xgboost.XGBRegressor(n_estimators=3, n_jobs=1).fit(X, (X.toarray() > 0).sum(axis=1))
    model = pt.from_xgboost(theirs)
    with pytest.raises(TypeError, match="XGBoost reads them as missing") as refusal:
        pt.predict(model, X)
    names = {"X": X, "np": np}
    exec(str(refusal.value).partition("use: ")[2], names)
    np.testing.assert_allclose(pt.predict(model, names["dense"]), theirs.predict(X), atol=1e-5)


# What needs no remedy, and what a message shows


@pytest.mark.parametrize(
    "bands", [["<18", "18-25", ">40"], ["0", "1", "2", "3+"], ["5%", "10%"], ["9:30", "2:00pm"]]
)
def test_a_few_levels_that_recur_are_a_category(bands):
    data = pt.regression({"a": [*bands * 20, "rare"]}, [*list(range(len(bands))) * 20, 0])
    assert answers(data, {"a": bands}) == list(range(len(bands)))


@pytest.mark.parametrize(
    "column",
    [
        ["$5"] * 90 + [f"${i}" for i in range(10, 20)],
        [f"{i}%" for i in range(21)] * 9,
        ["1/2/24"] * 9,
    ],
    ids=["lone levels", "many levels", "dates"],
)
def test_text_that_new_rows_would_not_repeat_stays_refused(column):
    with pytest.raises(ValueError, match="written as text"):
        pt.regression({"a": column}, range(len(column)))


@pytest.mark.parametrize("form", ["%H:%M", "%H:%M:%S", " %H:%M:%S.%f"])
def test_iso_text_trains_as_times_of_day(form):
    as_text = written(lambda step: format(minutes(step), form))
    data = pt.regression({"a": as_text(OLD)}, Y)
    assert data == pt.regression({"a": [minutes(step).time() for step in OLD.tolist()]}, Y)
    assert answers(data, {"a": as_text(NEW)}) == NEW_Y


def test_validation_rows_are_read_as_the_training_rows_were():
    codes = ["A", "B", "C", "D", " E", "7"]
    X = pd.DataFrame({"code": codes * 20})
    y = np.tile(np.arange(6.0), 20)

    def fitted(held):
        estimator = GradientBoostRegressor(n_estimators=30, early_stopping=True)
        return estimator.fit(X, y, X_val=pd.DataFrame({"code": held}), y_val=[5, 4, 2, 2]).model_

    assert fitted(["7", " E", "8", "9"]) == fitted(["7", "E", "new", "other"])
    assert fitted(["7", " E", "8", "9"]) != fitted(["A", "A", "7", "7"])


def test_a_message_shows_the_cell_that_is_at_fault():
    with pytest.raises(ValueError, match=r"'12\.\.5' in row 2"):
        pt.regression({"a": range(4)}, ["1.5", " -2e3", "12..5", "4"])
    with pytest.raises(ValueError, match="such as '1,200'"):
        pt.regression({"a": ["1,200", "700"]}, [0, 1])
    one, other = ("word " * 40 + end for end in ("end", "End"))
    with pytest.raises(ValueError, match=r"word End.*word end"):
        pt.regression({"a": [one, other]}, [0, 1])
    with pytest.raises(ValueError, match=r"word End.*word end"):
        answers(pt.regression({"a": [one, "b"]}, [0, 1]), {"a": [other]})


@pytest.mark.parametrize(
    ("option", "advice"),
    [
        ("shrinkage", "is learning_rate="),
        ("subsample_freq", "Its options"),
        ("round", "is rounds="),
    ],
)
def test_an_unknown_option_is_not_sent_to_one_that_only_looks_like_it(option, advice):
    with pytest.raises(TypeError, match=advice):
        pt.gradient_boost(pt.regression({"a": OLD}, Y), **{option: 0.1})
