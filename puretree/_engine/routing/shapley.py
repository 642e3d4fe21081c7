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
    routes, outputs, (rows, columns) = paths.routes, len(paths.values), matrix.shape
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
    state, F, below, integrals = scratch[0], scratch[1], scratch[2], scratch[3:]
    state[0], F[0], terms[0, 0], terms[0, 1] = 2, 1, 1, 0
    for tree, root in enumerate(roots):
        end = roots[tree + 1] if tree + 1 < len(roots) else len(z)
        for node in range(root + 1, end):
            n, up, before = u(node - root), parent[u(node)], u(previous[u(node)] - root)
            for r in range(rows):
                left = goes_left(job, up, wide(r) * job.columns, job.plain)
                state[n, r] = (state[before, r] == 2) * (1 + (left == (node == up + 1)))
                for k in range(u(len(values))):
                    integrals[k, n, r] = 0
        for point in range(len(rule)):
            t, weight = rule[point, 0], rule[point, 1]
            for node in range(u(root + 1), u(end)):
                n, up, before = node - u(root), u(parent[node] - root), u(previous[node] - root)
                f_before, ratio_before = terms[before, 0], terms[before, 1]
                f = z[node] + t * (1 - z[node])
                ratio = (1 - z[node]) / f
                terms[n, 0], terms[n, 2] = f, (-1 / (1 - t) - ratio_before) * weight
                terms[n, 1], terms[n, 3] = ratio, (ratio - ratio_before) * weight
                a, b, c = share[node], z[node] * (1 - t) / f_before, f / f_before
                for r in range(rows):
                    F[n, r] = _by_state(state[n, r], a, b, c) * F[up, r]
            for k in range(u(len(values))):
                for node in range(end - 1, root, -1):
                    n, right = u(node - root), u(job.nodes[u(node)]["right"] - root)
                    value, b, c = values[k, u(node)], terms[n, 2], terms[n, 3]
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


_PATHS = [read(types.int64)] * 4 + [read(types.float64)] * 2 + [read(types.float64, 2)] * 2


@kernel(JOB, types.Tuple(_PATHS), types.float64[:, ::1], *[types.float64[:, :, ::1]] * 2)
def _passes(fields: Any, paths: Any, terms: Array, scratch: Array, parts: Array) -> None:
    if parts.shape[2] == 1:  # as a constant it leaves no loops over rows, which halves the time
        _each_tree(Job(*fields), paths, terms, scratch, parts, u(1))
    else:
        _each_tree(Job(*fields), paths, terms, scratch, parts, u(parts.shape[2]))


KERNELS = (_passes,)
