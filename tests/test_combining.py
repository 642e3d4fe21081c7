"""Models from different algorithms and different tables, and learners inside learners."""

import pickle
from functools import partial

import numpy as np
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
