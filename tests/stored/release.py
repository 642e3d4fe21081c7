"""What users of a release may have stored: pickles, and files of bags with their scores.

With each release installed, ``python -m tests.stored.release 0.3.0`` wrote its folder.
A file that exists is never written again: it shows that stored models keep opening.
"""

import json
import pickle
import sys
from functools import partial

import numpy as np
import pandas as pd

import puretree as pt
from puretree import sklearn as estimators
from tests.stored.models import HERE, answers, models, table, version_2, version_3

RELEASES = ("0.1.0", "0.2.0", "0.3.0")
ROWS = np.arange(60)
X = pd.DataFrame(
    {
        "size": np.where(ROWS % 7 == 3, np.nan, ROWS * 37 % 23 / 4),
        "age": ROWS * 11 % 31,
        "shop": np.array(["north", "south", "east", "west", "mid"])[ROWS * ROWS // 3 % 5],
    }
)
AMOUNT = 1.0 + ROWS * 11 % 31 // 4 + ROWS % 3
TWO = np.where(AMOUNT > 5, "yes", "no")
THREE = (AMOUNT // 4).astype(int)
WEIGHTS = np.array([1, 0.5, 4, 0, 2.5, 1, 9])[ROWS % 7]


def samplers():
    return {
        "bootstrap": pt.bootstrap,
        "stratified": pt.stratified_bootstrap,
        "balanced": pt.balanced_bootstrap,
        "subsample": pt.subsample(0.6),
        "group-column": pt.group_bootstrap("shop"),
        "group-labels": pt.group_bootstrap(ROWS // 4),
        "block": pt.block_bootstrap(5),
    }


def unfitted():
    """Each estimator with its targets: by default, and with each built-in part as a parameter."""
    e, losses = estimators, pt.losses
    tree, forest = {"max_depth": 3}, {"n_estimators": 2, "max_depth": 2}
    boost = {"n_estimators": 2, "max_leaf_nodes": 3}
    found = {
        "TreeClassifier": (e.TreeClassifier(ccp_alpha=0.01), THREE),
        "TreeRegressor": (e.TreeRegressor(**tree), np.c_[AMOUNT, THREE]),
        "ForestClassifier": (e.ForestClassifier(criterion="entropy", **forest), TWO),
        "ForestRegressor": (e.ForestRegressor(**forest), AMOUNT),
        "AdaBoostClassifier": (e.AdaBoostClassifier(n_estimators=2, criterion=pt.entropy), THREE),
        "GradientBoostClassifier": (e.GradientBoostClassifier(**boost), THREE),
        "GradientBoostRegressor": (e.GradientBoostRegressor(**boost), AMOUNT),
        "criterion-newton": (
            e.TreeRegressor(criterion=pt.newton(1.0, max_step=5.0), **tree),
            np.c_[-AMOUNT, np.ones(60)],
        ),
        "criterion-from_impurity": (
            e.TreeClassifier(criterion=pt.from_impurity(pt.gini), **tree),
            TWO,
        ),
    }
    for c in (pt.gini, pt.entropy, pt.misclassification):
        found[f"criterion-{c.name}"] = e.TreeClassifier(criterion=c, **tree), THREE
    for c in (pt.squared_error, pt.poisson):
        found[f"criterion-{c.name}"] = e.TreeRegressor(criterion=c, **tree), AMOUNT
    for name, sampler in samplers().items():
        found[f"sampler-{name}"] = e.ForestClassifier(sampler=sampler, **forest), TWO
    for name in ("squared", "absolute", "poisson"):
        found[f"loss-{name}"] = (
            e.GradientBoostRegressor(loss=getattr(losses, name), **boost),
            AMOUNT,
        )
    for name, loss in (("quantile", losses.quantile(0.9)), ("huber", losses.huber(2.0))):
        found[f"loss-{name}"] = e.GradientBoostRegressor(loss=loss, **boost), AMOUNT
    for name in ("logistic", "softmax", "exponential"):
        found[f"loss-{name}"] = e.GradientBoostClassifier(loss=getattr(losses, name), **boost), TWO
    for name, loss in (("gamma", losses.gamma), ("tweedie", losses.tweedie(1.3))):
        found[f"loss-{name}"] = e.GradientBoostRegressor(loss=loss, **boost), AMOUNT
    rising = {"monotonic_cst": {"age": 1}}
    found["monotone-TreeRegressor"] = e.TreeRegressor(**rising, **tree), AMOUNT
    found["monotone-ForestClassifier"] = e.ForestClassifier(**rising, **forest), TWO
    found["monotone-GradientBoostRegressor"] = e.GradientBoostRegressor(**rising, **boost), AMOUNT
    return found


def constrained():
    """Models whose prediction never falls as ``size`` rises."""
    i, options = np.arange(24), {"monotone": {"size": 1}, "max_depth": 2}
    columns = table(range(24))
    rising = np.nan_to_num(np.array(columns["size"], float)) + i % 3
    one = pt.regression(columns, rising, categorical=["code"])
    two = pt.classification(columns, rising > 3, categorical=["code"])
    return {
        "monotone-tree": pt.grow(one, **options),
        "monotone-forest": pt.random_forest(two, size=2, **options),
        "monotone-sum": pt.gradient_boost(one, rounds=3, **options),
    }


def on_defaults():
    """Boosted models that chose their own rounds, by the folds of the release that fitted them."""
    i, columns = np.arange(24), table(range(24))
    one = pt.regression(columns, i * 37 % 23, categorical=["code"])
    three = pt.classification(columns, i * 37 % 23 // 8, categorical=["code"])
    boost = partial(pt.gradient_boost, learning_rate=0.9, max_depth=2)
    return {"default-sum": boost(one), "default-softmax-sum": boost(three)}


def data_sets():
    three = pt.classification(X, THREE, weights=WEIGHTS)
    return {"binned": pt.binned(three, max_bins=4), "part": pt.take(three, ROWS * ROWS % 60)}


def estimates(estimator):
    """The labels or values, and any probabilities."""
    methods = [name for name in ("predict", "predict_proba") if hasattr(estimator, name)]
    return {name: getattr(estimator, name)(X[::5]).tolist() for name in methods}


def bags():
    """Each bag's data and the options that it was drawn with."""
    weighted = pt.classification(X, TWO, weights=WEIGHTS)
    found = {
        "unweighted": (pt.classification(X, THREE), {}),
        "weighted": (weighted, {}),
        "weighted-regression": (pt.regression(X, AMOUNT, weights=WEIGHTS), {}),
        "repeated-rows": (pt.take(pt.regression(X, AMOUNT), ROWS * ROWS % 60), {}),
    }
    for name, sampler in samplers().items():
        if name != "bootstrap":
            found[f"weighted-{name}"] = weighted, {"sampler": sampler}
    return found


def out_of_bag(model, data, options):
    found = pt.out_of_bag(model, data, **options)
    return {"score": found.score, "outputs": np.nan_to_num(found.outputs, nan=-1).tolist()}


def main(release):
    folder = HERE / release
    folder.mkdir(exist_ok=True)

    def write(name, made):
        if not (folder / name).exists():
            text = json.dumps(made) + "\n" if name.endswith(".json") else None
            (folder / name).write_bytes(text.encode() if text else pickle.dumps(made))

    every = models() | version_2() | version_3() | constrained() | on_defaults()
    for name, model in every.items():
        write(f"{name}.pickle", model)
        if not (folder / f"{name}.json").exists():
            pt.save(model, folder / f"{name}.json")
    write("answers.json", {name: answers(model) for name, model in every.items()})
    write("records.pickle", every["hand-written-tree"].root)
    write("data-sets.pickle", data_sets())
    fitted = {name: estimator.fit(X, y) for name, (estimator, y) in unfitted().items()}
    for name, estimator in fitted.items():
        write(f"{name}.pickle", estimator)
    write("estimates.json", {name: estimates(each) for name, each in fitted.items()})
    mixed = pt.combine([fitted["ForestRegressor"], fitted["loss-huber"].model_], weights=[1, 3])
    write("foreign-member.pickle", mixed)
    scores = {}
    for name, (data, options) in bags().items():
        forest = pt.random_forest(data, size=4, max_depth=2, **options)
        if not (folder / f"bag-{name}.json").exists():
            pt.save(forest, folder / f"bag-{name}.json")
        write(f"bag-{name}.pickle", forest)
        scores[name] = out_of_bag(forest, data, options)
    write("out-of-bag.json", scores)


if __name__ == "__main__":
    main(sys.argv[1])
