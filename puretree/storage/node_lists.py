"""Reading a tree's nodes. The kernels check no bounds, so everything is checked here."""

from collections.abc import Callable, Mapping
from functools import partial
from types import MappingProxyType
from typing import Any, TypeAlias

import numpy as np

from puretree.records.schema import KINDS, Feature, kind_of, to_number
from puretree.records.table import IS_MISSING, LEAF, SUBSET, THRESHOLD, NodeTable
from puretree.storage import plain
from puretree.storage.plain import Places, fault, unexpected
from puretree.values import Array

_NUMBERS = ("value", "rows", "weight")
# The fields of each type of node, in the order of the table's kinds.
FIELDS: Mapping[str, tuple[str, ...]] = MappingProxyType(
    {
        "leaf": _NUMBERS,
        "threshold": ("feature", "threshold", "missing_left", "gain", *_NUMBERS),
        "subset": ("feature", "categories", "missing_left", "gain", *_NUMBERS),
        "is_missing": ("feature", "gain", *_NUMBERS),
    }
)
LETTERS = "".join(name[0] for name in FIELDS)
_COLUMNS = ("feature", "threshold", "categories", "missing_left", "gain", *_NUMBERS)

Where: TypeAlias = Callable[[str, int], str]  # the place of a field's nth entry


def _having(kind: Array, field: str) -> Array:
    """Whether each node has the field."""
    having: Array = np.array([field in own for own in FIELDS.values()])[kind]
    return having


def from_objects(found: Any, place: str) -> tuple[Array, dict[str, Any], Where]:
    """The kinds and columns of nodes that are listed one by one."""
    columns: dict[str, Any] = {field: [] for field in _COLUMNS}
    kinds, names = [], list(FIELDS)
    for i, node in enumerate(plain.typed(found, list, place)):
        here = f"{place}[{i}]"
        name = plain.choice(plain.typed(node, dict, here).get("type"), names, f"{here}.type")
        plain.fields(node, here, ("type", *FIELDS[name]))
        kinds.append(names.index(name))
        for field in FIELDS[name]:
            columns[field].append(node[field])
        width = len(plain.typed(columns["value"][0], list, f"{here}.value"))
        plain.sized(node["value"], width, f"{here}.value", "of the root's")
    columns["value"] = list(map(list, zip(*columns["value"], strict=True)))
    kind = np.array(kinds, np.int8)
    owners = {field: np.flatnonzero(_having(kind, field)) for field in _COLUMNS}

    def where(field: str, n: int) -> str:
        field, bracket, output = field.partition("[")
        return f"{place}[{owners[field][n]}].{field}{bracket}{output}"

    return _one_tree(kind, place), columns, where


def from_columns(found: Any, place: str) -> tuple[Array, dict[str, Any], Where]:
    """The same for nodes that are already columns."""
    columns = plain.fields(found, place, ("type", *_COLUMNS))
    letters = plain.typed(columns["type"], str, f"{place}.type")
    if rest := letters.lstrip(LETTERS):
        plain.choice(rest[0], tuple(LETTERS), f"{place}.type[{len(letters) - len(rest)}]")
    codes = letters.encode().translate(bytes.maketrans(LETTERS.encode(), bytes(range(4))))
    kind = _one_tree(np.frombuffer(codes, np.int8), f"{place}.type")
    for field in _COLUMNS:
        if field != "value":
            size = int(_having(kind, field).sum())
            plain.sized(columns[field], size, f"{place}.{field}", "node with that field")
    for k, output in enumerate(plain.typed(columns["value"], list, f"{place}.value")):
        plain.sized(output, len(kind), f"{place}.value[{k}]", "node")
    return kind, columns, lambda field, n: f"{place}.{field}[{n}]"


