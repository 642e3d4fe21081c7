"""Lining up a table with its targets, weights, counts and groups, and dealing its rows."""

import pickle

import attrs
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import puretree as pt

RNG = np.random.default_rng(0)
GROUPS = np.arange(60) // 5
FRAME = pd.DataFrame({"a": RNG.normal(size=60), "k": list("pqr") * 20, "t": RNG.normal(size=60)})
DATA = pt.regression(FRAME, "t")
ORDER = RNG.permutation(60)


def splits(data, **options):
    return [pt.holdout(data, **options), *pt.folds(data, 3, **options)]


def keeps_groups_whole(data, groups):
    pairs = splits(data, groups=groups)
    return all(set(GROUPS[train.index]).isdisjoint(GROUPS[held.index]) for train, held in pairs)


# Groups


def test_labels_for_a_longer_table_are_refused():
    with pytest.raises(ValueError, match="60 labels for 50 rows"):
        pt.holdout(pt.regression(FRAME[10:], "t"), groups=GROUPS)


def test_labels_may_follow_the_table_or_a_smaller_data_set():
    part = pt.take(DATA, ORDER[:40])
    assert keeps_groups_whole(part, GROUPS) and keeps_groups_whole(part, GROUPS[ORDER[:40]])
    assert keeps_groups_whole(pt.take(DATA, slice(0, 40)), GROUPS)
    with pytest.raises(ValueError, match="50 labels for 40 rows, taken from a table of 60"):
        pt.folds(pt.take(DATA, slice(0, 40)), groups=GROUPS[:50])


@pytest.mark.parametrize("labels", [GROUPS, GROUPS[ORDER]], ids=["table", "data set"])
def test_labels_that_fit_both_orders_are_refused(labels):
    with pytest.raises(ValueError, match="original table or the data set"):
        pt.holdout(pt.take(DATA, ORDER), groups=labels)


def test_a_function_says_which_order_labels_follow():
    shuffled = pt.take(DATA, ORDER)
    assert keeps_groups_whole(shuffled, lambda data: GROUPS[data.index])
    assert keeps_groups_whole(shuffled, lambda data: GROUPS[ORDER])
    with pytest.raises(ValueError, match="returned 3 labels"):
        pt.holdout(shuffled, groups=lambda data: [1, 2, 3])


def test_two_orders_that_make_the_same_groups_need_no_function():
    assert keeps_groups_whole(pt.take(DATA, slice(None, None, -1)), GROUPS)


def test_copies_cannot_be_given_different_groups():
    with pytest.raises(ValueError, match="copies of one row"):
        pt.holdout(pt.take(DATA, [0, 1, 2, 0]), groups=[0, 1, 2, 3])


# Dealing


def test_rows_of_no_weight_are_as_if_dropped():
    live = np.arange(60) % 4 == 0
    for groups in (None, GROUPS):
        weighted, dropped = pt.reweight(DATA, live), pt.take(DATA, live)
        assert splits(weighted, groups=groups) == splits(dropped, groups=groups)


def test_copies_do_not_score_on_coin_flips():
    rng = np.random.default_rng(1)
    data = pt.classification(rng.normal(size=(200, 2)), rng.integers(2, size=200))
    train, held = pt.holdout(pt.take(data, np.arange(200).repeat(5)))
    assert len(held) == 250 and pt.score(pt.grow(train), held) < 0.7


def test_copies_of_one_row_are_too_few_to_split():
    copies = pt.take(DATA, [3, 3, 3])
    with pytest.raises(ValueError, match="too few"):
        pt.holdout(copies)
    with pytest.raises(ValueError, match="k=2"):
        pt.folds(copies, 2)


# pandas indexes

REORDERED = FRAME["t"].abs().round().iloc[ORDER]


