"""A derived column in an ONNX graph, worked out from the inputs that are named for its sources."""

import calendar
from functools import partial, reduce

import numpy as np

from puretree.export.onnx.graph import Graph
from puretree.records.formulas import HOUR, LAST_HOUR, DatePart, Formula, Ratio, WeightedSum

_HOURS_BEFORE_1970 = 719_162 * 24  # from 1 January of the year 1, which was a Monday
_DAYS_IN_400_YEARS = 146_097  # after which the calendar repeats


def derived_numbers(graph: Graph, formula: Formula) -> str:
    """The formula's values, with NaN for missing."""
    match formula:
        case DatePart(column):
            missing = graph.apply("IsNaN", column)
            times = graph.apply("Where", missing, graph.constant(0.0), column)
            values = graph.cast(_date_part(graph, formula, times), np.float64)
        case Ratio(numerator, denominator):
            missing = graph.apply("Equal", denominator, graph.constant(0.0))
            values = graph.apply("Div", numerator, denominator)
        case WeightedSum(terms):
            products = [graph.by_constant("Mul", column, weight) for column, weight in terms]
            return reduce(partial(graph.apply, "Add"), products)
    return graph.apply("Where", missing, graph.constant(np.nan), values)


def _date_part(graph: Graph, formula: DatePart, times: str) -> str:
    """Time is counted from the year 1, since ONNX's division of integers rounds towards zero."""

    def by(operator: str, tensor: str, constant: int) -> str:
        return graph.apply(operator, tensor, graph.index(constant))

    microseconds = by("Add", graph.cast(times, np.int64), _HOURS_BEFORE_1970 * HOUR)
    hours = by("Min", by("Div", microseconds, HOUR), _HOURS_BEFORE_1970 + LAST_HOUR)
    if formula.part == "hour":
        return by("Mod", hours, 24)
    days = by("Div", hours, 24)
    if formula.part == "weekday":
        return by("Mod", days, 7)

    # Without its leap days every year has 365, as in Howard Hinnant's ``civil_from_days``.
    day = by("Mod", days, _DAYS_IN_400_YEARS)
    common = graph.apply("Sub", day, by("Div", day, 4 * 365))
    common = graph.apply("Add", common, by("Div", day, 100 * 365 + 24))
    common = graph.apply("Sub", common, by("Div", day, _DAYS_IN_400_YEARS - 1))
    year = by("Div", common, 365)

    # The part is looked up in a table of a common year and then a leap year.
    is_leap = np.array([calendar.isleap(number) for number in range(1, 401)])
    lengths = 365 + is_leap
    shifts = 365 * is_leap - (lengths.cumsum() - lengths)
    two_years = np.arange("2003-01-01", "2005-01-01", dtype="M8[D]")
    table = formula.evaluate(two_years.astype("M8[us]").astype(float))
    place = graph.apply("Add", day, graph.apply("Gather", graph.index(shifts), year))
    return graph.apply("Gather", graph.index(table), place)
