"""Tables, criteria and limits to grow trees with.

Hypothesis's own tables are small and awkward. Larger ones come from a drawn seed, to reach the
paths that growth takes only for many rows, distinct values, levels or classes.
"""

import attrs
import numpy as np
from hypothesis import settings
from hypothesis import strategies as st

import puretree as pt
from puretree import strategies

half = settings(max_examples=settings().max_examples // 2)


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def table(rng, task, rows, levels):
    """Targets that depend on the columns. ``task`` is a number of classes, or a kind of number."""
    X, signal = {}, rng.normal(size=rows)
    for j in range(rng.integers(1, 5)):
        kind = pick(rng, "few", "distinct", "category", "category")
        size = {"few": 4, "distinct": 10 * rows, "category": pick(rng, *levels)}[kind]
        codes, gaps = rng.integers(size, size=rows), rng.random(rows) < pick(rng, 0, 0, 0.2)
        signal += rng.normal(size=size + 1)[np.where(gaps, size, codes)] + codes / size
        cells = [f"c{code}" if kind == "category" else code / 8 for code in codes]
        X[f"x{j}"] = [None if gap else cell for gap, cell in zip(gaps, cells, strict=True)]
    weights = pick(rng, np.ones(rows), rng.integers(4, size=rows), rng.random(rows).round(1))
    weights[0] = 1
    if isinstance(task, int):
        return pt.classification(X, np.floor(signal * task / 4).astype(int) % task, weights=weights)
    y = {
        "number": pick(rng, signal, signal.round()),
        "count": np.maximum(signal.round(), 0),
        "pair": np.c_[signal, rng.integers(1, 4, size=rows) / 4],
    }[task]
    return pt.regression(X, y, weights=weights)


def tsallis(p):
    return np.sqrt(p).sum(axis=-1) - 1


def gain_ratio(left, right):
    sizes = np.stack([left[..., 0], right[..., 0]], axis=-1)
    return pt.entropy.gain(left, right) / pt.entropy(sizes / sizes.sum(axis=-1, keepdims=True))


def fussy(left, right):
    """Often negative, and it forbids light children."""
    light = np.minimum(left[..., 0], right[..., 0]) < 2
    return np.where(light, -np.inf, pt.squared_error.gain(left, right) - 0.02)


def doubled_mean(total):
    return 2 * total[..., 1:] / total[..., :1]


BUILT_IN = [
    *((c, k) for c in (pt.gini, pt.entropy, pt.misclassification) for k in (2, 3)),
    (pt.gini, 11),
    (pt.squared_error, "number"),
    (pt.squared_error, "number"),
    (pt.squared_error, "pair"),
    (pt.poisson, "count"),
]
OTHERS = [
    (tsallis, 2),
    (tsallis, 3),
    (pt.Criterion(gain_ratio), 3),
    (pt.Criterion(fussy), 2),
    (pt.Criterion(fussy, shift_invariant=True), "number"),
    (pt.Criterion(pt.squared_error.gain, lambda y: y @ np.arange(y.shape[1])), 3),
    (attrs.evolve(pt.squared_error, statistics=np.sign, name="signs"), "number"),
    (attrs.evolve(pt.squared_error, value=doubled_mean, name="doubled"), "number"),
    (pt.newton(), "pair"),
    (pt.newton(l2=1), "pair"),
]
LIMITS = {
    "max_depth": (0, 1, 2, 3, 5),
    "max_nodes": (1, 4, 7, 20),
    "max_leaf_nodes": (2, 3, 6, 15),
    "min_samples_leaf": (2, 3, 7, 0.1),
    "min_samples_split": (3, 8, 0.3),
    "min_samples_level": (2, 5),
    "min_impurity_decrease": (0.002, 0.02),
    "max_features": (1, 0.5, 1.0, "sqrt", "log2"),
    "seed": (1, 2, 3),
}
rngs = st.binary(min_size=4, max_size=4).map(lambda seed: np.random.default_rng(list(seed)))


def limits(rng):
    return {name: pick(rng, *values) for name, values in LIMITS.items() if rng.random() < 0.25}


def problems(criteria=BUILT_IN + OTHERS, rows=(8, 30, 60), levels=(2, 3, 5, 8, 20)):
    """``(data, criterion, rng)``, where the generator is for a property's further choices."""

    def problem(rng):
        criterion, task = pick(rng, *criteria)
        return table(rng, task, pick(rng, *rows), levels), criterion, rng

    return rngs.map(problem)


awkward = strategies.datasets(weights=("equal", "whole", "fractional", "extreme"))
any_problem = problems() | st.tuples(awkward, st.none(), rngs)
