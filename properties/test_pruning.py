"""Both kinds of pruning against a list of every pruning."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import puretree as pt
from properties import oracles
from puretree import strategies


def problems(min_rows):
    """``(data, criterion)``. Targets stay near 1 in size, as the oracles' tolerances assume."""
    options = {"min_rows": min_rows, "max_rows": 60, "max_levels": 8, "extreme": False}
    impurities = st.sampled_from([pt.gini, pt.entropy, pt.misclassification])
    classes = strategies.datasets("classification", **options)
    many_classes = strategies.datasets(n_classes=11, **options)
    numbers = strategies.datasets("regression", **options)
    counts = strategies.datasets(targets=st.integers(0, 5), **options)
    return st.one_of(
        st.tuples(classes, impurities),
        st.tuples(many_classes, impurities),
        st.tuples(numbers, st.just(pt.squared_error)),
        st.tuples(counts, st.just(pt.poisson)),
    )


def held_loss(root, held):
    total = 0
    for node, _, rows in oracles.regions(root, held):
        if isinstance(node, pt.Leaf) and held.classes:
            total += held.weights[rows] @ (held.targets[rows] != np.argmax(node.value))
        elif isinstance(node, pt.Leaf):
            total += held.weights[rows] @ ((held.targets[rows] - node.value) ** 2).sum(axis=1)
    return total


def halves(data):
    """Every other row, and the rest. Both have the heaviest row, so that neither is weightless."""
    heaviest = int(data.weights.argmax())
    return (pt.take(data, [heaviest, *range(first, len(data), 2)]) for first in (0, 1))


def smallest_of_the_best(prunings, costs):
    best = [p for p, cost in zip(prunings, costs, strict=True) if cost <= min(costs) + 1e-11]
    return min(best, key=lambda pruning: len(oracles.leaves(pruning)))


@given(problems(min_rows=8))
def test_prune_never_raises_the_validation_loss_and_has_nothing_to_add(problem):
    train, held = halves(problem[0])
    tree = pt.grow(train, criterion=problem[1])
    pruned = pt.prune(tree, held)
    assert held_loss(pruned.root, held) <= held_loss(tree.root, held) + 1e-9
    assert pt.prune(pruned, held) == pruned


@given(problems(min_rows=30))
def test_prune_is_the_smallest_pruning_that_no_other_beats(problem):
    train, held = halves(problem[0])
    tree = pt.grow(train, criterion=problem[1], max_leaf_nodes=7)
    prunings = oracles.prunings(tree.root)
    best = smallest_of_the_best(prunings, [held_loss(pruning, held) for pruning in prunings])
    assert pt.prune(tree, held).root == best


@given(problems(min_rows=12))
def test_prune_at_and_its_path_minimise_loss_plus_alpha_times_leaves(problem):
    data, criterion = problem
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


@given(strategies.trees(), st.data())
def test_a_split_added_by_hand_anywhere_survives_alpha_zero(tree, choices):
    leaves = [(path, node) for path, node in pt.nodes(tree) if isinstance(node, pt.Leaf)]
    path, replaced = choices.draw(st.sampled_from(leaves))
    children = (pt.Leaf(choices.draw(st.sampled_from(leaves))[1].value) for _ in range(2))
    edited = pt.replace_at(tree, path, pt.Branch(pt.IsMissing("x0"), *children))
    added = dict(pt.nodes(edited))[path]
    assert (added.rows, added.weight) == (replaced.rows, replaced.weight)
    assert dict(pt.nodes(pt.prune_at(edited, 0)))[path] == added
