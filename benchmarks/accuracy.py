"""A default forest's held-out accuracy or R2, beside scikit-learn's on the same splits."""

import numpy as np
import workloads as w
from measure import print_header, print_row, print_setting
from sklearn import ensemble

import puretree as pt


def scores(name):
    """The mean scores of scikit-learn's forest, on ordinal codes, and of ours."""
    X, y = w.table(name)
    is_numeric = name in w.REGRESSION
    data = (pt.regression if is_numeric else pt.classification)(X, y)
    forest = ensemble.RandomForestRegressor if is_numeric else ensemble.RandomForestClassifier
    coded, results = w.with_ordinal_codes(X), []
    for seed in range(1 if len(y) > 100_000 else 3 if len(y) > 1_500 else 10):
        train, held = pt.holdout(data, 0.25, seed=seed)
        theirs = forest(n_jobs=-1, random_state=seed).fit(coded[train.index], y[train.index])
        ours = pt.random_forest(train, seed=seed, workers=-1)
        results.append([theirs.score(coded[held.index], y[held.index]), pt.score(ours, held)])
    return np.mean(results, axis=0)


if __name__ == "__main__":
    print_setting("numpy", "scikit-learn")
    print_header("table", "scikit-learn", "puretree")
    rows = {}
    for name in [*w.CLASSIFICATION, *w.REGRESSION, "mean"]:
        rows[name] = np.mean([*rows.values()], axis=0) if name == "mean" else scores(name)
        print_row(name, *(f"{x:.3f}" for x in rows[name]))
