"""Models as plain data: what is written, and what is refused on the way back."""

import copy
import datetime as dt
import json
import re
import sys
from functools import partial
from pathlib import Path

import attrs
import jsonschema
import numpy as np
import pytest

import puretree as pt
from tests.stored.models import HERE, answers, models, table, version_2, version_3, version_4

SCHEMA = json.loads((Path(__file__).parents[1] / "docs" / "model.schema.json").read_text())
VALIDATOR = jsonschema.Draft202012Validator(SCHEMA)
FILES = sorted(HERE.glob("v*.json"))
VERSIONS = {"v1": models, "v2": version_2, "v3": version_3, "v4": version_4}
NAMES = [path.stem for path in FILES]


def fresh(name):
    """Today's model of the kind that a stored file holds."""
    version, _, kind = name.partition("-")
    return VERSIONS[version]()[kind]


def plain(name):
    return json.loads((HERE / f"v1-{name}.json").read_bytes())


def test_every_kind_of_model_has_a_stored_file():
    assert set(NAMES) == {f"{v}-{name}" for v, kinds in VERSIONS.items() for name in kinds()}


@pytest.mark.parametrize("path", FILES, ids=NAMES)
def test_stored_files_still_predict_and_are_written_the_same(path, tmp_path):
    model, expected = pt.load(path), json.loads(path.with_suffix(".predictions").read_text())
    np.testing.assert_allclose(answers(model), expected, rtol=1e-12)
    pt.save(model, tmp_path / "again.json")
    assert pt.load(tmp_path / "again.json") == model
    text = re.sub('"version": .,', '"version": 4,', path.read_text("utf-8"))
    text = re.sub(r'"fingerprint": ?\[.*?\],(\n )?', "", text)
    is_packed_anew = path.stem == "v3-packed"
    assert ((tmp_path / "again.json").read_text("utf-8") == text) != is_packed_anew


@pytest.mark.parametrize("suffix", [".json", ".json.gz"])
@pytest.mark.parametrize("name", NAMES)
def test_a_model_comes_back_equal(name, suffix, tmp_path):
    model, path = fresh(name), tmp_path / f"model{suffix}"
    pt.save(model, path)
    loaded = pt.load(path)
    assert (loaded, hash(loaded), answers(loaded)) == (model, hash(model), answers(model))


@pytest.mark.parametrize("name", NAMES)
def test_a_saved_file_is_the_plain_data_and_meets_the_schema(name, tmp_path):
    pt.save(fresh(name), tmp_path / "model.json")
    data = json.loads((tmp_path / "model.json").read_bytes(), parse_constant=pytest.fail)
    assert (data == pt.to_data(fresh(name))) == (not name.endswith(("packed", "bitmaps")))
    VALIDATOR.validate(data)


def test_members_with_older_levels_list_them_once_whichever_columns_they_use():
    i = np.arange(90)
    X = {"shop": [f"shop {k}" for k in i % 9], "a": list("pq") * 45, "b": list("rrsst") * 18}
    y = i % 9 * 0.3 + i % 2 + i % 5 // 2
    forest = partial(pt.random_forest, size=12, max_depth=2, max_features=1)
    newer = pt.regression(X | {"shop": ["new", *X["shop"][1:]]}, y)
    model = forest(pt.regression(X, y)) + forest(newer)
    assert len({tree.features for tree in model[:12] if "shop" in tree.columns_used}) > 1
    data = pt.to_data(model)
    features = [data["features"], *(member.get("features") for member in data["members"])]
    assert json.dumps(features).count('"shop 8"') == 2
    assert pt.from_data(data) == model


def test_the_schema_is_strict():
    VALIDATOR.check_schema(SCHEMA)
    assert not VALIDATOR.is_valid(changed("tree", "nodes.1.rows", -1))
    assert not VALIDATOR.is_valid(changed("forest", "members.0.nodes.extra", []))
    assert not VALIDATOR.is_valid(changed("sum", "link", ...))


