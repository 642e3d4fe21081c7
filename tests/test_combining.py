"""Models from different algorithms and different tables, and learners inside learners."""

import pickle
from functools import partial

import attrs
import numpy as np
import pandas as pd
import pytest

import puretree as pt
from tests.toys import dataset

shallow = partial(pt.grow, max_depth=2)


def pruned(data, *, seed):
    train, held = pt.holdout(data, 0.4, seed=seed)
    return pt.prune(pt.grow(train, max_depth=3), held)


LEARNERS = {
    "pruned": pruned,
    "bag": partial(pt.bag, learner=shallow, size=2),
    "forest": partial(pt.random_forest, size=2, max_depth=2, max_features=0.75),
    "adaboost": partial(pt.adaboost, rounds=2),
    "gradient": partial(
        pt.gradient_boost, rounds=2, learning_rate=0.7, max_leaf_nodes=3, min_samples_leaf=3
    ),
    "stack": partial(pt.stack, learners=[shallow], final=shallow, k=2),
}
NESTS = {
    "bag": lambda data, inner: pt.bag(data, learner=inner, size=2),
    "adaboost": lambda data, inner: pt.adaboost(data, learner=inner, rounds=2),
    "stack": lambda data, inner: pt.stack(data, [inner, inner], k=2),
    "final": lambda data, inner: pt.stack(data, [shallow], final=inner, k=2),
    "combine": lambda data, inner: pt.combine([inner(data, seed=0), shallow(data)]),
}


@pytest.mark.parametrize(
    ("outer", "inner", "classes"),
    [(o, i, k) for o in NESTS for i in LEARNERS for k in (0, 3) if k or "adaboost" not in (o, i)],
)
def test_any_learner_nests_in_any_other(outer, inner, classes):
    model = NESTS[outer](dataset(120, classes=classes), LEARNERS[inner])
    held, ask = dataset(classes=classes, seed=1), pt.predict_proba if classes else pt.predict
    each = [ask(member, held) for member in model]
    if outer == "adaboost":
        each = [np.eye(3)[shares.argmax(axis=1)] for shares in each]
    if outer == "final":
        expected = ask(model.final, np.column_stack(each))
    else:
        expected = np.average(each, axis=0, weights=model.weights)
    np.testing.assert_allclose(ask(model, held), expected)
    assert pt.score(model, held) > (0.4 if classes else 0.3)
    assert {pt.from_data(pt.to_data(model)), pickle.loads(pickle.dumps(model))} == {model}


def leaf(*labels):
    return pt.grow(pt.classification(np.zeros((len(labels), 1)), labels))


def test_a_mean_weighs_probabilities_and_a_vote_weighs_winners():
    models, row = [leaf("a"), leaf(*"aabbb"), leaf(*"aabbb")], [[0]]
    assert pt.predict_proba(pt.combine(models), row)[0] == pytest.approx([0.6, 0.4])
    assert pt.predict_proba(pt.combine(models, how="vote"), row)[0] == pytest.approx([1 / 3, 2 / 3])
    weighted = pt.combine(iter(models), weights=np.array([3, 1, 0]), how="vote")
    assert pt.predict_proba(weighted, row).tolist() == [[0.75, 0.25]]


def test_classes_are_aligned_by_label():
    model = pt.combine([leaf("b", "c"), leaf("a", "c", "c", "c")])
    assert model.classes == ("a", "b", "c")
    assert pt.predict_proba(model, [[0]]).tolist() == [[0.125, 0.25, 0.625]]


@pytest.mark.parametrize("learner", [pt.grow, LEARNERS["forest"], LEARNERS["gradient"]])
def test_models_of_separate_tables_align_columns_levels_and_classes(learner, penguins):
    tables = [
        penguins[penguins["species"] != "Gentoo"].drop(columns="bill_length_mm"),
        penguins[penguins["island"] != "Dream"].iloc[:, ::-1],
        penguins[penguins["island"] != "Biscoe"].assign(sex=np.nan),
    ]
    models = [learner(pt.classification(table, "species")) for table in tables]
    model, expected = pt.combine(models), np.zeros((len(penguins), 3))
    for member in models:
        columns = [model.classes.index(label) for label in member.classes]
        rows = penguins.assign(sex=np.nan) if member is models[2] else penguins
        expected[:, columns] += pt.predict_proba(member, rows) / 3
    for rows in (penguins, pt.classification(penguins, "species")):
        np.testing.assert_allclose(pt.predict_proba(model, rows), expected)
    assert pt.from_data(pt.to_data(model)) == model


