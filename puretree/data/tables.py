"""A table, from any library, as named columns that have not been read yet."""

import difflib
import itertools
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence, Set
from typing import Any, TypeVar

import attrs
import numpy as np

from puretree import checks
from puretree.records.schema import default_names
from puretree.records.text import is_padded, unpadded

T = TypeVar("T")

_FAULTS_IN_FULL = 20  # in one error; any further columns are only named


@attrs.frozen(eq=False)
class Table:
    columns: Mapping[str, Any]
    rows: int
    named: bool = True  # a bare array's columns are called x0, x1, ... and match by position
    has_order: bool = True  # the columns of dicts have none, so they never match by position
    is_frame: bool = False  # the columns belong to a data frame, and aren't the user's own arrays
    pandas_index: Any = None
    lacking: Mapping[str, int] = attrs.Factory(dict)  # for rows of dicts: the first without a key


def read_table(X: Any, name: str = "X") -> Table:
    """Take apart an array, a data frame, a dict of columns, or a list of rows or of dicts."""
    if hasattr(type(X), "toarray"):
        raise TypeError(
            f"{name} is a sparse matrix. Densify it first. If its absent cells are zeros, as "
            f"scikit-learn and LightGBM read them, pass {name}.toarray(). XGBoost reads them as "
            "missing, so for a model that it fitted on a sparse matrix use: "
            f"cells = {name}.tocoo(); dense = np.full(cells.shape, np.nan); "
            "dense[cells.row, cells.col] = cells.data"
        )
    # narwhals takes 150 microseconds to hand over each pandas column, six times what pandas
    # itself does and more than the rest of encoding it, so pandas is asked directly.
    if pandas_index(X) is not None and X.ndim == 2:
        names = _names(X.columns.tolist(), name)
        series = (column for _, column in X.items())
        columns = dict(zip(names, series, strict=True))
        return Table(columns, len(X), is_frame=True, pandas_index=X.index)
    if isinstance(X, Mapping):
        return attrs.evolve(_from_columns(X, X.values(), name), has_order=False)
    if isinstance(X, list | tuple):
        return _from_rows(X, name)
    if isinstance(X, np.ndarray) and X.dtype.names:
        return _from_columns(X.dtype.names, (X[field] for field in X.dtype.names), name)
    if isinstance(X, np.ndarray):
        return _from_array(X, name)
    if hasattr(type(X), "column_names") and hasattr(X, "columns"):  # narwhals takes no Arrow batch
        return _from_columns(X.column_names, X.columns, name, is_frame=True)
    import narwhals as nw

    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        series = (column.to_native() for column in frame.iter_columns())
        return _from_columns(frame.columns, series, name, is_frame=True)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError(f"{name} is a lazy frame. Collect it first, or pass each partition.")
    if hasattr(X, "__array__"):
        return _from_array(np.asarray(X), name)
    raise TypeError(
        f"{name} is a {type(X).__name__}, not a table. "
        "Pass a 2-D array, a data frame, a dict of columns or a list of dicts."
    )


def is_one_row(X: Any) -> bool:
    """Whether ``X`` is one row with names, where a table would be a dict of columns."""
    if hasattr(type(X), "toarray"):  # a sparse matrix, which may be a dict too
        return False
    row = named_row(X)
    if row is None:
        return False
    return not row or not all(map(_is_column, row.values()))


def named_row(row: Any) -> Mapping[Any, Any] | None:
    """A row's values by name, if it has names, as a series, a record or a database's row does."""
    if isinstance(row, Mapping):
        return row
    if isinstance(row, np.void) and row.dtype.names:
        return {name: row[name] for name in row.dtype.names}
    if getattr(row, "ndim", 1) != 1:
        return None
    if hasattr(type(row), "keys"):
        names = row.keys()
    elif hasattr(row, "cursor_description"):  # ODBC
        names = [column[0] for column in row.cursor_description]
    else:
        names = getattr(row, "_fields", None) or getattr(row, "__fields__", None)
    if not isinstance(names, Iterable) or not hasattr(row, "__len__"):
        return None
    values = row.values() if callable(getattr(type(row), "values", None)) else row
    by_name = dict(zip(names, values, strict=True))
    if len(by_name) < len(row):
        _names(names, "A row")  # which refuses the name that is repeated
    return by_name


