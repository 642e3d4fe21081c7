"""Speed and memory on large and made-up tables, beside scikit-learn and LightGBM.

    python benchmarks/speed.py            # every case
    python benchmarks/speed.py forest     # those whose name holds one of these words

puretree's time includes encoding the table. Peers get text columns already coded. Boosting has
LightGBM's settings. Linux only.
"""

import sys
from functools import partial

import numpy as np
import workloads as w
from measure import cost, print_header, print_row, print_setting
from scipy.special import entr

import puretree as pt


def tsallis(p):
    """A user's own impurity."""
    q = 2
    return (1 - (p**q).sum(axis=-1)) / (q - 1)


def scipy_entropy(p):
    """One that can't be traced, since it calls compiled code."""
    return entr(p).sum(axis=-1)


def sorted_margin(p):
    """Another, and a slow one: NumPy sorts each row by itself."""
    return 1 - np.sort(p, axis=-1)[..., -1] ** 2


CRITERIA = {"entropy": pt.entropy, "user": tsallis, "SciPy": scipy_entropy, "sort": sorted_margin}


def _our_fit(model, X, y, workers, criterion=None):
    data = (pt.regression if y.dtype.kind == "f" else pt.classification)(X, y)
    if model == "tree":
        return pt.grow(data, criterion=CRITERIA.get(criterion))
    if model == "forest":
        return pt.random_forest(data, size=FOREST, workers=workers)
    if model == "adaboost":
        return pt.adaboost(data, rounds=100)
    return pt.gradient_boost(data, workers=workers, **w.LIKE_LIGHTGBM)


def _their_fit(peer, model, X, y, workers, criterion=None):
    task = "Regressor" if y.dtype.kind == "f" else "Classifier"
    if peer == "lightgbm":
        import lightgbm

        booster = getattr(lightgbm, f"LGBM{task}")
        return booster(n_jobs=workers, verbose=-1).fit(X, y)
    from sklearn import ensemble, tree

    if model == "tree":
        options = {"criterion": "entropy"} if criterion == "entropy" else {}
        return getattr(tree, f"DecisionTree{task}")(random_state=0, **options).fit(X, y)
    if model == "forest":
        return getattr(ensemble, f"RandomForest{task}")(FOREST, n_jobs=workers, random_state=0).fit(
            X, y
        )
    return ensemble.AdaBoostClassifier(n_estimators=100, random_state=0).fit(X, y)


def setup(who, model, table, workers=1, criterion=None, predict=0):
    X, y = table()
    if who == "puretree":
        fit, answer = partial(_our_fit, model), partial(pt.predict, workers=workers)
    else:
        X = w.with_ordinal_codes(X) if who == "scikit-learn" else w.with_categories(X)
        fit, answer = partial(_their_fit, who, model), lambda fitted, X: fitted.predict(X)
    if not predict:
        few = slice(0, None, max(len(y) // 300, 1))
        return lambda: fit(X[few], y[few], 1, criterion), lambda: fit(X, y, workers, criterion)
    fitted, rows = fit(X, y, workers, criterion), X[:predict]
    return lambda: answer(fitted, X[:1]), lambda: answer(fitted, rows)


FOREST = 100
SMOOTH, NUMERIC = partial(w.smooth, 100_000), partial(w.numeric, 100_000)
FLIGHTS = partial(w.table, "flights")
# name: model, table, workers, criterion, rows to predict
CASES = {
    "tree, smooth(100,000)": ("tree", SMOOTH),
    "tree, smooth(100,000), entropy": ("tree", SMOOTH, 1, "entropy"),
    "tree, smooth(100,000), user's impurity": ("tree", SMOOTH, 1, "user"),
    "tree, smooth(100,000), untraced impurity from SciPy": ("tree", SMOOTH, 1, "SciPy"),
    "tree, smooth(100,000), untraced impurity that sorts": ("tree", SMOOTH, 1, "sort"),
    "tree, numeric(100,000)": ("tree", NUMERIC),
    "tree, tied(100,000)": ("tree", partial(w.tied, 100_000)),
    "tree, smooth(1,000)": ("tree", partial(w.smooth, 1_000)),
    "tree, smooth(1,000,000)": ("tree", partial(w.smooth, 1_000_000)),
    "tree, smooth(2,000), 5,000 columns": ("tree", partial(w.smooth, 2_000, 5_000)),
    "tree, 30,000 rows, 10 classes": ("tree", partial(w.many_classes, 30_000, 10)),
    "tree, 30,000 rows, 200 classes": ("tree", partial(w.many_classes, 30_000, 200)),
    "forest, smooth(100,000)": ("forest", SMOOTH),
    "forest, smooth(100,000), 2 workers": ("forest", SMOOTH, 2),
    "forest, predict 100,000 rows": ("forest", SMOOTH, 1, None, 100_000),
    "forest, predict one row": ("forest", SMOOTH, 1, None, 1),
    "AdaBoost, smooth(100,000)": ("adaboost", SMOOTH),
}
BOOSTED = {
    "smooth(1,000,000)": (partial(w.smooth, 1_000_000), (1, 2)),
    "flights": (FLIGHTS, (1, 2)),
}
BOOSTING_CASES = {
    f"boosting, {verb} {name}, {workers} thread{'s' * (workers - 1)}": (
        "boosting",
        table,
        workers,
        None,
        rows,
    )
    for verb, rows in (("fit", 0), ("predict", 10**7))
    for name, (table, threads) in BOOSTED.items()
    for workers in threads
}


def compare(cases, peers, words):
    """Each time as a ratio: the first peer's seconds over the contender's."""
    chosen = {
        name: case for name, case in cases.items() if not words or any(x in name for x in words)
    }
    if chosen:
        print_header("work", peers[0], *peers[1:], "puretree", "extra MB, in that order")
    for name, case in chosen.items():
        costs = [cost(setup, peer, *case) for peer in peers]
        costs.append(cost(setup, "puretree", *case))
        ratios = (f"{costs[0].seconds / other.seconds:.2f}x" for other in costs[1:])
        memory = " / ".join(f"{each.megabytes:.0f}" for each in costs)
        print_row(name, f"{costs[0].seconds:.3g} s", *ratios, memory)


if __name__ == "__main__":
    print_setting("numpy", "numba", "scikit-learn", "lightgbm")
    compare(CASES, ["scikit-learn"], sys.argv[1:])
    compare(BOOSTING_CASES, ["lightgbm"], sys.argv[1:])
