"""One column as an axis of a heat map: a row of cells, with a band for missing values."""

import datetime as dt
from collections.abc import Sequence
from typing import TYPE_CHECKING

import attrs
import numpy as np

from puretree import checks
from puretree.data.matrix import to_matrix
from puretree.export.drawing.outline import shortened, width
from puretree.inspection.grids import cell_of
from puretree.inspection.wording import counted, plain
from puretree.plot.canvas import literal
from puretree.records.schema import TIME_RANGES, Feature, Label
from puretree.values import Array

if TYPE_CHECKING:
    import matplotlib.axis

_HOUR = 3600e6  # microseconds
_UNITS = {"days": 24 * _HOUR, "hours": _HOUR, "minutes": 60e6, "seconds": 1e6}
_MISSING_BAND = 0.1  # of the length of the other cells
_LARGEST = 1e300  # past which the length of an axis could overflow
_JITTER = 0.7  # of a band's width
_ROOM_FOR_NAMES = 320  # side by side, in the units of ``width``
_MOST_NAMES = 40  # that fit along an axis


@attrs.frozen(eq=False)
class CellAxis:
    """Cell ``i`` lies between ``edges[i]`` and ``edges[i + 1]``, and shows point ``order[i]``.

    Edges and ``numbers`` are as trees read them, except that each level has an edge one past the
    last. The cell for missing values, if there is one, comes first.
    """

    feature: Feature
    numbers: Array  # the grid's points
    order: Array
    edges: Array

    @property
    def has_missing(self) -> bool:
        return bool(np.isnan(self.numbers[self.order[0]]))

    @property
    def limits(self) -> Array:
        """The ends of the cells that are not for missing values."""
        return self.edges[[int(self.has_missing), -1]]

    def places(self, cells: Array, jitter: Array) -> Array:
        """Where rows go on the chart, or NaN if they have no cell.

        Those of one level, and those that lack a value, spread over their band by their ``jitter``.
        """
        in_band = self.edges[:-1] + np.diff(self.edges) * (0.5 + _JITTER * (jitter[:, None] - 0.5))
        if self.feature.kind == "category":
            places = np.full(len(cells), np.nan)
            row, cell = (cells[:, None] == self.numbers[self.order]).nonzero()
            places[row] = in_band[row, cell]
        else:
            places = np.where(np.isfinite(cells), cells, np.nan)
        if self.has_missing:
            places = np.where(np.isnan(cells), in_band[:, 0], places)
        return self.scaled(places)

    def scaled(self, numbers: Array) -> Array:
        """Numbers in the chart's units, which for dates are matplotlib's."""
        if self.feature.kind in ("datetime", "instant"):
            dates = checks.optional("matplotlib.dates", "plot")
            epoch = float(dates.date2num(np.datetime64("1970-01-01")))
            return numbers / _UNITS["days"] + epoch
        return numbers / _UNITS.get(self._unit, 1)

    @property
    def _unit(self) -> str:
        """For durations and times of day, the longest unit that the axis spans a few of."""
        if self.feature.kind not in ("duration", "time"):
            return ""
        span = np.ptp(self.limits) if self.feature.kind == "duration" else _UNITS["days"]
        return next((name for name, unit in _UNITS.items() if span > 3 * unit), "seconds")

    def label(self, axis: "matplotlib.axis.Axis", is_across: bool) -> None:
        """Give one of matplotlib's axes this column's name and ticks."""
        name = literal(shortened(plain(self.feature.name), 280))
        axis.set_label_text(f"{name} ({self._remark})" if self._remark else name)
        middles = self.scaled(self.edges[:-1] / 2 + self.edges[1:] / 2)
        if self.feature.kind == "category":
            _name_ticks(axis, middles, self._level_names(), is_across)
            return
        self._tick_values(axis, is_across)
        if self.has_missing:
            axis.set_ticks(middles[:1], ["missing"], minor=True, size="small", style="italic")
            axis.set_tick_params(which="minor", length=0)

    @property
    def _remark(self) -> str:
        """The axis's unit, or that it leaves some levels out."""
        shown = len(self.order) - self.has_missing
        if shown < len(self.feature.levels):
            return f"{shown} of {counted(len(self.feature.levels), 'level')}"
        return {"instant": "UTC", "time": "hour of the day"}.get(self.feature.kind, self._unit)

    def _level_names(self) -> list[str]:
        levels = [cell_of(self.feature, number) for number in self.numbers[self.order]]
        return ["missing" if x is None else shortened(plain(x), 130) for x in levels]

    def _tick_values(self, axis: "matplotlib.axis.Axis", is_across: bool) -> None:
        """Matplotlib's own ticks, but none in or beside the band for missing values."""
        low, high = self.scaled(self.limits)
        is_dated = self.feature.kind in ("datetime", "instant")
        dates = checks.optional("matplotlib.dates", "plot")
        if is_dated:
            # Matplotlib has no dates outside the calendar, and rounds its last moment up.
            first, last = self.scaled(np.array(TIME_RANGES[self.feature.kind]))
            low = max(low, first)
            high = min(high, last - 1)
            locator = dates.AutoDateLocator(tz=dt.UTC, minticks=3, maxticks=8)
            ticks = locator.tick_values(*dates.num2date([low, high], dt.UTC))
        else:
            locator = checks.optional("matplotlib.ticker", "plot").AutoLocator()
            ticks = locator.tick_values(low, high)
        clear = (high - low) * _MISSING_BAND / 4 if self.has_missing else 0
        ticks = ticks[(low + clear <= ticks) & (ticks <= high)]
        if is_dated:
            moments = [dates.num2date(tick, dt.UTC).replace(tzinfo=None) for tick in ticks]
            _name_ticks(axis, ticks, list(map(plain, moments)), is_across)
        else:
            axis.set_ticks(ticks)


