"""When the engine runs, how it is cached, and how it stops."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import attrs
import numpy as np
import pytest

import puretree as pt

pytest.importorskip("numba")
ROOT = Path(__file__).parents[1]


def command(program, **settings):
    env = {k: v for k, v in os.environ.items() if k != "PURETREE_KERNELS"} | settings
    return {"args": [sys.executable, "-c", program], "env": env, "text": True}


def run(program, cwd=ROOT, **settings):
    done = subprocess.run(**command(program, **settings), cwd=cwd, capture_output=True)
    assert done.returncode == 0, done.stderr
    return done


def test_small_jobs_never_import_numba_and_large_ones_do():
    program = """if True:
        import sys, numpy as np, pandas as pd, puretree as pt
        data = pt.classification(pd.read_csv("examples/penguins.csv"), "species")
        tree = pt.prune_at(pt.grow(data), pt.best_alpha(data))
        pt.score(tree, data)
        print("numba" in sys.modules)
        X = np.random.default_rng(0).random((50_000, 10))
        pt.grow(pt.regression(X, X[:, 0]))
        print("numba" in sys.modules)"""
    assert run(program).stdout.split() == ["False", "True"]


def test_many_small_jobs_come_to_use_the_engine():
    program = """if True:
        import pandas as pd, puretree as pt
        from puretree._engine.loading import is_compiled
        data = pt.classification(pd.read_csv("examples/penguins.csv"), "species")
        pt.bag(data, learner=lambda rows, seed: pt.grow(rows), size=40)
        print(is_compiled("growing", 0))"""
    pt.compile_engine()
    assert run(program).stdout.strip() == "True"


@pytest.mark.parametrize(
    "step", ["pt.best_split(rows)", "[pt.gain(rows, pt.IsMissing('x0')) for _ in range(20)]"]
)
def test_a_long_recursion_comes_to_use_the_engine(step):
    program = f"""if True:
        import sys, numpy as np, puretree as pt
        X = np.random.default_rng(0).random((800, 8))
        data = pt.regression(X, X[:, 0])
        for first in range(790):
            rows = pt.take(data, slice(first, first + 10))
            {step}
            if first in (50, 789):
                print("numba" in sys.modules)"""
    pt.compile_engine()
    assert run(program).stdout.split() == ["False", "True"]


def test_a_small_table_with_many_subsets_to_try_uses_the_engine():
    program = """if True:
        import numpy as np, puretree as pt
        from puretree._engine.loading import is_compiled
        X = np.random.default_rng(0).integers(12, size=(1400, 3))
        pt.grow(pt.classification(X, X.sum(axis=1) % 20, categorical=[0, 1, 2]))
        print(is_compiled("growing", 0))"""
    pt.compile_engine()
    assert run(program).stdout.strip() == "True"


def test_a_second_process_compiles_nothing_and_says_nothing_even_for_a_new_criterion():
    program = """if True:
        import numpy as np, puretree as pt
        from numba.core import event
        X = np.random.default_rng(0).random((200, 3))
        data = pt.classification(X, X[:, 0] < X[:, 1])
        with event.install_recorder("numba:run_pass") as compiled:
            pt.score(pt.grow(data, criterion=lambda p: 1 - (p**3).sum(axis=-1)), data)
            pt.score(pt.gradient_boost(data, rounds=2), data)
            pt.random_forest(data, size=4, workers=2)
        print(len(compiled.buffer))"""
    pt.compile_engine()
    done = run(program, PURETREE_KERNELS="numba")
    assert (done.stdout.strip(), done.stderr) == ("0", "")


@pytest.fixture
def install(tmp_path):
    copy = tmp_path / "puretree"
    shutil.copytree(ROOT / "puretree", copy, ignore=shutil.ignore_patterns("__pycache__"))
    (copy / "_engine" / "toy.py").write_text(TOY)
    return copy


TOY = """from numba import types
from puretree._engine.jit import kernel

@kernel(types.int64)
def following(x):
    return x + 1

