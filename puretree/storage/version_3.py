"""Packed nodes as version 3 of the format wrote them: whole bytes, and an entry for every node."""

import binascii
import contextlib

import numpy as np

from puretree.records.table import LEVEL_BITS, NodeTable
from puretree.storage.plain import JsonItem, fault
from puretree.values import Array

# The ``struct`` letters of the types that each column may have.
_DENSE = {"kind": "B", "missing_left": "B", "feature": "BHI", "rows": "BHI", "weight": "BHId"}
_TYPES = {**_DENSE, "kept": "B", "numbers": "d", "subset_nodes": "BHI", "subset_levels": "BHI"}


def read_nodes(nodes: JsonItem) -> NodeTable:
    """The nodes of all the trees as one table, whose entries are not yet checked."""
    nodes.check_fields(_TYPES)
    columns = {field: _decoded(nodes.field(field), types) for field, types in _TYPES.items()}
    dense = {field: columns[field] for field in _DENSE}
    kept = columns["kept"]  # whether each node's threshold, gain and values are nonzero
    node = columns["subset_nodes"].astype(np.int64)
    level = columns["subset_levels"]
    size = len(columns["kind"])
    nonzero = np.flatnonzero(kept != 0)
    if {len(column) for column in dense.values()} != {size}:
        raise fault(nodes.place, "has columns of unequal length")
    if not 0 < 3 * size <= len(kept) or len(kept) % size:
        raise fault(nodes.place, "has too few or too many in kept")
    if len(nonzero) != len(columns["numbers"]):
        raise fault(nodes.place, "hasn't the numbers that kept calls for")
    if len(node) != len(level) or (node >= size).any():
        raise fault(nodes.place, "hasn't a node and a level for each of subset_nodes")

    numbers = np.zeros((size, len(kept) // size))
    numbers.ravel()[nonzero] = columns["numbers"]
    numbers[np.isnan(numbers)] = np.nan  # equal trees have the very same NaN
    sparse = {"threshold": numbers[:, 0], "gain": numbers[:, 1], "value": numbers[:, 2:]}
    return NodeTable(**dense, **sparse, subsets=node << LEVEL_BITS | level)


def _decoded(item: JsonItem, types: str) -> Array:
    match item.value:
        case [str(letter), str(text)] if letter in list(types):
            with contextlib.suppress(ValueError):
                return np.frombuffer(binascii.a2b_base64(text, strict_mode=True), f"<{letter}")
    raise item.is_not(f"one of the types {list(types)} and then base64 of that type")
