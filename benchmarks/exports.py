"""How export scales with a column's levels, and ONNX Runtime's memory with the number of trees.

Run ``python benchmarks/exports.py``. It needs the ``onnx`` extra and onnxruntime.
"""

import time
import timeit
from functools import partial

import numpy as np
import onnxruntime
from measure import cost

import puretree as pt


def seconds(call, number=1):
    """The least CPU time of three runs."""
    return min(timeit.repeat(call, timer=time.process_time, number=number, repeat=3)) / number


def growth_with_levels():
    print("A full tree on one column, with a leaf for each level:")
    for levels in (2_000, 20_000):
        column = [f"shop {i}" for i in range(levels)]
        y = np.random.default_rng(0).normal(size=levels)
        data = pt.regression({"shop": column}, y, categorical=["shop"])
        tree = pt.grow(data, min_samples_level=1)
        sql = seconds(partial(pt.to_sql, tree, dialect="duckdb"))
        onnx = seconds(partial(pt.to_onnx, tree))
        print(
            f"  {levels:6,} levels, {tree.n_leaves:6,} leaves: SQL {sql:.2f} s, ONNX {onnx:.2f} s"
        )


def many_trees(count, rows=20_000):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 5))
    data = pt.classification(X[:300], rng.integers(10, size=300))
    model = pt.combine(pt.random_forest(data, size=8, max_depth=4).members * (count // 8))
    session = onnxruntime.InferenceSession(pt.to_onnx(model).SerializeToString())
    return lambda: None, partial(session.run, None, pt.onnx_inputs(model, X))


def memory_with_trees():
    print("ONNX Runtime on its default settings, for 20,000 rows of 10 classes:")
    for count in (32, 128, 512, 2048):
        megabytes = cost(many_trees, count, kernels="numpy", budget=0).megabytes
        print(f"  {count:5,} trees: {megabytes:.0f} MB")


if __name__ == "__main__":
    pt.compile_engine()
    growth_with_levels()
    memory_with_trees()
