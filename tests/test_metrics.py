"""Metrics against scikit-learn's values, and what a plain function is given."""

import pickle
from functools import partial

import attrs
import numpy as np
import pytest
from sklearn import metrics as sk

import puretree as pt
from puretree.metrics import Metric
from puretree.scoring import as_metric
from tests.toys import dataset, table

ours = pt.metrics
OF_CLASSES = [
    (ours.accuracy, sk.accuracy_score),
    (ours.auc, partial(sk.roc_auc_score, multi_class="ovr")),
    (ours.log_loss, sk.log_loss),
    (ours.brier, sk.brier_score_loss),
]
OF_VALUES = [
    (ours.r2, sk.r2_score),
    (ours.rmse, sk.root_mean_squared_error),
    (ours.mae, sk.mean_absolute_error),
    (ours.pinball(0.1), partial(sk.mean_pinball_loss, alpha=0.1)),
    (ours.poisson_deviance, sk.mean_poisson_deviance),
]
OF_PROBABILITIES = [sk.roc_auc_score, sk.log_loss, sk.brier_score_loss, sk.average_precision_score]


def fitted(labels=(0, 1), weighted=False, rows=200, depth=3):
    """A tree and held-out data, with these labels."""

    def data(rows, seed):
        X, y, weights = table(rows, classes=len(labels), seed=seed)
        return pt.classification(X, np.array(labels)[y], weights=weights if weighted else None)

    return pt.grow(data(200, 0), max_depth=depth), data(rows, 1)


@pytest.mark.parametrize("depth", [3, None])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(("metric", "theirs"), OF_CLASSES)
def test_metrics_of_classes_are_scikit_learns(metric, theirs, classes, weighted, depth):
    tree, held = fitted(range(classes), weighted, depth=depth)
    given = (pt.predict if metric.needs == "labels" else pt.predict_proba)(tree, held)
    second = given[:, 1] if given.shape[1:] == (2,) else given
    expected = pytest.approx(theirs(held.y, second, sample_weight=held.weights))
    assert pt.score(tree, held, metric=metric) == expected
    assert pt.score(tree, held, metric=theirs) == expected
    assert metric(held.y.tolist(), given, sample_weight=held.weights) == expected
    assert (
        pt.score(*fitted(list("abc")[:classes], weighted, depth=depth), metric=metric) == expected
    )


@pytest.mark.parametrize("outputs", [1, 2])
@pytest.mark.parametrize(("metric", "theirs"), OF_VALUES)
def test_metrics_of_values_are_scikit_learns(metric, theirs, outputs):
    X, y, weights = table()
    y = np.c_[np.abs(y).round(), X[:, 0] ** 2][:, :outputs]
    data = pt.regression(X, y, weights=weights)
    tree = pt.grow(data, max_depth=2)
    predicted = pt.predict(tree, X).reshape(y.shape)
    each = [theirs(y[:, j], predicted[:, j], sample_weight=weights) for j in range(outputs)]
    assert pt.score(tree, data, metric=metric) == pytest.approx(np.mean(each))


def test_a_rate_of_zero_is_infinitely_wrong_only_where_something_happened():
    assert ours.poisson_deviance([0, 1], [0, 1]) == 0
    assert ours.poisson_deviance([0, 1], [0, 0]) == np.inf
    assert ours.poisson_deviance([0, 1], [0, 0], sample_weight=[1, 0]) == 0


@pytest.mark.parametrize("labels", [(0, 1), (False, True), (-1, 1), (1, 2), ("no", "yes")])
@pytest.mark.parametrize("theirs", OF_PROBABILITIES)
def test_scikit_learns_metrics_get_the_probabilities_of_their_positive_class(theirs, labels):
    tree, held = fitted(labels, weighted=True)
    p = pt.predict_proba(tree, held)

    def expected(k):
        return pytest.approx(theirs(held.y == labels[k], p[:, k], sample_weight=held.weights))

    if theirs in (sk.brier_score_loss, sk.average_precision_score):
        for k in (0, 1):
            assert pt.score(tree, held, metric=partial(theirs, pos_label=labels[k])) == expected(k)
    if theirs is not sk.average_precision_score:
        assert pt.score(tree, held, metric=theirs) == expected(1)
    elif 1 in labels:
        assert pt.score(tree, held, metric=theirs) == expected(labels.index(1))


