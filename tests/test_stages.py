"""A score after each member."""

import numpy as np
import pytest
from sklearn import metrics
from sklearn.linear_model import LinearRegression

import puretree as pt
from tests.exported import COUNTS, NUMBERS, PAIRS, THREE, TWO, model_named
from tests.toys import dataset, matrix


@pytest.mark.parametrize(
    ("name", "data", "metric"),
    [
        ("forest of pairs", PAIRS, None),
        ("forest with ties", THREE, None),
        ("adaboost", THREE, pt.metrics.brier),
        ("poisson", COUNTS, metrics.mean_poisson_deviance),
        ("logistic", TWO, metrics.roc_auc_score),
        ("softmax", THREE, pt.metrics.log_loss),
        ("softmax, no rounds", THREE, None),
        ("mean of sums", NUMBERS, pt.metrics.rmse),
        ("vote of ensembles", THREE, None),
    ],
)
def test_each_stage_is_the_score_of_a_slice(name, data, metric):
    model, data = model_named(name), pt.reweight(data, np.arange(len(data)) % 3)
    found = pt.staged_scores(model, data, metric)
    slices = (model[: k + 1] for k in range(len(model)))
    assert found.tolist() == [pt.score(first, data, metric=metric) for first in slices]
    assert not found.flags.writeable


def test_each_member_is_asked_once_and_members_of_no_weight_have_no_score():
    data, asked = dataset(30), []

    class Counted(LinearRegression):
        def predict(self, X):
            asked.append(len(X))
            return super().predict(X)

    line = Counted().fit(matrix(data), data.y)
    model = pt.combine([pt.grow(data), line, pt.grow(data)], weights=[0, 1, 1])
    found = pt.staged_scores(model, data)
    assert asked == [30] and np.isnan(found[0]) and found[2] == pt.score(model, data)


@pytest.mark.parametrize("name", ["tree", "stack"])
def test_a_model_without_stages_is_refused(name):
    with pytest.raises(ValueError, match="not a sum, a mean or a vote"):
        pt.staged_scores(model_named(name), THREE)
