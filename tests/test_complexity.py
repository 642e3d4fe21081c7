"""Cost-complexity pruning."""

import math
from functools import partial
from itertools import pairwise

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import puretree as pt
from tests.staircase import staircase
from tests.toys import dataset, table

small = partial(pt.grow, max_leaf_nodes=20)


@pytest.mark.parametrize("classes", [0, 3])
def test_the_path_and_its_trees_are_scikit_learns(classes):
    X, y, weights = table(300, classes=classes)
    kind = DecisionTreeClassifier if classes else DecisionTreeRegressor
    theirs = partial(kind, min_samples_leaf=8, random_state=0)
    tree = pt.grow(dataset(300, classes=classes, weighted=True), min_samples_leaf=8)
    alphas, leaves = zip(*pt.pruning_path(tree), strict=True)
    assert len(alphas) > 15
    np.testing.assert_allclose(
        alphas, theirs().cost_complexity_pruning_path(X, y, weights).ccp_alphas
    )
    for alpha, size in zip(alphas, leaves, strict=True):
        fitted, pruned = (
            theirs(ccp_alpha=alpha + 1e-10).fit(X, y, weights),
            pt.prune_at(tree, alpha),
        )
        assert pruned.n_leaves == size == fitted.get_n_leaves()
        np.testing.assert_allclose(pt.predict(pruned, X), fitted.predict(X))


def test_a_split_that_gains_nothing_stays_while_those_under_it_pay_for_it():
    xor = pt.grow(pt.classification([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]))
    assert xor.root.gain == 0
    assert pt.pruning_path(xor) == ((0.0, 4), (pytest.approx(0.5 / 3), 1))
    assert pt.prune_at(xor, 0.166) == xor
    assert pt.prune_at(xor, 0.167).root == pt.Leaf((0.5, 0.5), 4, 4)


def test_equally_weak_links_go_in_one_step():
    tree = pt.grow(pt.regression([[0], [1], [2], [3]], [0.1, 0.4, 7.1, 7.4]))
    assert [leaves for _, leaves in pt.pruning_path(tree)] == [4, 2, 1]


def test_an_infinite_alpha_leaves_the_root_whose_path_is_one_step():
    root = pt.prune_at(pt.grow(dataset(30)), math.inf)
    assert pt.pruning_path(root) == ((0.0, 1),)
    assert pt.best_alpha(pt.regression(np.eye(10), np.ones(10))) == 0


def by_pruning_each_fold(data, standard_errors, loss, **folding):
    def mean_loss(tree, held):
        return np.average(loss(held.y, pt.predict(tree, held)), weights=held.weights)

    return by_scoring_each_fold(data, standard_errors, mean_loss, **folding)


def by_scoring_each_fold(data, standard_errors, score, **folding):
    steps = [alpha for alpha, _ in pt.pruning_path(small(data))]
    tried = [*(math.sqrt(a * b) for a, b in pairwise(steps)), math.inf]
    curves, weights = [], []
    for train, held in pt.folds(data, 4, **folding):
        tree = small(train)
        curves.append([score(pt.prune_at(tree, alpha), held) for alpha in tried])
        weights.append(held.weights.sum())
    mean = np.average(curves, axis=0, weights=weights)
    error = np.std(np.array(curves)[:, mean.argmin()], ddof=1) / 2
    good = mean <= mean.min() + 1e-12 + standard_errors * error
    return min(np.array(tried)[good][-1], steps[-1])


@pytest.mark.parametrize("groups", [None, np.arange(150) % 9], ids=["rows", "groups"])
@pytest.mark.parametrize("standard_errors", [0, 1])
@pytest.mark.parametrize("classes", [0, 3])
def test_best_alpha_is_what_pruning_each_fold_finds(classes, standard_errors, groups):
    data = dataset(150, classes=classes, weighted=True)
    loss = np.not_equal if classes else lambda y, predicted: (y - predicted) ** 2
    options = {"standard_errors": standard_errors, "seed": 3, "groups": groups}
    expected = by_pruning_each_fold(data, loss=loss, **options)
    assert pt.best_alpha(data, learner=small, k=4, **options) == pytest.approx(expected)


