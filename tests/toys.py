"""Small seeded tables. The inputs are exact in float32, which is what scikit-learn compares in."""

import numpy as np

import puretree as pt

# Gradient boosting with nothing drawn, coarsened or shrunk.
TEXTBOOK = {"subsample": 1, "max_features": None, "max_cuts": None, "max_depth": None}
TEXTBOOK |= {"l2": 0.0, "shrink": 0}


def table(rows=200, *, classes=0, seed=0):
    """``X``, a noisy target or its quantile classes, and weights that break ties between gains."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 4)).astype(np.float32).astype(float)
    y = 2 * X[:, 0] + np.sin(2 * X[:, 1]) + X[:, 2] * X[:, 3] + rng.normal(size=rows) / 2
    if classes:
        y = np.digitize(y, np.quantile(y, np.arange(1, classes) / classes))
    return X, y, rng.uniform(0.5, 2, rows)


def dataset(rows=200, *, classes=0, seed=0, weighted=False):
    X, y, weights = table(rows, classes=classes, seed=seed)
    make = pt.classification if classes else pt.regression
    return make(X, y, weights=weights if weighted else None)


def matrix(data):
    return np.column_stack(list(data.X.values()))


def nested_spheres(rows, seed):
    """Hastie, Tibshirani and Friedman, The Elements of Statistical Learning, figure 10.2."""
    X = np.random.default_rng(seed).normal(size=(rows, 10))
    return pt.classification(X, (X**2).sum(axis=1) > 9.34)
