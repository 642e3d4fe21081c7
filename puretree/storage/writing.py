"""From a model to plain data."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from puretree.prediction.predict import as_model
from puretree.records.ensemble import Ensemble, Model
from puretree.records.schema import Feature, from_number, is_timed
from puretree.records.table import LEAF, SUBSET, THRESHOLD
from puretree.records.tree import Tree
from puretree.storage.agreement import check_ensemble
from puretree.storage.node_lists import FIELDS, LETTERS
from puretree.storage.plain import FORMAT, VERSION, write_label


def to_data(model: Model) -> dict[str, Any]:
    """The model as dicts, lists, text and finite numbers, which any JSON library can write.

    >>> from puretree import grow, regression
    >>> to_data(grow(regression([[1], [3]], [10, 30])))["nodes"][1]
    {'type': 'leaf', 'value': [10.0], 'rows': 1, 'weight': 1.0}
    """
    return _listed(document(model))


def document(model: Model) -> dict[str, Any]:
    """``to_data``, but with the long lists as iterators, so that a file is written as it goes."""
    model = as_model(model)
    if isinstance(model, Ensemble):
        check_ensemble(model)
    return {"format": FORMAT, "version": VERSION, **_model(model, None, lone=True)}


def _listed(record: dict[str, Any]) -> dict[str, Any]:
    return {key: list(x) if isinstance(x, Iterator) else x for key, x in record.items()}


def _model(model: Any, parent: Ensemble | None, lone: bool = False) -> dict[str, Any]:
    record: dict[str, Any] = {"type": "tree" if isinstance(model, Tree) else "ensemble"}
    if parent is None or model.features != parent.features:
        record["features"] = map(_feature, model.features)
    classes = model.classes and list(map(write_label, model.classes))
    if parent is None or repr(model.classes) != repr(parent.classes):  # 1, 1.0 and True differ
        record["classes"] = classes
    if isinstance(model, Ensemble):
        return record | _ensemble(model)
    nodes = _one_by_one(_columns(model)) if lone else _columns(model)
    return record | {
        "criterion": model.criterion,
        "custom_value": model.custom_value,
        "nodes": nodes,
    }


def _feature(feature: Feature) -> dict[str, Any]:
    record: dict[str, Any] = {"name": feature.name, "kind": feature.kind}
    if feature.kind == "category":
        record["levels"] = list(map(write_label, feature.levels))
    return record


def _ensemble(model: Ensemble) -> dict[str, Any]:
    record: dict[str, Any] = {"how": model.how}
    if model.how == "sum":
        record |= {"link": model.link, "baseline": list(model.baseline)}
    record["weights"] = list(model.weights)
    if drawn := model.sampling:
        seeds, samples = list(drawn.seeds), list(drawn.samples)
        record["sampling"] = {"data": drawn.data, "seeds": seeds, "samples": samples}
    record["members"] = (_listed(_model(member, model)) for member in model.members)
    if model.final is not None:
        record["final"] = _listed(_model(model.final, None))
    return record


def _columns(tree: Tree) -> dict[str, Any]:
    """Each field as a list, with an entry for each node that has that field."""
    table, features = tree.table, tree.features
    branch = table.kind != LEAF
    return {
        "type": np.frombuffer(LETTERS.encode(), np.uint8)[table.kind].tobytes().decode(),
        "feature": [features[j].name for j in table.feature[branch].tolist()],
        "threshold": _thresholds(tree),
        "categories": _categories(tree),
        "missing_left": table.missing_left[np.isin(table.kind, (THRESHOLD, SUBSET))].tolist(),
        "gain": table.gain[branch].tolist(),
        "value": table.value.T.tolist(),
        "rows": table.rows.tolist(),
        "weight": table.weight.tolist(),
    }


def _thresholds(tree: Tree) -> list[Any]:
    table, at = tree.table, tree.table.kind == THRESHOLD
    kinds = [tree.features[j].kind for j in table.feature[at].tolist()]
    return [
        write_label(from_number(x, kind)) if is_timed(kind) or math.isinf(x) else x
        for x, kind in zip(table.threshold[at].tolist(), kinds, strict=True)
    ]


def _categories(tree: Tree) -> list[list[Any]]:
    table, nodes = tree.table, np.flatnonzero(tree.table.kind == SUBSET)
    ends = table.subsets.searchsorted(nodes + 1 << 32).tolist()
    chosen = (table.subsets & 0xFFFFFFFF).tolist()
    levels = [tree.features[j].levels for j in table.feature[nodes].tolist()]
    return [
        [x if type(x) is str else write_label(x) for x in map(own.__getitem__, chosen[a:b])]
        for own, a, b in zip(levels, [0, *ends], ends, strict=False)
    ]


def _one_by_one(columns: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The same fields as one object a node."""
    unread = {field: iter(column) for field, column in columns.items()}
    unread["value"] = map(list, zip(*columns["value"], strict=True))
    names = dict(zip(LETTERS, FIELDS, strict=True))
    for name in map(names.__getitem__, columns["type"]):
        yield {"type": name} | {field: next(unread[field]) for field in FIELDS[name]}
