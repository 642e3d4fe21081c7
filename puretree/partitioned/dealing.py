"""Dealing the rows of partitions at random: into a holdout, and into samples for a bag.

A row's draw depends on its rank in the table, and never on where the partitions end.
"""

import inspect
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from puretree import checks, seeds
from puretree.partitioned.dataset import PartitionedDataset, gathered, with_rows
from puretree.partitioned.schema import Schema
from puretree.partitioned.tasks import computed, lazy, library, mapped, regrouped
from puretree.records.ensemble import Ensemble
from puretree.values import Array

RUN_ROWS = 2**22  # that one task sorts
PILE_CELLS = 2**23  # that a member of a bag learns from, unless a partition has more


def _draws(seed: int, start: int, size: int) -> Array:
    """The stretch of the stream by which ``seeds.permutation`` sorts these rows."""
    stream = np.random.PCG64(seed)
    stream.advance(start)
    return stream.random_raw(size)


def _groups(draws: Array, count: int) -> list[Array]:
    """The positions of the draws in each of ``count`` equal ranges."""
    group = ((draws >> 32) * count >> 32).astype(np.intp)
    return np.split(group.argsort(kind="stable"), np.bincount(group, minlength=count).cumsum()[:-1])


def holdout(
    data: PartitionedDataset, fraction: float = 0.25, *, seed: int = 0, groups: Any = None
) -> tuple[PartitionedDataset, PartitionedDataset]:
    """The rows that one machine holds out: evenly spaced, in the order of class and then of draw.

    That order is found a run of draws at a time, and one bit for each row comes back.
    """
    fraction = checks.real("fraction", fraction, 0, 1, ends="()")
    seed = checks.whole("seed", seed, 0)
    if groups is not None:
        raise ValueError(
            "groups= can't be dealt across partitions. Filter the Dask frame by group into two, "
            "and make a data set of each."
        )
    rows = data.partitions.weighted()
    if (deck := sum(rows.sizes)) < 2:
        raise ValueError("data has 1 row of positive weight, too few to hold some out. Pass more.")
    size = min(max(round(fraction * deck), 1), deck - 1)
    count = math.ceil(deck / RUN_ROWS)
    runs = regrouped(partial(_cards, rows.schema, seed, count), count, rows.frames, rows.starts())
    counts = lazy(np.column_stack, mapped(partial(_class_sizes, len(data.classes or ())), runs))
    marks = [lazy(partial(_marked, deck, size, i), run, counts) for i, run in enumerate(runs)]
    found = computed([*mapped(_checksum, rows.frames), *marks])
    checksums = found[:-count]
    bits = list(zip(*found[-count:], strict=True))
    held = [sum(int(np.bitwise_count(run).sum()) for run in own) for own in bits]

    def side(is_held: bool, sizes: list[int]) -> PartitionedDataset:
        pick = partial(_picked, seed, is_held)
        frames = mapped(pick, rows.frames, rows.starts(), checksums, bits)
        return PartitionedDataset(with_rows(rows.schema, frames, sizes, sizes))

    return side(False, np.subtract(rows.sizes, held).tolist()), side(True, held)


def _cards(schema: Schema, seed: int, count: int, frame: Any, start: int) -> list[Any]:
    """For each run, its rows' classes and draws."""
    classes = schema.targets_of(frame) if schema.classes else np.zeros(len(frame), np.int32)
    draws = _draws(seed, start, len(frame))
    return [(classes[group], draws[group]) for group in _groups(draws, count)]


def _class_sizes(classes: int, run: list[Any]) -> Array:
    return np.bincount(np.concatenate([own for own, _ in run]), minlength=classes or 1)


def _marked(deck: int, size: int, i: int, run: list[Any], sizes: Array) -> list[Array]:
    """Whether each row of run ``i`` is held out, as bits for each partition.

    ``sizes`` counts the rows by class and then by run, which is the order of the deck.
    """
    classes, draws = map(np.concatenate, zip(*run, strict=True))
    firsts = (sizes.cumsum().reshape(sizes.shape) - sizes)[:, i]
    # The held places are (2j + 1) deck // (2 size), and (2 size p + deck - 1) // (2 deck) of them
    # precede place p. So p is held if that count is about to rise.
    remainders = [
        ((2 * size * first + deck - 1) % (2 * deck) + 2 * size * np.arange(rows)) % (2 * deck)
        for first, rows in zip(firsts.tolist(), sizes[:, i], strict=True)
    ]
    held = np.empty(len(draws), bool)
    held[np.lexsort((draws, classes))] = np.concatenate(remainders) + 2 * size >= 2 * deck
    return list(map(np.packbits, np.split(held, np.cumsum([len(own) for own, _ in run])[:-1])))


def _checksum(frame: Any) -> int:
    some = frame.iloc[:: 1 + len(frame) // 100]
    return int(library("pandas").util.hash_pandas_object(some).to_numpy().sum())


def _picked(seed: int, is_held: bool, frame: Any, start: int, checksum: int, bits: Any) -> Any:
    if _checksum(frame) != checksum:
        raise ValueError(
            "The frame's rows or their order have changed since pt.holdout, as they may after a "
            "merge or a shuffle, so held rows would be trained on. Write the frame to Parquet, or "
            "persist it, and make the data set from that."
        )
    held = np.empty(len(frame), bool)
    for group, own in zip(_groups(_draws(seed, start, len(frame)), len(bits)), bits, strict=True):
        held[group] = np.unpackbits(own, count=len(group))
    return frame[held == is_held]


def bagged(learn: Callable[..., Ensemble], data: PartitionedDataset, **options: Any) -> Ensemble:
    """``bag`` or ``random_forest``, with members that take turns on random piles of the rows."""
    own = {name: p.default for name, p in inspect.signature(learn).parameters.items()}
    checks.known_options(learn.__name__, options, own)
    size = checks.whole("size", options.pop("size", own["size"]), 1)
    first = checks.whole("first", options.pop("first", own["first"]), 0)
    seed = seeds.derive(options.get("seed", own["seed"]))
    progress = options.pop("progress", None)
    rows = data.partitions.weighted()
    count = math.ceil(sum(rows.sizes) / max(PILE_CELLS // len(data.features), *rows.sizes))
    pieces = regrouped(partial(_pieces, seed, count), count, rows.frames, rows.starts())
    piles = mapped(partial(gathered, rows.schema), pieces)
    members = [
        lazy(partial(learn, size=1, first=i, **options), piles[i % count])
        for i in range(first, first + size)
    ]
    grown: list[Ensemble] = computed(members, progress)
    return sum(grown[1:], grown[0])


def _pieces(seed: int, count: int, frame: Any, start: int) -> list[Any]:
    return [frame.iloc[group] for group in _groups(_draws(seed, start, len(frame)), count)]
