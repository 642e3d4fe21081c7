"""The options of a round of gradient boosting."""

import inspect
import math
from collections.abc import Mapping
from typing import Any, TypedDict

import attrs

from puretree import checks, losses
from puretree.data.binning import MOST_BINS
from puretree.data.dataset import Dataset
from puretree.losses.built_in import loss_named
from puretree.losses.loss import Loss
from puretree.records.ensemble import Ensemble
from puretree.splitting.options import MaxFeatures, Monotone, Options


class RecipeOptions(TypedDict, total=False):
    """The fields of ``Recipe``, for ``**options: Unpack[RecipeOptions]``."""

    loss: Loss | None
    learning_rate: float
    subsample: float
    max_bins: int | None
    max_cuts: int | None
    l2: float | None
    min_hessian: float | None
    shrink: float
    seed: int
    max_depth: int | None
    max_nodes: int | None
    max_leaf_nodes: int | None
    max_features: MaxFeatures
    min_samples_leaf: float | None
    min_samples_split: float
    min_samples_level: int | None
    min_impurity_decrease: float
    monotone: Monotone


@attrs.frozen(kw_only=True)
class Recipe(Options):
    """Growth's options with boosting's defaults, and its own. ``None`` suits the loss or table."""

    loss: Loss | None = None
    learning_rate: float = 0.1
    subsample: float = 0.5
    max_bins: int | None = 255
    max_cuts: int | None = 32
    l2: float | None = None
    min_hessian: float | None = None
    shrink: float = 15.0
    seed: int = 0
    max_depth: int | None = 6
    max_features: MaxFeatures = 0.5
    min_samples_leaf: float | None = None  # type: ignore[assignment]

    def __attrs_post_init__(self) -> None:
        checks.real("learning_rate", self.learning_rate, 0, ends="()")
        checks.real("subsample", self.subsample, 0, 1, ends="(]")
        checks.real("shrink", self.shrink, 0)
        checks.whole("seed", self.seed, 0)
        self.growth(usual_leaf_rows=1, rows=1, columns=1)
        for name in ("max_bins", "max_cuts"):
            if getattr(self, name) is not None:
                checks.whole(name, getattr(self, name), 2, MOST_BINS)
        for name in ("l2", "min_hessian"):
            if getattr(self, name) is not None:
                checks.real(name, getattr(self, name), 0)

    def growth(self, usual_leaf_rows: int, rows: int, columns: int) -> Options:
        """The options of a tree on the rows drawn from so many, with no fractions among them."""
        given = {name: getattr(self, name) for name in attrs.fields_dict(Options)}
        if self.min_samples_leaf is None:
            given["min_samples_leaf"] = math.ceil(self.subsample * usual_leaf_rows)
        if isinstance(self.max_features, float) and self.columns(columns) == 1 < columns:
            given["max_features"] = 2  # a split that drew one column could not choose a column
        rows = math.ceil(self.subsample * rows)
        options = Options(**given)
        leaf_rows, split_rows = options.leaf_rows(rows), options.split_rows(rows)
        return attrs.evolve(options, min_samples_leaf=leaf_rows, min_samples_split=split_rows)


def recipe_of(function: Any, options: Mapping[str, Any]) -> Recipe:
    """The ``**options`` of a function that ``takes_options(Recipe)``."""
    known = [name for name in inspect.signature(function).parameters if name != "data"]
    checks.known_options(function.__name__, options, known)
    return Recipe(**options)


def loss_for(loss: Loss | None, data: Dataset, start: Ensemble | None) -> Loss:
    """The loss that was passed, or that ``start`` was trained on, or the task's default."""
    classes = len((data if start is None else _as_start(start)).classes or ())
    if loss is None and start is not None:
        loss = _loss_of(start)
    elif loss is None:
        loss = {0: losses.squared, 2: losses.logistic}.get(classes, losses.softmax)
    checks.instance("loss", loss, Loss, "Pass one from pt.losses, such as pt.losses.huber(1.0).")
    fits = {"identity": not classes, "log": not classes, "softmax": classes > 0}
    if not fits.get(loss.link, classes == 2):
        raise ValueError(
            f"{loss!r}, with its {loss.link} link, doesn't fit {data!r}. "
            "Leave loss= out for the default, or make the data for the loss's task."
        )
    if start is not None and start.link != loss.link:
        raise ValueError(
            f"start has the {start.link} link, but {loss!r} has the {loss.link} link. "
            "Pass the loss= that start was trained on."
        )
    return loss


def _as_start(start: Ensemble) -> Ensemble:
    remedy = "Pass a model from pt.gradient_boost."
    if checks.instance("start", start, Ensemble, remedy).how != "sum":
        raise ValueError(f"start is a {start.how}, but boosting adds to a sum. {remedy}")
    return start


def _loss_of(start: Ensemble) -> Loss:
    """A model that doesn't name its loss has classes and the usual loss for its link, or none."""
    usual = {"logit": "logistic", "softmax": "softmax", "half_logit": "exponential"}
    loss = loss_named(start.loss or usual.get(start.link, ""))
    if loss is None:
        cause = f"was trained on the loss {start.loss!r}" if start.loss else "doesn't name its loss"
        raise ValueError(f"start {cause}, and a model holds no code. Pass that loss as loss=.")
    return loss