def test_a_level_that_one_member_never_saw_follows_its_heavier_child():
    north = pt.grow(pt.regression({"c": ["b", "c", "c"]}, [1, 2, 2]))
    south = pt.grow(pt.regression({"c": ["a", "b", "b"]}, [10, 20, 20]))
    predicted = pt.predict(pt.combine([north, south]), {"c": ["a", "b", "c", "z", None]})
    assert predicted.tolist() == [6, 10.5, 11, 11, 11]


NUMBERS, TEXT = (pt.grow(pt.regression({"c": c}, [0, 1])) for c in ([1, 2], ["a", "b"]))


@pytest.mark.parametrize(
    ("models", "options", "message"),
    [
        ([], {}, "models is empty"),
        (NUMBERS, {}, "is not a list"),
        ([NUMBERS, pt.grow], {}, "not a model"),
        ([NUMBERS, leaf("a")], {}, "predict different things"),
        ([NUMBERS, pt.bag(pt.regression(np.eye(2), np.eye(2)), size=1)], {}, "different things"),
        ([leaf("1"), leaf(1)], {}, "classes are text"),
        ([NUMBERS, TEXT], {}, "Column 'c' holds categories and numbers"),
        ([NUMBERS], {"how": "vote"}, "needs classes"),
        ([NUMBERS], {"how": "median"}, "how='median'"),
        ([NUMBERS], {"weights": [1, 2]}, "2 weights for 1 members"),
        ([NUMBERS], {"weights": [-1]}, r"weights\[0\]=-1"),
        ([NUMBERS], {"weights": [0]}, "add up to 0"),
    ],
)
def test_what_cannot_be_combined_is_refused(models, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        pt.combine(models, **options)


def test_two_spellings_of_one_label_are_refused_unless_a_member_has_both():
    with pytest.raises(ValueError, match="'No' in one model and 'no' in another"):
        pt.combine([leaf("Yes", "No"), leaf("yes", "no")])
    with pytest.raises(ValueError, match="levels of column 'c' include 'A' in one"):
        pt.combine([TEXT, pt.grow(pt.regression({"c": ["A", "z"]}, [0, 1]))])
    assert pt.combine([leaf("AA", "Aa"), leaf("Aa"), leaf("AA")]).classes == ("AA", "Aa")


@pytest.mark.parametrize("learner", [pt.grow, LEARNERS["forest"], LEARNERS["gradient"]])
def test_targets_in_two_orders_are_refused(learner):
    table = {"x": range(9), "u": range(9), "v": range(0, 900, 100)}
    uv, vu = (learner(pt.regression(table, names)) for names in (["u", "v"], ["v", "u"]))
    unnamed = pt.grow(pt.regression({"x": range(9)}, np.eye(9)[:, :2]))
    assert pt.combine([unnamed, uv]).target_names == ("u", "v")
    for first in (uv, pt.combine([unnamed, uv]), pt.from_data(pt.to_data(uv))):
        with pytest.raises(ValueError, match="same targets in the same order"):
            pt.combine([first, vu])


def graded(*order):
    """A stump that sends the first grade of an order one way."""
    tree = pt.grow(pt.regression({"grade": sorted(order)}, range(len(order))), max_depth=0)
    tree = attrs.evolve(tree, features=[pt.Feature("grade", "category", order, ordered=True)])
    return pt.with_root(tree, pt.Branch(pt.Subset("grade", order[:1]), pt.Leaf(0), pt.Leaf(2)))


def test_ordered_levels_keep_their_order_or_are_refused():
    ordered = graded("low", "mid", "high")
    plain = pt.grow(pt.regression({"grade": ["high", "low"]}, [10, 20]))
    model = pt.combine([plain, ordered])
    assert model.features == ordered.features
    assert pt.predict(model, {"grade": ["low", "high"]}).tolist() == [10, 6]
    assert pt.from_data(pt.to_data(model)) == model
    extra = pt.grow(pt.regression({"grade": ["top", "low"]}, [10, 20]))
    for other in (graded("high", "mid", "low"), graded("low", "high"), extra):
        with pytest.raises(ValueError, match="Declare the same ordered="):
            pt.combine([ordered, other])


BOOSTED = LEARNERS["gradient"](dataset(60), rounds=6)


def test_consecutive_slices_of_a_boosted_model_join_even_from_files():
    first, middle, last = (
        pt.from_data(pt.to_data(piece)) for piece in (BOOSTED[:2], BOOSTED[1:][1:3], BOOSTED[-2:])
    )
    assert first + (middle + last) == BOOSTED == BOOSTED[:0] + BOOSTED


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (BOOSTED, BOOSTED),
        (BOOSTED[:2], BOOSTED[3:]),
        (BOOSTED[3:], BOOSTED[:3]),
        (BOOSTED[::2], BOOSTED[3:]),
    ],
)
def test_other_sums_of_boosted_models_are_refused(a, b):
    with pytest.raises(ValueError, match="consecutive slices"):
        a + b