KERNELS = (following,)
"""
RUN_TOY = """if True:
    import os, sys, puretree as pt
    from numba.core import event
    from puretree._engine import loading, toy

    def refuse_writes(event, args):
        if event == "os.mkdir" or (event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR)):
            raise PermissionError

    if os.environ.get("READ_ONLY"):
        sys.addaudithook(refuse_writes)
    loading._TASKS["toy"], loading._spent["toy"] = "puretree._engine.toy", 0
    with event.install_recorder("numba:run_pass") as passes:
        assert loading.is_compiled("toy", 60)
        print(pt.__file__, toy.following.run(6), bool(passes.buffer))"""


def compiles(install, **settings):
    """Whether a run says that it compiles. It must say so just when it does."""
    home = dict.fromkeys(("HOME", "XDG_CACHE_HOME"), str(install.parent / "home"))
    done = run(RUN_TOY, cwd=install.parent, **home | {"NUMBA_CACHE_DIR": ""} | settings)
    where, answer, compiled = done.stdout.split()
    assert (where, answer) == (str(install / "__init__.py"), "7")
    assert ("compiling" in done.stderr) == (compiled == "True")
    return compiled == "True"


def test_a_stale_damaged_or_foreign_cache_is_compiled_again_with_a_word(install):
    assert (compiles(install), compiles(install)) == (True, False)
    for path in install.rglob("*.nbc"):
        path.write_bytes(path.read_bytes()[:-9])
    assert (compiles(install), compiles(install)) == (True, False)
    assert compiles(install, NUMBA_CPU_NAME="generic")
    with (install / "_engine" / "exact" / "growing.py").open("a") as source:
        source.write("# another task's kernels\n")
    assert not compiles(install)
    with (install / "_engine" / "jit.py").open("a") as source:
        source.write("# an upgrade\n")
    assert compiles(install)


def test_a_cache_works_where_it_can_only_be_read_and_so_does_an_install_with_none(install):
    """Permissions don't bind the superuser, so the program's own attempts to write are failed."""
    (blocked := install / "_engine" / "__pycache__").touch()
    assert compiles(install, READ_ONLY="1")
    assert not list(install.parent.rglob("*.nbc"))
    assert compiles(install)  # into the user's folder
    blocked.unlink()
    next((install.parent / "home").rglob("*.nbc")).parent.rename(blocked)
    assert not compiles(install, READ_ONLY="1")


def test_with_the_compiler_turned_off_the_definition_runs():
    program = """if True:
        import numpy as np, puretree as pt
        pt.compile_engine()
        X = np.arange(400_000.0).reshape(-1, 4)
        data = pt.regression(X, X[:, 0] > 1000)
        print(pt.score(pt.random_forest(data, size=2), data) > 0.99)"""
    done = run(program, NUMBA_DISABLE_JIT="1")
    assert (done.stdout.strip(), done.stderr) == ("True", "")


def test_without_numba_the_definition_runs_and_asking_for_the_engine_is_an_error():
    program = """if True:
        import sys; sys.modules["numba"] = None
        import numpy as np, puretree as pt
        X = np.arange(400_000.0).reshape(-1, 4)
        data = pt.regression(X, X[:, 0] > 1000)
        print(pt.score(pt.random_forest(data, size=2), data) > 0.99)
        try:
            pt.compile_engine()
        except ModuleNotFoundError as error:
            print("Install numba" in str(error))"""
    assert run(program).stdout.split() == ["True", "True"]


def test_an_unknown_choice_of_kernels_is_refused(monkeypatch):
    monkeypatch.setenv("PURETREE_KERNELS", "cuda")
    with pytest.raises(ValueError, match=r"'cuda'.*'numpy', 'numba'"):
        pt.grow(pt.regression([[0], [1]], [0, 1]))


@pytest.mark.skipif(sys.platform == "win32", reason="it has no SIGINT to send")
@pytest.mark.parametrize("criterion", ["None", "lambda p: np.sort(p)[..., 0]"])
def test_ctrl_c_stops_one_long_tree(criterion):
    """Alternating labels make a tree as deep as its rows are many, which would take hours."""
    program = f"""if True:
        import signal, numpy as np, puretree as pt
        signal.signal(signal.SIGINT, signal.default_int_handler)
        pt.compile_engine()
        data = pt.classification(np.arange(2e6)[:, None], np.arange(2e6) % 2)
        try:
            print("growing", flush=True)
            pt.grow(data, criterion={criterion})
        except KeyboardInterrupt:
            print(pt.grow(data, max_depth=1).n_leaves)"""
    with subprocess.Popen(**command(program), stdout=subprocess.PIPE, cwd=ROOT) as child:
        try:
            assert child.stdout.readline() == "growing\n"
            time.sleep(1)
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=60)[0] == "2\n"
        finally:
            child.kill()


class MineError(Exception):
    pass


@pytest.mark.parametrize("kernels", ["numpy", "numba"])
@pytest.mark.parametrize("part", ["gain", "order", "value"])
def test_an_error_deep_in_a_users_criterion_reaches_the_user(part, kernels, monkeypatch):
    whole = attrs.evolve(pt.squared_error, proxy=None, value=lambda s: s[..., 1] / s[..., 0])

    def failing(*sums):
        if ((sum(sums)[..., 0] > 2) & (sum(sums)[..., 0] < 20)).any():
            raise MineError("from my own code")
        return getattr(whole, part)(*sums)

    monkeypatch.setenv("PURETREE_KERNELS", kernels)
    x = np.arange(200.0)
    data = pt.regression({"x": x, "kind": [*"abcd"] * 50}, x)
    with pytest.raises(MineError, match="my own code"):
        pt.grow(data, criterion=attrs.evolve(whole, **{part: failing}))


@pytest.mark.parametrize("kernels", ["numpy", "numba"])
def test_nan_at_a_single_poor_cut_is_reported(kernels, monkeypatch):
    def leaky(left, right):
        return pt.squared_error.gain(left, right) + 0 / (left[..., 0] - 3)

    monkeypatch.setenv("PURETREE_KERNELS", kernels)
    x = np.arange(900.0)
    with pytest.raises(ValueError, match=r"'leaky' is nan"):
        pt.grow(pt.regression(x[:, None], x), criterion=pt.Criterion(leaky), max_depth=1)
