"""A table, from any library, as named columns that have not been read yet."""

import difflib
import itertools
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, TypeVar

import attrs
import numpy as np

from puretree import checks
from puretree.records.schema import default_names, unpadded

T = TypeVar("T")

_FAULTS_IN_FULL = 20  # in one error; any further columns are only named


@attrs.frozen(eq=False)
class Table:
    columns: Mapping[str, Any]
    rows: int
    named: bool = True  # a bare array's columns are called x0, x1, ... and match by position
    is_frame: bool = False  # the columns belong to a data frame, and aren't the user's own arrays
    pandas_index: Any = None
    lacking: Mapping[str, int] = attrs.Factory(dict)  # of dicts, the first that lacks each key


def read_table(X: Any, name: str = "X") -> Table:
    """Take apart an array, a data frame, a dict of columns, or a list of rows or of dicts."""
    if hasattr(type(X), "toarray"):
        raise TypeError(f"{name} is a sparse matrix. Densify it first: {name}.toarray().")
    # narwhals takes 150 microseconds to hand over each pandas column, six times what pandas
    # itself does and more than the rest of encoding it, so pandas is asked directly.
    if pandas_index(X) is not None and X.ndim == 2:
        names = _names(X.columns.tolist(), name)
        series = (column for _, column in X.items())
        columns = dict(zip(names, series, strict=True))
        return Table(columns, len(X), is_frame=True, pandas_index=X.index)
    if isinstance(X, Mapping):
        return _from_columns(X, X.values(), name)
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
        raise TypeError(f"{name} is a lazy frame. Collect it first.")
    if hasattr(X, "__array__"):
        return _from_array(np.asarray(X), name)
    raise TypeError(
        f"{name} is a {type(X).__name__}, not a table. "
        "Pass a 2-D array, a data frame, a dict of columns or a list of dicts."
    )


def is_one_row(X: Any) -> bool:
    """Whether ``X`` is a dict of single values, where a table would be a dict of columns."""
    if not isinstance(X, Mapping) or hasattr(type(X), "toarray"):
        return False
    return not X or not all(map(_is_column, X.values()))


def read_rows(X: Any) -> Table:
    """Rows to predict: a table, or one row as a dict."""
    return read_table([X] if is_one_row(X) else X)


def _is_column(values: Any) -> bool:
    if isinstance(values, str | bytes | Mapping) or not hasattr(values, "__len__"):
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
    rows = [_with_its_names(row) for row in rows]
    if all(isinstance(row, Mapping) for row in rows):
        return _from_dicts(rows, name)
    for i, row in enumerate(rows):
        if not _is_column(row) or len(row) != len(rows[0]):
            raise ValueError(
                f"Row {i} of {name} is {row!r:.60}, but a table's rows are all dicts, or all lists "
                "of one length. Write one row as [[1, 2]], and one column as [[1], [2]]."
            )
    return _positional(list(zip(*rows, strict=True)), len(rows))


def _with_its_names(row: Any) -> Any:
    """A named tuple or a pandas row as a dict, and any other row as it is."""
    if isinstance(row, tuple) and hasattr(row, "_asdict"):
        return row._asdict()
    return row if pandas_index(row) is None else dict(row)


def _from_dicts(rows: Sequence[Mapping[Any, Any]], name: str) -> Table:
    keys = dict.fromkeys(itertools.chain.from_iterable(rows))
    if any(isinstance(key, str) and key != unpadded(key) for key in keys):
        rows = [dict(zip(_names(row, name), row.values(), strict=True)) for row in rows]
        keys = dict.fromkeys(itertools.chain.from_iterable(rows))
    names = dict(zip(keys, _names(keys, name), strict=True))
    lacking: dict[str, int] = {}
    for i, row in enumerate(rows):
        if len(row) < len(keys):
            for key in keys.keys() - row.keys():
                lacking.setdefault(names[key], i)
    columns = {names[key]: [row.get(key) for row in rows] for key in keys}
    return Table(columns, len(rows), lacking=lacking)


def _from_array(array: Any, name: str) -> Table:
    if array.ndim != 2:
        raise ValueError(
            f"{name} has shape {array.shape}, but a table has rows of equal length. "
            "Pass a 2-D array: reshape(-1, 1) makes one column, and reshape(1, -1) one row."
        )
    return _positional((np.asarray(array) if isinstance(array, np.matrix) else array).T, len(array))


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
    joined = [key for key in names if name in key and any(c in key for c in ";\t|,")]
    close = [key for key in names if key.strip().casefold() == name.strip().casefold()]
    close = close or difflib.get_close_matches(name, names, n=1)
    if joined:
        remedy = f"The header {joined[0]!r:.80} was not split: read the file with its separator."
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
    listed, found = list(names), []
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


def refuse_reordered(indexes: Mapping[str, Any]) -> None:
    """Refuse two pandas indexes, each under its argument's name, that are one in two orders."""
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
