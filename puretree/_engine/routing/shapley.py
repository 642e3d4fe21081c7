"""The two passes of ``inspection.treeshap`` as one compiled loop, which gives the same bits."""

from typing import Any

import numba
import numpy as np
from numba import types

from puretree._engine.jit import helper, kernel, u, wide
from puretree._engine.routing.kernels import JOB, Job, goes_left, job_for, read
from puretree.values import Array


def passes(paths: Any, matrix: Array) -> Array:
    """The Shapley values of a block of rows: outputs by columns by rows."""
    routes = paths.routes
    outputs = len(paths.values)
    (rows, columns) = matrix.shape
    parts = np.zeros((outputs, columns, rows))
    nodes = routes.roots, routes.column, paths.parent, paths.previous, paths.share, paths.z
    scratch = np.empty((paths.largest, 4)), np.empty((3 + outputs, paths.largest, rows))
    _passes.run(job_for(routes, matrix), (*nodes, paths.values, paths.rule), *scratch, parts)
    return parts


@helper
def _by_state(state: float, failed_earlier: float, fails_here: float, passes: float) -> float:
    return passes if state == 2 else fails_here if state == 1 else failed_earlier


@numba.njit(inline="always")  # type: ignore[untyped-decorator]
def _each_tree(job: Job, paths: Any, terms: Array, scratch: Array, parts: Array, rows: int) -> None:
    """A tree's nodes count from 0 in the scratch. Each loop over rows is SIMD.

    A node's ``terms`` are ``f`` and ``(o - z) / f`` for a row that passes, and its two credits.
    """
    roots, column, parent, previous, share, z, values, rule = paths
    state = scratch[0]
    F = scratch[1]
    below = scratch[2]
    integrals = scratch[3:]
    state[0] = 2
    F[0] = 1
    terms[0, 0] = 1
    terms[0, 1] = 0
    for tree, root in enumerate(roots):
        end = roots[tree + 1] if tree + 1 < len(roots) else len(z)
        for node in range(root + 1, end):
            n = u(node - root)
            up = parent[u(node)]
            before = u(previous[u(node)] - root)
            for r in range(rows):
                left = goes_left(job, up, wide(r) * job.columns, job.plain)
                state[n, r] = (state[before, r] == 2) * (1 + (left == (node == up + 1)))
                for k in range(u(len(values))):
                    integrals[k, n, r] = 0
        for point in range(len(rule)):
            t = rule[point, 0]
            weight = rule[point, 1]
            for node in range(u(root + 1), u(end)):
                n = node - u(root)
                up = u(parent[node] - root)
                before = u(previous[node] - root)
                f_before = terms[before, 0]
                ratio_before = terms[before, 1]
                f = z[node] + t * (1 - z[node])
                ratio = (1 - z[node]) / f
                terms[n, 0] = f
                terms[n, 2] = (-1 / (1 - t) - ratio_before) * weight
                terms[n, 1] = ratio
                terms[n, 3] = (ratio - ratio_before) * weight
                a = share[node]
                b = z[node] * (1 - t) / f_before
                c = f / f_before
                for r in range(rows):
                    F[n, r] = _by_state(state[n, r], a, b, c) * F[up, r]
            for k in range(u(len(values))):
                for node in range(end - 1, root, -1):
                    n = u(node - root)
                    right = u(job.nodes[u(node)]["right"] - root)
                    value = values[k, u(node)]
                    b = terms[n, 2]
                    c = terms[n, 3]
                    for r in range(rows):
                        if right == n:
                            below[n, r] = F[n, r] * value
                        else:
                            below[n, r] = below[n + u(1), r] + below[right, r]
                    for r in range(rows):
                        integrals[k, n, r] += below[n, r] * _by_state(state[n, r], 0.0, b, c)
        for k in range(u(len(values))):
            for node in range(u(root + 1), u(end)):
                n = node - u(root)
                j = u(column[u(parent[node])])
                for r in range(rows):
                    parts[k, j, r] += integrals[k, n, r]


_PATHS = [read(types.int64)] * 4 + [read(types.float64)] * 2 + [read(types.float64, 2)] * 2


@kernel(JOB, types.Tuple(_PATHS), types.float64[:, ::1], *[types.float64[:, :, ::1]] * 2)
def _passes(fields: Any, paths: Any, terms: Array, scratch: Array, parts: Array) -> None:
    if parts.shape[2] == 1:  # as a constant it leaves no loops over rows, which halves the time
        _each_tree(Job(*fields), paths, terms, scratch, parts, u(1))
    else:
        _each_tree(Job(*fields), paths, terms, scratch, parts, u(parts.shape[2]))


KERNELS = (_passes,)
