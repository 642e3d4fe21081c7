"""The trees of a large ensemble in base64, since writing numbers as text takes most of a save.

Trees are packed and checked together, for NumPy's cost is in its calls. The engine checks no
bounds, so everything that is read is checked here.
"""

import binascii
import math
from collections.abc import Iterator, Sequence
from itertools import pairwise, product, starmap
from typing import Any

import numpy as np

from puretree.records.schema import TIME_RANGES, Feature
from puretree.records.table import IS_MISSING, LEAF, LEVEL_BITS, SUBSET, THRESHOLD, NodeTable
from puretree.storage.plain import Part, fault
from puretree.values import Array, unchecked

_THRESHOLDS = {"number": (-math.inf, math.inf), "category": (math.inf, -math.inf), **TIME_RANGES}
_NARROWED = ("feature", "rows", "weight")  # each has the least of these types that holds it:
_TYPES = {"B": "u1", "H": "<u2", "I": "<u4", "d": "<f8"}
_LAYOUTS = dict.fromkeys(map("".join, product("BHI", "BHI", "BHId")))
_SPARSE = ("threshold", "gain", "value")  # most of these numbers are zero, and are left out


def _record(outputs: int, types: str) -> np.dtype[np.void]:
    """A node. ``kept`` says which of its sparse numbers are not zero.

    Bits would be smaller, but would let a small file fill a hundred times its size in memory.
    """
    narrowed = zip(_NARROWED, map(_TYPES.__getitem__, types), strict=True)
    kept = "kept", "u1", (2 + outputs,)
    return np.dtype([("kind", "u1"), ("missing_left", "u1"), *narrowed, kept])


def _least_type(numbers: Array) -> str:
    if numbers.max() >= 2**32 or (numbers != numbers.round()).any():
        return "d"
    return "B" if numbers.max() < 2**8 else "H" if numbers.max() < 2**16 else "I"


def write_packed(tables: Sequence[NodeTable]) -> Iterator[dict[str, Any]]:
    """The ``nodes`` of some trees that have as many outputs."""

    def joined(field: str) -> Array:
        return np.concatenate([getattr(table, field) for table in tables])

    def text(array: Array) -> str:
        return binascii.b2a_base64(array.tobytes(), newline=False).decode()

    outputs = tables[0].value.shape[1]
    dense = {field: joined(field) for field in ("kind", "missing_left", *_NARROWED)}
    types = "".join(_least_type(dense[field]) for field in _NARROWED)
    numbers = np.column_stack([joined(field) for field in _SPARSE])
    records, is_kept = np.empty(len(numbers), _record(outputs, types)), numbers != 0
    for field, column in dense.items():
        records[field] = column
    records["kept"] = is_kept
    start = 0
    for table in tables:
        own = slice(start, start := start + len(table))
        yield {
            "outputs": outputs,
            "types": types,
            "records": text(records[own]),
            "numbers": text(numbers[own][is_kept[own]].astype("<f8", copy=False)),
            "subsets": text(table.subsets.astype("<i8", copy=False)),
        }


def is_packed(model: dict[str, Any]) -> bool:
    nodes = model.get("nodes")
    return model.get("type") == "tree" and type(nodes) is dict and "records" in nodes


def layout_of(nodes: Part) -> tuple[int, str]:
    """A packed tree's outputs and types."""
    nodes.check_fields(("outputs", "types", "records", "numbers", "subsets"))
    return nodes.field("outputs").integer(1, 2**30), nodes.field("types").one_of(_LAYOUTS)


