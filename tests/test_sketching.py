"""The engine's sketches and quantiles for a line search, beside those that sorting gives."""

import numpy as np
import pytest

import puretree as pt
from puretree.data.sketch import bucketed
from puretree.losses.averages import quantile_of
from puretree.losses.residuals import baseline_by_leaf

pytest.importorskip("numba")

from puretree._engine.sketching import kernels
from puretree._engine.sketching.sketcher import Sketcher, quantile_of_ordered


@pytest.fixture(autouse=True)
def loaded():
    for kernel in kernels.KERNELS:
        kernel.load()


def columns(rows, most):
    """Values so unlike that the bits ignored for one are a bad guess for the next."""
    rng = np.random.default_rng(0)
    normal = rng.normal(size=rows)
    yield normal
    yield normal.round()  # with zeros of both signs
    yield np.sort(normal) * 1e-6
    yield 1e6 + normal
    yield normal * 10.0 ** rng.integers(-320, 300, rows)
    yield 1.0 + np.arange(rows) % most * 2.0**-52
    yield 1.0 + np.arange(rows) % (most + 1) * 2.0**-52
    yield np.zeros(rows)


@pytest.mark.parametrize("most", [2, 7, 512])
@pytest.mark.parametrize("rows", [0, 1, 513, 5000])
def test_hashing_gives_the_sketch_that_sorting_does(rows, most):
    rng = np.random.default_rng(1)
    weights = rng.integers(9, size=rows) / 4
    leaf_of_row = rng.integers(5, size=rows)
    sketcher = Sketcher(weights, most)
    for values in columns(rows, most):
        expected, bucket_of_row = bucketed(values, most)
        sums = np.zeros((len(expected.least), 5))
        np.add.at(sums, (bucket_of_row, leaf_of_row), weights)

        found = sketcher.of_all_rows(values)
        assert found.bits_ignored == expected.bits_ignored
        assert found.least.tobytes() == expected.least.tobytes()
        assert found.greatest.tobytes() == expected.greatest.tobytes()
        assert found.sums[:, 0].tolist() == sums.sum(axis=1).tolist()
        assert sketcher.by_leaf(leaf_of_row, 5).sums.tolist() == sums.tolist()


@pytest.mark.parametrize("level", [0.01, 0.25, 0.5, 0.9])
def test_the_scan_finds_numpys_weighted_quantile(level):
    rng = np.random.default_rng(2)
    values = np.sort(rng.normal(size=12))
    weights = rng.integers(3, size=(200, 12)).astype(float)
    expected = [np.quantile(values, level, weights=w, method="inverted_cdf") for w in weights]
    assert quantile_of_ordered(values, weights, level).tolist() == expected


@pytest.mark.parametrize("scale", [1e-6, 1, 30, 1e6])
def test_a_leafs_huber_step_does_not_depend_on_the_other_leaves(scale):
    rng = np.random.default_rng(3)
    values = np.sort(rng.normal(size=40)) * scale
    weights = rng.integers(3, size=(30, 40)).astype(float)
    loss = pt.losses.huber(1.0)
    together = baseline_by_leaf(loss, values, weights, quantile_of)
    assert together.tolist() == [loss.baseline(values[:, None], w)[0] for w in weights]

    terms = weights * (together[:, None] - values).clip(-1, 1)
    assert (np.abs(terms.sum(axis=1)) <= 1e-9 * np.abs(terms).sum(axis=1)).all()
