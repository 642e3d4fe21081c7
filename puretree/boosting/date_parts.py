"""The derived columns that boosting adds unasked: parts of dates, and those of ``start``."""

from collections.abc import Sequence

import numpy as np

from puretree.boosting.parameters import Parameters
from puretree.data.dataset import Dataset
from puretree.deriving import derive
from puretree.partitioned.shards import shards_of
from puretree.records.derived import formulas_of, source_fault
from puretree.records.ensemble import Ensemble
from puretree.records.formulas import HOUR, DatePart, Formula, PartName, implied_direction
from puretree.splitting.monotone import directions_on
from puretree.values import Array

_DAY = 24 * HOUR
_CYCLES: dict[PartName, int] = {
    "hour": _DAY,
    "weekday": 7 * _DAY,
    "day": 31 * _DAY,
    "month": 366 * _DAY,
    "day_of_year": 366 * _DAY,
}


def with_date_parts(data: Dataset, parameters: Parameters, start: Ensemble | None) -> Dataset:
    """``data`` with the derived columns of ``start``, and with the date parts that it supports.

    A formula is left out if its name is taken, or if it could break a monotone constraint.
    """
    supported = _supported_parts(data)
    earlier = start.all_features if isinstance(start, Ensemble) else ()
    taken = {feature.name for feature in earlier}
    offered = [*formulas_of(earlier), *(part for part in supported if part.name not in taken)]
    if not offered:
        return data

    features = {feature.name: feature for feature in data.features}
    directions = directions_on(data.features, parameters.monotone)
    if isinstance(start, Ensemble):
        directions.update(start.monotone)

    def fits(formula: Formula) -> bool:
        is_new = formula.name not in features and source_fault(formula, features) is None
        return is_new and implied_direction(formula, directions) is not None

    return derive(data, filter(fits, offered))


def _supported_parts(data: Dataset) -> list[DatePart]:
    """The parts that vary, of dates that span more than the part's cycle.

    Within one cycle a part says nothing that the date doesn't, and misleads about later rows.
    """
    with shards_of(data) as shards:
        dates = [f.name for f in data.features if f.kind in DatePart.source_kinds]
        parts = [DatePart(name, part) for name in dates for part in _CYCLES]
        if not parts:
            return []
        ranges = shards.reduce(_ranges, parts, combine=_joined)
    spans = ranges[..., 1] - ranges[..., 0]
    return [
        part
        for part, (of_dates, of_part) in zip(parts, spans, strict=True)
        if of_dates > _CYCLES[part.part] and of_part > 0
    ]


def _ranges(shard: Dataset, parts: Sequence[DatePart]) -> Array:
    """For each part, the least and greatest of its dates, and of itself: shape (parts, 2, 2)."""
    position = {feature.name: j for j, feature in enumerate(shard.features)}
    ranges = []
    for part in parts:
        j = position[part.column]
        distinct = shard.columns.least_of(j)
        has_weight = np.bincount(shard.columns.codes[j], shard.weights, len(distinct)) > 0
        dates = distinct[1:][has_weight[1:]]  # the first stands for missing
        ranges.append([_range(dates), _range(part.evaluate(dates))])
    return np.array(ranges)


def _range(values: Array) -> tuple[float, float]:
    return values.min(initial=np.inf), values.max(initial=-np.inf)


def _joined(a: Array, b: Array) -> Array:
    return np.stack([np.minimum(a, b)[..., 0], np.maximum(a, b)[..., 1]], axis=-1)
