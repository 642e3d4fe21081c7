"""How often each row is drawn."""

import pickle

import numpy as np
import pytest

import puretree as pt

ROWS = np.arange(60)
GROUPS = ROWS // 4
DATA = pt.classification({"row": ROWS, "group": GROUPS}, np.repeat(["a", "b", "c"], [40, 15, 5]))
SAMPLERS = [
    pt.bootstrap,
    pt.subsample(0.5),
    pt.stratified_bootstrap,
    pt.balanced_bootstrap,
    pt.group_bootstrap("group"),
    pt.group_bootstrap(GROUPS),
    pt.block_bootstrap(5),
]


def draws(sampler, data=DATA, times=300):
    return np.array([sampler(data, seed) for seed in range(times)])


def test_the_bootstrap_draws_n_rows_and_leaves_each_out_with_the_known_chance():
    counts = draws(pt.bootstrap, times=1000)
    assert (counts.sum(axis=1) == 60).all()
    assert (counts == 0).mean() == pytest.approx((1 - 1 / 60) ** 60, abs=0.005)
    np.testing.assert_allclose(counts.mean(axis=0), 1, atol=0.13)


@pytest.mark.parametrize("sampler", [pt.bootstrap, pt.stratified_bootstrap])
def test_rows_are_drawn_in_proportion_to_weights_which_then_count_once(sampler):
    weights = 1.0 + ROWS % 3 * 2
    samples = draws(sampler, pt.reweight(DATA, weights), times=2000) * weights
    times_drawn = samples / weights.mean()
    if sampler is pt.bootstrap:
        np.testing.assert_allclose(times_drawn, times_drawn.round())
    np.testing.assert_allclose(samples.mean(axis=0), weights, rtol=0.15)
    np.testing.assert_allclose((samples == 0).mean(axis=0), np.exp(-weights / 3), atol=0.08)


def test_whatever_its_weight_a_row_is_sometimes_in_and_sometimes_out():
    counts = draws(pt.bootstrap, pt.reweight(DATA, 10.0 ** (ROWS - 30)), times=2000)
    assert 0.02 < (counts == 0).mean(axis=0).min() < (counts == 0).mean(axis=0).max() < 0.93
    np.testing.assert_allclose(counts.mean(axis=0), 1, atol=0.3)


def test_a_balanced_sample_of_weighted_rows_favours_heavy_rows_within_each_class():
    weights = 1.0 + ROWS % 2 * 3
    counts = draws(pt.balanced_bootstrap, pt.reweight(DATA, weights))
    for label in "abc":
        own = DATA.y == label
        np.testing.assert_allclose(counts[:, own] @ weights[own], 5 * weights[own].mean())
    assert (counts[:, 1:40:2] > 0).mean() > 3 * (counts[:, :40:2] > 0).mean()


@pytest.mark.parametrize(("fraction", "size"), [(0.25, 15), (1, 60), (0.001, 1)])
def test_a_subsample_draws_its_share_of_distinct_rows_evenly(fraction, size):
    counts = draws(pt.subsample(fraction))
    assert ((counts == 1).sum(axis=1) == size).all() and counts.max() == 1
    np.testing.assert_allclose(counts.mean(axis=0), size / 60, atol=0.1)


@pytest.mark.parametrize(
    ("sampler", "sizes"), [(pt.stratified_bootstrap, [40, 15, 5]), (pt.balanced_bootstrap, [5] * 3)]
)
def test_samplers_within_classes_fix_each_classes_size(sampler, sizes):
    data = pt.take(DATA, ROWS * 7 % 60)
    counts = draws(sampler, data)
    assert all([each[data.y == label].sum() for label in "abc"] == sizes for each in counts)
    assert counts.any(axis=0).all() and counts.max() > 1
    with pytest.raises(ValueError, match="no classes"):
        sampler(pt.regression([[0]], [0]), 0)


@pytest.mark.parametrize("groups", ["group", GROUPS, [f"g{g:02}" for g in GROUPS]])
def test_groups_are_drawn_whole_even_after_a_holdout(groups):
    train, _ = pt.holdout(DATA, 0.3)
    group = GROUPS[train.index]
    for counts in draws(pt.group_bootstrap(groups), train, 10):
        times = dict(zip(group, counts, strict=True))
        assert counts.tolist() == [times[g] for g in group]
        assert sum(times.values()) == len(times) and 0 in times.values()


def test_blocks_are_runs_in_the_tables_original_order():
    order = ROWS * 7 % 60
    counts = draws(pt.block_bootstrap(10))
    assert (draws(pt.block_bootstrap(10), pt.take(DATA, order)) == counts[:, order]).all()
    assert (counts.sum(axis=1) == 60).all() and counts.any(axis=0).all()
    for left in counts[:30]:
        for _ in range(6):
            start = left.nonzero()[0][0]
            left[start : start + 10] -= 1
        assert not left.any()


def test_the_last_block_is_cut_to_keep_the_samples_size():
    assert (draws(pt.block_bootstrap(7), times=5).sum(axis=1) == 60).all()
    with pytest.raises(ValueError, match="length=61"):
        pt.block_bootstrap(61)(DATA, 0)


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_to_a_sampler_rows_of_no_weight_are_as_if_dropped(sampler):
    kept = (ROWS % 3 > 0) & (GROUPS != 2)
    counts = sampler(pt.reweight(DATA, kept), 1)
    assert not counts[~kept].any()
    assert counts[kept].tolist() == sampler(pt.take(DATA, kept), 1).tolist()


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_sampler_is_a_value_and_a_function_of_its_seed(sampler):
    copy = pickle.loads(pickle.dumps(sampler))
    assert copy == sampler and hash(copy) == hash(sampler)
    assert copy(DATA, 1).tolist() == sampler(DATA, 1).tolist() != sampler(DATA, 2).tolist()


@pytest.mark.parametrize(
    ("maker", "value", "message"),
    [
        (pt.subsample, 0, "fraction=0"),
        (pt.subsample, 50, "fraction=50"),
        (pt.block_bootstrap, 0, "length=0"),
        (pt.group_bootstrap, ["a", None], "missing in row 1"),
    ],
)
def test_a_samplers_option_is_checked_where_it_is_passed(maker, value, message):
    with pytest.raises(ValueError, match=message):
        maker(value)


@pytest.mark.parametrize(
    ("sampler", "message"),
    [
        (lambda data, seed: np.ones(3), r"shape \(3,\)"),
        (lambda data, seed: 1 - ROWS, "-1 for row 2"),
        (lambda data, seed: ROWS * np.nan, "nan for row 0"),
        (lambda data, seed: ROWS * 0, "no row of positive weight"),
        (pt.subsample, r"Pass pt\.subsample\(\.\.\.\)"),
        ("bootstrap", "not a function"),
    ],
)
def test_a_bad_sampler_is_refused(sampler, message):
    with pytest.raises((ValueError, TypeError), match=message):
        pt.bag(DATA, sampler=sampler)
