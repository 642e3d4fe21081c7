"""Packed trees: what their bytes mean, how small they are, and how far they may expand."""

import base64
import json
import struct

import numpy as np
import pytest

import puretree as pt
from tests.stored.models import version_4


def saved(model, folder):
    pt.save(model, folder / "m.json")
    return json.loads((folder / "m.json").read_bytes())


def numbers(column):
    """A field's unsigned integers, read bit by bit as the manual describes."""
    count, mask, text = column
    stored = iter(base64.b64decode(text))
    found = [0] * count
    for shift in range(0, 64, 8):
        used = int(mask, 16) >> shift & 255
        if used == 255:
            found = [x | next(stored) << shift for x in found]
            continue
        for bit in (bit for bit in range(8) if used >> bit & 1):
            plane = "".join(f"{next(stored):08b}" for _ in range(0, count, 8))
            found = [x | int(plane[i]) << shift + bit for i, x in enumerate(found)]
    assert next(stored, None) is None
    return found


def test_packed_fields_mean_what_the_manual_says(tmp_path):
    assert numbers([3, "1", "gA=="]) == [1, 0, 0]
    model = version_4()["bitmaps"]
    members = saved(model, tmp_path)["members"]
    fields = {name: numbers(column) for name, column in members[0]["nodes"].items()}
    nodes = [node for tree in model for _, node in pt.nodes(tree)]
    assert fields["rows"] == [node.rows for node in nodes]
    values = [struct.unpack("<d", x.to_bytes(8, "little"))[0] for x in fields["values"]]
    assert values == [node.value for node in nodes if node.value]
    assert {} in members

    levels = model.features[0].levels
    splits = [getattr(node, "split", None) for _, node in pt.nodes(model[0])]
    subsets = [split.categories for split in splits if isinstance(split, pt.Subset)]
    bitmaps = [fields["bitmaps"][code] for code in fields["bitmap_codes"][: len(levels)]]
    assert subsets
    for k, subset in enumerate(subsets):
        assert subset == {x for x, bitmap in zip(levels, bitmaps, strict=True) if bitmap >> k & 1}


def test_a_boosted_tree_takes_little_more_than_its_values_and_gains(tmp_path):
    X = np.random.default_rng(0).normal(size=(1000, 4))
    model = pt.gradient_boost(pt.regression(X[:, 1:], X.sum(axis=1)), rounds=30, max_leaf_nodes=32)
    saved(model, tmp_path)
    assert (tmp_path / "m.json").stat().st_size < 22 * sum(tree.n_nodes for tree in model)


def test_trees_with_more_subsets_than_a_bitmap_has_bits_come_back_from_a_small_file(tmp_path):
    i = np.arange(3000)
    X = {"user": [f"u{k}" for k in i % 1000], "item": [f"i{k}" for k in i % 701]}
    data = pt.regression(X, (i % 1000) ** 2 % 97 + i % 701 % 13)
    model = pt.gradient_boost(data, rounds=5, max_leaf_nodes=128, max_depth=20, min_samples_leaf=2)
    plain = saved(model, tmp_path)
    assert plain["members"][0]["nodes"]["bitmap_counts"][0] > 2 * len(model)
    assert pt.load(tmp_path / "m.json") == pt.from_data(plain) == model
    assert len(json.dumps(plain["members"])) < sum(len(tree.table.subsets) for tree in model) / 2


def test_max_bytes_counts_the_numbers_that_are_unpacked(tmp_path):
    model = version_4()["bitmaps"]
    saved(model, tmp_path)
    levels = sum(len(tree.table.subsets) for tree in model)
    assert (tmp_path / "m.json").stat().st_size < levels
    with pytest.raises(pt.FormatError, match=r"nodes unpacks to more than .* max_bytes"):
        pt.load(tmp_path / "m.json", max_bytes=levels)
    assert pt.load(tmp_path / "m.json", max_bytes=2 * levels) == model


@pytest.mark.parametrize(
    ("field", "column", "message"),
    [
        ("kind", [2**39, "0", ""], "kind unpacks to more than"),
        ("kind", [8, "100", "AA=="], r"kind\[1\] is '100'"),
        ("kind", [8, "1", "A"], "must be base64"),
        ("kind", [9, "1", "AA=="], "has 1 bytes, but needs 2"),
        ("rows", [1, "0", ""], r"rows\[0\] is 1"),
        ("thresholds", [0, "0", ""], "past the end of thresholds"),
        ("subset_sizes", [0, "0", ""], "A field of .* is 'subset_sizes'"),
    ],
)
def test_a_faulty_column_is_refused(field, column, message, tmp_path):
    data = saved(version_4()["bitmaps"], tmp_path)
    data["members"][0]["nodes"][field] = column
    with pytest.raises(pt.FormatError, match=message):
        pt.from_data(data)


def test_empty_members_count_towards_the_limit(tmp_path):
    data = saved(version_4()["packed"], tmp_path)
    data["members"] += [{}] * 300_000
    with pytest.raises(pt.FormatError, match="members unpacks to more than"):
        pt.from_data(data)
