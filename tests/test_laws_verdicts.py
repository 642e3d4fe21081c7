"""Each broken part is caught by the right law on ten seeds, and no valid part is rejected."""

import math
from functools import partial

import attrs
import numpy as np
import pytest
from hypothesis import strategies as st

import puretree as pt
from puretree import laws

CRITERION, SAMPLER = laws.check_criterion, laws.check_sampler
RULE, LOSS = laws.check_boost_rule, laws.check_loss
COSTS = np.array([[0, 1, 9], [2, 0, 1], [5, 3, 0]])
GROUPS = np.arange(30) // 10
TABLE = pt.regression({"site": GROUPS}, np.arange(30))
ARMS = [(treated, outcome) for treated in (0, 1) for outcome in (0, 1)]
rng = np.random.default_rng


def gini(p):
    return 1 - (p**2).sum(axis=-1)


def means(sums):
    return sums[..., 1:] / sums[..., :1]


def first_mean(sums):
    return sums[..., 1] / sums[..., 0]


def between(left, right):
    w1, w2 = left[..., 0], right[..., 0]
    return w1 * w2 / (w1 + w2) ** 2 * ((means(left) - means(right)) ** 2).sum(axis=-1)


def squares(left, right):
    """Squared error's gain as a difference of large terms, for one output."""
    a, b, both = (s[..., 1] ** 2 / s[..., 0] for s in (left, right, left + right))
    return (a + b - both) / (left + right)[..., 0]


def hellinger(left, right):
    """0/0 in a pure region, which growth never asks about."""
    a, b = (np.sqrt(s[..., 1:] / (left + right)[..., 1:]) for s in (left, right))
    return np.hypot(a[..., 0] - a[..., 1], b[..., 0] - b[..., 1])


def gain_ratio(left, right):
    sizes = np.stack([left[..., 0], right[..., 0]], axis=-1)
    return pt.entropy.gain(left, right) / pt.entropy(sizes / sizes.sum(axis=-1, keepdims=True))


def log_variance(left, right):
    def cost(s):
        return s[..., 0] * np.log(1 + s[..., 2] / s[..., 0] - first_mean(s) ** 2)

    return (cost(left + right) - cost(left) - cost(right)) / (left + right)[..., 0]


def effect(s):
    return s[..., 2] / s[..., 1] - s[..., 3] / (s[..., 0] - s[..., 1])


def uplift(left, right):
    gap = (effect(left) - effect(right)) ** 2
    return np.where(np.isfinite(gap), gap, -np.inf)


def arms(y):
    return np.c_[y[:, 0], y[:, 0] * y[:, 1], (1 - y[:, 0]) * y[:, 1]]


def at_least_five(left, right):
    return np.where(np.minimum(left[..., 0], right[..., 0]) < 5, -np.inf, between(left, right))


def in_place(p):
    p **= 2
    return 1 - p.sum(axis=-1)


def grow_in_place(weights, wrong, say):
    weights[wrong] *= math.exp(say)
    return weights


def resample(data, seed):
    return np.bincount(rng(seed).integers(len(data), size=len(data)), minlength=len(data))


def odds(error, n_classes):
    return math.log((1 - error) / error)


def rule(say=pt.samme.say, update=pt.samme.update):
    return pt.BoostRule(say, update)


def dent(p, depth, width):
    return gini(p) - depth * np.exp(-(((p[..., 0] - 0.37) / width) ** 2))


def noise():
    return rng().random()


changed = attrs.evolve
absolute, logistic, squared = pt.losses.absolute, pt.losses.logistic, pt.losses.squared

