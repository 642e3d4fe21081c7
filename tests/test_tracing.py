"""What of a criterion can be traced, and that the machine then computes the same."""

import numpy as np
import pytest

import puretree as pt
from puretree import reference

pytest.importorskip("numba")
from puretree._engine.criteria.programs import program_for, programs_for
from puretree._engine.criteria.tracing import trace

COSTS = np.array([[0.0, 1, 4], [1, 0, 2], [4, 2, 0]])


def traced_answers(score, left, right):
    """What the machine code makes of sums that have the weight in column 0."""
    program = program_for(score, 2, left.shape[1] - 1, None)
    assert program.address
    with np.errstate(all="ignore"):
        totals = left + right
    return np.array([program.answers(*pair)[0] for pair in zip(left[:, None], totals, strict=True)])


IMPURITIES = [
    lambda p: (1 - (p**1.5).sum(axis=-1)) / 0.5,
    lambda p: np.log(np.sum(p**0.3, axis=-1)),
    lambda p: -np.sum(p * np.log2(p, out=np.zeros_like(p), where=p > 0), axis=-1),
    lambda p: -(p * np.log10(np.where(p == 0, 1, p))).sum(-1),
    lambda p: -(p * np.log(np.clip(p, 1e-12, 1))).sum(-1),
    lambda p: np.sqrt(p.prod(axis=-1)),
    lambda p: (p @ COSTS).min(axis=-1),
    lambda p: np.einsum("...i,ij,...j->...", p, COSTS, p),
    lambda p: 1 - np.abs(p[..., 0] - p[..., 1:].mean(axis=-1)),
    lambda p: np.exp(-np.square(p)).sum(-1) + (((p >= 0.2) & ~(p > 0.7)) | (p != 0)).sum(-1),
    lambda p: np.stack([p[..., 0], 1 / (1 + p[..., 2])], axis=-1).cumsum(axis=-1).max(axis=-1),
]
CRITERIA = [pt.gini, pt.entropy, pt.misclassification, pt.squared_error, pt.poisson]


@pytest.mark.parametrize("criterion", CRITERIA + [pt.from_impurity(f) for f in IMPURITIES])
def test_traced_steps_compute_what_the_criterion_does(criterion):
    counts = np.random.default_rng(0).integers(0, 4, size=(2, 200, 3)) ** 3 + np.eye(3)[0]
    left, right = np.concatenate([counts.sum(axis=-1, keepdims=True), counts], axis=-1)
    for score in filter(None, (criterion.gain, criterion.proxy)):
        np.testing.assert_allclose(
            traced_answers(score, left, right), score(left, right), atol=1e-14
        )


def test_the_newton_criterion_is_traced():
    left, right = np.random.default_rng(0).random((2, 50, 3)).round(1) + np.eye(3)[0]
    proxy = pt.newton(1.0).proxy
    np.testing.assert_allclose(traced_answers(proxy, left, right), proxy(left, right))


def test_the_vectorised_logarithm_is_accurate_over_every_scale():
    special = [0, -0.0, -1, np.inf, -np.inf, np.nan, 1, 5e-324, 1 + 1e-15, 1 - 1e-15, 1.7e308]
    x = np.r_[special, 10 ** np.linspace(-320, 308, 100), np.linspace(0.5, 2, 100)]
    sums = np.c_[np.ones(len(x)), x]
    with np.errstate(all="ignore"):
        found = traced_answers(lambda left, right: np.log(left[..., 1]), sums, sums)
        np.testing.assert_allclose(found, np.log(x), rtol=4e-15)


@pytest.mark.parametrize(
    "impurity",
    [
        lambda p: np.sort(p, axis=-1)[..., 0],
        lambda p: p[..., 0] if p.max() > 0.5 else p[..., 1],
        lambda p: np.nan_to_num(-p * np.log(p)).sum(axis=-1),
        lambda p: p.astype(np.float32).min(axis=-1),
        lambda p: np.sin(p).sum(axis=-1),
        lambda p: ((p > 0.3) + (p > 0.6)).sum(axis=-1),
    ],
)
def test_code_whose_steps_cannot_be_known_is_called_back(impurity):
    assert trace(pt.from_impurity(impurity).proxy, 2, 4) is None


NOISE = np.random.default_rng(0)
MISLEADING = [
    lambda p: pt.gini(p) + (p > 0.1) @ np.ones(3, bool) * p[..., 0] ** 2,
    lambda p: pt.gini(p) + np.diff(p > 0.3).sum(axis=-1) * p[..., 0],
    lambda p: p.min(axis=-1) if p.dtype == object else pt.gini(p),
    lambda p: pt.gini(p) + (p > 0.3).cumsum(axis=-1, dtype=bool).sum(axis=-1) * p[..., 0],
]


@pytest.mark.parametrize("impurity", MISLEADING)
def test_code_that_does_something_else_on_symbols_gives_the_definitions_tree(impurity):
    rng = np.random.default_rng(0)
    data = pt.classification(rng.normal(size=(60, 2)), rng.integers(3, size=60))
    options = {"criterion": impurity, "max_depth": 3}
    assert pt.grow(data, **options) == reference.grow(data, **options)


@pytest.mark.parametrize(("noise", "is_traced"), [(0, True), (1e-13, False), (0.1, False)])
def test_random_noise_in_a_gain_is_not_frozen_into_a_constant(noise, is_traced):
    def gain(left, right):
        return pt.squared_error.gain(left, right) + noise * NOISE.random(len(left))

    data = pt.regression([[0], [1], [2]], [0, 1, 3])
    programs = programs_for(pt.Criterion(gain), data, data.targets, False, False)
    assert bool(programs.score.address) == is_traced


@pytest.mark.parametrize("impurity", IMPURITIES)
def test_a_trace_that_is_right_passes_its_trial(impurity):
    data = pt.classification([[0], [1], [2]], [*"abc"])
    programs = programs_for(pt.from_impurity(impurity), data, None, False, False)
    assert programs.score.address and programs.gain.address
