"""Adding up a node's rows for each code of a column: into a histogram, or into ``job.groups``.

A histogram has a bin of sums for every code of the column, so it loses nothing. It pays where a
node has many rows for each code. Otherwise the rows are sorted, and runs of one code are added up.
"""

from puretree._engine.exact.keys import code_of, item_of
from puretree._engine.exact.sorting import sorted_keys
from puretree._engine.exact.state import (
    COPIES,
    HISTOGRAMS,
    LABELLED_STRIDE,
    ROWS,
    ExactColumn,
    ExactNode,
    GrowthJob,
)
from puretree._engine.exact.sums import add, add_labelled, clear
from puretree._engine.jit import as_bits
from puretree._engine.quads import load, repeat, store
from puretree._engine.routines import inlined, routine
from puretree._engine.structs import Doubles, Ints, Longs

_MOST_COPIED_LANES = 2**11  # in histograms that have copies, so that all stay in the nearest caches


@inlined
def column_in(job: GrowthJob, slot: int) -> ExactColumn:
    return job.table.columns[job.search.order[slot]]


@inlined
def _add_labelled_rows(
    job: GrowthJob, node: ExactNode, a: Ints, b: Ints, c: Ints, d: Ints, columns: int
) -> None:
    rows = job.rows.order
    lanes = job.layout.lanes
    size = job.search.histogram_size
    bins = job.search.histograms
    for i in range(node.start, node.end):
        row = rows[i]
        labelled = job.rows.terms + LABELLED_STRIDE * i
        add_labelled(bins + lanes * a[row], labelled)
        if columns > 1:
            add_labelled(bins + size + lanes * b[row], labelled)
        if columns > 2:
            add_labelled(bins + 2 * size + lanes * c[row], labelled)
        if columns > 3:
            add_labelled(bins + 3 * size + lanes * d[row], labelled)


@inlined
def _add_rows(
    job: GrowthJob,
    node: ExactNode,
    codes: tuple[Ints, Ints, Ints, Ints],
    columns: int,
    copies: int,
    lanes: int,
    stride: int,
) -> None:
    a, b, c, d = codes
    rows = job.rows.order
    size = job.search.histogram_size
    for quad in range(0, lanes, 4):
        first_copy = job.search.histograms + quad
        terms = job.rows.terms + quad
        for i in range(node.start, node.end):
            row = rows[i]
            term = load(terms + i * stride)
            bins = first_copy + (i & (copies - 1)) * HISTOGRAMS * size
            # All the codes are read before any bin is written, so that no read waits for a write.
            in_a, in_b, in_c, in_d = a[row], b[row], c[row], d[row]
            add(bins + lanes * in_a, term)
            if columns > 1:
                add(bins + size + lanes * in_b, term)
            if columns > 2:
                add(bins + 2 * size + lanes * in_c, term)
            if columns > 3:
                add(bins + 3 * size + lanes * in_d, term)


@inlined
def _add_up_copies(job: GrowthJob, bins: Doubles, column: ExactColumn) -> None:
    """Add the other copies of a histogram to the first, and empty them."""
    apart = HISTOGRAMS * job.search.histogram_size
    for quad in range(0, column.n_codes * job.layout.lanes, 4):
        sums = load(bins + quad)
        for copy in range(1, COPIES):
            sums += load(bins + copy * apart + quad)
            store(bins + copy * apart + quad, repeat(0.0))
        store(bins + quad, sums)


@routine
def build_histograms(
    job: GrowthJob,
    node: ExactNode,
    a: ExactColumn,
    b: ExactColumn,
    c: ExactColumn,
    d: ExactColumn,
    columns: int,
) -> None:
    """Build a histogram for each of the first ``columns`` of four columns.

    Additions to one bin wait for each other, so four columns in one pass keep the processor busy.
    Where there are few codes, most rows still wait for the row before. So in a large node the rows
    take turns among copies of the histograms, which are added up afterwards.
    """
    layout = job.layout
    codes = (a.codes, b.codes, c.codes, d.codes)
    if layout.has_labels:
        _add_labelled_rows(job, node, *codes, columns)
        return

    n_codes = a.n_codes + b.n_codes + c.n_codes + d.n_codes
    has_copies = n_codes * layout.lanes <= min(2 * (node.end - node.start), _MOST_COPIED_LANES)
    copies = COPIES if has_copies else 1
    if layout.widest == 4:  # as constants, these compile to much shorter code
        _add_rows(job, node, codes, columns, copies, 4, 4)
    else:
        _add_rows(job, node, codes, columns, copies, layout.lanes, layout.stride)
    if has_copies:
        for k in range(columns):
            bins = job.search.histograms + k * job.search.histogram_size
            _add_up_copies(job, bins, (a, b, c, d)[k])