BROKEN = {
    "slight dent": (CRITERION, partial(dent, depth=1e-4, width=0.005), "concave"),
    "tiny dented loss": (CRITERION, lambda p: 1e-20 * dent(p, 2e-3, 0.02), "concave"),
    "barely convex": (CRITERION, lambda p: 1 - p.max(axis=-1) - 1e-5 * gini(p), "concave"),
    "Renyi entropy": (CRITERION, lambda p: -np.log((p**2).sum(axis=-1)), "concave"),
    "log of zero": (CRITERION, lambda p: -(p * np.log2(p)).sum(axis=-1), "finite"),
    "wrong axis": (CRITERION, lambda p: (p * (1 - p)).sum(axis=0), "rows_are_independent"),
    "no axis": (CRITERION, lambda p: gini(p / p.max()), "rows_are_independent"),
    "in place": (CRITERION, in_place, "arguments_unchanged"),
    "random ties": (CRITERION, lambda p: gini(p) + 1e-13 * noise(), "repeatable"),
    "absent class": (
        CRITERION,
        pt.Criterion(lambda a, b: ((means(a) - means(b)) ** 2 / means(a + b)).sum(axis=-1)),
        "finite",
    ),
    "lopsided": (
        CRITERION,
        pt.Criterion(lambda a, b: between(a, b) * (1 + 1e-6 * (a[..., 0] > b[..., 0]))),
        "symmetric",
    ),
    "Gini times the weight": (
        CRITERION,
        pt.Criterion(lambda a, b: pt.gini.gain(a, b) * (a + b)[..., 0]),
        "per_unit_weight",
    ),
    "over the weight": (
        CRITERION,
        pt.Criterion(lambda a, b: between(a, b) / (a + b)[..., 0]),
        "per_unit_weight",
    ),
    "order, 3 classes": (
        CRITERION,
        pt.Criterion(between, order=first_mean),
        "order_finds_the_best",
    ),
    "order by sum": (
        CRITERION,
        pt.Criterion(squares, order=lambda s: s[..., 1]),
        "order_finds_the_best",
    ),
    "shifted Poisson": (CRITERION, changed(pt.poisson, shift_invariant=True), "shift_invariant"),
    "wrong proxy": (CRITERION, changed(pt.entropy, proxy=pt.gini.proxy), "proxy_agrees"),
    "proxy allows more": (CRITERION, pt.Criterion(at_least_five, proxy=between), "proxy_agrees"),
    "value on no rows": (
        CRITERION,
        pt.Criterion(between, value=lambda s: np.log(means(s))),
        "finite",
    ),
    "no value where allowed": (
        partial(CRITERION, targets=ARMS),
        pt.Criterion(between, arms, effect),
        "finite",
    ),
    "log of no target": (
        partial(CRITERION, targets=[0, 1, 2]),
        pt.Criterion(squares, np.log),
        "statistics_are_valid",
    ),
    "ignores seed": (SAMPLER, lambda data, seed: resample(data, 0), "seed_matters"),
    "unseeded": (SAMPLER, lambda data, seed: resample(data, None), "same_seed_same_sample"),
    "positions": (
        SAMPLER,
        lambda data, seed: rng(seed).integers(len(data), size=len(data)),
        "counts_are_not_positions",
    ),
    "no minlength": (
        SAMPLER,
        lambda data, seed: np.bincount(rng(seed).integers(len(data), size=len(data))),
        "counts_are_valid",
    ),
    "rounds to none": (SAMPLER, lambda d, s: rng(s).random(len(d)).astype(int), "draws_some_rows"),
    "log K": (RULE, rule(lambda e, k: odds(e, k) + math.log(k)), "say_ends_at_chance"),
    "absolute say": (RULE, rule(lambda e, k: abs(odds(e, k))), "better_has_more_say"),
    "NaN past a half": (RULE, rule(lambda e, k: np.log(0.5 - e) + 9), "say_is_a_number"),
    "update in place": (RULE, rule(update=grow_in_place), "rule_is_pure"),
    "negative weights": (
        RULE,
        rule(update=lambda w, wrong, say: w * (1 - say * ~wrong)),
        "weights_stay_valid",
    ),
    "rewards the right": (
        RULE,
        rule(update=lambda w, wrong, say: w * np.exp(say * ~wrong)),
        "mistakes_gain_weight",
    ),
    "gradient 0.1% off": (
        LOSS,
        changed(logistic, gradient=lambda y, f: 1.001 * logistic.gradient(y, f)),
        "gradient_is_the_slope",
    ),
    "quantile flipped": (
        LOSS,
        changed(pt.losses.quantile(0.45), gradient=pt.losses.quantile(0.55).gradient),
        "gradient_is_the_slope",
    ),
    "Hessian at y": (
        LOSS,
        changed(pt.losses.poisson, hessian=lambda y, f: y),
        "hessian_is_the_curvature",
    ),
    "negative Hessian": (LOSS, changed(squared, hessian=lambda y, f: f - y), "loss_is_finite"),
    "residual in place": (
        LOSS,
        changed(squared, gradient=lambda y, f: np.subtract(f, y, out=f)),
        "loss_is_pure",
    ),
    "unweighted median": (
        LOSS,
        changed(absolute, baseline=lambda y, w: np.median(y, axis=0)),
        "baseline_is_best",
    ),
}

