"""Quantiles from forests, and conformal intervals."""

import copy
from functools import partial

import attrs
import numpy as np
import pandas as pd
import pytest
from quantile_forest import RandomForestQuantileRegressor

import puretree as pt
from puretree.sklearn import from_sklearn
from tests.toys import dataset, table


def widening(rows, seed):
    """Noise that grows with the first column."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(size=(rows, 2)).astype(np.float32).astype(float)
    return X, 4 * X[:, 1] + 2 * X[:, 0] * rng.normal(size=rows)


def test_the_quantiles_are_quantile_forests_up_to_its_interpolation():
    (X, y), new = widening(600, 0), widening(100, 1)[0]
    theirs = RandomForestQuantileRegressor(
        20, min_samples_leaf=15, max_features=1, random_state=0
    ).set_params(bootstrap=False, max_samples_leaf=None)  # every row of a leaf, as in the paper
    theirs.fit(X, y)
    levels = np.array([0.1, 0.5, 0.9])
    forest = pt.combine(map(from_sklearn, theirs.estimators_))
    ours = pt.predict_quantiles(forest, pt.regression(X, y), new, levels)
    below, at, above = (
        theirs.predict(new, list(levels + shift), weighted_quantile=True, weighted_leaves=True)
        for shift in (-0.04, 0, 0.04)
    )
    assert (below <= ours).all() and (ours <= above).all()
    assert np.abs(ours - at).mean() < 0.05


def test_a_forests_quantiles_cover_new_rows_and_follow_the_noise():
    train, (X, y) = pt.regression(*widening(1000, 0)), widening(3000, 1)
    forest = pt.random_forest(train, size=20, min_samples_leaf=10)
    low, high = pt.predict_quantiles(forest, train, X, [0.05, 0.95]).T
    assert ((low <= y) & (y <= high)).mean() == pytest.approx(0.9, abs=0.04)
    assert (high - low)[X[:, 0] > 0.8].mean() > 2 * (high - low)[X[:, 0] < 0.2].mean()
    last = pt.predict_quantiles(forest, train, X[-2:], [0.95, 0.05])
    assert last.tolist() == np.c_[high, low][-2:].tolist() and not last.flags.writeable
    assert pt.predict_quantiles(forest, train, X[:0], [0.5]).shape == (0, 1)


@pytest.mark.parametrize("learner", [partial(pt.random_forest, size=30), pt.grow])
def test_quantiles_cover_new_rows_where_each_leaf_holds_one(learner):
    x, noise = np.random.default_rng(0).normal(size=(2, 5000))
    train, held = pt.holdout(pt.regression(x[:, None], x + noise), 0.7)
    low, high = pt.predict_quantiles(learner(train), train, held, [0.05, 0.95]).T
    assert ((low <= held.y) & (held.y <= high)).mean() == pytest.approx(0.9, abs=0.04)
    assert np.median(high - low) == pytest.approx(2 * 1.645, rel=0.1)


@pytest.mark.parametrize("kernels", ["numpy", ""])
@pytest.mark.parametrize("weighted", [False, True])
def test_leaves_give_way_to_the_least_nodes_that_hold_enough_rows(weighted, kernels, monkeypatch):
    data, new = dataset(500, weighted=weighted), dataset(25, seed=1)
    forest, levels = pt.random_forest(data, size=3), np.array([0, 0.13, 0.51, 1])

    def paths(tree, rows):
        return [tree.path_to(leaf) for leaf in pt.apply(tree, rows).tolist()]

    def shares(of_train, path, least):
        inside = np.array([own[: len(path)] == path for own in of_train])
        if inside.sum() < least:
            return shares(of_train, path[:-1], least)
        return data.weights * inside / (data.weights @ inside)

    expected, of_train = [], [paths(tree, data) for tree in forest]
    for own in zip(*(paths(tree, new) for tree in forest), strict=True):
        for least in (1, 4, 8, 16, 32, 64, 128):
            w = np.mean([shares(*pair, least) for pair in zip(of_train, own, strict=True)], axis=0)
            if 1 / (w @ w) >= 15 - 1e-9:
                break
        wanted = (levels + (levels - 0.5) * (w @ w) * (least > 1)).clip(0, 1)
        expected.append(np.quantile(data.y[w > 0], wanted, method="inverted_cdf", weights=w[w > 0]))
    if kernels:
        monkeypatch.setenv("PURETREE_KERNELS", kernels)
    np.testing.assert_array_equal(pt.predict_quantiles(forest, data, new, levels), expected)


def shops(rows, seed=0):
    """A frame of numbers, gaps and text, with counts as its target."""
    rng = np.random.default_rng(seed)
    size = np.where(rng.random(rows) < 0.1, np.nan, rng.integers(50, size=rows))
    town = rng.choice([f"town {i}" for i in range(40)], rows)
    return pd.DataFrame({"size": size, "town": town, "sales": rng.poisson(1, rows)})


BOOSTED = partial(pt.gradient_boost, rounds=3)
LEARNERS = {
    "tree": pt.grow,
    "pruned": lambda data: pt.prune_at(pt.grow(data), 0.01),
    "refitted": lambda data: pt.refit(pt.grow(pt.regression(shops(50, 9), "sales")), data),
    "forest": lambda data: pt.random_forest(data, size=3)[:2],
    "boosted": BOOSTED,
    "resumed": lambda data: BOOSTED(data, start=BOOSTED(data))[:5],
    "stack": partial(pt.stack, learners=[pt.grow], k=2),
    "combined": lambda data: pt.combine([pt.grow(data, max_depth=1), BOOSTED(data)]),
}


@pytest.mark.parametrize("learner", LEARNERS.values(), ids=LEARNERS)
def test_rows_that_the_model_learnt_from_are_refused_as_held(learner):
    frame = shops(400)
    train, held = (pt.regression(part, "sales") for part in (frame[:300], frame[300:]))
    model = copy.deepcopy(learner(train))
    assert pt.predict_interval(model, held, held).shape == (100, 2)
    for rows in (frame[:300], frame, frame[::-1].iloc[:, ::-1], frame[100:200], frame[150:]):
        with pytest.raises(ValueError, match="rows that the model was grown on"):
            pt.predict_interval(model, pt.regression(rows, "sales"), held)


@pytest.mark.parametrize("values", [2, 10, 100, 1000, 10_000])
@pytest.mark.parametrize(("trained", "held"), [(2000, 30), (300, 300), (30, 5000)])
def test_new_rows_that_equal_old_ones_by_chance_are_not(values, trained, held):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        x = rng.zipf(1.5, trained + held) % values
        data = pt.regression(x[:, None], rng.poisson(1, len(x)))
        model = pt.grow(pt.take(data, slice(trained)), max_depth=1)
        assert pt.predict_interval(model, pt.take(data, slice(trained, None)), [[0]]).size == 2


def test_a_fingerprint_is_small_and_ignores_the_order_of_rows_and_those_of_no_weight():
    data, kept = pt.regression(shops(400), "sales"), np.arange(400) % 3 > 0
    same = pt.reweight(data, kept), pt.regression(shops(400)[kept][::-1], "sales")
    a, b = (pt.bag(each, size=1).fingerprint.hashes for each in same)
    assert a == b and len(a) == 64


@pytest.mark.parametrize(
    "learner",
    [
        partial(pt.random_forest, criterion=pt.poisson, size=3, max_depth=2),
        partial(BOOSTED, loss=pt.losses.poisson),
        lambda data: pt.combine([BOOSTED(data, loss=pt.losses.tweedie(1.5))]),
    ],
)
def test_intervals_of_counts_start_no_lower_than_zero(learner):
    train, held, new = (pt.regression(shops(1000, seed), "sales") for seed in range(3))
    low, high = pt.predict_interval(learner(train), held, new, 0.97).T
    assert low.min() == 0 and ((low <= new.y) & (new.y <= high)).mean() > 0.95
    assert pt.predict_interval(pt.grow(train, max_depth=1), held, new, 0.97).min() < 0


@pytest.mark.parametrize(("rows", "coverage", "rank"), [(9, 0.9, 9), (19, 0.9, 18), (20, 0.9, 19)])
def test_the_margin_is_the_error_of_the_textbook_rank(rows, coverage, rank):
    zero = pt.grow(pt.regression([[0]], [0]))
    held = pt.regression([[0]] * rows, np.arange(1, rows + 1) * (-1) ** np.arange(rows))
    for same in (held, pt.reweight(held, [0.1] * rows), pt.take(held, [*range(rows)] * 3)):
        assert pt.predict_interval(zero, same, [[0]], coverage)[0] == pytest.approx([-rank, rank])


def test_intervals_of_an_overfitted_model_cover_each_target():
    def data(rows, seed):
        X, y, _ = table(rows, seed=seed)
        return pt.regression(X, np.c_[y, 100 * X[:, 0]])

    test = data(4000, 2)
    ends = pt.predict_interval(pt.grow(data(100, 0)), data(2000, 1), test, coverage=0.8)
    covered = (ends[..., 0] <= test.y) & (test.y <= ends[..., 1])
    assert covered.mean(axis=0) == pytest.approx([0.8, 0.8], abs=0.03)


DATA, CLASSES = dataset(30), dataset(30, classes=2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda f: pt.predict_quantiles(f, DATA, DATA, [5, 95]), "levels=5"),
        (lambda f: pt.predict_quantiles(f, DATA, DATA, 0.5), "not a list"),
        (lambda f: pt.predict_quantiles(f, DATA.X, DATA, [0.5]), "train is a"),
        (lambda f: pt.predict_quantiles(f, dataset(1), DATA, [0.5]), "shares a leaf"),
        (lambda f: pt.predict_quantiles(pt.grow(CLASSES), CLASSES, DATA, [0.5]), "classes"),
        (
            lambda f: pt.predict_quantiles(pt.gradient_boost(DATA, rounds=1), DATA, DATA, [0.5]),
            "predict_interval",
        ),
        (lambda f: pt.predict_interval(f, DATA, DATA), "was grown on"),
        (lambda f: pt.predict_interval(f, dataset(8, seed=1), DATA), "at least 9 held-out rows"),
        (lambda f: pt.predict_interval(f, CLASSES, DATA), r"pt\.regression"),
        (lambda f: pt.predict_interval(f, dataset(seed=1), DATA, 90), "coverage=90"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(pt.random_forest(DATA, size=2))


def test_a_monotone_model_has_no_quantiles_and_the_remedies_work():
    x = np.linspace(0, 1, 200)
    data = pt.regression({"x": x}, np.sin(6 * x) + x)
    rising = {"x": 1}
    for model in (pt.grow(data, monotone=rising), pt.random_forest(data, size=3, monotone=rising)):
        with pytest.raises(ValueError, match=r"monotone=\{'x': 1\}, but its quantiles would not"):
            pt.predict_quantiles(model, data, data, [0.9])
        free = pt.predict_quantiles(attrs.evolve(model, monotone=()), data, data, [0.9])
        assert free.shape == (200, 1)
    boosted = pt.gradient_boost(data, rounds=5, loss=pt.losses.quantile(0.9), monotone=rising)
    assert (np.diff(pt.predict(boosted, data)) >= 0).all()
