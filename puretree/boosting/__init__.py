"""Gradient boosting, and the parts of its round, for ``gradient_step``.

``fitting.py`` has the loop over rounds, and ``round.py`` defines one round.
"""

from puretree.boosting.coarse_view import coarsen
from puretree.boosting.round import draw_rows, find_splits, fit_values
from puretree.boosting.step import fit_tree

__all__ = ["coarsen", "draw_rows", "find_splits", "fit_tree", "fit_values"]
