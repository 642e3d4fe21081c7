"""Boosted fits whose trees must stay as they are when the code is rearranged or made faster.

With 0.3.0 installed, ``python -m tests.stored.fits`` wrote a digest of each to ``0.3.0/fits.json``.
Options are written out, so that a new default changes none of them.
"""

import hashlib
import json
from functools import partial

import numpy as np
import pandas as pd

import puretree as pt
from puretree import losses, seeds
from tests.stored.models import HERE

FILE = HERE / "0.3.0" / "fits.json"
ROWS = 3000
TREES = {"max_depth": 6, "max_leaf_nodes": None, "max_features": 0.5, "learning_rate": 0.1}
LOSSES = {
    "squared": (losses.squared, "amount"),
    "absolute": (losses.absolute, "amount"),
    "huber": (losses.huber(1.0), "amount"),
    "quantile": (losses.quantile(0.8), "amount"),
    "poisson": (losses.poisson, "count"),
    "tweedie": (losses.tweedie(1.4), "count"),
    "gamma": (losses.gamma, "amount"),
    "logistic": (losses.logistic, "two"),
    "exponential": (losses.exponential, "two"),
    "softmax": (losses.softmax, "four"),
}
WAYS = ("rounds", "validation", "monotone", "start")
LIKE_LIGHTGBM = {
    "max_leaf_nodes": 31,
    "max_depth": None,
    "min_samples_leaf": 20,
    "l2": 0,
    "subsample": 1,
    "max_features": None,
    "max_cuts": None,
    "shrink": 0,
}
NAMES = [
    *(f"{loss}-{way}" for loss in LOSSES for way in WAYS if (loss, way) != ("softmax", "monotone")),
    "squared-like_lightgbm",
    "softmax-like_lightgbm",
    "logistic-every_value",
]


def table(target, seed):
    """Numbers with gaps, categories of few and of many levels, weights, and one target."""
    u = seeds.uniform(seed, 7 * ROWS).reshape(7, ROWS)
    shop = (u[3] * u[3] * 300).astype(int)
    signal = 3 * u[0] + 2 * (u[1] > 0.6) * u[2] + (shop % 5) / 3 + (u[4] > 0.8) + 2 * u[5]
    targets = {
        "amount": 0.5 + signal * signal / 4,
        "count": np.floor(signal * u[6]),
        "two": signal > 4,
        "four": np.floor(signal).clip(2, 5).astype(int),
    }
    columns = {
        "rising": u[0],
        "gappy": np.where(u[1] < 0.1, np.nan, u[1]),
        "coarse": np.floor(u[2] * 9),
        "shop": [f"shop {number}" for number in shop],
        "colour": np.array(["red", "green", "blue", "grey", "pink"])[(u[4] * 5).astype(int)],
        "weight": 0.5 + np.arange(ROWS) % 4 / 3,
        "y": targets[target],
    }
    return pd.DataFrame(columns)


def fit(name, prepare=lambda frame: frame, **more):
    """The model of this name. ``prepare`` may turn each table into partitions."""
    loss_name, way = name.split("-")
    loss, target = LOSSES[loss_name]
    make = pt.classification if target in ("two", "four") else pt.regression
    weights = "weight" if way in ("rounds", "start") else None
    data = make(prepare(table(target, seed=1)), "y", weights=weights)
    options = TREES | {"loss": loss, "rounds": 6, "seed": len(name)} | more
    if loss.link == "log":
        options |= {"l2": 20, "min_hessian": 0.001, "shrink": 0}
    boost = partial(pt.gradient_boost, data, **options)
    match way:
        case "validation":
            held = make(prepare(table(target, seed=2)), "y")
            return boost(validation=held, rounds=25, learning_rate=0.6, patience=2)
        case "monotone":
            return boost(monotone={"rising": 1, "gappy": -1})
        case "start":
            return boost(start=boost(rounds=2))
        case "like_lightgbm":
            return boost(**LIKE_LIGHTGBM)
        case "every_value":
            return boost(max_bins=None, max_cuts=None, max_depth=4)
    return boost()


def digest(model):
    """A hash of the splits, and sums of the values, whose last bits depend on the processor."""
    splits = hashlib.sha256()
    for tree in model:
        nodes = tree.table
        for column in (nodes.kind, nodes.feature, nodes.threshold, nodes.missing_left, nodes.rows):
            splits.update(column.astype("<f8").tobytes())
        splits.update(nodes.subsets.astype("<i8").tobytes())
    values = np.concatenate([tree.table.value.ravel() for tree in model])
    sums = [*model.baseline, *model.weights[:1], np.abs(values).sum(), values @ values]
    return {"splits": splits.hexdigest()[:16], "sums": [float(total) for total in sums]}


if __name__ == "__main__" and not FILE.exists():
    lines = (f"{json.dumps(name)}: {json.dumps(digest(fit(name)))}" for name in NAMES)
    FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")
