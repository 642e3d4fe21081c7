"""A criterion's NumPy code as a list of arithmetic steps, found by running it on symbols.

So one compiled grower serves every criterion. Code that can't be traced is called back instead.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from puretree.values import Array

# An operation and the numbers of earlier steps; or "left" or "total" and a lane of the kernels'
# sums; or "constant" and a place among the constants.
Step: TypeAlias = tuple[Any, ...]
_COMPARISONS = ("less", "less_equal", "equal")
_MOST_FACTORS = 8  # a whole or half power up to this is multiplied out


class Trace(NamedTuple):
    steps: tuple[Step, ...]  # the last one makes the result
    constants: Array
    rounds_like_numpy: bool  # except perhaps in the order of long sums
    has_long_sums: bool  # of more than two numbers, which NumPy may add in another order


class _Symbol:
    """A number in the trace: an input, with no operands, or an operation on symbols and floats."""

    def __init__(self, operation: str, *operands: Any, lane: int = 0) -> None:
        self.operation = operation
        self.lane = lane
        self.operands = [x if isinstance(x, _Symbol) else float(x) for x in operands]
        self.rounds_like_numpy = operation not in ("log", "exp", "pow")
        self.ends_long_sum = False
        self.left_and_total: tuple[_Symbol, _Symbol] | None = None  # if this is a right sum

    def __bool__(self) -> bool:
        raise TypeError("A symbol has no value to branch on.")

    def __eq__(self, other: object) -> bool:
        raise TypeError("A symbol has no value to compare.")

    # einsum, dot and the like call these on an array of objects. Floats may be rounded otherwise.
    def __add__(self, other: Any) -> "_Symbol":
        return _rewritten(_Symbol("add", self, other))

    def __mul__(self, other: Any) -> "_Symbol":
        if _is_flag(self) and _is_flag(other):
            raise TypeError("NumPy adds the products of booleans by logical or.")
        return _rewritten(_Symbol("multiply", self, other))

    __radd__ = __add__
    __rmul__ = __mul__


def _rewritten(symbol: _Symbol) -> _Symbol:
    """Mark a symbol that NumPy would work out in another way."""
    symbol.rounds_like_numpy = False
    return symbol


def _add(a: Any, b: Any) -> _Symbol:
    """Sums are exact, so a left and a right add up to the total, which all cuts share."""
    for one, other in (a, b), (b, a):
        if isinstance(other, _Symbol) and other.left_and_total is not None:
            left, total = other.left_and_total
            if one is left:
                return total
    return _Symbol("add", a, b)


def _log1p(x: Any) -> _Symbol:
    """``log(1 + x)``, corrected for what rounding takes from ``1 + x``, unless that is NaN."""
    rounded = _Symbol("add", x, 1)
    lost = _Symbol("divide", _Symbol("subtract", x, _Symbol("subtract", rounded, 1)), rounded)
    return _Symbol(
        "add", _Symbol("log", rounded), _Symbol("where", _Symbol("equal", lost, lost), lost, 0)
    )


def _power(x: Any, exponent: Any) -> Any:
    if isinstance(exponent, _Symbol) or not (
        0 < exponent <= _MOST_FACTORS and 2 * exponent % 1 == 0
    ):
        return _Symbol("pow", x, exponent)
    factors = [x] * int(exponent)
    if exponent % 1 > 0:
        factors.append(_Symbol("sqrt", x))
    product = functools.reduce(_RULES["multiply"], factors)
    return product if exponent in (1, 2) else _rewritten(product)


def _is_flag(x: Any) -> bool:
    """Whether NumPy would hold this as a boolean."""
    if not isinstance(x, _Symbol):
        return isinstance(x, bool | np.bool_)
    if x.operation in ("minimum", "maximum"):  # which also stand for & and |
        return _is_flag(x.operands[-1])
    return x.operation in _COMPARISONS


def _step(operation: str) -> Callable[..., _Symbol]:
    return functools.partial(_Symbol, operation)


_STEPS = ("subtract", "multiply", "divide", "maximum", "minimum", "sqrt", "log", "exp")
# What to record for each of NumPy's ufuncs, by its name.
_RULES: dict[str, Callable[..., Any]] = {
    **{name: _step(name) for name in (*_STEPS, *_COMPARISONS)},
    "add": _add,
    "absolute": lambda a: _Symbol("maximum", a, _Symbol("multiply", a, -1)),
    "log1p": _log1p,
    "power": _power,
    "greater": lambda a, b: _Symbol("less", b, a),
    "greater_equal": lambda a, b: _Symbol("less_equal", b, a),
    "not_equal": lambda a, b: _Symbol("equal", _Symbol("equal", a, b), 0),
    "positive": lambda a: a,
    "negative": lambda a: _Symbol("multiply", a, -1),
    "square": lambda a: _Symbol("multiply", a, a),
    "reciprocal": lambda a: _Symbol("divide", 1, a),
    "log2": lambda a: _Symbol("log", a) * (1 / np.log(2)),
    "log10": lambda a: _Symbol("log", a) * (1 / np.log(10)),
    "clip": lambda a, low, high: _Symbol("minimum", _Symbol("maximum", a, low), high),
    # Comparisons give 0 or 1, and nothing else that is traced has bits to combine.
    "bitwise_and": _step("minimum"),
    "bitwise_or": _step("maximum"),
    "invert": lambda a: _Symbol("equal", a, 0),
    "xlogy": lambda a, b: _Symbol("where", _Symbol("equal", a, 0), 0, _Symbol("log", b) * a),
}


def _symbols(x: Any) -> Any:
    return np.asarray(x, dtype=object).view(_Symbols)


def _bare(x: Any) -> Any:
    """A plain array of objects, on which NumPy's functions don't come back to ``_Symbols``."""
    return np.asarray(x, dtype=object)


def _holds_only_flags(x: Any) -> bool:
    return all(map(_is_flag, _bare(x).flat))


def _where(condition: Any, a: Any, b: Any) -> Any:
    return _symbols(np.frompyfunc(_step("where"), 3, 1)(_bare(condition), _bare(a), _bare(b)))


class _Symbols(np.ndarray[Any, Any]):
    """An array of symbols. NumPy does the indexing and broadcasting; arithmetic is recorded."""

    def __array_ufunc__(self, ufunc: Any, method: Any, *inputs: Any, **options: Any) -> Any:
        out = options.pop("out", None)
        where = options.pop("where", True)
        options.pop("casting", None)
        if options.pop("dtype", None) not in (None, float, object):
            raise TypeError("Only float64 arithmetic is traced.")
        is_sum = ufunc in (np.add, np.subtract) and method == "__call__"
        if is_sum and all(map(_holds_only_flags, inputs)):
            raise TypeError("NumPy adds booleans by logical or, and differences them by xor.")

        if ufunc is np.matmul:  # which calls the symbols' own + and *
            recorded = ufunc
        else:
            recorded = np.frompyfunc(_RULES[ufunc.__name__], ufunc.nin, 1)
        result = _symbols(getattr(recorded, method)(*map(_bare, inputs), **options))
        if method != "__call__" and ufunc in (np.add, np.multiply):
            is_long = method != "reduce" or np.size(inputs[0]) > 2 * result.size
            for symbol in result.flat:
                if is_long and isinstance(symbol, _Symbol):
                    symbol.ends_long_sum = True

        if out is None and where is True:
            return result
        out[0][...] = result if where is True else _where(where, result, out[0])
        return out[0]

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function is np.where:
            return _where(*args)
        if function is np.nan_to_num:
            raise TypeError("nan_to_num would leave an array of objects as it is.")
        result = super().__array_function__(function, types, args, kwargs)
        return _symbols(result) if isinstance(result, np.ndarray) else result

    def astype(self, dtype: Any, *args: Any, **kwargs: Any) -> Any:
        if dtype not in (float, object):
            raise TypeError("Only float64 arithmetic is traced.")
        return self.copy()


def trace(function: Callable[..., Any], arguments: int, lanes: int) -> Trace | None:
    """The steps that ``function`` takes for a left sum and perhaps a right; ``None`` if unknown."""
    # A kernel's lane 0 holds the number of rows, which a criterion doesn't see.
    left = [_Symbol("left", lane=1 + k) for k in range(lanes)]
    total = [_Symbol("total", lane=1 + k) for k in range(lanes)]
    right = [_Symbol("subtract", total[k], left[k]) for k in range(lanes)]
    for k in range(lanes):
        right[k].left_and_total = (left[k], total[k])

    try:
        (result,) = function(*(_symbols([side]) for side in (left, right)[:arguments]))
        return _numbered(result if isinstance(result, _Symbol) else _Symbol("multiply", result, 1))
    except Exception:  # whatever is wrong with the criterion itself, calling it back will report
        return None


def _numbered(result: _Symbol) -> Trace:
    """Number the distinct steps, operands first: common subexpression elimination."""
    steps: dict[Step, int] = {}
    constants: dict[str, int] = {}  # by their hexadecimal form, which tells -0.0 from 0.0
    numbers: dict[int, int] = {}  # of the symbols' steps, by the symbols' identity
    symbols: list[_Symbol] = []

    def number_of(x: _Symbol | float) -> int:
        if isinstance(x, _Symbol):
            return numbers[id(x)]
        place = constants.setdefault(x.hex(), len(constants))
        return steps.setdefault(("constant", place), len(steps))

    waiting = [result]
    while waiting:
        symbol = waiting[-1]
        unnumbered = [x for x in symbol.operands if isinstance(x, _Symbol) and id(x) not in numbers]
        if unnumbered:
            waiting += reversed(unnumbered)
            continue
        waiting.pop()
        if id(symbol) not in numbers:
            operands = [number_of(x) for x in symbol.operands] if symbol.operands else [symbol.lane]
            numbers[id(symbol)] = steps.setdefault((symbol.operation, *operands), len(steps))
            symbols.append(symbol)

    return Trace(
        tuple(steps),
        np.array([float.fromhex(x) for x in constants]),
        all(symbol.rounds_like_numpy for symbol in symbols),
        any(symbol.ends_long_sum for symbol in symbols),
    )
