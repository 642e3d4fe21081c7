"""Tables, criteria and limits to grow trees with. They all shrink."""

import attrs
import numpy as np
from hypothesis import settings
from hypothesis import strategies as st

import puretree as pt
from puretree import strategies


def tsallis(p):
    return np.sqrt(p).sum(axis=-1) - 1


def sorted_margin(p):
    """Sorting can't be traced, so the engine has to call this back."""
    return 1 - np.sort(p, axis=-1)[..., -1] ** 2


def gain_ratio(left, right):
    sizes = np.stack([left[..., 0], right[..., 0]], axis=-1)
    return pt.entropy.gain(left, right) / pt.entropy(sizes / sizes.sum(axis=-1, keepdims=True))


def fussy(left, right):
    """Often negative, and it forbids light children."""
    light = np.minimum(left[..., 0], right[..., 0]) < 2
    return np.where(light, -np.inf, pt.squared_error.gain(left, right) - 0.02)


def doubled_mean(total):
    return 2 * total[..., 1:] / total[..., :1]


def rounded_once(criterion):
    return attrs.evolve(criterion, rescale=False)


TENTHS = st.integers(-50, 50).map(lambda n: n / 10)
TARGETS = {
    "number": TENTHS,
    "few": st.integers(0, 3),
    "count": st.sampled_from([0, 0, 1, 2, 5]),
    "pair": st.tuples(TENTHS, st.sampled_from([0.25, 0.5, 0.75])),
}
# Each criterion with a task: a number of classes, or a kind of target.
BUILT_IN = [
    *((c, k) for c in (pt.gini, pt.entropy, pt.misclassification) for k in (2, 3)),
    (pt.gini, 7),
    (pt.gini, 11),
    (pt.squared_error, "number"),
    (pt.squared_error, "few"),
    (pt.squared_error, "pair"),
    (pt.poisson, "count"),
]
OTHERS = [
    (tsallis, 2),
    (tsallis, 3),
    (sorted_margin, 3),
    (pt.Criterion(gain_ratio), 3),
    (pt.Criterion(fussy), 2),
    (pt.Criterion(fussy, shift_invariant=True), "number"),
    (pt.Criterion(pt.squared_error.gain, lambda y: y @ np.arange(y.shape[1])), 3),
    (attrs.evolve(pt.squared_error, statistics=np.sign, name="signs"), "number"),
    (attrs.evolve(pt.squared_error, value=doubled_mean, name="doubled"), "number"),
    (pt.newton(), "pair"),
    (pt.newton(l2=1), "pair"),
]
ROUNDED_ONCE = [
    (rounded_once(pt.newton()), "pair"),
    (rounded_once(pt.newton(l2=1, min_hessian=1)), "pair"),
    (rounded_once(pt.squared_error), "number"),
    (rounded_once(pt.gini), 2),
]
EVERY = BUILT_IN + OTHERS + ROUNDED_ONCE
LIMITS = {
    "max_depth": (0, 1, 2, 3, 5),
    "max_nodes": (1, 4, 7, 20),
    "max_leaf_nodes": (2, 3, 6, 15),
    "min_samples_leaf": (2, 3, 7, 0.1),
    "min_samples_split": (3, 8, 0.3),
    "min_samples_level": (1, 2, 5),
    "min_impurity_decrease": (0.002, 0.02),
    "max_features": (1, 0.5, 1.0, "sqrt", "log2"),
    "seed": (1, 2, 3),
}
_one_limit = st.sampled_from([(name, x) for name, values in LIMITS.items() for x in values])
limits = st.lists(_one_limit, max_size=4).map(dict)


def times(factor):
    return settings(max_examples=max(1, int(settings().max_examples * factor)))


def tables(task, **options):
    targets = {"n_classes": task} if isinstance(task, int) else {"targets": TARGETS[task]}
    defaults = {"min_rows": 6, "max_rows": 60, "max_columns": 4, "max_levels": 20, "extreme": False}
    return strategies.datasets(**targets, **defaults | options)


def problems(criteria=EVERY, **options):
    """``(data, criterion)``. The options are those of ``strategies.datasets``."""
    each = [st.tuples(tables(task, **options), st.just(criterion)) for criterion, task in criteria]
    return st.one_of(each)


def some_rows(data, values):
    """A value for each row of ``data``."""
    return strategies.arrays(values, len(data))


def shuffles(data):
    return some_rows(data, range(256)).map(lambda keys: np.argsort(keys, kind="stable"))


def directions(data):
    """A ``monotone`` that constrains some of the columns that have an order."""
    names = [f.name for f in data.features if f.ordered or f.kind != "category"]
    return st.fixed_dictionaries(dict.fromkeys(names, st.sampled_from([1, -1, 0])))


awkward = strategies.datasets(weights=("equal", "whole", "fractional", "extreme"))
any_problem = st.booleans().flatmap(
    lambda is_awkward: st.tuples(awkward, st.none()) if is_awkward else problems(ordered=True)
)
