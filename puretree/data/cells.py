"""One column, from any library, as measurements or as labels."""

import contextlib
import datetime as dt
from collections.abc import Sequence
from types import NoneType
from typing import Any, TypeAlias

import attrs
import numpy as np

from puretree.data.ranking import distinct_in_array, distinct_in_list
from puretree.records.schema import Kind, as_label, kind_of, microseconds, nanoseconds, to_number
from puretree.values import Array

_EXACT_INTEGERS = 2**53  # float64 holds every integer up to this size


@attrs.frozen(eq=False)
class Measurements:
    """Numbers or times, in the dtype they came in. NaN and NaT count as missing too."""

    kind: Kind
    values: Array
    missing: Array | None = None


@attrs.frozen(eq=False)
class Labels:
    """Python values: row ``i`` holds ``levels[index[i]]``, and ``None`` is missing.

    Some row holds each of the levels, and two of them may be equal.
    """

    levels: list[Any]
    index: Array
    declared: bool = False  # the column's own dtype says that it is categorical
    order: list[Any] | None = None  # every level that an ordered dtype declares, least first
    merged: int = 0  # how many distinct timestamps were lost in rounding to microseconds


Cells: TypeAlias = Measurements | Labels


def read_cells(column: Any, name: str) -> Cells:
    """Read a list, an array or a series. ``name`` is what messages call it."""
    if isinstance(column, np.ndarray):
        return _from_array(column, name)
    if hasattr(type(column), "factorize"):
        return _from_pandas(column, name)
    if isinstance(column, Sequence) and not isinstance(column, str | bytes):
        return _from_list(list(column), name)
    if hasattr(column, "to_pylist"):
        return _from_arrow(column, name)
    if hasattr(column, "__array__") and hasattr(column, "__len__"):
        return _from_series(column, name)
    raise TypeError(f"{name} is a {type(column).__name__}. Pass a list, an array or a series.")


def _from_array(array: Array, name: str) -> Cells:
    if array.ndim != 1:
        raise ValueError(f"{name} has shape {array.shape}. Pass one value for each row.")
    kind = array.dtype.kind
    missing = None
    if type(array) is not np.ndarray and isinstance(array, np.ma.MaskedArray):
        if kind not in "biufMm":
            return _from_list(array.tolist(), name)
        missing = np.ma.getmaskarray(array)
        array = array.data
    if kind in "biuf":
        return Measurements("number", array, missing)
    if kind in "Mm":
        return Measurements("datetime" if kind == "M" else "duration", array, missing)
    if kind in "OU" and len(array) and not _is_plain_number(array[0]):
        return _labels(*distinct_in_array(array), name)
    return _from_list(array.tolist(), name)


def _is_plain_number(cell: Any) -> bool:
    """Whether a cell is a built-in number other than NaN."""
    return type(cell) in (float, int) and cell == cell


def _from_list(cells: list[Any], name: str) -> Cells:
    # Plain numbers have a fast path. Testing the first cell spares other columns a pass for it.
    if cells and _is_plain_number(cells[0]):
        types = set(map(type, cells))
        with contextlib.suppress(OverflowError):
            if types == {int} or types <= {float, NoneType}:
                return Measurements("number", np.array(cells, np.int64 if int in types else float))
    return _labels(*distinct_in_list(cells), name)


def _from_pandas(column: Any, name: str) -> Cells:
    """A series, an index or an extension array."""
    dtype = column.dtype
    if isinstance(dtype, np.dtype):
        return _from_array(column.to_numpy(), name)
    column = getattr(column, "array", column)
    if getattr(dtype, "storage", None) == "pyarrow":
        return _from_arrow(column.__arrow_array__(), name)
    if getattr(dtype, "tz", None):
        return Measurements("instant", column.tz_convert(None).to_numpy())
    if dtype.kind in "biuf" and hasattr(dtype, "numpy_dtype") and column.isna().any():
        return Measurements("number", column.to_numpy(dtype.numpy_dtype, na_value=0), column.isna())
    if dtype.name != "category":
        return _from_array(np.asarray(column), name)
    used, index = _renumbered(column.codes + np.intp(1))  # a missing value has the code -1
    cells = [None, *dtype.categories.tolist()]
    labels = _labels([cells[i] for i in used], index, name)
    return attrs.evolve(labels, declared=True, order=cells[1:] if dtype.ordered else None)


