"""From plain data, which is not trusted, to a model."""

from collections.abc import Mapping
from typing import Any, NamedTuple, get_args

from puretree.records.ensemble import MAX_NESTING, Ensemble, How, Link, Model, Sampling
from puretree.records.schema import KINDS, MAX_CLASSES, Feature, Label
from puretree.records.table import not_proportions
from puretree.records.tree import Tree
from puretree.storage import node_lists, plain
from puretree.storage.agreement import check_ensemble
from puretree.storage.plain import FORMAT, VERSION, FormatError, entries, fault, typed, unexpected

_SHARED = ("features", "classes")


class _Scope(NamedTuple):
    """What a member takes from its ensemble, unless it has its own."""

    features: tuple[Feature, ...]
    positions: Mapping[str, int]
    classes: tuple[Label, ...] | None


def from_data(data: Any) -> Model:
    """The model that ``to_data`` described. All of it is checked, and nothing in it is run.

    >>> from_data({"format": "puretree", "version": 1, "type": "bush"})  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    puretree.storage.plain.FormatError: model.type is 'bush', but must be one of 'tree', ...
    """
    plain.choice(typed(data, dict, "model").get("format"), [FORMAT], "model.format")
    version = data.get("version")
    if type(version) is int and VERSION < version < 2**31:
        raise FormatError(
            f"model.version is {version}, a newer format than {VERSION}, which this puretree "
            "reads. Upgrade puretree."
        )
    if typed(version, int, "model.version") != VERSION:
        raise unexpected("model.version", version, str(VERSION))
    body = {key: x for key, x in data.items() if key not in ("format", "version")}
    model = _model(body, "model", None, 0, set())
    if isinstance(model, Ensemble):
        check_ensemble(model)
    return model


def _model(found: Any, place: str, parent: _Scope | None, depth: int, seen: set[int]) -> Model:
    kind = typed(found, dict, place).get("type")
    required = ("type",) if parent else ("type", *_SHARED)
    if plain.choice(kind, ("tree", "ensemble"), f"{place}.type") == "tree":
        plain.fields(found, place, (*required, "criterion", "custom_value", "nodes"), _SHARED)
        return _tree(found, place, _scope(found, place, parent), lone=depth == 0)
    how = plain.choice(found.get("how"), get_args(How), f"{place}.how")
    own = {"sum": ("link", "baseline"), "stack": ("final",)}.get(how, ())
    plain.fields(
        found, place, (*required, "how", "weights", "members", *own), (*_SHARED, "sampling")
    )
    if depth >= MAX_NESTING:
        raise fault(place, f"is an ensemble inside {MAX_NESTING} others, which is past the limit")
    # JSON can't hold one object twice, but Python can, and so describe a model of any size.
    if id(found) in seen:
        raise fault(place, "is the very object that stands elsewhere in the data, not a copy")
    seen.add(id(found))
    return _ensemble(found, place, _scope(found, place, parent), depth + 1, seen)


def _scope(found: dict[str, Any], place: str, parent: _Scope | None) -> _Scope:
    scope = parent or _Scope((), {}, None)
    if "features" in found:
        listed = typed(found["features"], list, f"{place}.features")
        features = tuple(_feature(x, f"{place}.features[{j}]") for j, x in enumerate(listed))
        if not features:
            raise fault(f"{place}.features", "is empty")
        positions: dict[str, int] = {}
        for j, feature in enumerate(features):
            if positions.setdefault(feature.name, j) != j:
                raise unexpected(f"{place}.features[{j}].name", feature.name, "used only once")
        scope = scope._replace(features=features, positions=positions)
    if "classes" in found:
        scope = scope._replace(classes=_classes(found["classes"], f"{place}.classes"))
    return scope


def _feature(found: Any, place: str) -> Feature:
    kind = plain.choice(typed(found, dict, place).get("kind"), KINDS, f"{place}.kind")
    plain.fields(found, place, ("name", "kind", "levels")[: 3 if kind == "category" else 2])
    levels = plain.read_labels(found.get("levels", []), f"{place}.levels")
    return Feature(typed(found["name"], str, f"{place}.name"), kind, levels)


def _classes(found: Any, place: str) -> tuple[Label, ...] | None:
    if found is None:
        return None
    if not 1 <= len(typed(found, list, place)) <= MAX_CLASSES:
        raise fault(place, f"has {len(found)} entries, but the limits are 1 and {MAX_CLASSES}")
    return plain.read_labels(found, place)


def _tree(found: dict[str, Any], place: str, scope: _Scope, lone: bool) -> Tree:
    criterion = typed(found["criterion"], str, f"{place}.criterion")
    custom_value = typed(found["custom_value"], bool, f"{place}.custom_value")
    layout = node_lists.from_objects if lone else node_lists.from_columns
    kind, columns, where = layout(found["nodes"], f"{place}.nodes")
    table = node_lists.read_table(kind, columns, where, scope.features, scope.positions)
    if scope.classes is not None:
        width, classes = table.value.shape[1], len(scope.classes)
        if width != classes:
            raise fault(f"{place}.nodes", f"has values of {width} numbers for {classes} classes")
        if not custom_value and (bad := not_proportions(table.value)).any():
            node = int(bad.argmax())
            at = where("value" if lone else "value[:]", node)
            raise unexpected(at, table.value[node].tolist(), "proportions that add up to 1")
    return Tree(scope.features, scope.classes, criterion, table, custom_value)


def _ensemble(
    found: dict[str, Any], place: str, scope: _Scope, depth: int, seen: set[int]
) -> Ensemble:
    listed, at = typed(found["members"], list, f"{place}.members"), f"{place}.weights"
    weights = plain.sized(found["weights"], len(listed), at, "member")
    weights = plain.numbers(weights, entries(at), 0).tolist()
    if found["how"] != "sum" and not 0 < sum(weights) < float("inf"):
        raise unexpected(at, weights, "numbers with a positive, finite sum")
    own: dict[str, Any] = {}
    if found["how"] == "sum":
        at = f"{place}.baseline"
        own["baseline"] = plain.numbers(typed(found["baseline"], list, at), entries(at))
        own["link"] = plain.choice(found["link"], get_args(Link), f"{place}.link")
    if "sampling" in found:
        own["sampling"] = _sampling(found["sampling"], f"{place}.sampling", len(listed))
    members = [_model(x, f"{place}.members[{i}]", scope, depth, seen) for i, x in enumerate(listed)]
    if "final" in found:
        own["final"] = _model(found["final"], f"{place}.final", None, depth, seen)
    return Ensemble(scope.features, scope.classes, members, weights, found["how"], **own)


def _sampling(found: Any, place: str, members: int) -> Sampling:
    plain.fields(found, place, ("data", "seeds", "samples"))
    for field, kind in (("seeds", int), ("samples", str)):
        listed = plain.sized(found[field], members, f"{place}.{field}", "member")
        plain.all_typed(listed, kind, entries(f"{place}.{field}"))
    plain.numbers(found["seeds"], entries(f"{place}.seeds"), 0, 2**32 - 1)
    return Sampling(typed(found["data"], str, f"{place}.data"), found["seeds"], found["samples"])
