"""The kernels that growth calls. ``plain`` documents them."""

from puretree.kernels.compiled.counting import count, gather, merge, occupied
from puretree.kernels.compiled.rounding import summarise
from puretree.kernels.compiled.scanning import prepare, scan
from puretree.kernels.compiled.sorting import argsort_within, carry, divide, sort_columns
from puretree.kernels.plain.sorting import sort_keys  # NumPy's vectorised sort is hard to beat

FEW_CODES = 4
SORT_TO_CARRY = 16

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
