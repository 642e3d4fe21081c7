"""What of a criterion can be traced, and that the machine then computes the same."""

import ctypes
import functools

import numpy as np
import pytest

import puretree as pt

numba = pytest.importorskip("numba")
from puretree._engine.criteria import machine  # noqa: E402
from puretree._engine.criteria.tracing import trace  # noqa: E402
from puretree._engine.exact.plan import plan_for  # noqa: E402
from puretree._engine.exact.state import GAIN, Job  # noqa: E402
from puretree._engine.exact.workspace import Workspace  # noqa: E402
from puretree._engine.structs import at_address  # noqa: E402
from puretree.splitting.limits import limits  # noqa: E402

COSTS = np.array([[0.0, 1, 4], [1, 0, 2], [4, 2, 0]])


@functools.cache
def gain_runner():
    pt.compile_engine()
    job_at, run = at_address(Job), machine.run

    @numba.njit
    def run_gain(address, count):
        run(job_at(address), job_at(address).gain, count)

    return run_gain


def traced_answers(score, left, right):
    """What the compiled machine makes of sums that have the weight in column 0."""
    count, lanes = left.shape
    data, limit = pt.regression([[0]], np.ones((1, lanes - 1))), limits(1, 1)
    plan = plan_for(data, pt.Criterion(score), limit, {})
    part, inputs = plan.programs.parts[GAIN], plan.programs.inputs
    assert part.steps is not None
    space = Workspace(plan, limit, threads=1, finds_leaves=False)
    space.registers[:lanes, :count] = left.T
    space.registers[inputs : inputs + lanes, :count] = right.T
    gain_runner()(ctypes.addressof(space.job), count)
    return space.registers.ravel()[part.result :][:count].copy()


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