def test_a_file_written_by_hand_means_what_it_says():
    numbers = {"rows": 0, "weight": 0}
    split = {"type": "threshold", "feature": "age", "threshold": 30, "missing_left": True}
    tree = pt.from_data(
        {
            "format": "puretree",
            "version": 1,
            "type": "tree",
            "classes": None,
            "features": [{"name": "age", "kind": "number"}],
            "criterion": "mine",
            "custom_value": False,
            "nodes": [
                {**split, "gain": 0, "value": [0], **numbers},
                {"type": "leaf", "value": [1], **numbers},
                {"type": "leaf", "value": [2], **numbers},
            ],
        }
    )
    assert pt.predict(tree, {"age": [29, 30, None]}).tolist() == [1, 2, 1]


@pytest.mark.parametrize(
    "labels",
    [
        [False, True],
        [0, 2**70],
        [0.0, 1.0],
        ["1", "\ud800 \u2028"],
        [1, "a"],
        [dt.date(1, 1, 1), dt.datetime.max],
        [dt.time(1, 2, 3, 4), dt.timedelta(-1, 0, 1)],
        [dt.datetime(2020, 1, i, tzinfo=dt.UTC) for i in (1, 2)],
    ],
    ids=ascii,
)
def test_classes_keep_their_type(labels, tmp_path):
    pt.save(pt.grow(pt.classification([[0], [1]], labels)), tmp_path / "m.json")
    assert repr(pt.predict(pt.load(tmp_path / "m.json"), [[0], [1]]).tolist()) == repr(labels)


def through_javascript(data):
    """As ``JSON.stringify(JSON.parse(text))`` leaves it: each number a float, 2.0 written as 2."""

    def number(text):
        return int(float(text)) if float(text).is_integer() else float(text)

    return json.loads(json.dumps(data), parse_int=number, parse_float=number)


def test_large_integers_survive_a_tool_that_holds_numbers_as_floats():
    ids = [2**53 + 1, 2**53 + 3, -(2**63) - 1, 5]
    tree = pt.grow(pt.classification({"id": ids}, ids, categorical=["id"]))
    loaded = pt.from_data(through_javascript(pt.to_data(tree)))
    assert loaded == tree
    assert pt.predict(loaded, {"id": ids}).tolist() == ids


@pytest.mark.parametrize("name", ["tree", "forest"])
def test_whole_numbers_may_be_written_as_floats(name):
    data = json.loads(json.dumps(plain(name)), parse_int=float)
    VALIDATOR.validate(data)
    data["features"] = plain(name)["features"]  # the level 3 is not the level 3.0
    assert pt.from_data(data) == pt.from_data(plain(name))


def test_members_that_share_other_columns_than_their_ensemble_list_them_once():
    shops = [f"shop {i}" for i in range(500)]
    old = pt.grow(pt.regression({"shop": shops}, [0, 1] * 250), max_depth=1, min_samples_level=1)
    new = attrs.evolve(
        old, features=[pt.Feature("shop", "category", [*old.features[0].levels, "z"])]
    )
    model = pt.combine([new, *(copy.deepcopy(old) for _ in range(30))])
    text = json.dumps(pt.to_data(model))
    unnamed = next(shop for shop in shops if shop not in old.root.split.categories)
    assert text.count(f'"{unnamed}"') == 2
    loaded = pt.from_data(json.loads(text))
    assert loaded == model and loaded[1].features is loaded[30].features


def test_unreached_nodes_custom_values_and_rounds_come_back():
    few = pt.regression(table(range(2)), [1, 2], categorical=["code"])
    boosted = pt.load(HERE / "v1-softmax-sum.json")
    assert boosted[0][0].custom_value
    for model in (pt.refit(models()["hand-written-tree"], few), boosted[0], boosted[0][0]):
        assert pt.from_data(pt.to_data(model)) == model


def test_a_loaded_forest_shares_its_features_and_knows_its_bags():
    data = pt.regression(table(range(20)), range(20))
    forest = pt.random_forest(data, size=3)
    loaded = pt.from_data(pt.to_data(forest))
    shared = {id(own) for feature in loaded.features for own in (feature, feature.bare)}
    assert all(id(feature) in shared for tree in loaded for feature in tree.features)
    assert pt.out_of_bag(loaded, data).score == pt.out_of_bag(forest, data).score


def test_plain_data_and_models_share_nothing():
    data = plain("forest")
    before, model = copy.deepcopy(data), pt.from_data(data)
    assert data == before
    for record in (data, pt.to_data(model)):
        record["sampling"]["seeds"].clear()
        record["members"][0]["nodes"]["value"][0].clear()
    assert pt.to_data(model) == before | {"version": 4}


