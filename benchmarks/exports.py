"""How export scales with a column's levels, and ONNX Runtime's time beside ``predict``'s.

Run ``python benchmarks/exports.py``. It needs the ``onnx`` extra and onnxruntime.
"""

import time
import timeit
from functools import partial

import numpy as np
import onnxruntime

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


def runtime_beside_predict(rows=10_000):
    rng = np.random.default_rng(0)
    X = {f"x{j}": rng.normal(size=rows) for j in range(9)}
    X["colour"] = rng.choice(["red", "green", "blue"], rows).astype(object)
    y = X["x0"] * X["x1"] + (X["colour"] == "red") + rng.normal(size=rows)
    three_classes = pt.classification(X, np.digitize(y, [-0.5, 1]))
    models = {
        "100 boosted trees": pt.gradient_boost(pt.regression(X, y), rounds=100),
        "forest of 100, 3 classes": pt.random_forest(three_classes, size=100, max_depth=8),
    }
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    print("ONNX Runtime on one thread, and that time over predict's:")
    for name, model in models.items():
        session = onnxruntime.InferenceSession(pt.to_onnx(model).SerializeToString(), options)
        for size, number in ((1, 200), (rows, 1)):
            table = {column: cells[:size] for column, cells in X.items()}
            runtime = seconds(partial(session.run, None, pt.onnx_inputs(model, table)), number)
            ratio = runtime / seconds(partial(pt.predict, model, table), number)
            print(f"  {name}, {size:6,} rows: {runtime * 1e3:.2f} ms, {ratio:.1f}x")


if __name__ == "__main__":
    pt.compile_engine()
    growth_with_levels()
    runtime_beside_predict()
