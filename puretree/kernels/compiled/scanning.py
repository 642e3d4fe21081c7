"""The scan, with the criterion's traced steps run on each block while it is in cache."""

from typing import NamedTuple

import numpy as np

from puretree.kernels.compiled.jit import helper, kernel, prefetch, u
from puretree.kernels.compiled.machine import BLOCK, STRIDE, execute
from puretree.kernels.compiled.tracing import Program, trace
from puretree.kernels.layout import FIRST, ITEM, ROWS, SLACK, WEIGHT, Amounts, Runs, Shortlist
from puretree.kernels.plain import scanning as plain
from puretree.values import Array

_LOWEST = float(np.finfo(float).min)


class Scorer(NamedTuple):
    function: plain.Score
    program: Program | None


def prepare(score: plain.Score, checked: plain.Score, width: int) -> Scorer:
    return Scorer(checked, trace(score, width))


@helper
def _emit_four(
    keys: Array, a: int, b: int, table: Array, sums: Array, r: Array, last: Array, cuts: int
) -> int:
    """Add items ``a`` to ``b`` to ``sums``, and put each cut's sums in the registers."""
    s0, s1, s2, s3, m = sums[0], sums[1], sums[2], sums[3], u(cuts)
    final = u(len(keys) - 1)
    for i in range(u(a), u(b)):
        key = keys[i]
        prefetch(table, 4 * (keys[min(i + u(24), final)] & ITEM))
        item = u(key & ITEM) * u(4)
        s0 += table[item]
        s1 += table[item + u(1)]
        s2 += table[item + u(2)]
        s3 += table[item + u(3)]
        r[m], r[m + u(STRIDE)], r[m + u(2 * STRIDE)], r[m + u(3 * STRIDE)] = s0, s1, s2, s3
        last[m] = i
        m += u(key ^ keys[i + u(1)] > ITEM)  # no branch: a cut that isn't one is written over
    sums[0], sums[1], sums[2], sums[3] = s0, s1, s2, s3
    return np.int64(m)  # type: ignore[return-value]


@helper
def _emit_any(
    keys: Array,
    a: int,
    b: int,
    table: Array,
    labels: Array,
    sums: Array,
    r: Array,
    last: Array,
    cuts: int,
) -> int:
    """The same for any number of lanes; any ``labels`` stand in for the statistics."""
    for i in range(a, b):
        item = keys[i] & ITEM
        if len(labels):
            sums[ROWS] += table[4 * item + ROWS]
            sums[WEIGHT] += table[4 * item + WEIGHT]
            sums[FIRST + labels[item]] += table[4 * item + WEIGHT]
        else:
            for lane in range(len(sums)):
                sums[lane] += table[u(item * len(sums) + lane)]
        if keys[i] ^ keys[i + 1] > ITEM:
            for lane in range(len(sums)):
                r[u(lane * STRIDE + cuts)] = sums[lane]
            last[cuts] = i
            cuts += 1
    return cuts


@helper
def _score(
    steps: Array, result: int, r: Array, total: Array, cuts: int, min_rows: int, scores: Array
) -> None:
    lanes, n = len(total), u(cuts + 15 & -16)
    for lane in range(WEIGHT, lanes):
        left, right, whole = u(lane * STRIDE), u((lanes + lane) * STRIDE), total[lane]
        for i in range(n):
            r[right + i] = whole - r[left + i]
    execute(steps, r, cuts)
    least, most, at = float(min_rows), total[ROWS] - min_rows, u(result * STRIDE)
    for i in range(n):
        score = r[at + i]
        scores[i] = score if (r[i] >= least) & (r[i] <= most) else -np.inf


@helper
def _same_split(r: Array, i: int, other: Array, total: Array) -> bool:
    """Whether cut ``i`` has the sums of ``other`` on one side. It would then lose the tie to it."""
    same = mirrored = True
    for lane in range(WEIGHT, len(total)):
        same &= r[lane * STRIDE + i] == other[lane]
        mirrored &= r[lane * STRIDE + i] == total[lane] - other[lane]
    return same | mirrored


@helper
def _top(scores: Array, cuts: int, floor: float) -> float:
    """The best finite score that reaches ``floor``; NaN if no score is to be kept at all."""
    near = 0
    for i in range(u(cuts)):
        near += not scores[i] < floor
    if not near:
        return np.nan
    top = -np.inf
    for i in range(u(cuts)):
        top = scores[i] if top < scores[i] < np.inf else top
    return top


