"""The formulas of derived columns, as plain data. A formula's name is that of its column."""

from typing import Any, get_args

from puretree.records.formulas import DatePart, Formula, PartName, Ratio, WeightedSum
from puretree.storage.plain import JsonItem


def write_formula(formula: Formula) -> dict[str, Any]:
    match formula:
        case DatePart(column, part):
            return {"type": "date_part", "column": column, "part": part}
        case Ratio(numerator, denominator):
            return {"type": "ratio", "numerator": numerator, "denominator": denominator}
        case WeightedSum(terms):
            weights = [weight for _, weight in terms]
            return {"type": "weighted_sum", "columns": list(formula.sources), "weights": weights}


def read_formula(item: JsonItem, name: str) -> Formula:
    kind = item.field("type").one_of(("date_part", "ratio", "weighted_sum"))
    if kind == "date_part":
        item.check_fields(("type", "column", "part"))
        part = item.field("part").one_of(get_args(PartName))
        return DatePart(item.field("column").of_type(str), part, name=name)
    if kind == "ratio":
        item.check_fields(("type", "numerator", "denominator"))
        numerator = item.field("numerator").of_type(str)
        return Ratio(numerator, item.field("denominator").of_type(str), name=name)
    item.check_fields(("type", "columns", "weights"))
    columns = item.field("columns").list_of(str)
    if not 0 < len(columns) == len(set(columns)):
        raise item.field("columns").is_not("a list of at least one column, each of them once")
    weights = item.field("weights").sized(len(columns), "column").numbers()
    return WeightedSum(zip(columns, weights.tolist(), strict=True), name=name)
