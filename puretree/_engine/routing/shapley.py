"""The two passes of ``inspection.treeshap`` as one compiled loop, which gives the same bits."""

from typing import Any

import numpy as np
from numba import types

from puretree._engine.jit import helper, kernel, u, wide
from puretree._engine.routing.kernels import JOB, Job, goes_left, job_for, read
from puretree.values import Array


def passes(paths: Any, factor: Array, credit: Array, matrix: Array) -> Array:
    """The Shapley values of a block of rows: outputs by columns by rows."""
    routes, outputs, (rows, columns) = paths.routes, len(paths.values), matrix.shape
    bounds = np.append(routes.roots, len(routes.right))
    largest = (bounds[1:] - routes.roots).max()
    parts = np.zeros((outputs, columns, rows))
    _passes.run(
        job_for(routes, matrix), bounds, routes.column, paths.parent, paths.previous, paths.values,
        factor, credit, np.empty((3 + outputs, largest, rows)), parts,
    )  # fmt: skip
    return parts


@helper
def _by_state(state: float, failed_earlier: float, fails_here: float, passes: float) -> float:
    return passes if state == 2 else fails_here if state == 1 else failed_earlier


@kernel(
    JOB, *[read(types.int64)] * 4, read(types.float64, 2), *[read(types.float64, 3)] * 2,
    *[types.float64[:, :, ::1]] * 2,
)  # fmt: skip
def _passes(
    fields: Any, bounds: Array, column: Array, parent: Array, previous: Array, values: Array,
    factor: Array, credit: Array, scratch: Array, parts: Array,
) -> None:  # fmt: skip
    """A tree at a time, whose nodes count from 0 in the scratch. Each loop over rows is SIMD."""
    state, F, below, integrals = scratch[0], scratch[1], scratch[2], scratch[3:]
    job, rows = Job(*fields), u(parts.shape[2])
    for tree in range(len(bounds) - 1):
        root, end = bounds[tree], bounds[tree + 1]
        state[0], F[0] = 2, 1
        for node in range(root + 1, end):
            n, up, before = u(node - root), parent[u(node)], u(previous[u(node)] - root)
            for r in range(rows):
                goes_there = goes_left(job, up, wide(r) * job.columns, job.plain) == (
                    node == up + 1
                )
                state[n, r] = (state[before, r] == 2) * (1 + goes_there)
        integrals[:, : end - root] = 0
        for p in range(u(len(factor))):
            for node in range(u(root + 1), u(end)):
                n, up = node - u(root), u(parent[node] - root)
                a, b, c = factor[p, 0, node], factor[p, 1, node], factor[p, 2, node]
                for r in range(rows):
                    F[n, r] = _by_state(state[n, r], a, b, c) * F[up, r]
            for k in range(u(len(values))):
                for node in range(end - 1, root, -1):
                    n, right = u(node - root), u(job.nodes[u(node)]["right"] - root)
                    value, b, c = values[k, u(node)], credit[p, 1, u(node)], credit[p, 2, u(node)]
                    for r in range(rows):
                        if right == n:
                            below[n, r] = F[n, r] * value
                        else:
                            below[n, r] = below[n + u(1), r] + below[right, r]
                    for r in range(rows):
                        integrals[k, n, r] += below[n, r] * _by_state(state[n, r], 0.0, b, c)
        for k in range(u(len(values))):
            for node in range(u(root + 1), u(end)):
                n, j = node - u(root), u(column[u(parent[node])])
                for r in range(rows):
                    parts[k, j, r] += integrals[k, n, r]


KERNELS = (_passes,)
