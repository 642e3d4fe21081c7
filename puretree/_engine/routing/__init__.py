"""Sending many rows down many trees.

``layout`` puts the trees' nodes in flat arrays, which ``in_numpy`` and ``kernels`` both walk. A
*walker* is one row on its way down one tree. ``by_bits`` scores many rows with small trees
faster, from ``bit_layout``. ``shapley`` and ``quantiles`` are further kernels.
"""
