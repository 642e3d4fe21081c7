"""Which kernels run. The choice changes how long a call takes, and nothing else."""

import importlib.util
import os
import sys
from typing import Any

from puretree import checks

# Below this many cells, NumPy finishes before numba has been imported.
_WORTH_LOADING = 400_000


def kernels_for(job: str, cells: float) -> Any:
    """The module of kernels for ``job``, "growing" or "routing", on about this many cells."""
    forced = checks.one_of(
        "PURETREE_KERNELS", os.environ.get("PURETREE_KERNELS", ""), ("", "numpy", "numba")
    )
    compiled = f"puretree.kernels.compiled.{job}"
    loaded = compiled in sys.modules
    if forced == "numba":
        checks.optional("numba", "fast")
    elif forced or not (loaded or (cells >= _WORTH_LOADING and importlib.util.find_spec("numba"))):
        return importlib.import_module(f"puretree.kernels.plain.{job}")
    return importlib.import_module(compiled)


def expect(job: str, cells: int, repeats: int) -> None:
    """Load the kernels that ``repeats`` calls deserve, though no one of them would."""
    kernels_for(job, cells * repeats**0.5)


def is_compiled(kernels: Any) -> bool:
    """Compiled kernels release the GIL. On NumPy's, threads only get in each other's way."""
    return ".compiled." in kernels.__name__