VALID = {
    "huge": (CRITERION, lambda p: 1e15 * gini(p)),
    "offset": (CRITERION, lambda p: 1e6 - p.max(axis=1)),
    "root": (CRITERION, lambda p: np.sqrt(p * (1 - p)).sum(axis=-1)),
    "epsilon": (CRITERION, lambda p: -(p * np.log(p + 1e-12)).sum(axis=-1)),
    "where": (CRITERION, lambda p: -np.where(p > 0, p * np.log(p), 0).sum(axis=-1)),
    "two classes": (CRITERION, pt.from_impurity(lambda p: p[..., 0] * p[..., 1], concave=True)),
    "costs": (CRITERION, lambda p: (p @ COSTS).min(axis=-1)),
    "squares": (CRITERION, pt.Criterion(squares, order=first_mean, shift_invariant=True)),
    "negative": (CRITERION, pt.Criterion(lambda a, b: between(a, b) - 0.1, proxy=between)),
    "penalty": (CRITERION, pt.Criterion(lambda a, b: between(a, b) - 2 / (a + b)[..., 0])),
    "smoothed": (CRITERION, pt.Criterion(lambda a, b: between(a + 1, b + 1))),
    "l2": (CRITERION, pt.newton(l2=30, min_hessian=1)),
    "forbidding": (CRITERION, pt.Criterion(at_least_five, shift_invariant=True)),
    "Hellinger": (CRITERION, pt.Criterion(hellinger, order=first_mean)),
    "gain ratio": (CRITERION, pt.Criterion(gain_ratio, order=pt.gini.order)),
    "two moments": (CRITERION, pt.Criterion(log_variance, lambda y: np.c_[y, y**2])),
    "log targets": (CRITERION, pt.Criterion(squares, np.log, order=first_mean)),
    "uplift": (partial(CRITERION, targets=ARMS), pt.Criterion(uplift, arms)),
    "no value where forbidden": (
        partial(CRITERION, targets=ARMS),
        pt.Criterion(uplift, arms, effect),
    ),
    "any floats": (partial(CRITERION, targets=st.floats(-1e9, 1e9)), pt.Criterion(squares)),
    "Bayesian": (SAMPLER, lambda data, seed: rng(seed).exponential(size=len(data))),
    "mask": (SAMPLER, lambda data, seed: (rng(seed).random(len(data)) < 0.1).tolist()),
    "everyone": (SAMPLER, lambda data, seed: np.ones(len(data))),
    "by index": (SAMPLER, lambda data, seed: rng(seed).poisson(size=3)[data.index % 3]),
    "own table": (partial(SAMPLER, data=TABLE), lambda _, s: rng(s).poisson(size=3)[GROUPS]),
    "two-class form": (
        RULE,
        rule(lambda e, k: odds(e, k) / 2, lambda w, bad, a: w * np.exp(np.where(bad, a, -a))),
    ),
    "constant say": (RULE, rule(lambda e, k: 0.1)),
    "row costs": (
        partial(RULE, rows=3),
        rule(update=lambda w, wrong, say: w * np.exp(say * wrong * [1, 2, 3] / 3)),
    ),
    "sign": (LOSS, changed(absolute, gradient=lambda y, f: np.where(f < y, -1, 1))),
    "Newton Huber": (LOSS, changed(pt.losses.huber(2), line_search=False)),
    "squared hinge": (
        LOSS,
        pt.Loss(
            lambda y, f: np.maximum(1 - (2 * y - 1) * f, 0) ** 2,
            lambda y, f: (2 - 4 * y) * np.maximum(1 - (2 * y - 1) * f, 0),
            lambda y, f: 2.0 * ((2 * y - 1) * f < 1),
            link="logit",
        ),
    ),
    "Gamma": (
        LOSS,
        pt.Loss(
            lambda y, f: y * np.exp(-f) + f,
            lambda y, f: 1 - y * np.exp(-f),
            lambda y, f: y * np.exp(-f),
            link="log",
        ),
    ),
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_part_is_caught_by_its_law_on_ten_seeds(name):
    check, part, law = BROKEN[name]
    blame = f"^The law {law} is broken"
    for seed in range(10):
        with pytest.raises(AssertionError, match=blame):
            check(part, laws=[getattr(laws, law)], seed=seed, shrink=False)
    with pytest.raises(AssertionError, match=blame):  # it is a default, and no earlier law objects
        check(part, examples=20, shrink=False)


@pytest.mark.parametrize("name", VALID)
def test_a_valid_part_is_accepted(name):
    check, part = VALID[name]
    assert check(part, seed=list(VALID).index(name), examples=20) is None
