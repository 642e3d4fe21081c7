"""The steps of growth, constraints and ordered columns at their corners."""

import datetime as dt
import gc
import pickle
import sys
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor

import attrs
import numpy as np
import pandas as pd
import pytest

import puretree as pt
from properties.layers import in_each_layer

AGES = pt.regression({"age": [10, 20, 30, 40], "town": [*"abab"]}, [1, 3, 5, 11])


def test_a_branch_has_its_regions_numbers_whatever_its_children_say():
    built = pt.branch(AGES, pt.Threshold("age", 25), pt.Leaf(0), pt.Leaf(0))
    assert (built.value, built.rows, built.weight, built.gain) == (5, 4, 4, 9)


def test_a_side_may_be_empty_and_then_has_no_leaf():
    left, right = pt.partition(AGES, pt.Threshold("age", 0))
    assert (len(left), right) == (0, AGES)
    with pytest.raises(ValueError, match="no rows"):
        pt.leaf(left)


def test_equal_gains_go_to_the_column_listed_first():
    data = pt.regression({"a": [0, 1], "b": [0, 1]}, [0, 1])
    assert [pt.best_split(data, features=order).feature for order in (["a", "b"], [1, 0])] == [
        *"ab"
    ]


def test_a_raw_table_is_routed_with_levels_and_dates_as_it_has_them():
    X = pd.DataFrame({"code": ["Aa", "AA", None], "day": pd.to_datetime(["2020", "2030", None])})
    assert pt.goes_left(pt.Subset("code", {"Aa"}, True), X).tolist() == [True, False, True]
    assert pt.goes_left(pt.Threshold("day", dt.date(2025, 1, 1)), X).tolist() == [
        True,
        False,
        False,
    ]
    assert pt.goes_left(pt.IsMissing("day"), X).tolist() == [False, False, True]
    assert pt.goes_left(pt.Threshold("x1", 5), [[9, 1], [1, 9]]).tolist() == [True, False]


@pytest.mark.parametrize(
    ("split", "message"),
    [
        (pt.Threshold("town", 1), "Subset"),
        (pt.Subset("age", {10}), "Threshold"),
        (pt.IsMissing("height"), "no column 'height'"),
        ("age < 3", "not a split"),
    ],
)
def test_a_split_that_does_not_fit_the_data_is_refused(split, message):
    with pytest.raises((TypeError, ValueError), match=message):
        pt.partition(AGES, split)


def test_a_forbidden_split_makes_no_branch_and_refit_collapses_it():
    counts = pt.regression({"x": [0, 1, 2, 3]}, [1, 1, 9, 9])
    tree, sparse = pt.grow(counts, criterion=pt.poisson), pt.regression(counts, [0, 0, 2, 6])
    assert pt.gain(sparse, tree.root.split, pt.poisson) == -np.inf
    with pytest.raises(ValueError, match="forbids"):
        pt.branch(sparse, tree.root.split, pt.Leaf(0), pt.Leaf(4), pt.poisson)
    assert pt.refit(tree, sparse).root == pt.Leaf(2, 4, 4)


def test_rounding_once_is_honoured_without_a_value():
    """One grid for the whole tree is too coarse for the small targets, so they can't steer."""
    data = pt.regression(np.arange(9)[:, None], [0, 1, 1, 1, 1, 1, 1, 1, 1e30])
    once = attrs.evolve(pt.squared_error, rescale=False)
    assert pt.grow(data).root.left.split.threshold == 0.5
    assert pt.grow(data, criterion=once).root.left.split.threshold == 3.5


@pytest.mark.parametrize(
    ("below", "above", "stored"),
    [(42.1, 42.2, 42.15), (-0.3, 0.4, 0.05), (1e-9, 2e-9, 1.5e-9), (1, 1 + 2**-52, 1 + 2**-52)],
)
def test_a_threshold_is_a_short_decimal_where_one_separates(below, above, stored):
    data = pt.regression([[below], [above]], [0, 1])
    assert pt.grow(data).root.split.threshold == pt.best_split(data).threshold == stored


def test_a_declared_level_that_training_never_saw_goes_by_its_place():
    order = {"grade": [*"EDCBA"]}
    data = pt.regression({"grade": [*"DDDA"]}, [1, 1, 1, 5], ordered=order)
    assert pt.predict(pt.grow(data), {"grade": [*"EDCBA"]}).tolist() == [1, 1, 1, 5, 5]


@pytest.mark.parametrize("learner", [pt.grow, pt.random_forest, pt.gradient_boost])
@pytest.mark.parametrize(
    ("data", "monotone", "message"),
    [
        (AGES, {"town": 1}, "'town', whose levels have no order.*ordered="),
        (AGES, {"aeg": 1}, "'aeg', which is not a column"),
        (AGES, {"age": 2}, r"monotone\['age'\]=2"),
        (AGES, [1, 0], "Pass a dict"),
        (pt.classification(AGES, [*"abca"]), {"age": 1}, "two classes, but there are 3"),
        (pt.regression(AGES, np.eye(4)[:, :2]), {"age": 1}, "one target, but there are 2"),
    ],
)
def test_a_constraint_that_means_nothing_is_refused(learner, data, monotone, message):
    with pytest.raises((TypeError, ValueError), match=message):
        learner(data, monotone=monotone)


