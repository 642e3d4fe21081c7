"""Predictions for partitions, as a lazy Dask array."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from puretree.partitioned.dataset import PartitionedDataset, is_dask_frame
from puretree.partitioned.tasks import library, mapped
from puretree.records.derived import originals
from puretree.values import Array


def is_partitioned(X: object) -> bool:
    return isinstance(X, PartitionedDataset) or is_dask_frame(X)


def predict_lazily(predict: Callable[..., Array], model: Any, X: Any, workers: int) -> Array:
    """``predict`` of each partition, as the chunks of one Dask array."""
    dask_array = library("dask.array")
    answer = partial(predict, model, workers=workers)
    if isinstance(X, PartitionedDataset):
        empty = answer({feature.name: [] for feature in originals(X.features)})
        partitions = mapped(X.partitions.schema.dataset, X.partitions.frames)
    else:
        empty = answer(library("dask.dataframe.utils").make_meta(X))
        partitions = X.to_delayed()
    shape = (np.nan, *empty.shape[1:])
    tasks = mapped(answer, partitions)
    chunks = [dask_array.from_delayed(task, shape, meta=empty) for task in tasks]
    lazy_array: Array = dask_array.concatenate(chunks)
    if isinstance(X, PartitionedDataset):
        return lazy_array
    from puretree.partitioned.assignable import Predictions  # which imports Dask

    return Predictions.of(lazy_array, X, answer)
