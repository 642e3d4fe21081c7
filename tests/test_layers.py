"""The package's shape: imports run one way, and the manual names everything public."""

import ast
import graphlib
import subprocess
import sys
from pathlib import Path

import puretree as pt

ROOT = Path(__file__).parents[1]
LAYERS = [
    {"values", "checks", "trampoline", "interrupts", "threads"},
    {"seeds", "records", "metrics"},
    {"data", "criteria"},
    {"splitting", "losses"},
    {"reference", "_engine"},
    {"prediction"},
    {"growth", "scoring"},
    {"pruning", "ensembles"},
    {"boosting"},
    {"storage", "inspection", "cross_validation", "intervals", "importing"},
    {"export"},
    {"plot", "partitioned"},
    {"__init__"},
    {"strategies", "sklearn"},
    {"laws"},
]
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
    definition = ("puretree.reference", "puretree.splitting")
    assert [b for a, b in imports() if a.startswith(definition) and "_engine" in b] == []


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