def first_row(frame: Any) -> dict[str, Any]:
    """A data frame's first row by name, which is far quicker to get than its columns."""
    if pandas_index(frame) is not None:
        names = frame.columns.tolist()
        values = frame.to_numpy(object)[0].tolist()
    elif hasattr(frame, "to_pylist"):
        names = frame.column_names
        values = [column[0].as_py() for column in frame.columns]
    elif hasattr(type(frame), "row"):  # Polars
        names = frame.columns
        values = frame.row(0)
    else:
        return {}
    return dict(zip(_names(names, "X"), values, strict=True))


def read_rows(X: Any) -> Table:
    """Rows to predict: a table, or one row with names."""
    return read_table([X] if is_one_row(X) else X)


def _is_column(values: Any) -> bool:
    if isinstance(values, str | bytes | Mapping | Set) or not hasattr(values, "__len__"):
        return False
    return getattr(values, "ndim", 1) > 0


def _from_columns(
    keys: Iterable[Any], columns: Iterable[Any], name: str, is_frame: bool = False
) -> Table:
    table = dict(zip(_names(keys, name), columns, strict=True))
    for key, column in table.items():
        if not _is_column(column):
            raise TypeError(
                f"Column {key!r} of {name} is the single value {column!r:.60}. "
                "Give each column a list, or pass one row as a list of one dict."
            )
    rows = len(next(iter(table.values()), ()))
    for key, column in table.items():
        if len(column) != rows:
            raise ValueError(
                f"Column {key!r} of {name} has {len(column)} rows, but the first has {rows}. "
                "Make every column the same length."
            )
    return Table(table, rows, is_frame=is_frame, pandas_index=_shared_index(table.values()))


def _shared_index(columns: Iterable[Any]) -> Any:
    """The pandas index of the series among some columns, if they all have the same."""
    indexes = [index for index in map(pandas_index, columns) if index is not None]
    return indexes[0] if indexes and all(map(indexes[0].equals, indexes)) else None


def _from_rows(rows: Sequence[Any], name: str) -> Table:
    named = [row for row in map(named_row, rows) if row is not None]
    if len(named) == len(rows):
        has_order = not any(isinstance(row, Mapping) for row in rows)
        return _from_dicts(named, name, has_order)
    for i, row in enumerate(rows):
        if not _is_column(row) or len(row) != len(rows[0]) or (named and named_row(row)):
            raise ValueError(
                f"Row {i} of {name} is {row!r:.60}, but a table's rows are all dicts, or all lists "
                "of one length. Write one row as [[1, 2]], and one column as [[1], [2]]."
            )
    return _positional(list(zip(*rows, strict=True)), len(rows))


def _from_dicts(rows: Sequence[Mapping[Any, Any]], name: str, has_order: bool) -> Table:
    keys = dict.fromkeys(itertools.chain.from_iterable(rows))
    if any(map(is_padded, keys)):
        rows = [dict(zip(_names(row, name), row.values(), strict=True)) for row in rows]
        keys = dict.fromkeys(itertools.chain.from_iterable(rows))
    names = dict(zip(keys, _names(keys, name), strict=True))
    lacking: dict[str, int] = {}
    for i, row in enumerate(rows):
        if len(row) < len(keys):
            for key in keys.keys() - row.keys():
                lacking.setdefault(names[key], i)
    columns = {names[key]: [row.get(key) for row in rows] for key in keys}
    return Table(columns, len(rows), has_order=has_order, lacking=lacking)


def _from_array(array: Any, name: str) -> Table:
    if array.ndim != 2:
        raise ValueError(
            f"{name} has shape {array.shape}, but a table has rows of equal length. "
            "Pass a 2-D array: reshape(-1, 1) makes one column, and reshape(1, -1) one row."
        )
    if isinstance(array, np.matrix):  # whose columns would each have two dimensions
        array = np.asarray(array)
    return _positional(array.T, len(array))


def _positional(columns: Any, rows: int) -> Table:
    return Table(dict(zip(default_names(len(columns)), columns, strict=True)), rows, named=False)