@pytest.mark.parametrize(("rows", "depth"), [(2, 1), (200, 1), (300, None)])
@pytest.mark.parametrize(
    "function",
    [
        *OF_PROBABILITIES,
        ours.auc,
        lambda y, p: np.mean((y - p) ** 2),
        lambda y, p: sk.f1_score(y, p > 0.2),
    ],
)
def test_a_function_that_hides_its_need_for_probabilities_is_refused(function, rows, depth):
    tree, held = fitted(rows=rows, depth=depth)
    with pytest.raises(ValueError, match='needs="probabilities"'):
        pt.score(tree, held, metric=lambda y, p: -function(y, p))
    declared = Metric(lambda y, p: function(y, p), needs="probabilities")
    expected = function(held.y, pt.predict_proba(tree, held)[:, 1])
    assert pt.score(tree, held, metric=declared) == expected


@pytest.mark.parametrize("labels", [(0, 1), (1, 2), ("no", "yes"), (1, 2, 3)])
def test_a_metric_of_raw_scores_is_refused(labels):
    with pytest.raises(ValueError, match="decision_function"):
        pt.score(*fitted(labels), metric=sk.hinge_loss)


@pytest.mark.parametrize(
    "function",
    [
        lambda y, f: sk.hinge_loss(y, f),
        lambda y, f: np.mean(np.maximum(0, 1 - (2 * y - 1) * f)),
        lambda y, f: np.mean((2 * y - 1) * f <= 0),
        lambda y, f: np.mean(np.logaddexp(0, -(2 * y - 1) * f)),
    ],
)
def test_so_is_one_that_hides_that_need(function):
    with pytest.raises(ValueError, match=r"for (raw scores|probabilities)"):
        pt.score(*fitted(), metric=function)


@pytest.mark.parametrize(
    "scorer", [sk.make_scorer(sk.f1_score), sk.get_scorer("r2"), lambda estimator, X, y: 0.0]
)
@pytest.mark.parametrize("data", [dataset(40, classes=2), dataset(40)])
def test_a_scorer_is_refused_for_the_metric_itself(scorer, data):
    with pytest.raises(TypeError, match=r"is a scorer.* Pass the metric itself"):
        pt.score(pt.grow(data), data, metric=scorer)
    with pytest.raises(TypeError, match="Pass the metric itself"):
        pt.cross_validate(data, pt.grow, metric=scorer)


def test_a_row_of_no_weight_does_not_hide_that_a_function_needs_probabilities():
    data = dataset(60, classes=2)
    data = pt.reweight(data, np.arange(60) > 0)
    with pytest.raises(ValueError, match="for probabilities"):
        pt.cross_validate(data, pt.grow, metric=lambda y, p: sk.roc_auc_score(y, p))


def test_custom_values_have_no_default_score():
    data = dataset(60)
    spread = attrs.evolve(pt.squared_error, value=lambda sums: sums[..., :1])
    tree = partial(pt.grow, criterion=spread, max_depth=2)
    bag = pt.bag(data, learner=tree, size=3)
    for call in (
        partial(pt.score, tree(data), data),
        partial(pt.score, pt.combine([bag, pt.grow(data)]), data),
        partial(pt.out_of_bag, bag, data),
        partial(pt.cross_validate, data, tree),
    ):
        with pytest.raises(ValueError, match="custom value"):
            call()
        call(metric=ours.mae)
    assert pt.score(pt.gradient_boost(data, rounds=2), data) > 0
    assert pt.score(pt.stack(data, [tree], final=pt.grow), data) < 1


def test_a_probability_metric_is_refused_if_it_holds_its_own_weights_or_passes_them_on():
    (tree, held), own = fitted(rows=50), np.arange(50)
    with pytest.raises(ValueError, match="seems to be for probabilities"):
        pt.score(tree, held, metric=lambda y, p: sk.roc_auc_score(y, p, sample_weight=own))
    with pytest.raises(ValueError, match="seems to be for probabilities"):
        pt.score(*fitted(weighted=True), metric=lambda *pair, **more: sk.log_loss(*pair, **more))


@pytest.mark.parametrize("labels", [(0, 1), (1, 2, 3)])
@pytest.mark.parametrize(
    "function",
    [
        sk.balanced_accuracy_score,
        sk.matthews_corrcoef,
        sk.mean_absolute_error,
        partial(sk.f1_score, average="macro"),
        partial(sk.cohen_kappa_score, weights="quadratic"),
        lambda y, p: (y == p).mean(),
        lambda y, p: (y * p).sum() / p.sum(),
        lambda y, p: 5 * ((y == 1) & (p == 0)).sum() + ((y == 0) & (p == 1)).sum(),
        lambda y, p: ((p > 0.5) == y).mean(),
    ],
)
def test_a_function_of_labels_is_given_labels(function, labels):
    tree, held = fitted(labels)
    assert pt.score(tree, held, metric=function) == function(held.y, pt.predict(tree, held))


