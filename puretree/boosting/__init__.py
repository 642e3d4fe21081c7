"""Gradient boosting, and the parts of its round, for ``gradient_step``."""

from puretree.boosting.round import draw_rows, find_splits, fit_tree, fit_values

__all__ = ["draw_rows", "find_splits", "fit_tree", "fit_values"]
