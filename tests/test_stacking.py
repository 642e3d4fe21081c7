"""Combining learners by their out-of-fold predictions."""

from functools import partial

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import TimeSeriesSplit

import puretree as pt
from tests.toys import dataset, matrix

LEARNERS = [partial(pt.grow, max_depth=1), partial(pt.grow, max_depth=3), pt.grow]


def out_of_fold(data, ask, **folding):
    found = np.zeros((len(data), 3, len(data.classes or [0])))
    for train, held in pt.folds(data, 3, **folding):
        for i, learner in enumerate(LEARNERS):
            found[held.index, i] = ask(learner(train), held).reshape(len(held), -1)
    return found


@pytest.mark.parametrize(("classes", "ask"), [(0, pt.predict), (3, pt.predict_proba)])
def test_no_mean_on_a_grid_beats_the_stacks_out_of_fold(classes, ask):
    data = dataset(120, classes=classes, weighted=True)
    model, found = pt.stack(data, LEARNERS, k=3), out_of_fold(data, ask)
    y = np.eye(3)[data.y] if classes else data.y[:, None]

    def loss(mix):
        return data.weights @ ((np.einsum("rmo,m->ro", found, mix) - y) ** 2).sum(axis=1)

    grid = [np.array([a, b, 50 - a - b]) / 50 for a in range(51) for b in range(51 - a)]
    assert model.members == tuple(learner(data) for learner in LEARNERS)
    assert sum(model.weights) == pytest.approx(1) and max(model.weights) < 0.9
    assert loss(model.weights) <= min(map(loss, grid))


@pytest.mark.parametrize("groups", [None, np.arange(90) % 7], ids=["rows", "groups"])
@pytest.mark.parametrize(("classes", "ask"), [(0, pt.predict), (3, pt.predict_proba)])
def test_the_final_learner_sees_only_held_out_predictions(classes, ask, groups):
    data, seen = dataset(90, classes=classes, weighted=True), []

    def final(inputs, *, seed):
        seen.append(inputs)
        return pt.grow(inputs, max_depth=2)

    pt.stack(data, LEARNERS, final=final, k=3, groups=groups, seed=4)
    (inputs,) = seen
    assert (matrix(inputs) == out_of_fold(data, ask, groups=groups, seed=4).reshape(90, -1)).all()
    assert (inputs.y == data.y).all() and (inputs.weights == data.weights).all()


def test_with_other_folds_a_row_counts_each_time_that_it_is_held_out():
    data, seen = dataset(60, weighted=True), []
    folds = [(range(20), range(20, 45)), (range(40), range(40, 60))]

    def final(inputs, *, seed):
        seen.append(inputs)
        return pt.grow(inputs)

    model = pt.stack(data, LEARNERS, final=final, folds=folds)
    expected = [
        (row, *(pt.predict(learner(pt.take(data, train)), data)[row] for learner in LEARNERS))
        for train, held in folds
        for row in held
    ]
    (inputs,) = seen
    assert sorted(zip(inputs.index, *matrix(inputs).T, strict=True)) == sorted(expected)
    assert (inputs.y == data.y[inputs.index]).all()
    assert model.members == tuple(learner(data) for learner in LEARNERS)


def test_forward_folds_favour_the_learner_that_can_follow_a_trend():
    time = np.arange(200.0)
    data = pt.regression(time[:, None], time + 10 * np.sin(time / 5))
    learners = [pt.grow, lambda data, seed: LinearRegression().fit(matrix(data), data.y)]
    forward = pt.stack(data, learners, folds=TimeSeriesSplit().split(time))
    assert forward.weights[1] > 0.7 and pt.stack(data, learners).weights[1] < 0.2


def test_a_learner_that_memorises_noise_gets_little_weight():
    noise = pt.regression(matrix(dataset()), dataset(seed=1).y)
    assert pt.stack(noise, [pt.grow, partial(pt.grow, max_depth=0)], k=3).weights[0] < 0.15


def test_to_a_stack_rows_of_no_weight_are_as_if_dropped():
    data, kept = dataset(60), np.arange(60) % 10 == 0
    assert pt.stack(pt.reweight(data, kept), LEARNERS) == pt.stack(pt.take(data, kept), LEARNERS)


def test_members_whose_outputs_are_not_the_targets_need_a_final_learner():
    data = pt.regression(np.eye(6), np.eye(6)[:, :2])

    def first(data, *, seed):
        return pt.grow(pt.regression(data.X, data.y[:, 0]))

    with pytest.raises(ValueError, match="predicts 1 numbers a row"):
        pt.stack(data, [first])
    assert pt.predict(pt.stack(data, [first], final=pt.grow), data).shape == (6, 2)


@pytest.mark.parametrize(
    ("learners", "options", "message"),
    [
        ([], {}, "learners is empty"),
        (pt.grow, {}, "is not a list"),
        ([pt.grow(dataset(5))], {}, "not a function"),
        (LEARNERS, {"final": "mean"}, "final='mean'"),
        (LEARNERS, {"k": 11}, "k=11"),
    ],
)
def test_bad_options_are_refused_by_name(learners, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        pt.stack(dataset(10), learners, **options)
