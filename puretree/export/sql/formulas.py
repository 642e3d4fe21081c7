"""A derived column in SQL, worked out in the steps of its formula's ``evaluate``."""

from collections.abc import Mapping

from puretree.export.sql.dialects import Dialect, add
from puretree.records.formulas import DatePart, Formula, Ratio, WeightedSum
from puretree.records.schema import Kind


def derived_cell(formula: Formula, cells: Mapping[str, str], kind: Kind, dialect: Dialect) -> str:
    """A double, or NULL if it is missing. ``cells`` read the sources, which are of this kind."""
    match formula:
        case DatePart(column, part):
            time = dialect.in_utc.format(cells[column]) if kind == "instant" else cells[column]
            value = dialect.date_parts[part].format(time)
        case Ratio(numerator, denominator):
            value = f"{cells[numerator]} / NULLIF({cells[denominator]}, 0)"
        case WeightedSum(terms):
            if len(terms) > dialect.max_terms:
                raise ValueError(
                    f"The derived column {formula.name!r} has {len(terms):,} terms, past the limit "
                    f"of {dialect.max_terms:,} for {dialect.engine}. Export it with to_onnx."
                )
            products = [f"{cells[column]} * {dialect.number(weight)}" for column, weight in terms]
            value = add(dialect, products, dialect.max_terms)
    return dialect.read["number"].format(f"({value})")
