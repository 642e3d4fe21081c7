"""The parts of a criterion, laid out as programs that share one set of registers."""

import functools
from typing import NamedTuple

import attrs
import numpy as np

from puretree._engine.criteria.tracing import Trace, trace
from puretree._engine.exact.state import GAIN, HEIGHT, ORDER, SCORE
from puretree.criteria.choice import BUILT_IN
from puretree.criteria.criterion import Criterion, answer
from puretree.criteria.newton import Newton, gradient_over_hessian, newton
from puretree.splitting.region import large_gain_of_classes
from puretree.values import Array

_BLOCK = 256  # cuts at a time, so that a small program's registers stay in the nearest cache
_CALLED_BACK = 2**14  # numbers in a block, where each block costs a call of NumPy code


class Part(NamedTuple):
    steps: Array | None  # with places in ``registers`` for operands; None if it is called back
    result: int
    exact: bool


class Programs(NamedTuple):
    parts: dict[int, Part]  # by the request that calls each back
    registers: Array  # as they start: the left sums, the right, then each part's own
    inputs: int  # how many registers each side has
    block: int
    has_order: bool
    value_is_a_number: bool  # and is traced
    large_gain_of_classes: float


def programs_for(criterion: Criterion, width: int, sums_classes: bool) -> Programs:
    """A user's criterion is traced for each fit, since what it refers to may have changed."""
    return (_built_in_programs if _is_built_in(criterion) else _programs)(
        criterion, width, sums_classes
    )


def _is_built_in(criterion: Criterion) -> bool:
    if not isinstance(criterion, Newton):
        return BUILT_IN.get(criterion.name) is criterion
    made = newton(criterion.l2, max_step=criterion.max_step, min_hessian=criterion.min_hessian)
    has_own_order = criterion.order not in (None, gradient_over_hessian)
    return not has_own_order and attrs.evolve(criterion, rescale=True, order=made.order) == made


def _programs(criterion: Criterion, width: int, sums_classes: bool) -> Programs:
    lanes = 1 + width
    inputs = lanes | 3  # sums are written four lanes at a time, but for the number of rows
    has_order = _has_order(criterion, lanes)
    traces = _traces(criterion, lanes, has_order)
    block = _BLOCK if traces[SCORE] else max(_BLOCK, _CALLED_BACK // lanes & -8)
    pitch = block + 8  # the gap has room for padding, and keeps registers on different cache sets
    sides = {2: [*range(lanes), *range(inputs, inputs + lanes)], 1: range(inputs, inputs + lanes)}
    starting, parts = [1.0] * (2 * inputs), {}
    for request, traced in traces.items():
        if traced is None:
            parts[request] = Part(None, len(starting) * pitch, exact=True)
            starting.append(1.0)
            continue
        given = sides[2 if request in (SCORE, GAIN) else 1]
        own = traced.registers - len(given)
        places = np.array([*given, *range(len(starting), len(starting) + own)]) * pitch
        steps = np.column_stack([traced.steps[:, 0], places[traced.steps[:, 1:]]])
        parts[request] = Part(steps, int(steps[-1, 1]), _is_exact(criterion, traced))
        starting += [*traced.constants, *[1.0] * (own - len(traced.constants))]
    registers = np.array(starting)[:, None].repeat(pitch, axis=1)
    large_gain = large_gain_of_classes(criterion, width) if sums_classes else 0.0
    is_number = traces[HEIGHT] is not None and _value_has_one_output(criterion, lanes)
    return Programs(parts, registers, inputs, block, has_order, is_number, large_gain)


_built_in_programs = functools.lru_cache(maxsize=16)(_programs)


def _has_order(criterion: Criterion, lanes: int) -> bool:
    with np.errstate(all="ignore"):
        return criterion.order is not None and criterion.order(np.ones((2, lanes))) is not None


def _value_has_one_output(criterion: Criterion, lanes: int) -> bool:
    ones = np.ones((2, lanes))
    return criterion.value is not None and answer(criterion, "value", ones, ndim=2).shape[1] == 1


def _traces(criterion: Criterion, lanes: int, has_order: bool) -> dict[int, Trace | None]:
    def height(sums: Array) -> Array:
        values = sums[:, 1:] / sums[:, :1] if criterion.value is None else criterion.value(sums)
        return values if values.ndim == 1 else values[:, -1]

    def if_exact(traced: Trace | None) -> Trace | None:
        """An order breaks ties and a height is stored, so their last bits matter."""
        return traced if traced and _is_exact(criterion, traced) else None

    gain = trace(criterion.gain, 2, lanes)
    return {
        SCORE: trace(criterion.proxy, 2, lanes) if criterion.proxy else gain,
        GAIN: gain,
        ORDER: if_exact(trace(criterion.order, 1, lanes))
        if criterion.order and has_order
        else None,
        HEIGHT: if_exact(trace(height, 1, lanes)),
    }


def _is_exact(criterion: Criterion, traced: Trace) -> bool:
    """NumPy adds a long sum in the trace's order if it lies by columns, as the built-ins' do."""
    sums_in_order = not traced.has_long_sums or BUILT_IN.get(criterion.name) is criterion
    return traced.rounds_like_numpy and sums_in_order