class Mine:
    def predict(self, X):
        return np.zeros(len(X))


def test_what_could_not_be_loaded_is_not_saved():
    tree = models()["hand-written-tree"]
    with pytest.raises(TypeError, match=r"members\[1\] is a Mine"):
        pt.to_data(pt.combine([tree, Mine()]))
    with pytest.raises(TypeError, match="not a Tree or an Ensemble"):
        pt.to_data(tree.root)
    with pytest.raises(ValueError, match=r"members\[0\].classes"):
        pt.to_data(attrs.evolve(models()["forest"], classes=["x"]))
    with pytest.raises(pt.FormatError, match="could add up past"):
        pt.to_data(attrs.evolve(models()["sum"], weights=[1e305, 1]))


def changed(name, path, value):
    """A stored model's data with one thing replaced, or with ``...`` deleted."""
    data = holder = plain(name)
    *steps, last = (int(step) if step.lstrip("-").isdigit() else step for step in path.split("."))
    for step in steps:
        holder = holder[step]
    if value is ...:
        del holder[last]
    else:
        holder[last] = value
    return data


LEAF = {"type": "leaf", "value": [0], "rows": 0, "weight": 0}
HAND = "hand-written-tree"
FAULTS = [
    ("tree", "format", "other", "model.format is 'other'"),
    ("tree", "version", 5, "newer format"),
    ("tree", "version", True, "model.version is True"),
    ("tree", "code", "print(1)", "A field of model is 'code'"),
    ("tree", "criterion", ..., "model.criterion is absent"),
    ("tree", "features", [], "model.features is empty"),
    ("tree", "features.1.name", "size", "model.features[1].name"),
    ("tree", "features.1.levels", ["a", "a"], "model.features[1].levels[1]"),
    ("tree", "features.1.levels", [i * sys.hash_info.modulus for i in range(1002)], "or its hash"),
    ("tree", "features.2.levels.0", {"float": "nan"}, "model.features[2].levels[0]"),
    ("tree", "classes", ["a", "b"], "3 numbers for 2 classes"),
    ("tree", "classes", list(range(1001)), "model.classes has 1001"),
    ("tree", "nodes", [], "model.nodes ends after 0"),
    ("tree", "nodes.-1", ..., "before the tree is complete"),
    ("tree", "nodes.2.value", [1, 0], "model.nodes[2].value has 2"),
    ("tree", "nodes.2.value", [1, 1, -1], "model.nodes[2].value is"),
    ("tree", "nodes.2.value.1", np.nan, "model.nodes[2].value[1] is nan"),
    ("tree", "nodes.2.rows", 2**31, "model.nodes[2].rows"),
    ("tree", "nodes.2.weight", [10**5000], "model.nodes[2].weight"),
    (HAND, "nodes.0", LEAF, "model.nodes[1] comes after"),
    (HAND, "nodes.3.feature", "weight", "model.nodes[3].feature is 'weight'"),
    (HAND, "nodes.3.feature", "size", "model.nodes[3].categories"),
    (HAND, "nodes.3.categories", ["red"], "model.nodes[3].categories is ['red']"),
    (HAND, "nodes.0.feature", "colour", "model.nodes[0].threshold"),
    (HAND, "nodes.0.threshold", "1.5", "model.nodes[0].threshold"),
    (HAND, "nodes.5.threshold", 1.5, "model.nodes[5].threshold"),
    (HAND, "nodes.9.threshold", {"microseconds": "1" * 19}, "model.nodes[9].threshold"),
    ("forest", "weights", [0, 0], "model.weights"),
    ("forest", "weights", [1e308, 1], "could add up past"),
    ("forest", "sampling.seeds", [1], "model.sampling.seeds has 1"),
    ("forest", "members.1.nodes.type", "tlx", "model.members[1].nodes.type[2]"),
    ("forest", "members.1.nodes.rows.0", ..., "model.members[1].nodes.rows has"),
    ("forest", "members.1.classes", ["a", "b", "z"], "model.members[1].classes"),
    ("sum", "baseline", [0, 0], "model.members[0] predicts 1 numbers, not 2"),
    ("sum", "link", "logit", "model.link"),
    ("sum", "loss", 3, "model.loss is 3"),
    ("sum", "first_round", -1, "model.first_round is -1"),
    ("empty-sum", "baseline", [], "a baseline of 0 numbers"),
    ("forest", "loss", "squared", "A field of model is 'loss'"),
    ("forest", "members.0.features", 0, "model.members[0].features is 0"),
    ("forest", "members.1.features", 1, "model.members[1].features is 1"),
    ("forest", "members.1.nodes.gain.0", "high", "model.members[1].nodes.gain[0]"),
    ("tree", "nodes.2.rows", 2.5, "model.nodes[2].rows is 2.5"),
    ("tree", "nodes.2.weight", -1, "model.nodes[2].weight is -1"),
    ("tree", "nodes.2.rows", ..., "model.nodes[2].rows is absent"),
    ("tree", "features.0.ordered", True, "A field of model.features[0] is 'ordered'"),
    ("tree", "features.1.ordered", "yes", "model.features[1].ordered"),
    ("tree", "features.2.levels.0", {"integer": "2.5"}, "levels[0] is {'integer'"),
    ("tree", "target_names", "uv", "model.target_names"),
    ("softmax-sum", "members.1.how", "mean", "model.members[1] predicts 1"),
    ("softmax-sum", "members.1.how", "vote", "model.members[1].how"),
    ("nested", "members.1.features.1.name", "other", "model.members[1].features[1].name"),
    ("nested", "members.1.features.1.kind", "time", "model.members[1].features[1].kind"),
    ("nested", "members.1.features.0.levels", ["pink", "red", "tan"], "is 'tan'"),
    ("stack", "final", ..., "model.final is absent"),
    ("stack", "members.1", ..., "model.weights has 2"),
    ("stack", "final.classes", None, "model.final.classes"),
]


