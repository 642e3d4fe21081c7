"""Pairing a Dask series of targets or weights with the rows of a frame, by position."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from puretree.partitioned.tasks import Task, lazy, library, mapped

_REMEDY = "Make it a column of X, as by a merge on a key, and pass that column's name."


class Paired(NamedTuple):
    frames: list[Task]  # each partition of X, with the further columns
    columns: list[Any]
    names: dict[str, Any]  # what each argument is, now that a series is a column's name
    checks: list[Task]  # which raise an error where one machine would


def paired(X: Any, **arguments: Any) -> Paired:
    """The partitions of ``X``, with the columns of each argument that is a Dask series or frame."""
    columns = list(X.columns)
    names = dict(arguments)
    partitioned = {}
    for role, values in arguments.items():
        if hasattr(values, "map_partitions"):
            own = _column_names(X, columns, role, values)
            columns += own
            names[role] = own if len(own) > 1 else own[0]
            partitioned[role] = values, own
        elif np.ndim(values) and len(values) > len(X.columns):
            raise TypeError(
                f"{role} is not in partitions, as X is. Pass the name of a column of X."
            )

    # Dask's optimiser may give each collection a shuffle of its own, with its own order of rows.
    # Left as they are, collections that come from one shuffle share its tasks.
    frames = X.to_delayed(optimize_graph=not partitioned)
    checks = []
    for role, (values, own) in partitioned.items():
        pieces = values.to_delayed(optimize_graph=False)
        checks.append(lazy(partial(_check_order, role), mapped(_compare_indexes, frames, pieces)))
        frames = mapped(partial(_with_columns, role, own), range(len(frames)), frames, pieces)
    return Paired(frames, columns, names, checks)


def _column_names(X: Any, taken: list[Any], role: str, values: Any) -> list[str]:
    names = [values.name or role] if values.ndim == 1 else list(values.columns)
    if shared := [name for name in names if name in taken]:
        raise ValueError(
            f"{role} is named as the column {shared[0]!r} of X, which would stay a feature. "
            f"Pass {role}={shared[0]!r}, or drop that column from X."
        )
    if values.npartitions != X.npartitions:
        raise ValueError(
            f"{role} has {values.npartitions} partitions and X has {X.npartitions}, but rows are "
            f"paired by position in each partition. {_REMEDY}"
        )
    return list(map(str, names))


def _with_columns(role: str, names: list[str], number: int, frame: Any, values: Any) -> Any:
    if len(values) != len(frame):
        raise ValueError(
            f"{role} has {len(values)} values for {len(frame)} rows in partition {number}, but "
            f"rows are paired by position in each partition. {_REMEDY}"
        )
    pandas = library("pandas")
    columns = pandas.DataFrame(values).set_axis(names, axis=1).set_axis(frame.index)
    return pandas.concat([frame, columns], axis=1)


def _compare_indexes(frame: Any, values: Any) -> tuple[bool, int]:
    """Whether they are equal, and the difference of two checksums that ignore the order."""
    if frame.index.equals(values.index):
        return True, 0
    hashes = library("pandas").util.hash_pandas_object
    return False, int(hashes(frame.index).sum()) - int(hashes(values.index).sum())


def _check_order(role: str, comparisons: list[tuple[bool, int]]) -> None:
    """``refuse_reordered`` for a whole table, whose labels may have moved between partitions."""
    are_equal, differences = zip(*comparisons, strict=True)
    if not all(are_equal) and sum(differences) % 2**64 == 0:
        raise ValueError(
            f"X and {role} have the same pandas index in different orders, but rows are paired by "
            f"position. {_REMEDY}"
        )
