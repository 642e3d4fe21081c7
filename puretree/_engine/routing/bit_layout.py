"""Small trees laid out for ``by_bits``, which scores a block of rows with a bit for each row.

For each block there is an array of *answers*: bitsets of the rows that pass some test. The first is
empty. Each column then has one for its missing values, and more for its splits:

- A number has one for each distinct threshold, of the rows below it, and one for the rest.
- A category has eight, for its current eight subsets. A *table* has a byte for each level, with a
  bit for each of those subsets, so one lookup for a row answers eight splits.

While a tree is scored there is also an array of the rows that *reach* each of its nodes: first the
leaves from left to right, and then the branches.
"""

import ctypes
from collections.abc import Sequence

import numpy as np

from puretree._engine.buffers import Shared, struct_array
from puretree._engine.quads import padded
from puretree._engine.routing.bitsets import BLOCK_ROWS
from puretree._engine.routing.layout import MAX_BIT_LEAVES, LeafValues, Routes
from puretree._engine.structs import Doubles, Ints, UnsignedBytes, struct
from puretree.values import Array

ROOT_REACH = MAX_BIT_LEAVES + 1  # after the leaves, and one more to pad an odd number of them
TREES_AT_ONCE = 4  # whose values are added in one pass over the rows
NO_ROWS = 0  # the empty answer
NO_TABLE = -1

# The fields of a branch. Its rows go left if they are in either of two answers. If it is the first
# of eight subsets, it has a TABLE for its COLUMN.
ANSWER, MISSING_ANSWER, REACH, LEFT_REACH, RIGHT_REACH, TABLE, COLUMN = range(7)
BRANCH_FIELDS = 7
PREFETCH_BRANCHES = 8


@struct
class BitColumn(ctypes.Structure):
    position: int  # in a row of the matrix
    missing_answer: int  # which its other answers follow
    first_threshold: int
    n_thresholds: int
    search_size: int  # a power of two: the thresholds are padded to it with NaN
    n_levels: int  # up to the last in any subset; a table has one more byte, for all the others
    first_code: int  # where its rows' levels are kept for the block


@struct
class BitTree(ctypes.Structure):
    first_branch: int
    n_leaves: int
    first_value: int
    first_score: int  # the first of the scores that it adds to


@struct
class BitForest(ctypes.Structure):
    """The trees that add to the same scores stand together, padded with trees that add zero."""

    n_columns: int
    columns: Sequence[BitColumn]
    n_categories: int
    n_answers: int
    thresholds: Doubles
    tables: UnsignedBytes
    branches: Ints
    n_trees: int
    trees: Sequence[BitTree]
    values: Doubles  # of the leaves
    outputs: int  # of one tree
    lanes: int  # the same, padded to whole vectors if there are several


def lay_out_bits(routes: Routes, leaf_values: LeafValues) -> Shared[BitForest]:
    is_leaf = routes.right == np.arange(len(routes.right))
    nodes = np.flatnonzero(~is_leaf)
    sizes = np.diff(routes.roots, append=len(is_leaf))
    leaves_before = is_leaf.cumsum() - is_leaf
    branches_before = np.arange(len(is_leaf)) - leaves_before
    leaf_number = leaves_before - leaves_before[routes.roots].repeat(sizes)
    branch_number = branches_before - branches_before[routes.roots].repeat(sizes)
    reach = np.where(is_leaf, leaf_number, ROOT_REACH + branch_number)

    all_branches = np.zeros((len(nodes) + PREFETCH_BRANCHES, BRANCH_FIELDS), np.int32)
    branches = all_branches[: len(nodes)]
    branches[:, REACH] = reach[nodes]
    branches[:, LEFT_REACH] = reach[nodes + 1]
    branches[:, RIGHT_REACH] = reach[routes.right[nodes]]

    outputs = leaf_values.values.shape[1]
    lanes = 1 if outputs == 1 else padded(outputs)
    n_leaves = len(is_leaf) - len(nodes)
    values = np.zeros((n_leaves + 1, lanes))  # the last is for the trees that pad
    values[:n_leaves, :outputs] = leaf_values.values[is_leaf]

    trees = struct_array(BitTree, len(routes.roots))
    trees["first_branch"] = branches_before[routes.roots]
    trees["n_leaves"] = (sizes + 1) // 2
    trees["first_value"] = leaves_before[routes.roots] * lanes
    trees["first_score"] = leaf_values.slots[:, 0]
    trees = _grouped_by_score(trees, zero_value=n_leaves * lanes)

    forest = Shared(
        BitForest,
        branches=all_branches,
        n_trees=len(trees),
        trees=trees,
        values=values,
        outputs=outputs,
        lanes=lanes,
    )
    scoring_order = np.argsort(leaf_values.slots[:, 0].repeat(sizes)[nodes], kind="stable")
    _lay_out_answers(forest, routes, nodes, scoring_order)
    return forest