@pytest.mark.parametrize(
    "call",
    [
        lambda s: pt.regression(FRAME[["a"]], s),
        lambda s: pt.regression(FRAME[["a"]], s.to_frame()),
        lambda s: pt.classification({"a": FRAME["a"]}, s),
        lambda s: pt.regression(FRAME, "t", weights=s),
        lambda s: pt.regression(FRAME, "t", counts=s),
        lambda s: pt.regression(FRAME[["a"]].to_numpy(), FRAME["t"], weights=s),
        lambda s: pt.regression(DATA, s),
        lambda s: pt.reweight(DATA, s),
        lambda s: pt.take(DATA, s > 0),
        lambda s: pt.folds(DATA, 2, groups=s),
        lambda s: pt.folds(pt.take(DATA, slice(1, None)), 2, groups=s.drop(0)),
        lambda s: pt.bag(DATA, size=1, sampler=pt.group_bootstrap(s)),
    ],
)
def test_one_index_in_two_orders_is_refused(call):
    with pytest.raises(ValueError, match="same pandas index in different orders"):
        call(REORDERED)
    call(REORDERED.sort_index())


@pytest.mark.parametrize(
    "index",
    [
        range(0, 60, 2),
        pd.MultiIndex.from_product([range(15), ["a", "b"]]),
        pd.date_range("2024", periods=30, tz="UTC"),
    ],
)
def test_unrelated_indexes_pair_by_position(index):
    X, y = FRAME[["a"]][:30].set_axis(index), FRAME["t"][:30]
    assert pt.regression(X, y) == pt.regression(X, y.to_numpy())


# The target among the features

POLARS, ARROW = pl.from_pandas(FRAME), pa.table(FRAME)


@pytest.mark.parametrize(
    ("X", "y"),
    [
        (FRAME, FRAME["t"]),
        (FRAME, FRAME["t"].copy()),
        (FRAME, FRAME["t"].to_numpy()),
        (FRAME, FRAME[["t"]]),
        (dict(FRAME), FRAME["t"]),
        (POLARS, POLARS["t"]),
        (POLARS, POLARS["t"].to_numpy()),
        (ARROW, ARROW["t"]),
        (pt.regression(FRAME, GROUPS), FRAME["t"]),
    ],
)
def test_a_target_left_among_the_features_is_refused(X, y):
    with pytest.raises(ValueError, match=r"y is the column 't'.*y='t'"):
        pt.regression(X, y)


@pytest.mark.parametrize("y", [FRAME["k"], FRAME["k"].to_numpy(), FRAME["k"].astype("category")])
def test_labels_left_among_the_features_are_refused(y):
    with pytest.raises(ValueError, match="y is the column 'k'"):
        pt.classification(FRAME, y)


def test_a_target_computed_from_a_feature_is_allowed():
    assert len(pt.classification(FRAME, FRAME["a"] > 0).features) == 3


def test_columns_numbered_by_a_reader_can_be_named():
    numbered = FRAME.assign(w=2).set_axis([0, 1, 10, 11], axis=1)
    data = pt.regression(numbered, 10, weights=11)
    assert [f.name for f in data.features] == ["0", "1"]
    assert (data.y == FRAME["t"]).all() and set(data.weights) == {2}
    assert pt.regression(numbered, [10, 0]).target_names == ("10", "0")
    assert pt.classification(numbered, 1).classes == ("p", "q", "r")
    with pytest.raises(ValueError, match="no column '5', which y names"):
        pt.classification(numbered, 5)


# Counts

COUNTED = pd.DataFrame({"k": list("abcd"), "x": [1, 2, 3, 4], "y": list("uvwv"), "n": [9, 4, 0, 7]})


def test_counts_are_repeated_rows():
    counted = pt.classification(COUNTED, "y", counts="n")
    repeated = pt.classification(
        COUNTED.loc[COUNTED.index.repeat(COUNTED["n"])].drop(columns="n"), "y"
    )
    assert counted.index.tolist() == [0] * 9 + [1] * 4 + [3] * 7
    assert counted.classes == ("u", "v") and counted.features == repeated.features
    assert pt.random_forest(counted, size=3) == pt.random_forest(repeated, size=3)
    for (_, ours), (_, theirs) in zip(splits(counted), splits(repeated), strict=True):
        assert ours.origin.tolist() == theirs.index.tolist()


