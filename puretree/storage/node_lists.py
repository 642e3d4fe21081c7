"""A tree's nodes as plain data: a list for each field, or for a lone tree an object for each node.

The engine checks no bounds, so everything that is read is checked here.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

import attrs
import numpy as np

from puretree import checks
from puretree.records.schema import KINDS, Feature, from_number, kind_of, to_number
from puretree.records.table import (
    IS_MISSING,
    LEAF,
    MAX_ROWS,
    SUBSET,
    THRESHOLD,
    NodeTable,
    pack_subsets,
    unpack_subsets,
)
from puretree.records.tree import Tree
from puretree.storage.plain import (
    FormatError,
    JsonItem,
    fault,
    read_label,
    read_labels,
    write_label,
)
from puretree.values import Array

# Each type of node and its fields, in the order of the table's kinds.
_TYPES = ("leaf", "threshold", "subset", "is_missing")
_LETTERS = tuple(name[0] for name in _TYPES)
_FIELDS = (
    ("value", "rows", "weight"),
    ("feature", "threshold", "missing_left", "gain", "value", "rows", "weight"),
    ("feature", "categories", "missing_left", "gain", "value", "rows", "weight"),
    ("feature", "gain", "value", "rows", "weight"),
)
# The fields that are stored as one list each. The values have a list for each output.
_SINGLE_LISTS = ("feature", "threshold", "categories", "missing_left", "gain", "rows", "weight")
_KINDS_WITH: Mapping[str, Array] = MappingProxyType(
    {field: np.array([field in own for own in _FIELDS]) for field in _SINGLE_LISTS}
)


def _having(field: str, kind: Array) -> Array:
    """The positions of the nodes that have a field."""
    nodes: Array = _KINDS_WITH[field].take(kind).nonzero()[0]
    return nodes


def write_columns(tree: Tree) -> dict[str, Any]:
    """Each field as a list, with an entry for each node that has that field."""
    table = tree.table

    def entries(column: Array, field: str) -> list[Any]:
        return list(column[_having(field, table.kind)].tolist())

    def features(field: str) -> list[Feature]:
        return [tree.all_features[j] for j in entries(table.feature, field)]

    thresholds = zip(features("threshold"), entries(table.threshold, "threshold"), strict=True)
    subsets = zip(features("categories"), unpack_subsets(table).values(), strict=True)
    return {
        "type": "".join([_LETTERS[kind] for kind in table.kind.tolist()]),
        "feature": [feature.name for feature in features("feature")],
        "threshold": [_write_threshold(feature, x) for feature, x in thresholds],
        "categories": [[write_label(f.levels[i]) for i in levels] for f, levels in subsets],
        "missing_left": entries(table.missing_left, "missing_left"),
        "gain": [None if math.isnan(gain) else gain for gain in entries(table.gain, "gain")],
        "value": table.value.T.tolist(),
        "rows": table.rows.tolist(),
        "weight": table.weight.tolist(),
    }


def _write_threshold(feature: Feature, x: float) -> Any:
    is_plain = feature.kind == "number" and math.isfinite(x)
    return x if is_plain else write_label(from_number(x, feature.kind))


def write_objects(tree: Tree) -> Iterator[dict[str, Any]]:
    """The same fields as one object a node."""
    columns = write_columns(tree)
    unread = {field: iter(columns[field]) for field in _SINGLE_LISTS}
    unread["value"] = map(list, zip(*columns["value"], strict=True))
    for kind in tree.table.kind.tolist():
        yield {"type": _TYPES[kind]} | {field: next(unread[field]) for field in _FIELDS[kind]}


class NodeLists(NamedTuple):
    """Nodes that form one tree, with their fields gathered but not yet checked."""

    kind: Array
    fields: Mapping[str, JsonItem]  # an entry for each node that has the field
    outputs: Sequence[JsonItem]  # the values: an entry for each node


def read_columns(nodes: JsonItem) -> NodeLists:
    """The inverse of ``write_columns``."""
    nodes.check_fields(("type", "value", *_SINGLE_LISTS))
    letters = nodes.field("type")
    rest = letters.of_type(str).lstrip("".join(_LETTERS))
    if rest:  # it starts with the first unknown letter, which is refused in its place
        letters.entry(len(letters.value) - len(rest)).one_of(_LETTERS)
    kind = _one_tree(list(map(_LETTERS.index, letters.value)), letters.place)
    fields = {
        field: nodes.field(field).sized(len(_having(field, kind)), "node with that field")
        for field in _SINGLE_LISTS
    }
    outputs = [output.sized(len(kind), "node") for output in nodes.field("value").entries()]
    return NodeLists(kind, fields, outputs)


def read_objects(nodes: JsonItem) -> NodeLists:
    """The inverse of ``write_objects``."""
    kinds = [_kind_of_node(nodes.entry(i)) for i in range(len(nodes.of_type(list)))]
    kind = _one_tree(kinds, nodes.place)

    def gathered(field: str, owners: Sequence[int]) -> JsonItem:
        found = [nodes.value[i][field] for i in owners]
        return JsonItem(found, nodes.place, lambda n: f"{nodes.place}[{owners[n]}].{field}")

    values = gathered("value", range(len(kind)))
    width = len(values.entry(0).of_type(list))
    for i, value in enumerate(values.list_of(list)):
        if len(value) != width:
            values.entry(i).sized(width, "of the root's")

    def output(k: int) -> JsonItem:
        found = [value[k] for value in values.value]
        return JsonItem(found, nodes.place, lambda i: f"{nodes.place}[{i}].value[{k}]")

    fields = {field: gathered(field, _having(field, kind).tolist()) for field in _SINGLE_LISTS}
    return NodeLists(kind, fields, [output(k) for k in range(width)])


def _kind_of_node(node: JsonItem) -> int:
    kind = _TYPES.index(node.field("type").one_of(_TYPES))
    if node.value.keys() != {"type", *_FIELDS[kind]}:  # refuse the unknown or the absent field
        node.check_fields(("type", *_FIELDS[kind]))
        for field in _FIELDS[kind]:
            node.field(field)
    return kind


def _one_tree(kinds: list[int], place: str) -> Array:
    """The kinds, if they are the preorder of exactly one tree."""
    kind = np.array(kinds, np.int8)
    unfinished_subtrees = 1 + np.where(kind == LEAF, -1, 1).cumsum()
    if unfinished_subtrees.all():
        raise fault(place, f"ends after {len(kind)} nodes, before the tree is complete")
    end = int((unfinished_subtrees == 0).argmax()) + 1
    if end < len(kind):
        raise fault(f"{place}[{end}]", "comes after the tree's last leaf")
    return kind


def read_table(
    nodes: NodeLists, features: tuple[Feature, ...], positions: Mapping[str, int]
) -> NodeTable:
    """The table for these nodes. ``positions`` finds a feature by its name."""
    kind = nodes.kind
    fields = nodes.fields

    def spread(field: str, values: Any) -> Array:
        """A column with the values at the nodes that have the field, and zero elsewhere."""
        column = np.zeros(len(kind))
        column[_having(field, kind)] = values
        return column

    feature = spread("feature", _read_features(fields["feature"], positions)).astype(int)
    with_threshold = [features[j] for j in feature[kind == THRESHOLD].tolist()]
    with_subset = np.flatnonzero(kind == SUBSET).tolist()
    subsets = {
        node: _read_subset(item, features[feature[node]])
        for node, item in zip(with_subset, fields["categories"].entries(), strict=True)
    }
    missing_left = spread("missing_left", fields["missing_left"].list_of(bool))
    return NodeTable(
        kind=kind,
        feature=feature,
        threshold=spread("threshold", _read_thresholds(fields["threshold"], with_threshold)),
        missing_left=np.logical_or(missing_left, kind == IS_MISSING),
        value=np.column_stack([output.numbers() for output in nodes.outputs]),
        rows=fields["rows"].integers(MAX_ROWS),
        weight=fields["weight"].numbers(least=0),
        gain=spread("gain", _read_gains(fields["gain"])),
        subsets=pack_subsets(subsets),
    )


def _read_features(names: JsonItem, positions: Mapping[str, int]) -> list[int]:
    found = [positions.get(name, -1) for name in names.list_of(str)]
    if -1 in found:
        raise names.entry(found.index(-1)).is_not("the name of one of the tree's features")
    return found


def _read_gains(gains: JsonItem) -> Array:
    """A gain that was never measured is ``null``."""
    numbers = attrs.evolve(gains, value=[0 if x is None else x for x in gains.value]).numbers()
    return np.where([x is None for x in gains.value], math.nan, numbers)


def _read_thresholds(thresholds: JsonItem, features: list[Feature]) -> list[float]:
    def read(i: int, feature: Feature) -> float:
        point = read_label(thresholds.entry(i))
        if isinstance(point, str | bool) or kind_of(point) != feature.kind:
            raise _misfit(thresholds.entry(i), feature)
        if isinstance(point, int) and point.bit_length() > checks.FLOAT_BITS:
            raise thresholds.entry(i).is_not("a number that a float can hold")
        return to_number(point)

    numbers = list(thresholds.value)
    for i, (x, feature) in enumerate(zip(thresholds.value, features, strict=True)):
        is_plain = type(x) is float and feature.kind == "number" and math.isfinite(x)
        if not is_plain:
            numbers[i] = read(i, feature)
    return numbers


def _read_subset(categories: JsonItem, feature: Feature) -> list[int]:
    if feature.kind != "category":
        raise _misfit(categories, feature)
    labels = read_labels(categories)
    known = feature.positions
    if unknown := [label for label in labels if label not in known]:
        raise JsonItem(unknown, categories.place).is_not(f"levels of {feature.name!r}")
    return [known[label] for label in labels]


def _misfit(item: JsonItem, feature: Feature) -> FormatError:
    return item.is_not(f"a split that fits {feature.name!r}, a column of {KINDS[feature.kind]}")