def _grouped_by_score(trees: Array, zero_value: int) -> Array:
    groups = []
    for score in np.unique(trees["first_score"]).tolist():
        own = trees[trees["first_score"] == score]
        padding = struct_array(BitTree, -len(own) % TREES_AT_ONCE)
        padding["n_leaves"] = 1
        padding["first_value"] = zero_value
        padding["first_score"] = score
        groups += [own, padding]
    return np.concatenate(groups)


def _lay_out_answers(
    forest: Shared[BitForest], routes: Routes, nodes: Array, scoring_order: Array
) -> None:
    """Fill in the columns, and which answers each of the branches at these ``nodes`` reads."""
    branches = forest.arrays["branches"]
    branches[:, TABLE] = NO_TABLE
    member_nodes, member_levels = routes.subset_members()
    member_branches = nodes.searchsorted(member_nodes)
    is_subset = np.zeros(len(nodes), bool)
    is_subset[member_branches] = True

    by_column = scoring_order[routes.column[nodes[scoring_order]].argsort(kind="stable")]
    positions, starts = np.unique(routes.column[nodes[by_column]], return_index=True)
    columns = struct_array(BitColumn, len(positions))
    columns["position"] = positions
    column_of_branch = positions.searchsorted(routes.column[nodes])
    np.maximum.at(columns["n_levels"], column_of_branch[member_branches], member_levels + 1)

    thresholds = [np.zeros(0)]
    table_of_branch = np.zeros(len(nodes), np.int64)
    bit_of_branch = np.zeros(len(nodes), np.uint8)
    n_answers = NO_ROWS + 1
    n_thresholds = 0
    n_table_bytes = 0
    n_categories = 0
    for j, own in enumerate(np.split(by_column, starts)[1:]):
        column = columns[j]
        column["missing_answer"] = n_answers
        branches[own[routes.mask[nodes[own]] < 0], MISSING_ANSWER] = n_answers
        n_answers += 1
        if column["n_levels"]:
            subsets = own[is_subset[own]]
            group, bit = np.divmod(np.arange(len(subsets)), 8)
            table_size = column["n_levels"] + 1
            table_of_branch[subsets] = n_table_bytes + group * table_size
            bit_of_branch[subsets] = 1 << bit
            branches[subsets, ANSWER] = n_answers + bit
            branches[subsets[::8], TABLE] = table_of_branch[subsets[::8]]
            branches[subsets, COLUMN] = j
            column["first_code"] = n_categories * BLOCK_ROWS
            n_answers += 8
            n_table_bytes += (group[-1] + 1) * table_size
            n_categories += 1
        else:
            cuts = own[routes.threshold[nodes[own]] > -np.inf]
            distinct, rank = np.unique(routes.threshold[nodes[cuts]], return_inverse=True)
            branches[cuts, ANSWER] = n_answers + rank
            search_size = 1 << len(distinct).bit_length()
            thresholds += [distinct, np.full(search_size - len(distinct), np.nan)]
            column["first_threshold"] = n_thresholds
            column["n_thresholds"] = len(distinct)
            column["search_size"] = search_size
            n_answers += len(distinct) + 1
            n_thresholds += search_size

    tables = np.zeros(n_table_bytes, np.uint8)
    np.add.at(
        tables, table_of_branch[member_branches] + member_levels, bit_of_branch[member_branches]
    )
    forest.set(
        n_columns=len(columns),
        columns=columns,
        n_categories=n_categories,
        n_answers=n_answers,
        thresholds=np.concatenate(thresholds),
        tables=tables,
    )
