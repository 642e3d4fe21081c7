"""What averaging and boosting promise."""

import math
from functools import partial
from itertools import islice

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import puretree as pt
from puretree import strategies

variances, sizes = st.floats(0.01, 100), st.integers(2, 40)
errors = st.integers(1, 999).map(lambda n: n / 1000)


@given(variances, st.floats(0, 1), sizes)
def test_the_variance_of_a_mean_follows_from_the_covariance_matrix(variance, position, size):
    least = -1 / (size - 1)
    rho = min(least + position * (1 - least), 1)
    covariance = variance * np.where(np.eye(size), 1, rho)
    assert pt.variance_of_mean(variance, rho, size) == pytest.approx(covariance.mean(), abs=1e-11)


@pytest.mark.parametrize(("rho", "size"), [(0.0, 5), (0.3, 10), (0.9, 3), (-0.2, 4)])
def test_the_variance_of_a_mean_agrees_with_simulation(rho, size):
    covariance = 4 * np.where(np.eye(size), 1, rho)
    members = np.random.default_rng(0).multivariate_normal(np.zeros(size), covariance, 40_000)
    assert pt.variance_of_mean(4, rho, size) == pytest.approx(members.mean(axis=1).var(), rel=0.03)


@given(variances, st.floats(0, 1), sizes)
def test_averaging_removes_only_the_variance_that_members_do_not_share(variance, rho, size):
    assert pt.variance_of_mean(variance, 0, size) == pytest.approx(variance / size)
    assert pt.variance_of_mean(variance, 1, size) == variance
    assert pt.variance_of_mean(variance, rho, 10**12) == pytest.approx(rho * variance, abs=1e-9)


@pytest.mark.parametrize("n", [1, 2, 5, 200])
def test_a_bootstrap_draws_n_rows_and_leaves_each_out_with_the_stated_chance(n):
    data, bags = pt.regression([[0]] * n, [0] * n), 2000
    counts = np.array([pt.bootstrap(data, seed) for seed in range(bags)])
    chance = (1 - 1 / n) ** n
    error = math.sqrt(chance * (1 - chance) / bags)
    assert (counts.sum(axis=1) == n).all()
    assert np.abs((counts == 0).mean(axis=0) - chance).max() <= 5 * error
    assert abs((counts == 0).mean() - chance) <= 5 * error / math.sqrt(n)


@given(strategies.datasets(extreme=False), st.integers(1, 4))
def test_a_bag_is_its_members_mean_and_errs_no_more_than_their_average(data, size):
    model = pt.bag(data, size=size)
    predict = pt.predict if data.classes is None else pt.predict_proba
    y = data.y if data.classes is None else np.eye(len(data.classes))[data.y]
    each, together = np.array([predict(member, data) for member in model]), predict(model, data)
    assert together == pytest.approx(each.mean(axis=0), abs=1e-12)
    assert ((together - y) ** 2 <= ((each - y) ** 2).mean(axis=0) + 1e-11).all()


@given(errors, errors, st.integers(2, 20))
def test_a_better_member_has_more_say_and_a_guess_has_none(a, b, k):
    assert (pt.samme.say(a, k) > pt.samme.say(b, k)) == (a < b)
    assert pt.samme.say(a, k) == pytest.approx(math.log((1 - a) / a * (k - 1)), abs=1e-12)
    assert pt.samme.say(1 - 1 / k, k) == pytest.approx(0, abs=1e-12)