@inlined
def empty_histogram(
    bins: Doubles, n_codes: int, lanes: int, sums: Doubles, ids: Longs, first_id: int, as_cuts: bool
) -> int:
    """Move the bins that have rows to ``sums``, leaving zeros, and return how many there are.

    As cuts they get cumulative sums, and cut ids from ``first_id`` on. As groups they get their own
    sums, and their codes for ids.
    """
    found = 0
    for quad in range(lanes - 4, -1, -4):  # backwards, so that the number of rows is emptied last
        running = repeat(0.0)
        found = 0
        for code in range(n_codes):
            own = bins + code * lanes
            has_rows = as_bits(own[ROWS]) != 0  # an integer comparison is cheaper
            running = running + load(own + quad) if as_cuts else load(own + quad)
            store(own + quad, repeat(0.0))
            store(sums + found * lanes + quad, running)
            ids[found] = first_id + 2 * code if as_cuts else code
            found += has_rows  # a branch-free append: an empty bin's entry is overwritten
    return found


@inlined
def groups_from_histogram(job: GrowthJob, column: ExactColumn, bins: Doubles) -> None:
    groups = job.groups
    lanes = job.layout.lanes
    groups.count = empty_histogram(bins, column.n_codes, lanes, groups.sums, groups.codes, 0, False)


@inlined
def _add_labelled_runs(job: GrowthJob, keys: Longs, size: int, lanes: int) -> None:
    groups = job.groups
    group = -1
    code = -1
    for i in range(size):
        if code_of(keys[i]) != code:
            code = code_of(keys[i])
            group += 1
            groups.codes[group] = code
            clear(groups.sums + group * lanes, lanes)
        term = job.rows.terms + LABELLED_STRIDE * item_of(keys[i])
        add_labelled(groups.sums + group * lanes, term)
    groups.count = group + 1


@inlined
def _add_runs(job: GrowthJob, keys: Longs, size: int, lanes: int, stride: int) -> None:
    codes = job.groups.codes
    group = -1
    for quad in range(0, lanes, 4):
        terms = job.rows.terms + quad
        sums = job.groups.sums + quad
        running = repeat(0.0)
        group = -1
        code = -1
        for i in range(size):
            # Branch-free: a new code moves to the next group, and multiplies the old sum by zero.
            is_same = code_of(keys[i]) == code
            code = code_of(keys[i])
            group += 1 - is_same
            running = running * repeat(1.0 * is_same) + load(terms + item_of(keys[i]) * stride)
            store(sums + group * lanes, running)
            codes[group] = code
    job.groups.count = group + 1


@inlined
def groups_from_keys(job: GrowthJob, keys: Longs, size: int) -> None:
    """Make a group of each run of sorted rows that have the same code."""
    layout = job.layout
    if layout.widest == 4:  # as constants, these compile to much shorter code
        _add_runs(job, keys, size, 4, 4)
    elif layout.has_labels:
        _add_labelled_runs(job, keys, size, layout.lanes)
    else:
        _add_runs(job, keys, size, layout.lanes, layout.stride)


@routine
def find_groups(job: GrowthJob, node: ExactNode, column: ExactColumn) -> None:
    """Fill ``job.groups`` for one column, in whichever way suits the size of the node."""
    size = node.end - node.start
    if size >= column.min_histogram_rows:
        build_histograms(job, node, column, column, column, column, 1)
        groups_from_histogram(job, column, job.search.histograms)
    else:
        groups_from_keys(job, sorted_keys(job, node, column), size)
