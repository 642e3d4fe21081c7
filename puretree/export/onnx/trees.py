"""Trees as ONNX's ``TreeEnsemble`` operator.

The operator only finds each row's leaves. It could add up their values too, but in an order that
depends on the batch and the threads, so that rounding would break ties differently from call to
call. Its leaves also hold just one number. So a table holds the values, and ``CumSum`` adds them.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import attrs
import numpy as np

from puretree.export.onnx.columns import code
from puretree.export.onnx.graph import ML, Graph
from puretree.records.nodes import Branch, IsMissing, Leaf, Node, Split, Subset, Threshold
from puretree.records.schema import Feature, to_number
from puretree.values import Array

# The operator's numbers for the tests ``x < threshold`` and ``x in set``.
_BRANCH_LT = 1
_BRANCH_MEMBER = 6

# An operator takes a block of trees, and the runtime holds their values for each row. Larger blocks
# take fewer steps, which is quicker for one row, until onnxruntime starts threads past 80 trees.
_VALUES_PER_BLOCK = 320
_FEWEST_TREES = 32
_MOST_TREES = 80
_PIECE_DEPTH = 256  # runtimes load a tree by recursion, which overflows a small stack
# Older versions of onnxruntime take a root for a leaf if its children's positions are equal, even
# where one is a leaf's and the other a branch's. Two unused leaves keep the leaves' ahead.
_UNUSED_LEAVES = 2


@attrs.define
class FeatureMatrix:
    """A matrix in a graph, with a column of numbers for each feature."""

    graph: Graph
    tensor: str
    features: Mapping[str, tuple[int, Feature]]  # by name, each with its position
    latest_total: str | None = None

    def after_latest_total(self) -> str:
        """The matrix, made to wait for the latest total.

        A runtime would otherwise find the leaves of all the trees first, and hold them all.
        """
        if self.latest_total is None:
            return self.tensor
        count = self.graph.apply("Shape", self.latest_total, start=1, end=2)
        return self.graph.apply("Slice", self.tensor, self.graph.index([0]), count)


class Summand(NamedTuple):
    """A tree, and what it adds to a sum: a function from its leaves' values, a row each."""

    root: Node
    adds: Callable[[Array], Array]


class _NodeId(NamedTuple):
    is_leaf: bool
    position: int  # among the leaves, or among the branches


class _NumberedBranch(NamedTuple):
    split: Split
    children: list[_NodeId]  # the left one, then the right


