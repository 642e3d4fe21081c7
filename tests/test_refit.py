"""The same splits with fresh numbers."""

import numpy as np
import pytest

import puretree as pt
from tests.toys import dataset, matrix, table


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("classes", "criterion"), [(0, None), (2, None), (4, pt.entropy)])
def test_refitting_on_the_training_data_changes_nothing(classes, criterion, weighted):
    data = dataset(80, classes=classes, weighted=weighted)
    tree = pt.grow(data, criterion=criterion)
    assert pt.refit(tree, data) == tree


def test_categories_and_missing_values_refit_to_the_same_tree(penguins):
    data = pt.classification(penguins, "species")
    assert pt.refit(pt.grow(data), data) == pt.grow(data)


def test_every_node_gets_the_numbers_of_the_rows_that_reach_it():
    tree, fresh = pt.grow(dataset(), max_depth=3), dataset(400, seed=1, weighted=True)
    old, y, weights = dict(pt.nodes(tree)), fresh.y, fresh.weights

    def squares(rows):
        return weights[rows] @ (y[rows] - np.average(y[rows], weights=weights[rows])) ** 2

    reach = {(): np.ones(400, bool)}
    for path, node in pt.nodes(pt.refit(tree, fresh)):
        rows = reach[path]
        assert (node.rows, node.weight) == pytest.approx((rows.sum(), weights[rows].sum()))
        assert node.value == pytest.approx(np.average(y[rows], weights=weights[rows]))
        if isinstance(node, pt.Branch):
            assert node.split == old[path].split
            left = rows & (fresh.X[node.split.feature] < node.split.threshold)
            reach[*path, "left"], reach[*path, "right"] = left, rows & ~left
            removed = squares(rows) - squares(left) - squares(rows & ~left)
            assert node.gain == pytest.approx(removed / node.weight)


def test_an_unreached_node_takes_its_parents_value():
    tree = pt.grow(pt.regression([[0], [1], [10], [11]], [0, 2, 100, 102]))
    root = pt.refit(tree, pt.regression([[0], [1], [11]], [4, 6, 9], weights=[1, 1, 0])).root
    assert (root.value, root.gain, root.left.gain) == (5, 0, 1)
    assert root.right.left == root.right.right == pt.Leaf(5, 0, 0)


def test_children_are_not_swapped_when_the_other_becomes_heavier():
    tree = pt.grow(pt.regression({"c": ["a", "b", "b"]}, [1, 2, 2]))
    root = pt.refit(tree, pt.regression({"c": ["a", "a", "a", "new"]}, [5, 5, 5, 7])).root
    assert root.split == tree.root.split
    assert (root.left, root.right) == (pt.Leaf(5, 3, 3), pt.Leaf(7, 1, 1))


def test_old_classes_stay_and_new_ones_join_them():
    tree = pt.grow(pt.classification([[0], [1]], ["b", "c"]))
    renewed = pt.refit(tree, pt.classification([[0], [1], [1]], ["c", "a", "c"]))
    assert renewed.classes == ("a", "b", "c")
    assert pt.predict_proba(renewed, [[0], [1]]).tolist() == [[0, 0, 1], [0.5, 0, 0.5]]


def test_a_tree_written_by_hand_gets_its_numbers():
    data = pt.regression({"age": [10, 20, 30, 40]}, [1, 3, 5, 11])
    sketch = pt.Branch(pt.Threshold("age", 30), pt.Leaf(0), pt.Leaf(0))
    root = pt.refit(pt.with_root(pt.grow(data), sketch), data).root
    assert root == pt.Branch(sketch.split, pt.Leaf(2, 2, 2), pt.Leaf(8, 2, 2), gain=9)


def test_a_classifiers_regions_can_take_the_means_of_another_target():
    tree, (X, y, _) = pt.grow(dataset(classes=2), max_depth=2), table()
    leaves = pt.apply(tree, X)
    means = [y[leaves == leaf].mean() for leaf in leaves]
    np.testing.assert_allclose(pt.predict(pt.refit(tree, dataset()), X), means)


def test_a_users_criterion_must_be_passed_again_even_under_a_built_in_name():
    def gini(p):
        return np.sqrt(p * (1 - p)).sum(axis=-1)

    data = dataset(60, classes=2)
    tree = pt.grow(data, criterion=gini)
    with pytest.raises(ValueError, match="criterion="):
        pt.refit(tree, data)
    assert pt.refit(tree, data, criterion=gini) == tree


def test_refit_refuses_data_without_the_trees_columns():
    data = dataset(20)
    with pytest.raises(ValueError, match="no column 'x1'"):
        pt.refit(pt.grow(data), pt.regression({"x0": matrix(data)[:, 0]}, data.y))


def arms(y):
    treated, outcome = y[..., 0], y[..., 1]
    return np.stack([treated, 1 - treated, treated * outcome, (1 - treated) * outcome], axis=-1)


def effect(total):
    return total[..., 3] / total[..., 1] - total[..., 4] / total[..., 2]


def uplift(left, right):
    share = left[..., 0] / (left + right)[..., 0]
    both_arms = np.minimum(left, right)[..., 1:3].min(axis=-1) > 0
    return np.where(both_arms, share * (1 - share) * (effect(left) - effect(right)) ** 2, -np.inf)


@pytest.mark.parametrize("kernels", ["numpy", "numba"])
@pytest.mark.parametrize("depth", [1, 3])
def test_a_split_is_removed_if_the_criterion_has_no_value_for_a_side(kernels, depth, monkeypatch):
    monkeypatch.setenv("PURETREE_KERNELS", kernels)
    criterion = pt.Criterion(uplift, statistics=arms, value=effect)
    rng = np.random.default_rng(0)
    age, treated = rng.uniform(20, 80, 1000), rng.integers(2, size=1000)
    bought = rng.random(1000) < 0.2 + 0.5 * treated * (age < 50)
    trial = pt.regression({"age": age}, np.c_[treated, bought])
    tree = pt.grow(trial, criterion=criterion, max_depth=depth, min_samples_leaf=100)
    kept = (treated == 1) | (age > 60)
    refitted = pt.refit(tree, pt.take(trial, kept), criterion=criterion)
    assert tree.n_leaves > 1 and refitted.n_leaves == 1
    difference = bought[treated == 1].mean() - bought[kept & (treated == 0)].mean()
    assert refitted.root.value == pytest.approx(difference)
    with pytest.raises(ValueError, match="value of criterion 'uplift'"):  # even the root has none
        pt.refit(tree, pt.take(trial, treated == 1), criterion=criterion)
