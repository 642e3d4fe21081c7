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


class Trace(NamedTuple):
    steps: tuple[Step, ...]  # the last one makes the result
    constants: Array
    rounds_like_numpy: bool  # but perhaps for the order of long sums
    has_long_sums: bool


class _Term:
    """An input, with no operands, or an operation on terms and floats."""

    def __init__(self, operation: str, *operands: Any, lane: int = 0) -> None:
        self.operation = operation
        self.lane = lane
        self.operands = [x if isinstance(x, _Term) else float(x) for x in operands]
        self.rounds_like_numpy = operation not in ("log", "exp", "pow")
        self.ends_long_sum = False
        self.completes: list[_Term] = []  # for a right sum, the left and their total

    def __bool__(self) -> bool:
        raise TypeError("A symbol has no value to branch on.")

    def __eq__(self, other: object) -> bool:
        raise TypeError("A symbol has no value to compare.")

    # What einsum, dot and the like do with an array of objects. With floats they go another way.
    def __add__(self, other: Any) -> "_Term":
        return _rewritten(_Term("add", self, other))

    def __mul__(self, other: Any) -> "_Term":
        if _is_flag(self) and _is_flag(other):
            raise TypeError("NumPy adds the products of booleans by logical or.")
        return _rewritten(_Term("multiply", self, other))

    __radd__ = __add__
    __rmul__ = __mul__


def _rewritten(term: _Term) -> _Term:
    term.rounds_like_numpy = False
    return term


def _add(a: Any, b: Any) -> _Term:
    """Sums are exact, so a left and a right add up to the total, which all cuts share."""
    for one, other in (a, b), (b, a):
        if isinstance(other, _Term) and other.completes and other.completes[0] is one:
            return other.completes[1]
    return _Term("add", a, b)


def _log1p(x: Any) -> _Term:
    """With a correction for what rounding takes from ``1 + x``."""
    rounded = _Term("add", x, 1)
    lost = _Term("divide", _Term("subtract", x, _Term("subtract", rounded, 1)), rounded)
    return _Term("add", _Term("log", rounded), _Term("where", _Term("equal", lost, lost), lost, 0))


def _power(x: Any, exponent: Any) -> Any:
    if isinstance(exponent, _Term) or not (0 < exponent <= 8 and 2 * exponent % 1 == 0):
        return _Term("pow", x, exponent)
    factors = [x] * int(exponent) + [_Term("sqrt", x)] * (exponent % 1 > 0)
    product = functools.reduce(_RULES["multiply"], factors)
    return product if exponent in (1, 2) else _rewritten(product)


def _is_flag(x: Any) -> bool:
    """Whether NumPy would hold this as a boolean."""
    if isinstance(x, _Term) and x.operation in ("minimum", "maximum"):
        return _is_flag(x.operands[-1])
    return x.operation in _COMPARISONS if isinstance(x, _Term) else isinstance(x, bool | np.bool_)


def _step(operation: str) -> Callable[..., _Term]:
    return functools.partial(_Term, operation)


_STEPS = ("subtract", "multiply", "divide", "maximum", "minimum", "sqrt", "log", "exp")
_RULES: dict[str, Callable[..., Any]] = {
    **{name: _step(name) for name in (*_STEPS, *_COMPARISONS)},
    "add": _add,
    "absolute": lambda a: _Term("maximum", a, _Term("multiply", a, -1)),
    "log1p": _log1p,
    "power": _power,
    "greater": lambda a, b: _Term("less", b, a),
    "greater_equal": lambda a, b: _Term("less_equal", b, a),
    "not_equal": lambda a, b: _Term("equal", _Term("equal", a, b), 0),
    "positive": lambda a: a,
    "negative": lambda a: _Term("multiply", a, -1),
    "square": lambda a: _Term("multiply", a, a),
    "reciprocal": lambda a: _Term("divide", 1, a),
    "log2": lambda a: _Term("log", a) * (1 / np.log(2)),
    "log10": lambda a: _Term("log", a) * (1 / np.log(10)),
    "clip": lambda a, low, high: _Term("minimum", _Term("maximum", a, low), high),
    # Comparisons give 0 or 1, and nothing else that is traced has bits to combine.
    "bitwise_and": _step("minimum"),
    "bitwise_or": _step("maximum"),
    "invert": lambda a: _Term("equal", a, 0),
    "xlogy": lambda a, b: _Term("where", _Term("equal", a, 0), 0, _Term("log", b) * a),
}


