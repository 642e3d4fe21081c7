"""Histograms of all binned columns at once, which a node keeps until it is split.

Only the smaller child is then counted: the larger one's is what remains of the parent's. Counting
knows nothing of searching, so threads can share it.
"""

from puretree._engine.criteria.machine import ask, spend
from puretree._engine.exact.levels import hand_down_spread
from puretree._engine.exact.quads import load, repeat, store
from puretree._engine.exact.state import COUNT_ON_THREADS, Job, Node
from puretree._engine.exact.summing import may_split
from puretree._engine.jit import helper, prefetch
from puretree._engine.routines import routine
from puretree._engine.structs import Doubles

_WORTH_THREADS = 2**18  # cells


@routine
def count_rows(job: Job, start: int, end: int, sums: Doubles, removes: bool) -> None:
    """Make the histogram of the rows at these positions, or else remove them from one."""
    rows, terms, stride = job.rows, job.root_terms, job.stride
    width, pages = job.n_kept_columns, job.pages
    sign = repeat(-1.0 if removes else 1.0)
    for at in range(0 if removes else job.histogram_size):
        sums[at] = 0.0
    for page in range(job.n_pages):
        first, count, bins = (
            pages[2 * page],
            pages[2 * page + 2] - pages[2 * page],
            sums + pages[2 * page + 1],
        )
        every_row = job.cells + first
        for i in range(start, end):
            soon = rows[i + 12]
            prefetch(every_row, soon * width)
            prefetch(every_row, soon * width + count - 1)
            prefetch(terms, soon * stride)
            cells, term, j = every_row + rows[i] * width, sign * load(terms + rows[i] * stride), 0
            while j + 4 <= count:  # four loads before any store, or each would wait for the last
                a, b, c, d = (
                    bins + cells[j],
                    bins + cells[j + 1],
                    bins + cells[j + 2],
                    bins + cells[j + 3],
                )
                w, x, y, z = load(a), load(b), load(c), load(d)
                store(a, w + term)
                store(b, x + term)
                store(c, y + term)
                store(d, z + term)
                j += 4
            while j < count:
                a = bins + cells[j]
                store(a, load(a) + term)
                j += 1


@helper
def histogram_in(job: Job, slot: int) -> Doubles:
    return job.histograms + slot * job.histogram_size


@helper
def _is_worth_keeping(job: Job, node: Node) -> bool:
    """A node with few rows for its bins is counted faster than its histogram is read."""
    cells = (node.end - node.start) * job.n_kept_columns
    return may_split(job, node) and 4 * cells >= job.histogram_size // 4


@routine
def _count(job: Job, node: Node) -> None:
    job.n_free -= 1
    node.histogram = job.free_slots[job.n_free]
    cells = (node.end - node.start) * job.n_kept_columns
    if job.threads > 1 and cells >= _WORTH_THREADS:
        job.counted = node.slot
        ask(job, COUNT_ON_THREADS)
    else:
        count_rows(job, node.start, node.end, histogram_in(job, node.histogram), False)
    spend(job, cells // 4)


@helper
def release(job: Job, node: Node) -> None:
    if node.histogram >= 0:
        job.free_slots[job.n_free] = node.histogram
        job.n_free += 1
        node.histogram = -1


@helper
def keep_for_root(job: Job, root: Node) -> None:
    job.n_free = job.n_histograms if job.rounded_once else 0
    for slot in range(job.n_free):
        job.free_slots[slot] = job.n_free - 1 - slot
    if job.n_free and _is_worth_keeping(job, root):
        _count(job, root)


@routine
def hand_down(job: Job, parent: Node, left: Node, right: Node) -> None:
    left_is_smaller = left.end - left.start < right.end - right.start
    smaller, larger = (left, right) if left_is_smaller else (right, left)
    if parent.histogram >= 0 and job.n_free and _is_worth_keeping(job, larger):
        larger.histogram, parent.histogram = parent.histogram, -1
        sums = histogram_in(job, larger.histogram)
        if may_split(job, smaller):
            _count(job, smaller)
            part = histogram_in(job, smaller.histogram)
            for at in range(0, job.histogram_size, 4):
                store(sums + at, load(sums + at) - load(part + at))
        else:
            count_rows(job, smaller.start, smaller.end, sums, True)
        hand_down_spread(job, parent, smaller, larger)
    release(job, parent)
