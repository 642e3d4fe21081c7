"""A model of derived columns equals the model of the same columns worked out by hand."""

import datetime as dt
from functools import partial

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import puretree as pt
from properties.problems import times

numbers = st.none() | st.sampled_from([0.0, 1.0, -2.0, 0.1, 7.5, 1e300, np.inf]) | st.floats(-9, 9)
dates = st.none() | st.datetimes(dt.datetime(1700, 1, 1), dt.datetime(2200, 1, 1))
rows = st.lists(st.tuples(numbers, numbers, dates, st.integers(0, 3)), min_size=6, max_size=20)
sources = st.sampled_from("ab")
PARTS = {"hour": "%H", "weekday": "%u", "day": "%d", "month": "%m", "day_of_year": "%j"}
formulas = st.one_of(
    st.builds(pt.Ratio, sources, sources),
    st.builds(pt.WeightedSum, st.dictionaries(sources, st.floats(-3, 3), min_size=1)),
    st.builds(pt.DatePart, st.just("when"), st.sampled_from(list(PARTS))),
)


def by_hand(formula, row):
    if None in map(row.get, formula.sources):
        return None
    match formula:
        case pt.DatePart(column, part):
            return int(row[column].strftime(PARTS[part])) - (part == "weekday")
        case pt.Ratio(above, below):
            return row[above] / row[below] if row[below] else None
        case pt.WeightedSum(terms):
            first, *others = (weight * row[column] for column, weight in terms)
            return first + others[0] if others else first


def tables(cells, chosen):
    """The original rows, the same with the formulas worked out, and the targets."""
    cells = [*cells, (1.0, 2.0, dt.datetime(2000, 1, 1), 0), (3.0, 1.0, None, 1)]
    X = [{"a": a, "b": b, "when": when} for a, b, when, _ in cells]
    wide = [row | {f.name: by_hand(f, row) for f in chosen} for row in X]
    return X, wide, [row[-1] for row in cells]


@times(1)
@given(rows, rows, st.lists(formulas, min_size=1, max_size=3), st.booleans(), st.integers(0, 2))
def test_derived_columns_give_the_model_of_columns_made_by_hand(train, new, chosen, classes, k):
    make = pt.classification if classes else pt.regression
    boost = partial(pt.gradient_boost, rounds=2, min_samples_leaf=1)
    learner = [pt.grow, partial(pt.random_forest, size=2), boost][k]
    X, wide, y = tables(train, chosen)
    data = pt.derive(make(X, y), chosen)
    np.testing.assert_equal(dict(data.X), dict(make(wide, y).X))
    model = learner(data)

    # Boosting adds date parts, which the table made by hand has under their names.
    chosen = [feature.formula for feature in model.all_features[3:]]
    hand = learner(make(*tables(train, chosen)[1:]))
    trees = [(model, hand)] if k == 0 else zip(model, hand, strict=True)
    assert all(ours.table == theirs.table for ours, theirs in trees)
    X, wide, _ = tables(new, chosen)
    np.testing.assert_array_equal(pt.decision_function(model, X), pt.decision_function(hand, wide))
