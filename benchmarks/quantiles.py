"""Time ``predict_quantiles`` beside the quantile-forest package, and compare their 90% ranges.

Run: python benchmarks/quantiles.py [table ...]
Both grow 100 trees on three quarters of a table, on one thread, and answer for the other quarter.
A ratio above 1 means that puretree is faster. The package sorts the training rows into leaves as it
fits, and puretree as it answers. By default the package keeps one row of each leaf; "all rows" has
it keep and weigh them all, as the paper and puretree do.
"""

import sys
import time

import numpy as np
from measure import print_header, print_row, print_setting
from quantile_forest import RandomForestQuantileRegressor
from workloads import table, with_ordinal_codes

import puretree as pt

LEVELS = [0.05, 0.5, 0.95]


def timed(run, times=1):
    """The least time of some runs, and the result."""
    seconds = []
    for _ in range(times):
        start = time.process_time()
        result = run()
        seconds.append(time.process_time() - start)
    return min(seconds), result


def quality(y, quantiles):
    covered = np.mean((quantiles[:, 0] <= y) & (y <= quantiles[:, -1]))
    loss = np.mean([pt.metrics.pinball(a)(y, q) for a, q in zip(LEVELS, quantiles.T, strict=True)])
    return f"{covered:.2f}, {loss:.4g}"


def compare(name, leaf):
    frame, y = table(name)
    X = np.nan_to_num(with_ordinal_codes(frame), nan=-1)  # the peer takes no missing values
    train, held = pt.holdout(pt.regression(X, y))
    new, truth = X[held.index], held.y
    fit, forest = timed(lambda: pt.random_forest(train, min_samples_leaf=leaf))
    answer, ours = timed(lambda: pt.predict_quantiles(forest, train, new, LEVELS), times=3)

    def against(title, keeping, weighing):
        peer = RandomForestQuantileRegressor(min_samples_leaf=leaf, random_state=0, **keeping)
        peer_fit, _ = timed(lambda: peer.fit(X[train.index], train.y))
        peer_answer, theirs = timed(lambda: peer.predict(new, LEVELS, **weighing), times=3)
        ratios = peer_answer / answer, (peer_fit + peer_answer) / (fit + answer)
        speeds = (f"{ratio:.1f}x" for ratio in ratios)
        print_row(name, leaf, title, *speeds, quality(truth, ours), quality(truth, theirs))

    against("default", {}, {})
    weighed = {"weighted_quantile": True, "weighted_leaves": True}
    against("all rows", {"max_samples_leaf": None}, weighed)


if __name__ == "__main__":
    pt.compile_engine()
    print_setting("numpy", "numba", "quantile-forest")
    print_header(
        *("table", "least leaf", "peer", "answer", "fit and answer"),
        *("our coverage, pinball loss", "the peer's"),
    )
    for name in sys.argv[1:] or ["carseats", "ames", "diamonds"]:
        for leaf in (1, 5):
            compare(name, leaf)
