"""From plain data, which is not trusted, to a model."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, get_args

import numpy as np

from puretree.records.ensemble import Ensemble, How, Link, Member, Model, Sampling
from puretree.records.features import narrowing
from puretree.records.schema import KINDS, MAX_CLASSES, Feature, Label
from puretree.records.table import NodeTable, not_proportions
from puretree.records.tree import Fingerprint, Tree
from puretree.storage.node_lists import read_columns, read_objects, read_table
from puretree.storage.packed import read_packed
from puretree.storage.plain import FORMAT, VERSION, FormatError, Part, fault, read_labels

MAX_NESTING = 50  # ensembles inside one another
_LARGEST_SUM = 1e300
_OF_MODEL = ("type", "features", "classes", "target_names", "monotone", "fingerprint")
_OF_TREE = (*_OF_MODEL, "criterion", "custom_value", "nodes")
_OF_ENSEMBLE = (*_OF_MODEL, "how", "weights", "members", "sampling", "follows")
_OF_SUM = (*_OF_ENSEMBLE, "link", "baseline", "loss", "first_round")
_OF_STACK = (*_OF_ENSEMBLE, "final")


class _Schema(NamedTuple):
    """A model's columns, each one's position by its name, and its classes."""

    features: tuple[Feature, ...]
    positions: Mapping[str, int]
    used_by: Callable[[NodeTable], tuple[Feature, ...]]
    classes: tuple[Label, ...] | None


def from_data(data: Any) -> Any:
    """The model that ``to_data`` described. All of it is checked, and nothing in it is run.

    >>> from_data({"format": "bush", "version": 2})  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    puretree.storage.plain.FormatError: model.format is 'bush', but must be one of 'puretree'...
    """
    top = Part(data, "model")
    top.field("format").one_of([FORMAT])
    if (version := top.field("version").integer(1, 2**31)) > VERSION:
        raise FormatError(
            f"model.version is {version}, a newer format than {VERSION}, which this puretree "
            "reads. Upgrade puretree."
        )
    body = Part({key: x for key, x in data.items() if key not in ("format", "version")}, "model")
    model = _model(body, _own_schema(body), depth=0, seen=set())
    check_storable(model)
    return model


def _model(part: Part, schema: _Schema, depth: int, seen: set[int]) -> Model:
    if part.field("type").one_of(("tree", "ensemble")) == "tree":
        return _tree(part, schema, _table(part, schema, lone=depth == 0))
    if depth >= MAX_NESTING:
        raise fault(part.place, f"is inside {MAX_NESTING} other ensembles, which is past the limit")
    # JSON can't hold one object twice, but Python can, and so describe a model of any size.
    if id(part.value) in seen:
        raise fault(part.place, "is the very object that stands elsewhere in the data, not a copy")
    seen.add(id(part.value))
    return _ensemble(part, schema, depth + 1, seen)


def _own_schema(part: Part) -> _Schema:
    return _schema(part.field("features"), (), _classes(part.field("classes")))


def _member_schema(part: Part, ensemble: _Schema, earlier: Sequence[_Schema]) -> _Schema:
    """What a member leaves out is its ensemble's. A number stands for that member's features."""
    own = part.of_type(dict)
    classes = _classes(part.field("classes")) if "classes" in own else ensemble.classes
    if "features" not in own or (own["features"], own.get("type")) == ("used", "tree"):
        return ensemble._replace(classes=classes) if "classes" in own else ensemble
    listed = part.field("features")
    if earlier and type(listed.value) in (int, float):
        return earlier[listed.integer(0, len(earlier) - 1)]._replace(classes=classes)
    return _schema(listed, earlier, classes)


def _schema(part: Part, earlier: Sequence[_Schema], classes: tuple[Label, ...] | None) -> _Schema:
    def read(j: int, entry: Part) -> Feature:
        if not earlier or type(entry.value) not in (int, float):
            return _feature(entry)
        theirs = earlier[entry.integer(0, len(earlier) - 1)].features
        if j >= len(theirs):
            raise entry.is_not("a member that has a column in this place")
        return theirs[j]

    features = tuple(read(j, entry) for j, entry in enumerate(part.entries()))
    positions: dict[str, int] = {}
    for j, feature in enumerate(features):
        if positions.setdefault(feature.name, j) != j:
            raise part.entry(j).field("name").is_not("used only once")
    return _Schema(features, positions, narrowing(features), classes)


def _feature(part: Part) -> Feature:
    name = part.field("name").of_type(str)
    kind = part.field("kind").one_of(KINDS)
    has_missing = part.optional("has_missing", True).of_type(bool)
    if kind != "category":
        part.check_fields(("name", "kind", "has_missing"))
        return Feature(name, kind, has_missing=has_missing)
    part.check_fields(("name", "kind", "levels", "ordered", "has_missing"))
    levels = read_labels(part.field("levels"))
    return Feature(name, kind, levels, part.optional("ordered", False).of_type(bool), has_missing)


def _classes(part: Part) -> tuple[Label, ...] | None:
    if part.value is None:
        return None
    if not 1 <= (size := len(part.of_type(list))) <= MAX_CLASSES:
        raise fault(part.place, f"has {size} entries, but the limits are 1 and {MAX_CLASSES}")
    return read_labels(part)


def _table(tree: Part, schema: _Schema, lone: bool) -> NodeTable:
    nodes = tree.field("nodes")
    lists = read_objects(nodes) if lone else read_columns(nodes)
    if not lists.outputs:
        raise fault(nodes.place, "has values of 0 numbers")
    if len(lists.kind) > 1 and not schema.features:
        raise fault(f"{tree.place}.features", "is empty")
    return read_table(lists, schema.features, schema.positions)


def _tree(part: Part, schema: _Schema, table: NodeTable) -> Tree:
    part.check_fields(_OF_TREE)
    criterion = part.field("criterion").of_type(str)
    custom_value = part.field("custom_value").of_type(bool)
    width = table.value.shape[1]
    classes = len(schema.classes or ())
    place = f"{part.place}.nodes"
    if classes not in (0, width):
        raise fault(place, f"has values of {width} numbers for {classes} classes")
    if classes and not custom_value and (bad := not_proportions(table.value)).any():
        node = int(bad.argmax())
        lone = type(part.value.get("nodes")) is list
        place = f"{place}[{node}].value" if lone else f"{place}.value[:][{node}]"
        raise Part(table.value[node].tolist(), place).is_not("proportions that add up to 1")
    features = schema.used_by(table) if part.value.get("features") == "used" else schema.features
    fields = _of_model(part)
    try:
        return Tree(features, schema.classes, criterion, table, custom_value, **fields)
    except ValueError as error:  # which starts with the field at fault
        raise FormatError(f"{part.place}.{error}") from None


def _of_model(part: Part) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    if "target_names" in part.value:
        fields["target_names"] = part.field("target_names").list_of(str)
    if "monotone" in part.value:
        monotone = part.field("monotone")
        names = Part(list(monotone.of_type(dict)), monotone.place).list_of(str)
        fields["monotone"] = {name: monotone.field(name).integer(-1, 1) for name in names}
    if "fingerprint" in part.value:
        fields["fingerprint"] = Fingerprint(part.field("fingerprint").integers(2**32 - 1).tolist())
    return fields


def _ensemble(part: Part, schema: _Schema, depth: int, seen: set[int]) -> Ensemble:
    how = part.field("how").one_of(get_args(How))
    part.check_fields({"sum": _OF_SUM, "stack": _OF_STACK}.get(how, _OF_ENSEMBLE))
    fields = _of_sum(part) if how == "sum" else {}
    fields["weights"] = part.field("weights").numbers(least=0)
    fields["follows"] = part.optional("follows", 0).integer(0, 2**32 - 1)
    fields |= _of_model(part)
    if "sampling" in part.value:
        fields["sampling"] = _sampling(part.field("sampling"))
    if how == "stack":
        final = part.field("final")
        fields["final"] = _model(final, _own_schema(final), depth, seen)
    members = _members(part.field("members").entries(), schema, depth, seen)
    try:
        return Ensemble(schema.features, schema.classes, members, how=how, **fields)
    except ValueError as error:  # which starts with the field at fault
        raise FormatError(f"{part.place}.{error}") from None


def _members(parts: list[Part], ensemble: _Schema, depth: int, seen: set[int]) -> list[Model]:
    """Packed nodes are those of their own tree, and of the trees after it that have none."""
    schemas: list[_Schema] = []
    for part in parts:
        schemas.append(_member_schema(part, ensemble, schemas))
    trees = [i for i, part in enumerate(parts) if part.value.get("type") == "tree"]
    with_nodes = [n for n, i in enumerate(trees) if "nodes" in parts[i].value]
    tables: dict[int, NodeTable] = {}
    for start, end in pairwise([*with_nodes, len(trees)]):
        nodes = parts[trees[start]].field("nodes")
        features = schemas[trees[start]].features
        if "kept" in nodes.of_type(dict):
            run = [i for i in trees[start:end] if schemas[i].features is features]
            tables |= zip(run, read_packed(nodes, features, len(run)), strict=True)
    return [
        _tree(part, schema, tables[i]) if i in tables else _model(part, schema, depth, seen)
        for i, (part, schema) in enumerate(zip(parts, schemas, strict=True))
    ]


def _of_sum(part: Part) -> dict[str, Any]:
    first_round = part.optional("first_round", 0)
    return {
        "link": part.field("link").one_of(get_args(Link)),
        "baseline": part.field("baseline").numbers(),
        "loss": part.field("loss").of_type(str) if "loss" in part.value else None,
        "first_round": None if first_round.value is None else first_round.integer(0, 2**31 - 1),
    }


def _sampling(part: Part) -> Sampling:
    part.check_fields(("data", "seeds", "samples"))
    return Sampling(
        data=part.field("data").of_type(str),
        seeds=part.field("seeds").integers(2**32 - 1).tolist(),
        samples=part.field("samples").list_of(str),
    )


def check_storable(model: Member) -> None:
    """Refuse a model that holds code, nests too deep, or could overflow as it predicts.

    It is asked before saving too, so that every file loads.
    """
    _reach(model, "model", depth=0)


def _reach(model: Member, place: str, depth: int) -> float:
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
    reaches = [_reach(each, f"{place}.members[{i}]", depth + 1) for i, each in enumerate(model)]
    if model.final is not None:
        return _reach(model.final, f"{place}.final", depth + 1)
    if model.how == "vote":
        reaches = [1.0] * len(model)
    total = sum(weight * reach for weight, reach in zip(model.weights, reaches, strict=True))
    total += max(map(abs, model.baseline), default=0)
    if not total < _LARGEST_SUM:
        raise fault(place, f"has weights and values that could add up past {_LARGEST_SUM}")
    if model.how in ("mean", "vote"):
        return max(reaches)
    if model.link == "log":  # the bound is loose, so it is capped near the largest target
        return math.exp(min(total, 350))
    return total if model.link == "identity" else 1.0
