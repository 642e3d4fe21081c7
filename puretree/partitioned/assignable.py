"""A Dask array of predictions that any frame can take as a column. This file imports Dask.

``frame.assign(p=array)`` looks for the frame's index under a name that its tasks lose when a merge,
a sort or a repartition is planned. And an array's tasks are fixed, so they may run a shuffle a
second time, with the rows in another order. But ``assign`` also takes a function of the frame, as
in pandas. So this array is such a function too, which predicts within the frame's own plan.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from puretree.partitioned.tasks import library
from puretree.values import Array

_DaskArray: Any = library("dask.array").Array


class Predictions(_DaskArray):  # type: ignore[misc]
    """``answer`` of each partition of a frame. It and its columns can be given to ``assign``."""

    @classmethod
    def of(cls, array: Any, X: Any, answer: Callable[[Any], Array]) -> "Predictions":
        predictions = cls(array.dask, array.name, array.chunks, meta=array)
        predictions._X = X
        predictions._answer = answer
        predictions._first_name = array.name
        return predictions

    def __getitem__(self, key: Any) -> Any:
        array = super().__getitem__(key)
        match key:
            case (slice(start=None, stop=None, step=None), int() | np.integer() as j):
                if self._is_unchanged():
                    return Predictions.of(array, self._X, partial(_column, self._answer, int(j)))
        return array

    def __call__(self, frame: Any) -> Any:
        """The predictions as a series with the index of ``frame``, paired by position."""
        if self.ndim != 1 or frame.npartitions != self._X.npartitions:
            raise ValueError(
                f"Predictions of shape {self.shape} in {self._X.npartitions} partitions can't be a "
                f"column of a frame of {frame.npartitions}. Pick one column, as with [:, 0], and "
                "assign it to the frame that was predicted."
            )
        if not self._is_unchanged():
            return library("dask.dataframe").from_dask_array(self, index=frame.index)
        meta = library("pandas").Series(np.empty(0, self.dtype))
        as_series = partial(_as_series, self._answer)
        return frame.map_partitions(as_series, self._X, meta=meta, enforce_metadata=False)

    def _is_unchanged(self) -> bool:
        """A Dask array gets a new name when it is written to."""
        return bool(self.name == self._first_name)


def _column(answer: Callable[[Any], Array], j: int, rows: Any) -> Array:
    return answer(rows)[:, j]


def _as_series(answer: Callable[[Any], Array], frame: Any, rows: Any) -> Any:
    return library("pandas").Series(answer(rows), index=frame.index)