SAMPLERS = [
    pt.bootstrap,
    pt.stratified_bootstrap,
    pt.balanced_bootstrap,
    pt.subsample(0.5),
    pt.block_bootstrap(1),
    pt.group_bootstrap(lambda data: data.index // 2),
]
ALL_WEIGHTS = ("equal", "whole", "fractional", "extreme")


@given(
    strategies.datasets("classification", weights=ALL_WEIGHTS),
    st.lists(st.integers(0, 29), max_size=20),
    st.sampled_from(SAMPLERS),
)
def test_no_row_is_both_learnt_from_and_out_of_bag(data, repeated, sampler):
    data, seen = pt.take(data, [*range(len(data)), *(row % len(data) for row in repeated)]), []

    def learner(sample, *, seed):
        seen.append(sample)
        return pt.grow(sample, max_depth=0)

    model = pt.bag(data, learner=learner, size=1, sampler=sampler)
    learnt = np.isin(data.origin, seen[0].origin)
    assert seen[0].weights.all() and len(seen[0]) == learnt.sum()
    drawn = sampler(data, model.sampling.seeds[0]) > 0
    may_be_thinned = sampler not in SAMPLERS[:3] and (len(repeated) or np.ptp(data.weights))
    assert (learnt <= drawn).all() if may_be_thinned else (learnt == drawn).all()
    if data.weights[~drawn].any():
        assert pt.out_of_bag(model, data, sampler=sampler).missing.tolist() == drawn.tolist()


@given(strategies.datasets(weights=ALL_WEIGHTS), st.sampled_from([1, 0.3]))
def test_a_forest_is_the_bag_of_trees_grown_on_their_own_rows(data, leaf):
    options = {"max_features": 1, "min_samples_leaf": leaf}
    bag = pt.bag(data, learner=lambda data, seed: pt.grow(data, seed=seed, **options), size=2)
    assert pt.random_forest(data, size=2, **options) == bag


@st.composite
def boosted(draw, classes=None, **options):
    """A data set and up to six rounds on it, short of a perfect member."""
    data = draw(strategies.datasets("classification", n_classes=classes, min_rows=8))
    learner = partial(pt.grow, max_depth=draw(st.integers(1, 2)))
    assume(pt.boost_step(pt.BoostState(data), learner=learner))
    states = islice(pt.adaboost_rounds(data, learner=learner, **options), 6)
    imperfect = [state for state in states if state.error > 0]
    assume(imperfect)
    return data, imperfect


@given(strategies.datasets("classification", min_rows=8), st.integers(1, 6), st.floats(0.1, 5))
def test_once_a_member_is_perfect_so_is_the_vote(data, stumps, rate):
    state = pt.BoostState(pt.classification(data, pt.predict(pt.grow(data), data)))
    for _ in range(stumps):
        state = pt.boost_step(state, learning_rate=rate) or state
    last = pt.boost_step(state, learner=pt.grow, learning_rate=rate) or state
    assert last.members[: len(state.members)] == state.members
    assert last.error == 0 and pt.score(last.model, last.data) == 1


@given(boosted())
def test_after_each_update_the_weights_are_a_distribution_and_the_member_is_at_chance(rounds):
    data, states = rounds
    before, present = data.weights / data.weights.sum(), len(set(data.y[data.weights > 0]))
    for state in states:
        wrong = pt.predict(state.members[-1], data) != data.y
        assert state.error == pytest.approx(before @ wrong)
        assert state.weights.sum() == pytest.approx(1)
        assert ((state.weights > 0) == (data.weights > 0)).all()
        assert state.weights @ wrong == pytest.approx(1 - 1 / present)
        before = state.weights


@given(boosted(2))
def test_two_class_training_error_is_within_the_product_bound(rounds):
    data, states = rounds
    for state in states:
        bound = math.prod(2 * math.sqrt(e * (1 - e)) for e in state.errors)
        assert 1 - pt.score(state.model, data) <= bound + 1e-12


@given(st.data(), st.sampled_from([1.0, 0.3]))
def test_adaboost_is_the_vote_weighted_by_say_and_wrong_rows_grow_by_its_exponent(drawn, rate):
    data, states = drawn.draw(boosted(learning_rate=rate))
    last, present = states[-1], len(set(data.y[data.weights > 0]))
    says = rate * np.log([(1 - e) / e * (present - 1) for e in last.errors])
    votes = np.array([pt.predict(member, data) for member in last.members])
    tally = np.stack([says @ (votes == label) for label in data.classes], axis=1)
    assert pt.decision_function(last.model, data) == pytest.approx(tally)
    won = tally[np.arange(len(data)), np.searchsorted(data.classes, pt.predict(last.model, data))]
    assert won == pytest.approx(tally.max(axis=1))
    weights = data.weights * np.exp(says @ (votes != data.y))
    assert last.weights == pytest.approx(weights / weights.sum())
