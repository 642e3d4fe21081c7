"""The kernels that growth calls."""

from puretree.kernels.plain.counting import count, gather, merge, occupied
from puretree.kernels.plain.rounding import summarise
from puretree.kernels.plain.scanning import prepare, scan
from puretree.kernels.plain.sorting import argsort_within, carry, divide, sort_columns, sort_keys

FEW_CODES = 64  # a column with no more codes than this is counted, and never kept sorted
SORT_TO_CARRY = 3  # sorting a column afresh costs as much as keeping this many sorted

__all__ = [
    "argsort_within",
    "carry",
    "count",
    "divide",
    "gather",
    "merge",
    "occupied",
    "prepare",
    "scan",
    "sort_columns",
    "sort_keys",
    "summarise",
]
