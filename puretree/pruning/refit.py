"""The same splits with fresh numbers."""

from collections.abc import Callable

import attrs
import numpy as np

from puretree import trampoline
from puretree._engine.loading import is_compiled
from puretree.criteria.choice import BUILT_IN, CriterionLike, as_criterion, stored_name
from puretree.criteria.criterion import Criterion
from puretree.data.confining import Confiner
from puretree.data.dataset import Dataset, as_dataset, columns_at, rows_at
from puretree.data.fingerprints import fingerprint_of
from puretree.pruning.validation import rows_by_node
from puretree.records.edit import as_tree, with_root
from puretree.records.features import union
from puretree.records.nodes import Branch, Node, as_leaf, with_children
from puretree.records.table import LEAF, NodeTable, right_children
from puretree.records.tree import Tree, fold
from puretree.scoring import class_positions
from puretree.splitting.monotone import check_one_height, constrained, directions_on
from puretree.splitting.options import Monotone, Options
from puretree.splitting.region import for_whole_tree, region_of
from puretree.values import Array

_SECONDS_PER_NODE = 2e-4  # what measuring a node takes without the engine

_Measures = tuple[Array, Array, Array]  # some regions' values, weights and gains


def refit(
    tree: Tree, data: Dataset, *, criterion: CriterionLike = None, monotone: Monotone = None
) -> Tree:
    """The tree's splits with the values, rows, weights and gains of ``data``.

    A node that no row reaches takes its parent's value, and a split that the criterion forbids on
    these rows becomes a leaf. The new values keep the tree's constraints and any in ``monotone``.
    """
    data = _with_classes_of(as_tree(tree), as_dataset(data))
    criterion = _criterion_for(tree, data, criterion)
    directions = _directions(tree, data, criterion, monotone)
    refitted = attrs.evolve(
        tree,
        classes=data.classes,
        criterion=stored_name(criterion),
        table=_refitted_table(tree, data, criterion),
        custom_value=criterion.value is not None,
        target_names=data.target_names,
        monotone=directions,
        fingerprint=tree.fingerprint | fingerprint_of(data),
    )
    if directions or np.isnan(refitted.table.gain).any():
        root = fold(refitted, lambda leaf: leaf, _unless_forbidden)
        refitted = with_root(refitted, trampoline.run(constrained(root, directions)))
    return Confiner(data)(refitted)


def _unless_forbidden(node: Branch, left: Node, right: Node) -> Node:
    return as_leaf(node) if np.isnan(node.gain) else with_children(node, left, right)


def _refitted_table(tree: Tree, data: Dataset, criterion: Criterion) -> NodeTable:
    """The nodes with their new numbers. A forbidden split has a gain of NaN."""
    order, starts, ends = rows_by_node(tree, data)
    right = right_children(tree.table.kind)
    branches = np.flatnonzero(tree.table.kind != LEAF)
    is_reached = starts < ends
    row_ranges = np.column_stack([starts, starts[right], ends])
    routed = rows_at(columns_at(data, [0]), order)  # no column is read again, so one is enough
    measure = _measurer(routed, criterion, int(is_reached.sum()))

    # Below a forbidden split a criterion may have no value to give, so it is asked one depth at a
    # time. The built-in ones can measure any rows, and all the nodes at once is far quicker.
    is_built_in = criterion in BUILT_IN.values()
    nodes = np.flatnonzero(is_reached) if is_built_in else np.array([0])
    is_measured = np.zeros(tree.n_nodes, bool)
    batches = []
    while len(nodes):
        values, weights, gains = measure(row_ranges[nodes])
        batches.append((nodes, values, weights, gains))
        is_measured[nodes] = True
        allowed = nodes[(tree.table.kind[nodes] != LEAF) & (gains > -np.inf)]
        children = np.concatenate([allowed + 1, right[allowed]])
        nodes = children[is_reached[children] & ~is_measured[children]]
    measured, value, weight, gain = map(np.concatenate, zip(*batches, strict=True))
    place = np.zeros(tree.n_nodes, np.intp)
    place[measured] = np.arange(len(measured))

    # Each node takes its value from itself or its nearest measured ancestor, by pointer jumping.
    source = np.arange(tree.n_nodes)
    for children in (branches + 1, right[branches]):
        source[children] = np.where(is_measured[children], children, branches)
    while not is_measured[source].all():
        source = source[source]

    gain = np.where(gain == -np.inf, np.nan, gain)
    return attrs.evolve(
        tree.table,
        value=value[place[source]],
        rows=ends - starts,
        weight=np.where(is_measured, weight[place], 0),
        gain=np.where(is_measured, gain[place], 0),
    )


def _measurer(data: Dataset, criterion: Criterion, nodes: int) -> Callable[[Array], _Measures]:
    """A function that measures regions, each given as its rows' ``(start, middle, end)``."""
    if is_compiled("growing", nodes * _SECONDS_PER_NODE):
        from puretree._engine.exact.grower import ExactGrower
        from puretree._engine.exact.workspace import plan_for

        grower = ExactGrower(plan_for(data, criterion, Options()))

        def in_the_engine(row_ranges: Array) -> _Measures:
            table = grower.measure(row_ranges)
            return table.value, table.weight, table.gain

        return in_the_engine

    scoring = for_whole_tree(data, criterion)

    def by_the_definition(row_ranges: Array) -> _Measures:
        found = []
        for start, middle, end in row_ranges.tolist():
            region = region_of(rows_at(data, np.arange(start, end)), scoring)
            own = region.leaf
            gain = region.gain_of(np.arange(start, end) < middle)
            found.append((np.atleast_1d(own.value), own.weight, gain))
        values, weights, gains = map(np.array, zip(*found, strict=True))
        return values, weights, gains

    return by_the_definition


def _directions(
    tree: Tree, data: Dataset, criterion: Criterion, monotone: Monotone
) -> dict[str, int]:
    """The tree's own constraints, and those that are added on its columns."""
    own = dict(tree.monotone)
    # A formula that no split tests can't break a constraint.
    every = [*data.features, *tree.all_features]
    columns = [f if f.formula in tree.formulas else attrs.evolve(f, formula=None) for f in every]
    added = directions_on(columns, monotone)
    if any(own.get(name, sign) != sign for name, sign in Options(monotone=monotone).monotone):
        raise ValueError(
            f"monotone={monotone!r} goes against the tree's own constraints, {own}. Leave those "
            "columns out, or drop the constraints first: attrs.evolve(tree, monotone=())."
        )
    if own or added:
        check_one_height(data, criterion)
    directions = directions_on(columns, own | added)
    return {f.name: directions[f.name] for f in tree.all_features if f.name in directions}


def _with_classes_of(tree: Tree, data: Dataset) -> Dataset:
    """The data, with any classes that only the tree has."""
    if tree.classes is None or data.classes is None or tree.classes == data.classes:
        return data
    class_positions(tree.classes, data)  # refuses labels that are written another way
    classes = union([tree.classes, data.classes], "The classes")
    return attrs.evolve(data, classes=classes, targets=class_positions(classes, data))


def _criterion_for(tree: Tree, data: Dataset, criterion: CriterionLike) -> Criterion:
    """The criterion that was given, or else the tree's own if the task is the same."""
    same_task = (tree.classes is None) == (data.classes is None)
    if criterion is None and same_task:
        if tree.criterion not in BUILT_IN:
            raise ValueError(
                f"The tree was grown with {tree.criterion!r}, and keeps only that name. "
                "Pass the criterion itself as criterion=."
            )
        return BUILT_IN[tree.criterion]
    return as_criterion(criterion, data.classes is not None)
