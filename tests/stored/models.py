"""One small model of each kind, on a table with every kind of column.

``python tests/stored/models.py`` writes those of ``version_4`` that have no file yet, with their
predictions. A file that exists is never written again: it shows that old files still load.
"""

import datetime as dt
import json
from functools import cache, partial
from pathlib import Path

import attrs
import numpy as np

import puretree as pt

HERE = Path(__file__).parent


def table(rows):
    return {
        "size": [None if i % 7 == 3 else i * 37 % 23 / 4 for i in rows],
        "colour": [["red", "grün", None, 'a "b"\n', "blue"][i * 3 % 5] for i in rows],
        "code": [[3, 2.5, np.inf, True][i % 4] for i in rows],
        "day": [dt.date(2024, 1, 1) + dt.timedelta(i * 11 % 29) for i in rows],
        "at": [dt.datetime(2024, 1, 1, i * 5 % 17, tzinfo=dt.UTC) for i in rows],
        "wait": [dt.timedelta(seconds=i * 7 % 19) for i in rows],
        "clock": [dt.time(i * 3 % 13, 30) for i in rows],
    }


def by_hand(tree):
    """A tree with every type of split and of threshold."""
    splits = [
        pt.Threshold("size", np.inf, missing_left=True),
        pt.Subset("colour", []),
        pt.Subset("code", [2.5, np.inf, dt.date(2020, 2, 29), dt.timedelta(3), 7.0]),
        pt.Threshold("day", dt.date(2024, 1, 9)),
        pt.Threshold("at", dt.datetime(2024, 1, 1, 6, tzinfo=dt.timezone(dt.timedelta(hours=2)))),
        pt.Threshold("wait", dt.timedelta(seconds=9, microseconds=1)),
        pt.Threshold("clock", dt.time(7)),
        pt.IsMissing("size"),
    ]
    size, colour, code, *others = tree.features
    levels = [True, 2.5, 3, np.inf, 7.0, dt.date(2020, 2, 29), dt.timedelta(3)]
    code = attrs.evolve(code, levels=levels)
    tree = attrs.evolve(tree, features=[size, colour, code, *others])
    node = pt.Leaf(0.5)
    for i, split in enumerate(reversed(splits[1:])):
        node = pt.Branch(split, pt.Leaf(i), node, gain=-i)
    return pt.with_root(tree, pt.Branch(splits[0], node, pt.Leaf(-1)))


