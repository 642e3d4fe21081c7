"""``Loss``: what gradient boosting descends, as a record of pure functions."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias, get_args

import attrs
import numpy as np

from puretree import checks
from puretree.records.ensemble import Link
from puretree.values import Array

Pointwise: TypeAlias = Callable[[Array, Array], Array]
_Slope: TypeAlias = Callable[[float], float]

_ROWS_CHECKED = 256  # at most, when a loss's claims are tested

# The rows in a leaf under a line search.
_FEWEST_LEAF_ROWS = 20
_MOST_LEAF_ROWS = 100
_ROWS_BEYOND_QUANTILE = 2.5

# The search for a baseline.
_SOFTMAX_SWEEPS = 20  # of coordinate descent, since each output's best depends on the others
_DOUBLINGS = 60
_DOUBLINGS_UNDER_LINK = 5  # a wider bracket would overflow the inverse link
_BISECTIONS = 200
_EPSILON = 2.0**-52


@attrs.frozen(repr=False, getstate_setstate=False)
class Loss:
    """A loss and its derivatives in the score, each a function of ``(y, scores)``.

    Both arguments have shape ``(rows, outputs)``. ``y`` holds the targets under the links
    ``"identity"`` and ``"log"``, 0 or 1 under ``"logit"`` and ``"half_logit"``, and one-hot rows
    under ``"softmax"``. ``hessian`` is the diagonal.

    ``baseline(y, weights)`` gives the best constant scores; by default they are searched for.
    With ``line_search``, for a loss of the residual that is straight in places, the Hessian goes
    unused and each leaf takes the baseline of its residuals. ``max_step`` bounds a leaf's Newton
    step, which overshoots where the Hessian is tiny.

    A loss that reads further columns of ``y``, such as an offset, says how many ``outputs`` it
    scores. With ``pointwise=False`` a row's gradient depends on other rows, so the loss is always
    given all of them, and the derivatives are those of the sum of its values.
    """

    value: Pointwise
    gradient: Pointwise
    hessian: Pointwise
    baseline: Pointwise | None = None
    link: Link = attrs.field(default="identity", kw_only=True)
    line_search: bool = attrs.field(default=False, kw_only=True)
    max_step: float = attrs.field(default=np.inf, kw_only=True)
    outputs: int | None = attrs.field(default=None, kw_only=True)
    pointwise: bool = attrs.field(default=True, kw_only=True)
    name: str = attrs.field(
        default=attrs.Factory(lambda loss: checks.name_of(loss.value), takes_self=True),
        kw_only=True,
    )

    def __attrs_post_init__(self) -> None:
        for field in ("value", "gradient", "hessian"):
            checks.function(field, getattr(self, field), "of (y, scores)")
        if self.baseline is not None:
            checks.function("baseline", self.baseline, "of (y, weights)")
        checks.one_of("link", self.link, ("identity",) if self.line_search else get_args(Link))
        checks.real("max_step", self.max_step, 0, ends="(]")
        if self.outputs is not None:
            checks.whole("outputs", self.outputs, 1)
            checks.one_of("link", self.link, ("identity", "log"))
        if self.line_search and (self.outputs or not self.pointwise):
            raise ValueError(
                "line_search=True is for a loss of each row's own residual, so it goes with "
                "neither outputs= nor pointwise=False. Give the loss a Hessian instead."
            )

    def __setstate__(self, fields: dict[str, Any]) -> None:
        """Released pickles lack the later fields."""
        Loss.__init__(self, **fields)

    def __getstate__(self) -> dict[str, Any]:
        return attrs.asdict(self, recurse=False)

    def __repr__(self) -> str:
        return f"Loss({self.name!r})"


def evaluate(loss: Loss, field: str, y: Array, scores: Array) -> Array:
    """A loss's value, gradient or Hessian, checked: a row of finite numbers for each row."""
    return checked(loss, field, answer(loss, field, y, scores))


def answer(loss: Loss, field: str, y: Array, scores: Array) -> Array:
    """``evaluate``, with only its shape checked."""
    with np.errstate(all="ignore"):
        result = np.asarray(getattr(loss, field)(y, scores), dtype=float)
    if result.shape == scores.shape[:1] and (field == "value" or scores.shape[1] == 1):
        return result[:, None]
    if result.shape != scores.shape:
        raise ValueError(
            f"The {field} of loss {loss.name!r} has shape {result.shape} for scores of shape "
            f"{scores.shape}. Return one number for each score."
        )
    return result


def checked(loss: Loss, field: str, result: Array) -> Array:
    """``result``, if it is finite, and for a Hessian not negative."""
    least = result.min()
    most = result.max()
    if not (np.isfinite(least) and np.isfinite(most)) or (field == "hessian" and least < 0):
        raise ValueError(
            f"The {field} of loss {loss.name!r} runs from {least} to {most}. It must be finite, "
            "never NaN, and a Hessian not negative: correct the loss, or lower the learning_rate."
        )
    return result


