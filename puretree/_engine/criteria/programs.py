"""A criterion's functions as the kernels run them: as machine code, or by calling Python back."""

import ctypes
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from puretree._engine.criteria.machine import compiled
from puretree._engine.criteria.tracing import trace
from puretree._engine.quads import padded
from puretree.criteria.choice import BUILT_IN
from puretree.criteria.criterion import Criterion, in_fixed_layout
from puretree.criteria.fields import means
from puretree.data.dataset import Dataset
from puretree.splitting.region import large_gain_of_classes
from puretree.splitting.sums import grid_for, rounded_terms
from puretree.values import Array

MOST_STEPS = 6000  # more take longer to compile than a fit is likely to gain
_TRIALS = 64  # sums on which a user's function and its machine code must agree
_TRIAL_COPIES = 256  # of each row in the trials' total
_TRIAL_TOLERANCE = 1e-11  # of the largest answer, for code that doesn't round as NumPy does
_Signature = ctypes.CFUNCTYPE(ctypes.c_double, *[ctypes.c_void_p] * 5)  # of the machine code


class Program(NamedTuple):
    """One function of a criterion. With no address, the kernel calls Python back for it."""

    address: int = 0
    constants: Array = np.empty(0)
    is_exact: bool = True  # it rounds just as NumPy does
    owner: Any = None  # keeps the machine code alive

    def answers(self, left: Array, total: Array) -> Array:
        """Run the machine code on some left sums of one total, as a kernel would."""
        lanes = padded(1 + len(total))  # the first is for the number of rows
        sums = np.zeros((1 + len(left) + 3, lanes))  # the code reads on to a multiple of four
        sums[: 1 + len(left), 1 : 1 + len(total)] = np.vstack([total, left])
        found = np.empty(len(sums))
        _Signature(self.address)(
            sums[1:].ctypes.data,
            sums[0].ctypes.data,
            len(left),
            found.ctypes.data,
            self.constants.ctypes.data,
        )
        return found[: len(left)]


_CALLED_BACK = Program()


class Programs(NamedTuple):
    has_order: bool
    large_gain_of_classes: float
    score: Program = _CALLED_BACK  # the proxy, or the gain if there is none
    gain: Program = _CALLED_BACK
    order: Program = _CALLED_BACK
    height: Program = _CALLED_BACK


def programs_for(
    criterion: Criterion,
    data: Dataset,
    statistics: Array | None,
    needs_order: bool,
    needs_height: bool,
    is_brief: bool = False,
) -> Programs:
    """A user's criterion is traced for each fit, since what it refers to may have changed.

    If the job ``is_brief``, calling it back takes less time than tracing it.
    """
    sums_classes = statistics is None
    n_stats = len(data.classes or ()) if statistics is None else statistics.shape[1]
    if BUILT_IN.get(criterion.name) is criterion:
        return _built_in_programs(criterion, n_stats, sums_classes, needs_order, needs_height, None)
    if is_brief:
        return _called_back(criterion, n_stats, sums_classes)
    trials = _trial_sums(np.eye(n_stats) if statistics is None else statistics)
    return _programs(criterion, n_stats, sums_classes, needs_order, needs_height, trials)


def _trial_sums(statistics: Array) -> tuple[Array, Array]:
    """Some left sums and their total: even and uneven mixtures of the extreme rows and others."""
    random = np.random.default_rng(0)
    extremes = np.append(statistics.argmin(axis=0), statistics.argmax(axis=0))
    rows = statistics[np.append(extremes, random.integers(len(statistics), size=8))]
    grid = grid_for(rows, np.full(len(rows), float(_TRIAL_COPIES)), False)
    terms = rounded_terms(grid, rows, np.ones(len(rows)))

    # A higher power makes a less even mixture. Neither side is ever empty.
    shares = random.random((_TRIALS, len(rows))) ** random.choice([1, 4, 16], (_TRIALS, 1))
    copies_left = np.floor(_TRIAL_COPIES * shares)
    copies_left[np.arange(_TRIALS), shares.argmax(axis=1)] = _TRIAL_COPIES - 1
    return copies_left @ terms, _TRIAL_COPIES * terms.sum(axis=0)


def _called_back(criterion: Criterion, n_stats: int, sums_classes: bool) -> Programs:
    has_order = False
    if criterion.order is not None:
        with np.errstate(all="ignore"):
            has_order = criterion.order(np.ones((2, 1 + n_stats))) is not None
    return Programs(has_order, large_gain_of_classes(criterion, n_stats) if sums_classes else 0.0)


def _programs(
    criterion: Criterion,
    n_stats: int,
    sums_classes: bool,
    needs_order: bool,
    needs_height: bool,
    trials: tuple[Array, Array] | None,
) -> Programs:
    def height_of(sums: Array) -> Array:
        values = means(sums) if criterion.value is None else criterion.value(sums)
        return values if values.ndim == 1 else values[:, -1]

    def only_if_exact(function: Any) -> Program:
        """An order breaks ties and a height is stored, so their last bits matter."""
        program = program_for(function, 1, n_stats, trials)
        return program if program.is_exact else _CALLED_BACK

    has_order, large_gain, *_ = _called_back(criterion, n_stats, sums_classes)
    gain = program_for(criterion.gain, 2, n_stats, trials)
    score = program_for(criterion.proxy, 2, n_stats, trials) if criterion.proxy else gain
    order = only_if_exact(criterion.order) if has_order and needs_order else _CALLED_BACK
    height = only_if_exact(height_of) if needs_height else _CALLED_BACK
    return Programs(has_order, large_gain, score, gain, order, height)


_built_in_programs = functools.lru_cache(maxsize=32)(_programs)


def program_for(
    function: Callable[..., Any], arguments: int, n_stats: int, trials: tuple[Array, Array] | None
) -> Program:
    """The function as machine code, if that answers as it does. A built-in one needs no trial."""
    traced = trace(function, arguments, 1 + n_stats)
    if traced is None or len(traced.steps) > MOST_STEPS:
        return _CALLED_BACK
    code = compiled(traced.steps, padded(2 + n_stats))  # after the lanes for rows and weight
    # NumPy adds a long sum in the trace's order if it lies by columns, as the built-ins' do.
    is_exact = traced.rounds_like_numpy and (trials is None or not traced.has_long_sums)
    program = Program(code.address, traced.constants, is_exact, code.owner)
    if trials is None or _passes_trials(program, function, arguments, *trials):
        return program
    return _CALLED_BACK


def _passes_trials(
    program: Program, function: Callable[..., Any], arguments: int, left: Array, total: Array
) -> bool:
    """Whether the function gives the same answers twice, and the machine code gives them too."""
    sums = (left, total - left)[:arguments]
    try:
        with np.errstate(all="ignore"):
            own = np.asarray(function(*map(in_fixed_layout, sums)), float)
            again = np.asarray(function(*map(in_fixed_layout, sums)), float)
    except Exception:  # if that is a fault, calling it back will report it
        return False

    found = program.answers(left, total)
    if own.shape != found.shape or not np.array_equal(own, again, equal_nan=True):
        return False
    if np.array_equal(found, own, equal_nan=True):
        return True
    allowed = _TRIAL_TOLERANCE * np.abs(own[np.isfinite(own)]).max(initial=0)
    return not program.is_exact and np.allclose(found, own, rtol=0, atol=allowed, equal_nan=True)
