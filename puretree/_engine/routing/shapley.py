"""The two passes of ``inspection.treeshap`` as one compiled loop, which gives the same bits.

That module's docstring has the formula, and explains ``z``, ``o``, ``f``, ``F`` and ``t``.
"""

from typing import Any

import numba
import numpy as np
from numba import types

from puretree._engine.jit import as_int64, helper, input_array, kernel, unsigned
from puretree._engine.routing.kernels import JOB, RoutingJob, goes_left, job_for
from puretree.values import Array

# How a row fares at the splits on the column that leads to a node, numbered as ``_states`` does.
_FAILED_EARLIER, _FAILS_HERE, _PASSES = range(3)

# A node's terms: ``f`` and ``(o - z) / f`` for a row that passes, and its credit in two states.
_F_PASSING, _RATIO_PASSING, _CREDIT_FAILING, _CREDIT_PASSING = range(4)

# The layers of the scratch array, each of nodes by rows. The last is repeated for each output.
_STATE, _PRODUCT, _BELOW, _INTEGRALS = range(4)


def passes(paths: Any, matrix: Array) -> Array:
    """The Shapley values of a block of rows: outputs by columns by rows."""
    routes = paths.routes
    outputs = len(paths.values)
    rows, columns = matrix.shape
    fields = (
        routes.roots,
        routes.column,
        paths.parent,
        paths.previous,
        paths.share,
        paths.z,
        paths.values,
        paths.rule,
    )
    terms = np.empty((paths.largest, 4))
    scratch = np.empty((_INTEGRALS + outputs, paths.largest, rows))
    shapley = np.zeros((outputs, columns, rows))
    _passes.run(job_for(routes, matrix), fields, terms, scratch, shapley)
    return shapley


@helper
def _by_state(state: float, failed_earlier: float, fails_here: float, passes: float) -> float:
    if state == _PASSES:
        return passes
    return fails_here if state == _FAILS_HERE else failed_earlier


@numba.njit(inline="always")  # type: ignore[untyped-decorator]
def _each_tree(
    job: RoutingJob, paths: Any, terms: Array, scratch: Array, shapley: Array, rows: int
) -> None:
    """Add each tree's Shapley values. Every loop over rows compiles to SIMD instructions.

    ``node`` counts through all the trees. ``n`` counts from this tree's root, as the scratch does.
    """
    roots, column, parent, previous, share, z, values, rule = paths
    state = scratch[_STATE]
    F = scratch[_PRODUCT]
    below = scratch[_BELOW]
    integrals = scratch[_INTEGRALS:]
    state[0] = _PASSES
    F[0] = 1
    terms[0, _F_PASSING] = 1
    terms[0, _RATIO_PASSING] = 0
    for tree, root in enumerate(roots):
        end = roots[tree + 1] if tree + 1 < len(roots) else len(z)

        # Find each row's state at each node.
        for node in range(root + 1, end):
            n = unsigned(node - root)
            up = parent[unsigned(node)]
            before = unsigned(previous[unsigned(node)] - root)
            is_left_child = node == up + 1
            for r in range(rows):
                left = goes_left(job, up, as_int64(r) * job.columns, job.plain)
                # Branch-free: _FAILED_EARLIER is 0, and _PASSES is one more than _FAILS_HERE.
                passed_earlier = state[before, r] == _PASSES
                state[n, r] = passed_earlier * (_FAILS_HERE + (left == is_left_child))
                for k in range(unsigned(len(values))):
                    integrals[k, n, r] = 0

        for point in range(len(rule)):
            t = rule[point, 0]
            weight = rule[point, 1]

            # The pass down multiplies up F.
            for node in range(unsigned(root + 1), unsigned(end)):
                n = node - unsigned(root)
                up = unsigned(parent[node] - root)
                before = unsigned(previous[node] - root)
                f_before = terms[before, _F_PASSING]
                ratio_before = terms[before, _RATIO_PASSING]
                f = z[node] + t * (1 - z[node])
                ratio = (1 - z[node]) / f
                terms[n, _F_PASSING] = f
                terms[n, _RATIO_PASSING] = ratio
                terms[n, _CREDIT_FAILING] = (-1 / (1 - t) - ratio_before) * weight
                terms[n, _CREDIT_PASSING] = (ratio - ratio_before) * weight
                if_failed = share[node]
                if_failing = z[node] * (1 - t) / f_before
                if_passing = f / f_before
                for r in range(rows):
                    F[n, r] = _by_state(state[n, r], if_failed, if_failing, if_passing) * F[up, r]

            # The pass up sums value * F over the leaves below each node.
            for k in range(unsigned(len(values))):
                for node in range(end - 1, root, -1):
                    n = unsigned(node - root)
                    right = unsigned(job.nodes[unsigned(node)]["right"] - root)
                    value = values[k, unsigned(node)]
                    if_failing = terms[n, _CREDIT_FAILING]
                    if_passing = terms[n, _CREDIT_PASSING]
                    for r in range(rows):
                        if right == n:  # a leaf
                            below[n, r] = F[n, r] * value
                        else:
                            below[n, r] = below[n + unsigned(1), r] + below[right, r]
                    for r in range(rows):
                        credit = _by_state(state[n, r], 0.0, if_failing, if_passing)
                        integrals[k, n, r] += below[n, r] * credit

        # Each node's integral goes to the column that its parent splits on.
        for k in range(unsigned(len(values))):
            for node in range(unsigned(root + 1), unsigned(end)):
                n = node - unsigned(root)
                j = unsigned(column[unsigned(parent[node])])
                for r in range(rows):
                    shapley[k, j, r] += integrals[k, n, r]


_PATHS = types.Tuple(
    [input_array(types.int64)] * 4  # roots, column, parent, previous
    + [input_array(types.float64)] * 2  # share, z
    + [input_array(types.float64, 2)] * 2  # values, rule
)


@kernel(JOB, _PATHS, types.float64[:, ::1], types.float64[:, :, ::1], types.float64[:, :, ::1])
def _passes(fields: Any, paths: Any, terms: Array, scratch: Array, shapley: Array) -> None:
    if shapley.shape[2] == 1:  # as a constant it leaves no loops over rows, which halves the time
        _each_tree(RoutingJob(*fields), paths, terms, scratch, shapley, unsigned(1))
    else:
        _each_tree(RoutingJob(*fields), paths, terms, scratch, shapley, unsigned(shapley.shape[2]))


KERNELS = (_passes,)
