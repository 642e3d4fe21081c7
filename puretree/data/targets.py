"""Reading and checking ``y`` and the weights."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from puretree.data.cells import Cells, as_labels, as_numbers, kinds, read_cells
from puretree.data.spelling import padded, refuse_twins
from puretree.data.tables import read_table
from puretree.records.schema import MAX_CLASSES, Label, in_order, kind_of
from puretree.values import Array

# Past these, a squared error or a weighted sum would overflow float64.
MAX_TARGET = 1e150
MAX_WEIGHT = 1e100


def _columns(y: Any, rows: int, role: str) -> dict[str, Cells]:
    """Each column, under the title that messages give it."""
    nested = isinstance(y, list | tuple) and y and np.ndim(y[0]) > 0
    columns = {role: y}
    if nested or isinstance(y, Mapping) or len(getattr(y, "shape", ())) > 1:
        table = read_table(y, role)
        keys = map(repr, table.columns) if table.named else range(len(table.columns))
        titles = [f"{role} (column {key})" for key in keys]
        columns = dict(zip(titles, table.columns.values(), strict=True))
    cells = {title: read_cells(column, title) for title, column in columns.items()}
    length = len(next(iter(columns.values()), ()))
    if length != rows:
        raise ValueError(f"{role} has {length} values for {rows} rows. Give one for each row.")
    return cells


def _column(y: Any, rows: int, role: str) -> tuple[str, Cells]:
    columns = _columns(y, rows, role)
    if len(columns) != 1:
        raise ValueError(f"{role} has {len(columns)} columns. Pass one value for each row.")
    return columns.popitem()


def read_classes(y: Any, rows: int) -> tuple[tuple[Label, ...], Array]:
    """The sorted classes, and each row's position among them."""
    title, cells = _column(y, rows, "y")
    labels = as_labels(cells, title)
    causes = [_not_a_class(label) for label in labels.levels]
    if any(causes):
        row = int(np.array(list(map(bool, causes)))[labels.index].argmax())
        bad = labels.index[row]
        raise ValueError(f"{title} is {labels.levels[bad]!r} in row {row}, {causes[bad]}")
    if len(labels.levels) > MAX_CLASSES:
        raise ValueError(
            f"{title} has {len(labels.levels)} classes, more than the limit of {MAX_CLASSES}. "
            "For a numeric target use pt.regression; otherwise merge rare classes."
        )
    classes = in_order(labels.levels)
    place = {label: i for i, label in enumerate(classes)}
    if not labels.declared:
        refuse_twins(classes, title, "or give it a categorical dtype to keep them apart")
    return classes, np.array([place[x] for x in labels.levels], np.int32)[labels.index]


def _not_a_class(label: Label | None) -> str:
    if label is None or label == "":
        return "a missing label (None, NaN or blank). Drop or label that row."
    if isinstance(label, float) and not label.is_integer():
        return "which is not a class label. For a numeric target use pt.regression."
    return "which is padded with spaces. Strip the labels." if padded(label) else ""


def _numbers(columns: dict[str, Cells], least: float, most: float) -> Array:
    """The columns side by side, if every value is a number from ``least`` to ``most``."""
    for title, cells in columns.items():
        _refuse_other_kinds(cells, title)
    numbers: Array = np.stack(
        [as_numbers(cells, title) for title, cells in columns.items()], axis=1
    )
    bad = ~((numbers >= least) & (numbers <= most))
    if bad.any():
        row, column = np.argwhere(bad)[0]
        x = numbers[row, column]
        cause = "missing" if np.isnan(x) else "negative" if x < least == 0 else "too large"
        raise ValueError(
            f"{list(columns)[column]} is {x} in row {row}, which is {cause}. "
            f"Drop that row, or give it a finite value from {least:g} to {most:g}."
        )
    numbers += 0.0  # -0.0 becomes 0.0
    return numbers


def _refuse_other_kinds(cells: Cells, title: str) -> None:
    if kinds(cells) - {"number"}:
        labels = as_labels(cells, title)
        odd = np.array([x is not None and kind_of(x) != "number" for x in labels.levels])
        row = int(odd[labels.index].argmax())
        other = ", or use pt.classification for labels" if title.startswith("y") else ""
        raise ValueError(
            f"{title} is {labels.levels[labels.index[row]]!r} in row {row}, which is not a number. "
            f"Convert it to numbers{other}."
        )


def read_targets(y: Any, rows: int) -> Array:
    """Finite targets, of shape (rows, outputs)."""
    return _numbers(_columns(y, rows, "y"), -MAX_TARGET, MAX_TARGET)


def read_weights(weights: Any, rows: int) -> Array:
    """Finite weights that are not negative and not all zero."""
    if weights is None:
        return np.ones(rows)
    title, cells = _column(weights, rows, "weights")
    numbers = _numbers({title: cells}, 0, MAX_WEIGHT)[:, 0]
    if not numbers.any():
        raise ValueError(f"{title} is zero in row 0 and in all others. Make at least one positive.")
    return numbers