@kernel(
    "i8[] i8[] i8[] i8[] f8[] i4[] f8[,] f8[] f8[]! i8 i8[,] i8 f8[]! i8[]! f8[]! i8[,]! f8[,]!"
)
def _scan(
    keys: Array, starts: Array, sizes: Array, regions: Array, table: Array, labels: Array,
    totals: Array, unit: Array, best: Array, min_rows: int, steps: Array, result: int, r: Array,
    integers: Array, floats: Array, places: Array, lefts: Array,
) -> int:  # fmt: skip
    """Fill ``places`` with (run, last) and ``lefts`` with sums and a score; -1 if they overflow."""
    lanes, found = totals.shape[1], 0
    last, owner, first = integers, integers[STRIDE:], integers[2 * STRIDE :]
    following, sums, scores = first[len(totals) :], floats[:lanes], floats[lanes:]
    for region in range(len(totals)):
        first[region] = -1
    for run in range(len(starts) - 1, -1, -1):  # link each region's runs, in their order
        following[run], first[regions[run]] = first[regions[run]], run
    for region in range(len(totals)):
        run, at, since, total = first[region], -1, found, totals[region]
        floor = max(best[region] - SLACK * (unit[region] + abs(best[region])), _LOWEST)
        while run >= 0:
            cuts = pieces = 0
            while run >= 0 and cuts < BLOCK - 16:
                if at < 0:
                    at = starts[run]
                    for lane in range(lanes):
                        sums[lane] = 0
                end = starts[run] + sizes[run] - 1
                stop, before = min(end, at + BLOCK - cuts), cuts
                if lanes == 4:
                    cuts = _emit_four(keys, at, stop, table, sums, r, last, cuts)
                else:
                    cuts = _emit_any(keys, at, stop, table, labels, sums, r, last, cuts)
                owner[pieces] = run << 16 | cuts
                pieces += cuts > before
                run, at = (following[run], -1) if stop == end else (run, stop)
            _score(steps, result, r, total, cuts, min_rows, scores)
            top = _top(scores, cuts, floor)
            if top != top:
                continue
            if top > best[region]:
                best[region], floor = top, max(top - SLACK * (unit[region] + abs(top)), _LOWEST)
                stale, found = found, since
                for k in range(since, stale):
                    if not lefts[k, lanes] < floor:
                        places[found, 0], places[found, 1] = places[k, 0], places[k, 1]
                        for lane in range(lanes + 1):
                            lefts[found, lane] = lefts[k, lane]
                        found += 1
            piece = 0
            for i in range(cuts):
                if scores[i] < floor or (
                    found > since and _same_split(r, i, lefts[found - 1], total)
                ):
                    continue
                if found == len(places):
                    return -1
                while owner[piece] & 0xFFFF <= i:
                    piece += 1
                places[found, 0], places[found, 1] = owner[piece] >> 16, last[i]
                for lane in range(lanes):
                    lefts[found, lane] = r[lane * STRIDE + i]
                lefts[found, lanes] = scores[i]
                found += 1
    return found


def scan(
    runs: Runs,
    amounts: Amounts,
    totals: Array,
    unit: Array,
    best: Array,
    min_rows: int,
    score: Scorer,
) -> Shortlist:
    program, lanes = score.program, totals.shape[1]
    if program is None:
        return plain.scan(runs, amounts, totals, unit, best, min_rows, score.function)
    registers = np.ones((program.registers, STRIDE))
    registers[2 * lanes :][: len(program.constants)] = program.constants[:, None]
    labels = amounts.labels if amounts.table.shape[1] < lanes else amounts.labels[:0]
    scratch = (
        np.empty(2 * STRIDE + len(totals) + len(runs.starts), np.int64),
        np.empty(lanes + STRIDE),
    )
    room, found = 4 * len(totals) + 256, -1
    while found < 0:
        places, lefts, top = np.empty((room, 2), np.int64), np.empty((room, lanes + 1)), best.copy()
        found = _scan(
            *runs, amounts.table.ravel(), labels, totals, unit, top, min_rows,
            program.steps, program.result, registers.ravel(), *scratch, places, lefts,
        )  # fmt: skip
        room *= 16
    return Shortlist(places[:found, 0], places[:found, 1], lefts[:found, :lanes].copy(), top)