def test_best_alpha_follows_a_users_loss():
    data, perverse = dataset(150), lambda y, predicted: (predicted + y) ** 2
    found = pt.best_alpha(data, learner=small, k=4, loss=perverse)
    assert found == pytest.approx(by_pruning_each_fold(data, 0, perverse))
    assert found != pt.best_alpha(data, learner=small, k=4)


def test_on_noise_best_alpha_prunes_to_the_root():
    data = pt.regression(table(200)[0], table(200, seed=1)[1])
    assert pt.prune_at(pt.grow(data), pt.best_alpha(data, standard_errors=1)).n_leaves == 1


@pytest.mark.parametrize("groups", [None, np.arange(100) % 7], ids=["rows", "groups"])
def test_to_best_alpha_rows_of_no_weight_are_as_if_dropped(groups):
    data, kept = pt.take(dataset(100), np.arange(100)[::-1]), np.arange(100) % 3 > 0
    find = partial(pt.best_alpha, learner=small, groups=groups)
    assert find(pt.reweight(data, kept)) == find(pt.take(data, kept)) > 0


def test_an_infinite_loss_is_refused_rather_than_averaged():
    def certain_and_wrong(y, value):
        return np.where((y * value).sum(axis=1) == 0, np.inf, 0)

    with pytest.raises(ValueError, match="'certain_and_wrong' is infinite"):
        pt.best_alpha(dataset(60, classes=2), loss=certain_and_wrong)


