"""The public steps compose into ``grow``, and each does what the textbook says."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import puretree as pt
from properties import oracles
from properties.problems import BUILT_IN, OTHERS, awkward, problems, times


def build(data, criterion):
    split = pt.best_split(data, criterion)
    if split is None:
        return pt.leaf(data, criterion)
    left, right = pt.partition(data, split)
    return pt.branch(data, split, build(left, criterion), build(right, criterion), criterion)


@given(problems(BUILT_IN + OTHERS, ordered=True, copies=True))
def test_the_plain_recursion_equals_grow(problem):
    data, criterion = problem
    built = pt.from_root(build(data, criterion), data, criterion=criterion)
    assert built == pt.grow(data, criterion=criterion)


@given(awkward)
def test_the_plain_recursion_equals_grow_on_awkward_tables(data):
    assert pt.from_root(build(data, None), data) == pt.grow(data)


@st.composite
def splits_of(draw, data):
    """Any split, good or not, and perhaps with every row on one side."""
    feature = draw(st.sampled_from(data.features))
    if feature.kind == "category":
        levels = st.sets(st.sampled_from(feature.levels))
        split = st.builds(pt.Subset, st.just(feature.name), levels, st.booleans())
    else:
        cells = st.sampled_from([0.0, *(x for x in data.X[feature.name] if x == x)])
        split = st.builds(pt.Threshold, st.just(feature.name), cells, st.booleans())
    return draw(split | st.just(pt.IsMissing(feature.name)))


@times(2)
@given(problems(BUILT_IN, ordered=True), st.data())
def test_any_split_routes_partitions_and_gains_as_defined(problem, draws):
    data, criterion = problem
    split = draws.draw(splits_of(data))
    left = np.array([oracles.goes_left(split, x) for x in data.X[split.feature]])
    for X in (data, data.X):
        assert pt.goes_left(split, X).tolist() == left.tolist()
    parts = pt.partition(data, split)
    assert [part.index.tolist() for part in parts] == [
        data.index[s].tolist() for s in (left, ~left)
    ]
    expected = 0
    if data.weights[left].any() and data.weights[~left].any():
        expected = oracles.gains(criterion.name, oracles.targets(data), data.weights, left)
    assert pt.gain(data, split, criterion) == pytest.approx(expected, abs=1e-10)


@given(problems(BUILT_IN, max_levels=8), st.data())
def test_no_split_gains_more_than_the_best_of_its_column(problem, draws):
    data, criterion = problem
    split = draws.draw(splits_of(data))
    best = pt.best_split(data, criterion, features=[split.feature])
    assert best == pt.best_split(pt.select(data, [split.feature]), criterion)
    most = 0 if best is None else pt.gain(data, best, criterion)
    assert pt.gain(data, split, criterion) <= most + 1e-10
