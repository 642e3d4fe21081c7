"""Pruning against a validation set."""

from itertools import product

import numpy as np
import pytest

import puretree as pt
from tests.toys import dataset


def prunings(node):
    """Every pruning of a node, by brute force."""
    yield pt.Leaf(node.value, node.rows, node.weight)
    if isinstance(node, pt.Branch):
        for left, right in product(list(prunings(node.left)), list(prunings(node.right))):
            yield pt.Branch(node.split, left, right, node.value, node.rows, node.weight, node.gain)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("classes", [0, 3])
def test_prune_finds_the_smallest_of_the_best_prunings(classes, weighted):
    tree = pt.grow(dataset(40, classes=classes), max_leaf_nodes=10)
    held = dataset(30, classes=classes, seed=1, weighted=weighted)
    every = [pt.with_root(tree, node) for node in prunings(tree.root)]
    best = max(every, key=lambda each: (round(pt.score(each, held), 10), -each.n_leaves))
    assert 1 < best.n_leaves < tree.n_leaves
    assert pt.prune(tree, held) == best


def test_a_tie_collapses_and_so_does_a_branch_that_no_row_reaches():
    tree = pt.grow(pt.regression([[0], [1], [10], [11]], [0, 2, 100, 102]))
    assert pt.prune(tree, pt.regression([[0], [10]], [0.4, 100])).n_leaves == 4
    assert pt.prune(tree, pt.regression([[0], [10]], [0.5, 100])).root.left == pt.Leaf(1, 2, 2)
    assert pt.prune(tree, pt.regression([[0]], [0])).root.right == pt.Leaf(101, 2, 2)


def test_a_users_loss_decides_what_is_pruned():
    tree = pt.grow(pt.regression([[0], [1]], [0, 2]))
    held = pt.regression([[0], [0], [0]], [0, 0, 9])
    assert pt.prune(tree, held).n_leaves == 1
    assert pt.prune(tree, held, loss=lambda y, value: np.abs(y - value)) == tree


def test_held_labels_are_matched_by_name_and_an_unseen_one_is_always_wrong():
    tree = pt.grow(pt.classification([[0], [1], [2]], ["b", "b", "c"]))
    assert pt.prune(tree, pt.classification([[2], [2], [2]], ["a", "a", "c"])) == tree
    assert pt.prune(tree, pt.classification([[2], [2]], ["b", "z"])).n_leaves == 1


def test_pruning_keeps_the_subsets_of_the_splits_that_stay(penguins):
    train, held = pt.holdout(pt.regression(penguins.dropna(), "body_mass_g"), 0.4)
    tree = pt.grow(train)
    before, after = dict(pt.nodes(tree)), dict(pt.nodes(pt.prune(tree, held)))
    kept = {path: node.split for path, node in after.items() if isinstance(node, pt.Branch)}
    assert len(after) < len(before) / 2
    assert sum(isinstance(split, pt.Subset) for split in kept.values()) > 1
    assert kept == {path: before[path].split for path in kept}


def test_a_criterion_with_its_own_values_needs_a_loss():
    doubled = pt.Criterion(pt.squared_error.gain, value=lambda t: 2 * t[..., 1] / t[..., 0])
    data, held = dataset(60), dataset(60, seed=1)
    tree = pt.grow(data, criterion=doubled, min_samples_leaf=3)
    with pytest.raises(ValueError, match="Pass loss="):
        pt.prune(tree, held)
    pruned = pt.prune(tree, held, loss=lambda y, value: (y - value / 2) ** 2)
    plain = pt.prune(pt.grow(data, min_samples_leaf=3), held)
    np.testing.assert_allclose(pt.predict(pruned, data), 2 * pt.predict(plain, data))


@pytest.mark.parametrize(
    ("held", "loss", "error", "message"),
    [
        (dataset(20, classes=2), None, ValueError, "pt.regression"),
        (pt.regression(np.eye(4), np.eye(4)), None, ValueError, "4 targets"),
        (np.eye(4), None, TypeError, "held is a ndarray"),
        (dataset(20), "squared", TypeError, "loss='squared'"),
        (dataset(20), lambda y, value: 1.0, ValueError, "a number for each row"),
        (dataset(20), lambda y, value: y * np.nan, ValueError, "NaN"),
    ],
)
def test_prune_refuses_what_it_cannot_judge_by(held, loss, error, message):
    with pytest.raises(error, match=message):
        pt.prune(pt.grow(dataset(20)), held, loss=loss)


@pytest.mark.parametrize(
    ("classes", "metric"),
    [
        (3, pt.metrics.accuracy),
        (2, pt.metrics.brier),
        (3, pt.metrics.brier),
        (3, pt.metrics.log_loss),
        (0, pt.metrics.r2),
        (0, pt.metrics.rmse),
        (0, pt.metrics.mae),
    ],
    ids=str,
)
def test_prune_by_a_metric_finds_the_pruning_that_scores_best(classes, metric):
    tree = pt.grow(dataset(60, classes=classes), max_leaf_nodes=8)
    held = dataset(40, classes=classes, seed=1, weighted=True)
    sign = 1 if metric.higher_is_better else -1

    def merit(each):
        return round(sign * pt.score(each, held, metric=metric), 10), -each.n_leaves

    best = max((pt.with_root(tree, node) for node in prunings(tree.root)), key=merit)
    assert pt.prune(tree, held, metric=metric) == best


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": pt.metrics.auc}, "pt.best_alpha"),
        ({"metric": pt.metrics.mae}, "needs values"),
        ({"loss": pt.metrics.brier}, "Pass it as metric="),
        ({"loss": np.subtract, "metric": pt.metrics.brier}, "only one"),
    ],
)
def test_prune_refuses_a_metric_that_it_cannot_use(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        pt.prune(pt.grow(dataset(20, classes=2)), dataset(20, classes=2), **options)
