"""Processor time to prune a tree of about 100,000 nodes, beside scikit-learn's pruning path.

Run ``python benchmarks/pruning.py``. Each of our figures starts from a tree whose records have not
been built yet. scikit-learn's leaves out the time to grow its tree.
"""

import time

import attrs
import numpy as np
from sklearn.tree import DecisionTreeRegressor

import puretree as pt

ROWS = 50_000


def seconds(action, *arguments):
    start = time.process_time()
    action(*arguments)
    return time.process_time() - start


def noisy(rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.random((rows, 4))
    return X, X[:, 0] + rng.normal(size=rows) / 10


def main():
    X, y = noisy(ROWS, seed=0)
    tree, held = pt.grow(pt.regression(X, y)), pt.regression(*noisy(ROWS // 2, seed=1))
    pt.predict(tree, held)
    peer = DecisionTreeRegressor(random_state=0)
    theirs = seconds(peer.cost_complexity_pruning_path, X, y) - seconds(peer.fit, X, y)
    ours = {
        "`pruning_path`": pt.pruning_path,
        "`prune_at`": lambda tree: pt.prune_at(tree, 1e-9),
        f"`prune`, on {len(held):,} rows": lambda tree: pt.prune(tree, held),
    }
    print(f"| on {tree.n_nodes:,} nodes | seconds | speed over scikit-learn's path |")
    print("|---|--:|--:|")
    print(f"| scikit-learn's `cost_complexity_pruning_path` | {theirs:.1f} | 1x |")
    for name, action in ours.items():
        taken = seconds(action, attrs.evolve(tree))
        print(f"| {name} | {taken:.1f} | {theirs / taken:.1f}x |", flush=True)


if __name__ == "__main__":
    main()
