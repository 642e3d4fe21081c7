"""Scoring by bits gives the sums of the textbook's recursion, to the bit."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import puretree as pt
from properties.layers import in_each_layer
from puretree import reference, strategies

pytest.importorskip("numba")
from puretree._engine.routing import by_bits


def by_bits_and_by_a_walk(model, X, workers=1):
    with (
        mock.patch.multiple(
            "puretree.prediction.routes", _ROWS_WORTH_BITS=1, _STEPS_WORTH_A_CELL=0
        ),
        mock.patch.object(by_bits, "accumulate", wraps=by_bits.accumulate) as spy,
    ):
        walked, bits = in_each_layer(lambda: pt.decision_function(model, X, workers=workers))
    assert spy.call_count == workers
    return bits, walked


@given(
    strategies.datasets(ordered=True, max_rows=40, max_levels=12, max_columns=4),
    st.integers(1, 6),
    st.integers(1, 2),
)
def test_a_boosted_model_scores_as_its_trees_add_up(data, rounds, workers):
    half = np.flatnonzero(data.weights)[::2]  # so that the other rows may have unseen levels
    model = pt.gradient_boost(pt.take(data, half), rounds=rounds, subsample=1)
    bits, _ = by_bits_and_by_a_walk(model, data, workers)
    for i, found in list(enumerate(bits))[:5]:
        row = {name: column[i : i + 1] for name, column in data.X.items()}
        total = np.zeros(len(model.baseline))
        for tree, weight in zip(model, model.weights, strict=True):
            total += weight * np.array(reference.predict(tree.root, row))
        assert (found == total + model.baseline).all()


@given(st.integers(0, 2**32), st.sampled_from([0, 2, 5]), st.sampled_from([1, 2, 33, 256]))
def test_many_rows_levels_and_leaves_score_as_a_walk_does(seed, classes, leaves):
    rng = np.random.default_rng(seed)

    def rows(size):
        x = rng.choice([-np.inf, np.nan, np.inf, *rng.normal(size=600)], size)
        many = np.where(rng.random(size) < 0.1, None, rng.integers(200, size=size))
        return {"x": x, "few": rng.integers(5, size=size), "many": many}

    X, y = rows(400), rng.normal(size=400)
    make, y = (
        (pt.classification, rng.integers(classes, size=400)) if classes else (pt.regression, y)
    )
    data = make(X, y, categorical=["few", "many"])
    forest = pt.random_forest(data, size=5, max_leaf_nodes=leaves, min_samples_level=1, seed=seed)
    bits, walked = by_bits_and_by_a_walk(forest, rows(int(rng.integers(1000, 2100))))
    assert np.array_equal(bits, walked)


def test_a_tree_for_each_class_adds_to_its_own_score():
    lightgbm = pytest.importorskip("lightgbm")
    rng = np.random.default_rng(0)
    X = np.where(rng.random((1500, 4)) < 0.1, np.nan, rng.integers(90, size=(1500, 4)))
    source = lightgbm.LGBMClassifier(n_estimators=7, n_jobs=1, verbose=-1)
    source.fit(X, np.nansum(X, axis=1) % 3, categorical_feature=[1, 3])
    bits, walked = by_bits_and_by_a_walk(pt.from_lightgbm(source), X)
    assert np.array_equal(bits, walked)
    np.testing.assert_allclose(bits, source.predict(X, raw_score=True), atol=1e-12)
