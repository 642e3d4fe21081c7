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
from tests.staircase import staircase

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
            if getattr(thing, name) is not thing:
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
    node = pt.Branch(pt.Subset("k", {"a", "c"}), pt.Leaf((1, 0), 3, 3), pt.Leaf((0, 1), 1, 1))
    edited = pt.replace_at(tree, ["left"], node)
    assert (edited.root.left, edited.root.right) == (node, tree.root.right)
    assert (node.value, node.rows) == ((0.75, 0.25), 4)
    assert tree == pt.grow(DATA) == pt.with_root(tree, tree.root)
    rows = [{"n": 0, "k": k, "d": None} for k in ("c", "b", "unseen")]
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
        (lambda: stump(pt.Subset("k", {"A"})), "'A', which is not a level of column 'k'"),
        (lambda: stump(pt.Subset("k", {"a", "new"})), "'new', which is not a level"),
        (lambda: stump("n < 3"), "not a split"),
        (lambda: pt.Branch(pt.IsMissing("n"), pt.Leaf((1, 0)), None), "not a node"),
        (lambda: pt.Leaf((1, 0), weight=np.nan), "weight"),
        (lambda: attrs.evolve(stump(pt.IsMissing("n")), gain=np.inf), "gain"),
        (lambda: stump(pt.Subset("k", "ab")), "one string"),
        (lambda: stump(pt.Subset("k", {None})), "missing_left"),
    ],
)
def test_a_node_that_does_not_fit_is_refused(tree, node, message):
    tree = attrs.evolve(tree, features=DATA.features)  # with the levels of every column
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


STEPS = pt.grow(pt.regression({"x": range(8)}, [0, 0, 0, 1, 1, 10, 10, 11], weights=[2] * 8))


def test_a_bare_leaf_takes_the_rows_and_weight_of_the_region_that_it_replaces():
    by_path = pt.replace_at(STEPS, ["right"], pt.Leaf(9.0))
    assert by_path.root.right == pt.Leaf(9.0, 3, 6)
    assert pt.with_root(STEPS, attrs.evolve(STEPS.root, right=pt.Leaf(9.0))) == by_path
    assert pt.shap_values(by_path, {"x": [0]}).baseline == pytest.approx((2 + 3 * 9) / 8)
    assert pt.replace_at(STEPS, [], pt.Leaf(9.0)).root == pt.Leaf(9.0, 8, 16)
    assert pt.replace_at(STEPS, ["right"], pt.Leaf(9.0, 1, 1)).root.right == pt.Leaf(9.0, 1, 1)


def test_bare_children_share_their_region_evenly():
    split = pt.Branch(pt.Threshold("x", 7), pt.Leaf(1.0), pt.Leaf(2.0))
    node = pt.replace_at(STEPS, ["right"], split).root.right
    assert (node.rows, node.left, node.right) == (3, pt.Leaf(1.0, 2, 3), pt.Leaf(2.0, 1, 3))


def test_a_node_that_no_row_reached_stays_empty():
    root = pt.Branch(pt.Threshold("x", 99), pt.Leaf(1.0, 8, 0.3), pt.Leaf(1.0), weight=0.1 + 0.2)
    assert pt.with_root(STEPS, root).root == root


def test_a_branch_written_by_hand_has_no_gain_and_still_equals_itself():
    node = stump(pt.IsMissing("n"))
    tree = pt.from_root(node, DATA)
    assert np.isnan(node.gain)
    assert len({node, tree.root, pickle.loads(pickle.dumps(node))}) == 1
    assert len({tree, pickle.loads(pickle.dumps(tree)), pt.from_data(pt.to_data(tree))}) == 1


def test_path_to_finds_each_node_by_its_position():
    listed = [path for path, _ in pt.nodes(STEPS)]
    assert [STEPS.path_to(i) for i in range(STEPS.n_nodes)] == listed
    assert staircase(2000).path_to(3998) == ("right",) * 1999
    with pytest.raises(ValueError, match="position=7"):
        STEPS.path_to(7)


def doubled(total):
    return 2 * total[..., 1:] / total[..., :1]


@pytest.mark.parametrize(
    ("data", "criterion"),
    [
        (DATA, None),
        (DATA, pt.entropy),
        (DATA, lambda p: 1 - (p**3).sum(axis=-1)),
        (pt.regression(X, range(6)), pt.poisson),
        (pt.regression(X, {"u": range(6), "v": [1, 0] * 3}), None),
        (pt.regression(X, range(6)), pt.Criterion(pt.squared_error.gain, value=doubled)),
    ],
)
def test_from_root_gives_the_tree_that_grow_gave(data, criterion):
    tree = pt.grow(data, criterion=criterion)
    assert pt.from_root(tree.root, data, criterion=criterion) == tree


def test_without_data_a_trees_columns_are_those_that_its_splits_name():
    late = pt.Branch(pt.Threshold("day", dt.date(2024, 1, 1)), pt.Leaf(1), pt.Leaf(2))
    blank = pt.Branch(pt.IsMissing("note"), pt.Leaf(3), pt.Leaf(4))
    tree = pt.from_root(pt.Branch(pt.Subset("shop", {"b", "a"}), late, blank))
    assert tree.features == (
        pt.Feature("shop", "category", ["a", "b"]),
        pt.Feature("day", "datetime"),
        pt.Feature("note", "category"),
    )
    days = [dt.date(2023, 1, 1), dt.date(2024, 1, 1), None, None]
    rows = {"shop": list("abcc"), "day": days, "note": ["x", "x", None, "x"]}
    assert pt.predict(tree, rows).tolist() == [1, 2, 3, 4]