@pytest.mark.parametrize("alpha", [-0.1, math.nan, "0.1"])
def test_prune_at_refuses_a_bad_alpha(alpha):
    with pytest.raises((ValueError, TypeError), match="alpha="):
        pt.prune_at(pt.grow(dataset(10)), alpha)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 1}, "k=1"),
        ({"standard_errors": -1}, "standard_errors=-1"),
        ({"learner": partial(pt.bag, size=2)}, "not a Tree"),
    ],
)
def test_best_alpha_refuses_bad_options(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        pt.best_alpha(dataset(10), **options)


STEPS = pt.grow(pt.regression({"x": range(6)}, [0, 0, 0, 9, 9, 9]))


@pytest.mark.parametrize("values", [(8, 10), (9, 9)])
def test_a_split_added_by_hand_survives_alpha_zero(values):
    split = pt.Branch(pt.Threshold("x", 4), *map(pt.Leaf, values))
    edited = pt.replace_at(STEPS, ["right"], split)
    assert pt.prune_at(edited, 0) == edited
    assert [leaves for _, leaves in pt.pruning_path(edited)] == [3, 2, 1]


@pytest.mark.parametrize(
    ("classes", "criterion"), [(3, pt.gini), (3, pt.entropy), (0, pt.squared_error)]
)
def test_splits_written_by_hand_are_worth_what_their_children_say(classes, criterion):
    tree = pt.grow(dataset(80, classes=classes, weighted=True), criterion=criterion, max_depth=3)
    root = pt.fold(tree, lambda leaf: leaf, lambda b, left, right: pt.Branch(b.split, left, right))
    path = pt.pruning_path(pt.with_root(tree, root))
    np.testing.assert_allclose(path, pt.pruning_path(tree), atol=1e-12)


@pytest.mark.parametrize("gain", [math.nan, 0.0])
def test_a_split_whose_worth_cannot_be_known_is_refused(gain):
    bare = pt.Branch(pt.Threshold("x", 4), pt.Leaf(1), pt.Leaf(2), gain=gain)
    for prune in (partial(pt.prune_at, alpha=0), pt.pruning_path):
        with pytest.raises(ValueError, match=r"pt\.refit"):
            prune(pt.with_root(STEPS, bare))


def test_a_hand_made_split_under_a_users_criterion_is_refused():
    mine = pt.grow(dataset(30, classes=2), criterion=lambda p: 1 - (p**3).sum(axis=-1))
    root = pt.Branch(mine.root.split, mine.root.left, mine.root.right)
    with pytest.raises(ValueError, match="never measured"):
        pt.prune_at(pt.with_root(mine, root), 0)


def test_depth_is_no_limit():
    tree = staircase(3000)
    assert pt.prune_at(tree, 0) == tree
    assert pt.pruning_path(tree)[-1][1] == pt.prune_at(tree, 1).n_leaves == 1
    assert pt.prune(tree, pt.regression(np.c_[:3000], np.arange(3000) % 2)) == tree


def rare(rows, seed):
    """About 5% positives, nowhere in the majority."""
    rng = np.random.default_rng(seed)
    X = rng.random((rows, 3))
    return pt.classification(X, rng.random(rows) < np.where(X[:, 0] > 0.85, 0.3, 0.01))


@pytest.mark.parametrize("metric", [pt.metrics.brier, pt.metrics.log_loss, pt.metrics.auc])
def test_a_metric_of_probabilities_keeps_the_splits_that_find_a_rare_class(metric):
    data = rare(1500, seed=0)
    tree = small(data)
    assert pt.prune_at(tree, pt.best_alpha(data, learner=small)).n_leaves == 1
    pruned = pt.prune_at(tree, pt.best_alpha(data, learner=small, metric=metric))
    assert pt.score(pruned, rare(3000, seed=1), metric=pt.metrics.auc) > 0.8


@pytest.mark.parametrize("standard_errors", [0, 1])
@pytest.mark.parametrize(
    ("classes", "metric"),
    [
        (2, pt.metrics.auc),
        (2, pt.metrics.brier),
        (3, pt.metrics.log_loss),
        (0, pt.metrics.mae),
        (0, pt.metrics.pinball(0.8)),
    ],
    ids=str,
)
def test_best_alpha_by_a_metric_is_what_scoring_each_fold_finds(classes, metric, standard_errors):
    data, sign = dataset(150, classes=classes, weighted=True), -1 if metric.higher_is_better else 1
    expected = by_scoring_each_fold(
        data, standard_errors, lambda tree, held: sign * pt.score(tree, held, metric=metric)
    )
    found = pt.best_alpha(data, learner=small, k=4, metric=metric, standard_errors=standard_errors)
    assert found == pytest.approx(expected)


def test_a_long_path_is_thinned_for_a_metric_with_no_loss_for_each_row():
    data, calls = dataset(400), []

    def mean_error(y, predicted):
        calls.append(len(y))
        return np.abs(y - predicted).mean()

    assert len(pt.pruning_path(pt.grow(data))) > 300
    found = pt.best_alpha(data, k=2, metric=mean_error)
    assert found == pytest.approx(pt.best_alpha(data, k=2, metric=pt.metrics.mae), rel=0.2)
    assert len(calls) < 2 * 200


def test_best_alpha_takes_the_users_folds():
    """The sign of the effect turns with time, so only random folds find it worth a split."""
    time, x = np.arange(400), np.random.default_rng(0).normal(size=400)
    data = pt.regression({"time": time, "x": x}, np.sign(x) * np.where(time < 300, 1, -1))
    assert pt.best_alpha(data, folds=pt.folds(data, 3, seed=1)) == pt.best_alpha(data, k=3, seed=1)
    future = [(time < 300, time >= 300)]
    leaves = [
        pt.prune_at(pt.grow(data), pt.best_alpha(data, folds=f)).n_leaves for f in (None, future)
    ]
    assert leaves[0] > leaves[1] == 1
    with pytest.raises(ValueError, match="several folds"):
        pt.best_alpha(data, folds=future, standard_errors=1)
