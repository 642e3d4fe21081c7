from functools import partial

import numpy as np
import pytest

import puretree as pt
from puretree import Branch, Leaf, Threshold
from tests.exported import MODELS
from tests.exported import X as TABLE
from tests.staircase import staircase

RNG = np.random.default_rng(0)
X = RNG.normal(size=(120, 4))
NUMBERS = pt.regression(X, X[:, 0] * X[:, 1] + X[:, 2])
TWO, THREE = pt.classification(X, X[:, 0] > X[:, 1]), pt.classification(X, X[:, :3].argmax(axis=1))
boost = partial(pt.gradient_boost, rounds=3, min_samples_leaf=5)
forest = partial(pt.random_forest, size=3)


def test_a_conjunction_of_many_columns_is_shared_equally():
    """Each of 40 even splits keeps the row in; brute force would need 2**40 subsets."""
    node = Leaf(1.0, 1, 1)
    for j in range(40):
        node = Branch(Threshold(f"x{j}", 0), Leaf(0.0, 1, node.weight), node)
    tree = pt.with_root(pt.grow(pt.regression(np.zeros((1, 40)), [0])), node)
    found = pt.shap_values(tree, np.ones((1, 40)))
    assert found.baseline == 2.0**-40
    assert found.values[0] == pytest.approx([(1 - 2.0**-40) / 40] * 40, rel=1e-11)


@pytest.mark.parametrize(
    ("make", "answer"),
    [
        (lambda: forest(NUMBERS), pt.predict),
        (lambda: forest(pt.regression(X, X[:, :2])), pt.predict),
        (lambda: forest(TWO), pt.predict_proba),
        (lambda: forest(pt.classification(X, [1] * 120)), pt.predict_proba),
        (lambda: pt.adaboost(THREE, rounds=5), pt.predict_proba),
        (lambda: boost(TWO), pt.decision_function),
        (lambda: boost(THREE), pt.decision_function),
        (lambda: boost(THREE)[:0], pt.decision_function),
        (lambda: pt.bag(NUMBERS, learner=boost, size=2), pt.predict),
        (lambda: pt.combine([boost(NUMBERS), forest(NUMBERS)], weights=[1, 3]), pt.predict),
        (
            lambda: pt.combine([pt.grow(pt.classification(X, [2, 7] * 60)), forest(THREE)]),
            pt.predict_proba,
        ),
    ],
)
def test_the_parts_add_up_to_the_answer(make, answer):
    model = make()
    found, expected = pt.shap_values(model, X), answer(model, X)
    assert found.values.shape == (120, 4, *expected.shape[1:])
    np.testing.assert_allclose(found.values.sum(axis=1) + found.baseline, expected, atol=1e-12)
    assert (found.features, found.classes) == (("x0", "x1", "x2", "x3"), model.classes)
    assert not found.values.flags.writeable


def test_columns_are_matched_by_name_and_splits_without_weight_are_even():
    shape = pt.grow(pt.regression({"b": [0, 1]}, [0, 1]))
    b = pt.with_root(shape, Branch(Threshold("b", 0.5), Leaf(0.0), Leaf(8.0)))
    a = pt.grow(pt.regression({"a": [0, 0, 0, 1], "b": [0] * 4}, [0, 0, 0, 4]))
    found = pt.shap_values(pt.combine([b, a]), {"a": [1], "b": [0]})
    assert dict(zip(found.features, found.values[0], strict=True)) == pytest.approx(
        {"a": 1.5, "b": -2}
    )


def test_a_deep_tree_and_many_blocks_of_rows():
    column = np.arange(1100)[:, None]
    tree = staircase(1100)
    found = pt.shap_values(tree, column[::3])
    np.testing.assert_allclose(found.values, column[::3] % 2 - 0.5, atol=1e-10)
    assert pt.shap_values(tree, column[:0]).values.shape == (0, 1)


@pytest.mark.parametrize(
    "name", ["rounds of both kinds", "sum of means", "join", "forest of pairs"]
)
def test_nested_models_add_up_in_groups_of_any_size(monkeypatch, name):
    whole = pt.shap_values(MODELS[name](), TABLE)
    answer = pt.decision_function(MODELS[name](), TABLE)
    np.testing.assert_allclose(whole.values.sum(axis=1) + whole.baseline, answer, atol=1e-12)
    monkeypatch.setattr("puretree.inspection.shapley._NODES_AT_ONCE", 1)
    monkeypatch.setattr("puretree.inspection.treeshap._CELLS", 1)
    np.testing.assert_allclose(
        pt.shap_values(MODELS[name](), TABLE).values, whole.values, atol=1e-13
    )


