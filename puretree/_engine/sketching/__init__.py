"""Counting and scanning for a line search: sketches of the residuals, and each leaf's quantile.

``sketcher.py`` has what Python calls, and sizes every array for the loops of ``kernels.py``.
"""
