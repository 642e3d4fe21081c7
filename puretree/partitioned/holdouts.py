"""Holding out the rows of partitions that one machine would, as ``data/folds.py`` defines them.

That takes each row's place in an order of the whole table: by class, and then by a random draw. A
draw depends on the row's rank in the table, and never on where the partitions end. The rows are
shuffled into *buckets* by their draws, each bucket is sorted by one task, and only a bit for each
row comes back. An earlier shuffle, by a hash of the features, brings copies together so that they
can take their leader's class and draw.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from puretree import seeds
from puretree.data import copies
from puretree.data.folds import in_folds, in_holdout
from puretree.partitioned.dataset import PartitionedDataset, Partitions, with_rows
from puretree.partitioned.schema import Schema
from puretree.partitioned.tasks import Task, computed, lazy, library, mapped, regrouped
from puretree.values import Array

BUCKET_ROWS = 2**22  # that one task sorts

# What the shuffle moves for each row.
_TICKET = np.dtype(
    [
        ("row", np.int64),
        ("stratum", np.int32),
        ("draw", np.uint64),
        ("features", np.uint64),
        ("target", np.uint64),
    ]
)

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
    mask_tasks = _masks(rows, seed, partial(in_holdout, fraction), least=2)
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
    masks = computed(_masks(rows, seed, partial(in_folds, k, used), least=k))

    def of_whole_table(fold: int) -> Array:
        pairs = zip(masks, rows.sizes, strict=True)
        unpacked = [np.unpackbits(own[fold], count=size) for own, size in pairs]
        return np.packbits(np.concatenate(unpacked))

    return [of_whole_table(fold) for fold in range(used)]


def _masks(rows: Partitions, seed: int, rule: MaskRule, least: int) -> list[Task]:
    """For each partition, the rule's masks of its rows, packed. It needs ``least`` places."""
    n_rows = sum(rows.sizes)
    n_buckets = math.ceil(n_rows / BUCKET_ROWS)
    n_classes = len(rows.schema.classes or ())

    read = mapped(
        partial(_tickets_and_sample, rows.schema, seed, n_rows), rows.frames, rows.starts()
    )
    by_chance = lazy(partial(_repeat_by_chance, n_rows), [each[1] for each in read])
    buckets = _shuffled([each[0] for each in read], "features", n_buckets)
    find_leaders = partial(_leaders, n_rows, n_classes)
    leaders = mapped(find_leaders, buckets, [by_chance] * n_buckets)
    has_enough = lazy(partial(_has_enough, least), mapped(_count_leaders, leaders))
    followed = mapped(_following, buckets, leaders, [has_enough] * n_buckets)

    buckets = _shuffled(followed, "draw", n_buckets)
    counts = lazy(np.column_stack, mapped(partial(_stratum_sizes, n_classes or 1), buckets))
    apply_rule = partial(_apply_rule, rule, rows.starts())
    answers = regrouped(
        apply_rule, len(rows.frames), range(n_buckets), buckets, [counts] * n_buckets
    )
    return mapped(_in_row_order, answers)


def _tickets_and_sample(
    schema: Schema, seed: int, n_rows: int, frame: Any, start: int
) -> tuple[Array, Array]:
    data = schema.dataset(frame)
    tickets = np.zeros(len(data), _TICKET)
    tickets["row"] = np.arange(start, start + len(data))
    if data.classes is not None:
        tickets["stratum"] = data.targets
    tickets["draw"] = seeds.raw_draws(seed, len(data), start)
    tickets["features"] = copies.feature_hashes(data)
    tickets["target"] = copies.target_hashes(data)
    return tickets, copies.sample_of_cells(data, n_rows, start)


def _repeat_by_chance(n_rows: int, samples: list[Array]) -> bool:
    return copies.repeat_by_chance(np.concatenate(samples), n_rows)


def _leaders(n_rows: int, n_classes: int, bucket: Array, by_chance: bool) -> Array:
    if not copies.has_equal_rows(bucket["features"]):
        return np.arange(len(bucket))
    return copies.leaders(
        bucket["features"], bucket["target"], bucket["draw"], n_rows, n_classes, by_chance
    )


def _count_leaders(leader: Array) -> int:
    return int((leader == np.arange(len(leader))).sum())


def _has_enough(least: int, counts: list[int]) -> bool:
    return sum(counts) >= least


def _following(bucket: Array, leader: Array, has_enough: bool) -> Array:
    """The tickets with their leaders' strata and draws, if that leaves enough places."""
    if not has_enough:
        return bucket
    followed: Array = bucket[leader]
    followed["row"] = bucket["row"]
    return followed


def _shuffled(tickets: list[Task], field: str, n_buckets: int) -> list[Task]:
    """The tickets in buckets, each for an equal range of a field."""
    pieces = regrouped(partial(_cut_by, field, n_buckets), n_buckets, tickets)
    return mapped(np.concatenate, pieces)


def positions_by_range(draws: Array, count: int) -> list[Array]:
    """The positions of the 64-bit draws that fall in each of ``count`` equal ranges."""
    high_half = draws >> 32
    which = (high_half * count >> 32).astype(np.intp)
    ends = np.bincount(which, minlength=count).cumsum()
    return np.split(which.argsort(kind="stable"), ends[:-1])


def _cut_by(field: str, n_buckets: int, tickets: Array) -> list[Array]:
    return [tickets[own] for own in positions_by_range(tickets[field], n_buckets)]


def _stratum_sizes(n_strata: int, bucket: Array) -> Array:
    """How many places each stratum has here. Copies have the same draw."""
    _, first = np.unique(bucket["draw"], return_index=True)
    return np.bincount(bucket["stratum"][first], minlength=n_strata)


def _apply_rule(
    rule: MaskRule, starts: list[int], number: int, bucket: Array, counts: Array
) -> list[tuple[Array, Array]]:
    """For each partition, the ranks of its rows that are in this bucket, and their masks.

    ``counts`` has the places of each stratum in each bucket, which row by row is the table's order.
    """
    first_places = (counts.cumsum().reshape(counts.shape) - counts)[:, number].tolist()
    sizes = counts[:, number].tolist()
    stretches = [
        range(first, first + size) for first, size in zip(first_places, sizes, strict=True)
    ]
    masks = np.hstack([rule(places, int(counts.sum())) for places in stretches])

    in_order = bucket[np.lexsort((bucket["draw"], bucket["stratum"]))]
    starts_a_place = np.ones(len(bucket), bool)
    starts_a_place[1:] = in_order["draw"][1:] != in_order["draw"][:-1]
    masks = masks[..., starts_a_place.cumsum() - 1]
    rows = in_order["row"]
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
