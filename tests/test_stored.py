"""Pickles and files that puretree 0.1.0 wrote still open, and answer as they did."""

import json
import pickle
import warnings

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import InconsistentVersionWarning

import puretree as pt
from tests.stored import release
from tests.stored.models import HERE, answers

ANSWERS = json.loads((release.FOLDER / "answers.json").read_text())
ESTIMATES = json.loads((release.FOLDER / "estimates.json").read_text())
OUT_OF_BAG = json.loads((release.FOLDER / "out-of-bag.json").read_text())


def unpickled(name):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", InconsistentVersionWarning)
        return pickle.loads((release.FOLDER / f"{name}.pickle").read_bytes())


def assert_same(found, expected):
    """Labels exactly, and numbers up to rounding."""
    assert found.keys() == expected.keys()
    if "predict_proba" in expected:
        assert found["predict"] == expected["predict"]
    numbers = "predict_proba" if "predict_proba" in expected else "predict"
    np.testing.assert_allclose(found[numbers], expected[numbers], rtol=1e-12)


@pytest.mark.parametrize("name", ANSWERS)
def test_a_pickled_model_predicts_the_same(name):
    model = unpickled(name)
    np.testing.assert_allclose(answers(model), ANSWERS[name], rtol=1e-12)
    assert pt.from_data(pt.to_data(model)) == model


def test_pickled_records_equal_those_in_the_file():
    assert unpickled("records") == pt.load(HERE / "v1-hand-written-tree.json").root


@pytest.mark.parametrize("name", ESTIMATES)
def test_a_pickled_estimator_predicts_the_same(name):
    estimator = unpickled(name)
    assert_same(release.estimates(estimator), ESTIMATES[name])
    assert estimator.feature_importances_.sum() == pytest.approx(1)
    assert repr(estimator).startswith(type(estimator).__name__)


@pytest.mark.parametrize("name", ESTIMATES)
def test_a_pickled_estimator_can_be_fitted_again_with_its_parts(name):
    fresh, y = release.unfitted()[name]
    again = clone(unpickled(name)).fit(release.X, y)
    plain = {key: x for key, x in again.get_params().items() if isinstance(x, int | float | None)}
    fresh.set_params(**plain).fit(release.X, y)  # the defaults may have changed since
    assert_same(release.estimates(again), release.estimates(fresh))


def test_a_pickled_ensemble_keeps_its_foreign_member():
    forest, boosted = (ESTIMATES[name]["predict"] for name in ("ForestRegressor", "loss-huber"))
    found = pt.predict(unpickled("foreign-member"), release.X[::5])
    np.testing.assert_allclose(found, np.average([forest, boosted], axis=0, weights=[1, 3]))


@pytest.mark.parametrize("way", ["file", "pickle", "saved again"])
@pytest.mark.parametrize("name", OUT_OF_BAG)
def test_a_stored_bag_gives_the_same_out_of_bag(name, way):
    path = release.FOLDER / f"bag-{name}.json"
    model = unpickled(f"bag-{name}") if way == "pickle" else pt.load(path)
    model = pt.from_data(pt.to_data(model)) if way == "saved again" else model
    found = release.out_of_bag(model, *release.bags()[name])
    assert found["score"] == pytest.approx(OUT_OF_BAG[name]["score"], rel=1e-12)
    np.testing.assert_allclose(found["outputs"], OUT_OF_BAG[name]["outputs"], rtol=1e-12)
