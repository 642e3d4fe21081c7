"""Sending many rows down many trees.

``layout`` puts the trees' nodes in flat arrays, which ``in_numpy`` and ``kernels`` both walk. A
*walker* is one row on its way down one tree. ``shapley`` and ``quantiles`` are further kernels.
"""
