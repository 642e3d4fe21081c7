"""Exact greedy growth: one tree from every cut of every column, for any criterion.

``grower`` is the way in from Python. It has ``workspace`` allocate the structs of ``state``, and
then calls one kernel, in ``growing``, which takes these steps for each node:

1. ``sums`` adds up the node's rows, which gives its value and shows whether it is pure.
2. ``search`` goes through the columns. Each has its rows put in order of value, by ``histograms``
   in a large node and by ``sorting`` in a small one.
3. ``candidates`` writes down the sums on the left of each cut of the column.
4. ``best_split`` scores those cuts, a block at a time, and keeps the best so far. ``many_levels``
   marks down the best subset of a column that has many levels.
5. ``partitioning`` records the best split, and moves the left child's rows before the right's.

``region`` is the way in for one node at a time.
``callbacks`` runs the criterion and talks to Python. ``keys`` packs pairs of numbers into integers.
"""
