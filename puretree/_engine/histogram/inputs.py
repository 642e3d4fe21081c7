"""What the library tells the histogram grower about a fit."""

from typing import NamedTuple

from puretree.values import Array


class ColumnSpec(NamedTuple):
    """One column of binned rows, and how a tree coarsens it, as ``boosting.coarsening`` defines."""

    is_wide: bool  # its codes are in the table of 32-bit codes, and not in that of bytes
    position: int  # in that table
    n_codes: int  # with 0 for missing, and for a category one more for an unseen level
    edges: Array  # the thresholds between the bins of a number
    is_category: bool
    is_unordered: bool
    n_coarse_bins: int
    stride: int  # how many bins of an ordered column make a coarse bin
    hash: int  # from which its random draws are made
    is_ordered_out_of_bag: bool  # out-of-bag rows put its levels in order
    may_shuffle: bool  # where in-bag rows don't confirm that order, it is replaced by a random one
    min_level_rows: int  # a level with fewer rows counts as average
    direction: int  # of its monotone constraint, or 0


class TreeSpec(NamedTuple):
    """The limits of a tree, and the constants of the formulas that score and value its nodes."""

    max_depth: int
    max_leaves: int | None
    min_leaf_rows: int
    min_split_rows: int
    min_decrease: float
    columns_per_split: int | None  # None for all of them, in order
    # As in ``boosting.newton.NewtonRule``:
    l2: Array
    min_hessian: float
    max_step: float
    output_weights: Array
    prior_weight: float
    gain_noise: float
    gain_mask: int
    # As in ``reference.grow``:
    tie_tolerance: float
    # As in ``boosting.coarsening``:
    level_prior_rows: float
    standard_errors_to_confirm: float