def read_packed(
    parts: Sequence[Part], features: tuple[Feature, ...], outputs: int, types: str
) -> list[NodeTable]:
    """The inverse of ``write_packed``, for trees of one layout that have the same columns."""
    records, starts = _decoded(parts, "records", _record(outputs, types))
    kept, kept_starts = _decoded(parts, "numbers", np.dtype("<f8"))
    keys, key_starts = _decoded(parts, "subsets", np.dtype("<i8"))

    def require(is_sound: Array, bounds: Array, cause: str) -> None:
        """Each tree owns the entries of ``is_sound`` between two ``bounds``."""
        if not is_sound.all():
            tree = int(bounds.searchsorted(is_sound.argmin(), "right")) - 1
            raise fault(parts[tree].place, cause)

    each, sizes = np.arange(len(parts)), np.diff(starts)
    require(sizes > 0, each, "has no records")
    places, width = np.flatnonzero(records["kept"] != 0), 2 + outputs
    counts = np.diff(places.searchsorted(starts * width))
    require(counts == np.diff(kept_starts), each, "hasn't the numbers that its records call for")
    numbers = np.zeros((len(records), width))
    numbers.ravel()[places] = kept
    numbers.ravel()[places[np.isnan(kept)]] = np.nan  # equal trees have the very same NaN
    dense = {field: records[field] for field in ("kind", "missing_left", *_NARROWED)}
    sparse = {"threshold": numbers[:, 0], "gain": numbers[:, 1], "value": numbers[:, 2:]}
    whole = NodeTable(**dense, **sparse, subsets=keys)
    require(_are_trees(whole.kind, starts), starts, "is not the preorder of one tree")
    require(_are_numbers(whole), starts, "has rows, a weight, a value or a gain out of range")
    require(_are_splits(whole, features), starts, "has a split that doesn't fit the columns")
    owner = each.repeat(np.diff(key_starts))
    require(_are_levels(whole, starts, owner, features), key_starts, "has a faulty subset")
    *columns, subsets = whole._fields()
    spans, key_spans = (list(starmap(slice, pairwise(at.tolist()))) for at in (starts, key_starts))
    pieces = [map(column.__getitem__, spans) for column in columns]
    pieces.append(map(subsets.__getitem__, key_spans))
    return [unchecked(NodeTable, own) for own in zip(*pieces, strict=True)]


def _decoded(parts: Sequence[Part], field: str, dtype: np.dtype[Any]) -> tuple[Array, Array]:
    """The field's entries for all of the trees, and where each tree's start."""
    pieces: list[bytes] = []
    for part in parts:
        try:
            pieces.append(binascii.a2b_base64(part.value[field], strict_mode=True))
            if len(pieces[-1]) % dtype.itemsize:
                raise ValueError
        except (KeyError, TypeError, ValueError):
            raise part.field(field).is_not(f"base64 of {dtype.itemsize} bytes an entry") from None
    starts = np.cumsum([0, *map(len, pieces)]) // dtype.itemsize
    return np.frombuffer(b"".join(pieces), dtype), starts


def _are_trees(kind: Array, starts: Array) -> Array:
    """A tree is complete once it has one more leaf than branches, which must be at its end."""
    spare_leaves = np.where(kind == LEAF, 1, -1).cumsum()
    spare_leaves -= np.arange(len(starts) - 1).repeat(np.diff(starts))
    is_last = np.zeros(len(kind), bool)
    is_last[starts[1:] - 1] = True
    return np.asarray((spare_leaves == 1) == is_last)


def _are_numbers(table: NodeTable) -> Array:
    in_range = (table.rows >= 0) & (table.weight >= 0) & (table.weight < math.inf)
    return np.asarray(in_range & ~np.isinf(table.gain) & np.isfinite(table.value).all(axis=1))


def _are_splits(table: NodeTable, features: tuple[Feature, ...]) -> Array:
    """Each split suits its column, and the fields that a node doesn't use are zero."""
    kinds = [feature.kind for feature in features] + ["number"]  # which a lone leaf may lack
    column, x = table.feature.clip(0, len(features)), table.threshold
    low, high = np.array([_THRESHOLDS[kind] for kind in kinds], float).T
    is_number, is_category = (np.array(kinds) == kind for kind in ("number", "category"))
    fits = (low[column] <= x) & (x <= high[column]) & (is_number[column] | (x == x.round()))
    is_named = (table.feature >= 0) & (table.feature < len(features))
    is_blank = (table.feature == 0) & (table.gain == 0) & ~table.missing_left
    by_kind = {
        LEAF: (x == 0) & is_blank,
        THRESHOLD: is_named & fits,
        SUBSET: is_named & (x == 0) & is_category[column],
        IS_MISSING: is_named & (x == 0) & table.missing_left,
    }
    return np.asarray(np.any([(table.kind == kind) & ok for kind, ok in by_kind.items()], axis=0))


def _are_levels(
    table: NodeTable, starts: Array, owner: Array, features: tuple[Feature, ...]
) -> Array:
    """The keys of each ``owner`` increase, and name levels of the columns of its subsets."""
    node, level = np.divmod(table.subsets, 1 << LEVEL_BITS)
    is_inside = (node >= 0) & (node < np.diff(starts)[owner])
    node = np.where(is_inside, starts[owner] + node, 0)
    increases = np.diff(node << LEVEL_BITS | level, prepend=-1) > 0
    levels = np.array([*(len(feature.levels) for feature in features), 0])[table.feature[node]]
    return np.asarray(is_inside & increases & (table.kind[node] == SUBSET) & (level < levels))
