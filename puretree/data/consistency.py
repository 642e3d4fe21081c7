"""What the fields of a ``Dataset`` have to satisfy, for one that is made or edited by hand."""

import math
from typing import NoReturn

import numpy as np

from puretree import checks
from puretree.data.arguments import MAX_TARGET, MAX_WEIGHT
from puretree.data.columns import Columns
from puretree.records.derived import check_formulas
from puretree.records.schema import MAX_CLASSES, Feature, Label
from puretree.values import Array

_REMEDY = "Make data sets with pt.classification, pt.regression, pt.take, pt.select or pt.reweight."


def _refuse(fault: str) -> NoReturn:
    raise ValueError(f"This data set's fields don't fit together: {fault}. {_REMEDY}")


def check_features(features: tuple[Feature, ...]) -> None:
    names = {checks.instance("a feature", f, Feature, _REMEDY).name for f in features}
    if not features or len(names) < len(features):
        _refuse("features needs at least one column, and a different name for each")
    check_formulas(features)


def check_columns(name: str, columns: Columns, features: tuple[Feature, ...]) -> int:
    """The number of rows, if every code stands for a value that its feature can have."""
    checks.instance(name, columns, Columns, _REMEDY)
    codes = columns.codes
    offsets = columns.offsets
    values = columns.distinct
    if codes.ndim != 2 or len(codes) != len(features) or offsets.shape != (len(features) + 1,):
        _refuse(f"{name} has codes of shape {codes.shape} for {len(features)} features")
    sizes = np.diff(offsets)
    if offsets[0] != 0 or sizes.min() < 1 or values.shape != (offsets[-1],):
        _refuse(f"the offsets of {name} don't divide its values")
    if codes.size and (codes.min() < 0 or (codes.max(axis=1) >= sizes).any()):
        _refuse(f"{name} has a code that stands for no value")
    gaps = np.flatnonzero(np.isnan(values))
    if not np.array_equal(gaps, offsets[:-1]) or (values[1:] <= values[:-1]).any():
        _refuse(f"the values of each column of {name} are not NaN and then in increasing order")
    for j, feature in enumerate(features):
        if feature.kind == "category":
            positions = values[offsets[j] + 1 : offsets[j + 1]]
            if not np.array_equal(positions, np.arange(len(feature.levels))):
                _refuse(f"{name} doesn't hold the {len(feature.levels)} levels of {feature.name!r}")
    return int(codes.shape[1])


def check_bins(bins: Columns, features: tuple[Feature, ...], rows: int) -> None:
    """Bins are columns of the same rows, which also know each bin's greatest value."""
    binned_rows = check_columns("bins", bins, features)
    if binned_rows != rows:
        _refuse(f"bins has {binned_rows} rows, and columns has {rows}")
    if bins.greatest is None or bins.greatest.shape != bins.distinct.shape:
        _refuse("bins lacks the greatest value of each bin")


def check_weights(weights: Array, rows: int) -> None:
    _check_values("weights", weights, (rows,), 0, MAX_WEIGHT)


def check_targets(
    targets: Array, classes: tuple[Label, ...] | None, names: tuple[str, ...], rows: int
) -> None:
    if classes is None:
        outputs = max(targets.shape[1], 1) if targets.ndim == 2 else 1
        _check_values("targets", targets, (rows, outputs), -MAX_TARGET, MAX_TARGET)
    else:
        outputs = 0
        if len(set(classes)) < len(classes) or len(classes) > MAX_CLASSES:
            _refuse(f"classes repeats a label, or has more than {MAX_CLASSES}")
        check_positions("targets", targets, rows, len(classes))
    if names and len(names) != outputs:
        _refuse(f"target_names has {len(names)} names for {outputs} numeric targets")


def check_positions(name: str, positions: Array, rows: int, bound: float = math.inf) -> None:
    """Each row has an integer that is not negative, and is below ``bound``."""
    if positions.dtype.kind not in "iu":
        _refuse(f"{name} holds {positions.dtype}, where integers are needed")
    _check_values(name, positions, (rows,), 0, bound - 1)


def _check_values(
    name: str, values: Array, shape: tuple[int, ...], low: float, high: float
) -> None:
    if values.shape != shape or values.dtype.kind not in "biuf":
        _refuse(f"{name} is {values.dtype} of shape {values.shape}, not numbers of shape {shape}")
    if values.size and not low <= values.min().item() <= values.max().item() <= high:
        at = tuple(np.argwhere(~((values >= low) & (values <= high)))[0])
        _refuse(f"{name} is {values[at]} in row {at[0]}, outside {low:g} to {high:g}")
