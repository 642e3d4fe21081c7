"""Copies of a row are held out together, and rows that are equal by chance are not."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

import puretree as pt
from tests.toys import table


def divided(data, split):
    """The share of the held rows whose features are also in a training row."""
    train, held = split(data)
    known = set(zip(*train.X.values(), strict=True))
    return np.mean([row in known for row in zip(*held.X.values(), strict=True)])


SPLITS = pytest.mark.parametrize("split", [pt.holdout, lambda data: pt.folds(data)[2]])


@SPLITS
@pytest.mark.parametrize("times", [2, 3, 10])
def test_a_table_given_several_times_has_no_row_on_both_sides(split, times):
    X, y, _ = table(200, classes=2)
    assert divided(pt.classification(np.tile(X, (times, 1)), np.tile(y, times)), split) == 0


@SPLITS
def test_an_oversampled_class_has_no_row_on_both_sides_and_is_on_each(split):
    X, y, _ = table(1000)
    frame = pd.DataFrame(X).assign(rare=y > np.quantile(y, 0.98))
    extra = frame[frame["rare"]].sample(1000, replace=True, random_state=0)
    data = pt.classification(pd.concat([frame, extra]), "rare")
    assert divided(data, split) == 0 and 0.3 < split(data)[1].y.mean() < 0.7


@SPLITS
@pytest.mark.parametrize("noise", [0, 1])
@pytest.mark.parametrize("power", [0, 1])
def test_the_rows_of_a_common_level_are_held_out_one_by_one(split, noise, power):
    rng = np.random.default_rng(0)
    chances = np.arange(1.0, 301) ** -power  # equal, or Zipf's
    level = rng.choice(300, 10_000, p=chances / chances.sum())
    y = rng.normal(size=300)[level] + noise * rng.normal(size=10_000)
    assert divided(pt.regression({"level": level}, y, categorical=["level"]), split) > 0.95


def test_the_parity_of_three_bits_is_learnt():
    bits = np.array(list(product([0, 1], repeat=3)) * 100)
    data = pt.classification(bits, bits.sum(axis=1) % 2)
    assert pt.score(pt.gradient_boost(data), data) == 1


def test_a_table_of_counts_as_weights_is_learnt_as_well_as_its_people():
    rng = np.random.default_rng(0)
    cells = np.array(list(product(range(10), repeat=2)))
    yes = rng.binomial(400, 1 / (1 + np.exp(1 - cells @ [0.25, -0.15])))
    X, y, counts = np.tile(cells, (2, 1)), np.repeat([1, 0], 100), np.r_[yes, 400 - yes]
    people = pt.classification(X, y, counts=counts)
    by_weights, by_people = (
        pt.score(pt.gradient_boost(data), people, metric=pt.metrics.log_loss)
        for data in (pt.classification(X, y, weights=counts), people)
    )
    assert by_weights < 1.005 * by_people


def test_a_noisy_table_given_three_times_is_learnt_about_as_well_as_once():
    def noisy(seed):
        X, y, _ = table(600, seed=seed)
        return X, y + 2 * y.std() * np.random.default_rng(seed + 9).normal(size=600) > y.mean()

    (X, y), new = noisy(0), pt.classification(*noisy(1))
    once, thrice = (
        pt.score(pt.gradient_boost(data), new, metric=pt.metrics.log_loss)
        for data in (pt.classification(X, y), pt.classification(X.repeat(3, 0), y.repeat(3)))
    )
    assert thrice < 1.03 * once


def test_there_can_be_a_fold_for_each_row_though_some_are_equal():
    data = pt.regression([[0], [0], [1], [2]], [0, 0, 1, 2])
    assert [len(held) for _, held in pt.folds(data, 4)] == [1, 1, 1, 1]
    assert sorted(len(held) for _, held in pt.folds(data, 3)) == [1, 1, 2]
