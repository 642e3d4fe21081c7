"""A criterion's NumPy code as a list of arithmetic steps, found by running it on symbols.

So one compiled grower serves every criterion. Code that can't be traced is called back instead.
"""

import functools
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from puretree.values import Array

(
    ADD,
    SUBTRACT,
    MULTIPLY,
    DIVIDE,
    MAXIMUM,
    MINIMUM,
    LESS,
    LESS_EQUAL,
    EQUAL,
    WHERE,
    MULTIPLY_ADD,
    SQRT,
    LOG,
    LOG1P,
    EXP,
    POWER,
) = range(16)


class Trace(NamedTuple):
    """Registers are numbered: the inputs, then the constants, and then what the steps make."""

    steps: Array  # rows of (operation, target, a, b, c); the last one makes the result
    constants: Array
    registers: int
    rounds_like_numpy: bool  # but perhaps for the order of long sums
    has_long_sums: bool


class _Term:
    """An input, with no operands, or an operation on terms and floats."""

    def __init__(self, operation: int, *operands: Any) -> None:
        self.operation = operation
        self.operands = [x if isinstance(x, _Term) else float(x) for x in operands]
        self.rounds_like_numpy = operation <= SQRT
        self.ends_long_sum = False

    def __bool__(self) -> bool:
        raise TypeError("A symbol has no value to branch on.")

    def __eq__(self, other: object) -> bool:
        raise TypeError("A symbol has no value to compare.")

    # What einsum, dot and the like do with an array of objects. With floats they go another way.
    def __add__(self, other: Any) -> "_Term":
        return _rewritten(_Term(ADD, self, other))

    def __mul__(self, other: Any) -> "_Term":
        return _rewritten(_Term(MULTIPLY, self, other))

    __radd__, __rmul__ = __add__, __mul__


def _rewritten(term: _Term) -> _Term:
    term.rounds_like_numpy = False
    return term


def _power(x: Any, exponent: Any) -> Any:
    if isinstance(exponent, _Term) or not (0 < exponent <= 8 and 2 * exponent % 1 == 0):
        return _Term(POWER, x, exponent)
    factors = [x] * int(exponent) + [_Term(SQRT, x)] * (exponent % 1 > 0)
    product = functools.reduce(_RULES["multiply"], factors)
    return product if exponent in (1, 2) else _rewritten(product)


def _is_flag(x: Any) -> bool:
    """Whether NumPy would hold this as a boolean."""
    if isinstance(x, _Term) and x.operation in (MINIMUM, MAXIMUM):
        return _is_flag(x.operands[-1])
    return isinstance(x, _Term) and x.operation in (LESS, LESS_EQUAL, EQUAL)


def _step(operation: int) -> Callable[..., _Term]:
    return functools.partial(_Term, operation)


_RULES: dict[str, Callable[..., Any]] = {
    "add": _step(ADD),
    "subtract": _step(SUBTRACT),
    "multiply": _step(MULTIPLY),
    "divide": _step(DIVIDE),
    "maximum": _step(MAXIMUM),
    "minimum": _step(MINIMUM),
    "less": _step(LESS),
    "less_equal": _step(LESS_EQUAL),
    "equal": _step(EQUAL),
    "absolute": lambda a: _Term(MAXIMUM, a, _Term(MULTIPLY, a, -1)),
    "sqrt": _step(SQRT),
    "log": _step(LOG),
    "log1p": _step(LOG1P),
    "exp": _step(EXP),
    "power": _power,
    "greater": lambda a, b: _Term(LESS, b, a),
    "greater_equal": lambda a, b: _Term(LESS_EQUAL, b, a),
    "not_equal": lambda a, b: _Term(EQUAL, _Term(EQUAL, a, b), 0),
    "positive": lambda a: a,
    "negative": lambda a: _Term(MULTIPLY, a, -1),
    "square": lambda a: _Term(MULTIPLY, a, a),
    "reciprocal": lambda a: _Term(DIVIDE, 1, a),
    "log2": lambda a: _Term(LOG, a) * (1 / np.log(2)),
    "log10": lambda a: _Term(LOG, a) * (1 / np.log(10)),
    "clip": lambda a, low, high: _Term(MINIMUM, _Term(MAXIMUM, a, low), high),
    # Comparisons give 0 or 1, and nothing else that is traced has bits to combine.
    "bitwise_and": _step(MINIMUM),
    "bitwise_or": _step(MAXIMUM),
    "invert": lambda a: _Term(EQUAL, a, 0),
    "xlogy": lambda a, b: _Term(WHERE, _Term(EQUAL, a, 0), 0, _Term(LOG, b) * a),
}


