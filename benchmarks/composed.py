"""The manual's growers, which call the public steps, beside ``pt.grow`` and scikit-learn.

    python benchmarks/composed.py                      # ten tables, or a FOLDER of Parquet files
    python benchmarks/composed.py --only ames churn --rows 500
    PURETREE_KERNELS=numpy python benchmarks/composed.py   # without the engine
    PYTHONPATH=OTHER python benchmarks/composed.py     # the release that is checked out in OTHER

Each figure is the milliseconds of processor time for one full tree. A table is encoded whole, and
the trees are grown on a sample of its rows, so that small nodes of large tables are timed too.
"""

import argparse
import os
import time
from functools import partial

import numpy as np
import workloads as w
from measure import print_header, print_row, print_setting
from sklearn import tree

import puretree as pt


def build(data):
    split = pt.best_split(data)
    if split is None:
        return pt.leaf(data)
    left, right = pt.partition(data, split)
    return pt.branch(data, split, build(left), build(right))


def extra_tree(data, *, seed):
    rng = np.random.default_rng(seed)

    def at_random(feature, cells):
        if feature.kind == "category":
            return pt.Subset(feature.name, [x for x in feature.levels if rng.random() < 0.5])
        low, high = np.nan_to_num([np.fmin.reduce(cells), np.fmax.reduce(cells)])
        return pt.Threshold(feature.name, rng.uniform(low, high))

    def node(rows):
        offers = map(at_random, rows.features, rows.X.values())
        split = max(offers, key=lambda offer: pt.gain(rows, offer))
        if pt.gain(rows, split) <= 0:
            return pt.leaf(rows)
        left, right = map(node, pt.partition(rows, split))
        return pt.branch(rows, split, left, right)

    return pt.from_root(node(data), data)


OURS = {
    "the recursion": lambda data: pt.from_root(build(data), data),
    "pt.grow": pt.grow,
    "extra tree": partial(extra_tree, seed=0),
}
PEERS = {"scikit-learn's tree": "DecisionTree", "its extra tree": "ExtraTree"}


def milliseconds(fit, *arguments, budget=0.5):
    """The best of as many runs as fit in ``budget`` seconds."""
    times = []
    while sum(times) < budget and len(times) < 20:
        start = time.process_time()
        fit(*arguments)
        times.append(time.process_time() - start)
    return 1000 * min(times)


def times_on(X, y, most_rows):
    is_number = y.dtype.kind == "f"
    rows = np.sort(np.random.default_rng(0).permutation(len(y))[:most_rows])
    data = pt.take((pt.regression if is_number else pt.classification)(X, y), rows)
    # Each run gets new weights, and so a data set that has kept nothing from the last.
    found = [milliseconds(lambda f=f: f(pt.reweight(data, None))) for f in OURS.values()]
    coded = w.with_ordinal_codes(X)[rows]
    for name in PEERS.values():
        peer = getattr(tree, name + ("Regressor" if is_number else "Classifier"))
        found.append(milliseconds(peer(max_features=None, random_state=0).fit, coded, y[rows]))
    return found


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    w.add_table_options(parser)
    parser.add_argument("--rows", type=int, default=2000, help="the most to grow a tree on")
    arguments = parser.parse_args()
    tables = w.chosen_tables(arguments)

    print_setting("numpy", "numba", "scikit-learn")
    if os.environ.get("PURETREE_KERNELS") != "numpy":
        pt.grow(pt.regression(*w.numeric(20_000)))  # a large job, which loads the engine
    print_header("table", *OURS, *PEERS)
    found = []
    for name, read in tables.items():
        found.append(times_on(*read(), arguments.rows))
        print_row(name, *(f"{x:,.2f}" for x in found[-1]))
    print_row("geometric mean", *(f"{x:,.2f}" for x in np.exp(np.log(found).mean(axis=0))))


if __name__ == "__main__":
    main()
