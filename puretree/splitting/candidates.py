"""The candidate splits of a region on one column.

Rows with the same value always stay together, so the rows are first added up into *groups*, one
for each value. A candidate split then sends some of the groups left.
"""

from collections.abc import Callable

import attrs
import numpy as np

from puretree.criteria.criterion import Criterion, checked
from puretree.criteria.fields import means, weight
from puretree.splitting.region import Region
from puretree.values import Array

MOST_LEVELS = 12  # up to this many, every subset can be tried
MOST_ORDERS = 8  # of the levels, tried where the best subset has to be guessed
_SPARSE = 8  # with more codes than this for each row, sorting the rows beats counting the codes
_FEW_CODES = 1000  # unless there are no more than this


@attrs.frozen(eq=False)
class Groups:
    """The values of a column that occur in a region, in order. Missing has code 0."""

    column: int
    codes: Array
    rows: Array  # how many rows each group has
    sums: Array
    of_row: Array  # the group of each of the region's rows

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def has_missing(self) -> bool:
        return bool(self.codes[0] == 0)


@attrs.frozen(eq=False)
class Candidates:
    """Splits of some groups. Of two that tie in every way, the earlier wins."""

    left_sums: Array
    left_rows: Array
    sends_left: Callable[[int], Array]  # for one of the splits, a boolean for each group
    compares_values: Array  # whether the left child has lower values, and not just missing ones


def groups_of(region: Region, column: int) -> Groups:
    """The region's histogram on a column, or on its bins if it has them, without empty bins."""
    data = region.data
    columns = data.columns if data.bins is None else data.bins
    cells = columns.codes[column].take(region.rows)
    if columns.n_codes(column) > max(_SPARSE * len(cells), _FEW_CODES):
        codes, of_row = np.unique(cells, return_inverse=True)
    else:  # the same, with no sort
        occurs = np.bincount(cells) > 0
        codes = occurs.nonzero()[0]
        of_row = (occurs.cumsum() - 1).take(cells)
    sums = np.array([np.bincount(of_row, terms) for terms in region.terms.T]).T
    return Groups(column, codes, np.bincount(of_row), sums, of_row)


def thresholds(groups: Groups) -> Candidates:
    """Each cut from low to high: with missing values on the right, and then on the left."""
    last = np.arange(len(groups) - 1)  # the last group on the left
    left_sums = groups.sums[:-1].cumsum(axis=0)
    left_rows = groups.rows[:-1].cumsum()
    if groups.has_missing:  # each cut comes twice, the first time without group 0 on its left
        last = last.repeat(2)
        left_sums = left_sums.repeat(2, axis=0)
        left_rows = left_rows.repeat(2)
        left_sums[::2] -= groups.sums[0]
        left_rows[::2] -= groups.rows[0]

    def sends_left(split: int) -> Array:
        left: Array = np.arange(len(groups)) <= last[split]
        left[0] = not groups.has_missing or split % 2 == 1
        return left

    return Candidates(left_sums, left_rows, sends_left, compares_values=groups.codes[last] > 0)


def subsets(groups: Groups, criterion: Criterion, min_rows: int) -> Candidates:
    """Cuts in an order that is known to hold the best subset, or all subsets, or a guess."""
    if len(groups) <= 2:
        return _every_subset(groups)
    key = claimed_order(criterion, groups.sums)
    # A limit on rows may rule out the best cut, and then the next best need not be a cut.
    if key is not None and groups.rows.min() >= min_rows:
        return _cuts_in_orders(groups, [np.argsort(key, kind="stable")])
    if len(groups) <= MOST_LEVELS:
        return _every_subset(groups)
    keys = _likely_keys(groups) if key is None else [key]
    return _cuts_in_orders(groups, [np.argsort(key, kind="stable") for key in keys])


def claimed_order(criterion: Criterion, sums: Array) -> Array | None:
    """The criterion's key for each of these levels, if it claims to have one."""
    with np.errstate(all="ignore"):
        claimed = criterion.order is not None and criterion.order(sums[:2]) is not None
    return checked(criterion, "order", sums) if claimed else None


def _every_subset(groups: Groups) -> Candidates:
    """The 2**(q - 1) - 1 subsets without the last of q groups, in Gray code order."""
    counter = np.arange(1, 2 ** (len(groups) - 1))
    gray_code = counter ^ (counter >> 1)
    bits = (gray_code[:, None] >> np.arange(len(groups))) & 1  # bit j is for group j
    members = bits.astype(bool)
    return Candidates(
        members @ groups.sums,
        members @ groups.rows,
        lambda split: members[split],
        np.zeros(len(members), bool),
    )


def _cuts_in_orders(groups: Groups, orders: list[Array]) -> Candidates:
    """Every cut of the groups, in each of these orders in turn."""

    def sends_left(split: int) -> Array:
        which, last = divmod(split, len(groups) - 1)
        ranks = orders[which].argsort()
        return ranks <= last

    return Candidates(
        np.concatenate([groups.sums[order].cumsum(axis=0)[:-1] for order in orders]),
        np.concatenate([groups.rows[order].cumsum()[:-1] for order in orders]),
        sends_left,
        np.zeros(len(orders) * (len(groups) - 1), bool),
    )


def _likely_keys(groups: Groups) -> list[Array]:
    """Keys to sort the groups by: each statistic's mean, or those that vary most if too many."""
    by_group = means(groups.sums)
    overall = means(groups.sums.sum(axis=0))
    if len(overall) <= MOST_ORDERS:
        return list(by_group.T)
    distances = np.abs(by_group - overall) * weight(groups.sums)[:, None]
    spread = distances.cumsum(axis=0)[-1]  # unlike a sum, this always adds in order
    return list(by_group.T[np.argsort(-spread, kind="stable")[:MOST_ORDERS]])
