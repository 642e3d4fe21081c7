"""Measures of how good predictions are, as weighted functions of ``(y, predicted)``."""

from collections.abc import Callable
from typing import Any, Literal, TypeAlias, get_args

import attrs
import numpy as np
from numpy.typing import ArrayLike

from puretree import checks
from puretree.values import Array

__all__ = [
    "Metric",
    "accuracy",
    "auc",
    "brier",
    "log_loss",
    "mae",
    "pinball",
    "poisson_deviance",
    "r2",
    "rmse",
]

Needs: TypeAlias = Literal["labels", "probabilities", "values"]
MaybeArray: TypeAlias = ArrayLike | None


@attrs.frozen(repr=False)
class Metric:
    """A function of ``(y, predicted)``, with what it ``needs`` as ``predicted``.

    That is a classifier's ``"labels"`` or ``"probabilities"``, or a regression model's
    ``"values"``. Probabilities have a column for each class in sorted order, but for two classes
    they are just those of the second. Unless ``higher_is_better`` is given, it is found by trying
    the function on good and on bad predictions.

    >>> worst = Metric(lambda y, p: max(abs(y - p)), needs="probabilities", name="worst miss")
    >>> worst(np.array([0, 1]), np.array([0.25, 0.5]))
    0.5
    """

    function: Callable[..., float]
    needs: Needs = attrs.field(kw_only=True)
    higher_is_better: bool | None = attrs.field(default=None, kw_only=True)
    name: str = attrs.field(
        default=attrs.Factory(lambda self: checks.name_of(self.function), takes_self=True),
        kw_only=True,
    )

    def __attrs_post_init__(self) -> None:
        checks.function("metric", self.function, "of (y, predicted), such as pt.metrics.auc")
        checks.one_of("needs", self.needs, get_args(Needs))
        checks.one_of("higher_is_better", self.higher_is_better, (True, False, None))

    def __call__(self, y: Any, predicted: Any, **options: Any) -> float:
        return float(self.function(y, predicted, **options))

    def __repr__(self) -> str:
        return f"Metric({self.name}, of {self.needs})"


def _weights(sample_weight: MaybeArray, rows: int) -> Array:
    """The rows' weights, scaled to at most 1 so that weighted sums can't overflow."""
    weights = np.ones(rows) if sample_weight is None else np.asarray(sample_weight, dtype=float)
    if weights.shape != (rows,) or not (rows and weights.min() >= 0 and 0 < weights.max() < np.inf):
        raise ValueError(
            f"The weights {weights!r:.80} don't go with {rows} rows. Pass at least one row, and "
            "a finite weight for each, none negative and not all zero."
        )
    scaled: Array = weights / weights.max()
    return scaled


def _mean(losses: Array, sample_weight: MaybeArray) -> Array:
    """The weighted mean of each column. A row of no weight doesn't count, even if infinite."""
    weights = _weights(sample_weight, len(losses))
    counted = slice(None) if weights.all() else weights > 0  # a slice saves a copy
    return np.asarray(weights[counted] @ losses[counted] / weights.sum())


def _columns(values: ArrayLike, name: str) -> Array:
    """Finite numbers, with a column for each output."""
    numbers = np.asarray(values, dtype=float)
    if numbers.ndim not in (1, 2) or not np.isfinite(numbers).all():
        raise ValueError(f"{name} is {numbers!r:.80}. Pass finite numbers for each row.")
    return numbers[:, None] if numbers.ndim == 1 else numbers


def _paired(y: ArrayLike, predicted: ArrayLike) -> tuple[Array, Array]:
    """Targets and predictions of one shape."""
    targets = _columns(y, "y")
    values = _columns(predicted, "predicted")
    if targets.shape != values.shape:
        raise ValueError(
            f"The model predicts {values.shape[1]} numbers a row for {len(values)} rows, but there "
            f"are {targets.shape[1]} targets a row for {len(targets)} rows to compare them with. "
            "Pass the targets that the model predicts, or use a metric of your own. To score a "
            "model whose loss reads further targets, pass that Loss as metric=."
        )
    return targets, values


