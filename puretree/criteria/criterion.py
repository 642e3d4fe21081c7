"""``Criterion``: how to score a split, as a record of pure functions on weighted sums."""

from collections.abc import Callable
from typing import Any, TypeAlias

import attrs
import numpy as np

from puretree import checks
from puretree.values import Array

Gain: TypeAlias = Callable[[Array, Array], Array]
OfSums: TypeAlias = Callable[[Array], Array]


def _callable(_: object, field: "attrs.Attribute[Any]", value: object) -> None:
    if value is not None or field.name == "gain":
        checks.function(field.name, value, "of NumPy arrays")


@attrs.frozen(repr=False)
class Criterion:
    """A way to score splits. Sums lie on the last axis, with the total weight in column 0.

    - ``gain(left, right)`` is symmetric, per unit of weight, and higher is better. ``-inf``
      forbids a split.
    - ``statistics(y)`` maps one-hot rows, or ``(rows, outputs)`` targets, to the numbers that
      are weighted and summed. By default they are summed as they are.
    - ``value(total)`` is what a leaf predicts: by default the class proportions, or the mean.

    Claims unlock shortcuts. Growth believes them, and ``laws.check_criterion`` tests them.

    - ``order(total)`` is a key for levels under which the best category split is a cut, or
      ``None`` for sums of a width where there is no such key.
    - ``shift_invariant``: adding a constant to a statistic changes no gain, so it can be centred.
    - ``proxy(left, right)`` is cheaper than the gain, and differs from it only by a function of
      ``left + right``.

    With ``rescale=False`` statistics are rounded once for the tree, not again for each region.
    Growth is then blind to differences below about 2**-52 of the largest possible sum.
    """

    gain: Gain = attrs.field(validator=_callable)
    statistics: OfSums | None = attrs.field(default=None, validator=_callable)
    value: OfSums | None = attrs.field(default=None, validator=_callable)
    order: Callable[[Array], Array | None] | None = attrs.field(
        default=None, kw_only=True, validator=_callable
    )
    shift_invariant: bool = attrs.field(default=False, kw_only=True)
    proxy: Gain | None = attrs.field(default=None, kw_only=True, validator=_callable)
    rescale: bool = attrs.field(default=True, kw_only=True)
    name: str = attrs.field(
        default=attrs.Factory(lambda self: checks.name_of(self.gain), takes_self=True),
        kw_only=True,
        validator=attrs.validators.instance_of(str),
    )

    @property
    def __name__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"


def answer(criterion: Criterion, field: str, *sums: Array, ndim: int = 1) -> Array:
    """Call the function in a criterion's ``field``, and check that it answers once for each row.

    With ``ndim=2`` an answer may be several numbers, and comes back as a row of a matrix.
    """
    with np.errstate(all="ignore"):
        result = np.asarray(getattr(criterion, field)(*sums))
    rows = len(sums[0])
    if result.dtype.kind not in "biuf" or result.shape[:1] != (rows,) or result.ndim > ndim:
        raise ValueError(
            f"The {field} of criterion {criterion.name!r} returned {result.dtype} of shape "
            f"{result.shape} for a batch of {rows}. Return {'numbers' if ndim > 1 else 'a number'} "
            "for each row of the batch: reduce over the last axis only, with axis=-1."
        )
    result = result.astype(float, copy=False)
    return result[:, None] if result.ndim < ndim else result


def checked(criterion: Criterion, field: str, *sums: Array, ndim: int = 1) -> Array:
    """``finite`` in one fixed memory layout, since the last bit of a sum depends on the layout."""
    return finite(criterion, field, *map(in_fixed_layout, sums), ndim=ndim)[: len(sums[0])]


def in_fixed_layout(sums: Array) -> Array:
    """A column-major copy. A lone row is doubled, or NumPy would add it up in another order."""
    return np.array(sums.repeat(2, axis=0) if len(sums) == 1 else sums, order="F")


def finite(criterion: Criterion, field: str, *sums: Array, ndim: int = 1) -> Array:
    """``answer``, with an error for NaN or infinity. A gain may be ``-inf``."""
    rows = len(sums[0])
    result = answer(criterion, field, *sums, ndim=ndim)
    allowed = result < np.inf if field == "gain" else np.isfinite(result)
    if not allowed.all():
        row = int(np.argmin(allowed.reshape(rows, -1).all(axis=1)))
        given = " and ".join(str(s[row].tolist()) for s in sums)
        forbid = ", or -inf to forbid a split" if field == "gain" else ""
        raise ValueError(
            f"The {field} of criterion {criterion.name!r} is {result[row]} for {given:.300}, and "
            f"NaN or infinity can't be used. Return finite numbers{forbid}; look out for log(0) "
            "and 0/0."
        )
    return result