def test_a_large_offset_costs_no_precision():
    y = (X[:, 0] > 0) + 2.0 * (X[:, 1] > 0)
    near, far = (pt.shap_values(pt.grow(pt.regression(X, y + c)), X).values for c in (0, 1e12))
    np.testing.assert_allclose(near, far, atol=1e-12)


def test_models_that_do_not_add_up_are_refused():
    stump = partial(pt.grow, max_depth=1)
    for model in (
        pt.combine([boost(TWO), stump(TWO)]),
        pt.combine([forest(TWO)], how="vote"),
        pt.stack(TWO, [stump], final=stump, k=2),
    ):
        with pytest.raises(ValueError, match="weighted sum of trees"):
            pt.shap_values(model, X)


def test_one_row_in_any_form(penguins):
    model = forest(pt.classification(penguins, "species"))
    table = penguins.drop(columns="species")
    for i in (0, 3):
        row = table.iloc[i]
        for form in (row, row.to_dict(), row.tolist(), row.to_numpy()):
            found = pt.shap_values(model, form)
            assert found == pt.shap_values(model, table.iloc[[i]])
        np.testing.assert_allclose(found.values[0], pt.shap_values(model, table).values[i])


def test_results_say_which_class_they_explain():
    data = pt.classification(X, np.where(X[:, 0] > 1, "bad", "good"))
    model = boost(data)
    probabilities = pt.predict_proba(model, X)
    for label, k in [(None, 1), ("good", 1), ("bad", 0)]:
        found = pt.shap_values(model, X, label=label)
        assert (found.label, found.quantity) == (
            data.classes[k],
            f"log-odds of {data.classes[k]!r}",
        )
        odds = np.exp(found.baseline + found.values.sum(axis=1))
        np.testing.assert_allclose(odds / (1 + odds), probabilities[:, k])
    found = pt.shap_values(forest(data), X, label="bad")
    assert repr(found) == "ShapValues(probability of 'bad', shape (120, 4))"
    total = found.baseline + found.values.sum(axis=1)
    np.testing.assert_allclose(total, pt.predict_proba(forest(data), X)[:, 0], atol=1e-12)
    with pytest.raises(ValueError, match="'bad' alone"):
        found.of("good")
    with pytest.raises(ValueError, match="not a class"):
        pt.shap_values(model, X, label="Bad")


def test_a_rows_columns_are_ranked_by_the_size_of_their_parts():
    table = {"id": [0] * 4, "job": ["a", "a", "b", "b"], "pay": [1, None, 1, None]}
    tree = pt.grow(pt.regression(table, [0, -8, 2, -6]))
    reasons = pt.shap_values(tree, table).ranked(3)
    assert list(reasons) == ["pay", "job", "id"]
    assert dict(reasons) == pytest.approx({"pay": -4, "job": 1, "id": 0})
    assert str(reasons).splitlines() == [
        "prediction: -6, from a mean of -3",
        "-4  pay is missing",
        "+1  job = 'b'",
        "+0  id is not used",
    ]
    assert "job is a new level" in pt.shap_values(tree, {"job": "z", "pay": 1}).ranked().facts
    with pytest.raises(ValueError, match="4 rows"):
        pt.shap_values(tree, table).ranked()


def test_ranking_explains_the_likeliest_of_several_classes_or_a_chosen_output():
    model = forest(THREE)
    found = pt.shap_values(model, X[:8])
    for row, probabilities in enumerate(pt.predict_proba(model, X[:8])):
        assert found.ranked(row).total == pytest.approx(probabilities.max())
        assert found.ranked(row, label=0).total == pytest.approx(probabilities[0])
    pair = forest(pt.regression(X, X[:, :2]))
    found = pt.shap_values(pair, X[0])
    assert found.ranked(label=1).total == pytest.approx(pt.predict(pair, X[:1])[0, 1])
    with pytest.raises(ValueError, match="several outputs"):
        found.ranked()
