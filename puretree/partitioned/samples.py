"""A random sample of a table's rows on this machine, which is the same wherever the table is."""

from functools import partial
from typing import Any

from puretree import seeds
from puretree.data.dataset import Dataset, take
from puretree.partitioned.dataset import PartitionedDataset, gathered
from puretree.partitioned.tasks import computed, mapped
from puretree.values import Array


def sample_of(data: Dataset, size: int, seed: int) -> Dataset:
    """About ``size`` rows in their own order, or all of them if there are no more."""
    share = size / len(data)
    if not isinstance(data, PartitionedDataset):
        return take(data, _is_drawn(share, seed, len(data), 0))
    rows = data.partitions
    pieces = mapped(partial(_drawn_rows, share, seed), rows.frames, rows.starts())
    return gathered(rows.schema, computed(pieces))


def _is_drawn(share: float, seed: int, size: int, start: int) -> Array:
    return seeds.raw_draws(seed, size, start) <= share * 2.0**64


def _drawn_rows(share: float, seed: int, frame: Any, start: int) -> Any:
    return frame[_is_drawn(share, seed, len(frame), start)]
