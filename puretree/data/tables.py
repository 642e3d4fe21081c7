"""A table, from any library, as named columns that have not been read yet."""

import difflib
import itertools
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from puretree import checks


@attrs.frozen(eq=False)
class Table:
    columns: dict[str, Any]
    rows: int
    named: bool = True  # a bare array's columns are called x0, x1, ... and match by position


def default_names(count: int) -> list[str]:
    return [f"x{i}" for i in range(count)]


def read_table(X: Any, name: str = "X") -> Table:
    """Take apart an array, a data frame, a dict of columns, or a list of rows or of dicts."""
    if hasattr(type(X), "toarray"):
        raise TypeError(f"{name} is a sparse matrix. Densify it first: {name}.toarray().")
    if isinstance(X, Mapping):
        return _named(X, X.values(), name)
    if isinstance(X, list | tuple):
        return _from_rows(X, name)
    if isinstance(X, np.ndarray):
        fields = X.dtype.names
        return _named(fields, (X[field] for field in fields), name) if fields else _bare(X, name)
    if hasattr(type(X), "iat") and X.ndim == 2:  # pandas
        return _named(X.columns, (column for _, column in X.items()), name)
    if hasattr(type(X), "column_names") and hasattr(X, "columns"):  # an Arrow table or batch
        return _named(X.column_names, X.columns, name)
    import narwhals as nw

    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        return _named(frame.columns, (column.to_native() for column in frame.iter_columns()), name)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError(f"{name} is a lazy frame. Collect it first.")
    if hasattr(X, "__array__"):
        return _bare(np.asarray(X), name)
    raise TypeError(
        f"{name} is a {type(X).__name__}, not a table. "
        "Pass a 2-D array, a data frame, a dict of columns or a list of dicts."
    )


def _from_rows(rows: Sequence[Any], name: str) -> Table:
    # Named tuples and a data frame's rows have names too, which must not be lost.
    rows = [
        row._asdict() if hasattr(row, "_asdict") else dict(row) if hasattr(row, "iat") else row
        for row in rows
    ]
    if all(isinstance(row, Mapping) for row in rows):
        keys = list(dict.fromkeys(key for row in rows for key in row))
        table = _named(keys, ([row.get(key) for row in rows] for key in keys), name)
        return attrs.evolve(table, rows=len(rows))
    for i, row in enumerate(rows):
        if isinstance(row, str | Mapping) or _length(row) is None or len(row) != len(rows[0]):
            raise ValueError(
                f"Row {i} of {name} is {row!r:.60}, but a table's rows are all dicts, or all lists "
                "of one length. Write one row as [[1, 2]], and one column as [[1], [2]]."
            )
    return _positional(list(zip(*rows, strict=True)), len(rows))


def _length(column: Any) -> int | None:
    try:
        return len(column)
    except TypeError:
        return None


def _positional(columns: Any, rows: int) -> Table:
    return Table(dict(zip(default_names(len(columns)), columns, strict=True)), rows, named=False)


def _bare(array: Any, name: str) -> Table:
    if array.ndim != 2:
        raise ValueError(
            f"{name} has shape {array.shape}, but a table has rows of equal length. "
            "Pass a 2-D array: reshape(-1, 1) makes one column, and reshape(1, -1) one row."
        )
    return _positional((np.asarray(array) if isinstance(array, np.matrix) else array).T, len(array))


def _named(keys: Iterable[Any], columns: Iterable[Any], name: str) -> Table:
    _refuse_repeats(keys, name)
    table = dict(zip(map(str, keys), columns, strict=True))
    for key, column in table.items():
        if isinstance(column, str) or _length(column) is None:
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
    return Table(table, rows)


def _refuse_repeats(keys: Iterable[Any], name: str) -> None:
    for key, count in Counter(map(str, keys)).items():
        if count > 1:
            raise ValueError(f"{name} has {count} columns named {key!r}. Rename or drop one.")


def find_column(table: Table, name: str, role: str) -> Any:
    """The column called ``name``; ``role`` says who wants it."""
    if name in table.columns:
        return table.columns[name]
    joined = [key for key in table.columns if name in key and any(c in key for c in ";\t|,")]
    close = [key for key in table.columns if key.strip().casefold() == name.strip().casefold()]
    close = close or difflib.get_close_matches(name, table.columns, n=1)
    if joined:
        remedy = f"The header {joined[0]!r:.80} was not split: read the file with its separator."
    elif close:
        remedy = f"There is a {close[0]!r}: rename it, or correct the name."
    elif "Unnamed: 1" in table.columns:
        remedy = "Its header is partly blank, as when a title was read for it: skip such rows."
    else:
        remedy = f"Add it, or use one of {list(table.columns)[:20]}."
    raise ValueError(f"X has no column {name!r}, which {role}. {remedy}")


def column_names(names: Collection[str], keys: Any, option: str) -> list[str]:
    """The columns that an option lists, by name or by position. One key needs no list."""
    if isinstance(keys, str) or not isinstance(keys, Iterable):
        keys = [] if keys is None else [keys]
    listed, found = list(names), []
    for key in keys:
        if not isinstance(key, str) and str(key) not in names:
            key = listed[checks.whole(option, key, 0, len(listed) - 1)]
        if str(key) not in names:
            find_column(Table(dict.fromkeys(names), 0), str(key), f"{option} names")
        found.append(str(key))
    return found


def pandas_index(values: Any) -> Any:
    """The row labels of a pandas frame or series, and ``None`` for anything else."""
    return values.index if hasattr(type(values), "iat") else None


def refuse_reordered(indexes: Mapping[str, Any]) -> None:
    """Refuse two pandas indexes, each under its argument's name, that are one in two orders."""
    known = [(name, index) for name, index in indexes.items() if index is not None]
    for (first, ours), (second, theirs) in itertools.combinations(known, 2):
        if len(ours) != len(theirs) or ours.equals(theirs):
            continue
        if Counter(ours) == Counter(theirs):
            raise ValueError(
                f"{first} and {second} have the same pandas index in different orders, but rows "
                f"are paired by position. Put {second} in the order of {first} with .loc, or pass "
                f"{second}.to_numpy() if the positions are right."
            )