def check_claims(loss: Loss, y: Array, outputs: int) -> None:
    """Refuse a loss that depends on more than it says, since it would be fitted wrongly."""
    sample = y[:: 1 + len(y) // _ROWS_CHECKED]
    if loss.pointwise and len(sample) > 1:
        scores = np.linspace(-1, 1, len(sample) * outputs).reshape(-1, outputs)
        _check_pointwise(loss, sample, scores)
    if loss.line_search:
        _check_line_search(loss, sample)


def _check_pointwise(loss: Loss, y: Array, scores: Array) -> None:
    """Every other row has to get the same gradient with and without the rest."""
    remedy = (
        "If it compares rows, give it pointwise=False. If it holds a number for each row, make "
        "that a further column of the targets, and say how many outputs= it scores."
    )
    try:
        apart = answer(loss, "gradient", y[::2], scores[::2])
        together = answer(loss, "gradient", y, scores)[::2]
    except (ValueError, IndexError) as error:
        raise ValueError(f"{loss!r} fails on some of the rows: {error} {remedy}") from error
    if not np.allclose(apart, together, rtol=1e-9, atol=0, equal_nan=True):
        raise ValueError(f"A row's gradient under {loss!r} depends on other rows. {remedy}")


def _check_line_search(loss: Loss, y: Array) -> None:
    """A line search sees only residuals, so the loss may depend on nothing else."""
    scores = np.roll(y, 1, axis=0)
    in_place = evaluate(loss, "gradient", y, scores)
    moved = answer(loss, "gradient", np.zeros_like(y), scores - y)
    if not np.allclose(in_place, moved, rtol=0, atol=1e-6 * np.abs(in_place).max()):
        raise ValueError(
            f"{loss!r} has line_search=True, but it depends on more than the score minus the "
            "target. Give it a Hessian in place of the line search, or put each row's own factor "
            "in the data's weights."
        )


def usual_leaf_rows(loss: Loss, rows: int) -> int:
    """How many rows a leaf should have: 1, but under a line search 20 or a tenth of them all.

    A far quantile rests on the few rows beyond it, so its leaves get enough rows to expect 2.5 of
    those, up to 100. The share beyond it shows in the slopes on the two sides of the loss.
    """
    if not loss.line_search:
        return 1
    usual = _FEWEST_LEAF_ROWS
    slopes = np.abs(evaluate(loss, "gradient", np.zeros((2, 1)), np.array([[-1.0], [1.0]])))
    if slopes.all():
        needed = _ROWS_BEYOND_QUANTILE * slopes.sum() / slopes.min()
        usual = round(np.clip(needed, _FEWEST_LEAF_ROWS, _MOST_LEAF_ROWS))
    return min(usual, max(rows // 10, 1))


def best_constant(loss: Loss, y: Array, weights: Array, outputs: int) -> Array:
    """The scores, the same for every row, with the least weighted loss."""
    if loss.baseline is None:
        if not loss.pointwise:  # a loss that compares rows is the same for every constant
            return np.zeros(outputs)
        slopes = partial(total_gradient, loss, y, weights)
        return root_of_gradient(loss, slopes, y.min(axis=0), y.max(axis=0), outputs)
    scores = np.asarray(loss.baseline(y, weights), dtype=float).ravel()
    if len(scores) != outputs or not all(map(math.isfinite, scores)):
        raise ValueError(
            f"The baseline of loss {loss.name!r} is {scores.tolist()!r:.80}. "
            f"Return {outputs} finite numbers, one for each output."
        )
    return scores


def total_gradient(loss: Loss, y: Array, weights: Array, scores: Array) -> Array:
    """Of each output, when every row has these scores."""
    gradient = evaluate(loss, "gradient", y, np.tile(scores, (len(y), 1)))
    return np.array([(weights * of_output).sum() for of_output in gradient.T])


def root_of_gradient(
    loss: Loss, slopes: Callable[[Array], Array], least: Array, greatest: Array, outputs: int
) -> Array:
    """The scores at which ``slopes`` changes sign, found one output at a time by bisection.

    ``least`` and ``greatest`` are those of the targets.
    """
    scores = np.zeros(outputs)

    def slope(output: int, score: float) -> float:
        scores[output] = score
        return float(slopes(scores)[output])

    sweeps = _SOFTMAX_SWEEPS if loss.link == "softmax" else 1
    doublings = _DOUBLINGS if loss.link == "identity" else _DOUBLINGS_UNDER_LINK
    for _ in range(sweeps):
        for output in range(outputs):
            own_slope = partial(slope, output)
            if loss.link == "identity" and loss.outputs is None:  # scores are on the targets' scale
                low, high = _bracket(own_slope, least[output], greatest[output], doublings)
            else:
                low, high = _bracket(own_slope, -1.0, 1.0, doublings)
            scores[output] = _bisect(own_slope, low, high)
    return scores


def _bracket(slope: _Slope, low: float, high: float, doublings: int) -> tuple[float, float]:
    """Widen a range until the slope changes sign within it."""
    for _ in range(doublings):
        width = high - low if high != low else 1.0
        if slope(low) > 0:
            low -= width
        elif slope(high) < 0:
            high += width
        else:
            break
    return low, high


def _bisect(slope: _Slope, low: float, high: float) -> float:
    """Where the slope changes sign, to the precision of a float."""
    for _ in range(_BISECTIONS):
        middle = low / 2 + high / 2
        if high - low <= _EPSILON * abs(middle):
            break
        at_middle = slope(middle)
        if at_middle == 0:
            break
        if at_middle > 0:
            high = middle
        else:
            low = middle
    return middle
