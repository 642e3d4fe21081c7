"""The parts of a criterion as the kernels run them: as machine code, or by calling Python back."""

import ctypes
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from puretree._engine.criteria.machine import compiled
from puretree._engine.criteria.tracing import trace
from puretree.criteria.choice import BUILT_IN
from puretree.criteria.criterion import Criterion, in_fixed_layout
from puretree.criteria.fields import means
from puretree.data.dataset import Dataset
from puretree.splitting.region import large_gain_of_classes
from puretree.splitting.sums import grid_for, rounded_terms
from puretree.values import Array

MOST_STEPS = 6000  # more take longer to compile than a fit is likely to gain
_TRIALS = 64
_Code = ctypes.CFUNCTYPE(ctypes.c_double, *[ctypes.c_void_p] * 5)


class Part(NamedTuple):
    address: int = 0  # as in ``state.Program``
    constants: Array = np.empty(0)
    exact: bool = True
    owner: Any = None  # of the machine code

    def answers(self, left: Array, total: Array) -> Array:
        """For the left sums of one total, as a kernel would get them."""
        sums = np.zeros((len(left) + 4, len(total) + 4 & -4))
        sums[: 1 + len(left), 1 : 1 + len(total)] = np.vstack([total, left])
        found = np.empty(len(sums))
        lefts, whole, out, constants = (
            x.ctypes.data for x in (sums[1:], sums, found, self.constants)
        )
        _Code(self.address)(lefts, whole, len(left), out, constants)
        return found[: len(left)]


class Programs(NamedTuple):
    parts: tuple[Part, Part, Part, Part]  # the score, the gain, the order and the height
    has_order: bool
    large_gain_of_classes: float


def programs_for(
    criterion: Criterion, data: Dataset, statistics: Array | None, order: bool, height: bool
) -> Programs:
    """A user's criterion is traced for each fit, since what it refers to may have changed."""
    width = len(data.classes or ()) if statistics is None else statistics.shape[1]
    if BUILT_IN.get(criterion.name) is criterion:
        return _built_in_programs(criterion, width, statistics is None, order, height, None)
    trials = _trial_sums(np.eye(width) if statistics is None else statistics)
    return _programs(criterion, width, statistics is None, order, height, trials)


def _trial_sums(statistics: Array) -> tuple[Array, Array]:
    """Some left sums of a total, from the extreme rows and others, in mixtures even and uneven."""
    random = np.random.default_rng(0)
    extremes = np.append(statistics.argmin(axis=0), statistics.argmax(axis=0))
    rows = statistics[np.append(extremes, random.integers(len(statistics), size=8))]
    terms = rounded_terms(
        grid_for(rows, np.full(len(rows), 256.0), False), rows, np.ones(len(rows))
    )
    shares = random.random((_TRIALS, len(rows))) ** random.choice([1, 4, 16], (_TRIALS, 1))
    times = np.floor(256 * shares)
    times[np.arange(_TRIALS), shares.argmax(axis=1)] = 255
    return times @ terms, 256 * terms.sum(axis=0)


def _programs(
    criterion: Criterion,
    width: int,
    sums_classes: bool,
    needs_order: bool,
    needs_height: bool,
    trials: tuple[Array, Array] | None,
) -> Programs:
    def height(sums: Array) -> Array:
        values = means(sums) if criterion.value is None else criterion.value(sums)
        return values if values.ndim == 1 else values[:, -1]

    def if_exact(function: Any, is_needed: bool) -> Part:
        """An order breaks ties and a height is stored, so their last bits matter."""
        part = part_of(function, 1, width, trials) if is_needed else Part()
        return part if part.exact else Part()

    with np.errstate(all="ignore"):
        claimed = criterion.order and criterion.order(np.ones((2, 1 + width)))
    has_order = claimed is not None
    gain = part_of(criterion.gain, 2, width, trials)
    score = part_of(criterion.proxy, 2, width, trials) if criterion.proxy else gain
    order = if_exact(criterion.order, has_order and needs_order)
    large_gain = large_gain_of_classes(criterion, width) if sums_classes else 0.0
    return Programs((score, gain, order, if_exact(height, needs_height)), has_order, large_gain)


_built_in_programs = functools.lru_cache(maxsize=32)(_programs)


def part_of(
    function: Callable[..., Any], arguments: int, width: int, trials: tuple[Array, Array] | None
) -> Part:
    """The function as machine code, if that answers as it does. A built-in one needs no trial."""
    traced = trace(function, arguments, 1 + width)
    if traced is None or len(traced.steps) > MOST_STEPS:
        return Part()
    code = compiled(traced.steps, width + 5 & -4)
    # NumPy adds a long sum in the trace's order if it lies by columns, as the built-ins' do.
    exact = traced.rounds_like_numpy and (trials is None or not traced.has_long_sums)
    part = Part(code.address, traced.constants, exact, code.owner)
    if trials is None:
        return part
    left, total = trials
    sums = (left, total - left)[:arguments]
    try:
        with np.errstate(all="ignore"):
            own, again = (np.asarray(function(*map(in_fixed_layout, sums)), float) for _ in "12")
    except Exception:  # if that is a fault, calling it back will report it
        return Part()
    found = part.answers(left, total)
    scale = np.abs(own[np.isfinite(own)]).max(initial=0)
    if own.shape != found.shape or not np.array_equal(own, again, equal_nan=True):
        return Part()
    if np.array_equal(found, own, equal_nan=True):
        return part
    is_close = not exact and np.allclose(found, own, 0, 1e-11 * scale, equal_nan=True)
    return part if is_close else Part()
