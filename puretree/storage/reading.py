"""From plain data, which is not trusted, to a model."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, get_args

import numpy as np

from puretree.records.derived import check_formulas
from puretree.records.ensemble import Ensemble, How, Link, Member, Model, Sampling
from puretree.records.features import narrowing
from puretree.records.schema import KINDS, MAX_CLASSES, Feature, Label
from puretree.records.table import NodeTable, not_proportions
from puretree.records.tree import Fingerprint, Tree
from puretree.storage.formulas import read_formula
from puretree.storage.node_lists import read_columns, read_objects, read_table
from puretree.storage.packed import read_packed
from puretree.storage.plain import (
    FORMAT,
    VERSION,
    Allowance,
    FormatError,
    JsonItem,
    default_limit,
    fault,
    read_labels,
    scalar_fields,
)

MAX_NESTING = 50  # ensembles inside one another
_LARGEST_SUM = 1e300
_LARGEST_LOG = 350  # a little over the logarithm of the largest target
_MAX_UINT32 = 2**32 - 1  # hashes, checksums and seeds have 32 bits
_NUMBERS_PER_TREE = 64  # what an empty member counts as, for the objects that its tree needs
_MODEL_FIELDS = ("type", "features", "classes", "target_names", "monotone", "fingerprint")
_TREE_FIELDS = (*_MODEL_FIELDS, "criterion", "custom_value", "nodes")
_ENSEMBLE_FIELDS = (*_MODEL_FIELDS, "how", "weights", "members", "sampling", "follows")
_SUM_FIELDS = (*_ENSEMBLE_FIELDS, "link", "baseline", "loss", "first_round")
_STACK_FIELDS = (*_ENSEMBLE_FIELDS, "final")


class _ModelSchema(NamedTuple):
    """A model's columns, each one's position by its name, and its classes."""

    features: tuple[Feature, ...]
    positions: Mapping[str, int]
    used_by: Callable[[NodeTable], tuple[Feature, ...]]
    classes: tuple[Label, ...] | None


class _Reading(NamedTuple):
    """What keeps a little data from describing a vast model."""

    seen: set[int]  # the identities of the ensembles so far
    allowance: Allowance


def from_data(data: Any) -> Any:
    """The model that ``to_data`` described. All of it is checked, and nothing in it is run.

    >>> from_data({"format": "bush", "version": 2})  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    puretree.storage.plain.FormatError: model.format is 'bush', but must be one of 'puretree'...
    """
    return read_model(data, default_limit(_packed_characters(data)))


def _packed_characters(data: Any) -> int:
    """The length of the base64 in some data, which stands in for the size of its file."""
    total = 0
    seen = set()
    waiting = [data]
    while waiting:
        match waiting.pop():
            case {"nodes": {"kept": _} as nodes}:
                for column in nodes.values():
                    if isinstance(column, list):
                        total += sum(len(x) for x in column[:3] if isinstance(x, str))
            case {"members": list(members)} as ensemble if id(ensemble) not in seen:
                seen.add(id(ensemble))
                waiting += [*members, ensemble.get("final")]
    return total


def read_model(data: Any, limit: int) -> Model:
    """``from_data``, with a limit on the numbers that packed trees unpack to."""
    top = JsonItem(data, "model")
    top.field("format").one_of([FORMAT])
    version = top.field("version").integer(1, 2**31)
    if version > VERSION:
        raise FormatError(
            f"model.version is {version}, a newer format than {VERSION}, which this puretree "
            "reads. Upgrade puretree."
        )
    body = JsonItem(
        {key: x for key, x in data.items() if key not in ("format", "version")}, "model"
    )
    model = _model(body, _own_schema(body), depth=0, reading=_Reading(set(), Allowance(limit)))
    check_storable(model)
    return model


def _model(item: JsonItem, schema: _ModelSchema, depth: int, reading: _Reading) -> Model:
    if item.field("type").one_of(("tree", "ensemble")) == "tree":
        return _tree(item, schema, _table(item, schema, lone=depth == 0))
    if depth >= MAX_NESTING:
        raise fault(item.place, f"is inside {MAX_NESTING} other ensembles, which is past the limit")
    # JSON can't hold one object twice, but Python can, and so describe a model of any size.
    if id(item.value) in reading.seen:
        raise fault(item.place, "is the very object that stands elsewhere in the data, not a copy")
    reading.seen.add(id(item.value))
    return _ensemble(item, schema, depth + 1, reading)


def _own_schema(item: JsonItem) -> _ModelSchema:
    return _schema(item.field("features"), (), _classes(item.field("classes")))


def _member_schema(
    item: JsonItem, ensemble: _ModelSchema, earlier: Sequence[_ModelSchema]
) -> _ModelSchema:
    """What a member leaves out is its ensemble's. A number stands for that member's features."""
    own = item.of_type(dict)
    classes = _classes(item.field("classes")) if "classes" in own else ensemble.classes
    if "features" not in own or (own["features"] == "used" and own.get("type") == "tree"):
        return ensemble._replace(classes=classes) if "classes" in own else ensemble
    listed = item.field("features")
    if earlier and type(listed.value) in (int, float):
        return earlier[listed.integer(0, len(earlier) - 1)]._replace(classes=classes)
    return _schema(listed, earlier, classes)


def _schema(
    item: JsonItem, earlier: Sequence[_ModelSchema], classes: tuple[Label, ...] | None
) -> _ModelSchema:
    """A list of features. A number in it stands for that earlier member's feature in its place."""

    def read(j: int, entry: JsonItem) -> Feature:
        if not earlier or type(entry.value) not in (int, float):
            return _feature(entry)
        theirs = earlier[entry.integer(0, len(earlier) - 1)].features
        if j >= len(theirs):
            raise entry.is_not("a member that has a column in this place")
        return theirs[j]

    features = tuple(read(j, entry) for j, entry in enumerate(item.entries()))
    positions: dict[str, int] = {}
    for j, feature in enumerate(features):
        if positions.setdefault(feature.name, j) != j:
            raise item.entry(j).field("name").is_not("used only once")
    try:
        check_formulas(features)
    except ValueError as error:  # which starts with the field's name
        raise FormatError(item.place + str(error).removeprefix("features")) from None
    return _ModelSchema(features, positions, narrowing(features), classes)


