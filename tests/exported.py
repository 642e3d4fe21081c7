"""Models of every kind, and columns of every type, for the tests of SQL and ONNX."""

import datetime as dt
import math
from functools import cache, partial

import numpy as np

import puretree as pt

NAN, INF = math.nan, math.inf
RNG = np.random.default_rng(0)
X = {
    "score0": [None if i % 7 == 0 else x for i, x in enumerate(RNG.normal(size=60).tolist())],
    "_1": [NAN if i % 9 == 0 else x for i, x in enumerate(RNG.normal(size=60).tolist())],
    "known": RNG.choice(np.array(["p", "q", "r", "s", None]), 60).tolist(),
}  # named like the intermediate results
Y = RNG.normal(size=60)
NUMBERS, COUNTS = pt.regression(X, Y), pt.regression(X, RNG.poisson(2, 60))
PAIRS, TRIPLES = pt.regression(X, np.c_[Y, Y**2]), pt.regression(X, np.c_[Y, Y**2, Y > 0])
TWO, THREE = pt.classification(X, Y > 0), pt.classification(X, RNG.choice(["u", "v", "w"], 60))
small = partial(pt.grow, max_depth=3)
boost = partial(pt.gradient_boost, rounds=3, min_samples_leaf=3, max_leaf_nodes=5)
forest = partial(pt.random_forest, size=4, max_depth=4)


def own_rows(column, **options):
    """A tree with a leaf for each cell."""
    data = pt.regression({"x": column}, range(len(column)), **options)
    return pt.grow(data, min_samples_level=1)


def stump(column, split):
    """1 on the left of the split, and 2 on its right."""
    declared = ["x"] if isinstance(split, pt.Subset) else []
    data = pt.regression({"x": column}, range(len(column)), categorical=declared)
    return pt.from_root(pt.Branch(split, pt.Leaf(1.0), pt.Leaf(2.0)), data)


def constant(value, like=NUMBERS):
    return pt.from_root(pt.Leaf(value), like)


def even_odds(score, link="logit", classes=(False, True)):
    """A boosted classifier with this score in every row."""
    return pt.Ensemble(TWO.features, classes, [constant(score)], [1], "sum", [0.0], link)


def _other_table():
    rows = {"_1": X["_1"][:30], "known": ["q", "z", "p"] * 10}
    return pt.grow(pt.classification(rows, ["w", "z"] * 15), max_depth=2)


def _tied_backwards():
    """A vote whose members tie, and list their classes in another order than it does."""
    tied = pt.from_root(
        pt.Branch(pt.IsMissing("_1"), pt.Leaf((0.5, 0.5)), pt.Leaf((0.7, 0.3))), TWO
    )
    tree = pt.Tree(tied.features, (True, False), tied.criterion, tied.table)
    members = [tree, pt.combine([tree]), even_odds(0.0, classes=(True, False))]
    return pt.Ensemble(TWO.features, (False, True), members, [1, 2, 4], "vote")


def _round(depth=2):
    trees = [small(pt.regression(X, y), max_depth=depth) for y in TRIPLES.y.T]
    return pt.Ensemble(NUMBERS.features, None, trees, [1, 1, 1], "join")


def rounds_of(*members):
    weights, baseline = [0.3] * len(members), [0.1, 0, -1]
    return pt.Ensemble(THREE.features, THREE.classes, members, weights, "sum", baseline, "softmax")


