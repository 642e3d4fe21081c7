"""The same splits with fresh numbers."""

import attrs
import numpy as np

from puretree.criteria.choice import BUILT_IN, CriterionLike, as_criterion
from puretree.criteria.criterion import checked
from puretree.data.dataset import Dataset, as_dataset
from puretree.growth.grow import finished
from puretree.growth.sums import region_totals, start, statistics_of, summarise, tolerance
from puretree.kernels.choice import kernels_for
from puretree.prediction.routes import rows_by_node
from puretree.records.edit import as_tree
from puretree.records.schema import in_order
from puretree.records.table import LEAF, generations, right_children
from puretree.records.tree import Tree
from puretree.scoring import class_positions
from puretree.values import spans


def refit(tree: Tree, data: Dataset, *, criterion: CriterionLike = None) -> Tree:
    """The tree's splits with the values, rows, weights and gains of ``data``.

    A node that no row reaches takes its parent's value.
    """
    tree, data = as_tree(tree), as_dataset(data)
    if criterion is None and (tree.classes is None) == (data.classes is None):
        if tree.criterion not in BUILT_IN:
            raise ValueError(
                f"The tree was grown with {tree.criterion!r}, and keeps only that name. "
                "Pass the criterion itself as criterion=."
            )
        criterion = BUILT_IN[tree.criterion]
    criterion = as_criterion(criterion, data.classes is not None)
    ordered, starts, sizes = rows_by_node(tree, data)
    if tree.classes and data.classes:
        class_positions(tree.classes, data)
        classes = in_order([*tree.classes, *data.classes])
        data = attrs.evolve(data, classes=classes, targets=class_positions(classes, data))
    kernels = kernels_for("growing", len(data))
    statistics, root = start(statistics_of(data, criterion, kernels), np.sort(ordered))
    kind, right = tree.table.kind, right_children(tree.table.kind)
    value = np.zeros((len(kind), root.value.shape[1]))
    weight, gain = np.zeros((2, len(kind)))
    for generation in generations(kind):
        if len(nodes := generation[sizes[generation] > 0]):
            rows, size = ordered[spans(starts[nodes], sizes[nodes])], sizes[nodes]
            totals = statistics.fixed and region_totals(kernels, statistics.fixed, size, rows)
            sums = summarise(statistics, rows, size, totals)
            value[nodes], weight[nodes] = sums.value, sums.weight
            lefts = sizes.take(nodes + 1, mode="clip")
            if len(cut := np.flatnonzero((kind[nodes] != LEAF) & (lefts > 0) & (lefts < size))):
                at = sums.at[spans((size.cumsum() - size)[cut], lefts[cut])]
                left = region_totals(kernels, sums.amounts, lefts[cut], at)
                sides = statistics.seen(left), statistics.seen(sums.totals[cut] - left)
                found = checked(criterion, "gain", *sides)
                gain[nodes[cut]] = np.where(
                    np.abs(found) > tolerance(found, sums.unit[cut]), found, 0
                )
        parents = generation[kind[generation] != LEAF]
        value[parents + 1] = value[right[parents]] = value[parents]
    table = attrs.evolve(tree.table, value=value, rows=sizes, weight=weight, gain=gain)
    return attrs.evolve(finished(data, criterion, table), features=tree.features)