def _feature(item: JsonItem) -> Feature:
    name = item.field("name").of_type(str)
    kind = item.field("kind").one_of(KINDS)
    has_missing = item.optional("has_missing", True).of_type(bool)
    if kind == "number" and "formula" in item.value:
        item.check_fields(("name", "kind", "has_missing", "formula"))
        formula = read_formula(item.field("formula"), name)
        return Feature(name, has_missing=has_missing, formula=formula)
    if kind != "category":
        item.check_fields(("name", "kind", "has_missing"))
        return Feature(name, kind, has_missing=has_missing)
    item.check_fields(("name", "kind", "levels", "ordered", "has_missing"))
    levels = read_labels(item.field("levels"))
    return Feature(name, kind, levels, item.optional("ordered", False).of_type(bool), has_missing)


def _classes(item: JsonItem) -> tuple[Label, ...] | None:
    if item.value is None:
        return None
    size = len(item.of_type(list))
    if not 1 <= size <= MAX_CLASSES:
        raise fault(item.place, f"has {size} entries, but the limits are 1 and {MAX_CLASSES}")
    return read_labels(item)


def _table(tree: JsonItem, schema: _ModelSchema, lone: bool) -> NodeTable:
    nodes = tree.field("nodes")
    lists = read_objects(nodes) if lone else read_columns(nodes)
    if not lists.outputs:
        raise fault(nodes.place, "has values of 0 numbers")
    if len(lists.kind) > 1 and not schema.features:
        raise fault(f"{tree.place}.features", "is empty")
    return read_table(lists, schema.features, schema.positions)


def _tree(item: JsonItem, schema: _ModelSchema, table: NodeTable) -> Tree:
    item.check_fields(_TREE_FIELDS)
    criterion = item.field("criterion").of_type(str)
    custom_value = item.field("custom_value").of_type(bool)
    width = table.value.shape[1]
    classes = len(schema.classes or ())
    place = f"{item.place}.nodes"
    if classes not in (0, width):
        raise fault(place, f"has values of {width} numbers for {classes} classes")
    if classes and not custom_value and not_proportions(table.value).any():
        node = int(not_proportions(table.value).argmax())
        lone = type(item.value.get("nodes")) is list
        place = f"{place}[{node}].value" if lone else f"{place}.value[:][{node}]"
        raise JsonItem(table.value[node].tolist(), place).is_not("proportions that add up to 1")
    features = schema.used_by(table) if item.value.get("features") == "used" else schema.features
    fields = _optional_fields(item)
    try:
        return Tree(features, schema.classes, criterion, table, custom_value, **fields)
    except ValueError as error:  # which starts with the field at fault
        raise FormatError(f"{item.place}.{error}") from None


def _optional_fields(item: JsonItem) -> dict[str, Any]:
    """The fields that both a tree and an ensemble may have, as arguments for their records."""
    fields: dict[str, Any] = {}
    if "target_names" in item.value:
        fields["target_names"] = item.field("target_names").list_of(str)
    if "monotone" in item.value:
        monotone = item.field("monotone")
        names = JsonItem(list(monotone.of_type(dict)), monotone.place).list_of(str)
        fields["monotone"] = {name: monotone.field(name).integer(-1, 1) for name in names}
    if "fingerprint" in item.value:  # only up to version 3
        fields["fingerprint"] = Fingerprint(
            item.field("fingerprint").integers(_MAX_UINT32).tolist()
        )
    return fields