MODELS = {
    "tree": lambda: pt.grow(THREE),
    "leaf": lambda: constant(1.5),
    "tree of pairs": lambda: small(PAIRS),
    "forest": lambda: forest(NUMBERS),
    "forest of pairs": lambda: forest(PAIRS),
    "forest of two classes": lambda: forest(TWO),
    "forest with ties": lambda: pt.random_forest(THREE, size=2),
    "one class": lambda: forest(pt.classification(X, ["only"] * 60)),
    "adaboost": lambda: pt.adaboost(THREE, rounds=8, learner=small),
    "boosted": lambda: boost(NUMBERS),
    "boosted pairs": lambda: boost(PAIRS),
    "boosted, no rounds": lambda: boost(NUMBERS)[:0],
    "poisson": lambda: boost(COUNTS, loss=pt.losses.poisson),
    "logistic": lambda: boost(TWO),
    "exponential": lambda: boost(TWO, loss=pt.losses.exponential),
    "softmax": lambda: boost(THREE),
    "softmax, no rounds": lambda: boost(THREE)[:0],
    "odds that round to even": lambda: even_odds(1e-17),
    "odds just past even": lambda: even_odds(1e-15, "half_logit"),
    "odds past the range of exp": lambda: even_odds(-1e4),
    "different tables": lambda: pt.combine([small(THREE), _other_table()], weights=[0.3, 0.7]),
    "vote of different tables": lambda: pt.combine([_other_table(), small(THREE)], how="vote"),
    "mean of sums": lambda: pt.combine([boost(NUMBERS), boost(NUMBERS)[:2], forest(NUMBERS)]),
    "mean of links": lambda: pt.combine([boost(THREE), _other_table()], weights=[0.7, 0.1]),
    "weights that float32 rounds to 1": lambda: pt.combine(
        [forest(NUMBERS), small(NUMBERS)], weights=[1 + 1e-8, 1e-8]
    ),
    "baseline that float32 rounds to 0": lambda: boost(pt.regression(X, Y * 1e-100)),
    "sum of means": lambda: pt.Ensemble(
        NUMBERS.features, None, [forest(NUMBERS), boost(NUMBERS)], [0.3, 2], "sum", [1.5]
    ),
    "rounds of a tree for each class": lambda: rounds_of(_round(), _round(1)),
    "rounds of both kinds": lambda: rounds_of(_round(), small(TRIPLES), _round(1), forest(TRIPLES)),
    "join": lambda: pt.Ensemble(
        NUMBERS.features, None, [forest(PAIRS), small(NUMBERS)], [0.3, 2], "join"
    ),
    "vote of ensembles": lambda: pt.combine(
        [boost(THREE), forest(THREE), small(THREE)], how="vote"
    ),
    "vote with classes in another order": _tied_backwards,
    "stack": lambda: pt.stack(THREE, [small, forest], final=small, k=2),
    "stack of numbers": lambda: pt.stack(NUMBERS, [small, boost], final=forest, k=2),
    "stack under a softmax": lambda: pt.stack(THREE, [small, small], final=boost, k=2),
}


@cache
def model_named(name):
    return MODELS[name]()


def has_link(model):
    """Whether ``exp`` is involved, which libraries round differently."""
    if not isinstance(model, pt.Ensemble):
        return False
    return model.link != "identity" or any(map(has_link, (*model.members, model.final)))


THRESHOLDS = [0.1 + 0.2, -0.0, 0.5, 5e-324, -3e-305, 1.7e308, INF, -INF]
PLUS_FIVE = dt.timezone(dt.timedelta(hours=5))
ORDERED_COLUMNS = [
    [7.0, INF, NAN, None],
    [True, False, None],
    [2**53, 2**53 + 2, -1, None],
    [dt.date(2024, 2, day) for day in (1, 2, 4, 5)] + [None],
    [dt.datetime(987, 1, 1), dt.datetime(2024, 1, 1), dt.datetime.max, None],
    [dt.datetime(2024, 1, 1, 12, 0, 0, micro) for micro in (0, 1, 10, 199_990, 800_010)],
    [dt.datetime(2024, 1, 1, 23, 59, s) for s in (0, 20, 40)] + [dt.datetime(2024, 1, 2, 0, 0, 20)],
    [dt.time(0), dt.time(0, 0, 1), dt.time(9), dt.time(11, 0, 0, 5), None],
]
ZONES_AND_DURATIONS = [
    [dt.datetime(2024, 1, 1, hour, tzinfo=PLUS_FIVE) for hour in (1, 2, 3)] + [None],
    [dt.timedelta(hours=hours) for hours in (-800, -30, -6, -1e-6, 0, 960, 984, 1e6)] + [None],
]
AWKWARD_TEXT = ["it's", 'a"b`', "two\r\nlines", "é", "e", "😀", "😁", "c:\\", "\\'", "50%", "?"]
SUBSETS = [
    ([*AWKWARD_TEXT, "'); DROP TABLE t; --", "", None], {"", *AWKWARD_TEXT[::2], "c:\\", "😀"}),
    (["ab", "AB", "áb", "ab\n", "ab \n", "ss", "ß", None], {"ab", "ß", "ab\n"}),
    (["a", " a", "a ", "b", "c\t", None], {" a", "c\t"}),
    ([1.0, 2.0, 2.5, 0.1, INF, NAN, None], {1, 2.5, 0.1, INF}),
    ([2**62, 2**62 + 1, -3, None], {2**62 + 1}),
    ([True, False, None], {True}),
    ([dt.date(2024, 1, 1), dt.date(2024, 1, 10), None], {dt.date(2024, 1, 10)}),
    ([dt.datetime(2024, 1, 1), dt.datetime(2024, 1, 1, 0, 0, 0, 5)], {dt.datetime(2024, 1, 1)}),
    ([dt.time(9), dt.time(10), None], {dt.time(10)}),
    (["a", "b", None], set()),
]
