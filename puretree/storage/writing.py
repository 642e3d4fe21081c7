"""From a model to plain data."""

from collections.abc import Iterator
from typing import Any

from puretree.prediction.predict import as_model
from puretree.records.ensemble import Ensemble, Member, Model
from puretree.records.features import only_used
from puretree.records.schema import Feature
from puretree.records.tree import Tree
from puretree.storage.bounds import check_storable
from puretree.storage.node_lists import write_columns, write_objects
from puretree.storage.plain import FORMAT, VERSION
from puretree.storage.tags import write_label

Record = dict[str, Any]


def to_data(model: Model) -> Record:
    """The model as dicts, lists, text and finite numbers, which any JSON library can write.

    >>> from puretree import grow, regression
    >>> to_data(grow(regression([[1], [3]], [10, 30])))["nodes"][1]
    {'type': 'leaf', 'value': [10.0], 'rows': 1, 'weight': 1.0}
    """
    return _listed(document(model))


def document(model: Model) -> Record:
    """``to_data``, but with the long lists as iterators, so that a file is written as it goes."""
    check_storable(as_model(model))
    return {"format": FORMAT, "version": VERSION} | _model(model, lone=True)


def _listed(record: Record) -> Record:
    return {key: list(x) if isinstance(x, Iterator) else x for key, x in record.items()}


def _model(model: Member, lone: bool = False) -> Record:
    assert isinstance(model, Tree | Ensemble)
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
        return record | _ensemble(model)
    return record | {
        "criterion": model.criterion,
        "custom_value": model.custom_value,
        "nodes": write_objects(model) if lone else write_columns(model),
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


def _ensemble(model: Ensemble) -> Record:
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
    record["members"] = _members(model)
    if model.final is not None:
        record["final"] = _listed(_model(model.final))
    return record


def _members(model: Ensemble) -> Iterator[Record]:
    """A member repeats nothing of its ensemble's schema, nor an earlier member's features."""
    first_with: dict[tuple[object, ...], int] = {}
    whole = _exactly(model.features)
    for i, member in enumerate(model.members):
        assert isinstance(member, Tree | Ensemble)
        record, own = _model(member), _exactly(member.features)
        if own == whole:
            del record["features"]
        elif isinstance(member, Tree) and own == _exactly(only_used(model.features, member.columns_used)):
            record["features"] = "used"
        elif (first := first_with.setdefault(own, i)) != i:
            record["features"] = first
        if repr(member.classes) == repr(model.classes):  # 1, 1.0 and True differ
            del record["classes"]
        yield _listed(record)


def _exactly(features: tuple[Feature, ...]) -> tuple[object, ...]:
    return features, tuple([feature.has_missing for feature in features])
