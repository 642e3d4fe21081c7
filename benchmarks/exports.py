"""What a default boosted model costs in ONNX Runtime and in four databases, and how exports scale.

    python benchmarks/exports.py               # everything
    python benchmarks/exports.py onnx duckdb   # only the default models, in these

It needs what the tests need, and starts its database servers as they do.
"""

import sys
import time
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from measure import best_times, cost, print_header, print_row, print_setting
from sklearn import datasets

import puretree as pt

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.engines import CONNECT, DIALECTS, Engine

ROWS = {"onnx": 2000, "sqlite": 300, "duckdb": 4096, "postgres": 300, "mysql": 100}


def friedman():
    X, y = datasets.make_friedman1(10_000, noise=1, random_state=0)
    return pd.DataFrame(X).add_prefix("x"), y


def ratings(rows=40_000, users=4000, items=300):
    rng = np.random.default_rng(0)
    user = rng.integers(users, size=rows)
    item = rng.integers(items, size=rows)
    y = rng.normal(size=users)[user] + rng.normal(size=items)[item] + rng.normal(size=rows)
    X = pd.DataFrame({"user": [f"user {i}" for i in user], "item": [f"item {i}" for i in item]})
    return X, y


def default_models():
    """Each table's name, its default model, and its rows."""
    X, y = friedman()
    yield "Friedman", pt.gradient_boost(pt.regression(X, y)), X
    X, y = datasets.load_digits(return_X_y=True, as_frame=True)
    yield "digits, 10 classes", pt.gradient_boost(pt.classification(X, y)), X
    X, y = ratings()
    yield "4,000 levels", pt.gradient_boost(pt.regression(X, y, categorical=list(X))), X


def timed(call, *arguments, **options):
    start = time.perf_counter()
    result = call(*arguments, **options)
    return result, time.perf_counter() - start


def check(found, model, rows):
    np.testing.assert_allclose(found, pt.predict(model, rows), rtol=1e-12, atol=1e-12)


def first_rows(X, count):
    return X.iloc[np.arange(count) % len(X)]


def in_onnx(model, X):
    file, exporting = timed(lambda: pt.to_onnx(model).SerializeToString())
    session, loading = timed(onnxruntime.InferenceSession, file)
    rows = first_rows(X, ROWS["onnx"])
    batch = pt.onnx_inputs(model, rows)
    singles = [{name: column[i : i + 1] for name, column in batch.items()} for i in range(100)]
    check(session.run(None, batch)[0], model, rows)
    singly, together = best_times(
        [lambda: [session.run(None, row) for row in singles], lambda: session.run(None, batch)], 1
    )
    return (
        f"{len(file) / 1e6:.1f} MB",
        f"{exporting:.1f} s",
        f"{loading:.2f} s",
        f"{together / len(rows) * 1e6:,.0f} µs",
        f"{singly / len(singles) * 1e6:,.0f} µs for a row alone",
    )


def query_in_duckdb(sql, rows):
    engine = Engine("duckdb", CONNECT["duckdb"]())
    engine.load(rows.to_dict("list"))
    return lambda: None, partial(engine.select, sql)


def in_database(engine, model, X):
    """A query of one row stands for preparing, and the rest of a longer one for its rows."""
    sql, exporting = timed(pt.to_sql, model, dialect=engine.dialect)
    rows = first_rows(X, ROWS[engine.dialect])
    memory = ""
    if engine.dialect == "duckdb":
        preparing, megabytes = cost(query_in_duckdb, sql, rows[:1], budget=0)
        memory = f"{megabytes:,.0f} MB to prepare"
    else:
        engine.load(rows[:1].to_dict("list"))
        # Each text differs by its spaces, since a driver keeps the statements that it has prepared.
        preparing = min(timed(engine.select, sql + " " * spaces)[1] for spaces in (1, 2))
    engine.load(rows.to_dict("list"))
    found, running = timed(engine.select, sql)
    check(found, model, rows)
    return (
        f"{len(sql.encode()) / 1e6:.1f} MB",
        f"{exporting:.1f} s",
        f"{preparing:.2f} s",
        f"{(running - preparing) / len(rows) * 1e6:,.0f} µs",
        memory,
    )


def costs_of_default_models(targets):
    models = list(default_models())
    print_header("in", "table", "trees", "size", "export", "prepare", "each row", "")

    def print_rows(target, measure):
        for name, model, X in models:
            print_row(target, name, f"{len(model.members):,}", *measure(model, X))

    for target in targets:
        if target == "onnx":
            print_rows(target, in_onnx)
            continue
        try:
            with CONNECT[target]() as connection:
                print_rows(target, partial(in_database, Engine(target, connection)))
        except pytest.skip.Exception as absent:
            print_row(target, absent)
    print()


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
    print_setting("onnxruntime", "duckdb")
    pt.compile_engine()
    targets = ["onnx", *DIALECTS]
    chosen = [target for target in targets if target in sys.argv]
    costs_of_default_models(chosen or targets)
    if not chosen:
        growth_with_levels()
        memory_with_trees()
