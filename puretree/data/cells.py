"""One column, from any library, as ordered values or as labels."""

import contextlib
import datetime as dt
import itertools
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, TypeAlias

import attrs
import numpy as np

from puretree.records.labels import as_label, microseconds, nanoseconds
from puretree.records.schema import Kind, kind_of, to_number
from puretree.values import Array


@attrs.frozen(eq=False)
class Ordered:
    """Numbers or times, in the dtype they came in. NaN and NaT count as missing too."""

    kind: Kind
    values: Array
    missing: Array | None = None


@attrs.frozen(eq=False)
class Labels:
    """Python values: row ``i`` holds ``levels[index[i]]``, and ``None`` is missing."""

    levels: list[Any]
    index: Array
    declared: bool = False  # the column's own dtype says that it is categorical
    merged: int = 0  # how many times were lost for being less than a microsecond from another


Cells: TypeAlias = Ordered | Labels


def read_cells(column: Any, name: str) -> Cells:
    """Read a list, an array or a series. ``name`` is what messages call it."""
    if isinstance(column, np.ndarray):
        return _from_array(column, name)
    if isinstance(column, Sequence) and not isinstance(column, str | bytes):
        return _from_objects(list(column), name)
    if hasattr(column, "factorize"):
        return _from_pandas(column, name)
    if hasattr(column, "to_pylist"):  # an Arrow array, which narwhals takes only in chunks
        import pyarrow

        column = pyarrow.chunked_array(getattr(column, "chunks", [column]), column.type)
    if hasattr(column, "__array__") and hasattr(column, "__len__"):
        return _from_series(column, name)
    raise TypeError(f"{name} is a {type(column).__name__}. Pass a list, an array or a series.")


def _from_array(array: Array, name: str) -> Cells:
    if array.ndim != 1:
        raise ValueError(f"{name} has shape {array.shape}. Pass one value for each row.")
    missing = None
    if isinstance(array, np.ma.MaskedArray) and array.dtype.kind in "biufMm":
        array, missing = array.data, np.ma.getmaskarray(array)
    if array.dtype.kind in "biuf":
        return Ordered("number", array, missing)
    if array.dtype.kind in "Mm":
        return Ordered("datetime" if array.dtype.kind == "M" else "duration", array, missing)
    return _from_objects(array.tolist(), name)


def _from_series(column: Any, name: str) -> Cells:
    import narwhals as nw

    series = nw.from_native(column, series_only=True, pass_through=True)
    if not isinstance(series, nw.Series):
        return _from_array(np.asarray(column), name)
    dtype = series.dtype
    boolean, wide = isinstance(dtype, nw.Boolean), isinstance(dtype, nw.Int128 | nw.UInt128)
    if dtype.is_float() or boolean or (dtype.is_integer() and not wide):
        if not series.null_count():
            return Ordered("number", series.to_numpy())
        filled = series.fill_null(False if boolean else 0)
        return Ordered("number", filled.to_numpy(), series.is_null().to_numpy())
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:
        in_utc = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return Ordered("instant", in_utc.to_numpy())
    if isinstance(dtype, nw.Datetime | nw.Duration):
        return _from_array(series.to_numpy(), name)
    return _from_objects(series.to_list(), name, isinstance(dtype, nw.Categorical | nw.Enum))


def _from_pandas(column: Any, name: str) -> Cells:
    """A series, an index or an extension array."""
    dtype = column.dtype
    if isinstance(dtype, np.dtype):
        return _from_array(column.to_numpy(), name)
    column = getattr(column, "array", column)
    if hasattr(dtype, "pyarrow_dtype"):
        return read_cells(column.__arrow_array__(), name)
    if getattr(dtype, "tz", None):
        return Ordered("instant", column.tz_convert(None).to_numpy())
    if dtype.kind in "biuf" and hasattr(dtype, "numpy_dtype") and column.isna().any():
        return Ordered("number", column.to_numpy(dtype.numpy_dtype, na_value=0), column.isna())
    if str(dtype) not in ("category", "str", "string"):
        return _from_array(np.asarray(column), name)
    index, levels = column.factorize()
    cells = list(levels.tolist())
    if (index < 0).any():
        cells, index = [*cells, None], np.where(index < 0, len(cells), index)
    return _labels(cells, index, name, declared=str(dtype) == "category")


