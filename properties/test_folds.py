"""Forward folds train on the past, and any list of pairs comes back as the rows that it holds."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.model_selection import KFold, TimeSeriesSplit

import puretree as pt
from puretree.data.folds import folds_of
from puretree.holding_out import forward_folds


def numbered(rows, **columns):
    return pt.regression({"row": range(rows), **columns}, range(rows))


@given(
    st.lists(st.tuples(st.integers(0, 12), st.booleans()), min_size=6, max_size=40),
    st.integers(1, 4),
    st.integers(0, 2),
    st.sampled_from(["column", "dates", "text"]),
)
def test_forward_folds_hold_out_whole_times_after_all_that_they_train_on(rows, k, gap, form):
    day, dropped = np.array(rows).T
    live = (dropped == 0) | (day % 2 == 0)
    assume(len(set(day[live])) > k)
    data = pt.reweight(numbered(len(day), day=day), live * 1.0)
    dates = [dt.date(2024, 2, 25) + dt.timedelta(int(d)) for d in day]
    by = {"column": "day", "dates": dates, "text": list(map(str, dates))}[form]
    periods = [day[held.index] for _, held in forward_folds(data, k, by)]
    options = {"by": by, "gap": gap if form == "column" else dt.timedelta(gap)}
    if day[live].min() + gap >= periods[0].min():
        with pytest.raises(ValueError, match="gap leaves"):
            forward_folds(data, k, **options)
        return
    pairs = forward_folds(data, k, **options)
    assert len(pairs) == k and periods[-1].max() == day[live].max()
    for (train, held), period in zip(pairs, periods, strict=True):
        first, last = period.min(), period.max()
        assert held.index.tolist() == np.flatnonzero(live & (day >= first) & (day <= last)).tolist()
        assert train.index.tolist() == np.flatnonzero(live & (day < first - gap)).tolist()
    later = np.sort(day[live & (day >= periods[0].min())])
    assert np.concatenate([np.sort(period) for period in periods]).tolist() == later.tolist()


@given(st.integers(20, 60), st.integers(2, 5), st.integers(0, 2))
def test_without_times_they_are_those_of_scikit_learn(rows, k, gap):
    ours = forward_folds(numbered(rows), k, gap=gap)
    theirs = TimeSeriesSplit(k, gap=gap).split(range(rows))
    assert [[part.index.tolist() for part in pair] for pair in ours] == [
        [part.tolist() for part in pair] for pair in theirs
    ]


@given(st.lists(st.integers(0, 9), max_size=20), st.integers(0, 9))
def test_pairs_of_data_sets_are_found_again_in_the_data(more, seed):
    data = pt.take(numbered(10), [4, 2, 7, *more])
    given_back = folds_of(data, pt.folds(data, 3, seed=seed), 5, 0, None)
    np.testing.assert_equal(given_back, folds_of(data, None, 3, seed, None))


def test_pairs_may_be_positions_masks_or_a_function():
    data = numbered(6)
    expected = list(KFold(2).split(range(6)))
    masks = [[np.isin(range(6), part) for part in pair] for pair in expected]
    for folds in (KFold(2).split(range(6)), masks, lambda data: expected):
        np.testing.assert_equal(list(map(tuple, folds_of(data, folds, 5, 0, None))), expected)


DATA = numbered(8, kind=list("abababab"), day=pd.date_range("2024-01-01", periods=8))
REVERSED = pt.regression(pd.DataFrame(DATA.X)[::-1], range(8))


@pytest.mark.parametrize(
    ("folds", "message"),
    [
        (2.5, "Pass a number"),
        (1, "folds"),
        ([], "list of pairs"),
        (pt.holdout(DATA), "list of pairs"),
        ([(DATA, DATA)], "holds it out too"),
        ([([0, 1], [8])], r"folds\[0\]\[1\] doesn't fit"),
        ([([0, 0], [1])], "repeats a row"),
        (forward_folds(REVERSED, 2), "this very"),
        (pt.folds(pt.reweight(DATA, range(1, 9)), 2), "weights"),
    ],
)
def test_faulty_pairs_are_refused(folds, message):
    with pytest.raises((TypeError, ValueError), match=message):
        folds_of(DATA, folds, 5, 0, None)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (DATA, {"by": "kind"}, "no order"),
        (DATA, {"by": "day", "gap": 2}, "timedelta"),
        (DATA, {"by": "row", "gap": dt.timedelta(2)}, "not a number"),
        (DATA, {"by": [1, 2, 3, None, 5, 6, 7, 8]}, "missing in row 3"),
        (DATA, {"by": [1, 2] * 4}, "6 different times"),
        (pt.take(DATA, slice(None, None, -1)), {}, "order of its table"),
        (pt.take(DATA, slice(None, None, -1)), {"by": range(8)}, "could follow"),
    ],
)
def test_times_that_are_unclear_are_refused(data, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        forward_folds(data, **options)