def _ensemble(item: JsonItem, schema: _ModelSchema, depth: int, reading: _Reading) -> Ensemble:
    how = item.field("how").one_of(get_args(How))
    item.check_fields({"sum": _SUM_FIELDS, "stack": _STACK_FIELDS}.get(how, _ENSEMBLE_FIELDS))
    fields = _sum_fields(item) if how == "sum" else {}
    fields["weights"] = item.field("weights").numbers(least=0)
    fields["follows"] = item.optional("follows", 0).integer(0, _MAX_UINT32)
    fields |= _optional_fields(item)
    if "sampling" in item.value:
        fields["sampling"] = _sampling(item.field("sampling"))
    if how == "stack":
        final = item.field("final")
        fields["final"] = _model(final, _own_schema(final), depth, reading)
    members = _members(item.field("members"), schema, depth, reading)
    try:
        return Ensemble(schema.features, schema.classes, members, how=how, **fields)
    except ValueError as error:  # which starts with the field at fault
        raise FormatError(f"{item.place}.{error}") from None


def _members(
    listed: JsonItem, ensemble: _ModelSchema, depth: int, reading: _Reading
) -> list[Model]:
    empty = [i for i, x in enumerate(listed.of_type(list)) if i > 0 and type(x) is dict and not x]
    reading.allowance.spend(_NUMBERS_PER_TREE * len(empty), listed.place)
    items = listed.entries()
    for i in empty:
        items[i - 1].check_fields(_TREE_FIELDS)
        items[i].value = scalar_fields(items[i - 1].of_type(dict))
    schemas: list[_ModelSchema] = []
    for item in items:
        schemas.append(_member_schema(item, ensemble, schemas))
    tables = _packed_tables(items, schemas, reading.allowance)
    return [
        _tree(item, schema, tables[i]) if i in tables else _model(item, schema, depth, reading)
        for i, (item, schema) in enumerate(zip(items, schemas, strict=True))
    ]


def _packed_tables(
    members: list[JsonItem], schemas: list[_ModelSchema], allowance: Allowance
) -> dict[int, NodeTable]:
    """The nodes of each member that was packed, by its position.

    Packed nodes are those of their own tree, and of the trees after it that have none.
    """
    trees = [i for i, member in enumerate(members) if member.value.get("type") == "tree"]
    with_nodes = [n for n, i in enumerate(trees) if "nodes" in members[i].value]
    tables: dict[int, NodeTable] = {}
    for start, end in pairwise([*with_nodes, len(trees)]):
        nodes = members[trees[start]].field("nodes")
        features = schemas[trees[start]].features
        is_packed = "kept" in nodes.of_type(dict)
        if is_packed:
            run = [i for i in trees[start:end] if schemas[i].features is features]
            unpacked = read_packed(nodes, features, len(run), allowance)
            tables.update(zip(run, unpacked, strict=True))
    return tables


def _sum_fields(item: JsonItem) -> dict[str, Any]:
    first_round = item.optional("first_round", 0)
    return {
        "link": item.field("link").one_of(get_args(Link)),
        "baseline": item.field("baseline").numbers(),
        "loss": item.field("loss").of_type(str) if "loss" in item.value else None,
        "first_round": None if first_round.value is None else first_round.integer(0, 2**31 - 1),
    }


def _sampling(item: JsonItem) -> Sampling:
    item.check_fields(("data", "seeds", "samples"))
    return Sampling(
        data=item.field("data").of_type(str),
        seeds=item.field("seeds").integers(_MAX_UINT32).tolist(),
        samples=item.field("samples").list_of(str),
    )


def check_storable(model: Member) -> None:
    """Refuse a model that holds code, nests too deep, or could overflow as it predicts.

    It is asked before saving too, so that every file loads.
    """
    _output_bound(model, "model", depth=0)


def _output_bound(model: Member, place: str, depth: int) -> float:
    """A bound on the size of the numbers that the model predicts."""
    if isinstance(model, Tree):
        sizes = np.abs(model.table.value)
        return float(sizes.item(sizes.argmax()))  # on a small tree, far quicker than max
    if not isinstance(model, Ensemble):
        raise TypeError(
            f"{place} is a {type(model).__name__}, which is code, and a model file holds none. "
            "Save the puretree members on their own, or pickle the ensemble."
        )
    if depth >= MAX_NESTING or len(model.classes or ()) > MAX_CLASSES:
        raise fault(place, f"is past the limit of {MAX_NESTING} levels or {MAX_CLASSES} classes")

    bounds = [
        _output_bound(member, f"{place}.members[{i}]", depth + 1) for i, member in enumerate(model)
    ]
    if model.final is not None:
        return _output_bound(model.final, f"{place}.final", depth + 1)
    if model.how == "vote":
        bounds = [1.0] * len(model)
    total = sum(weight * bound for weight, bound in zip(model.weights, bounds, strict=True))
    total += max(map(abs, model.baseline), default=0)
    if not total < _LARGEST_SUM:
        raise fault(place, f"has weights and values that could add up past {_LARGEST_SUM}")
    if model.how in ("mean", "vote"):
        return max(bounds)
    if model.link == "log":  # the bound is loose, so it is capped near the largest target
        return math.exp(min(total, _LARGEST_LOG))
    return total if model.link == "identity" else 1.0
