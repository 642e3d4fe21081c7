"""The data set that ``classification`` and ``regression`` make of a Dask frame."""

import itertools
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import attrs

from puretree.data.dataset import Dataset, task_and_size
from puretree.partitioned.pairing import paired
from puretree.partitioned.schema import Schema, find_schema
from puretree.partitioned.tasks import Task, computed, lazy, library, mapped
from puretree.records.formulas import Formula
from puretree.records.schema import Feature


@attrs.frozen(eq=False)
class Partitions:
    """A task that reads each partition that has rows. None is kept in memory."""

    schema: Schema
    frames: list[Task]
    sizes: list[int]
    weighted_sizes: list[int]  # how many rows of each have positive weight

    def weighted(self) -> "Partitions":
        """Only the rows of positive weight."""
        if self.weighted_sizes == self.sizes:
            return self
        frames = mapped(partial(_weighted, self.schema), self.frames)
        return with_rows(self.schema, frames, self.weighted_sizes, self.weighted_sizes)

    def each(self, function: Callable[..., Any], *arguments: Any) -> list[Task]:
        """``function(partition, *arguments)`` for each one, read as a data set."""
        return mapped(partial(_on_dataset, self.schema, function, arguments), self.frames)

    def starts(self) -> list[int]:
        """How many rows precede each partition."""
        return [0, *itertools.accumulate(self.sizes[:-1])]


def with_rows(
    schema: Schema, frames: list[Task], sizes: list[int], weighted_sizes: list[int]
) -> Partitions:
    """The partitions that are not empty."""
    return Partitions(
        schema,
        list(itertools.compress(frames, sizes)),
        list(itertools.compress(sizes, sizes)),
        list(itertools.compress(weighted_sizes, sizes)),
    )


def _on_dataset(schema: Schema, function: Any, arguments: Any, frame: Any) -> Any:
    return function(schema.dataset(frame), *arguments)


def _weighted(schema: Schema, frame: Any) -> Any:
    weights = schema.weights_of(frame)
    return frame if weights.all() else frame[weights > 0]


class PartitionedDataset(Dataset):
    """A data set whose rows stay in their partitions, so whatever reaches for them is refused."""

    partitions: Partitions

    def __init__(self, partitions: Partitions) -> None:
        object.__setattr__(self, "partitions", partitions)
        for name in ("features", "classes", "target_names"):
            object.__setattr__(self, name, getattr(partitions.schema, name))

    def __getattr__(self, name: str) -> Any:
        if name not in (*Dataset.__match_args__, "_cache"):
            raise AttributeError(f"A data set has no attribute {name!r}.")
        raise TypeError(
            "This needs all the rows on one machine, but the data set is in partitions. Those "
            "serve gradient_boost, random_forest, bag, derive, holdout, score and the predict "
            "functions. For anything else, make the data set from frame.compute(), or from a "
            "sample of it."
        )

    def __len__(self) -> int:
        return sum(self.partitions.sizes)

    def __repr__(self) -> str:
        return f"Dataset({task_and_size(self)}, {len(self.partitions.frames)} partitions)"

    def widened(self, formulas: Sequence[Formula]) -> "PartitionedDataset":
        """The same rows with derived columns, which are worked out whenever a partition is read."""
        added = tuple(Feature(formula.name, formula=formula) for formula in formulas)
        schema = attrs.evolve(self.partitions.schema, features=self.features + added)
        return PartitionedDataset(attrs.evolve(self.partitions, schema=schema))

    def compute(self) -> Dataset:
        """The same rows as an ordinary data set, on this machine."""
        whole = lazy(partial(gathered, self.partitions.schema), list(self.partitions.frames))
        data: Dataset = computed([whole])[0]
        return data


def gathered(schema: Schema, frames: list[Any]) -> Dataset:
    return schema.dataset(library("pandas").concat(frames))


def is_dask_frame(X: object) -> bool:
    return hasattr(type(X), "map_partitions") and hasattr(type(X), "iterrows")


def read_frame(
    X: Any, y: Any, weights: Any, counts: Any, categorical: Any, ordered: Any, has_classes: bool
) -> PartitionedDataset:
    """``classification`` or ``regression`` of a Dask frame."""
    if counts is not None:
        raise ValueError("counts= can't repeat the rows of a Dask frame. Pass them as weights=.")
    frames, columns, names, checks = paired(X, y=y, weights=weights)
    asked = Schema(names["y"], names["weights"], has_classes)
    schema, sizes, weighted_sizes = find_schema(
        asked, columns, frames, checks, categorical, ordered
    )
    frames = mapped(_numbered, frames, itertools.accumulate(sizes[:-1], initial=0), sizes)
    return PartitionedDataset(with_rows(schema, frames, sizes, weighted_sizes))


def _numbered(frame: Any, start: int, size: int) -> Any:
    if len(frame) != size:
        raise ValueError(
            f"The partition that starts at row {start} had {size} rows when the data set was made, "
            f"and now has {len(frame)}. Make the data set again, from a frame that doesn't change."
        )
    return frame.set_axis(range(start, start + size))
