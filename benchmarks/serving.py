"""Answering one row from a dict, and starting up to do so: python benchmarks/serving.py

Times are CPU times, in a process that has not loaded the compiled engine.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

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


def microseconds(*calls):
    """The best time of each call, taken in turns so that all see the same machine."""
    timers = [timeit.Timer(call, timer=time.process_time) for call in calls]
    turns = [[timer.timeit(200) / 200 * 1e6 for timer in timers] for _ in range(15)]
    return [min(times) for times in zip(*turns, strict=True)]


def one_row(name):
    X, y, data = problem(name)
    ours = pt.gradient_boost(data, rounds=100)
    peer = lightgbm.LGBMClassifier if name in CLASSIFICATION else lightgbm.LGBMRegressor
    coded = with_ordinal_codes(X)
    booster = peer(n_estimators=100, n_jobs=1, verbose=-1).fit(coded, y).booster_
    row, array = X[:1].to_dict("records")[0], coded[:1]
    os.environ["PURETREE_KERNELS"] = "numpy"
    mine, theirs = microseconds(lambda: pt.predict(ours, row), lambda: booster.predict(array))
    del os.environ["PURETREE_KERNELS"]
    print_row(name, len(row), f"{mine:.0f}", f"{theirs:.0f}", f"{mine / theirs:.2f}x")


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
    print_header("100 boosted trees", "columns", "a dict, µs", "LightGBM on an array, µs", "ratio")
    for name in ("credit", "churn", "ames", "diamonds"):
        one_row(name)

    X, _, data = problem("diamonds")
    row = X[:1].to_dict("records")[0]
    print_header("model", "file, MB", "import, ms", "load", "first row", "in all", "imports numba")
    start_up("100 boosted trees", pt.gradient_boost(data, rounds=100), row)
    start_up(f"default forest on {ROWS:,} rows", pt.random_forest(data), row)


if __name__ == "__main__":
    main()
