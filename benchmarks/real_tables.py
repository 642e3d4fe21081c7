"""Speed on ten real tables with default settings, as the peer's time over puretree's.

    python benchmarks/real_tables.py                   # everything
    python benchmarks/real_tables.py forest ames churn # only these models and tables

puretree's time includes encoding the frame. Peers get text columns already coded. Boosting has
LightGBM's settings.
"""

import sys
import warnings
from functools import partial
from importlib.util import find_spec

import lightgbm
import numpy as np
import workloads as w
from measure import best_times, print_header, print_row, print_setting
from sklearn import ensemble, tree
from threadpoolctl import threadpool_limits

import puretree as pt

OURS = {
    "tree": pt.grow,
    "forest": pt.random_forest,
    "AdaBoost": pt.adaboost,
    "boosting": partial(pt.gradient_boost, **w.LIKE_LIGHTGBM),
}
TABLES = [*w.CLASSIFICATION, *w.REGRESSION]


def peers(model, X, y):
    """Each peer's fit, as a function of nothing. The first is the one that ratios refer to."""
    task, coded = "Regressor" if y.dtype.kind == "f" else "Classifier", w.with_ordinal_codes(X)
    gapless = np.nan_to_num(coded, nan=-1)  # for those that take no missing values
    if model == "tree":
        return [lambda: getattr(tree, f"DecisionTree{task}")().fit(coded, y)]
    if model == "AdaBoost":
        return [lambda: ensemble.AdaBoostClassifier().fit(gapless, y)]
    if model == "boosting":
        frame = w.with_categories(X)
        return [lambda: getattr(lightgbm, f"LGBM{task}")(n_jobs=1, verbose=-1).fit(frame, y)]
    fits = [lambda: getattr(ensemble, f"RandomForest{task}")().fit(coded, y)]
    if find_spec("sklearnex"):
        from sklearnex import ensemble as onedal

        fits.append(lambda: getattr(onedal, f"RandomForest{task}")(n_jobs=1).fit(gapless, y))
    return fits


def ratios(model, name):
    """The first peer's seconds, and its time over ours and over each other peer's."""
    X, y = w.table(name)
    y = y > np.median(y) if model == "AdaBoost" and name in w.REGRESSION else y
    encode = pt.regression if y.dtype.kind == "f" else pt.classification
    first, *others = peers(model, X, y)
    times = best_times([first, lambda: OURS[model](encode(X, y)), *others])
    return times[0], times[0] / times[1:]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print_setting("numpy", "numba", "scikit-learn", "lightgbm")
    pt.compile_engine()
    models = [model for model in OURS if model in sys.argv] or list(OURS)
    print_header("table", *models)
    found = {model: [] for model in models}
    with threadpool_limits(1):
        for name in [name for name in TABLES if name in sys.argv] or TABLES:
            cells = []
            for model in models:
                seconds, speeds = ratios(model, name)
                found[model].append(speeds)
                cells.append(" / ".join(f"{x:.2f}x" for x in speeds) + f" of {seconds:.2g} s")
            print_row(name, *cells)
    means = (np.exp(np.log(speeds).mean(axis=0)) for speeds in found.values())
    print_row("geometric mean", *(" / ".join(f"{x:.2f}x" for x in each) for each in means))
    print("\nA second figure for a forest is oneDAL's.")
