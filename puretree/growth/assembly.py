"""From batches of nodes, in whatever order they were found, to one table in preorder."""

import numpy as np

from puretree.growth.candidates import join
from puretree.growth.job import Job
from puretree.growth.step import Nodes, Splits
from puretree.kernels.layout import ITEM, ROWS
from puretree.records.schema import threshold_between
from puretree.records.table import IS_MISSING, LEAF, SUBSET, THRESHOLD, NodeTable, depths
from puretree.values import Array


def name(offset: Array, depth: Array) -> Array:
    """A number for each node that sorts into preorder."""
    names: Array = offset << 32 | depth
    return names


def assemble(job: Job, batches: list[tuple[Nodes, Splits]], taken: Array | None) -> NodeTable:
    """The root, the splits named in ``taken`` (or all of them), and their children."""
    fields = zip(*(n._replace(members=n.members[:0]) for n, _ in batches), strict=True)
    nodes = Nodes._make(map(np.concatenate, fields))
    offset, depth, gain, _, missing_left = map(
        np.concatenate, zip(*(s[:-1] for _, s in batches), strict=True)
    )
    split, names = join([s.split for _, s in batches]), name(nodes.offset, nodes.depth)
    order = np.argsort(names)
    if taken is not None:
        kept = np.flatnonzero(np.isin(name(offset, depth), taken))
        offset, depth, gain, missing_left = (a[kept] for a in (offset, depth, gain, missing_left))
        split = split.take(kept)
        sides = np.r_[offset, offset + split.left[:, ROWS].astype(int)]
        order = order[np.isin(names[order], np.r_[0, name(sides, np.r_[depth, depth] + 1)])]
    at = np.searchsorted(names.take(order), name(offset, depth))

    def spread(values: Array) -> Array:
        column = np.zeros(len(order), values.dtype)
        column[at] = values
        return column

    members = split.members[split.members & ITEM > 0]
    kind = np.where(split.most > 0, THRESHOLD, IS_MISSING).astype(np.int8)
    kind[members >> 32] = SUBSET
    columns, first = job.columns, job.columns.offsets.take(split.column)
    greatest = columns.values if columns.greatest is None else columns.greatest
    below, above = greatest.take(first + split.most), columns.values.take(first + split.next)
    threshold = threshold_between(below, above, job.timed.take(split.column))
    return NodeTable(
        kind=spread(kind),
        feature=spread(split.column),
        threshold=spread(np.where(kind == THRESHOLD, threshold, 0.0)),
        missing_left=spread(missing_left),
        value=nodes.value.take(order, axis=0),
        rows=nodes.rows.take(order),
        weight=nodes.weight.take(order),
        gain=spread(gain),
        subsets=np.sort(at[members >> 32] << 32 | (members & ITEM) - 1),
    )


def leaf_of_each_row(table: NodeTable, batches: list[Nodes], rows: int) -> Array:
    """Where in ``table`` each row ended up, from batches that kept their rows."""
    leaves = np.flatnonzero(table.kind == LEAF)
    sizes = table.rows[leaves].astype(np.int64)
    names = name(sizes.cumsum() - sizes, depths(table.kind)[leaves])
    place, reached = (
        dict(zip(names.tolist(), leaves.tolist(), strict=True)),
        np.zeros(rows, np.intp),
    )
    for batch in batches:
        ends = batch.rows.cumsum().tolist()
        for node, a, b in zip(
            name(batch.offset, batch.depth).tolist(), [0, *ends], ends, strict=False
        ):
            if node in place:
                reached[batch.members[a:b]] = place[node]
    return reached
