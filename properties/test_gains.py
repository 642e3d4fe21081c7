"""The losses and their gains, in their exact forms."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import puretree as pt
from properties import oracles
from puretree import strategies

IMPURITIES = [pt.misclassification, pt.entropy, pt.gini]
samples = strategies.arrays(np.linspace(0, 20, 81), 3, 8)  # two sets of targets, and weights


def sums(y, weights):
    return np.r_[weights.sum(), weights @ y]


@given(strategies.splits())
def test_gain_is_the_parents_loss_less_the_childrens_weighted_by_size(split):
    k = len(split[0])
    y, left = np.tile(np.eye(k), (2, 1)), np.arange(2 * k) < k
    for impurity in IMPURITIES:
        expected = oracles.gains(impurity.name, y, np.concatenate(split), left)
        assert pt.split_gain(impurity, *split) == pytest.approx(expected, abs=1e-13)


@given(strategies.splits())
@example(([700, 100], [200, 0]))
@example(([3, 3, 1], [0, 5, 5]))
@example(([3, 2, 1], [0, 5, 5]))
def test_misclassification_gains_nothing_exactly_when_the_children_share_a_commonest_class(split):
    left, right = map(np.array, split)
    shared = ((left == left.max()) & (right == right.max())).any()
    gain = pt.split_gain(pt.misclassification, left, right)
    assert abs(gain) < 1e-15 if shared else gain > 0.999 / (left + right).sum()


@given(strategies.splits())
@example(([1, 2, 0], [3, 6, 0]))
def test_gini_and_entropy_gain_exactly_when_the_children_differ(split):
    left, right = ([Fraction(int(c), int(sum(side))) for c in side] for side in split)
    for impurity in (pt.gini, pt.entropy):
        gain = pt.split_gain(impurity, *split)
        assert abs(gain) < 1e-15 if left == right else gain > 1e-15


@given(strategies.proportions())
@example(np.full(4, 0.25))
@example(np.array([0.0, 1.0]))
def test_each_loss_is_zero_only_when_pure_and_greatest_only_when_even(p):
    for impurity, most in zip(
        IMPURITIES, [1 - 1 / len(p), math.log2(len(p)), 1 - 1 / len(p)], strict=True
    ):
        assert 0 <= impurity(p) <= most + 1e-15
        assert (impurity(p) == 0) == (p.max() == 1)
        assert (impurity(p) > most - 1e-15) == (np.ptp(p) == 0)


@given(samples, st.floats(-5, 5))
def test_the_mean_minimises_squared_error(sample, step):
    y, weights = sample[0], sample[2] + 1
    value = pt.grow(pt.regression([[0]] * len(y), y, weights=weights)).root.value
    here, there = (np.average((y - c) ** 2, weights=weights) for c in (value, value + step))
    assert there - here == pytest.approx(step**2, abs=1e-11)


@given(samples, st.integers(1, 7), st.integers(1, 2))
def test_squared_error_gains_the_variance_between_the_children(sample, cut, outputs):
    y, weights, left = sample[:outputs].T, sample[2] + 1, np.arange(8) < cut
    a, b = (np.average(y[side], axis=0, weights=weights[side]) for side in (left, ~left))
    between = oracles.loss("squared_error", np.where(left[:, None], a, b), weights)
    gain = pt.squared_error.gain(sums(y, weights * left), sums(y, weights * ~left))
    removed = oracles.gains("squared_error", y, weights, left)
    assert [between, removed] == pytest.approx([gain, gain], abs=1e-11)


@given(samples, st.integers(1, 7), st.integers(1, 2))
def test_poisson_gains_the_half_deviance_that_a_split_removes(sample, cut, outputs):
    y, weights, left = np.maximum(sample[:outputs].T - 9, 0), sample[2] + 1, np.arange(8) < cut
    gain = pt.poisson.gain(sums(y, weights * left), sums(y, weights * ~left))
    eventless = (y[left].any(axis=0) != y[~left].any(axis=0)).any()
    removed = -np.inf if eventless else oracles.gains("poisson", y, weights, left)
    assert gain == pytest.approx(removed, abs=1e-11)


@given(samples, st.integers(1, 7), st.sampled_from([0, 0.5, 30]))
def test_a_newton_step_minimises_the_quadratic_model_and_gains_its_decrease(sample, cut, l2):
    y, weights, left = np.c_[sample[0] - 10, sample[1] + 0.1], sample[2] + 1, np.arange(8) < cut
    criterion, a, b = pt.newton(l2), sums(y, weights * left), sums(y, weights * ~left)

    def model(total, aside=0.0):
        step = criterion.value(total) + aside
        return total[1] * step + (total[2] + l2) * step**2 / 2

    assert model(a) < min(model(a, -1e-4), model(a, 1e-4))
    decrease = (model(a + b) - model(a) - model(b)) / weights.sum()
    assert criterion.gain(a, b) == pytest.approx(decrease, abs=1e-10)


@pytest.mark.parametrize("levels", range(2, 9))
def test_growth_tries_each_of_the_distinct_splits_of_a_category(levels):
    seen = set()

    def watch(left, right):
        if np.ndim(left) == 2:
            seen.update(map(frozenset, np.c_[left[:, 0], right[:, 0]].tolist()))
        return left[..., 0] * 0

    weights = 2 ** np.arange(levels)  # so that a subset's weight names it
    data = pt.regression({"x": [*"abcdefgh"[:levels]]}, np.arange(levels), weights=weights)
    pt.grow(data, criterion=pt.Criterion(watch), max_depth=1)
    assert sum(sum(pair) == weights.sum() for pair in seen) == 2 ** (levels - 1) - 1


@given(
    st.lists(st.tuples(st.integers(1, 49), st.integers(0, 6)), min_size=2, max_size=8),
    st.sampled_from([*IMPURITIES, pt.squared_error, pt.poisson]),
)
def test_some_best_subset_is_a_cut_in_the_order_of_the_means(drawn, criterion):
    levels, (weights, sixths) = len(drawn), np.transpose(drawn)
    share = sixths / 6 + (criterion is pt.poisson)  # which forbids a child without events
    y = np.c_[1 - share, share] if criterion in IMPURITIES else 5 * share[:, None]
    key = (criterion.order or pt.squared_error.order)(np.c_[weights, weights[:, None] * y])
    assert key == pytest.approx(y[:, -1])
    cuts = np.argsort(np.argsort(key)) < np.arange(1, levels)[:, None]
    subsets = oracles.every_split(range(levels), categorical=True)
    best, cut = (oracles.gains(criterion.name, y, weights, s).max() for s in (subsets, cuts))
    assert cut == pytest.approx(best, abs=1e-12)


def test_the_order_fails_when_a_leaf_limit_rules_out_its_cuts_and_growth_knows():
    data = pt.regression({"x": [*"abbbc"]}, [0, 1, 1, 1, 9])
    assert pt.grow(data, min_samples_leaf=2).root.split.categories == {"a", "c"}