def test_one_more_member_is_checked_and_leaves_the_sum_as_it_was():
    start = BOOSTED[:5]
    assert start.with_member(BOOSTED[5], 0.7) == BOOSTED
    assert start == BOOSTED[:5]
    with pytest.raises(ValueError, match="different things"):
        start.with_member(leaf("a"), 1)


def test_an_ensemble_built_by_hand_predicts_its_formula():
    model = pt.Ensemble(NUMBERS.features, ["n", "y"], [NUMBERS], [3], "sum", [-1], "logit")
    expected = 1 / (1 + np.exp(-np.array([-1, 2])))
    np.testing.assert_allclose(pt.predict_proba(model, {"c": [1, 2]})[:, 1], expected)


WIDE = pt.grow(pt.regression({"c": [1, 2]}, np.eye(2)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"members": [pt.grow]}, r"members\[0\] is .* not a model"),
        ({"members": [leaf("a")]}, r"members\[0\].classes"),
        ({"classes": ["a"]}, r"members\[0\].classes is None"),
        ({"classes": ["a", "a"]}, "List each once"),
        ({"features": []}, r"members\[0\].features\[0\].name is 'c'"),
        ({"features": ["c"]}, "a Feature for each column"),
        ({"features": NUMBERS.features * 2}, "a Feature for each column, once"),
        ({"features": TEXT.features}, "kind is 'number'"),
        ({"members": [TEXT], "features": [pt.Feature("c", "category", "a")]}, "which is 'b'"),
        (
            {"members": [graded("b", "a")], "features": graded("a", "b").features},
            "that very order",
        ),
        ({"members": [NUMBERS, WIDE], "weights": [1, 1]}, "predicts 2 numbers, not 1"),
        ({"how": "sum"}, "a baseline for each output"),
        ({"how": "sum", "baseline": [np.nan]}, "finite"),
        ({"how": "sum", "baseline": [0, 0]}, "predicts 1 numbers, not 2"),
        ({"how": "sum", "baseline": [0], "link": "logit"}, "two classes"),
        ({"how": "sum", "baseline": [0], "first_round": -1}, "first_round=-1"),
        ({"how": "stack", "final": NUMBERS}, r"final.features\[0\].name is 'c'"),
        ({"loss": "squared"}, "takes no baseline"),
        ({"sampling": pt.bag(dataset(9), size=2).sampling}, "for 1 members"),
    ],
)
def test_an_ensemble_whose_parts_disagree_cannot_be_made(change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        attrs.evolve(pt.combine([NUMBERS]), **change)


def test_constraints_are_kept_only_where_they_bind_the_same_class():
    def rising_to(*classes):
        y = pd.Categorical(np.repeat(classes, 2), classes, ordered=True)
        return pt.grow(pt.classification({"x": [1, 2, 3, 4]}, y), monotone={"x": 1})

    assert pt.combine([rising_to("b", "a")] * 2).monotone == (("x", 1),)
    assert pt.combine([rising_to("a", "b"), rising_to("b", "a")]).monotone == ()
    assert pt.combine([rising_to("a", "b"), rising_to("b", "c")]).monotone == ()
