"""No model, in memory or stored, holds text from rows or columns that it didn't use."""

import json
import pickle
import re
from functools import partial

import numpy as np
import pytest

import puretree as pt
from puretree.data.fingerprints import fingerprint_of
from puretree.sklearn import ForestRegressor
from tests.stored.models import HERE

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


AGES = np.arange(20, 32)
PAY = 1000 * (30 + AGES * 7 % 5)
STAFF = pt.regression(AGES[:, None], PAY)


def confirmed(hashes, stored):
    """The hashes that some stored bytes hold, as JSON or a pickle would write them."""
    return {x for x in hashes if str(x).encode() in stored or x.to_bytes(4, "little") in stored}


@pytest.fixture(scope="module")
def guesses():
    """Each age with each round figure of pay, by its hash."""
    pairs = [(age, pay) for age in AGES.tolist() for pay in range(30_000, 36_000, 1000)]
    return {fingerprint_of(pt.regression([[a]], [pay])).hashes[0]: (a, pay) for a, pay in pairs}


@pytest.mark.parametrize(
    "learn",
    [
        partial(pt.grow, max_leaf_nodes=3),
        partial(pt.random_forest, size=2, max_depth=1),
        partial(pt.gradient_boost, rounds=2),
        partial(pt.stack, learners=[partial(pt.grow, max_depth=1)], k=2),
        lambda data: ForestRegressor(n_estimators=2, max_depth=1).fit(AGES[:, None], PAY),
    ],
)
def test_no_guess_at_pay_can_be_tested_against_a_stored_model(learn, guesses, tmp_path):
    fitted = learn(STAFF)
    model = getattr(fitted, "model_", fitted)
    in_memory = confirmed(guesses, repr(model.fingerprint.hashes).encode())
    assert {guesses[x] for x in in_memory} == set(zip(AGES, PAY, strict=True))
    pt.save(model, tmp_path / "m.json")
    stored = [(tmp_path / "m.json").read_bytes(), json.dumps(pt.to_data(model)).encode()]
    for each in [*stored, pickle.dumps(fitted), pickle.dumps(fitted, protocol=2)]:
        assert not confirmed(guesses, each)


def test_an_old_file_or_pickle_is_written_without_its_hashes():
    text = (HERE / "0.3.0" / "sum.json").read_bytes()
    pickled = (HERE / "0.3.0" / "sum.pickle").read_bytes()
    hashes = json.loads(text)["fingerprint"]
    assert len(confirmed(hashes, pickled)) == 24
    for model in (pt.from_data(json.loads(text)), pickle.loads(pickled)):
        assert not confirmed(hashes, pickle.dumps(model) + json.dumps(pt.to_data(model)).encode())
