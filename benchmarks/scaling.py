"""How costs grow with rows, workers and constraints; start-up; and checks at five million rows.

python benchmarks/scaling.py [names of the functions in PARTS]
"""

import os
import pickle
import subprocess
import sys
import tempfile
from functools import partial

import lightgbm
import numpy as np
import workloads as w
from measure import best_times, cost, print_header, print_row, print_setting

import puretree as pt
from puretree import reference

SHAPES = [
    (10_000, 20, None),
    (100_000, 20, None),
    (1_000_000, 20, None),
    (100_000, 100, None),
    (100_000, 20, 5),
    (100_000, 20, 10),
]


def setup(rows, columns, depth):
    X, y = w.smooth(rows, columns)
    return (
        lambda: pt.grow(pt.classification(X[:300], y[:300])),
        lambda: pt.grow(pt.classification(X, y), max_depth=depth),
    )


def growth():
    print_header("rows", "columns", "max_depth", "ns a cell", "extra memory / input")
    for shape in SHAPES:
        tree = setup(*shape)[1]()
        cells = sum(n.rows for _, n in pt.nodes(tree) if isinstance(n, pt.Branch)) * shape[1]
        seconds, megabytes = cost(setup, *shape)
        memory = megabytes * 2**20 / (8 * shape[0] * shape[1])
        print_row(f"{shape[0]:,}", *shape[1:], f"{seconds / cells * 1e9:.1f}", f"{memory:.1f}")


def overflow(rows=5_000_000):
    """Both layers agree, and each node's numbers are those of the rows that reach it."""
    X, z = w.numeric(rows, 10)
    weights = np.random.default_rng(0).random(rows)
    for data in pt.classification(X, z > 0), pt.regression(X, z + 1e9, weights=weights):
        y, kept = np.asarray(data.y, float) - (0 if data.classes else 1e9), []
        for depth, kernels in (1, "numpy"), (1, "numba"), (6, "numpy"), (6, "numba"):
            os.environ["PURETREE_KERNELS"] = kernels
            kept.append(tree := pt.grow(data, max_depth=depth))
            reached = pt.apply(tree, X)
            for at, (_, node) in enumerate(pt.nodes(tree)):
                if isinstance(node, pt.Leaf):
                    here = reached == at
                    value = node.value[1] if data.classes else node.value - 1e9
                    assert node.rows == here.sum()
                    assert abs(value - np.average(y[here], weights=data.weights[here])) < 1e-6
        assert kept[0] == kept[1] and kept[2] == kept[3]
        best = max(best_gain(column, y, data.weights) for column in X.T) * (
            2 if data.classes else 1
        )
        assert abs(kept[0].root.gain / best - 1) < 1e-6
        print(f"\n{data}: depths 1 and 6 are right in the definition and the engine")
    del os.environ["PURETREE_KERNELS"]


def best_gain(x, y, weights):
    """The most variance that a cut of ``x`` removes, in long doubles."""
    order = np.argsort(x)
    weight, total = (np.cumsum(v[order], dtype=np.longdouble) for v in (weights, weights * y))
    share, gap = (
        weight[:-1] / weight[-1],
        total[:-1] / weight[:-1] - (total[-1] - total[:-1]) / (weight[-1] - weight[:-1]),
    )
    return float((share * (1 - share) * gap**2)[np.diff(x[order]) > 0].max())


def model_size():
    from sklearn.ensemble import RandomForestClassifier

    X, y = w.smooth(100_000)
    forests = (
        pt.random_forest(pt.classification(X, y), size=10),
        RandomForestClassifier(10).fit(X, y),
    )
    ours, theirs = (len(pickle.dumps(forest)) for forest in forests)
    print(f"\nA fitted forest takes {ours / theirs:.2f} of the bytes of scikit-learn's")


def compile_time():
    program = """if True:
        import time; start = time.perf_counter()
        import numpy as np, puretree as pt
        X = np.random.default_rng(0).random((200, 3))
        pt.{}(pt.regression(X, X[:, 0]))
        print(round(time.perf_counter() - start, 1), end="")"""
    for learner in ("random_forest", "gradient_boost"):
        with tempfile.TemporaryDirectory() as cache:
            env = os.environ | {"PURETREE_KERNELS": "numba", "NUMBA_CACHE_DIR": cache}
            command = [sys.executable, "-c", program.format(learner)]
            cold, warm = (subprocess.check_output(command, env=env, text=True) for _ in range(2))
        print(f"\nA process imports and calls {learner} in {cold} s cold, {warm} s from the cache")


def workers():
    X, y = w.table("diamonds")
    data = pt.take(pt.regression(X, y), np.random.default_rng(0).permutation(len(y))[:10_000])
    pt.compile_engine()
    one, two = best_times([partial(pt.random_forest, data, workers=n) for n in (1, 2)], budget=20)
    print(
        f"\nA forest on 10,000 diamonds takes {one:.2f} s, and is {one / two:.2f}x on two workers"
    )


def constraints():
    """Boosting on diamonds, with the price rising in the weight and the three lengths."""
    X, y = w.table("diamonds")
    monotone = dict.fromkeys(["carat", "x", "y", "z"], 1)
    train, held = pt.holdout(pt.regression(X, y))
    frame, signs = w.with_categories(X).iloc, [monotone.get(name, 0) for name in X]
    theirs = lightgbm.LGBMRegressor(monotone_constraints=signs, verbose=-1)
    theirs.fit(frame[train.index], y[train.index])
    ours = pt.score(pt.gradient_boost(train, monotone=monotone), held)
    print(
        f"\nConstrained R2: {ours:.4f}; LightGBM's: {theirs.score(frame[held.index], held.y):.4f}"
    )
    for learner in pt.grow, partial(pt.random_forest, size=10), pt.gradient_boost:
        free, bound = best_times([partial(learner, train, monotone=m) for m in (None, monotone)])
        print(
            f"{getattr(learner, 'func', learner).__name__}: {bound / free:.2f}x the free fit's time"
        )


def definition():
    print_header("table", "reference.grow", "times the engine's time")
    pt.compile_engine()
    for name in "penguins", "credit", "ames":
        data = (pt.regression if name in w.REGRESSION else pt.classification)(*w.table(name))
        slow, fast = best_times([partial(reference.grow, data), partial(pt.grow, data)])
        print_row(name, f"{slow:.2g} s", f"{slow / fast:.0f}")


PARTS = growth, overflow, model_size, compile_time, workers, constraints, definition

if __name__ == "__main__":
    print_setting("numpy", "numba", "scikit-learn")
    for part in PARTS:
        if part.__name__ in sys.argv or not sys.argv[1:]:
            part()
