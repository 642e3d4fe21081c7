"""Every model comes back equal, and a mutated file gives a sound model or a ``FormatError``."""

import base64
import contextlib
import datetime as dt
import gzip
import json
import math
from pathlib import Path
from unittest import mock

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

import puretree as pt
from puretree import strategies
from puretree.data.matrix import to_matrix
from puretree.records.edit import tabulate
from puretree.storage import packed_subsets, writing

ROOT = Path(__file__).parents[1]
TEXTS = [path.read_bytes() for path in sorted(ROOT.glob("tests/stored/*.json"))]
VALIDATOR = Draft202012Validator(json.loads((ROOT / "docs" / "model.schema.json").read_text()))
MANY = settings(max_examples=8 * settings().max_examples)
ODD = [None, True, -1, 0, 1, 2, 2**31, 10**400, 0.5, 1e308, -1e308, math.nan, math.inf, "", [], {}]
ODD += ["mean", "vote", "join", "sum", "log", "softmax", "number", "category", "l", "sll", "x9"]
ODD += [{"float": "-inf"}, {"date": "0001-01-01"}, {"datetime": "9999-12-31T23:59:59.999999"}]
ODD += [2.0, {"integer": "9007199254740993"}]
BYTES = b'0123456789-e",[]{}\0\xff'
CELLS = {
    "number": [-math.inf, 0, 3, math.inf],
    "datetime": [dt.datetime.min, dt.datetime.max],
    "instant": [dt.datetime(2024, 1, 1, 5, tzinfo=dt.UTC)],
    "duration": [dt.timedelta(0), dt.timedelta(1)],
    "time": [dt.time.min, dt.time.max],
}


@given(strategies.trees() | strategies.ensembles())
def test_the_round_trip_is_exact(model):
    data = json.loads(json.dumps(pt.to_data(model), allow_nan=False))
    assert (pt.from_data(data), hash(pt.from_data(data))) == (model, hash(model))
    VALIDATOR.validate(data)


def packed(model, bitmaps):
    """What a file would hold if the model were large, and perhaps its subsets long."""
    with (
        mock.patch.object(writing, "_FEW_NODES", 0),
        mock.patch.object(packed_subsets, "_MANY_LEVELS", 0 if bitmaps else 10**6),
    ):
        return json.loads(json.dumps(writing.document(model, may_pack=True), default=list))


