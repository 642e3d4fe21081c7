"""Boosting with the Huber, absolute and quantile losses, as LightGBM's time over puretree's.

    python benchmarks/robust_losses.py                       # the real regression tables
    python benchmarks/robust_losses.py --only ames diamonds
    python benchmarks/robust_losses.py FOLDER                # Parquet files with a column "target"
    python benchmarks/robust_losses.py --scale 1e-6          # with the targets multiplied by this

Both have LightGBM's settings and one thread. puretree's time includes encoding the frame. LightGBM
gets text columns as categories. A file whose target is not of floats is passed over.
"""

import argparse
import warnings

import lightgbm
import numpy as np
import workloads as w
from measure import best_times, print_header, print_row, print_setting
from threadpoolctl import threadpool_limits

import puretree as pt

# Ours, and LightGBM's options for the same.
LOSSES = {
    "Huber": (pt.losses.huber(1.0), {"objective": "huber", "alpha": 1.0}),
    "absolute": (pt.losses.absolute, {"objective": "l1"}),
    "quantile": (pt.losses.quantile(0.9), {"objective": "quantile", "alpha": 0.9}),
}


def seconds(loss, X, y, weights):
    """LightGBM's best time and ours."""
    ours, options = LOSSES[loss]
    frame = w.with_categories(X)
    peer = lightgbm.LGBMRegressor(n_jobs=1, verbose=-1, **options)
    fits = [
        lambda: peer.fit(frame, y, sample_weight=weights),
        lambda: pt.gradient_boost(
            pt.regression(X, y, weights=weights), loss=ours, **w.LIKE_LIGHTGBM
        ),
    ]
    return best_times(fits, budget=2.0)


def arguments():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    w.add_table_options(parser)
    parser.add_argument("--scale", type=float, default=1.0, help="multiply the targets by this")
    parser.add_argument("--ties", action="store_true", help="round the targets to 20 values")
    parser.add_argument("--weights", action="store_true", help="give the rows random weights")
    return parser.parse_args()


def tied(y):
    """Each target rounded down to one of 20 quantiles."""
    edges = np.quantile(y, np.arange(20) / 20)
    return edges[edges.searchsorted(y, side="right") - 1]


def main(given):
    print_setting("numpy", "numba", "lightgbm")
    pt.compile_engine()
    print_header("table", "rows", *LOSSES)
    speeds = []
    for name, read in w.chosen_tables(given).items():
        X, y = read()
        if y.dtype.kind != "f":
            continue
        y = given.scale * (tied(y) if given.ties else y)
        weights = np.random.default_rng(0).uniform(0.5, 2, len(y)) if given.weights else None
        times = [seconds(loss, X, y, weights) for loss in LOSSES]
        speeds.append([theirs / ours for theirs, ours in times])
        cells = (f"{theirs / ours:.2f}x of {theirs:.2g} s" for theirs, ours in times)
        print_row(name, f"{len(y):,}", *cells)
    if not speeds:
        raise SystemExit("None of those tables has a target of floats.")
    print_row("geometric mean", "", *(f"{x:.2f}x" for x in np.exp(np.log(speeds).mean(axis=0))))
    print_row("worst", "", *(f"{x:.2f}x" for x in np.min(speeds, axis=0)))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        main(arguments())
