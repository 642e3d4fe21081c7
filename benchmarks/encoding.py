"""Making a data set from a pandas frame: python benchmarks/encoding.py

Every fit pays this, so it is shown as a share of scikit-learn's time for one full tree.
"""

import time
import timeit

from measure import print_header, print_row, print_setting
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from workloads import CLASSIFICATION, REGRESSION, table, with_ordinal_codes

import puretree as pt


def compare(name):
    X, y = table(name)
    classifying = name in CLASSIFICATION
    make = pt.classification if classifying else pt.regression
    peer = DecisionTreeClassifier() if classifying else DecisionTreeRegressor()
    text = X.select_dtypes(exclude=["number", "bool"])
    objects, strings = (X.astype(dict.fromkeys(text, dtype)) for dtype in (object, "string"))
    coded = with_ordinal_codes(X)
    calls = lambda: make(objects, y), lambda: make(strings, y), lambda: peer.fit(coded, y)
    timers = [timeit.Timer(call, timer=time.process_time) for call in calls]
    turns = [[timer.timeit(1) for timer in timers] for _ in range(3 + 500_000 // X.size)]
    best = [1000 * min(times) for times in zip(*turns, strict=True)]
    print_row(name, *X.shape, *(f"{ms:.2f}" for ms in best), f"{best[0] / best[-1]:.0%}")


if __name__ == "__main__":
    print_setting("numpy", "pandas", "scikit-learn")
    print_header("table", "rows", "columns", "text as objects, ms", "as strings", "tree", "share")
    for name in CLASSIFICATION | REGRESSION:
        compare(name)