@pytest.mark.parametrize(("name", "path", "value", "message"), FAULTS, ids=[f[3] for f in FAULTS])
def test_a_fault_is_named_by_its_place(name, path, value, message):
    with pytest.raises(pt.FormatError) as caught:
        pt.from_data(changed(name, path, value))
    assert message in str(caught.value)


def packed_members():
    data = json.loads((HERE / "v3-packed.json").read_bytes())
    assert ["nodes" in member for member in data["members"]] == [i in (0, 54) for i in range(56)]
    return data, data["members"]


@pytest.mark.parametrize("count", [1, 53, 55])
def test_packed_nodes_are_those_of_exactly_the_trees_that_follow(count):
    data, members = packed_members()
    data |= {"members": [members[0]] + [members[1]] * (count - 1), "weights": [1] * count}
    with pytest.raises(pt.FormatError, match=rf"members\[0\].nodes is not .* of {count} trees"):
        pt.from_data(data)


def test_packed_nodes_are_not_given_to_a_tree_with_other_columns():
    data, members = packed_members()
    members[1]["features"] = data["features"][:1]
    with pytest.raises(pt.FormatError, match="of 53 trees"):
        pt.from_data(data)


def test_a_stack_needs_every_input_of_its_final_model():
    data = plain("stack")
    del data["members"][1], data["weights"][1]
    with pytest.raises(pt.FormatError, match=r"model.final.features\[3\].name is 'x3'"):
        pt.from_data(data)


def test_nesting_works_up_to_its_limit():
    model = tree = models()["tree"]
    for _ in range(50):
        model = pt.combine([model])
    data = pt.to_data(model)
    loaded = pt.from_data(data)
    assert (loaded, hash(loaded), answers(loaded)) == (model, hash(model), answers(tree))
    with pytest.raises(pt.FormatError, match="limit"):
        pt.to_data(pt.combine([model]))
    data["members"] = [data["members"][0] | {"members": data["members"]}]
    with pytest.raises(pt.FormatError, match="limit"):
        pt.from_data(data)


def test_shared_objects_cannot_multiply_a_model():
    data = plain("forest")
    for _ in range(40):
        inner = {"type": "ensemble", "how": "mean", "weights": [1, 1], "members": data["members"]}
        data["members"] = [inner, inner]
    with pytest.raises(pt.FormatError, match="stands elsewhere"):
        pt.from_data(data)
