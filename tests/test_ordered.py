"""Reading categories whose levels have an order."""

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import puretree as pt

SIZES = ["small", "medium", "large", "huge"]
SEEN = ["large", "small", None, "small"]
FEATURE = pt.Feature("size", "category", SIZES, ordered=True)
PANDAS = pd.Series(pd.Categorical(SEEN, SIZES, ordered=True))
ARROW = pa.array(PANDAS)


def read(column, **options):
    return pt.regression({"size": column}, range(len(column)), **options)


@pytest.mark.parametrize(
    "column",
    [
        PANDAS,
        ARROW,
        pa.chunked_array([ARROW[:1], ARROW[1:]]),
        pd.Series(pd.arrays.ArrowExtensionArray(ARROW)),
        pl.Series(SEEN, dtype=pl.Enum(SIZES)),
    ],
)
def test_an_ordered_dtype_is_the_same_as_a_declared_order(column):
    data = read(column)
    assert data == read(SEEN, ordered={"size": SIZES})
    assert data.features == (FEATURE,) and data.X["size"].tolist() == SEEN
    assert data.columns.codes.tolist() == [[3, 1, 0, 1]]


def test_options_override_the_dtype():
    assert read(PANDAS, categorical=["size"]) == read(SEEN)
    assert read(PANDAS, ordered={0: SIZES[::-1]}).features[0].levels == tuple(SIZES[::-1])


def test_numbers_and_padded_text_find_their_levels():
    assert read([3.0, 1.0, None], ordered={"size": [3, 2, 1]}).X["size"].tolist() == [3, 1, None]
    assert read([" large"], ordered={"size": SIZES}).X["size"].tolist() == ["large"]


@pytest.mark.parametrize(
    ("ordered", "message"),
    [
        ({"size": ["small", "medium"]}, "'large', which has no place in the order"),
        ({"size": [*SIZES, "small"]}, "repeats a level"),
        ({"size": [*SIZES, None]}, "missing one"),
        ({"size": set(SIZES)}, "Pass a list"),
        ({"size": "small"}, "Pass a list"),
        ({"Size": SIZES}, "no column 'Size'"),
        (["size"], "Pass a dict"),
    ],
)
def test_a_bad_order_is_refused(ordered, message):
    with pytest.raises((TypeError, ValueError), match=message):
        read(SEEN, ordered=ordered)


def test_chunks_in_different_orders_are_refused():
    backwards = pa.array(PANDAS.cat.reorder_categories(SIZES[::-1]))
    with pytest.raises(ValueError, match="in one chunk"):
        read(pa.chunked_array([ARROW, backwards]))


def test_a_declared_level_goes_by_its_place_and_an_undeclared_one_is_refused():
    X = {"size": ["medium", "large", "large"]}
    tree = pt.grow(pt.regression(X, [1, 2, 2], ordered={"size": SIZES}))
    assert pt.predict(tree, {"size": SIZES}).tolist() == [1, 1, 2, 2]
    with pytest.raises(ValueError, match="'tiny', which has no place in the order"):
        pt.predict(tree, {"size": ["large", "tiny"]})
