"""From a model to plain data."""

from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any

from puretree.prediction.predict import as_model
from puretree.records.ensemble import Ensemble, Model, own_members
from puretree.records.features import narrowing
from puretree.records.schema import Feature
from puretree.records.table import NodeTable
from puretree.records.tree import Tree
from puretree.storage.formulas import write_formula
from puretree.storage.node_lists import write_columns, write_objects
from puretree.storage.packed import write_packed
from puretree.storage.plain import FORMAT, VERSION, scalar_fields, write_label
from puretree.storage.reading import check_storable

Record = dict[str, Any]

_FEW_NODES = 1000  # with no more nodes and levels in subsets, trees are written as readable lists
_BATCH = 2**14  # nodes that are packed together, few enough to stay in the cache


def to_data(model: Model) -> Record:
    """The model as dicts, lists, text and finite numbers, which any JSON library can write.

    >>> from puretree import grow, regression
    >>> to_data(grow(regression([[1], [3]], [10, 30])))["nodes"][1]
    {'type': 'leaf', 'value': [10.0], 'rows': 1, 'weight': 1.0}
    """
    return _listed(document(model, may_pack=False))


def document(model: Model, may_pack: bool) -> Record:
    """``to_data``, but with the long lists as iterators, so that a file is written as it goes."""
    check_storable(as_model(model))
    return {"format": FORMAT, "version": VERSION} | _model(model, may_pack, write_objects)


def _listed(record: Record) -> Record:
    return {key: list(x) if isinstance(x, Iterator) else x for key, x in record.items()}


def _model(model: Model, may_pack: bool, write_nodes: Callable[[Tree], object] | None) -> Record:
    record: Record = {
        "type": "tree" if isinstance(model, Tree) else "ensemble",
        "features": map(_feature, model.all_features),
        "classes": None if model.classes is None else list(map(write_label, model.classes)),
    }
    if model.target_names:
        record["target_names"] = list(model.target_names)
    if model.monotone:
        record["monotone"] = dict(model.monotone)
    if isinstance(model, Ensemble):
        return record | _ensemble(model, may_pack)
    record |= {"criterion": model.criterion, "custom_value": model.custom_value}
    if write_nodes is not None:  # otherwise they are packed with other trees' nodes
        record["nodes"] = write_nodes(model)
    return record


def _feature(feature: Feature) -> Record:
    record: Record = {"name": feature.name, "kind": feature.kind}
    if feature.kind == "category":
        record["levels"] = list(map(write_label, feature.levels))
    if feature.ordered:
        record["ordered"] = True
    if not feature.has_missing:
        record["has_missing"] = False
    if feature.formula is not None:
        record["formula"] = write_formula(feature.formula)
    return record


def _ensemble(model: Ensemble, may_pack: bool) -> Record:
    record: Record = {"how": model.how}
    if model.how == "sum":
        record |= {"link": model.link, "baseline": list(model.baseline)}
    if model.loss is not None:
        record["loss"] = model.loss
    if model.first_round != 0:
        record["first_round"] = model.first_round
    if model.follows:
        record["follows"] = model.follows
    record["weights"] = list(model.weights)
    if model.sampling is not None:
        record["sampling"] = {
            "data": model.sampling.data,
            "seeds": list(model.sampling.seeds),
            "samples": list(model.sampling.samples),
        }
    record["members"] = _members(model, may_pack)
    if isinstance(model.final, Tree | Ensemble):
        record["final"] = _listed(_model(model.final, may_pack, write_columns))
    return record


def _members(model: Ensemble, may_pack: bool) -> Iterator[Record]:
    """A member repeats nothing of its ensemble's schema, nor of an earlier member's features.

    A packed tree that has nothing to add to the one before it is left empty.
    """
    members = own_members(model.members)
    features = list(_features_of_members(model))
    runs = _runs(members, features) if may_pack else {}
    repeatable: Record = {}
    for i, member in enumerate(members):
        record = _model(member, may_pack, None if runs else write_columns)
        record["features"] = features[i]
        if features[i] is None:
            del record["features"]
        if repr(member.classes) == repr(model.classes):  # 1, 1.0 and True differ
            del record["classes"]
        if i in runs:
            columns = model.all_features if features[i] == "used" else member.all_features
            record["nodes"] = write_packed(runs[i], columns)
        if record == repeatable:
            yield {}
        else:
            record = _listed(record)
            repeatable = scalar_fields(record)
            yield record


def _features_of_members(model: Ensemble) -> Iterator[object]:
    """What each member's ``features`` is in a file, or ``None`` if it is left out."""
    of_ensemble = _exact_key(model.all_features)
    used_by = narrowing(model.all_features)
    first_with_features: dict[object, int] = {}
    first_with_column: dict[object, int] = {}
    for i, member in enumerate(own_members(model.members)):
        own = _exact_key(member.all_features)
        if own == of_ensemble:
            yield None
            continue
        if isinstance(member, Tree) and own == _exact_key(used_by(member.table)):
            yield "used"
            continue
        first = first_with_features.setdefault(own, i)
        if first != i:
            yield first
            continue

        # A column is written out, unless an earlier member has it in the same place.
        columns: list[object] = []
        for j, feature in enumerate(member.all_features):
            first = first_with_column.setdefault((j, feature, feature.has_missing), i)
            columns.append(_feature(feature) if first == i else first)
        yield columns


def _exact_key(features: tuple[Feature, ...]) -> tuple[object, ...]:
    """The features with their ``has_missing``, which their own equality ignores."""
    return features, tuple([feature.has_missing for feature in features])


def _runs(members: list[Model], features: list[object]) -> dict[int, list[NodeTable]]:
    """The trees to pack together, by the position of the first; none if their nodes are few."""
    tables = {i: member.table for i, member in enumerate(members) if isinstance(member, Tree)}
    nodes = sum(map(len, tables.values()))
    levels = sum(len(table.subsets) for table in tables.values())
    if nodes + levels <= _FEW_NODES:
        return {}
    together = max(1, _BATCH * len(tables) // nodes)

    def batch(i: int) -> object:
        """What the trees of a run share: the member that lists their columns, and their outputs."""
        listed_by: object = None  # the ensemble
        if isinstance(features[i], list):
            listed_by = i
        elif isinstance(features[i], int):
            listed_by = features[i]
        return listed_by, members[i].outputs, i // together

    runs = [list(run) for _, run in groupby(tables, batch)]
    return {run[0]: [tables[i] for i in run] for run in runs}
