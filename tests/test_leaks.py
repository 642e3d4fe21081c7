"""No model, in memory or stored, holds text from rows or columns that it didn't use."""

import pickle
import re
from functools import partial

import numpy as np
import pytest

import puretree as pt

ROWS = np.arange(120)
TABLE = {
    "age": ROWS % 40,
    "email": [f"user{i}@example.org" if i % 2 == 0 else "shared@example.org" for i in ROWS],
    "shop": [f"shop-{i % 4}" if i % 2 else f"branch-{i}" for i in ROWS],
}
DATA = pt.classification(TABLE, (ROWS % 40 > 23) | (ROWS % 4 == 1) & (ROWS % 40 > 11))
PARTS = {"take": pt.take(DATA, ROWS % 2 == 1), "weights": pt.reweight(DATA, ROWS % 2)}
small = partial(pt.grow, max_depth=2)
LEARNERS = {
    "tree": pt.grow,
    "pruned": lambda data: pt.prune_at(pt.grow(data), 0.1),
    "refitted": lambda data: pt.refit(small(data), data),
    "from records": lambda data: pt.from_root(small(data).root, data),
    "forest": partial(pt.random_forest, size=6, max_depth=2),
    "bag": partial(pt.bag, learner=lambda data, seed: small(data), size=3),
    "adaboost": partial(pt.adaboost, learner=small, rounds=3),
    "boosted": partial(pt.gradient_boost, rounds=6, max_depth=1),
    "boosted on folds": pt.gradient_boost,
    "stack": partial(pt.stack, learners=[small], final=small, k=2),
    "combined": lambda data: pt.combine([pt.grow(data, max_depth=0), pt.grow(data)]),
}


def pieces(model):
    if isinstance(model, pt.Tree) or model.how == "stack":
        return [model]
    return [model, model[:1], model[-1:], *model.members[:3]]


@pytest.mark.parametrize("part", PARTS.values(), ids=PARTS)
@pytest.mark.parametrize("learn", LEARNERS.values(), ids=LEARNERS)
def test_a_model_holds_only_trained_levels_of_columns_that_it_uses(learn, part, tmp_path):
    for model in pieces(learn(part)):
        pt.save(model, tmp_path / "model.json")
        allowed = {str(x) for name in model.columns_used for x in np.array(TABLE[name])[1::2]}
        for stored in (pickle.dumps(model), (tmp_path / "model.json").read_bytes()):
            found = re.findall(rb"\w+@example.org|shop-\d|branch-\d+", stored)
            assert {text.decode() for text in found} <= allowed
        assert pt.load(tmp_path / "model.json") == model
        assert pt.predict(model, TABLE).tolist() == pt.predict(model, DATA).tolist()


@pytest.mark.parametrize(
    "learn",
    [
        lambda data, k: pt.random_forest(data, size=k, max_depth=1, max_features=1),
        lambda data, k: pt.adaboost(data, rounds=k),
        lambda data, k: pt.gradient_boost(data, rounds=k, max_depth=1, learning_rate=1.0),
    ],
    ids=["forest", "adaboost", "boosted"],
)
def test_a_slice_equals_a_shorter_fit_though_it_holds_fewer_levels(learn):
    model = learn(PARTS["take"], 12)
    assert model[:1].features != model.features
    for k in (1, 3):
        assert model[:k] == learn(PARTS["take"], k)
        assert model[:k] + model[k:] == model


def test_held_out_rows_may_have_a_level_that_differs_from_a_trained_one_only_in_case():
    data = pt.regression({"code": ["Aa", "b", "b", "AA"]}, [1, 2, 2, 9])
    assert pt.predict(pt.grow(pt.take(data, [0, 1, 2])), data).tolist() == [1, 2, 2, 2]