def sum_of_trees(terms: Sequence[Summand], matrix: FeatureMatrix) -> str:
    """The terms added up from first to last, with shape ``(rows, outputs)``."""
    graph = matrix.graph
    root, adds = terms[0]
    outputs = adds(np.reshape(root.value, (1, -1))).size
    block = min(max(_VALUES_PER_BLOCK // outputs, _FEWEST_TREES), _MOST_TREES)
    total = None
    for start in range(0, len(terms), block):
        values = _leaf_values(terms[start : start + block], matrix)
        if total is not None:
            values = graph.apply("Concat", total, values, axis=0)
        running = graph.apply("CumSum", values, graph.index(0))
        total = graph.apply("Gather", running, graph.index([-1]))
        matrix.latest_total = total
    assert total is not None
    return graph.apply("Squeeze", total, graph.index([0]))


def _leaf_values(terms: Sequence[Summand], matrix: FeatureMatrix) -> str:
    """What each tree adds for each row, with shape ``(trees, rows, outputs)``.

    A deep tree is cut into pieces, each of which is a tree to the operator. A leaf's label is its
    row in the table of values. At a cut, the label is minus the number of the piece that goes on.
    """
    pieces = list(terms)
    cuts_above = [0] * len(terms)
    branches: list[_NumberedBranch] = []
    roots = []
    tables = []
    labels = [0] * _UNUSED_LEAVES
    piece_of_leaf = [0] * _UNUSED_LEAVES
    for i, (root, adds) in enumerate(pieces):  # each cut appends a piece to this list
        if isinstance(root, Leaf):  # a root has to be a branch
            root = Branch(IsMissing(next(iter(matrix.features))), root, root, root.value)
        roots.append(len(branches))
        own, ends = _numbered(root, len(branches), len(labels))
        branches += own
        piece_of_leaf += [i] * len(ends)
        tables.append(adds(np.array([end.value for end in ends]).reshape(len(ends), -1)))
        for end in ends:
            if isinstance(end, Leaf):
                labels.append(len(labels) - _UNUSED_LEAVES)
            else:
                labels.append(-len(pieces))
                pieces.append(Summand(end, adds))
                cuts_above.append(cuts_above[i] + 1)

    graph = matrix.graph
    found = graph.apply(
        "TreeEnsemble",
        matrix.after_latest_total(),
        domain=ML,
        tree_roots=roots,
        n_targets=len(pieces),
        leaf_targetids=piece_of_leaf,
        leaf_weights=np.array(labels, np.float64),
        **_branch_attributes(branches, matrix),
    )
    reached = graph.apply("Transpose", graph.cast(found, np.int64))
    if max(cuts_above):
        reached = _across_cuts(reached, len(terms), max(cuts_above), graph)
    return graph.apply("Gather", graph.constant(np.concatenate(tables)), reached)


def _numbered(
    root: Node, first_branch: int, first_leaf: int
) -> tuple[list[_NumberedBranch], list[Node]]:
    """A piece's branches, and the leaves and cuts where it ends, in the preorder runtimes want."""
    branches: list[_NumberedBranch] = []
    ends: list[Node] = []
    waiting: list[tuple[Node, int, list[_NodeId]]] = [(root, 0, [])]
    while waiting:
        node, depth, siblings = waiting.pop()
        if isinstance(node, Leaf) or depth == _PIECE_DEPTH:
            siblings.append(_NodeId(True, first_leaf + len(ends)))
            ends.append(node)
        else:
            siblings.append(_NodeId(False, first_branch + len(branches)))
            children: list[_NodeId] = []
            branches.append(_NumberedBranch(node.split, children))
            waiting.append((node.right, depth + 1, children))
            waiting.append((node.left, depth + 1, children))
    return branches, ends


def _across_cuts(labels: str, trees: int, most_cuts: int, graph: Graph) -> str:
    """The label of the leaf that each row reaches in each tree, from its label in each piece."""
    zero = graph.index(0)
    reached = graph.apply("Slice", labels, graph.index([0]), graph.index([trees]))
    for _ in range(most_cuts):
        at_cut = graph.apply("Less", reached, zero)
        piece = graph.apply("Where", at_cut, graph.apply("Neg", reached), zero)
        reached = graph.apply(
            "Where", at_cut, graph.apply("GatherElements", labels, piece), reached
        )
    return reached


def _branch_attributes(
    branches: Sequence[_NumberedBranch], matrix: FeatureMatrix
) -> dict[str, object]:
    """The operator's description of the branches, in which "true" is left."""
    modes = []
    thresholds = []
    members = []
    for split, _ in branches:
        match split:
            case Threshold(threshold=threshold):
                modes.append(_BRANCH_LT)
                thresholds.append(to_number(threshold))
            case Subset(feature=name, categories=levels) if levels:
                modes.append(_BRANCH_MEMBER)
                thresholds.append(0.0)
                _, feature = matrix.features[name]
                members += [*sorted(code(level, feature) for level in levels), math.nan]
            case _:  # only missing values can go left
                modes.append(_BRANCH_LT)
                thresholds.append(-math.inf)
    lefts, rights = zip(*(branch.children for branch in branches), strict=True)
    return {
        "nodes_modes": np.array(modes, np.uint8),
        "nodes_splits": np.array(thresholds, np.float64),
        "membership_values": np.array(members, np.float64) if members else None,
        "nodes_featureids": [matrix.features[b.split.feature][0] for b in branches],
        "nodes_missing_value_tracks_true": [int(_missing_left(b.split)) for b in branches],
        "nodes_trueleafs": [int(left.is_leaf) for left in lefts],
        "nodes_truenodeids": [left.position for left in lefts],
        "nodes_falseleafs": [int(right.is_leaf) for right in rights],
        "nodes_falsenodeids": [right.position for right in rights],
    }


def _missing_left(split: Split) -> bool:
    return isinstance(split, IsMissing) or split.missing_left
