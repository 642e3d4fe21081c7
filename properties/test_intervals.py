"""What quantiles and conformal intervals promise."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import puretree as pt
from puretree import strategies

targets = st.integers(-50, 50).map(lambda n: n / 10)
twentieths = st.integers(0, 20).map(lambda n: Fraction(n, 20))


@given(
    strategies.datasets(targets=targets, weights=("equal", "whole")),
    strategies.weights(3, "whole"),
    st.lists(twentieths, min_size=1, max_size=3),
    st.sampled_from([0, 1, 2, None]),
)
def test_quantiles_are_those_of_meinshausens_weights_in_exact_numbers(data, shares, levels, depth):
    trees = pt.random_forest(data, size=3, max_depth=depth)
    model = pt.combine([trees[0], trees[1:]], weights=shares[:2] + np.array([0, 2]))
    leaves = [pt.apply(tree, data) for tree in trees]
    tree_weights = [2 * int(shares[0]), int(shares[1]) + 2, int(shares[1]) + 2]
    found = pt.predict_quantiles(model, data, data, [float(level) for level in levels])
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PURETREE_KERNELS", "numpy")
        assert (pt.predict_quantiles(model, data, data, map(float, levels)) == found).all()
    for row in range(len(data)):
        mass = np.zeros(len(data), object)
        for leaf, share in zip(leaves, tree_weights, strict=True):
            mates = (data.weights * (leaf == leaf[row])).astype(int).astype(object)
            mass += mates * Fraction(share, mates.sum())
        for level, quantile in zip(levels, found[row], strict=True):
            enough = [y for y in data.y[mass > 0] if mass[data.y <= y].sum() >= level * mass.sum()]
            assert quantile == min(enough)


@given(
    strategies.datasets("regression", min_rows=12, weights=("equal", "equal", "whole")),
    st.integers(1, 16).map(lambda n: n / 20),
    st.sampled_from([0, 2, None]),
)
def test_whichever_row_is_the_new_one_the_promised_share_is_covered(data, coverage, depth):
    """The guarantee, with no sampling error: each row in turn is new, and the others held out."""
    assume(data.weights[:3].any() and data.weights[3:].any())
    model, rows = pt.grow(pt.take(data, slice(3)), max_depth=depth), pt.take(data, slice(3, None))
    heaviest = rows.weights.max()
    assume(coverage * rows.weights.sum() <= rows.weights.sum() - heaviest)
    assume(np.count_nonzero(rows.weights == heaviest) > 1)  # no new row outweighs all the others
    covered = []
    for new in range(len(rows)):
        held = pt.take(rows, np.arange(len(rows)) != new)
        ends = pt.predict_interval(model, held, pt.take(data, [3 + new]), coverage)[0]
        covered.append((ends[..., 0] <= rows.y[new]) & (rows.y[new] <= ends[..., 1]))
    assert (np.average(covered, axis=0, weights=rows.weights) >= coverage - 1e-9).all()
