"""What the engine works out once for a data set, however many trees it then grows."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from puretree._engine.criteria.programs import Programs, programs_for
from puretree._engine.exact import state
from puretree.criteria.criterion import Criterion
from puretree.data.columns import Columns
from puretree.data.dataset import Dataset
from puretree.records.schema import Feature, is_timed
from puretree.splitting.limits import Limits
from puretree.splitting.many_levels import has_many_levels
from puretree.splitting.region import statistics_of, sums_classes, targets_of
from puretree.values import Array

MOST_LANES_OF_CLASSES = 12  # past this, adding a row to its own class beats adding to them all
MOST_NARROW_LANES = 2**14  # in one histogram, so that four stay in the second cache
PAGE = 2**15  # lanes of kept histograms that are counted together, and so stay in the cache
MOST_KEPT_LANES = 2**25  # in all the histograms that nodes keep
CARRIED_PER_SEARCHED = 3  # carrying a column costs about this much less than sorting it afresh


class ColumnPlan(NamedTuple):
    size: int
    kind: int
    direction: int
    narrow: bool
    carried: bool
    kept_at: int


class Plan(NamedTuple):
    data: Dataset
    criterion: Criterion
    programs: Programs
    columns: Columns
    column_plans: list[ColumnPlan]
    statistics: Array | None  # None where they are the classes
    extra_targets: Array | None  # where a value is their mean, and they aren't the statistics
    width: int
    lanes: int
    has_labels: bool
    cells: Array  # these three are as in the job
    pages: Array
    histogram_size: int
    originals: Array | None  # numbers that copies of a row share, if that matters


def padded(lanes: int) -> int:
    return -(-lanes // 4) * 4


def plan_for(
    data: Dataset, criterion: Criterion, limits: Limits, directions: Mapping[str, int]
) -> Plan:
    of_classes = sums_classes(data, criterion)
    statistics = None if of_classes else statistics_of(data, criterion)
    width = len(data.classes or ()) if statistics is None else statistics.shape[1]
    lanes = padded(state.FIRST + width)
    needs_targets = criterion.value is None and criterion.statistics is not None
    columns = data.bins or data.columns
    sizes = np.diff(columns.offsets).tolist()
    # Subtraction needs one rounding for the whole tree, and pays where most columns are searched.
    searched = (limits.features or len(sizes)) / len(sizes)
    may_keep = data.bins is not None and lanes == 4 and not criterion.rescale and searched > 0.25
    carries = searched * CARRIED_PER_SEARCHED >= 1
    column_plans, histogram_size = [], 0
    for feature, size in zip(data.features, sizes, strict=True):
        kind = _kind(feature, limits)
        narrow = size * lanes <= MOST_NARROW_LANES
        kept = may_keep and 4 * size <= PAGE
        carried = carries and not narrow and not kept and kind < state.LEVELS
        direction = directions.get(feature.name, 0)
        kept_at = histogram_size if kept else -1
        column_plans.append(ColumnPlan(size, kind, direction, narrow, carried, kept_at))
        histogram_size += 4 * size * kept
    cells, pages = _paged(columns, column_plans)
    has_many = any(column.kind == state.MANY_LEVELS for column in column_plans)
    return Plan(
        data,
        criterion,
        programs_for(criterion, width, of_classes),
        columns,
        column_plans,
        statistics,
        targets_of(data) if needs_targets else None,
        width,
        lanes,
        of_classes and lanes > MOST_LANES_OF_CLASSES,
        cells,
        pages,
        histogram_size,
        _originals(data) if has_many else None,
    )


def _paged(columns: Columns, plans: list[ColumnPlan]) -> tuple[Array, Array]:
    """The cells and the pages of the columns that have kept histograms."""
    kept = [
        (codes, plan) for codes, plan in zip(columns.codes, plans, strict=True) if plan.kept_at >= 0
    ]
    cells, pages, start = np.empty((len(kept), columns.codes.shape[1]), np.uint16), [0, 0], 0
    for j, (codes, plan) in enumerate(kept):
        if plan.kept_at + 4 * plan.size > start + PAGE:
            start = plan.kept_at
            pages += j, start
        cells[j] = 4 * codes + (plan.kept_at - start)
    return cells.T.copy(), np.array([*pages, len(kept)], np.int64)


def _kind(feature: Feature, limits: Limits) -> int:
    if feature.kind != "category":
        return state.TIME if is_timed(feature.kind) else state.NUMBER
    if feature.ordered:
        return state.ORDERED
    return state.MANY_LEVELS if has_many_levels(feature) and limits.level_rows > 1 else state.LEVELS


def _originals(data: Dataset) -> Array | None:
    if (np.diff(data.origin) > 0).all():
        return None
    distinct, originals = np.unique(data.origin, return_inverse=True)
    return originals if len(distinct) < len(originals) else None
