"""Time ``shap_values`` beside the shap package's TreeExplainer, on the same trees and one thread.

Run: python benchmarks/shap_speed.py [rows to explain]
A ratio above 1 means that puretree is faster. Building the explainer is not timed.
"""

import sys
import time

import numpy as np
import shap
from threadpoolctl import threadpool_limits

import puretree as pt
from puretree.records.table import LEAF, right_children


def for_shap(model):
    """The model in the shap package's dict form. Its `<=` agrees with `<` off the thresholds."""
    members = (
        [(model, 1.0)] if isinstance(model, pt.Tree) else zip(model, model.weights, strict=True)
    )
    total = len(model) if getattr(model, "how", "") == "mean" else 1
    trees = []
    for tree, weight in members:
        table = tree.table
        leaf = table.kind == LEAF
        left = np.where(leaf, -1, np.arange(len(table)) + 1)
        trees.append(
            {
                "children_left": left,
                "children_right": np.where(leaf, -1, right_children(table.kind)),
                "children_default": left,
                "features": np.where(leaf, -2, table.feature),
                "thresholds": table.threshold.copy(),
                "values": table.value * weight / total,
                "node_sample_weight": table.weight.copy(),
            }
        )
    return {"trees": trees}


def fastest(run):
    times = []
    for _ in range(3):
        start = time.process_time()
        result = run()
        times.append(time.process_time() - start)
    return min(times), result


def main(rows):
    rng = np.random.default_rng(0)
    X, new = rng.normal(size=(5000, 20)), rng.normal(size=(rows, 20))
    y = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + X[:, 3:8].sum(axis=1) / 2 + rng.normal(size=5000)
    numbers, two = pt.regression(X, y), pt.classification(X, y > 0)
    five = pt.classification(X, np.digitize(y, [-1.5, -0.5, 0.5, 1.5]))
    models = {
        "full tree, regression": pt.grow(numbers),
        "forest of 10, 2 classes": pt.random_forest(two, size=10),
        "forest of 10, 5 classes": pt.random_forest(five, size=10),
        "100 boosted trees of 31 leaves": pt.gradient_boost(numbers, max_leaf_nodes=31),
        "100 boosted trees of depth 3": pt.gradient_boost(numbers, max_depth=3),
    }
    print(f"{rows} rows, 20 columns, shap {shap.__version__}")
    print(f"{'model':32}{'puretree':>10}{'shap':>10}{'ratio':>8}{'largest difference':>20}")
    for name, model in models.items():
        explainer = shap.TreeExplainer(for_shap(model))
        ours, found = fastest(lambda model=model: pt.shap_values(model, new).values)
        theirs, expected = fastest(lambda e=explainer: e.shap_values(new, check_additivity=False))
        gap = np.abs(found - expected).max()
        print(f"{name:32}{ours:9.3f}s{theirs:9.3f}s{theirs / ours:7.1f}x{gap:20.0e}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main(int(sys.argv[1]) if sys.argv[1:] else 500)