def _by_class(y: ArrayLike, probabilities: ArrayLike, labels: MaybeArray) -> tuple[Array, Array]:
    """Whether each row is of each class, and its probability of being so."""
    y = np.asarray(y)
    p = _columns(probabilities, "probabilities")
    classes = np.unique(y) if labels is None else np.asarray(labels)
    if p.shape[1] == 1 and len(classes) > 1:
        p = np.column_stack([1 - p, p])
    is_of_class = (classes[:, None] == y.ravel()).T
    if is_of_class.shape != p.shape or len(classes) < 2 or is_of_class.sum() != len(y):
        raise ValueError(
            f"Probabilities of shape {np.shape(probabilities)} don't go with {y.size} rows of the "
            f"classes {classes.tolist()!r:.80}. Pass a column for each of two or more classes, "
            "and name them all with labels= if y lacks some."
        )
    return is_of_class, p


def _check_proportions(p: Array) -> None:
    ones = np.ones(p.shape[1])  # a product is far quicker than a sum along short rows
    bad = ((p < -1e-6) @ ones > 0) | (np.abs(p @ ones - 1) > 1e-3)
    if bad.any():
        raise ValueError(
            f"Row {bad.argmax()} has the probabilities {p[bad.argmax()]!s:.80}. "
            "Pass numbers from 0 to 1 that add up to 1."
        )


def _accuracy(y: ArrayLike, predicted: ArrayLike, sample_weight: MaybeArray = None) -> float:
    """The share of rows whose label is predicted."""
    if np.shape(y) != np.shape(predicted) or np.ndim(y) != 1:
        raise ValueError(
            f"y has shape {np.shape(y)} and predicted {np.shape(predicted)}. "
            "Pass one label for each row in both."
        )
    right = np.asarray(y) == np.asarray(predicted)
    return float(np.average(right, weights=_weights(sample_weight, len(right))))


def _auc(
    y: ArrayLike,
    probabilities: ArrayLike,
    sample_weight: MaybeArray = None,
    labels: MaybeArray = None,
) -> float:
    """The area under the ROC curve. For more classes, the mean of each one's against the rest."""
    is_of_class, p = _by_class(y, probabilities, labels)
    weights = _weights(sample_weight, len(p))
    present = np.flatnonzero(weights @ is_of_class)
    if len(present) < 2:
        raise ValueError(
            f"AUC compares rows of different classes, but these {len(p)} rows are all of one. "
            "Score more rows, or use pt.metrics.log_loss or pt.metrics.brier."
        )
    positives = [1] if p.shape[1] == 2 else present.tolist()
    return float(np.mean([_binary_auc(is_of_class[:, k], p[:, k], weights) for k in positives]))


def _binary_auc(positive: Array, scores: Array, weights: Array) -> float:
    """The chance that a positive row scores above a negative one, a tie as half (Mann-Whitney)."""
    _, rank = np.unique(scores, return_inverse=True)
    positives = np.bincount(rank, weights * positive)
    negatives = np.bincount(rank, weights * ~positive)
    beaten = negatives.cumsum() - negatives / 2
    return float(np.average(beaten / negatives.sum(), weights=positives))


def _log_loss(
    y: ArrayLike,
    probabilities: ArrayLike,
    sample_weight: MaybeArray = None,
    labels: MaybeArray = None,
) -> float:
    """The mean of ``-log p`` for the true class, with ``p`` at least 2**-52 to keep it finite."""
    is_of_class, p = _by_class(y, probabilities, labels)
    _check_proportions(p)
    return float(_mean(-np.log(p[is_of_class].clip(2.0**-52, 1)), sample_weight))


def _brier(
    y: ArrayLike,
    probabilities: ArrayLike,
    sample_weight: MaybeArray = None,
    labels: MaybeArray = None,
) -> float:
    """The mean of ``(p - [y = k])**2``: for the second of two classes, or summed over more."""
    is_of_class, p = _by_class(y, probabilities, labels)
    _check_proportions(p)
    by_class = _mean((p - is_of_class) ** 2, sample_weight)
    return float(by_class[1] if len(by_class) == 2 else by_class.sum())


