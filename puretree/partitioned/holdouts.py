"""Holding out the rows of partitions that one machine would, as ``data/folds.py`` defines them.

That takes each row's place in an order of the whole table: by class, and then by a random draw. A
draw depends on the row's rank in the table, and never on where the partitions end. The rows are
shuffled into *buckets* by their draws, each bucket is sorted by one task, and only a bit for each
row comes back.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from puretree import seeds
from puretree.data.folds import in_folds, in_holdout
from puretree.partitioned.dataset import PartitionedDataset, Partitions, with_rows
from puretree.partitioned.schema import Schema
from puretree.partitioned.tasks import Task, computed, lazy, library, mapped, regrouped
from puretree.values import Array

BUCKET_ROWS = 2**22  # that one task sorts

# What the shuffle moves for each row.
_TICKET = np.dtype([("stratum", np.int32), ("draw", np.uint64), ("row", np.int64)])

# From a range of places in the order, and the order's length, to one or more masks of those places.
MaskRule: TypeAlias = Callable[[range, int], Array]


def hold_out(
    data: PartitionedDataset, fraction: float, seed: int, groups: Any
) -> tuple[PartitionedDataset, PartitionedDataset]:
    """``pt.holdout``"""
    if groups is not None:
        raise ValueError(
            "groups= can't be kept whole across partitions. Filter the Dask frame by group into "
            "two, and make a data set of each."
        )
    rows = data.partitions.weighted()
    if sum(rows.sizes) < 2:
        raise ValueError("data has 1 row of positive weight, too few to hold some out. Pass more.")
    mask_tasks = _masks(rows, seed, partial(in_holdout, fraction))
    found = computed([*mapped(_checksum, rows.frames), *mask_tasks])
    checksums = found[: len(rows.frames)]
    masks = found[len(rows.frames) :]
    held_sizes = [int(np.bitwise_count(mask).sum()) for mask in masks]
    train_sizes = np.subtract(rows.sizes, held_sizes).tolist()

    def side(is_held: bool, sizes: list[int]) -> PartitionedDataset:
        frames = mapped(partial(_picked, is_held), rows.frames, checksums, masks)
        return PartitionedDataset(with_rows(rows.schema, frames, sizes, sizes))

    return side(False, train_sizes), side(True, held_sizes)


def held_out_by_folds(data: PartitionedDataset, k: int, used: int, seed: int) -> list[Array]:
    """For the first ``used`` of ``k`` folds, a packed mask of the rows of positive weight."""
    if not used:
        return []
    rows = data.partitions.weighted()
    masks = computed(_masks(rows, seed, partial(in_folds, k, used)))

    def of_whole_table(fold: int) -> Array:
        pairs = zip(masks, rows.sizes, strict=True)
        unpacked = [np.unpackbits(own[fold], count=size) for own, size in pairs]
        return np.packbits(np.concatenate(unpacked))

    return [of_whole_table(fold) for fold in range(used)]


def _masks(rows: Partitions, seed: int, rule: MaskRule) -> list[Task]:
    """For each partition, the rule's masks of its rows, packed."""
    n_buckets = math.ceil(sum(rows.sizes) / BUCKET_ROWS)
    n_strata = len(rows.schema.classes or ()) or 1
    tickets = mapped(partial(_tickets, rows.schema, seed), rows.frames, rows.starts())
    pieces = regrouped(partial(_by_draw, n_buckets), n_buckets, tickets)
    buckets = mapped(np.concatenate, pieces)
    counts = lazy(np.column_stack, mapped(partial(_stratum_sizes, n_strata), buckets))
    apply_rule = partial(_apply_rule, rule, rows.starts())
    answers = regrouped(
        apply_rule, len(rows.frames), range(n_buckets), buckets, [counts] * n_buckets
    )
    return mapped(_in_row_order, answers)


def _tickets(schema: Schema, seed: int, frame: Any, start: int) -> Array:
    tickets = np.zeros(len(frame), _TICKET)
    if schema.classes:
        tickets["stratum"] = schema.targets_of(frame)
    tickets["draw"] = seeds.raw_draws(seed, len(frame), start)
    tickets["row"] = np.arange(start, start + len(frame))
    return tickets


def positions_by_range(draws: Array, count: int) -> list[Array]:
    """The positions of the 64-bit draws that fall in each of ``count`` equal ranges."""
    high_half = draws >> 32
    which = (high_half * count >> 32).astype(np.intp)
    ends = np.bincount(which, minlength=count).cumsum()
    return np.split(which.argsort(kind="stable"), ends[:-1])


def _by_draw(n_buckets: int, tickets: Array) -> list[Array]:
    return [tickets[own] for own in positions_by_range(tickets["draw"], n_buckets)]


def _stratum_sizes(n_strata: int, bucket: Array) -> Array:
    return np.bincount(bucket["stratum"], minlength=n_strata)


def _apply_rule(
    rule: MaskRule, starts: list[int], number: int, bucket: Array, counts: Array
) -> list[tuple[Array, Array]]:
    """For each partition, the ranks of its rows that are in this bucket, and their masks.

    ``counts`` has the rows of each stratum in each bucket, which row by row is the table's order.
    """
    first_places = (counts.cumsum().reshape(counts.shape) - counts)[:, number].tolist()
    sizes = counts[:, number].tolist()
    stretches = [
        range(first, first + size) for first, size in zip(first_places, sizes, strict=True)
    ]
    masks = np.hstack([rule(places, int(counts.sum())) for places in stretches])

    rows = bucket["row"][np.lexsort((bucket["draw"], bucket["stratum"]))]
    by_rank = rows.argsort()
    each_partition = np.split(by_rank, rows[by_rank].searchsorted(starts[1:]))
    return [(rows[own], masks[..., own]) for own in each_partition]


def _in_row_order(answers: list[tuple[Array, Array]]) -> Array:
    rows = np.concatenate([rows for rows, _ in answers])
    masks = np.hstack([masks for _, masks in answers])
    return np.packbits(masks[..., rows.argsort()], axis=-1)


def _checksum(frame: Any) -> int:
    some = frame.iloc[:: 1 + len(frame) // 100]
    return int(library("pandas").util.hash_pandas_object(some).to_numpy().sum())


def _picked(is_held: bool, frame: Any, checksum: int, packed_mask: Array) -> Any:
    if _checksum(frame) != checksum:
        raise ValueError(
            "The frame's rows or their order have changed since pt.holdout, as they may after a "
            "merge or a shuffle, so held rows would be trained on. Write the frame to Parquet, or "
            "persist it, and make the data set from that."
        )
    return frame[np.unpackbits(packed_mask, count=len(frame)) == is_held]
