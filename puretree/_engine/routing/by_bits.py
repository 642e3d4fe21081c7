"""Scoring many rows with many small trees, with a bit for each row.

A walk takes one row through one branch at a time. Here each distinct test is answered once for a
block of 1,024 rows, as a bitset, and a branch takes the whole block in three operations. That
visits every branch, but for a small tree it is several times faster. Values are added in the
order of the trees, so the scores equal a walk's to the bit. ``bit_layout`` describes the arrays.
"""

import ctypes

import numpy as np
from numba import types

from puretree._engine.buffers import Shared, aligned
from puretree._engine.jit import helper, kernel, prefetch, unsigned
from puretree._engine.quads import load, store
from puretree._engine.routing.bit_layout import (
    ANSWER,
    BRANCH_FIELDS,
    COLUMN,
    LEFT_REACH,
    MISSING_ANSWER,
    NO_ROWS,
    NO_TABLE,
    PREFETCH_BRANCHES,
    REACH,
    RIGHT_REACH,
    ROOT_REACH,
    TABLE,
    TREES_AT_ONCE,
    BitColumn,
    BitForest,
    BitTree,
)
from puretree._engine.routing.bitsets import (
    BLOCK_ROWS,
    BYTES,
    add_row,
    every_word,
    get,
    put,
    transpose,
)
from puretree._engine.routing.layout import MAX_BIT_LEAVES
from puretree._engine.structs import Doubles, Ints, UnsignedBytes, at_address, struct
from puretree.values import Array

_ROWS_A_CALL = 2**16  # Python sees Ctrl-C between the calls
_CACHE_LINE = 64  # bytes


@struct
class BitScratch(ctypes.Structure):
    """One thread's memory for one block."""

    answers: UnsignedBytes
    reach: UnsignedBytes
    cells: Doubles  # of one column
    ranks: Ints  # of those among its thresholds
    levels: Ints  # of each row in each category
    leaf_numbers: UnsignedBytes  # of each row in each of the trees that are added at once
    sums: Doubles


_forest_at = at_address(BitForest)
_scratch_at = at_address(BitScratch)


def accumulate(forest: Shared[BitForest], width: int, matrix: Array) -> Array:
    """Each row's ``width`` scores: the sum of the values of its leaves."""
    scratch = Shared(
        BitScratch,
        answers=_bitsets(forest.struct.n_answers),
        reach=_bitsets(ROOT_REACH + MAX_BIT_LEAVES),
        cells=np.zeros(BLOCK_ROWS),
        ranks=np.zeros(BLOCK_ROWS, np.int32),
        levels=np.zeros(forest.struct.n_categories * BLOCK_ROWS, np.int32),
        leaf_numbers=_bitsets(8 * TREES_AT_ONCE),
        sums=aligned(BLOCK_ROWS, forest.struct.lanes),
    )
    scores = np.zeros((len(matrix), width))
    for start in range(0, len(matrix), _ROWS_A_CALL):
        rows = slice(start, start + _ROWS_A_CALL)
        _score.run(forest.address, scratch.address, matrix[rows], scores[rows])
    return scores


