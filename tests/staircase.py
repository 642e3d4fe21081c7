"""A very deep tree, written down rather than grown."""

import puretree as pt


def staircase(rows):
    """Predicts ``x0 % 2`` for ``x0`` in ``range(rows)``, peeling off one row at each split."""
    node = pt.Leaf((rows - 1) % 2, 1, 1)
    for x in reversed(range(rows - 1)):
        node = pt.Branch(pt.Threshold("x0", x + 0.5), pt.Leaf(x % 2, 1, 1), node)
    return pt.with_root(pt.grow(pt.regression([[0]], [0])), node)
