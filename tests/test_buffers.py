"""Kernels check no bounds, so here their buffers lie between guard bytes, which must not change.

Unset memory holds the guards' pattern too, so reading what was never written changes an answer.
"""

import sys
import tracemalloc
from functools import partial

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import puretree as pt
from properties.layers import in_each_layer
from puretree._engine import buffers, loading
from puretree._engine.exact.workspace import Workspace
from puretree._engine.histogram.grower import HistogramGrower
from puretree.boosting import engine_booster
from puretree.prediction import routes

pytest.importorskip("numba")

GUARD_BYTES = 1024
PATTERN = 0x7B  # which makes a huge integer, and a huge double
SIZES = [1, 2, 3, 9, 64, 65, 257, 700]


class GuardedNumPy:
    """Stands for ``np`` in the engine's modules, and puts guards round what they allocate."""

    def __init__(self):
        self.blocks = []

    def __getattr__(self, name):
        return getattr(np, name)

    def empty(self, shape, dtype=float, name=None):
        size = int(np.prod(shape)) * np.dtype(dtype).itemsize
        block = np.full(size + 2 * GUARD_BYTES + 64, PATTERN, np.uint8)
        start = GUARD_BYTES + -block.ctypes.data % 64
        self.blocks.append((name or f"{shape} of {dtype}", block[:start], block[start + size :]))
        return np.ndarray(shape, dtype, block, start)

    def full(self, shape, value, dtype=None):
        array = self.empty(shape, dtype or np.asarray(value).dtype)
        array[...] = value
        return array

    def zeros(self, shape, dtype=float):
        return self.full(shape, np.zeros((), dtype), dtype)

    def empty_like(self, other):
        return self.empty(other.shape, other.dtype)

    def array(self, *arguments, **options):
        array = np.array(*arguments, **options)
        return array if array.dtype.hasobject else self.full(array.shape, array, array.dtype)

    def overrun(self):
        """The names of the buffers whose guards were written to."""
        return {name for name, *guards in self.blocks if (np.hstack(guards) != PATTERN).any()}


@pytest.fixture
def guarded(monkeypatch):
    for task in loading._TASKS:  # now, as the compiler needs the real NumPy
        monkeypatch.setitem(loading._spent, task, loading._spent[task])
    pt.compile_engine()
    guarded = GuardedNumPy()

    def allocate(workspace, struct, zeroed=False, **sizes):
        """Each field by itself, without the padding to a cache line."""
        owner = workspace.job if struct == "job" else getattr(workspace.job, struct)
        for field, size in sizes.items():
            block = guarded.empty(size, np.uint8, f"{struct}.{field}")
            if zeroed:
                block[:] = 0
            if (struct, field) in workspace._buffers:
                old = workspace.view(struct, field, np.uint8)
                block[: len(old)] = old
            workspace._buffers[struct, field] = block, 0, size
            setattr(owner, field, block.ctypes.data)

    monkeypatch.setattr(Workspace, "_allocate", allocate)
    engine = [m for name, m in sys.modules.items() if name.startswith("puretree._engine.")]
    aligned = buffers.aligned
    for module in [*engine, engine_booster]:
        if getattr(module, "np", None) is np and not module.__name__.endswith("tracing"):
            monkeypatch.setattr(module, "np", guarded)
        if getattr(module, "aligned", None) is aligned:
            monkeypatch.setattr(module, "aligned", lambda *shape: guarded.empty(shape))
    return guarded


