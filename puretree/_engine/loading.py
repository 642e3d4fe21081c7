"""When the compiled kernels run. The choice changes how long a call takes, and nothing else.

Loading them takes about a second, and compiling them first takes many. So NumPy does the work
until the time that it has cost, with the job at hand, comes near to that of the switch.
"""

import functools
import importlib
import logging
import os
import threading
from typing import TYPE_CHECKING, Literal, TypeAlias, get_args

from puretree import checks

if TYPE_CHECKING:
    from puretree._engine.jit import Kernel

Task: TypeAlias = Literal["growing", "routing", "quantiles"]
_MODULES: dict[Task, str] = {  # each lists its KERNELS
    "growing": "puretree._engine.exact.growing",
    "routing": "puretree._engine.routing.kernels",
    "quantiles": "puretree._engine.routing.quantiles",
}

_WORTH_LOADING = 0.5  # seconds of NumPy, over all jobs so far
_WORTH_COMPILING = 10.0  # the same, where nothing is cached
_LARGE_JOB = 2.0  # a job that takes this long by itself is a sign of more to come

_spent: dict[Task, float] = dict.fromkeys(get_args(Task), 0.0)
_loaded: set[Task] = set()
_loading = threading.Lock()


def is_compiled(task: Task, seconds: float) -> bool:
    """Whether to use the kernels for a job that would take about this long in NumPy.

    A job of 0 seconds uses them only if they are loaded.
    """
    forced = os.environ.get("PURETREE_KERNELS", "")
    if forced:
        if checks.one_of("PURETREE_KERNELS", forced, ("numpy", "numba")) == "numpy":
            return False
        _load(task)
    if task in _loaded:
        return True
    _spent[task] += seconds
    enough = _WORTH_LOADING / 10 if _loaded else _WORTH_LOADING  # most of it is numba's import
    if not seconds or _spent[task] < enough or not _numba_imports():
        return False
    if seconds >= _LARGE_JOB or _spent[task] >= _WORTH_COMPILING or _is_cached(task):
        _load(task)
    return task in _loaded


def compile_engine() -> None:
    """Compile every kernel and cache it on disk, as in an image build, so that no job waits.

    Every later job in this process uses the kernels, however small it is.
    """
    for task in get_args(Task):
        _load(task)


@functools.cache
def _numba_imports() -> bool:
    try:
        importlib.import_module("numba")
    except (ImportError, OSError):  # a missing shared library raises the second
        return False
    return True


def _kernels(task: Task) -> "tuple[Kernel, ...]":
    kernels: tuple[Kernel, ...] = importlib.import_module(_MODULES[task]).KERNELS
    return kernels


def _is_cached(task: Task) -> bool:
    return all(kernel.is_cached() for kernel in _kernels(task))


def _load(task: Task) -> None:
    if task in _loaded:
        return
    if not _numba_imports():
        raise ModuleNotFoundError(
            "The compiled engine was asked for, but numba can't be imported. Install numba, or "
            "leave PURETREE_KERNELS unset and compile_engine uncalled to work in NumPy alone.",
            name="numba",
        )
    with _loading:
        if task not in _loaded:
            _load_or_compile(task)
            _loaded.add(task)


def _load_or_compile(task: Task) -> None:
    if not _is_cached(task):
        logging.getLogger("puretree").warning(
            "puretree is compiling its kernels for %s, which can take half a minute. They are "
            "cached for later runs; puretree.compile_engine() does this ahead of time.",
            task,
        )
    for kernel in _kernels(task):
        kernel.load()
