"""The engine and the definition give equal models, whichever way the engine goes about it."""

import os
from contextlib import ExitStack
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import puretree as pt
from properties.problems import (
    BUILT_IN,
    EVERY,
    awkward,
    directions,
    limits,
    problems,
    tables,
    times,
)
from properties.test_steps import splits_of
from puretree import reference, strategies

pytest.importorskip("numba")

# Settings that send small tables down the paths meant for large ones.
TUNINGS = [
    ("workspace.MOST_HISTOGRAM_LANES", 16),
    ("workspace.PARTITIONS_PER_SORT", 0),
    ("workspace.MOST_LANES_OF_CLASSES", 4),
    ("workspace.BLOCK", 4),
    ("workspace.FEW_ROWS", 0),
    ("workspace.FIRST_NODE_BYTES", 1),
    ("workspace.FIRST_LEVELS", 1),
]
tunings = st.sets(st.sampled_from(TUNINGS))
bins = st.sampled_from([None, None, 2, 6, 255])
ONE_HEIGHT = [
    (criterion, task)
    for criterion, task in EVERY
    if getattr(criterion, "name", "") != "signs"
    and (task in (2, "number", "few", "count") or getattr(criterion, "name", "") == "newton")
]


def on(kernels, compute, tuning=()):
    with ExitStack() as stack:
        stack.enter_context(mock.patch.dict(os.environ, PURETREE_KERNELS=kernels))
        for name, value in tuning:
            stack.enter_context(mock.patch(f"puretree._engine.exact.{name}", value))
        return compute()


def assert_same_as_reference(data, criterion, options, max_bins, tuning):
    data = pt.binned(data, max_bins=max_bins) if max_bins else data
    grown = on("numba", lambda: pt.grow(data, criterion=criterion, **options), tuning)
    assert grown == reference.grow(data, criterion=criterion, **options)


@times(5)
@given(problems(ordered=True, copies=True), limits, bins, tunings)
def test_the_engine_equals_the_reference(problem, options, max_bins, tuning):
    assert_same_as_reference(*problem, options, max_bins, tuning)


@times(3)
@given(awkward, limits, bins, tunings)
def test_the_engine_equals_the_reference_on_awkward_tables(data, options, max_bins, tuning):
    assert_same_as_reference(data, None, options, max_bins, tuning)


@times(2)
@given(problems(weights=("extreme",), max_rows=30), limits, bins, tunings)
def test_the_engine_equals_the_reference_under_extreme_weights(problem, options, max_bins, tuning):
    assert_same_as_reference(*problem, options, max_bins, tuning)


@times(2)
@given(problems(min_rows=200, max_rows=900, max_levels=70, copies=True), limits, bins, tunings)
def test_the_engine_equals_the_reference_on_many_rows_and_levels(
    problem, options, max_bins, tuning
):
    assert_same_as_reference(*problem, options | {"max_depth": 4}, max_bins, tuning)


@times(2)
@given(problems(ONE_HEIGHT, ordered=True), limits, bins, tunings, st.data())
def test_the_engine_equals_the_reference_under_constraints(
    problem, options, max_bins, tuning, draws
):
    monotone = draws.draw(directions(problem[0]))
    assert_same_as_reference(*problem, options | {"monotone": monotone}, max_bins, tuning)


@times(0.5)
@given(problems(ordered=True, copies=True), st.sampled_from([1, 3, 0.2]), st.data())
def test_best_split_and_refit_are_the_same_on_both_layers(problem, leaf_rows, draws):
    data, criterion = problem
    columns = draws.draw(st.lists(st.sampled_from(list(data.X)), max_size=4))
    tree, others = pt.grow(data), pt.take(data, slice(int(data.weights.argmax()), None))

    def found():
        split = pt.best_split(data, criterion, columns, leaf_rows)
        return split, pt.refit(tree, others, criterion=criterion)

    with mock.patch("puretree.steps._SECONDS_TO_SET_UP", 1e-9):
        assert on("numba", found) == on("numpy", found)


@st.composite
def steps_on(draw, data):
    """Some rows with weight, perhaps repeated, and a split and options to try on them."""
    rows = draw(st.lists(st.integers(0, len(data) - 1), max_size=2 * len(data)))
    options = {
        "features": st.lists(st.sampled_from(list(data.X)), max_size=4),
        "min_samples_leaf": st.sampled_from([2, 0.3]),
        "min_samples_level": st.sampled_from([1, 3]),
    }
    if data.targets.size == len(data) and len(data.classes or "ab") == 2:
        options["monotone"] = directions(data)
    chosen = draw(st.just({}) | st.fixed_dictionaries({}, optional=options))
    return [*rows, int(data.weights.argmax())], draw(splits_of(data)), chosen


@given(problems(BUILT_IN, ordered=True) | st.tuples(awkward, st.none()), bins, tunings, st.data())
def test_steps_that_share_a_workspace_equal_the_definition(problem, max_bins, tuning, draws):
    data, criterion = problem
    data = pt.binned(data, max_bins=max_bins) if max_bins else data
    steps = draws.draw(st.lists(steps_on(data), min_size=2, max_size=4))

    def found():
        fresh = pt.reweight(data, data.weights)  # which has an empty cache
        answers = []
        for rows, split, options in [*steps, *steps]:
            node = pt.take(fresh, rows)
            for own_options in (options, steps[0][2]):
                answers.append(pt.gain(node, split, criterion))
                answers.append(pt.best_split(node, criterion, **own_options))
                answers.append(pt.leaf(node, criterion))
        return answers

    with mock.patch("puretree.steps._SECONDS_TO_SET_UP", 0):
        assert on("numba", found, tuning) == on("numpy", found)


def test_the_engine_equals_the_reference_on_every_kind_of_time():
    rng = np.random.default_rng(0)
    steps = rng.integers(10**9, size=(2, 60)).astype("m8[us]")
    X = {"when": np.datetime64("2024-02-29") + steps[0], "how_long": steps[1]}
    X["when"][::7] = np.datetime64("NaT", "us")
    assert_same_as_reference(pt.regression(X, rng.random(60)), None, {}, None, ())


any_task = st.sampled_from([2, 3, "number", "pair"])


@times(0.4)
@given(any_task.flatmap(lambda task: tables(task, copies=True)), limits)
def test_forests_and_adaboost_give_equal_models_on_both_layers(data, options):
    def learnt():
        state = data.classes and pt.boost_step(pt.BoostState(data))
        return pt.random_forest(data, size=3, **options), state and pt.boost_step(state)

    assert on("numba", learnt) == on("numpy", learnt)


@given(strategies.datasets(ordered=True), st.data())
def test_predictions_are_the_same_on_both_layers_and_any_number_of_threads(data, draws):
    model = draws.draw(strategies.ensembles(data) | strategies.trees(data))
    expected = on("numpy", lambda: pt.decision_function(model, data))
    for layer, workers in ("numba", 1), ("numba", 3), ("numpy", 3):
        found = on(layer, lambda n=workers: pt.decision_function(model, data, workers=n))
        np.testing.assert_array_equal(found, expected)