def awkward(rows):
    rng = np.random.default_rng(rows)
    frame = pd.DataFrame(
        {
            "distinct": rng.normal(size=rows),
            "gaps": np.where(rng.random(rows) < 0.4, np.nan, rng.integers(0, 40, rows)),
            "constant": 1.0,
            "flag": rng.random(rows) < 0.5,
            "few": pd.Categorical.from_codes(rng.integers(-1, 7, rows), list("abcdefg")),
            "many": pd.Categorical(rng.integers(0, rows // 2 + 1, rows)),
        }
    )
    y = frame["distinct"] + frame["few"].cat.codes % 3 + rng.normal(size=rows)
    return frame.assign(y=y, w=rng.choice([0.25, 1, 3], rows))


def data_sets(frame):
    """Of one target, with weights, of three targets, and of two and eleven classes."""
    X = frame.drop(columns=["y", "w"])
    ranks = frame["y"].argsort().argsort().to_numpy()
    yield pt.regression(X, frame["y"])
    yield pt.regression(X, frame["y"], weights=frame["w"])
    yield pt.regression(X, np.column_stack([frame["y"], ranks, ranks % 2]))
    if len(frame) > 1:
        yield pt.classification(X, 2 * ranks // len(frame))
        yield pt.classification(X, ranks % 11, weights=frame["w"])


def assert_sound(guarded, ask):
    before = len(guarded.blocks)
    definition, engine = in_each_layer(ask)
    assert len(guarded.blocks) > before and not guarded.overrun()
    guarded.blocks.clear()
    if isinstance(engine, np.ndarray):
        np.testing.assert_allclose(engine, definition, rtol=1e-9, atol=1e-9)
    else:
        assert engine == definition


@pytest.mark.parametrize("rows", SIZES)
def test_the_exact_grower(guarded, rows, monkeypatch):
    sets = list(data_sets(awkward(rows)))
    for data in sets:
        assert_sound(guarded, partial(pt.grow, data, max_depth=3))
        assert_sound(guarded, partial(pt.grow, data, max_leaf_nodes=5, max_features=1))
    assert_sound(guarded, partial(pt.grow, sets[0], max_depth=3, monotone={"gaps": 1}))

    monkeypatch.setenv("PURETREE_KERNELS", "numba")  # as whole trees are slow in NumPy
    for data in sets:
        copies = pt.take(data, np.arange(2 * rows) // 3)
        for own in (data, copies, pt.binned(data, max_bins=4)):
            pt.grow(own)
            pt.grow(own, max_leaf_nodes=rows + 1, min_samples_leaf=2)
            pt.random_forest(own, size=2, max_features=1)
    assert not guarded.overrun()


@pytest.mark.parametrize("rows", SIZES[1:])
def test_the_steps_on_nodes_that_shrink_and_grow(guarded, rows, monkeypatch):
    def steps(data):
        data = pt.reweight(data, data.weights)  # which has an empty cache
        split = pt.Threshold("distinct", 0)
        sizes = (rows, rows // 3 + 1, 2 * rows, 2)
        nodes = [pt.take(data, np.arange(size) % rows) for size in sizes]
        return [(pt.best_split(node), pt.gain(node, split), pt.leaf(node)) for node in nodes]

    monkeypatch.setattr("puretree.steps._SECONDS_TO_SET_UP", 0)
    for data in data_sets(awkward(rows)):
        assert_sound(guarded, partial(steps, data))


@pytest.mark.parametrize("rows", SIZES)
def test_boosting_on_one_shard(guarded, rows):
    sets = list(data_sets(awkward(rows)))
    boost = partial(pt.gradient_boost, rounds=2, max_leaf_nodes=6)
    for data in sets:
        assert_sound(guarded, partial(boost, data, validation=data))
    assert_sound(guarded, partial(boost, sets[1], loss=pt.losses.absolute, monotone={"gaps": 1}))
    for leaves in (1, 2, 3):
        assert_sound(guarded, partial(boost, sets[0], max_leaf_nodes=leaves, min_samples_leaf=1))
    assert_sound(guarded, partial(boost, sets[0], max_bins=1000, subsample=1, max_depth=None))


@pytest.mark.parametrize("looks_ahead", [False, True])
@pytest.mark.parametrize("rows", [3, 65, 700])
def test_boosting_on_several_shards(guarded, rows, looks_ahead, monkeypatch):
    def grower(*arguments, **options):
        return HistogramGrower(*arguments, **options | {"looks_ahead": looks_ahead})

    monkeypatch.setenv("PURETREE_KERNELS", "numba")
    frame = awkward(rows)
    for make, table in [
        (pt.regression, frame),
        (pt.classification, frame.assign(y=np.arange(rows) % 5)),
    ]:
        with dask.config.set(scheduler="sync"):
            parts = make(dd.from_pandas(table, npartitions=3), "y", weights="w")
            for leaves, depth in [(32, 10), (1, 10), (2, 10), (None, None)]:
                options = {"max_leaf_nodes": leaves, "max_depth": depth}
                wanted = pt.gradient_boost(make(table, "y", weights="w"), rounds=2, **options)
                with monkeypatch.context() as patch:
                    patch.setattr(engine_booster, "HistogramGrower", grower)
                    assert pt.gradient_boost(parts, rounds=2, **options) == wanted
    assert guarded.blocks and not guarded.overrun()


@pytest.mark.parametrize("rows", [1, 3, 65, 513, 1025])
def test_routing_bits_shapley_values_and_quantiles(guarded, rows, monkeypatch):
    X = awkward(rows).drop(columns=["y", "w"])
    sets = list(data_sets(awkward(65)))
    monkeypatch.setenv("PURETREE_KERNELS", "numba")
    for data in sets[1:]:
        forest = pt.random_forest(data, size=3)
        for model in (pt.grow(data, max_depth=0), forest, pt.gradient_boost(data, rounds=9)):
            assert_sound(guarded, partial(pt.apply, model, X))
            for by_bits in (False, True):
                monkeypatch.setattr(routes, "_suits_bits", lambda *_, answer=by_bits: answer)
                assert_sound(guarded, partial(pt.decision_function, model, X))
        assert_sound(guarded, lambda forest=forest: pt.shap_values(forest, X[:70]).values)
    for train in (sets[1], next(data_sets(awkward(rows)))):
        forest = pt.random_forest(train, size=3)
        assert_sound(guarded, partial(pt.predict_quantiles, forest, train, X[:20], [0, 0.3, 1]))


def test_a_buffer_that_is_too_small_is_noticed(guarded, monkeypatch):
    def too_small(workspace, struct, zeroed=False, **sizes):
        if struct == "rows":
            sizes["order"] //= 2
        allocate(workspace, struct, zeroed, **sizes)

    allocate = Workspace._allocate
    monkeypatch.setattr(Workspace, "_allocate", too_small)
    monkeypatch.setenv("PURETREE_KERNELS", "numba")
    pt.grow(next(data_sets(awkward(64))))
    assert guarded.overrun() == {"rows.order"}


def test_a_tree_without_limits_takes_memory_for_the_splits_that_it_makes(monkeypatch):
    rows = np.arange(140_000)
    data = pt.regression({"id": rows // 2, "x": rows % 7}, rows % 7 > 3, categorical=["id"])
    monkeypatch.setenv("PURETREE_KERNELS", "numba")
    pt.gradient_boost(pt.take(data, rows[:9]), rounds=1)  # so that loading isn't measured
    tracemalloc.start()
    try:
        model = pt.gradient_boost(data, rounds=1, max_depth=None, max_leaf_nodes=None)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert model[0].n_nodes > 1 and peak < 2**29
