"""Each row's gradient and Hessian, stored as the terms that histograms add up."""

import math

from puretree._engine.histogram.state import GRADIENT, QUAD, ROWS, WEIGHT, PartialTree, ShardRows
from puretree._engine.jit import as_bits, as_float, helper, unsigned
from puretree._engine.quads import if_less, load, power_of_two, repeat, rint, store, with_lane
from puretree._engine.routines import routine
from puretree._engine.structs import Doubles

_BLOCK_ROWS = 64  # whose terms stay in the cache while each vector of lanes is rounded


@helper
def _order_of(x: float) -> int:
    """The bits of a double as an unsigned number, which is quicker to compare.

    Numbers that are not negative keep their order. NaN and negative numbers come after infinity,
    so one maximum finds both the largest value and any invalid one.
    """
    return unsigned(as_bits(x))


@helper
def store_derivatives(
    rows: ShardRows, start: int, size: int, gradients: Doubles, hessians: Doubles, largest: Doubles
) -> bool:
    """Store those of ``size`` rows, given output after output, and update ``largest``.

    Returns whether all are finite, and no Hessian is negative.
    """
    lanes = rows.layout.lanes
    are_valid = True
    for k in range(rows.layout.outputs):
        lane = GRADIENT + 2 * k
        terms = rows.terms + (start * lanes + lane)
        own_gradients = gradients + k * size
        own_hessians = hessians + k * size
        largest_gradient = _order_of(largest[lane])
        largest_hessian = _order_of(largest[lane + 1])
        for i in range(size):
            gradient = own_gradients[i]
            hessian = own_hessians[i] + 0.0  # which turns -0.0 into 0.0
            terms[i * lanes] = gradient
            terms[i * lanes + 1] = hessian
            largest_gradient = max(largest_gradient, _order_of(abs(gradient)))
            largest_hessian = max(largest_hessian, _order_of(hessian))
        largest[lane] = as_float(largest_gradient)
        largest[lane + 1] = as_float(largest_hessian)
        if max(largest_gradient, largest_hessian) >= _order_of(math.inf):
            are_valid = False
    return are_valid


@helper
def _round_block(rows: ShardRows, tree: PartialTree, start: int, end: int) -> None:
    lanes = rows.layout.lanes
    steps_per_weight = 1 / rows.grid_step
    are_repeats = rows.weights_are_repeats
    for first in range(0, lanes, QUAD):
        scale = power_of_two(load(tree.largest + first))
        inverse_scale = repeat(1.0) / scale
        step = repeat(rows.grid_step) * scale
        is_derivative = repeat(1.0)
        if first == 0:  # the count and the weight stay as they are
            is_derivative = with_lane(with_lane(is_derivative, ROWS, 0.0), WEIGHT, 0.0)
        for row in range(start, end):
            terms = rows.terms + row * lanes
            if are_repeats:  # the weight comes after the rounding, so that it equals copies
                steps = steps_per_weight
                copies = terms[WEIGHT]
            else:
                steps = terms[WEIGHT] * steps_per_weight
                copies = 1.0
            given = load(terms + first)
            rounded = rint(given * inverse_scale * repeat(steps)) * repeat(copies) * step
            store(terms + first, if_less(repeat(0.0), is_derivative, rounded, given))


@routine
def round_to_grid(rows: ShardRows, tree: PartialTree) -> None:
    """Weigh the derivatives and round them as ``sums.rounded_terms`` does, for exact sums."""
    for start in range(0, rows.n_rows, _BLOCK_ROWS):
        _round_block(rows, tree, start, min(start + _BLOCK_ROWS, rows.n_rows))
