"""Pickles and files that each release wrote still open, and answer as they did."""

import json
import pickle
import warnings

import attrs
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import InconsistentVersionWarning

import puretree as pt
from tests.stored import release as stored
from tests.stored.models import HERE, answers


def recorded(release, name):
    return json.loads((HERE / release / f"{name}.json").read_text())


def each_of(name):
    """A case for each entry of each release's file of answers."""
    cases = [
        pytest.param(release, key, expected, id=f"{release}-{key}")
        for release in stored.RELEASES
        for key, expected in recorded(release, name).items()
    ]
    return pytest.mark.parametrize(("release", "name", "expected"), cases)


def unpickled(release, name):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", InconsistentVersionWarning)
        return pickle.loads((HERE / release / f"{name}.pickle").read_bytes())


def assert_same(found, expected):
    """Labels exactly, and numbers up to rounding."""
    assert found.keys() == expected.keys()
    if "predict_proba" in expected:
        assert found["predict"] == expected["predict"]
    numbers = "predict_proba" if "predict_proba" in expected else "predict"
    np.testing.assert_allclose(found[numbers], expected[numbers], rtol=1e-12)


@each_of("answers")
def test_a_pickled_model_predicts_the_same(release, name, expected):
    model = unpickled(release, name)
    np.testing.assert_allclose(answers(model), expected, rtol=1e-12)
    assert pt.from_data(pt.to_data(model)) == model


@pytest.mark.parametrize("name", recorded("0.3.0", "answers"))
def test_a_file_holds_the_model_that_was_pickled_beside_it(name):
    assert pt.load(HERE / "0.3.0" / f"{name}.json") == unpickled("0.3.0", name)


@pytest.mark.parametrize(("release", "version"), [("0.1.0", 1), ("0.2.0", 2), ("0.3.0", 2)])
def test_pickled_records_equal_those_in_the_file(release, version):
    in_file = pt.load(HERE / f"v{version}-hand-written-tree.json").root
    assert unpickled(release, "records") == in_file


@pytest.mark.parametrize("release", ["0.2.0", "0.3.0"])
@pytest.mark.parametrize("name", ["binned", "part"])
def test_a_pickled_data_set_gives_the_same_tree_as_a_new_one(release, name):
    old, new = unpickled(release, "data-sets")[name], stored.data_sets()[name]
    assert pt.grow(old, max_depth=3).root == pt.grow(new, max_depth=3).root


@each_of("estimates")
def test_a_pickled_estimator_predicts_the_same(release, name, expected):
    estimator = unpickled(release, name)
    assert_same(stored.estimates(estimator), expected)
    assert estimator.feature_importances_.sum() == pytest.approx(1)
    assert repr(estimator).startswith(type(estimator).__name__)


@each_of("estimates")
def test_a_pickled_estimator_can_be_fitted_again_with_its_parts(release, name, expected):
    fresh, y = stored.unfitted()[name]
    again = clone(unpickled(release, name)).fit(stored.X, y)
    plain = {key: x for key, x in again.get_params().items() if isinstance(x, int | float | None)}
    fresh.set_params(**plain).fit(stored.X, y)  # the defaults may have changed since
    assert_same(stored.estimates(again), stored.estimates(fresh))


@pytest.mark.parametrize("release", stored.RELEASES)
def test_a_pickled_ensemble_keeps_its_foreign_member(release):
    estimates = recorded(release, "estimates")
    forest, boosted = (estimates[name]["predict"] for name in ("ForestRegressor", "loss-huber"))
    found = pt.predict(unpickled(release, "foreign-member"), stored.X[::5])
    np.testing.assert_allclose(found, np.average([forest, boosted], axis=0, weights=[1, 3]))


@pytest.mark.parametrize("way", ["file", "pickle", "saved again"])
@each_of("out-of-bag")
def test_a_stored_bag_gives_the_same_out_of_bag(release, name, expected, way):
    path = HERE / release / f"bag-{name}.json"
    model = unpickled(release, f"bag-{name}") if way == "pickle" else pt.load(path)
    model = pt.from_data(pt.to_data(model)) if way == "saved again" else model
    data, options = stored.bags()[name]
    if release == "0.1.0":  # the changelog's steps for weighted rows and for copies
        sampler = options.get("sampler", pt.bootstrap)
        options = {"sampler": lambda data, seed: sampler(pt.reweight(data, data.weights > 0), seed)}
        data = attrs.evolve(data, origin=np.arange(len(data)))
    found = stored.out_of_bag(model, data, options)
    assert found["score"] == pytest.approx(expected["score"], rel=1e-12)
    np.testing.assert_allclose(found["outputs"], expected["outputs"], rtol=1e-12)
