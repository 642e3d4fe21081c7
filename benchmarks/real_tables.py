"""Speed on real tables with default settings, as the peer's time over puretree's.

    python benchmarks/real_tables.py          # every learner, on ten tables
    python benchmarks/real_tables.py --learners forest --only ames churn
    python benchmarks/real_tables.py FOLDER   # each Parquet file there, with a column "target"
    python benchmarks/real_tables.py FOLDER --learners forest --trees 20

puretree's time includes encoding the frame. Peers get text columns already coded. Boosting has
LightGBM's settings.
"""

import argparse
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


def peers(model, X, y, trees):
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
    fits = [lambda: getattr(ensemble, f"RandomForest{task}")(trees).fit(coded, y)]
    if find_spec("sklearnex"):
        from sklearnex import ensemble as onedal

        fits.append(lambda: getattr(onedal, f"RandomForest{task}")(trees, n_jobs=1).fit(gapless, y))
    return fits


def ratios(model, X, y, trees):
    """The first peer's seconds, and its time over ours and over each other peer's."""
    y = y > np.median(y) if model == "AdaBoost" and y.dtype.kind == "f" else y
    encode = pt.regression if y.dtype.kind == "f" else pt.classification
    ours = partial(OURS[model], size=trees) if model == "forest" else OURS[model]
    first, *others = peers(model, X, y, trees)
    times = best_times([first, lambda: ours(encode(X, y)), *others])
    return times[0], times[0] / times[1:]


def as_cell(speeds):
    return " / ".join(f"{x:.2f}x" for x in speeds)


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    w.add_table_options(parser)
    parser.add_argument("--learners", nargs="+", choices=OURS, default=list(OURS))
    parser.add_argument("--trees", type=int, default=100, help="in a forest")
    arguments = parser.parse_args()
    tables = w.chosen_tables(arguments)

    warnings.simplefilter("ignore")
    print_setting("numpy", "numba", "scikit-learn", "lightgbm")
    pt.compile_engine()
    found = {model: [] for model in arguments.learners}
    print_header("table", *found)
    with threadpool_limits(1):
        for name, read in tables.items():
            X, y = read()
            cells = []
            for model in found:
                seconds, speeds = ratios(model, X, y, arguments.trees)
                found[model].append(speeds)
                cells.append(f"{as_cell(speeds)} of {seconds:.2g} s")
            print_row(name, *cells)
    print_row("geometric mean", *(as_cell(np.exp(np.log(x).mean(axis=0))) for x in found.values()))
    print_row("worst", *(as_cell(np.min(x, axis=0)) for x in found.values()))
    print("\nA second figure for a forest is oneDAL's.")


if __name__ == "__main__":
    main()
