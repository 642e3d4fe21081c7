"""Held-out accuracy or R2 with default settings, beside a peer on the same splits.

python benchmarks/accuracy.py forest      # scikit-learn's forest, on ordinal codes
python benchmarks/accuracy.py boosting    # LightGBM and XGBoost, with native categories
"""

import sys

import numpy as np
import workloads as w
from measure import print_header, print_row, print_setting

import puretree as pt


def peers(model, regression, seed):
    task = "Regressor" if regression else "Classifier"
    if model == "forest":
        from sklearn import ensemble

        forest = getattr(ensemble, f"RandomForest{task}")
        return {"scikit-learn": forest(n_jobs=-1, random_state=seed)}
    import lightgbm
    import xgboost

    matching = {"grow_policy": "lossguide", "max_leaves": 31, "max_depth": 0, "max_bin": 255}
    return {
        "LightGBM": getattr(lightgbm, f"LGBM{task}")(n_jobs=1, verbose=-1),
        "XGBoost": getattr(xgboost, f"XGB{task}")(
            learning_rate=0.1, enable_categorical=True, n_jobs=1, **matching
        ),
    }


def scores(model, name):
    """Each contender's mean score over several splits, puretree's last."""
    X, y = w.table(name)
    data = (pt.regression if name in w.REGRESSION else pt.classification)(X, y)
    y = y if name in w.REGRESSION else data.targets
    coded = w.with_ordinal_codes(X) if model == "forest" else w.with_categories(X).iloc
    results = []
    for seed in range(2 if len(y) > 100_000 else 3 if len(y) > 1_500 else 10):
        train, held = pt.holdout(data, 0.25, seed=seed)
        fitted = (
            p.fit(coded[train.index], y[train.index])
            for p in peers(model, name in w.REGRESSION, seed).values()
        )
        theirs = [peer.score(coded[held.index], y[held.index]) for peer in fitted]
        ours = (
            pt.random_forest(train, seed=seed, workers=-1)
            if model == "forest"
            else pt.gradient_boost(train)
        )
        results.append([*theirs, pt.score(ours, held)])
    return np.mean(results, axis=0)


if __name__ == "__main__":
    print_setting("numpy", "scikit-learn", "lightgbm")
    for model in sys.argv[1:] or ("forest", "boosting"):
        print_header("table", *peers(model, True, 0), "puretree", "difference")
        rows = {}
        for name in [*w.CLASSIFICATION, *w.REGRESSION, "mean"]:
            row = rows[name] = (
                np.mean([*rows.values()], axis=0) if name == "mean" else scores(model, name)
            )
            print_row(name, *(f"{x:.4f}" for x in row), f"{row[-1] - row[0]:+.4f}")