def _from_arrow(column: Any, name: str) -> Cells:
    import pyarrow

    if column.type in (pyarrow.string(), pyarrow.large_string()):
        joined = column.combine_chunks() if hasattr(column, "chunks") else column
        encoded = joined.dictionary_encode(null_encoding="encode")
        return Labels(encoded.dictionary.to_pylist(), encoded.indices.to_numpy().astype(np.intp))
    chunked = pyarrow.chunked_array(getattr(column, "chunks", [column]), column.type)
    if not pyarrow.types.is_dictionary(column.type):
        return _from_series(chunked, name)
    labels = _labels(*distinct_in_list(chunked.to_pylist()), name)
    order = _dictionary_order(chunked, name) if column.type.ordered else None
    return attrs.evolve(labels, declared=True, order=order)


def _dictionary_order(chunked: Any, name: str) -> list[Any]:
    """The longest of the chunks' dictionaries, if the others keep to its order."""
    dictionaries = [chunk.dictionary.to_pylist() for chunk in chunked.chunks]
    longest: list[Any] = max(dictionaries, key=len, default=[])
    for own in dictionaries:
        members = set(own)
        if [level for level in longest if level in members] != own:
            raise ValueError(
                f"{name} is ordered as {longest!r:.80} in one chunk and as {own!r:.80} in another. "
                "Cast it to its plain type, and give the order in ordered=."
            )
    return [level for level in longest if level is not None]


def _from_series(column: Any, name: str) -> Cells:
    """A series of any library that narwhals knows, or else anything that NumPy can read."""
    import narwhals as nw

    series = nw.from_native(column, series_only=True, pass_through=True)
    if not isinstance(series, nw.Series):
        return _from_array(np.asarray(column), name)
    dtype = series.dtype
    boolean = isinstance(dtype, nw.Boolean)
    wide = isinstance(dtype, nw.Int128 | nw.UInt128)
    if dtype.is_float() or boolean or (dtype.is_integer() and not wide):
        if not series.null_count():
            return Measurements("number", series.to_numpy())
        filled = series.fill_null(False if boolean else 0)
        return Measurements("number", filled.to_numpy(), series.is_null().to_numpy())
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:
        in_utc = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return Measurements("instant", in_utc.to_numpy())
    if isinstance(dtype, nw.Datetime | nw.Duration):
        return _from_array(series.to_numpy(), name)
    labels = _labels(*distinct_in_list(series.to_list()), name)
    if isinstance(dtype, nw.Time):  # Python's times have no nanoseconds
        return attrs.evolve(labels, merged=series.n_unique() - len(labels.levels))
    if isinstance(dtype, nw.Enum):
        return attrs.evolve(labels, declared=True, order=list(dtype.categories))
    return attrs.evolve(labels, declared=isinstance(dtype, nw.Categorical))


def _labels(cells: list[Any], index: Array, name: str) -> Labels:
    """Distinct cells as built-in values, with a count of the timestamps that this merges."""
    if set(map(type, cells)) <= {str, NoneType}:
        return Labels(cells, index)
    levels = [as_label(cell, name) for cell in cells]
    exact_times = {
        (level, nanoseconds(cell))
        for level, cell in zip(levels, cells, strict=True)
        if isinstance(level, dt.datetime | dt.timedelta)
    }
    rounded_times = {level for level, _ in exact_times}
    return Labels(levels, index, merged=len(exact_times) - len(rounded_times))


def _renumbered(codes: Array) -> tuple[list[int], Array]:
    """The codes that occur, and each row's position among those."""
    occurs = np.bincount(codes) > 0
    return occurs.nonzero()[0].tolist(), (occurs.cumsum() - 1)[codes]


