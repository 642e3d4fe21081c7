"""Which kernels run, how they are cached, and what of a criterion can be traced."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import puretree as pt

pytest.importorskip("numba")
from puretree.kernels.compiled import machine, tracing

ROOT = Path(__file__).parents[1]
COSTS = np.array([[0.0, 1, 4], [1, 0, 2], [4, 2, 0]])


def run(program, cwd=ROOT, **settings):
    env = {k: v for k, v in os.environ.items() if k != "PURETREE_KERNELS"} | settings
    done = subprocess.run(
        [sys.executable, "-c", program], env=env, cwd=cwd, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_small_jobs_never_import_numba_and_large_ones_do():
    program = """if True:
        import sys, numpy as np, pandas as pd, puretree as pt
        data = pt.classification(pd.read_csv("examples/penguins.csv"), "species")
        for model in pt.grow(data), pt.random_forest(data), pt.gradient_boost(data, rounds=5):
            pt.score(model, data)
        print("numba" in sys.modules)
        X = np.random.default_rng(0).random((50_000, 10))
        pt.grow(pt.regression(X, X[:, 0]), max_depth=1)
        print("numba" in sys.modules)"""
    assert run(program).split() == ["False", "True"]


FIT = """if True:
    import numpy as np, puretree as pt
    from numba.core import event
    X = np.random.default_rng(0).random((200, 3))
    data = pt.classification(X, X[:, 0] < X[:, 1])
    with event.install_recorder("numba:compile") as compiled:
        pt.score(pt.grow(data, criterion=lambda p: 1 - (p**{power}).sum(axis=-1)), data)
        pt.score(pt.gradient_boost(data, rounds=2), data)
    print(len(compiled.buffer))"""


def test_a_second_process_compiles_nothing_even_for_a_new_criterion():
    run(FIT.format(power=2), PURETREE_KERNELS="numba")
    assert run(FIT.format(power=3), PURETREE_KERNELS="numba").strip() == "0"


def test_an_install_with_nowhere_to_write_a_cache_works(tmp_path):
    """A file where each cache folder would go stops even the superuser from writing there."""
    copy = tmp_path / "puretree"
    shutil.copytree(ROOT / "puretree", copy, ignore=shutil.ignore_patterns("__pycache__"))
    (blocked := copy / "kernels" / "compiled" / "__pycache__").touch()
    program = """if True:
        import os, puretree as pt
        tree = pt.with_root(pt.grow(pt.regression([[0], [1]], [0, 1])), pt.Leaf(7))
        os.environ["PURETREE_KERNELS"] = "numba"
        print(pt.__file__, pt.predict(tree, [[0]])[0])"""
    homes = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(blocked))
    assert run(program, cwd=tmp_path, **homes).split() == [str(copy / "__init__.py"), "7.0"]
    assert not list(tmp_path.rglob("*.nbi"))


def test_an_unknown_choice_of_kernels_is_refused(monkeypatch):
    monkeypatch.setenv("PURETREE_KERNELS", "cuda")
    with pytest.raises(ValueError, match=r"'cuda'.*'numpy', 'numba'"):
        pt.grow(pt.regression([[0], [1]], [0, 1]))


def test_forcing_numba_without_it_names_the_extra(monkeypatch):
    monkeypatch.setenv("PURETREE_KERNELS", "numba")
    monkeypatch.setitem(sys.modules, "numba", None)
    with pytest.raises(ModuleNotFoundError, match="'fast' extra"):
        pt.grow(pt.regression([[0], [1]], [0, 1]))


def traced_answers(score, left, right):
    """What the compiled machine makes of sums that have the weight in column 0."""
    import numba

    program = tracing.trace(score, left.shape[1] - 1)
    assert program is not None
    lanes, used = max(4, left.shape[1] + 1), left.shape[1]
    registers = np.zeros((program.registers, machine.STRIDE))
    registers[1 : 1 + used, : len(left)] = left.T
    registers[lanes + 1 : lanes + 1 + used, : len(left)] = right.T
    registers[2 * lanes :][: len(program.constants)] = program.constants[:, None]
    if not _compiled:
        execute = machine.execute
        _compiled.append(numba.njit(lambda steps, r, cuts: execute(steps, r, cuts)))
    _compiled[0](program.steps, registers.ravel(), len(left))
    return registers[program.result, : len(left)]


_compiled = []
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
def test_code_whose_steps_cannot_be_known_is_left_to_numpy(impurity):
    assert tracing.trace(pt.from_impurity(impurity).proxy, 3) is None


@pytest.mark.parametrize("kernels", ["numpy", "numba"])
def test_nan_at_a_single_poor_cut_is_reported(kernels, monkeypatch):
    def leaky(left, right):
        return pt.squared_error.gain(left, right) + 0 / (left[..., 0] - 3)

    monkeypatch.setenv("PURETREE_KERNELS", kernels)
    x = np.arange(900.0)
    with pytest.raises(ValueError, match=r"'leaky' is nan"):
        pt.grow(pt.regression(x[:, None], x), criterion=pt.Criterion(leaky), max_depth=1)