def test_constrained_boosting_goes_on_only_from_a_model_that_keeps_the_constraint():
    x = np.arange(200)
    data, options = pt.regression({"x": x}, x / 50 + np.sin(x / 9)), {"monotone": {"x": 1}}
    whole = pt.gradient_boost(data, rounds=4, **options)
    assert pt.gradient_boost(data, rounds=2, start=whole[:2], **options) == whole
    with pytest.raises(ValueError, match="start was not grown under"):
        pt.gradient_boost(data, start=pt.gradient_boost(data, rounds=2), **options)


def build(data, criterion=None, **options):
    split = pt.best_split(data, criterion, **options)
    if split is None:
        return pt.leaf(data, criterion)
    left, right = (build(part, criterion, **options) for part in pt.partition(data, split))
    return pt.branch(data, split, left, right, criterion)


def noisy(rows=200):
    X = np.random.default_rng(0).random((rows, 5))
    return pt.classification(X[:, :4], X[:, 0] + X[:, 1] + X[:, 4] > 1.5)


@pytest.mark.parametrize("kernels", ["numpy", "numba"])
def test_what_the_steps_keep_is_in_no_pickle_and_goes_with_the_data(kernels, monkeypatch):
    if kernels == "numba":
        pytest.importorskip("numba")
    monkeypatch.setenv("PURETREE_KERNELS", kernels)
    data = noisy()
    gc.disable()  # so that a cycle would keep the memory
    try:
        build(data)
        pt.leaf(data)
        assert (data, hash(data)) == (noisy(), hash(noisy()))
        assert pickle.dumps(data) == pickle.dumps(noisy())
        targets = weakref.ref(data.targets)
        del data
        assert targets() is None
    finally:
        gc.enable()


def test_threads_may_run_recursions_on_one_data_set():
    data = noisy()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(3) as threads:
            roots = list(threads.map(build, [data] * 6))
    finally:
        sys.setswitchinterval(interval)
    assert roots == [pt.grow(data).root] * 6


def test_each_step_asks_a_users_criterion_afresh():
    def penalised(left, right):
        return pt.gini.gain(left, right) - penalty

    data = noisy(5000)  # enough for the criterion to be compiled
    criterion = pt.Criterion(penalised, name="gini")
    unpenalised = pt.best_split(data)
    gained = pt.gain(data, unpenalised)
    for penalty in (0.01, 0.02, 1):
        assert pt.best_split(data, criterion) == (unpenalised if penalty < gained else None)
        assert pt.gain(data, unpenalised, criterion) == gained - penalty


def test_a_fraction_of_the_rows_is_one_of_each_nodes_own():
    pytest.importorskip("numba")
    X = np.random.default_rng(0).random((100, 4))
    definition, engine = in_each_layer(
        lambda: build(pt.regression(X, X[:, 0] ** 9), min_samples_leaf=0.3)
    )
    assert engine == definition
    for _, node in pt.nodes(engine):
        if isinstance(node, pt.Branch):
            assert min(node.left.rows, node.right.rows) >= 0.3 * node.rows


def test_a_recursion_leaves_each_row_out_with_its_copies():
    rng = np.random.default_rng(0)
    X = {"shop": rng.integers(40, size=150), "x": rng.random(150)}
    table = pt.regression(X, X["shop"] % 3 + rng.normal(size=150), categorical=["shop"])
    data = pt.take(table, rng.integers(150, size=300))
    assert build(data) == pt.grow(data).root


def test_the_steps_go_on_after_ctrl_c_in_the_engine(monkeypatch):
    def interrupt():
        raise KeyboardInterrupt

    pytest.importorskip("numba")
    monkeypatch.setenv("PURETREE_KERNELS", "numba")
    data = noisy()
    root = build(data, pt.entropy)  # whose gains the engine asks Python for
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("puretree._engine.exact.grower.stop_if_called_off", interrupt)
        pt.gain(data, root.split, pt.entropy)
    assert pt.gain(data, root.split, pt.entropy) == root.gain
    assert build(data, pt.entropy) == root


@pytest.mark.parametrize("kernels", ["numpy", "numba"])
def test_a_small_node_takes_no_memory_for_its_tables_values(kernels, monkeypatch):
    if kernels == "numba":
        pytest.importorskip("numba")
    monkeypatch.setenv("PURETREE_KERNELS", kernels)
    x = np.arange(2.0**18)  # so many that the values are kept as float32
    node = pt.take(pt.regression({"x": x}, x % 7), slice(30))
    build(noisy())  # so that loading isn't measured
    pt.grow(node)
    tracemalloc.start()
    try:
        build(node)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 2**20


def test_a_subset_may_name_more_levels_than_a_node_has_rows():
    towns = [*"abcdefgh", None]
    node = pt.take(pt.regression({"town": towns}, range(9)), [0, 7, 8])
    split = pt.Subset("town", {*"abcdxyz"}, missing_left=True)
    assert pt.goes_left(split, node).tolist() == [True, False, True]
