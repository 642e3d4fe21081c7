"""Saving and loading beside LightGBM, on as many trees of one size: python benchmarks/storage.py

Speeds are LightGBM's time over ours. Memory is the peak that ``load`` allocates.
"""

import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import lightgbm
from measure import best_times, print_header, print_row, print_setting
from workloads import table, with_categories

import puretree as pt


def compare(name, model, peer, folder):
    ours, theirs = folder / "model.json", folder / "model.txt"
    saves = best_times([partial(peer.save_model, theirs), partial(pt.save, model, ours)])
    loads = best_times([partial(lightgbm.Booster, model_file=theirs), partial(pt.load, ours)])
    tracemalloc.start()
    pt.load(ours)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    speeds = (f"{peers / own:.2f}x" for peers, own in (saves, loads))
    sizes = (f"{size / 1e6:.1f}" for size in (ours.stat().st_size, theirs.stat().st_size, peak))
    print_row(name, f"{sum(tree.n_nodes for tree in model):,}", *speeds, *sizes)


def main(folder):
    X, y = table("diamonds")
    X, y = X[::5], y[::5]
    data = pt.regression(X, y)

    def peer(trees, leaves, rows):
        options = {"num_leaves": leaves, "min_data_in_leaf": rows, "num_threads": 1, "verbose": -1}
        return lightgbm.train(options, lightgbm.Dataset(with_categories(X), y), trees)

    print_setting("lightgbm")
    print_header("model", "nodes", "save", "load", "file, MB", "LightGBM's", "memory, MB")
    for rounds in (100, 1000):
        model = pt.gradient_boost(data, rounds=rounds, max_leaf_nodes=31, max_depth=None)
        compare(f"{rounds} boosted trees", model, peer(rounds, 31, 20), folder)
    forest = pt.random_forest(data, size=20)
    compare("a forest of 20", forest, peer(20, forest[0].n_leaves, 1), folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