def cells_at(cells: Cells, rows: Array) -> Cells:
    """The cells at some positions."""
    if isinstance(cells, Measurements):
        missing = None if cells.missing is None else cells.missing[rows]
        return Measurements(cells.kind, cells.values[rows], missing)
    used, index = _renumbered(cells.index[rows])
    return attrs.evolve(cells, levels=[cells.levels[i] for i in used], index=index)


def as_labels(cells: Cells, name: str) -> Labels:
    """The column as labels, whatever it holds."""
    if isinstance(cells, Labels):
        return cells
    present = slice(None) if cells.missing is None else ~cells.missing
    distinct, ranks = np.unique(cells.values[present], return_inverse=True)
    index = np.full(len(cells.values), len(distinct))
    index[present] = ranks
    listed = distinct.tolist() if cells.kind == "number" else list(distinct)
    if len(ranks) < len(index):
        listed.append(None)
    labels = _labels(listed, index, name)
    if cells.kind != "instant":
        return labels
    in_utc = [None if x is None else x.replace(tzinfo=dt.UTC) for x in labels.levels]
    return attrs.evolve(labels, levels=in_utc)


def kinds(cells: Cells) -> set[Kind]:
    """The kinds of value in a column; none if every cell is missing."""
    if isinstance(cells, Measurements):
        return {cells.kind}
    if set(map(type, cells.levels)) - {NoneType} == {str}:
        return {"category"}
    return {kind_of(level) for level in cells.levels if level is not None}


def as_numbers(cells: Cells, name: str) -> Array:
    """Numbers or times as float64, with NaN for missing. It may be the caller's own array."""
    if isinstance(cells, Labels):
        numbers = [np.nan if level is None else to_number(level) for level in cells.levels]
        return _floats(numbers, name)[cells.index]
    values = cells.values
    missing = cells.missing
    if values.dtype.kind in "Mm":
        if missing is not None:
            values = np.where(missing, values.dtype.type("NaT", "D"), values)
        missing = np.isnat(values)
        values = microseconds(values, name).view(np.int64)
    may_overflow = values.itemsize > 8  # a long double
    floats = _floats(values, name) if may_overflow else values.astype(float, copy=False)
    return floats if missing is None else np.where(missing, np.nan, floats)


def _floats(numbers: Any, name: str) -> Array:
    try:
        with np.errstate(over="raise"):
            return np.array(numbers, dtype=float)
    except (OverflowError, FloatingPointError):
        raise too_large(name) from None


def too_large(name: str) -> ValueError:
    return ValueError(f"{name} holds a number too large for float64. Clip it to 1e308 in size.")


def count_merged(cells: Cells, numbers: Array) -> int:
    """How many of a column's distinct values ``as_numbers`` has made equal to others."""
    if isinstance(cells, Labels):
        before = len({to_number(x) for x in cells.levels if x is not None}) + cells.merged
    else:
        before = len(np.unique(cells.values[~np.isnan(numbers)]))
    return before - len(np.unique(numbers[~np.isnan(numbers)]))


def fits_float64(cells: Measurements) -> bool:
    """Whether the column is numbers that float64 is sure to hold exactly."""
    values = cells.values
    if values.dtype.kind in "iu" and values.itemsize == 8:
        least = int(values[values.argmin()])
        greatest = int(values[values.argmax()])
        return least >= -_EXACT_INTEGERS and greatest <= _EXACT_INTEGERS
    return values.dtype.kind in "biuf" and values.itemsize <= 8


def same_cells(a: Cells, b: Cells) -> bool:
    """Whether two columns hold the same value in every row."""
    if isinstance(a, Measurements) and isinstance(b, Measurements):
        return a.kind == b.kind and np.array_equal(a.values, b.values)
    a = as_labels(a, "a column")
    b = as_labels(b, "a column")
    position = {level: i for i, level in enumerate(a.levels)}
    if position.keys() != set(b.levels):
        return False
    codes_of_a = np.array([position[level] for level in a.levels])[a.index]
    codes_of_b = np.array([position[level] for level in b.levels])[b.index]
    return np.array_equal(codes_of_a, codes_of_b)
