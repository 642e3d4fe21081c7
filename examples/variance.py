"""The variance that an ensemble removes, on Friedman's first regression problem.

The mean of m members with variance s2 and correlation rho has variance rho s2 + (1 - rho) s2 / m.
More members lower it to the floor rho s2, and sampling the features lowers that floor.
"""

from functools import partial

import numpy as np

import puretree as pt


def friedman(seed, rows=100, noise=1.0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(size=(rows, 10))  # the last five columns mean nothing
    y = (
        10 * np.sin(np.pi * X[:, 0] * X[:, 1])
        + 20 * (X[:, 2] - 0.5) ** 2
        + 10 * X[:, 3]
        + 5 * X[:, 4]
    )
    return pt.regression(X, y + noise * rng.normal(size=rows))


truth = friedman(0, rows=500, noise=0)
measure = partial(pt.bias_variance, training_set=friedman, truth=truth, sets=10)
ensemble = partial(measure, sampler=pt.bootstrap, sizes=(1, 2, 4, 8))

tree = measure(pt.grow, sizes=[1])
bag = ensemble(pt.grow)
forest = ensemble(partial(pt.grow, max_features=3))

print(f"One tree: squared bias {tree.squared_bias:.1f}, variance {tree.variance:.1f}")
for name, found in [("Bag, all 10 features", bag), ("Forest, 3 features a split", forest)]:
    print(f"\n{name}: squared bias {found.squared_bias:.1f}, rho {found.correlation:.2f}")
    print("  members  predicted variance  observed")
    for size, predicted, observed in zip(found.sizes, found.predicted, found.observed, strict=True):
        print(f"  {size:7}  {predicted:18.1f}  {observed:8.1f}")
    print(f"    floor  {found.correlation * found.variance:18.1f}")

added, removed = bag.squared_bias - tree.squared_bias, tree.variance - bag.observed[-1]
print(f"\nBagging 8 trees adds {added:.1f} of squared bias and removes {removed:.1f} of variance.")
