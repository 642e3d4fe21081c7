"""One column, from any library, as ordered values or as labels."""

import datetime as dt
from decimal import Decimal
from numbers import Real
from typing import Any, TypeAlias

import attrs
import numpy as np

from puretree.records.schema import Kind, from_number, kind_of, to_number
from puretree.values import Array

_YEARS_1_TO_9999 = to_number(dt.datetime.min), to_number(dt.datetime.max)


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


Cells: TypeAlias = Ordered | Labels


def read_cells(column: Any, name: str) -> Cells:
    """Read a list, an array or a series. ``name`` is what messages call it."""
    if isinstance(column, np.ndarray):
        return _from_array(column, name)
    if isinstance(column, list | tuple | range):
        return _from_objects(list(column), name)
    if hasattr(column, "to_pylist"):  # an Arrow array, which narwhals takes only in chunks
        import pyarrow

        column = pyarrow.chunked_array(getattr(column, "chunks", [column]), column.type)
    import narwhals as nw

    series = nw.from_native(column, series_only=True, pass_through=True)
    if isinstance(series, nw.Series):
        return _from_series(series, name)
    if hasattr(column, "factorize"):  # a pandas Index, Categorical or other extension array
        return _from_pandas(column, name, declared=str(column.dtype) == "category")
    if hasattr(column, "__array__"):
        return _from_array(np.asarray(column), name)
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


def _from_series(series: Any, name: str) -> Cells:
    import narwhals as nw

    dtype, native = series.dtype, series.to_native()
    if dtype.is_integer() or dtype.is_float() or dtype == nw.Boolean:
        missing = series.is_null().to_numpy() if series.null_count() else None
        filled = (
            series if missing is None else series.fill_null(False if dtype == nw.Boolean else 0)
        )
        return Ordered("number", filled.to_numpy(), missing)
    if dtype == nw.Datetime:
        if dtype.time_zone:
            series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        moments = series.to_numpy()
        if moments.dtype.kind == "M":
            return Ordered("instant" if dtype.time_zone else "datetime", moments)
    declared = dtype in (nw.Categorical, nw.Enum)
    if hasattr(native, "factorize"):
        return _from_pandas(native, name, declared)
    return attrs.evolve(_from_objects(series.to_list(), name), declared=declared)


def _from_pandas(column: Any, name: str, declared: bool) -> Labels:
    if column.dtype == object or str(column.dtype).startswith(("null", "list", "struct")):
        return _from_objects(column.tolist(), name)
    index, levels = column.factorize()
    plain = [_plain(level, name) for level in levels.tolist()]
    if (index < 0).any():
        plain, index = [*plain, None], np.where(index < 0, len(plain), index)
    return Labels(plain, index, declared)


def _from_objects(cells: list[Any], name: str) -> Labels:
    try:
        place = {cell: i for i, cell in enumerate(dict.fromkeys(cells))}
    except TypeError:
        for cell in cells:
            _plain(cell, name)
        raise
    index = np.fromiter(map(place.__getitem__, cells), np.intp, len(cells))
    return Labels([_plain(cell, name) for cell in place], index)


def _plain(cell: Any, name: str) -> Any:
    """A cell as a built-in Python value, or ``None``. Times finer than Python's stay NumPy's."""
    if type(cell) in (str, int, bool) or cell is None:
        return cell
    if type(cell).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(cell, np.datetime64 | np.timedelta64):
        return None if np.isnat(cell) else cell.astype(f"{cell.dtype.char}8[us]").item()
    if isinstance(cell, np.integer | np.bool_):
        return cell.item()
    if isinstance(cell, str):
        return str.__str__(cell)
    if isinstance(cell, int) or (isinstance(cell, Decimal) and cell.is_finite() and cell % 1 == 0):
        return int(cell)
    if isinstance(cell, Real | Decimal):
        return None if cell != cell else float(cell)
    if isinstance(cell, dt.date | dt.timedelta | dt.time):
        dated = type(cell) is dt.date
        return cell if dated else from_number(to_number(cell), kind_of(cell))
    raise TypeError(
        f"{name} holds {cell!r:.60}, a {type(cell).__name__}. "
        "Convert it to numbers, text, booleans or dates, or leave the column out."
    )


def as_labels(cells: Cells, name: str) -> Labels:
    """The column as labels, whatever it holds."""
    if isinstance(cells, Labels):
        return cells
    distinct, index = np.unique(cells.values, return_inverse=True)
    levels = [_plain(value, name) for value in distinct]
    if cells.kind == "instant":
        levels = [level and level.replace(tzinfo=dt.UTC) for level in levels]
    if cells.missing is not None:
        index = np.where(cells.missing, len(levels), index)
    used, index = np.unique(index, return_inverse=True)
    return Labels([levels[i] if i < len(levels) else None for i in used], index)


def kinds(cells: Cells) -> set[Kind]:
    """The kinds of value in a column; none if every cell is missing."""
    if isinstance(cells, Labels):
        return {kind_of(level) for level in cells.levels if level is not None}
    return {cells.kind}


def as_numbers(cells: Cells, name: str, *, exact: bool = False) -> Array:
    """Ordered values as float64 with NaN for missing; if ``exact``, none may be merged."""
    if isinstance(cells, Labels):
        wide = [np.nan if level is None else to_number(level) for level in cells.levels]
        if any(isinstance(x, int) and x.bit_length() > 1023 for x in wide):
            raise ValueError(f"{name} holds an integer too large for float64. Rescale it.")
        numbers = np.array(wide, dtype=float)
        if exact:
            _refuse_merged({x for x in wide if x == x}, numbers, name)
        return numbers[cells.index]
    values, missing = cells.values, cells.missing
    if values.dtype.kind in "Mm":
        missing = np.isnat(values) if missing is None else missing | np.isnat(values)
        numbers = values.astype(f"{values.dtype.char}8[us]").astype(float)
        if not np.all(
            missing | (numbers >= _YEARS_1_TO_9999[0]) & (numbers <= _YEARS_1_TO_9999[1])
        ):
            raise ValueError(f"{name} goes outside the years 1 to 9999. Convert it to numbers.")
    else:
        numbers = values.astype(float)
    if missing is not None:
        numbers[missing] = np.nan
    rounded = values.dtype.kind in "Mm" or values.dtype.itemsize > 8
    if exact and (rounded or (values.dtype.kind in "iu" and (np.abs(numbers) >= 2**53).any())):
        _refuse_merged(np.unique(values[~np.isnan(numbers)]), numbers, name)
    return numbers


def _refuse_merged(distinct: Any, numbers: Array, name: str) -> None:
    lost = len(distinct) - len(np.unique(numbers[~np.isnan(numbers)]))
    if lost:
        raise ValueError(
            f"{name} has {lost} values that float64 can't tell from their neighbours: integers "
            "past 2**53, or times less than a microsecond apart. Subtract the smallest value, "
            "round the column, or name it in categorical=."
        )
