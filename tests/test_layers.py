"""The package's shape: imports run one way, and the manual names everything public."""

import ast
import graphlib
import inspect
import subprocess
import sys
import traceback
from collections import Counter
from pathlib import Path

import pytest

import puretree as pt
from tests.toys import dataset

ROOT = Path(__file__).parents[1]
LAYERS = [
    {"values", "checks", "option_names", "trampoline", "interrupts", "threads"},
    {"seeds", "records", "metrics", "shards"},
    {"data", "criteria"},
    {"splitting", "losses"},
    {"reference", "_engine"},
    {"partitioned"},
    {"prediction", "datasets", "deriving", "holding_out"},
    {"growth", "steps", "scoring"},
    {"pruning", "ensembles", "evaluation"},
    {"boosting"},
    {"storage", "inspection", "cross_validation", "intervals", "importing"},
    {"export", "suggesting"},
    {"plot"},
    {"__init__"},
    {"strategies", "sklearn"},
    {"laws"},
]
# The modules that define a round of boosting.
ROUND = ("round", "coarse_view", "coarsening", "node_values", "newton", "line_search", "shrinking")
LAYER = {room: level for level, rooms in enumerate(LAYERS) for room in rooms}


def imports():
    """Each ``(module, what it imports)``, by their dotted names."""
    for path in (ROOT / "puretree").rglob("*.py"):
        module = ".".join(path.relative_to(ROOT).with_suffix("").parts)
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((module, name.name) for name in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module == "puretree":
                yield from ((module, f"puretree.{name.name}") for name in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield module, node.module


def room_of(module):
    return [*module.split("."), "__init__"][1]


def test_imports_run_one_way():
    inner = [(a, b) for a, b in imports() if b.split(".")[0] == "puretree"]
    rooms = {(room_of(a), room_of(b)) for a, b in inner}
    assert [(a, b) for a, b in rooms if a != b and LAYER[a] <= LAYER[b]] == []
    modules = graphlib.TopologicalSorter()
    for module, imported in inner:
        modules.add(module, imported)
    modules.prepare()  # raises on a cycle within a room


def test_only_the_engine_imports_numba():
    users = {
        ".".join(a.split(".")[:2]) for a, b in imports() if b.startswith(("numba", "llvmlite"))
    }
    assert users == {"puretree._engine"}


def test_the_definition_shares_no_code_with_the_engine():
    of_a_round = [f"puretree.boosting.{name}" for name in ROUND]
    definition = ("puretree.reference", "puretree.splitting", *of_a_round)
    assert set(of_a_round) <= {module for module, _ in imports()}
    assert [b for a, b in imports() if a.startswith(definition) and "engine" in b] == []


@pytest.mark.parametrize("name", ROUND)
def test_a_round_reads_no_private_attribute_of_another_object(name):
    source = ast.parse((ROOT / "puretree" / "boosting" / f"{name}.py").read_text("utf-8"))
    attributes = [node for node in ast.walk(source) if isinstance(node, ast.Attribute)]
    private = [ast.unparse(node) for node in attributes if node.attr.startswith("_")]
    assert [each for each in private if not each.startswith("self._")] == []


@pytest.mark.parametrize("rounds", [2, None])
def test_gradient_boost_is_at_most_seven_frames_above_the_kernel(rounds, monkeypatch):
    pytest.importorskip("numba")
    from puretree._engine.histogram.kernels import grow_on_one_shard

    def noting_the_depth(*arguments):
        callers = [frame.f_code.co_name for frame, _ in traceback.walk_stack(sys._getframe(1))]
        depths.add(1 + callers.index("gradient_boost"))
        return run(*arguments)

    monkeypatch.setenv("PURETREE_KERNELS", "numba")
    pt.gradient_boost(dataset(), rounds=1)
    depths, run = set(), grow_on_one_shard.run
    monkeypatch.setattr(grow_on_one_shard, "run", noting_the_depth)
    pt.gradient_boost(dataset(), rounds=rounds)
    assert 0 < max(depths) <= 7


def test_a_public_function_is_the_one_that_its_module_defines():
    functions = [x for x in map(vars(pt).get, pt.__all__) if inspect.isfunction(x)]
    assert len(functions) > 50
    assert [x.__name__ for x in functions if hasattr(x, "__wrapped__")] == []


def test_a_class_name_has_one_meaning():
    names = Counter(
        node.name.lstrip("_")
        for path in (ROOT / "puretree").rglob("*.py")
        for node in ast.parse(path.read_text("utf-8")).body
        if isinstance(node, ast.ClassDef)
    )
    # Released pickles name both of these, and each is the pinball loss.
    assert [name for name, count in names.items() if count > 1] == ["Pinball"]


def test_kernels_take_nothing_from_outside_the_sources_that_key_their_cache():
    compiling = {a for a, b in imports() if b.endswith(("_engine.jit", "_engine.routines"))}
    taken = {b for a, b in imports() if a in compiling - {"puretree._engine.loading"}}
    outside = {b for b in taken if b.startswith("puretree") and "_engine" not in b}
    assert compiling and outside <= {"puretree.values"}  # for the type of an array


def test_importing_the_package_loads_no_extra():
    program = "import sys, puretree; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    extras = {
        "dask",
        "hypothesis",
        "joblib",
        "matplotlib",
        "narwhals",
        "numba",
        "onnx",
        "pandas",
        "sklearn",
    }
    assert "numpy" in loaded and not loaded & extras


def test_the_api_page_lists_every_public_name():
    page = (ROOT / "docs" / "api.md").read_text("utf-8")
    assert [
        name for name in pt.__all__ if f"`{name}`" not in page and f"`{name}(" not in page
    ] == []