@pytest.mark.parametrize("metric", [ours.log_loss, sk.log_loss])
def test_probabilities_are_matched_to_labels_when_the_classes_differ(metric):
    tree, held = fitted(list("abc"))
    X, y = dict(held.X), held.y
    fewer = pt.classification(X, np.where(y == "a", "c", y))
    expected = sk.log_loss(fewer.y, pt.predict_proba(tree, X), labels=list("abc"))
    assert pt.score(tree, fewer, metric=metric) == pytest.approx(expected)
    with pytest.raises(ValueError, match="no probability for the class 'd'"):
        pt.score(tree, pt.classification(X, np.where(y == "a", "d", y)), metric=metric)


@pytest.mark.parametrize(("metric", "theirs"), OF_CLASSES + OF_VALUES)
def test_which_way_is_better_is_found_for_a_plain_function(metric, theirs):
    X, y, _ = table(classes=3)
    data = (pt.regression if metric.needs == "values" else pt.classification)(X, y)
    assert as_metric(theirs, data.classes, data).higher_is_better is metric.higher_is_better
    negated = Metric(lambda y, p: -metric(y, p), needs=metric.needs)
    assert as_metric(negated, data.classes, data).higher_is_better is not metric.higher_is_better
    assert pickle.loads(pickle.dumps(metric)) == metric


def test_a_function_with_no_clear_direction_has_to_say():
    with pytest.raises(ValueError, match="higher_is_better="):
        as_metric(lambda y, p: p.mean(), None, dataset())


def test_a_model_of_one_output_is_scored_on_several_targets_by_a_metric_of_ones_own():
    X, y, exposure = table(60)
    data = pt.regression({"x": X[:, 0], "y": y, "exposure": exposure}, ["y", "exposure"])

    def learner(data, *, seed=0):
        return pt.grow(pt.regression(data, data.y[:, 0] / data.y[:, 1]))

    def miss(y, rate):
        return np.abs(y[:, 0] - y[:, 1] * rate).mean()

    assert pt.score(learner(data), data, metric=miss) == pytest.approx(0)
    assert pt.cross_validate(data, learner, metric=miss).mean > 0.5
    with pytest.raises(ValueError, match="use a metric of your own"):
        pt.score(learner(data), data)
    with pytest.raises(ValueError, match="higher_is_better="):
        as_metric(miss, None, data, width=1)


def test_targets_in_another_order_are_refused():
    table = {"x": [0, 1], "u": [1, 2], "v": [30, 10]}
    with pytest.raises(ValueError, match="in the same order"):
        pt.score(pt.bag(pt.regression(table, ["u", "v"]), size=1), pt.regression(table, ["v", "u"]))


def test_out_of_bag_scores_probabilities():
    data = dataset(100, classes=2, weighted=True)
    found = pt.out_of_bag(pt.bag(data, size=5), data, metric=sk.roc_auc_score)
    y, p, w = (a[~found.missing] for a in (data.y, found.probabilities[:, 1], data.weights))
    assert found.score == pytest.approx(sk.roc_auc_score(y, p, sample_weight=w))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pt.score(*fitted(), metric=ours.rmse), "needs values"),
        (lambda: pt.score(pt.grow(dataset()), dataset(), metric=ours.auc), "needs probabilities"),
        (lambda: pt.score(pt.grow(dataset()), dataset(), metric=ours.pinball), "pinball"),
        (lambda: Metric(max, needs="proba"), "needs='proba'"),
        (lambda: ours.pinball(5), "level=5"),
        (lambda: ours.auc([1, 1], [0.2, 0.4], labels=[0, 1]), "all of one"),
        (lambda: ours.log_loss([1, 1], [0.2, 0.4]), "labels="),
        (lambda: ours.brier([0, 1], [0.2, 1.4]), "Row 1"),
        (lambda: ours.accuracy([0, 1], [1]), "one label for each row"),
        (lambda: ours.mae([0, 1], [1]), "for 1 rows"),
        (lambda: ours.mae([0, 1], [1, np.nan]), "finite"),
        (lambda: ours.mae([0, 1], [1, 1], sample_weight=[1, -1]), "none negative"),
        (lambda: ours.poisson_deviance([0, 1], [1, -1]), "least prediction -1"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
