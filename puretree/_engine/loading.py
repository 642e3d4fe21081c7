"""When the compiled kernels run. The choice changes how long a call takes, and nothing else.

Loading them takes about a second, and compiling them first takes many. So NumPy does the work
until the time that it has cost, with the job at hand, comes near to that of the switch.
"""

import importlib
import logging
import math
import os
import threading
from typing import TYPE_CHECKING

from puretree import checks

if TYPE_CHECKING:
    from puretree._engine.jit import Kernel

# Each task is compiled by itself, when it is first worth it. Its module lists its KERNELS.
_TASKS = {
    "growing": "puretree._engine.exact.growing",
    "boosting": "puretree._engine.histogram.kernels",
    "routing": "puretree._engine.routing.kernels",
    "scoring": "puretree._engine.routing.by_bits",
    "quantiles": "puretree._engine.routing.quantiles",
    "explaining": "puretree._engine.routing.shapley",
}

_WORTH_LOADING = 0.5  # seconds of NumPy, over all jobs so far
_WORTH_LOADING_MORE = 0.05  # the same once numba is imported, which is most of the cost
_WORTH_COMPILING = 10.0  # the same, where nothing is cached
_LARGE_JOB = 2.0  # a job that takes this long by itself is a sign of more to come

# Roughly what the definition takes to search a node for its best split.
SECONDS_A_COLUMN = 1.5e-4
SECONDS_A_CELL = 1e-7

# The seconds that each task has spent in NumPy. One of two marks replaces them once it is settled.
_spent = dict.fromkeys(_TASKS, 0.0)
_LOADED = math.inf
_NEVER = -math.inf  # numba is missing, or its compiler is turned off

_loading = threading.Lock()


def is_compiled(task: str, seconds: float) -> bool:
    """Whether to use the kernels for a job that would take about this long in NumPy.

    A job of 0 seconds uses them only if they are loaded.
    """
    forced = os.environ.get("PURETREE_KERNELS", "")
    if forced:
        if checks.one_of("PURETREE_KERNELS", forced, ("numpy", "numba")) == "numpy":
            return False
        _load(task)
    if seconds and math.isfinite(_spent[task]):
        _spent[task] += seconds
        try:
            if _is_worth_loading(task, seconds):
                _load(task)
        except ModuleNotFoundError as error:
            if error.name != "numba":
                raise
            _spent[task] = _NEVER
    return _spent[task] == _LOADED


def needs_engine(task: str, job: str, remedy: str) -> None:
    """Load the kernels for a job that NumPy can't do in their place."""
    if not is_compiled(task, _WORTH_COMPILING):
        raise ValueError(f"{job} needs the compiled engine. {remedy}")


def compile_engine() -> None:
    """Compile every kernel and cache it on disk, as in an image build, so that no job waits.

    Every later job in this process uses the kernels, however small it is.
    """
    for task in _TASKS:
        _load(task)


def _is_worth_loading(task: str, seconds: float) -> bool:
    has_numba = _LOADED in _spent.values()
    if _spent[task] < (_WORTH_LOADING_MORE if has_numba else _WORTH_LOADING):
        return False
    is_large = seconds >= _LARGE_JOB or _spent[task] >= _WORTH_COMPILING
    return is_large or all(kernel.is_cached() for kernel in _kernels(task))


def _kernels(task: str) -> "tuple[Kernel, ...]":
    """Import a task's kernels. There are none if the user has turned numba's compiler off."""
    try:
        import numba
    except (ImportError, OSError) as error:  # a missing shared library raises the second
        raise ModuleNotFoundError(
            "The compiled engine was asked for, but numba can't be imported. Install numba, or "
            "leave PURETREE_KERNELS unset and compile_engine uncalled to work in NumPy alone.",
            name="numba",
        ) from error
    return () if numba.config.DISABLE_JIT else importlib.import_module(_TASKS[task]).KERNELS


def _load(task: str) -> None:
    if _spent[task] == _LOADED:
        return
    with _loading:
        kernels = _kernels(task)
        if not all(kernel.is_cached() for kernel in kernels):
            logging.getLogger("puretree").warning(
                "puretree is compiling its kernels for %s, which can take half a minute. They are "
                "cached for later runs; puretree.compile_engine() does this ahead of time.",
                task,
            )
        for kernel in kernels:
            kernel.load()
        _spent[task] = _LOADED if kernels else _NEVER
