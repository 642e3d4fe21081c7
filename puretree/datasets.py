"""``classification`` and ``regression``: from a user's table to a data set."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from puretree.data.arguments import (
    Roles,
    as_classes,
    as_targets,
    as_weights,
    assign_roles,
    encode_features,
    refuse_target,
    repeated_rows,
)
from puretree.data.dataset import Dataset, Source, as_table, cells_of, columns_at, with_gaps
from puretree.data.encoding import as_columns
from puretree.data.tables import Table, read_table
from puretree.partitioned.dataset import is_dask_frame, read_frame
from puretree.records.schema import Label
from puretree.values import (
    Array,
    assembled,
    changed,
    floats,
    integers,
    read_only,
)


def classification(
    X: Any,
    y: Any,
    *,
    weights: Any = None,
    counts: Any = None,
    categorical: Iterable[str | int] = (),
    ordered: Mapping[Any, Iterable[Any]] | None = None,
) -> Dataset:
    """A data set whose targets are classes.

    ``y``, ``weights`` and ``counts`` hold a value for each row, or name a column of ``X``. A row
    is repeated as often as it is counted. Text columns are categories, and ``categorical`` names
    others that are, such as numeric codes. ``ordered`` gives the levels of columns that are cut in
    order, or the order of the classes. If ``X`` is a data set, its columns, weights and index get
    the new targets.

    >>> classification({"size": [1, 2, None], "kind": ["a", "b", "b"]}, "kind")
    Dataset(2 classes, 3 rows, 1 features)
    """
    if is_dask_frame(X):
        return read_frame(X, y, weights, counts, categorical, ordered, has_classes=True)
    table = as_table(X) if isinstance(X, Dataset) else read_table(X)
    roles = assign_roles(table, y, weights, counts, categorical, ordered, several=False)
    classes, targets = as_classes(roles.y, roles.class_order)
    return _dataset(X, table, roles, classes, targets)


def regression(
    X: Any,
    y: Any,
    *,
    weights: Any = None,
    counts: Any = None,
    categorical: Iterable[str | int] = (),
    ordered: Mapping[Any, Iterable[Any]] | None = None,
) -> Dataset:
    """A data set whose targets are numbers. ``y`` may have, or name, several columns.

    The other arguments are those of ``classification``.

    >>> regression([[1], [2], [3]], [0.5, 0.7, 0.2])
    Dataset(regression, 3 rows, 1 features)
    """
    if is_dask_frame(X):
        return read_frame(X, y, weights, counts, categorical, ordered, has_classes=False)
    table = as_table(X) if isinstance(X, Dataset) else read_table(X)
    roles = assign_roles(table, y, weights, counts, categorical, ordered, several=True)
    return _dataset(X, table, roles, None, as_targets(roles.y))


def _dataset(
    X: Any, table: Table, roles: Roles, classes: tuple[Label, ...] | None, targets: Array
) -> Dataset:
    if isinstance(X, Dataset):
        return _retargeted(X, roles, classes, targets)
    weights = floats(as_weights(roles.weights) if roles.weights else np.ones(table.rows))
    targets = read_only(targets)
    rows = repeated_rows(roles.counts, len(roles.features)) if roles.counts else None
    encoded = encode_features(table, roles, rows)
    if rows is not None:
        targets = targets[rows]
        weights = weights[rows]
        if classes is not None:  # a class may be only in rows that are counted no times
            present, positions = np.unique(targets, return_inverse=True)
            classes = tuple(classes[k] for k in present)
            targets = integers(positions)
    columns = as_columns(encoded)
    origin = read_only(np.arange(len(weights)))
    gaps = (columns.codes.min(axis=1) == 0).tolist()
    return assembled(
        Dataset,
        features=tuple(map(with_gaps, (column.feature for column in encoded), gaps)),
        classes=classes,
        columns=columns,
        targets=read_only(targets),
        weights=floats(weights),
        index=origin if rows is None else read_only(rows),
        bins=None,
        origin=origin,
        target_names=roles.target_names,
        source=Source(table.rows, table.pandas_index),
    )


def _retargeted(
    data: Dataset, roles: Roles, classes: tuple[Label, ...] | None, targets: Array
) -> Dataset:
    if roles.counts or {*roles.categorical, *roles.orders}.intersection(roles.features):
        raise ValueError(
            "X is a data set, whose rows and columns are encoded already. Pass counts=, "
            "categorical= and ordered= with the table, or with the data set's own X."
        )
    place = {feature.name: j for j, feature in enumerate(data.features)}
    for name in set(roles.y.names).intersection(roles.features):
        refuse_target(name, cells_of(data, place[name]), roles.y)
    if len(roles.features) < len(place):
        data = columns_at(data, [place[name] for name in roles.features])
    return changed(
        data,
        classes=classes,
        targets=read_only(targets),
        weights=floats(as_weights(roles.weights)) if roles.weights else data.weights,
        target_names=roles.target_names,
    )