def _one_tree(kind: Array, place: str) -> Array:
    """``kind``, if it is the preorder of exactly one tree."""
    owed = 1 + np.where(kind == LEAF, -1, 1).cumsum()
    if owed.all():
        raise fault(place, f"ends after {len(kind)} nodes, before the tree is complete")
    if (end := int((owed == 0).argmax()) + 1) < len(kind):
        raise fault(f"{place}[{end}]", "comes after the tree's last leaf")
    return kind


def read_table(
    kind: Array,
    columns: dict[str, Any],
    where: Where,
    features: tuple[Feature, ...],
    positions: Mapping[str, int],
) -> NodeTable:
    """The table for these columns. ``positions`` finds a feature by its name."""

    def spread(field: str, values: Any) -> Array:
        column = np.zeros(len(kind))
        column[_having(kind, field)] = values
        return column

    def read(field: str, reader: Callable[..., Any], *options: Any) -> Any:
        return reader(columns[field], partial(where, field), *options)

    if not columns["value"]:
        raise fault(where("value", 0), "holds no number")
    feature = spread("feature", read("feature", _features, positions)).astype(int)
    ordered, chosen = (
        [features[j] for j in feature[kind == k].tolist()] for k in (THRESHOLD, SUBSET)
    )
    plain.all_typed(columns["missing_left"], bool, partial(where, "missing_left"))
    plain.all_typed(columns["rows"], int, partial(where, "rows"))
    value = [
        plain.numbers(x, partial(where, f"value[{k}]")) for k, x in enumerate(columns["value"])
    ]
    return NodeTable(
        kind=kind,
        feature=feature,
        threshold=spread("threshold", read("threshold", _thresholds, ordered)),
        missing_left=spread("missing_left", columns["missing_left"]) + (kind == IS_MISSING),
        value=np.stack(value, axis=1),
        rows=read("rows", plain.numbers, 0, 2**31 - 1),
        weight=read("weight", plain.numbers, 0),
        gain=spread("gain", read("gain", plain.numbers)),
        subsets=read("categories", _subsets, chosen, np.flatnonzero(kind == SUBSET)),
    )


def _features(names: list[Any], places: Places, positions: Mapping[str, int]) -> list[int]:
    found = [positions.get(name, -1) for name in plain.all_typed(names, str, places)]
    if -1 in found:
        i = found.index(-1)
        raise unexpected(places(i), names[i], "the name of one of the tree's features")
    return found


def _thresholds(found: list[Any], places: Places, features: list[Feature]) -> Array:
    untagged, tagged = list(found), {}
    for i, (x, feature) in enumerate(zip(found, features, strict=True)):
        if type(x) is dict or feature.kind != "number":
            point = plain.read_label(x, places(i))
            if isinstance(point, str) or kind_of(point) != feature.kind:
                raise unexpected(places(i), x, f"a split that fits {_holding(feature)}")
            untagged[i], tagged[i] = 0, to_number(point)
    thresholds = plain.numbers(untagged, places)
    thresholds[list(tagged)] = list(tagged.values())
    return thresholds


def _subsets(found: list[Any], places: Places, features: list[Feature], nodes: Array) -> list[int]:
    keys: list[int] = []
    listed = plain.all_typed(found, list, places)
    for i, (labels, feature, node) in enumerate(zip(listed, features, nodes.tolist(), strict=True)):
        if feature.kind != "category":
            raise unexpected(places(i), labels, f"a split that fits {_holding(feature)}")
        labels = [x if type(x) is str else plain.read_label(x, places(i)) for x in labels]
        chosen = {feature.positions.get(label, -1) for label in labels}
        if -1 in chosen or len(chosen) < len(labels):
            unknown = [x for x in labels if x not in feature.positions]
            raise unexpected(places(i), unknown or labels, f"distinct levels of {feature.name!r}")
        keys += [node << 32 | level for level in sorted(chosen)]
    return keys


def _holding(feature: Feature) -> str:
    return f"{feature.name!r}, a column of {KINDS[feature.kind]}"