def _names(keys: Iterable[Any], name: str) -> list[str]:
    """The keys as text, without their padding unless it tells two of them apart."""
    texts = list(map(str, keys))
    for names in (list(map(unpadded, texts)), texts):
        if len(set(names)) == len(names):
            return names
    [(key, count)] = Counter(texts).most_common(1)
    raise ValueError(f"{name} has {count} columns named {key!r}. Rename or drop one.")


def find_name(names: Collection[str], name: str, role: str) -> str:
    """``name`` as it stands among a table's ``names``; ``role`` says who wants it."""
    for form in (name, unpadded(name)):
        if form in names:
            return form
    spaced = [key for key in names if key.replace(" ", "_") == name]  # as LightGBM writes names
    if len(spaced) == 1:
        return spaced[0]

    unsplit = [key for key in names if name in key and any(c in key for c in ";\t|,")]
    close = [key for key in names if key.strip().casefold() == name.strip().casefold()]
    if not close:
        close = difflib.get_close_matches(name, names, n=1)
    if unsplit:
        remedy = f"The header {unsplit[0]!r:.80} was not split: read the file with its separator."
    elif close:
        remedy = f"There is a {close[0]!r}: rename it, or correct the name."
    elif "Unnamed: 1" in names:
        remedy = "Its header is partly blank, as when a title was read for it: skip such rows."
    else:
        remedy = f"Add it, or use one of {list(names)[:20]}."
    raise ValueError(f"X has no column {name!r}, which {role}. {remedy}")


def column_names(names: Collection[str], keys: Any, option: str) -> list[str]:
    """The columns that an option lists, by name or by position. One key needs no list."""
    if isinstance(keys, str) or not isinstance(keys, Iterable):
        keys = [] if keys is None else [keys]
    listed = list(names)
    found = []
    for key in keys:
        if not isinstance(key, str) and str(key) not in names:
            key = listed[checks.whole(option, key, 0, len(listed) - 1)]
        found.append(find_name(names, str(key), f"{option} names"))
    return found


def for_each_column(names: Iterable[str], read: Callable[[str], T]) -> dict[str, T]:
    """``read(name)`` for each name, or else one error that tells of every faulty column."""
    results: dict[str, T] = {}
    faults: dict[str, Exception] = {}
    for name in names:
        try:
            results[name] = read(name)
        except (TypeError, ValueError) as error:
            faults[name] = error
    if not faults:
        return results
    errors = list(faults.values())
    if len(errors) == 1:
        raise errors[0]
    lines = [f"{len(errors)} columns can't be used.", *map(str, errors[:_FAULTS_IN_FULL])]
    if len(errors) > _FAULTS_IN_FULL:
        lines.append(f"The others are {list(faults)[_FAULTS_IN_FULL:]}.")
    kind = TypeError if all(isinstance(error, TypeError) for error in errors) else ValueError
    raise kind("\n".join(lines))


def pandas_index(values: Any) -> Any:
    """The row labels of a pandas frame or series, and ``None`` for anything else."""
    return values.index if hasattr(type(values), "iat") else None


def refuse_reordered_series(table: Table) -> None:
    """Refuse a dict of series that have one index in several orders."""
    if not table.has_order and table.pandas_index is None:
        indexes = [(f"X[{name!r}]", pandas_index(each)) for name, each in table.columns.items()]
        known = [(name, index) for name, index in indexes if index is not None]
        for other in known[1:]:
            refuse_reordered(dict([known[0], other]))


def refuse_reordered(indexes: Mapping[str, Any]) -> None:
    """Refuse two pandas indexes with the same labels in different orders. Keys name arguments."""
    known = [(name, index) for name, index in indexes.items() if index is not None]
    for (first, ours), (second, theirs) in itertools.combinations(known, 2):
        if (len(ours), ours.nlevels) != (len(theirs), theirs.nlevels) or ours.equals(theirs):
            continue
        if ours.isin(theirs).all() and Counter(ours) == Counter(theirs):
            raise ValueError(
                f"{first} and {second} have the same pandas index in different orders, but rows "
                f"are paired by position. Put {second} in the order of {first} with .loc, or pass "
                f"{second}.to_numpy() if the positions are right."
            )