def _name_ticks(
    axis: "matplotlib.axis.Axis", ticks: Array, names: list[str], is_across: bool
) -> None:
    """Names are made smaller, slanted and thinned out as far as it takes to keep them apart."""
    step = 1 + len(names) // _MOST_NAMES
    size = "medium" if len(names) <= _MOST_NAMES // 3 else "x-small"
    axis.set_ticks(ticks[::step], names[::step], parse_math=False, size=size)
    if is_across and len(names) * max(map(width, names), default=0) > _ROOM_FOR_NAMES:
        for text in axis.get_ticklabels():
            text.set(rotation=40, ha="right", rotation_mode="anchor")


def axis_around(feature: Feature, points: Sequence[Label | None]) -> CellAxis:
    """A cell around each point of a grid, which reaches halfway to the next."""
    numbers = to_matrix({feature.name: list(points)}, (feature,))[:, 0]
    values = finite_values(feature, numbers)
    if feature.kind == "category" or not len(values):
        return axis_between(feature, numbers, np.arange(len(values) + 1.0))
    gaps = np.diff(values) if len(values) > 1 else np.array([lone_width(feature, values[0])])
    inner = values[:-1] / 2 + values[1:] / 2
    edges = np.array([values[0] - gaps[0] / 2, *inner, values[-1] + gaps[-1] / 2])
    return axis_between(feature, numbers, edges)


def axis_between(feature: Feature, numbers: Array, edges: Array) -> CellAxis:
    """Cells between the ``edges`` for the distinct finite ``numbers``, and one more for NaN."""
    values, first = np.unique(numbers, return_index=True)
    order = first[np.isfinite(values)]
    if np.isnan(values[-1]):
        is_one_cell = feature.kind == "category" or not len(order)
        band = 1 if is_one_cell else _MISSING_BAND * np.ptp(edges)
        order = np.append(first[-1], order)
        edges = np.append(edges[0] - band, edges)
    if not len(order):
        raise ValueError(
            f"Column {feature.name!r} has only infinite values here, which have no place on an "
            "axis. Pass some finite ones."
        )
    return CellAxis(feature, numbers, order, edges)


def finite_values(feature: Feature, numbers: Array) -> Array:
    """The distinct numbers that have a place on an axis, in order."""
    values = np.unique(numbers[np.isfinite(numbers)])
    largest = np.abs(values).max(initial=0)
    if largest > _LARGEST:
        raise ValueError(
            f"Column {feature.name!r} has a value of size {largest:.3g}, which is too large to "
            f"draw. Leave out the values beyond {_LARGEST:g}."
        )
    return values


def lone_width(feature: Feature, number: float) -> float:
    """How much of an axis to give to a column's only value."""
    return max(1.0, abs(number) / 10) if feature.kind == "number" else _HOUR