def _bitsets(count: int) -> Array:
    return aligned(count * BYTES // 8)


@helper
def _answer_thresholds(
    forest: BitForest, scratch: BitScratch, column: BitColumn, n_rows: int
) -> None:
    """Put each row in the answer of the first threshold above it, and then in all later ones."""
    cells = scratch.cells
    ranks = scratch.ranks
    for row in range(n_rows):
        ranks[row] = 0
    # A binary search of all the rows in step, so that no row's load waits for its last.
    step = column.search_size // 2
    while step:
        probes = forest.thresholds + (column.first_threshold + step - 1)
        for row in range(n_rows):
            ranks[row] += step * (probes[ranks[row]] <= cells[row])
        step //= 2

    own = scratch.answers + column.missing_answer * BYTES
    for i in range(column.n_thresholds + 2):
        put(own, i, every_word(0))
    for row in range(n_rows):
        is_present = cells[row] == cells[row]  # a missing value has rank 0, so it gets answer 0
        add_row(own, ranks[row] + is_present, row)
    below = every_word(0)
    for i in range(1, column.n_thresholds + 1):
        below = below | get(own, i)
        put(own, i, below)


@helper
def _note_levels(scratch: BitScratch, column: BitColumn, n_rows: int) -> None:
    """Keep each row's level for the lookups, and answer whether it is missing."""
    levels = scratch.levels + column.first_code
    in_no_subset = column.n_levels
    put(scratch.answers, column.missing_answer, every_word(0))
    for row in range(n_rows):
        cell = scratch.cells[row]
        levels[row] = int(cell) if 0 <= cell < in_no_subset else in_no_subset
        if np.isnan(cell):
            add_row(scratch.answers, column.missing_answer, row)


@helper
def _answer_eight_subsets(scratch: BitScratch, column: BitColumn, table: UnsignedBytes) -> None:
    levels = scratch.levels + column.first_code
    eight = scratch.answers + (column.missing_answer + 1) * BYTES
    for row in range(BLOCK_ROWS):
        eight[row] = table[levels[row]]
    transpose(eight)


@helper
def _reach_leaves(forest: BitForest, scratch: BitScratch, tree: BitTree) -> None:
    """Partition the block's rows at each branch in preorder."""
    answers = scratch.answers
    reach = scratch.reach
    branch = forest.branches + tree.first_branch * BRANCH_FIELDS
    for _ in range(tree.n_leaves - 1):
        later_answer = branch[PREFETCH_BRANCHES * BRANCH_FIELDS + ANSWER] * BYTES
        prefetch(answers, later_answer)
        prefetch(answers, later_answer + _CACHE_LINE)
        if branch[TABLE] != NO_TABLE:
            column = forest.columns[branch[COLUMN]]
            _answer_eight_subsets(scratch, column, forest.tables + branch[TABLE])
        here = get(reach, branch[REACH])
        left = here & (get(answers, branch[ANSWER]) | get(answers, branch[MISSING_ANSWER]))
        right_reach = branch[RIGHT_REACH]
        put(reach, branch[LEFT_REACH], left)
        put(reach, right_reach, here ^ left)
        branch = branch + BRANCH_FIELDS


@helper
def _number_leaves(reach: UnsignedBytes, n_leaves: int, leaf_numbers: UnsignedBytes) -> None:
    """From a bitset for each leaf to a byte for each row, as a binary encoder does.

    The lowest bit of a number is set in the odd leaves. Joining the leaves in pairs then makes the
    next bit the lowest.
    """
    count = n_leaves
    for bit in range(8):
        in_odd = every_word(0)
        if count > 1:
            put(reach, count, every_word(0))  # the partner of an odd one out
            count = (count + 1) // 2
            for i in range(count):
                odd = get(reach, 2 * i + 1)
                in_odd = in_odd | odd
                put(reach, i, get(reach, 2 * i) | odd)
        put(leaf_numbers, bit, in_odd)
    transpose(leaf_numbers)


@helper
def _add_four_trees(forest: BitForest, scratch: BitScratch, first: int, n_rows: int) -> None:
    """Four trees share one load and one store of each sum."""
    values_a = forest.values + forest.trees[first].first_value
    values_b = forest.values + forest.trees[first + 1].first_value
    values_c = forest.values + forest.trees[first + 2].first_value
    values_d = forest.values + forest.trees[first + 3].first_value
    leaves = scratch.leaf_numbers
    sums = scratch.sums
    lanes = forest.lanes
    if lanes == 1:
        for row in range(n_rows):
            total = sums[row] + values_a[leaves[row]]
            total += values_b[leaves[BLOCK_ROWS + row]]
            total += values_c[leaves[2 * BLOCK_ROWS + row]]
            sums[row] = total + values_d[leaves[3 * BLOCK_ROWS + row]]
        return
    for row in range(n_rows):
        a = values_a + lanes * leaves[row]
        b = values_b + lanes * leaves[BLOCK_ROWS + row]
        c = values_c + lanes * leaves[2 * BLOCK_ROWS + row]
        d = values_d + lanes * leaves[3 * BLOCK_ROWS + row]
        own = sums + lanes * row
        for k in range(0, lanes, 4):
            store(own + k, load(own + k) + load(a + k) + load(b + k) + load(c + k) + load(d + k))


@helper
def _score_block(forest: BitForest, scratch: BitScratch, matrix: Array, scores: Array) -> None:
    n_rows = len(matrix)
    for j in range(forest.n_columns):
        column = forest.columns[j]
        for row in range(n_rows):
            scratch.cells[row] = matrix[unsigned(row), unsigned(column.position)]
        if column.n_levels:
            _note_levels(scratch, column, n_rows)
        else:
            _answer_thresholds(forest, scratch, column, n_rows)

    for first in range(0, forest.n_trees, TREES_AT_ONCE):
        first_score = forest.trees[first].first_score
        if first == 0 or forest.trees[first - 1].first_score != first_score:
            for i in range(n_rows * forest.lanes):
                scratch.sums[i] = 0.0

        for i in range(TREES_AT_ONCE):
            tree = forest.trees[first + i]
            _reach_leaves(forest, scratch, tree)
            _number_leaves(scratch.reach, tree.n_leaves, scratch.leaf_numbers + i * BLOCK_ROWS)
        _add_four_trees(forest, scratch, first, n_rows)

        following = first + TREES_AT_ONCE
        if following == forest.n_trees or forest.trees[following].first_score != first_score:
            for row in range(n_rows):
                for k in range(forest.outputs):
                    scores[row, first_score + k] = scratch.sums[row * forest.lanes + k]


@kernel(
    types.int64,
    types.int64,
    types.Array(types.float64, 2, "A", readonly=True),
    types.float64[:, ::1],
)
def _score(forest_at: int, scratch_at: int, matrix: Array, scores: Array) -> None:
    forest = _forest_at(forest_at)
    scratch = _scratch_at(scratch_at)
    put(scratch.answers, NO_ROWS, every_word(0))
    put(scratch.reach, ROOT_REACH, every_word(-1))
    for start in range(0, len(matrix), BLOCK_ROWS):
        end = start + BLOCK_ROWS
        _score_block(forest, scratch, matrix[start:end], scores[start:end])


KERNELS = (_score,)
