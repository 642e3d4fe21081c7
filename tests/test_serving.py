"""Predicting rows as a service gets them, and giving each value one verdict."""

import datetime as dt
import gc
import os
import subprocess
import sys
import weakref
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

import puretree as pt
from puretree.data.matrix import column_for_split


def told_apart(values, **options):
    """A tree that gives each value's position, with the first on the heavier side."""
    weights = [10] + [1] * (len(values) - 1)
    return pt.grow(pt.regression({"k": values}, range(len(values)), weights=weights, **options))


def test_one_row_as_a_dict_is_a_table_of_one_row(penguins):
    model = pt.gradient_boost(pt.classification(penguins, "species"), rounds=3)
    rows = penguins[::10].assign(tags=[["a list"]] * 35).to_dict("records")
    alone = np.concatenate([pt.predict_proba(model, row) for row in rows])
    assert np.array_equal(alone, pt.predict_proba(model, penguins[::10]))


def test_only_the_columns_that_splits_use_are_needed():
    tree = pt.grow(pt.regression({"idle": ["u", "u"], "x": [1, 2]}, [10, 20]))
    other = pt.regression({"x": [2]}, [0])
    for X in ({"x": 2}, {"x": [2]}, [{"x": 2}], pd.DataFrame({"x": [2]}), other):
        assert pt.predict(tree, X).tolist() == pt.predict(pt.combine([tree]), X).tolist() == [20]
    for X in ({"idle": "u"}, {}, [{"idle": "u"}], [{"x": 1}, {"idle": "u"}]):
        with pytest.raises(ValueError, match="no column 'x'"):
            pt.predict(tree, X)


DAYS = [dt.date(2024, 1, 1), dt.date(2024, 3, 1)]
INSTANTS = [dt.datetime(2024, 1, 1, hour, tzinfo=dt.UTC) for hour in (9, 11)]


@pytest.mark.parametrize(
    ("tree", "texts", "refused"),
    [
        (told_apart(DAYS), ["2024-01-30T23:59:59", "2024-01-31"], "01/02/2024"),
        (told_apart(DAYS), ["2024-01-01", "2024-03-01 08:00"], "2024-03-01T00:00Z"),
        (told_apart(DAYS, categorical="k"), ["2024-01-01", "2024-03-01"], "March"),
        (told_apart(INSTANTS), ["2024-01-01T11:00+02:00", "2024-01-01T11:00Z"], "2024-01-01"),
        (told_apart([dt.time(9), dt.time(11)]), ["09:59", "10:00:00"], "2024-01-01"),
    ],
)
def test_iso_text_is_a_date(tree, texts, refused):
    assert [pt.predict(tree, {"k": text})[0] for text in texts] == [0, 1]
    assert pt.predict(tree, {"k": texts}).tolist() == [0, 1]
    with pytest.raises(ValueError, match="Column 'k' holds"):
        pt.predict(tree, {"k": refused})


@pytest.mark.parametrize(
    ("levels", "slip", "remedy"),
    [
        (["no", "yes"], "Yes", "Write it as it was"),
        (["no", "yes"], True, "Read the column as text"),
        (["no", "yes"], " NA", "skipinitialspace"),
        ([0.5, 0.1], np.float32(0.1), "Write it as it was"),
        (["A1", "123"], 123, "Read the column as text"),
        (["A1", "123"], 999, "Read the column as text"),
        ([1, 2], "2", "Convert the column to numbers"),
    ],
)
def test_a_slip_is_refused_alone_and_beside_a_known_level(levels, slip, remedy):
    tree = told_apart(levels, categorical="k")
    for X in ({"k": slip}, {"k": [slip]}, {"k": [levels[0], slip]}):
        with pytest.raises(ValueError, match=remedy):
            pt.predict(tree, X)


def test_reading_codes_as_text_is_a_remedy_that_works():
    tree = told_apart(["A1", "123"], categorical="k")
    assert pt.predict(tree, {"k": ["123", "999"]}).tolist() == [1, 0]


def test_case_matters_where_it_did_in_training():
    assert pt.predict(told_apart(["Aa", "AA"]), {"k": ["AA", "aa"]}).tolist() == [1, 0]


@pytest.mark.parametrize("form", [list, lambda times: np.array(times, object)])
def test_the_repeated_hour_of_a_clock_change_is_two_hours(form):
    early = dt.datetime(2024, 10, 27, 2, 30, tzinfo=ZoneInfo("Europe/Berlin"))
    times = form([early, early.replace(fold=1)])
    first, second = pt.regression({"k": times}, [0, 1]).X["k"]
    assert second - first == dt.timedelta(hours=1)
    assert pt.predict(told_apart(times), {"k": times}).tolist() == [0, 1]


def test_apply_gives_a_column_for_each_tree(penguins):
    data = pt.classification(penguins, "species")
    forest, boosted = pt.random_forest(data, size=2), pt.gradient_boost(data, rounds=2)
    fewer = pt.grow(pt.classification(penguins[penguins["island"] != "Biscoe"], "species"))
    trees = [*forest, *boosted, fewer]
    expected = np.column_stack([pt.apply(tree, penguins) for tree in trees])
    assert np.array_equal(pt.apply(pt.combine([forest, boosted, fewer]), penguins), expected)


@pytest.mark.parametrize("rows", [1, 5])
def test_members_with_other_columns_and_levels_answer_as_they_do_alone(rows):
    first = pt.grow(pt.regression({"k": list("bcd"), "x": [0, 0, 0]}, [1, 20, 300]))
    second = pt.grow(pt.regression({"z": [0, 1, 0], "k": list("acc")}, [4, 50, 600]))
    X = pd.DataFrame({"k": ["d", "a", "c", "new", None], "z": [0, 0, 1, 1, 0]})[:rows]
    expected = (pt.predict(first, X) + pt.predict(second, X)) / 2
    for members in ([first, second], [pt.combine([first]), second]):
        assert pt.predict(pt.combine(members), X).tolist() == expected.tolist()


def test_predicting_does_not_keep_a_model_alive(penguins):
    model = pt.random_forest(pt.classification(penguins, "species"), size=2)
    pt.predict(model, penguins)
    alive = weakref.ref(model)
    del model
    gc.collect()
    assert alive() is None


def test_a_few_rows_never_load_the_compiler(penguins, tmp_path):
    pt.save(pt.random_forest(pt.classification(penguins, "species"), size=20), tmp_path / "m.json")
    program = f"""
import sys, puretree as pt
from puretree._engine import loading
loading._WORTH_LOADING = 1e-9  # as in a process that has served rows for days
model, row = pt.load(sys.argv[1]), {penguins.iloc[0].to_dict()!r}
print(pt.predict(model, row)[0], pt.predict(model, [row] * 100)[0], "numba" in sys.modules)
"""
    command = [sys.executable, "-c", program, tmp_path / "m.json"]
    printed = subprocess.check_output(command, env=os.environ | {"PURETREE_KERNELS": ""}, text=True)
    assert printed.split() == ["Adelie", "Adelie", "False"]


def test_a_lone_split_does_not_take_the_levels_that_it_lacks_for_slips():
    feature = pt.Feature("k", "category", ["Aa"])
    places = column_for_split({"k": ["Aa", "AA", " Aa", " NA", None]}, feature)
    np.testing.assert_array_equal(places, [0, 1, 0, 1, np.nan])
    with pytest.raises(ValueError, match="differ in type"):
        column_for_split({"k": [1]}, feature)
