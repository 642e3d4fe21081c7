"""Models and data sets are values: unchangeable, comparable, and edited by making new ones."""

import copy
import datetime as dt
import pickle
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import attrs
import numpy as np
import pytest

import puretree as pt

X = {"n": [1, 2, 3, 4, None, 6], "k": list("aabbcc"), "d": np.arange(6).astype("M8[D]")}
DATA = pt.classification(X, list("xxyxyy"))


@pytest.fixture
def tree():
    return pt.grow(DATA)


def assert_frozen(thing):
    """Everything that public attributes lead to refuses to change."""
    assert type(thing) not in (list, dict, set, bytearray)
    if isinstance(thing, np.ndarray):
        assert not thing.flags.writeable
        with pytest.raises(ValueError, match="WRITEABLE"):
            thing.setflags(write=True)
    elif isinstance(thing, tuple | Mapping):
        with pytest.raises(TypeError):
            thing[0] = None
        for part in thing.values() if isinstance(thing, Mapping) else thing:
            assert_frozen(part)
    elif attrs.has(type(thing)):
        for name in (name for name in dir(thing) if not name.startswith("_")):
            with pytest.raises(AttributeError):
                setattr(thing, name, None)
            assert_frozen(getattr(thing, name))


@pytest.mark.parametrize(
    "again", [lambda x: x, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_nothing_public_can_be_changed(tree, again):
    forest = pt.random_forest(DATA, size=5)
    values = [DATA, pt.binned(pt.regression(X, range(6))), tree, forest]
    values += [pt.gradient_boost(DATA, rounds=1), pt.from_data(pt.to_data(forest))]
    for value in (*values, pt.out_of_bag(forest, DATA), next(pt.adaboost_rounds(DATA))):
        assert_frozen(again(value))
        assert (again(value), hash(again(value))) == (value, hash(value))
    for ask in (pt.predict, pt.predict_proba, pt.decision_function, pt.apply):
        assert_frozen(ask(tree, X))


def test_the_callers_arrays_are_neither_changed_nor_locked():
    given = np.array([[1.0], [np.nan], [-0.0], [4]]), np.array([1.0, -0.0, 3, 4]), np.ones(4)
    before = [array.tobytes() for array in given]
    data = pt.regression(given[0], given[1], weights=given[2])
    for model in (pt.bag(data, size=2), pt.gradient_boost(pt.reweight(data, given[2]), rounds=2)):
        pt.predict(model, given[0])
    assert [array.tobytes() for array in given] == before
    assert all(array.flags.writeable for array in given)


def test_one_model_serves_many_threads_from_its_first_use(penguins):
    forest = pt.random_forest(pt.classification(penguins, "species"), size=4)
    fresh, start = copy.deepcopy(forest), Barrier(8)

    def use(model, i):
        return pt.predict_proba(model, penguins[i::8]).tolist(), model[0].root, pt.to_data(model)

    def together(i):
        start.wait()
        return use(fresh, i)

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(together, range(8))) == [use(forest, i) for i in range(8)]


def test_equality_sees_every_field_and_the_types_of_labels(tree):
    changes = [{"criterion": "mine"}, {"custom_value": True}, {"classes": ("x", "z")}]
    changes += [{"classes": labels} for labels in ((0, 1), (0.0, 1.0), (False, True))]
    assert len({tree, pt.grow(DATA), *(attrs.evolve(tree, **c) for c in changes)}) == 7
    assert pt.Feature("k", "category", [1]) != pt.Feature("k", "category", [True])


def test_an_edit_makes_a_new_tree(tree):
    node = pt.Branch(pt.Subset("k", {"a", "new"}), pt.Leaf((1, 0), 3, 3), pt.Leaf((0, 1), 1, 1))
    edited = pt.replace_at(tree, ["left"], node)
    assert (edited.root.left, edited.root.right) == (node, tree.root.right)
    assert (node.value, node.rows) == ((0.75, 0.25), 4)
    assert tree == pt.grow(DATA) == pt.with_root(tree, tree.root)
    rows = [{"n": 0, "k": k, "d": None} for k in ("new", "b", "unseen")]
    assert pt.predict(pt.with_root(tree, node), rows).tolist() == ["x", "y", "y"]


def test_fold_and_nodes_visit_in_order():
    inner = pt.Branch(pt.IsMissing("b"), pt.Leaf(1), pt.Leaf(2))
    root = pt.Branch(pt.IsMissing("a"), inner, pt.Leaf(3))
    assert pt.fold(root, lambda leaf: leaf.value, lambda _, a, b: [a, b]) == [[1, 2], 3]
    assert list(pt.nodes(root))[2:4] == [
        (("left", "left"), inner.left),
        (("left", "right"), inner.right),
    ]


def stump(split):
    return pt.Branch(split, pt.Leaf((1, 0)), pt.Leaf((0, 1)))


@pytest.mark.parametrize(
    ("node", "message"),
    [
        (lambda: pt.Leaf(1), "2 finite numbers"),
        (lambda: pt.Leaf((3, 1)), "proportions"),
        (lambda: pt.Leaf((1, 0), rows=-1), "rows"),
        (lambda: "leaf", "not a node"),
        (lambda: stump(pt.IsMissing("z")), "names no column"),
        (lambda: stump(pt.Threshold("k", 1)), "Use a Subset"),
        (lambda: stump(pt.Threshold("n", dt.date.min)), "column of numbers"),
        (lambda: stump(pt.Threshold("n", np.nan)), "no place in an order"),
        (lambda: stump(pt.Subset("n", {1})), "Use a Threshold"),
        (lambda: stump(pt.Subset("k", "ab")), "one string"),
        (lambda: stump(pt.Subset("k", {None})), "missing_left"),
    ],
)
def test_a_node_that_does_not_fit_is_refused(tree, node, message):
    with pytest.raises((TypeError, ValueError), match=message):
        pt.with_root(tree, node())


def test_parts_that_do_not_fit_are_refused(tree):
    with pytest.raises(ValueError, match="meets a leaf"):
        pt.replace_at(tree, ["left"] * 9, tree.root)
    for change in ({"features": ()}, {"classes": ["x"]}):
        with pytest.raises(ValueError, match="don't fit"):
            attrs.evolve(tree, **change)
    for change in ({"weights": [np.nan]}, {"link": "log"}, {"final": tree}):
        with pytest.raises(ValueError, match=next(iter(change))):
            attrs.evolve(pt.combine([tree]), **change)


def test_models_display_in_a_notebook(tree):
    for model in (tree, pt.combine([tree])):
        bundle = model._repr_mimebundle_(include=None, exclude=None)
        assert bundle.keys() & {"image/svg+xml", "text/html"}