def _from_objects(cells: list[Any], name: str, declared: bool = False) -> Cells:
    # The first cell rules most columns out of the short cut, which then costs them nothing.
    if cells and type(cells[0]) in (float, int) and not declared:
        types = set(map(type, cells))
        with contextlib.suppress(OverflowError):
            if types == {int} or types <= {float, type(None)}:
                return Ordered("number", np.array(cells, np.int64 if int in types else float))
    place: dict[Any, int] = defaultdict(itertools.count().__next__)  # numbers each new cell
    try:
        index = np.fromiter(map(place.__getitem__, cells), np.intp, len(cells))
    except TypeError:  # an unhashable cell is a kind of missing value, or else is refused here
        return _from_objects([as_label(cell, name) for cell in cells], name, declared)
    return _labels(list(place), index, name, declared)


def _labels(cells: Sequence[Any], index: Array, name: str, declared: bool = False) -> Labels:
    levels = [as_label(cell, name) for cell in cells]
    times = {
        (level, nanoseconds(cell))
        for level, cell in zip(levels, cells, strict=True)
        if isinstance(level, dt.datetime | dt.timedelta)
    }
    return Labels(levels, index, declared, len(times) - len(dict(times)))


def as_labels(cells: Cells, name: str) -> Labels:
    """The column as labels, whatever it holds."""
    if isinstance(cells, Labels):
        return cells
    present = slice(None) if cells.missing is None else ~cells.missing
    distinct, ranks = np.unique(cells.values[present], return_inverse=True)
    index = np.full(len(cells.values), len(distinct))
    index[present] = ranks
    listed = distinct.tolist() if cells.kind == "number" else list(distinct)
    labels = _labels(listed + [None] * (len(ranks) < len(index)), index, name)
    if cells.kind != "instant":
        return labels
    return attrs.evolve(labels, levels=[x and x.replace(tzinfo=dt.UTC) for x in labels.levels])


def kinds(cells: Cells) -> set[Kind]:
    """The kinds of value in a column; none if every cell is missing."""
    if isinstance(cells, Labels):
        return {kind_of(level) for level in cells.levels if level is not None}
    return {cells.kind}


def as_numbers(cells: Cells, name: str, *, exact: bool = False) -> Array:
    """Ordered values as float64 with NaN for missing; if ``exact``, none may be merged."""
    if isinstance(cells, Labels):
        wide = [np.nan if level is None else to_number(level) for level in cells.levels]
        numbers = _floats(wide, name)
        if exact:
            refuse_merged(len({x for x in wide if x == x}) + cells.merged - _count(numbers), name)
        return numbers[cells.index]
    values, missing = cells.values, cells.missing
    timed, long = values.dtype.kind in "Mm", values.dtype.itemsize > 8
    if timed:
        values = (
            values if missing is None else np.where(missing, values.dtype.type("NaT", "D"), values)
        )
        numbers, missing = microseconds(values, name).astype(float), np.isnat(values)
    else:
        numbers = _floats(values, name) if long else values.astype(float)
    if missing is not None:
        numbers[missing] = np.nan
    if exact and (timed or long or (values.dtype.kind in "iu" and (abs(numbers) >= 2**53).any())):
        refuse_merged(len(np.unique(values[~np.isnan(numbers)])) - _count(numbers), name)
    return numbers


def _floats(numbers: Any, name: str) -> Array:
    try:
        with np.errstate(over="raise"):
            return np.array(numbers, dtype=float)
    except (OverflowError, FloatingPointError):
        raise ValueError(f"{name} holds a number too large for float64. Rescale it.") from None


def _count(numbers: Array) -> int:
    return len(np.unique(numbers[~np.isnan(numbers)]))


def refuse_merged(lost: int, name: str) -> None:
    """Refuse a column in which ``lost`` distinct values would become equal to others."""
    if lost:
        raise ValueError(
            f"{name} has {lost} values that float64 can't tell from their neighbours: integers "
            "past 2**53, or times less than a microsecond apart. Subtract the smallest value, or "
            "round the column. If the integers are identifiers, name it in categorical=."
        )
