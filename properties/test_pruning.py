"""Both kinds of pruning against a list of every pruning."""

import numpy as np
import pytest
from hypothesis import given

import puretree as pt
from properties import oracles
from properties.problems import BUILT_IN, problems


def held_loss(root, held):
    total = 0
    for node, _, rows in oracles.regions(root, held):
        if isinstance(node, pt.Leaf) and held.classes:
            total += held.weights[rows] @ (held.targets[rows] != np.argmax(node.value))
        elif isinstance(node, pt.Leaf):
            total += held.weights[rows] @ ((held.targets[rows] - node.value) ** 2).sum(axis=1)
    return total


def halves(data):
    return pt.take(data, slice(0, None, 2)), pt.take(data, [0, *range(1, len(data), 2)])


def smallest_of_the_best(prunings, costs):
    best = [p for p, cost in zip(prunings, costs, strict=True) if cost <= min(costs) + 1e-11]
    return min(best, key=lambda pruning: len(oracles.leaves(pruning)))


@given(problems(BUILT_IN))
def test_prune_never_raises_the_validation_loss_and_has_nothing_to_add(problem):
    train, held = halves(problem[0])
    tree = pt.grow(train, criterion=problem[1])
    pruned = pt.prune(tree, held)
    assert held_loss(pruned.root, held) <= held_loss(tree.root, held) + 1e-9
    assert pt.prune(pruned, held) == pruned


@given(problems(BUILT_IN, rows=(30, 60)))
def test_prune_is_the_smallest_pruning_that_no_other_beats(problem):
    train, held = halves(problem[0])
    tree = pt.grow(train, criterion=problem[1], max_leaf_nodes=7)
    prunings = oracles.prunings(tree.root)
    best = smallest_of_the_best(prunings, [held_loss(pruning, held) for pruning in prunings])
    assert pt.prune(tree, held).root == best


@given(problems(BUILT_IN, rows=(12, 40)))
def test_prune_at_and_its_path_minimise_loss_plus_alpha_times_leaves(problem):
    data, criterion, _ = problem
    tree, y = pt.grow(data, criterion=criterion, max_leaf_nodes=7), oracles.targets(data)

    def training_loss(root):
        return sum(
            data.weights[rows].sum() * oracles.loss(criterion.name, y[rows], data.weights[rows])
            for node, _, rows in oracles.regions(root, data)
            if isinstance(node, pt.Leaf)
        )

    prunings = oracles.prunings(tree.root)
    losses = np.array([training_loss(pruning) for pruning in prunings]) / data.weights.sum()
    sizes = np.array([len(oracles.leaves(pruning)) for pruning in prunings])

    # The lower convex hull of (leaves, loss), from the best fit down to the root.
    hull = [(0.0, sizes[losses <= losses.min() + 1e-11].min())]
    while (size := hull[-1][1]) > 1:
        fewer = sizes < size
        alphas = (losses[fewer] - losses[sizes == size].min()) / (size - sizes[fewer])
        hull.append((alphas.min(), sizes[fewer][alphas <= alphas.min() + 1e-11].min()))
    path = pt.pruning_path(tree)
    assert np.array(path) == pytest.approx(np.array(hull), abs=1e-10)

    steps = np.array([alpha for alpha, _ in path])
    for alpha in [*steps, *(steps[1:] * 0.999), 2 * steps[-1] + 1]:
        best = smallest_of_the_best(prunings, losses + alpha * sizes)
        assert pt.prune_at(tree, alpha).root == best
