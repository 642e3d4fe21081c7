"""Programs from earlier manuals, which users may have copied."""

from functools import partial

import dask
import dask.dataframe as dd
import numpy as np
import pytest

import puretree as pt
from puretree import laws


@pytest.fixture(params=["numpy", "numba"], autouse=True)
def each_layer(request, monkeypatch):
    monkeypatch.setenv("PURETREE_KERNELS", request.param)


@pytest.fixture
def split(penguins):
    return pt.holdout(pt.classification(penguins, "species"))


def lookahead_tree(data, *, seed, depth=2):
    def merit(rows, split, steps):
        total = pt.gain(rows, split)
        for part in pt.partition(rows, split):
            if steps > 1 and (second := pt.best_split(part)):
                total += pt.gain(part, second) * part.weights.sum() / rows.weights.sum()
        return total

    def build(rows, depth):
        firsts = [pt.best_split(rows, features=[feature.name]) for feature in rows.features]
        if depth == 0 or not any(firsts):
            return pt.leaf(rows)
        split = max(filter(None, firsts), key=lambda first: merit(rows, first, depth))
        left, right = (build(part, depth - 1) for part in pt.partition(rows, split))
        return pt.branch(rows, split, left, right)

    return pt.from_root(build(data, depth), data)


def test_a_grower_that_looks_ahead_finds_what_greedy_growth_misses():
    a, b, noise = np.random.default_rng(0).integers(2, size=(3, 400))
    xor = pt.classification({"hint": noise & (a ^ b), "a": a, "b": b}, a ^ b)
    assert pt.score(pt.grow(xor, max_depth=2), xor) < 0.8
    assert pt.score(pt.bag(xor, learner=lookahead_tree, size=3), xor) == 1


def honest_tree(data, *, seed):
    def build(choosing, estimating):
        split = pt.best_split(choosing, min_samples_leaf=3)
        if split is None:
            return pt.leaf(estimating)
        parts = pt.partition(estimating, split)
        if not all(part.weights.any() for part in parts):
            return pt.leaf(estimating)
        children = map(build, pt.partition(choosing, split), parts)
        return pt.branch(estimating, split, *children)

    return pt.from_root(build(*pt.holdout(data, 0.5, seed=seed)), data)


@pytest.mark.parametrize("learner", [honest_tree, partial(pt.adaboost, rounds=5)])
def test_a_bag_of_another_learner(learner, split):
    train, held = split
    assert pt.score(pt.bag(train, learner=learner, size=5), held) > 0.9


def test_trees_that_each_know_some_classes_are_combined(penguins):
    trees = [pt.grow(pt.classification(rows, "species")) for _, rows in penguins.groupby("island")]
    assert [len(tree.classes) for tree in trees] == [2, 2, 1]
    shares = [dict(zip(t.classes, pt.predict_proba(t, penguins).T, strict=True)) for t in trees]
    gentoo = sum(share.get("Gentoo", 0) for share in shares) / 3
    assert pt.combine(trees).classes == ("Adelie", "Chinstrap", "Gentoo")
    assert pt.predict_proba(pt.combine(trees), penguins)[:, 2] == pytest.approx(gentoo)


def test_a_forest_for_each_partition_is_combined(penguins, split):
    def fit(part, seed):
        return pt.random_forest(pt.classification(part, "species"), size=5, seed=seed), len(part)

    table = dd.from_pandas(penguins.sample(frac=1, random_state=0), npartitions=3, sort=False)
    jobs = [dask.delayed(fit)(part, seed) for seed, part in enumerate(table.to_delayed())]
    forests, sizes = zip(*dask.compute(*jobs), strict=True)
    assert pt.score(pt.combine(forests, weights=sizes), split[1]) > 0.9


def test_a_sampler_is_checked_on_the_table_whose_column_it_names(split):
    assert laws.report_sampler(pt.group_bootstrap("island"), data=split[0], examples=5)


def test_nodes_are_matched_by_position(split):
    match pt.grow(split[0], max_depth=1).root:
        case pt.Branch(pt.Threshold(feature, threshold), left, right):
            found = feature, threshold, left.rows, right.rows
    assert found == ("flipper_length_mm", 206.5, 160, 98)
