"""The histogram engine gives the trees that ``boosting/round.py`` defines, however it is run."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import puretree as pt
from properties.test_engine import on
from puretree import losses, strategies

pytest.importorskip("numba")
from puretree._engine.histogram.grower import HistogramGrower

TENTHS = st.integers(0, 100).map(lambda n: n / 10)


def tables(task=None, **options):
    sizes = {"min_rows": 2, "max_rows": 150, "max_levels": 12, "max_columns": 4}
    return strategies.datasets(task, ordered=True, copies=True, **sizes | options)


PROBLEMS = st.one_of(
    st.tuples(tables(weights=("equal", "whole", "fractional", "extreme")), st.none()),
    st.tuples(tables(n_classes=2), st.just(losses.exponential)),
    st.tuples(tables(targets=TENTHS), st.sampled_from([losses.poisson, losses.tweedie()])),
    st.tuples(tables("regression"), st.sampled_from([losses.quantile(0.8), losses.huber(1)])),
)
OPTIONS = st.fixed_dictionaries(
    {"seed": st.integers(0, 9), "learning_rate": st.sampled_from([0.1, 1.0])},
    optional={
        "subsample": st.sampled_from([0.2, 1.0]),
        "max_cuts": st.sampled_from([None, 2, 5]),
        "max_bins": st.sampled_from([None, 3, 20]),
        "max_features": st.sampled_from([None, 1]),
        "max_depth": st.sampled_from([None, 0, 2]),
        "max_leaf_nodes": st.sampled_from([None, 1, 2, 7]),
        "min_samples_leaf": st.sampled_from([1, 3, 0.1]),
        "min_samples_split": st.just(9),
        "min_samples_level": st.just(1),
        "min_impurity_decrease": st.just(0.003),
        "min_hessian": st.sampled_from([0, 0.7]),
        "l2": st.sampled_from([0, 5]),
        "shrink": st.just(0),
    },
)


def on_both(data, **options):
    return [on(layer, lambda: pt.gradient_boost(data, **options)) for layer in ("numba", "numpy")]


@given(PROBLEMS, OPTIONS)
def test_both_layers_give_equal_models(problem, options):
    data, loss = problem
    compiled, defined = on_both(data, rounds=2, loss=loss, **options)
    assert compiled == defined


def test_both_layers_agree_where_only_rounding_tells_the_rows_apart():
    weights = [1.0] * 10 + [1e-100, 1e9, 1.0]
    data = pt.classification({"x": [0] * 11 + [1, 0]}, [0] * 12 + [1], weights=weights)
    compiled, defined = on_both(data, rounds=2)
    assert compiled == defined


@settings(max_examples=settings().max_examples // 2)
@given(
    tables(targets=TENTHS, min_rows=30),
    st.sampled_from([losses.squared, losses.absolute, losses.poisson]),
    OPTIONS,
    st.lists(st.sampled_from([1, -1, 0]), min_size=4, max_size=4),
)
def test_both_layers_give_equal_constrained_models(data, loss, options, directions):
    in_order = [f.name for f in data.features if f.ordered or f.kind != "category"]
    monotone = dict(zip(in_order, directions, strict=False))
    compiled, defined = on_both(data, rounds=2, loss=loss, monotone=monotone, **options)
    assert compiled == defined


@settings(max_examples=settings().max_examples // 5)
@given(PROBLEMS)
def test_both_layers_stop_at_the_same_round_on_the_same_folds(problem):
    data, loss = problem
    with mock.patch("puretree.boosting.schedule._LONGEST_DISTANCE", 0.3):
        compiled, defined = on_both(data, loss=loss, max_depth=2, learning_rate=1.0)
    assert compiled == defined


def test_both_layers_agree_on_columns_too_wide_for_a_byte():
    rng = np.random.default_rng(0)
    level, x = rng.integers(400, size=1500), rng.normal(size=1500)
    data = pt.regression({"level": level, "x": x}, level % 3 + x, categorical=["level"])
    for options in ({}, {"max_bins": None, "max_cuts": None}):
        compiled, defined = on_both(data, rounds=2, max_depth=3, **options)
        assert compiled == defined and compiled.columns_used == {"level", "x"}


@pytest.mark.parametrize("classes", [0, 5])
def test_both_layers_agree_on_many_columns_of_each_kind(classes):
    rng = np.random.default_rng(0)
    sizes = [2, 3, 5, 9, 20, 31, 33, 40, 200, 300, 1500]
    columns = {f"{kind}{size}": rng.integers(size, size=2500) for size in sizes for kind in "cn"}
    y = sum(np.sin(column) for column in columns.values())
    make, y = (pt.classification, y.round() % classes) if classes else (pt.regression, y)
    data = make(columns, y, categorical=[name for name in columns if name[0] == "c"])
    for options in ({}, {"subsample": 1, "max_cuts": None, "max_leaf_nodes": 6}):
        compiled, defined = on_both(data, rounds=3, max_depth=3, max_features=0.2, **options)
        assert compiled == defined


@given(PROBLEMS, OPTIONS, st.integers(2, 4), st.sampled_from([None, 3]))
def test_threads_that_share_the_rows_give_the_same_model(problem, options, workers, rounds):
    data, loss = problem
    options |= {"loss": loss, "rounds": rounds, "patience": 1}
    with mock.patch("puretree.boosting.booster._CELLS_WORTH_A_THREAD", 1):
        shared = on("numba", lambda: pt.gradient_boost(data, workers=workers, **options))
    assert shared == on("numba", lambda: pt.gradient_boost(data, **options))


@given(PROBLEMS, OPTIONS, st.integers(3, 12), st.integers(1, 3), st.integers(2, 32))
def test_looking_ahead_gives_the_same_trees(problem, options, leaves, workers, most_open):
    data, loss = problem
    options |= {"loss": loss, "rounds": 3, "max_leaf_nodes": leaves, "validation": data}

    def as_on_a_cluster(*arguments, **_):
        return HistogramGrower(*arguments, opens_many=True, looks_ahead=True)

    with (
        mock.patch("puretree.boosting.booster._CELLS_WORTH_A_THREAD", 1),
        mock.patch("puretree._engine.histogram.grower._MAX_OPEN_NODES", most_open),
        mock.patch("puretree.boosting.engine_booster.HistogramGrower", as_on_a_cluster),
    ):
        ahead = on("numba", lambda: pt.gradient_boost(data, workers=workers + 1, **options))
    assert ahead == on("numba", lambda: pt.gradient_boost(data, **options))


@given(PROBLEMS, OPTIONS)
def test_steps_from_state_to_state_make_the_model_of_one_run(problem, options):
    data, loss = problem
    first = pt.GradientState(data, loss=loss, **options)
    last = pt.gradient_step(pt.gradient_step(first))
    assert last.model == pt.gradient_boost(data, rounds=2, loss=loss, **options)
    assert (last.scores.squeeze() == pt.decision_function(last.model, last.data).squeeze()).all()
    assert first == pt.GradientState(data, loss=loss, **options) != last
    assert not np.ptp(first.scores, axis=0).any()