@settings(max_examples=settings().max_examples // 3)
@given(strategies.ensembles(), st.booleans())
def test_so_is_that_of_packed_trees(model, bitmaps):
    loaded = pt.from_data(data := packed(model, bitmaps))
    assert (loaded, hash(loaded)) == (model, hash(model))
    assert pt.to_data(loaded) == pt.to_data(model)
    VALIDATOR.validate(data)


def slots(data):
    """Every ``(container, key)`` in some plain data."""
    for key in data if isinstance(data, dict) else range(len(data)):
        yield data, key
        if isinstance(data[key], dict | list):
            yield from slots(data[key])


def mutate(data, draw):
    """Delete, repeat or replace one thing, often by the same field of another place or file."""

    def choice(options):
        return options[draw(st.integers(0, len(options) - 1))]

    holder, key = choice(list(slots(data)))
    others = list(slots(json.loads(choice(TEXTS))))
    alike = [other[k] for other, k in others if k == key] or [None]
    match choice(["delete", "add", "odd", "alike", "alike", "alike"]):
        case "delete":
            del holder[key]
        case "add" if isinstance(holder, list):
            holder.insert(key, json.loads(json.dumps(holder[key])))
        case "add":
            other, k = choice(others)
            holder[str(k)] = other[k]
        case "odd":
            holder[key] = json.loads(json.dumps(choice(ODD)))
        case "alike":
            holder[key] = choice(alike)


def walk(node, row):
    """A tree's answer from its records alone."""
    while isinstance(node, pt.Branch):
        x = row[node.split.feature]
        match node.split:
            case pt.Threshold(_, threshold, missing_left):
                left = missing_left if x is None else x < threshold
            case pt.Subset(_, categories, missing_left):
                left = missing_left if x is None else x in categories
            case _:
                left = x is None
        node = node.left if left else node.right
    return node.value


def trees_in(model):
    if isinstance(model, pt.Tree):
        return [model]
    parts = [*model.members, *([] if model.final is None else [model.final])]
    return [tree for part in parts for tree in trees_in(part)]


def rows_for(model):
    choices = {f.name: [None, *CELLS.get(f.kind, f.levels)] for f in model.features} or {"x": [0]}
    return [
        {
            name: cells[(i + i // 3 * j) % len(cells)]
            for j, (name, cells) in enumerate(choices.items())
        }
        for i in range(9)
    ]


def with_derived_cells(tree, rows):
    for row, numbers in zip(rows, to_matrix(rows, tree.all_features).tolist(), strict=True):
        cells = zip(tree.all_features, numbers, strict=True)
        yield row | {f.name: None if np.isnan(x) else x for f, x in cells if f.formula}


def assert_sound(model):
    numbers = (pt.predict_proba if model.classes else pt.predict)(model, rows_for(model))
    assert np.isfinite(numbers).all()
    if model.classes:
        assert numbers.shape == (9, len(model.classes))
    again = pt.from_data(pt.to_data(model))
    assert (again, hash(again), repr(again)) == (model, hash(model), repr(model))
    for tree in trees_in(model):
        proportions = bool(tree.classes) and not tree.custom_value
        assert tabulate(tree.root, tree.all_features, tree.outputs, proportions) == tree.table
        assert pt.to_text(tree)
        rows = rows_for(tree)
        expected = np.ravel([walk(tree.root, row) for row in with_derived_cells(tree, rows)])
        assert (pt.decision_function(tree, rows).ravel() == expected).all()


@MANY
@given(st.sampled_from(TEXTS), st.integers(1, 2), st.data())
def test_mutated_data_is_a_sound_model_or_a_format_error(text, changes, choices):
    data = json.loads(text)
    for _ in range(changes):
        mutate(data, choices.draw)
    try:
        model = pt.from_data(data)
    except pt.FormatError as error:
        assert "model" in str(error).partition(". ")[0]  # the place
    else:
        VALIDATOR.validate(data)
        assert_sound(model)


@given(st.sampled_from(TEXTS), st.booleans(), st.sampled_from(BYTES), st.data())
def test_a_file_with_a_changed_byte_is_too(tmp_path_factory, text, packed, byte, choices):
    path = tmp_path_factory.getbasetemp() / ("changed.json.gz" if packed else "changed.json")
    damaged = bytearray(gzip.compress(text, mtime=0) if packed else text)
    damaged[choices.draw(st.integers(0, len(damaged) - 1))] = byte
    path.write_bytes(damaged)
    model = None
    with contextlib.suppress(pt.FormatError):
        model = pt.load(path)
    if model is not None:
        assert_sound(model)
        assert not packed or model == pt.from_data(json.loads(text))


MODELS = [pt.from_data(json.loads(text)) for text in TEXTS]
PACKED = [
    json.dumps(packed(pt.combine([m, m]), bitmaps))
    for m in MODELS
    if isinstance(m, pt.Tree)
    for bitmaps in (False, True)
]
PACKED += [(ROOT / "tests" / "stored" / "v3-packed.json").read_text("utf-8")]


@settings(max_examples=4 * settings().max_examples)
@given(st.sampled_from(PACKED), st.data())
def test_packed_trees_with_changed_bytes_are_too(text, choices):
    data = json.loads(text)
    column = choices.draw(st.sampled_from(list(data["members"][0]["nodes"].values())))
    damaged = bytearray(base64.b64decode(column[-1]))
    at = choices.draw(st.integers(0, len(damaged)))
    some = st.sampled_from([b"\0", b"\1", b"\2", b"\3", b"\7", b"\x80", b"\xff", b"\xf0\x7f"])
    new = choices.draw(some)
    damaged[at : at + len(new)] = new
    column[-1] = base64.b64encode(damaged).decode()
    try:
        model = pt.from_data(data)
    except pt.FormatError as error:
        assert str(error).startswith("model")
    else:
        assert_sound(model)
