"""Reading and checking ``y`` and the weights."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from puretree.data.cells import Cells, Labels, as_labels, as_numbers, kinds, read_cells
from puretree.data.tables import read_table
from puretree.records.schema import MAX_CLASSES, Label, in_order, kind_of
from puretree.values import Array

# Past these, a squared error or a weighted sum would overflow float64.
MAX_TARGET = 1e150
MAX_WEIGHT = 1e100


def _columns(y: Any, rows: int, name: str) -> list[Cells]:
    nested = isinstance(y, list | tuple) and y and isinstance(y[0], list | tuple | np.ndarray)
    wide = nested or isinstance(y, Mapping) or len(getattr(y, "shape", ())) > 1
    columns = list(read_table(y, name).columns.values()) if wide else [y]
    cells = [read_cells(column, name) for column in columns]
    length = len(columns[0]) if columns else 0
    if length != rows:
        raise ValueError(f"{name} has {length} values for {rows} rows. Give one for each row.")
    return cells


def _column(y: Any, rows: int, name: str) -> Cells:
    columns = _columns(y, rows, name)
    if len(columns) != 1:
        raise ValueError(f"{name} has {len(columns)} columns. Pass one value for each row.")
    return columns[0]


def read_classes(y: Any, rows: int) -> tuple[tuple[Label, ...], Array]:
    """The sorted classes, and each row's position among them."""
    labels = as_labels(_column(y, rows, "y"), "y")

    def refuse(bad: list[bool], cause: str) -> None:
        if any(bad):
            row = int(np.array(bad)[labels.index].argmax())
            raise ValueError(f"y is {labels.levels[labels.index[row]]!r} in row {row}, {cause}")

    levels = labels.levels
    refuse([x is None for x in levels], "a missing label (None or NaN). Drop or label that row.")
    refuse(
        [isinstance(x, float) and not x.is_integer() for x in levels],
        "which is not a class label. For a numeric target use pt.regression.",
    )
    if len(levels) > MAX_CLASSES:
        raise ValueError(
            f"y has {len(levels)} classes, more than the limit of {MAX_CLASSES}. "
            "For a numeric target use pt.regression; otherwise merge rare classes."
        )
    classes = in_order(levels)
    place = {label: i for i, label in enumerate(classes)}
    refuse(
        [isinstance(x, str) and x != x.strip() and x.strip() in place for x in levels],
        "which differs from another class only by padding. Strip the labels.",
    )
    return classes, np.array([place[x] for x in levels], np.int32)[labels.index]


def _numbers(cells: Cells, name: str, least: float, most: float) -> Array:
    if kinds(cells) - {"number"}:
        labels: Labels = as_labels(cells, name)
        odd = np.array([x is not None and kind_of(x) != "number" for x in labels.levels])
        row = int(odd[labels.index].argmax())
        other = ", or use pt.classification for labels" if name == "y" else ""
        raise ValueError(
            f"{name} is {labels.levels[labels.index[row]]!r} in row {row}, which is not a number. "
            f"Convert it to numbers{other}."
        )
    numbers = as_numbers(cells, name)
    bad = ~((numbers >= least) & (numbers <= most))
    if bad.any():
        row = int(bad.argmax())
        x = numbers[row]
        cause = "missing" if np.isnan(x) else "negative" if x < least == 0 else "too large"
        raise ValueError(
            f"{name} is {x} in row {row}, which is {cause}. "
            f"Drop that row, or give it a finite value from {least:g} to {most:g}."
        )
    return numbers + 0.0


def read_targets(y: Any, rows: int) -> Array:
    """Finite targets, of shape (rows, outputs)."""
    columns = _columns(y, rows, "y")
    return np.stack([_numbers(cells, "y", -MAX_TARGET, MAX_TARGET) for cells in columns], axis=1)


def read_weights(weights: Any, rows: int) -> Array:
    """Finite weights that are not negative and not all zero."""
    if weights is None:
        return np.ones(rows)
    numbers = _numbers(_column(weights, rows, "weights"), "weights", 0, MAX_WEIGHT)
    if not numbers.any():
        raise ValueError("weights is zero in row 0 and in all others. Make at least one positive.")
    return numbers