@cache
def models():
    i, X = np.arange(24), table(range(24))
    three = pt.classification(X, np.array(list("abc"))[i * i // 5 % 3], categorical=["code"])
    two = pt.classification(X, (i * i % 7 > 1) * 1.0, categorical=["code"])
    one = pt.regression(X, i * i % 11, categorical=["code"], weights=1 + i % 3 / 2)
    wide = pt.regression(X, np.c_[i % 5, i % 4], categorical=["code"])
    other = pt.classification({"colour": ["pink", "red"], "day": [None, None]}, ["c", "d"])
    small, stump = partial(pt.grow, max_depth=2), partial(pt.grow, max_depth=1)
    boost = partial(pt.gradient_boost, rounds=2, max_leaf_nodes=2, min_samples_leaf=2)
    return {
        "tree": pt.grow(three, max_depth=3),
        "regression-tree": small(wide),
        "hand-written-tree": by_hand(stump(one)),
        "forest": pt.random_forest(three, size=2, max_depth=2),
        "adaboost": pt.adaboost(three, rounds=2),
        "sum": boost(one),
        "empty-sum": boost(one)[:0],
        "log-sum": boost(one, loss=pt.losses.poisson),
        "logit-sum": boost(two),
        "half-logit-sum": boost(two, loss=pt.losses.exponential),
        "softmax-sum": boost(three),
        "stack": pt.stack(three, [stump, small], final=stump, k=2),
        "nested": pt.combine(
            [pt.bag(three, learner=partial(pt.adaboost, rounds=1), size=1), pt.grow(other)],
            weights=[2, 1],
        ),
    }


@cache
def version_2():
    """A model for each thing that version 2 of the format added."""
    i, X = np.arange(24), table(range(24))
    colours = ["red", "blue", 'a "b"\n', "unused", "grün"]
    one = pt.regression(X, i * i % 11, categorical=["code"], weights=1 + i % 3 / 2)
    wide = pt.regression(X | {"u": i % 5, "v": i % 4}, ["u", "v"], categorical=["code"])
    graded = pt.regression({"colour": X["colour"]}, i * 3 % 5, ordered={"colour": colours})
    pinker = pt.regression(X | {"colour": ["pink", *X["colour"][1:]]}, one.y, categorical=["code"])
    boost = partial(pt.gradient_boost, rounds=3, max_leaf_nodes=2, min_samples_leaf=2)
    quantile = boost(one, loss=pt.losses.quantile(0.25))
    return {
        "ordered-tree": pt.grow(graded, max_depth=2),
        "large-classes": pt.grow(
            pt.classification({"size": X["size"]}, [2**53 + 1, 2**53 + 3] * 12), max_depth=1
        ),
        "hand-written-tree": by_hand(pt.grow(one, max_depth=0)),
        "lone-leaf": pt.from_root(pt.Leaf((0.25, 0.75)), classes=["no", "yes"]),
        "named-targets": boost(wide, rounds=1),
        "weighted-forest": pt.random_forest(one, size=2, max_depth=2),
        "later-rounds": quantile[1:],
        "skipped-rounds": quantile[::2],
        "resumed-sum": boost(pinker, rounds=1, start=quantile),
    }


@cache
def version_3():
    """A model for each thing that version 3 of the format added."""
    i, X = np.arange(24), table(range(24))
    one = pt.regression(X, i * i % 11, categorical=["code"], weights=1 + i % 3 / 2)
    three = pt.classification(X, np.array(list("abc"))[i * i // 5 % 3], categorical=["code"])
    pinker = pt.regression(X | {"colour": ["pink", *X["colour"][1:]]}, one.y, categorical=["code"])
    forest = partial(pt.random_forest, size=4, max_depth=2)
    rising = pt.gradient_boost(one, rounds=4, max_depth=2, monotone={"size": 1})
    return {
        "monotone-tree": pt.grow(one, max_depth=2, monotone={"size": 1, "day": -1}),
        "later-monotone-rounds": rising[1:],
        "one-tree-softmax": pt.gradient_boost(three, rounds=2, max_depth=1),
        "two-forests": forest(one) + forest(pinker),
        "packed": pt.combine([pt.grow(one)] * 54 + [by_hand(pt.grow(one, max_depth=0))] * 2),
    }


@cache
def version_4():
    """A model for each way in which version 4 of the format packs trees, and one of formulas."""
    i = np.arange(1200)
    colours = table(range(5))["colour"] + [f"colour {k}" for k in range(295)]
    X = {"colour": colours * 4, "size": i * 37 % 23 / 4}
    many = pt.regression(X, (i % 300) ** 2 % 31 + X["size"])
    dated = table(range(24)) | {"count": i[:24] * 5 % 9}
    formulas = [
        pt.DatePart("day", "weekday"),
        pt.DatePart("at", "hour", name="hour"),
        pt.Ratio("size", "count"),
        pt.WeightedSum({"size": 0.5, "count": -1}),
    ]
    derived = pt.derive(pt.regression(dated, i[:24] ** 2 % 11, categorical=["code"]), formulas)
    return {
        "formulas": pt.gradient_boost(derived, rounds=6, max_leaf_nodes=4, min_samples_leaf=2),
        "packed": version_3()["packed"],
        "bitmaps": pt.gradient_boost(many, rounds=18, max_leaf_nodes=32, min_samples_leaf=2),
    }


def answers(model):
    X = table(range(18, 30)) | {"count": np.arange(12) % 9}
    numbers = pt.predict(model, X) if model.classes is None else pt.predict_proba(model, X)
    return numbers.tolist()


def write_version_4():
    for name, model in version_4().items():
        if not (HERE / f"v4-{name}.json").exists():
            pt.save(model, HERE / f"v4-{name}.json")
            (HERE / f"v4-{name}.predictions").write_text(json.dumps(answers(model)) + "\n")


if __name__ == "__main__":
    write_version_4()
