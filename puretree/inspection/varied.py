"""A column that partial dependence varies, and the way that each of its values takes at splits."""

import attrs
import numpy as np

from puretree._engine.routing.in_numpy import cells_of, goes_left
from puretree.data.matrix import work_out
from puretree.prediction.routes import routes_of
from puretree.records.ensemble import Model
from puretree.values import Array


@attrs.frozen(eq=False)
class VariedColumn:
    """Nodes are numbered as in ``routes_of(model)``: in preorder, through all the trees."""

    columns: list[int]  # its position, and those of the columns that are derived from it
    cells: Array  # what those columns hold at each value of the grid
    splits: Array  # the nodes that test one of them
    last: Array  # the last node of each split's subtree
    left: Array  # for each split and each value of the grid, whether the value goes left

    def __len__(self) -> int:
        return len(self.cells)


def varied_column(model: Model, j: int, numbers: Array) -> VariedColumn:
    """Column ``j`` at each of the ``numbers``. No formula may mix it with another column."""
    features = model.all_features
    name = features[j].name
    derived = {formula.name for formula in model.formulas if name in formula.sources}
    columns = [j, *(k for k, feature in enumerate(features) if feature.name in derived)]
    rows = np.zeros((len(numbers), len(features)))
    rows[:, j] = numbers
    work_out(rows, features, {name})

    routes = routes_of(model)
    is_branch = routes.right != np.arange(len(routes.right))
    splits = np.flatnonzero(np.isin(routes.column, columns) & is_branch)
    last = splits
    while is_branch[last].any():
        last = routes.right[last]
    left = [goes_left(routes, *cells_of(routes, row[None]), splits, None) for row in rows]
    return VariedColumn(columns, rows[:, columns], splits, last, np.transpose(left))
