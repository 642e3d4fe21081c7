"""Where each column stands in a histogram, and how a row's code leads to its slot.

Usually that takes a lookup. A row with code 70 in a column adds its terms at the offset
``PartialTree.offsets[first_code + 70]``, which is that of the code's coarse bin in this tree.
Partitioning reads the same table, to see which side of a cut a code is on.

A *direct* column needs no lookup to be built: code 70 has slot ``first_slot + 70``. For a direct
number that slot is the coarse bin. A direct category is built by level and merged into coarse bins
afterwards, so its two tables differ. It gets a second, *fixed* one at ``first_build_code``, for the
loops that look every column up. For all other columns ``first_build_code`` is ``first_code``.
"""

from collections.abc import Sequence

import numpy as np

from puretree._engine.buffers import Shared, struct_array
from puretree._engine.histogram.inputs import ColumnSpec
from puretree._engine.histogram.state import IN_BAG, HistogramColumn, HistogramLayout
from puretree._engine.quads import padded
from puretree.values import Array, spans

_CODES_IN_A_WORD = 4


def lay_out(specs: Sequence[ColumnSpec], outputs: int) -> Shared[HistogramLayout]:
    lanes = padded(2 + 2 * outputs)
    columns = struct_array(HistogramColumn, len(specs))
    for name, values in zip(ColumnSpec._fields, zip(*specs, strict=True), strict=True):
        if name != "edges":
            columns[name] = values
    n_codes = columns["n_codes"]

    # A number is direct if coarsening keeps all its bins. A category is direct if the in-bag rows
    # order its levels, since that order is known only once the root's histogram is built.
    is_direct = np.where(
        columns["is_unordered"], columns["is_ordered_out_of_bag"] == 0, columns["stride"] == 1
    )
    columns["is_direct"] = is_direct

    # Beside the coarse bins there is a slot for missing values, and one for a random start.
    columns["n_slots"] = [padded(count + 2) for count in columns["n_coarse_bins"].tolist()]
    slots_taken = np.maximum(columns["n_slots"], np.where(is_direct, n_codes, 0))
    levels = np.where(columns["is_ordered_out_of_bag"], n_codes, 0)
    columns["first_slot"] = _starts(slots_taken)
    columns["first_code"] = _starts(n_codes)
    columns["first_level"] = _starts(levels)

    fixed = _codes_with_fixed_offsets(columns)
    first_fixed = n_codes.sum() + _starts(fixed)
    columns["first_build_code"] = np.where(fixed, first_fixed, columns["first_code"])

    in_row_order = np.lexsort((columns["position"], columns["is_wide"]))
    n_byte_columns = int((columns["is_wide"] == 0).sum())
    n_words = n_byte_columns // _CODES_IN_A_WORD
    words = in_row_order[: n_words * _CODES_IN_A_WORD].reshape(n_words, _CODES_IN_A_WORD)
    n_direct_words = int(is_direct[words].all(axis=1).cumprod().sum())  # in an unbroken run
    direct_starts = columns["first_slot"][words[:n_direct_words]] * lanes
    lookup_starts = columns["first_build_code"][in_row_order[direct_starts.size : n_byte_columns]]

    return Shared(
        HistogramLayout,
        outputs=outputs,
        lanes=lanes,
        n_slots=int(slots_taken.sum()),
        n_levels=int(levels.sum()),
        level_lanes=IN_BAG + lanes,
        n_columns=len(columns),
        columns=columns,
        in_row_order=in_row_order,
        n_byte_columns=n_byte_columns,
        n_words=n_words,
        n_direct_words=n_direct_words,
        word_starts=np.append(direct_starts, lookup_starts),
    )


def initial_offsets(layout: Shared[HistogramLayout]) -> Array:
    """``PartialTree.offsets``: for each code its column's first slot, and then the fixed ones."""
    columns = layout.arrays["columns"]
    unset = columns["first_slot"].repeat(columns["n_codes"])
    fixed = spans(columns["first_slot"], _codes_with_fixed_offsets(columns))
    offsets: Array = np.append(unset, fixed) * layout.struct.lanes
    return offsets.astype(np.int32)


def edges_by_code(specs: Sequence[ColumnSpec]) -> Array:
    """For each code of each column, the threshold below it. Missing and the first bin have none."""
    padded = [np.append(np.zeros(spec.n_codes - len(spec.edges)), spec.edges) for spec in specs]
    return np.concatenate(padded) + 0.0  # which turns -0.0 into 0.0


def _codes_with_fixed_offsets(columns: Array) -> Array:
    """A direct category is built by level and then merged, so it has a second set of offsets."""
    return np.where(columns["is_direct"] & columns["is_unordered"], columns["n_codes"], 0)


def _starts(sizes: Array) -> Array:
    starts: Array = sizes.cumsum() - sizes
    return starts