def _symbols(x: Any) -> Any:
    return np.asarray(x, dtype=object).view(_Symbols)


def _bare(x: Any) -> Any:
    return np.asarray(x, dtype=object)


def _where(condition: Any, a: Any, b: Any) -> Any:
    return _symbols(np.frompyfunc(_step("where"), 3, 1)(_bare(condition), _bare(a), _bare(b)))


class _Symbols(np.ndarray[Any, Any]):
    """An array of terms. NumPy does the indexing and broadcasting; arithmetic is recorded."""

    def __array_ufunc__(self, ufunc: Any, method: Any, *inputs: Any, **options: Any) -> Any:
        out = options.pop("out", None)
        where = options.pop("where", True)
        options.pop("casting", None)
        if options.pop("dtype", None) not in (None, float, object):
            raise TypeError("Only float64 arithmetic is traced.")
        flags = (all(map(_is_flag, _bare(x).flat)) for x in inputs)
        if ufunc in (np.add, np.subtract) and method == "__call__" and all(flags):
            raise TypeError("NumPy adds booleans by logical or, and differences them by xor.")
        recorded = (
            ufunc if ufunc is np.matmul else np.frompyfunc(_RULES[ufunc.__name__], ufunc.nin, 1)
        )
        result = _symbols(getattr(recorded, method)(*map(_bare, inputs), **options))
        if method != "__call__" and ufunc in (np.add, np.multiply):
            is_long = method != "reduce" or np.size(inputs[0]) > 2 * result.size
            for term in result.flat:
                if is_long and isinstance(term, _Term):
                    term.ends_long_sum = True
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
    left, total = ([_Term(side, lane=1 + k) for k in range(lanes)] for side in ("left", "total"))
    right = [_Term("subtract", *pair) for pair in zip(total, left, strict=True)]
    for term, *pair in zip(right, left, total, strict=True):
        term.completes = pair
    try:
        (result,) = function(*(_symbols([side]) for side in (left, right)[:arguments]))
        return _numbered(result if isinstance(result, _Term) else _Term("multiply", result, 1))
    except Exception:  # whatever is wrong with the criterion itself, calling it back will report
        return None


def _numbered(result: _Term) -> Trace:
    """Number the distinct terms, operands first, so that a repeated one is worked out once."""
    steps: dict[Step, int] = {}
    constants: dict[str, int] = {}
    terms: dict[int, tuple[_Term, int]] = {}  # by identity

    def number(x: _Term | float) -> int:
        if isinstance(x, _Term):
            return terms[id(x)][1]
        return steps.setdefault(
            ("constant", constants.setdefault(x.hex(), len(constants))), len(steps)
        )

    waiting = [result]
    while waiting:
        term = waiting[-1]
        if fresh := [x for x in term.operands if isinstance(x, _Term) and id(x) not in terms]:
            waiting += reversed(fresh)
        elif id(waiting.pop()) not in terms:
            step = term.operation, *(map(number, term.operands) if term.operands else [term.lane])
            terms[id(term)] = term, steps.setdefault(step, len(steps))
    return Trace(
        tuple(steps),
        np.array([float.fromhex(x) for x in constants]),
        all(term.rounds_like_numpy for term, _ in terms.values()),
        any(term.ends_long_sum for term, _ in terms.values()),
    )
