"""Small jobs would run the definition, so the tests load the engine first where there is one."""

import importlib.util
import os

import pytest

import puretree as pt


@pytest.fixture(scope="session", autouse=True)
def engine_is_loaded():
    if os.environ.get("PURETREE_KERNELS") != "numpy" and importlib.util.find_spec("numba"):
        pt.compile_engine()
