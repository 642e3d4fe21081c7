"""Growing the trees of gradient boosting from histograms, on one shard of the rows or on many.

There are two sides, which meet only through a ``PartialTree`` and through sums of rows. Each shard
has a ``HistogramBuilder`` (``builder.py``), which touches rows. There is one ``HistogramGrower``
(``grower.py``), which sees only sums. One tree takes these steps:

1. Builders store each row's gradient and Hessian, round them so that sums are exact, and put the
   in-bag rows first (``gradients.py``, ``partitioning.py``).
2. The grower merges each column's bins into this tree's coarse bins (``coarsening.py``). For a
   category that waits for the sums of the root, which put its levels in order.
3. Builders partition their rows by the splits so far, and build a histogram of the in-bag rows of
   each open node (``partitioning.py``, ``histograms.py``).
4. The grower gets each sibling's histogram by subtraction and finds both nodes' best splits
   (``nodes.py``, ``best_split.py``). It then chooses what to split and open next
   (``growth_order.py``, ``lookahead.py``). Steps 3 and 4 repeat until no node is open.
5. Builders add up each leaf's out-of-bag rows. The grower sets the values from all the rows
   (``leaf_values.py``) and stores the tree (``storing.py``).
6. Builders add the tree to their rows' scores (``partitioning.py``).

``state.py`` has the records that the steps share, and ``kernels.py`` their entry points.
"""
