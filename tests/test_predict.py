"""Predictions and scores."""

import numpy as np
import pytest
from sklearn import metrics

import puretree as pt
from tests.toys import dataset, table


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("classes", "metric"), [(0, metrics.r2_score), (3, metrics.accuracy_score)]
)
def test_the_score_is_scikit_learns_r2_or_accuracy(classes, metric, weighted):
    tree = pt.grow(dataset(classes=classes), max_depth=3)
    held = dataset(classes=classes, seed=1, weighted=weighted)
    expected = metric(held.y, pt.predict(tree, held), sample_weight=held.weights)
    assert pt.score(tree, held) == pytest.approx(expected)
    assert pt.score(tree, held, metric=metric) == pytest.approx(expected)


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-9, 0), (1, 1e9), (1e140, 0)])
def test_r2_is_averaged_over_outputs_in_any_units(scale, shift):
    X, y, _ = table()
    Y = np.c_[y, 50 * X[:, 1]]
    expected = metrics.r2_score(Y, pt.predict(pt.grow(pt.regression(X, Y), max_depth=3), X))
    data = pt.regression(X, Y * scale + shift)
    assert pt.score(pt.grow(data, max_depth=3), data) == pytest.approx(expected)


def test_a_constant_target_scores_one_if_met_and_otherwise_zero():
    same, other = (pt.regression([[0], [1], [2]], [y] * 3) for y in (1.1, 2.2))
    assert (pt.score(pt.grow(same), same), pt.score(pt.grow(same), other)) == (1, 0)


def test_a_metric_never_sees_rows_of_no_weight():
    tree = pt.grow(pt.regression([[0]], [0]))
    held = pt.regression([[0], [0], [0]], [1, 2, 99], weights=[1, 1, 0])
    assert pt.score(tree, held, metric=lambda y, predicted: max(y - predicted)) == 2


def test_labels_are_scored_by_name_and_one_the_model_lacks_is_wrong():
    tree = pt.grow(pt.classification([[0], [1]], ["b", "c"]))
    assert pt.score(tree, pt.classification([[1], [1], [1], [0]], ["c", "c", "c", "a"])) == 0.75
    with pytest.raises(ValueError, match="none of the model's"):
        pt.score(tree, pt.classification([[0], [1]], [0, 1]))


@pytest.mark.parametrize("labels", [["a", "b"], [False, True], [3, 7], [1, "x"]], ids=str)
def test_labels_come_back_in_their_own_type(labels):
    predicted = pt.predict(pt.grow(pt.classification([[0], [1]], labels)), [[0], [1]]).tolist()
    assert [(type(x), x) for x in predicted] == [(type(x), x) for x in labels]


def test_a_tie_goes_to_the_first_class():
    assert pt.predict(pt.grow(pt.classification([[0], [0]], ["z", "a"])), [[0]]).tolist() == ["a"]


def test_apply_gives_the_position_of_each_rows_leaf_among_the_nodes():
    data = dataset()
    tree = pt.grow(data, max_depth=4)
    nodes = [node for _, node in pt.nodes(tree)]
    assert [nodes[i].value for i in pt.apply(tree, data)] == pt.predict(tree, data).tolist()


@pytest.mark.parametrize("rows", [0, 3])
@pytest.mark.parametrize(
    "learner",
    [pt.grow, lambda d: pt.bag(d, size=2), pt.adaboost, lambda d: pt.gradient_boost(d, rounds=2)],
)
def test_answers_have_a_row_for_each_row_and_are_read_only(learner, rows):
    model, X = learner(dataset(45, classes=3)), np.zeros((rows, 4))
    answers = [ask(model, X) for ask in (pt.predict, pt.predict_proba, pt.decision_function)]
    assert [answer.shape for answer in answers] == [(rows,), (rows, 3), (rows, 3)]
    assert not any(answer.flags.writeable for answer in answers)


def test_a_question_that_does_not_fit_the_model_is_refused():
    data = dataset(20)
    tree = pt.grow(data)
    with pytest.raises(ValueError, match="no classes"):
        pt.predict_proba(tree, data)
    with pytest.raises(ValueError, match=r"pt\.regression"):
        pt.score(tree, dataset(20, classes=2))
    with pytest.raises(ValueError, match="4 targets"):
        pt.score(tree, pt.regression(np.eye(4), np.eye(4)))
    with pytest.raises(TypeError, match="Pass the model first"):
        pt.predict(data, tree)
    with pytest.raises(TypeError, match="metric='r2'"):
        pt.score(tree, data, metric="r2")