def test_a_lone_leaf_needs_no_columns():
    tree = pt.from_root(pt.Leaf((0.25, 0.75)), classes=np.array(["no", "yes"]))
    assert pt.predict(pt.from_data(pt.to_data(tree)), X).tolist() == ["yes"] * 6


@pytest.mark.parametrize(
    ("root", "options", "message"),
    [
        (STEPS, {}, "not a node"),
        (pt.Leaf(()), {}, "1 finite numbers"),
        (pt.Leaf(1), {"classes": ["a", "b"]}, "2 finite numbers"),
        (pt.Leaf((1, 0)), {"classes": {"a", "b"}}, "not a list"),
        (pt.Leaf((1, 0)), {"classes": ["a", "a"]}, "repeated"),
        (pt.Leaf((1, 0)), {"data": DATA, "classes": ["y", "x"]}, "differs from the data's"),
        (pt.Leaf((1, 0)), {"data": pt.regression(X, range(6))}, "1 finite numbers"),
        (pt.Leaf((1, 0)), {"data": X}, "not a Dataset"),
        (stump(pt.Subset("k", {"z"})), {"data": DATA}, "not a level"),
        (
            pt.Branch(pt.Threshold("k", 1), stump(pt.Subset("k", {1})), pt.Leaf((0, 1))),
            {},
            "doesn't fit a column of numbers",
        ),
    ],
)
def test_from_root_refuses_what_does_not_fit(root, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        pt.from_root(root, **options)


def test_a_damaged_table_never_reaches_the_engine():
    table = STEPS.table
    for change in ({"kind": table.kind * 0}, {"feature": table.feature - 1}, {"value": [[1.0]]}):
        with pytest.raises(ValueError, match=r"one tree|don't fit"):
            pt.predict(attrs.evolve(STEPS, table=attrs.evolve(table, **change)), {"x": [1]})


def noisy(seed):
    rng = np.random.default_rng(seed)
    x = rng.random((80, 2))
    return pt.classification(x, (x[:, 0] + rng.normal(size=80) / 4).argsort().argsort() % 80 >= 40)


@pytest.mark.parametrize("learn", [pt.gradient_boost, pt.adaboost])
@pytest.mark.parametrize("again", [lambda x: x, lambda x: pt.from_data(pt.to_data(x))])
def test_slices_join_only_those_of_their_own_fit(learn, again):
    a, b = (learn(noisy(seed), rounds=8) for seed in (0, 1))
    assert again(a[:2]) + again(a[2:][:3]) + again(a[5:]) == a[:2] + (a[2:5] + a[5:]) == a
    for first, second in ((a[:5], b[5:]), (a[2:5], b[5:]), (a[:4], a[5:])):
        with pytest.raises(ValueError, match="don't follow"):
            again(first) + again(second)


def test_bags_with_members_in_common_are_not_added():
    forest = pt.random_forest(noisy(0), size=4)
    for other in (pt.random_forest(noisy(0), size=2), forest[3:]):
        with pytest.raises(ValueError, match="members in common"):
            forest + other
    assert len(forest + pt.random_forest(noisy(0), size=4, seed=1)) == 8


def step(left, right):
    return pt.Branch(pt.Threshold("x", 0), pt.Leaf(left), pt.Leaf(right))


def test_what_is_made_from_a_constrained_model_is_constrained_or_refused():
    rising = attrs.evolve(pt.from_root(step(1, 2)), monotone={"x": 1})
    assert pt.replace_at(rising, ["right"], pt.Leaf(5)).monotone == (("x", 1),)
    inner = pt.Branch(pt.Threshold("x", 9), pt.Leaf(0), pt.Leaf(7))  # whose mean is in order
    for node in (pt.Leaf(0), inner):
        with pytest.raises(ValueError, match="break the tree's constraints"):
            pt.replace_at(rising, ["right"], node)
    falling = pt.with_root(attrs.evolve(rising, monotone=()), step(2, 1))
    model = pt.Ensemble(rising.features, None, [rising], [1], "sum", [0], monotone={"x": 1})
    longer = model.with_member(pt.from_root(step(3, 4)), 1)
    assert pt.from_data(pt.to_data(longer[1:])).monotone == (("x", 1),)
    with pytest.raises(ValueError, match=r"members\[1\] is not bound"):
        model.with_member(falling, 1)
    with pytest.raises(ValueError, match="differ in monotone"):
        longer[:1] + attrs.evolve(longer[1:], monotone=())
    with pytest.raises(ValueError, match="not a column with an order"):
        attrs.evolve(rising, monotone={"y": 1})


def test_an_edit_gives_levels_to_a_column_that_comes_into_use_and_takes_them_away_again():
    tree = pt.grow(pt.regression({"x": [0, 1], "k": ["a", "b"]}, [0, 1]), max_depth=0)
    edited = pt.with_root(tree, pt.Branch(pt.Subset("k", {"b"}), pt.Leaf(1), pt.Leaf(2)))
    assert pt.predict(edited, {"k": ["a", "b"]}).tolist() == [2, 1]
    assert pt.with_root(edited, tree.root).features[1].levels == ()
