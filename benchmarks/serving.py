"""Answering one row from a dict, and starting up to do so: python benchmarks/serving.py

Times are CPU times. A speed is LightGBM's time on an array over ours on a dict or a frame.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path
from unittest import mock

import lightgbm
from measure import print_header, print_row, print_setting
from workloads import CLASSIFICATION, table, with_ordinal_codes

import puretree as pt

ROWS = 10_000

START = """
import json, sys, time
marks = [time.process_time()]
import puretree as pt
marks.append(time.process_time())
model = pt.load(sys.argv[1])
marks.append(time.process_time())
pt.predict(model, json.loads(sys.argv[2]))
marks.append(time.process_time())
print(json.dumps([[b - a for a, b in zip(marks, marks[1:])], "numba" in sys.modules]))
"""


def problem(name):
    X, y = table(name)
    X, y = X[:ROWS], y[:ROWS]
    data = (pt.classification if name in CLASSIFICATION else pt.regression)(X, y)
    return X, y, data


def microseconds(calls, number):
    """The best time of each call, taken in turns so that all see the same machine."""
    timers = [timeit.Timer(call, timer=time.process_time) for call in calls]
    turns = [[timer.timeit(number) / number * 1e6 for timer in timers] for _ in range(7)]
    return [min(times) for times in zip(*turns, strict=True)]


def beside_lightgbm(name):
    """The default model, beside LightGBM with as many trees of the same shape."""
    X, y, data = problem(name)
    ours, coded = pt.gradient_boost(data), with_ordinal_codes(X)
    peer = lightgbm.LGBMClassifier if name in CLASSIFICATION else lightgbm.LGBMRegressor
    shape = {"n_estimators": len(ours), "num_leaves": 32, "max_depth": 10, "learning_rate": 0.02}
    booster = peer(**shape, n_jobs=1, verbose=-1).fit(coded, y).booster_
    row, speeds = X[:1].to_dict("records")[0], []
    for kernels, rows, array, number in (
        ("numpy", row, coded[:1], 100),
        ("numba", row, coded[:1], 100),
        ("numba", X[:2000], coded[:2000], 1),
    ):
        with mock.patch.dict(os.environ, PURETREE_KERNELS=kernels):
            calls = partial(pt.predict, ours, rows), partial(booster.predict, array, num_threads=1)
            mine, theirs = microseconds(calls, number)
        speeds.append(f"{theirs / mine:.1f}x, {mine:,.0f}")
    print_row(name, len(ours), *speeds)


def start_up(title, model, row):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.json"
        pt.save(model, path)
        command = [sys.executable, "-c", START, path, json.dumps(row)]
        runs = [json.loads(subprocess.check_output(command)) for _ in range(3)]
        megabytes = path.stat().st_size / 1e6
    seconds, compiler = min(runs, key=lambda run: sum(run[0]))
    times = [f"{1000 * part:.0f}" for part in (*seconds, sum(seconds))]
    print_row(title, f"{megabytes:.1f}", *times, "yes" if compiler else "no")


def main():
    print_setting("numpy", "lightgbm")
    works = ("a dict, no engine", "a dict", "2,000 rows")
    print_header("default boosting", "trees", *(f"{work}: speed, our µs" for work in works))
    for name in ("credit", "churn", "ames", "diamonds"):
        beside_lightgbm(name)

    X, _, data = problem("diamonds")
    row = X[:1].to_dict("records")[0]
    print_header("model", "file, MB", "import, ms", "load", "first row", "in all", "imports numba")
    start_up("default boosting", pt.gradient_boost(data), row)
    start_up(f"default forest on {ROWS:,} rows", pt.random_forest(data), row)


if __name__ == "__main__":
    main()
