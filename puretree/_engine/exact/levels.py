"""How far to believe a column of many levels, as ``splitting/many_levels.py`` defines it."""

from puretree._engine.exact.state import FIRST, WEIGHT, Job, Node
from puretree._engine.exact.summing import total_of
from puretree._engine.jit import helper, prefetch
from puretree._engine.routines import routine

_ROUNDING = 1e-9
_LEAST_LEFT = 1e-3  # a difference smaller than this share of what it came from is worked out anew


@routine
def _measure_spread(job: Job, node: Node) -> None:
    """Give the node the sum of its rows' squared shares, and the variance of their statistics."""
    total, rows, stride, copied = total_of(job, node), job.rows, job.stride, job.copied_weights
    by_row = job.rounded_once
    terms, per_weight = job.root_terms if by_row else job.terms, 1 / total[WEIGHT]
    squares = variance = 0.0
    for k in range(FIRST, FIRST + job.signals):
        mean, squares = total[k] / total[WEIGHT], 0.0
        if job.sums_classes:
            variance += mean * ((total[WEIGHT] - total[k]) * per_weight)
            continue
        for i in range(node.start, node.end):
            prefetch(terms, rows[i + 12] * stride if by_row else i)
            term = terms + (rows[i] if by_row else i) * stride
            share, deviation = term[WEIGHT] * per_weight, term[k] / term[WEIGHT] - mean
            variance += share * (deviation * deviation)
            squares += share * share
    if job.has_copies or job.sums_classes:
        squares = 0.0
        for i in range(node.start, node.end if job.has_copies else node.start):
            copied[job.originals[rows[i]]] += terms[(rows[i] if by_row else i) * stride + WEIGHT]
        for i in range(node.start, node.end):
            weight = terms[(rows[i] if by_row else i) * stride + WEIGHT]
            if job.has_copies:  # the first copy takes the weight of them all
                weight, copied[job.originals[rows[i]]] = copied[job.originals[rows[i]]], 0.0
            squares += (weight * per_weight) ** 2
    node.squares, node.variance, node.precision = squares, variance, 1.0


@helper
def hand_down_spread(job: Job, parent: Node, smaller: Node, larger: Node) -> None:
    """Measure the smaller child, and find the larger one's spread by an analysis of variance."""
    if not (parent.precision and parent.variance):
        return
    _measure_spread(job, smaller)
    small, large = total_of(job, smaller), total_of(job, larger)
    weight = total_of(job, parent)[WEIGHT]
    p, q, between = small[WEIGHT] / weight, large[WEIGHT] / weight, 0.0
    for k in range(FIRST, FIRST + job.signals):
        between += p * q * (small[k] / small[WEIGHT] - large[k] / large[WEIGHT]) ** 2
    squares = parent.squares - p * p * smaller.squares
    variance = parent.variance - p * smaller.variance - between
    precision = parent.precision * min(squares / parent.squares, variance / parent.variance)
    if precision > _LEAST_LEFT:
        larger.squares, larger.variance, larger.precision = (
            squares / (q * q),
            variance / q,
            precision,
        )


@routine
def credibility(job: Job, node: Node, q: int) -> float:
    """For the ``q`` groups in ``job.groups``."""
    if q >= node.end - node.start:
        return 0.0
    if not node.precision:
        _measure_spread(job, node)
    n, total, between = 1 / node.squares, total_of(job, node), 0.0
    if n <= q * (1 + _ROUNDING):
        return 0.0
    groups, lanes, per_weight = job.groups, job.lanes, 1 / total[WEIGHT]
    for k in range(FIRST, FIRST + job.signals):
        mean = total[k] / total[WEIGHT]
        for group in range(q):
            weight = groups[group * lanes + WEIGHT]
            deviation = groups[group * lanes + k] / weight - mean
            between += weight * per_weight * (deviation * deviation)
    if between <= _ROUNDING * node.variance:
        return 0.0
    within = node.variance - between
    within = within if within > _ROUNDING * node.variance else 0.0
    one_over_f = (within / (n - q)) / (between / (q - 1))
    if one_over_f >= 1 - _ROUNDING:
        return 0.0
    return 1 - one_over_f if job.is_averaged else (1 - one_over_f) ** 2 * (1 - q / n) ** 3