def _r2(y: ArrayLike, predicted: ArrayLike, sample_weight: MaybeArray = None) -> float:
    """``1 - mean((y - f)**2) / var(y)``. A constant target scores 1 if it is met, and else 0."""
    y, f = _paired(y, predicted)
    weights = _weights(sample_weight, len(y))
    if not weights.all():
        y = y[weights > 0]
        f = f[weights > 0]
        weights = weights[weights > 0]
    spread = np.ptp(y, axis=0)
    unit = np.where(spread > 0, spread, 1)  # in which squares neither overflow nor vanish
    shifted = (y - y[0]) / unit
    variance = _mean((shifted - _mean(shifted, weights)) ** 2, weights)
    with np.errstate(all="ignore"):
        explained = 1 - _mean(((y - f) / unit) ** 2, weights) / variance
    return float(np.where(spread > 0, explained, (y == f).all(axis=0)).mean())


def _rmse(y: ArrayLike, predicted: ArrayLike, sample_weight: MaybeArray = None) -> float:
    """The root of the mean of ``(y - f)**2``."""
    y, f = _paired(y, predicted)
    return float(np.sqrt(_mean((y - f) ** 2, sample_weight)).mean())


def _mae(y: ArrayLike, predicted: ArrayLike, sample_weight: MaybeArray = None) -> float:
    """The mean of ``|y - f|``."""
    y, f = _paired(y, predicted)
    return float(_mean(np.abs(y - f), sample_weight).mean())


def _poisson_deviance(
    y: ArrayLike, predicted: ArrayLike, sample_weight: MaybeArray = None
) -> float:
    """The mean of ``2 (y log(y / f) - y + f)``, which is infinite if ``f = 0`` where ``y > 0``."""
    y, f = _paired(y, predicted)
    if (y < 0).any() or (f < 0).any():
        raise ValueError(
            f"Poisson deviance is for counts and rates, but the least target is {y.min()} and the "
            f"least prediction {f.min()}. Fit with a Poisson loss, or use pt.metrics.rmse."
        )
    with np.errstate(all="ignore"):
        log_ratio = np.where(y > 0, np.log(y / f), 0)
    return float(_mean(2 * (y * log_ratio - y + f), sample_weight).mean())


@attrs.frozen
class _Pinball:
    level: float

    def __call__(
        self, y: ArrayLike, predicted: ArrayLike, sample_weight: MaybeArray = None
    ) -> float:
        y, f = _paired(y, predicted)
        losses = np.where(y > f, self.level * (y - f), (1 - self.level) * (f - y))
        return float(_mean(losses, sample_weight).mean())


def pinball(level: float) -> Metric:
    """The mean of ``level (y - f)`` where ``y > f``, and ``(1 - level) (f - y)`` elsewhere.

    The quantile at ``level`` has the least.

    >>> pinball(0.75)([0, 4], [0, 0])
    1.5
    """
    level = checks.real("level", level, 0, 1, ends="[]")
    return Metric(_Pinball(level), needs="values", higher_is_better=False, name=f"pinball({level})")


accuracy = Metric(_accuracy, needs="labels", higher_is_better=True, name="accuracy")
auc = Metric(_auc, needs="probabilities", higher_is_better=True, name="AUC")
log_loss = Metric(_log_loss, needs="probabilities", higher_is_better=False, name="log loss")
brier = Metric(_brier, needs="probabilities", higher_is_better=False, name="Brier score")
r2 = Metric(_r2, needs="values", higher_is_better=True, name="R²")
rmse = Metric(_rmse, needs="values", higher_is_better=False, name="RMSE")
mae = Metric(_mae, needs="values", higher_is_better=False, name="MAE")
poisson_deviance = Metric(
    _poisson_deviance, needs="values", higher_is_better=False, name="Poisson deviance"
)