def test_counted_rows_keep_their_weights_and_groups():
    data = pt.regression(COUNTED[["x"]], [1, 2, 3, 4], counts=[2, 1, 0, 2], weights=[5, 6, 7, 8])
    assert data.weights.tolist() == [5, 5, 6, 8, 8]
    parts = pt.holdout(data, groups=list("abba"))
    assert sorted(part.index.tolist() for part in parts) == [[0, 0, 3, 3], [1]]


@pytest.mark.parametrize(
    ("counts", "message"),
    [([1, 0.5], "row 1.*weights="), ([1, -1], "negative"), ([0, 0], "zero"), ([1, 1e12], "limit")],
)
def test_bad_counts_are_refused(counts, message):
    with pytest.raises(ValueError, match=f"counts.*{message}"):
        pt.regression([[0], [1]], [0, 1], counts=counts)


# Data sets from data sets


def test_select_gives_the_data_set_of_those_columns():
    expected = pt.regression(FRAME[["k", "a"]], FRAME["t"])
    assert pt.select(DATA, ["k", "a"]) == pt.select(DATA, [1, 0]) == expected
    assert pt.select(pt.binned(DATA, max_bins=4), ["k", "a"]) == pt.binned(expected, max_bins=4)
    for features in ([], ["a", "a"], ["b"], [2]):
        with pytest.raises(ValueError, match="features"):
            pt.select(DATA, features)


def test_a_data_set_takes_new_targets_and_keeps_its_rows():
    part = pt.take(pt.reweight(DATA, np.arange(60) + 1), [5, 5, 9])
    labelled = pt.classification(part, ["no", "no", "yes"])
    assert (labelled.classes, labelled.columns) == (("no", "yes"), part.columns)
    assert labelled.weights.tolist() == [6, 6, 10] and labelled.origin.tolist() == [5, 5, 9]
    assert pt.regression(labelled, part.y) == part
    assert pt.classification(DATA, "k") == pt.classification(FRAME[["a", "k"]], "k")
    with pytest.raises(ValueError, match="encoded already"):
        pt.regression(DATA, DATA.y, categorical=["a"])


LABELLED = pt.classification(FRAME, "k")
CODES, VALUES = DATA.columns.codes, DATA.columns.distinct


@pytest.mark.parametrize(
    ("data", "change"),
    [
        (DATA, {"weights": np.ones(61)}),
        (DATA, {"weights": -DATA.weights}),
        (DATA, {"weights": DATA.weights * np.nan}),
        (DATA, {"targets": DATA.y}),
        (DATA, {"targets": DATA.targets * np.inf}),
        (DATA, {"classes": (0, 1)}),
        (DATA, {"index": DATA.index + 1}),
        (DATA, {"origin": DATA.origin[1:]}),
        (DATA, {"target_names": ("u", "v")}),
        (DATA, {"features": DATA.features[:1]}),
        (DATA, {"features": DATA.features[::-1]}),
        (DATA, {"features": DATA.features[:1] * 2}),
        (DATA, {"columns": attrs.evolve(DATA.columns, codes=CODES + 1)}),
        (DATA, {"columns": attrs.evolve(DATA.columns, codes=-CODES)}),
        (DATA, {"columns": attrs.evolve(DATA.columns, distinct=VALUES[:-1])}),
        (DATA, {"columns": attrs.evolve(DATA.columns, distinct=-VALUES)}),
        (DATA, {"bins": pt.binned(pt.take(DATA, [0, 1])).bins}),
        (LABELLED, {"targets": LABELLED.targets + 1}),
        (LABELLED, {"targets": LABELLED.targets - 1}),
        (LABELLED, {"classes": ("p", "p", "q")}),
    ],
)
def test_fields_that_do_not_fit_are_refused(data, change):
    with pytest.raises(ValueError, match="don't fit together"):
        attrs.evolve(data, **change)


@pytest.mark.parametrize(
    "data",
    [LABELLED, pt.binned(DATA), pt.take(DATA, [1, 1]), pt.regression(COUNTED, "x", counts="n")],
)
def test_what_the_library_makes_passes_its_own_checks(data):
    assert attrs.evolve(data) == pickle.loads(pickle.dumps(data)) == data