def _symbols(x: Any) -> Any:
    return np.asarray(x, dtype=object).view(_Symbols)


def _bare(x: Any) -> Any:
    return np.asarray(x, dtype=object)


def _where(condition: Any, a: Any, b: Any) -> Any:
    return _symbols(np.frompyfunc(_step(WHERE), 3, 1)(_bare(condition), _bare(a), _bare(b)))


class _Symbols(np.ndarray[Any, Any]):
    """An array of terms. NumPy does the indexing and broadcasting; arithmetic is recorded."""

    def __array_ufunc__(self, ufunc: Any, method: Any, *inputs: Any, **options: Any) -> Any:
        out, where = options.pop("out", None), options.pop("where", True)
        options.pop("casting", None)
        if options.pop("dtype", None) not in (None, float, object):
            raise TypeError("Only float64 arithmetic is traced.")
        flags = (all(map(_is_flag, _bare(x).flat)) for x in inputs)
        if ufunc is np.add and method == "__call__" and all(flags):
            raise TypeError("NumPy adds booleans by logical or.")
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
    """The steps that ``function`` takes for one row of each argument, or ``None`` if unknown."""
    inputs = np.array([_Term(-1) for _ in range(arguments * lanes)]).reshape(arguments, 1, lanes)
    try:
        (result,) = function(*map(_symbols, inputs))
        # A result that is just an input or a constant still needs a register of its own.
        if not (isinstance(result, _Term) and result.operands):
            result = _Term(MULTIPLY, result, 1)
        return _compile(result, list(inputs.flat))
    except Exception:  # whatever is wrong with the criterion itself, calling it back will report
        return None


_Step: TypeAlias = tuple[int, ...]  # an operation, and the numbers of its operands


def _compile(result: _Term, inputs: list[_Term]) -> Trace:
    """Number the distinct terms, operands first, so that a repeated one is worked out once."""
    number = {id(term): i for i, term in enumerate(inputs)}
    known: dict[int | str | _Step, int] = {i: i for i in range(len(inputs))}
    waiting, terms = [result], []
    while waiting:
        term = waiting[-1]
        if fresh := [x for x in term.operands if isinstance(x, _Term) and id(x) not in number]:
            waiting += reversed(fresh)
        elif id(waiting.pop()) not in number:
            operands = [
                number[id(x)] if isinstance(x, _Term) else known.setdefault(x.hex(), len(known))
                for x in term.operands
            ]
            number[id(term)] = known.setdefault((term.operation, *operands), len(known))
            terms.append(term)
    constants = {made: float.fromhex(key) for key, made in known.items() if isinstance(key, str)}
    operations = {made: key for key, made in known.items() if isinstance(key, tuple)}
    steps, registers = _with_registers(_fused(operations), [*range(len(inputs)), *constants])
    return Trace(
        np.array(steps, np.int64),
        np.array(list(constants.values())),
        registers,
        all(term.rounds_like_numpy for term in terms),
        any(term.ends_long_sum for term in terms),
    )


def _fused(operations: dict[int, _Step]) -> dict[int, _Step]:
    """Take a product that only one sum uses in the same step. It is still rounded by itself."""
    uses = Counter(operand for _, *operands in operations.values() for operand in operands)
    fused = dict(operations)
    for made, (operation, *operands) in operations.items():
        for product, other in (operands, operands[::-1]) if operation == ADD else ():
            inner, *factors = fused.get(product, (None,))
            if inner == MULTIPLY and uses[product] == 1:
                fused[made] = (MULTIPLY_ADD, *factors, other)
                del fused[product]
                break
    return fused


def _with_registers(operations: dict[int, _Step], given: list[int]) -> tuple[list[list[int]], int]:
    """The steps, and how many registers they need. Each is free again after its last use."""
    register = {made: i for i, made in enumerate(given)}
    last_use = {x: made for made, (_, *operands) in operations.items() for x in operands}
    steps: list[list[int]] = []
    free: list[int] = []
    size = len(given)
    for made, (operation, *operands) in operations.items():
        if not free:
            free, size = [size], size + 1
        register[made] = free.pop()  # never an operand's: a loop with overlap isn't vectorised
        steps.append([operation, register[made], *(register[x] for x in (operands * 3)[:3])])
        free += (register[x] for x in set(operands) if last_use[x] == made and x in operations)
    return steps, size
