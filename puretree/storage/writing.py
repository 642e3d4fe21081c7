"""From a model to plain data."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from puretree.prediction.predict import as_model
from puretree.records.ensemble import Ensemble, Model, own_members
from puretree.records.features import narrowing
from puretree.records.schema import Feature
from puretree.records.tree import Tree
from puretree.storage.node_lists import write_columns, write_objects
from puretree.storage.packed import write_packed
from puretree.storage.plain import FORMAT, VERSION, write_label
from puretree.storage.reading import check_storable

Record = dict[str, Any]

_FEW_NODES = 1000  # in an ensemble's trees, which a file then has as readable lists
_BATCH = 2**16  # nodes that are packed together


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
    nodes = write_objects(model) if isinstance(model, Tree) else None
    return {"format": FORMAT, "version": VERSION} | _model(model, nodes, may_pack)


def _listed(record: Record) -> Record:
    return {key: list(x) if isinstance(x, Iterator) else x for key, x in record.items()}


def _model(model: Model, nodes: object, may_pack: bool) -> Record:
    record: Record = {
        "type": "tree" if isinstance(model, Tree) else "ensemble",
        "features": map(_feature, model.features),
        "classes": None if model.classes is None else list(map(write_label, model.classes)),
    }
    if model.target_names:
        record["target_names"] = list(model.target_names)
    if model.monotone:
        record["monotone"] = dict(model.monotone)
    if model.fingerprint.hashes:
        record["fingerprint"] = list(model.fingerprint.hashes)
    if isinstance(model, Ensemble):
        return record | _ensemble(model, may_pack)
    return record | {
        "criterion": model.criterion,
        "custom_value": model.custom_value,
        "nodes": nodes or write_columns(model),
    }


def _feature(feature: Feature) -> Record:
    record: Record = {"name": feature.name, "kind": feature.kind}
    if feature.kind == "category":
        record["levels"] = list(map(write_label, feature.levels))
    if feature.ordered:
        record["ordered"] = True
    if not feature.has_missing:
        record["has_missing"] = False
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
    if drawn := model.sampling:
        seeds, samples = list(drawn.seeds), list(drawn.samples)
        record["sampling"] = {"data": drawn.data, "seeds": seeds, "samples": samples}
    record["members"] = _members(model, may_pack)
    if isinstance(model.final, Tree | Ensemble):
        record["final"] = _listed(_model(model.final, None, may_pack))
    return record


def _members(model: Ensemble, may_pack: bool) -> Iterator[Record]:
    """A member repeats nothing of its ensemble's schema, nor of an earlier member's features."""
    packed = _packed([member for member in model.members if may_pack and isinstance(member, Tree)])
    whole, used_by = _exactly(model.features), narrowing(model.features)
    first_with: dict[object, int] = {}
    for i, member in enumerate(own_members(model.members)):
        nodes = next(packed, None) if isinstance(member, Tree) else None
        record, own = _model(member, nodes, may_pack), _exactly(member.features)
        if own == whole:
            del record["features"]
        elif isinstance(member, Tree) and own == _exactly(used_by(member.table)):
            record["features"] = "used"
        elif (first := first_with.setdefault(own, i)) != i:
            record["features"] = first
        else:
            record["features"] = list(_new_features(member.features, i, first_with))
        if repr(member.classes) == repr(model.classes):  # 1, 1.0 and True differ
            del record["classes"]
        yield _listed(record)


def _new_features(
    features: tuple[Feature, ...], member: int, first_with: dict[object, int]
) -> Iterator[Record | int]:
    """Each column, or the first member that has it in the same place."""
    for j, feature in enumerate(features):
        first = first_with.setdefault((j, feature, feature.has_missing), member)
        yield _feature(feature) if first == member else first


def _exactly(features: tuple[Feature, ...]) -> tuple[object, ...]:
    return features, tuple([feature.has_missing for feature in features])


def _packed(trees: list[Tree]) -> Iterator[Record]:
    """The nodes of each tree, or of none if they are few."""
    nodes = sum(tree.n_nodes for tree in trees)
    if nodes > _FEW_NODES:
        together = max(1, _BATCH * len(trees) // nodes)
        for start in range(0, len(trees), together):
            for _, alike in groupby(trees[start : start + together], lambda tree: tree.outputs):
                yield from write_packed([tree.table for tree in alike])
